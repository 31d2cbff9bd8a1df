import numpy as np
import pytest
from samples import SOME, close, design, outcome, take

import fastml as fm
from fastml.studies import bootstrap


@pytest.mark.parametrize("model", SOME)
@pytest.mark.parametrize("clustered", [False, True])
def test_a_draw_equals_the_fit_to_the_copied_rows(rng, monkeypatch, model, clustered):
    drawn, original = [], bootstrap._multiplicities
    monkeypatch.setattr(
        bootstrap, "_multiplicities", lambda *args: drawn.append(original(*args)) or drawn[-1]
    )
    X, units = design(rng, 300), np.arange(300) % (30 if clustered else 300)
    estimator, y, options = outcome(rng, model, X)
    own = {"cluster": units} if clustered else {"vcov": "HC1"}
    boot = fm.bootstrap(estimator, y, X, draws=4, seed=1, **own, **options)
    for b, counts in enumerate(drawn[0]):
        assert counts.sum() == units.max() + 1
        copies = [np.flatnonzero(units == unit) for unit in np.repeat(range(len(counts)), counts)]
        rows, ids = np.concatenate(copies), np.repeat(range(len(copies)), len(copies[0]))
        vcov = fm.Cluster(ids) if clustered else "HC1"
        want = estimator(y[rows], X[rows], vcov=vcov, **take(options, rows))
        close([boot.draws[b], boot.draws_se[b]], [want.params, want.se], 1e-7)


@pytest.mark.parametrize("formula", ["lwage ~ educ", "lwage ~ educ | female"])
def test_intervals_and_threads(wages, formula):
    boot, other = (
        fm.bootstrap(fm.ols, formula, wages, vcov="HC1", draws=599, seed=2, threads=threads)
        for threads in (1, 3)
    )
    assert np.array_equal(boot.draws, other.draws)
    close(boot.se, boot.fit.se, 0.1)
    close(boot.conf_int().T, np.sort(boot.draws, 0)[[14, -15]])
    t = np.sort((boot.draws - boot.params) / boot.draws_se, 0)
    close(boot.conf_int(method="studentized").T, boot.params - boot.fit.se * t[[-15, 14]])
    assert "599" in str(boot)


def test_failed_draws_are_counted(rng):
    X = design(rng, 14, 2)
    with pytest.warns(fm.FastmlWarning, match="separated"):
        boot = fm.bootstrap(fm.logit, np.arange(14) < 3, X, draws=200, seed=1)
    assert len(boot.draws) + sum(boot.failures.values()) == 200


@pytest.mark.once
def test_tests_and_functions_come_from_the_draws(wages):
    boot = fm.bootstrap(fm.ols, "lwage ~ educ + exper", wages, draws=199, cluster="tenure", seed=1)
    assert f"{wages.tenure.nunique()} clusters" in repr(boot)
    gap = boot.params[1:] - [0.1, 0]
    test = boot.wald("educ = 0.1, exper = 0")
    assert test.df == 2
    assert test.statistic == pytest.approx(gap @ np.linalg.solve(np.cov(boot.draws[:, 1:].T), gap))
    found, ratios = (
        boot.delta(lambda b: b["exper"] / b["educ"]),
        boot.draws[:, 2] / boot.draws[:, 1],
    )
    assert found.estimate == boot.params[2] / boot.params[1]
    assert found.se == pytest.approx(ratios.std(ddof=1))
    assert [found.lower, found.upper] == pytest.approx(np.sort(ratios)[[4, 194]])
    with pytest.raises(fm.InputError, match="not finite"):
        boot.delta(lambda b: np.log(b["educ"] - 0.999 * boot.params[1]))
    with pytest.raises(fm.InputError, match="not smooth"):
        boot.delta(lambda b: b["educ"] > 0)
