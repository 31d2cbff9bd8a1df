"""Covariances by true time: Newey-West within units, and Driscoll-Kraay across them.

The time and the unit travel with the rows as clusters do, so their sums merge as clusters' do.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._types import Array, Floats
from ..data.block import Block
from ..data.ids import Grouping, encode_array
from ..errors import InputError
from ..solvers.coordinates import Point
from .base import AUTOMATIC, Equations, Meat
from .periods import periods_of, require_single_steps, rule_of_thumb, window_sums
from .sandwich import Sandwich, explained_options, name_of
from .sums import Sums, cluster_squares, merge_sums, require_distinct_keys, sums_of, table_squares

_MOST_IN_TABLE = 2**24  # sums by unit and period; beyond this, the rows are read once for each lag


def check_lags(lags: Any) -> None:
    if lags is not None and (not isinstance(lags, Integral) or isinstance(lags, bool) or lags < 0):
        raise InputError(f"lags must be a whole number, 0 or more, not {lags!r}.")


def describe_lags(lags: int | None) -> str:
    return AUTOMATIC if lags is None else f"{lags} lags"


def _units_of(keys: tuple[Array, ...]) -> Array:
    return encode_array(keys[0]).codes if len(keys) > 1 else np.zeros(len(keys[0]), np.int32)


@dataclass(frozen=True, eq=False)
class Timed(Sandwich):
    """Bartlett weights over the sums of the scores by period, within each ``unit`` if there is
    one. If ``pooled``, the rows of a period are summed; if not, there may be only one."""

    lags: int | None
    time: Any
    unit: Any = None
    pooled: bool = False
    orders_rows = True

    @property
    def clusters(self) -> Sequence[Any]:
        return (self.time,) if self.unit is None else (self.unit, self.time)

    @property
    def grouped(self) -> bool:  # type: ignore[override]
        return self.pooled

    def without_rows(self) -> Timed:
        units = None if self.unit is None else name_of(self.unit)
        return Timed(self.lags, name_of(self.time), units, self.pooled)

    def summarize(self, block: Block, point: Point, model: Equations) -> Sums:
        return sums_of(block, point, block.clusters[-1])

    def merge(self, first: Sums, second: Sums) -> Sums:
        return merge_sums(first, second)

    def _periods(self, keys: Array) -> Array:
        codes, distinct, _ = encode_array(keys)
        return periods_of(distinct, name_of(self.time) or "time")[codes]

    def _lags(self, counts: Floats, periods: Array) -> Floats:
        """For each problem, which has rows in ``counts`` of the periods."""
        span = periods.max(initial=-1) + 1
        if self.lags is not None and self.lags >= span > 0:
            raise InputError(f"There are {self.lags:,} lags, and only {span:,} periods.")
        lags = rule_of_thumb(counts) if self.lags is None else np.full_like(counts, self.lags)
        require_single_steps(periods, lags.max(), name_of(self.time) or "time")
        return lags

    def _meat(self, matrix: Floats, periods: Floats, lags: Floats) -> Meat:
        df = np.maximum(periods - 1, 1) if self.pooled else None
        return Meat(matrix, df=df, lags=lags if self.lags is None else None)

    def _require_one_row_each(self, cells: Array, model: Equations) -> None:
        if not self.pooled and ((cells < model.tally["live"]) & (cells > 0)).any():
            raise InputError(
                "HAC needs one row for each unit and time, and some rows share both. For a panel, "
                "give unit=; to allow correlation across its units, use fastml.DriscollKraay."
            )

    def meat_of(self, summary: Sums, point: Point, model: Equations) -> Meat:
        self._require_one_row_each(np.array([len(summary.table)]), model)
        if self.unit is not None:
            require_distinct_keys(encode_array(summary.keys[0]).keys, name_of(self.unit) or "unit")
        periods = self._periods(summary.keys[-1])
        count = np.array([float(len(np.unique(periods)))])
        lags = self._lags(count, periods)
        sums = window_sums(summary.table, _units_of(summary.keys), periods, int(lags[0]))
        return self._meat(table_squares(sums, point), count, lags)

    def meat_in_memory(self, block: Block, point: Point, model: Equations) -> Meat:
        cells = block.clusters[-1]
        single = block.is_single and cells.codes.ndim == 1
        if single and cells.size * point.theta.shape[1] <= _MOST_IN_TABLE:
            return super().meat_in_memory(block, point, model)
        self._require_one_row_each(cluster_squares(block, point, cells)[1], model)
        units, periods = _units_of(cells.keys).astype(np.int64), self._periods(cells.keys[-1])

        def squares(point: Point, labels: Array) -> tuple[Floats, Floats]:
            codes, keys, _ = encode_array(labels)
            rows = np.append(codes, np.int32(-1))[cells.codes]
            return cluster_squares(block, point, Grouping(rows, (keys,)))

        count = squares(point, periods)[1]
        lags, matrix = self._lags(count, periods), 0.0
        # Cut time into stretches of lags + 1 periods, in each of the lags + 1 ways. Two rows l
        # apart share a stretch in lags + 1 - l of them, which is Bartlett's weight.
        for window in np.unique(lags).astype(int) + 1:
            own = point._replace(active=point.active & (lags == window - 1))
            for shift in range(window):
                stretches = encode_array((periods + shift) // window)
                labels = units * len(stretches.keys) + stretches.codes
                matrix = matrix + squares(own, labels)[0] / window
        return self._meat(np.asarray(matrix), count, lags)


@explained_options
@dataclass(frozen=True, eq=False)
class DriscollKraay(Sandwich):
    """Errors of a panel that may be correlated across all units, and over nearby periods.

    It is the Newey-West covariance of each period's summed scores, so it needs many periods.

    Parameters
    ----------
    time
        A column name or an array, of whole numbers or evenly spaced dates.
    lags
        How many periods apart errors may be correlated. The default is floor(4 (T / 100)^(2/9))
        for T periods.

    Examples
    --------
    >>> fm.ols("lwage ~ educ", wages, vcov=fm.DriscollKraay("exper", lags=2)).vcov_type
    'Driscoll-Kraay (exper, 2 lags)'
    """

    time: Any
    lags: int | None = None
    orders_rows = True
    unit_name = "period"

    def __post_init__(self) -> None:
        check_lags(self.lags)
        if self.time is None or isinstance(self.time, Integral):
            raise InputError("DriscollKraay takes the time first, as in DriscollKraay('year', 2).")

    @property
    def label(self) -> str:  # type: ignore[override]
        parts = filter(None, (name_of(self.time), describe_lags(self.lags)))
        return f"Driscoll-Kraay ({', '.join(parts)})"

    @property
    def clusters(self) -> Sequence[Any]:
        return (self.time,)

    def without_rows(self) -> DriscollKraay:
        return DriscollKraay(name_of(self.time), self.lags)

    def meats(self, models: Sequence[Equations]) -> Sequence[Meat]:
        return Timed(self.lags, self.time, pooled=True).meats(models)
