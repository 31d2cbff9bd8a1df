"""Numbered tasks, each with its own random numbers, on threads, processes or a cluster.

Results merge in an order that depends on the numbers alone, so every way gives the same bits.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..data.parcels import Parcel
from ..data.threads import Tree, default_threads, map_merge, one_thread
from ..errors import InputError

Streams = Callable[[int], np.random.Generator]

_QUEUED = 4  # tasks for each worker: enough that none waits, few enough to bound the memory


def _stream(entropy: list[int], number: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(number,)))


def streams_of(seed: Any) -> Streams:
    """A generator for each task, which depends on the seed and the task's number."""
    try:
        return partial(_stream, np.random.default_rng(seed).integers(2**63, size=4).tolist())
    except TypeError, ValueError:
        raise InputError(
            f"seed must be a whole number, 0 or more, or a NumPy Generator, not {seed!r}."
        ) from None


def _run(task: Parcel, number: int) -> Parcel:
    with one_thread():  # the tasks already fill the workers
        return Parcel(task.value(number))


def _on_executor[T](
    task: Parcel, count: int, merge: Callable[[T, T], T], executor: Any, done: Callable[[int], Any]
) -> T:
    if not callable(getattr(executor, "submit", None)):
        raise InputError(
            "executor must be a concurrent.futures executor or a Dask client, not "
            f"{type(executor).__name__}."
        )
    if hasattr(executor, "nthreads"):  # a Dask client
        submit, workers = partial(executor.submit, pure=False), sum(executor.nthreads().values())
    else:
        submit, workers = executor.submit, getattr(executor, "_max_workers", 0)
    ahead = _QUEUED * max(workers, default_threads())
    tree, waiting = Tree(merge), deque[Any]()
    try:
        for number in range(count):
            for later in range(number + len(waiting), min(number + ahead, count)):
                waiting.append(submit(_run, task, later))
            tree.add(number, waiting.popleft().result().value)
            done(number)
    finally:
        for future in waiting:
            future.cancel()
    return tree.result()


def run_tasks[T](
    task: Callable[[int], T],
    count: int,
    merge: Callable[[T, T], T],
    *,
    threads: int | None,
    executor: Any,
    done: Callable[[int], Any],
) -> T:
    """Merge ``task(0)`` to ``task(count - 1)``, and tell ``done`` the number of each that ends."""
    parcel = Parcel(task)
    if executor is not None:
        if threads is not None:
            raise InputError("Pass threads= or executor=, not both: an executor has its workers.")
        return _on_executor(parcel, count, merge, executor, done)

    def run(number: int) -> T:
        result = _run(parcel, number).value
        done(number)
        return result

    return map_merge(run, count, merge, threads)
