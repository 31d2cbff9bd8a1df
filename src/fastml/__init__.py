"""Least squares and maximum likelihood: fast, and right or refused."""

from ._kernels.isa import active as instruction_set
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
from .inference.distributions import Test
from .inference.kinds import HAC, Cluster
from .models.bootstrap import bootstrap
from .models.comparison import f_test, lr_test, score_test
from .models.custom import mle
from .models.diagnostics import (
    breusch_godfrey,
    breusch_pagan,
    durbin_watson,
    jarque_bera,
    reset,
    vif,
    white,
)
from .models.duration import duration, exponential
from .models.evaluation import Derivatives, evaluate
from .models.glm import cloglog, gamma, logit, negbin, poisson, probit, tobit
from .models.instrumental import iv
from .models.linear import normal, ols
from .models.many import fit_by, fit_many
from .models.simulation import simulate
from .models.single_index import single_index
from .models.wild import wild_bootstrap
from .results.batch import Batch
from .results.bootstrap import Bootstrap, WildBootstrap
from .results.duration import DurationFit
from .results.estimate import Estimate
from .results.fit import Fit
from .results.likelihood import CustomFit, LikelihoodFit, TobitFit
from .results.linear import IVFit, LinearFit
from .results.simulation import Simulation
from .results.tables import table

__version__ = "0.1.0"

__all__ = [
    "HAC",
    "Batch",
    "Bootstrap",
    "Cluster",
    "CollinearityWarning",
    "ConvergenceError",
    "CovarianceWarning",
    "CustomFit",
    "Derivatives",
    "DurationFit",
    "Estimate",
    "FastmlError",
    "FastmlWarning",
    "Fit",
    "IVFit",
    "IdentificationError",
    "InputError",
    "LikelihoodFit",
    "LinearFit",
    "SeparationError",
    "Simulation",
    "Test",
    "TobitFit",
    "WildBootstrap",
    "bootstrap",
    "breusch_godfrey",
    "breusch_pagan",
    "cloglog",
    "duration",
    "durbin_watson",
    "evaluate",
    "exponential",
    "f_test",
    "fit_by",
    "fit_many",
    "gamma",
    "instruction_set",
    "iv",
    "jarque_bera",
    "logit",
    "lr_test",
    "mle",
    "negbin",
    "normal",
    "ols",
    "poisson",
    "probit",
    "reset",
    "score_test",
    "simulate",
    "single_index",
    "table",
    "tobit",
    "vif",
    "white",
    "wild_bootstrap",
]
