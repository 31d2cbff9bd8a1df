import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import close

import fastml as fm


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(4), 400
    frame = pd.DataFrame({"x": rng.uniform(1, 3, n), "z": rng.normal(size=n)})
    frame["g"], frame["k"] = rng.choice(list("abc"), n), rng.integers(0, 4, n)
    return frame.assign(flag=rng.random(n) < 0.5, y=rng.poisson(frame.x))


@pytest.mark.parametrize(
    "terms",
    [
        "x * g + flag",
        "np.log(x) + I(z**2 + 1):g + I(z > 0)",
        "0 + g:C(k) + z",
        "bs(x, df=4):g + C(k, contr.sum):z",
        "g:poly(z, 2) + C(x > 2) + I(g == 'a'):x",
        "i(k, z, ref=2) + np.log(x)",
    ],
)
def test_one_row_in_every_form(data, terms):
    fit = fm.poisson(f"y ~ {terms}", data, exposure="x")
    want = fit.predict(data)
    records = data[:6].to_dict("records")
    close(fit.predict(records), want[:6], 1e-13)
    for row, record in enumerate(records):
        for one in record, [record], data[row : row + 1], data.iloc[row], pl.DataFrame([record]):
            close(fit.predict(one), want[row : row + 1], 1e-13)
    assert np.isnan(fit.predict(records[0] | {"x": None})).all()


@pytest.mark.parametrize("new", [{"g": "d"}, {"x": 9.0}])
def test_what_the_fit_has_not_seen(data, new):
    fit = fm.ols("y ~ g + bs(x, df=3)", data)
    records = [{"g": "a", "x": 2.0}, {"g": "a", "x": 2.0} | new]
    assert np.isnan(fit.predict(records, unseen="nan")).tolist() == [False, True]
    for given in records, records[1]:
        with pytest.raises(fm.InputError, match="unseen='nan'"):
            fit.predict(given)
