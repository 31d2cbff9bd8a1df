"""Hard designs: units, offsets, rank and conditioning."""

import numpy as np
import pytest
import truth
from samples import close, design, outcome, same_fit

import fastml as fm

MODELS = pytest.mark.parametrize("model", ["ols", "logit", "poisson", "weibull right"])


@MODELS
@pytest.mark.parametrize("scale", [1e-150, 1e-7, 1e16, 1e150])
def test_units_of_a_column(rng, model, scale):
    X = design(rng, 300)
    estimator, y, options = outcome(rng, model, X)
    got, want = (estimator(y, Z, vcov="HC1", **options) for Z in (X * [1, scale, 1], X))
    close(got.tvalues, want.tvalues)
    close(got.params[1] * scale, want.params[1])
    close(got.loglik, want.loglik)
    close(got.wald("x1 = 0, x2 = 0").statistic, want.wald("x1 = 0, x2 = 0").statistic)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_units_of_the_response_and_the_weights(rng, scale):
    X, w = design(rng, 100), rng.uniform(1, 2, 100)
    y = outcome(rng, "ols", X)[1]
    got, want = fm.ols(y * scale, X, weights=w / scale), fm.ols(y, X, weights=w)
    close([*got.tvalues, got.r2], [*want.tvalues, want.r2])


def test_one_huge_value_that_the_sample_misses(rng):
    X = design(rng, 5000)
    y = outcome(rng, "ols", X)[1]
    X[1234, 2] = 1e200
    rest = np.arange(5000) != 1234
    close(fm.ols(y, X).params[:2], fm.ols(y[rest], X[rest, :2]).params)


@MODELS
def test_timestamp(rng, model):
    X = design(rng, 500)
    estimator, y, options = outcome(rng, model, X)
    X[:, 1] = rng.integers(100, size=500)
    shifted = X + [0, 1.7e9, 0]
    got, want = (estimator(y, Z, vcov="HC0", **options) for Z in (shifted, X))
    close([got.params[1:], got.se[1:]], [want.params[1:], want.se[1:]])
    interval = "prediction" if model == "ols" else "confidence"
    close(
        got.predict(shifted, interval=interval).conf_int(),
        want.predict(X, interval=interval).conf_int(),
    )


@pytest.mark.parametrize("vcov", ["HC0", "HC3", fm.HAC(2), fm.Cluster(np.arange(400) % 31)])
def test_cubic_in_calendar_year(rng, vcov):
    year, y = 1.0 * rng.integers(1990, 2021, 400), rng.normal(size=400)
    got, want = (fm.ols(y, np.vander(t, 4, True), vcov=vcov) for t in (year, year - 2005))
    close([got.params[3], got.se[3]], [want.params[3], want.se[3]], 1e-7)
    close(got.f_test.statistic, want.f_test.statistic, 1e-7)


def dependent_columns(rng, n, kind):
    x = rng.normal(size=n)
    if kind == "dummies":
        return np.eye(3)[rng.integers(3, size=n)]
    if kind == "shares":
        return rng.dirichlet([1, 2, 3], n)
    if kind == "timestamps":
        start, length = 1.7e9 + rng.uniform(0, 1e4, n), rng.uniform(0, 100, n)
        return np.c_[start, start + length, length]
    return np.c_[x, x if kind == "duplicate" else 0 * x]


@MODELS
@pytest.mark.parametrize("kind", ["dummies", "shares", "timestamps", "duplicate", "zero"])
def test_the_later_dependent_column_is_dropped(rng, model, kind):
    estimator, y, options = outcome(rng, model, design(rng, 300))
    X = np.c_[np.ones(300), dependent_columns(rng, 300, kind), rng.normal(size=300)]
    slot = X.shape[1] - 2
    with pytest.warns(fm.CollinearityWarning, match=f"'x{slot}'"):
        got = estimator(y, X, vcov="HC1", **options)
    want = estimator(y, np.delete(X, slot, 1), vcov="HC1", **options)
    assert np.isnan([got.params[slot], got.se[slot], *got.vcov[slot]]).all()
    close(np.delete(got.tvalues, slot), want.tvalues)
    close(got.aic, want.aic)
    close(got.predict(X), want.predict(np.delete(X, slot, 1)))


