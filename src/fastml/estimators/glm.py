"""Binary, count and positive outcomes."""

from typing import Any, Unpack

from ..families import glm
from ..results.likelihood import LikelihoodFit
from .likelihood import model_of
from .options import LikelihoodOptions
from .pipeline import estimator
from .plan import Plan, make_plan

_LOGIT = model_of("logit", glm.LOGIT, LikelihoodFit)
_PROBIT = model_of("probit", glm.PROBIT, LikelihoodFit)
_CLOGLOG = model_of("cloglog", glm.CLOGLOG, LikelihoodFit)
_POISSON = model_of("poisson", glm.POISSON, LikelihoodFit)
_NEGBIN = model_of("negbin", glm.NEGBIN, LikelihoodFit)
_GAMMA = model_of("gamma", glm.GAMMA, LikelihoodFit)


@estimator
def logit(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> Plan[LikelihoodFit]:
    """A 0/1 outcome with P(y = 1) = 1 / (1 + exp(-index)).

    Parameters
    ----------
    y, X
        A formula and its data, or a response and a matrix.
    **options
        As for ``ols``, but ``weights`` are sampling weights and make HC0 the default covariance.
        ``start``, ``tol`` and ``max_iter`` steer the search.

    Raises
    ------
    SeparationError
        If no maximum exists.

    Examples
    --------
    >>> fm.logit("inlf ~ educ + kidslt6", mroz).params.round(3)
    array([-2.054,  0.21 , -1.01 ])
    """
    return make_plan(_LOGIT, y, X, options)


@estimator
def probit(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> Plan[LikelihoodFit]:
    """A 0/1 outcome with P(y = 1) = Phi(index). The arguments are those of ``logit``.

    Examples
    --------
    >>> round(fm.probit("inlf ~ educ + kidslt6", mroz)["educ"].estimate, 3)
    0.129
    """
    return make_plan(_PROBIT, y, X, options)


@estimator
def cloglog(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> Plan[LikelihoodFit]:
    """A 0/1 outcome with P(y = 1) = 1 - exp(-exp(index)). The arguments are those of ``logit``.

    Examples
    --------
    >>> fm.cloglog("inlf ~ educ + kidslt6", mroz).nobs
    753
    """
    return make_plan(_CLOGLOG, y, X, options)


@estimator
def poisson(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> Plan[LikelihoodFit]:
    """A non-negative outcome with mean exp(index). The arguments are those of ``logit``.

    If some outcome is not a whole number, this is a pseudo-likelihood and HC0 is the default.

    Examples
    --------
    >>> fm.poisson("numdep ~ educ", wages).vcov_type, fm.poisson("wage ~ educ", wages).vcov_type
    ('classical', 'HC0')
    """
    return make_plan(_POISSON, y, X, options)


@estimator
def negbin(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> Plan[LikelihoodFit]:
    """Counts with mean mu = exp(index) and variance mu + alpha mu^2. Arguments as for ``logit``.

    Examples
    --------
    >>> fm.negbin("numdep ~ educ", wages).names
    ('Intercept', 'educ', 'log_alpha')
    """
    return make_plan(_NEGBIN, y, X, options)


@estimator
def gamma(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> Plan[LikelihoodFit]:
    """A gamma outcome with mean exp(index). The arguments are those of ``logit``.

    Examples
    --------
    >>> fm.gamma("wage ~ educ", wages).names
    ('Intercept', 'educ', 'log_shape')
    """
    return make_plan(_GAMMA, y, X, options)
