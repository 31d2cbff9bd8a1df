"""The rows of a call's arguments, picked out or resampled, for a function that is run whole."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._kernels.tiles.codes import sort_by
from .._types import Array
from ..covariance.base import CovarianceType
from ..data.ids import Codes, plain_keys, require_distinct
from ..data.values import (
    check_indexes,
    is_frame,
    is_stream,
    labels,
    length_of,
    library_of,
    take_rows,
)
from ..errors import InputError

_OF_STUDY = ("threads", "progress")  # they are not for each call of a user's function
_NOT_ROWS = ("names", "start", "endog")  # they go by column, whatever their length


class Call(NamedTuple):
    """The arguments for an estimator."""

    y: Any
    X: Any
    options: Mapping[str, Any]

    def run(self, estimator: Callable[..., Any]) -> Any:
        first = (self.y,) if self.X is None else (self.y, self.X)
        options = {name: given for name, given in self.options.items() if name not in _OF_STUDY}
        return estimator(*first, **options)

    @property
    def table(self) -> Any:
        """The argument whose columns the options may name, or None."""
        given = (self.options.get("data"), self.X, self.y)
        return next((each for each in given if is_frame(each) or isinstance(each, dict)), None)

    def changed(self, change: Callable[[Any], Any]) -> Call:
        """With ``change`` applied to every argument that may hold rows."""
        options = {
            name: given if name in _NOT_ROWS else change(given)
            for name, given in self.options.items()
        }
        return Call(change(self.y), change(self.X), options)


def count_rows(call: Call, what: str) -> int:
    if callable(call.y):
        raise InputError(
            f"{what} needs the rows as its arguments. For mle, pass a function that takes the data "
            "and calls mle on it."
        )
    data = call.options.get("data", call.X) if isinstance(call.y, str) else call.y
    if is_stream(data) or "dask" in (library_of(data), library_of(call.X)):
        raise InputError(f"{what} needs data in memory, not a stream or Dask.")
    length, other = length_of(data), length_of(call.X)
    if not length:
        raise InputError("The data has no rows.")
    if other not in (None, length):
        raise InputError(f"y has {length:,} rows, and X has {other:,}.")
    return length


def ids_of(given: Any, call: Call, length: int, role: str) -> Codes:
    """Labels that are given as an array, or as the name of a column."""
    if not isinstance(given, str):
        check_indexes({"y": call.y, "X": call.X, role: given})
        found, given = labels(given, role), role
    elif call.table is None:
        raise InputError(f"{role}={given!r} names a column, but there is no frame.")
    else:
        from ..data.frames import as_frame

        found = as_frame(call.table).labels(given)
    if found.codes.shape not in ((length,), (length, 1)):
        raise InputError(f"{role} has shape {found.codes.shape}, and the rows need ({length},).")
    require_distinct(found, given)
    return found._replace(codes=found.codes.ravel())


def same_ids(first: Any, second: Any) -> bool:
    if isinstance(first, str) or isinstance(second, str):
        return type(first) is type(second) and first == second
    columns = all(len(getattr(each, "shape", (0,))) == 1 for each in (first, second))
    return first is second or (columns and np.array_equal(first, second))


def within_options(given: Any, change: Callable[[Any], Any], length: int) -> Any:
    """``change`` applied to an argument, or to the arrays that a list or a covariance holds."""
    if isinstance(given, CovarianceType):
        changed = copy(given)
        for name, value in vars(given).items():
            object.__setattr__(changed, name, within_options(value, change, length))
        return changed
    several = type(given) in (list, tuple) and len(given) != length
    if several:
        return type(given)(within_options(each, change, length) for each in given)
    return change(given)


def with_rows(call: Call, length: int, pick: Callable[[Any], Any]) -> Call:
    """The call with ``pick`` applied to everything that has ``length`` rows."""

    def change(given: Any) -> Any:
        return pick(given) if length_of(given) == length else given

    return call.changed(lambda given: within_options(given, change, length))


def _renumbered(given: Any) -> Any:
    """pandas pairs rows by their labels, so repeated ones would break a function's arithmetic."""
    unnamed = hasattr(type(given), "iloc") and not any(given.index.names)
    return given.reset_index(drop=True) if unnamed else given


def resample(call: Call, length: int, rows: Array) -> Call:
    return with_rows(call, length, lambda given: _renumbered(take_rows(given, rows)))


def _fresh_keys(keys: Array, copies: int) -> Array:
    """Labels for further copies of some clusters. They differ from the others and sort last."""
    count = np.arange(1, copies + 1)
    if keys.dtype.kind in "biuf":
        return keys.max() + count.astype(np.uint64 if keys.dtype == np.uint64 else np.int64)
    if keys.dtype.kind in "mM":
        return keys.max() + count.astype("m8[D]")
    plain = plain_keys(keys)
    if all(isinstance(key, int | float) for key in plain):
        return max(plain) + count.astype(object)
    last = max(map(str, plain))
    return np.array([f"{last} (copy {number})" for number in count], object)


@dataclass(frozen=True)
class Clusters:
    """``given`` is the ids as the caller gave them: a column's name, or the labels."""

    given: Any
    keys: Array
    order: Array  # the rows, cluster by cluster
    starts: Array
    ordered: bool

    @classmethod
    def of(cls, given: Any, labels: Codes) -> Clusters:
        order, bounds = sort_by(np.ascontiguousarray(labels.codes), len(labels.keys))
        present = np.diff(bounds) > 0
        starts = np.append(bounds[:-1][present], bounds[-1])
        return cls(given, labels.keys[present], order, starts, labels.ordered)

    def draw(self, rng: np.random.Generator) -> tuple[Array, Codes]:
        """The rows of a resample and their ids. A cluster's first copy keeps its label."""
        count = len(self.keys)
        drawn = np.sort(rng.integers(count, size=count))
        sizes = np.diff(self.starts)[drawn]
        first = np.repeat(self.starts[drawn] - (np.cumsum(sizes) - sizes), sizes)
        rows = self.order[first + np.arange(sizes.sum())]
        again = np.append(False, drawn[1:] == drawn[:-1])
        codes = np.where(again, count + np.cumsum(again) - 1, drawn)
        keys = np.concatenate([self.keys, _fresh_keys(self.keys, int(again.sum()))])
        return rows, Codes(np.repeat(codes, sizes).astype(np.int32), keys, self.ordered)

    def resample(self, call: Call, length: int, rng: np.random.Generator) -> Call:
        rows, ids = self.draw(rng)
        table = call.table
        name = self.given if isinstance(self.given, str) else getattr(self.given, "name", None)

        def pick(given: Any) -> Any:
            if same_ids(given, self.given):
                return ids.keys[ids.codes]
            taken = _renumbered(take_rows(given, rows))
            if given is not table or name is None:
                return taken
            from ..data.frames import as_frame

            frame = as_frame(given)
            same = name in frame.names and (
                name is self.given or same_ids(frame[name].to_native(), self.given)
            )
            return as_frame(taken).with_labels(name, ids) if same else taken

        return with_rows(call, length, pick)
