import dense
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import truth
from samples import close, design, same_fit
from scipy import sparse
from scipy.linalg import eigh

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


def liml(y, X, exog, Z):
    """The textbook's formulas: kappa, the estimates and X'(I - kappa M)X."""

    def left(A, B):
        return B - A @ np.linalg.lstsq(A, B)[0]

    Y, every = np.c_[y, X[:, exog:]], np.c_[X[:, :exog], Z]
    restricted, free = left(X[:, :exog], Y), left(every, Y)
    kappa = eigh(restricted.T @ restricted, free.T @ free)[0][0]
    weighted = X - kappa * left(every, X)
    return kappa, np.linalg.solve(weighted.T @ X, weighted.T @ y), weighted.T @ X


@pytest.mark.parametrize("first", [0, 1])
def test_liml(rng, first):
    y, X, Z = sample(rng)
    X, Z = X[:, first:], np.c_[Z, rng.normal(size=(N, 4))]
    options = {"endog": [2 - first, 3 - first], "instruments": Z, "method": "liml"}
    fit, (kappa, beta, cross) = fm.iv(y, X, **options), liml(y, X, 2 - first, Z)
    e, bread = y - X @ beta, np.linalg.inv(cross)
    close(fit.kappa, kappa)
    close(fit.params, beta)
    close(fit.vcov, e @ e / fit.df_resid * bread)
    every = np.c_[X[:, :-2], Z]
    scores = every @ np.linalg.lstsq(every, X)[0] * e[:, None]
    close(fm.iv(y, X, vcov="HC0", **options).vcov, bread @ scores.T @ scores @ bread)
    close(fit.overid.statistic, N * (1 - 1 / kappa))


def test_liml_is_two_stage_least_squares_if_just_identified(rng):
    y, X, Z = sample(rng)
    fits = [fm.iv(y, X, endog=[2, 3], instruments=Z[:, :2], method=m) for m in ("liml", "2sls")]
    assert fits[0].kappa == 1
    close(fits[0].params, fits[1].params)
    close(fits[0].se, fits[1].se)


VCOVS = ["classical", "HC1", fm.Cluster(IDS), fm.HAC(3)]


@pytest.mark.parametrize("vcov", VCOVS)
@pytest.mark.parametrize("endog", [[3], [2, 3]])
def test_anderson_rubin_is_a_test_of_the_instruments(rng, vcov, endog):
    y, X, Z = sample(rng)
    X[:, 3] *= 1e4
    values, exog = np.array([0.9, 1.2e-4])[-len(endog) :], np.delete(X, endog, 1)
    got = fm.iv(y, X, endog=endog, instruments=Z, vcov=vcov).anderson_rubin(values)
    auxiliary = fm.ols(y - X[:, endog] @ values, np.c_[exog, Z], vcov=vcov)
    want = auxiliary.wald(np.eye(exog.shape[1] + 3)[-3:])
    close([got.statistic, got.pvalue, *got.df], [want.statistic, want.pvalue, *want.df], 1e-8)
    assert (got.intervals is None) == (len(endog) > 1)


