"""Columns of pandas, polars and Arrow frames, read where they lie."""

import re
from importlib.util import find_spec
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._types import Array, Flags
from ..errors import InputError, listing, suggestion
from .ids import Codes, encode_array

# A number as a spreadsheet may write it: a currency, a decimal comma, separators, a per cent sign.
_NUMBER = re.compile(r"\s*[-+−(]?[$€£]?\s*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%$€£)]?\s*")


class Numbers(NamedTuple):
    """A column's values, as one array or its pieces, and where they are null."""

    values: Array | list[Array]
    absent: Flags | None = None

    def dense(self) -> Array:
        """One float64 array with NaN for null."""
        values = np.concatenate(self.values) if isinstance(self.values, list) else self.values
        values = values.astype(float, copy=False)
        return values if self.absent is None else np.where(self.absent, np.nan, values)


class Frame:
    """An eager frame of any library, with its columns by their names as text."""

    def __init__(self, data: Any) -> None:
        try:
            self._frame = nw.from_native(data, eager_only=True)
        except nw.exceptions.DuplicateError as error:
            raise InputError(f"The frame repeats column names; rename them. {error}") from None
        except TypeError:
            raise InputError(
                f"Expected a pandas, polars or Arrow frame, not {type(data).__name__}."
            ) from None
        self.columns = {str(name): name for name in self._frame.columns}
        self.length = len(self._frame)
        self._read: dict[str, Any] = {}
        self.overrides: dict[str, Array | Codes] = {}  # columns as they might have been

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            require_column(name, self.columns)
            self._read[name] = self._frame.get_column(self.columns[name])
        return self._read[name]

    def kind(self, name: str) -> str:
        return kind_of(self[name])

    def is_boolean(self, name: str) -> bool:
        return self[name].dtype == nw.Boolean

    def numbers(self, name: str) -> Numbers:
        given = self.overrides.get(name)
        if isinstance(given, Codes):
            return Numbers(np.append(given.keys.astype(float), np.nan)[given.codes])
        return read_numbers(self[name], name) if given is None else Numbers(given)

    def labels(self, name: str) -> Codes:
        given = self.overrides.get(name)
        return given if isinstance(given, Codes) else read_labels(self[name])


def as_frame(data: Any) -> Frame:
    """A frame, or a dictionary of columns or of one row's values."""
    if isinstance(data, dict):
        import pandas as pd

        try:
            data = pd.DataFrame(data if any(map(np.ndim, data.values())) else [data], copy=False)
        except ValueError as error:
            raise InputError(f"The dictionary does not make a frame: {error}") from None
    return data if isinstance(data, Frame) else Frame(data)


def require_column(name: str, columns: Any) -> None:
    if name not in columns:
        raise InputError(f"The data has no column {name!r}. {suggestion(name, columns)}")


def as_series(native: Any) -> Any:
    if type(native).__module__.startswith("pyarrow") and not hasattr(native, "chunks"):
        import pyarrow as pa

        native = pa.chunked_array([native])
    return nw.from_native(native, series_only=True)


