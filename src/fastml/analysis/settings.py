"""Where marginal effects are taken: the values of at=, and the groups of by=."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags
from ..data.ids import cross, in_order, plain_keys
from ..data.matrices import factor_list
from ..data.roles import Gatherer
from ..data.values import check_indexes, is_frame
from ..errors import InputError

MAX_SETTINGS = 10_000  # combinations of the values in at= and the groups of by=


class Group(NamedTuple):
    labels: dict[str, Any]
    rows: Array | None  # None for all


def settings_of(at: Any) -> list[dict[str, Any]]:
    """Every combination of the values, the last name varying fastest."""
    if not isinstance(at, Mapping | None):
        raise InputError("at takes a dictionary of values, as in at={'age': [30, 40]}.")
    values = {
        name: plain_keys(np.ravel(given if hasattr(given, "dtype") else np.array(given, object)))
        for name, given in (at or {}).items()
    }
    for name, own in values.items():
        if not own or any(value is None or value != value for value in own):
            raise InputError(f"at= gives no value for {name!r}, or a missing one.")
    check_count(prod(map(len, values.values())))
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def check_count(count: int) -> None:
    if count > MAX_SETTINGS:
        raise InputError(f"at= and by= make {count:,} settings, and the limit is {MAX_SETTINGS:,}.")


def groups_of(by: Any, data: Any, live: Flags) -> list[Group]:
    if by is None:
        return [Group({}, None if live.all() else np.flatnonzero(live))]
    given = [by] if isinstance(by, str) else factor_list(by)
    check_indexes({"the data": data, **{f"by[{i}]": each for i, each in enumerate(given)}})
    frame = None
    if is_frame(data) or isinstance(data, Mapping) or any(isinstance(g, str) for g in given):
        from ..data.frames import as_frame

        frame = None if isinstance(data, np.ndarray) else as_frame(data)
    names = [
        each if isinstance(each, str) else str(getattr(each, "name", None) or f"group{j or ''}")
        for j, each in enumerate(given)
    ]
    reader = Gatherer(len(live), True, frame)
    ways = [
        in_order(reader.labels(each, "by"), name) for each, name in zip(given, names, strict=True)
    ]
    # Crossing the keys' positions gives the groups in the order of their labels.
    codes, places, *_ = cross([way._replace(keys=np.arange(len(way.keys))) for way in ways])
    rows = np.flatnonzero(live & (codes >= 0))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    edges = np.searchsorted(codes[rows], np.arange(len(places[0]) + 1))
    present = [g for g in np.lexsort(places[::-1]) if edges[g] < edges[g + 1]]
    check_count(len(present))
    keys = [plain_keys(way.keys[place]) for way, place in zip(ways, places, strict=True)]
    return [
        Group(
            {name: own[g] for name, own in zip(names, keys, strict=True)},
            rows[edges[g] : edges[g + 1]],
        )
        for g in present
    ]
