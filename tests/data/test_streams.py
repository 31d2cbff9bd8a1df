import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import LIBRARIES, LIKELIHOODS, as_columns, design, outcome, same_fit, take

import fastml as fm
from fastml.data import readers

COVARIANCES = [None, "HC1", fm.Cluster("g"), fm.Cluster("g", "h"), fm.HAC(5)]


def problem(rng, model, n=500):
    """The level "z" appears only at the end, and clusters are spread over all rows."""
    X = design(rng, n)
    estimator, y, options = outcome(rng, model, X)
    X[:, 1] += np.linspace(1e3, 1e3 + 5, n)
    X[rng.random(n) < 0.03, 2] = np.nan
    formula, columns, options = as_columns(y, X, options)
    columns["f"] = np.where(np.arange(n) >= n - 60, "z", rng.choice(["b", "a"], n))
    columns["g"], columns["h"] = rng.integers(40, size=n).astype(str), rng.integers(50, size=n)
    columns["w"] = rng.uniform(0, 2, n) * np.geomspace(1, 30, n)
    return estimator, formula + " + f", columns, options


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    model=st.sampled_from(["ols"] * 12 + list(LIKELIHOODS)),
    cuts=st.lists(st.integers(0, 500), max_size=7),
    vcov=st.sampled_from(COVARIANCES),
    weights=st.sampled_from([None, "w"]),
    library=st.sampled_from(list(LIBRARIES)),
)
def test_any_chunking_equals_memory(seed, model, cuts, vcov, weights, library):
    estimator, formula, columns, options = problem(np.random.default_rng(seed), model)
    options |= {"vcov": vcov, "weights": weights}
    edges = itertools.pairwise([0, *sorted(cuts), 500])
    chunks = [LIBRARIES[library](take(columns, slice(*edge))) for edge in edges]
    got, want = (
        estimator(formula, lambda: iter(chunks), **options),
        estimator(formula, pd.DataFrame(columns), **options),
    )
    same_fit(got, want)
    assert (got.names, got.n_dropped, got.n_clusters) == (
        want.names,
        want.n_dropped,
        want.n_clusters,
    )


@pytest.fixture
def table(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "_CHUNK_VALUES", 1)
    frame = pl.DataFrame(problem(rng, "logit", 40_000)[2]).fill_nan(None)
    (tmp_path / "parts").mkdir()
    for i, (first, last) in enumerate(itertools.pairwise([0, 9000, 9000, 40_000])):
        frame[first:last].write_parquet(tmp_path / f"parts/{i}.parquet", row_group_size=7000)
    return frame


@pytest.mark.parametrize("kind", ["file", "folder", "dataset", "in memory", "lazy", "csv"])
def test_every_source(table, tmp_path, kind):
    table.write_parquet(tmp_path / "one.parquet")
    table.write_csv(tmp_path / "one.csv")
    source = {
        "file": tmp_path / "one.parquet",
        "folder": str(tmp_path / "parts"),
        "dataset": ds.dataset(tmp_path / "parts"),
        "in memory": ds.dataset(table.to_arrow()),
        "lazy": pl.scan_parquet(tmp_path / "parts"),
        "csv": pl.scan_csv(tmp_path / "one.csv"),
    }[kind]
    for estimator, vcov in (fm.ols, "HC3"), (fm.ols, fm.HAC(3)), (fm.logit, fm.Cluster("g")):
        formula = "y ~ x1 + I(x2**2) * f"
        same_fit(estimator(formula, source, vcov=vcov), estimator(formula, table, vcov=vcov))


def test_partitioned_and_filtered_data_sets(table, tmp_path):
    table.write_parquet(tmp_path / "hive", partition_by="f")
    same_fit(fm.ols("y ~ x1 + f", tmp_path / "hive"), fm.ols("y ~ x1 + f", table))
    some = ds.dataset(tmp_path / "parts").filter(ds.field("h") < 9)
    same_fit(fm.ols("y ~ x1", some), fm.ols("y ~ x1", table.filter(pl.col("h") < 9)))


