"""Cox's sums for a design of mostly zeros, such as that of a factor with many levels.

A deviation from a risk set's mean has no zeros. So here the information is the rows' squares, each
times the events expected of it, less the squares of the means at the event times. Only the second
part is dense. The subtraction may lose digits, and then the deviations are summed after all.
"""

from typing import Any

import numpy as np

from .._kernels.passes.deviations import split_rows
from .._kernels.passes.risk_sets import Shares, discounted_sums
from .._kernels.tiles.scaling import Basis
from .._types import Array, Flags, Floats
from .runs import Runs
from .sweep import Sweep

# With fewer columns than this, or than so many per nonzero of a row, dense passes are as quick.
_LEAST_WIDTH, _COLUMNS_PER_ENTRY = 64, 6
# A table with a row for each event time or stratum may have this many values: 256 MB.
_MOST_VALUES = 2**25
# A difference of sums of squares is used if it is this share of them, and so has lost four digits.
_LEAST_SHARE = 1e-4


class SplitRows:
    """The rows of some runs in a basis, as a few dense columns and a sparse matrix of the rest."""

    def __init__(self, runs: Runs, basis: Basis) -> None:
        from scipy import sparse

        self.width = runs.parts[0].width - 1
        places, dense, entries = zip(
            *runs.map(lambda rows, _: split_rows(rows, basis)), strict=True
        )
        self.places, self.dense = places[0], np.concatenate(dense)
        parts = [sparse.csr_array(own, (len(own[2]) - 1, self.width)) for own in entries]
        self.sparse: Any = sparse.vstack(parts, "csr")

    @property
    def pays(self) -> bool:
        entries = len(self.places) + self.sparse.nnz / len(self.dense)
        return entries * _COLUMNS_PER_ENTRY <= self.width

    def times(self, coefficients: Floats) -> Floats:
        return self.dense @ coefficients[self.places] + self.sparse @ coefficients

    def group_sums(self, weights: Floats, edges: Array) -> Floats:
        """The weighted sums of the rows from each edge to the next."""
        from scipy.sparse import csr_array

        groups = csr_array(
            (weights, np.arange(len(weights)), edges), (len(edges) - 1, len(weights))
        )
        sums = (groups @ self.sparse).toarray()
        sums[:, self.places] = groups @ self.dense
        return sums

    def squares(self, weights: Floats) -> Floats:
        """The sum of weight x x'."""
        weighted, dense = self.sparse.copy(), self.dense * weights[:, None]
        weighted.data *= np.repeat(weights, np.diff(weighted.indptr))
        total, cross = (weighted.T @ self.sparse).toarray(), self.sparse.T @ dense
        cross[self.places] = self.dense.T @ dense
        total[:, self.places], total[self.places] = cross, cross.T
        return total

    def within_triangle(self, starts: Array) -> Floats | None:
        """As that of ``Runs``, or None unless the columns clearly have full rank within groups."""
        ones, edges = np.ones(len(self.dense)), np.r_[starts, len(self.dense)]
        if len(starts) * self.width > _MOST_VALUES:
            return None
        squares, sums = self.squares(ones), self.group_sums(ones, edges)
        try:
            root = np.linalg.cholesky((squares - (sums.T / sums[:, 0]) @ sums)[1:, 1:]).T
        except np.linalg.LinAlgError:
            return None
        if not (np.diag(root) ** 2 > _LEAST_SHARE * np.diag(squares)[1:]).all():
            return None
        triangle = np.pad(root, 1)
        triangle[0, 0] = np.sqrt(len(ones))
        return triangle[None]


def split_if_quicker(runs: Runs, basis: Basis, cells: int) -> SplitRows | None:
    first = runs.parts[0]
    if not first.compact or first.width < _LEAST_WIDTH or 2 * cells * first.width > _MOST_VALUES:
        return None
    rows = SplitRows(runs, basis)
    return rows if rows.pays else None


def sparse_sums(
    rows: SplitRows, sweep: Sweep, shares: Shares, index: Floats, log_risk: Floats, used: Flags
) -> tuple[Floats, Floats, Floats, Floats] | None:
    """The score, the information, each cell's mean and each tied one's less its survivors'.

    None if a ``used`` column has lost too many digits.
    """
    ties, tied = shares.ties, sweep.tied
    edges = np.r_[0, np.column_stack([sweep.events, sweep.ends]).ravel()]
    sizes = np.diff(edges)  # of each cell's other steps, and of its events
    risk = sweep.weight * np.exp(index - np.repeat(log_risk, sizes[::2] + sizes[1::2]))
    carried = np.exp(np.where(sweep.fresh, -np.inf, np.r_[0, -np.diff(log_risk)]))
    parts = rows.group_sums(risk, edges)
    means = discounted_sums(carried, parts[::2] + parts[1::2])
    rho = np.where(ties["rho"] > 0, ties["rho"], np.inf)[:, None]
    gaps = (parts[1::2][tied] - parts[1::2][tied, :1] * means[tied]) / rho

    hazard = sweep.event_weight.copy()
    hazard[tied] = ties["hazard"]
    to_come = discounted_sums(np.r_[0, carried[:0:-1]], hazard[::-1])[::-1]
    exposure = np.column_stack([to_come, to_come])
    exposure[tied, 1] -= ties["hazard"] - ties["own_hazard"]
    expected = risk * np.repeat(exposure.ravel(), sizes)
    observed = sweep.weight * np.repeat(np.arange(len(sizes)) % 2, sizes)
    [score] = rows.group_sums(observed - expected, edges[[0, -1]])

    squares, weighted = rows.squares(expected), means * np.sqrt(sweep.event_weight)[:, None]
    lean = ties["rho"] * (ties["lean"] - ties["own_lean"])
    efron = gaps.T @ (ties["pull"][:, None] * means[tied] - lean[:, None] / 2 * gaps)
    information = squares - weighted.T @ weighted + efron + efron.T
    if not (np.diag(information) >= _LEAST_SHARE * np.diag(squares))[used].all():
        return None
    return score, information, means, gaps
