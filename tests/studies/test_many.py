import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import LIBRARIES, LIKELIHOODS, SOME, as_columns, close, design, outcome, same_fit, take

import fastml as fm


def equals_single(batch, b, fit_alone):
    try:
        with warnings.catch_warnings(action="ignore", category=fm.FastmlWarning):
            want = fit_alone()
    except fm.FastmlError:
        assert not batch.ok[b]
        assert np.isnan(batch.params[b]).all()
        with pytest.raises(fm.FastmlError):
            batch[b]
        return
    close(batch.conf_int()[b], want.conf_int(), 1e-6, 1e-9)
    close([*batch.pvalues[b], batch.loglik[b]], [*want.pvalues, want.loglik], 1e-6)
    same_fit(batch[b], want, 1e-7)


@settings(max_examples=120)
@given(
    seed=st.integers(0, 10**6),
    model=st.sampled_from(["ols"] * 12 + list(LIKELIHOODS)),
    n=st.sampled_from([12, 40, 257]),
    shared=st.booleans(),
    vcov=st.sampled_from([None, "HC1", "own", "shared", fm.HAC(2)]),
    role=st.sampled_from([None, "weights", "offset", "missing"]),
)
def test_a_batch_equals_the_loop(seed, model, n, shared, vcov, role):
    rng = np.random.default_rng(seed)
    X = np.broadcast_to(design(rng, n if shared else (5, n)), (5, n, 3))
    estimator, Y, options = outcome(rng, model, X)
    ids = np.broadcast_to(rng.integers(9, size=(5, n) if vcov == "own" else n), (5, n))
    if role == "missing":
        Y[rng.random(Y.shape) < 0.05], options["missing"] = np.nan, "drop"
    elif role:
        options[role] = rng.uniform(0.5, 1.5, (5, n))

    def covariance(b):
        return fm.Cluster(ids[b]) if vcov in ("own", "shared") else vcov

    whole = covariance(slice(None) if vcov == "own" else 0)
    batch = fm.fit_many(estimator, Y, X[0] if shared else X, vcov=whole, **options)
    for b in range(5):
        own = {"vcov": covariance(b), **take(options, b)}
        equals_single(batch, b, lambda b=b, own=own: estimator(Y[b], X[b], **own))


def test_each_problem_has_its_own_status(rng):
    X = design(rng, (3000, 50))
    Y = outcome(rng, "logit", X)[1]
    clean = fm.fit_many(fm.logit, Y, X)
    Y[1], X[2, :, 2], Y[3, 0], X[2999, 0, 1] = X[1, :, 1] > 0, X[2, :, 1], 2, np.nan
    batch = fm.fit_many(fm.logit, Y, X)
    assert batch.status[:4].tolist() == ["ok", "separated", "collinear", "invalid input"]
    assert np.isnan(batch.params[[1, 3, 2999]]).all()
    close(batch.params[2], [*fm.logit(Y[2], X[2, :, :2]).params, np.nan])
    assert np.array_equal(batch.se[4:-1], clean.se[4:-1], equal_nan=True)
    with pytest.raises(fm.SeparationError, match="x1"):
        batch[1]
    with pytest.raises(fm.InputError, match="row 0"):
        batch[-1]
    assert "1 separated" in repr(batch)
    assert batch.to_frame().query("problem == 7").estimate.tolist() == batch.params[7].tolist()


@pytest.mark.parametrize("vcov", ["classical", "HC3", fm.Cluster(np.arange(30) % 6)])
def test_overall_f_tests(rng, vcov):
    X = design(rng, (6, 30), 4)
    Y = outcome(rng, "ols", X)[1]
    X[1, :, 3], Y[2], Y[3, 0] = 0, 1, np.nan
    batch = fm.fit_many(fm.ols, Y, X, vcov=vcov)
    want = [batch[b].wald(np.eye(4)[1 : 3 if b == 1 else 4]).pvalue for b in (0, 1, 4, 5)]
    close(batch.f_test.pvalue, np.insert(want, 2, [np.nan] * 2))


def test_models_without_regressors(rng):
    T = rng.exponential(size=(9, 20))
    close(fm.fit_many(fm.exponential, T).params[:, 0], 1 / T.mean(1))
    close(fm.fit_many(fm.normal, T).se[:, 0], T.std(1, ddof=1) / 20**0.5)


@pytest.mark.parametrize("model", SOME)
@pytest.mark.parametrize("vcov", [None, fm.Cluster("g"), fm.HAC(1)])
def test_groups_of_any_size_and_order(rng, model, vcov):
    key = rng.permutation(np.repeat(["d", "b", "c", "a", None], [700, 2, 257, 90, 3]))
    X = design(rng, len(key))
    estimator, y, options = outcome(rng, model, X)
    formula, columns, options = as_columns(y, X, options)
    data = pd.DataFrame(columns).assign(key=key, g=rng.integers(20, size=len(key)))
    data.loc[::50, "x1"] = np.nan
    batch = fm.fit_by(estimator, formula, data, by="key", vcov=vcov, **options)
    assert batch.keys.tolist() == ["a", "b", "c", "d"]
    assert batch.status[1] == "too few rows"
    for b, name in enumerate(batch.keys):
        rows = data[data.key == name]
        equals_single(batch, b, lambda rows=rows: estimator(formula, rows, vcov=vcov, **options))


@pytest.mark.parametrize("library", LIBRARIES)
def test_many_shuffled_groups_by_two_keys(rng, library):
    n = 200_000
    columns = {"y": rng.normal(size=n), "a": rng.integers(90, size=n), "b": rng.integers(9, size=n)}
    batch = fm.fit_by(fm.normal, "y", LIBRARIES[library](columns), by=["a", "b"])
    want = pd.DataFrame(columns).groupby(["a", "b"]).y.agg(["mean", "sem"])
    assert batch.keys.tolist() == want.index.tolist()
    close(np.c_[batch.params, batch.se], want)


def test_shuffled_groups_of_columns_in_pieces(rng):
    n = 3000
    data = pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "x": rng.integers(99, size=n, dtype=np.int32),
            "f": rng.choice(["a", "b", "c"], n),
            "key": rng.integers(4, size=n),
        }
    )
    data.loc[2345, ["y", "key"]] = np.inf, 2
    table = pa.concat_tables(pa.table(data[a:b]) for a, b in pairwise([0, 5, 700, 701, n]))
    batch = fm.fit_by(fm.ols, "y ~ x * f", table, by="key", vcov="HC3")
    for key in 0, 1, 3:
        same_fit(batch[key], fm.ols("y ~ x * f", data[data.key == key], vcov="HC3"))
    with pytest.raises(fm.InputError, match="row 2345"):
        batch[2]


def test_refusals(rng, wages):
    Y = rng.normal(size=(4, 20))
    for call, message in [
        (lambda: fm.fit_many(fm.ols, Y[0], Y.T), "problems, rows"),
        (lambda: fm.fit_many(fm.ols, Y, np.ones((3, 20, 1))), "shape"),
        (lambda: fm.fit_many("ols", Y), "must be a function"),
        (lambda: fm.fit_many(fm.ols, "wage ~ educ", wages), "fit_by"),
        (lambda: fm.fit_by(fm.ols, "wage ~ center(educ)", wages, by="female"), "center"),
    ]:
        with pytest.raises(fm.InputError, match=message):
            call()
