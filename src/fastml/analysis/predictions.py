"""Intervals for predictions, made on a scale that respects the range of what is predicted."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._types import Floats
from ..families.means import Smooth
from .distributions import critical_value
from .estimate import Estimate
from .index import Indices

_LARGEST_LOG = 700  # whose exponential, and the inverse of that, are still doubles


def _of_chances(
    index: Indices, found: Smooth, reach: Any, level: float, outcomes: Sequence[Any]
) -> Estimate[Floats]:
    """With intervals that are symmetric in the log odds, and a column per outcome if several."""
    value, labels = found.value.T, None
    if value.ndim == 1:
        se = index.se(*found.first)
    else:
        se = np.transpose([index.se(*found.first[:, c]) for c in range(len(outcomes))])
        names = np.fromiter(outcomes, object, len(outcomes))
        labels = {"row": np.arange(len(value))[:, None], "outcome": names}
    with np.errstate(all="ignore"):
        log_odds = np.where(se == 0, 0, reach * se / (value * (1 - value)))
        odds = np.exp(log_odds.clip(max=_LARGEST_LOG))
        lower, upper = (value / (value + (1 - value) * factor) for factor in (odds, 1 / odds))
    return Estimate(value, se, lower, upper, level, labels=labels, quantity="Prediction")


def with_interval(
    index: Indices,
    mean: Callable[[Floats, int], Smooth],
    level: float,
    df: Any,
    outcomes: Sequence[Any],
    is_chance: bool,
    noise: Callable[[Floats], Floats] | None = None,
) -> Estimate[Floats]:
    """``noise`` adds that of a new outcome to the index's standard error."""
    found, reach = mean(index.value, 1), critical_value(level, df)
    if is_chance or found.value.ndim == 2:
        return _of_chances(index, found, reach, level, outcomes)
    # All the uncertainty is put into the first index that the mean depends on, which then moves.
    slopes = found.first
    moving = next((a for a, slope in enumerate(slopes) if np.nan_to_num(slope).any()), 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = [
            1.0 if a == moving else np.where(slope == 0, 0, slope / slopes[moving])
            for a, slope in enumerate(slopes)
        ]
        se = index.se(*shares)
    se = noise(se) if noise else se
    margin = np.zeros_like(index.value)
    margin[moving] = reach * se
    ends = [mean(index.value + side * margin, 0).value for side in (-1, 1)]
    se = se * np.abs(slopes[moving])
    return Estimate(
        found.value, se, np.minimum(*ends), np.maximum(*ends), level, quantity="Prediction"
    )
