"""Outcomes with several levels: unordered in the multinomial logit, or ordered."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from .._kernels.families.multinomial import Multinomial
from .._kernels.families.ordered import Ordered
from .._types import Flags, Floats
from ..errors import FastmlError, InputError, SeparationError, listing
from .deviance import Glm, Moments, levels_baseline
from .family import MAIN, Index, Setup
from .means import Mean, RowOptions, Smooth, quantile, tail


def _with_base(base: int, values: Floats) -> Floats:
    return np.insert(values, base, 0.0, axis=0)


def _utilities(base: int, index: Floats, rows: RowOptions, order: int) -> Smooth:
    """Each level's index, which is 0 for the base."""
    count, shape = len(index), (len(index) + 1, index.shape[1])
    first = np.broadcast_to(_with_base(base, np.eye(count)).T[..., None], (count, *shape))
    second = np.broadcast_to(0.0, (count, count, *shape))
    value = _with_base(base, index) + 0 * index[0]  # an incomplete row is NaN for the base too
    return Smooth(value, *(first, second)[:order])


def _multinomial_chances(base: int, index: Floats, rows: RowOptions, order: int) -> Smooth:
    utilities = _with_base(base, index)
    odds = np.exp(utilities - utilities.max(0))
    chance = odds / odds.sum(0)
    if order == 0:
        return Smooth(chance)
    own = np.delete(chance, base, 0)  # of the levels that have an index
    log_slope = np.delete(np.eye(len(chance)), base, 0)[..., None] - own[:, None]
    first = chance * log_slope
    if order == 1:
        return Smooth(chance, first)
    return Smooth(
        chance, first, first[:, None] * log_slope - chance * np.delete(first, base, 1)[:, :, None]
    )


def _ordered_chances(law: str, index: Floats, rows: RowOptions, order: int) -> Smooth:
    """Differences of F(cut - index), where the first cut is 0."""
    ends = np.vstack([np.zeros_like(index[:1]), index[1:]]) - index[0]
    below, density, bend = tail(law, "lower", ends)
    above = tail(law, "upper", ends)[0]
    # Each difference is taken in the tail that keeps its digits.
    inner = np.where(ends[:-1] > 0, -np.diff(above, axis=0), np.diff(below, axis=0))
    chance = np.vstack([below[:1], inner, above[-1:]])
    if order == 0:
        return Smooth(chance)
    moves = np.eye(len(index))  # how each index, by row, moves each end
    moves[0] = -1
    signs = -np.diff(np.eye(len(chance)), axis=0).T  # how each end, by column, counts for a level
    first = (moves[:, None] * signs) @ density
    if order == 1:
        return Smooth(chance, first)
    return Smooth(chance, first, ((moves[:, None] * moves)[:, :, None] * signs) @ bend)


def _no_index(index: Floats, rows: RowOptions, order: int) -> Smooth:
    """The index here is measured from the first cut, which only a single fit's result adds back."""
    raise InputError("A batch of ordered models has no kind='index'. Take one fit, as in batch[0].")


def _indicator_moments(chances: Mean, index: Floats, rows: RowOptions) -> Moments:
    """Of the indicator of each level."""
    chance = chances(index, rows, 0).value
    return Moments(chance, chance * (1 - chance))


def _unit_deviance(chances: Mean, index: Floats, rows: RowOptions) -> Floats:
    chance = chances(index, rows, 0).value
    own = (chance * (rows["response"] == np.arange(len(chance))[:, None])).sum(0)
    with np.errstate(divide="ignore"):
        return -2 * np.log(own)


def _has_empty_level(counts: Floats) -> Flags:
    return (counts == 0).any(1)


def _empty_levels(labels: tuple[str, ...], counts: Floats) -> FastmlError:
    empty = [label for label, count in zip(labels, counts, strict=True) if count == 0]
    return SeparationError(
        f"No maximum exists: no row that counts in the fit has the level {listing(empty)} of the "
        "response. Leave those rows out, or merge the level with another."
    )


def _ruled_out(running: Mapping[str, int]) -> FastmlError:
    return SeparationError(
        "No maximum exists: the regressors rule out some level of the response in some rows, so "
        f"the likelihood keeps rising along {listing(list(running))}. Merge such levels, or leave "
        "out the regressors; separation='drop' does not reach this.",
        tuple(running),
    )


