"""How rows link the levels of absorbed factors: all that does not depend on the rows' weights."""

from collections.abc import Callable, Sequence
from copy import copy
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._kernels.passes.graph import grouped_order, links, parents, take
from ..._kernels.tiles.dummies import MAX_SLOPES, Dummies
from ..._types import Array, Flags, Floats
from ...data.threads import map_merge
from ...errors import InputError
from .factors import ROWS_PER_TASK, AbsorbedFactor, Sample, slope_basis, threads_for

Term = tuple[Array, Floats | None, int]  # codes, multipliers and the first column: see Dummies

MAX_ROWS = 2**31 - 1  # rows are numbered in 32 bits
# Each task sums into a table of its own. With this many rows a level, merging those costs little.
_ROWS_PER_LEVEL = 16
_MOST_TASKS = 16


class Link(NamedTuple):
    """The connected components of a factor with its ``partner``, by level of each."""

    partner: int
    own: Array
    partners: Array


def task_edges(rows: int, levels: int) -> list[int]:
    """Ranges of rows that are summed into tables apart. The thread count has no part in them."""
    count = 1
    if rows >= max(2 * ROWS_PER_TASK, 2 * levels):
        pairs = rows // (2 * max(2 * ROWS_PER_TASK, _ROWS_PER_LEVEL * levels))
        count = min(2 * max(pairs, 1), _MOST_TASKS)
    return [rows * i // count for i in range(count + 1)]


def over_ranges[T](
    task: Callable[[int, int], T],
    edges: Sequence[int],
    threads: int | None,
    merge: Callable[[T, T], T] = lambda first, _: first,
) -> T:
    if len(edges) == 2:
        return task(edges[0], edges[1])
    return map_merge(lambda i: task(edges[i], edges[i + 1]), len(edges) - 1, merge, threads)


def _terms(codes: Array, slopes: Sequence[Floats], size: int, first: int) -> list[Term]:
    return [(codes, by, first + j * size) for j, by in enumerate([None, *slopes])]


def intercept_dummies(factors: Sequence[AbsorbedFactor]) -> Dummies:
    """The dummies of the factors' intercepts, one factor after another."""
    firsts = np.cumsum([0, *(each.size for each in factors)]).tolist()
    terms: list[Term] = [(each.codes, None, at) for each, at in zip(factors, firsts, strict=False)]
    return Dummies(terms, firsts[-1])


class Graph:
    """Absorbed factors on a sample's ``live`` rows.

    The dummies D have a column for each level's intercept and for each of its slopes. A factor
    whose levels are unions of another's adds nothing, and has no columns. Of the ``active``
    factors, the first is the main one, which has most columns and is eliminated exactly; the
    ``grouped`` rows are the live ones in the order of its levels.
    """

    def __init__(
        self, factors: Sequence[AbsorbedFactor], sample: Sample, threads: int | None = None
    ) -> None:
        live = sample.live
        if len(live) > MAX_ROWS:
            raise InputError(f"Effects can be absorbed on at most {MAX_ROWS:,} rows.")
        if any(len(each.slopes) > MAX_SLOPES for each in factors):
            raise InputError(f"An absorbed factor can have at most {MAX_SLOPES} varying slopes.")
        self.factors, self.live, self.counts = factors, live, sample.counts
        self.threads = threads_for(len(live), threads)
        self.levels = [int(np.count_nonzero(count)) for count in self.counts]
        self.bases = [slope_basis(each, live) if each.slopes else None for each in factors]
        self.links: dict[int, Link] = {}
        self.active = self._without_nested()
        self.main, *self.others = self.active
        widths = [factors[f].size * (1 + len(factors[f].slopes)) for f in self.active]
        cuts = np.cumsum([0, *widths]).tolist()
        self.columns = {
            f: slice(*ends) for f, ends in zip(self.active, pairwise(cuts), strict=True)
        }
        self.main_size, self.size = cuts[1], cuts[-1]
        self.terms = [
            term
            for f in self.active
            for term in _terms(
                factors[f].codes, self._slopes(f), factors[f].size, self.columns[f].start
            )
        ]
        self.dummies = Dummies(self.terms, self.size)
        self.sloped = len(self.terms) > len(self.active)
        self.solved = np.ones(self.size - self.main_size, bool)
        if self.others:
            self._group_rows()

    def for_each[T](self, task: Callable[..., T], items: Sequence[object]) -> list[T]:
        return map_merge(lambda i: [task(items[i])], len(items), list.__add__, self.threads)

    def _slopes(self, f: int) -> list[Floats]:
        basis = self.bases[f]
        return basis.columns if basis else []

    def holding(self, columns: Array) -> Graph:
        """The same graph, in which these of the other factors' effects stay at zero."""
        graph = copy(self)
        graph.solved = self.solved & ~np.isin(np.arange(len(self.solved)), columns)
        return graph

    def parents_in(self, f: int, codes: Array) -> Array | None:
        """The one code that each level of factor f has, or None if it is not nested in them."""
        if codes is self.factors[f].codes:
            return np.arange(self.factors[f].size, dtype=np.int32)
        return parents(self.factors[f].codes, self.factors[f].size, codes, self.live)

    def _without_nested(self) -> list[int]:
        """The factors that no finer one spans, most columns first. The rest get their links."""
        widths = [
            n * (1 + len(each.slopes)) for n, each in zip(self.levels, self.factors, strict=True)
        ]
        active: list[int] = []
        for f in sorted(range(len(widths)), key=lambda f: (-widths[f], not self.bases[f])):
            coarse = self.factors[f]
            for fine in () if coarse.slopes else active:
                if (parent := self.parents_in(fine, coarse.codes)) is not None:
                    self.links[f] = Link(fine, np.arange(coarse.size), np.maximum(parent, 0))
                    break
            else:
                active.append(f)
        return active

    def rearranged(self, table: Floats) -> Floats:
        """A table over ``intercept_dummies`` as one over this graph's, which has no slopes."""
        if self.active == list(range(len(self.factors))):
            return table
        parts = np.split(table, np.cumsum([each.size for each in self.factors])[:-1])
        return np.concatenate([parts[f] for f in self.active])

    def grouped(self, values: Array) -> Array:
        """The live rows' values, by level of the main factor."""
        order = self.order
        if order is None:
            return values
        out = np.empty(len(order), values.dtype)
        edges = task_edges(len(order), 0)
        over_ranges(lambda low, high: take(values, order, out, low, high), edges, self.threads)
        return out

    def _group_rows(self) -> None:
        main = self.factors[self.main]
        self.starts = np.concatenate([[0], np.cumsum(self.counts[self.main], dtype=np.int64)])
        self.order = grouped_order(main.codes, self.starts, self.live)
        self.grouped_codes = [self.grouped(self.factors[f].codes) for f in self.others]
        slopes = {f: [self.grouped(by) for by in self._slopes(f)] for f in self.active}
        self.main_terms = _terms(main.codes, slopes[self.main], main.size, 0)
        self.other_terms = [
            term
            for f, codes in zip(self.others, self.grouped_codes, strict=True)
            for term in _terms(
                codes, slopes[f], self.factors[f].size, self.columns[f].start - self.main_size
            )
        ]
        # A group whose rows all have the same dummies is absorbed whole by its own intercept.
        varies = any(slopes[f] for f in self.others)
        moving = self.for_each(self._link, range(len(self.others)))
        self.moving = self.counts[self.main] > 1 if varies else np.logical_or.reduce(moving)
        edges = task_edges(int(self.starts[-1]), self.size - self.main_size)
        self.group_edges = [*np.searchsorted(self.starts, edges[:-1]).tolist(), main.size]

    def _link(self, other: int) -> Flags:
        """Record another factor's components with the main one. Returns the groups that move."""
        f, codes = self.others[other], self.grouped_codes[other]
        moving, roots = links(self.starts, codes, self.factors[f].size, self.levels[f])
        self.links[f] = Link(self.main, roots, roots[self.first_in_groups(codes)])
        return moving

    def first_in_groups(self, grouped: Array) -> Array:
        """Each group's first value. A group with no rows gets some other's."""
        return grouped.take(self.starts[:-1], mode="clip")
