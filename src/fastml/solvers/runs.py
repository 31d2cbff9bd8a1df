"""A copy of some rows in a new order, cut into runs that threads can take one at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np

from .._kernels.linalg.triangle import stack
from .._kernels.passes.deviations import difference_triangle, fill_indices
from .._kernels.tiles.rows import Rows
from .._kernels.tiles.scaling import Basis
from .._types import Array, Floats
from ..data.block import Block
from ..data.threads import map_merge

_SAME = 1e-5  # ten times the overlap that a monotone direction may have by error


class Sums(NamedTuple):
    """A log-likelihood with its score and information, for one problem."""

    loglik: float
    score: Floats
    information: Floats

    @classmethod
    def undefined(cls, size: int) -> Sums:
        return cls(np.nan, np.full(size, np.nan), np.full((size, size), np.nan))


class Columns(NamedTuple):
    """The working columns, which are the tile in ``basis`` times ``whitener``.

    Tiles are whitened before their products are taken only if they are ``ill_conditioned``.
    Otherwise the sums are whitened, which costs nothing per row.
    """

    basis: Basis
    whitener: Floats
    ill_conditioned: bool

    @property
    def early(self) -> Floats | None:
        return self.whitener if self.ill_conditioned else None

    def coefficients(self, theta: Floats) -> Floats:
        """Those of the tile's columns."""
        return self.whitener @ theta

    def finish(self, rows: Floats) -> Floats:
        """A pass's rows in the working columns. The constant's slot becomes 0."""
        late = np.eye(len(self.whitener)) if self.ill_conditioned else self.whitener.copy()
        late[0] = 0
        return rows @ late

    def centred(self, rows: Floats) -> Floats:
        """The same for rows that are not differences, and so are moved by the centring."""
        found = self.finish(rows)
        if not self.ill_conditioned:
            found[:, 1:] += self.whitener[0, 1:]
        return found

    def working(self, loglik: float, score: Floats, lower: Floats) -> Sums:
        """From a pass's sums, with only the lower triangle of the information."""
        information = np.tril(lower) + np.tril(lower, -1).T
        return Sums(loglik, self.finish(score), self.finish(self.finish(information).T))


def levels_within(groups: Array, values: Floats) -> Array:
    """Codes for the rows of one group that have one value, up to the error of a search."""
    order = np.lexsort((values, groups))
    new = (np.diff(groups[order]) != 0) | (np.diff(values[order]) > _SAME * np.ptp(values))
    codes = np.empty(len(order), np.int64)
    codes[order] = np.r_[0, np.cumsum(new)]
    return codes


class Runs(NamedTuple):
    """Run i holds the regressors and the offset of the rows from ``edges[i]`` to the next edge."""

    parts: Sequence[Rows]
    edges: Sequence[int]
    threads: int | None

    def map[T](self, task: Callable[[Rows, slice], T]) -> list[T]:
        """``task(rows, their positions)`` for each run."""
        return _each(lambda i: task(self.parts[i], self.positions(i)), self.edges, self.threads)

    def positions(self, run: int) -> slice:
        return slice(self.edges[run], self.edges[run + 1])

    def indices(self, basis: Basis, coefficients: Floats) -> Floats:
        """Each row's index for these coefficients of the tile's columns, and its exponential."""
        index, risk = both = np.empty((2, self.edges[-1]))
        self.map(lambda rows, at: fill_indices(rows, basis, coefficients, index[at], risk[at]))
        return both

    def contrasts(self, basis: Basis, direction: Floats) -> Floats:
        """Each row's index without its offset."""
        index = self.indices(basis, direction)[0]
        return index - self.indices(basis, np.zeros_like(direction))[0]

    def within_triangle(self, basis: Basis, starts: Array) -> Floats:
        """A triangle, as of [1, X, 0], for what varies within the groups that begin at ``starts``.

        It is that of differences between rows of a group, in which what is constant is exactly 0.
        """

        def triangle(run: int) -> Floats:
            first, last = self.edges[run : run + 2]
            own = starts[slice(*np.searchsorted(starts, [first, last]))] - first
            before = self.parts[run - 1] if run else None
            return difference_triangle(self.parts[run], basis, own, before)[None]

        total = map_merge(triangle, len(self.parts), stack, self.threads)
        # A difference of two rows has twice the variance of one.
        total[0, 0, 0] = np.sqrt(2 * max(self.edges[-1] - len(starts), 1))
        return total


def _each[T](task: Callable[[int], T], edges: Sequence[int], threads: int | None) -> list[T]:
    return map_merge(lambda i: [task(i)], len(edges) - 1, add, threads)


def lay_out(block: Block, rows: Array, edges: Sequence[int]) -> Runs:
    """Copy complete rows of a single problem. Factors stay codes."""
    offset = {name: values for name, values in block.fields.items() if name == "offset"}
    bare = replace(block, fields=offset, clusters=(), order=rows)

    def copy(run: int) -> Rows:
        first, last = edges[run : run + 2]
        part = replace(bare, length=last - first, bounds=np.array([first, last])).gathered()[0].rows
        part.finite = True
        return part

    return Runs(_each(copy, edges, block.threads), edges, block.threads)
