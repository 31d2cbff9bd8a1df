import dense
import numpy as np
import pytest

import fastml as fm

pytestmark = pytest.mark.once
BY_REGION = fm.Cluster("region")
IV = {"endog": "x", "instruments": ["instrument", "e"]}


@pytest.fixture
def frame(rng):
    frame = dense.panel(rng, 16, 9)
    frame["instrument"] = frame.x + rng.normal(size=len(frame))
    frame["yes"] = 1 * (frame.x + 2 * rng.normal(size=len(frame)) > 0)
    frame["grade"], frame["rare"] = frame["count"] % 3, 1 * (frame.index % 30 == 2)
    frame.loc[(frame.unit == 2) | (frame.rare == 1), "count"] = 0
    frame.loc[5, "x"], frame.loc[9, "unit"] = np.nan, 99
    return frame


@pytest.mark.parametrize(
    ("estimator", "formula", "options", "vcov"),
    [
        (fm.ols, "y ~ x + C(time)", {"weights": "w"}, "HC3"),
        (fm.ols, "y ~ x | unit + time", {}, fm.Cluster("region", method="CR2")),
        (fm.ols, "y ~ x | unit[z]", {"singletons": "keep"}, fm.DriscollKraay("time", 1)),
        (fm.iv, "y ~ x + z | unit", IV | {"method": "liml"}, BY_REGION),
        (fm.logit, "yes ~ x + z", {"vcov": "HC0"}, "classical"),
        (fm.logit, "yes ~ x + z", {"weights": "w"}, fm.HAC(2)),
        (fm.poisson, "count ~ x | unit + time", {"exposure": "w"}, BY_REGION),
        (fm.poisson, "count ~ x + rare", {"separation": "drop"}, "HC1"),
        (fm.gamma, "w ~ x | unit", {}, "HC3"),
        (fm.ologit, "grade ~ x", {}, BY_REGION),
        (fm.duration, "w ~ x", {"event": "yes"}, "opg"),
        (fm.cox, "w ~ x", {"event": "yes", "strata": "grade"}, BY_REGION),
        (fm.clogit, "yes ~ x", {"strata": "region"}, BY_REGION),
        (fm.heckman, "y ~ z", {"select": "yes ~ z + x"}, BY_REGION),
    ],
)
@pytest.mark.filterwarnings("ignore:Dropped")
def test_equal_to_a_new_fit(frame, estimator, formula, options, vcov):
    fit = estimator(formula, frame, **options)
    got, wanted = fit.with_vcov(vcov, frame), estimator(formula, frame, **options | {"vcov": vcov})
    np.testing.assert_array_equal(got.params, fit.params)
    np.testing.assert_allclose([got.se, got.pvalues], [wanted.se, wanted.pvalues], 1e-6)
    assert str(got) == str(wanted)
    for other in frame[:-9], frame.assign(x=frame.x[::-1].to_numpy()):
        with pytest.raises(fm.InputError, match="not the rows that were fitted"):
            fit.with_vcov(vcov, other)


def test_arrays(frame):
    frame = frame.dropna()
    y, X, w, unit = frame.y.values, frame[["x", "z"]].values, frame.w.values, frame.unit.values
    fit, vcov = fm.ols(y, X, weights=w, absorb=unit), fm.Cluster(frame.region.values)
    wanted = fm.ols(y, X, weights=w, absorb=unit, vcov=vcov)
    np.testing.assert_allclose(fit.with_vcov(vcov, y, X, weights=w, absorb=unit).se, wanted.se)
    with pytest.raises(fm.InputError, match="pass absorb="):
        fit.with_vcov(vcov, y, X, weights=w)


def test_refusals(frame):
    fit = fm.logit("yes ~ x", frame, weights="w")
    with pytest.raises(fm.InputError, match="true likelihood"):
        fit.with_vcov("classical", frame)
    with pytest.raises(fm.InputError, match="an id in every row"):
        fit.with_vcov(fm.Cluster(frame.region.where(frame.index > 0)), frame)
    with pytest.raises(fm.InputError, match="Fit it again"):
        fm.mle(lambda b: -((frame.y.values - b[0]) ** 2), [0.0]).with_vcov("HC0", frame)
