"""The order in which rows join and leave the risk sets of a Cox model, going back in time."""

from typing import NamedTuple

import numpy as np

from .._kernels.passes.risk_sets import find_cells
from .._kernels.tiles.codes import sort_by
from .._types import Array, Flags, Floats

# The sweep starts afresh where the risk set has shrunk to this share of its largest size. Listing
# so few rows again costs little, and keeps the subtraction of the others from losing digits.
_SHRUNK = 1 / 64


class Spells(NamedTuple):
    """Rows that are at risk in (entry, time]. ``weight`` includes the frequency ``freq``."""

    time: Floats
    event: Flags
    entry: Floats | None = None
    stratum: Array | None = None
    weight: Floats | None = None
    freq: Floats | None = None

    def take(self, rows: Array | slice) -> Spells:
        return Spells._make(None if values is None else values[rows] for values in self)


class Sweep(NamedTuple):
    """Steps, and the cells that group them: one for each event time of each stratum, last first.

    At step s the spell ``rows[s]`` joins the risk set, or leaves it if its ``weight`` is negative.
    Cell c's steps end before ``ends[c]``, and those from ``events[c]`` on are its events. Efron's
    method gives it ``terms[c]`` terms, and ``tied`` lists the cells with several. The set is
    emptied before a ``fresh`` cell. Before a ``disjoint`` one, no spell is listed again either.
    """

    rows: Array
    weight: Floats
    events: Array
    ends: Array
    event_weight: Floats
    terms: Floats
    tied: Array
    fresh: Flags
    disjoint: Flags

    @property
    def starts(self) -> Array:
        return np.r_[0, self.ends[:-1]]

    def event_sums(self, values: Floats | None) -> Floats:
        """For each cell, the sum over its events of the spells' values, which by default are 1."""
        return _event_sums(self.rows, self.events, self.ends, values)


def _event_sums(rows: Array, events: Array, ends: Array, values: Floats | None) -> Floats:
    if values is None:
        return (ends - events).astype(float)
    limits = np.column_stack([events, ends]).ravel()[:-1]
    return np.add.reduceat(values[rows], limits)[::2].copy()


def _sorted(keys: Array) -> tuple[Array, Array]:
    """A stable order of integers, and the integers in it.

    Sorting is several times faster than an argsort, so the positions replace the keys' low bits,
    but for the lowest. Few keys are then out of place, which is the quick case of a stable sort.
    """
    bits = len(keys).bit_length()
    order = (keys >> (bits + 1)) << 1
    order |= keys & 1
    order <<= bits
    order |= np.arange(len(keys))
    order.sort()
    order &= (1 << bits) - 1
    keys = keys.take(order)
    if (keys[1:] < keys[:-1]).any():
        mend = np.argsort(keys, kind="stable")
        return order.take(mend), keys.take(mend)
    return order, keys


def _moves(spells: Spells) -> tuple[Array, Array, Array, Array, Flags]:
    """The exits and then the entries in the sweep's order, its cells, and each stratum's first."""
    times = spells.time if spells.entry is None else np.r_[spells.time, spells.entry]
    # Doubles that are not negative have the order of their bits, of which the sign's is spare.
    keys = (1 << 62) - 1 - np.abs(times).view(np.int64)
    keys <<= 1
    keys[: len(spells.event)] |= spells.event
    order, keys = _sorted(keys)
    strata = spells.stratum
    if strata is not None:
        # Last first, so that the cells are in the natural order when they are read backwards.
        strata = (strata.max() - strata).astype(np.int32).take(order, mode="wrap")
        within, bounds = sort_by(strata, int(strata.max()) + 1)
        strata = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
        order, keys = order.take(within), keys.take(within)
    starts, events, ends = find_cells(keys, strata)
    first = np.zeros(len(ends), bool)
    first[0] = True
    if strata is not None:
        first[1:] = np.diff(strata[events]) != 0
    return order, starts, events, ends, first


