"""The Newey-West covariance, and its sums over consecutive blocks of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.sandwich import serial
from .._types import Flags, Floats
from ..data.block import Block
from ..errors import InputError
from ..solvers.coordinates import Point
from .base import Equations, Meat, Method
from .periods import rule_of_thumb
from .sandwich import Sandwich, explained_options, name_of
from .timed import Timed, check_lags, describe_lags

_ROWS_PER_LAG = 64  # in a block, so that merging across its borders costs little beside its pass


class Serial(NamedTuple):
    """A block's meat, and its first and last scores, as many as there are lags."""

    meat: Floats
    head: Floats
    tail: Floats


def merge_serial(lags: int, first: Serial, second: Serial) -> Serial:
    meat = first.meat + second.meat
    if lags:
        # Each window of lags + 1 rows across the border holds p rows of the one and the rest of
        # the other; two rows l apart share lags + 1 - l windows, which is Bartlett's weight.
        p = np.arange(lags)
        before = first.tail[:, ::-1].cumsum(1)[:, np.minimum(p, first.tail.shape[1] - 1)]
        after = second.head.cumsum(1)[:, np.minimum(p[::-1], second.head.shape[1] - 1)]
        across = np.einsum("bpi,bpj->bij", before, after) / (lags + 1)
        meat += across + across.mT
    head = np.concatenate([first.head, second.head], 1)[:, :lags]
    tail = np.concatenate([first.tail, second.tail], 1)
    return Serial(meat, head, tail[:, max(tail.shape[1] - lags, 0) :])


def _kernel(*args: object) -> Serial:
    meat, borders = serial(*args)  # type: ignore[arg-type]
    return Serial(meat, borders[:, 0], borders[:, 1])


def serial_of(block: Block, point: Point, lags: int, whole: bool) -> Serial:
    """``whole`` says that no other block adjoins this one."""
    edges = block.edges(_ROWS_PER_LAG * lags)
    ends = len(edges) > 2 or not whole
    return block.run_on(edges, _kernel, partial(merge_serial, lags), point, lags, ends)


@dataclass(frozen=True)
class InOrder(Sandwich):
    """Bartlett weights over the rows as they are given."""

    lags: int

    def summarize(self, block: Block, point: Point, model: Equations) -> Serial:
        return serial_of(block, point, self.lags, False)

    def merge(self, first: Serial, second: Serial) -> Serial:
        return merge_serial(self.lags, first, second)

    def meat_of(self, summary: Serial, point: Point, model: Equations) -> Meat:
        return Meat(summary.meat)

    def meat_in_memory(self, block: Block, point: Point, model: Equations) -> Meat:
        return Meat(serial_of(block, point, self.lags, True).meat)


def _only(model: Equations, problems: Flags) -> Equations:
    point = model.scores.point
    scores = model.scores._replace(point=point._replace(active=point.active & problems))
    return model._replace(scores=scores)


@explained_options
@dataclass(frozen=True, eq=False)
class HAC(Sandwich):
    """Newey-West errors, with Bartlett weights, for a time series or a panel.

    Parameters
    ----------
    lags
        How many periods apart errors may be correlated. The default is floor(4 (T / 100)^(2/9))
        for T periods.
    time
        A column name or an array, of whole numbers or evenly spaced dates. Without it, each row
        is the period after the one before.
    unit
        In a panel, the name or the labels of its units, whose errors are independent.

    Examples
    --------
    >>> fm.ols("lwage ~ educ", wages, vcov=fm.HAC(lags=4)).vcov_type
    'HAC (4 lags)'
    >>> fm.ols("lwage ~ educ", wages, vcov=fm.HAC()).vcov_type
    'HAC (5 lags)'
    """

    lags: int | None = None
    time: Any = field(default=None, kw_only=True)
    unit: Any = field(default=None, kw_only=True)
    orders_rows = True

    def __post_init__(self) -> None:
        check_lags(self.lags)
        if self.unit is not None and self.time is None:
            raise InputError("HAC with unit= needs time= too, to tell how far apart its rows are.")

    @property
    def label(self) -> str:  # type: ignore[override]
        time, unit = name_of(self.time) or "time", name_of(self.unit) or "units"
        along = "" if self.time is None else f" of {time}"
        return (
            f"HAC ({describe_lags(self.lags)}{along}{'' if self.unit is None else f' in {unit}'})"
        )

    @property
    def clusters(self) -> Sequence[Any]:
        return [ids for ids in (self.unit, self.time) if ids is not None]

    def without_rows(self) -> HAC:
        time, unit = (ids if ids is None else name_of(ids) for ids in (self.time, self.unit))
        return HAC(self.lags, time=time, unit=unit)

    def check(self, estimator: str, method: Method, roles: Mapping[str, Any]) -> None:
        if "freq" in roles:
            raise InputError(
                "HAC cannot take freq: repeated rows have no place in time. Repeat them."
            )

    def bare_meats(self, models: Sequence[Equations]) -> Sequence[Meat]:
        tally = models[0].tally
        if self.time is not None:
            return Timed(self.lags, self.time, self.unit).bare_meats(models)
        if self.lags is not None:
            if self.lags and self.lags >= (rows := tally["seen"].max()):
                raise InputError(f"HAC has {self.lags:,} lags and only {rows:,.0f} rows.")
            return InOrder(self.lags).bare_meats(models)
        lags = rule_of_thumb(tally["nobs"])
        matrices = [
            [
                meat.matrix
                for meat in InOrder(int(own)).bare_meats([_only(m, lags == own) for m in models])
            ]
            for own in np.unique(lags)
        ]
        return [Meat(matrix, lags=lags) for matrix in np.sum(matrices, 0)]