@pytest.mark.parametrize("vcov", VCOVS)
def test_the_anderson_rubin_set_is_what_the_test_does_not_reject(vcov):
    shapes = set()
    for seed in range(24):
        rng = np.random.default_rng(seed)
        Z, u = rng.normal(size=(N, 1 + seed % 3)), rng.normal(size=N)
        x = Z.sum(1) * [0, 0.08, 1][seed // 8] + u + 0.3 * rng.normal(size=N)
        y = x + u * (1 + Z[:, 0] ** 2) + 2 * Z[:, 0] * (seed == 23)
        fit = fm.iv(y, x, endog=[0], instruments=Z, intercept=True, vcov=vcov)
        intervals = fit.anderson_rubin(level=0.9).intervals
        ends = [end for pair in intervals for end in pair if np.isfinite(end)]
        shapes.add((len(intervals), len(ends)))
        for end in ends:
            close(fit.anderson_rubin(end).pvalue, 0.1, 1e-7)
        for value in np.tan(np.linspace(-1.56, 1.56, 7)):
            inside = any(low < value < high for low, high in intervals)
            assert inside == (fit.anderson_rubin(value).pvalue > 0.1)
    assert shapes >= {(0, 0), (1, 0), (1, 2), (2, 2)}  # empty, everything, bounded, two rays


@pytest.mark.parametrize("vcov", VCOVS)
def test_conditional_f(rng, vcov):
    """Both columns have strong first stages, through one and the same instrument."""
    Z, X = rng.normal(size=(N, 3)), design(rng, N, 4)
    X[:, 2:] += 2 * Z[:, :1] + [0, 0.05] * Z[:, 1:2]
    fit = fm.iv(X.sum(1) + rng.normal(size=N), X, endog=[2, 3], instruments=Z, vcov=vcov)
    for j, name in (2, "x2"), (3, "x3"):
        others = np.delete(X, j, 1)
        left = fm.iv(X[:, j], others, endog=[2], instruments=Z).residuals(X[:, j], others)
        want = fm.ols(left, np.c_[X[:, :2], Z], vcov=vcov).wald(np.eye(5)[2:])
        got = fit.conditional_f[name]
        close([got.statistic, *got.df], [want.statistic * 3 / 2, 2, want.df[1]], 1e-8)
        assert got.statistic < 10 < 100 < fit.first_stage[name].statistic
    assert "Conditional first stage of x2" in str(fit)


@pytest.mark.parametrize("vcov", ["classical", fm.Cluster("g")])
@pytest.mark.parametrize("effects", ["", " | g", " | g + t"])
def test_first_stages_are_full_fits(rng, vcov, effects):
    y, X, Z = sample(rng)
    data = pd.DataFrame(np.c_[y, X[:, 1:], Z], columns=[*"ywabpqr"])
    data = data.assign(g=IDS, t=np.arange(N) % 7, s=rng.uniform(1, 2, N))
    data.loc[5, "y"] = np.nan
    options = {"vcov": vcov, "weights": "s"}
    fit = fm.iv(f"y ~ a + w + b{effects}", data, endog=["a", "b"], instruments=[*"pqr"], **options)
    complete = data.dropna()
    for name, got in fit.first_stage_fits.items():
        want = fm.ols(f"{name} ~ w + p + q + r{effects}", complete, **options)
        assert got.names == want.names
        same_fit(got, want, 1e-8)
        close([got.r2, got.f_test.statistic], [want.r2, want.f_test.statistic], 1e-8)
        close(got.predict(complete), want.predict(complete), 1e-7)
        close(got.residuals(complete), want.residuals(complete), atol=1e-7)
        close(got.statistics()["mean"], want.statistics()["mean"])


def test_an_endogenous_variable_has_no_absorbed_slopes(rng):
    data = dict(zip("yxzv", rng.normal(size=(4, 60)), strict=True)) | {"g": np.arange(60) % 3}
    with pytest.raises(fm.InputError, match="cannot be absorbed"):
        fm.iv("y ~ x:v | g[x]", data, endog="x", instruments="z:v")


@pytest.mark.filterwarnings("ignore::fastml.CovarianceWarning")
@pytest.mark.parametrize("effects", ["", "| unit + time"])
def test_tests_of_an_instrument_that_varies_in_one_cluster(rng, effects):
    data, vcov = dense.panel(rng).eval("lone = 1.0 * (unit == 2) * (time > 3)"), fm.Cluster("unit")
    for instruments in "lone", "lone + z":
        fit = fm.iv(f"y ~ x {effects}", data, endog="x", instruments=instruments, vcov=vcov)
        assert np.isnan(fit.first_stage["x"].statistic)
        with pytest.raises(fm.InputError, match="undefined"):
            fit.anderson_rubin()
    fit = fm.iv(f"y ~ x + lone {effects}", data, endog="x", instruments="z", vcov=vcov)
    for test, response in (fit.first_stage["x"], "x"), (fit.anderson_rubin(), "y"):
        direct = fm.ols(f"{response} ~ z + lone {effects}", data, vcov=vcov)
        assert test.statistic == pytest.approx(direct.wald("z = 0").statistic)


@pytest.mark.parametrize("stored", [np.array, list, pd.Series, pd.DataFrame, sparse.coo_array])
def test_endog_is_not_the_values_of_a_treatment(rng, stored):
    data = pd.DataFrame(rng.normal(size=(50, 5)), columns=[*"yabpq"])
    treated = stored(rng.integers(2, size=50))
    with pytest.raises(fm.InputError, match="not their values"):
        fm.iv(data.y, data[["a", "b"]], endog=treated, instruments=data[["p", "q"]])


@pytest.mark.parametrize("spread", [1, 1e-6])
def test_robust_regressions_that_share_a_pass(rng, spread):
    """Against a stream of the repeated rows, which has a pass for each."""
    x, z, other, u = rng.normal(size=(4, 700))
    d = z + other + u + rng.normal(size=700)
    frame = pd.DataFrame({"x": x, "near": x + spread * rng.normal(size=700), "z": z, "d": d})
    frame = frame.assign(other=other, y=d + u * np.exp(x / 2), w=rng.uniform(0.5, 2, 700))
    frame["n"] = rng.integers(0, 3, 700)
    frame.loc[5, "z"] = np.nan
    options = {"endog": "d", "instruments": "z + other", "weights": "w", "vcov": "HC1"}
    got = fm.iv("y ~ d + x + near", frame, freq="n", **options)
    want = fm.iv("y ~ d + x + near", lambda: [frame.loc[frame.index.repeat(frame.n)]], **options)
    close(got.se, want.se, 1e-7)
    tests = [
        [each.statistic for each in (fit.first_stage["d"], fit.wu_hausman, fit.anderson_rubin(0.9))]
        for fit in (got, want)
    ]
    close(*tests, 1e-7)
