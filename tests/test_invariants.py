"""Changes of the data or of the formula that must leave the numbers as they are.

Each seed draws an estimator, terms, options and gaps, so that features are tried in combination.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import fastml as fm

pytestmark = pytest.mark.filterwarnings("ignore::fastml.FastmlWarning")
seeds = pytest.mark.parametrize("seed", range(8))

ROWS = 500
PLAIN = {name: name for name in ("y", "x", "z", "v", "g", "h", "a", "w", "c")}
ODD_NAMES = ["finance", "share %", "class", "Sepal.Length", "exp", "a b", "flag", "lag(x)", "é"]
ODD_LEVELS = {"p": "banana", "q": "nan's (1)", "r": "z > 1"}

# By variable: terms, each with the same column computed from the complete rows.
TERMS = {
    "x": {
        "{x}": lambda d: d.x,
        "np.log({x})": lambda d: np.log(d.x),
        "np.log1p({x} * 1e6)": lambda d: np.log1p(d.x * 1e6),
        "np.minimum({x}, np.quantile({x}, 0.9))": lambda d: d.x.clip(upper=d.x.quantile(0.9)),
        "I(({x} - {x}.mean()) ** 2)": lambda d: (d.x - d.x.mean()) ** 2,
    },
    "z": {
        "scale({z})": lambda d: (d.z - d.z.mean()) / d.z.std(),
        "I({z} * ({v} > 0))": lambda d: d.z * (d.v > 0),
        "np.where({a}, {z}, 0 * {z})": lambda d: d.z * d.a,
    },
    "v": {
        "I({v} > {v}.median())": lambda d: 1.0 * (d.v > d.v.median()),
        "I({a} & ({v} < 0.5))": lambda d: 1.0 * (d.a & (d.v < 0.5)),
        "np.abs({v})": lambda d: d.v.abs(),
    },
}
OUTCOMES = {
    "ols": lambda rng, index: index + rng.normal(size=ROWS),
    "logit": lambda rng, index: 1.0 * (index + rng.logistic(size=ROWS) > 0.5),
    "poisson": lambda rng, index: 1.0 * rng.poisson(np.exp(index)),
    "tobit": lambda rng, index: np.maximum(index + rng.normal(size=ROWS), 0),
}


@dataclass
class Case:
    estimator: str
    terms: list[str]
    weighted: bool
    clustered: bool
    data: pd.DataFrame

    def fit(self, data=None, names=PLAIN, absorbed=""):
        quoted = {key: name if name == key else f"`{name}`" for key, name in names.items()}
        formula = "{y} ~ " + " + ".join(self.terms) + absorbed
        options = {"left": 0} if self.estimator == "tobit" else {}
        options |= {"weights": names["w"]} if self.weighted else {}
        options |= {"vcov": fm.Cluster(names["c"])} if self.clustered else {}
        data = self.data if data is None else data
        return getattr(fm, self.estimator)(formula.format(**quoted), data, **options)

    @property
    def complete(self):
        used = [name for name in "xzvgh" if any(f"{{{name}}}" in term for term in self.terms)]
        rows = self.data[["y", *used, *"w" * self.weighted, *"c" * self.clustered]]
        return rows.notna().all(axis=1) & ((self.data.w > 0) | (not self.weighted))


def draw(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(0.5, 3, ROWS), "w": rng.integers(0, 5, ROWS) / 2})
    data[["z", "v"]] = rng.normal(size=(ROWS, 2))
    data["g"], data["h"] = rng.choice(list("pqr"), ROWS), 1.0 * rng.integers(0, 5, ROWS)
    data["a"], data["c"] = rng.random(ROWS) < 0.6, 1.0 * rng.integers(0, 40, ROWS)
    estimator = list(OUTCOMES)[seed % len(OUTCOMES)]
    data["y"] = OUTCOMES[estimator](rng, 0.2 * data.x + 0.3 * data.z + 0.3 * (data.g == "q"))
    for name in "yxzvghwc":
        data[name] = data[name].where(rng.random(ROWS) > 0.03)
    # A level and an extreme value that only a dropped row has.
    data.loc[0, ["y", "g", "x"]] = np.nan, "s", 9.0
    terms = [str(rng.choice(list(each))) for each in TERMS.values()]
    terms += [str(rng.choice(["{g}", "{g} * C({h})", "C({h}) + {g}:np.sin({z})"]))]
    return Case(estimator, terms, *(rng.random(2) < 0.5).tolist(), data)


def same(got, want):
    assert_allclose(got, want, rtol=1e-7, atol=1e-9)


def same_estimates(got, want):
    assert got.nobs == want.nobs
    same([got.params, got.se], [want.params, want.se])


def same_margins(got, want):
    same([got.estimate, got.se], [want.estimate, want.se])


@seeds
def test_renaming(seed):
    case = draw(seed)
    names = dict(
        zip(PLAIN, np.random.default_rng(seed).permutation(ODD_NAMES).tolist(), strict=True)
    )
    renamed = case.data.replace({"g": ODD_LEVELS}).rename(columns=names)
    got, want = case.fit(renamed, names), case.fit()
    same_estimates(got, want)
    same(got.predict(renamed), want.predict(case.data))
    same_margins(got.margins(renamed), want.margins(case.data))


@seeds
def test_dropping_incomplete_rows_beforehand(seed):
    case = draw(seed)
    case.terms.append("bs({x}, df=2, degree=1):{a}")
    kept = case.data[case.complete]
    got, want = case.fit(), case.fit(kept)
    same_estimates(got, want)
    same(
        got.residuals(case.data),
        pd.Series(want.residuals(kept), kept.index).reindex(case.data.index),
    )
    same_margins(got.margins(case.data), want.margins(kept))
    if case.estimator == "ols":
        same(fm.breusch_pagan(got, case.data).statistic, fm.breusch_pagan(want, kept).statistic)


@seeds
def test_computing_a_term_beforehand(seed):
    case = draw(seed)
    kept = case.data[case.complete]
    columns = {
        f"{name}_": TERMS[name][term](kept) for name, term in zip(TERMS, case.terms, strict=False)
    }
    computed = replace(case, terms=[*columns, *case.terms[len(columns) :]])
    same_estimates(case.fit(), computed.fit(kept.assign(**columns)))


@seeds
def test_writing_the_model_another_way(seed):
    case = draw(seed)
    if seed % 3 == 0:  # an empty cell, and a variable that the levels of h make up
        case.data.loc[(case.data.g == "r") & (case.data.h == 4), "y"] = np.nan
        case.data["v"] = case.data.h**2
    first = replace(case, terms=["{x}", "I({x}**2)", "{v}", "{g} * C({h})"])
    second = replace(
        case, terms=["C({g}, contr.helmert) * C({h}, contr.sum)", "poly({x}, 2)", "{v}"]
    )
    fits = [first.fit(), second.fit()]
    same(*(fit.residuals(case.data) for fit in fits))
    same_margins(*(fit.margins(case.data, variables=["x", "v", "g", "h"]) for fit in fits))


@seeds
def test_dummies_or_absorbed_effects(seed):
    case = draw(seed if seed % 4 < 3 else seed + 1)  # a tobit absorbs no effects
    case.terms.pop()
    dummies = replace(case, terms=[*case.terms, "{g}", "C({h})"]).fit()
    absorbed = case.fit(absorbed=" | {g} + {h}")
    same(absorbed.residuals(case.data), dummies.residuals(case.data))
    same_margins(*(fit.margins(case.data, variables=["x", "z"]) for fit in (absorbed, dummies)))


@seeds
def test_a_row_alone(seed):
    case = draw(seed)
    fit = case.fit()
    among = fit.predict(case.data)
    for row in range(1, 13):
        same(fit.predict(case.data[row : row + 1]), among[row])
        same(fit.predict(case.data.iloc[row].to_dict()), among[row])


@seeds
def test_storing_the_values_another_way(seed, tmp_path):
    case = draw(seed)
    data, table = case.data, pa.Table.from_pandas(case.data)
    stores = [
        pl.from_pandas(data),
        pa.concat_tables([table[:77], table[77:]]),
        data.convert_dtypes(),
        data.convert_dtypes(dtype_backend="pyarrow"),
        data.astype({"g": "category", "h": "category", "a": object}).set_index("c"),
    ]
    want = case.fit()
    for stored in stores:
        same_estimates(case.fit(stored), want)
    # Streams take only what needs no whole column.
    case.terms[:3] = ["np.log({x})", "I({z} * ({v} > 0))"]
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=90)
    for stored in tmp_path / "rows.parquet", lambda: [data[:1], data[1:200], data[200:]]:
        same_estimates(case.fit(stored), case.fit())
