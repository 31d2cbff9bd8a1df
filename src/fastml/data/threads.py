"""Map over blocks on threads, and merge in an order that the thread count cannot change."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import threadpoolctl

from .._kernels.tiles import strings

_local = threading.local()
_MOST_THREADS = 1024  # only a ceiling: the pool starts a thread when none is idle


def _available_threads() -> int:
    """The CPUs that this process may use, capped by OMP_NUM_THREADS."""
    cpus = os.process_cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cpus, int(limit)) if limit.isdecimal() and int(limit) else cpus


class _Limit(threadpoolctl.LibController):
    """Lets threadpoolctl see and limit fastml's threads. It finds a library by a compiled file."""

    user_api = internal_api = "fastml"
    filename_prefixes = (os.path.basename(strings.__file__).lower(),)
    check_symbols = ("PyInit_strings",)
    threads: int | None = None

    def get_num_threads(self) -> int:
        return _Limit.threads or _available_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # A limit ends by setting the former count, which must not outlast a change of CPUs.
        _Limit.threads = None if num_threads == _available_threads() else max(num_threads, 1)

    def get_version(self) -> None:
        return None


threadpoolctl.register(_Limit)


def default_threads() -> int:
    """The threads that a fit uses unless it is told: threadpoolctl's limit, or all available."""
    return 1 if getattr(_local, "alone", False) else _Limit.threads or _available_threads()


@contextmanager
def one_thread() -> Iterator[None]:
    """Within it, fits on this thread start no others unless they are told to."""
    before, _local.alone = getattr(_local, "alone", False), True
    try:
        yield
    finally:
        _local.alone = before


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_MOST_THREADS, "fastml")


_pool: ThreadPoolExecutor
_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)


class Tree[T]:
    """Merges numbered summaries pairwise, as soon as both of a pair have come, in any order."""

    def __init__(self, merge: Callable[[T, T], T]) -> None:
        self._merge = merge
        self._waiting: dict[tuple[int, int], T] = {}
        self._lock = threading.Lock()

    def add(self, number: int, summary: T) -> None:
        # A node covers ``size`` summaries from ``number`` on; its sibling differs in that one bit.
        size = 1
        while True:
            with self._lock:
                if (number ^ size, size) not in self._waiting:
                    self._waiting[number, size] = summary
                    return
                other = self._waiting.pop((number ^ size, size))
            summary = self._merge(other, summary) if number & size else self._merge(summary, other)
            number, size = number & ~size, 2 * size

    def result(self) -> T:
        *earlier, summary = (self._waiting[key] for key in sorted(self._waiting))
        for other in reversed(earlier):
            summary = self._merge(other, summary)
        return summary


def merge_all[T](summaries: Iterable[T], merge: Callable[[T, T], T]) -> T:
    tree = Tree(merge)
    for number, summary in enumerate(summaries):
        tree.add(number, summary)
    return tree.result()


def map_merge[T](
    task: Callable[[int], T], count: int, merge: Callable[[T, T], T], threads: int | None
) -> T:
    """Merge ``task(0)`` to ``task(count - 1)``. The caller works too, so it sees Ctrl-C."""
    helpers = min(threads or default_threads(), count) - 1
    if helpers <= 0:
        return merge_all(map(task, range(count)), merge)
    tree, todo, stop = Tree(merge), iter(range(count)), threading.Event()

    def work() -> None:
        try:
            for number in todo:  # shared by the threads; each step of it is atomic
                if stop.is_set():
                    return
                tree.add(number, task(number))
        except BaseException:
            stop.set()
            raise

    futures = [_pool.submit(work) for _ in range(helpers)]
    try:
        work()
    finally:
        started = [future for future in futures if not future.cancel()]
        wait(started)
    for future in started:
        future.result()
    return tree.result()
