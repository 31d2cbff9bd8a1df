"""Several outcomes in one formula give the fits that each would by itself."""

import numpy as np
import pandas as pd
import pytest
from samples import close, same_fit

import fastml as fm

pytestmark = pytest.mark.once


@pytest.fixture
def data(rng):
    n = 600
    frame = pd.DataFrame(rng.normal(size=(n, 5)), columns=[*"abcxz"])
    frame = frame.assign(
        b=1e6 + 1e3 * frame["b"] + frame["x"],
        firm=rng.integers(150, size=n),
        year=rng.integers(6, size=n),
        g=rng.choice([*"pqr"], n),
        w=rng.uniform(1, 2, n),
        k=rng.poisson(3, n),
        m=rng.poisson(1, n),
    )
    frame.loc[::17, "x"] = np.nan
    return frame


@pytest.mark.parametrize("right", ["x + g", "0 + x", "x + g | firm + year", "x | year[z]"])
@pytest.mark.parametrize(
    "options", [{}, {"vcov": "HC1", "weights": "w"}, {"vcov": fm.Cluster("firm")}, {"offset": "w"}]
)
@pytest.mark.parametrize("gaps", ["", "b", "abc"])
def test_each_equals_its_own_fit(data, right, options, gaps):
    data.loc[3:40, [*gaps]] = np.nan
    fits = fm.ols(f"a + b + I(2 * c) ~ {right}", data, **options)
    assert list(fits) == ["a", "b", "I(2 * c)"]
    for name, got in fits.items():
        want = fm.ols(f"{name} ~ {right}", data, **options)
        same_fit(got, want, 1e-8)
        assert got.dropped_rows == want.dropped_rows
        close([got.r2, got.statistics()["mean"]], [want.r2, want.statistics()["mean"]], 1e-8)
        close(got.residuals(data), want.residuals(data), atol=1e-6)


def test_the_fits_compare_with_others(data):
    small, large = fm.ols("a + c ~ x", data), fm.ols("c + a ~ x + z", data)
    want = fm.f_test(fm.ols("a ~ x", data), large["a"]).statistic
    close(fm.f_test(small[0], large[1]).statistic, want)
    with pytest.raises(fm.InputError, match="different rows or responses"):
        fm.f_test(small[0], large[0])
    assert small.to_frame().loc[("c", "x"), "estimate"] == small["c"]["x"].estimate
    assert "Least squares: c" in str(small)


def test_likelihoods_and_instruments(data):
    same_fit(fm.poisson("k + m ~ x | year", data)["m"], fm.poisson("m ~ x | year", data))
    options = {"endog": "x", "instruments": ["z", "w"]}
    close(fm.iv("a + c ~ x", data, **options)["c"].se, fm.iv("c ~ x", data, **options).se)


def test_an_error_names_its_outcome(data):
    data.loc[4, "a"] = np.inf
    with pytest.raises(fm.InputError, match=r"outcome 'a'.*infinite.*row 4"):
        fm.ols("a + c ~ x", data)
    with pytest.raises(fm.InputError, match="indexes"):
        fm.ols("b + c ~ x", data, weights=data["w"][::-1])
