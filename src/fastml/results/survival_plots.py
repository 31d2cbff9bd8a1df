"""Fitted survival and hazard curves over their nonparametric counterparts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._types import Floats
from ..analysis.distributions import critical_value
from ..analysis.estimate import Estimate
from ..analysis.index import summed_gradient
from ..analysis.plots import axes
from ..data.block import Block, column, complete_rows, row_weights
from ..errors import InputError

_ROLES = ("offset", "event", "upper", "censor_at", "observed_at", "entry", "weights", "freq")
_MOST_ROWS = 20_000  # that an average curve is taken over


def _kaplan_meier(block: Block) -> tuple[Floats, Any]:
    """The rows' times, and SciPy's estimate where it applies: right censoring and equal weights."""
    from scipy.stats import CensoredData, ecdf

    live, limit = complete_rows(block), column(block, "censor_at", np.inf)
    times = column(block, "observed_at" if "observed_at" in block.fields else "response")
    ended = (column(block, "event", 1.0) == 1) & (times < limit)
    times = np.minimum(times, limit)[live]
    if block.fields.keys() & {"upper", "observed_at", "entry", "weights", "freq"}:
        return times, None
    return times, ecdf(CensoredData.right_censored(times, ~ended[live])).sf


def _average(
    fit: Any, what: str, block: Block, index: Floats, times: Floats, level: float
) -> Estimate:
    """The curve of the mixture of the rows, with a band by the delta method on its log."""
    sigma, count = fit._sigma, len(fit._spec.parameters.indices)
    weights = np.where(np.isfinite(index), row_weights(block), 0)
    rows = np.flatnonzero(weights)
    if len(rows) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
    sample = Block(block.terms, {}, len(rows), order=rows)
    z = (np.log(times)[:, None] - index[rows]) / sigma
    value, slope, curve = fit._tail(z)
    survive = np.exp(value) * weights[rows] / weights[rows].sum()

    def log_of_sum(terms: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        slopes = np.nan_to_num(slopes) / -terms.sum(1, keepdims=True)
        both = np.array([slopes / sigma, slopes * z])
        gradient = summed_gradient(fit._record, fit._spec, sample, both[:count])
        return np.log(terms.sum(1)), gradient

    with np.errstate(all="ignore"):
        log, gradient = log_of_sum(survive, survive * slope)
        if what == "hazard":
            density, own = log_of_sum(
                np.nan_to_num(-survive * slope), -survive * (slope**2 + curve)
            )
            log, gradient = density - log - np.log(sigma * times), own - gradient
            gradient[:, -1] -= count > 1
    se = fit._covariance.standard_errors(gradient)
    margin = critical_value(level, np.inf) * se
    return Estimate(
        np.exp(log), np.exp(log) * se, np.exp(log - margin), np.exp(log + margin), level
    )


def plot_curves(
    fit: Any,
    what: str,
    data: Sequence[Any],
    at: Any,
    times: Any,
    level: float,
    rows: dict[str, Any],
    ax: Any,
) -> Any:
    if not data and times is None:
        raise InputError("Pass the data, or the times to draw as times=.")
    ax = axes(ax)
    if data:
        block, index = fit._index(data, rows, _ROLES, True)
        seen, empirical = _kaplan_meier(block)
        times = np.linspace(0, seen.max(), 121)[1:] if times is None else times
        if empirical and what == "survival":
            steps = empirical.quantiles[:: max(len(empirical.quantiles) // 2000, 1)]
            steps = np.r_[0, steps, seen.max()]
            ax.step(
                steps,
                empirical.evaluate(steps),
                where="post",
                color="0.25",
                linewidth=1,
                label="Kaplan–Meier",
            )
        elif empirical:
            edges = np.linspace(0, np.quantile(seen, 0.95), 11)
            with np.errstate(divide="ignore", invalid="ignore"):
                rates = -np.diff(np.log(empirical.evaluate(edges))) / np.diff(edges)
            ax.stairs(
                np.where(np.isfinite(rates), rates, np.nan),
                edges,
                baseline=None,
                color="0.25",
                label="Kaplan–Meier",
            )
    times = np.asarray(times, float)
    if at is None and data:
        curves, labels = _average(fit, what, block, index.value[0], times, level), ["Fitted"]
    else:
        curves = getattr(fit, what)(times, at, level=level, **({} if data else rows))
        count = len(np.atleast_2d(curves.estimate))
        labels = [f"Fitted, row {i}" for i in range(count)] if count > 1 else ["Fitted"]
    parts = (np.atleast_2d(part) for part in (curves.estimate, curves.lower, curves.upper))
    for label, value, lower, upper in zip(labels, *parts, strict=True):
        (line,) = ax.plot(times, value, label=label)
        ax.fill_between(times, lower, upper, color=line.get_color(), alpha=0.25, linewidth=0)
    ax.set(
        xlabel="Time",
        ylabel=what.capitalize(),
        xlim=(0, None),
        ylim=(0, 1.02 if what == "survival" else None),
    )
    ax.legend()
    return ax
