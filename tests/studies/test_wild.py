from itertools import product

import dense
import numpy as np
import pytest

import fastml as fm

pytestmark = pytest.mark.once
RADEMACHER, WEBB = [-1, 1], np.sqrt([0.5, 1, 1.5] * 2) * np.repeat([-1, 1], 3)


def brute_force(frame, effects, ids, null, weights):
    """The p-value for the coefficient of x, refitting every sample."""
    X, y, w = dense.full_design(frame, effects=effects), frame.y.to_numpy(), frame.w.to_numpy()
    rest, influence = X[:, 1:], dense.influence(X, w)
    fitted = null * X[:, 0] + rest @ dense.influence(rest, w) @ (y - null * X[:, 0])
    signs = np.array([np.ones(ids.max() + 1), *product(weights, repeat=ids.max() + 1)])
    samples = fitted + (y - fitted) * signs[:, ids]
    scores = ((samples - samples @ (X @ influence).T) * influence[0]) @ np.eye(ids.max() + 1)[ids]
    statistics = np.abs(samples @ influence[0] - null) / np.linalg.norm(scores, axis=1)
    return np.mean(statistics[1:] >= statistics[0] * (1 - 1e-9))


@pytest.mark.parametrize(
    ("effects", "cluster", "distribution"),
    [
        ((), "unit", "rademacher"),
        ((), "region", "webb"),
        (("unit", "time"), "unit", "rademacher"),
        (("unit[time]", "time"), "region", "webb"),
        (("unit", "time"), "time", "rademacher"),
        ((), None, "rademacher"),
        (("unit",), None, "rademacher"),
    ],
)
def test_against_refitting(rng, effects, cluster, distribution):
    frame = dense.panel(rng, 8, 6) if cluster else dense.panel(rng, 2, 6)
    formula = "y ~ x + z" + " | " * bool(effects) + " + ".join(effects)
    wild = fm.wild_bootstrap(
        formula, frame, test="x = 0.7", cluster=cluster, distribution=distribution, level=0.8,
        weights="w",
    )  # fmt: skip
    ids = frame[cluster].to_numpy() if cluster else np.arange(len(frame))
    weights = WEBB if distribution == "webb" else RADEMACHER
    assert (wild.enumerated, wild.draws) == (True, len(weights) ** (ids.max() + 1))
    assert wild.pvalue == brute_force(frame, effects, ids, 0.7, weights)
    fit = fm.ols(formula, frame, weights="w", vcov=fm.Cluster(cluster) if cluster else "HC1")
    assert wild.se == pytest.approx(fit["x"].se)
    for limit, inwards in (wild.lower, 1e-5), (wild.upper, -1e-5):
        assert brute_force(frame, effects, ids, limit - inwards, weights) <= 0.2
        assert brute_force(frame, effects, ids, limit + inwards, weights) > 0.2


def test_a_stream(wages):
    data, options = wages.assign(g=wages.index % 40), {"test": "educ", "cluster": "g", "seed": 1}
    whole = fm.wild_bootstrap("lwage ~ educ", data, **options)
    streamed = fm.wild_bootstrap("lwage ~ educ", [data[:99], data[99:]], **options)
    np.testing.assert_allclose([streamed.lower, streamed.upper], [whole.lower, whole.upper], 1e-7)


def test_the_p_value_is_never_zero(wages):
    few = fm.wild_bootstrap("lwage ~ educ", wages, test="educ", cluster=wages.index % 3)
    assert (few.pvalue, few.lower, few.upper) == (2 / 8, -np.inf, np.inf)
    assert "interval is open" in repr(few)
    assert fm.wild_bootstrap("lwage ~ educ", wages, test="educ", draws=99, seed=1).pvalue == 0.01


def test_one_treated_cluster(wages):
    formula = "lwage ~ educ + I(1 * (numdep == 2))"
    assert fm.wild_bootstrap(formula, wages, test="educ", cluster=fm.Cluster("numdep")).pvalue > 0
    with pytest.warns(fm.CovarianceWarning, match="single cluster"):
        wild = fm.wild_bootstrap(formula, wages, test="I(1 * (numdep == 2))", cluster="numdep")
    assert np.isnan([wild.se, wild.pvalue, wild.lower, wild.upper]).all()


def test_the_table(wages):
    wild = fm.wild_bootstrap(
        "lwage ~ educ + exper", wages, test="educ = 2 * exper", cluster="numdep"
    )
    assert wild.coefficients()["educ - 2 * exper"].pvalue == wild.pvalue
    assert "all 128, of Rademacher weights" in repr(wild)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 10**6 + 1}, "limit is 1,000,000"),
        ({"draws": 10**6}, "weights in all"),
        ({"freq": 2}, "cannot take freq"),
        ({"cluster": np.zeros(10_001)}, "two clusters"),
        ({"cluster": fm.Cluster("a", "b")}, "one grouping"),
        ({"test": "x0 = Intercept = 0"}, "one restriction"),
    ],
)
def test_refusals(rng, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.wild_bootstrap(*rng.normal(size=(2, 10_001)), intercept=True, **{"test": "x0"} | options)
