"""Fitted survival and hazard curves over their nonparametric counterparts, and residual plots."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._types import Array, Floats
from ..data.block import row_weights
from ..data.values import is_frame
from ..errors import InputError
from .curves import Curves, on_log_scale
from .estimate import Estimate
from .index import indices_of
from .parametric_curves import ParametricCurves
from .plots import REFERENCE_LINE, axes, literal, plot_residuals
from .points import CURVE_OPTIONS, Observed, observed_spells
from .rendering import label_text
from .spells import StepCurve, hazard_residuals, kaplan_meier

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 20_000  # that an average curve is taken over
_MOST_CURVES = 20
_SMOOTH_POINTS, _MOST_STEPS, _MOST_MARKS = 120, 400, 2000  # more than a figure can tell apart
_RATE_BINS, _RATE_REACH = 10, 0.95  # later times have too few rows to show a rate
_EMPIRICAL = {"color": "0.25", "linewidth": 1, "label": "Kaplan–Meier"}


class Request(NamedTuple):
    """The arguments of a method that draws curves."""

    data: Sequence[Any]
    at: Any
    times: Any
    level: float
    rows: dict[str, Any]
    ax: Any


class _Data(NamedTuple):
    """The spells, the complete ones' rows and weights, and their last finite times."""

    spells: Observed
    rows: Array
    weights: Floats
    times: Floats

    def empirical(self, times: Floats | None = None, entry: bool = True) -> StepCurve | None:
        """The Kaplan-Meier curve, of other ``times`` if given. None if it does not apply."""
        start, lower, upper = (each[self.rows] for each in self.spells[1:])
        at_risk = lower > start
        if ((lower < upper) & (upper < np.inf)).any() or not (upper[at_risk] < np.inf).any():
            return None
        times = lower if times is None else times[self.rows]
        late = start[at_risk] if entry and start.any() else None
        return kaplan_meier(times[at_risk], upper[at_risk] < np.inf, late, self.weights[at_risk])

    def sample(self) -> tuple[Array, Floats]:
        """Some of the rows, with weights that sum to one."""
        count = len(self.rows)
        picks = np.sort(np.random.default_rng(0).choice(count, min(count, _MOST_ROWS), False))
        return self.rows[picks], self.weights[picks] / self.weights[picks].sum()


def _index(curves: Curves, spells: Observed) -> Floats:
    return indices_of(curves.record, curves.spec, spells.bound.block).value[0]


def _complete(curves: Curves, spells: Observed) -> _Data:
    rows = np.flatnonzero(~np.isnan(spells.lower + _index(curves, spells)))
    if not len(rows):
        raise InputError("No complete rows are left to draw.")
    times = np.where(spells.upper < np.inf, spells.upper, spells.lower)[rows]
    return _Data(spells, rows, row_weights(spells.bound.block)[rows], times)


