"""Factor, sparse and wide designs give what the same columns give as a narrow or dense array."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from formulaic import model_matrix
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastml as fm
from fastml._kernels.families.loglink import Poisson
from fastml.data.block import Block
from fastml.families.layout import index_table
from fastml.solvers import first_pass
from fastml.solvers.coordinates import plain_point
from fastml.solvers.objective import evaluate_at

N = 3000


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.standard_normal(N) for name in ("x", "z")})
    frame["g"] = rng.integers(48, size=N)
    frame["h"] = rng.integers(5, size=N)
    frame["nest"] = frame.g // 6
    frame["cell"] = np.where(frame.g % 5 == frame.h, 0, frame.g % 12)  # empty cells with h
    frame["stamp"] = 1.7e9 + rng.integers(100, size=N)
    frame["year"] = 2000.0 + rng.integers(20, size=N)
    frame["w"], frame["f"] = rng.uniform(0.2, 3, N), rng.integers(3, size=N)
    frame["few"], frame["many"] = rng.integers(70, size=N), rng.integers(N // 2, size=N)
    index = 0.3 * frame.x + 0.3 * np.sin(frame.g)
    frame["y"] = index + rng.standard_normal(N)
    frame["count"] = rng.poisson(np.exp(1 + index) * rng.gamma(4, 0.25, N))
    frame["time"] = np.exp(frame.y)
    return frame


@pytest.fixture
def householder(monkeypatch):
    """Calls a function with Cholesky QR switched off."""

    def call(function, *args, **options):
        with monkeypatch.context() as patch:
            patch.setattr(first_pass, "_by_cholesky", lambda *_: None)
            return function(*args, **options)

    return call


@pytest.fixture(autouse=True)
def _dropped_columns_are_expected():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fm.CollinearityWarning)
        yield


def dummies(right, frame):
    """A formula's columns as an array, from formulaic."""
    matrix = model_matrix(right, frame, na_action="ignore")
    return matrix.to_numpy(float)


def assert_same(fit, truth, tolerance=1e-9):
    assert_array_equal(np.isnan(fit.params), np.isnan(truth.params))
    kept = ~np.isnan(truth.params)
    assert_allclose((fit.params - truth.params)[kept] / truth.se[kept], 0, atol=tolerance)
    assert_allclose(fit.se, truth.se, rtol=tolerance)
    assert fit.nobs == truth.nobs
    assert fit.loglik == pytest.approx(truth.loglik, rel=tolerance)


def covariance(name, frame):
    ids = {"few": ["few"], "many": ["many"], "two": ["few", "many"]}.get(name)
    if ids:
        return fm.Cluster(*(frame[each].to_numpy() for each in ids))
    return fm.HAC(2) if name == "HAC" else name


MODELS = {
    "factor": "x + C(g)",
    "no constant": "0 + C(g) + x",
    "two factors": "C(g) + x + C(h) + z",
    "slopes": "C(g) + x:C(g)",
    "nested": "x + C(nest) + C(g)",
    "empty cells": "x + C(cell) * C(h)",
    "timestamp": "stamp + C(g)",
    "cubic": "C(g) + year + I(year**2) + I(year**3)",
    "trends": "C(g) + year:C(g)",
    "contrasts": "x + C(g, contr.sum)",
    "contrast slopes": "x + C(g) + x:C(g, contr.sum)",
    "splines": "C(g):poly(x, 2)",
}
# Where both paths lose digits to the columns' own condition number.
TOLERANCES = {"cubic": 1e-6, "trends": 1e-8}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("vcov", ["classical", "HC1", "HC3", "few", "many", "HAC"])
def test_factors_in_least_squares(data, householder, model, vcov):
    options = {"vcov": covariance(vcov, data), "weights": data.w.to_numpy()}
    fit = fm.ols(f"y ~ {MODELS[model]}", data, **options)
    X = dummies(MODELS[model], data)
    truth = householder(fm.ols, data.y.to_numpy(), X, **options)
    assert_same(fit, truth, TOLERANCES.get(model, 1e-9))