def _positive_counts(setup: Setup) -> Floats:
    """Problems with an empty level are not searched, so any count will do there."""
    return np.where(setup.sums > 0, setup.sums, 1.0)


def _from_constants(setup: Setup, constants: Floats) -> Floats:
    theta = np.zeros_like(setup.theta)
    theta[:, [where.start for where in setup.slices]] = constants
    return theta


def _multinomial_start(base: int, setup: Setup) -> Floats:
    logs = np.log(_positive_counts(setup))
    return _from_constants(setup, np.delete(logs - logs[:, [base]], base, 1))


@lru_cache(32)
def multinomial(labels: tuple[str, ...], base: int) -> Glm:
    """``base`` is the position among the labels of the level whose index is 0."""
    chances = partial(_multinomial_chances, base)
    return Glm(
        "Multinomial logit",
        Multinomial(len(labels), base),
        {"mean": chances, "index": partial(_utilities, base)},
        indices=tuple(
            Index(label, MAIN, saturates=True) for j, label in enumerate(labels) if j != base
        ),
        start=partial(_multinomial_start, base),
        refused=_has_empty_level,
        refusal=partial(_empty_levels, labels),
        explain=_ruled_out,
        origin=("multinomial", labels, base),
        moments=partial(_indicator_moments, chances),
        unit_deviance=partial(_unit_deviance, chances),
        baseline=levels_baseline,
        odds=tuple(range(len(labels) - 1)),
    )


class Cuts(NamedTuple):
    """The search has a constant and measures the later cuts from the first. That centres the
    regressors, and the cuts that users see follow by subtracting the constant."""

    number: int

    def _matrix(self, size: int) -> Floats:
        slopes = size - self.number
        matrix = np.eye(size)[[*range(1, slopes + 1), 0, *range(slopes + 1, size)]]
        matrix[slopes:, 0] = -1
        return matrix

    def names(self, names: tuple[str, ...]) -> tuple[str, ...]:
        slopes = names[1 : len(names) - self.number + 1]
        return (*slopes, *(f"cut{j + 1}" for j in range(self.number)))

    def reported(self, coefficients: Floats) -> tuple[Floats, Floats]:
        problems, size = coefficients.shape
        constant, slopes, later = np.split(coefficients, [1, size - self.number + 1], 1)
        jacobian = np.broadcast_to(self._matrix(size), (problems, size, size))
        return np.hstack([slopes, -constant, later - constant]), jacobian

    def coefficients(self, reported: Floats) -> Floats:
        slopes, cuts = reported[:, : -self.number], reported[:, -self.number :]
        if (np.diff(cuts) <= 0).any():
            raise InputError("Each cut must be greater than the one before it.")
        return np.hstack([-cuts[:, :1], slopes, cuts[:, 1:] - cuts[:, :1]])

    def bend(self, reported: Floats, score: Floats) -> float:
        return 0.0


def _ordered_start(law: str, setup: Setup) -> Floats:
    """The cuts that give each level its share."""
    counts = _positive_counts(setup)
    cuts = quantile(law, counts.cumsum(1)[:, :-1] / counts.sum(1, keepdims=True))
    return _from_constants(setup, np.hstack([-cuts[:, :1], cuts[:, 1:] - cuts[:, :1]]))


@lru_cache(32)
def ordered(law: str, labels: tuple[str, ...]) -> Glm:
    chances = partial(_ordered_chances, law)
    return Glm(
        "Ordered logit" if law == "logistic" else "Ordered probit",
        Ordered(law, len(labels)),
        {"mean": chances, "index": _no_index},
        indices=(
            Index(regressors=MAIN, saturates=True),
            *(Index(f"cut{j}", saturates=True) for j in range(2, len(labels))),
        ),
        start=partial(_ordered_start, law),
        report=Cuts(len(labels) - 1),
        refused=_has_empty_level,
        refusal=partial(_empty_levels, labels),
        explain=_ruled_out,
        origin=("ordered", law, labels),
        moments=partial(_indicator_moments, chances),
        unit_deviance=partial(_unit_deviance, chances),
        baseline=levels_baseline,
        odds=(0,) if law == "logistic" else (),
    )
