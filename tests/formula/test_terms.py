"""Lags, indicators, the dot, further equations and labelled responses."""

import numpy as np
import pandas as pd
import pytest
from samples import close, same_fit

import fastml as fm
from fastml.data.arrays import from_arrays
from fastml.data.layout import Request
from fastml.formula.formulas import from_formula
from fastml.formula.parsing import outcomes
from fastml.formula.saving import coded_alike, with_functions, without_functions


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {"firm": np.repeat(np.arange(40), 8), "year": np.tile(range(2000, 2008), 40)}
    )
    frame[["y", "x", "z"]] = rng.normal(size=(320, 3))
    frame["treat"] = frame.firm % 2
    frame["g"] = rng.choice(["a", "b", "c"], 320)
    return frame.sample(frac=0.85, random_state=1).reset_index(drop=True)


def shifted(frame, name, periods):
    moved = frame[["firm", "year", name]].assign(year=frame.year + periods)
    return frame[["firm", "year"]].merge(moved, how="left")[name]


@pytest.mark.parametrize("time", ["year", "month", "quarter"])
def test_lags_go_by_unit_and_true_time(panel, time):
    frame = panel.assign(
        a=shifted(panel, "x", 2),
        b=panel.z - shifted(panel, "z", 1),
        c=shifted(panel, "g", -1),
        quarter=[pd.Period("2020Q1") + (year - 2000) for year in panel.year],
        month=[pd.Timestamp(2020, year - 1999, 1) + pd.offsets.MonthEnd() for year in panel.year],
    )
    fit = fm.ols("y ~ lag(center(x), 2) + diff(z) + lead(g)", frame, panel=("firm", time))
    want = fm.ols("y ~ center(a) + b + c", frame)
    same_fit(fit, want)
    np.testing.assert_allclose(fit.predict(frame), want.predict(frame))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ lag(x) | firm", {}, "panel="),
        ("y ~ x.diff()", {"vcov": fm.Cluster("firm")}, "panel="),
        ("y ~ lag(x)", {"panel": ("treat", "year")}, "ambiguous"),
        ("y ~ lag(x)", {"panel": ("firm", "z")}, "whole periods"),
        ("y ~ lag(x, 9)", {"panel": ("firm", "year")}, "no value in any row"),
    ],
)
def test_lags_that_cannot_be_known(panel, formula, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.ols(formula, panel, **options)


def test_indicators_leave_out_their_references(panel):
    fit = fm.ols("y ~ i(year, treat, ref=[2000, 2004]) + i(g, ref='b')", panel)
    years = [2001, 2002, 2003, 2005, 2006, 2007]
    assert fit.names == ("Intercept", *(f"year[{t}]:treat" for t in years), "g[a]", "g[c]")
    columns = [(panel.year == t) * panel.treat for t in years] + [panel.g == "a", panel.g == "c"]
    same_fit(fit, fm.ols(panel.y, np.column_stack(columns), intercept=True))
    layout = from_formula("y ~ x + i(year, treat, ref=2004)", panel, Request({})).layout
    [term] = layout.terms_named("year")
    assert (term.columns, term.levels.variable, term.levels.base) == (range(1, 8), "year", (2004,))


def test_a_chosen_base_is_the_one_dropped(panel):
    with pytest.warns(fm.CollinearityWarning, match=r"\[2003\]"):
        fm.ols("y ~ C(year, contr.treatment(2003)):treat | firm + year", panel)


def test_the_dot_leaves_out_what_has_another_use(panel):
    frame = panel.assign(w=1.0, exp=np.exp(panel.y)).drop(columns="y").set_index("g")
    fit = fm.ols("np.log(exp) ~ . - z | year", frame, weights="w", vcov=fm.Cluster("firm^treat"))
    assert fit.names == ("x",)
    close(fit.se, fm.ols("y ~ x | year", panel, vcov=fm.Cluster("firm")).se)


def test_two_parameters_with_one_name(panel):
    with pytest.raises(fm.InputError, match="Two parameters"):
        fm.ols("y ~ Intercept", panel.assign(Intercept=panel.x))


def test_several_outcomes(panel):
    assert outcomes("y + np.exp(z) ~ x | firm") == ("y", "np.exp(z)")
    layout = from_formula("y + z ~ .", panel[["x", "y", "z"]], Request({}, response=1)).layout
    assert (layout.response, list(layout.columns)) == ("z", ["x"])


def test_varying_slopes(panel):
    design = from_formula("y ~ x | firm + firm[year] + g^treat[x, z]", panel, Request({}))
    assert design.layout.absorbed == ["firm[year]", "g:treat[x, z]"]
    assert [each.size for each in design.absorbed] == [40, 6]
    close(np.array([*design.slopes[0], *design.slopes[1]]), panel[["year", "x", "z"]].T)


def test_further_indices_follow_the_main_columns(panel):
    by_formula = from_formula("y ~ x", panel, Request({}, further={"inflate": "z + g"})).layout
    assert list(by_formula.columns) == ["x", "z", "g[T.b]", "g[T.c]"]
    assert by_formula.further == (("inflate", range(1, 4), True),)
    request = Request({}, further={"inflate": panel[["z"]]})
    by_arrays = from_arrays(panel.y, panel[["x"]], request).layout
    assert by_arrays.further == (("inflate", range(1, 2), False),)
    block, _ = by_arrays.bind([panel], {"inflate": panel}, [], False)
    close(block.terms[1][0], panel.z)


@pytest.mark.parametrize("outcome", ["binary", "levels"])
def test_a_labelled_response(panel, outcome):
    frame = panel.assign(x=panel.x.where(panel.g != "b"))
    request = Request({}, missing="drop", outcome=outcome)
    for design in from_formula("g ~ x", frame, request), from_arrays(frame.g, frame.x, request):
        assert design.layout.levels == ("a", "c")
        expected = frame.g.map({"a": 0, "c": 1})
        np.testing.assert_array_equal(design.source.fields["response"], expected)


def square(values):
    return values**2


def test_a_recipe_without_its_functions(panel):
    def layout(frame):
        return from_formula("y ~ square(x) + scale(z)", frame, Request({})).layout

    bare = without_functions(layout(panel))
    with pytest.raises(fm.InputError, match="functions="):
        bare.bind([panel], {}, [], False)
    block, _ = with_functions(bare, {"square": square}).bind([panel], {}, [], False)
    close(block.terms[0][0], panel.x**2)
    assert coded_alike(bare, layout(panel))
    assert not coded_alike(bare, layout(panel[1:]))


@pytest.mark.parametrize("as_column", [False, True])
def test_float32_at_a_limit(panel, as_column):
    frame = panel.assign(y=np.maximum(panel.y, 0.1), limit=0.1)
    short, left = frame.astype({"y": "float32"}), "limit" if as_column else 0.1
    want = fm.tobit("y ~ x", frame, left=0.1).params
    np.testing.assert_allclose(fm.tobit("y ~ x", short, left=left).params, want, 1e-5)


def test_a_missing_lower_bound_is_left_censored(panel):
    low = np.floor(np.exp(panel.y))
    frame = panel.assign(low=low.where(low > 0), up=low + 1)
    want = fm.duration("low ~ x", frame.fillna(0), upper="up")
    same_fit(fm.duration("low ~ x", frame, upper="up"), want)
    same_fit(fm.duration(frame.low, frame.x, upper=frame.up, intercept=True), want)
