"""Absorbed effects in the user's units, and their part in predictions."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from .._kernels.linalg.modular import PRIME
from .._kernels.passes.levels import combine_lanes
from .._types import Array, Flags, Floats
from ..data.ids import Codes, Grouping, cross, plain_keys
from ..data.layout import Bound
from ..errors import CollinearityWarning, InputError, listing, warn
from ..solvers.effects.absorption import Absorption
from ..solvers.effects.record import FactorEffects, record_effects
from ..solvers.space import Space
from .index import along, fitted_miss
from .record import Record, Spec

# A sum that was zero in the fitted rows is not in a new one if it is above this, times one plus
# the sizes of its terms. Those are of order one, and the solver leaves errors of 1e-9.
_MISS = 1e-6
_UNSEEN, _NO_EFFECT = -2, -1


def constant_of(record: Record) -> float:
    """The part of the index that the shifts leave over, which the first factor takes."""
    assert record.columns is not None
    whitener = record.columns.whitener[0]
    theta = record.theta[0, : len(whitener)]
    level = whitener[0] @ theta + record.columns.origin[0, 0]
    return float(
        (level - record.basis.shift[0, :-1] @ whitener @ theta) / record.basis.response_scale[0]
    )


def recover_effects(
    absorption: Absorption,
    factors: Sequence[Grouping],
    record: Record,
    space: Space,
    effects: Floats,
) -> list[FactorEffects]:
    """``effects`` are the dummies' coefficients beside the working columns."""
    mixture = dependence = None
    if not space.kept[0, 1:].all():
        dependences = absorption.dependences(space)
        mixture = np.random.default_rng(0).uniform(1, 2, len(dependences)) @ dependences
        dependence = combine_lanes(absorption.table, mixture)
    keys = [each.keys for each in factors]
    found = record_effects(absorption.graph, absorption.null, keys, effects, mixture, dependence)
    found[0].values[:, 0] += constant_of(record)
    pairs = zip(found, factors, strict=True)
    return [own._replace(declared=factor.declared) for own, factor in pairs]


def labels_of(keys: Sequence[Array]) -> list[Any]:
    return plain_keys(keys[0]) if len(keys) == 1 else list(zip(*map(plain_keys, keys), strict=True))


def _in_order(effect: FactorEffects) -> Array:
    """The levels in their declared order, or else in that of their labels where those have one."""
    keys = list(effect.keys)
    for way, declared in enumerate(effect.declared):
        if declared is not None:
            places = {label: place for place, label in enumerate(plain_keys(declared))}
            keys[way] = np.array([places[label] for label in plain_keys(keys[way])])
    try:
        return np.lexsort(keys[::-1])
    except TypeError:
        return np.arange(len(effect.values))


def _intercepts(effects: Sequence[FactorEffects], orders: Sequence[Array]) -> list[Floats]:
    """With each factor but the first at zero in the first level of every component.

    The partners join the factors in a tree. From its leaves towards the first factor, each hands
    on what its components' first levels have.
    """
    values = [each.values[:, 0] - (each.values[:, 1:] * each.centres).sum(1) for each in effects]
    edges: dict[tuple[int, int], tuple[Any, Any]] = {}
    for f, each in enumerate(effects):
        if each.partner is not None:
            edges[f, each.partner] = each.components, each.partner_components
            edges[each.partner, f] = each.partner_components, each.components

    def gather(parent: int, visited: frozenset[int]) -> None:
        for child in [f for f, other in edges if other == parent and f not in visited]:
            gather(child, visited | {child})
            own, parents = edges[child, parent]
            last_first, base = orders[child][::-1], np.zeros(own.max() + 1)
            base[own[last_first]] = values[child][last_first]
            values[child] -= base[own]
            values[parent] += base[parents]

    gather(0, frozenset([0]))
    return values


def factor_names(spec: Spec) -> list[str]:
    """Those of the absorbed factors, without their slopes."""
    slopes = spec.layout.slopes or [()] * len(spec.layout.absorbed)
    pairs = zip(spec.layout.absorbed, slopes, strict=True)
    return [name.removesuffix(f"[{', '.join(own)}]") for name, own in pairs]


def effects_by_level(record: Record, spec: Spec) -> dict[str, dict[Any, float]]:
    if not record.effects:
        return {}
    orders = list(map(_in_order, record.effects))
    tables: dict[str, dict[Any, float]] = {}
    intercepts = _intercepts(record.effects, orders)
    for f, (name, effect) in enumerate(zip(factor_names(spec), record.effects, strict=True)):
        labels = labels_of([keys[orders[f]] for keys in effect.keys])
        columns = {name: intercepts[f]}
        for j, slope in enumerate(spec.layout.slopes[f] if spec.layout.slopes else (), 1):
            columns[f"{name}[{slope}]"] = effect.values[:, j]
        for title, values in columns.items():
            table = dict(zip(labels, values[orders[f]].tolist(), strict=True))
            # A factor may be absorbed twice, as in 'state + state[year]', and then has the sum.
            earlier = tables.get(title, {})
            tables[title] = {key: earlier.get(key, 0) + value for key, value in table.items()}
    return tables