@pytest.mark.parametrize("model", ["two factors", "empty cells", "trends"])
@pytest.mark.parametrize(
    ("estimator", "response", "vcov"),
    [
        (fm.poisson, "count", "HC0"),
        (fm.negbin, "count", "classical"),
        (fm.negbin, "count", "two"),
        (fm.duration, "time", "opg"),
        (fm.duration, "time", "HAC"),
    ],
)
def test_factors_in_likelihoods(data, householder, model, estimator, response, vcov):
    fit = estimator(f"{response} ~ {MODELS[model]}", data, vcov=covariance(vcov, data))
    X, y = dummies(MODELS[model], data), data[response].to_numpy()
    assert_same(fit, householder(estimator, y, X, vcov=covariance(vcov, data)), 1e-7)


@pytest.mark.parametrize("model", ["two factors", "trends"])
def test_factors_in_several_indices(data, model):
    fit = fm.mlogit(f"f ~ {MODELS[model]}", data, vcov=covariance("few", data))
    X = dummies(MODELS[model], data)
    assert_same(fit, fm.mlogit(data.f.to_numpy(), X, vcov=covariance("few", data)), 1e-7)
    fit = fm.duration(f"time ~ {MODELS[model]}", data, scale="C(nest)", vcov="HC0")
    Z = model_matrix("C(nest)", data).to_numpy(float)
    assert_same(fit, fm.duration(data.time.to_numpy(), X, scale=Z, vcov="HC0"), 1e-7)


def test_factors_in_a_family_written_in_python(data):
    def terms(y, index):
        mean = np.exp(index)
        return y * index - mean, y - mean, -mean

    fit = fm.single_index(terms)("count ~ x + C(g)", data)
    truth = fm.poisson("count ~ x + C(g)", data)
    assert_allclose([fit.params, fit.se], [truth.params, truth.se], atol=1e-8)


def test_batches_equal_their_single_fits(data):
    halves = data.assign(half=data.index % 2)
    batch = fm.fit_by(fm.poisson, "count ~ x + C(g)", halves, by="half", vcov="HC0")
    assert_same(batch[1], fm.poisson("count ~ x + C(g)", halves[1::2], vcov="HC0"))
    X, y = sparse_problem()
    X, Y = np.hstack([X, X[::-1, :6]]), np.stack([y, y[::-1]])
    batch = fm.fit_many(fm.ols, Y, scipy.sparse.csr_array(X), vcov="HC3")
    assert_same(batch[1], fm.ols(Y[1], X, vcov="HC3"))


@pytest.mark.parametrize("model", ["slopes", "contrast slopes", "nested"])
@pytest.mark.parametrize("vcov", ["HC2", "two"])
def test_missing_rows_and_frequencies(data, model, vcov):
    holed = data.assign(
        x=data.x.mask(data.index % 17 == 0), g=data.g.astype("Int64").mask(data.index % 23 == 0)
    )
    complete = holed.dropna()
    fit = fm.ols(f"y ~ {MODELS[model]}", holed, freq="f", vcov=covariance(vcov, holed))
    X = dummies(MODELS[model], complete.astype({"g": int}))
    options = {"freq": complete.f.to_numpy(), "vcov": covariance(vcov, complete)}
    assert_same(fit, fm.ols(complete.y.to_numpy(), X, **options))


def test_an_infinite_slope_at_the_base_level_is_named(data):
    row = int(np.argmax(data.g == 0))
    with pytest.raises(fm.InputError, match=rf"infinite .* row {row}\b"):
        fm.ols("y ~ C(g) + x:C(g)", data.assign(x=data.x.mask(data.index == row, np.inf)))


