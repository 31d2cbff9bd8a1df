"""Options that refer to rows (weights, events, cluster ids), gathered under one row mask."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags, Floats
from ..errors import InputError
from .ids import Codes, cross, plain_keys, require_distinct
from .values import joined, labels, numbers, shape_of, with_nan

# These say something of each row by itself. Any other option may be one number for all rows.
_PER_ROW = ("event", "upper", "selected")
# The response is tested for equality with these.
_LIMITS = ("left", "right", "censor_at", "observed_at", "upper", "entry")


class Dropped(NamedTuple):
    """Rows that a fit left out for a reason that its data does not show, such as a gap in an array
    of cluster ids. The same data is known again by its length and a ``fingerprint``."""

    bits: Array
    length: int
    fingerprint: int

    @classmethod
    def of(cls, rows: Flags, fingerprint: int) -> Dropped:
        return cls(np.packbits(rows), len(rows), fingerprint)

    def among(self, fingerprint: int) -> Flags | None:
        same = fingerprint == self.fingerprint
        return np.unpackbits(self.bits, count=self.length).astype(bool) if same else None


def fingerprint(values: Array) -> int:
    if values.dtype == object:
        return zlib.crc32(repr(values.tolist()).encode())
    return zlib.crc32(np.nan_to_num(values.astype(float), nan=np.pi).tobytes())


def is_empty(values: Any, length: int) -> Flags | None:
    """Which of the first rows of a column, a matrix or a column's pieces hold NaN, if any do."""
    if isinstance(values, list):
        needed = np.searchsorted(np.cumsum([len(piece) for piece in values]), length) + 1
        values = np.concatenate([piece[:length] for piece in values[:needed]])
    if values.dtype.kind != "f":
        return None
    empty = np.isnan(values[:length] if values.ndim else np.full(length, values))
    return (empty.any(1) if empty.ndim == 2 else empty) if empty.any() else None


def id_columns(given: Any, names: Collection[str]) -> list[str]:
    """The columns that an option names: one, or several that are crossed as 'a^b' or 'a:b'."""
    if not isinstance(given, str):
        return []
    for mark in "^:" if given not in names else "":
        if mark in given:
            return [part.strip().strip("`") for part in given.split(mark)]
    return [given]


def _options(request: Any) -> list[Any]:
    return [*request.roles.values(), *request.clusters, *request.labels.values(), *request.by]


def columns_named(request: Any, names: Collection[str]) -> list[str]:
    """Every column that a request's row options name."""
    panel = request.panel if isinstance(request.panel, tuple | list) else ()
    return [name for given in (*_options(request), *panel) for name in id_columns(given, names)]


def has_array_options(request: Any) -> bool:
    return any(not isinstance(given, str) and not np.isscalar(given) for given in _options(request))


def _crossed(ways: Sequence[Codes]) -> Codes:
    codes, keys = cross(ways)[:2]
    combined = np.fromiter(zip(*map(plain_keys, keys), strict=True), object, len(keys[0]))
    return Codes(codes, combined)


def _at_one_precision(response: Any, limit: Any, in_any_row: bool) -> Any:
    """The limit, equal to the response wherever the two agree in the shorter of their types.

    A float32 column cannot hold 0.1, so its values at that limit would otherwise lie beside it.
    An entry time is matched ``in_any_row``, since a risk set compares it with others' times.
    """
    dtypes = [(each[0] if isinstance(each, list) else each).dtype for each in (response, limit)]
    floats = [dtype for dtype in dtypes if dtype.kind == "f"]
    short = min(floats, key=lambda dtype: dtype.itemsize, default=None)
    if short is None or short.itemsize >= 8 or len(floats) < 2 or dtypes[0] == dtypes[1]:
        return limit
    with np.errstate(over="ignore"):
        if shape_of(limit) == () and short == dtypes[0]:
            return limit.astype(short).astype(float)
        response, limit = joined(response), joined(limit)
        rounded = limit.astype(short)
        if in_any_row and response.size:
            times = np.unique(response)
            nearest = times[np.searchsorted(times.astype(short), rounded, "right") - 1]
            limit = np.where(nearest.astype(short) == rounded, nearest, limit)
        return np.where(response.astype(short) == rounded, response, limit)


