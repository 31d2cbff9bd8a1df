"""The typed value of an expression in every row, and conversions between the types."""

import datetime
from collections.abc import Iterable
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from .._types import Array, Flags, Floats
from ..data.ids import Codes, encode_array, is_missing, plain_keys

Kind = Literal["number", "boolean", "label", "date", "duration"]

_DATES = (datetime.date, np.datetime64)
_DURATIONS = (datetime.timedelta, np.timedelta64)


class Value(NamedTuple):
    """``data`` is float64 for numbers and booleans, Codes for labels, and NumPy's type for times.

    A row has no value either because an input is ``missing``, which drops it, or because a
    function is ``undefined`` there, which is an error. Each mask is None if no row is in it.
    """

    kind: Kind
    data: Any
    missing: Flags | None = None
    undefined: Flags | None = None
    zone: Any = None  # of dates, which are then held in UTC
    suffixes: tuple[str, ...] = ()  # of the columns of a matrix
    short_type: str | None = None  # of a column that was stored in fewer bits than float64

    @property
    def gaps(self) -> Flags | None:
        return union([self.missing, self.undefined])

    @property
    def length(self) -> int:
        return len(self.data.codes if self.kind == "label" else self.data)


def union(masks: Iterable[Flags | None]) -> Flags | None:
    total = None
    for mask in masks:
        if mask is not None:
            total = mask if total is None else total | mask
    return total


def if_any(mask: Flags) -> Flags | None:
    return mask if mask.any() else None


def empty_rows(data: Any) -> Flags | None:
    if isinstance(data, Codes):
        return if_any(data.codes < 0)
    empty = np.isnan(data)
    return if_any(empty.any(1) if empty.ndim == 2 else empty)


def emptied(data: Any, rows: Flags | None) -> Any:
    """The data with no value in these rows."""
    if rows is None:
        return data
    if isinstance(data, Codes):
        return data._replace(codes=np.where(rows, np.int32(-1), data.codes))
    nothing = np.array("NaT", data.dtype) if data.dtype.kind in "mM" else np.nan
    return np.where(rows[:, None] if data.ndim == 2 else rows, nothing, data)


def given(kind: Kind, data: Any, zone: Any = None) -> Value:
    """A value whose empty rows are missing."""
    return Value(kind, data, empty_rows(data), zone=zone)


def derived(result: Value, inputs: Iterable[Any]) -> Value:
    """The result of a function, with the gaps of its inputs. Its own gaps are undefined."""
    sources = [each for each in inputs if isinstance(each, Value)]
    missing = union(each.missing for each in sources)
    undefined = union(each.undefined for each in sources)
    gaps = union([missing, undefined])
    own = empty_rows(result.data)
    if own is not None and gaps is not None:
        own = if_any(own & ~gaps)
    data = emptied(result.data, gaps)
    return result._replace(data=data, missing=missing, undefined=union([undefined, own]))


