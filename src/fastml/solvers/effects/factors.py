"""Absorbed factors with their varying slopes, and the rows that their levels leave usable."""

from collections.abc import Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from ..._kernels.passes.graph import count_rows, without_one_sided, without_singletons
from ..._types import Array, Flags, Floats
from ...data.ids import Grouping
from ...data.threads import map_merge

# A slope's variable is constant in a level (or follows from the earlier ones) if what is left of
# it is this small beside its values. Rounding leaves about 1e-16, and Unix times 1e-9 a second.
SLOPE_TOLERANCE = 1e-12
# A task of fewer rows than this takes about as long as handing it to another thread.
ROWS_PER_TASK = 50_000
# Each round over the factors finds the levels that the last one made one-sided. The rare longer
# chain is left to the rectifier, so that the time stays linear in the rows.
_MOST_ROUNDS = 50


class AbsorbedFactor(NamedTuple):
    """Each row's level, negative if missing, and the variables whose slopes vary by level."""

    codes: Array
    size: int
    slopes: Sequence[Floats] = ()


def factors_from(
    groupings: Sequence[Grouping], slopes: Sequence[Sequence[Floats]]
) -> list[AbsorbedFactor]:
    """``slopes`` may be empty if no factor has any."""
    return [
        AbsorbedFactor(np.ascontiguousarray(each.codes), max(each.size, 1), own)
        for each, own in zip(groupings, slopes or [()] * len(groupings), strict=True)
    ]


class SlopeBasis(NamedTuple):
    """A factor's constant and slope variables, made orthonormal within each level.

    Row i's terms are ``[1, *(variables - centres[level])] @ transform[level]``. ``columns`` holds
    all but the constant. Where a variable adds nothing to a level, ``used`` is False for it and
    its term is zero.
    """

    columns: list[Floats]
    centres: Floats
    transform: Floats
    used: Flags


class Sample(NamedTuple):
    """The rows that take part, their number in each level of each factor, and how many rows were
    dropped for each cause."""

    live: Flags
    counts: list[Array]
    singletons: int = 0
    separated: int = 0


def sample_of(factors: Sequence[AbsorbedFactor], live: Flags, threads: int | None = 1) -> Sample:
    def count(f: int) -> list[Array]:
        return [count_rows(factors[f].codes, factors[f].size, live)]

    return Sample(live, map_merge(count, len(factors), add, threads_for(len(live), threads)))


def threads_for(rows: int, threads: int | None) -> int | None:
    return threads if rows >= ROWS_PER_TASK else 1


def _with_rows(
    factors: Sequence[AbsorbedFactor], sample: Sample, live: Flags
) -> tuple[Sample, int]:
    """The sample on fewer rows, and how many fewer."""
    lost = int(np.count_nonzero(sample.live) - np.count_nonzero(live))
    if not lost:
        return sample, 0
    return sample._replace(live=live, counts=sample_of(factors, live).counts), lost


def drop_separated(factors: Sequence[AbsorbedFactor], sample: Sample, kept: Flags) -> Sample:
    sample, lost = _with_rows(factors, sample, kept)
    return sample._replace(separated=sample.separated + lost)


def slope_basis(factor: AbsorbedFactor, live: Flags) -> SlopeBasis:
    """Gram-Schmidt in every level at once, done twice over to restore the digits it loses."""
    codes, size, count = np.where(live, factor.codes, 0), factor.size, len(factor.slopes)
    rows = np.maximum(np.bincount(codes, live, size), 1)

    def mean(values: Floats) -> Floats:
        return np.bincount(codes, values, size) / rows

    terms, centres = [live.astype(float)], np.zeros((size, count))
    transform, used = np.tile(np.eye(count + 1), (size, 1, 1)), np.ones((size, count), bool)
    for j, variable in enumerate(factor.slopes):
        values = np.where(live, variable, 0.0)
        unit = np.abs(values).max(initial=0) or 1.0  # keeps the squares in range
        centres[:, j] = mean(values)
        rest, own = (values - centres[codes, j]) * terms[0] / unit, transform[:, :, j + 1]
        own /= unit
        for earlier in [*range(j + 1)] * 2:
            overlap = mean(rest * terms[earlier])
            rest -= overlap[codes] * terms[earlier]
            own -= (
                overlap[:, None]
                * transform[:, :, earlier]
                * (earlier == 0 or used[:, [earlier - 1]])
            )
        spread = np.sqrt(mean(rest**2))
        used[:, j] = spread > SLOPE_TOLERANCE * np.sqrt(mean((values / unit) ** 2))
        scale = 1 / np.where(used[:, j], spread, 1)
        own *= scale[:, None]
        terms.append(rest * (scale * used[:, j])[codes])
    return SlopeBasis(terms[1:], centres, transform, used)


def drop_singletons(
    factors: Sequence[AbsorbedFactor], sample: Sample, repeated: Flags | None
) -> Sample:
    """Drop rows that are alone in a level, until none is left. A ``repeated`` row is not."""
    live = sample.live
    if not any((counts == 1).any() for counts in sample.counts):
        return sample
    codes, levels = np.empty((len(factors), len(live)), np.int32), 0
    for row, each in zip(codes, factors, strict=True):
        np.add(each.codes, levels, out=row)
        levels += each.size
    kept = without_singletons(
        codes, levels, live, np.zeros_like(live) if repeated is None else repeated
    )
    sample, lost = _with_rows(factors, sample, kept)
    return sample._replace(singletons=sample.singletons + lost)


def drop_one_sided(factors: Sequence[AbsorbedFactor], sample: Sample, signs: Array) -> Sample:
    """Drop the levels whose effects run off to infinity, as when all their outcomes are zero."""
    live, unchanged = sample.live, 0
    for factor in list(factors) * _MOST_ROUNDS:
        kept = without_one_sided(factor.codes, factor.size, live, signs)
        live, unchanged = (live, unchanged + 1) if kept is None else (kept, 1)
        if unchanged == len(factors):
            break
    return drop_separated(factors, sample, live)
