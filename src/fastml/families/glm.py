"""Binary, count and positive outcomes."""

from collections.abc import Mapping
from functools import cache, lru_cache, partial
from math import log

import numpy as np

from .._kernels.families.binary import Binary, Binomial
from .._kernels.families.loglink import Gamma, NegativeBinomial, Poisson
from .._kernels.families.tweedie import Tweedie
from .._types import Floats
from ..errors import ConvergenceError, FastmlError
from . import deviance
from .deviance import Glm
from .family import MAIN, Index, Setup
from .means import exp_mean, probability

# A start needs no more accuracy than this, in units of the index.
ROUGH = 0.1
# Each law's model, its median, and the stretch with which 0 and 1 give a good least-squares start.
_LINKS = {
    "logistic": ("Logit", 0.0, 4.6),
    "normal": ("Probit", 0.0, 2.8),
    "extreme": ("Complementary log-log", log(log(2)), 3.0),
}


def runs_off(reason: str, running: Mapping[str, int]) -> FastmlError:
    return ConvergenceError(f"No maximum exists at finite parameters: {reason}")


@cache
def binomial(law: str, has_trials: bool) -> Glm:
    title, median, stretch = _LINKS[law]
    return Glm(
        title,
        (Binomial if has_trials else Binary)(law, median, stretch),
        {"mean": partial(probability, law)},
        pseudo=True,
        origin=("binomial", law, has_trials),
        moments=partial(deviance.binomial_moments, law),
        unit_deviance=partial(deviance.binomial_deviance, law),
        baseline=deviance.binomial_baseline,
        odds=(0,) if law == "logistic" else (),
        rates=(0,) if law == "extreme" else (),
    )


def _null_level(sums: Floats) -> Floats:
    """exp of the constant that fits best with no slopes, or 1 if every outcome is zero."""
    return np.divide(sums[:, 1], sums[:, 2], np.ones(len(sums)), where=sums[:, 1] > 0)


def _tweedie_start(setup: Setup) -> Floats:
    """The least-squares slopes, about that constant."""
    theta = setup.theta.copy()
    theta[:, 0] = np.log(_null_level(setup.sums))
    return theta


def _tweedie_information(power: float, sums: Floats) -> Floats:
    """The mean of mu^(2 - power) at that constant."""
    offsets = np.divide(sums[:, 2], sums[:, 0], np.ones(len(sums)), where=sums[:, 0] > 0)
    return offsets * _null_level(sums) ** (2 - power)


@lru_cache(32)
def tweedie(power: float) -> Glm:
    return Glm(
        f"Tweedie (power {power:.12g})",
        Tweedie(power),
        {"mean": exp_mean},
        start=_tweedie_start,
        row_information=partial(_tweedie_information, power),
        pseudo=True,
        origin=("tweedie", power),
        moments=partial(deviance.power_moments, power),
        unit_deviance=partial(deviance.power_deviance, power),
        baseline=partial(deviance.tweedie_baseline, power),
        continuous=True,
        rates=(0,),
    )


def _negbin_start(setup: Setup) -> Floats:
    """Rough slopes at a moderate alpha. Far from them, the likelihood is not concave in alpha."""
    theta = setup.with_constants(np.log(np.clip(setup.variance / 2, 0.5, 2)))
    return setup.climb(theta, np.arange(theta.shape[1]) < setup.slices[0].stop, ROUGH)[0]


def _gamma_start(setup: Setup) -> Floats:
    """The shape at which log y has about this variance."""
    return setup.with_constants(np.log(1 / setup.variance + 1 / np.sqrt(setup.variance + 4)))


LOGIT, PROBIT, CLOGLOG = (binomial(law, False) for law in _LINKS)
POISSON = Glm(
    "Poisson",
    Poisson(),
    {"mean": exp_mean},
    pseudo=True,
    origin=("poisson",),
    moments=partial(deviance.power_moments, 1),
    unit_deviance=partial(deviance.power_deviance, 1),
    baseline=deviance.poisson_baseline,
    rates=(0,),
)
NEGBIN = Glm(
    "Negative binomial",
    NegativeBinomial(),
    {"mean": exp_mean},
    indices=(Index(regressors=MAIN), Index("log_alpha")),
    start=_negbin_start,
    explain=partial(
        runs_off, "alpha goes to 0, because the counts show no overdispersion. Use fastml.poisson."
    ),
    has_spread=True,
    contains=("Poisson",),
    boundary="log_alpha",
    origin=("negbin",),
    moments=deviance.negbin_moments,
    unit_deviance=deviance.negbin_deviance,
    rates=(0,),
)
GAMMA = Glm(
    "Gamma",
    Gamma(),
    {"mean": exp_mean},
    indices=(Index(regressors=MAIN), Index("log_shape")),
    start=_gamma_start,
    explain=partial(
        runs_off, "the shape goes to infinity, because the regressors fit the outcomes exactly."
    ),
    has_spread=True,
    origin=("gamma",),
    moments=partial(deviance.power_moments, 2),
    unit_deviance=partial(deviance.power_deviance, 2),
    baseline=deviance.gamma_baseline,
    continuous=True,
    rates=(0,),
)
