"""Labels of any kind as dense codes: clusters, groups and the levels of factors."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._kernels.tiles.codes import encode, encode_objects, hash_rows, representatives
from .._types import Array
from ..errors import InputError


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
        codes, keys = encode_objects(values.ravel().tolist())
        missing = np.fromiter(map(is_missing, keys), bool, len(keys))
        labels = without(Codes(codes.reshape(values.shape), keys), missing)
    if absent is not None:
        labels.codes[absent] = -1
    return labels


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
    if keys.dtype.kind in "mM":
        keys = keys.astype(f"{keys.dtype.kind}8[us]")
    return [_plain(key) for key in keys.tolist()]


def _plain(key: Any) -> Any:
    if hasattr(key, "hour") and hasattr(key, "date"):
        return key.date() if key.isoformat()[10:] == "T00:00:00" else key
    return int(key) if isinstance(key, float) and key.is_integer() else key


def cross(ways: Sequence[Codes]) -> Grouping:
    """The combinations that occur, missing where any of the labels is."""
    codes, keys = ways[0].codes, (ways[0].keys,)
    for way in ways[1:]:
        size = max(len(way.keys), 1)
        pairs = codes * np.int64(size) + way.codes
        pairs[(codes < 0) | (way.codes < 0)] = -1
        labels = encode_array(pairs)
        codes, found, _ = without(labels, labels.keys < 0)
        keys = (*(each[found // size] for each in keys), way.keys[found % size])
    return Grouping(codes, keys)


def groupings(ways: Sequence[Codes]) -> list[Grouping]:
    """Every term of the inclusion-exclusion sum, the single variables first."""
    sizes = range(1, len(ways) + 1)
    return [cross(subset) for size in sizes for subset in combinations(ways, size)]
