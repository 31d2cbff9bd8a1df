"""Separation among many dummies, and fits without the separated rows."""

import numpy as np
import pandas as pd
import pytest
from samples import close, design

import fastml as fm

pytestmark = pytest.mark.once


def claims(rng, empty):
    level = np.arange(4000) % 100
    data = pd.DataFrame({"zip": [f"z{i:02}" for i in level], "age": rng.normal(size=4000)})
    data["y"] = rng.poisson(np.exp(0.3 * data["age"])) * ~np.isin(level, empty)
    return data.assign(any=data["y"] > 0, hours=data["y"] * rng.uniform(1, 2, 4000))


MODELS = {
    "poisson": lambda data, **options: fm.poisson("y ~ zip + age", data, **options),
    "probit": lambda data, **options: fm.probit("any ~ zip + age", data, **options),
    "tobit": lambda data, **options: fm.tobit("hours ~ zip + age", data, left=0, **options),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("first", [0, 1])
def test_every_separating_level_is_named(rng, model, first):
    empty = range(first, 100, 3)
    with pytest.raises(fm.SeparationError) as caught:
        MODELS[model](claims(rng, empty))
    want = {f"zip[T.z{i:02}]" if i else "zip[z00]" for i in empty}
    assert set(caught.value.columns) == want
    assert all(name in str(caught.value) for name in want)
    assert ("base level" in str(caught.value)) == (first == 0)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("vcov", [None, fm.Cluster("g")])
@pytest.mark.parametrize("streamed", [False, True])
def test_dropping_equals_the_fit_to_the_other_rows(rng, model, vcov, streamed):
    data = claims(rng, [5, 17, 99]).assign(g=rng.integers(300, size=4000))
    data.loc[0, "age"] = np.nan
    source = (lambda: [data[:1500], data[1500:]]) if streamed else data
    with pytest.warns(fm.FastmlWarning, match="120 rows that are predicted perfectly"):
        got = MODELS[model](source, vcov=vcov, separation="drop")
    want = MODELS[model](data[~data["zip"].isin(["z05", "z17", "z99"])], vcov=vcov)
    known = ~np.isnan(got.params)
    assert np.array(got.names)[known].tolist() == list(want.names)
    close(got.params[known], want.params, 1e-7, 1e-9)
    close(got.se[known], want.se, 1e-7)
    assert (got.nobs, got.n_dropped, got.collinear) == (want.nobs, 1, ())
    assert got.dropped_rows["separated"] == 120


def test_without_its_base_level_a_factor_has_no_estimates(rng):
    data = claims(rng, [0])
    with pytest.warns(fm.FastmlWarning, match="No finite estimate"):
        got = MODELS["poisson"](data, separation="drop")
    rest = data[data["zip"] != "z00"]
    want = MODELS["poisson"](rest)
    assert np.isnan(got.params[:-1]).all()
    close([got["age"].estimate, got["age"].se], [want["age"].estimate, want["age"].se], 1e-8)
    close(got.predict(rest), want.predict(rest), 1e-8)


def test_complete_separation_leaves_nothing_to_fit(rng):
    X = design(rng, 100)
    with pytest.raises(fm.SeparationError, match="'x1'"):
        fm.logit(X[:, 1] > 0, X, separation="drop")
    with pytest.raises(fm.InputError, match="separation"):
        fm.logit(X[:, 1] > 0, X, separation="ignore")


@pytest.mark.filterwarnings("ignore::fastml.FastmlWarning")
@pytest.mark.parametrize("grouped", [False, True])
def test_a_batch_drops_rows_problem_by_problem(rng, grouped):
    X = design(rng, (40, 30))
    X[..., 2] = np.arange(30) < 3
    Y = X[..., 1] + rng.logistic(size=(40, 30)) > 0
    Y[7] = X[7, :, 1] > 0
    if grouped:
        order = rng.permutation(1200)
        y, x, by = Y.ravel()[order], X.reshape(-1, 3)[order], order // 30
        batch = fm.fit_by(fm.logit, y, x, by=by, separation="drop")
    else:
        batch = fm.fit_many(fm.logit, Y, X, separation="drop")
    assert batch.status[7] == "separated"
    assert 3 < (batch.nobs[batch.ok] == 27).sum() < 30
    for i in np.flatnonzero(batch.ok):
        want = fm.logit(Y[i], X[i], separation="drop")
        close(batch.params[i], want.params, 1e-7)
        close(batch[i].se, want.se, 1e-7)
