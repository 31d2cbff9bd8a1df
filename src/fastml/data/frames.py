"""A pandas, polars or Arrow frame as named columns."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._types import Array
from ..errors import InputError, listing, suggestion
from .ids import Codes, encode_array
from .series import (
    Kind,
    Numbers,
    as_series,
    is_plain,
    kind_of,
    read_labels,
    read_numbers,
    read_times,
    refuse_numbers_as_text,
    time_zone,
)

__all__ = ["Frame", "Numbers", "as_frame", "refuse_numbers_as_text", "require_column"]

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")  # as stored in a file


def _wrapped(data: Any) -> Any:
    try:
        return nw.from_native(data, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"The frame repeats column names; rename them. {error}") from None
    except TypeError:
        raise InputError(
            f"Expected a pandas, polars or Arrow frame, not {type(data).__name__}."
        ) from None


def _stored_index(data: Any, names: Iterable[str]) -> set[str]:
    """The columns that were a pandas index before the frame became an Arrow table or a file."""
    found = {name for name in names if name[:2] == "__" and _UNNAMED_INDEX.fullmatch(name)}
    if nw.dependencies.is_pyarrow_table(data):
        described = (data.schema.pandas_metadata or {}).get("index_columns", ())
        found |= {name for name in described if isinstance(name, str)}
    return found


class Frame:
    """An eager frame of any library, with its columns by their names as text.

    ``columns`` leaves out an index, and ``names`` has all that can be looked up. A ``partial``
    frame is one chunk of a stream, and may be unlike the rest. Each column is read once.
    """

    def __init__(self, data: Any, partial: bool = False) -> None:
        # A small fit to pandas' plain numbers would spend most of its time in narwhals.
        self._is_pandas = nw.dependencies.is_pandas_dataframe(data)
        if not self._is_pandas and type(data).__name__ == "RecordBatch":
            import pyarrow as pa

            data = pa.Table.from_batches([data])
        self.native, self.partial = data, partial
        stored = data.columns.tolist() if self._is_pandas else self._frame.columns
        self._stored = {str(name): name for name in stored}
        if len(self._stored) < len(stored):
            twice = [name for name, count in Counter(map(str, stored)).items() if count > 1]
            raise InputError(f"The frame repeats column names; rename them: {listing(twice)}.")
        levels = data.index.names if self._is_pandas else ()
        self._levels = {str(name): level for level, name in enumerate(levels) if name is not None}
        index = _stored_index(data, self._stored)
        self.length = len(data) if self._is_pandas else len(self._frame)
        self.columns = {text: name for text, name in self._stored.items() if name not in index}
        self.names = (self._stored | self._levels).keys()
        self._read: dict[str, Any] = {}
        self._plain: dict[str, Array | None] = {}
        self._kinds: dict[str, Kind] = {}
        self._labels: dict[str, Codes] = {}

    @cached_property
    def _frame(self) -> Any:
        return _wrapped(self.native)

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            require_column(name, self.names)
            if name in self._stored:
                self._read[name] = self._frame.get_column(self._stored[name])
            else:
                self._read[name] = as_series(self.native.index.get_level_values(self._levels[name]))
        return self._read[name]

    def _numpy_numbers(self, name: str) -> Array | None:
        """A pandas column that is a NumPy array of numbers, or None for any other."""
        if not self._is_pandas or name not in self._stored:
            return None
        if name not in self._plain:
            column = self.native[self._stored[name]]
            self._plain[name] = column.to_numpy() if is_plain(column) else None
        return self._plain[name]

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            plain = self._numpy_numbers(name) is not None
            self._kinds[name] = "number" if plain else kind_of(self[name])
        return self._kinds[name]

    def is_boolean(self, name: str) -> bool:
        """Whether it holds True and False. With a None among them, pandas keeps them as objects."""
        if (plain := self._numpy_numbers(name)) is not None:
            return plain.dtype == bool
        series = self[name]
        if series.dtype == nw.Object and series.implementation.is_pandas():
            from pandas.api.types import infer_dtype

            return infer_dtype(series.to_native(), skipna=True) == "boolean"
        return series.dtype == nw.Boolean

    def is_blank(self, name: str) -> bool:
        """Whether it has rows but no value, so that its type says nothing."""
        return 0 < self.length == self[name].null_count()

    def numbers(self, name: str) -> Numbers:
        plain = self._numpy_numbers(name)
        return read_numbers(self[name], name) if plain is None else Numbers(plain)

    def labels(self, name: str) -> Codes:
        if name not in self._labels:
            plain = self._numpy_numbers(name)
            self._labels[name] = read_labels(self[name]) if plain is None else encode_array(plain)
        return self._labels[name]

    def times(self, name: str, utc: bool = False) -> Array:
        return read_times(self[name], utc)

    def time_zone(self, name: str) -> str | None:
        return time_zone(self[name])

    def with_labels(self, name: str, labels: Codes) -> Any:
        """A frame of the same library with other values in one column, none of them missing."""
        values = labels.keys[labels.codes]
        if self._frame.implementation.is_pandas():
            return self._pandas_with(name, labels, values)
        category = self.kind(name) == "category"
        values = values.tolist() if values.dtype == object else values
        column = nw.new_series(name, values, backend=self._frame.implementation)
        if category and self._frame.implementation.is_pyarrow():
            import pyarrow as pa

            native = pa.DictionaryArray.from_arrays(
                labels.codes, labels.keys, ordered=labels.ordered
            )
            column = as_series(native).alias(name)
        elif category:
            column = column.cast(
                nw.Enum(labels.keys.tolist()) if labels.ordered else nw.Categorical
            )
        return self._frame.with_columns(column).to_native()

    def _pandas_with(self, name: str, labels: Codes, values: Any) -> Any:
        import pandas as pd

        if self.kind(name) == "category":
            values = pd.Categorical.from_codes(labels.codes, labels.keys, labels.ordered)
        result = self.native.copy(deep=False)
        if name in self._stored:
            result[self._stored[name]] = values
        else:
            index = result.index.to_frame(index=False)
            index.isetitem(self._levels[name], values)
            result = result.set_index([index[level] for level in index])
            result.index.names = self.native.index.names
        return result


def _from_records(data: Any) -> Any:
    import pandas as pd

    if isinstance(data, pd.Series):
        data = data.to_dict()
    if isinstance(data, Mapping):
        data = dict(data) if any(map(np.ndim, data.values())) else [data]
    try:
        return pd.DataFrame(data, copy=False)
    except ValueError as error:
        raise InputError(f"The dictionary does not make a frame: {error}") from None


def as_frame(data: Any, partial: bool = False) -> Frame:
    """A frame, a dictionary of columns, one row as a dictionary or Series, or a list of rows."""
    if isinstance(data, Frame):
        return data
    is_list = isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data)
    if is_list or isinstance(data, Mapping) or nw.dependencies.is_pandas_series(data):
        data = _from_records(data)
    return Frame(data, partial)


def require_column(name: str, columns: Any) -> None:
    if name not in columns:
        raise InputError(f"The data has no column {name!r}. {suggestion(name, columns)}")
