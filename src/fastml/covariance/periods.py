"""Bartlett's kernel over true time, from the rows' periods."""

import numpy as np

from .._types import Array, Floats
from ..data.ids import plain_keys
from ..errors import InputError

_EXACT = 2**53  # beyond this, float64 does not hold every whole number
_DATES = (
    "The dates in {!r} are not evenly spaced, so the length of a period is unknown. Give a column "
    "of whole numbers, such as 12 * year + month, or the rank of the date."
)


def rule_of_thumb(periods: Floats) -> Floats:
    """Newey and West's (1994) number of lags for Bartlett weights."""
    return np.minimum(np.floor(4 * (periods / 100) ** (2 / 9)), np.maximum(periods - 1, 0))


def _count_dates(dates: Array, name: str) -> Array:
    """Dates count as periods only if they are evenly spaced, in months or in their own unit."""
    distinct, ranks = np.unique(dates, return_inverse=True)
    for ticks in (distinct.astype("M8[M]"), distinct) if dates.dtype.kind == "M" else (distinct,):
        steps = np.unique(np.diff(ticks.astype(np.int64)))
        if len(steps) < 2 and steps.all():
            return ranks
    raise InputError(_DATES.format(name))


def periods_of(keys: Array, name: str) -> Array:
    """Each of some times as a whole number of periods since the first."""
    if not len(keys):
        return np.zeros(0, np.int64)
    if keys.dtype.kind == "O":
        plain = plain_keys(keys)
        if all(hasattr(key, "year") and hasattr(key, "day") for key in plain):
            ordinals = [getattr(key, "ordinal", None) for key in plain]  # of pandas' periods
            keys = np.array(plain, "M8[us]") if None in ordinals else np.array(ordinals)
        else:
            keys = np.array(plain)
    if keys.dtype.kind in "mM":
        return _count_dates(keys, name)
    numeric = keys.dtype.kind in "iuf" and keys.ndim == 1
    if not numeric or (np.abs(keys) >= _EXACT).any() or (keys != np.rint(keys)).any():
        raise InputError(
            f"The time {name!r} must hold evenly spaced dates or count whole periods. Give a "
            "column such as 4 * year + quarter."
        )
    periods = keys.astype(np.int64)
    return periods - periods.min()


def window_sums(table: Floats, units: Array, periods: Array, lags: int) -> Floats:
    """Rows whose squares add up to the sum of (1 - |t - u| / (lags + 1)) s_t s_u' within units.

    Two scores l apart share lags + 1 - l windows of lags + 1 periods, so this is the mean square
    of the windows' sums. Each distinct sum has one row, scaled by how many windows have it.
    """
    order, window = np.lexsort((periods, units)), lags + 1
    gaps = np.where(np.diff(units[order]) == 0, np.minimum(np.diff(periods[order]), window), window)
    starts = np.r_[0, np.cumsum(gaps)][: len(order)]
    changes = np.sort(np.r_[starts, starts + window], kind="stable")
    lengths = np.diff(changes)
    changes, lengths = changes[:-1][lengths > 0], lengths[lengths > 0]
    running = np.zeros((len(order) + 1, table.shape[1]))
    np.cumsum(table[order], 0, out=running[1:])
    sums = running[np.searchsorted(starts, changes, "right")]
    sums -= running[np.searchsorted(starts, changes - window, "right")]
    sums *= np.sqrt(lengths / window)[:, None]
    return sums
