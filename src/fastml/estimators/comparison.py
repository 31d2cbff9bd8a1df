"""Tests of a smaller model against a larger one."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels.linalg.cholesky import solve
from .._types import Flags
from ..analysis.distributions import Test, chi2_test, wald_test
from ..analysis.index import INDEX_ROLES
from ..data.faults import require_no_fault
from ..data.layout import Layout
from ..errors import FastmlWarning, InputError, listing, warn
from ..habits import explained, unknown_option
from ..results.fit import Fit
from ..results.instrumental import IVFit
from ..results.likelihood import CustomFit, LikelihoodFit
from ..results.linear import LinearFit
from ..solvers.objective import Evaluation
from ..solvers.problem import set_up
from .custom import describe, starting_point
from .likelihood import coefficients_from, model_of
from .plan import UnknownOption, lay_out, make_plan
from .selection import without_gaps
from .stratified_score import larger_stratified

# Two sums of one log-likelihood differ by this share of its size plus the number of rows.
_ROUNDING = 1e-9


def _require_model_based(fit: Any, what: str) -> None:
    if not isinstance(fit, Fit):
        raise InputError(f"{what} takes fits, not {type(fit).__name__}.")
    if isinstance(fit, IVFit):
        raise InputError(f"{what} does not apply to two-stage least squares. Use a Wald test.")
    fit._counted(what)
    if fit._spec.kind_for(fit._pseudo).robust:
        raise InputError(
            f"{what} assumes the model's own variance and independent rows, which a fit with the "
            f"{fit.vcov_type} covariance does not. Use the larger fit's wald()."
        )


def _parts(layout: Layout) -> dict[str, set[str]]:
    """Each term, absorbed factor and offset of a model, with the variables that it uses."""
    parts = {}
    for term in layout.terms:
        prefix = f"{term.equation}:" * bool(term.equation)
        parts[prefix + term.name] = {prefix + name for name in term.variables}
    parts |= {name: {name, *name.split("^")} for name in layout.absorbed}
    offsets = {role: layout.roles[role] for role in INDEX_ROLES if role in layout.roles}
    return parts | {f"{role}=": {given or role} for role, given in offsets.items()}


def _warn_unless_nested(small: Layout, large: Layout) -> None:
    """Fits hold no rows, so their variables are all that can be compared. That is no proof: a
    column may be the sum of two others."""
    if not large.terms:
        return
    inner, outer = _parts(small), _parts(large)
    in_small, in_large = (set[str]().union(*each.values()) for each in (inner, outer))
    unmatched = [name for name, own in inner.items() if own.isdisjoint(in_large)]
    offsets = (f"{role}=" for role in INDEX_ROLES if role in large.roles)
    unmatched += [name for name in offsets if outer[name].isdisjoint(in_small)]
    if unmatched:
        warn(
            f"The models may not be nested: only one has {listing(dict.fromkeys(unmatched))}. The "
            "test is valid only if the larger model's columns can make that up. If they cannot, "
            "compare the fits' AIC.",
            FastmlWarning,
        )


def _restrictions(small: Fit, large: Fit, what: str) -> int:
    """How many parameters the larger fit adds, once it is clear that the two are comparable."""
    _require_model_based(small, what)
    _require_model_based(large, what)
    a, b = small._record, large._record
    moved = small.n_dropped == large.n_dropped and a.tally["gaps"][0] != b.tally["gaps"][0]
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
    if added < 1 or large.loglik < small.loglik - _ROUNDING * (abs(small.loglik) + small.nobs):
        raise InputError(
            "The first fit must be nested in the second: the smaller model comes first."
        )
    _warn_unless_nested(small._spec.layout, large._spec.layout)
    return added


@explained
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
    boundary = large._spec.family.boundary
    if boundary not in large.names or boundary in small.names:
        return test
    fewer = chi2_test("", test.statistic, df - 1).pvalue if df > 1 else 0.0
    return replace(test, pvalue=(test.pvalue + fewer) / 2)


@explained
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
    gain = np.expm1(max(2 * (large.loglik - small.loglik) / large.nobs, 0))
    return wald_test("Nested models", gain * large.df_resid, df, large.df_resid)


def _larger_likelihood(
    small: LikelihoodFit, y: Any, X: Any, options: dict[str, Any]
) -> tuple[Evaluation, Flags]:
    """The larger model's derivatives at the fit, and which of its working parameters count."""
    layout, family = small._spec.layout, small._spec.family
    if layout.absorbed:
        raise InputError("There is no score test with absorbed effects. Use lr_test.")
    if small._spec.parameters.indices[0].index.constant == "profiled":
        return larger_stratified(small._record, small._spec, y, X, options)
    roles = {role: options.pop(role, given) for role, given in layout.roles.items()}
    for role in (role for role, given in roles.items() if given is None):
        raise InputError(f"The fit had an array for {role}, so pass {role}= here too.")
    further = {name: options.pop(name, None) for _, name, *_ in family.indices[1:] if name}
    for name in (index.name for index in layout.further if further[index.name] is None):
        raise InputError(f"The fit had {name}=, so pass the larger model's {name}= too.")
    if not isinstance(y, str):
        options.setdefault("intercept", layout.intercept)
        if "selected" in roles:
            y, X, names = without_gaps(y, X, roles["selected"])
            options.setdefault("names", names)
    known = dict(zip(small.names, small.params, strict=True))
    if family.report and not layout.columns and len(known) == 1:  # the report has no room for more
        known = {"Intercept": family.report.coefficients(small.params[None])[0, 0]}
        family = replace(family, report=None)
    model = model_of("score_test", family, LikelihoodFit)
    outcome = "number" if not layout.levels else "levels"
    try:
        plan = make_plan(model, y, X, options, roles, further=further, outcome=outcome)
    except UnknownOption as error:
        raise unknown_option("score_test", error.option, sorted(error.known)) from None
    design, spec = lay_out(plan)
    for name in set(small._spec.parameters.extra) - set(spec.names):  # it has gained regressors
        known[f"{name}:Intercept"] = known.pop(name)
    if known.keys() - set(spec.names):
        raise InputError(
            f"The larger model lacks {listing(sorted(known.keys() - set(spec.names)))}."
        )
    problem = set_up(design.source, family, spec.parameters)
    require_no_fault(problem.first.fault, design.layout)
    coefficients = coefficients_from([known.get(name, 0) for name in spec.names], "params", spec)
    theta = problem.coordinates.working(spec.parameters, coefficients)
    return problem.objective.derivatives(theta, np.ones(1, bool)), problem.coordinates.used


