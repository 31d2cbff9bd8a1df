"""Columns and ids, in every library and type that holds them."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastml as fm
from fastml.data.frames import Frame, as_frame, refuse_numbers_as_text
from fastml.data.ids import cross, plain_keys, require_distinct, sorted_levels
from fastml.data.series import as_series, read_times
from fastml.data.values import labels, numbers

pytestmark = pytest.mark.once


def decoded(column):
    found = labels(column, "id")
    keys = plain_keys(found.keys)
    assert len(set(keys)) == len(keys)
    return [None if code < 0 else keys[code] for code in found.codes]


def in_two_chunks(values, datatype):
    whole = pa.array(values[:1] + values, datatype)
    return pa.chunked_array([whole[1:3], whole[:0], whole[3:]])


TEXT = {
    "list": list,
    "objects": lambda values: pd.Series(values, dtype=object),
    "pandas text": lambda values: pd.Series(values, dtype="string[pyarrow]"),
    "pandas array": lambda values: pd.array(values, "string[python]"),
    "pandas index": pd.Index,
    "pandas category": pd.Categorical,
    "polars": lambda values: pl.Series(values, dtype=pl.String),
    "polars category": lambda values: pl.Series(values, dtype=pl.Categorical),
    "arrow": lambda values: in_two_chunks(values, pa.string()),
    "arrow large": lambda values: in_two_chunks(values, pa.large_string()),
    "null entry": lambda values: pa.array(values, pa.string()).dictionary_encode("encode"),
    "repeated entries": lambda values: pa.DictionaryArray.from_arrays(
        np.arange(len(values)), pa.array(values, pa.string())
    ),
}
# Texts of every length that the encoder treats apart, which differ at the ends or in the middle.
WORDS = st.builds(
    lambda edge, middle: "x" * edge + middle + "x" * edge,
    st.sampled_from([0, 0, 1, 3, 7, 8, 17]),
    st.text("abé", max_size=2),
)


@given(values=st.lists(st.none() | WORDS, min_size=1, max_size=40))
def test_text_is_read_exactly(values):
    for name, make in TEXT.items():
        assert decoded(make(values)) == values, name


def test_many_distinct_texts(rng):
    values = [f"{'firm number ' * (i % 3)}{i}" for i in rng.integers(20_000, size=40_000)]
    assert decoded(pl.Series(values)) == decoded(pd.Series(values, dtype=object)) == values


def test_large_ids_never_pass_through_floats():
    ids = [2**62, 2**62 + 1, None, 2**62]
    decimals = [None if each is None else Decimal(each) for each in ids]
    for column in (
        ids,
        pd.array(ids, "Int64"),
        pd.Series(ids, dtype="uint64[pyarrow]"),
        pd.Categorical(pd.array(ids, "Int64")),
        pl.Series(ids),
        pl.Series(ids, dtype=pl.Int128),
        pa.array(ids),
        pa.array(decimals),
    ):
        assert decoded(column) == ids


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_times_are_told_apart_at_their_own_resolution(zone):
    start = np.datetime64("2021-10-31T00:00", "ns")
    # Two of these show the same time on a clock in Paris, which goes back that night.
    instants = start + np.array([3600 * 10**9, 1, 0, 2, 1000], "m8[ns]")
    column = pd.Series([*instants, None], dtype="M8[ns]")
    column = column.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else column
    want = decoded(column)
    assert [np.datetime64(each, "ns") for each in sorted_levels(want[:-1])] == sorted(instants)
    arrow = pa.array(column)
    for same in (
        column.astype(object),
        arrow,
        pl.Series(arrow),
        pd.arrays.ArrowExtensionArray(arrow),
    ):
        assert decoded(same) == want
        clock = read_times(as_series(same), utc=False)
        assert np.array_equal(clock, column.dt.tz_localize(None), equal_nan=True)
    assert decoded(column.astype("category")) == want


def test_dates_and_periods():
    days = [dt.date(2020, 1, 2), None, dt.date(2020, 1, 1)]
    for column in days, pd.Series(days), pd.to_datetime(days), pl.Series(days), pa.array(days):
        assert decoded(column) == days
    months = pd.Series(["2020-01", None, "2020-02"], dtype="period[M]")
    assert decoded(months) == decoded(pa.array(months)) == [months[0], None, months[2]]


def test_a_dictionary_keeps_its_order():
    column = pa.array(pd.Categorical(list("abca"), list("cab"), ordered=True))
    for same in column, pd.arrays.ArrowExtensionArray(column):
        found = labels(same, "g")
        assert (found.keys.tolist(), found.ordered) == (list("cab"), True)


@pytest.mark.parametrize(
    "pair", [("a", "a "), ("a", "a\0"), ("\xa0a", "a"), ("é", "e\u0301"), (1, "1"), (b"a", "a")]
)
def test_ids_that_look_alike(pair):
    with pytest.raises(fm.InputError, match=r"'firm' has the ids.*differ only"):
        require_distinct(labels([*pair, "z"], "firm"), "firm")
    require_distinct(labels([pair[0], "A", "É", 2], "firm"), "firm")
    require_distinct(labels(pd.Categorical([pair[1]], pair), "firm"), "firm")


def test_numbers_as_text_are_judged_on_every_value():
    mostly = [f"w{i}" if i % 3 == 0 else f"{i},5" for i in range(3000)]
    for levels in mostly, ["12", "."], ["0", "1", "NA", ""]:
        with pytest.raises(fm.InputError, match="numbers stored as text"):
            refuse_numbers_as_text("x", levels)
    refuse_numbers_as_text("x", [str(i) if i % 3 == 0 else f"w{i}" for i in range(3000)])


def test_numbers_of_every_type():
    values = [1, None, 0]
    types = "Int8", "Float32", "boolean", "uint16[pyarrow]", object, "Sparse[float]"
    frames = [pd.DataFrame({"x": pd.Series(values, dtype=each)}) for each in types]
    frames += [pl.DataFrame({"x": values}).cast(each) for each in (pl.Boolean, pl.Decimal(9, 2))]
    frames += [pa.record_batch({"x": values}), {"x": values}, [{"x": each} for each in values]]
    for frame in frames:
        assert np.array_equal(as_frame(frame).numbers("x").dense(), [1, np.nan, 0], equal_nan=True)
    rows = list(np.ma.masked_equal([[1, 2], [3, 4]], 3))
    assert numbers(rows, "X")[1].tolist() == [[False, False], [True, False]]


def test_an_index_is_found_by_name_and_is_no_column():
    data = pd.DataFrame({"firm": list("aab"), "year": [1, 2, 1], "x": [1.0, 2, 4]})
    indexed = data.set_index(["firm", "year"])
    for frame in Frame(indexed), Frame(pa.Table.from_pandas(indexed)):
        assert list(frame.columns) == ["x"]
        assert frame.labels("firm").codes.tolist() == [0, 0, 1]
        assert frame.numbers("year").dense().tolist() == [1, 2, 1]


@pytest.mark.parametrize("levels", [3, 9, 40])
def test_crossed_ids(rng, levels):
    a, b = (np.where(each, each, np.nan) for each in rng.integers(levels, size=(2, 90)))
    codes, (first, second), *_ = cross([labels(a, "a"), labels(b, "b")])
    known = ~np.isnan(a + b)
    assert np.array_equal(codes >= 0, known)
    assert np.array_equal([first[codes[known]], second[codes[known]]], [a[known], b[known]])
    assert len(first) == len(set(zip(a[known], b[known], strict=True)))
