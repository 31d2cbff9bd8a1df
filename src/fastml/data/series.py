"""One column of pandas, polars or Arrow as numbers, labels or times, read where it lies."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.tiles.strings import encode_strings
from .._types import Array, Flags
from ..errors import InputError, listing
from .ids import Codes, encode_array, recode

Kind = Literal["number", "text", "category", "time", "other"]

# A number as a spreadsheet may write it: a currency, a decimal comma, separators, a per cent sign.
_NUMBER = re.compile(r"\s*[-+−(]?[$€£]?\s*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s*[-%$€£)]?\s*")
# What statistical programs and spreadsheets write where a number is missing.
_NO_VALUE = re.compile(r"\W*(na|n/a|n\.a|nan|null|none|\.[a-z])?\W*", re.IGNORECASE)


class Numbers(NamedTuple):
    """A column's values, as one array or its pieces, and where they are null."""

    values: Array | list[Array]
    absent: Flags | None = None

    def dense(self) -> Array:
        """One float64 array with NaN for null."""
        values = np.concatenate(self.values) if isinstance(self.values, list) else self.values
        values = values.astype(float, copy=False)
        return values if self.absent is None else np.where(self.absent, np.nan, values)

    def in_own_precision(self) -> Array:
        """The same, but short floats stay short, since a rank is judged by their rounding."""
        dtype = (self.values[0] if isinstance(self.values, list) else self.values).dtype
        return self.dense().astype(dtype if dtype.kind == "f" else float, copy=False)


def as_series(native: Any) -> Any:
    library = type(native).__module__.partition(".")[0]
    if library == "pyarrow" and not hasattr(native, "chunks"):
        import pyarrow as pa

        native = pa.chunked_array([native])
    elif library == "pandas" and not hasattr(native, "iloc"):  # an index, or a column's .values
        import pandas as pd

        native = pd.Series(native.to_flat_index() if hasattr(native, "levels") else native)
    return nw.from_native(native, series_only=True)


