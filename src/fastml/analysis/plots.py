"""Plots of estimates and of residuals. matplotlib is imported only when one is drawn."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._types import Array, Floats
from ..errors import InputError, a_kind
from ..habits import check_choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 5000  # beyond which points are binned, so that the plot stays quick and readable
_MOST_BARS = 15  # on one line, beyond which a band is clearer
_MOST_ROWS = 500  # and lines: more cannot be read, and take minutes to draw
_MOST_LINES = 50
_ROW_INCHES = 0.25
_ACROSS, _UP = 120, 90  # bins of a density
# The line of means has a point for so many of those bins, if they hold at least so many rows.
_BINS_A_MEAN, _ROWS_A_MEAN = 8, 5
REFERENCE_LINE = {"color": "0.6", "linewidth": 0.8}


class Intervals(NamedTuple):
    value: Floats
    lower: Floats
    upper: Floats

    def margins(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.abs([self.value - self.lower, self.upper - self.value])


def axes(ax: Any) -> Any:
    if ax is None:
        try:
            import matplotlib.pyplot as plt
        except ImportError as error:
            raise ImportError("Plots need matplotlib, which the 'plot' extra installs.") from error

        ax = plt.subplots(layout="constrained")[1]
    elif not hasattr(ax, "errorbar"):
        raise InputError(f"ax must be a matplotlib Axes, not {a_kind(ax)}.")
    return ax


def literal(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def draw_intervals(
    ax: Any, rows: Sequence[str], intervals: Intervals, reference: float | None, title: str
) -> Axes:
    """A row for each quantity."""
    if len(rows) > _MOST_ROWS:
        raise InputError(f"{len(rows):,} rows are too many to draw. Pick at most {_MOST_ROWS}.")
    if ax is None:
        ax = axes(None)
        ax.figure.set_figheight(max(1.2 + _ROW_INCHES * len(rows), 2.4))
    ax, position = axes(ax), np.arange(len(rows))
    if reference is not None:
        ax.axvline(reference, **REFERENCE_LINE)
    ax.errorbar(intervals.value, position, xerr=intervals.margins(), fmt="o", capsize=3)
    ax.set_yticks(position, map(literal, rows))
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_xlabel(literal(title))
    return ax


def draw_along(
    ax: Any,
    x_title: str,
    x: Array,
    lines: Sequence[str],
    intervals: Intervals,
    reference: float | None,
    title: str,
) -> Axes:
    """The quantities against x, with a line for each distinct entry of ``lines``."""
    line_of, distinct = np.array(lines, object), list(dict.fromkeys(lines))
    if len(distinct) > _MOST_LINES:
        raise InputError(
            f"{len(distinct):,} lines are too many to draw. Pick at most {_MOST_LINES}."
        )
    ax = axes(ax)
    x = _positions(ax, x)
    if reference is not None:
        ax.axhline(reference, **REFERENCE_LINE)
    for line in distinct:
        rows = np.flatnonzero(line_of == line)
        rows = rows[np.argsort(x[rows], kind="stable")]
        own = Intervals(*(values[rows] for values in intervals))
        if len(rows) <= _MOST_BARS:
            drawn = ax.errorbar(x[rows], own.value, own.margins(), fmt="o-", capsize=3)
        else:
            (drawn,) = ax.plot(x[rows], own.value)
            ax.fill_between(x[rows], own.lower, own.upper, color=drawn.get_color(), alpha=0.2, lw=0)
        drawn.set_label(literal(f" {line}"))  # matplotlib hides a label that starts with "_"
    if len(distinct) > 1:
        ax.legend(frameon=False)
    elif distinct[0]:
        ax.set_title(literal(distinct[0]))
    ax.set(xlabel=literal(x_title), ylabel=literal(title))
    return ax


def draw_event_study(
    ax: Any, x_title: str, levels: Sequence[Any], base: Array, intervals: Intervals, title: str
) -> Axes:
    """A factor's coefficients with its levels along x. ``base`` marks those left out, at zero."""
    ax = axes(ax)
    x = _positions(ax, np.array(levels))
    estimated = Intervals(*(values[~base] for values in intervals))
    ax.axhline(0, **REFERENCE_LINE)
    bars = ax.errorbar(x[~base], estimated.value, estimated.margins(), fmt="o", capsize=3)
    ax.plot(x[base], np.zeros(base.sum()), "o", color=bars[0].get_color(), markerfacecolor="white")
    ax.set(xlabel=literal(x_title), ylabel=literal(title))
    return ax


