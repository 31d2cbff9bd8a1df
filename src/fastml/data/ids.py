"""Labels of any kind as dense codes: clusters, groups and the levels of factors."""

import datetime
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._kernels.tiles.codes import encode, encode_objects, encode_pairs, hash_rows, representatives
from .._kernels.tiles.strings import all_tidy
from .._types import Array
from ..errors import InputError

_PADDING = " \0\u200b\ufeff"  # as unseen as a space: a NUL, a zero-width space, a byte-order mark
_MOST_PAIRS = 2**30  # in a table of every pair of two labels, whose places must fit in int32


class Codes(NamedTuple):
    """``keys[codes]`` are the labels, and -1 marks a missing one. A key may have no rows."""

    codes: Array
    keys: Array
    ordered: bool = False  # whether the order of the keys was declared


class Grouping(NamedTuple):
    """One term of a multi-way cluster covariance. ``keys`` has an array per variable crossed."""

    codes: Array
    keys: tuple[Array, ...]
    copies: Array | None = None  # per problem, how often a bootstrap drew each cluster
    declared: tuple[Array | None, ...] = ()  # per variable, its keys if their order was declared

    @property
    def size(self) -> int:
        return len(self.keys[0])


def is_missing(value: object) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA
        return True


def _encode_text(values: Array) -> Codes | None:
    """Fixed-width text by its hashes, with no Python object per row. None if two collide."""
    flat = np.ascontiguousarray(values).ravel()
    text = flat.view(np.uint8).reshape(len(flat), -1)
    codes, hashes = encode(hash_rows(text))
    rows = representatives(text, codes, len(hashes))
    return None if rows is None else Codes(codes.reshape(values.shape), flat[rows].astype(object))


def without(labels: Codes, absent: Array) -> Codes:
    """The labels with the keys marked ``absent`` made missing."""
    if not absent.any():
        return labels
    renumber = np.append(np.where(absent, -1, np.cumsum(~absent) - 1), -1).astype(np.int32)
    return Codes(renumber[labels.codes], labels.keys[~absent], labels.ordered)


def encode_array(values: Array, absent: Array | None = None) -> Codes:
    kind = values.dtype.kind
    if kind in "biu":
        codes, keys = encode(np.require(values, np.int64, ("C", "A")))
        labels = Codes(codes, keys.astype(values.dtype))
    elif kind == "f":
        codes, keys = encode(np.add(values, 0.0, dtype=float, order="C").view(np.int64))
        labels = without(Codes(codes, keys.view(float)), np.isnan(keys.view(float)))
    elif kind in "mM":
        native = values.dtype.newbyteorder("=")
        codes, keys = encode(np.require(values, native, ("C", "A")).view(np.int64))
        labels = without(Codes(codes, keys.view(native)), np.isnat(keys.view(native)))
    elif kind in "US" and values.nbytes and (found := _encode_text(values)):
        labels = found
    else:
        labels = _encode_objects(values)
    if absent is not None:
        labels.codes[absent] = -1
    return labels


def _encode_objects(values: Array) -> Codes:
    try:
        codes, keys = encode_objects(np.ascontiguousarray(values, object).ravel())
    except TypeError as error:
        raise InputError(f"Labels must be single values, such as text: {error}.") from None
    labels = Codes(codes.reshape(values.shape), keys)
    if all_tidy(keys.tolist()):
        return labels
    return without(labels, np.fromiter(map(is_missing, keys), bool, len(keys)))


def recode(codes: Array, dictionary: Codes) -> Codes:
    """Rows that point into a dictionary, whose entries may be missing or repeated."""
    if np.array_equal(dictionary.codes, np.arange(len(dictionary.codes))):
        return dictionary._replace(codes=codes.astype(np.int32))
    return dictionary._replace(codes=np.append(dictionary.codes, np.int32(-1))[codes])


def _spelling(key: Any) -> str:
    text = key.decode("utf-8", "replace") if isinstance(key, bytes) else str(plain_label(key))
    return unicodedata.normalize("NFKC", text).strip().strip(_PADDING)


