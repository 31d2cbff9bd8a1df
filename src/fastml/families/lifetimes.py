"""A duration's distribution as a function of its indices: its curves, quantiles and moments.

The indices are the location of log T, then log sigma if that is free, and then the log of the
frailty's variance if there is one. Each result is a logarithm, with its derivatives in them.
"""

from typing import Any, Literal, NamedTuple

import numpy as np

from .._kernels.families.frailty import frail_curve
from .._kernels.families.laws import log_curve
from .._types import Floats
from .means import RowOptions, Smooth, compose

Part = Literal["density", "hazard", "upper", "lower"]


class Lifetime(NamedTuple):
    """log T = location + sigma z. ``law`` is that of z, before any frailty is mixed in."""

    law: str
    free_scale: bool = True
    frailty: bool = False

    def _scale(self, index: Floats) -> Any:
        return np.exp(index[1]) if self.free_scale else 1.0

    def _smooth(self, order: int, value: Any, first: list[Any], second: list[Any]) -> Smooth:
        """From the derivatives in all three indices, the second in the order 00, 10, 11, 20..."""
        own = np.flatnonzero([True, self.free_scale, self.frailty])
        pairs = np.array([[0, 1, 3], [1, 2, 4], [3, 4, 5]])[np.ix_(own, own)]

        def pick(terms: list[Any], places: Any) -> Floats:
            return np.array(np.broadcast_arrays(value, *terms)[1:])[places]

        return Smooth(
            value, pick(first, own) if order else None, pick(second, pairs) if order > 1 else None
        )

    def in_z(self, part: Part, z: Any, index: Floats) -> list[Any]:
        """The log of a part of z's distribution, with derivatives as ``frail_curve`` lists them."""
        if self.frailty:
            return list(frail_curve(self.law, part, z, _common(index[-1])))
        return [*log_curve(self.law, part, z), 0.0, 0.0, 0.0]

    def log_survival(self, times: Any, index: Floats, order: int) -> Smooth:
        return self._at_times("upper", times, index, order)

    def log_hazard(self, times: Any, index: Floats, order: int) -> Smooth:
        value, first, second = self._at_times("hazard", times, index, order)
        if self.free_scale and order:
            first[1] -= 1
        return Smooth(value - np.log(self._scale(index) * times), first, second)

    def _at_times(self, part: Part, times: Any, index: Floats, order: int) -> Smooth:
        sigma = self._scale(index)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            z = (np.log(times) - index[0]) / sigma
            ends = np.isinf(z)
            limit, z = np.where(z < 0, 0.0, -np.inf), np.where(ends, 0, z)
            value, *parts = self.in_z(part, z, index)
            if ends.any():
                value, parts = np.where(ends, limit, value), [np.where(ends, 0, p) for p in parts]
            if not order:
                return Smooth(value)
            slope, curve, frail, cross, frail_bend = parts
            bend = slope + z * curve
            first = [-slope / sigma, -z * slope, frail]
            second = [curve / sigma**2, bend / sigma, z * bend, -cross / sigma, -z * cross]
        return self._smooth(order, value, first, [*second, frail_bend])

    def standard_quantile(self, log_survival: Any, index: Floats) -> Floats:
        """The z at which the log survival is this."""
        from scipy.special import ndtri_exp

        hazard = -np.asarray(log_survival)
        with np.errstate(divide="ignore", over="ignore"):
            log_hazard = np.log(hazard)
            if self.frailty:
                log_frailty = _common(index[-1])
                log_hazard = _log_expm1(np.exp(log_frailty) * hazard) - log_frailty
                hazard = np.exp(log_hazard)
            if self.law == "extreme":
                return log_hazard
            return _log_expm1(hazard) if self.law == "logistic" else -ndtri_exp(-hazard)

    def log_quantile(self, share: Any, index: Floats, order: int) -> Smooth:
        """The log of the time by which a share has ended."""
        z, sigma = self.standard_quantile(np.log1p(-share), index), self._scale(index)
        # z moves with the frailty so as to keep the survival as it is.
        _, slope, curve, frail, cross, frail_bend = self.in_z("upper", z, index)
        moves = -frail / slope
        bends = -(frail_bend + moves * (2 * cross + moves * curve)) / slope
        first = [1.0, sigma * z, sigma * moves]
        second = [0.0, 0.0, sigma * z, 0.0, sigma * moves, sigma * bends]
        return self._smooth(order, index[0] + sigma * z, first, second)

    def log_moment(self, power: int, index: Floats, order: int) -> Smooth:
        """log E T^power, which is infinite if the tail is too heavy."""
        s = power * np.asarray(self._scale(index))
        with np.errstate(divide="ignore", invalid="ignore"):
            value, slope, curve, finite = _log_generating(self.law, s)
            frail = cross = frail_bend = 0.0
            if self.frailty:
                shape = np.exp(-_common(index[-1]))
                finite = (s < shape) & (self.law == "extreme")
                more, *derivatives = _log_frailty_moment(s, shape)
                value, slope, curve = value + more, slope + derivatives[0], curve + derivatives[1]
                frail, cross, frail_bend = derivatives[2:]
        known = np.where(finite, 1, np.nan)
        first = [known * each for each in (power, s * slope, frail)]
        second = [
            known * each for each in (0, 0, s * (slope + s * curve), 0, s * cross, frail_bend)
        ]
        return self._smooth(
            order, power * index[0] + np.where(finite, value, np.inf), first, second
        )

    def mean(self, index: Floats, rows: RowOptions, order: int) -> Smooth:
        return exponential(self.log_moment(1, index, order))

    def median(self, index: Floats, rows: RowOptions, order: int) -> Smooth:
        return exponential(self.log_quantile(0.5, index, order))


def exponential(log: Smooth) -> Smooth:
    with np.errstate(over="ignore", invalid="ignore"):
        value = np.exp(log.value)
        return compose(log, value, value, value)


def _common(values: Any) -> float:
    """The value of an index that has no regressors. Incomplete rows may have NaN."""
    return float(np.fmax.reduce(np.ravel(values), initial=np.nan))


def _log_expm1(x: Any) -> Floats:
    return x + np.log(-np.expm1(-x))


def _log_generating(law: str, s: Floats) -> tuple[Any, ...]:
    """log E exp(s z), its two derivatives in s, and whether it is finite."""
    from scipy.special import digamma, gammaln, polygamma

    if law == "normal":
        return s * s / 2, s, 1.0, True
    if law == "extreme":
        return gammaln(1 + s), digamma(1 + s), polygamma(1, 1 + s), True
    angle = np.pi * s
    slope, curve = 1 / s - np.pi / np.tan(angle), (np.pi / np.sin(angle)) ** 2 - 1 / s**2
    return np.log(angle / np.sin(angle)), slope, curve, s < 1


def _log_frailty_moment(s: Floats, shape: float) -> tuple[Any, ...]:
    """log E v^-s for a gamma v of mean 1, with derivatives as ``frail_curve`` lists them."""
    from scipy.special import digamma, gammaln, polygamma

    rest = np.where(s < shape, shape - s, np.nan)
    bend = polygamma(1, rest)
    frail = shape * (digamma(shape) - digamma(rest)) - s
    return (
        s * np.log(shape) + gammaln(rest) - gammaln(shape),
        np.log(shape) - digamma(rest),
        bend,
        frail,
        shape * bend - 1,
        shape**2 * (bend - polygamma(1, shape)) - frail - s,
    )
