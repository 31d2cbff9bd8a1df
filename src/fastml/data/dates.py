"""When dates can stand for periods."""

from collections.abc import Iterable

import numpy as np

from .._types import Array
from ..errors import InputError

# Months and days are those of the local calendar. Shorter periods are spans of elapsed time.
CALENDAR = ("M", "D")


def ticks_of(times: Array, unit: str) -> Array:
    """Dates or durations as whole numbers of one of NumPy's units, rounded down."""
    return times.astype(f"{times.dtype.kind}8[{unit}]").astype(np.int64)


def even_step(readings: Iterable[tuple[Array, str]], name: str) -> tuple[int, str]:
    """The step and the unit of the first reading in which some distinct dates are evenly spaced.

    A reading is the dates in order, by some clock, and a unit to count them in.
    """
    for dates, unit in readings:
        steps = np.unique(np.diff(ticks_of(dates, unit)))
        if len(steps) < 2 and steps.all():
            return int(steps.max(initial=1)), unit
    raise InputError(
        f"The dates in {name!r} are not evenly spaced, so the length of a period is unknown. Give "
        "a column of whole numbers, such as 12 * year + month, or the rank of the date."
    )
