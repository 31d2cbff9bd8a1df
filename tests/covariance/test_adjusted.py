import dense
import numpy as np
import pytest
from scipy import stats

import fastml as fm

pytestmark = pytest.mark.once
METHODS = "CR2", "CR3"


@pytest.fixture
def frame(rng):
    return dense.panel(rng)


def formula(effects):
    return "y ~ x + z" + (" | " + " + ".join(effects) if effects else "")


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("effects", "cluster"),
    [
        ((), "unit"),
        (("unit",), "unit"),
        (("unit", "time"), "region"),
        (("unit",), "time"),
        (("unit[time]", "time"), "unit"),
    ],
)
def test_against_the_full_dummy_regression(frame, effects, cluster, weights):
    w = frame.w.to_numpy() if weights else np.ones(len(frame))
    model = dense.full_design(frame, effects=effects), frame.y.to_numpy(), w, frame[cluster].values
    two, three = (
        fm.ols(formula(effects), frame, vcov=fm.Cluster(cluster, method=method), weights=weights)
        for method in METHODS
    )
    se, degrees = dense.cr2(*model)
    np.testing.assert_allclose(two.se[-2:], se, 1e-8)
    np.testing.assert_allclose(
        two.pvalues[-2:], 2 * stats.t.sf(abs(two.tvalues[-2:]), degrees), 1e-7
    )
    np.testing.assert_allclose(three.se[-2:], dense.jackknife(*model), 1e-8)


def test_weights_of_very_different_sizes(frame, rng):
    frame["w"] = 10 ** rng.uniform(-2, 2, len(frame))
    fit = fm.ols("y ~ x + z", frame, vcov=fm.Cluster("unit", method="CR2"), weights="w")
    se, _ = dense.cr2(dense.full_design(frame), frame.y.values, frame.w.values, frame.unit.values)
    np.testing.assert_allclose(fit.se[1:], se, 1e-6)


def test_clusters_of_one_row_give_hc2_and_hc3(frame):
    for method, hc, factor in ("CR2", "HC2", 1), ("CR3", "HC3", 1 - 1 / len(frame)):
        fit = fm.ols("y ~ x + z", frame, vcov=fm.Cluster(np.arange(len(frame)), method=method))
        np.testing.assert_allclose(fit.vcov, fm.ols("y ~ x + z", frame, vcov=hc).vcov * factor)


def test_the_degrees_of_freedom_of_tests(frame):
    fit = fm.ols("y ~ x + z", frame, vcov=fm.Cluster("unit", method="CR2"))
    degrees = fit.coefficients().df
    assert fit["z"].df == degrees[2]
    assert fit.wald("x = 0").pvalue == pytest.approx(fit["x"].pvalue)
    assert fit.wald("x = z").df == (1, degrees[1:].min())
    assert fit.delta(lambda b: b["x"] * b["z"]).df == degrees.min()


@pytest.mark.parametrize("method", METHODS)
def test_frequencies_streams_and_groups(frame, rng, method):
    vcov, frame["n"] = fm.Cluster("unit", method=method), rng.integers(3, size=len(frame))
    repeated = frame.loc[frame.index.repeat(frame.n)]
    pairs = [
        (
            fm.ols("y ~ x | time", frame, vcov=vcov, freq="n", weights="w"),
            fm.ols("y ~ x | time", repeated, vcov=vcov, weights="w"),
        ),
        (
            fm.ols("y ~ x + z", [frame[:20], frame[20:]], vcov=vcov),
            fm.ols("y ~ x + z", frame, vcov=vcov),
        ),
        (
            fm.fit_by(fm.ols, "y ~ x", frame, by=frame.time > 2, vcov=vcov)[1],
            fm.ols("y ~ x", frame[frame.time > 2], vcov=vcov),
        ),
    ]
    for got, wanted in pairs:
        np.testing.assert_allclose([got.se, got.pvalues], [wanted.se, wanted.pvalues], 1e-8)


def test_refusals(frame):
    with pytest.raises(fm.InputError, match="one grouping"):
        fm.Cluster("unit", "time", method="CR2")
    with pytest.raises(fm.InputError, match="which is for ols"):
        fm.poisson("count ~ x", frame, vcov=fm.Cluster("unit", method="CR3"))
    with pytest.raises(fm.InputError, match="two clusters"):
        fm.ols("y ~ x", frame, vcov=fm.Cluster(frame.unit * 0, method="CR2"))
    rows = np.arange(4200)
    with pytest.raises(fm.InputError, match="allow 2,000 absorbed effects"):
        fm.ols(
            np.sin(rows), np.cos(rows), absorb=rows // 2, vcov=fm.Cluster(rows % 7, method="CR2")
        )
