"""An expression means the same however its columns are stored."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import close

import fastml as fm

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(3), 120
    return pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "x": rng.normal(size=n),
            "rate": rng.choice([-0.1, 0, 0.1, 0.7, 0.9, np.nan], n),
            "k": rng.integers(0, 2, n),
            "g": rng.choice(["a", "b", "c"], n),
            "h": rng.choice(["a", "b"], n),
            "rank": pd.Categorical(rng.choice(["lo", "mid", "hi"], n), ["lo", "mid", "hi"], True),
            "day": pd.date_range("2020-01-01", periods=n),
        }
    )


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize(
    "term",
    [
        "rate > 0.1",
        "0.7 <= rate",
        "rate == 0.1",
        "rate.between(0.1, 0.7)",
        "rate.isin([0.1, 0.7])",
        "abs(rate) > 0.1",
        "rate.fillna(0) > 0.1",
    ],
)
def test_a_short_float_meets_a_constant_at_its_own_precision(data, convert, term, tmp_path):
    short = data.astype({"rate": "float32"})
    fit, expected = fm.ols(f"y ~ I({term})", convert(short)), fm.ols(f"y ~ I({term})", data)
    close(fit.params, expected.params)
    fit.save(tmp_path / "fit")
    loaded = fm.load(tmp_path / "fit")
    for rate in 0.1, 0.7:
        for entry in rate, float(np.float32(rate)):
            close(loaded.predict({"rate": entry}), expected.predict({"rate": rate}))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(g == 'a') * x",
        "I(g != 'a') ~ x",
        "y ~ I(g == h)",
        "y ~ I(g.isin(['a', 'b'])):x",
        "y ~ I(g + h)",
        "y ~ I(rank >= 'mid')",
        "y ~ np.where(x > 0, 'up', 'down')",
        "y ~ np.where(g == 'a', x, 0)",
        "y ~ I(k.map({0: 'no', 1: 'yes'}))",
        "y ~ I(k.astype(str))",
        "y ~ I(day.dt.day_name())",
        "y ~ I(g.str.len() * x)",
    ],
)
def test_labels_in_a_file_whose_schema_has_no_rows(data, formula, tmp_path):
    data.to_parquet(tmp_path / "rows.parquet", row_group_size=50)
    fit, expected = fm.ols(formula, tmp_path / "rows.parquet"), fm.ols(formula, data)
    assert fit.names == expected.names
    close(fit.params, expected.params)
    close(fit.predict(data), expected.predict(data))


def test_a_file_still_refuses_to_compare_text_with_numbers(data, tmp_path):
    data.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(fm.InputError, match="compares text with numbers"):
        fm.ols("y ~ I(g == 1)", tmp_path / "rows.parquet")
