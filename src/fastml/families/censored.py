"""Location-scale models: durations on the log scale, and the tobit."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import log, pi, sqrt

import numpy as np

from .._kernels.families.censored import Censored
from .._types import Floats
from ..errors import ConvergenceError, InputError, listing
from .family import MAIN, Family, Index, Setup
from .lifetimes import Lifetime
from .limits import censored_mean, truncated_mean, uncensored_probability
from .means import identity

# The standard deviation of each law's error.
_SPREADS = {"extreme": pi / sqrt(6), "normal": 1.0, "logistic": pi / sqrt(3)}
# A frailty's search starts at a variance of 1/2, among those that are found in practice.
_LOG_FRAILTY_START = log(0.5)
_ROUGH = 0.03  # the tolerance of a search that is only for a start


def _log_scale(law: str, setup: Setup) -> Floats:
    return np.log(np.sqrt(setup.variance) / setup.response_scale / _SPREADS[law])


def _tobit_start(setup: Setup) -> Floats:
    return setup.with_constants(_log_scale("normal", setup))


def _start(lifetime: Lifetime, setup: Setup) -> Floats:
    constants = [_log_scale(lifetime.law, setup)] * lifetime.free_scale
    theta = setup.with_constants(*constants, *[_LOG_FRAILTY_START] * lifetime.frailty)
    # Least squares of the log times is too low by the error's mean, and by what censoring cuts off.
    # For a constant hazard, censored at a constant rate, that is the log of the share that ended.
    rows, lasted = np.maximum(setup.tally["nobs"], 1), setup.tally["right_censored"]
    shortfall = np.log(rows / np.maximum(rows - lasted, 1))
    shortfall += np.euler_gamma * (lifetime.law == "extreme")
    theta[:, 0] += shortfall * np.sqrt(setup.variance) / _SPREADS["extreme"]
    if not lifetime.frailty:
        return theta
    # Far from the maximum, the frailty would run off to make up for the other parameters.
    return setup.climb(theta, np.arange(theta.shape[1]) < setup.slices[-1].start, _ROUGH)[0]


def _explain(running: Mapping[str, int]) -> ConvergenceError:
    """Why there is no maximum, from the parameters that run off and their directions."""
    scales = [name for name in running if name.startswith("log_scale:")]
    if running.get("log_frailty", 0) < 0:
        cause = (
            "the frailty's variance goes to 0, because the spells differ no more than the model "
            "without one allows. Leave out frailty=."
        )
    elif "log_frailty" in running:
        cause = (
            "the frailty's variance goes to infinity, so that the spells would start to end "
            "abruptly and then have a Pareto tail. Leave out frailty=, or try another dist."
        )
    elif scales:
        cause = (
            f"along {listing(scales)}, the scale of some rows goes to 0 or to infinity. Either the "
            "regressors fit those rows exactly, or their outcomes say nothing of their spread. "
            "Merge rare levels, or leave those terms out of scale=."
        )
    else:
        cause = (
            "the scale goes to 0 or to infinity. Either the regressors fit or order the outcomes "
            "exactly, or the outcomes say nothing of their spread."
        )
    return ConvergenceError(f"No maximum exists: {cause}")


def _duration(
    dist: str, name: str, lifetime: Lifetime, special_cases: tuple[str, ...] = ()
) -> Family:
    title, frail = "{} duration".format, "{} duration with gamma frailty".format
    indices = [Index(regressors=MAIN)]
    indices += [Index("log_scale", "scale")] * lifetime.free_scale
    indices += [Index("log_frailty")] * lifetime.frailty
    contains = [*map(title, special_cases)]
    if lifetime.frailty:
        contains += [title(name), *map(frail, special_cases)]
    return Family(
        frail(name) if lifetime.frailty else title(name),
        Censored(lifetime.law, True, lifetime.free_scale, lifetime.frailty),
        {"mean": lifetime.mean, "median": lifetime.median},
        indices=tuple(indices),
        start=partial(_start, lifetime) if len(indices) > 1 else None,
        explain=_explain if len(indices) > 1 else None,
        law=lifetime.law,
        has_spread=lifetime.free_scale,
        contains=tuple(contains),
        origin=("duration", dist, lifetime.frailty),
        boundary="log_frailty" if lifetime.frailty else None,
    )


def _durations(frailty: bool) -> dict[str, Family]:
    return {
        "exponential": _duration("exponential", "Exponential", Lifetime("extreme", False, frailty)),
        "weibull": _duration(
            "weibull", "Weibull", Lifetime("extreme", True, frailty), ("Exponential",)
        ),
        "lognormal": _duration("lognormal", "Log-normal", Lifetime("normal", True, frailty)),
        "loglogistic": _duration(
            "loglogistic", "Log-logistic", Lifetime("logistic", True, frailty)
        ),
    }


def lifetime_of(family: Family) -> Lifetime:
    names = [index.name for index in family.indices]
    return Lifetime(str(family.law), "log_scale" in names, "log_frailty" in names)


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
    {
        "mean": identity,
        "observed": censored_mean,
        "probability": uncensored_probability,
        "truncated": truncated_mean,
    },
    indices=(Index("", MAIN, "response"), Index("log_scale", "scale")),
    start=_tobit_start,
    explain=_explain,
    law="normal",
    has_spread=True,
    origin=("tobit",),
)
DURATIONS, FRAIL_DURATIONS = _durations(frailty=False), _durations(frailty=True)
CONSTANT_HAZARD = replace(DURATIONS["exponential"], report=Rate(), origin=("constant hazard",))
