"""Holds BLAS to one thread, so that their number does not change a result's last bits."""

import os
import threading
from typing import Any


class OneThread:
    """A context for one thread at a time: threadpoolctl lets only one set and restore a limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blas: Any = None
        self._limit: Any = None

    def __enter__(self) -> None:
        self._lock.acquire()
        try:
            if self._blas is None:
                from threadpoolctl import ThreadpoolController

                self._blas = ThreadpoolController().select(user_api="blas")
            self._limit = self._blas.limit(limits=1).__enter__()
        except BaseException:
            self._lock.release()
            raise

    def __exit__(self, *error: object) -> None:
        try:
            self._limit.__exit__(None, None, None)
        finally:
            self._lock.release()

    def after_fork(self) -> None:
        self._lock = threading.Lock()


ONE_THREAD = OneThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ONE_THREAD.after_fork)
