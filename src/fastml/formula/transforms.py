"""Reductions and transforms that learn from the fitted rows.

Each takes its argument's tree and a way to get its values in those rows, and returns a tree that
needs nothing but the row. One whose state is all given never asks for the values.
"""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._types import Floats
from ..errors import listing
from . import bases
from .tree import Constant, Node, call
from .values import Value, as_numbers, as_series, is_text

MAX_DEGREE = 50
MAX_SPLINE_COLUMNS = 1000
# A polynomial of a degree that the distinct values cannot carry leaves only rounding error, of
# about 1e-16 of the column's spread.
_VANISHED = 1e-10


class Argument(NamedTuple):
    tree: Node
    sample: Callable[[], Value]

    def numbers(self) -> Floats:
        return as_numbers(self.sample())


def whole(value: Any, name: str, least: int, most: int) -> int:
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not is_whole or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    if value > most:
        raise ValueError(f"{name} is {value:,} and the limit is {most:,}.")
    return int(value)


def _reduce(name: str, x: Argument, *arguments: Any, **keywords: Any) -> Node:
    sample = x.sample()
    if sample.kind == "number" and sample.data.ndim > 1 and (arguments or keywords):
        raise ValueError(f"to take the {name} along an axis, write np.{name}(..., axis=).")
    if sample.kind in ("date", "duration") or (is_text(sample) and name in ("min", "max")):
        return Constant(getattr(as_series(sample), name)(*arguments, **keywords))
    return Constant(getattr(np, name)(as_numbers(sample), *arguments, **keywords))


def _scale(x: Argument, center: Any = True, scale: Any = True, ddof: float = 1) -> Node:
    middle = x.numbers().mean(0) if center is True else center or 0.0
    if scale is True:
        deviations = x.numbers() - middle
        unit = np.exp2(np.frexp(np.abs(deviations).max(0))[1])  # so that no square overflows
        scale = unit * np.sqrt(np.square(deviations / unit).sum(0) / (len(deviations) - ddof))
        if not np.all(scale > 0):
            raise ValueError("it has one value in all the fitted rows, so it cannot be scaled.")

    def constant(value: Any) -> Any:  # a row, for the columns of a matrix
        return np.reshape(value, (1, -1)) if np.ndim(value) else value

    centred = call("subtract", x.tree, constant(middle))
    return centred if scale is False else call("divide", centred, constant(scale))


def _center(x: Argument) -> Node:
    return _scale(x, scale=False)


def _standardize(x: Argument, center: Any = True, rescale: Any = True, ddof: float = 0) -> Node:
    return _scale(x, center, rescale, ddof)


def _poly(x: Argument, degree: int = 1, raw: bool = False) -> Node:
    """Stieltjes' procedure gives the recurrence of the polynomials orthonormal on the rows."""
    degree = whole(degree, "the degree", 1, MAX_DEGREE)
    if raw:
        return call("powers", x.tree, degree)
    values = x.numbers()
    origin = values.mean()
    values = values - origin
    centres, norms = np.zeros(degree), np.full(degree + 1, np.sqrt(len(values)))
    before, current = np.zeros(len(values)), np.full(len(values), 1 / norms[0])
    for k in range(degree):
        following = values * current
        centres[k] = np.einsum("i,i", following, current)
        following -= centres[k] * current
        before *= norms[k]
        following -= before
        norms[k + 1] = np.sqrt(np.einsum("i,i", following, following))
        if not norms[k + 1] > _VANISHED * norms[1]:
            raise ValueError(f"degree {degree} needs more than {degree} distinct, finite values.")
        following /= norms[k + 1]
        before, current = current, following
    return call("orthogonal", call("subtract", x.tree, origin), centres, norms)


def _knots(
    x: Argument, inner: Any, lower: Any, upper: Any, extrapolation: str, distinct: bool
) -> Floats:
    """From bound to bound. ``inner`` gives the knots between, or their number, at quantiles."""
    if extrapolation not in bases.EXTRAPOLATIONS:
        raise ValueError(f"extrapolation must be one of {listing(bases.EXTRAPOLATIONS)}.")
    lower = x.numbers().min() if lower is None else lower
    upper = x.numbers().max() if upper is None else upper
    if not -np.inf < lower < upper < np.inf:
        raise ValueError(f"a spline needs a range, and its bounds are {lower} and {upper}.")
    if isinstance(inner, int) and inner:
        values = np.sort(x.numbers())  # several times as quick as NumPy's selection of quantiles
        if distinct or extrapolation != "extend":
            values = values[
                np.searchsorted(values, lower) : np.searchsorted(values, upper, "right")
            ]
        if not len(values):
            raise ValueError("no values lie between its bounds.")
        values = np.unique(values) if distinct else values
        places = np.linspace(0, len(values) - 1, inner + 2)[1:-1]
        below, above = values[places.astype(int)], values[np.ceil(places).astype(int)]
        inner = below + places % 1 * (above - below)
    elif isinstance(inner, int):
        inner = []
    knots = np.r_[lower, np.sort(inner), upper].astype(float)
    if not (np.diff(knots) >= 0).all():
        raise ValueError(f"its knots must lie between its bounds, {lower} and {upper}.")
    return knots


