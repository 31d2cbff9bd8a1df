"""The error of a sum that depends on absorbed effects, against the delta method with dummies."""

import dense
import numpy as np
import pandas as pd
import pytest
from samples import close

import fastml as fm
from fastml.analysis.effect_errors import EffectErrors
from fastml.analysis.index import summed_gradient


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("poisson", {}),
        ("negbin", {"offset": "o"}),
        ("negbin", {"vcov": "HC1"}),
        ("poisson", {"weights": "w"}),
        ("poisson", {"freq": "w", "vcov": fm.Cluster("g")}),
    ],
)
def test_the_sum_of_some_rows_means(rng, model, options):
    data = pd.DataFrame({name: rng.integers(1, 7, 400) for name in "abgw"})
    data["x"], data["o"] = rng.normal(size=400) + data.a / 3, rng.normal(0, 0.2, 400)
    data["y"] = rng.poisson(np.exp(0.4 * data.x) * rng.gamma(2, 1, 400)) * (data.a > 1)
    fit = getattr(fm, model)("y ~ x | a + b", data, **options)
    slopes = np.nan_to_num(fit.predict(data) * (data.x > 1).to_numpy())
    record, spec = fit._record, fit._spec
    weights = np.zeros((len(spec.parameters.indices), 1, 400))
    weights[0] = slopes
    gradient = summed_gradient(record, spec, spec.layout.rows([data], {}, [], False).block, weights)
    got = EffectErrors(record, spec, data, {}).standard_errors(slopes[None], gradient)

    kept = data[data.a > 1]
    full = getattr(fm, model)("y ~ x + C(a) + C(b)", kept, **options)
    X = np.c_[np.ones(len(kept)), kept.x, np.eye(7)[kept.a, 3:], np.eye(7)[kept.b, 2:]]
    along = slopes[data.a > 1] @ X
    close(got**2, along @ full.vcov[: len(along), : len(along)] @ along, 1e-6)
    with pytest.raises(fm.InputError, match="fitted frame"):
        EffectErrors(record, spec, data.assign(y=data.y + 1), {})


@pytest.mark.once
@pytest.mark.parametrize(
    "vcov",
    [
        "HC1",
        "HC3",
        fm.Cluster("time"),
        fm.HAC(2),
        fm.HAC(time="time", unit="unit"),
        fm.DriscollKraay("time", 1),
    ],
)
def test_margins_equal_those_with_dummies_and_survive_saving(rng, tmp_path, vcov):
    data = dense.panel(rng, periods=12)
    fit = fm.poisson("count ~ x * z | unit", data, vcov=vcov, weights="w")
    full = fm.poisson("count ~ x * z + C(unit)", data, vcov=vcov, weights="w")
    fit.save(tmp_path / "fit")
    for each in fit, fm.load(tmp_path / "fit"):
        close(each.margins(data).se, full.margins(data, variables=["x", "z"]).se, 1e-6)


@pytest.mark.once
def test_the_effect_of_one_treated_cluster_has_no_error(rng):
    data = dense.panel(rng).eval("treated = 1.0 * (unit == 2) * (time > 3)")
    with pytest.warns(fm.CovarianceWarning):
        fit = fm.poisson("count ~ x + treated | unit + time", data, vcov=fm.Cluster("unit"))
    assert np.isnan(fit.margins(data, variables="treated").se)


@pytest.mark.once
def test_margins_under_cr2_have_their_coefficients_degrees_of_freedom(rng):
    data, vcov = dense.panel(rng), fm.Cluster("unit", method="CR2")
    for formula in "y ~ x + z | time", "y ~ x + z + C(time)":
        fit = fm.ols(formula, data, vcov=vcov)
        close(fit.margins(data, variables=["x", "z"]).upper, fit.coefficients()[["x", "z"]].upper)


@pytest.mark.once
@pytest.mark.parametrize("vcov", [fm.Cluster("region"), fm.HAC(2)])
def test_other_clusters_or_another_order_give_no_errors(rng, vcov):
    data = dense.panel(rng)
    fit = fm.poisson("count ~ x | unit", data, vcov=vcov)
    with pytest.warns(fm.CovarianceWarning, match="ids and in its order"):
        assert np.isnan(fit.margins(data.assign(region=data.time).sort_values("x")).se)
