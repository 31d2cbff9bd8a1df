"""What a tobit predicts, from the mean and the log spread of its latent normal outcome."""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.families.laws import log_curve
from .._types import Floats
from .lifetimes import exponential
from .means import RowOptions, Smooth, compose, exp_mean, identity, product, total


class Limit(NamedTuple):
    """A limit, and how many sigmas it lies above the mean. Both are 0 where there is none."""

    given: Any
    at: Any
    z: Smooth


def _times(factor: Any, smooth: Smooth) -> Smooth:
    return Smooth._make(None if part is None else factor * part for part in smooth)


def _limit(at: Any, index: Floats, order: int) -> Limit:
    given = ~np.isinf(at)
    at, over = np.where(given, at, 0), given * np.exp(-index[1])
    z = (at - index[0]) * over
    first = np.array([-over, -z]) if order else None
    return Limit(
        given, at, Smooth(z, first, np.array([[0 * z, over], [over, z]]) if order > 1 else None)
    )


def _limits(index: Floats, rows: RowOptions, order: int) -> tuple[Limit, Limit]:
    left, right = rows.get("left", -np.inf), rows.get("right", np.inf)
    return _limit(left, index, order), _limit(right, index, order)


def _log_normal(part: str, limit: Limit) -> Smooth:
    """The log density or a log tail at a limit, or that of 0 where there is no limit."""
    value, slope, curve = log_curve("normal", part, limit.z.value)
    return compose(limit.z, np.where(limit.given, value, -np.inf), slope, curve)


def _log_inside(left: Limit, right: Limit) -> Smooth:
    """The log chance of lying between the limits, from the tails on their side of the mean."""
    low = np.where(left.given, left.z.value, -np.inf)
    high = np.where(right.given, right.z.value, np.inf)
    near, far = np.maximum(low, -high), np.maximum(-low, high)
    larger, smaller = (
        np.where(np.isinf(z), np.minimum(-z, 0), log_curve("normal", "upper", np.nan_to_num(z))[0])
        for z in (near, far)
    )
    value = larger + np.log(-np.expm1(np.where(np.isnan(near), np.nan, smaller - larger)))
    if left.z.first is None:
        return Smooth(value)

    def share(limit: Limit) -> Smooth:
        """Phi at the limit over the chance, as far as its derivatives go."""
        ratio = np.exp(_log_normal("density", limit).value - value)
        return compose(limit.z, value, ratio, -limit.z.value * ratio)

    _, first, second = total(share(right), _times(-1, share(left)))
    return Smooth(value, first, None if second is None else second - first[:, None] * first)


def uncensored_probability(index: Floats, rows: RowOptions, order: int) -> Smooth:
    """P(left < y < right)"""
    return exponential(_log_inside(*_limits(index, rows, order)))


def truncated_mean(index: Floats, rows: RowOptions, order: int) -> Smooth:
    """E[y | left < y < right] = mean + sigma (phi(left) - phi(right)) / P(left < y < right)"""
    limits = _limits(index, rows, order)
    over_chance = _times(-1, _log_inside(*limits))
    left, right = (exponential(total(_log_normal("density", at), over_chance)) for at in limits)
    shift = product(exp_mean(index, rows, order, 1), total(left, _times(-1, right)))
    return total(identity(index, rows, order), shift)


def censored_mean(index: Floats, rows: RowOptions, order: int) -> Smooth:
    """E min(max(y, left), right)"""
    left, right = _limits(index, rows, order)
    below = _times(left.at, exponential(_log_normal("lower", left)))
    above = _times(right.at, exponential(_log_normal("upper", right)))
    inside = product(uncensored_probability(index, rows, order), truncated_mean(index, rows, order))
    return total(total(below, above), inside)