def test_memory_mapped_arrays(rng, tmp_path):
    np.save(tmp_path / "a.npy", design(rng, 1000, 4))
    mapped = np.load(tmp_path / "a.npy", "r")
    same_fit(fm.ols(mapped[:, 3], mapped[:, :3]), fm.ols(*np.split(np.array(mapped), [3], 1)[::-1]))


@pytest.mark.parametrize(
    ("estimator", "formula", "vcov", "passes"),
    [
        (fm.ols, "y ~ x1", None, 1),
        (fm.ols, "y ~ x1", "HC3", 2),
        (fm.ols, "y ~ x1", fm.Cluster("g", "h"), 2),
        (fm.ols, "y ~ x1 + f", None, 2),
        (fm.logit, "y ~ x1", None, 1),
        (fm.logit, "y ~ x1", "HC1", 2),
    ],
)
def test_the_number_of_passes(table, estimator, formula, vcov, passes):
    calls = []
    fit = estimator(formula, lambda: calls.append(1) or table.iter_slices(9000), vcov=vcov)
    assert len(calls) == passes + (fit.iterations + 1 if estimator is fm.logit else 0)
    assert len(calls) <= passes + 4


def test_chunks_of_very_different_sizes_of_number(rng):
    data = pd.DataFrame({"y": rng.normal(size=90), "x": rng.normal(size=90)})
    data["x"] *= np.repeat([0, 1e-140, 1e-120], 30)
    same_fit(fm.ols("y ~ x", lambda: [data[:30], data[30:60], data[60:]]), fm.ols("y ~ x", data))


def test_faulty_sources(table, tmp_path):
    calls, used = itertools.count(1), table.iter_slices(9000)
    for source, message in [
        (iter([table]), "one-shot"),
        (lambda: used, "changed between passes"),
        (lambda: [table[next(calls) :]], "changed between passes"),
        (lambda: [table.with_columns(pl.col("x1") + next(calls))], "values changed"),
        (lambda: [table, table.drop("x1")], "no column 'x1'"),
        (lambda: [table, table.with_columns(x1=pl.lit("a"))], "'x1'"),
        (lambda: [table, table.with_columns(x1=np.inf)], "row 40,000.*infinite|rows 40000"),
        (lambda: [], "no rows"),
        (tmp_path / "absent", "does not exist"),
    ]:
        with pytest.raises(fm.InputError, match=message):
            fm.ols("y ~ x1", source, vcov="HC1")


@pytest.mark.parametrize("name", ["0", "2"])
@pytest.mark.parametrize("damage", ["truncated", "column lost", "column retyped"])
def test_damaged_files(table, tmp_path, name, damage):
    path = tmp_path / f"parts/{name}.parquet"
    if damage == "truncated":
        path.write_bytes(path.read_bytes()[:-999])
    else:
        changed = (
            table.drop("x1") if damage == "column lost" else table.with_columns(x1=pl.lit("a"))
        )
        changed.write_parquet(path)
    for source in tmp_path / "parts", pl.scan_parquet(tmp_path / "parts"):
        with pytest.raises(fm.InputError, match=r"Cannot read|x1"):
            fm.ols("y ~ x1", source)


@pytest.mark.parametrize("term", ["center(x1)", "bs(x1, df=4)", "I(x1 - x1.mean())", "lag(x1)"])
def test_transforms_of_the_whole_column_are_refused_by_name(table, term):
    with pytest.raises(fm.InputError, match=term[:3].replace("(", r"\(")):
        fm.ols(f"y ~ {term}", table.lazy())


def test_progress(table, capsys):
    fm.ols("y ~ x1", ds.dataset(pa.table(table)), progress=True)
    assert "rows" in capsys.readouterr().err
