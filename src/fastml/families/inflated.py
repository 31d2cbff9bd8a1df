"""Counts with extra zeros. The indices are log mu, the log odds of such a zero, and log alpha."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from .._kernels.families.inflated import Inflated
from .._kernels.families.laws import log_curve
from .._types import Flags, Floats
from ..errors import ConvergenceError, FastmlError, listing
from .deviance import Glm, Moments
from .family import Index, Setup
from .glm import NEGBIN, POISSON, ROUGH
from .means import RowOptions, Smooth, exp_mean, probability, product, quantile, total

# Far from the slopes, the likelihood is not concave in alpha, so they are fitted at this one first.
_FIRST_ALPHA = 0.5


def _mean(index: Floats, rows: RowOptions, order: int) -> Smooth:
    return product(exp_mean(index, rows, order), _counted(index, rows, order))


_inflate = partial(probability, "logistic", which=1)
_counted = partial(probability, "logistic", which=1, side="upper")


def _zero_count(index: Floats, rows: RowOptions, order: int) -> Smooth:
    """The count model's own chance of a zero: exp(-mu), or (1 + alpha mu)^(-1 / alpha)."""
    first, second = np.zeros(index.shape), np.zeros((len(index), *index.shape))
    if len(index) == 2:
        log = first[0] = second[0, 0] = -np.exp(index[0])
    else:
        size = np.exp(-index[2])
        log, slope, bend = size * log_curve("logistic", "upper", index[0] + index[2])
        first[0], first[2] = slope, slope - log
        second[0, 0], second[2, 2] = bend, bend - 2 * slope + log
        second[0, 2] = second[2, 0] = bend - slope
    chance = np.exp(log)
    return Smooth(chance, *(chance * first, chance * (second + first[:, None] * first))[:order])


def _zero(index: Floats, rows: RowOptions, order: int) -> Smooth:
    counted = product(_counted(index, rows, order), _zero_count(index, rows, order))
    return total(_inflate(index, rows, order), counted)


def _moments(index: Floats, rows: RowOptions) -> Moments:
    mean, alpha = _mean(index, rows, 0).value, np.exp(index[2]) if len(index) == 3 else 0
    return Moments(mean, mean * (1 + np.exp(index[0]) * (_inflate(index, rows, 0).value + alpha)))


def _start(setup: Setup) -> Floats:
    """Take half the zeros for extra ones. Fit the counts, and then the zeros' slopes too."""
    zeros, rows = setup.sums[:, -2:].T
    odds = quantile("logistic", np.where(zeros > 0, zeros, 1) / np.where(zeros > 0, 2 * rows, 2))
    theta = setup.with_constants(odds, *[np.log(_FIRST_ALPHA)] * (len(setup.slices) - 2))
    for where in setup.slices[:2]:
        theta = setup.climb(theta, np.arange(theta.shape[1]) < where.stop, ROUGH)[0]
    return theta


def _has_no_zeros(sums: Floats) -> Flags:
    return sums[:, -2] == 0


def _no_zeros(sums: Floats) -> FastmlError:
    return ConvergenceError(
        "No maximum exists: no count is zero, so there are no extra zeros. Leave out inflate=."
    )


def _explain(running: Mapping[str, int]) -> FastmlError | None:
    inflating = [name for name in running if name.startswith("inflate:")]
    if list(running.values()) == [-1] and inflating == ["inflate:Intercept"]:
        reason = (
            "the chance of an extra zero goes to 0, because the counts have no excess zeros. "
            "Leave out inflate=."
        )
    elif inflating:
        reason = (
            f"the likelihood keeps rising along {listing(inflating)}, as the chance of an extra "
            "zero goes to 0 or 1. Some rows, or all, have no excess zeros or nothing but zeros. "
            "Take those terms out of inflate=, or leave it out."
        )
    elif running.get("log_alpha") == -1:
        reason = (
            "alpha goes to 0, because the extra zeros account for all the overdispersion. "
            "Use fastml.poisson with inflate=."
        )
    else:
        return None
    return ConvergenceError(f"No maximum exists at finite parameters: {reason}")


@cache
def inflated(overdispersed: bool) -> Glm:
    counts = NEGBIN if overdispersed else POISSON
    main, *extra = counts.indices
    return Glm(
        "Zero-inflated negative binomial" if overdispersed else "Zero-inflated Poisson",
        Inflated(counts.kernel),
        {"mean": _mean, "count": exp_mean, "inflate": _inflate, "zero": _zero},
        indices=(main, Index("inflate", "inflate", saturates=True), *extra),
        chances=("zero",),
        start=_start,
        refused=_has_no_zeros,
        refusal=_no_zeros,
        explain=_explain,
        contains=("Zero-inflated Poisson",) if overdispersed else (),
        boundary=counts.boundary,
        origin=("inflated", overdispersed),
        moments=_moments,
        odds=(1,),
        rates=(0,),
    )
