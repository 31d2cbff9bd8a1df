"""Least squares and maximum likelihood: fast, and right or refused."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._kernels.tiles.isa import active as instruction_set
from .analysis.anderson_rubin import AndersonRubin
from .analysis.distributions import Test
from .analysis.estimate import Estimate
from .analysis.goodness import GoodnessOfFit
from .covariance.clusters import Cluster
from .covariance.serial import HAC
from .covariance.timed import DriscollKraay
from .errors import (
    CollinearityWarning,
    ConvergenceError,
    CovarianceWarning,
    FastmlError,
    FastmlWarning,
    IdentificationError,
    InputError,
    SeparationError,
)
from .estimators import revision as _revision  # noqa: F401  (it registers what with_vcov does)
from .estimators.choices import mlogit, ologit, oprobit
from .estimators.clogit import clogit
from .estimators.comparison import f_test, lr_test, score_test
from .estimators.cox import cox
from .estimators.custom import mle
from .estimators.diagnostics import (
    breusch_godfrey,
    breusch_pagan,
    durbin_watson,
    jarque_bera,
    reset,
    vif,
    white,
)
from .estimators.duration import duration, exponential
from .estimators.evaluation import Derivatives, evaluate
from .estimators.glm import cloglog, gamma, logit, negbin, poisson, probit, tweedie
from .estimators.instrumental import iv
from .estimators.linear import normal, ols
from .estimators.loading import load
from .estimators.newton import newton
from .estimators.proportional_hazards import proportional_hazards
from .estimators.selection import heckman
from .estimators.single_index import single_index
from .estimators.tobit import tobit
from .results.batch import Batch
from .results.bootstrap import Bootstrap
from .results.conditional import ConditionalFit
from .results.cox import CoxFit
from .results.duration import DurationFit
from .results.fit import Fit
from .results.glm import ChoiceFit, GlmFit, HeckmanFit
from .results.instrumental import IVFit
from .results.likelihood import CustomFit, LikelihoodFit, NewtonFit
from .results.linear import LinearFit
from .results.outcomes import Outcomes
from .results.simulation import Simulation
from .results.tables import table
from .results.tobit import TobitFit
from .results.wild import WildBootstrap
from .studies.bootstrap import bootstrap
from .studies.many import fit_by, fit_many
from .studies.simulation import simulate
from .studies.wild import wild_bootstrap

__version__ = "0.2.0"

__all__ = [
    "HAC",
    "AndersonRubin",
    "Batch",
    "Bootstrap",
    "ChoiceFit",
    "Cluster",
    "CollinearityWarning",
    "ConditionalFit",
    "ConvergenceError",
    "CovarianceWarning",
    "CoxFit",
    "CustomFit",
    "Derivatives",
    "DriscollKraay",
    "DurationFit",
    "Estimate",
    "FastmlError",
    "FastmlWarning",
    "Fit",
    "GlmFit",
    "GoodnessOfFit",
    "HeckmanFit",
    "IVFit",
    "IdentificationError",
    "InputError",
    "LikelihoodFit",
    "LinearFit",
    "NewtonFit",
    "Outcomes",
    "SeparationError",
    "Simulation",
    "Test",
    "TobitFit",
    "WildBootstrap",
    "bootstrap",
    "breusch_godfrey",
    "breusch_pagan",
    "clogit",
    "cloglog",
    "cox",
    "duration",
    "durbin_watson",
    "evaluate",
    "exponential",
    "f_test",
    "fit_by",
    "fit_many",
    "gamma",
    "heckman",
    "instruction_set",
    "iv",
    "jarque_bera",
    "load",
    "logit",
    "lr_test",
    "mle",
    "mlogit",
    "negbin",
    "newton",
    "normal",
    "ologit",
    "ols",
    "oprobit",
    "poisson",
    "probit",
    "proportional_hazards",
    "reset",
    "score_test",
    "simulate",
    "single_index",
    "table",
    "tobit",
    "tweedie",
    "vif",
    "white",
    "wild_bootstrap",
]

if not _TYPE_CHECKING:  # a type checker should report an unknown name itself

    def __getattr__(name: str) -> object:
        from .habits import unknown_function

        raise unknown_function(name, __all__)
