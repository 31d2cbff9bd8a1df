"""Binary, count, positive and censored outcomes."""

from typing import Any, Unpack

import numpy as np

from ..families import records
from ..results.likelihood import LikelihoodFit, TobitFit
from .likelihood import model_of
from .pipeline import LikelihoodOptions, estimate

_LOGIT = model_of("logit", records.LOGIT)
_PROBIT = model_of("probit", records.PROBIT)
_CLOGLOG = model_of("cloglog", records.CLOGLOG)
_POISSON = model_of("poisson", records.POISSON)
_NEGBIN = model_of("negbin", records.NEGBIN)
_GAMMA = model_of("gamma", records.GAMMA)
_TOBIT = model_of("tobit", records.TOBIT, TobitFit)


def logit(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> LikelihoodFit:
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
    return estimate(_LOGIT, y, X, options)


def probit(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> LikelihoodFit:
    """A 0/1 outcome with P(y = 1) = Phi(index). The arguments are those of ``logit``.

    Examples
    --------
    >>> round(fm.probit("inlf ~ educ + kidslt6", mroz)["educ"].estimate, 3)
    0.129
    """
    return estimate(_PROBIT, y, X, options)


def cloglog(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> LikelihoodFit:
    """A 0/1 outcome with P(y = 1) = 1 - exp(-exp(index)). The arguments are those of ``logit``.

    Examples
    --------
    >>> fm.cloglog("inlf ~ educ + kidslt6", mroz).nobs
    753
    """
    return estimate(_CLOGLOG, y, X, options)


def poisson(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> LikelihoodFit:
    """A non-negative outcome with mean exp(index). The arguments are those of ``logit``.

    If some outcome is not a whole number, this is a pseudo-likelihood and HC0 is the default.

    Examples
    --------
    >>> fm.poisson("numdep ~ educ", wages).vcov_type, fm.poisson("wage ~ educ", wages).vcov_type
    ('classical', 'HC0')
    """
    return estimate(_POISSON, y, X, options)


def negbin(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> LikelihoodFit:
    """Counts with mean mu = exp(index) and variance mu + alpha mu^2. Arguments as for ``logit``.

    Examples
    --------
    >>> fm.negbin("numdep ~ educ", wages).names
    ('Intercept', 'educ', 'log_alpha')
    """
    return estimate(_NEGBIN, y, X, options)


def gamma(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> LikelihoodFit:
    """A gamma outcome with mean exp(index). The arguments are those of ``logit``.

    Examples
    --------
    >>> fm.gamma("wage ~ educ", wages).names
    ('Intercept', 'educ', 'log_shape')
    """
    return estimate(_GAMMA, y, X, options)


def tobit(
    y: Any,
    X: Any = None,
    *,
    left: Any = None,
    right: Any = None,
    **options: Unpack[LikelihoodOptions],
) -> TobitFit:
    """A normal outcome that is censored at or below ``left`` and at or above ``right``.

    Each limit is a number, an array or a column name. With neither, this is the Gaussian
    likelihood. The other arguments are those of ``logit``.

    Examples
    --------
    >>> fit = fm.tobit("hours ~ educ + kidslt6", mroz, left=0)
    >>> fit.names[-1], bool(fit.predict(mroz, kind="observed").min() > 0)
    ('log_scale', True)
    """
    limits = {
        side: None if isinstance(given, float) and given == unlimited else given
        for side, given, unlimited in (("left", left, -np.inf), ("right", right, np.inf))
    }
    return estimate(_TOBIT, y, X, options, limits)
