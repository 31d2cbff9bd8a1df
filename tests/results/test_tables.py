"""Tables of several fits."""

import re

import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import fastml as fm
from fastml.results.table_rows import estimate_and_error

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def fit(mroz):
    return fm.ols("lwage ~ exper + expersq + I(age**2) + C(kidslt6) + educ:C(city)", mroz)


def rows(*fits, **options):
    """The cells of the Markdown form, without its heading."""
    lines = fm.table(*fits, "markdown", **options).replace("\\", "").splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:] if "|" in line]


def labels(*fits, **options):
    return [row[0] for row in rows(*fits, model_stats=[], **options) if row[0]]


@given(st.floats(-1e15, 1e15), st.floats(1e-15, 1e15))
def test_printed_numbers_keep_their_digits(estimate, se):
    shown, error = (float(text.replace(",", "")) for text in estimate_and_error(estimate, se, 3))
    assert abs(error - se) <= 0.05 * se
    assert abs(shown - estimate) <= max(0.05 * se, 1e-11 * abs(estimate))


def test_rounding():
    assert estimate_and_error(0.084136, 0.00769, 3) == ("0.0841", "0.0077")
    assert estimate_and_error(-1364.2, 283.4, 3) == ("-1,364", "283")
    assert estimate_and_error(-1e-9, 0.5, 3) == ("0.000", "0.500")
    assert estimate_and_error(2.5e-12, 3.14e-13, 3) == ("2.50e-12", "3.1e-13")
    assert estimate_and_error(2, float("nan"), 3) == ("2.00", "n/a")


def test_rows_are_picked_by_name_then_by_pattern(fit):
    assert labels(fit, keep="exper") == ["exper"]
    assert labels(fit, keep="^exp") == labels(fit, keep="exper", exact_match=False)
    assert labels(fit, keep=["C(kidslt6)[T.2]", "I(age**2)"]) == ["kidslt6 = 2", "I(age ** 2)"]
    assert labels(fit, drop=["kids", "Intercept"], order=["expersq"])[:2] == ["expersq", "exper"]
    named = {"educ": "School", "I(age**2)": "Age²", "C(kidslt6)[T.1]": "One child"}
    assert {"School × city = 1", "Age²", "One child"} <= set(labels(fit, labels=named))


def test_extra_parameters_go_below_the_line_without_stars(mroz):
    sections = re.split(r"\n-+\n", fm.table(fm.tobit("hours ~ educ", mroz, left=0), "text"))
    assert "***" in sections[1]
    assert sections[2].startswith("log_scale")
    assert "*" not in sections[2]


def test_margins_bootstraps_and_other_packages(mroz):
    probit = fm.probit("inlf ~ educ", mroz)
    boot = fm.bootstrap(fm.ols, "lwage ~ educ", mroz, draws=50, seed=1)
    other = smf.ols("lwage ~ educ", mroz).fit()
    results = {"AME": probit.margins(mroz), "Boot": boot, "Other": other}
    errors = [float(cell.strip("()")) for cell in rows(results)[1][1:]]
    expected = [results["AME"]["educ"].se, boot.se[1], other.bse["educ"]]
    assert errors == pytest.approx(expected, rel=0.05)
    assert "Boot" in fm.table(results, "html")


def test_a_wild_bootstrap_has_its_own_stars(mroz):
    wild = fm.wild_bootstrap("lwage ~ educ", mroz, test="educ", cluster="kidslt6")
    assert wild.pvalue > 0.1 > fm.ols("lwage ~ educ", mroz, vcov=fm.Cluster("kidslt6")).pvalues[1]
    assert rows(wild)[0] == ["educ", estimate_and_error(wild.estimate, wild.se, 3)[0]]


