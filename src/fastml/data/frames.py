"""A pandas, polars or Arrow frame as named columns."""

import re
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._types import Array
from ..errors import InputError, suggestion
from .ids import Codes
from .series import (
    Kind,
    Numbers,
    as_series,
    kind_of,
    read_labels,
    read_numbers,
    read_times,
    refuse_numbers_as_text,
    time_zone,
)

__all__ = ["Frame", "Numbers", "as_frame", "refuse_numbers_as_text", "require_column"]

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")  # as stored in a file


def _stored_index(frame: Any) -> set[Any]:
    """The columns that were a pandas index before the frame became an Arrow table or a file."""
    found = {name for name in frame.columns if _UNNAMED_INDEX.fullmatch(str(name))}
    if frame.implementation.is_pyarrow():
        described = (frame.to_native().schema.pandas_metadata or {}).get("index_columns", ())
        found |= {name for name in described if isinstance(name, str)}
    return found


def _index_levels(frame: Any) -> dict[str, int]:
    """The named levels of a pandas index, with their positions."""
    names = frame.to_native().index.names if frame.implementation.is_pandas() else ()
    return {str(name): level for level, name in enumerate(names) if name is not None}


class Frame:
    """An eager frame of any library, with its columns by their names as text.

    ``columns`` leaves out an index, and ``names`` has all that can be looked up. A ``partial``
    frame is one chunk of a stream, and may be unlike the rest.
    """

    def __init__(self, data: Any, partial: bool = False) -> None:
        if hasattr(type(data), "from_struct_array") and not hasattr(data, "to_batches"):
            import pyarrow as pa

            data = pa.Table.from_batches([data])
        try:
            self._frame = nw.from_native(data, eager_only=True)
        except nw.exceptions.DuplicateError as error:
            raise InputError(f"The frame repeats column names; rename them. {error}") from None
        except TypeError:
            raise InputError(
                f"Expected a pandas, polars or Arrow frame, not {type(data).__name__}."
            ) from None
        self._stored = {str(name): name for name in self._frame.columns}
        if len(self._stored) < len(self._frame.columns):
            raise InputError("The frame has column names that differ only in type; rename them.")
        index = _stored_index(self._frame)
        self._levels = _index_levels(self._frame)
        self.native, self.partial, self.length = data, partial, len(self._frame)
        self.columns = {text: name for text, name in self._stored.items() if name not in index}
        self.names = dict.fromkeys([*self._stored, *self._levels]).keys()
        self._read: dict[str, Any] = {}
        self._kinds: dict[str, Kind] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            require_column(name, self.names)
            if name in self._stored:
                self._read[name] = self._frame.get_column(self._stored[name])
            else:
                self._read[name] = as_series(self.native.index.get_level_values(self._levels[name]))
        return self._read[name]

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            self._kinds[name] = kind_of(self[name])
        return self._kinds[name]

    def is_boolean(self, name: str) -> bool:
        """Whether it holds True and False. With a None among them, pandas keeps them as objects."""
        series = self[name]
        if series.dtype == nw.Object and series.implementation.is_pandas():
            from pandas.api.types import infer_dtype

            return infer_dtype(series.to_native(), skipna=True) == "boolean"
        return series.dtype == nw.Boolean

    def is_blank(self, name: str) -> bool:
        """Whether it has rows but no value, so that its type says nothing."""
        return 0 < self.length == self[name].null_count()

    def numbers(self, name: str) -> Numbers:
        return read_numbers(self[name], name)

    def labels(self, name: str) -> Codes:
        return read_labels(self[name])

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
