"""The search, and whether a maximum exists."""

import numpy as np
import pytest
import statsmodels.api as sm
import truth
from hypothesis import given
from hypothesis import strategies as st
from samples import DISTS, SOME, close, design, outcome, same_fit, take
from scipy.optimize import linprog
from scipy.special import expit

import fastml as fm

BINARY = pytest.mark.parametrize("estimator", [fm.logit, fm.probit, fm.cloglog])


def separated_by(estimator, y, X, **options):
    with pytest.raises(fm.SeparationError) as caught:
        estimator(y, X, **options)
    assert all(repr(name) in str(caught.value) for name in caught.value.columns)
    return caught.value.columns


def is_maximum(fit, estimator, y, X, **options):
    at = fm.evaluate(estimator, fit.params, y, X, **options)
    return at.score @ np.linalg.solve(-at.hessian, at.score) < 1e-12


@BINARY
@pytest.mark.parametrize("n", [40, 50_000])
def test_complete_separation(rng, estimator, n):
    X = design(rng, n)
    assert "x1" in separated_by(estimator, X[:, 1] > 0.2, X)


@BINARY
@pytest.mark.parametrize("n", [60, 50_000])
def test_quasi_complete_separation(rng, estimator, n):
    X = design(rng, n)
    y = outcome(rng, "logit", X)[1]
    X[:, 2], y[:3] = np.arange(n) < 3, 1
    assert separated_by(estimator, y, X) == ("x2",)


@pytest.mark.parametrize("model", ["poisson", "negbin", *(f"{dist} right" for dist in DISTS)])
def test_a_group_without_counts_or_events(rng, model):
    X = design(rng, 200)
    estimator, y, options = outcome(rng, model, X)
    X[:, 2] = np.arange(200) < 15
    options.get("event", y)[:15] = 0
    assert separated_by(estimator, y, X, **options) == ("x2",)


def test_one_outcome_in_every_row(rng):
    X, t = design(rng, 30), rng.exponential(size=30)
    assert separated_by(fm.logit, np.ones(30), X) == ("x0",)
    assert separated_by(fm.poisson, np.zeros(30), X) == ("x0",)
    assert separated_by(fm.exponential, t, None, event=np.zeros(30)) == ("rate",)
    assert separated_by(fm.tobit, np.zeros(30), X, left=0) == ("x0",)
    for dist in DISTS:
        assert separated_by(fm.duration, t, X, event=np.zeros(30), dist=dist) == ("x0",)
        assert separated_by(fm.duration, t + 1, X, censor_at=1, dist=dist) == ("x0",)


@BINARY
@pytest.mark.parametrize("slope", [10, 300])
def test_steep_data_has_its_finite_estimate(rng, estimator, slope):
    X = design(rng, 30 * slope, 2)
    y = rng.random(len(X)) < expit(slope * X[:, 1])
    fit = estimator(y, X)
    assert is_maximum(fit, estimator, y, X)
    assert slope / 3 < fit.params[1] < 3 * slope


@BINARY
@given(seed=st.integers(0, 10**6), n=st.integers(6, 16), coarse=st.booleans())
def test_separation_is_decided_as_a_linear_programme_does(estimator, seed, n, coarse):
    rng = np.random.default_rng(seed)
    X = np.rint(design(rng, n)) if coarse else design(rng, n)
    y = rng.random(n) < expit(2 * X[:, 1])
    signed = X * (2 * y - 1)[:, None]
    if np.linalg.matrix_rank(X) < 3:
        return
    if linprog(-signed.sum(0), -signed, np.zeros(n), bounds=(-1, 1)).fun < -1e-7:
        assert separated_by(estimator, y, X)
    else:
        assert is_maximum(estimator(y, X), estimator, y, X)


