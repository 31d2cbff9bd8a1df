import dense
import numpy as np
import pytest
import statsmodels.api as sm

import fastml as fm

POWERS = [("HC2", 1), ("HC3", 2)]


@pytest.mark.parametrize(("vcov", "power"), POWERS)
@pytest.mark.parametrize("effects", ["", "unit + time"])
def test_poisson(rng, vcov, power, effects):
    frame = dense.panel(rng)
    X = dense.full_design(frame, effects=effects.split(" + ") if effects else ())
    y, w = frame["count"].to_numpy(), frame.w.to_numpy()
    mean = sm.GLM(y, X, sm.families.Poisson(), var_weights=w).fit(tol=1e-12).mu
    weights = dense.influence(X, w * mean)
    scores = weights[:2] * (y - mean) / mean / (1 - np.diag(X @ weights)) ** (power / 2)
    fit = fm.poisson(
        f"count ~ x + z {'|' * bool(effects)} {effects}", frame, vcov=vcov, weights="w"
    )
    np.testing.assert_allclose(fit.se[-2:], np.linalg.norm(scores, axis=1), 1e-6)


@pytest.mark.once
@pytest.mark.parametrize("vcov", ["HC2", "HC3"])
@pytest.mark.parametrize(("estimator", "y"), [(fm.ols, "y"), (fm.gamma, "w")])
def test_effects_are_as_dummies(rng, vcov, estimator, y):
    frame = dense.panel(rng)
    frame["n"] = rng.integers(1, 3, len(frame))
    absorbed = estimator(f"{y} ~ x + z | unit + time", frame, vcov=vcov, freq="n")
    repeated = frame.loc[frame.index.repeat(frame.n)]
    dummies = estimator(f"{y} ~ x + z + C(unit) + C(time)", repeated, vcov=vcov)
    np.testing.assert_allclose(absorbed.se, dummies[list(absorbed.names)].se, 1e-6)


@pytest.mark.once
@pytest.mark.parametrize("estimator", [fm.ols, fm.poisson])
@pytest.mark.parametrize("effects", ["", "| unit"])
def test_leverage_one(rng, estimator, effects):
    frame = dense.panel(rng)
    frame["lone"] = 1.0 * (frame.index == 3)
    with pytest.warns(fm.CovarianceWarning, match="leverage is one in row 3.*of 'lone' are NaN"):
        fit = estimator(f"count ~ x + lone {effects}", frame, vcov="HC3")
    rest = estimator(f"count ~ x {effects}", frame.drop(3), vcov="HC3")
    np.testing.assert_allclose(fit.se[:-1], rest.se, 1e-6)


@pytest.mark.once
def test_batches_and_streams(rng):
    frame = dense.panel(rng)
    wanted = fm.poisson("count ~ x", frame, vcov="HC3").se
    np.testing.assert_allclose(
        fm.poisson("count ~ x", [frame[:9], frame[9:]], vcov="HC3").se, wanted
    )
    outcomes = np.array([frame["count"], 0 * frame["count"], frame["count"][::-1]])
    batch = fm.fit_many(fm.poisson, outcomes, frame.x.values[:, None], intercept=True, vcov="HC3")
    np.testing.assert_allclose(batch.se[0], wanted)


@pytest.mark.once
def test_refused_without_a_leverage(rng):
    with pytest.raises(fm.InputError, match="needs each row's leverage"):
        fm.cox("w ~ x", dense.panel(rng), vcov="HC3")