def is_plain(native: Any) -> bool:
    """Whether it is a pandas column of NumPy numbers."""
    dtype = getattr(native, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _holds_objects(series: Any) -> bool:
    return series.implementation.is_pandas() and series.to_native().dtype == object


def _arrow_column(series: Any) -> Any:
    """The pyarrow ChunkedArray that holds a column, or None."""
    native = series.to_native()
    if series.implementation.is_pyarrow():
        return native
    if getattr(native.dtype, "storage", "").startswith("pyarrow"):
        return native.array.__arrow_array__()
    return None


def _object_kind(native: Any) -> Kind:
    from pandas.api.types import infer_dtype

    found = infer_dtype(native, skipna=True) if len(native) else "string"
    numeric = ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty")
    if found in numeric or (found != "string" and native.isna().all()):
        return "number"
    return "time" if found.startswith(("date", "timedelta")) else "text"


def kind_of(series: Any) -> Kind:
    if is_plain(series.to_native()):
        return "number"
    if _holds_objects(series):
        return _object_kind(series.to_native())
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return "number"
    if dtype in (nw.Categorical, nw.Enum):
        return "category"
    if dtype == nw.String:
        return "text"
    if dtype.is_temporal():
        return "time"
    if getattr(getattr(series.to_native(), "dtype", None), "kind", "") in ("b", "i", "u", "f"):
        return "number"  # pandas' sparse columns
    return "number" if series.null_count() == len(series) else "other"


def refuse_numbers_as_text(name: str, levels: Codes | Sequence[Any]) -> None:
    """Raise if most of a text column's distinct values read as numbers."""
    keys = levels.keys.tolist() if isinstance(levels, Codes) else levels
    numeric: list[Any] = []
    stray: list[Any] = []
    for key in keys:
        (numeric if _NUMBER.fullmatch(str(key)) else stray).append(key)
    if numeric and len(numeric) > sum(not _NO_VALUE.fullmatch(str(key)) for key in stray):
        raise InputError(
            f"{name!r} holds numbers stored as text, such as {numeric[0]!r}"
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


def _require_numbers(series: Any, name: str) -> None:
    kind = kind_of(series)
    if kind == "text":
        refuse_numbers_as_text(name, read_labels(series))
    if kind != "number":
        advice = {
            "time": "Convert it to a number, such as the days since a start.",
            "text": "It is stored as text, as happens when one cell, such as 'NA', is no number. "
            "Convert it; for a yes-or-no outcome, to 1 and 0.",
            "other": f"Its type is {getattr(series.to_native(), 'dtype', series.dtype)}.",
        }.get(kind, "Code it as numbers; for a yes-or-no outcome, 1 and 0.")
        raise InputError(f"{name!r} must hold real numbers. {advice}")


def read_numbers(series: Any, name: str) -> Numbers:
    """The values in their own type, so that a float32 column is still known to be one."""
    native = series.to_native()
    if is_plain(native):
        return Numbers(native.to_numpy())
    if hasattr(native, "sparse"):
        return Numbers(native.sparse.to_dense().to_numpy())
    nulls, dtype = series.null_count(), series.dtype
    if nulls == len(series) and (nulls or kind_of(series) == "number"):
        return Numbers(np.full(nulls, np.nan))
    _require_numbers(series, name)
    if _holds_objects(series):
        return Numbers(native.to_numpy(float, na_value=np.nan))
    if not (dtype.is_float() or dtype.is_integer()) or dtype in (nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64 if nulls or dtype != nw.Boolean else nw.UInt8)
    if series.implementation.is_polars() and not nulls:
        pieces = [chunk.to_numpy() for chunk in series.to_native().get_chunks() if len(chunk)]
    elif find_spec("pyarrow"):
        pieces = _arrow_pieces(series)
    else:
        return Numbers(series.to_numpy())
    absent = series.is_null().to_numpy() if nulls else None
    return Numbers(pieces[0] if len(pieces) == 1 else pieces, absent)


def _with_time_type(series: Any) -> Any:
    """A column of Python's dates or times as one of pandas' own."""
    if not _holds_objects(series):
        return series
    import pandas as pd

    typed = series.to_native().infer_objects()
    if typed.dtype == object:  # dates, or times from several zones
        zoned = any(getattr(value, "tzinfo", None) for value in typed)
        typed = pd.to_datetime(typed, utc=zoned)
    return as_series(typed)


def time_zone(series: Any) -> str | None:
    return getattr(_with_time_type(series).dtype, "time_zone", None)


def read_times(series: Any, utc: bool) -> Array:
    """datetime64 or timedelta64 at the column's own resolution, with NaT for null.

    A column with a zone gives its instants if ``utc``, and otherwise what its clocks showed.
    """
    series = _with_time_type(series)
    if (column := _arrow_column(series)) is not None:
        series = as_series(column)
    if time_zone(series):
        if not utc and series.implementation.is_pyarrow():
            import pyarrow.compute as pc

            return pc.local_timestamp(series.to_native()).to_numpy()
        series = (series.dt.convert_time_zone("UTC") if utc else series).dt.replace_time_zone(None)
    return series.to_numpy()


def _text_labels(column: Any) -> Codes:
    return Codes(*encode_strings(column.__arrow_c_stream__(), len(column)))


def _in_first_order(entries: Codes) -> Codes:
    """The same labels, with the keys in the order of their first rows."""
    used, first = np.unique(entries.codes[entries.codes >= 0], return_index=True)
    order = used[np.argsort(first)]
    rank = np.full(len(entries.keys) + 1, -1, np.int32)
    rank[order] = np.arange(len(order))
    return Codes(rank[entries.codes], entries.keys[order])


def _dictionary_labels(column: Any) -> Codes:
    """Each chunk has its own dictionary, which may hold nulls and may repeat a value."""
    import pyarrow as pa

    values = pa.chunked_array([each.dictionary for each in column.chunks], column.type.value_type)
    entries = _in_first_order(read_labels(as_series(values)))
    codes, row, entry = np.empty(len(column), np.int32), 0, 0
    for chunk in column.chunks:
        own = entries._replace(codes=entries.codes[entry : entry + len(chunk.dictionary)])
        indices = chunk.indices.cast(pa.int32()).fill_null(-1).to_numpy()
        codes[row : row + len(chunk)] = recode(indices, own).codes
        row, entry = row + len(chunk), entry + len(chunk.dictionary)
    return Codes(codes, entries.keys, column.type.ordered)


def _category_labels(series: Any) -> Codes:
    native = series.to_native()
    if (column := _arrow_column(series)) is not None:
        return _dictionary_labels(column)
    if series.implementation.is_pandas():
        categories = _in_first_order(read_labels(as_series(native.cat.categories)))
        return recode(native.cat.codes.to_numpy(), categories)._replace(ordered=native.cat.ordered)
    import polars as pl

    ordered = isinstance(native.dtype, pl.Enum)
    if not ordered:
        native = native.cast(pl.Enum(native.unique().drop_nulls().cast(pl.String)))
    codes = native.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Codes(codes, native.dtype.categories.to_numpy(), ordered)


def read_labels(series: Any) -> Codes:
    native = series.to_native()
    if is_plain(native) or _holds_objects(series):
        return encode_array(native.to_numpy())
    kind, dtype = kind_of(series), series.dtype
    if kind == "category":
        return _category_labels(series)
    if kind == "time":
        return encode_array(read_times(series, utc=True))
    column = native if series.implementation.is_polars() else _arrow_column(series)
    if kind == "text" and column is not None:
        return _text_labels(column)
    if dtype in (nw.Int128, nw.UInt128, nw.Decimal):  # as floats, large ids would collide
        return encode_array(np.array(series.to_list(), object))
    if (dtype.is_integer() or dtype == nw.Boolean) and series.null_count():  # and so would these
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return encode_array(filled.to_numpy(), series.is_null().to_numpy())
    if kind == "other" and series.implementation.is_pandas():  # periods and intervals
        codes, keys = native.factorize()
        return Codes(codes.astype(np.int32), keys.to_numpy(object))
    if hasattr(getattr(column, "type", None), "to_pandas_dtype") and kind == "other":
        return read_labels(as_series(column.to_pandas()))
    return encode_array(series.to_numpy())