def test_terms_equations_and_groups(fit, mroz):
    assert labels(fit, keep="kidslt6") == labels(fit, keep="C(kidslt6)")
    assert labels(fit, keep="kidslt6", exact_match=True) == ["kidslt6 = 1", "kidslt6 = 2"]
    selection = fm.heckman("lwage ~ educ", mroz, select="inlf ~ age")
    expected = ["educ", "Intercept", "select:", "age", "Intercept", "log_scale", "atanh_rho"]
    assert labels(selection) == expected
    groups = fm.fit_by(fm.ols, "hours ~ educ", mroz, by="city")
    assert rows(groups, model_stats="N")[-1] == ["Observations", "269", "484"]


def test_a_fit_with_only_absorbed_effects(fit, mroz):
    assert ["city effects", "Yes", "No"] in rows([fm.ols("lwage ~ 1 | city", mroz), fit])


def test_statistics(mroz):
    iv = fm.iv("lwage ~ educ", mroz, endog="educ", instruments="motheduc")
    found = {label: cells for label, *cells in rows([iv, fm.logit("inlf ~ educ", mroz)])}
    first = smf.ols("educ ~ motheduc", mroz.dropna()).fit()
    assert found["First-stage F"] == [f"{first.fvalue:.1f}", ""]
    assert found["Pseudo-R²"] == ["", f"{smf.logit('inlf ~ educ', mroz).fit().prsquared:.3f}"]
    assert found["Mean of outcome"] == [f"{mroz.lwage.mean():#.4g}", f"{mroz.inlf.mean():.4f}"]
    assert found["Model"] == ["Two-stage least squares", "Logit"]


def test_the_options_of_maketables(fit):
    options = {"coef_fmt": "b:.4f* [t:.1f]", "custom_model_stats": {"Sample": ["All"]}}
    found = rows(fit, keep="exper", signif_code=[], model_stats=["N"], **options)
    own = fit["exper"]
    cell = f"{own.estimate:.4f} [{own.tvalue:.1f}]"
    assert found == [["exper", cell], ["Sample", "All"], ["Observations", "428"]]


def test_latex_sets_minus_signs_and_stars(fit):
    assert re.search(r"\$-\$0\.\d+\\rlap\{\$\^\{\*+\}\$\} ?\\\\ ?\(0\.0+[1-9]", fm.table(fit))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nonsense": 1}, "no option 'nonsense'"),
        ({"title": "A"}, "caption="),
        ({"form": "tex"}, "'latex'"),
        ({"keep": ["exper", "expre"]}, "Did you mean 'exper'"),
        ({"drop": "."}, "No estimate is left"),
        ({"digits": 0}, "whole number"),
        ({"labels": ["a"]}, "dictionary"),
        ({"model_stats": ["r3"]}, "no statistic 'r3'"),
        ({"model_heads": ["a", "b"]}, "one entry per model"),
        ({"signif_code": [1, 5, 10]}, "p-values"),
        ({"fits": []}, "at least one"),
        ({"fits": [1.5]}, "cannot take a float"),
    ],
)
def test_refusals(fit, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.table(**{"fits": fit} | options)


def test_labels_reach_the_rows_of_effects_that_have_labels_of_their_own(mroz):
    effects = fm.logit("inlf ~ educ + C(city)", mroz).margins(mroz, at={"educ": [8, 12]})
    assert labels(effects, labels={"educ": "School", "city": "City"}) == [
        *("School, educ = 8", "School, educ = 12"),
        *("City = 1, educ = 8", "City = 1, educ = 12"),
    ]


def test_ratios_are_headed_as_such(mroz):
    ratios = [
        fm.logit("inlf ~ age", mroz).odds_ratios(),
        fm.poisson("age ~ educ", mroz).rate_ratios(),
    ]
    assert fm.table(ratios, "text").splitlines()[1].split() == ["Odds", "ratio", "Rate", "ratio"]


def test_what_does_not_fill_the_columns_is_refused(fit, mroz):
    with pytest.raises(
        fm.InputError, match="'Controls' needs a list with an entry for each of the 2"
    ):
        fm.table([fit, fit], custom_model_stats={"Controls": ["Yes"]})
    with pytest.raises(fm.InputError, match="no fit for 3"):
        fm.table(fm.fit_by(fm.logit, "inlf ~ 1", mroz, by="kidslt6"))
