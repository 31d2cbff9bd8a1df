"""The measures of a Monte Carlo study, from moments that merge.

The measures and their Monte Carlo errors are those of a mean, and of a root mean square by the
delta method.
"""

from math import comb
from typing import Any, NamedTuple

import numpy as np

from .._types import Floats
from .findings import Finding

MEASURES = ("bias", "sd", "mean_se", "rmse", "coverage", "rejection")
ESTIMATE, SE, COVERED, REJECTED = range(4)  # the series that a quantity's moments follow
_POWERS = 5  # 0 to 4: the error of a standard deviation needs the fourth


class Moments(NamedTuple):
    """For each series: its mean, and in ``sums[p]`` the sum of the deviations to the power p."""

    truth: float
    mean: Floats
    sums: Floats

    @property
    def usable(self) -> int:
        """The data sets that gave this quantity."""
        return int(self.sums[0].max())


def moments_of(found: Finding, truth: float, null: float, level: float) -> Moments:
    """Over the data sets that gave the estimate and its error, or else the p-value."""
    needed = [found.pvalue] if found.estimate is None else [found.estimate, found.se]
    usable = ~np.any([np.isnan(each) for each in needed if each is not None], 0)
    series = {ESTIMATE: found.estimate, SE: found.se}
    if found.lower is not None and not np.isnan(truth):
        series[COVERED] = (found.lower <= truth) & (truth <= found.upper)
    if found.pvalue is not None:
        series[REJECTED] = found.pvalue <= 1 - level
    elif found.lower is not None and not np.isnan(null):
        series[REJECTED] = (null < found.lower) | (found.upper < null)
    given = [which for which, values in series.items() if values is not None]
    mean, sums = np.zeros(4), np.zeros((_POWERS, 4))
    if count := np.count_nonzero(usable):
        values = np.array([series[which] for which in given], float)
        values = values if count == len(usable) else values[:, usable]
        with np.errstate(invalid="ignore", over="ignore"):
            mean[given] = values.mean(1)
            gaps = values - mean[given, None]
            squares = gaps * gaps
            sums[0, given] = count
            sums[2:, given] = squares.sum(1), np.vecdot(squares, gaps), np.vecdot(squares, squares)
    return Moments(truth, mean, sums)


# Row p of this, times gap ** (p - q), turns sums about the mean into sums about another centre.
_BINOMIAL = np.array([[comb(p, q) for q in range(_POWERS)] for p in range(_POWERS)])
_EXPONENTS = np.maximum(np.subtract.outer(range(_POWERS), range(_POWERS)), 0)


def _about(moments: Moments, centre: Any) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        powers = (moments.mean - centre) ** _EXPONENTS[..., None]
        return (_BINOMIAL[..., None] * powers * moments.sums).sum(1)


def merge_moments(first: Moments, second: Moments) -> Moments:
    share = second.sums[0] / np.maximum(first.sums[0] + second.sums[0], 1)
    with np.errstate(invalid="ignore"):
        mean = first.mean + share * (second.mean - first.mean)
    return Moments(first.truth, mean, _about(first, mean) + _about(second, mean))


def _root_mean_square(sums: Floats, n: float, divisor: float) -> tuple[float, float]:
    root = np.sqrt(sums[2] / divisor)
    spread = np.sqrt(np.maximum(sums[4] / n - (sums[2] / n) ** 2, 0) / n)
    return root, spread / (2 * root if root > 0 else 1)


def measures(moments: Moments) -> tuple[Floats, Floats]:
    """Each of MEASURES, and its Monte Carlo error. They need two data sets."""
    n = np.where(moments.sums[0] > 1, moments.sums[0], np.nan)
    mean, error = np.where(n > 1, moments.mean, np.nan), np.sqrt(moments.sums[2] / (n - 1) / n)
    count, truth = n[ESTIMATE], moments.truth
    pairs = [
        (mean[ESTIMATE] - truth, np.nan if np.isnan(truth) else error[ESTIMATE]),
        _root_mean_square(moments.sums[:, ESTIMATE], count, count - 1),
        (mean[SE], error[SE]),
        _root_mean_square(_about(moments, truth)[:, ESTIMATE], count, count),
        (mean[COVERED], error[COVERED]),
        (mean[REJECTED], error[REJECTED]),
    ]
    values, errors = np.array(pairs).T
    return values, errors
