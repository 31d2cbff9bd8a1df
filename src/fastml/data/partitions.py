"""Dask frames and arrays: each pass goes to the partitions, and only summaries come back."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.base import get_scheduler
from dask.callbacks import Callback, normalize_callback

from ..errors import InputError
from .arrays import from_arrays
from .block import Block
from .chunks import Stream
from .layout import Design, Request
from .parcels import Parcel
from .progress import progress_bar
from .threads import merge_all
from .values import check_indexes, length_of, library_of, take_rows

_FAN_IN = 8  # summaries that one task merges: scheduling it costs more than the merges do
_MAPPINGS = ("roles", "further", "labels")  # the fields of a request that hold rows by name


def _visit(visit: Parcel, part: Any) -> Parcel:
    return Parcel(visit.value(part))


def _merge(merge: Parcel, *summaries: Parcel) -> Parcel:
    return Parcel(merge_all((each.value for each in summaries), merge.value))


def _compute(root: Any, leaves: Sequence[Any], advance: Callable[[int], object]) -> Any:
    """The root's value, with a step of progress for each leaf."""
    client: Any = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "gather"):  # one of Dask's local schedulers
        keys = {leaf.key for leaf in leaves}
        callback = Callback(posttask=lambda key, *_: advance(key in keys))
        return root.compute(callbacks=[normalize_callback(callback)])
    from distributed import as_completed

    result, *futures = client.compute([root, *leaves])
    for future in as_completed(futures):
        if future.status != "finished":
            break
        future.release()
        advance(1)
    return result.result()


class Partitions(NamedTuple):
    parts: Sequence[Any]
    progress: bool | None
    verified: bool = False

    @property
    def pieces(self) -> int:
        return len(self.parts)

    def reduce[T](self, visit: Callable[[Any], T], merge: Callable[[T, T], T]) -> T | None:
        delayed = partial(dask.delayed, pure=False)
        visitor, merger = delayed(Parcel(visit)), delayed(Parcel(merge))
        level = leaves = [delayed(_visit)(visitor, part) for part in self.parts]
        while level is leaves or len(level) > 1:  # the root outlives the leaves, even a lone one
            starts = range(0, len(level), _FAN_IN)
            level = [delayed(_merge)(merger, *level[i : i + _FAN_IN]) for i in starts]
        with progress_bar(self.progress, len(leaves), "partitions") as advance:
            return _compute(level[0], leaves, advance).value


def _row_inputs(y: Any, X: Any, request: Request) -> dict[Any, Any]:
    """Everything in a call that has a value for each row."""
    given: dict[Any, Any] = {"X": X, "y": y, "instruments": request.instruments}
    for field in _MAPPINGS:
        given |= {(field, name): each for name, each in getattr(request, field).items()}
    given |= {("cluster", i): ids for i, ids in enumerate(request.clusters)}
    if any(isinstance(each, str) or hasattr(each, "divisions") for each in given.values()):
        raise InputError("Pass a Dask frame with a formula; y, X and their options take arrays.")
    return {key: each for key, each in given.items() if length_of(each) is not None}


def _with_rows(request: Request, part: dict[Any, Any]) -> Request:
    mappings: dict[str, Any] = {
        field: {name: part.get((field, name), a) for name, a in getattr(request, field).items()}
        for field in _MAPPINGS
    }
    clusters = [part["cluster", i] for i in range(len(request.clusters))]
    return request._replace(clusters=clusters, instruments=part.get("instruments"), **mappings)


def _design_of(request: Request, part: dict[Any, Any]) -> Design:
    part = {key: a.value if isinstance(a, Parcel) else a for key, a in part.items()}
    return from_arrays(part["y"], part.get("X"), _with_rows(request, part))


def _bind_arrays(request: Request, keys: Sequence[Any], pieces: Sequence[Any]) -> Block:
    block = _design_of(request, dict(zip(keys, pieces, strict=True))).source
    assert isinstance(block, Block)
    return block


def _split(given: Any, rows: tuple[int, ...]) -> Sequence[Any]:
    """An input in pieces of these lengths. One in memory keeps its type, names and gaps."""
    if library_of(given) == "dask":
        return given.rechunk((rows, *[-1] * (given.ndim - 1))).to_delayed().ravel()
    edges = pairwise(accumulate(rows, initial=0))
    return [Parcel(take_rows(given, slice(*edge))) for edge in edges]


def from_dask_arrays(y: Any, X: Any, request: Request, progress: bool | None) -> Design:
    if request.outcome in ("levels", "ordered"):
        raise InputError(
            "An outcome with several levels needs a Dask frame and a formula, not Dask arrays."
        )
    inputs = _row_inputs(y, X, request)
    named = {key if isinstance(key, str) else str(key[1]): a for key, a in inputs.items()}
    check_indexes(named)
    rows = next(each for each in inputs.values() if library_of(each) == "dask").chunks[0]
    for name, given in named.items():
        if np.isnan(np.float64(length_of(given))):
            raise InputError(f"The chunk sizes of {name} are unknown; call compute_chunk_sizes().")
        if length_of(given) != sum(rows):
            raise InputError(
                f"{name} has {length_of(given)} rows, and the others have {sum(rows)}."
            )
    empty = {
        key: np.zeros((0, *a.shape[1:])) if library_of(a) == "dask" else take_rows(a, slice(0))
        for key, a in inputs.items()
    }
    # The request goes to every worker, so it must not hold the rows.
    request = _with_rows(request, empty)
    pieces = zip(*(_split(given, rows) for given in inputs.values()), strict=True)
    chunks = Partitions([list(each) for each in pieces], progress)
    bind = partial(_bind_arrays, request, list(inputs))
    return Design(Stream(chunks, bind), _design_of(request, empty).layout)
