"""Messages for habits from other packages."""

import pytest

import fastml as fm
from fastml import habits
from fastml.errors import suggestion

pytestmark = pytest.mark.once
OPTIONS = ["vcov", "weights", "freq", "offset", "progress", "left", "event"]


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("ll", "left=0"),
        ("cov_type", "vcov='HC1'"),
        ("cluster", "Cluster('g')"),
        ("subset", "Select the rows"),
        ("events", "Did you mean 'event'"),
        ("ul", "Its options are"),  # there is no right= to point to
        ("process_id", "Its options are"),
    ],
)
def test_options(option, advice):
    assert advice in str(habits.unknown_option("tobit", option, OPTIONS))


def test_suggestions_are_never_far_fetched():
    assert suggestion("eudc", ["educ", "exper"]) == "Did you mean 'educ'?"
    assert suggestion("education", ["educ", "exper"]) == "Did you mean 'educ'?"
    assert suggestion("subset", ["offset"]) == "Choose from 'offset'."
    assert suggestion("agr", [*map(str, range(99)), "age"]).startswith("Choose from 'age'")


def test_choices():
    with pytest.raises(fm.InputError, match="HAC"):
        habits.check_choice("covariance", "Newey-West", ["classical"])
    with pytest.raises(fm.InputError, match="not a list"):
        habits.check_choice("dist", ["weibull"], {"weibull": None})


def test_a_call_that_does_not_match_the_signature():
    @habits.explained
    def conf_int(*, level=0.95):
        return level + 1

    with pytest.raises(fm.InputError, match=r"level=0\.95 for"):
        conf_int(alpha=0.05)
    with pytest.raises(fm.InputError, match=r"The call is conf_int\(\*, level=0.95\)"):
        conf_int(0.9)
    with pytest.raises(TypeError, match="concatenate"):
        conf_int(level="high")


@pytest.mark.parametrize("name", ["OLS", "feols"])
def test_functions(name):
    assert str(habits.unknown_function(name, fm.__all__)).endswith("Use fastml.ols.")


def test_annotations_that_only_a_type_checker_can_read_do_no_harm(wages):
    def draw(rng: Unimported, size: Unimported):  # noqa: F821
        return rng.normal(size=(size, 5))

    assert fm.simulate(draw, {"mean": fm.normal}, replications=10).replications == 10
    fit = fm.ols("lwage ~ educ", wages)
    with pytest.raises(fm.InputError, match="The call is to_frame"):
        fit.to_frame(0.9)
    with pytest.raises(fm.InputError, match="plot has no option 'alpha'"):
        fit.plot(alpha=0.1)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda data: fm.ols(data, "lwage ~ educ"), "The formula comes first"),
        (lambda data: fm.ols("lwage ~ educ + (1 | female)", data), "no random effects"),
        (lambda data: fm.ols("lwage ~ educ", data).predict(), "does not keep its rows"),
        (lambda data: fm.simulate(lambda: data, {"mean": fm.normal}), "random generator"),
        (lambda data: fm.mlogit(0.5), "single value"),
        (lambda data: fm.normal(data.lwage).residuals(None), "y "),
        (lambda data: fm.ols(data[["wage", "lwage"]].values, data[["educ"]].values), "Y.T"),
        (lambda data: fm.bootstrap(fm.ols, "lwage ~ educ", data, R=9), "draws="),
        (lambda data: fm.bootstrap(fm.ols, "lwage ~ educ", data, random_state=9), "seed="),
    ],
)
def test_slips(wages, call, advice):
    with pytest.raises(fm.InputError, match=advice):
        call(wages)


def test_a_score_of_the_wrong_sign_is_suspected():
    with pytest.raises(fm.ConvergenceError, match="not of its negative"):
        fm.newton(lambda b: (-b @ b, 2 * b, -2), [1.0])
