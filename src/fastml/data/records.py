"""The single row of a frame, a dictionary or a list, as Python values."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np

from .values import is_frame, library_of

_NUMBERS = (float, int, np.floating, np.integer, np.bool_)


def is_number(entry: Any) -> bool:
    """Whether it is a finite real number."""
    return isinstance(entry, _NUMBERS) and isfinite(entry)


def _of_pandas(frame: Any, names: Sequence[str]) -> Mapping[str, Any] | None:
    columns = frame.columns
    if not columns.is_unique:
        return None
    try:
        places = [columns.get_loc(name) for name in names]
    except KeyError:
        return None
    if any(type(place) is not int for place in places):
        return None
    return {name: frame.iat[0, place] for name, place in zip(names, places, strict=True)}


def only_record(data: Any, names: Sequence[str]) -> Mapping[str, Any] | None:
    """None unless the data is plainly one row that has all these columns."""
    if type(data) is list and len(data) == 1:
        data = data[0]
    if type(data) is dict:
        record = data
        if any(type(entry) is list or isinstance(entry, np.ndarray) for entry in data.values()):
            return None
    elif not is_frame(data) or not hasattr(data, "__len__") or len(data) != 1:
        return None
    elif hasattr(type(data), "iat"):
        return _of_pandas(data, names)
    elif library_of(data) == "polars":
        record = data.row(0, named=True)
    else:
        return None
    return record if all(name in record for name in names) else None
