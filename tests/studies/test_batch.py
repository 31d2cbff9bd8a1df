"""A batch answers as its single fits do."""

import datetime as dt
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from samples import LIBRARIES, SOME, close, design, outcome, same_fit

import fastml as fm

pytestmark = pytest.mark.filterwarnings("ignore::fastml.CollinearityWarning")


def answers(batch, ask, like):
    """What each single fit says, with NaN where it has no answer."""
    found = np.full(np.shape(like), np.nan)
    for b in range(len(batch)):
        try:
            found[b] = ask(batch[b], b)
        except fm.FastmlError:
            continue
    assert not np.isnan(found).all()
    return found


def agree(batch, got, ask, rtol=1e-7):
    close(got, answers(batch, ask, got), rtol, 1e-12)


@pytest.mark.parametrize("model", SOME)
@pytest.mark.parametrize("vcov", [None, fm.Cluster(np.arange(80) % 16)])
def test_methods_equal_those_of_the_single_fits(rng, model, vcov):
    X, new = design(rng, (7, 80)), design(rng, (7, 4))
    estimator, Y, options = outcome(rng, model, X)
    Y[1, 0], X[2, :, 2], new[3, 0, 1], new[4, 1, 0] = np.nan, X[2, :, 1], np.nan, 2
    batch = fm.fit_many(estimator, Y, X, vcov=vcov, **options)
    agree(batch, batch.vcov, lambda fit, _: fit.vcov)
    for text in "x1 = 0.1", "x1 = x2, x0 = 1":
        agree(batch, batch.wald(text).pvalue, lambda fit, _, text=text: fit.wald(text).pvalue)
    for function in (
        lambda b: b["x0"] / b["x1"],
        lambda b: np.exp(b[:2]),
        lambda b: b[0] / np.sum(b[:2]),  # on arrays, it would add up all the problems
        lambda b: max(b[0], b[1]),
    ):
        got = batch.delta(function)
        agree(batch, got.lower, lambda fit, _, f=function: fit.delta(f).lower, 1e-6)
    agree(batch, batch.predict(new), lambda fit, b: fit.predict(new[b]))
    agree(batch, batch.predict(new[0], kind="index"), lambda f, _: f.predict(new[0], kind="index"))
    if estimator is not fm.duration:
        agree(batch, batch.residuals(Y, X), lambda fit, b: fit.residuals(Y[b], X[b]))
    if estimator is fm.ols:
        agree(batch, batch.r2, lambda fit, _: fit.r2)


def test_offsets_in_predictions(rng):
    X, offset = design(rng, (5, 40)), rng.normal(size=(5, 40))
    batch = fm.poisson(outcome(rng, "poisson", X)[1], X, offset=offset)
    for new, own in (X, offset), (X, offset[0]), (X[0], offset), (X[0], offset[0]):
        want = np.exp(np.vecdot(new, batch.params[:, None]) + own)
        close(batch.predict(new, offset=own), want)


def test_a_wald_test_beside_a_timestamp(rng):
    X = design(rng, (5, 40))
    Y = outcome(rng, "ols", X)[1]
    X[..., 1] = X[..., 1].round(2) * 100
    centred, shifted = (fm.ols(Y, X + np.array([0, start, 0]), vcov="HC1") for start in (0, 1.7e9))
    want = centred.wald("x0 = 0, x1 = 0").statistic
    close(shifted.wald("x0 = 0, x1 = 0").statistic, want, 1e-6)


@pytest.mark.parametrize("constant", ["added", "given", "none"])
def test_responses_on_one_matrix(rng, constant):
    X = design(rng, 3000, 4)[:, constant != "given" :]
    Y = (rng.normal(size=(200, X.shape[1])) @ X.T + rng.normal(size=(200, 3000))) * 1e5
    Y += 1e8 * (constant != "none")
    Y[190], Y[191, 5], Y[192] = 3 * X[:, -1], np.nan, 1e120 * Y[0]
    options = {"intercept": constant == "added"}
    batch = fm.fit_many(fm.ols, Y, X, **options)
    assert batch.status[190:193].tolist() == ["ok", "invalid input", "ok"]
    some = batch[[0, 7, 199, 192]]
    for b, problem in enumerate([0, 7, 199, 192]):
        want = fm.ols(Y[problem], X, **options)
        same_fit(some[b], want, 1e-10)
        close([some.r2[b], some.f_test.statistic[b]], [want.r2, want.f_test.statistic])
        close(some.wald("x1 = x2").statistic[b], want.wald("x1 = x2").statistic)
        close(some.predict(X[:3])[b], want.predict(X[:3]))
        close(
            some[b].predict(X[:3], interval="confidence").se,
            want.predict(X[:3], interval="confidence").se,
        )
    close(batch.vcov[7], fm.ols(Y[7], X, **options).vcov, 1e-9, 1e-6)
    assert fm.lr_test(fm.ols(Y[7], X[:, :-1], **options), batch[7]).df == 1


