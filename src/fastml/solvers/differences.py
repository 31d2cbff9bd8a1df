"""Derivatives by central differences, extrapolated to step zero (Ridders' method)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._types import Floats

_TARGET = 1e-12  # relative error at which to stop
_GOOD = 1e-5  # an error below this grows again only through rounding
_LEVELS = 60  # halvings, which take any step down to rounding
_ORDERS = 5  # of the extrapolation; higher ones only magnify rounding
_PROBE = 64  # a slope's size is judged from this part of the step
_TINY = 1e-300  # keeps the relative error of an exact zero from being 0 / 0


def extrapolate(
    difference: Callable[[float], Any], step: float, floor: float = 0, target: float = _TARGET
) -> Floats:
    """The limit of a difference whose error is even in the step. NaN if it is nowhere finite.

    Errors are judged against the result's size plus ``floor``. It stops once two estimates agree
    to within ``target``.
    """
    row: list[Floats] = []
    best, least = None, np.inf
    with np.errstate(all="ignore"):
        for level in range(_LEVELS):
            value = np.asarray(difference(step / 2**level), float)
            if not np.isfinite(value).all():  # the step left the function's domain
                row = []
                continue
            before, row = row[:_ORDERS], [value]
            for order, earlier in enumerate(before, 1):
                row.append(row[-1] + (row[-1] - earlier) / (4**order - 1))
            if not before:
                continue
            error = np.abs(row[-1] - before[-1]).max() / (np.abs(row[-1]).max() + floor + _TINY)
            if error < least:
                best, least = row[-1], error
            # Once the estimate is good, a growing error is rounding.
            if least <= target or (least < _GOOD and error > least):
                break
    return value * np.nan if best is None else best


def slope(
    function: Callable[[Floats], Any],
    at: Floats,
    along: Floats,
    step: float,
    floor: float = 0,
    target: float = _TARGET,
) -> Floats:
    def difference(h: float) -> Floats:
        return np.subtract(function(at + h * along), function(at - h * along)) / (2 * h)

    return extrapolate(difference, step, floor, target)


def gradient_along(function: Callable[[Floats], Any], at: Floats, steps: Floats) -> Floats:
    """Each output's slopes along the rows of ``steps``, on a last axis.

    Each is judged against that output's largest, since one near zero is all rounding.
    """
    value = function(at)
    with np.errstate(all="ignore"):
        changes = np.array(
            [np.abs(function(at + step / _PROBE) - value) * _PROBE for step in steps]
        )
    size = np.nan_to_num(changes, posinf=0).reshape(-1, *value.shape).max(0, initial=0)
    size = np.where(size > 0, size, 1)
    slopes = [size * slope(lambda x: function(x) / size, at, step, 1.0, 1.0) for step in steps]
    return np.moveaxis(np.reshape(slopes, (-1, *value.shape)), 0, -1)
