"""Coefficient and residual plots. matplotlib is imported only when one is drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._types import Floats
from ..errors import InputError
from .estimate import Estimate

_MOST_POINTS = 5000  # beyond which points are binned, so that the plot stays quick and readable


def axes(ax: Any) -> Any:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    return ax


def literal(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def plot_intervals(ax: Any, rows: Mapping[str, Estimate], mark: float) -> Any:
    ax, labels = axes(ax), list(rows)
    value, lower, upper = np.array([(r.estimate, r.lower, r.upper) for r in rows.values()]).T
    position = np.arange(len(labels))
    ax.axvline(mark, color="0.6", linewidth=0.8)
    ax.errorbar(value, position, xerr=np.abs([value - lower, upper - value]), fmt="o", capsize=3)
    ax.set_yticks(position, map(literal, labels))
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return ax


def plot_coefficients(table: Estimate, names: Sequence[str], covariance: str, ax: Any) -> Any:
    ax = plot_intervals(ax, {name: table[name] for name in names}, 0)
    ax.set_xlabel(literal(f"Estimate and {100 * table.level:g}% interval, {covariance}"))
    return ax


def _bins(values: Floats, count: int) -> tuple[Any, Floats]:
    low, high = values.min(), values.max()
    high = high if high > low else low + 1
    position = ((values - low) * (count / (high - low))).astype(np.intp)
    return np.minimum(position, count - 1), np.linspace(low, high, count + 1)


def _cloud(ax: Any, x: Floats, y: Floats) -> None:
    """Points, or their density if they are many, with the mean of y along x."""
    from matplotlib.colors import LogNorm

    across, x_edges = _bins(x, 120)
    if len(x) <= _MOST_POINTS:
        ax.scatter(x, y, s=10, alpha=0.5, linewidths=0)
    else:
        up, y_edges = _bins(y, 90)
        counts = np.bincount(up * 120 + across, minlength=90 * 120).reshape(90, 120)
        ax.pcolormesh(x_edges, y_edges, counts, cmap="Blues", norm=LogNorm(0.1), rasterized=True)
    counts, x_sums, y_sums = (np.bincount(across // 8, weights) for weights in (None, x, y))
    enough = counts >= 5
    ax.plot(x_sums[enough] / counts[enough], y_sums[enough] / counts[enough], color="C3")


def plot_residuals(fitted: Floats, residuals: Floats, kind: str, ax: Any) -> Any:
    from scipy.special import ndtri

    if kind not in ("fitted", "scale", "qq"):
        raise InputError(f"kind must be 'fitted', 'scale' or 'qq', not {kind!r}.")
    complete = ~np.isnan(residuals)
    if not complete.any():
        raise InputError("No complete rows are left to draw.")
    fitted, residuals, ax = fitted[complete], residuals[complete], axes(ax)
    if kind == "fitted":
        ax.axhline(0, color="0.6", linewidth=0.8)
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
    ax.axline((0, 0), slope=1, color="0.6", linewidth=0.8)
    ax.scatter(ndtri((ranks + 0.5) / n), np.sort(scaled)[ranks], s=10, linewidths=0)
    ax.set(xlabel="Normal quantile", ylabel="Standardised residual")
    return ax
