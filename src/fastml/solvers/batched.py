"""Records whose arrays have a leading axis of problems. A single fit is a batch of one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels.linalg.status import Status
from .._kernels.tiles.marks import count
from .._types import Array, Flags

OK = int(Status.OK)  # NumPy compares with a plain integer several times faster
NO_MASS = 1e-150  # stands for the total weight of a failed problem without rows, to divide by


def failed(status: Array, where: Flags, cause: Status) -> Array:
    """The statuses, with this cause for the problems marked that had not failed yet."""
    if not count(where):
        return status
    return np.where(where & (status == OK), np.int32(cause), status)


def map_arrays[T](function: Callable[..., Any], record: T, *others: T) -> T:
    """A record like the first, with a function of the records' arrays in place of each."""
    if isinstance(record, np.ndarray):
        return function(record, *others)
    each: Any = (record, *others)
    if isinstance(record, dict):
        return {key: map_arrays(function, *(e[key] for e in each)) for key in record}  # type: ignore[return-value]
    if not isinstance(record, tuple):
        return record
    parts = [map_arrays(function, *own) for own in zip(*each, strict=True)]
    return type(record)(*parts) if hasattr(record, "_fields") else tuple(parts)  # type: ignore[return-value]


def member[T](record: T, problem: int) -> T:
    """One problem, as a batch of one that shares no memory with the rest."""
    return map_arrays(lambda values: values[problem : problem + 1].copy(), record)


def with_member[T](record: T, problem: int, single: T) -> T:
    """The batch with one problem replaced."""
    return map_arrays(
        lambda values, own: np.concatenate([values[:problem], own, values[problem + 1 :]]),
        record,
        single,
    )


def choose[T](where: Flags, marked: T, others: T) -> T:
    """One record's problems where they are marked, and the other's elsewhere."""
    if count(where) == len(where):
        return marked
    return map_arrays(
        lambda yes, no: np.where(where.reshape(-1, *[1] * (yes.ndim - 1)), yes, no), marked, others
    )
