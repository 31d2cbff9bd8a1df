"""Binary, count and positive outcomes."""

from numbers import Real
from typing import Any, Unpack

import numpy as np

from ..errors import InputError
from ..families import glm
from ..families.inflated import inflated
from ..results.glm import GlmFit
from .absorbed import absorbing
from .factors import AbsorbingOptions
from .likelihood import model_of
from .pipeline import estimator
from .plan import Plan, make_plan

_BINARY = {
    (name, has_trials): absorbing(model_of(name, glm.binomial(law, has_trials), GlmFit))
    for name, law in [("logit", "logistic"), ("probit", "normal"), ("cloglog", "extreme")]
    for has_trials in (False, True)
}
_COUNTS = {
    ("poisson", False): absorbing(model_of("poisson", glm.POISSON, GlmFit)),
    ("negbin", False): absorbing(model_of("negbin", glm.NEGBIN, GlmFit)),
    ("poisson", True): model_of("poisson with inflate=", inflated(False), GlmFit),
    ("negbin", True): model_of("negbin with inflate=", inflated(True), GlmFit),
}
_GAMMA = absorbing(model_of("gamma", glm.GAMMA, GlmFit))


def _binary_plan(name: str, y: Any, X: Any, trials: Any, options: Any) -> Plan[GlmFit]:
    if trials is None:
        return make_plan(_BINARY[name, False], y, X, options, outcome="binary")
    return make_plan(_BINARY[name, True], y, X, options, {"trials": trials})


def _count_plan(
    name: str, y: Any, X: Any, exposure: Any, inflate: Any, options: Any
) -> Plan[GlmFit]:
    if isinstance(inflate, bool):
        raise InputError("inflate takes the regressors of the extra zeros: '1' for a constant.")
    model = _COUNTS[name, inflate is not None]
    return make_plan(model, y, X, options, {"exposure": exposure}, further={"inflate": inflate})


@estimator
def logit(
    y: Any, X: Any = None, *, trials: Any = None, **options: Unpack[AbsorbingOptions]
) -> Plan[GlmFit]:
    """A binary outcome with P(y = 1) = 1 / (1 + exp(-index)).

    Parameters
    ----------
    y, X
        A formula and its data, or a response and a matrix. The response may be a share between 0
        and 1, which makes this a pseudo-likelihood and HC0 the default covariance.
    trials
        A number, a column name or an array. The response then counts successes out of these.
    **options
        As for ``ols``, but ``weights`` are sampling weights and make HC0 the default covariance.
        ``start``, ``tol`` and ``max_iter`` steer the search. ``separation="drop"`` leaves out the
        rows that are predicted perfectly. ``absorb`` and ``singletons`` are as for ``ols``, and
        rows that the effects separate are dropped.

    Raises
    ------
    SeparationError
        If no maximum exists.

    Examples
    --------
    >>> fm.logit("inlf ~ educ + kidslt6", mroz).params.round(3)
    array([-2.054,  0.21 , -1.01 ])
    """
    return _binary_plan("logit", y, X, trials, options)


@estimator
def probit(
    y: Any, X: Any = None, *, trials: Any = None, **options: Unpack[AbsorbingOptions]
) -> Plan[GlmFit]:
    """A binary outcome with P(y = 1) = Phi(index). The arguments are those of ``logit``.

    Examples
    --------
    >>> round(fm.probit("inlf ~ educ + kidslt6", mroz)["educ"].estimate, 3)
    0.129
    """
    return _binary_plan("probit", y, X, trials, options)


@estimator
def cloglog(
    y: Any, X: Any = None, *, trials: Any = None, **options: Unpack[AbsorbingOptions]
) -> Plan[GlmFit]:
    """A binary outcome with P(y = 1) = 1 - exp(-exp(index)). The arguments are those of ``logit``.

    Examples
    --------
    >>> fm.cloglog("inlf ~ educ + kidslt6", mroz).nobs
    753
    """
    return _binary_plan("cloglog", y, X, trials, options)


@estimator
def poisson(
    y: Any,
    X: Any = None,
    *,
    exposure: Any = None,
    inflate: Any = None,
    **options: Unpack[AbsorbingOptions],
) -> Plan[GlmFit]:
    """A non-negative outcome with mean exp(index).

    If some outcome is not a whole number, this is a pseudo-likelihood and HC0 is the default.

    Parameters
    ----------
    y, X
        A formula and its data, or a response and a matrix.
    exposure
        A positive number, column name or array that multiplies the mean.
    inflate
        The regressors of a logit for extra zeros: a formula's right side, such as "z1 + z2" or
        "1", or a matrix in a fit to arrays.
    **options
        As for ``logit``.

    Examples
    --------
    >>> fm.poisson("numdep ~ educ", wages).vcov_type, fm.poisson("wage ~ educ", wages).vcov_type
    ('classical', 'HC0')
    >>> fm.poisson("numdep ~ educ", wages, inflate="married").names[2:]
    ('inflate:Intercept', 'inflate:married')
    """
    return _count_plan("poisson", y, X, exposure, inflate, options)


@estimator
def negbin(
    y: Any,
    X: Any = None,
    *,
    exposure: Any = None,
    inflate: Any = None,
    **options: Unpack[AbsorbingOptions],
) -> Plan[GlmFit]:
    """Counts with mean mu = exp(index) and variance mu + alpha mu^2. Arguments as for ``poisson``.

    Examples
    --------
    >>> fm.negbin("numdep ~ educ", wages).names
    ('Intercept', 'educ', 'log_alpha')
    """
    return _count_plan("negbin", y, X, exposure, inflate, options)


@estimator
def gamma(
    y: Any, X: Any = None, *, exposure: Any = None, **options: Unpack[AbsorbingOptions]
) -> Plan[GlmFit]:
    """A gamma outcome with mean exp(index). The arguments are those of ``poisson``.

    Examples
    --------
    >>> fm.gamma("wage ~ educ", wages).names
    ('Intercept', 'educ', 'log_shape')
    """
    return make_plan(_GAMMA, y, X, options, {"exposure": exposure})


@estimator
def tweedie(
    y: Any,
    X: Any = None,
    *,
    power: float | None = None,
    exposure: Any = None,
    **options: Unpack[AbsorbingOptions],
) -> Plan[GlmFit]:
    """An amount with mean mu = exp(index), whose variance is proportional to mu to a power.

    This is a quasi-likelihood, so HC0 is the default covariance.

    Parameters
    ----------
    y, X
        A formula and its data, or a response and a matrix.
    power
        It must be given, and be 1 or more. Below 2, outcomes may be zero.
    exposure, **options
        As for ``poisson``.

    Examples
    --------
    >>> fm.tweedie("hours ~ educ + kidslt6", mroz, power=1.5).vcov_type
    'HC0'
    """
    if not isinstance(power, Real) or not 1 <= float(power) < np.inf:
        raise InputError(
            f"power must be a number, 1 or more, not {power!r}. For amounts with exact zeros, 1.5 "
            "is a common choice."
        )
    model = absorbing(model_of("tweedie", glm.tweedie(float(power)), GlmFit))
    return make_plan(model, y, X, options, {"exposure": exposure})
