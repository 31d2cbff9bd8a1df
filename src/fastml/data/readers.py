"""Parquet, Arrow data sets, lazy frames and functions as chunks that are read ahead of the work."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from ..errors import InputError
from .chunks import Chunks
from .progress import progress_bar
from .threads import Tree
from .values import is_frame, library_of

_CHUNK_VALUES = 2**23  # 64 MB of doubles: big enough to hide the Python work on a chunk
_FEWEST_ROWS = 4096  # in a chunk of very many columns, for the same reason
_LAZY_POLARS = (1, 37)  # before it, a damaged file ended the batches early, with no error


def _chunk_rows(columns: Sequence[str]) -> int:
    return max(_CHUNK_VALUES // len(columns), _FEWEST_ROWS)


class Sequential(NamedTuple):
    """Chunks that one thread reads, one ahead of the visit."""

    read: Callable[[], Iterable[Any]]
    progress: bool | None
    verified: bool = False
    pieces: int = 1

    def reduce[T](self, visit: Callable[[Any], T], merge: Callable[[T, T], T]) -> T | None:
        tree, done, number, end = Tree(merge), 0, 0, object()
        chunks = iter(self.read())
        with ThreadPoolExecutor(1) as reader, progress_bar(self.progress, None, "rows") as bar:
            coming: Any = reader.submit(next, chunks, end)
            while (chunk := coming.result()) is not end:
                coming = reader.submit(next, chunks, end)
                try:
                    tree.add(number, visit(chunk))
                except InputError as error:
                    raise InputError(
                        f"In the chunk that starts at row {done:,}: {error}"
                    ) from error
                number, done = number + 1, done + len(chunk)
                bar(len(chunk))
        return tree.result() if number else None


class Reader(NamedTuple):
    """``sample`` is a frame with the columns' names, and maybe no rows.

    ``select`` gives such a frame with the true types of some columns, and their chunks.
    """

    sample: Any
    select: Callable[[Sequence[str]], tuple[Any, Chunks]]


def _open_files(data: Any, progress: bool | None) -> Reader:
    try:
        from .datasets import open_files
    except ModuleNotFoundError as error:
        raise InputError(f"Reading Parquet needs the package {error.name}.") from None
    files = open_files(data)

    def select(columns: Sequence[str]) -> tuple[Any, Chunks]:
        schema = files.stored_schema(columns)
        read = partial(files.scan, schema, _chunk_rows(columns))
        return files.restore(schema.empty_table()), Sequential(read, progress, verified=True)

    return Reader(files.outline.empty_table(), select)


def _open_lazy(frame: Any, progress: bool | None) -> Reader:
    import polars as pl

    if tuple(map(int, pl.__version__.split(".")[:2])) < _LAZY_POLARS:
        raise InputError(
            "Lazy frames need polars 1.37 or later, as earlier versions hide errors in reading, "
            f"and this is {pl.__version__}. Upgrade it, or pass frame.collect()."
        )

    def read(columns: Sequence[str]) -> Iterator[Any]:
        try:
            yield from frame.select(columns).collect_batches(chunk_size=_chunk_rows(columns))
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"Cannot read the LazyFrame: {error}") from error

    try:
        sample = pl.DataFrame(schema=frame.collect_schema())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read the LazyFrame: {error}") from error
    return Reader(sample, lambda columns: (sample, Sequential(partial(read, columns), progress)))


def _frames_of(function: Callable[[], Iterable[Any]]) -> Iterator[Any]:
    from .frames import as_frame

    chunks = function()
    if is_frame(chunks) or not isinstance(chunks, Iterable):
        raise InputError(
            f"The data's function gave a {type(chunks).__name__}, and it must give an iterator of "
            "frames. Pass a single frame as it is."
        )
    return (as_frame(chunk).native for chunk in chunks)


def _open_function(function: Callable[[], Iterable[Any]], progress: bool | None) -> Reader:
    chunks = _frames_of(function)
    first = next(filter(len, chunks), None)
    if first is None:
        raise InputError("The data has no rows: the function's iterator gave none.")
    started = [chain([first], chunks)]  # the first pass goes on from here

    def read() -> Iterable[Any]:
        return started.pop() if started else _frames_of(function)

    return Reader(first, lambda columns: (first, Sequential(read, progress)))


def open_reader(data: Any, progress: bool | None) -> Reader:
    if library_of(data) == "narwhals":
        data = data.to_native()
    if library_of(data) == "polars" and not callable(data):
        return _open_lazy(data, progress)
    several = isinstance(data, list | tuple)
    if several and is_frame(data[0]):
        return _open_function(lambda: data, progress)
    if several or isinstance(data, str | os.PathLike) or hasattr(data, "scanner"):
        return _open_files(data, progress)
    if callable(data):
        return _open_function(data, progress)
    if not isinstance(data, Iterable):
        raise InputError(f"Cannot stream a {type(data).__name__}. Collect it into a frame first.")
    raise InputError(
        "A one-shot iterator can be read only once, and a fit may take several passes. Pass a "
        "list of paths or frames, or a function that returns a fresh iterator of frames."
    )
