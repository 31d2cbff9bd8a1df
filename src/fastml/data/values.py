"""Whatever a caller passes for rows (arrays, lists, Series), as numbers or labels."""

import sys
from typing import Any

import numpy as np

from .._types import Array, Flags
from ..errors import InputError
from .ids import Codes, encode_array, is_missing

_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow", "narwhals")


def library_of(given: object) -> str:
    """The library that an object's class, or a class it extends, comes from."""
    found = (kind.__module__.partition(".")[0] for kind in type(given).__mro__)
    return next((name for name in found if name in (*_FRAME_LIBRARIES, "dask")), "")


def is_frame(given: object) -> bool:
    return library_of(given) in _FRAME_LIBRARIES and hasattr(type(given), "columns")


def is_series(given: object) -> bool:
    if library_of(given) == "pandas":
        return hasattr(given, "iloc") and not is_frame(given)
    return library_of(given) in _FRAME_LIBRARIES and not is_frame(given)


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
        what = "dates or times" if array.dtype.kind in "mM" else f"text or records ({array.dtype})"
        raise InputError(f"{name} holds {what}. Convert it to numbers.")
    result = np.empty(array.shape)
    for at, value in np.ndenumerate(array):
        if not is_missing(value) and (
            isinstance(value, complex) or not hasattr(value, "__float__")
        ):
            raise InputError(f"{name} holds {value!r} ({_cell(at)}). Pass real numbers.")
        result[at] = np.nan if is_missing(value) else value
    return result


def _as_array(given: Any, name: str) -> tuple[Array, Flags | None]:
    if hasattr(given, "tocsr"):
        raise InputError(f"{name} is sparse. Pass a dense array, or use factors in a formula.")
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError(f"{name} is ragged: its rows differ in length.") from None
    masked = type(given) is not np.ndarray and np.ma.is_masked(given)
    return array, np.ma.getmaskarray(given) if masked else None


def numbers(given: Any, name: str) -> tuple[Any, Flags | None]:
    """Values that the kernels can read, with no copy, and which of them are masked."""
    if type(given) is np.ndarray and given.dtype.kind in "fiub":
        return given, None
    if is_frame(given) or is_series(given):
        from .frames import as_series, read_numbers

        return read_numbers(as_series(given) if is_series(given) else _only(given, name), name)
    array, masked = _as_array(given, name)
    return array if array.dtype.kind in "fiub" else _convert(array, name), masked


def labels(given: Any, name: str) -> Codes:
    if is_frame(given) or is_series(given):
        from .frames import as_series, read_labels

        return read_labels(as_series(given) if is_series(given) else _only(given, name))
    if isinstance(given, list | tuple):  # NumPy would turn NaN among strings into "nan"
        array = np.asarray(given)
        return encode_array(array if array.dtype.kind in "iub" else np.array(given, object))
    return encode_array(*_as_array(given, name))


def _only(data: Any, name: str) -> Any:
    from .frames import Frame

    frame = Frame(data)
    if len(frame.columns) != 1:
        raise InputError(f"{name} must be one column, and it has {len(frame.columns)}.")
    return frame[next(iter(frame.columns))]


def shape_of(values: Any) -> tuple[int, ...]:
    return (sum(map(len, values)),) if isinstance(values, list) else values.shape
