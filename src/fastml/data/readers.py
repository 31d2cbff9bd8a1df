"""Parquet, Arrow data sets, lazy frames and functions as chunks that are read ahead of the work."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from ..errors import InputError
from .progress import progress_bar
from .threads import Tree

T = TypeVar("T")

_CHUNK_VALUES = 2**23  # 64 MB of doubles: big enough to hide the Python work on a chunk


def _chunk_rows(columns: Sequence[str]) -> int:
    return max(_CHUNK_VALUES // len(columns), 4096)


class Sequential(NamedTuple):
    """Chunks that one thread reads, one ahead of the visit."""

    read: Callable[[], Iterable[Any]]
    progress: bool | None
    verified: bool = False
    pieces: int = 1

    def reduce(self, visit: Callable[[Any], T], merge: Callable[[T, T], T]) -> T | None:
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
    sample: Any
    select: Callable[[Sequence[str]], Sequential]


@contextmanager
def _reading(what: object) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (OSError, pa.ArrowException) as error:
        reason = "it does not exist" if isinstance(error, FileNotFoundError) else error
        raise InputError(f"Cannot read {what} as Parquet or Arrow data: {reason}") from error


def _stamps(dataset: Any) -> list[Any]:
    if not hasattr(dataset, "files"):
        return []
    return [(each.size, each.mtime_ns) for each in dataset.filesystem.get_file_info(dataset.files)]


def _check_schemas(dataset: Any, columns: Sequence[str]) -> None:
    """Arrow would fill a file's absent column with nulls, and the fit would drop its rows."""
    import pyarrow as pa

    schemas = {}
    for path in getattr(dataset, "files", ()):
        with _reading(path):
            schemas[path] = dataset.format.inspect(path, dataset.filesystem)
    stored = {name for schema in schemas.values() for name in schema.names}  # not partition keys
    for path, schema in schemas.items():
        for name in stored.intersection(columns):
            found = schema.field(name).type if name in schema.names else "absent"
            wanted = dataset.schema.field(name).type
            if found != wanted and found != pa.null() and not _widens(found, wanted):
                raise InputError(
                    f"The schema changed: {name!r} is {wanted} in the data set and {found} in "
                    f"{path}. Rewrite the file, or pass a Dataset with one schema."
                )


def _widens(found: Any, wanted: Any) -> bool:
    """Whether Arrow's cast keeps every value, or else fails."""
    import pyarrow as pa

    def kind(datatype: Any) -> str:
        if pa.types.is_dictionary(datatype):
            return kind(datatype.value_type)
        text = pa.types.is_string(datatype) or pa.types.is_large_string(datatype)
        number = pa.types.is_integer(datatype) or pa.types.is_floating(datatype)
        return "text" if text else "number" if number else str(datatype)

    narrows = wanted == pa.float32() and found == pa.float64()
    return found != "absent" and kind(found) == kind(wanted) and not narrows


def _scanners(dataset: Any, columns: Sequence[str]) -> Iterator[Any]:
    """One for every few row groups: a scanner runs ahead of a slow fit, and holds what it read."""
    import pyarrow.dataset as ds

    size = _chunk_rows(columns)
    options = {"columns": list(columns), "batch_size": size, "batch_readahead": 1}
    fragments = None
    if isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        options["fragment_scan_options"] = ds.ParquetFragmentScanOptions(
            use_buffered_stream=True, buffer_size=2**14, pre_buffer=False
        )
        with suppress(ValueError):  # a filtered data set does not give out its fragments
            fragments = dataset.get_fragments()
    if fragments is None:
        yield dataset.scanner(fragment_readahead=1, **options)
    for fragment in fragments or ():
        groups = fragment.row_groups
        count = max(2 * size // max((group.num_rows + 1 for group in groups), default=1), 1)
        for first in range(0, len(groups), count):
            ids = [group.id for group in groups[first : first + count]]
            yield fragment.subset(row_group_ids=ids).scanner(dataset.schema, **options)


def _scan_dataset(dataset: Any, columns: Sequence[str], stamps: list[Any]) -> Iterator[Any]:
    import pyarrow as pa

    size, waiting = _chunk_rows(columns), []
    with _reading("the data set"):
        for batch in chain.from_iterable(each.to_batches() for each in _scanners(dataset, columns)):
            waiting.append(batch)
            if 2 * sum(map(len, waiting)) >= size:
                yield pa.Table.from_batches(waiting)
                waiting = []
        if _stamps(dataset) != stamps:
            raise InputError("A file changed during the fit. Fit again once it is written.")
    if waiting:
        yield pa.Table.from_batches(waiting)


def _open_dataset(data: Any, progress: bool | None) -> Reader:
    import pyarrow.dataset as ds

    if isinstance(data, str | os.PathLike):
        path = os.fspath(data)
        with _reading(repr(path)):
            data = ds.dataset(path, format="parquet")
            # Some writers store the keys in the files too, with types that Arrow will not merge.
            keys = re.findall(r"([^/=]+)=[^/]*/", "".join(data.files[:1]))
            if set(keys) - set(data.schema.names):
                data = ds.dataset(path, format="parquet", partitioning="hive")
        if not data.files:
            raise InputError("The folder holds no Parquet files.")

    def select(columns: Sequence[str]) -> Sequential:
        stamps = _stamps(data)
        _check_schemas(data, columns)
        return Sequential(partial(_scan_dataset, data, columns, stamps), progress, True)

    return Reader(data.schema.empty_table(), select)


def _open_lazy(frame: Any, progress: bool | None) -> Reader:
    import polars as pl

    def read(columns: Sequence[str]) -> Iterator[Any]:
        try:
            yield from frame.select(columns).collect_batches(chunk_size=_chunk_rows(columns))
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"Cannot read the LazyFrame: {error}") from error

    try:
        sample = pl.DataFrame(schema=frame.collect_schema())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read the LazyFrame: {error}") from error
    return Reader(sample, lambda columns: Sequential(partial(read, columns), progress))


def _open_function(function: Callable[[], Iterable[Any]], progress: bool | None) -> Reader:
    from .frames import Frame

    chunks = iter(function())
    first = next((chunk for chunk in chunks if Frame(chunk).length), None)
    if first is None:
        raise InputError("The data has no rows: the function's iterator gave none.")
    started = [chain([first], chunks)]  # the first pass goes on from here

    def read() -> Iterable[Any]:
        return started.pop() if started else function()

    return Reader(first, lambda columns: Sequential(read, progress))


def open_reader(data: Any, progress: bool | None) -> Reader:
    if hasattr(data, "collect_schema"):
        return _open_lazy(data, progress)
    if isinstance(data, str | os.PathLike) or hasattr(data, "scanner"):
        return _open_dataset(data, progress)
    if callable(data):
        return _open_function(data, progress)
    raise InputError(
        "A one-shot iterator can be read only once, and a fit may take several passes. Pass a "
        "function that returns a fresh iterator of frames."
    )