def _positions(ax: Any, x: Array) -> Array:
    """Numbers and dates stand where they are. Other labels are spaced evenly, in their order."""
    from matplotlib.ticker import MaxNLocator

    if x.dtype.kind in "iuf" and not (x % 1).any():
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if x.dtype.kind in "iufM" or all(isinstance(value, date) for value in x):
        return x
    place = {value: position for position, value in enumerate(dict.fromkeys(x.tolist()))}
    ax.set_xticks(range(len(place)), map(literal, place))
    return np.array([place[value] for value in x.tolist()])


def _bins(values: Floats, count: int) -> tuple[Any, Floats]:
    low, high = values.min(), values.max()
    high = high if high > low else low + 1
    position = ((values - low) * (count / (high - low))).astype(np.intp)
    return np.minimum(position, count - 1), np.linspace(low, high, count + 1)


def _cloud(ax: Any, x: Floats, y: Floats) -> None:
    """Points, or their density if they are many, with the mean of y along x."""
    from matplotlib.colors import LogNorm

    across, x_edges = _bins(x, _ACROSS)
    if len(x) <= _MOST_POINTS:
        ax.scatter(x, y, s=10, alpha=0.5, linewidths=0)
    else:
        up, y_edges = _bins(y, _UP)
        density = np.bincount(up * _ACROSS + across, minlength=_UP * _ACROSS).reshape(_UP, _ACROSS)
        ax.pcolormesh(x_edges, y_edges, density, cmap="Blues", norm=LogNorm(0.1), rasterized=True)
    counts, x_sums, y_sums = (
        np.bincount(across // _BINS_A_MEAN, weights) for weights in (None, x, y)
    )
    enough = counts >= _ROWS_A_MEAN
    ax.plot(x_sums[enough] / counts[enough], y_sums[enough] / counts[enough], color="C3")


def plot_residuals(fitted: Floats, residuals: Floats, kind: str, ax: Any) -> Any:
    from scipy.special import ndtri

    check_choice("kind", kind, ("fitted", "scale", "qq"))
    complete = ~np.isnan(residuals)
    if not complete.any():
        raise InputError("No complete rows are left to draw.")
    fitted, residuals, ax = fitted[complete], residuals[complete], axes(ax)
    if kind == "fitted":
        ax.axhline(0, **REFERENCE_LINE)
        _cloud(ax, fitted, residuals)
        ax.set(xlabel="Fitted value", ylabel="Residual")
        return ax
    scaled, n = residuals / (residuals.std() or 1), len(residuals)
    if kind == "scale":
        _cloud(ax, fitted, np.sqrt(np.abs(scaled)))
        ax.set(xlabel="Fitted value", ylabel="Root of |standardised residual|")
        return ax
    # Every point in the tails, and fewer and fewer towards the middle.
    half = np.unique(np.geomspace(1, (n + 1) // 2, _MOST_POINTS // 2).astype(int)) - 1
    ranks = np.union1d(half, n - 1 - half)
    ax.axline((0, 0), slope=1, **REFERENCE_LINE)
    ax.scatter(ndtri((ranks + 0.5) / n), np.sort(scaled)[ranks], s=10, linewidths=0)
    ax.set(xlabel="Normal quantile", ylabel="Standardised residual")
    return ax
