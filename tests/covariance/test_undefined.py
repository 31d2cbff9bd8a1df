import dense
import numpy as np
import pandas as pd
import pytest

import fastml as fm

pytestmark = pytest.mark.once
BY_UNIT = fm.Cluster("unit")


@pytest.fixture
def frame(rng):
    frame = dense.panel(rng, 20, 12)
    frame["treated"] = 1.0 * (frame.unit == 3) * (frame.time > 5)
    frame["row"] = 1.0 * (frame.index == 7)
    frame["count"] += 1 + rng.poisson(rng.gamma(1, 5, len(frame)))
    frame["instrument"] = frame.x + frame.e
    return frame


def undefined(cause, estimator, *arguments, **options):
    """The names whose errors are NaN, after one warning."""
    with pytest.warns(fm.CovarianceWarning, match=cause) as said:
        fit = estimator(*arguments, **options)
    assert len(said) == 1
    assert (np.isnan(fit.pvalues) == np.isnan(fit.se)).all()
    return [name for name, se in zip(fit.names, fit.se, strict=True) if np.isnan(se)]


def iv(*arguments, **options):
    return fm.iv(*arguments, endog="x", instruments="instrument", **options)


@pytest.mark.parametrize(
    ("estimator", "effects"),
    [
        *((each, "") for each in (fm.ols, iv, fm.negbin, fm.tobit, fm.duration, fm.cox, fm.ologit)),
        *((each, "| unit + time") for each in (fm.ols, iv, fm.poisson, fm.gamma)),
    ],
)
def test_one_treated_cluster_or_row(frame, estimator, effects):
    frame["count"] = frame["count"].clip(8, 11) if estimator is fm.ologit else frame["count"]
    frame.loc[7, "count"] = 9
    text = f"count ~ x + treated {effects}"
    assert undefined("single cluster", estimator, text, frame, vcov=BY_UNIT) == ["treated"]
    assert np.isfinite(estimator(text, frame, vcov="HC1").se).all()
    text = f"count ~ x + row {effects}"
    assert undefined("single row", estimator, text, frame, vcov="HC1") == ["row"]


@pytest.mark.parametrize(
    "vcov",
    [
        fm.Cluster("unit", method="CR2"),
        fm.Cluster("unit", method="CR3"),
        fm.Cluster("time", "unit"),
    ],
)
@pytest.mark.parametrize("effects", ["", "| unit + time"])
def test_every_clustered_covariance(frame, vcov, effects):
    text = f"y ~ x + treated {effects}"
    assert undefined("single cluster", fm.ols, text, frame, vcov=vcov) == ["treated"]


def test_the_others_stand(frame):
    with pytest.warns(fm.CovarianceWarning):
        fit = fm.ols("y ~ x + treated", frame, vcov=BY_UNIT)
    X, units = dense.full_design(frame, ["x", "treated"]), frame.unit.to_numpy()
    bare = dense.by_kernel(X, frame.y.values, np.ones(len(X)), units[:, None] == units)
    assert fit["x"].se == pytest.approx(bare[0] * np.sqrt(20 / 19 * (len(X) - 1) / (len(X) - 3)))
    assert fit.wald("x = 0").pvalue == pytest.approx(fit["x"].pvalue)
    assert np.isnan(fit.f_test.pvalue)
    assert np.isnan(fit.delta(lambda b: b["x"] + b["treated"]).se)
    with pytest.raises(fm.InputError, match="undefined"):
        fit.wald("treated = x")


@pytest.mark.parametrize("effects", ["", "| time"])
def test_any_value_outside_and_any_inside(frame, effects):
    frame["dose"] = np.where(frame.unit == frame.unit[0], frame.z, 7.0)
    found = undefined("single cluster", fm.ols, f"y ~ x + dose {effects}", frame, vcov=BY_UNIT)
    assert found == ["Intercept", "dose"][bool(effects) :]


def test_a_base_level_in_one_cluster(frame):
    frame["arm"] = np.where(frame.unit == 0, "a", np.where(frame.unit % 2, "b", "c"))
    with pytest.warns(fm.CovarianceWarning, match="sum of columns"):
        fit = fm.ols("y ~ arm + x", frame, vcov=BY_UNIT)
    assert np.isnan(fit.se).tolist() == [True, True, True, False]
    assert 0 < fit.wald("`arm[T.b]` = `arm[T.c]`").pvalue < 1


