"""Polynomials and splines with every knot and coefficient given. ``slope`` gives derivatives."""

from typing import Any

import numpy as np

from .._kernels.tiles.splines import b_splines
from .._types import Floats
from .values import Value, as_numbers, derived, emptied, given, if_any

EXTRAPOLATIONS = ("raise", "clip", "na", "zero", "extend")
MAX_SPLINE_DEGREE = 15


def _column(x: Value) -> Floats:
    values = as_numbers(x)
    if values.ndim != 1:
        raise ValueError("it needs one column, and is given several.")
    return values


def _matrix(columns: Floats, x: Value, first: int) -> Value:
    suffixes = tuple(map(str, range(first, first + columns.shape[1])))
    return derived(Value("number", columns, suffixes=suffixes), [x])


def powers(x: Value, degree: int, slope: bool = False) -> Value:
    values = _column(x)
    columns = np.empty((len(values), degree), order="F")
    for k in range(1, degree + 1):
        columns[:, k - 1] = k * values ** (k - 1) if slope else values**k
    return _matrix(columns, x, 0)


def orthogonal(x: Value, centres: Floats, norms: Floats, slope: bool = False) -> Value:
    """By the three-term recurrence, with p[0] = 1 / norms[0]:

    norms[k + 1] p[k + 1] = (x - centres[k]) p[k] - norms[k] p[k - 1]
    """
    values, degree = _column(x), len(centres)
    columns = np.empty((len(values), degree), order="F")
    slopes = np.empty_like(columns) if slope else columns
    before: Any = 0.0
    current: Any = 1 / norms[0]
    slope_before: Any = 0.0
    current_slope: Any = 0.0
    for k in range(degree):
        following = np.subtract(values, centres[k], out=columns[:, k])
        if slope:
            total = current + following * current_slope - norms[k] * slope_before
            slopes[:, k] = total / norms[k + 1]
            slope_before, current_slope = current_slope, slopes[:, k]
        following *= current
        following -= norms[k] * before
        following /= norms[k + 1]
        before, current = current, following
    return _matrix(slopes, x, 1)


def _beyond(
    columns: Floats, x: Value, knots: Floats, extrapolation: str, slope: bool, first: int
) -> Value:
    """The basis with the rule for rows outside its knots. The evaluator reports "raise"."""
    values = _column(x)
    outside = if_any((values < knots[0]) | (values > knots[-1]))
    if outside is not None and extrapolation in ("raise", "na"):
        x = given("number", emptied(values, outside))
    elif outside is not None and (extrapolation == "zero" or (slope and extrapolation == "clip")):
        columns[outside] = 0
    return _matrix(columns, x, first)


def _within(x: Value, knots: Floats, extrapolation: str) -> Floats:
    return np.clip(_column(x), knots[0], knots[-1]) if extrapolation == "clip" else _column(x)


def b_spline(
    x: Value, knots: Floats, degree: int, first: int, extrapolation: str, slope: bool = False
) -> Value:
    """``knots`` run from bound to bound, and the splines before the ``first`` are left out."""
    if not 0 <= degree <= MAX_SPLINE_DEGREE or len(knots) < 2:
        raise ValueError(f"a spline needs two bounds and a degree up to {MAX_SPLINE_DEGREE}.")
    values = _within(x, knots, extrapolation)
    padded = np.pad(np.asarray(knots, float), degree, "edge")
    if not slope:
        columns = b_splines(values, padded, degree)
    else:
        # The derivative of a B-spline is a difference of two of the degree below.
        columns = np.zeros((len(values), len(padded) - degree - 1), order="F")
        if degree:
            widths = padded[degree + 1 : -1] - padded[1 : -degree - 1]
            lower = b_splines(values, padded[1:-1], degree - 1)
            lower *= degree / np.where(widths > 0, widths, np.inf)
            columns[:, 1:] += lower
            columns[:, :-1] -= lower
    return _beyond(columns[:, first:], x, knots, extrapolation, slope, first)


def cubic_spline(
    x: Value, knots: Floats, heights: Floats, cyclic: bool, extrapolation: str, slope: bool = False
) -> Value:
    """The natural or periodic cubic splines that have the columns of ``heights`` at the knots."""
    from scipy.interpolate import CubicSpline

    values = _within(x, knots, extrapolation)
    spline = CubicSpline(knots, heights, bc_type="periodic" if cyclic else "natural")
    inside = values if cyclic else np.clip(values, knots[0], knots[-1])
    columns = spline(inside, int(slope))
    outside = np.flatnonzero(np.abs(values - inside) > 0)
    if not slope and len(outside):  # a natural spline is straight beyond its knots
        columns[outside] += (values - inside)[outside, None] * spline(inside[outside], 1)
    return _beyond(columns, x, knots, extrapolation, slope, 1)
