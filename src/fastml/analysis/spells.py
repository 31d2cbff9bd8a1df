"""What spells show by themselves, and their residuals from a fitted cumulative hazard."""

from typing import Literal, NamedTuple

import numpy as np

from .._types import Flags, Floats

ResidualKind = Literal["martingale", "deviance", "cox_snell"]


class StepCurve(NamedTuple):
    """A survival curve that is 1 until its first time."""

    times: Floats
    survival: Floats

    def at(self, times: Floats, side: Literal["left", "right"] = "right") -> Floats:
        """Its values at the times, or on the "left" just before them."""
        return np.r_[1, self.survival][np.searchsorted(self.times, times, side)]


def kaplan_meier(time: Floats, event: Flags, entry: Floats | None, weight: Floats) -> StepCurve:
    """The product-limit estimate for spells that are at risk in (entry, time]."""
    times, which = np.unique(time[event], return_inverse=True)

    def reaching(ends: Floats) -> Floats:
        order = np.argsort(ends)
        from_here = np.r_[np.cumsum(weight[order][::-1])[::-1], 0]
        return from_here[np.searchsorted(ends[order], times)]

    at_risk = reaching(time) if entry is None else reaching(time) - reaching(entry)
    ended = np.bincount(which, weight[event]).astype(float)
    return StepCurve(times, np.cumprod(np.maximum(1 - ended / at_risk, 0)))


def hazard_residuals(kind: ResidualKind, low: Floats, high: Floats) -> Floats:
    """Residuals of spells that ended at a cumulative hazard, from their entry, between two bounds.

    That hazard is a standard exponential variable if the model is right. The bounds are equal for
    an exact time, and the upper one is infinite for a censored one. For any other pair, the
    Cox-Snell residual is the variable's mean between them (Farrington, 2000).
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ended, width = high < np.inf, high - low
        between = ended & (width > 0)
        cox_snell = low + np.where(between, 1 - width / np.expm1(width), 0)
        if kind != "deviance":
            return cox_snell if kind == "cox_snell" else ended - cox_snell

        def loglik(factor: Floats | float) -> Floats:
            """With the row's hazard multiplied by a factor, and without what does not change."""
            chance = np.where(between, -np.expm1(-factor * width), factor)
            return np.log(chance) - factor * low

        best = np.where(between, np.log1p(width / low) / width, 1 / low)
        saturated = np.where(ended & ~(between & (low == 0)), loglik(best), 0)
        saturated[ended & (high == 0)] = np.inf
        return np.sign(ended - cox_snell) * np.sqrt(2 * np.maximum(saturated - loglik(1.0), 0))