@pytest.mark.once
@pytest.mark.parametrize("kind", ["dummies", "shares", "timestamps"])
def test_dependence_at_ten_million_rows(rng, kind):
    X = dependent_columns(rng, 10**7, kind)
    with pytest.warns(fm.CollinearityWarning, match="'x2'"):
        assert fm.ols(rng.random(10**7), X, intercept=True).df_resid == 10**7 - 3


def test_a_degree_ten_polynomial_keeps_every_column(rng):
    """Shaped like NIST's Filip."""
    x = rng.uniform(-8.8, -3.1, 82)
    y, X = 0.85 + 0.05 * np.tanh(x + 6) + rng.normal(0, 0.003, 82), np.vander(x, 11, True)
    close(fm.ols(y, X).params, truth.exact_coefficients(y, X), 1e-13)


@pytest.mark.parametrize("noise", [0, 1e3, 2e7])
def test_refinement_reaches_the_exact_solution(rng, noise):
    """Shaped like NIST's Wampler sets."""
    X = np.vander(np.arange(21.0), 6, True)
    y = X.sum(1) + np.rint(noise * rng.normal(size=21))
    close(fm.ols(y, X).params, truth.exact_coefficients(y, X), 1e-14)


def test_refinement_on_many_rows(rng):
    x = rng.uniform(-8.8, -3.1, 60)
    y, X = rng.normal(size=60), np.vander(x, 10, True)
    fit = fm.ols(np.tile(y, 3000), np.tile(X, (3000, 1)))
    close(fit.params, truth.exact_coefficients(y, X), 1e-10)


@pytest.mark.parametrize("vcov", ["classical", "HC1"])
def test_dummies_without_an_intercept_still_span_a_constant(rng, vcov):
    X = np.c_[rng.normal(size=90), dependent_columns(rng, 90, "dummies")]
    y = 5 + outcome(rng, "ols", X)[1]
    got, want = fm.ols(y, X, vcov=vcov), fm.ols(y, X[:, :-1], intercept=True, vcov=vcov)
    close([got.r2, got.r2_adj, got.f_test.statistic], [want.r2, want.r2_adj, want.f_test.statistic])
    close(got.vcov, truth.least_squares(y, X, vcov)[1])
    new = rng.normal(size=(4, 4))  # rows whose dummies do not add up to one
    close(got.predict(new), new @ got.params)
    close(got.predict(new, interval="confidence").se ** 2, np.diag(new @ got.vcov @ new.T))


@pytest.mark.parametrize("level", [0.0, 0.1, 1e9 / 3])
def test_constant_response(rng, level):
    fit = fm.ols(np.full(50, level), design(rng, 50))
    assert np.isnan([fit.r2, fit.f_test.statistic]).all()
    close(fit.params, [level, 0, 0], atol=1e-15 * level)
    assert "nan" in str(fit)


def test_zero_weights_delete_rows(rng):
    X, w, ids = design(rng, 600), rng.integers(3, size=600) / 2, np.arange(600) // 20
    y = outcome(rng, "ols", X)[1]
    w[:300] = 0
    X[w == 0, 1], keep = 1e300, w > 0
    for vcov in "classical", "HC1", "HC3", None:
        got = fm.ols(y, X, weights=w, vcov=vcov or fm.Cluster(ids))
        want = fm.ols(y[keep], X[keep], weights=w[keep], vcov=vcov or fm.Cluster(ids[keep]))
        same_fit(got, want)
        close(got.pvalues, want.pvalues)


def test_prediction_off_a_dependence_is_not_made_up(rng):
    X = design(rng, 50)[:, [0, 1, 1]]
    with pytest.warns(fm.CollinearityWarning):
        fit = fm.ols(rng.normal(size=50), X)
    with pytest.warns(fm.CollinearityWarning, match="Row 1"):
        assert np.isnan(fit.predict([[1, 2, 2], [1, 2, 3]])).tolist() == [False, True]
