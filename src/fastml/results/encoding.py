"""Values as JSON and back: numbers, containers, arrays, the levels of factors, and records.

JSON's own values stand for themselves. Every other value is an object whose "type" is in one of
the tables here or in the schema, so a file can make no other kind of thing.
"""

import datetime
import decimal
import math
import sys
import uuid
import zoneinfo
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._types import Array
from ..errors import InputError, a_kind


class Stored(NamedTuple):
    """A class or a structured dtype, stored by ``name`` as the ``parts`` that ``build`` takes."""

    name: str
    kind: Any
    parts: Callable[[Any], Mapping[str, Any]]
    build: Callable[..., Any]


def _as_text(
    name: str, kind: type, write: Callable[[Any], str], read: Callable[..., Any]
) -> Stored:
    return Stored(name, kind, lambda value: {"text": write(value)}, lambda text: read(text))


def _as_items(kind: type) -> Stored:
    return Stored(
        kind.__name__, kind, lambda value: {"items": list(value)}, lambda items: kind(items)
    )


def _moment(value: datetime.datetime) -> dict[str, Any]:
    """The text has the offset from UTC. The zone's name is kept too, where it has one."""
    zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
    return {"text": value.isoformat(), "zone": zone}


def _datetime(text: str, zone: str | None) -> datetime.datetime:
    moment = datetime.datetime.fromisoformat(text)
    return moment.astimezone(zoneinfo.ZoneInfo(zone)) if zone else moment


def _timestamp(text: str, zone: str | None, unit: str) -> Any:
    moment = _pandas().Timestamp(text).as_unit(unit)
    return moment.tz_convert(zoneinfo.ZoneInfo(zone)) if zone else moment


def _objects(items: list[Any], shape: list[int]) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _pandas() -> Any:
    import pandas

    return pandas


_VALUES = (
    _as_text("float", float, repr, float),  # nan, inf and -inf, which JSON lacks
    _as_text("bytes", bytes, bytes.hex, bytes.fromhex),
    _as_text("decimal", decimal.Decimal, str, decimal.Decimal),
    _as_text("uuid", uuid.UUID, str, uuid.UUID),
    _as_text("date", datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    _as_text("time", datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    _as_items(tuple),
    _as_items(set),
    _as_items(frozenset),
    Stored("datetime", datetime.datetime, _moment, _datetime),
    Stored(
        "timedelta",
        datetime.timedelta,
        lambda span: {"microseconds": span // datetime.timedelta.resolution},
        lambda microseconds: datetime.timedelta(microseconds=microseconds),
    ),
    Stored(
        "dict",
        dict,
        lambda pairs: {"keys": list(pairs), "values": list(pairs.values())},
        lambda keys, values: dict(zip(keys, values, strict=True)),
    ),
    Stored(
        "slice",
        slice,
        lambda part: {"start": part.start, "stop": part.stop, "step": part.step},
        lambda start, stop, step: slice(start, stop, step),
    ),
    Stored(
        "range",
        range,
        lambda part: {"start": part.start, "stop": part.stop, "step": part.step},
        lambda start, stop, step: range(start, stop, step),
    ),
)

# These are known by their classes' names, so that only a fit that has them imports pandas.
_PANDAS_VALUES = (
    Stored("timestamp", "Timestamp", lambda at: _moment(at) | {"unit": at.unit}, _timestamp),
    Stored(
        "pandas timedelta",
        "Timedelta",
        lambda span: {"value": span.to_timedelta64()},
        lambda value: _pandas().Timedelta(value),
    ),
    Stored(
        "interval",
        "Interval",
        lambda span: {"left": span.left, "right": span.right, "closed": span.closed},
        lambda left, right, closed: _pandas().Interval(left, right, closed),
    ),
    Stored(
        "period",
        "Period",
        lambda period: {"ordinal": period.ordinal, "frequency": period.freqstr},
        lambda ordinal, frequency: _pandas().Period(ordinal=ordinal, freq=frequency),
    ),
)


def encode(value: Any, records: Sequence[Stored]) -> tuple[Any, list[Array]]:
    """The JSON for a value, and the arrays to which it refers by number."""
    by_class = {stored.kind: stored for stored in (*_VALUES, *records)}
    if "pandas" in sys.modules:
        by_class |= {getattr(_pandas(), stored.kind): stored for stored in _PANDAS_VALUES}
    arrays: list[Array] = []

    def convert(value: Any) -> Any:
        kind: Any = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return list(map(convert, value))
        if isinstance(value, np.generic):
            return {"type": "scalar", "dtype": value.dtype.str, "bytes": value.tobytes().hex()}
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            items = convert(value.ravel().tolist())
            return {"type": "objects", "items": items, "shape": list(value.shape)}
        if isinstance(value, np.ndarray) and value.dtype.names:
            kind = value.dtype
        elif isinstance(value, np.ndarray):
            arrays.append(value)
            return {"type": "array", "number": len(arrays) - 1}
        if kind not in by_class:
            raise InputError(
                f"The fit holds {a_kind(value)}, which a file cannot. If it is a level "
                "or an id, turn that column into text or numbers, and refit."
            )
        parts = by_class[kind].parts(value)
        return {"type": by_class[kind].name} | {key: convert(part) for key, part in parts.items()}

    return convert(value), arrays


def decode(value: Any, arrays: Sequence[Array], records: Sequence[Stored]) -> Any:
    builders = {stored.name: stored.build for stored in (*_VALUES, *_PANDAS_VALUES, *records)}
    builders |= {"array": lambda number: arrays[number], "objects": _objects, "scalar": _scalar}

    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(convert, value))
        if not isinstance(value, dict):
            return value
        parts = {key: convert(part) for key, part in value.items() if key != "type"}
        return builders[value["type"]](**parts)

    return convert(value)


def _scalar(dtype: str, bytes: str) -> Any:
    """NumPy refuses to make objects from bytes. Empty text has no bytes to read."""
    return np.frombuffer(bytearray.fromhex(bytes), dtype)[0] if bytes else np.dtype(dtype).type()