def _thinned(values: Floats, most: int) -> Floats:
    return values[:: -(-len(values) // most)] if len(values) else values


def _data_and_times(curves: Curves, request: Request) -> tuple[_Data | None, Floats]:
    data, steps = None, curves.steps()
    if request.data:
        needs = ["weights", "freq"]
        data = _complete(
            curves, observed_spells(curves.spec.layout, request.data, request.rows, needs)
        )
    if request.times is not None:
        return data, np.sort(np.ravel(np.asarray(request.times, float)))
    if steps is not None:
        return data, np.r_[0, _thinned(steps[:-1], _MOST_STEPS), steps[-1]]
    if data is None:
        raise InputError("Pass the data, or the times to draw as times=.")
    return data, np.linspace(0, data.times.max(), _SMOOTH_POINTS + 1)[1:]


def _row_titles(at: Any, count: int) -> list[str]:
    """The values in which the rows differ, if those are few."""
    if count == 1:
        return ["Fitted"]
    if isinstance(at, Mapping) or is_frame(at):
        from ..data.frames import as_frame

        frame = as_frame(at)
        columns = {name: frame[name].to_list() for name in frame.columns}
        varying = {name: values for name, values in columns.items() if len(set(values)) > 1}
        if 1 <= len(varying) <= 3:
            return [
                ", ".join(f"{name} = {label_text(values[row])}" for name, values in varying.items())
                for row in range(count)
            ]
    return [f"Fitted, row {row}" for row in range(count)]


def _rows_curves(method: Callable[..., Estimate[Any]], request: Request, times: Floats) -> Floats:
    """The value and the limits for each row of ``at``."""
    # Beside the data, options with a value for each of its rows are not those of ``at``.
    own = {
        name: value
        for name, value in request.rows.items()
        if not request.data or (name in CURVE_OPTIONS and not np.ndim(value))
    }
    if len(np.atleast_1d(method(times[-1], request.at, **own).estimate)) > _MOST_CURVES:
        raise InputError(f"at has too many rows to draw. Pick at most {_MOST_CURVES}.")
    found = method(times, request.at, level=request.level, **own)
    return np.array([np.atleast_2d(part) for part in (found.estimate, found.lower, found.upper)])


def _draw(ax: Any, times: Floats, parts: Floats, at: Any, stepped: bool, title: str) -> Axes:
    style, step = ("steps-post", "post") if stepped else ("default", None)
    for label, value, lower, upper in zip(_row_titles(at, parts.shape[1]), *parts, strict=True):
        (line,) = ax.plot(times, value, drawstyle=style, label=literal(label))
        ax.fill_between(times, lower, upper, step=step, color=line.get_color(), alpha=0.25, lw=0)
    ax.set(xlabel="Time", ylabel=title, xlim=(0, None), ylim=(0, None))
    ax.legend(frameon=False)
    return ax


def plot_survival(curves: Curves, method: Callable[..., Estimate[Any]], request: Request) -> Axes:
    data, times = _data_and_times(curves, request)
    if data and request.at is None:
        value, se = curves.mean_survival(data.spells.bound, *data.sample(), times)
        with np.errstate(divide="ignore", invalid="ignore"):
            hazard = np.maximum(-np.log(value), 0)
            band = on_log_scale(hazard, se / value / hazard, request.level)
        parts = np.exp(-np.array([hazard, band.upper, band.lower]))[:, None]
    else:
        parts = _rows_curves(method, request, times)
    ax = axes(request.ax)
    if data and (empirical := data.empirical()):
        marks = np.r_[0, _thinned(empirical.times, _MOST_MARKS), data.times.max()]
        ax.step(marks, empirical.at(marks), where="post", **_EMPIRICAL)
    _draw(ax, times, parts, request.at, curves.steps() is not None, "Survival")
    ax.set_ylim(0, 1.02)
    return ax


def plot_hazard(
    curves: ParametricCurves, method: Callable[..., Estimate[Any]], request: Request
) -> Axes:
    data, times = _data_and_times(curves, request)
    if data and request.at is None:
        value, se = curves.mixture_hazard(data.spells.bound, *data.sample(), times)
        band = on_log_scale(value, se / value, request.level)
        parts = np.array([value, band.lower, band.upper])[:, None]
    else:
        parts = _rows_curves(method, request, times)
    ax = axes(request.ax)
    if data and (empirical := data.empirical()):
        edges = np.linspace(0, np.quantile(data.times, _RATE_REACH), _RATE_BINS + 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            rates = -np.diff(np.log(empirical.at(edges))) / np.diff(edges)
        ax.stairs(np.where(np.isfinite(rates), rates, np.nan), edges, baseline=None, **_EMPIRICAL)
    return _draw(ax, times, parts, request.at, False, "Hazard")


def plot_deviance(curves: Curves, spells: Observed, ax: Any) -> Axes:
    residuals = hazard_residuals("deviance", *curves.at_bounds(spells))
    residuals[np.isinf(residuals)] = np.nan
    ax = plot_residuals(_index(curves, spells), residuals, "fitted", ax)
    ax.set(xlabel="Index", ylabel="Deviance residual")
    return ax


def plot_cox_snell(curves: Curves, spells: Observed, ax: Any) -> Axes:
    empirical = _complete(curves, spells).empirical(curves.at_bounds(spells)[0], entry=False)
    if empirical is None:
        raise InputError("This plot needs exact or right-censored times, and some events.")
    times = _thinned(empirical.times[empirical.survival > 0], _MOST_MARKS)
    ax = axes(ax)
    ax.axline((0, 0), slope=1, **REFERENCE_LINE)
    ax.step(times, -np.log(empirical.at(times)), where="post")
    ax.set(xlabel="Cox–Snell residual", ylabel="Cumulative hazard of the residuals")
    return ax
