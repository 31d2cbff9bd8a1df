import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import truth
from samples import close, design, same_fit

import fastml as fm

N = 300
IDS = np.arange(N) % 40


def sample(rng, shape=N):
    """The last two of X's four columns are endogenous, and there are three instruments."""
    X, Z, u = design(rng, shape, 4), design(rng, shape, 4)[..., 1:] + 2, rng.normal(size=shape)
    X[..., 2:] += Z @ [[1, 0], [0.5, 1], [0, 0.5]] + u[..., None]
    return X.sum(-1) + u * (1 + X[..., 1] ** 2), X, Z


@pytest.mark.parametrize("vcov", ["classical", "HC0", "HC1", fm.Cluster(IDS), fm.HAC(3)])
@pytest.mark.parametrize("first", [0, 1])
def test_estimates_and_tests(rng, vcov, first):
    (y, X, Z), w = sample(rng), rng.uniform(0.5, 2, N)
    X = X[:, first:]
    every, options = np.c_[X[:, :-2], Z], {"vcov": vcov, "weights": w}
    fit = fm.iv(y, X, endog=[2 - first, 3 - first], instruments=Z, **options)
    beta, covariance = truth.least_squares(y, X, vcov, w, every)
    close(fit.params, beta)
    close(fit.vcov, covariance)
    close(fit.residuals(y, X), y - X @ beta)
    close(fit.predict(X[:3], interval="confidence").se ** 2, np.diag(X[:3] @ covariance @ X[:3].T))
    stages = [fm.ols(x, every, **options) for x in X.T[-2:]]
    for got, stage in zip(fit.first_stage.values(), stages, strict=True):
        want = stage.wald(np.eye(5 - first)[-3:])
        close([got.statistic, got.pvalue], [want.statistic, want.pvalue], 1e-7)
    errors = X[:, -2:] - every @ np.array([stage.params for stage in stages]).T
    want = fm.ols(y, np.c_[X, errors], **options).wald(np.eye(6 - first)[-2:])
    close([fit.wu_hausman.statistic, fit.wu_hausman.pvalue], [want.statistic, want.pvalue])


def test_overidentification(rng):
    y, X, Z = sample(rng)
    fit, every = fm.iv(y, X, endog=[2, 3], instruments=Z), np.c_[X[:, :2], Z]
    e = fit.residuals(y, X)
    close([fit.overid.statistic, fit.overid.df], [N * sm.OLS(e, every).fit().rsquared, 1])
    W, A = np.linalg.inv((every.T * e**2) @ every), every.T @ X
    moments = every.T @ (y - X @ np.linalg.solve(A.T @ W @ A, A.T @ W @ every.T @ y))
    robust = fm.iv(y, X, endog=[2, 3], instruments=Z, vcov="HC1")
    close(robust.overid.statistic, moments @ W @ moments)
    assert "Hansen" in str(robust)
    assert fm.iv(y, X, endog=[2, 3], instruments=Z[:, :2]).overid.df == 0


def test_formulas_streams_and_batches(rng):
    Y, X, Z = sample(rng, (4, N))
    options = {"endog": [2, 3], "vcov": fm.Cluster(IDS)}
    batch = fm.fit_many(fm.iv, Y, X, instruments=Z, **options)
    want = fm.iv(Y[2], X[2], instruments=Z[2], **options)
    data = pd.DataFrame(np.c_[Y[2], X[2, :, 1:], Z[2], IDS], columns=list("yxabpqrg"))
    options = {"endog": ["a", "b"], "instruments": ["p", "q", "r"], "vcov": fm.Cluster("g")}
    for got in [
        batch[2],
        fm.iv("y ~ x + a + b", data, **options),
        fm.iv("y ~ x + a + b", lambda: [data[:3], data[3:99], data[99:]], **options),
        fm.fit_by(fm.iv, "y ~ x + a + b", data.assign(all=1), by="all", **options)[0],
    ]:
        same_fit(got, want)
        close(got.overid.statistic, want.overid.statistic)
        close(got.wu_hausman.statistic, want.wu_hausman.statistic)


def test_too_few_instruments(rng):
    y, X, Z = sample(rng)
    for instruments in Z[:, :1], Z[:, [0, 0]], np.c_[Z[:, 0], X[:, 1]]:
        with pytest.raises(fm.InputError, match="Too few instruments"):
            fm.iv(y, X, endog=[2, 3], instruments=instruments)
    with pytest.raises(fm.InputError, match="HC3"):
        fm.iv(y, X, endog=[2], instruments=Z, vcov="HC3")
