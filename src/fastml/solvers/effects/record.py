"""What a fit keeps of its absorbed effects: plain arrays, by level of each factor."""

from typing import NamedTuple

import numpy as np

from ..._kernels.linalg.modular import PRIME
from ..._types import Array, Floats
from .graph import Graph
from .rank import NullSpace

# Weighs a slope that its level cannot estimate in the drift, so that a row is unidentified if
# it departs from the level's value by 1e-10 of the variable's size.
_LOCAL_DRIFT = 1e4


class FactorEffects(NamedTuple):
    """One factor's effects, with a row for each level that the fit used.

    ``keys`` has an array of labels for each variable that the factor crosses, and ``declared`` has
    those variables' levels where they have a declared order. A row's effect is
    ``values[level] @ [1, *(slope variables - centres[level])]``; only sums over all the factors
    can be identified. A sum is, if the rows' ``null`` add up to zero modulo PRIME and if ``drift``,
    taken as effects, adds up to zero too.

    ``components`` numbers the sets of levels that rows connect through the factor ``partner``, and
    ``partner_components`` gives that factor's levels the same numbers. One factor has no partner.

    ``dropped_keys`` are the labels of levels whose rows the fit dropped. If it dropped columns, a
    random mixture of them equalled the sum of the factors' ``dependence``, taken as effects. The
    first factor alone has that ``mixture`` of the tile's columns, and the ``dropped_nulls``: the
    sums of ``null`` in rows that the fit dropped.
    """

    keys: tuple[Array, ...]
    values: Floats
    centres: Floats
    null: Array
    drift: Floats | None = None
    partner: int | None = None
    components: Array | None = None
    partner_components: Array | None = None
    dropped_keys: tuple[Array, ...] = ()
    dependence: Floats | None = None
    mixture: Floats | None = None
    dropped_nulls: Array | None = None
    declared: tuple[Array | None, ...] = ()


def _by_level(graph: Graph, f: int, effects: Floats) -> Floats:
    """A factor's part of a vector with an entry per dummy, as intercepts and plain slopes."""
    size, basis = graph.factors[f].size, graph.bases[f]
    if f not in graph.columns:
        return np.zeros((size, 1))
    own = effects[graph.columns[f]].reshape(-1, size).T
    if basis is None:
        return own
    return np.einsum("lab,lb->la", basis.transform, own * np.c_[np.ones(size), basis.used])


def _drift(graph: Graph, f: int, shared: Floats | None) -> Floats | None:
    drift, basis = None if shared is None else _by_level(graph, f, shared), graph.bases[f]
    if basis is None or basis.used[graph.counts[f] > 0].all():
        return drift
    mixture = np.random.default_rng(f).uniform(1, 2, basis.used.shape) * ~basis.used
    local = _LOCAL_DRIFT * np.einsum("lab,lb->la", basis.transform[:, :, 1:], mixture)
    return local if drift is None else drift + local


def _dropped_codes(graph: Graph) -> Array:
    """The levels of the rows that are not live though they have them all, by factor."""
    rows = np.flatnonzero(~graph.live)
    codes = np.array([each.codes[rows] for each in graph.factors])
    return codes[:, (codes >= 0).all(0)]


def record_effects(
    graph: Graph,
    null: NullSpace,
    keys: list[tuple[Array, ...]],
    effects: Floats,
    mixture: Floats | None = None,
    dependence: Floats | None = None,
) -> list[FactorEffects]:
    """``effects`` and ``dependence`` have an entry per dummy. ``keys`` has each factor's labels."""
    dropped = _dropped_codes(graph)
    present = [
        slice(None) if levels == len(counts) else np.flatnonzero(counts)
        for levels, counts in zip(graph.levels, graph.counts, strict=True)
    ]
    records = []
    for f, (used, basis) in enumerate(zip(present, graph.bases, strict=True)):
        drift, link = _drift(graph, f, null.drift), graph.links.get(f)
        gone = np.unique(dropped[f][graph.counts[f][dropped[f]] == 0])
        records.append(
            FactorEffects(
                keys=tuple(labels[used] for labels in keys[f]),
                values=np.array(_by_level(graph, f, effects)[used]),
                centres=basis.centres[used] if basis else np.empty((graph.levels[f], 0)),
                null=(null.exact[f][used] % PRIME).astype(np.int32),
                drift=None if drift is None else drift[used],
                partner=link.partner if link else None,
                components=link.own[used] if link else None,
                partner_components=link.partners[present[link.partner]] if link else None,
                dropped_keys=tuple(labels[gone] for labels in keys[f]),
                dependence=None if dependence is None else _by_level(graph, f, dependence)[used],
            )
        )
    sums = sum(exact[codes] for exact, codes in zip(null.exact, dropped, strict=True))
    records[0] = records[0]._replace(mixture=mixture, dropped_nulls=np.unique(sums % PRIME))
    return records