def from_array(values: Any) -> Value:
    """What NumPy or pandas has computed, by its type. Objects that are all numbers are numbers."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        found = pd.Categorical(values)
        keys = found.categories
        keys = keys.astype(str) if isinstance(keys, pd.IntervalIndex) else keys
        return given("label", Codes(found.codes.astype(np.int32), keys.to_numpy(), found.ordered))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return given("date", pd.DatetimeIndex(values).tz_convert(None).to_numpy(), dtype.tz)
    array = np.asarray(values)
    if array.dtype.kind in "mM":
        return given("date" if array.dtype.kind == "M" else "duration", array)
    if array.dtype.kind in "biuf":
        return given(
            "boolean" if array.dtype == bool else "number", array.astype(float, copy=False)
        )
    if array.dtype.kind not in "OUT" or array.ndim != 1:
        raise ValueError(f"it must give real numbers or labels, not {array.dtype}.")
    labels = encode_array(array)
    keys = labels.keys.tolist()
    if not all(isinstance(key, Real | np.bool_) for key in keys):
        return given("label", labels)
    truth = bool(keys) and all(isinstance(key, bool | np.bool_) for key in keys)
    return given("boolean" if truth else "number", by_code(labels, labels.keys.astype(float)))


def by_code(labels: Codes, per_key: Floats) -> Floats:
    return np.append(per_key, np.nan)[labels.codes]


def taken(value: Value, rows: Array) -> Value:
    """Some rows of a value. Row -1 is missing."""
    outside = if_any(rows < 0)
    is_label = value.kind == "label"
    data = value.data._replace(codes=value.data.codes[rows]) if is_label else value.data[rows]
    missing, undefined = (
        None if mask is None else if_any(mask[rows] & (rows >= 0))
        for mask in (value.missing, value.undefined)
    )
    missing = union([missing, outside])
    return value._replace(data=emptied(data, outside), missing=missing, undefined=undefined)


def kind_of(given: Any) -> Kind:
    """The type of a value or of a constant."""
    if isinstance(given, Value):
        return given.kind
    if isinstance(given, _DATES + _DURATIONS):
        return "date" if isinstance(given, _DATES) else "duration"
    if isinstance(given, bool | np.bool_):
        return "boolean"
    return "label" if isinstance(given, str) else "number"


def is_text(given: Any) -> bool:
    """Whether it is text, or labels that are not all numbers."""
    if not isinstance(given, Value) or given.kind != "label":
        return isinstance(given, str)
    keys = given.data.keys
    return keys.dtype.kind not in "biuf" and not all(isinstance(key, Real) for key in keys)


def as_numbers(given: Any) -> Any:
    kind = kind_of(given)
    if kind in ("date", "duration"):
        raise ValueError(f"it needs numbers, and is given a {kind}. {time_advice(kind)}")
    if is_text(given):
        raise ValueError("it needs numbers, and is given text.")
    if not isinstance(given, Value):
        return np.nan if given is None else np.asarray(given, float)
    return by_code(given.data, given.data.keys.astype(float)) if kind == "label" else given.data


def as_stored(given: Any, beside: Value) -> Any:
    """Numbers at the precision of a column. A float32 0.1 is otherwise above the constant 0.1."""
    numbers = as_numbers(given)
    return numbers if beside.short_type is None else np.asarray(numbers, beside.short_type)


def time_advice(kind: Kind) -> str:
    if kind == "date":
        return (
            "Take a part of it, as in day.dt.year, or a span, as in I((day - day.min()).dt.days)."
        )
    return "Give it a unit, as in I((end - start).dt.days) or I(span / np.timedelta64(1, 'h'))."


def as_labels(value: Value) -> Codes:
    if value.kind == "label":
        return value.data
    if value.data.ndim != 1:
        raise ValueError("it needs one column, and is given several.")
    labels = encode_array(value.data)
    return labels._replace(keys=labels.keys.astype(bool)) if value.kind == "boolean" else labels


def as_objects(given: Any) -> Any:
    """Python objects, with None in the gaps."""
    if not isinstance(given, Value):
        return np.array(None if is_missing(given) else given, object)
    labels = as_labels(given)
    keys = np.full(len(labels.keys) + 1, None, object)
    keys[:-1] = plain_keys(labels.keys)
    return keys[labels.codes]


def as_time(given: Any, beside: Value) -> Any:
    """NumPy's form of an operand that meets dates or durations. Text is read as one of those."""
    if isinstance(given, Value):
        if given.kind == beside.kind == "date" and (given.zone is None) != (beside.zone is None):
            raise ValueError("one date has a time zone and the other has none.")
        return given.data if given.kind in ("date", "duration") else as_numbers(given)
    kind = beside.kind if isinstance(given, str) else kind_of(given)
    if kind == "duration":
        return pd.Timedelta(given).to_numpy()
    if kind != "date":
        return given
    moment = pd.Timestamp(given)
    if moment.tz is not None and beside.zone is None:
        raise ValueError("one date has a time zone and the other has none.")
    return (moment.tz_localize(beside.zone) if moment.tz is None else moment).to_numpy()


def as_series(value: Value) -> pd.Series:
    if value.kind == "label" and value.data.ordered:
        return pd.Series(pd.Categorical.from_codes(value.data.codes, value.data.keys, ordered=True))
    series = pd.Series(as_array(value))
    return series if value.zone is None else series.dt.tz_localize("UTC").dt.tz_convert(value.zone)


def as_array(value: Value) -> Array:
    """A column for the user's code, which may write to it. Integers come as float64."""
    if value.kind == "label":
        return as_objects(value) if is_text(value) else as_numbers(value)
    is_plain_boolean = value.kind == "boolean" and value.gaps is None
    return value.data.astype(bool) if is_plain_boolean else value.data.copy()