@pytest.mark.parametrize("model", ["two factors", "no constant", "trends", "contrasts"])
def test_predictions_and_leverages(data, model):
    fit = fm.ols(f"y ~ {MODELS[model]}", data, vcov="HC1")
    X = dummies(MODELS[model], data)
    truth = fm.ols(data.y.to_numpy(), X, vcov="HC1")
    ours, theirs = fit.predict(data, interval="confidence"), truth.predict(X, interval="confidence")
    assert_allclose(np.array(ours, float), np.array(theirs, float), atol=1e-9)
    assert_allclose(fit.leverage(data), truth.leverage(X), rtol=1e-9)


@pytest.mark.parametrize("model", ["two factors", "nested"])
def test_a_stream_whose_chunks_lack_levels(data, model):
    ordered = data.sort_values("g")
    formula = f"count ~ {MODELS[model]}"
    fit = fm.poisson(formula, lambda: (ordered[i : i + 700] for i in range(0, N, 700)), vcov="HC0")
    assert_same(fit, fm.poisson(formula, data, vcov="HC0"), 1e-8)


def sparse_problem(timestamp=False):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((N, 60)) * (rng.random((N, 60)) < 0.05)
    X[:, 7] = rng.standard_normal(N) + 1.7e9 * timestamp
    X[:, 20], X[:, 30] = 0, X[:, 10] - X[:, 11]
    return X, rng.poisson(np.exp(0.2 * X[:, :5].sum(1))).astype(float)


@pytest.mark.parametrize("estimator", [fm.ols, fm.poisson])
@pytest.mark.parametrize("vcov", ["classical", "HC1", "few", "many", "HAC"])
@pytest.mark.parametrize("timestamp", [False, True])
def test_sparse_matrices(data, estimator, vcov, timestamp):
    X, y = sparse_problem(timestamp)
    X[::50, 3] = np.nan
    options = {"intercept": True, "missing": "drop", "vcov": covariance(vcov, data)}
    fit, truth = (estimator(y, each, **options) for each in (scipy.sparse.csr_array(X), X))
    assert_same(fit, truth, 1e-8)
    for fitted in fit, truth:
        assert_allclose(fitted.predict(scipy.sparse.csr_array(X)), truth.predict(X), atol=1e-8)


