import warnings

import dense
import numpy as np
import pandas as pd
import pytest
import truth
from hypothesis import given
from hypothesis import strategies as st
from samples import close, design, outcome

import fastml as fm
from fastml.solvers.effects import coupling


def dummies(*factors):
    return np.hstack([np.eye(ids.max() + 1)[ids] for ids in factors])


def explicit(y, X, factors, **options):
    with warnings.catch_warnings(action="ignore", category=fm.FastmlWarning):
        return fm.ols(y, np.c_[X, dummies(*factors)], **options)


@given(
    seed=st.integers(0, 10**6),
    levels=st.lists(st.integers(1, 12), min_size=1, max_size=4),
    vcov=st.sampled_from(["classical", "HC0", "HC1", fm.HAC(2)]),
    role=st.sampled_from([None, "weights", "freq", "offset"]),
    apart=st.booleans(),
)
def test_absorbed_equals_explicit_dummies(seed, levels, vcov, role, apart):
    rng = np.random.default_rng(seed)
    island = apart * rng.integers(3, size=300)
    factors = [rng.integers(count, size=300) + count * island for count in levels]
    X = rng.normal(size=(300, 2)) + np.sin(factors[0])[:, None]
    y = outcome(rng, "ols", X)[1] + np.cos(factors[-1])
    options = {role: rng.integers(4, size=300)} if role else {}
    options["vcov"] = "HC1" if role == "freq" else vcov
    got, want = (
        fm.ols(y, X, absorb=factors, singletons="keep", **options),
        explicit(y, X, factors, **options),
    )
    assert got.df_resid == want.df_resid
    close([got.params, got.se], [want.params[:2], want.se[:2]], 1e-7)
    close([got.r2, got.r2_adj, got.loglik, got.aic], [want.r2, want.r2_adj, want.loglik, want.aic])


@pytest.fixture
def panel(rng):
    data = pd.DataFrame(design(rng, 400), columns=["y", "x", "z"])
    data["firm"], data["year"] = rng.integers(30, size=400), 2000 + rng.integers(6, size=400)
    data["region"] = np.array(["north", "south", "west"])[data.firm % 3]
    return data.assign(y=data.x + np.sin(data.firm) + 0.2 * data.year + rng.normal(size=400))


@pytest.mark.parametrize("order", [("firm", "year"), ("year", "firm")])
def test_effects_and_predictions(panel, order):
    got = fm.ols(f"y ~ x | {' + '.join(order)}", panel)
    want = fm.ols(f"y ~ 0 + x + C({order[0]}) + C({order[1]})", panel)
    first, second = (list(got.effects[name].values()) for name in order)
    close([*first, *second[1:]], want.params[1:], 1e-7)
    close(second[0], 0, atol=1e-12)
    close(got.predict(panel), want.predict(panel))
    close(got.residuals(panel), want.residuals(panel), 1e-7)
    within = fm.ols("y ~ C(firm) + C(year)", panel).rss
    close(got.r2_within, 1 - got.rss / within)
    close(got.margins(panel).se, got.se)
    with pytest.raises(fm.InputError, match="1999"):
        got.predict(panel.assign(year=1999))


def test_interacted_factors(panel):
    want = fm.ols("y ~ x | cell", panel.assign(cell=panel.region + panel.year.astype(str)))
    for term in "region:year", "region^year":
        close(fm.ols(f"y ~ x | {term}", panel).se, want.se)


@pytest.mark.parametrize(("cluster", "counted"), [("firm", 7), ("region", 7), ("year", 31)])
def test_nested_effects_do_not_count_against_clusters(panel, cluster, counted):
    got = fm.ols("y ~ x | firm + year", panel, vcov=fm.Cluster(cluster))
    with pytest.warns(fm.CovarianceWarning):  # of the dummies that the clusters nest
        full = fm.ols("y ~ x + C(firm) + C(year)", panel, vcov=fm.Cluster(cluster))
    close(got.se[0] ** 2 * (400 - counted), full["x"].se ** 2 * (400 - 36))


