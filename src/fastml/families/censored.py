"""Location-scale models: durations on the log scale, and the tobit."""

from dataclasses import replace
from functools import partial
from math import log, pi, sqrt
from typing import Any

import numpy as np

from .._kernels.families.censored import Censored
from .._types import Floats
from ..errors import InputError
from .family import MAIN, Family, Index, Setup
from .glm import runs_off
from .means import RowOptions, Smooth, exp_mean, identity


def log_moment(law: str, order: int, log_scale: Any) -> tuple[Any, Any, Any]:
    """log E exp(order sigma e) for the law's error e, and its two derivatives in log sigma."""
    from scipy.special import digamma, gammaln, polygamma

    s = order * np.exp(log_scale)
    if law == "normal":
        return s * s / 2, s * s, 2 * s * s
    if law == "extreme":
        slope = s * digamma(1 + s)
        return gammaln(1 + s), slope, slope + s * s * polygamma(1, 1 + s)
    angle = np.where(s < 1, pi * s, np.nan)
    ratio, slope = angle / np.sin(angle), 1 - angle / np.tan(angle)
    return np.where(s < 1, np.log(ratio), np.inf), slope, slope - 1 + ratio**2


def _mean_duration(law: str, index: Floats, rows: RowOptions, order: int) -> Smooth:
    level, slope, bend = log_moment(law, 1, index[1])
    with np.errstate(over="ignore"):
        mean = np.exp(index[0] + level)
    first = np.array([mean, mean * slope]) if order else None
    second = np.array([first, [mean * slope, mean * (slope**2 + bend)]]) if order > 1 else None
    return Smooth(mean, first, second)


def _censored_mean(index: Floats, rows: RowOptions, order: int) -> Smooth:
    """E min(max(index + sigma e, left), right) for a standard normal e."""
    from scipy.special import ndtr

    left, right, sigma = rows.get("left", -np.inf), rows.get("right", np.inf), np.exp(index[1])
    low, high = (left - index[0]) / sigma, (right - index[0]) / sigma
    below, above = ndtr(low), ndtr(-high)
    inside = np.where(low > 0, ndtr(-low) - above, ndtr(high) - below)
    at_low, at_high = (np.exp(-(z**2) / 2) / sqrt(2 * pi) for z in (low, high))
    low, high = (np.nan_to_num(z, posinf=0, neginf=0) for z in (low, high))
    m0, m1, m2 = (low**power * at_low - high**power * at_high for power in range(3))
    limits = np.nan_to_num(left, neginf=0) * below + np.nan_to_num(right, posinf=0) * above
    return Smooth(
        limits + index[0] * inside + sigma * m0,
        np.array([inside, sigma * m0]) if order else None,
        np.array([[m0 / sigma, m1], [m1, sigma * (m0 + m2)]]) if order > 1 else None,
    )


def _scale_start(spread: float, setup: Setup) -> Floats:
    """``spread`` is the standard deviation of the law's error."""
    return setup.with_constants(0.5 * np.log(setup.variance) - log(spread))


_scale_runs_off = partial(
    runs_off,
    "the scale goes to 0 or to infinity. Either the regressors fit or order the outcomes "
    "exactly, or the outcomes say nothing of their spread.",
)


def _duration(title: str, law: str, spread: float, contains: tuple[str, ...] = ()) -> Family:
    return Family(
        f"{title} duration",
        Censored(law, True, True),
        {"mean": partial(_mean_duration, law)},
        indices=(Index(regressors=MAIN), Index("log_scale")),
        start=partial(_scale_start, spread),
        explain=_scale_runs_off,
        law=law,
        has_spread=True,
        contains=contains,
    )


class Rate:
    """The exponential model's one parameter as the hazard, exp(-intercept)."""

    def names(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return ("rate",)

    def reported(self, coefficients: Floats) -> tuple[Floats, Floats]:
        rate = np.exp(-coefficients)
        return rate, -rate[:, :, None]

    def coefficients(self, reported: Floats) -> Floats:
        if not (reported > 0).all():
            raise InputError("The parameter must be a positive rate.")
        return -np.log(reported)

    def bend(self, reported: Floats, score: Floats) -> Floats:
        return (score / reported**2)[:, :, None]


TOBIT = Family(
    "Tobit",
    Censored("normal", False, True),
    {"mean": identity, "observed": _censored_mean},
    indices=(Index("", MAIN, "response"), Index("log_scale", None, "log response")),
    start=partial(_scale_start, 1.0),
    explain=_scale_runs_off,
    law="normal",
    has_spread=True,
)
DURATIONS = {
    "exponential": Family(
        "Exponential duration", Censored("extreme", True, False), {"mean": exp_mean}, law="extreme"
    ),
    "weibull": _duration("Weibull", "extreme", pi / sqrt(6), ("Exponential duration",)),
    "lognormal": _duration("Log-normal", "normal", 1.0),
    "loglogistic": _duration("Log-logistic", "logistic", pi / sqrt(3)),
}
CONSTANT_HAZARD = replace(DURATIONS["exponential"], report=Rate())
