"""Absorbed effects in the user's units, and their part in predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._types import Array, Floats
from ..data.ids import Codes, Grouping, cross, plain_keys
from ..data.layout import Bound
from ..errors import InputError
from ..solvers.absorb import Absorption
from .record import Effect, Record, Spec


def _sorted_levels(grouping: Grouping, mass: Floats) -> Array:
    """The levels that have rows, in the order of their labels where those have one."""
    present = np.flatnonzero(mass > 0)
    try:
        return present[np.lexsort([keys[present] for keys in grouping.keys[::-1]])]
    except TypeError:
        return present


def constant_of(record: Record) -> float:
    """The part of the index that the shifts leave over, which the first factor takes."""
    assert record.columns is not None
    shifts = record.basis.shift[0, :-1] @ record.columns.whitener[0] @ record.theta[0]
    level = record.columns.whitener[0, 0] @ record.theta[0] + record.columns.origin[0, 0] - shifts
    return float(level / record.basis.response_scale[0])


def recover_effects(
    absorption: Absorption, factors: Sequence[Grouping], record: Record
) -> list[Effect]:
    """As dummies would give them: all factors but the first have their first level at zero, in
    each connected component."""
    assert record.columns is not None
    scale, size = record.basis.scale[0], record.theta.shape[1]
    coef = np.zeros(absorption.block.rows.width)
    coef[:size], coef[-1] = record.columns.whitener[0] @ record.theta[0], -1
    assert absorption.block.effects is not None
    cuts = np.cumsum([len(mass) for mass in absorption.masses])[:-1]
    values = np.split(
        np.einsum("ij,j->i", absorption.block.effects[:, : len(coef)], -coef / scale[-1]), cuts
    )
    levels = [_sorted_levels(*pair) for pair in zip(factors, absorption.masses, strict=True)]
    main = absorption.main

    def pin(f: int, side: int) -> None:
        """Move what a component's first level has between factor f and the main one."""
        links = absorption.links[f]
        assert links is not None
        order, own = (levels[f], values[f]) if side == 0 else (levels[main], values[main])
        base = np.zeros(len(values[f]))
        base[links[side][order[::-1]]] = own[order[::-1]] * (1 - 2 * side)
        values[f] -= base[links[0]]
        values[main] += base[np.maximum(links[1], 0) % len(base)]

    for f in reversed(range(len(values))):
        if f != main:
            pin(f, int(f == 0))
    values[0] += constant_of(record)
    return [
        Effect(
            tuple(keys[order] for keys in factor.keys),
            own[order],
            links and (links[0][order], links[1][levels[main]]),
        )
        for factor, own, order, links in zip(factors, values, levels, absorption.links, strict=True)
    ]


def labels_of(keys: Sequence[Array]) -> list[Any]:
    return plain_keys(keys[0]) if len(keys) == 1 else list(zip(*map(plain_keys, keys), strict=True))


def add_effects(
    index: Floats, effects: Sequence[Effect], given: Sequence[Sequence[Codes]], names: Sequence[str]
) -> None:
    if len(given) != len(effects):
        raise InputError(f"The fit absorbed {len(effects)} factors, so absorb= needs as many here.")
    complete, levels = ~np.isnan(index), []
    for effect, labels, name in zip(effects, given, names, strict=True):
        codes, keys, _ = cross(labels)
        known, found = {label: i for i, label in enumerate(labels_of(effect.keys))}, labels_of(keys)
        levels.append(np.array([*(known.get(label, -1) for label in found), -1])[codes])
        unseen = complete & (levels[-1] < 0)
        if unseen.any():
            row = unseen.argmax()
            raise InputError(
                f"{name!r} has the level {found[codes[row]]!r} in row {row}, and the fit did not."
            )
        index += effect.values[levels[-1]]
    main = next(
        level for level, effect in zip(levels, effects, strict=True) if not effect.components
    )
    for level, effect, name in zip(levels, effects, names, strict=True):
        if effect.components:
            apart = complete & (effect.components[0][level] != effect.components[1][main])
            if apart.any():
                raise InputError(
                    f"In row {apart.argmax()}, no fitted rows connect the level of {name!r} with "
                    "the other factors' levels, so the sum of their effects is not identified."
                )


def with_effects(
    index: Floats, record: Record, spec: Spec, bound: Bound, unseen: str = "raise"
) -> Floats:
    """The first index with the effects, from that of the working columns alone."""
    total = index - constant_of(record)
    add_effects(total, record.effects, bound.absorbed, spec.layout.absorbed)
    return total


def effects_by_level(record: Record, spec: Spec) -> dict[str, dict[Any, float]]:
    pairs = zip(spec.layout.absorbed, record.effects, strict=True)
    return {name: dict(zip(labels_of(e.keys), e.values.tolist(), strict=True)) for name, e in pairs}