class Gatherer:
    """Reads row options against the rows of ``frame``, if any, and collects their null masks."""

    __slots__ = ("batch", "drop", "fields", "frame", "length")

    def __init__(self, length: int, drop: bool, frame: Any = None, batch: int = 0) -> None:
        self.length, self.drop, self.frame, self.batch = length, drop, frame, batch
        self.fields: dict[str, Any] = {}

    def exclude(self, absent: Array | None, name: str) -> None:
        if absent is None or not absent.any():
            return
        if not self.drop and absent.ndim == 1:
            raise InputError(
                f"{name!r} is missing in row {absent.argmax()}. Pass missing='drop' to leave out "
                "incomplete rows."
            )
        before = self.fields.get("absent")
        self.fields["absent"] = absent if before is None else before | absent

    def _frame(self, given: str, name: str) -> Any:
        if self.frame is None:
            raise InputError(f"{name}={given!r} names a column, but there is no frame.")
        return self.frame

    def _fit(self, values: Any, name: str) -> Any:
        shape = shape_of(values)
        if shape == (self.length,) or (self.batch and shape == (self.batch, self.length)):
            return values
        if shape == (self.length, 1):
            return values[:, 0]
        wanted = f"({self.length},)" + (f" or {self.batch, self.length}" if self.batch else "")
        raise InputError(f"{name} has shape {shape}, and the rows need {wanted}.")

    def add(self, role: str, given: Any, name: str | None = None) -> None:
        name = name or role
        if isinstance(given, str):
            values, absent = self._frame(given, role).numbers(given)
            name = given
        else:
            values, absent = numbers(given, name)
        if absent is not None and role == "upper":  # a missing upper bound is a value
            values, absent = with_nan(values, absent), None
        scalar = role not in _PER_ROW and shape_of(values) == ()
        self.fields[role] = values if scalar else self._fit(values, name)
        if absent is not None:
            self.exclude(self._fit(absent, name), name)

    def add_all(self, roles: Mapping[str, Any]) -> None:
        for role, given in roles.items():
            self.add(role, given)

    def lower_bounds(self, values: Floats) -> Floats:
        """Durations' lower bounds. One that is missing beside a known upper bound is 0."""
        values = self._fit(values, "y")
        return np.where(np.isnan(values) & np.isfinite(joined(self.fields["upper"])), 0.0, values)

    def respond(self, given: Any, name: str = "y", absent: Flags | None = None) -> None:
        """Add the response, after the other row options."""
        values = given
        if "upper" in self.fields:
            values, absent = self.lower_bounds(with_nan(values, absent)), None
        self.fields["response"] = values = self._fit(values, name)
        if absent is not None:
            self.exclude(self._fit(absent, name), name)
        if len(self.fields) > 1:
            for role in self.fields.keys() & _LIMITS:
                self.fields[role] = _at_one_precision(values, self.fields[role], role == "entry")

    def complete(self, length: int | None = None) -> Flags:
        """Which of the first rows have every row option and a weight, in some problem."""
        length = self.length if length is None else length
        keep = np.ones(length, bool)
        for role, values in self.fields.items():
            if role == "upper" or len(shape_of(values)) > 1:
                continue
            if (empty := is_empty(values, length)) is not None:
                keep &= ~empty
            if role in ("weights", "freq", "absent"):
                is_zero = np.broadcast_to(joined(values), self.length)[:length] == 0
                keep &= is_zero if role == "absent" else ~is_zero
        return keep

    def labels(self, given: Any, name: str) -> Codes:
        if isinstance(given, str):
            frame = self._frame(given, name)
            names, name = id_columns(given, frame.names), given
            ways = [frame.labels(each) for each in names]
        else:
            names, ways = [name], [labels(given, name)]
        for way, each in zip(ways, names, strict=True):
            require_distinct(way, each)
        found = ways[0] if len(ways) == 1 else _crossed(ways)
        codes = np.ascontiguousarray(self._fit(found.codes, name))
        if codes.size and codes.min() < 0:
            self.exclude(codes < 0, name)
        return found._replace(codes=codes)

    def all_labels(self, ids: Sequence[Any], name: str) -> list[Codes]:
        return [self.labels(given, name) for given in ids]