@given(
    rows=st.integers(300, 900),
    columns=st.integers(20, 70),
    density=st.sampled_from([0.01, 0.05, 0.3]),
    unit=st.sampled_from([1, 1e-150, 1e150]),
    intercept=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_sparse_matrix_equals_its_array(rows, columns, density, unit, intercept, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 4, (rows, columns)) * (rng.random((rows, columns)) < density) * 1.0
    X[:, rng.integers(columns)] = X[:, 0] + X[:, 1]
    X[:, rng.integers(columns)] *= unit
    y, options = rng.standard_normal(rows), {"weights": rng.integers(4, size=rows) / 3}
    fit = fm.ols(y, scipy.sparse.csr_array(X), intercept=intercept, **options)
    assert_same(fit, fm.ols(y, X, intercept=intercept, **options))


@pytest.mark.once
@pytest.mark.parametrize("kind", ["csr_matrix", "csc_array", "coo_array", "lil_matrix"])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
def test_sparse_formats(kind, dtype):
    X, y = sparse_problem()
    X = np.round(X).astype(dtype)
    assert_same(fm.ols(y, getattr(scipy.sparse, kind)(X)), fm.ols(y, X))


@pytest.mark.once
def test_repeated_and_unsorted_entries_add_up_and_stay_as_they_were():
    rng = np.random.default_rng(2)
    columns, values = rng.integers(40, size=3 * N), rng.standard_normal(3 * N)
    X = scipy.sparse.csr_array((values.copy(), columns.copy(), 3 * np.arange(N + 1)), (N, 40))
    y = rng.standard_normal(N)
    assert_same(fm.ols(y, X), fm.ols(y, X.toarray()))
    assert_array_equal(X.indices, columns)
    assert_array_equal(X.data, values)


@pytest.mark.once
def test_bad_sparse_matrices():
    X, y = sparse_problem()
    X[5, 40] = np.inf
    with pytest.raises(fm.InputError, match=r"Column 40 .* infinite .* row 5\b"):
        fm.ols(y, scipy.sparse.csr_array(X))
    corrupt = scipy.sparse.csr_array(X)
    corrupt.indices[3] = 60
    with pytest.raises(fm.InputError, match="out of range"):
        fm.ols(y, corrupt)
    with pytest.raises(fm.InputError, match="limit is 5,000"):
        fm.ols(y, scipy.sparse.csr_array((N, 10**9)))


def wide_problem(columns, condition):
    rng = np.random.default_rng(3)
    left, right = (np.linalg.qr(rng.standard_normal((n, columns)))[0] for n in (1700, columns))
    X = left * np.geomspace(1, 1 / condition, columns) @ right
    return X, X @ rng.standard_normal(columns) * 30 + rng.standard_normal(len(X))


@pytest.mark.parametrize(("columns", "condition"), [(70, 3), (200, 10), (400, 1e9)])
def test_wide_designs_against_lapack_qr(columns, condition):
    X, y = wide_problem(columns, condition)
    q, r = np.linalg.qr(X)
    residuals, influence = y - q @ (q.T @ y), np.linalg.solve(r, q.T)
    fit, tolerance = fm.ols(y, X, vcov="HC0"), 1e-13 + 1e-14 * condition
    assert_allclose(fit.se, np.linalg.norm(influence * residuals, axis=1), rtol=tolerance)
    assert_allclose((fit.params - influence @ y) / fit.se, 0, atol=100 * tolerance)


@pytest.mark.once
def test_a_wide_design_drops_what_only_distant_columns_explain():
    X, y = wide_problem(200, 3)
    X[:, 3] = 1.7e9 + 1e6 * X[:, 3]
    X[:, 4] = X[:, 3] + X[:, 150]  # rounded at 1e-7, far above the rounding of column 150
    X[:, 180] = X[:, 1] + X[:, 179]
    fit = fm.ols(y, X, intercept=True)
    assert fit.collinear == ("x150", "x180")
    assert_allclose(fit.rss, fm.ols(y, np.delete(X, [150, 180], 1), intercept=True).rss)


@pytest.mark.once
def test_no_thread_count_changes_a_bit():
    from threadpoolctl import threadpool_limits

    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"x": rng.standard_normal(40_000), "g": rng.integers(300, size=40_000)})
    frame["y"], fits = rng.poisson(2, len(frame)), []
    for threads in 1, 2:
        with threadpool_limits(threads):
            fits.append(fm.poisson("y ~ x + C(g)", frame, vcov="HC0", threads=threads))
    assert_array_equal(fits[0].params, fits[1].params)
    assert_array_equal(fits[0].se, fits[1].se)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("columns", [2, 7, 20])
def test_passes_that_skip_packing_equal_those_that_pack(order, columns):
    rng = np.random.default_rng(5)
    X = np.array(rng.standard_normal((5003, columns)), order=order)
    y, weights = rng.poisson(2, len(X)), rng.integers(3, size=len(X))
    X[:, 0] += 1.7e9
    X[700, -1] = np.nan
    packed = X.astype(X.dtype.newbyteorder())
    fit = fm.ols(y, X, intercept=True, missing="drop")
    assert_allclose(fit.predict(X), fit.predict(packed), rtol=1e-13)

    blocks = [
        Block([[each]], {"response": y, "weights": weights}, len(y), drop=True)
        for each in (X, packed)
    ]
    theta = rng.standard_normal((1, columns + 1)) / 10
    point = plain_point(Poisson(), index_table([range(1, columns + 1)]), columns + 2, theta)
    point.basis.shift[0, 1], point.basis.scale[0, 1] = 1.7e9 / 2, 1 / 2
    ours, theirs = (evaluate_at(block, point, 1) for block in blocks)
    assert_allclose(ours.loglik, theirs.loglik, rtol=1e-13)
    assert_allclose(ours.score, theirs.score, atol=1e-9)


