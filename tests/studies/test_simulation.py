import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client
from samples import close, design, outcome

import fastml as fm


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "set_as_default": False}
    with Client(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


def test_measures_equal_those_of_the_draws():
    drawn = []

    def draw(rng, size):
        drawn.append(rng.exponential(2, (size, 10)))
        return drawn[-1]

    study = fm.simulate(draw, {"m": fm.normal}, 2.0, replications=2500, null=1.0, seed=3, threads=1)
    batch = fm.fit_many(fm.normal, np.concatenate(drawn))
    error, (lower, upper) = batch.params[:, 0] - 2, batch.conf_int()[:, 0].T
    covers, rejects = (lower <= 2) & (upper >= 2), (lower > 1) | (upper < 1)
    got, rmse = study["m", "mean"], np.sqrt((error**2).mean())
    want = [error.mean(), error.std(ddof=1), batch.se.mean(), rmse, covers.mean(), rejects.mean()]
    close(got.estimate, want)
    close(got.se[[0, 2, 4]], [x.std(ddof=1) / 50 for x in (error, batch.se, covers)])
    close(got["rmse"].se, (error**2).std() / 50 / (2 * rmse))
    assert study.to_frame().loc[("m", "mean"), "coverage"] == got["coverage"].estimate


def small_logits(rng, size):
    X = design(rng, (size, 10), 2)
    return {"y": outcome(rng, "logit", X)[1], "X": X}


def test_failures_are_counted_and_threads_change_nothing(capsys):
    first, second = (
        fm.simulate(
            small_logits, {"logit": fm.logit}, {"x1": 0.2}, replications=600, batch_size=100,
            seed=1, threads=threads, progress=threads == 3,
        )
        for threads in (1, 3)
    )  # fmt: skip
    assert first.to_frame().equals(second.to_frame())
    assert first.failures["logit"]["separated"] == first.to_frame().failed.iloc[0] > 0
    assert "separated" in str(first)
    assert "data sets" in capsys.readouterr().err


@pytest.mark.parametrize(("truth", "message"), [([1, 2, 3], "each of"), ({"x0": 0, "x": 1}, "'x'")])
def test_truth_must_match(truth, message):
    with pytest.raises(fm.InputError, match=message):
        fm.simulate(small_logits, {"ols": fm.ols}, truth, replications=10)


def regressions(rng, size, n=20, spread=1.0):
    x = rng.normal(size=(size, n, 2))
    return x[..., 0] + spread * rng.normal(size=(size, n)), x


def by_hand(y, x):
    """The same slope, error and t interval as least squares through the origin on one column."""
    x = x[..., 0]
    squares = (x * x).sum(-1)
    slope = (x * y).sum(-1) / squares
    df = y.shape[-1] - 1
    variance = ((y * y).sum(-1) - slope**2 * squares) / df
    return {"x0": (slope, np.sqrt(variance / squares), df)}


def test_every_way_to_write_an_estimator_gives_one_answer():
    def fit(y, x):
        return fm.ols(y, x[..., :1])

    options = {"truth": {"x0": 1.0}, "replications": 60, "seed": 1, "null": 0.6}
    stacked = {
        "batch": fit,
        "own": by_hand,
        "loop": lambda y, x: list(map(fit, y, x, strict=True)),
    }
    single = {"fit": fit, "own": by_hand, "row": lambda y, x: fit(y, x)["x0"]}
    first = fm.simulate(regressions, stacked, **options).to_frame()
    second = fm.simulate(regressions, single, vectorized=False, **options).to_frame()
    assert 0 < first.rejection.iloc[0] < 1
    close(np.r_[first, second], np.tile(first.iloc[0], (6, 1)), 1e-8)


def test_a_shared_matrix_with_as_many_rows_as_there_are_data_sets(rng):
    X = design(rng, 12)

    def draw(rng, size):
        return rng.normal(size=(size, 12)), X

    first, second = (
        fm.simulate(draw, {"ols": fm.ols}, 0.0, replications=12, seed=1, vectorized=vectorized)
        for vectorized in (True, False)
    )
    close(first.to_frame(), second.to_frame())


def test_a_joint_test_has_its_exact_size_and_power():
    estimators = {"F": lambda y, x: fm.ols(y, x).wald("x0 = 1, x1 = 0")}
    study = fm.simulate(regressions, estimators, replications=20_000, seed=1, level=0.9)
    rate = study["F"]["rejection"]
    assert abs(rate.estimate - 0.1) < 3 * rate.se
    assert "bias" not in str(study)
    assert study.plot().get_xlabel().startswith("rejection")


def test_a_grid_is_its_cells_side_by_side():
    grid = {"n": [10, 40], "spread": {"low": 0.5, "high": 2.0}}
    options = {"replications": 300, "seed": 1, "batch_size": 100, "keep_draws": True}
    estimators = {"own": by_hand, "scaled": lambda y, x, spread: by_hand(y / spread, x)}
    study = fm.simulate(regressions, estimators, lambda n: {"x0": n / 40}, grid=grid, **options)
    alone = fm.simulate(partial(regressions, n=40, spread=2.0), {"own": by_hand}, 1.0, **options)
    table = study.to_frame()
    assert table.index.names == ["n", "spread", "estimator", "parameter"]
    close(table.loc[40, "high", "own", "x0"], alone.to_frame().iloc[0])
    close(study.select(n=40, spread="high")["own"].estimate, alone["own"].estimate)
    assert study["own", "x0"]["sd"].estimate.shape == (4,)
    means = study.draws.groupby(table.index.names, sort=False).estimate.mean()
    close(means, table["mean"])
    close(means[40, "high", "scaled", "x0"], means[40, "high", "own", "x0"] / 2)
    assert study.draws.replication.tolist() == list(range(300)) * 8
    assert [ax.get_title() for ax in study.plot()] == ["x0, spread = low", "x0, spread = high"]


def panels(rng):
    g = np.repeat(np.arange(8), 4)
    return pd.DataFrame({"g": g, "x": rng.normal(size=32), "y": rng.normal(size=32) + g})


def test_frames_bootstraps_and_failures_one_at_a_time():
    def fragile(data):
        if data.x[0] > 0:
            raise fm.ConvergenceError("It failed.")
        return {"x": data.x.mean()}

    estimators = {
        "within": lambda data: fm.ols("y ~ x | g", data),
        "pairs": lambda data, rng: fm.bootstrap(fm.ols, "y ~ x", data, draws=19, seed=rng),
        "wild": lambda data: fm.wild_bootstrap("y ~ x", data, test="x", cluster="g"),
        "fragile": fragile,
    }
    first, second = (
        fm.simulate(panels, estimators, {"x": 0}, replications=12, seed=1, vectorized=False)
        for _ in range(2)
    )
    table = first.to_frame().droplevel(1)
    assert table.equals(second.to_frame().droplevel(1))
    assert (table.coverage[:3] > 0.6).all()
    assert 0 < table.failed["fragile"] == first.failures["fragile"]["not converged"]
    assert np.isnan(table.coverage["fragile"])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_executors_change_no_bit(client, tmp_path):
    def draw(rng, size):
        """The first worker process to get here dies."""
        if os.getpid() != parent and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return rng.exponential(size=(size, 9))

    def study(executor):
        options = {"replications": 1050, "batch_size": 50, "seed": 1, "executor": executor}
        return fm.simulate(draw, {"m": lambda y: fm.normal(y)}, 1.0, **options).to_frame()

    parent = os.getpid()
    want = study(None)
    assert study(client).equals(want)
    assert (tmp_path / "died").exists()
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(1) as process:
        assert study(threads).equals(want)
        assert study(process).equals(want)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replications": 10**12}, "limit is 1,000,000,000"),
        ({"replications": 10**9, "grid": {"n": [1, 2]}}, "limit is 1,000,000,000"),
        ({"replications": 10**9, "keep_draws": True}, "too many to keep"),
        ({"grid": {"n": range(1000), "spread": range(1000)}}, "limit is 10,000"),
        ({"grid": {"m": [1]}}, "no argument"),
        ({"grid": {"n": [np.ones(2)]}}, "Name the values"),
        ({"executor": 4}, "executor must be"),
        ({"seed": "a"}, "seed must be"),
        ({"draw": panels}, "vectorized=False"),
        ({"estimators": {"one": lambda y, x: fm.ols(y[0], x[0])}}, "a result for each"),
        ({"estimators": {"none": lambda y, x: None}}, "must return a fit"),
        ({"estimators": {"typo": lambda y, x: fm.ols(y[1:], x)}, "vectorized": False}, "shape"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.simulate(**{"draw": regressions, "estimators": {"own": by_hand}} | options)