def _inner_knots(df: Any, knots: Any, without_knots: int) -> Any:
    if df is not None and knots is not None:
        raise ValueError("it takes df or knots, not both.")
    if knots is not None:
        knots = np.ravel(np.array(knots, float))
        whole(len(knots), "the number of knots", 0, MAX_SPLINE_COLUMNS)
        return knots
    df = without_knots if df is None else df
    return whole(df, "df", max(without_knots, 1), MAX_SPLINE_COLUMNS) - without_knots


def _bs(
    x: Argument,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
) -> Node:
    degree = whole(degree, "the degree", 0, bases.MAX_SPLINE_DEGREE)
    inner = _inner_knots(df, knots, degree + bool(include_intercept))
    knots = _knots(x, inner, lower_bound, upper_bound, extrapolation, distinct=False)
    return call("b_spline", x.tree, knots, degree, int(not include_intercept), extrapolation)


def _cubic(
    cyclic: bool,
    x: Argument,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: Any = None,
    extrapolation: str = "extend",
) -> Node:
    if df is None and knots is None:
        raise ValueError("it needs df or knots.")
    centred = isinstance(constraints, str)
    if centred and constraints != "center":
        raise ValueError("constraints must be 'center' or a matrix.")
    count = 0 if constraints is None else 1 if centred else len(np.atleast_2d(constraints))
    inner = _inner_knots(df, knots, 2 - count - cyclic)
    knots = _knots(x, inner, lower_bound, upper_bound, extrapolation, distinct=True)
    if not (np.diff(knots) > 0).all():
        raise ValueError("its knots must differ from each other and from its bounds.")
    heights = np.eye(len(knots) - cyclic)
    heights = np.vstack([heights, heights[0]]) if cyclic else heights
    if centred:
        free = bases.cubic_spline(x.sample(), knots, heights, cyclic, extrapolation)
        constraints = np.nanmean(free.data, 0)
    if count:  # keep the combinations of splines that meet the constraints
        heights = heights @ np.linalg.qr(np.atleast_2d(constraints).T, "complete")[0][:, count:]
    return call("cubic_spline", x.tree, knots, heights, cyclic, extrapolation)


def _binned(x: Argument, found: Any, edges: Floats, right: bool, lowest: bool) -> Node:
    names = getattr(found, "categories", None)
    if names is not None:
        names = (names.astype(str) if isinstance(names, pd.IntervalIndex) else names).tolist()
    return call("bins", x.tree, np.asarray(edges, float), names, right, lowest)


def _cut(
    x: Argument,
    bins: Any,
    right: bool = True,
    labels: Any = None,
    precision: int = 3,
    include_lowest: bool = False,
) -> Node:
    whole(len(bins) if np.ndim(bins) else bins, "the number of bins", 1, MAX_SPLINE_COLUMNS)
    values = np.empty(0) if np.ndim(bins) else x.numbers()
    found, edges = pd.cut(values, bins, right, labels, True, precision, include_lowest)
    return _binned(x, found, edges, right, include_lowest)


def _qcut(
    x: Argument, q: Any, labels: Any = None, precision: int = 3, duplicates: str = "raise"
) -> Node:
    whole(len(q) if np.ndim(q) else q, "the number of bins", 1, MAX_SPLINE_COLUMNS)
    found, edges = pd.qcut(x.numbers(), q, labels, True, precision, duplicates)
    # The outer bins are open, so that a new extreme value falls into one of them.
    edges = edges if np.ndim(q) else np.r_[-np.inf, edges[1:-1], np.inf]
    return _binned(x, found, edges, True, True)


REDUCTIONS = ("mean", "median", "std", "var", "min", "max", "sum", "quantile", "percentile", "ptp")
LEARNERS: dict[str, Callable[..., Node]] = {
    **{name: partial(_reduce, name) for name in REDUCTIONS},
    "center": _center,
    "scale": _scale,
    "standardize": _standardize,
    "poly": _poly,
    "bs": _bs,
    "cr": partial(_cubic, False),
    "cs": partial(_cubic, False),
    "cc": partial(_cubic, True),
    "cut": _cut,
    "qcut": _qcut,
}
