"""What a summary says was fitted."""

import numpy as np
import pytest
from samples import close

import fastml as fm

pytestmark = pytest.mark.once


def line(fit, title):
    [found] = [text for text in str(fit).splitlines() if text.startswith(title + " ")]
    return found.removeprefix(title).strip()


def test_limits_and_sigma(mroz):
    fit = fm.tobit("hours ~ educ", mroz, left=0, right=3000)
    low, high = (mroz.hours <= 0).sum(), (mroz.hours >= 3000).sum()
    assert line(fit, "Censoring") == (
        f"{low} left censored at 0, {high} right censored at 3000, {753 - low - high} uncensored"
    )
    assert line(fit, "Sigma").startswith(f"{np.exp(fit['log_scale'].estimate):,.2f} (95%")
    assert fit.extras == ("log_scale",)


def test_events(recid):
    fit = fm.duration("durat ~ priors", recid, event="returned")
    assert (
        line(fit, "Spells") == f"{recid.returned.sum()} events, {recid.cens.sum()} right censored"
    )
    assert fit.statistics()["events"] == recid.returned.sum()
    assert "mean" not in fit.statistics()


def test_rows_dropped_by_cause(mroz):
    data = mroz.assign(w=1.0 * (mroz.index >= 7), educ=mroz.educ.mask(mroz.index == 20))
    with pytest.warns(fm.FastmlWarning):
        fit = fm.poisson("inlf ~ educ + C(kidslt6)", data, weights="w", separation="drop")
    separated = (mroz.kidslt6 == 3).sum()
    assert fit.dropped_rows == {"incomplete": 1, "zero weight": 7, "separated": separated}
    assert line(fit, "Rows dropped") == f"1 incomplete, 7 with zero weight, {separated} separated"
    assert "No finite estimate: C(kidslt6)[T.3]" in str(fit)


def test_the_residual_sd_and_the_mean_do_not_depend_on_the_weights_units(wages):
    fit = fm.ols("lwage ~ educ", wages, weights=1e6 * wages.exper)
    square = np.average((wages.lwage - fit.predict(wages)) ** 2, weights=wages.exper)
    close(float(line(fit, "Residual SD").split()[0]), np.sqrt(square * 526 / 524), 1e-4)
    close(fit.statistics()["mean"], np.average(wages.lwage, weights=wages.exper))


def test_z_or_t_carries_through(mroz):
    for fit, statistic in (fm.ols("inlf ~ age", mroz), "t"), (fm.logit("inlf ~ age", mroz), "z"):
        for result in fit, fit["age"], fit.delta(lambda b: b["age"] ** 2):
            assert str(result).partition("estimate")[2].split()[1] == statistic


def test_choices_name_their_levels_once(mroz):
    assert line(fm.mlogit("kidslt6 ~ age", mroz, base=1), "Base level") == "1"
    two_levels = fm.ologit("inlf ~ age", mroz)
    assert "Outcome" not in repr(two_levels)
    assert two_levels.extras == ("cut1",)
