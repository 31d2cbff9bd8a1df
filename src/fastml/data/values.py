"""Whatever a caller passes for rows (arrays, lists, Series), as numbers or labels."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence, Sized
from functools import lru_cache
from typing import Any

import numpy as np

from .._types import Array, Flags
from ..errors import InputError, a_kind
from .ids import Codes, encode_array, is_missing

_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow", "narwhals")
EXACT_INTEGERS = 2**53  # beyond this, float64 does not hold every whole number


def library_of(given: object) -> str:
    """The library that an object's class, or a class it extends, comes from."""
    return _library_of_class(type(given))  # type: ignore[arg-type]


@lru_cache(64)
def _library_of_class(given: type) -> str:
    found = (kind.__module__.partition(".")[0] for kind in given.__mro__)
    return next((name for name in found if name in (*_FRAME_LIBRARIES, "dask")), "")


def is_frame(given: object) -> bool:
    return library_of(given) in _FRAME_LIBRARIES and hasattr(type(given), "columns")


def is_series(given: object) -> bool:
    """Whether it is one column of a frame library. pandas' indexes and arrays count."""
    if library_of(given) == "pandas" and getattr(given, "ndim", 0) != 1:
        return False
    return library_of(given) in _FRAME_LIBRARIES and not is_frame(given)


def is_record(given: Any) -> bool:
    """Whether it gives rows by their columns' names: dictionaries, or a Series of one row."""
    if isinstance(given, list | tuple):
        return bool(given) and all(isinstance(row, Mapping) for row in given)
    if library_of(given) == "pandas" and is_series(given) and hasattr(given, "index"):
        return given.index.inferred_type == "string"
    return isinstance(given, Mapping)


def length_of(given: Any) -> int | None:
    """The number of rows, NaN if Dask does not know it, or None for a single value."""
    if isinstance(given, Mapping):
        return length_of(next(iter(given.values()), None))
    if hasattr(given, "shape"):
        return given.shape[0] if given.shape else None
    return len(given) if isinstance(given, Sized) and not isinstance(given, str) else None


def several_ids(given: Any) -> list[Any]:
    """One column's name or labels, or a list of them, as a list."""
    if isinstance(given, list | tuple) and all(isinstance(g, str) or np.ndim(g) for g in given):
        return list(given)
    return [given]


def take_rows(given: Any, rows: Array | slice) -> Any:
    """Some rows of an array, list, Series or frame, as the same kind of object."""
    if isinstance(given, Mapping):
        return {name: take_rows(column, rows) for name, column in given.items()}
    if hasattr(type(given), "iloc"):
        return given.iloc[rows]
    if hasattr(type(given), "tocsr"):
        return given.tocsr()[rows]
    if isinstance(rows, slice):
        return given[rows]
    if isinstance(given, Sequence):
        return [given[row] for row in rows.tolist()]
    return given.take(rows) if library_of(given) == "pyarrow" else given[rows]


def check_indexes(named: dict[str, Any]) -> None:
    """pandas objects are paired by position, so their indexes must be the same."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return
    first = None
    for name, given in named.items():
        if not isinstance(given, (pandas.Series, pandas.DataFrame)):
            continue
        if first is None:
            first = name, given.index
        elif len(given) == len(first[1]) and not given.index.equals(first[1]):
            raise InputError(
                f"The indexes of {first[0]} and {name} differ, so their rows may not match. Align "
                "them with .loc or .reindex, or pass .to_numpy() to pair rows by position."
            )


def _cell(position: Any) -> str:
    words = ("problem", "row", "column")[-max(len(position), 2) :]
    return ", ".join(f"{word} {at}" for word, at in zip(words, position, strict=False))


def _convert(array: Array, name: str) -> Array:
    if array.dtype.kind == "c":
        at = np.unravel_index(np.argmax(array.imag != 0), array.shape) if array.size else ()
        raise InputError(f"{name} is complex ({_cell(at)}). Pass real numbers.")
    if array.dtype.kind != "O":
        what = "dates or times" if array.dtype.kind in "mM" else "text or records"
        raise InputError(f"{name} holds {what}. Convert it to numbers.")
    result = np.empty(array.shape)
    for at, value in np.ndenumerate(array):
        if not is_missing(value) and (
            isinstance(value, complex) or not hasattr(value, "__float__")
        ):
            shown = repr(value) if isinstance(value, str | complex) else a_kind(value)
            raise InputError(f"{name} holds {shown} ({_cell(at)}). Pass real numbers.")
        result[at] = np.nan if is_missing(value) else value
    return result


def as_array(given: Any, name: str) -> Array:
    """A masked array if any of it is masked."""
    if hasattr(given, "tocsr"):
        raise InputError(f"{name} is sparse. Pass a dense array, or use factors in a formula.")
    try:
        if isinstance(given, list | tuple) and np.ma.MaskedArray in set(map(type, given)):
            given = np.ma.array(given)  # np.asarray would drop the rows' masks
        return given if np.ma.is_masked(given) else np.asarray(given)
    except ValueError:
        raise InputError(f"{name} is ragged: its rows differ in length.") from None


def _array_and_mask(given: Any, name: str) -> tuple[Array, Flags | None]:
    array = as_array(given, name)
    mask = np.ma.getmaskarray(array) if isinstance(array, np.ma.MaskedArray) else None
    return np.asarray(array), mask


def numbers(given: Any, name: str) -> tuple[Any, Flags | None]:
    """Values that the kernels can read, with no copy, and which of them are masked."""
    if type(given) is np.ndarray and given.dtype.kind in "fiub":
        return given, None
    if is_frame(given) or is_series(given):
        from .series import read_numbers

        return read_numbers(_only_column(given, name), name)
    array, masked = _array_and_mask(given, name)
    return array if array.dtype.kind in "fiub" else _convert(array, name), masked


def labels(given: Any, name: str) -> Codes:
    if is_frame(given) or is_series(given):
        from .series import read_labels

        return read_labels(_only_column(given, name))
    if isinstance(given, list | tuple):  # NumPy would turn NaN among strings into "nan"
        array, masked = _array_and_mask(given, name)
        exact = array.dtype.kind in "iub" or masked is not None
        return encode_array(array if exact else np.array(given, object), masked)
    return encode_array(*_array_and_mask(given, name))


def _only_column(data: Any, name: str) -> Any:
    from .frames import Frame
    from .series import as_series

    if is_series(data):
        return as_series(data)
    frame = Frame(data)
    if len(frame.columns) != 1:
        raise InputError(f"{name} must be one column, and it has {len(frame.columns)}.")
    return frame[next(iter(frame.columns))]


def shape_of(values: Any) -> tuple[int, ...]:
    return (sum(map(len, values)),) if isinstance(values, list) else values.shape


def is_stream(data: Any) -> bool:
    """Whether it is read chunk by chunk: files, a lazy query, a function or a list of frames."""
    paths = str | os.PathLike
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(each, paths) or is_frame(each) for each in data)
    if isinstance(data, paths | Iterator) or callable(data):
        return True
    lazy = ("collect_schema", "collect"), ("scanner", "schema"), ("read_next_batch",)
    return any(all(hasattr(type(data), name) for name in names) for names in lazy)


def joined(values: Any) -> Any:
    """The pieces of a column as one array, and anything else as it is."""
    return np.concatenate(values) if isinstance(values, list) else values


def with_nan(values: Any, absent: Flags | None) -> Any:
    """What ``numbers`` gives, as one array with NaN where a value is masked."""
    return joined(values) if absent is None else np.where(absent, np.nan, joined(values))