def _is_plain(native: Any) -> bool:
    """Whether it is a pandas column of NumPy numbers."""
    dtype = getattr(native, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _object_kind(series: Any) -> str:
    from pandas.api.types import infer_dtype

    found = infer_dtype(series.to_native(), skipna=True) if len(series) else "string"
    numeric = ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty")
    return "number" if found in numeric else "time" if found.startswith("date") else "text"


def kind_of(series: Any) -> str:
    """One of number, text, category, time and other."""
    if _is_plain(series.to_native()):
        return "number"
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return "number"
    if dtype in (nw.Categorical, nw.Enum):
        return "category"
    if series.implementation.is_pandas() and series.to_native().dtype == object:
        return _object_kind(series)
    if dtype == nw.String:
        return "text"
    if dtype.is_temporal():
        return "time"
    return "number" if series.null_count() == len(series) else "other"


def refuse_numbers_as_text(name: str, labels: Codes) -> None:
    """Raise if most of a text column's values read as numbers."""
    keys = labels.keys[:: max(len(labels.keys) // 1000, 1)].tolist()
    numeric = [bool(_NUMBER.fullmatch(str(key))) for key in keys]
    if 2 * sum(numeric) > len(keys):
        stray = [key for key, fine in zip(keys, numeric, strict=True) if not fine]
        raise InputError(
            f"{name!r} holds numbers stored as text, such as {keys[numeric.index(True)]!r}"
            + (f", beside {listing(stray, 3)}" if stray else "")
            + f". Convert the column to numbers, or write C({name}) to make dummies of it."
        )


def _arrow_pieces(series: Any) -> list[Array]:
    """The value buffers of a column's chunks. What lies under a null is arbitrary."""
    native, library = series.to_native(), series.implementation
    # Not the series' own to_arrow, which would copy these libraries' chunks into one.
    if library.is_polars():
        chunks = [chunk.to_arrow() for chunk in native.get_chunks()]
    else:
        column = native if library.is_pyarrow() else series.to_arrow()
        chunks = getattr(column, "chunks", [column])
    dtype = chunks[0].type.to_pandas_dtype()
    return [
        np.frombuffer(chunk.buffers()[1], dtype, chunk.offset + len(chunk))[chunk.offset :]
        for chunk in chunks
        if len(chunk)
    ]


def read_numbers(series: Any, name: str) -> Numbers:
    native = series.to_native()
    if _is_plain(native):
        return Numbers(native.to_numpy())
    kind = kind_of(series)
    if kind == "text":
        refuse_numbers_as_text(name, read_labels(series))
    if kind != "number":
        advice = {
            "time": "Convert it to a number, such as the days since a start.",
            "other": f"Its type is {getattr(native, 'dtype', series.dtype)}.",
        }.get(kind, "Code it as numbers; for a yes-or-no outcome, 1 and 0.")
        raise InputError(f"{name!r} must hold real numbers. {advice}")
    nulls, dtype = series.null_count(), series.dtype
    if nulls == len(series):
        return Numbers(np.full(nulls, np.nan))
    if series.implementation.is_pandas() and native.dtype == object:
        return Numbers(native.to_numpy(float, na_value=np.nan))
    if not (dtype.is_float() or dtype.is_integer()) or dtype in (nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64 if nulls or dtype != nw.Boolean else nw.UInt8)
    if series.implementation.is_polars() and not nulls:
        pieces = [chunk.to_numpy() for chunk in series.to_native().get_chunks() if len(chunk)]
    elif find_spec("pyarrow"):
        pieces = _arrow_pieces(series)
    else:
        return Numbers(series.cast(nw.Float64).to_numpy())
    absent = series.is_null().to_numpy() if nulls else None
    return Numbers(pieces[0] if len(pieces) == 1 else pieces, absent)


def _pandas_labels(native: Any) -> Codes:
    if hasattr(native, "cat"):
        codes, keys = native.cat.codes.to_numpy(), native.cat.categories
        return Codes(codes.astype(np.int32), keys.to_numpy(), bool(native.cat.ordered))
    codes, keys = native.factorize()
    return Codes(codes.astype(np.int32), keys.to_numpy(object))


def _polars_labels(native: Any) -> Codes:
    import polars as pl

    ordered = isinstance(native.dtype, pl.Enum)
    if not ordered:
        native = native.cast(pl.Enum(native.unique().drop_nulls().cast(pl.String)))
    codes = native.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Codes(codes, native.dtype.categories.to_numpy(), ordered)


def _arrow_labels(native: Any) -> Codes:
    array = native.dictionary_encode().unify_dictionaries().combine_chunks()
    codes = array.indices.cast("int32").fill_null(-1).to_numpy()
    return Codes(codes, array.dictionary.to_numpy(zero_copy_only=False), array.type.ordered)


def read_labels(series: Any) -> Codes:
    kind, implementation = kind_of(series), series.implementation
    if kind in ("text", "category"):
        if implementation.is_pandas():
            return _pandas_labels(series.to_native())
        return (_polars_labels if implementation.is_polars() else _arrow_labels)(series.to_native())
    dtype = series.dtype
    if (dtype.is_integer() or dtype == nw.Boolean) and series.null_count():
        # Through floats, large ids would collide.
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return encode_array(filled.to_numpy(), series.is_null().to_numpy())
    return encode_array(series.to_numpy())
