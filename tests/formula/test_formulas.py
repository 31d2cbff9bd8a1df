import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import LIBRARIES, SOME, as_columns, close, design, outcome, same_fit

import fastml as fm
from fastml.data.frames import Frame

CONVERT = {"pandas": pd.DataFrame.copy, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}
every_library = pytest.mark.parametrize("library", LIBRARIES)


@pytest.fixture
def data(rng):
    n = 600
    return pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "x": rng.uniform(1, 5, n),
            "z": rng.normal(size=n),
            "a": rng.choice(["red", "blue", "green"], n),
            "b": rng.choice(["u", "t"], n),
            "k": rng.choice([10, 2, 33], n),
            "w": rng.uniform(1, 2, n),
        }
    )


@pytest.mark.once
@pytest.mark.parametrize("convert", [pa.table, lambda table: pl.from_arrow(table, rechunk=False)])
def test_chunks_with_nulls_are_read_where_they_lie(convert):
    parts = [np.arange(9.0), np.arange(5.0)]
    column = pa.chunked_array([pa.array(part, mask=part == 2) for part in parts])
    pieces = Frame(convert(pa.table({"x": column}))).numbers("x").values
    assert all(map(np.shares_memory, pieces, parts, strict=True))


@pytest.mark.once
@pytest.mark.parametrize("twin", ["Orléans ", "ORLÉANS", "Orléans.", "Orle\u0301ans"])
def test_a_level_typed_in_two_ways(data, twin):
    data["a"] = np.repeat(["Orléans", "Aa", "AA", twin], 150)
    for source in data, lambda: [data[:300], data[300:]]:
        with pytest.raises(fm.InputError, match=r"one spelling, or write C\(a\)"):
            fm.ols("y ~ a", source)
    assert len(fm.ols("y ~ C(a)", data).params) == 4
    assert len(fm.ols("y ~ a", data[:450]).params) == 3


@every_library
@pytest.mark.parametrize(
    "terms",
    [
        "x * z",
        "0 + a + b",
        "a * b",
        "a:b",
        "0 + a:b:x",
        "x:a + C(k)",
        "a / x",
        "(x + z + b) ** 2",
        "np.log(x) + I(z**2) + {x > 3}",
        "center(x) * scale(z)",
        "poly(x, 3) + a",
        "bs(x, df=5):b",
        "cr(x, df=4) - 1",
        "C(a, contr.treatment('red')) * z",
        "C(a, contr.sum) + C(k, contr.helmert)",
        "C(a, levels=['red', 'green', 'blue'])",
    ],
)
def test_columns_are_formulaics(data, library, terms):
    matrix = formulaic.model_matrix(terms, data)
    fit = fm.ols(f"y ~ {terms}", CONVERT[library](data), vcov="HC1")
    assert fit.names == tuple(matrix.columns)
    same_fit(fit, fm.ols(data.y.to_numpy(), matrix.to_numpy(float), vcov="HC1"))
    for result in fit, pickle.loads(pickle.dumps(fit)):
        for convert in CONVERT.values():
            close(result.predict(convert(data[:2])), matrix.to_numpy(float)[:2] @ fit.params)


@every_library
@pytest.mark.parametrize("model", SOME)
def test_a_formula_equals_its_arrays(rng, library, model):
    X = design(rng, 300)
    estimator, y, options = outcome(rng, model, X)
    formula, columns, named = as_columns(y, X, options)
    same_fit(estimator(formula, LIBRARIES[library](columns), **named), estimator(y, X, **options))


