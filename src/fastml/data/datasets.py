"""Parquet files and Arrow data sets: one schema for all the files, and their rows in chunks."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.dataset as ds

from ..errors import InputError
from .paths import find_files, in_reading_order, natural, partition_keys

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # fits in int64, and has no zero in front to lose


class File(NamedTuple):
    """``fragment`` holds the footer, which is read once. ``keys`` come from the folders' names."""

    fragment: Any
    schema: Any
    keys: dict[str, Any]


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        advice = " For a CSV file, pass polars.scan_csv(path)." * ("magic bytes" in str(error))
        raise InputError(f"Cannot read {what} as Parquet or Arrow data: {error}{advice}") from error


def _stamps(dataset: Any) -> list[tuple[int, int]]:
    """The size and the time of change of each file."""
    if not hasattr(dataset, "files"):
        return []
    return [(each.size, each.mtime_ns) for each in dataset.filesystem.get_file_info(dataset.files)]


def _values_type(datatype: Any) -> Any:
    return datatype.value_type if pa.types.is_dictionary(datatype) else datatype


def _unify(first: Any, second: Any) -> Any:
    """A type that holds the values of both, or None. Dictionaries get indices wide enough."""
    schemas = [pa.schema({"value": _values_type(each)}) for each in (first, second)]
    try:
        values = pa.unify_schemas(schemas, promote_options="permissive").field("value").type
    except pa.ArrowException:
        return None
    typed = [each for each in (first, second) if each != pa.null()]
    if typed and all(map(pa.types.is_dictionary, typed)):
        return pa.dictionary(pa.int32(), values, all(each.ordered for each in typed))
    return values


def _pandas_columns(schema: Any) -> dict[str, Any]:
    """What pandas noted of each column when it wrote the file."""
    described = (schema.pandas_metadata or {}).get("columns", ())
    return {column.get("field_name", column["name"]): column for column in described}


