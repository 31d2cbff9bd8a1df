"""Binary, count and positive outcomes."""

from collections.abc import Mapping
from functools import partial
from math import log

import numpy as np

from .._kernels.families.binary import Binary
from .._kernels.families.loglink import Gamma, NegativeBinomial, Poisson
from .._types import Floats
from ..errors import ConvergenceError, FastmlError
from .family import MAIN, Family, Index, Setup
from .means import exp_mean, probability

# A start needs no more accuracy than this, in units of the index.
_ROUGH = 0.1


def runs_off(reason: str, running: Mapping[str, int]) -> FastmlError:
    return ConvergenceError(f"No maximum exists at finite parameters: {reason}")


def _binary(title: str, law: str, median: float, stretch: float) -> Family:
    return Family(title, Binary(law, median, stretch), {"mean": partial(probability, law)})


def _negbin_start(setup: Setup) -> Floats:
    """Rough slopes at a moderate alpha. Far from them, the likelihood is not concave in alpha."""
    theta = setup.with_constants(np.log(np.clip(setup.variance / 2, 0.5, 2)))
    return setup.climb(theta, np.arange(theta.shape[1]) < setup.slices[0].stop, _ROUGH)[0]


def _gamma_start(setup: Setup) -> Floats:
    """The shape at which log y has about this variance."""
    return setup.with_constants(np.log(1 / setup.variance + 1 / np.sqrt(setup.variance + 4)))


LOGIT = _binary("Logit", "logistic", 0, 4.6)
PROBIT = _binary("Probit", "normal", 0, 2.8)
CLOGLOG = _binary("Complementary log-log", "extreme", log(log(2)), 3)
POISSON = Family("Poisson", Poisson(), {"mean": exp_mean}, pseudo=True)
NEGBIN = Family(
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
)
GAMMA = Family(
    "Gamma",
    Gamma(),
    {"mean": exp_mean},
    indices=(Index(regressors=MAIN), Index("log_shape")),
    start=_gamma_start,
    explain=partial(
        runs_off, "the shape goes to infinity, because the regressors fit the outcomes exactly."
    ),
    has_spread=True,
)
