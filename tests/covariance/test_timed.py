import dense
import numpy as np
import pandas as pd
import pytest

import fastml as fm
from fastml.covariance import timed

pytestmark = pytest.mark.once


@pytest.fixture
def frame(rng):
    frame = dense.panel(rng, periods=12)
    return frame[frame.time != 4].reset_index(drop=True)


@pytest.mark.parametrize("in_table", [True, False])
@pytest.mark.parametrize("lags", [0, 1, 3])
def test_by_true_time(frame, lags, in_table, monkeypatch):
    if not in_table:
        monkeypatch.setattr(timed, "_MOST_IN_TABLE", 0)
    model = dense.full_design(frame, effects=["unit"]), frame.y.values, frame.w.values
    for vcov, units in (
        (fm.HAC(lags, time="time", unit="unit"), frame.unit),
        (fm.DriscollKraay("time", lags), None),
    ):
        fit = fm.ols("y ~ x + z | unit", frame, vcov=vcov, weights="w")
        wanted = dense.by_kernel(*model, dense.bartlett(frame.time, lags, units))
        np.testing.assert_allclose(fit.se, wanted, 1e-9)


@pytest.mark.parametrize("vcov", [fm.HAC(time="time", unit="unit"), fm.DriscollKraay("time")])
def test_streams_and_groups(frame, vcov):
    whole = fm.poisson("count ~ x", frame, vcov=vcov)
    assert "2 lags" in whole.vcov_type
    streamed = fm.poisson("count ~ x", [frame[:30], frame[30:]], vcov=vcov)
    np.testing.assert_allclose(streamed.se, whole.se, 1e-8)
    batch = fm.fit_by(fm.ols, "y ~ x", frame, by=frame.time > 2, vcov=vcov)
    for fit, late in zip(batch, (False, True), strict=True):
        single = fm.ols("y ~ x", frame[(frame.time > 2) == late], vcov=vcov)
        np.testing.assert_allclose([fit.se, fit.pvalues], [single.se, single.pvalues], 1e-8)
        assert fit.vcov_type == single.vcov_type


def test_the_rule_for_lags(rng):
    for rows, lags in (99, 3), (100, 4), (1000, 6):
        y, x = rng.normal(size=(2, rows))
        fit = fm.ols(y, x, vcov=fm.HAC())
        assert fit.vcov_type == f"HAC ({lags} lags)"
        assert fit.se == fm.ols(y, x, vcov=fm.HAC(lags)).se


def test_months_are_periods(rng):
    frame = dense.panel(rng)
    wanted = fm.ols("y ~ x", frame, vcov=fm.DriscollKraay("time", 2)).se
    months = pd.date_range("2020-01-31", periods=7, freq="ME")[frame.time]
    for dates in months, months.date, months.to_period("M"):
        fit = fm.ols("y ~ x", frame.assign(date=dates), vcov=fm.DriscollKraay("date", 2))
        np.testing.assert_allclose(fit.se, wanted)


@pytest.mark.parametrize(
    ("vcov", "message"),
    [
        (fm.HAC(1, time="time"), "give unit="),
        (fm.DriscollKraay("x", 1), "whole periods"),
        (fm.DriscollKraay("text", 1), "whole periods"),
        (fm.DriscollKraay("date", 1), "not evenly spaced"),
        (fm.DriscollKraay("time", 12), "only 12 periods"),
    ],
)
def test_refusals(frame, vcov, message):
    frame["date"], frame["text"] = pd.to_datetime(frame.time, unit="D"), frame.time.astype(str)
    with pytest.raises(fm.InputError, match=message):
        fm.ols("y ~ x", frame, vcov=vcov)


@pytest.mark.parametrize("lags", [None, 2, 10])
def test_waves_that_are_years_apart_are_refused(frame, lags):
    frame["year"] = 1960 + 5 * frame.time
    for vcov in fm.DriscollKraay("year", lags), fm.HAC(lags, time="year", unit="unit"):
        with pytest.raises(fm.InputError, match="year // 5"):
            fm.ols("y ~ x", frame, vcov=vcov)
    frame["year"] += frame.time > 6
    with pytest.raises(fm.InputError, match="reach nothing"):
        fm.ols("y ~ x", frame, vcov=fm.DriscollKraay("year", 2))


@pytest.mark.parametrize("step", ["h", "D", "W", "MS", "ME"])
@pytest.mark.parametrize("start", ["2021-03-26 22:00", "2021-03-28", "2021-10-30 22:00"])
def test_a_clock_change_is_no_gap(rng, step, start):
    frame = dense.panel(rng)
    frame["date"] = pd.date_range(start, periods=7, freq=step, tz="Europe/London")[frame.time]
    by_count, by_date = (
        fm.ols("y ~ lag(x)", frame, panel=("unit", time), vcov=fm.DriscollKraay(time, 2))
        for time in ("time", "date")
    )
    np.testing.assert_allclose(by_date.se, by_count.se)