def test_outliers_deep_in_a_tail(rng):
    X = design(rng, 200_000, 2)
    y = 1.0 * (X[:, 1] + rng.normal(size=len(X)) > 0)
    X[0, 1], y[0] = -42, 1
    fit = fm.probit(y, X)
    assert fit.params @ X[0] < -40
    assert is_maximum(fit, fm.probit, y, X)
    t = np.exp(np.r_[75, rng.normal(size=100_000)])
    fit = fm.duration(t, intercept=True, dist="lognormal", event=t < 1e9)
    assert (75 - fit.params[0]) / np.exp(fit.params[1]) > 70
    assert is_maximum(fit, fm.duration, t, None, intercept=True, dist="lognormal", event=t < 1e9)


def test_huge_counts(rng):
    X = design(rng, 50)
    y = 1.0 * rng.poisson(1e9 * np.exp(X @ [0, 0.3, -0.2]))
    fit = fm.poisson(y, X)
    values, scores, _ = truth.derivatives("poisson", fit.params, y, X, {})
    close(fit.vcov @ scores.sum(0) / fit.se, 0, atol=1e-7)
    close(fit.loglik, values.sum(), 1e-10)


@pytest.mark.parametrize("model", SOME[1:])
@pytest.mark.parametrize("size", [-8, 3, 30, 800])
def test_bad_starts(rng, model, size):
    X = design(rng, 200)
    estimator, y, options = outcome(rng, model, X)
    want = estimator(y, X, **options)
    start = np.r_[[size] * 3, 0][: len(want.params)]
    same_fit(estimator(y, X, start=start, **options), want, 1e-7)


@pytest.mark.parametrize("y", [[2, 3, 2, 3, 2, 3, 2, 1] * 9, [4] * 20, [0, 2] * 30])
def test_no_overdispersion_points_to_poisson(y):
    with pytest.raises(fm.FastmlError, match="poisson"):
        fm.negbin(y, intercept=True)


@pytest.mark.parametrize("model", ["logit", "poisson", "weibull right"])
def test_a_subsample_start_does_not_mislead(rng, model):
    X = design(rng, 120_000, 4)
    estimator, y, options = outcome(rng, model, X)
    order = np.argsort(y)
    X[:, 3] = 0
    X[order[[300, 301, 70_000, 80_000, -300]], 3] = 1
    fit = estimator(y[order], X[order], **take(options, order))
    same_fit(fit, estimator(y, X, start=0 * fit.params, **options), 1e-7)


@pytest.mark.once
def test_a_sample_makes_the_first_step_better_than_newtons(rng):
    X = design(rng, 400_000, 10)
    y = outcome(rng, "poisson", X)[1]
    fit = fm.poisson(y, X)
    close(fit.params, sm.Poisson(y, X).fit(disp=0, tol=1e-12).params)
    first, second = (point.step for point in fit.trace[:2])
    assert second < 0.01 * first**2  # a plain step leaves 0.04


@pytest.mark.parametrize("dist", DISTS[1:])
def test_one_observation_time_leaves_the_shape_open(rng, dist):
    X = design(rng, 200)
    with pytest.raises(fm.IdentificationError, match=r"shape.*not identified"):
        fm.duration(outcome(rng, "logit", X)[1], X, observed_at=3, dist=dist)


def test_exact_fits_have_no_maximum(rng):
    X = design(rng, 30)
    for estimator, y in (
        (fm.tobit, X @ [1, 2, 3]),
        (fm.gamma, np.exp(X[:, 1])),
        (fm.duration, X[:, 0]),
    ):
        with pytest.raises(fm.ConvergenceError, match="No maximum"):
            estimator(y, X)


def test_an_unfinished_search_is_an_error(mroz):
    with pytest.raises(fm.ConvergenceError, match="max_iter"):
        fm.logit("inlf ~ educ + exper", mroz, max_iter=1)


def test_trace_climbs_to_the_maximum(mroz):
    fit = fm.probit("inlf ~ educ + exper", mroz, start=[1, 0, 0])
    assert len(fit.trace) == fit.iterations + 1
    assert np.diff([point.loglik for point in fit.trace]).min() > -1e-10
    close(fit.trace[0].loglik, sm.Probit(mroz.inlf, np.ones(753)).loglike([1]))
    close(fit.trace[-1].loglik, fit.loglik)
