"""The conditional logit likelihood for one problem. _kernels/passes/conditional.pyx derives it."""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from .._kernels.passes.conditional import conditional_sums
from .._kernels.tiles.codes import sort_by
from .._kernels.tiles.rows import Rows
from .._kernels.tiles.scaling import Basis
from .._types import Array, Flags, Floats
from ..data.block import Block, block_edges
from ..errors import InputError
from .runs import Columns, Sums, lay_out, levels_within

# A stratum with m ones and z zeros has m z states, which take 16 bytes each on every thread.
MAX_STATES = 25_000_000


class Strata(NamedTuple):
    """Rows in the order of their strata, and each stratum's numbers of rows and of ones."""

    rows: Array
    sizes: Array
    successes: Array

    @property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes


def check_states(ones: Array, zeros: Array) -> None:
    if (ones * zeros > MAX_STATES).any():
        largest = (ones * zeros).argmax()
        raise InputError(
            f"A stratum has {ones[largest]:,.0f} ones and {zeros[largest]:,.0f} zeros, and the "
            f"limit on their product is {MAX_STATES:,}. In strata so large, fastml.logit with "
            "absorbed effects gives all but the same estimates."
        )


def group_rows(codes: Array, outcomes: Flags, count: Floats | None, informative: bool) -> Strata:
    """The strata of the rows whose code is not negative, each row ``count`` times.

    With ``informative``, only strata with both outcomes are kept.
    """
    known = codes >= 0
    ones, zeros = (
        np.bincount(codes[own], None if count is None else count[own], codes.max(initial=0) + 1)
        for own in (known & outcomes, known & ~outcomes)
    )
    check_states(ones, zeros)
    kept = ones * zeros > 0 if informative else ones + zeros > 0
    codes = np.where(np.append(kept, False)[codes], codes, -1).astype(np.int32)
    rows = sort_by(codes, len(kept))[0]
    return Strata(
        rows=rows if count is None else np.repeat(rows, count[rows].astype(np.int64)),
        sizes=(ones + zeros)[kept].astype(np.int64),
        successes=ones[kept].astype(np.int64),
    )


class ConditionalLikelihood:
    """``rows`` says which of the block's rows the strata and ``outcomes`` count, if not all.
    ``weights`` has one for each stratum."""

    def __init__(
        self, block: Block, rows: Array | None, strata: Strata, outcomes: Flags, weights: Floats
    ) -> None:
        self.strata, self.weights, self.outcomes = strata, weights, outcomes[strata.rows]
        self.block_rows = strata.rows if rows is None else rows[strata.rows]
        self.starts = strata.starts
        # Runs hold whole strata, and about equal numbers of states.
        work = np.r_[0, np.cumsum(strata.successes * (strata.sizes - strata.successes))]
        first = np.unique(np.searchsorted(work, block_edges(int(work[-1]), block.rows.width)))
        edges = np.r_[self.starts, len(strata.rows)][first].tolist()
        self.runs = lay_out(block, self.block_rows, edges)

    @property
    def events(self) -> float:
        """The total weight of the rarer outcome of each stratum."""
        sizes, successes = self.strata.sizes, self.strata.successes
        return float((self.weights * np.minimum(successes, sizes - successes)).sum())

    @property
    def digest(self) -> int:
        return crc32(self.strata.rows.data, crc32(self.strata.sizes.data))

    def sample(self) -> None:
        return None

    def within_triangle(self, basis: Basis) -> Floats:
        """That of what varies within strata, which is all that this likelihood sees."""
        return self.runs.within_triangle(basis, self.starts)

    def sums(self, columns: Columns, theta: Floats, scores: Floats | None = None) -> Sums:
        index, risk = self.runs.indices(columns.basis, columns.coefficients(theta))

        def run(rows: Rows, at: slice) -> tuple[float, Floats, Floats]:
            own = slice(*np.searchsorted(self.starts, [at.start, at.stop]))
            return conditional_sums(
                rows, columns.basis, columns.early, index[at], risk[at], self.outcomes[at],
                self.strata.sizes[own], self.strata.successes[own], self.weights[own],
                None if scores is None else scores[own],
            )  # fmt: skip

        parts = zip(*self.runs.map(run), strict=True)
        loglik, score, lower = (np.sum(each, 0) for each in parts)
        return columns.working(loglik, score, lower)

    def scores(self, columns: Columns, theta: Floats) -> Floats:
        """Each stratum's weighted score."""
        scores = np.empty((len(self.starts), len(theta)))
        self.sums(columns, theta, scores)
        return columns.finish(scores)

    def margins(self, columns: Columns, direction: Floats) -> tuple[float, float]:
        """Along a direction: how far some 0 lies below a 1 of its stratum, and how far above."""
        value = self.runs.contrasts(columns.basis, columns.coefficients(direction))

        def lead(first: Flags) -> float:
            highest = np.maximum.reduceat(np.where(first, value, -np.inf), self.starts)
            lowest = np.minimum.reduceat(np.where(first, np.inf, value), self.starts)
            return float((highest - lowest).max())

        return lead(self.outcomes), lead(~self.outcomes)

    def certain_rows(self, columns: Columns, direction: Floats) -> Array:
        """The block's rows that share their value along a direction with no other outcome."""
        value = self.runs.contrasts(columns.basis, columns.coefficients(direction))
        levels = levels_within(np.repeat(self.starts, self.strata.sizes), value)
        ones = np.bincount(levels, self.outcomes)
        return self.block_rows[((ones == 0) | (ones == np.bincount(levels)))[levels]]
