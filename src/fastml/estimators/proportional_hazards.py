"""The test of a Cox model's assumption that hazard ratios do not change with time."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from .._types import Floats
from ..analysis.distributions import Test, chi2_test
from ..analysis.spells import kaplan_meier
from ..errors import FastmlWarning, InputError, warn
from ..habits import check_choice
from ..results.cox import CoxFit
from ..results.tests import Tests
from ..solvers.partial_likelihood import PartialLikelihood
from .cox import RISK_SETS
from .stratified_rows import refitted

TimeScale = Literal["km", "identity", "log"]

# With less than this share of its information left once the fit's own columns are allowed for, a
# column's product with time is collinear with them.
_COLLINEAR = 1e-9


def _time_scale(likelihood: PartialLikelihood, scale: TimeScale) -> Floats:
    """The function of time at each event time of the sweep, centred and of unit size."""
    spells, sweep = likelihood.spells, likelihood.sweep
    values = spells.time[sweep.rows[sweep.events]]
    if scale == "km":
        counts = np.ones(len(spells.time)) if spells.freq is None else spells.freq
        values = -kaplan_meier(spells.time, spells.event, spells.entry, counts).at(values, "left")
    elif scale == "log":
        values = np.log(values)
    if not np.ptp(values) > 0:
        raise InputError("All events are at one time, so nothing can be seen to change with time.")
    return (values - np.average(values, weights=sweep.event_weight)) / np.ptp(values)


def _terms(fit: CoxFit) -> Mapping[str, list[int]]:
    """The places of each term's estimated parameters. Of a matrix, each column is a term."""
    layout, estimated = fit._spec.layout, ~np.isnan(fit.params)
    terms = {term.name: term.columns for term in layout.terms}
    places = terms or {name: range(j, j + 1) for j, name in enumerate(fit.names)}
    return {
        name: kept for name, own in places.items() if (kept := [j for j in own if estimated[j]])
    }


def proportional_hazards(
    fit: CoxFit, *data: Any, time: TimeScale = "km", **rows: Any
) -> Mapping[str, Test]:
    """Test whether each term's coefficients drift with time, and whether any does.

    This is the score test of adding the term's columns times a function of time (Grambsch and
    Therneau, 1994), as R's ``cox.zph`` makes it. It uses the inverse information, whatever the
    fit's covariance is. With sampling weights w, the statistic is divided by sum w^2 / sum w.

    Parameters
    ----------
    fit, *data
        A Cox fit and its rows: the frame, or y and X. Row options that were arrays are passed
        again as keywords.
    time
        That function: one less the Kaplan-Meier curve, which outlying times do not sway, or the
        time itself, or its log.

    Returns
    -------
    dict
        A test for each term, and one for all of them under "GLOBAL".

    Examples
    --------
    >>> fit = fm.cox("durat ~ priors + age", recid, event="returned")
    >>> fm.proportional_hazards(fit, recid)["GLOBAL"].df
    2
    """
    if not isinstance(fit, CoxFit):
        raise InputError("proportional_hazards takes the result of fastml.cox, and then its data.")
    check_choice("time", time, ("km", "identity", "log"))
    terms = _terms(fit)
    if not terms or "GLOBAL" in terms:
        raise InputError("The test needs a model with regressors, none of them called GLOBAL.")
    likelihood, sample, columns = refitted(RISK_SETS, fit._record, fit._spec, data, rows)
    inflation = 1.0
    if sample.weights is not None:
        # Kish's design effect, which also takes the weights' unit out of the statistic.
        counted = sample.weights if sample.freq is None else sample.weights * sample.freq
        inflation = float(np.average(sample.weights, weights=counted))
        warn(
            "The test of proportional hazards allows for sampling weights only by their spread. "
            "If they depend on the outcome or the regressors, its p-values are a rough guide.",
            FastmlWarning,
        )
    assert fit._record.columns is not None
    theta, used = fit._record.theta[0], np.flatnonzero(fit._record.columns.used[0])
    scale, block = _time_scale(likelihood, time), np.ix_(used, used)
    mixed, own = (likelihood.sums(columns, theta, scale**power) for power in (1, 2))
    cross, plain = mixed.information[block], fit._search.information[0][block]
    variance = own.information[block] - cross @ np.linalg.solve(plain, cross)
    # The working directions in which just one of the user's coefficients moves.
    axes = np.linalg.inv(columns.whitener[block])

    def test(name: str, places: list[int]) -> Test:
        along = np.linalg.qr(axes[:, np.isin(used - 1, places)])[0]
        values, vectors = np.linalg.eigh(along.T @ variance @ along)
        left = values > _COLLINEAR * np.trace(along.T @ plain @ along) / len(places)
        parts = (mixed.score[used] @ along @ vectors)[left] ** 2 / values[left]
        statistic = parts.sum() / inflation if left.any() else np.nan
        return chi2_test(f"Proportional hazards: {name}", statistic, int(left.sum()) or len(places))

    everything = [j for places in terms.values() for j in places]
    found = {name: test(name, places) for name, places in {**terms, "GLOBAL": everything}.items()}
    return Tests("Proportional hazards", found)
