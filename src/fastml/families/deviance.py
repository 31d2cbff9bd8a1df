"""The variances and deviances of generalised linear models, and their fits with a constant only."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log, pi
from typing import Any, NamedTuple

import numpy as np

from .._types import Floats
from .family import Family
from .means import RowOptions, tail


class Moments(NamedTuple):
    """Of each row's outcome. The variance leaves out a dispersion that only multiplies it."""

    mean: Floats
    variance: Floats


class Baseline(NamedTuple):
    """What a fit is measured against. None where the first pass's sums do not give it."""

    deviance: float | None = None
    null_deviance: float | None = None
    null_loglik: float | None = None


class Summary(NamedTuple):
    """What a fit keeps of its outcomes: the kernel's sums, and its last parameter if extra."""

    sums: Floats
    loglik: float
    extra: float
    has_offset: bool


@dataclass(frozen=True, eq=False)
class Glm(Family):
    """A family that says how its outcomes vary about their means.

    ``moments`` and ``unit_deviance`` take the indices and the row options, the response among
    them. ``odds`` and ``rates`` number the indices that are log odds, or log rates.
    """

    moments: Callable[[Floats, RowOptions], Moments] | None = None
    unit_deviance: Callable[[Floats, RowOptions], Floats] | None = None
    baseline: Callable[[Summary], Baseline] | None = None
    continuous: bool = False  # whether the log-likelihood depends on the outcome's unit
    odds: tuple[int, ...] = ()
    rates: tuple[int, ...] = ()


def _divergence(observed: Any, expected: Any) -> Floats:
    """observed log(observed / expected) - observed + expected, accurate where they are close."""
    with np.errstate(all="ignore"):
        excess = (expected - observed) / observed
        log_ratio = np.where(excess > -0.5, np.log1p(excess), np.log(expected / observed))
        return np.where(observed == 0, expected, observed * (excess - log_ratio))


def _log_shares(counts: Floats) -> float:
    """The log-likelihood of outcomes whose chances are their observed shares."""
    counts = counts[counts > 0]
    return float(counts @ np.log(counts / counts.sum()))


def binomial_moments(law: str, index: Floats, rows: RowOptions) -> Moments:
    mean = rows.get("trials", 1.0) * tail(law, "lower", index[0])[0]
    return Moments(mean, mean * tail(law, "upper", index[0])[0])


def binomial_deviance(law: str, index: Floats, rows: RowOptions) -> Floats:
    y, trials = rows["response"], rows.get("trials", 1.0)
    successes, failures = (trials * tail(law, side, index[0])[0] for side in ("lower", "upper"))
    return 2 * (_divergence(y, successes) + _divergence(trials - y, failures))


def binomial_baseline(fit: Summary) -> Baseline:
    successes, trials, entropy, *counted = fit.sums.tolist()
    saturated = counted[0] if counted else entropy
    deviance = 2 * (saturated - fit.loglik)
    if fit.has_offset:
        return Baseline(deviance)
    shortfall = entropy - _log_shares(np.array([successes, trials - successes]))
    return Baseline(deviance, 2 * shortfall, saturated - shortfall)


def levels_baseline(fit: Summary) -> Baseline:
    if fit.has_offset:
        return Baseline(-2 * fit.loglik)
    null = _log_shares(fit.sums)
    return Baseline(-2 * fit.loglik, -2 * null, null)


def power_moments(power: float, index: Floats, rows: RowOptions) -> Moments:
    return Moments(np.exp(index[0]), np.exp(power * index[0]))


def power_deviance(power: float, index: Floats, rows: RowOptions) -> Floats:
    """Of a variance that is a power of the mean: 1 for the Poisson and 2 for the gamma."""
    y = rows["response"]
    with np.errstate(all="ignore"):
        gap = index[0] - np.log(y)
        low, high = (np.expm1(a * gap) / a if a else gap for a in (1 - power, 2 - power))
        at_zero = np.exp((2 - power) * index[0]) / np.float64(2 - power)
        return 2 * np.where(y == 0, at_zero, y ** (2 - power) * (high - low))


def _power_null_deviance(power: float, sums: Floats) -> float:
    """From the sums of ``add_power_sums`` in the log-link kernels."""
    _, observed, expected, saturated = sums[:4].tolist()
    level = observed / expected  # exp of the constant
    if power == 1:
        return 2 * (saturated - observed * log(level))
    if power == 2:
        return 2 * (saturated + expected * log(level))
    return 2 * (saturated - expected * level ** (2 - power)) / ((1 - power) * (2 - power))


def poisson_baseline(fit: Summary) -> Baseline:
    saturated, null_deviance = float(fit.sums[4]), _power_null_deviance(1, fit.sums)
    deviance = 2 * (saturated - fit.loglik)
    return Baseline(deviance, null_deviance, saturated - null_deviance / 2)


def tweedie_baseline(power: float, fit: Summary) -> Baseline:
    null_deviance = _power_null_deviance(power, fit.sums)
    return Baseline(-2 * fit.loglik, null_deviance, -null_deviance / 2)


# From this shape on, the series of log a - digamma(a) has more digits than the difference.
_LARGE_SHAPE = 1e3
# A null deviance of 0 has no finite shape, so it is taken as at least this share of the fit's.
_LEAST_NULL_SHARE = 1e-6
_ROOT_TOLERANCE = 1e-14  # for the log of the shape, which is about its rounding


def _half_mean_deviance(log_shape: float) -> float:
    """log a - digamma(a): what the shape a's score equation sets half the mean deviance to."""
    from scipy.special import digamma

    a = np.exp(log_shape)
    return float(log_shape - digamma(a) if a < _LARGE_SHAPE else (1 + 1 / (6 * a)) / (2 * a))


def _gamma_profile(log_shape: float) -> float:
    """The mean log-likelihood at a maximum with this shape, plus the mean of log y."""
    from scipy.special import gammaln

    a = np.exp(log_shape)
    if a < _LARGE_SHAPE:
        peak = a * log_shape - a - gammaln(a)
    else:
        peak = (log_shape - log(2 * pi)) / 2 - 1 / (12 * a)
    return float(peak - a * _half_mean_deviance(log_shape))


def gamma_baseline(fit: Summary) -> Baseline:
    from scipy.optimize import brentq

    rows, null_deviance = float(fit.sums[0]), _power_null_deviance(2, fit.sums)
    deviance = 2 * rows * _half_mean_deviance(fit.extra)
    target = max(null_deviance, deviance * _LEAST_NULL_SHARE) / (2 * rows)
    # 1 / (2 a) < log a - digamma(a) < 1 / a, which brackets the root.
    log_shape = brentq(
        lambda x: _half_mean_deviance(x) - target,
        -log(3 * target),
        -log(target / 2),
        xtol=_ROOT_TOLERANCE,
    )
    null_loglik = fit.loglik + rows * (_gamma_profile(log_shape) - _gamma_profile(fit.extra))
    return Baseline(deviance, null_deviance, null_loglik)


def negbin_moments(index: Floats, rows: RowOptions) -> Moments:
    mean = np.exp(index[0])
    return Moments(mean, mean * (1 + mean * np.exp(index[1])))


def negbin_deviance(index: Floats, rows: RowOptions) -> Floats:
    y, mean, size = rows["response"], np.exp(index[0]), np.exp(-index[1])
    return 2 * (_divergence(y, mean) - _divergence(y + size, mean + size))
