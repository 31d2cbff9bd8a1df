"""Terms, tests and mistaken calls on a fit."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from samples import close

import fastml as fm

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"rel": np.tile([2, -3, 0, -1, -2, 10], 50), "x": rng.normal(size=300)})
    data["y"] = (data.rel >= 0) + rng.normal(size=300)
    return data, fm.ols("y ~ i(rel, ref=-1) + x", data)


def test_a_term_is_tested_as_by_refitting_without_it(study):
    data, fit = study
    close(fit.wald(term="rel").statistic, fm.f_test(fm.ols("y ~ x", data), fit).statistic)
    close(fit.wald(term=["rel", "x"]).statistic, fit.f_test.statistic)
    pooled = fm.ols("y ~ C(np.maximum(rel, -1)) + x", data)
    close(fit.wald(term="rel", before=0).statistic, fm.f_test(pooled, fit).statistic)


def test_ways_to_write_one_hypothesis(study):
    fit = study[1]
    expected = fit.wald("x = 1, rel[-2] = -1").statistic
    for given in (
        (["x", "rel[-2]"], [1, -1]),
        (["x = 1", "rel[-2] = -1"],),
        ({"x": 1, "rel[-2]": -1},),
    ):
        close(fit.wald(*given).statistic, expected)
    close(fit.wald(np.array(["x", "rel[0]"])).statistic, fit.wald("x = rel[0] = 0").statistic)


def test_an_event_study_has_time_along_x_and_its_base_at_zero(study):
    fit = study[1]
    ax = fit.plot(term="rel")
    bars = np.array(ax.collections[0].get_segments())
    close(bars[:, 0, 0], [-3, -2, 0, 2, 10])
    close(bars[:, :, 1], fit.conf_int()[1:-1])
    assert ax.lines[-1].get_xydata().tolist() == [[-1, 0]]
    assert ax.get_xlabel() == "rel"
    plt.close("all")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.wald(), "either restrictions"),
        (lambda fit: fit.wald(term="x", before=0), "dummies of one factor"),
        (lambda fit: fit.wald(term="rel", before=-3), "No level"),
        (lambda fit: fit.wald(["x", 1]), "list of names"),
        (lambda fit: fit.wald("x = 1", 2), "its own right-hand"),
        (lambda fit: fit.conf_int(alpha=0.05), "level=0.95"),
        (lambda fit: fit.summary(level="95%"), "between 0 and 1"),
        (lambda fit: fit.delta("x / 2"), "takes a function"),
        (lambda fit: fit.delta(lambda b: b[1] > 0), "not smooth"),
        (lambda fit: fit.plot("x"), "matplotlib Axes"),
    ],
)
def test_mistaken_calls(study, call, message):
    with pytest.raises(fm.InputError, match=message):
        call(study[1])


def test_attributes_of_other_packages(study):
    fit = study[1]
    with pytest.raises(AttributeError, match=r"Use \.se\."):
        _ = fit.bse
    assert not hasattr(fit, "resid")
    assert "x" in fit
    assert "z" not in fit
