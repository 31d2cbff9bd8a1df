"""The search on hard but finite problems, and as users call it."""

import numpy as np
import pandas as pd
import pytest
from samples import DISTS, GLMS, close, design, outcome, same_fit
from scipy import optimize, stats

import fastml as fm

pytestmark = pytest.mark.once
MOST_STEPS = 24


def at_maximum(fit, estimator, y, X, **options):
    """The score vanishes in units of the standard errors, where the Hessian is definite."""
    found = fm.evaluate(estimator, fit.params, y, X, **options)
    assert np.abs(found.score * fit.se).max() < 1e-5
    assert np.linalg.eigvalsh(-found.hessian * np.outer(fit.se, fit.se))[0] > 0
    assert fit.iterations <= MOST_STEPS


@pytest.mark.parametrize("mean", [0.003, 0.1, 5, 1e6])
@pytest.mark.parametrize("alpha", [0.02, 0.5, 20])
def test_negbin_finds_overdispersion_wherever_there_is_some(mean, alpha):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = design(rng, 8000, 2)
        y = rng.poisson(mean * np.exp(0.3 * X[:, 1]) * rng.gamma(1 / alpha, alpha, len(X)))
        fitted = fm.poisson(y, X).predict(X)
        if ((y - fitted) ** 2 - y).sum() > 0:  # the score of alpha at zero
            at_maximum(fm.negbin(y, X), fm.negbin, y, X)
        else:
            with pytest.raises(fm.ConvergenceError, match="poisson"):
                fm.negbin(y, X)


@pytest.mark.parametrize("sigma", [1e3, 1e-2, 1e-5])
def test_a_tobit_at_any_scale(rng, sigma):
    X = design(rng, 1000, 2)
    y = (X[:, 1] + sigma * rng.normal(size=1000)).clip(0)
    at_maximum(fm.tobit(y, X, left=0), fm.tobit, y, X, left=0)


@pytest.mark.parametrize("unit", [1e-12, 1e12, 1e15])
def test_a_tobit_that_is_nearly_all_censored_in_any_unit(rng, unit):
    X = design(rng, 1000, 2)
    y = (X[:, 1] + rng.normal(size=1000) - 3).clip(0)
    got, want = fm.tobit(y * unit, X, left=0), fm.tobit(y, X, left=0)
    close([got.params[:2] / unit, got.se[:2] / unit], [want.params[:2], want.se[:2]], 1e-7)
    assert got.iterations <= MOST_STEPS


@pytest.mark.parametrize("model", ["negbin", "gamma", "tobit", "weibull right"])
def test_a_wild_start_does_not_hide_the_maximum(rng, model):
    X = design(rng, 500)
    estimator, y, options = outcome(rng, model, X)
    for start in [0, 200, 400, 600], [0, 0, 0, -60]:
        same_fit(estimator(y, X, start=start, **options), estimator(y, X, **options), 1e-7)


@pytest.mark.parametrize("shape", [0.02, 1e3, 1e6])
def test_gamma_at_any_shape(rng, shape):
    X = design(rng, 1000, 2)
    y = np.exp(X[:, 1]) * rng.gamma(shape, 1 / shape, 1000) + 1e-300
    at_maximum(fm.gamma(y, X), fm.gamma, y, X)


@pytest.mark.parametrize("dist", DISTS)
@pytest.mark.parametrize(("shape", "ended"), [(0.1, 0.5), (50, 0.5), (1, 0.01), (1e4, 0.5)])
def test_durations_at_any_shape(rng, dist, shape, ended):
    X = design(rng, 1000, 2)
    t = np.exp(X[:, 1]) * rng.weibull(shape, 1000)
    options = {"dist": dist, "censor_at": np.quantile(t, ended)}
    at_maximum(fm.duration(t, X, **options), fm.duration, t, X, **options)


@pytest.mark.parametrize("estimator", [fm.logit, fm.probit, fm.cloglog])
@pytest.mark.parametrize(("level", "slope"), [(0, 10), (0, 40), (-7, 1)])
def test_steep_and_rare_binary_outcomes(rng, estimator, level, slope):
    X = design(rng, 5000, 2)
    y = X @ [level, slope] + rng.logistic(size=5000) > 0
    at_maximum(estimator(y, X), estimator, y, X)


