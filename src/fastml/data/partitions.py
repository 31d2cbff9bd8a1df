"""Dask frames and arrays: each pass goes to the partitions, and only summaries come back."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import cloudpickle
import dask
import numpy as np
from dask.base import get_scheduler
from dask.callbacks import Callback, normalize_callback

from ..errors import InputError
from .block import Block
from .chunks import Stream
from .layout import Design, Request
from .matrices import from_arrays
from .progress import progress_bar
from .threads import merge_all

T = TypeVar("T")
_FAN_IN = 8  # summaries that one task merges: scheduling it costs more than the merges do


class _Opaque:
    """Keeps Dask from searching a summary's tuples and dictionaries for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask would send arrays as slices of a message, unaligned and read-only.
        return _unpickle, (cloudpickle.dumps(self.value, protocol=4),)


def _unpickle(payload: bytes) -> _Opaque:
    return _Opaque(cloudpickle.loads(payload))


def _visit(visit: _Opaque, part: Any) -> _Opaque:
    return _Opaque(visit.value(part))


def _merge(merge: _Opaque, *summaries: _Opaque) -> _Opaque:
    return _Opaque(merge_all((each.value for each in summaries), merge.value))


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

    def reduce(self, visit: Callable[[Any], T], merge: Callable[[T, T], T]) -> T | None:
        delayed = partial(dask.delayed, pure=False)
        visitor, merger = delayed(_Opaque(visit)), delayed(_Opaque(merge))
        level = leaves = [delayed(_visit)(visitor, part) for part in self.parts]
        while len(level) > 1:
            starts = range(0, len(level), _FAN_IN)
            level = [delayed(_merge)(merger, *level[i : i + _FAN_IN]) for i in starts]
        with progress_bar(self.progress, len(leaves), "partitions") as advance:
            return _compute(level[0], leaves, advance).value


def _bind_arrays(request: Request, part: dict[Any, Any]) -> Block:
    roles = {role: part.get(role, given) for role, given in request.roles.items()}
    clusters = [part[i] for i in range(len(request.clusters))]
    request = request._replace(roles=roles, clusters=clusters, instruments=part.get("instruments"))
    block = from_arrays(part["y"], part.get("X"), request).source
    assert isinstance(block, Block)
    return block


def from_dask_arrays(y: Any, X: Any, request: Request, progress: bool | None) -> Design:
    import dask.array as da

    given = {"X": X, "y": y, "instruments": request.instruments, **request.roles}
    given |= dict(enumerate(request.clusters))  # type: ignore[arg-type]
    if any(isinstance(a, str) or hasattr(a, "divisions") for a in given.values()):
        raise InputError("Pass a Dask frame with a formula; y, X and their options take arrays.")
    arrays = {key: a for key, a in given.items() if a is not None and np.ndim(a)}
    rows = next(a for a in arrays.values() if isinstance(a, da.Array)).chunks[0]
    blocks = {}
    for key, values in arrays.items():
        array = da.asarray(values)
        if np.isnan(array.shape[0]):
            raise InputError(f"The chunk sizes of {key} are unknown; call compute_chunk_sizes().")
        if array.shape[0] != sum(rows):
            raise InputError(f"{key} has {array.shape[0]} rows, and the others have {sum(rows)}.")
        blocks[key] = array.rechunk((rows, *[-1] * (array.ndim - 1))).to_delayed().ravel()
    # The request goes to every worker, so it must not hold the arrays.
    request = request._replace(
        roles={role: () if role in arrays else a for role, a in request.roles.items()},
        clusters=[()] * len(request.clusters),
        instruments=None,
    )
    empty = {key: np.zeros((0, *np.shape(a)[1:])) for key, a in arrays.items()}
    roles = {role: empty.get(role, a) for role, a in request.roles.items()}
    sample = request._replace(roles=roles, clusters=(), instruments=empty.get("instruments"))
    layout = from_arrays(empty["y"], empty.get("X"), sample).layout
    parts = [dict(zip(blocks, each, strict=True)) for each in zip(*blocks.values(), strict=True)]
    return Design(Stream(Partitions(parts, progress), partial(_bind_arrays, request)), layout)
