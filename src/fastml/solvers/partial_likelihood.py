"""Cox's partial likelihood for one problem: its derivatives, score residuals and baseline hazard.

_kernels/passes/risk_sets.pyx derives the sums. Vectors have a slot for the tile's constant, which
has no part in this likelihood.
"""

from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from .._kernels.passes.deviations import add_score_residuals, deviation_sums
from .._kernels.passes.risk_sets import Shares
from .._kernels.tiles.rows import Rows
from .._kernels.tiles.scaling import Basis
from .._types import Array, Flags, Floats
from ..data.block import Block, block_edges, column
from ..errors import InputError
from .runs import Columns, Sums, lay_out, levels_within
from .sparse_sweep import SplitRows, sparse_sums, split_if_quicker
from .subsample import THINNING
from .sweep import Spells, plan_sweep, spans

# A sweep may grow to this many steps per spell, plus a few million, by starting afresh. It gets
# there only if the risks span hundreds of orders of magnitude, as they do far from any maximum.
_MOST_STEPS, _SPARE_STEPS, _MOST_REPLANS = 16, 2**22, 30
# The fit keeps a mean of each column at each event time. This many take 2 GB.
MAX_MEANS = 2**28
_STEPS_PER_CELL = 16
# Results from a point this near to the estimates are as good as the information there is.
_LAST_STEP = 1e-10
# A sample gives a useful start if it has this many events, and this many for each column.
_LEAST_EVENTS, _EVENTS_PER_COLUMN = 1000, 40


class Hazards(NamedTuple):
    """The baseline hazard's jump at each event time, in the order of strata and then of time.

    ``log_jump`` is for a row with an index of 0, and ``own_share`` of it falls on the rows that had
    the event then, which is less than all under Efron's ties. ``variance`` is relative to its
    square, with the coefficients held fixed. ``mean`` is minus its log's gradient in them.
    """

    spell: Array  # one of those that had the event
    log_jump: Floats
    own_share: Floats
    variance: Floats
    mean: Floats


class Cells(NamedTuple):
    """What a pass at ``theta`` found: the sums, each cell's log risk and mean if they were asked
    for, and each tied cell's mean less that of its survivors."""

    columns: Columns
    theta: Floats
    sums: Sums
    shares: Shares
    log_risk: Any
    means: Floats
    gaps: Floats


