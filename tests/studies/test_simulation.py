import numpy as np
import pytest
from samples import close, design, outcome

import fastml as fm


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