def require_distinct(labels: Codes, name: str) -> None:
    """Raise if two ids differ only in outer spaces, Unicode form or type."""
    if labels.keys.dtype.kind not in "OUT" or all_tidy(labels.keys.tolist()):
        return
    has_rows = np.zeros(len(labels.keys) + 1, bool)
    has_rows[labels.codes] = True
    seen: dict[str, Any] = {}
    for key in labels.keys[has_rows[:-1]].tolist():
        first = seen.setdefault(_spelling(key), key)
        if first is not key:
            raise InputError(
                f"{name!r} has the ids {first!a} and {key!a}, which differ only in outer spaces, "
                "Unicode form or type. Give them one spelling, or rename one if they do differ."
            )


def in_order(labels: Codes, name: str) -> Codes:
    """The same labels with their keys sorted, unless their order was declared."""
    if labels.ordered:
        return labels
    try:
        order = np.argsort(labels.keys, kind="stable")
    except TypeError:
        kinds = sorted({type(key).__name__ for key in labels.keys})
        raise InputError(f"{name!r} mixes values of types {kinds}. Give it one type.") from None
    if (order == np.arange(len(order))).all():
        return labels
    rank = np.append(np.argsort(order), -1).astype(np.int32)
    return Codes(rank[labels.codes], labels.keys[order])


def plain_keys(keys: Array) -> list[Any]:
    """Python values that are the same whichever library and type held them."""
    return [plain_label(key) for key in (keys if keys.dtype.kind in "mM" else keys.tolist())]


def plain_label(key: Any) -> Any:
    if type(key) in (str, int):
        return key
    if isinstance(key, tuple):
        return tuple(map(plain_label, key))
    if isinstance(key, datetime.datetime | datetime.timedelta | np.datetime64 | np.timedelta64):
        return _plain_time(_numpy_time(key))
    key = key.item() if isinstance(key, np.generic) else key
    return int(key) if isinstance(key, float) and key.is_integer() else key


def _numpy_time(key: Any) -> Any:
    """Any date, time or duration as NumPy's. A time with a zone is given in UTC."""
    if hasattr(key, "to_numpy"):  # pandas' own, which may have nanoseconds
        return key.to_numpy()
    if isinstance(key, datetime.datetime) and key.tzinfo:
        key = key.astimezone(datetime.UTC).replace(tzinfo=None)
    is_duration = isinstance(key, datetime.timedelta | np.timedelta64)
    return np.timedelta64(key) if is_duration else np.datetime64(key)


def _plain_time(time: Any) -> Any:
    """A date at midnight, else Python's type. That has no nanoseconds, so those stay NumPy's."""
    rounded = time.astype(f"{time.dtype.kind}8[us]")
    if rounded != time:
        return time
    value = rounded.item()
    at_midnight = isinstance(value, datetime.datetime) and value.time() == datetime.time()
    return value.date() if at_midnight else value


def sorted_levels(levels: Iterable[Any]) -> list[Any]:
    """Plain keys in order. Python will not compare a date with a time of day, and NumPy will."""
    times = datetime.date | datetime.timedelta
    return sorted(levels, key=lambda key: _numpy_time(key) if isinstance(key, times) else key)


def _pairs(first: Array, second: Array, first_size: int, size: int) -> tuple[Array, Array]:
    """The pairs' codes, and for each code first * size + second."""
    if first.shape == second.shape and first_size * size <= min(first.size, _MOST_PAIRS):
        first, second = (np.ascontiguousarray(each, np.int32) for each in (first, second))
        return encode_pairs(first, second, first_size, size)
    pairs = first * np.int64(size) + second
    pairs[(first < 0) | (second < 0)] = -1
    labels = encode_array(pairs)
    return without(labels, labels.keys < 0)[:2]


def cross(ways: Sequence[Codes]) -> Grouping:
    """The combinations that occur, missing where any of the labels is."""
    codes, keys = ways[0].codes, (ways[0].keys,)
    for way in ways[1:]:
        size = max(len(way.keys), 1)
        codes, found = _pairs(codes, way.codes, len(keys[0]), size)
        keys = (*(each[found // size] for each in keys), way.keys[found % size])
    return Grouping(codes, keys, declared=tuple(way.keys if way.ordered else None for way in ways))


def groupings(ways: Sequence[Codes]) -> list[Grouping]:
    """Every term of the inclusion-exclusion sum, the single variables first."""
    sizes = range(1, len(ways) + 1)
    return [cross(subset) for size in sizes for subset in combinations(ways, size)]