@pytest.mark.once
@pytest.mark.parametrize("name", ["CR2", "CR3", "panel HAC", "Driscoll-Kraay"])
def test_factors_and_sparse_matrices_under_few_clusters_and_true_time(data, householder, name):
    unit, time = np.divmod(np.random.default_rng(6).permutation(N + 200)[:N], 40)
    vcov = {
        "CR2": fm.Cluster(time, method="CR2"),
        "CR3": fm.Cluster(time, method="CR3"),
        "panel HAC": fm.HAC(2, time=time, unit=unit),
        "Driscoll-Kraay": fm.DriscollKraay(time),
    }[name]
    options = {"vcov": vcov, "weights": data.w.to_numpy()}
    for model in "two factors", "empty cells":
        X = dummies(MODELS[model], data)
        truth = householder(fm.ols, data.y.to_numpy(), X, **options)
        for fit in (
            fm.ols(f"y ~ {MODELS[model]}", data, **options),
            fm.ols(data.y.to_numpy(), scipy.sparse.csr_array(X), **options),
        ):
            assert_same(fit, truth, 1e-8)
            assert_allclose(fit.conf_int(), truth.conf_int(), atol=1e-8)


@pytest.mark.parametrize("by", ["C(h)", "C(nest, contr.sum)", "C(g)", "high"])
def test_float32_shares_times_a_factor_lose_the_columns_that_doubles_do(data, by):
    shares = np.random.default_rng(3).dirichlet([1, 1, 1], N).T
    exact = data.assign(high=data.z > 0, **dict(zip("pqr", shares, strict=True)))
    rounded = exact.astype(dict.fromkeys("pqr", np.float32))
    got, want = (fm.ols(f"y ~ {by} * (p + q + r)", each) for each in (rounded, exact))
    assert_allclose(got.se, want.se, rtol=1e-5)


@pytest.mark.once
def test_a_product_of_float32_columns_is_exact(data):
    place = data.assign(lat=np.float32(40.7 + data.x / 100), lon=np.float32(data.z / 100 - 74))
    got = fm.ols("y ~ lat * lon", place)
    assert got.tvalues[-1] == pytest.approx(fm.ols("y ~ x * z", data).tvalues[-1], abs=0.01)


@pytest.mark.parametrize("estimator", [fm.ols, fm.poisson])
@pytest.mark.parametrize("text", ["p + q + r", "high * (p + q + r)", "p + q + r | nest"])
def test_float32_shares_lose_a_column_in_each_group(data, estimator, text):
    shares = np.random.default_rng(3).dirichlet([1, 1, 1], N).T.astype(np.float32)
    frame = data.assign(high=data.z > 0, **dict(zip("pqr", shares, strict=True)))
    batch = fm.fit_by(estimator, f"count ~ {text}", frame, by="h")
    alone = [estimator(f"count ~ {text}", rows).se for _, rows in frame.groupby("h")]
    assert np.isnan(alone).any(1).all()
    assert_allclose(batch.se, alone, rtol=1e-7)


@pytest.mark.once
@pytest.mark.parametrize("estimator", [fm.ols, fm.poisson])
@pytest.mark.parametrize(("dtype", "off"), [(np.float32, 1e-3), (np.float16, 0.2)])
@pytest.mark.parametrize("text", ["x + p + q + r", "x + C(h) * (p + q + r)", "x + p + q + r | h"])
def test_rounded_shares_are_predicted_if_they_sum_to_one(data, estimator, dtype, off, text):
    shares = np.random.default_rng(3).dirichlet([1, 1, 1], N).T.astype(dtype)
    frame = data.assign(**dict(zip("pqr", shares, strict=True)))
    fit, short = (estimator(f"count ~ {each}", frame) for each in (text, text.replace(" + r", "")))
    assert_allclose(fit.predict(frame), short.predict(frame), rtol=1e-7)
    got, want = (each.margins(frame, variables="x") for each in (fit, short))
    assert_allclose([got.estimate, got.se], [want.estimate, want.se], rtol=1e-6)
    assert np.isnan(fit.predict(frame.assign(r=frame.r + off))).all()
