"""The likelihoods: each one's kernel, extra parameter, start and mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import log, pi, sqrt
from typing import Any

import numpy as np

from .._kernels.families.binary import Binary
from .._kernels.families.censored import Censored
from .._kernels.families.family import Family as Kernel
from .._kernels.families.laws import log_curve
from .._kernels.families.loglink import Gamma, NegativeBinomial, Poisson
from .._types import Floats

# A function of the index and the extra parameter: its value, and its derivatives in those two.
Smooth = tuple[Floats, Floats, Any]
Mean = Callable[[Floats, float], Smooth]


@dataclass(frozen=True)
class Family:
    """``start`` gives the extra parameter from the residual variance of the kernel's working
    response. ``runs_off`` says what it means when that parameter has no finite maximum."""

    title: str
    kernel: Kernel
    mean: Mean
    extra: str | None = None
    start: Callable[[Floats], Floats] | None = None
    runs_off: str = ""
    law: str | None = None  # of a location-scale model's error
    standardized: bool = False  # whether the kernel works on the shifted and scaled response
    pseudo: bool = False  # whether non-integer outcomes make it a pseudo-likelihood
    checked: bool = False  # whether its derivatives are the user's, and so need checking
    contains: tuple[str, ...] = ()  # the families that are special cases of it


def identity_mean(index: Floats, extra: float) -> Smooth:
    return index, np.broadcast_to(1.0, np.shape(index)), 0.0


def _exp_mean(index: Floats, extra: float) -> Smooth:
    with np.errstate(over="ignore"):
        mean = np.exp(index)
    return mean, mean, 0.0


def _probability(law: str, index: Floats, extra: float) -> Smooth:
    value, slope, _ = log_curve(law, "lower", index)
    probability = np.exp(value)
    slope *= probability
    return probability, slope, 0.0


def log_moment(law: str, order: int, extra: float) -> tuple[float, float]:
    """log E exp(order sigma e) for the law's error e, and its derivative in log sigma."""
    from scipy.special import digamma, gammaln

    s = order * float(np.exp(extra))
    if law == "normal":
        return s * s / 2, s * s
    if law == "extreme":
        return float(gammaln(1 + s)), s * float(digamma(1 + s))
    if s >= 1:
        return np.inf, np.nan
    return log(pi * s / np.sin(pi * s)), 1 - pi * s / np.tan(pi * s)


def _mean_duration(law: str, index: Floats, extra: float) -> Smooth:
    level, slope = log_moment(law, 1, extra)
    mean = _exp_mean(index + level, extra)[0]
    return mean, mean, mean * slope


def _log_scale(spread: float, variance: Floats) -> Floats:
    return 0.5 * np.log(variance) - log(spread)


def _log_alpha(variance: Floats) -> Floats:
    return np.log(np.clip(variance / 2, 0.05, 2))


def _log_shape(variance: Floats) -> Floats:
    return np.log(1 / variance + 1 / np.sqrt(variance + 4))


def _binary(title: str, law: str, median: float, stretch: float) -> Family:
    return Family(title, Binary(law, median, stretch), partial(_probability, law))


_SCALE_RUNS_OFF = (
    "the scale goes to 0 or to infinity. Either the regressors fit or order the outcomes "
    "exactly, or the outcomes say nothing of their spread."
)


def _duration(title: str, law: str, spread: float, contains: tuple[str, ...] = ()) -> Family:
    return Family(
        f"{title} duration",
        Censored(law, True, True),
        partial(_mean_duration, law),
        "log_scale",
        partial(_log_scale, spread),
        _SCALE_RUNS_OFF,
        law,
        contains=contains,
    )


LEAST_SQUARES = Family("Least squares", Kernel(), identity_mean, standardized=True)
LOGIT = _binary("Logit", "logistic", 0, 4.6)
PROBIT = _binary("Probit", "normal", 0, 2.8)
CLOGLOG = _binary("Complementary log-log", "extreme", log(log(2)), 3)
POISSON = Family("Poisson", Poisson(), _exp_mean, pseudo=True)
NEGBIN = Family(
    "Negative binomial",
    NegativeBinomial(),
    _exp_mean,
    "log_alpha",
    _log_alpha,
    "alpha goes to 0, because the counts show no overdispersion. Use fastml.poisson.",
    contains=("Poisson",),
)
GAMMA = Family(
    "Gamma",
    Gamma(),
    _exp_mean,
    "log_shape",
    _log_shape,
    "the shape goes to infinity, because the regressors fit the outcomes exactly.",
)
TOBIT = Family(
    "Tobit",
    Censored("normal", False, True),
    identity_mean,
    "log_scale",
    partial(_log_scale, 1.0),
    _SCALE_RUNS_OFF,
    "normal",
    standardized=True,
)
DURATIONS = {
    "exponential": Family(
        "Exponential duration", Censored("extreme", True, False), _exp_mean, law="extreme"
    ),
    "weibull": _duration("Weibull", "extreme", pi / sqrt(6), ("Exponential duration",)),
    "lognormal": _duration("Log-normal", "normal", 1.0),
    "loglogistic": _duration("Log-logistic", "logistic", pi / sqrt(3)),
}