@pytest.mark.parametrize("effects", ["", "| time"])
def test_a_wide_factor(rng, effects):
    frame = dense.panel(rng, 150, 10)
    frame["pair"] = np.where(frame.unit == 149, 99, frame.unit % 70)
    found = undefined("single", fm.ols, f"y ~ x + C(pair) {effects}", frame, vcov=BY_UNIT)
    assert found == ["C(pair)[T.99]"]


def test_an_endogenous_column_in_one_cluster(frame):
    options = {"endog": "treated", "instruments": ["z", "instrument"], "vcov": BY_UNIT}
    for data in frame, [frame[:100], frame[100:]]:
        assert undefined("single cluster", fm.iv, "y ~ x + treated", data, **options) == ["treated"]


def test_streams_and_batches(frame):
    frame["unit"] = "state " + frame.unit.astype(str)
    chunks = [frame[:50], frame[50:130], frame[130:]]
    assert undefined("cluster", fm.poisson, "count ~ x + treated", chunks, vcov=BY_UNIT) == [
        "treated"
    ]
    both = pd.concat([frame.assign(part=0), frame.assign(part=1, treated=frame.z)])
    batch = fm.fit_by(fm.ols, "y ~ x + treated", both, by="part", vcov=BY_UNIT)
    assert np.isnan(batch.se).tolist() == [[False, False, True], [False] * 3]
    outcomes, X = np.tile(frame.y, (40, 1)), frame[["x", "row"]].to_numpy()
    shared = fm.fit_many(fm.ols, outcomes, X, intercept=True, vcov="HC1")
    assert np.isnan(shared.se).tolist() == [[False, False, True]] * 40