@pytest.mark.parametrize("model", [*GLMS[:5], "tobit", "weibull right"])
@pytest.mark.parametrize("size", [1e5, 1e9, 1e12])
@pytest.mark.parametrize(("n", "row"), [(1000, 0), (1000, 7), (40_000, 0), (40_000, 300)])
def test_one_huge_x_whose_row_is_certain_changes_nothing(rng, model, size, n, row):
    X = design(rng, n)
    estimator, y, options = outcome(rng, model, X)
    if model == "weibull right":
        options["event"][row], X[row, 1] = 0, size
    else:  # the slope is positive, so this row has the lowest outcome for certain
        y[row], X[row, 1] = y.min(), -size
    others = {k: np.delete(v, row) if np.ndim(v) else v for k, v in options.items()}
    got, want = (
        estimator(y, X, **options),
        estimator(np.delete(y, row), np.delete(X, row, 0), **others),
    )
    close(got.params, want.params, 1e-7)
    close(got.se, want.se, 1e-6)
    assert got.iterations <= MOST_STEPS


@pytest.mark.parametrize("model", ["probit", "poisson", "gamma", "weibull right"])
@pytest.mark.parametrize(("size", "row"), [(1e5, 0), (1e5, 300), (1e9, 0), (-1e9, 300)])
def test_one_huge_x_of_an_ordinary_row_in_or_out_of_the_sample(rng, model, size, row):
    X = design(rng, 36_000)
    estimator, y, options = outcome(rng, model, X)
    X[row, 1] = size
    fit = estimator(y, X, **options)
    found = fm.evaluate(estimator, fit.params, y, X, **options)
    assert np.abs(found.score / np.sqrt(-np.diag(found.hessian))).max() < 1e-5
    assert fit.iterations <= MOST_STEPS


@pytest.mark.parametrize("seed", range(8))
def test_one_huge_x_separates_no_levels(seed):
    rng = np.random.default_rng(seed)
    X = design(rng, 1000)
    y = np.digitize(X @ [0, 0.5, -0.3] + rng.logistic(size=1000), [-1, 0, 1.2])
    X[0, 2] = 1e9
    assert fm.mlogit(y, X, base=1).loglik > fm.mlogit(y, X[:, :2], base=1).loglik


@pytest.mark.parametrize("model", ["logit", "negbin", "tobit", "weibull right"])
@pytest.mark.parametrize("k", [4, 50])
def test_a_sample_never_changes_the_answer(rng, model, k):
    """Against a stream, which has a first pass over all rows and only Newton steps."""
    X = design(rng, 36_000, k)
    estimator, y, options = outcome(rng, model, X)
    rows = {name: values for name, values in options.items() if np.ndim(values)}
    frame = pd.DataFrame(X[:, 1:]).add_prefix("x").assign(y=y, **rows)
    formula = "y ~ " + " + ".join(frame.columns[: k - 1])
    options |= {name: name for name in rows} | {"vcov": "HC0"}
    same_fit(estimator(formula, frame, **options), estimator(formula, lambda: [frame], **options))


@pytest.mark.parametrize("odd", [1.0, 40.0])
def test_a_column_of_ones_is_checked_outside_the_sample(rng, odd):
    X = design(rng, 40_000)
    y = outcome(rng, "logit", X)[1]
    X[300, 0] = odd
    first = np.r_[300, :300, 301:40_000]  # which puts that row in the sample
    same_fit(fm.logit(y, X), fm.logit(y[first], X[first]))


def test_rows_outside_the_sample_are_checked(rng):
    X = design(rng, 40_000)
    y = outcome(rng, "logit", X)[1]
    X[300, 2] = np.nan
    with pytest.raises(fm.InputError, match=r"missing.*row 300"):
        fm.logit(y, X)
    same_fit(fm.logit(y, X, missing="drop"), fm.logit(np.delete(y, 300), np.delete(X, 300, 0)))
    X[300, 2] = np.inf
    with pytest.raises(fm.InputError, match=r"infinite.*row 300"):
        fm.logit(y, X)


@pytest.mark.parametrize("model", ["logit", "negbin", "weibull right"])
def test_a_library_climbs_the_sum_of_its_shards(rng, model):
    X = design(rng, 900) * [1, 1e4, 1e-3]
    estimator, y, options = outcome(rng, model, X / [1, 1e4, 1e-3])
    want = estimator(y, X, **options)

    def derivatives(theta):
        return sum(
            fm.evaluate(
                estimator,
                theta,
                y[s],
                X[s],
                **{k: v[s] if np.ndim(v) else v for k, v in options.items()},
            )
            for s in np.s_[:100, 100:500, 500:]
        )

    got = fm.newton(derivatives, np.zeros(len(want.names)))
    assert got.names == want.names
    same_fit(got, want, 1e-8)
    close(got.bic, want.bic)


