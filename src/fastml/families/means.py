"""What a model predicts, as a smooth function of its indices."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._kernels.families.laws import log_curve
from .._types import Floats

RowOptions = Mapping[str, Any]


class Smooth(NamedTuple):
    """A value per row, or per outcome and row, with its derivatives in the J indices.

    ``first`` has one leading axis of length J and ``second`` two. Each is None if the order that
    was asked for is lower.
    """

    value: Floats
    first: Any = None
    second: Any = None


# Takes the (J, n) indices, the row options and the highest order of derivative that is wanted.
Mean = Callable[[Floats, RowOptions, int], Smooth]


def of_one_index(
    index: Floats, which: int, order: int, value: Any, slope: Any, bend: Any
) -> Smooth:
    """A function of ``index[which]`` alone, from its value and its two derivatives."""
    first = second = None
    if order >= 1:
        first = np.zeros(index.shape)
        first[which] = slope
    if order >= 2:
        second = np.zeros((len(index), *index.shape))
        second[which, which] = bend
    return Smooth(value, first, second)


def product(left: Smooth, right: Smooth) -> Smooth:
    """Leibniz's rule."""
    first = second = None
    if left.first is not None:
        first = left.first * right.value + left.value * right.first
    if left.second is not None:
        mixed = left.first[:, None] * right.first
        second = left.second * right.value + left.value * right.second
        second += mixed + mixed.swapaxes(0, 1)
    return Smooth(left.value * right.value, first, second)


def compose(inner: Smooth, value: Any, slope: Any, bend: Any) -> Smooth:
    """The chain rule, for a function of ``inner`` with this value and these two derivatives."""
    first = second = None
    if inner.first is not None:
        first = slope * inner.first
    if inner.second is not None:
        second = slope * inner.second + bend * inner.first[:, None] * inner.first
    return Smooth(value, first, second)


def total(left: Smooth, right: Smooth) -> Smooth:
    first = None if left.first is None else left.first + right.first
    second = None if left.second is None else left.second + right.second
    return Smooth(left.value + right.value, first, second)


def identity(index: Floats, rows: RowOptions, order: int, which: int = 0) -> Smooth:
    return of_one_index(index, which, order, index[which], 1.0, 0.0)


def exp_mean(index: Floats, rows: RowOptions, order: int, which: int = 0) -> Smooth:
    with np.errstate(over="ignore"):
        mean = np.exp(index[which])
    return of_one_index(index, which, order, mean, mean, mean)


def tail(law: str, side: str, z: Floats) -> tuple[Floats, Floats, Floats]:
    """A law's "lower" or "upper" tail probability at z, and its two derivatives."""
    log, slope, bend = log_curve(law, side, z)
    chance = np.exp(log)
    # Where the chance is 0, the log's derivatives may have overflowed.
    slope, bend = (np.where(chance == 0, 0, each) for each in (slope, bend))
    return chance, chance * slope, chance * (bend + slope * slope)


def probability(
    law: str, index: Floats, rows: RowOptions, order: int, which: int = 0, side: str = "lower"
) -> Smooth:
    """F(index) for the law's distribution function F, or 1 - F on the "upper" side."""
    return of_one_index(index, which, order, *tail(law, side, index[which]))


def quantile(law: str, chance: Floats) -> Floats:
    """Of the logistic or the normal law."""
    if law == "logistic":
        return np.log(chance) - np.log1p(-chance)
    from scipy.special import ndtri

    return ndtri(chance)
