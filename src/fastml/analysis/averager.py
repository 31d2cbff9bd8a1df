"""The effects of one scenario, averaged over a group of rows, chunk by chunk."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Floats
from ..data.block import column, row_weights
from ..data.changes import Effect, Scenario
from ..data.threads import map_merge
from ..data.values import joined
from ..families.means import Mean
from .index import LinearMap, linear_maps
from .levels import level_sums
from .record import Record, Spec
from .sums import Predictor, Sample, Sums

_CHUNK = 2**20  # doubles in a chunk's second derivatives, which then stay in the cache
_FEWEST_ROWS, _MOST_ROWS = 256, 2**16  # in a chunk, of which the first is one tile


class Average(NamedTuple):
    """One of an effect's reported rows, by its ``place`` among them. None if it is unknown."""

    effect: Effect
    place: int
    value: Any = None  # by outcome
    gradient: Any = None


class Averager:
    """The effects of one scenario, as values and gradients with an axis of outcomes."""

    def __init__(
        self,
        record: Record,
        spec: Spec,
        mean: Mean,
        options: Sequence[str],
        scenario: Scenario,
        index: Floats,
    ) -> None:
        block = scenario.bound.block
        self.maps: list[LinearMap] = linear_maps(record, spec)
        self.predictor = Predictor(mean, np.array([m.slopes for m in self.maps]), record.basis)
        self.terms = [[joined(operand) for operand in term] for term in block.terms]
        self.options = {role: column(block, role) for role in options if role in block.fields}
        self.index, self.weights, self.effects = index, row_weights(block), scenario.effects
        self.outcomes = max(len(spec.layout.levels), 1)
        self.absorbed = bool(record.effects or (record.columns and record.columns.within_strata))

    def _chunks(self, rows: Array | None) -> list[Array | slice]:
        size = min(max(_CHUNK // (len(self.index) ** 2 * self.outcomes), _FEWEST_ROWS), _MOST_ROWS)
        count = len(self.weights) if rows is None else len(rows)
        slices = [slice(*ends) for ends in pairwise([*range(0, count, size), count])]
        return [each if rows is None else rows[each] for each in slices]

    def _sample(self, rows: Array | slice) -> Sample:
        return Sample(self.predictor, self.terms, rows, self.index, self.weights, self.options)

    def _sums(self, rows: Array | slice) -> list[Sequence[Sums | None]]:
        """Per effect, those of its derivative or of each of its levels."""
        sample = self._sample(rows)
        with np.errstate(all="ignore"):
            return [
                level_sums(sample, [change for _, change in effect.levels])
                if effect.levels
                else [effect.slope and sample.derivative(effect.slope)]
                for effect in self.effects
            ]

    def average(self, rows: Array | None) -> Iterator[Average]:
        chunks = self._chunks(rows)
        found = map_merge(lambda i: self._sums(chunks[i]), len(chunks), _merged, None)
        total = self._mass(rows)
        for effect, sums in zip(self.effects, found, strict=True):
            base, others = (sums[0], sums[1:]) if effect.levels else (None, sums)
            for place, own in enumerate(others):
                if own is None or effect.absorbed or (effect.levels and base is None):
                    yield Average(effect, place)
                else:
                    value, gradient = self._difference(own, base)
                    yield Average(effect, place, value / total, gradient / total)

    def _mass(self, rows: Array | None) -> float:
        return (self.weights if rows is None else self.weights[rows]).sum()

    def rates(self, average: Average, rows: Array | None) -> Floats:
        """The average's derivative in each row's first index."""
        effect, rates = average.effect, np.zeros(len(self.weights))
        for chunk in self._chunks(rows):
            sample = self._sample(chunk)
            if effect.slope:
                moves = sample.rates(effect.slope)[0]
                rates[chunk] = (sample.here.second[:, 0, 0] * moves).sum(0)
            else:
                changes: Any = effect.levels[0][1], effect.levels[average.place + 1][1]
                base, own = (sample.after(change)[0].first[0, 0] for change in changes)
                rates[chunk] = own - base
        return rates / self._mass(rows)

    def _difference(self, own: Sums, base: Sums | None) -> tuple[Floats, Floats]:
        """NaN where the effect would change along a direction that the fit cannot see."""
        sums = own if base is None else own.plus(Sums(*(-part for part in base)))
        gradient = np.zeros((len(sums.value), self.maps[0].matrix.shape[1]))
        unknown = np.zeros(len(sums.value), bool)
        for a, linear in enumerate(self.maps):
            changes = sums.of_changes[a] * linear.scale
            gradient += linear.gradient(sums.of_rows[a] + changes)
            size = np.abs(own.of_changes[a] * linear.scale).max(-1) + np.abs(changes).max(-1)
            if self.absorbed:  # the effects take up whatever a dependence adds to the rows
                unknown |= linear.is_unidentified(changes, size)
            else:
                size += np.abs(own.of_rows[a]).max(-1)
                unknown |= linear.is_unidentified(sums.of_rows[a] + changes, size)
        return np.where(unknown, np.nan, sums.value), gradient


def _merged(first: Any, second: Any) -> Any:
    return [
        [a and a.plus(b) for a, b in zip(*pair, strict=True)]
        for pair in zip(first, second, strict=True)
    ]