class PartialLikelihood:
    """``rows`` says which of the block's rows each spell is."""

    def __init__(self, block: Block, rows: Array | None, spells: Spells, efron: bool) -> None:
        self.block, self.rows, self.spells, self.efron = block, rows, spells, efron
        self._last: Cells | None = None
        self._plan(None)

    def _plan(self, restarts: Flags | None) -> bool:
        sweep = plan_sweep(self.spells, self.efron, restarts)
        if restarts is not None and (
            len(sweep.rows) > _MOST_STEPS * len(self.spells.time) + _SPARE_STEPS
        ):
            return False
        if len(sweep.ends) * self.block.rows.width > MAX_MEANS:
            raise InputError(
                f"There are {len(sweep.ends):,} distinct event times, and their number times that "
                f"of the columns may not exceed {MAX_MEANS:,}. Round the times, or pass a factor "
                "of many levels as strata=."
            )
        self.order = order = sweep.rows if self.rows is None else self.rows.take(sweep.rows)
        self.sweep = sweep
        self._split: list[SplitRows | None] = []  # once it is known
        self.runs = lay_out(self.block, order, block_edges(len(order), self.block.rows.width))
        return True

    @property
    def events(self) -> float:
        """Their total weight."""
        return float(self.sweep.event_weight.sum())

    @property
    def digest(self) -> int:
        return 0 if self.spells.stratum is None else crc32(self.sweep.rows[self.sweep.events].data)

    def within_triangle(self, basis: Basis) -> Floats | None:
        """That of what varies within risk sets, or None if they link all the rows."""
        starts = self.sweep.starts[self.sweep.disjoint]
        all_at_risk = self.spells.entry is None and len(self.sweep.rows) == len(self.spells.time)
        if all_at_risk and len(starts) == 1:
            return None
        split = self._split_rows(basis)
        quick = split.within_triangle(starts) if split else None
        return self.runs.within_triangle(basis, starts) if quick is None else quick

    def _split_rows(self, basis: Basis) -> SplitRows | None:
        """A problem has one basis, however its columns are whitened."""
        if not self._split:
            self._split.append(split_if_quicker(self.runs, basis, len(self.sweep.ends)))
        return self._split[0]

    def _sparse_cells(self, columns: Columns, theta: Floats) -> Cells | None:
        """None where the deviations must be summed."""
        split = None if columns.ill_conditioned else self._split_rows(columns.basis)
        if split is None:
            return None
        index, log_risk = split.times(columns.coefficients(theta)), np.empty(len(self.sweep.ends))
        if "offset" in self.block.fields:
            index += column(self.block, "offset")[self.order]
        used = np.r_[False, columns.whitener[1:].any(1)]
        with np.errstate(all="ignore"):  # a trial step may be far too long
            shares = Shares(self.sweep, index, np.exp(index), None, log_risk)
            found = sparse_sums(split, self.sweep, shares, index, log_risk, used)
        if found is None or shares.imprecise.any():
            return None
        sums = columns.working(shares.loglik, *found[:2])
        return Cells(columns, theta, sums, shares, log_risk, *found[2:])

    def sample(self) -> PartialLikelihood | None:
        thinned = self.spells.take(slice(None, None, THINNING))
        events = np.count_nonzero(thinned.event)
        if events < max(_LEAST_EVENTS, _EVENTS_PER_COLUMN * self.block.rows.width):
            return None
        if np.count_nonzero(self.sweep.disjoint) * THINNING > events:  # strata would fall apart
            return None
        rows = np.arange(len(self.spells.time)) if self.rows is None else self.rows
        return PartialLikelihood(self.block, rows[::THINNING], thinned, self.efron)

    def _shares(
        self,
        columns: Columns,
        theta: Floats,
        emphasis: Floats | None = None,
        log_risk: Floats | None = None,
    ) -> Shares | None:
        """None if the sums cannot be made accurate at a reasonable cost."""
        for _ in range(_MOST_REPLANS):
            index, risk = self.runs.indices(columns.basis, columns.coefficients(theta))
            shares = Shares(self.sweep, index, risk, emphasis, log_risk)
            if not shares.imprecise.any():
                return shares
            if not self._plan(self.sweep.fresh | shares.imprecise):
                break
        return None

    def _deviations(self, columns: Columns, shares: Shares, marks: Array) -> tuple[Floats, ...]:
        """sum g d, sum h d d' and the risk set's mean after each of the sorted steps ``marks``."""
        width = len(columns.whitener)
        means = np.empty((len(marks), width))

        def sums(rows: Rows, at: slice) -> tuple[Floats, ...]:
            own = slice(*np.searchsorted(marks, [at.start, at.stop]))
            steps = shares.share[at], shares.slope[at], shares.curve[at]
            found = deviation_sums(
                rows, columns.basis, columns.early, *steps, marks[own] - at.start, means[own]
            )
            return *found, means[own]

        score, lower, mean = np.zeros(width), np.zeros((width, width)), None
        for slope, curve, stand_in, last, marked in self.runs.map(sums):
            # Each run began at a stand-in for the mean. Column 0 has that one's part in its sums.
            error = np.zeros(width) if mean is None else mean - stand_in
            error[0] = 0
            score += slope + slope[0] * error
            cross = np.outer(curve[:, 0] + curve[0, 0] / 2 * error, error)
            lower += curve + cross + cross.T
            marked += marked[:, :1] * error
            mean = last + last[0] * error
        return score, lower, means

    def _cells(
        self, columns: Columns, theta: Floats, every: bool, emphasis: Floats | None = None
    ) -> Cells | None:
        """With the log risk and the mean of ``every`` cell, or of none."""
        if emphasis is None and (cells := self._sparse_cells(columns, theta)):
            return cells
        log_risk = np.empty(len(self.sweep.ends)) if every else None
        shares = self._shares(columns, theta, emphasis, log_risk)
        if shares is None or not np.isfinite(shares.loglik):
            return None
        # The means are wanted at the cells' ends, and in tied cells just before the events too.
        tied = self.sweep.tied
        ends, own = (
            (self.sweep.ends, tied) if every else (self.sweep.ends[tied], np.arange(len(tied)))
        )
        before = own + np.arange(len(tied))
        marks = np.insert(ends, own, np.maximum(self.sweep.events[tied], 1)) - 1
        score, lower, means = self._deviations(columns, shares, marks)
        gaps = means[before + 1] - means[before]
        weights = shares.ties["own_lean"] * (1 if emphasis is None else emphasis[tied])
        sums = columns.working(shares.loglik, score, lower + (gaps.T * weights) @ gaps)
        if every and len(tied):
            means = np.delete(means, before, 0)
        return Cells(
            columns=columns,
            theta=theta,
            sums=sums,
            shares=shares,
            log_risk=log_risk,
            means=means,
            gaps=gaps,
        )

    def sums(self, columns: Columns, theta: Floats, emphasis: Floats | None = None) -> Sums:
        """The derivatives count each event time ``emphasis`` times."""
        # Where event times are few, their means cost nothing now and may save a pass at the end.
        every = len(self.sweep.ends) * _STEPS_PER_CELL <= len(self.sweep.rows)
        self._last = None
        cells = self._cells(columns, theta.copy(), every, emphasis)
        self._last = cells if every else None
        return cells.sums if cells else Sums.undefined(len(theta))

    def _cells_near(self, columns: Columns, theta: Floats) -> Cells:
        """Every cell, at the estimates or at the last point of the search for them."""
        last = self._last
        if (
            last is None
            or not np.array_equal(last.columns.whitener, columns.whitener)
            or np.abs(last.theta - theta).max() > _LAST_STEP
        ):
            last = self._last = self._cells(columns, theta, True)
        assert last is not None  # the search has been at this point
        return last

    def score_residuals(self, columns: Columns, theta: Floats) -> Floats:
        """Each spell's part in the score, with its weight."""
        if len(self.spells.time) * len(theta) > MAX_MEANS:
            raise InputError(
                "A robust covariance of a Cox model holds a score for each row and column, and "
                f"those may not exceed {MAX_MEANS:,}. Pass a factor of many levels as strata=."
            )
        cells = self._cells_near(columns, theta)
        means, gaps = columns.centred(cells.means), columns.finish(cells.gaps)
        scores, carried = np.zeros((len(self.spells.time), len(theta))), np.zeros(len(theta))
        for rows, first in reversed(list(zip(self.runs.parts, self.runs.edges, strict=False))):
            add_score_residuals(
                rows, columns.basis, columns.whitener, first, self.sweep, cells.shares, means, gaps,
                carried, scores,
            )  # fmt: skip
        return scores

    def hazards(self, columns: Columns, theta: Floats) -> Hazards:
        cells = self._cells_near(columns, theta)
        sweep, ties = self.sweep, cells.shares.ties
        means, gaps = columns.centred(cells.means), columns.finish(cells.gaps)
        jump, own_share = sweep.event_weight.copy(), np.ones(len(means))
        variance = 1 / jump
        jump[sweep.tied] = ties["hazard"]
        own_share[sweep.tied] = ties["own_hazard"] / ties["hazard"]
        variance[sweep.tied] = ties["variance"] / ties["hazard"] ** 2
        means[sweep.tied] -= (ties["lean"] / ties["hazard"])[:, None] * gaps
        weight, count = self.spells.weight, self.spells.freq
        if weight is not None:  # an event's variance goes with the square of its sampling weight
            squares = weight**2 if count is None else weight**2 / count
            variance *= sweep.event_sums(squares) / sweep.event_weight
        hazards = Hazards(
            spell=sweep.rows[sweep.events],
            log_jump=np.log(jump) - cells.log_risk - means @ (theta - cells.theta),
            own_share=own_share,
            variance=variance,
            mean=means,
        )
        return Hazards._make(values[::-1] for values in hazards)

    def _values(self, columns: Columns, direction: Floats) -> Floats:
        """Each spell's index along a direction, or 0 if it is never at risk."""
        values = np.zeros(len(self.spells.time))
        values[self.sweep.rows] = self.runs.contrasts(
            columns.basis, columns.coefficients(direction)
        )
        return values

    def certain_rows(self, columns: Columns, direction: Floats) -> Array:
        """The block's rows that share their value along a direction with no event's."""
        listed, spells = np.unique(self.sweep.rows), self.spells
        strata = np.zeros(len(listed)) if spells.stratum is None else spells.stratum[listed]
        levels = levels_within(strata, self._values(columns, direction)[listed])
        certain = listed[np.bincount(levels, spells.event[listed])[levels] == 0]
        return certain if self.rows is None else self.rows[certain]

    def margins(self, columns: Columns, direction: Floats) -> tuple[float, float]:
        """Along a direction: how far some row at risk lies below an event, and how far above.

        The likelihood is monotone in a direction along which none lies above.
        """
        sweep, spells = self.sweep, self.spells
        value = self._values(columns, direction)
        first, stop = spans(spells._replace(entry=0 * value) if spells.entry is None else spells)
        lowest = np.full(len(sweep.ends), np.inf)
        np.minimum.at(lowest, first[spells.event], value[spells.event])
        at_risk = first < stop
        first, stop, value = first[at_risk], stop[at_risk], value[at_risk]
        below = -_range_minima(-lowest, first, stop) - value
        return below.max(), (value - _range_minima(lowest, first, stop)).max()


def _range_minima(values: Floats, first: Array, stop: Array) -> Floats:
    """The least of each ``values[first:stop]``, from two runs of a length 2^p that cover it."""
    powers, least = np.frexp(stop - first)[1] - 1, np.empty(len(first))
    for power in range(powers.max() + 1):
        run, own = 1 << power, np.flatnonzero(powers == power)
        least[own] = np.minimum(values[first[own]], values[stop[own] - run])
        values = np.minimum(values[:-run], values[run:])
    return least