def test_newton_on_a_plain_function():
    def derivatives(theta):
        return -optimize.rosen(theta), -optimize.rosen_der(theta), -optimize.rosen_hess(theta)

    fit = fm.newton(derivatives, {"a": -1.2, "b": 1.0})
    close(fit.params, [1, 1], 1e-9)
    close(fit.vcov, np.linalg.inv(optimize.rosen_hess([1.0, 1.0])), 1e-7)
    assert fit.names == ("a", "b")
    assert "Iterations" in str(fit)
    with pytest.raises(fm.InputError, match="shape"):
        fm.newton(lambda theta: (0.0, theta, theta), [1.0, 2.0])
    with pytest.raises(fm.InputError, match="must return"):
        fm.newton(lambda theta: 0.0, [1.0])


def test_newton_leaves_a_minimum():
    fit = fm.newton(lambda b: (-((b**2 - 1) ** 2), -4 * b * (b**2 - 1), 4 - 12 * b**2), [0.0])
    close([abs(fit.params), fit.se], [[1], [8**-0.5]])


def test_newton_refuses_what_has_no_maximum(rng):
    X = design(rng, 60)
    y = X[:, 1] > 0
    with pytest.raises(fm.ConvergenceError):
        fm.newton(lambda theta: fm.evaluate(fm.logit, theta, y, X), np.zeros(3))
    y, X[:, 2] = rng.random(60) < 0.5, X[:, 1]
    with pytest.raises(fm.IdentificationError, match="'x1', 'x2'"):
        fm.newton(lambda theta: fm.evaluate(fm.logit, theta, y, X), np.zeros(3))


def test_a_pseudo_likelihood_has_no_classical_errors(rng):
    X, w = design(rng, 200), rng.uniform(1, 2, 200)
    y = outcome(rng, "logit", X)[1]
    with pytest.warns(fm.CovarianceWarning, match="pseudo"):
        fit = fm.newton(lambda theta: fm.evaluate(fm.logit, theta, y, X, weights=w), np.zeros(3))
    close(fit.params, fm.logit(y, X, weights=w).params)
    assert np.isnan(fit.se).all()


def test_only_like_derivatives_add_up(rng):
    data = pd.DataFrame({"x": np.sort(rng.normal(size=100)), "y": rng.random(100) < 0.5})
    first = fm.evaluate(fm.logit, [0, 1], "y ~ x", data[:50], scores=True)
    total = first + fm.evaluate(fm.logit, [0, 1], "y ~ x", data[50:], scores=True)
    x = data["x"].to_numpy()
    close(
        total.scores,
        np.c_[np.ones(100), x] * (data["y"].to_numpy() - stats.logistic.cdf(x))[:, None],
    )
    close(total.scores.sum(0), total.score)
    for estimator, params, match in (
        (fm.probit, [0, 1], "one model"),
        (fm.logit, [0, 2], "same values"),
    ):
        with pytest.raises(fm.InputError, match=match):
            first + fm.evaluate(estimator, params, "y ~ x", data[50:], scores=True)
    with pytest.raises(fm.InputError, match="differently"):
        sum(fm.evaluate(fm.logit, [0, 1], "y ~ scale(x)", part) for part in (data[:50], data[50:]))


@pytest.mark.parametrize("strength", [1, 4])
def test_mle_wastes_no_calls(rng, strength):
    units = np.logspace(-1, 2, 10)
    X, calls = design(rng, 1000, 10) * units, []
    y = X @ (strength * rng.normal(size=10) / units / 3) + rng.logistic(size=1000) > 0

    def loglik(theta):
        calls.append(1)
        return y * (X @ theta) - np.logaddexp(0, X @ theta)

    same_fit(fm.mle(loglik, np.zeros(10)), fm.logit(y, X), 1e-6)
    assert len(calls) <= 700


@pytest.mark.parametrize("columns", [1, 5])
def test_mle_from_far_away(rng, columns):
    X = design(rng, 500, columns)
    y = 5e6 + 2e5 * rng.normal(size=500)
    fit = fm.mle(lambda b: stats.norm.logpdf(y, X @ b[:-1], b[-1]), np.ones(columns + 1))
    want = fm.ols(y, X)
    close(fit.params, [*want.params, want.sigma2_mle**0.5], 1e-6)


def test_mle_knows_a_maximum_that_it_reached_along_stale_axes():
    rng = np.random.default_rng(9)
    X = np.c_[np.ones(500), rng.normal(size=(500, 5))[:, 1:]]
    y = 5e6 + 2e5 * rng.normal(size=500)
    fit = fm.mle(lambda b: -0.5 * ((y - X @ b[:-1]) / b[-1]) ** 2 - np.log(b[-1]), np.ones(6))
    close(fit.params[:-1], fm.ols(y, X).params, 1e-5)