@dataclass(frozen=True)
class Files:
    """``outline`` has every column's name. ``whole`` is a data set that only Arrow can scan."""

    outline: Any
    files: Sequence[File]
    watched: Any
    stamps: list[tuple[int, int]]
    whole: Any = None

    def _type_of(self, name: str) -> Any:
        wanted = self.outline.field(name).type
        if all(file.schema.get_field_index(name) < 0 for file in self.files):  # a partition's key
            return wanted
        for file in self.files:
            # Arrow would fill an absent column with nulls, and the fit would drop its rows.
            place = file.schema.get_field_index(name)
            found = file.schema.field(place).type if place >= 0 else "absent"
            both = None if isinstance(found, str) else _unify(wanted, found)
            if both is None or (self.whole and _values_type(both) != _values_type(wanted)):
                raise InputError(
                    f"The schema changed: {name!r} is {wanted} in the data set and {found} in "
                    f"{file.fragment.path}. Rewrite the file, or pass a Dataset with one schema."
                )
            wanted = wanted if self.whole else both
        return wanted

    def stored_schema(self, columns: Sequence[str]) -> Any:
        return pa.schema({name: self._type_of(name) for name in columns}, self.outline.metadata)

    def restore(self, table: Any) -> Any:
        """Parquet keeps only text as a dictionary, so pandas' other categoricals are made again."""
        noted = _pandas_columns(self.outline)
        for place, field in enumerate(table.schema):
            was_categorical = noted.get(field.name, {}).get("pandas_type") == "categorical"
            if was_categorical and not pa.types.is_dictionary(field.type):
                table = table.set_column(place, field.name, table[place].dictionary_encode())
        return table

    def _scanners(self, schema: Any, size: int) -> Iterator[Any]:
        """One for every few row groups: a scanner runs ahead of a slow fit, and holds its rows."""
        options = {"columns": schema.names, "batch_size": size, "batch_readahead": 1}
        parquet = isinstance(getattr(self.watched, "format", None), ds.ParquetFileFormat)
        if parquet:
            options["fragment_scan_options"] = ds.ParquetFragmentScanOptions(
                use_buffered_stream=True, buffer_size=2**14, pre_buffer=False
            )
        if self.whole:
            yield self.whole.scanner(fragment_readahead=1, **options)
            return
        for fragment, _, keys in self.files:
            options["columns"] = {
                name: ds.scalar(keys[name]) if name in keys else ds.field(name)
                for name in schema.names
            }
            if not parquet:
                yield fragment.scanner(schema, **options)
                continue
            groups = fragment.row_groups
            longest = max((group.num_rows for group in groups), default=0)
            count = max(2 * size // (longest + 1), 1)  # the groups in about two chunks
            for first in range(0, len(groups), count):
                ids = [group.id for group in groups[first : first + count]]
                yield fragment.subset(row_group_ids=ids).scanner(schema, **options)

    def scan(self, schema: Any, size: int) -> Iterator[Any]:
        """Tables of about ``size`` rows, with the columns of a stored schema."""
        waiting, rows = [], 0
        with _reading("the data set"):
            for scanner in self._scanners(schema, size):
                for batch in scanner.to_batches():
                    waiting.append(batch)
                    rows += len(batch)
                    if 2 * rows >= size:
                        yield self.restore(pa.Table.from_batches(waiting))
                        waiting, rows = [], 0
            if _stamps(self.watched) != self.stamps:
                raise InputError("A file changed during the fit. Fit again once it is written.")
        if waiting:
            yield self.restore(pa.Table.from_batches(waiting))


def _inspect(fragment: Any) -> File:
    with _reading(repr(fragment.path)):
        return File(fragment, fragment.physical_schema, {})


def _key_column(texts: Sequence[str | None], noted: Any) -> Any:
    """A partition key's values, which are whole numbers if all are written as such."""
    column = pa.array(texts, pa.string())
    was = noted.get("pandas_type", "")
    if was.startswith("float") or was == "bool":
        return column.cast(was)
    whole = all(text is None or _INTEGER.fullmatch(text) for text in texts)
    return column.cast(pa.int64()) if whole and was != "unicode" else column


def _outline(files: Sequence[File]) -> Any:
    """All the files' columns, each with its first type, and pandas' notes from all the files."""
    fields: dict[str, Any] = {}
    index: list[Any] = []
    for schema in {file.schema.serialize().to_pybytes(): file.schema for file in files}.values():
        fields = fields | {field.name: field for field in schema if field.name not in fields}
        index += (schema.pandas_metadata or {}).get("index_columns", ())
    notes = files[0].schema.pandas_metadata
    metadata = {"pandas": json.dumps(notes | {"index_columns": index})} if notes else None
    return pa.schema(fields.values(), metadata)


def _from_paths(given: Any) -> Files:
    with _reading(repr(given)):
        filesystem, paths, root = find_files(given)
        listed = ds.dataset(paths, pa.schema([]), "parquet", filesystem)
        stamps = _stamps(listed)
    files = [_inspect(fragment) for fragment in listed.get_fragments()]
    outline = _outline(files)
    noted = _pandas_columns(outline)
    keys = {
        name: _key_column(texts, noted.get(name, {}))
        for name, texts in partition_keys(paths, root).items()
        if name not in outline.names  # some writers store the keys in the files too
    }
    for name, column in keys.items():
        outline = outline.append(pa.field(name, column.type))
    files = [
        file._replace(keys={name: column[i] for name, column in keys.items()})
        for i, file in enumerate(files)
    ]
    return Files(outline, files, listed, stamps)


def _from_dataset(dataset: Any) -> Files:
    with _reading("the data set"):
        stamps = _stamps(dataset)
    if not hasattr(dataset, "files"):
        return Files(dataset.schema, [], dataset, stamps, dataset)
    paths, whole = dataset.files, None
    # A folder's files are listed as text sorts, and that order is nobody's choice.
    by_name = sorted(range(len(paths)), key=lambda i: natural(paths[i]))
    order = by_name if paths == sorted(paths) else in_reading_order(paths)
    try:
        fragments = list(dataset.get_fragments())
    except ValueError:  # a filtered data set does not give out its fragments
        fragments = [dataset.format.make_fragment(path, dataset.filesystem) for path in paths]
        whole, order = dataset, list(range(len(paths)))
    return Files(dataset.schema, [_inspect(fragments[i]) for i in order], dataset, stamps, whole)


def open_files(data: Any) -> Files:
    by_path = isinstance(data, str | os.PathLike | list | tuple)
    return _from_paths(data) if by_path else _from_dataset(data)