@pytest.mark.parametrize(
    "convert",
    [
        *CONVERT.values(),
        lambda frame: pl.from_pandas(frame).with_columns(pl.col(pl.Float64).fill_null(np.nan)),
        lambda frame: pl.from_pandas(frame).with_columns(pl.col("a").cast(pl.Categorical)),
        lambda frame: pl.concat(
            [pl.from_pandas(frame[:7]), pl.from_pandas(frame[7:])], rechunk=False
        ),
        lambda frame: pa.concat_tables([(t := pa.table(frame))[:301], t[301:301], t[301:]]),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.assign(a=pd.Categorical(frame.a).add_categories("unused")),
    ],
)
def test_missing_values_of_every_kind(data, convert):
    data["g"] = np.arange(600) % 25
    data.loc[0, "a"] = "gone with its row"
    for row, name in enumerate(["y", "x", "a", "w", "g", "k", "z"]):
        data[name] = data[name].where(data.index % 100 != row)
    formula, options = "y ~ x + a + C(k) + poly(z, 2)", {"weights": "w", "vcov": fm.Cluster("g")}
    got, want = (
        fm.ols(formula, convert(data.assign(a=data.a.where(data.index > 0))), **options),
        fm.ols(formula, data.dropna(), **options),
    )
    same_fit(got, want)
    same_fit(fm.ols(formula, data, **options), want)
    assert (got.names, got.n_dropped) == (want.names, 42)
    assert np.isnan(got.predict(convert(data[100:108]))).nonzero()[0].tolist() == [1, 2, 5, 6]
    with pytest.raises(fm.InputError, match="missing"):
        fm.ols(formula, convert(data), missing="raise")


def test_a_declared_order_is_kept(data):
    order = ["red", "unused", "green", "blue"]
    ordered = data.astype({"a": pd.CategoricalDtype(order, ordered=True)})
    for frame in ordered, pa.table(ordered), pl.from_pandas(data).cast({"a": pl.Enum(order)}):
        assert fm.ols("y ~ a", frame).names == ("Intercept", "a[T.green]", "a[T.blue]")


@every_library
def test_integers_do_not_wrap_around(rng, library):
    p, q = rng.integers(45_000, 55_000, (2, 200), np.int32)
    y = rng.normal(size=200)
    fit = fm.ols("y ~ I(p**2) + p:q", LIBRARIES[library]({"y": y, "p": p, "q": q}))
    same_fit(fit, fm.ols(y, np.c_[1.0 * p * p, 1.0 * p * q], intercept=True))


@every_library
def test_bool_response_and_odd_names(data, library):
    frame = CONVERT[library](data.assign(**{"is big": data.y > 0, "âge (€)": data.x}))
    fit = fm.logit("`is big` ~ `âge (€)` + np.log(`âge (€)`)", frame)
    same_fit(fit, fm.logit(1 * (data.y > 0), np.c_[data.x, np.log(data.x)], intercept=True))
    close(fit.wald("`âge (€)` = 0").statistic, fit.tvalues[1] ** 2)


@every_library
@pytest.mark.parametrize(
    "text", [["1,5", "2,25", "3"], ["12", "13", "."], ["$1,200", "$900", "$5"]]
)
def test_numbers_stored_as_text(data, library, text):
    frame = CONVERT[library](data.assign(s=text * 200))
    for formula in "y ~ s", "s ~ x", "y ~ np.log(s)", "y ~ I(2 * s)":
        with pytest.raises(fm.InputError, match="numbers stored as text"):
            fm.ols(formula, frame)
    assert len(fm.ols("y ~ C(s)", frame).names) == 3


@every_library
@pytest.mark.parametrize(("formula", "new"), [("y ~ a", {"a": "pink"}), ("y ~ x:C(k)", {"k": 7})])
def test_an_unseen_level_is_never_the_base(data, library, formula, new):
    with pytest.raises(fm.InputError, match=f"level {next(iter(new.values()))!r}"):
        fm.ols(formula, data).predict(CONVERT[library](data.assign(**new)))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("wage ~ edcu", "Did you mean 'educ'"),
        ("wage ~ np.log(Educ)", "Did you mean 'educ'"),
        ("wage ~ educ +", "Cannot read"),
        ("educ + exper", "no response"),
        ("wage ~ wage", "among the regressors"),
        ("wage ~ np.log(tenure)", "infinite"),
        ("wage ~ np.sqrt(educ - 10)", "undefined in row"),
        ("wage ~ C(wage):C(exper)", "limit is 5,000"),
    ],
)
def test_bad_formulas(wages, formula, message):
    with pytest.raises(fm.InputError, match=message):
        fm.ols(formula, wages)


def test_transforms_learn_from_repeated_rows(data):
    got = fm.ols("y ~ scale(x)", data, freq="k")
    same_fit(got, fm.ols("y ~ scale(x)", data.loc[data.index.repeat(data.k)]))
