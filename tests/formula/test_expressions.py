"""Expressions against the same columns computed beforehand by pandas."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.special
import scipy.stats
from samples import close, same_fit

import fastml as fm

CONVERT = [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas]
CUT = pd.Timestamp("2020-03-01")
RATES = pd.Series({"south": 0.3, "north (1)": 0.1, "we`st": 0.9})


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(5), 300
    day = pd.Timestamp("2019-06-01") + pd.to_timedelta(rng.integers(0, 900 * 24, n), "h")
    return pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "x": rng.uniform(1, 5, n),
            "finance": rng.normal(size=n),
            "a": rng.random(n) < 0.5,
            "b": rng.random(n) < 0.5,
            "g": rng.choice(["north (1)", "south", "we`st"], n),
            "rank": pd.Categorical(rng.choice(["lo", "mid", "hi"], n), ["lo", "mid", "hi"], True),
            "day": day,
            "local": day.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "end": day + pd.to_timedelta(rng.integers(1, 40, n), "D"),
            "class": rng.integers(1, 4, n),
            "a b": rng.normal(size=n),
            "a b c": rng.normal(size=n),
            "Sepal.Length": rng.uniform(1, 2, n),
            "µ": rng.uniform(1, 2, n),
        }
    )


def cube(values):
    return values**3


COLUMNS = {
    "I(finance > 0)": lambda d: d.finance > 0,
    "I(a & ~b)": lambda d: d.a & ~d.b,
    "I(a + b)": lambda d: 1 * d.a + d.b,
    "I(2 < x <= 4 or not a)": lambda d: d.x.between(2, 4) | ~d.a,
    "I(g == 'north (1)')": lambda d: d.g == "north (1)",
    "g.isin(['south', 'we`st'])": lambda d: d.g != "north (1)",
    "g.str.contains('th')": lambda d: d.g != "we`st",
    "g.map({'south': 3, 'we`st': 1, 'north (1)': 0})": lambda d: (
        3 * (d.g == "south") + (d.g == "we`st")
    ),
    "g.map(RATES)": lambda d: d.g.map(RATES),
    "I(rank >= 'mid')": lambda d: d["rank"] != "lo",
    "I(day > CUT)": lambda d: d.day > CUT,
    "I(day >= '2020-03-01')": lambda d: d.day >= CUT,
    "day.dt.year": lambda d: d.day.dt.year,
    "local.dt.hour": lambda d: d.local.dt.hour,
    "I((end - day).dt.days)": lambda d: (d.end - d.day).dt.days,
    "I((day - day.min()) / np.timedelta64(1, 'D'))": lambda d: (
        (d.day - d.day.min()) / np.timedelta64(1, "D")
    ),
    "np.log(class)": lambda d: np.log(d["class"]),
    "I(`a b c` * `a b` + Q('class'))": lambda d: d["a b c"] * d["a b"] + d["class"],
    "np.log(Sepal.Length * µ)": lambda d: np.log(d["Sepal.Length"] * d["µ"]),
    "I((x - x.mean()) / (2 * x.std()))": lambda d: (d.x - d.x.mean()) / (2 * d.x.std()),
    "np.minimum(x, np.quantile(x, 0.9))": lambda d: d.x.clip(upper=d.x.quantile(0.9)),
    "np.log(x - min(x) + 1)": lambda d: np.log(d.x - d.x.min() + 1),
    "I(x > round(float(x.median()), 1))": lambda d: d.x > round(d.x.median(), 1),
    "I(x / scipy.stats.iqr(x))": lambda d: d.x / scipy.stats.iqr(d.x),
    "np.digitize(x, np.quantile(x, [0.2, 0.7]))": lambda d: np.digitize(
        d.x, d.x.quantile([0.2, 0.7])
    ),
    "pd.qcut(x, 4, labels=False)": lambda d: pd.qcut(d.x, 4, labels=False),
    "np.where(finance > 0, np.log(finance), 0)": lambda d: np.log(
        d.finance.where(d.finance > 0, 1)
    ),
    "np.select([x < 2, x < 3], [1, x], 7)": lambda d: np.select([d.x < 2, d.x < 3], [1, d.x], 7),
    "I(x * np.mean([x, finance], axis=0))": lambda d: d.x * (d.x + d.finance) / 2,
    "np.max(np.c_[x, 4 * finance], 1)": lambda d: np.maximum(d.x, 4 * d.finance),
    "x.clip(2, 4)": lambda d: d.x.clip(2, 4),
    "I(x.astype(int))": lambda d: d.x.astype(int),
    "exp10(finance)": lambda d: 10**d.finance,
    "scipy.special.expit(x)": lambda d: scipy.special.expit(d.x),
    "cube(center(x))": lambda d: (d.x - d.x.mean()) ** 3,
    "x.apply(lambda v: v**2)": lambda d: d.x**2,
    "{[v**2 for v in x]}": lambda d: d.x**2,
}


@pytest.mark.parametrize("term", COLUMNS)
def test_a_term_equals_its_column(data, term):
    """Incomplete rows take no part, and a row gets the same prediction alone."""
    holes = data.assign(y=data.y.where(data.index % 7 > 0))
    for row, name in enumerate(["x", "finance", "g", "day", "rank"]):
        holes[name] = holes[name].where(data.index != 7 * row)
    kept = data[holes.y.notna()]
    column = np.asarray(COLUMNS[term](kept), float)
    want = fm.ols(kept.y, column, intercept=True)
    for convert in CONVERT:
        frame = convert(holes)
        if "rank" in term and isinstance(frame, pl.DataFrame):
            frame = frame.cast({"rank": pl.Enum(["lo", "mid", "hi"])})
        fit = fm.ols(f"y ~ {term}", frame)
        same_fit(fit, want)
    close(
        pickle.loads(pickle.dumps(fit)).predict(kept.iloc[3].to_dict()), want.predict(column[3:4])
    )


@pytest.mark.parametrize(
    ("term", "rows"),
    [
        ("I(finance > 0)", 200),
        ("I(finance**0 * x)", 200),
        ("cube(finance)", 200),
        ("C(finance > finance.mean())", 200),
        ("I(lag(finance) > 0)", 199),
        ("C(np.isnan(finance))", 300),
        ("pd.isna(finance)", 300),
        ("finance.fillna(finance.mean())", 300),
        ("np.nan_to_num(finance)", 300),
        ("np.where(np.isnan(finance), 0, finance)", 300),
        ("I(finance.isna() | (finance > 0))", 300),
    ],
)
def test_a_missing_input_is_a_missing_row(data, term, rows):
    holes = data.assign(finance=data.finance.where(data.index >= 100))
    assert fm.ols(f"y ~ {term}", holes).nobs == rows


@pytest.mark.parametrize(
    "term",
    [
        "bs(x, knots=[2, 3], degree=2, lower_bound=0, upper_bound=6)",
        "bs(x, df=5, lower_bound=2, upper_bound=4, extrapolation='extend')",
        "bs(x, df=5, lower_bound=2, upper_bound=4, extrapolation='clip')",
        "bs(x, df=5, lower_bound=2, upper_bound=4, extrapolation='zero')",
        "bs(x, df=3, degree=0)",
        "cr(x, df=4, constraints='center', lower_bound=2, upper_bound=4)",
        "cc(x, df=4, constraints='center')",
        "poly(x, 6) + poly(finance, 2, raw=True) + standardize(`a b`)",
        "C(g, contr.SAS) + C(a, contr.diff) + C(Q('class'), contr.poly)",
    ],
)
def test_transforms_are_formulaics(data, term):
    matrix = formulaic.model_matrix(term, data)
    fit = fm.ols(f"y ~ {term}", data)
    assert fit.names == tuple(matrix.columns)
    same_fit(fit, fm.ols(data.y.to_numpy(), matrix.to_numpy(float)))


def winsorised(values):
    return np.minimum(values, np.quantile(values, 0.99))


def smoothed(values):
    return pd.Series(values).rolling(2).mean()


@pytest.mark.parametrize("term", ["winsorised(x)", "x.rank()", "{x.groupby(g).transform('mean')}"])
def test_a_function_of_other_rows_is_refused_on_new_ones(data, term):
    holes = data.assign(y=data.y.where(data.index > 20))
    fit, want = fm.ols(f"y ~ {term}", holes), fm.ols(f"y ~ {term}", holes.dropna())
    same_fit(fit, want)
    close(fit.residuals(holes)[21:], want.residuals(holes.dropna()))
    with pytest.raises(fm.InputError, match="other rows"):
        fit.predict(data[:5])


def test_a_function_of_the_order_keeps_its_gaps(data):
    holes = data.assign(y=data.y.where(data.index % 3 > 0), s=smoothed(data.x))
    for term in "smoothed(x)", "I(x.rolling(2).mean())":
        same_fit(fm.ols(f"y ~ {term}", holes), fm.ols("y ~ s", holes))


def test_constants_are_copied(data):
    knots, shift = np.array([2.0, 3.0]), [1.0]
    fit = fm.ols("y ~ bs(x, knots=knots) + np.log(x + shift[0])", data)
    before = fit.predict(data)
    knots += 1
    shift[0] = 9
    assert (fit.predict(data) == before).all()


def test_numeric_categories_in_arithmetic(data):
    frame = data.assign(q=pd.Categorical(data["class"]))
    same_fit(fm.ols("y ~ I(q * x)", frame), fm.ols("y ~ `class`:x", frame))


def test_large_ids_stay_apart(data):
    frame = data.assign(id=2**60 + data["class"])
    for term in "I(id == 2**60 + 2)", "id.isin([2**60 + 2])":
        same_fit(fm.ols(f"y ~ {term}", frame), fm.ols("y ~ I(`class` == 2)", frame))


def test_the_fitted_frame_is_never_refused(data):
    holes = data.copy()
    holes.loc[data.x.idxmax(), ["g", "y"]] = "rare", np.nan
    fit = fm.ols("y ~ g + bs(x, df=4)", holes)
    for values in fit.residuals(holes), fit.predict(holes):
        assert np.flatnonzero(np.isnan(values)).tolist() == [data.x.idxmax()]
    with pytest.raises(fm.InputError, match="outside the spline's bounds"):
        fit.predict({"g": "south", "x": 9})


def test_given_state_streams(data):
    formula = (
        "y ~ bs(x, knots=[2], lower_bound=1, upper_bound=5) + scale(finance, 1, 2) + day.dt.year"
    )
    same_fit(fm.ols(formula, lambda: [data[:100], data[100:]]), fm.ols(formula, data))
    with pytest.raises(fm.InputError, match="whole column"):
        fm.ols("y ~ I(x - x.mean())", lambda: [data])
    with pytest.raises(fm.InputError, match="whole column"):
        fm.fit_by(fm.ols, "y ~ scale(x)", data, by="g")


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("x + x**2", r"I\(x\*\*2\)"),
        ("x + x^3", r"I\(x\*\*3\)"),
        ("x:a:x", r"I\(x\*\*2\)"),
        ("I(x^2)", r"Write \*\*"),
        ("factor(g)", r"C\(g\)"),
        ("as.factor(g)", r"C\(g\)"),
        ("i.g", r"C\(g\)"),
        ("sqrt(x)", r"np\.sqrt"),
        ("offset(x)", "offset="),
        ("C(g, base='south')", "contr.treatment"),
        ("C(g, 'south')", "contr.treatment"),
        ("i(g, ref='east')", "no level 'east'"),
        ("I(x > 1 & x < 2)", "parentheses"),
        ("I(g == 1)", "text with numbers"),
        ("I(end - day)", r"\.dt\.days"),
        ("day", r"\.dt\.year"),
        ("I(np.log(finance) > 0)", "undefined in row"),
        ("x - finanse", "Did you mean 'finance'"),
        ("bs(x, dof=3)", "dof"),
        ("poly(x, 5000)", "limit is 50"),
        ("poly(`class`, 3)", "distinct"),
        ("bs(x, df=5000)", "limit is 1,000"),
        ("*".join(f"I(x + {j})" for j in range(25)), "limit, 5,000"),
        (":".join(f"C(x > {j / 4})" for j in range(5, 17)), "limit is 10"),
        ("I(" + "+".join(["x"] * 600) + ")", "nest 150"),
    ],
    ids=lambda text: text[:24],
)
def test_messages(data, terms, message):
    with pytest.raises(fm.InputError, match=message):
        fm.ols(f"y ~ {terms}", data)


@pytest.mark.parametrize("convert", CONVERT)
def test_a_reduction_of_some_rows(data, convert):
    fit = fm.ols("y ~ I(x - x[finance > 0].mean())", convert(data))
    known = data.dropna(subset=["y", "x"])
    centre = known.x[known.finance > 0].mean()
    close(fit.params, fm.ols("y ~ v", data.assign(v=data.x - centre)).params)
    close(fit.predict({"x": centre}), fit.params[:1])
    with pytest.raises(fm.InputError):
        fm.ols("y ~ I(x - x[finance * 2].mean())", convert(data))
