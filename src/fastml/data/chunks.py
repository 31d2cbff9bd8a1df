"""A source whose rows come chunk by chunk, and which notices if they change between passes."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import add
from typing import Any, NamedTuple, Protocol

from .._kernels.passes.rowwise import checksum
from ..errors import InputError
from .block import Block, plain_basis
from .layout import Request


class Chunks(Protocol):
    """Frames or arrays that can be visited again and again, in one order."""

    @property
    def verified(self) -> bool:
        """Whether it makes sure by itself that its contents do not change."""

    @property
    def pieces(self) -> int:
        """How many chunks there are, or 1 if that is not known."""

    def reduce[T](self, visit: Callable[[Any], T], merge: Callable[[T, T], T]) -> T | None:
        """Merge the visits' results. None if there are no chunks."""


class Visited(NamedTuple):
    rows: int
    checksum: int
    summary: Any  # None if there were no rows


def _visit(bind: Callable[[Any], Block | None], task: Any, hashed: bool, chunk: Any) -> Visited:
    block = bind(chunk)
    if block is None or not block.length:
        return Visited(0, 0, None)
    mark = block.run(checksum, add, plain_basis(block.rows.width)) if hashed else 0
    return Visited(block.length, mark, task(block))


def join(merge: Callable[[Any, Any], Any], first: Visited, second: Visited) -> Visited:
    if not first.rows or not second.rows:
        return first if first.rows else second
    summary = merge(first.summary, second.summary)
    return Visited(first.rows + second.rows, first.checksum + second.checksum, summary)


def _run(kernel: Any, merge: Any, args: Sequence[Any], block: Block) -> Any:
    return block.run(kernel, merge, *args)


class Stream:
    """``bind`` turns a chunk into a block. ``rows`` is their number, if a scan has counted them."""

    problems = 1

    def __init__(self, chunks: Chunks, bind: Callable[[Any], Block | None], rows: int = 0) -> None:
        self._chunks, self._bind, self._rows = chunks, bind, rows
        self._checksum: int | None = None
        self.pieces = chunks.pieces

    def reduce[T](self, task: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        visit = partial(_visit, self._bind, task, not self._chunks.verified)
        seen = self._chunks.reduce(visit, partial(join, merge)) or Visited(0, 0, None)
        if self._rows not in (0, seen.rows):
            raise InputError(
                f"The data changed between passes, from {self._rows:,} rows to {seen.rows:,}. A "
                "source must give the same rows each time; a function must return a fresh iterator."
            )
        if not seen.rows:
            raise InputError("The data has no rows.")
        fingerprint = seen.checksum % 2**64  # each chunk's own sum wraps around there too
        if self._checksum not in (None, fingerprint):
            raise InputError(
                "The data's values changed between passes. A source must give the same rows each "
                "time, to the last bit, and a lazy query's sums may not. Collect or persist it "
                "first, and seed anything random in it."
            )
        self._rows, self._checksum = seen.rows, fingerprint
        return seen.summary

    def run[T](self, kernel: Callable[..., T], merge: Callable[[T, T], T], *args: Any) -> T:
        return self.reduce(partial(_run, kernel, merge, args), merge)


def require_streamable(request: Request) -> None:
    if request.batch or request.by:
        raise InputError("fit_many and fit_by need data in memory, not a stream or Dask.")
    if request.absorb:
        raise InputError("Absorbed effects need data in memory, not a stream or Dask.")
