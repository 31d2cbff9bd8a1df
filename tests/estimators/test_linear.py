import pickle

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from samples import close, design, outcome, same_fit
from scipy import stats

import fastml as fm

FORMULA = "lwage ~ educ + exper + tenure"


def test_normal_sample(rng):
    y = rng.normal(1e6, 2, 30)
    fit = fm.normal(y)
    close([fit["mean"].estimate, fit.sigma2, fit.sigma2_mle], [y.mean(), y.var(ddof=1), y.var()])
    close(fit.conf_int(level=0.9)[0] - 1e6, stats.t.interval(0.9, 29, y.mean() - 1e6, stats.sem(y)))
    close(fit.sigma2_interval(), 29 * y.var(ddof=1) / stats.chi2.ppf([0.975, 0.025], 29))
    close(fit.loglik, stats.norm.logpdf(y, y.mean(), y.std()).sum())
    same_fit(fm.normal("a b", {"a b": y}), fit)


@pytest.mark.parametrize("formula", [FORMULA, FORMULA + " - 1"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("use_t", [False, True])
def test_against_statsmodels(wages, formula, weighted, use_t):
    data = wages.assign(w=1 + weighted * wages.numdep)
    got = fm.ols(formula, data, weights="w" if weighted else None, use_t=use_t)
    want = smf.wls(formula, data, weights=data.w).fit(use_t=use_t)
    close([got.params, got.se, got.pvalues], [want.params, want.bse, want.pvalues])
    close(got.conf_int(level=0.9), want.conf_int(0.1))
    close([got.r2, got.r2_adj, got.sigma2], [want.rsquared, want.rsquared_adj, want.scale])
    close([got.loglik, got.aic, got.bic], [want.llf, want.aic + 2, want.bic + np.log(526)])
    close(got.f_test.statistic, want.fvalue * (1 if use_t else want.df_model))
    close(got.residuals(data), want.resid)
    theirs = want.get_prediction(data, weights=data.w)
    close(got.predict(data, interval="confidence").conf_int(), theirs.conf_int())
    close(got.predict(data, interval="prediction").conf_int(), theirs.conf_int(obs=True))
    influence = sm.OLS(want.model.wendog, want.model.wexog).fit().get_influence()
    close(got.leverage(data), influence.hat_matrix_diag)
    close(got.cooks_distance(data), influence.cooks_distance[0])


def test_wald_and_delta(wages):
    got, want = fm.ols(FORMULA, wages, vcov="HC1"), smf.ols(FORMULA, wages).fit(cov_type="HC1")
    text, R = "exper = tenure, 2 * educ = 1e-1", [[0, 0, 1, -1], [0, 2, 0, 0]]
    theirs = want.f_test((np.array(R), [0, 0.1]))
    for test in got.wald(text), got.wald(R, [0, 0.1]):
        close([test.statistic, test.pvalue], [theirs.fvalue, theirs.pvalue])
    b = got.params
    gradient = np.array([0, 1 / b[3], 0, -b[1] / b[3] ** 2])
    ratio = got.delta(lambda b: b["educ"] / b[3])
    close([ratio.estimate, ratio.se**2], [b[1] / b[3], gradient @ got.vcov @ gradient])
    for text, message in [("edcu = 0", "Did you mean 'educ'"), ("educ = 0, educ = 1", "redundant")]:
        with pytest.raises(fm.InputError, match=message):
            got.wald(text)


def test_intercept_and_offset(rng):
    X, offset = design(rng, 80), rng.normal(size=80)
    y = outcome(rng, "ols", X)[1]
    fit = fm.ols(y, X[:, 1:], intercept=True, offset=offset, names=["a", "b"])
    same_fit(fit, fm.ols(y - offset, X))
    assert fit.names == ("Intercept", "a", "b")
    close(fit.predict(X[:, 1:], offset=offset), X @ fit.params + offset)
    with pytest.raises(fm.InputError, match="offset"):
        fit.predict(X[:, 1:])


@pytest.mark.parametrize("model", ["ols", "logit", "weibull right"])
def test_a_result_is_a_small_frozen_value(rng, model):
    X = design(rng, 20_000)
    estimator, y, options = outcome(rng, model, X)
    ids, new = np.arange(20_000) % 999, X[:3].copy()
    inputs = [X, y, ids, *(value for value in options.values() if np.ndim(value))]
    before = [each.copy() for each in inputs]
    fit = estimator(y, X, vcov=fm.Cluster(ids), **options)
    assert all(map(np.array_equal, inputs, before, strict=True))
    text, predicted, stored = str(fit), fit.predict(new), pickle.dumps(fit)
    for each in inputs:
        each[:] = 0
    assert len(stored) < 6000
    for result in fit, pickle.loads(stored):
        assert str(result) == text
        assert np.array_equal(result.predict(new), predicted)
        with pytest.raises(ValueError, match="read-only"):
            result.params[0] = 1
        with pytest.raises(AttributeError):
            result.nobs = 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": 1}, "Did you mean 'weights'"),
        ({"tol": 1e-3}, "no option 'tol'"),
        ({"threads": 0}, "threads"),
        ({"missing": "skip"}, "missing"),
        ({"names": ["a"]}, "names"),
        ({"names": ["a", "a", "b"]}, "twice"),
        ({"weights": "w"}, "no frame"),
        ({"weights": np.ones(3)}, "shape"),
        ({"weights": np.r_[1, -1, np.ones(8)]}, "negative in row 1"),
        ({"freq": np.r_[1, 1, 1.5, np.ones(7)]}, "whole numbers.*row 2"),
        ({"freq": np.r_[3, np.zeros(9)]}, "more rows than columns"),
        ({"weights": np.zeros(10)}, "no rows"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.ols(rng.normal(size=10), design(rng, 10), **options)
