"""Tests of a smaller model against a larger one."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels.linalg.cholesky import invert
from .._types import Floats
from ..analysis.distributions import Test, chi2_test, wald_test
from ..errors import InputError, listing
from ..results.fit import Fit
from ..results.likelihood import CustomFit, LikelihoodFit
from ..results.linear import IVFit, LinearFit
from ..solvers import likelihood as solver
from ..solvers.factor import GAPS
from ..solvers.newton import information_of
from ..solvers.space import span
from .custom import describe
from .evaluation import checked_factor
from .likelihood import by_slot, model_of
from .pipeline import estimate, plan, running_with


def _restrictions(small: Fit, large: Fit, what: str) -> int:
    """How many parameters the larger fit adds, once it is clear that the two are comparable."""
    if isinstance(small, IVFit) or isinstance(large, IVFit):
        raise InputError(f"{what} does not apply to two-stage least squares. Use a Wald test.")
    a, b = small._solution, large._solution
    moved = small.n_dropped == large.n_dropped and a.tally[0, GAPS] != b.tally[0, GAPS]
    if small.nobs != large.nobs or (a.digest != b.digest).any() or moved:
        raise InputError(
            f"The fits are to different rows or responses ({small.nobs:,} and {large.nobs:,} "
            "observations). Fit both to the same complete rows, in one order."
        )
    inner, outer = small._spec.family, large._spec.family
    if isinstance(small, CustomFit) != isinstance(large, CustomFit) or inner.title not in (
        outer.title,
        *outer.contains,
    ):
        raise InputError(
            f"{inner.title} is not a special case of {outer.title}; compare their AIC."
        )
    added = large._counted(what) - small._counted(what)
    if added < 1 or large.loglik < small.loglik - 1e-9 * (abs(small.loglik) + small.nobs):
        raise InputError(
            "The first fit must be nested in the second: the smaller model comes first."
        )
    return added


def lr_test(small: Fit, large: Fit) -> Test:
    """The likelihood-ratio test of nested fits to the same rows.

    Against a Poisson fit, a negative binomial's alpha is on its boundary, and the p-value is
    that of the even mixture of two chi-squared laws.

    Examples
    --------
    >>> small, large = fm.logit("inlf ~ educ", mroz), fm.logit("inlf ~ educ + age", mroz)
    >>> fm.lr_test(small, large).df
    1
    """
    df = _restrictions(small, large, "A likelihood-ratio test")
    test = chi2_test("Likelihood ratio", max(2 * (large.loglik - small.loglik), 0), df)
    if large._spec.family.extra != "log_alpha" or small._spec.family.extra:
        return test
    fewer = chi2_test("", test.statistic, df - 1).pvalue if df > 1 else 0.0
    return replace(test, pvalue=(test.pvalue + fewer) / 2)


def f_test(small: LinearFit, large: LinearFit) -> Test:
    """The classical F test of nested linear fits to the same rows.

    Examples
    --------
    >>> small, large = fm.ols("lwage ~ educ", wages), fm.ols("lwage ~ educ + C(numdep)", wages)
    >>> fm.f_test(small, large).df
    (6, 518)
    """
    if not isinstance(small, LinearFit) or not isinstance(large, LinearFit):
        raise InputError("f_test takes two linear fits. For likelihoods, use lr_test.")
    df = _restrictions(small, large, "An F test")
    if large.vcov_type != "classical":
        raise InputError(
            f"This test is classical, and the fit is {large.vcov_type}. Use its wald()."
        )
    gain = np.expm1(max(2 * (large.loglik - small.loglik) / large.nobs, 0))
    return wald_test("Nested models", gain * large.df_resid, df, large.df_resid)


def _likelihood_values(
    small: LikelihoodFit, y: Any, X: Any, options: dict[str, Any]
) -> tuple[Floats, Any]:
    layout, family = small._spec.layout, small._spec.family
    roles = {role: options.pop(role, given) for role, given in layout.roles.items()}
    for role in (role for role, given in roles.items() if given is None):
        raise InputError(f"The fit had an array for {role}, so pass {role}= here too.")
    if not isinstance(y, str):
        options.setdefault("intercept", layout.intercept)
    with running_with(lambda job: job):
        design, spec = plan(estimate(model_of("score_test", family), y, X, options, roles))
    known = dict(zip(small.names, small.params, strict=True))
    if small._spec.renamed:
        known = {"Intercept": -np.log(small.params[0])}
    if known.keys() - set(spec.names):
        raise InputError(
            f"The larger model lacks {listing(sorted(known.keys() - set(spec.names)))}."
        )
    factor = checked_factor(design, spec)
    space, active = span(factor, design.layout.intercept), np.ones(1, bool)
    solver.prepare(family, space, factor.tally, np.zeros(1, np.int32), active.copy())
    slots = by_slot([known.get(name, 0) for name in spec.names], "params", spec)
    theta = solver.working_parameters(slots, factor, space, family)
    return solver.objective_of(design.source, family, space)(theta, active), space.used


def score_test(small: Fit, y: Any, X: Any = None, **options: Any) -> Test:
    """The score test of a fit against a larger model, which is not fitted.

    Give the larger model as a formula and data, or as y and an X whose names include the fit's.
    For an ``mle`` fit, give the larger log-likelihood and its parameters at the restricted
    estimate. The test uses the observed information.

    Examples
    --------
    >>> fm.score_test(fm.logit("inlf ~ educ", mroz), "inlf ~ educ + age", mroz).df
    1
    """
    parameters = small._counted("A score test")
    if isinstance(small, CustomFit):
        theta = np.asarray(X, float)
        custom = describe(
            y, options.pop("score", None), options.pop("hessian", None), theta, options
        )[0]
        values, used = (
            custom.derivatives(theta, np.diag(custom.units(theta))),
            np.ones((1, len(theta)), bool),
        )
    elif isinstance(small, LikelihoodFit):
        values, used = _likelihood_values(small, y, X, options)
    else:
        raise InputError("score_test takes a likelihood's fit. For linear fits, use f_test.")
    m = used.shape[1]
    if (
        not abs(values[0, 0] - small.loglik) <= 1e-9 * (abs(small.loglik) + small.nobs)
        or used.sum() <= parameters
    ):
        raise InputError("The larger model must add parameters to the fit's, on the same rows.")
    inverse, firmness = invert(information_of(values, m), used)
    if not firmness[0]:
        raise InputError("The information is not positive definite at the fit; use lr_test.")
    score = values[0, 1 : 1 + m]
    return chi2_test("Score", score @ inverse[0] @ score, used.sum() - parameters)