def test_an_absorbed_regressor_is_dropped_and_named(panel):
    panel["age"] = panel.year - np.sqrt(panel.firm)
    with pytest.warns(fm.CollinearityWarning, match="'age'"):
        fit = fm.ols("y ~ age + x | firm + year", panel)
    close(fit.se[1], fm.ols("y ~ x | firm + year", panel).se[0])


def test_missing_ids_share_the_mask(panel):
    holes = panel.assign(
        firm=panel.firm.where(panel.index % 7 > 0), x=panel.x.where(panel.firm > 2)
    )
    got, want = (fm.ols("y ~ x | firm + year", data) for data in (holes, holes.dropna()))
    close([got.params, got.se], [want.params, want.se])


def chain(rng, firms):
    """Each firm is linked to the next by one mover: the worst connected of graphs."""
    worker = np.repeat(np.arange(3 * firms), 3)
    firm = np.minimum(worker // 3 + (np.arange(len(worker)) % 9 == 8), firms - 1)
    X = rng.normal(size=(len(worker), 2)) + firm[:, None] / 10
    return outcome(rng, "ols", X)[1] + firm, X, [worker, firm]


def test_a_poorly_connected_design(rng):
    y, X, factors = chain(rng, 250)
    got, want = fm.ols(y, X, absorb=factors), explicit(y, X, factors)
    close([got.params, got.se], [want.params[:2], want.se[:2]], 1e-8)


def test_no_convergence_is_an_error(rng, monkeypatch):
    monkeypatch.setattr(coupling, "MAX_ITERATIONS", 5)
    y, X, factors = chain(rng, 100)
    with pytest.raises(fm.ConvergenceError, match="weakly connected"):
        fm.ols(y, X, absorb=factors)


def test_no_prediction_across_components(rng):
    first, second = np.arange(40) // 10, np.arange(40) % 2 + 2 * (np.arange(40) // 20)
    fit = fm.ols(rng.normal(size=40), rng.normal(size=40), absorb=[first, second])
    with pytest.raises(fm.InputError, match="not identified"):
        fit.predict([0.0], absorb=[[0], [3]])


def test_instruments_with_effects(panel):
    panel["z"] += panel.x
    got = fm.iv("y ~ x | firm + year", panel, endog="x", instruments="z", vcov="HC1")
    D = np.c_[dummies(panel.firm.to_numpy()), dummies(panel.year.to_numpy() - 2000)[:, 1:]]
    X, Z = np.c_[panel.x, D], np.c_[panel.z, D]
    beta, covariance = truth.least_squares(panel.y.to_numpy(), X, "HC1", instruments=Z)
    close([got.params[0], got.se[0] ** 2], [beta[0], covariance[0, 0]], 1e-8)
    close(got.predict(panel), X @ beta)
    first = fm.ols("x ~ z | firm + year", panel, vcov="HC1")
    close(got.first_stage["x"].statistic, first.tvalues[0] ** 2)


def test_what_is_not_supported_is_refused(panel):
    formula = "y ~ x | firm"
    fit = fm.ols(formula, panel)
    for call, name in [
        (lambda: fm.tobit(formula, panel, left=0), "tobit"),
        (lambda: fm.ols(formula, lambda: iter([panel])), "stream"),
        (lambda: fit.leverage(panel), "leverage"),
        (lambda: fit.predict(panel, interval="confidence"), "intervals"),
    ]:
        with pytest.raises(fm.InputError, match=name):
            call()


@pytest.mark.once
def test_singletons_are_dropped_and_counted(panel):
    lone = panel.head(3).assign(firm=[100, 101, 101], year=[2000, 2050, 2001])
    data, by_firm = pd.concat([panel, lone], ignore_index=True), fm.Cluster("firm")
    got, want = (fm.ols("y ~ x | firm + year", each, vcov=by_firm) for each in (data, panel))
    close([got.params, got.se], [want.params, want.se])
    assert (got.nobs, got.dropped_rows) == (400, {"singletons": 3})
    close(got.predict(data), np.r_[want.predict(panel), [np.nan] * 3])
    assert fm.ols("y ~ x | firm + year", data, singletons="keep").nobs == 403


@pytest.mark.once
def test_varying_slopes_are_those_of_interactions(panel):
    got = fm.ols("y ~ x | region[z] + year", panel)
    want = fm.ols("y ~ 0 + x + C(region) + C(year) + C(region):z", panel)
    effects = [list(got.effects[name].values()) for name in ("region", "year", "region[z]")]
    close([*got.params, *effects[0], *effects[1][1:], *effects[2]], want.params, 1e-7)
    new = panel.assign(z=panel.z * 3 + 1)
    close(got.predict(new), want.predict(new))
    assert got.df_resid == want.df_resid


@pytest.mark.once
def test_a_nested_factor_named_first_carries_the_constant(panel):
    effects = fm.ols("y ~ x | region + year + firm", panel).effects
    close([effects["year"][2000], *(effects["firm"][first] for first in range(3))], 0, atol=1e-9)
    total = sum(panel[name].map(values) for name, values in effects.items())
    close(total, fm.ols("y ~ x | firm + year", panel).predict(panel.assign(x=0)))


@pytest.mark.once
@pytest.mark.parametrize(
    ("formula", "change"),
    [
        ("y ~ x + size | firm + year", {"size": 0.5}),  # a regressor that the firms absorb
        ("y ~ x | firm[size] + year", {"size": 0.5}),  # a slope that no firm can estimate
        ("y ~ x | firm[trend] + year", {"trend": 0.5}),  # trends that add up to a year effect
    ],
)
def test_no_prediction_from_what_the_effects_leave_unidentified(panel, formula, change):
    panel = panel.assign(size=np.sqrt(panel.firm), trend=0.1 * panel.year - np.sqrt(panel.firm))
    with warnings.catch_warnings(action="ignore", category=fm.CollinearityWarning):
        fit = fm.ols(formula, panel)
    assert np.isfinite(fit.predict(panel)).all()
    with pytest.warns(fm.CollinearityWarning, match="400 rows"):
        assert np.isnan(fit.predict(panel.assign(**change))).all()


@pytest.mark.once
def test_slopes_that_are_redundant_up_to_float32_rounding(panel):
    exact = panel.assign(age=panel.year - 1950 - np.sqrt(panel.firm))
    got, want = (fm.ols("y ~ x | firm[age] + year", exact.astype({"age": t})) for t in "fd")
    close([got.params, got.se, [got.df_resid]], [want.params, want.se, [want.df_resid]], 1e-6)


@pytest.mark.once
def test_effects_are_listed_in_their_declared_order(rng, tmp_path):
    data = dense.panel(rng)
    order = ["low", "unused", "mid", "high"]
    data["size"] = pd.Categorical(np.take(order, data.time % 4), order, ordered=True)
    data = data[data["size"] != "unused"]
    fm.ols("y ~ x | unit + size", data).save(tmp_path / "fit")
    effects = fm.load(tmp_path / "fit").effects["size"]
    dummies = fm.ols("y ~ x + C(unit) + size", data).params[-2:]
    assert list(effects) == ["low", "mid", "high"]
    np.testing.assert_allclose(list(effects.values()), [0, *dummies], atol=1e-8)
    assert next(iter(fm.ols("y ~ x | size^region", data).effects["size:region"])) == ("low", 0)


@pytest.mark.once
@pytest.mark.parametrize(
    "absorbed", ["unit + unit[time]", "unit[time] + unit", "unit[time] + unit[z]"]
)
def test_a_factor_that_is_absorbed_twice_has_its_whole_effect(rng, absorbed):
    data = dense.panel(rng)
    fit = fm.ols(f"y ~ x | {absorbed}", data)
    at_zero = fit.predict({"unit": range(9), "x": 0, "z": 0, "time": 0})
    np.testing.assert_allclose(list(fit.effects["unit"].values()), at_zero, atol=1e-7)
    assert fit.predict(data[:0]).shape == (0,)


@pytest.mark.once
def test_singletons_change_neither_a_spline_nor_its_slopes(rng):
    data = dense.panel(rng)
    data.loc[:4, "unit"] = range(20, 25)
    fit = fm.ols("y ~ bs(x, df=5) | unit", data)
    assert fit.dropped_rows["singletons"] == 5
    np.testing.assert_allclose(fit.params, fm.ols("y ~ bs(x, df=5) + C(unit)", data).params[1:6])