def _larger_function(y: Any, X: Any, options: dict[str, Any]) -> tuple[Evaluation, Flags]:
    theta = starting_point(X, None)[0]
    score, hessian = options.pop("score", None), options.pop("hessian", None)
    likelihood = describe(y, score, hessian, theta, options).likelihood
    return likelihood.derivatives(theta, likelihood.axes(theta), 2), np.ones((1, len(theta)), bool)


@explained
def score_test(small: Fit, y: Any, X: Any = None, **options: Any) -> Test:
    """The score test of a fit against a larger model, which is not fitted.

    Give the larger model as a formula and data, or as y and an X whose names include the fit's.
    Its ``scale``, ``inflate`` or ``select`` is passed as it would be to the estimator. For an
    ``mle`` fit, give the larger log-likelihood and its parameters at the restricted estimate.
    The test uses the observed information.

    Examples
    --------
    >>> fm.score_test(fm.logit("inlf ~ educ", mroz), "inlf ~ educ + age", mroz).df
    1
    """
    _require_model_based(small, "A score test")
    if isinstance(y, Fit):
        raise InputError(
            "score_test takes the larger model's formula and data, and does not fit it. To compare "
            "two fits, use lr_test."
        )
    if isinstance(small, CustomFit):
        found, used = _larger_function(y, X, options)
    elif isinstance(small, LikelihoodFit):
        found, used = _larger_likelihood(small, y, X, options)
    else:
        raise InputError("score_test takes a likelihood's fit. For linear fits, use f_test.")
    added = used.sum() - small._counted("A score test")
    same = abs(found.loglik[0] - small.loglik) <= _ROUNDING * (abs(small.loglik) + small.nobs)
    if not same or added < 1:
        raise InputError("The larger model must add parameters to the fit's, on the same rows.")
    _, statistic, pivot = solve(found.information, found.score, used, np.ones(1, bool), 0)
    if not pivot[0]:
        raise InputError("The information is not positive definite at the fit; use lr_test.")
    return chi2_test("Score", statistic[0], added)
