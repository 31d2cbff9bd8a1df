"""Holds BLAS to one thread while fastml calls it.

Its threads would split sums in ways that depend on their number, and so change the last bits.
They would also spin on after each call, and take the cores from the next pass over the rows.
"""

import os
import threading
from typing import Any


class OneThread:
    """A context that any number of threads may be in. The last to leave restores the counts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._libraries: list[Any] | None = None
        self._counts: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._libraries is None:
                from threadpoolctl import ThreadpoolController

                self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            if not self._inside:
                self._counts = [library.num_threads for library in self._libraries]
            # A library that is built on OpenMP keeps a count for each calling thread.
            for library in self._libraries:
                library.set_num_threads(1)
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._restore()

    def _restore(self) -> None:
        for library, count in zip(self._libraries or (), self._counts, strict=True):
            library.set_num_threads(count)

    def after_fork(self) -> None:
        """The threads that were inside do not exist in a child process."""
        if self._inside:
            self._restore()
        self._lock, self._inside = threading.Lock(), 0


ONE_THREAD = OneThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ONE_THREAD.after_fork)
