"""Which row holds a unit's value some periods earlier."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._types import Array
from ..data.dates import CALENDAR, even_step, ticks_of
from ..data.frames import Frame, require_column
from ..data.ids import require_distinct
from ..data.values import EXACT_INTEGERS
from ..errors import InputError


class Panel(NamedTuple):
    """``step`` is the length of a period of dates: a count of NumPy's units, and that unit."""

    unit: str | None
    time: str
    step: tuple[int, str] | None = None


def read_panel(given: Any, names: Any) -> Panel | None:
    if given is None:
        return None
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if not is_pair or not isinstance(given[0], str | None) or not isinstance(given[1], str):
        raise InputError(
            "panel takes the names of two columns, as in panel=('firm', 'year'). For one series, "
            "write panel=(None, 'year')."
        )
    for name in filter(None, given):
        require_column(name, names)
    return Panel(*given)


def as_periods(frame: Frame, name: str) -> pd.PeriodIndex | None:
    """A column of pandas' periods, if it is one."""
    native = frame[name].to_native() if frame.kind(name) == "other" else None
    is_periods = isinstance(getattr(native, "dtype", None), pd.PeriodDtype)
    return pd.PeriodIndex(native) if is_periods else None


def with_step(panel: Panel, frame: Frame) -> Panel:
    """Dates count as periods only if they are evenly spaced, with no period absent altogether."""
    if panel.step or frame.kind(panel.time) != "time":
        return panel
    instants = frame.times(panel.time, utc=True)
    known = np.flatnonzero(~np.isnat(instants))
    instants, first = np.unique(instants[known], return_index=True)
    clocks = frame.times(panel.time)[known[first]]
    readings = [(clocks, unit) for unit in CALENDAR if instants.dtype.kind == "M"]
    readings.append((instants, np.datetime_data(instants.dtype)[0]))
    return panel._replace(step=even_step(readings, panel.time))


def _periods(panel: Panel, frame: Frame) -> Array:
    """Each row's period as a whole number, or NaN."""
    if panel.step:
        if frame.kind(panel.time) != "time":
            raise InputError(f"{panel.time!r} held dates in the fitted rows, and here it does not.")
        times = frame.times(panel.time, utc=panel.step[1] not in CALENDAR)
        known = ~np.isnat(times)
        ticks = ticks_of(times, panel.step[1])
        counts, rest = np.divmod(ticks - ticks[known.argmax()], panel.step[0])
        periods = np.where(known, counts + rest / panel.step[0], np.nan)
    elif (spans := as_periods(frame, panel.time)) is not None:
        periods = np.where(spans.isna(), np.nan, spans.asi8 / spans.freq.n)
    elif frame.kind(panel.time) == "category" and frame.labels(panel.time).keys.dtype.kind in "iuf":
        labels = frame.labels(panel.time)
        periods = np.append(labels.keys.astype(float), np.nan)[labels.codes]
    else:
        periods = frame.numbers(panel.time).dense()
    wrong = (np.abs(periods) >= EXACT_INTEGERS) | (np.abs(periods - np.rint(periods)) > 0)
    if wrong.any():
        raise InputError(
            f"The time {panel.time!r} must count whole periods, and does not in row "
            f"{wrong.argmax()}. Give panel= a column such as 4 * year + quarter."
        )
    return periods


class Timeline:
    """The rows of a frame, sorted by unit and period. Without a panel, rows are periods."""

    def __init__(self, frame: Frame, panel: Panel | None) -> None:
        self.length, self.panel = frame.length, panel
        if panel is None or not frame.length:
            return
        periods, units = _periods(panel, frame), np.zeros(frame.length, np.int64)
        if panel.unit is not None:
            labels = frame.labels(panel.unit)
            require_distinct(labels, panel.unit)
            units = labels.codes.astype(np.int64)
        rows = np.flatnonzero(~np.isnan(periods) & (units >= 0))
        self.periods, ranks = np.unique(periods[rows], return_inverse=True)
        cells = units[rows] * len(self.periods) + ranks
        order = np.argsort(cells, kind="stable")
        self.rows, self.cells, self.ranks = rows[order], cells[order], ranks[order]
        repeated = np.flatnonzero(np.diff(self.cells) == 0)
        if len(repeated):
            first, second = self.rows[repeated[0] : repeated[0] + 2]
            same = f"{panel.unit!r} and {panel.time!r}" if panel.unit else repr(panel.time)
            raise InputError(
                f"Rows {first} and {second} have the same {same}, so a lag is ambiguous. Keep one "
                "row for each unit and period."
            )

    def earlier(self, periods: int) -> Array:
        """For each row, that of the same unit so many periods before, or -1."""
        if self.panel is None or not self.length:
            rows = np.arange(self.length) - periods
            return np.where((rows >= 0) & (rows < self.length), rows, -1)
        found = np.full(self.length, -1)
        if not len(self.rows):
            return found
        ranks = np.searchsorted(self.periods, self.periods - periods).clip(
            max=len(self.periods) - 1
        )
        exists = self.periods[ranks] == self.periods - periods
        cells = self.cells + ranks[self.ranks] - self.ranks
        places = np.searchsorted(self.cells, cells).clip(max=len(cells) - 1)
        matched = exists[self.ranks] & (self.cells[places] == cells)
        found[self.rows[matched]] = self.rows[places[matched]]
        return found