def consecutive(starts: Array, lengths: Array) -> Array:
    """Ranges of integers, one after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)


def _fresh_cells(first: Array, stop: Array, cells: int) -> tuple[Flags, Flags]:
    """Where to start afresh, and where no spell is carried over, for spells in [first, stop)."""
    joining, leaving = (np.bincount(each, minlength=cells + 1)[:cells] for each in (first, stop))
    carried = np.cumsum(joining - leaving) - joining
    disjoint = carried == 0
    # Later stretches are lifted above earlier ones, so that one running maximum serves them all.
    lift = np.cumsum(disjoint) * (len(first) + 1)
    largest = np.maximum.accumulate(carried + joining + lift) - lift
    shrinkings = np.floor(np.log((carried + joining) / largest) / np.log(_SHRUNK))
    shrunk = np.diff(shrinkings, prepend=0) > 0
    return (carried <= leaving) | shrunk, disjoint


def spans(spells: Spells) -> tuple[Array, Array]:
    """The first cell at which each spell is at risk, and the next at which it is not."""
    order, _, _, ends, _ = _moves(spells)
    cell = np.empty(len(order), np.int64)
    cell[order] = np.repeat(np.arange(len(ends) + 1), np.diff(ends, prepend=0, append=len(order)))
    return cell[: len(spells.time)], cell[len(spells.time) :]


def _with_entry(spells: Spells, restarts: Flags | None) -> tuple[Array, ...]:
    first, stop = spans(spells)
    rows, cells = np.flatnonzero(first < stop), int(stop.max())
    first, stop = first[rows], stop[rows]
    fresh, disjoint = _fresh_cells(first, stop, cells)
    if restarts is not None:
        fresh |= restarts
    # A spell is cut into one piece for each stretch between fresh starts that it reaches into.
    stretch, edges = np.cumsum(fresh) - 1, np.r_[np.flatnonzero(fresh), cells]
    pieces = stretch[stop - 1] - stretch[first] + 1
    within = consecutive(stretch[first], pieces)
    rows, first, stop = (np.repeat(each, pieces) for each in (rows, first, stop))
    joins, leaves = np.maximum(first, edges[within]), stop < edges[within + 1]
    ended = spells.event[rows] & (joins == first)
    # Within a cell, survivors join, then others leave, and then the events join.
    turn = np.r_[3 * joins + 2 * ended, 3 * stop[leaves] + 1].astype(np.int32)
    order, bounds = sort_by(turn, 3 * cells)
    sign = np.where(order < len(rows), 1.0, -1.0)
    rows = np.r_[rows, rows[leaves]].take(order)
    return rows, sign, bounds[2::3].copy(), bounds[3::3].copy(), fresh, disjoint


def _without_entry(spells: Spells) -> tuple[Array, ...]:
    order, starts, events, ends, first = _moves(spells)
    # Spells that were censored before their stratum's first event are never at risk.
    skipped = np.cumsum(starts - np.r_[0, ends[:-1]])
    rows = order[consecutive(starts, ends - starts)] if skipped[-1] else order[: ends[-1]]
    return rows, np.ones(len(rows)), events - skipped, ends - skipped, first, first


def plan_sweep(spells: Spells, efron: bool, restarts: Flags | None = None) -> Sweep:
    """The sweep of spells with at least one event. It also starts afresh at ``restarts``."""
    rows, sign, events, ends, fresh, disjoint = (
        _without_entry(spells) if spells.entry is None else _with_entry(spells, restarts)
    )
    terms = _event_sums(rows, events, ends, spells.freq) if efron else np.ones(len(ends))
    return Sweep(
        rows=rows,
        weight=sign if spells.weight is None else sign * spells.weight.take(rows),
        events=events,
        ends=ends,
        event_weight=_event_sums(rows, events, ends, spells.weight),
        terms=terms,
        tied=np.flatnonzero(terms > 1),
        fresh=fresh,
        disjoint=disjoint,
    )
