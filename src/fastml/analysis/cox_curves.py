"""The curves of a Cox model. Their variance has a part from the baseline and one from the
coefficients, which are uncorrelated (Tsiatis, 1981)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from .._types import Array, Floats
from ..data.ids import plain_keys
from ..data.layout import Bound
from ..errors import FastmlWarning, InputError, warn
from .baseline import Baseline, accumulator
from .curves import Hazard, on_log_scale
from .index import indices_of
from .matched import working_columns
from .points import Observed, Points
from .record import Record, Spec, working_covariance

_CHUNK_VALUES = 2**21  # of the gradients that are held at once
_SIDES: tuple[Literal["left"], Literal["right"]] = "left", "right"


class CoxCurves(NamedTuple):
    record: Record
    spec: Spec

    @property
    def baseline(self) -> Baseline:
        assert self.record.baseline is not None
        return self.record.baseline[0]

    def steps(self) -> Floats:
        return np.unique(self.baseline.time)

    def strata(self, bound: Bound) -> Array:
        """Each row's stratum, as the baseline numbers them, or -1 if it has no such one."""
        if "strata" not in self.spec.layout.labels:
            return np.zeros(bound.block.length, np.int64)
        found = bound.labels["strata"]
        known = {key: number for number, key in enumerate(plain_keys(self.baseline.keys))}
        return np.array([known.get(key, -1) for key in plain_keys(found.keys)] + [-1])[found.codes]

    def rows(self, bound: Bound) -> tuple[Array, Floats]:
        """Each row's stratum and index. The latter is NaN if the row is incomplete."""
        stratum, [index] = self.strata(bound), indices_of(self.record, self.spec, bound.block).value
        if (unseen := (stratum < 0) & ~np.isnan(index)).any():
            found, row = bound.labels["strata"], unseen.argmax()
            raise InputError(
                f"Row {row} is in the stratum {plain_keys(found.keys)[found.codes[row]]!r}, which "
                "the fit did not have, so it has no baseline hazard."
            )
        return stratum, index

    def working_rows(self, bound: Bound, rows: Array) -> Floats:
        """The gradients of some rows' indices."""
        sample = replace(bound.block, fields={}, length=len(rows), order=rows)
        return working_columns(self.record, self.spec, sample).T

    def log_hazard(
        self, stratum: Array, after: Floats, until: Floats, index: Floats, gradient: Floats
    ) -> tuple[Floats, Floats]:
        """The log cumulative hazard and its error, for arrays with one entry for each point."""
        found = accumulator(self.baseline, True)(stratum, after, until, index)
        return found.log_hazard, self._error(found.variance, gradient - found.mean)

    def _error(self, variance: Floats, gradient: Floats) -> Floats:
        gradient[:, 0] = 0
        spread = working_covariance(self.record, self.spec).standard_errors(np.nan_to_num(gradient))
        return np.sqrt(np.abs(variance) + spread**2)

    def _hazards(self, bound: Bound, level: float) -> Callable[[Array, Floats, Floats], Hazard]:
        """A function of some rows and two times for each, which gives the hazards between them."""
        (stratum, index), between = self.rows(bound), accumulator(self.baseline, True)
        size = _CHUNK_VALUES // self.baseline.mean.shape[1]

        def hazards(row: Array, after: Floats, until: Floats) -> Hazard:
            log, se = np.full((2, len(row)), np.nan)
            known = np.flatnonzero(~np.isnan(index[row] + after + until))
            for own in (known[first : first + size] for first in range(0, len(known), size)):
                found = between(stratum[row[own]], after[own], until[own], index[row[own]])
                gradient = self.working_rows(bound, row[own]) - found.mean
                log[own], se[own] = found.log_hazard, self._error(found.variance, gradient)
            with np.errstate(over="ignore"):
                return on_log_scale(np.exp(log), se, level)

        return hazards

    def cumulative_hazard(self, points: Points, level: float) -> Hazard:
        """Its interval is made on the scale of its log."""
        row, until, after = points.flat()
        found = self._hazards(points.bound, level)(row, after, until)
        last = self.baseline.follow_up[self.strata(points.bound)[row]]
        if (late := (self.baseline.rounded(until) > last) & ~np.isnan(found.value)).any():
            warn(
                f"The time {until[late][0]:g} is past the last that was observed, "
                f"{last[late][0]:g}. A Cox model knows no hazard from there on, so the curve stays "
                "flat, and overstates the survival.",
                FastmlWarning,
            )
        return Hazard._make(part.reshape(points.shape) for part in found)

    def quantiles(self, points: Points, level: float) -> Floats:
        """By bisection, the times at which the cumulative hazard and its limits reach a share's."""
        row, share, _ = points.flat()
        hazards, stratum = self._hazards(points.bound, level), self.strata(points.bound)[row]
        first, stop = (np.searchsorted(self.baseline.stratum, stratum, side) for side in _SIDES)
        times, found = np.r_[self.baseline.time, np.nan], []
        for part in ("value", "upper", "lower"):
            low, high = first, stop
            while (low < high).any():
                middle = (low + high) // 2
                hazard = getattr(hazards(row, 0 * share, times[middle]), part)
                reached = (hazard >= -np.log1p(-share)) | (low == high)
                low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
            found.append(np.where(low < stop, times[low], np.nan))
        return np.reshape(found, (3, *points.shape))

    def at_bounds(self, spells: Observed) -> tuple[Floats, Floats]:
        """A spell that ended at a tied time gets only its share of Efron's jump there."""
        baseline, (stratum, index) = self.baseline, self.rows(spells.bound)
        own = np.flatnonzero(~np.isnan(index + spells.lower))
        stratum, time, ended = stratum[own], spells.lower[own], spells.upper[own] < np.inf
        found = accumulator(baseline, False)(stratum, spells.entry[own], time, index[own])
        jump = baseline.position(stratum, time) - 1
        tied = (
            ended
            & (baseline.stratum[jump] == stratum)
            & (baseline.time[jump] == baseline.rounded(time))
        )
        with np.errstate(over="ignore", invalid="ignore"):
            spared = np.exp(baseline.log_jump[jump] + index[own]) * (1 - baseline.own_share[jump])
            hazard = np.full(len(index), np.nan)
            hazard[own] = np.exp(found.log_hazard) - np.where(tied, spared, 0)
        return hazard, np.where(spells.upper == np.inf, np.inf, hazard)

    def mean_survival(
        self, bound: Bound, rows: Array, weights: Floats, times: Floats
    ) -> tuple[Floats, Floats]:
        stratum, index = (each[rows] for each in self.rows(bound))
        strata, which = np.unique(stratum, return_inverse=True)
        between, working = accumulator(self.baseline, True), self.working_rows(bound, rows)
        values, variances, gradients, zeros = [], [], [], np.zeros(len(strata))
        for time in times:
            found = between(strata, zeros, zeros + time, zeros)
            log = found.log_hazard[which] + index
            with np.errstate(over="ignore"):
                survival, fall = np.exp(-np.exp(log)), weights * np.exp(log - np.exp(log))
            by_stratum = np.bincount(which, fall)
            values.append(weights @ survival)
            variances.append(by_stratum**2 @ np.nan_to_num(found.variance))
            gradients.append(fall @ working - by_stratum @ np.nan_to_num(found.mean))
        return np.array(values), self._error(np.array(variances), np.array(gradients))
