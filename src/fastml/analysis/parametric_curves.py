"""The curves of an accelerated-failure-time model, with errors by the delta method."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._types import Array, Floats
from ..data.layout import Bound
from ..families.censored import lifetime_of
from ..families.lifetimes import Lifetime
from .curves import Hazard, on_log_scale
from .distributions import critical_value
from .index import Indices, indices_of, summed_gradient
from .points import Observed, Points
from .record import Record, Spec, working_covariance


class ParametricCurves(NamedTuple):
    record: Record
    spec: Spec

    @property
    def lifetime(self) -> Lifetime:
        return lifetime_of(self.spec.family)

    def steps(self) -> None:
        return None

    def indices(self, points: Points) -> Indices:
        """Those of each point's row."""
        value, covariance = indices_of(self.record, self.spec, points.bound.block, True)
        own = [[each[points.row] if np.ndim(each) else each for each in row] for row in covariance]
        return Indices(value[:, points.row], own)

    def cumulative_hazard(self, points: Points, level: float) -> Hazard:
        """The interval is made on the scale of z; with a frailty or a given time, of the log."""
        index, lifetime = self.indices(points), self.lifetime
        until = np.maximum(points.time, points.given)
        log, slopes, _ = lifetime.log_survival(until, index.value, 1)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            if points.given.any() or lifetime.frailty:
                before = lifetime.log_survival(points.given + 0 * np.isnan(until), index.value, 1)
                value = before.value - log
                return on_log_scale(value, index.se(*(slopes - before.first)) / value, level)
            # The location moves z and nothing else, so the error is put in its terms.
            moves = slopes[0] != 0
            shift = index.se(1.0, *np.where(moves, slopes[1:] / slopes[0], 0))
            step = np.zeros((len(slopes), *np.shape(log)))
            step[0] = critical_value(level, np.inf) * shift
            at = np.array([np.broadcast_to(each, np.shape(log)) for each in index.value])
            lower, upper = (-lifetime.log_survival(until, at + s, 0).value for s in (step, -step))
            return Hazard(-log, shift * np.abs(slopes[0]), lower, upper)

    def at_bounds(self, spells: Observed) -> tuple[Floats, Floats]:
        index = indices_of(self.record, self.spec, spells.bound.block).value
        entry, lower, upper = (
            self.lifetime.log_survival(times, index, 0).value for times in spells[1:]
        )
        return entry - lower, entry - upper

    def _mean(
        self, bound: Bound, rows: Array, weights: Floats, times: Floats, density: bool
    ) -> tuple[Floats, Floats]:
        """The rows' mean survival or density at each time, and its gradient."""
        index = indices_of(self.record, self.spec, bound.block).value[:, None, rows]
        log, slopes, _ = self.lifetime.log_survival(times[:, None], index, 1)
        if density:
            hazard = self.lifetime.log_hazard(times[:, None], index, 1)
            log, slopes = log + hazard.value, slopes + hazard.first
        terms = np.exp(log) * weights
        sample = replace(bound.block, fields={}, length=len(rows), order=rows)
        slopes = terms * np.where(terms == 0, 0, slopes)
        return terms.sum(1), summed_gradient(self.record, self.spec, sample, slopes)

    def mean_survival(
        self, bound: Bound, rows: Array, weights: Floats, times: Floats
    ) -> tuple[Floats, Floats]:
        value, gradient = self._mean(bound, rows, weights, times, False)
        return value, working_covariance(self.record, self.spec).standard_errors(gradient)

    def mixture_hazard(
        self, bound: Bound, rows: Array, weights: Floats, times: Floats
    ) -> tuple[Floats, Floats]:
        """At each time, the hazard among those of some rows that are left, and its error."""
        (left, fall), (ending, rise) = (
            self._mean(bound, rows, weights, times, density) for density in (False, True)
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            hazard = ending / left
            gradient = (rise - hazard[:, None] * fall) / left[:, None]
        return hazard, working_covariance(self.record, self.spec).standard_errors(gradient)
