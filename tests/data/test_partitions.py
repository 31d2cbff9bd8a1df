"""Dask, on its threaded scheduler and on a real cluster of worker processes."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SOME, as_columns, design, outcome, same_fit

import fastml as fm

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "set_as_default": False}
    with Client(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


@settings(max_examples=14)
@given(
    seed=st.integers(0, 10**6),
    model=st.sampled_from(SOME),
    cuts=st.lists(st.integers(0, 400), min_size=1, max_size=5),
    kind=st.sampled_from([None, "HC1", "cluster", fm.HAC(4)]),
)
def test_any_partitions_equal_memory(client, seed, model, cuts, kind):
    rng, edges = np.random.default_rng(seed), [0, *sorted(cuts), 400]
    X, ids = design(rng, 400), rng.integers(30, size=400)
    estimator, y, options = outcome(rng, model, X)
    formula, columns, named = as_columns(y, X, options)
    data = pd.DataFrame(columns).assign(g=ids, f=np.repeat(["b", "a"], [330, 70]))
    frame = dd.from_map(lambda a, b: data[a:b], edges[:-1], edges[1:], meta=data[:0])
    rows = tuple(np.diff(edges).tolist())

    def vcov(given):
        return fm.Cluster(given) if kind == "cluster" else kind

    with client.as_current():
        got = estimator(formula + " + f", frame, vcov=vcov("g"), **named)
        arrays = estimator(
            da.from_array(y, 77), da.from_array(X, (rows, 2)), vcov=vcov(ids), **options
        )
    same_fit(got, estimator(formula + " + f", data, vcov=vcov("g"), **named))
    same_fit(arrays, estimator(y, X, vcov=vcov(ids), **options))


def test_many_partitions_with_a_sample_start(client, rng, capsys):
    X = design(rng, 70_000)
    y = outcome(rng, "poisson", X)[1]
    with client.as_current():
        got = fm.poisson(da.from_array(y, 3500), da.from_array(X, (3500, -1)), progress=True)
        with pytest.raises(fm.InputError, match="negative in row 69999"):
            fm.poisson(da.from_array(np.r_[y[1:], -1], 3500), X)
    same_fit(got, fm.poisson(y, X))
    assert "20.0/20.0" in capsys.readouterr().err


def test_without_a_cluster(wages, capsys):
    frame = dd.from_pandas(wages, 4)
    formula = "lwage ~ educ + C(numdep)"
    same_fit(fm.ols(formula, frame, vcov="HC3", progress=True), fm.ols(formula, wages, vcov="HC3"))
    shown = capsys.readouterr().err
    assert "partitions" in shown
    assert "4.00/4.00" in shown
    with pytest.raises(fm.InputError, match="center"):
        fm.ols("lwage ~ center(educ)", frame)


def test_rows_that_change_between_passes(wages):
    frame = dd.from_pandas(wages, 2).map_partitions(
        lambda part: part.assign(
            educ=os.urandom(1)[0] * part.educ + np.random.default_rng().random()
        )
    )
    with pytest.raises(fm.InputError, match="changed between passes"):
        fm.ols("lwage ~ educ", frame, vcov="HC1")


def test_a_worker_is_killed_in_mid_fit(client, mroz, tmp_path):
    reads = tmp_path / "reads"

    def read(part):
        with reads.open("a") as log:
            log.write(f"{part}\n")
        if part == 2 and reads.read_text().split().count("2") == 3:
            os._exit(1)
        return mroz[200 * part : 200 * part + 200]

    frame = dd.from_map(read, range(4), meta=mroz[:0])
    with client.as_current():
        got, again = (fm.logit("inlf ~ educ + exper", frame, vcov="HC1") for _ in range(2))
    assert reads.read_text().split().count("2") > 2 * (got.iterations + 3)
    assert np.array_equal([got.params, got.se], [again.params, again.se])
    same_fit(got, fm.logit("inlf ~ educ + exper", mroz, vcov="HC1"))


def test_one_partition_and_inputs_in_memory(client, wages):
    ids = wages["numdep"].astype(str).where(wages["educ"] > 5)
    X, y = wages[["educ", "exper"]], wages["lwage"].to_numpy()
    options = {"vcov": fm.Cluster(ids.tolist()), "missing": "drop", "weights": wages["wage"]}
    indexed = dd.from_pandas(wages.set_index("numdep"), 1)
    with client.as_current():
        one = fm.ols("lwage ~ educ", indexed, vcov=fm.Cluster("numdep"))
        mixed = fm.ols(da.from_array(y, 100), X, **options)
    same_fit(one, fm.ols("lwage ~ educ", wages, vcov=fm.Cluster("numdep")))
    same_fit(mixed, fm.ols(y, X, **options))
    assert mixed.names == ("educ", "exper")
