"""The rows and the times at which a duration model's curves are wanted, and the observed spells."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._kernels.families.outcomes import read_bounds
from .._kernels.tiles.records import merge_faults
from .._kernels.tiles.scaling import plain_basis
from .._types import Array, Floats
from ..data.block import Block, column
from ..data.faults import require_no_fault
from ..data.ids import Codes
from ..data.layout import Bound, Layout
from ..data.roles import Gatherer
from ..data.values import check_indexes, is_frame, library_of
from ..errors import InputError

# The row options that a curve depends on, and those that say what was observed.
CURVE_OPTIONS = ("offset", "strata")
SPELL_OPTIONS = (*CURVE_OPTIONS, "event", "upper", "censor_at", "observed_at", "entry")
MAX_POINTS = 10**8  # whose estimates, errors and limits take 3 GB


class Points(NamedTuple):
    """Which of the ``bound`` rows each point is for, its ``time`` or other argument, and the time
    that it is ``given`` to have survived. These three broadcast against one another."""

    bound: Bound
    row: Array
    time: Floats
    given: Floats
    labels: dict[str, Array]

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.row.shape, self.time.shape, self.given.shape)

    def flat(self) -> list[Array]:
        """The row, the time and the given time of each point."""
        return [
            np.broadcast_to(each, self.shape).ravel() for each in (self.row, self.time, self.given)
        ]


def _is_one_row(at: Any) -> bool:
    if isinstance(at, Mapping):
        return not any(map(np.ndim, at.values()))
    is_records = isinstance(at, list | tuple) and all(isinstance(row, Mapping) for row in at)
    return not (is_frame(at) or is_records) and np.ndim(at) < 2


def rows_at(layout: Layout, at: Any, options: Mapping[str, Any]) -> Bound:
    if at is None and layout.columns:
        raise InputError("The model has regressors, so pass their values as at=.")
    stratum, needs = options.get("strata"), list(CURVE_OPTIONS)
    # One label stands for all rows, unless it may be the name of a column.
    names_column = isinstance(stratum, str) and (is_frame(at) or isinstance(at, Mapping))
    common = "strata" in layout.labels and np.isscalar(stratum) and not names_column
    if common:
        options, needs = {k: v for k, v in options.items() if k != "strata"}, ["offset"]
    if at is None and not options and {*layout.roles, *layout.labels}.isdisjoint(needs):
        bound = Bound(Block([], {}, 1), [])
    else:
        bound = layout.rows([] if at is None else [at], options, needs, False)
    if not common:
        return bound
    codes = np.zeros(bound.block.length, np.int32)
    return bound._replace(labels={"strata": Codes(codes, np.array([stratum]))})


def numbers_by_row(given: Any, name: str, at: Any, length: int) -> Floats:
    """From an array, or from a column of ``at``. Missing values are NaN."""
    from ..data.frames import as_frame

    check_indexes({"at": at, name: given})
    named = isinstance(given, str) and at is not None and not isinstance(at, np.ndarray)
    rows = Gatherer(length, True, as_frame(at) if named else None)
    rows.add("response", given, name)
    block = Block([], rows.fields, length)
    return np.where(column(block, "absent", 0.0), np.nan, column(block, "response"))


def _numbers(given: Any, name: str, at: Any, length: int | None) -> Floats:
    """Any array of numbers or, with a ``length``, one number for all rows or one for each."""
    if length is not None and (isinstance(given, str) or np.ndim(given)):
        return numbers_by_row(given, name, at, length)
    with suppress(TypeError, ValueError):
        if given is not None and np.asarray(given).dtype.kind not in "mMcUS":
            return np.asarray(given, float)
    raise InputError(f"{name} must be numbers, not {type(given).__name__}.")


def points_of(
    bound: Bound, at: Any, time: Any, given: Any = None, paired: bool = False, title: str = "time"
) -> Points:
    """Every row at every time, or each row at its own if they are ``paired`` or a column."""
    count, name = bound.block.length, "t" if title == "time" else title
    paired = paired or isinstance(time, str)
    times = _numbers(time, name, at, count if paired else None)
    row: Array = np.arange(count)
    if count == 1 and not paired and (at is None or _is_one_row(at)):
        row = row.reshape(())
    elif not paired:
        row = row.reshape(-1, *[1] * times.ndim)
    labels = {}
    if row.ndim:
        indexed = library_of(at) == "pandas" and is_frame(at) and at.index.nlevels == 1
        labels["row"] = np.asarray(at.index)[row] if indexed else row
    labels[title], before = times, np.zeros(())
    if given is not None:
        by_row = paired or isinstance(given, str)
        before = _numbers(given, "given", at, count if by_row else None)
        if by_row and before.ndim:
            before = before.reshape(row.shape)
        elif before.ndim and before.shape != times.shape:
            raise InputError(
                f"given must be one time, one for each {name}, or a column's name. For a time for "
                "each row from an array, pass paired=True."
            )
        labels["given"] = before
    if ((times < 0).any() and title == "time") or (before < 0).any():
        raise InputError("Times must not be negative.")
    points = Points(bound, row, times, before, labels)
    if np.prod(points.shape, dtype=float) > MAX_POINTS:
        raise InputError(
            f"{count:,} rows at {times.size:,} values are more than the limit of {MAX_POINTS:,} "
            "estimates. For each row at its own time, pass the column's name or paired=True."
        )
    return points


class Observed(NamedTuple):
    """Spells that lasted until ``entry`` and ended between two bounds, which are equal for an
    exact time. The upper one is infinite for a spell that is censored. NaN marks other rows."""

    bound: Bound
    entry: Floats
    lower: Floats
    upper: Floats


def observed_spells(
    layout: Layout, data: Sequence[Any], options: Mapping[str, Any], needs: Sequence[str] = ()
) -> Observed:
    bound = layout.rows(data, options, [*SPELL_OPTIONS, *needs], True)
    block = bound.block
    bounds = np.empty((2, block.length))
    fault = block.run(read_bounds, merge_faults, plain_basis(block.rows.width), bounds)
    require_no_fault(fault, layout)
    entry = np.where(np.isnan(bounds[0]), np.nan, column(block, "entry", 0.0))
    return Observed(bound, entry, *bounds)