def test_zero_by_construction(rng):
    frame = pd.DataFrame({"unit": np.arange(40) % 2, "time": np.arange(40) // 2})
    frame[["x", "y"]] = rng.normal(size=(40, 2))
    assert undefined("zero by", fm.ols, "y ~ x | unit + time", frame, vcov=BY_UNIT) == ["x"]
    assert len(undefined("zero by", fm.ols, "y ~ unit * I(time > 9)", frame, vcov=BY_UNIT)) == 4
    frame["y"] *= frame.unit
    assert undefined("zero by", fm.ols, "y ~ unit", frame, vcov="HC1") == ["Intercept"]


def test_what_is_defined_stands(frame):
    """More columns than clusters, a few treated clusters, and one row that is repeated."""
    frame["few"] = (frame.unit < 5) * 1.0
    assert np.isfinite(fm.ols("y ~ C(time) * few + C(time):x", frame, vcov=BY_UNIT).se).all()
    for effects in "", "| unit":
        fit = fm.ols(f"y ~ x + row {effects}", frame, vcov="HC0", freq=1 + frame.row)
        assert np.isfinite(fit.se).all()


def test_ids_that_look_alike_in_different_chunks(frame):
    frame["unit"] = "state " + frame.unit.astype(str)
    chunks = [frame[:100], frame[100:].assign(unit=frame.unit[100:] + " ")]
    with pytest.raises(fm.InputError, match="differ only in outer spaces"):
        fm.ols("y ~ x", chunks, vcov=BY_UNIT)


@pytest.mark.parametrize("estimator", [fm.ols, iv, fm.poisson])
@pytest.mark.parametrize("design", ["(unit != 3) * (time > 5)", "(unit > 10) + treated"])
def test_one_control_or_one_switch(frame, estimator, design):
    frame["policy"], text = (
        1.0 * frame.eval(design, engine="python"),
        "count ~ x + policy | unit + time",
    )
    assert undefined("single cluster", estimator, text, frame, vcov=BY_UNIT) == ["policy"]
    frame.loc[(frame.unit == 4) & (frame.time > 7), "policy"] += 1
    assert np.isfinite(estimator(text, frame, vcov=BY_UNIT).se).all()


def test_a_second_treated_cluster_that_is_dropped_does_not_count(frame):
    frame["treated"] += (frame.unit == 4) * (frame.time > 5)
    frame["count"] *= frame.unit != 4
    text = "count ~ x + treated | unit + time"
    assert undefined("single cluster", fm.poisson, text, frame, vcov=BY_UNIT) == ["treated"]


@pytest.mark.filterwarnings("ignore::fastml.FastmlWarning")
@pytest.mark.parametrize("by_row", [False, True])
def test_undefined_where_leaving_out_a_unit_loses_the_slope(rng, by_row):
    """Alone and in a batch, for columns that follow one factor but for a few rows or units."""
    frame = dense.panel(rng)
    units = np.arange(len(frame)) if by_row else frame.region.to_numpy()
    absorb, D = (
        [frame.unit.values, frame.time.values],
        dense.full_design(frame, [], ["unit", "time"]),
    )
    X = np.array([rng.integers(3, size=9)[absorb[b % 2]] for b in range(24)], float)
    for b, x in enumerate(X):
        x += np.isin(units, rng.choice(units, 2 - b // 12)) * rng.normal(size=len(x))
    rank = np.linalg.matrix_rank
    lost = [
        any(rank(np.c_[D, x][units != g]) == rank(D[units != g]) for g in set(units)) for x in X
    ]
    options = {"absorb": absorb, "vcov": "HC1" if by_row else fm.Cluster(units)}
    Y = rng.normal(size=X.shape)
    assert [np.isnan(fm.ols(y, x, **options).se[0]) for y, x in zip(Y, X, strict=True)] == lost
    assert np.isnan(fm.fit_many(fm.ols, Y, X[..., None], **options).se[:, 0]).tolist() == lost
    assert 0 < sum(lost) < len(lost)


@pytest.mark.parametrize("estimator", [fm.ols, iv, fm.poisson, fm.gamma])
@pytest.mark.parametrize("units", [20, 400])
@pytest.mark.parametrize("effects", ["time", "unit + time"])
def test_a_base_level_in_one_cluster_beside_effects(rng, estimator, units, effects):
    frame = dense.panel(rng, units, 12)
    frame = frame.assign(count=frame["count"] + 1, instrument=frame.x + frame.e)
    frame["arm"], text = rng.choice(["b", "c"], len(frame)), f"count ~ arm + x | {effects}"
    frame.loc[(frame.unit == 3) & (frame.time > 5), "arm"] = "a"
    found = undefined("sum of columns", estimator, text, frame, vcov=BY_UNIT)
    assert found == ["arm[T.b]", "arm[T.c]"]
    with pytest.warns(fm.CovarianceWarning):
        fit = estimator(text, frame, vcov=BY_UNIT)
    rebased = frame.assign(arm=frame.arm.replace("a", "z"))
    with pytest.warns(fm.CovarianceWarning):
        want = estimator(text, rebased, vcov=BY_UNIT)["arm[T.c]"]
    assert fit.wald("`arm[T.b]` = `arm[T.c]`").pvalue == pytest.approx(want.pvalue)
    frame.loc[(frame.unit == 4) & (frame.time > 5), "arm"] = "a"
    assert np.isfinite(estimator(text, frame, vcov=BY_UNIT).se).all()


@pytest.mark.filterwarnings("ignore::fastml.FastmlWarning")
@pytest.mark.parametrize("by_row", [False, True])
def test_undefined_where_leaving_out_a_unit_loses_a_sum(rng, by_row):
    """Alone and in a batch, for two columns whose sum follows a factor but for one unit or two."""
    frame = dense.panel(rng)
    units = np.arange(len(frame)) if by_row else frame.region.to_numpy()
    X, lost = rng.normal(size=(24, len(frame), 3)), np.arange(24) % 2 == 0
    for x, one in zip(X, lost, strict=True):
        odd = np.isin(units, rng.choice(np.unique(units), 1 if one else 2, replace=False))
        x[:, 2] = np.sqrt(frame.time) - x[:, 0] + odd * rng.uniform(1, 2, len(x))
    absorb = [frame.unit.values, frame.time.values]
    options = {"absorb": absorb, "vcov": "HC1" if by_row else fm.Cluster(units)}
    Y, want = rng.normal(size=X.shape[:2]), np.outer(lost, [True, False, True]).tolist()
    alone = [fm.ols(y, x, **options).se for y, x in zip(Y, X, strict=True)]
    assert np.isnan(alone).tolist() == want
    assert np.isnan(fm.fit_many(fm.ols, Y, X, **options).se).tolist() == want
