"""The bootstrap of a user's own function, and of models that lose levels."""

import functools

import numpy as np
import pandas as pd
import pytest
from samples import LIBRARIES, close

import fastml as fm


def control_function(y, X):
    x, z = X.T
    first = fm.ols(x, z, intercept=True)
    return fm.ols(y, np.c_[x, first.residuals(x, z)], intercept=True)


def test_both_steps_are_refitted(rng):
    z, v, noise = rng.normal(size=(3, 400))
    y = z + 4 * v + 0.3 * noise
    boot = fm.bootstrap(control_function, y, np.c_[z + v, z], draws=200, seed=1)
    # A control function is two-stage least squares, whose robust error allows for both steps.
    close(
        boot.se[1], fm.iv(y, z + v, intercept=True, endog=0, instruments=z, vcov="HC0").se[1], 0.15
    )
    assert boot.se[1] > 5 * boot.fit.se[1]


def test_a_wrapper_is_not_taken_for_what_it_wraps(rng):
    @functools.wraps(fm.ols)
    def doubled(y, X):
        return fm.ols(2 * y, X)

    y = rng.normal(3, 0.1, 50)
    close(fm.bootstrap(doubled, y, np.ones(50), draws=9, seed=1).draws.mean(), 6, 0.05)


def test_numbers_and_frequencies(rng):
    y, freq = np.arange(10.0), np.arange(1, 11) * 5
    boot = fm.bootstrap(lambda y, freq: np.average(y, weights=freq + 0 * y), y, freq=freq, seed=1)
    close(boot.se, np.repeat(y, freq).std() / freq.sum() ** 0.5, 0.08)
    with pytest.raises(fm.InputError, match="standard errors"):
        boot.conf_int(method="studentized")


@pytest.mark.parametrize("library", [*LIBRARIES, "index", "category", "arrays"])
@pytest.mark.parametrize("text", [False, True])
def test_a_cluster_drawn_twice_is_two_clusters(rng, library, text):
    firm = rng.permutation(np.repeat(np.arange(8), np.arange(2, 10)))
    ids = np.char.add("f", firm.astype(str)).astype(object) if text else firm
    columns = {"y": rng.normal(size=len(firm)), "firm": ids, "origin": firm, "row": np.arange(44)}
    frames = {
        "index": lambda: pd.DataFrame(columns).set_index("firm"),
        "category": lambda: pd.DataFrame(columns).astype({"firm": "category"}),
        "arrays": lambda: pd.DataFrame(columns),
    }
    data = frames[library]() if library in frames else LIBRARIES[library](columns)
    given, repeats = ids if library == "arrays" else "firm", []

    def check(formula, frame, weights, vcov):
        assert type(frame) is type(data)
        assert np.array_equal(weights, np.asarray(frame["row"]) + 1)
        fit = fm.ols(formula, frame, vcov=vcov)
        sizes = fm.fit_by(fm.normal, "origin", frame, by=vcov.ids[0])
        assert fit.n_clusters == (8,)
        close(sizes.nobs, sizes.params[:, 0] + 2)  # each is one whole firm
        repeats.append(8 - len(set(np.asarray(frame["origin"]))))
        return fit

    fm.bootstrap(
        check, "y ~ 1", data, weights=np.arange(44) + 1, vcov=fm.Cluster(given), draws=4, seed=1
    )
    assert repeats[0] == 0 < min(repeats[1:])


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.filterwarnings("ignore:.*but in a single cluster")  # the whole fit says so too
def test_dummies_that_each_draw_loses(rng, wrapped):
    data = pd.DataFrame({"id": np.arange(240) % 20, "t": np.arange(240) // 120})
    data["x"] = rng.normal(size=240)
    data["c"] = rng.poisson(np.exp(1 + 0.3 * data.x + data.id / 20))
    estimator = (lambda *args: fm.poisson(*args)) if wrapped else fm.poisson
    with pytest.warns(fm.CovarianceWarning, match="do not identify 'Intercept'"):
        boot = fm.bootstrap(estimator, "c ~ x + C(t) + C(id)", data, cluster="id", draws=60, seed=1)
    assert np.array(boot.names)[~np.isnan(boot.se)].tolist() == ["x", "C(t)[T.1]"]
    close(
        boot["x"].se, fm.poisson("c ~ x + C(t) + C(id)", data, vcov=fm.Cluster("id"))["x"].se, 0.3
    )
    # Where a draw has both the base and the level, their difference is near the whole data's.
    close(np.nanmean(boot.draws, 0), boot.params, 0, 0.05)


def test_refusals(wages):
    for options, message in [
        ({"draws": 10**10}, "limit is 1,000,000"),
        ({"vcov": fm.HAC(2)}, "independently"),
        ({"cluster": "female", "vcov": fm.Cluster("numdep")}, "one grouping"),
        ({"cluster": np.zeros(526)}, "two clusters"),
    ]:
        for estimator in fm.ols, lambda *args, **options: fm.ols(*args, **options):
            with pytest.raises(fm.InputError, match=message):
                fm.bootstrap(estimator, "wage ~ educ", wages, **options)
