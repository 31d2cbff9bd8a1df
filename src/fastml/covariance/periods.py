"""Bartlett's kernel over true time, from the rows' periods."""

import numpy as np

from .._types import Array, Floats
from ..data.dates import CALENDAR, even_step
from ..data.ids import plain_keys
from ..data.values import EXACT_INTEGERS
from ..errors import InputError

_DAY, _CLOCK_CHANGE = np.timedelta64(1, "D"), np.timedelta64(1, "h")


def rule_of_thumb(periods: Floats) -> Floats:
    """Newey and West's (1994) number of lags for Bartlett weights."""
    return np.minimum(np.floor(4 * (periods / 100) ** (2 / 9)), np.maximum(periods - 1, 0))


def _without_clock_changes(dates: Array) -> Array:
    """Ids hold instants and no time zone, so dates that are whole days apart on the local clock
    may be an hour off that here."""
    whole_days = dates[0] + np.rint((dates - dates[0]) / _DAY).astype(np.int64) * _DAY
    return whole_days if (np.abs(dates - whole_days) <= _CLOCK_CHANGE).all() else dates


def _count_dates(dates: Array, name: str) -> Array:
    """Dates count as periods only if they are evenly spaced."""
    distinct, ranks = np.unique(dates, return_inverse=True)
    readings = [(distinct, np.datetime_data(distinct.dtype)[0])]
    if dates.dtype.kind == "M":
        days = distinct.astype(np.result_type(distinct, _CLOCK_CHANGE))
        readings += [
            (each, unit) for each in (days, _without_clock_changes(days)) for unit in CALENDAR
        ]
    even_step(readings, name)
    return ranks


def periods_of(keys: Array, name: str) -> Array:
    """Each of some times as a whole number of periods since the first."""
    if not len(keys):
        return np.zeros(0, np.int64)
    if keys.dtype.kind == "O":
        plain = plain_keys(keys)
        if all(hasattr(key, "year") and hasattr(key, "day") for key in plain):
            if all(hasattr(key, "ordinal") for key in plain):  # pandas' periods
                keys = np.array([(key.ordinal - plain[0].ordinal) / key.freq.n for key in plain])
            else:
                keys = np.array(plain, "M8[us]")
        else:
            keys = np.array(plain)
    if keys.dtype.kind in "mM":
        return _count_dates(keys, name)
    numeric = keys.dtype.kind in "iuf" and keys.ndim == 1
    if not numeric or (np.abs(keys) >= EXACT_INTEGERS).any() or (keys != np.rint(keys)).any():
        raise InputError(
            f"The time {name!r} must hold evenly spaced dates or count whole periods. Give a "
            "column such as 4 * year + quarter."
        )
    periods = keys.astype(np.int64)
    return periods - periods.min()


def require_single_steps(periods: Array, lags: float, name: str) -> None:
    """Lags count steps of one. In years that are five apart, they would reach fewer of the waves
    than was meant, or none."""
    gaps = np.diff(np.unique(periods))
    if not lags or not len(gaps):
        return
    if (step := np.gcd.reduce(gaps)) > 1:
        raise InputError(
            f"The values of {name!r} are multiples of {step:,} apart, and a lag is a step of 1. "
            f"Give a column that counts the periods, such as {name} // {step}."
        )
    if gaps.min() > lags:
        raise InputError(
            f"No two values of {name!r} are within {lags:,.0f} of each other, so the lags would "
            "reach nothing. Give a column that counts the periods, or ask for more lags."
        )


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