@pytest.mark.parametrize("library", LIBRARIES)
def test_frames_of_responses_and_of_varying_columns(rng, library):
    genes = {name: rng.normal(size=30) for name in "abc"}
    frame, X, y = LIBRARIES[library](genes), design(rng, 30, 2), rng.random(30) < 0.5
    batch = fm.fit_many(fm.ols, frame, X)
    assert batch.keys.tolist() == list("abc")
    same_fit(batch["b"], fm.ols(genes["b"], X))
    for estimator in fm.logit, lambda y, X, **options: fm.logit(y, X, **options):
        batch = fm.fit_many(estimator, y, X, varying=frame, vcov="HC1")
        assert batch.names == ("x0", "x1", "varying")
        same_fit(batch["c"], fm.logit(y, np.c_[X, genes["c"]], vcov="HC1"))
    stacked = pd.DataFrame(genes).T
    close(fm.fit_many(fm.ols, stacked, X)["b"].params, fm.ols(genes["b"], X).params)


@pytest.fixture
def groups(rng):
    n = 600
    data = pd.DataFrame({name: rng.normal(size=n) for name in "yx"})
    data = data.assign(year=rng.integers(2001, 2005, n), firm=rng.integers(12, size=n))
    data["day"] = pd.to_datetime(data.year.astype(str), format="%Y")
    data["f"] = rng.choice(list("abc"), n)
    data.loc[(data.year == 2002) & (data.f == "c"), "f"] = "b"
    data.loc[::40, "x"] = np.nan
    return data


def test_look_up(groups):
    batch = fm.fit_by(fm.ols, "y ~ x", groups, by="year")
    assert batch.loc[2003].nobs == batch[2].nobs == batch[-2].nobs
    for part in batch[1::2], batch[[1, 3]], batch[batch.keys % 2 == 0], batch.loc[[2002, 2004]]:
        assert part.keys.tolist() == [2002, 2004]
        assert np.array_equal(part.se, batch.se[1::2])
    crossed = fm.fit_by(fm.ols, "y ~ x", groups, by=["day", "f"])
    assert crossed[pd.Timestamp("2001-01-01"), "b"].nobs == crossed[dt.date(2001, 1, 1), "b"].nobs
    for key, message in (2003, r"loc\[2003\]"), ("x", "No fit has the key"), (slice(0), "no fit"):
        with pytest.raises(fm.InputError, match=message):
            batch[key]


