"""The baseline hazard of a Cox model, and its sums over intervals of time."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels.passes.risk_sets import running_means
from .._types import Array, Floats

# A hazard over an interval is a difference of two sums. Beyond this size of the earlier one, the
# difference might be wrong by 1e-9, so the interval is summed by itself.
_LARGE_HAZARD = 1e4


class Baseline(NamedTuple):
    """The hazard's jumps at the event times, in the order of ``stratum`` and then of ``time``.

    ``log_jump`` is for a row whose working columns and offset are 0. Rows that had the event then
    are exposed to ``own_share`` of it, which is less than all under Efron's ties. ``variance`` is
    that of the log jump with the coefficients held fixed, and ``mean`` is minus its gradient in
    them. ``follow_up`` is each stratum's last time, of an event or not, and ``keys`` its label.
    """

    stratum: Array
    time: Floats
    log_jump: Floats
    own_share: Floats
    variance: Floats
    mean: Floats
    follow_up: Floats
    keys: Array

    def rounded(self, time: Floats) -> Floats:
        """At the precision of the fit's times, so that 0.1 is a float32 column's 0.1."""
        with np.errstate(over="ignore"):
            return time.astype(self.time.dtype, copy=False)

    def position(self, stratum: Array, time: Floats) -> Array:
        """How many jumps come up to these times of these strata, earlier strata's included."""
        return np.searchsorted(
            _pairs(self.stratum, self.time), _pairs(stratum, self.rounded(time)), "right"
        )


class Accumulated(NamedTuple):
    """The log of a sum of jumps, with its ``variance`` and ``mean`` as ``Baseline`` has them."""

    log_hazard: Floats
    variance: Floats
    mean: Floats


def _pairs(stratum: Array, time: Floats) -> Array:
    """Complex numbers, which NumPy orders by their real parts and then by their imaginary ones."""
    pairs = np.empty(np.broadcast(stratum, time).shape, complex)
    pairs.real, pairs.imag = stratum, time
    return pairs


def _running(baseline: Baseline, jumps: slice, columns: int) -> Accumulated:
    """The sums within each stratum up to each jump, after a first entry for no jumps."""
    log_jump, stratum = baseline.log_jump[jumps].copy(), baseline.stratum[jumps]
    firsts = np.diff(stratum, prepend=-1) != 0
    means = np.ascontiguousarray(baseline.mean[jumps, :columns])
    total, mean = running_means(log_jump, means, firsts)
    squares, variance = running_means(2 * log_jump, baseline.variance[jumps, None].copy(), firsts)
    return Accumulated(
        np.r_[-np.inf, total],
        np.r_[0, np.exp(squares - 2 * total) * variance[:, 0]],
        np.vstack([np.zeros(mean.shape[1]), mean]),
    )


def accumulator(baseline: Baseline, errors: bool) -> Callable[..., Accumulated]:
    """A function of strata, two times and indices, all of one length, which gives those rows'
    hazards between the times. Their means are left empty unless ``errors`` are wanted."""
    running = _running(baseline, slice(None), baseline.mean.shape[1] if errors else 0)
    return partial(_between, baseline, _pairs(baseline.stratum, baseline.time), running)


def _between(
    baseline: Baseline,
    jumps: Array,
    running: Accumulated,
    stratum: Array,
    after: Floats,
    until: Floats,
    index: Floats,
) -> Accumulated:
    columns = running.mean.shape[1]
    origin, first, last = (
        np.searchsorted(jumps, _pairs(stratum, baseline.rounded(time)), "right")
        for time in (np.zeros(1), after, until)
    )
    start, end = (np.where(each > origin, each, 0) for each in (first, last))
    empty = last <= first
    with np.errstate(invalid="ignore", divide="ignore"):
        drop = np.where(empty, -np.inf, running.log_hazard[start] - running.log_hazard[end])
        before, rest = np.exp(drop), -np.expm1(drop)
        found = Accumulated(
            np.where(empty, -np.inf, running.log_hazard[end] + np.log(rest)),
            (running.variance[end] - before**2 * running.variance[start]) / rest**2,
            (running.mean[end] - before[:, None] * running.mean[start]) / rest[:, None],
        )
    lossy = np.flatnonzero(~empty & (running.log_hazard[start] + index > np.log(_LARGE_HAZARD)))
    lossy = lossy[np.argsort(first[lossy])]
    for own in np.split(lossy, np.flatnonzero(np.diff(first[lossy])) + 1) if len(lossy) else ():
        alone = _running(baseline, slice(first[own[0]], last[own].max()), columns)
        for part, exact in zip(found, alone, strict=True):
            part[own] = exact[last[own] - first[own]]
    return found._replace(log_hazard=found.log_hazard + index)