def _levels(effect: FactorEffects, given: Sequence[Codes], name: str, checked: Flags) -> Array:
    """Each row's level, or a negative number. A new one is an error in the rows ``checked``."""
    if len(given) != len(effect.keys):
        raise InputError(f"{name!r} crosses {len(effect.keys)} factors, and needs as many here.")
    grouping = cross(given)
    known = dict.fromkeys(labels_of(effect.dropped_keys), _NO_EFFECT)
    known |= {label: level for level, label in enumerate(labels_of(effect.keys))}
    found = labels_of(grouping.keys)
    levels = np.array([*(known.get(label, _UNSEEN) for label in found), _NO_EFFECT])[grouping.codes]
    if (unseen := checked & (levels == _UNSEEN)).any():
        row = unseen.argmax()
        raise InputError(
            f"{name!r} has the level {found[grouping.codes[row]]!r} in row {row}, and the fit did "
            "not. Pass unseen='nan' to predict NaN in such rows."
        )
    return levels


class _NewRows:
    """Rows by their levels of the absorbed factors. Those without one in each are not ``known``."""

    def __init__(self, record: Record, spec: Spec, bound: Bound, checked: Flags) -> None:
        self.effects, self.slopes = record.effects, bound.slopes or [()] * len(record.effects)
        if len(bound.absorbed) != len(self.effects):
            raise InputError(
                f"The fit absorbed {len(self.effects)} factors, so absorb= needs as many here."
            )
        given = zip(self.effects, bound.absorbed, spec.layout.absorbed, strict=True)
        levels = [_levels(*each, checked) for each in given]
        self.known = np.logical_and.reduce([each >= 0 for each in levels])
        self.levels = [np.maximum(each, 0) for each in levels]

    def terms(self, tables: Sequence[Floats | None]) -> Floats:
        """The tables taken as effects, with a row for each intercept and slope."""
        terms = []
        for table, effect, level, slopes in zip(
            tables, self.effects, self.levels, self.slopes, strict=True
        ):
            if table is not None:
                terms.append(table[level, 0])
                terms += [
                    table[level, j + 1] * (x - effect.centres[level, j])
                    for j, x in enumerate(slopes)
                ]
        return np.reshape(terms, (len(terms), len(self.known)))

    def misses(self, tables: Sequence[Floats | None], target: Any = 0, slack: float = 0) -> Flags:
        terms = self.terms(tables)
        return np.abs(terms.sum(0) - target) > slack + _MISS * (1 + np.abs(terms).sum(0))

    def null_sums(self) -> Array:
        pairs = zip(self.effects, self.levels, strict=True)
        return np.array([each.null[level] for each, level in pairs], np.int64).sum(0) % PRIME


def with_effects(
    index: Floats,
    record: Record,
    spec: Spec,
    bound: Bound,
    unseen: Literal["raise", "nan"] = "raise",
) -> Floats:
    """The first index with the effects, from that of the working columns alone.

    It is NaN where the effects' sum has no estimate. Such a row is an error instead if it is not
    like one that the fit dropped, unless ``unseen`` is "nan".
    """
    complete, effects = ~np.isnan(index), record.effects
    rows = _NewRows(record, spec, bound, complete & (unseen == "raise"))
    usable, sums = complete & rows.known, rows.null_sums()
    apart = usable & (sums != 0) & ~np.isin(sums, effects[0].dropped_nulls)  # type: ignore[arg-type]
    if unseen == "raise" and apart.any():
        raise InputError(
            f"In row {apart.argmax()}, the fitted rows do not connect the levels of "
            f"{listing(spec.layout.absorbed)}, so the sum of their effects is not identified. Pass "
            "unseen='nan' to predict NaN in such rows."
        )
    usable &= sums == 0
    unknown = rows.misses([each.drift for each in effects])
    if effects[0].mixture is not None:
        [mixed] = along(record, spec, bound.block, [effects[0].mixture])
        slack = fitted_miss(record, 0, effects[0].mixture)
        unknown |= rows.misses([each.dependence for each in effects], mixed, slack)
    if count := np.count_nonzero(usable & unknown):
        warn(
            f"{count:,} rows depend on a dropped column or on effects that the fitted rows do not "
            "identify, so their predictions are NaN.",
            CollinearityWarning,
        )
    total = rows.terms([each.values for each in effects]).sum(0) - constant_of(record)
    return np.where(usable & ~unknown, index + total, np.nan)