@pytest.mark.parametrize("formula", ["y ~ x + f", "y ~ x | firm", "y ~ x | firm + f"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_each_row_is_predicted_by_its_own_group(groups, formula, wrapped):
    estimator = (lambda *args, **options: fm.ols(*args, **options)) if wrapped else fm.ols
    options = {"vcov": fm.Cluster(groups.firm.to_numpy()), "weights": 1.0 + groups.index % 3}
    batch = fm.fit_by(estimator, formula, groups, by="year", **options)
    residuals, predictions = batch.residuals(groups), batch.predict(groups)
    for b, (year, rows) in enumerate(groups.groupby("year")):
        want = fm.ols(formula, rows, vcov=fm.Cluster("firm"), weights=1.0 + rows.index % 3)
        close(batch.conf_int()[b, batch.names.index("x")], want["x"].conf_int(), 1e-7)
        close(
            [batch.wald("x = 1").pvalue[b], batch.r2[b]], [want.wald("x = 1").pvalue, want.r2], 1e-7
        )
        close(residuals[groups.year == year], want.residuals(rows), 1e-6, 1e-8)
        close(predictions[groups.year == year], want.predict(rows), 1e-6, 1e-8)
    new = {"x": [1, 1], "f": ["a", "a"], "firm": [0, 0], "year": [2001, 1999]}
    everyone = batch.predict(new, by=False)
    close(batch.predict(new), [everyone[0, 0], np.nan])


@pytest.mark.parametrize("own_ids", [False, True])
@pytest.mark.parametrize("factors", [1, 3])
@pytest.mark.parametrize("kind", ["classical", "HC1", "cluster"])
def test_absorbed_effects_in_stacked_problems(rng, own_ids, factors, kind):
    X, ids = rng.normal(size=(34, 60, 2)) + 1e3, rng.integers(7, size=(34, 60))
    ids = ids if own_ids else np.broadcast_to(ids[0], ids.shape)
    Y, time = X[..., 0] + ids + rng.normal(size=ids.shape), np.arange(60) % 4
    X[1, :, 1], Y[2, 0], X[3, :, 1] = ids[1], np.nan, (ids[3] == 2) * (time > 1)

    def absorbed(own):
        return [time, own, time // 2] if factors == 3 else [own]

    def options(own):
        return {"absorb": absorbed(own), "vcov": fm.Cluster(own) if kind == "cluster" else kind}

    batch = fm.fit_many(fm.ols, Y, X, **options(ids if own_ids else ids[0]))
    assert batch.status[:4].tolist() == ["ok", "collinear", "invalid input", "ok"]
    for b in 1, 3, 33:
        with warnings.catch_warnings(action="ignore", category=fm.FastmlWarning):
            want, got = fm.ols(Y[b], X[b], **options(ids[b])), batch[b]
        close(
            [batch.params[b], batch.se[b], batch.pvalues[b]],
            [want.params, want.se, want.pvalues],
            1e-7,
        )
    close([batch.r2[b], got.r2_within, got.aic], [want.r2, want.r2_within, want.aic], 1e-7)
    close(*(fit.predict(X[b] + 1, absorb=absorbed(ids[b])) for fit in (got, want)))
    assert str(got) == str(want)


def test_a_users_function_is_run_on_each_problem(rng):
    def two_steps(y, X, weights):
        first = fm.ols(X[:, 0], X[:, 1], weights=weights)
        return fm.ols(y, np.c_[X[:, 0], first.residuals(X[:, 0], X[:, 1])], weights=weights)

    X, (Y, weights) = rng.normal(size=(4, 30, 2)), rng.uniform(1, 2, (2, 4, 30))
    Y[1, 0] = np.inf
    batch = fm.fit_many(two_steps, Y, X, weights=weights)
    assert batch.status.tolist() == ["ok", "invalid input", "ok", "ok"]
    close(batch.conf_int()[3], two_steps(Y[3], X[3], weights[3]).conf_int())
    close(fm.fit_many(np.median, Y).params[:, 0], np.median(Y, 1))
    with pytest.raises(fm.InputError, match="has no R squared"):
        fm.fit_many(np.median, Y).r2  # noqa: B018


def test_failed_groups_keep_no_matrices(rng):
    data = pd.DataFrame({"y": rng.normal(size=900), "h": np.arange(900) % 60})
    data["g"] = np.maximum(np.arange(900) // 3, 99)
    fm.ols("y ~ C(h)", data)
    tracemalloc.start()
    batch = fm.fit_by(fm.ols, "y ~ C(h)", data, by="g")
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 200 * 60 * 60 * 8 / 4
    assert batch.status.tolist() == ["ok", *["too few rows"] * 200]
    with pytest.raises(fm.InputError, match="more rows than columns"):
        batch[5]


@pytest.mark.parametrize("vcov", ["classical", "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("constant", ["added", "given", "shared"])
def test_many_small_problems(rng, vcov, constant):
    X = design(rng, (400, 23), 4) * [2, 1, 1e-7, 1e9] + [0, 3, 0, 0]
    X = X[..., 1:] if constant == "added" else X
    Y = 5 + X[..., -3] + rng.standard_t(3, (400, 23))
    options = {"vcov": vcov, "intercept": constant == "added"}
    given = X[0] if constant == "shared" else X
    clean = fm.ols(Y, given, **options)
    Y[1, 4], Y[2], Y[3], Y[9] = np.nan, 7, X[3, :, -3], 1e150 * Y[9]
    X[4, :, -1], X[5, :, -1], X[6, :, -1], X[7, 3, 0] = (
        X[4, :, -2],
        np.arange(23) == 4,
        1e8 + X[6, :, -3],
        9,
    )
    X[8, :, -1], X[10, 5, -1] = 1e-160 * X[8, :, -1], np.inf
    batch = fm.ols(Y, given, **options)
    assert np.array_equal(batch.se[11:], clean.se[11:])
    for b in [0, *range(2, 10), 399]:
        own = X[0 if constant == "shared" else b]
        with warnings.catch_warnings(action="ignore", category=fm.FastmlWarning):
            want, got = fm.ols(Y[b], own, **options), batch[b]
        close([*got.params, *got.se, got.r2], [*want.params, *want.se, want.r2], 1e-10)
    close([got.loglik, got.f_test.statistic], [want.loglik, want.f_test.statistic], 1e-10)
    close(
        got.predict(own + 1, interval="prediction").upper,
        want.predict(own + 1, interval="prediction").upper,
    )
    close([batch.vcov[b], batch[-5:].vcov[-1]], [want.vcov] * 2, 1e-9)
    close(batch.residuals(Y[b], own)[b], want.residuals(Y[b], own), 1e-9)
    assert (batch.ok[1], batch.ok[10]) == (False, constant == "shared")
    if vcov == "classical":
        assert fm.lr_test(fm.ols(Y[b], own[:, :-1], **options), got).df == 1


def test_each_coefficient_keeps_its_own_degrees_of_freedom(rng):
    X = design(rng, (4, 40))
    Y, vcov = outcome(rng, "ols", X)[1], fm.Cluster(np.arange(40) % 7, method="CR2")
    for estimator in fm.ols, lambda *args, **options: fm.ols(*args, **options):
        batch = fm.fit_many(estimator, Y, X, vcov=vcov)
        agree(batch, batch.pvalues, lambda fit, _: fit.pvalues)
        agree(batch, batch.wald("x1 = x2").pvalue, lambda fit, _: fit.wald("x1 = x2").pvalue)
        agree(batch, batch.f_test.pvalue, lambda fit, _: fit.f_test.pvalue)
