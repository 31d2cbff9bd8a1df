"""Likelihoods with absorbed effects, against the same models with dummies."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import close
from scipy.optimize import linprog

import fastml as fm

MODELS = ["poisson", "logit", "probit", "cloglog", "negbin", "gamma"]


def outcome(rng, model, index):
    if model in ("logit", "probit", "cloglog"):
        return (rng.logistic(size=len(index)) < index).astype(float)
    mean = np.exp(index) * (1 if model == "poisson" else rng.gamma(2, 0.5, len(index)))
    return mean if model == "gamma" else rng.poisson(3 * mean).astype(float)


def panel(rng, model, rows=500):
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x", "z", "v"])
    for name, levels in {"a": 9, "b": 5, "c": 3, "g": 12}.items():
        data[name] = rng.integers(levels, size=rows)
    data["x"] += np.sin(data.a)
    data["w"], data["o"] = rng.integers(4, size=rows), rng.normal(0, 0.2, rows)
    index = 0.4 * data.x - 0.2 * data.z - 0.5 * np.sin(data.a) + 0.3 * np.cos(data.b)
    return data.assign(y=outcome(rng, model, index.to_numpy()))


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=3)
@given(
    seed=st.integers(0, 10**6),
    factors=st.sampled_from(
        [("a", "C(a)"), ("b + a + c", "C(a) + C(b) + C(c)"), ("b[v] + a", "C(b) * v + C(a)")]
    ),
    option=st.sampled_from([{}, {"weights": "w"}, {"freq": "w"}, {"offset": "o"}]),
    vcov=st.sampled_from([None, "HC0", "HC1", fm.Cluster("g")]),
)
def test_absorbed_equals_dummies(model, seed, factors, option, vcov):
    data, estimator = panel(np.random.default_rng(seed), model), getattr(fm, model)
    got = estimator(f"y ~ x + z | {factors[0]}", data, vcov=vcov, **option)
    want = estimator(f"y ~ x + z + {factors[1]}", data, vcov=vcov, **option)
    places = [want.names.index(name) for name in got.names]
    close([got.params, got.se], [want.params[places], want.se[places]], 1e-6, atol=1e-9)
    close([got.loglik, got.nobs], [want.loglik, want.nobs])
    assert "weights" in option or abs(got.aic - want.aic) < 1e-6
    close(got.predict(data), want.predict(data), 1e-7)


@pytest.mark.once
@pytest.mark.parametrize("model", ["poisson", "probit", "negbin"])
@pytest.mark.parametrize("option", [{}, {"freq": "w"}])
def test_the_outer_product_counts_the_effects_scores(rng, model, option):
    data, estimator = panel(rng, model), getattr(fm, model)
    data.loc[:5, "x"] = np.nan
    got = estimator("y ~ x + z | b[v] + a", data, vcov="opg", **option)
    want = estimator("y ~ x + z + C(b) * v + C(a)", data, vcov="opg", **option)
    close(got.se, want.se[[want.names.index(name) for name in got.names]], 1e-6)
    close(estimator("y ~ x + z | b[v] + a", data, **option).with_vcov("opg", data).se, got.se, 1e-6)


def separated_by_programming(D, signs):
    """Maximise the sum of t, for 0 <= t <= 1, t <= sign z and z = D b zero in two-sided rows."""
    one_sided = signs != 0
    rows, count = D[one_sided] * signs[one_sided, None], one_sided.sum()
    equal = np.c_[D[~one_sided], np.zeros((len(D) - count, count))]
    found = linprog(
        np.r_[np.zeros(D.shape[1]), -np.ones(count)],
        np.c_[-rows, np.eye(count)],
        np.zeros(count),
        equal,
        np.zeros(len(equal)),
        [(None, None)] * D.shape[1] + [(0, 1)] * count,
    )
    marks = np.zeros(len(D), bool)
    marks[one_sided] = found.x[D.shape[1] :] > 0.5
    return marks


@pytest.mark.once
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), model=st.sampled_from(["poisson", "logit", "probit"]))
def test_the_rows_dropped_are_those_that_a_linear_programme_separates(seed, model):
    rng = np.random.default_rng(seed)
    rows, binary = 150, model != "poisson"
    factors = [rng.integers(size, size=rows) for size in ((14, 12) if binary else (20, 15, 12))]
    X = np.c_[rng.normal(size=rows), rng.random(rows) < 0.03]
    y = (rng.random(rows) < 0.25) * (1 if binary else rng.integers(1, 5, rows))
    D = np.hstack([X, *(np.eye(20)[each] for each in factors)])
    separated = separated_by_programming(D, 2 * y - 1 if binary else -1 * (y == 0))
    options = {"absorb": factors, "singletons": "keep", "separation": "drop"}
    if separated.all():
        with pytest.raises(fm.SeparationError):
            getattr(fm, model)(y, X, **options)
        return
    with warnings.catch_warnings(action="ignore", category=fm.FastmlWarning):
        fit = getattr(fm, model)(y, X, **options)
        want = getattr(fm, model)(y[~separated], D[~separated])
        assert (np.isnan(fit.predict(X, absorb=factors)) == separated).all()
    close([fit.nobs, fit.loglik], [want.nobs, want.loglik])


@pytest.mark.once
def test_rows_that_only_two_factors_together_separate(rng):
    """Trade is positive within two blocs, and zero from the first to the second."""
    a, b = np.indices((6, 6, 3)).reshape(3, -1)[:2]
    data = pd.DataFrame({"a": a, "b": b, "x": rng.normal(size=len(a))})[(a < 3) | (b >= 3)]
    within = (data.a < 3) == (data.b < 3)
    data["y"] = within * (1 + rng.poisson(3, len(data)))
    fit = fm.poisson("y ~ x | a + b", data)
    close(fit.params, fm.poisson("y ~ x | a + b", data[within]).params)
    assert fit.nobs == 54
    assert fit.dropped_rows == {"separated": 27}


@pytest.mark.once
def test_a_regressor_that_separates_is_named(rng):
    data = panel(rng, "poisson")
    data["ban"] = (data.y == 0) & (data.index % 2 == 0)
    data["mixed"] = data.z + data.ban + data.b
    with pytest.raises(fm.SeparationError, match="'z', 'mixed'"):
        fm.poisson("y ~ x + z + mixed | a + b", data)
    with pytest.raises(fm.SeparationError, match=r"C\(c\)\[0\]"):
        fm.poisson("y ~ x + C(c) | a", data.assign(y=data.y * (data.c > 0)))
    with pytest.warns(fm.FastmlWarning, match="No finite estimate"):
        fit = fm.poisson("y ~ x + z + mixed | a + b", data, separation="drop")
    want = fm.poisson("y ~ x + z | a + b", data[~data.ban])
    close(
        [fit.params, fit.se], [[want.params[0], np.nan, np.nan], [want.se[0], np.nan, np.nan]], 1e-7
    )


@pytest.mark.once
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_a_pseudo_poisson_outcome_does_not_matter(rng, unit):
    data = panel(rng, "gamma")
    data["y"] *= np.exp(2.0 * data.a - 8) * (rng.random(len(data)) < 0.7)
    got, want = (
        fm.poisson("y ~ x + z | a + b", each) for each in (data.assign(y=data.y * unit), data)
    )
    close([got.params, got.se], [want.params, want.se], 1e-7)


@pytest.mark.once
def test_failures_name_their_cause(rng):
    data = panel(rng, "poisson")
    for changed, error, cause in [
        (data.assign(y=data.y.where(data.index != 7, -1)), fm.InputError, "row 7"),
        (data.assign(y=0), fm.SeparationError, "effects"),
        (data.assign(a=data.index, y=1), fm.InputError, "singletons"),
    ]:
        with pytest.raises(error, match=cause):
            fm.poisson("y ~ x | a + b", changed)
    with pytest.raises(fm.ConvergenceError, match="no overdispersion"):
        fm.negbin("y ~ x | a + b", data.assign(y=rng.binomial(5, 0.5, len(data))))


@pytest.mark.once
def test_threads_do_not_change_the_bits(rng):
    factors = [rng.integers(size, size=120_000) for size in (9000, 300, 7)]
    X = rng.normal(size=(120_000, 2))
    y = rng.poisson(np.exp(0.3 * X[:, 0] + np.sin(factors[0])))
    one, two = (fm.poisson(y, X, absorb=factors, vcov="HC0", threads=count) for count in (1, 3))
    assert (one.params.tolist(), one.se.tolist()) == (two.params.tolist(), two.se.tolist())


@pytest.mark.once
@pytest.mark.parametrize("model", ["poisson", "logit"])
def test_effects_alone(rng, model):
    data, estimator = panel(rng, model), getattr(fm, model)
    fit = estimator("y ~ 1 | a", data)
    close(fit.predict(data), data.groupby("a").y.transform("mean"), 1e-7)
    close(fit.deviance, estimator("y ~ C(a)", data).deviance)
    assert "Deviance" in str(fit)
