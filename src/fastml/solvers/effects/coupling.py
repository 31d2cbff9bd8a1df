"""The system S x = b that links absorbed factors once the main one is eliminated.

S = D'W (I - P) D, for the other factors' dummies D and the projection P on the main one's. With
two factors it is the Laplacian of the graph in which movers link firms. It is singular, and
conjugate gradients find one of its solutions.
"""

from collections.abc import Callable
from operator import iadd
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._kernels.passes.groups import Groups
from ..._kernels.passes.levels import add_scaled, lane_dots, scale_levels
from ..._kernels.tiles.dummies import Dummies, new_table
from ..._types import Array, Flags, Floats
from ...errors import ConvergenceError
from .graph import Graph, Term, over_ranges

MAX_ITERATIONS = 20_000
# Rounding in the sums leaves a residual of about this relative size, which no x can remove.
_ROUNDING = 1e-13
# A well-connected graph converges in the first number of iterations. Others get the true diagonal
# of S after the second. If as many more then shrink the squared residual by less than the third,
# over a hundred would be needed: the graph is thin, and so may factorise cheaply.
_QUICK, _REVIEW, _SLOW = 8, 12, 1e-2
_MOST_CAUTION = 1e3  # by which slow progress tightens the tolerance
# What a fresh factor leaves after this many iterations hangs on rows of almost no weight. A Newton
# step, whose tolerance is looser than the second figure, can do without it.
_ENOUGH, _LOOSE = 60, 1e-6
_MOST_FLOPS_A_ROW = 2000  # for the factor: about the cost of 200 iterations
_LEAST_ROWS = 10**6  # fewer get the budget of so many, which is still little time
_SAMPLED = 100  # rows of S that tell how dense it is
_RIDGE = 1e-9  # times the masses: makes S definite, and is far above its rounding
# A level linked to this many others, and to 20 times the median, is a hub, as a year is.
_HUB_LINKS, _HUB_RATIO = 200, 20


class Preconditioner(NamedTuple):
    """An approximate inverse of S. A sparse factor stays a good one as the weights change."""

    kind: Literal["mass", "diagonal", "factor", "too dense"]
    apply: Callable[[Floats], Floats]


def sparse_dummies(terms: list[Term], size: int, rows: Array | slice = slice(None)) -> Any:
    from scipy.sparse import csr_array

    columns = np.column_stack([codes[rows] + np.int32(first) for codes, _, first in terms])
    values = np.ones(columns.shape)
    for j, (_, by, _) in enumerate(terms):
        if by is not None:
            values[:, j] = by[rows]
    starts = np.arange(len(columns) + 1) * len(terms)
    return csr_array((values.ravel(), columns.ravel(), starts), (len(columns), size))


def _reciprocal(diagonal: Floats, usable: Flags) -> Callable[[Floats], Floats]:
    scales = 1 / np.where(usable, diagonal, np.inf)
    return lambda residual: scale_levels(residual, scales)


class Coupling:
    """S under one set of weights, which are those of the graph's grouped rows or None for ones.

    ``inverse`` has each group's inverse of U'WU, for the main factor's terms U. ``masses`` is the
    diagonal of D'WD, and x is held at zero where it is zero.
    """

    def __init__(
        self, graph: Graph, weights: Floats | None, inverse: Floats, masses: Floats
    ) -> None:
        self.graph, self.weights, self.inverse, self.masses = graph, weights, inverse, masses
        main = Dummies(graph.main_terms, graph.main_size)
        others = Dummies(graph.other_terms, len(masses))
        self.groups = Groups(graph.starts, graph.moving, main, others, weights, inverse)
        self.settled = True
        self.preconditioner = Preconditioner("mass", _reciprocal(masses, masses > 0))

    def _sum(self, kernel: Callable[[Floats, int, int], Floats], table: Floats) -> Floats:
        graph = self.graph
        return over_ranges(
            lambda *ends: kernel(table, *ends), graph.group_edges, graph.threads, iadd
        )

    def times(self, x: Floats) -> Floats:
        return self._sum(self.groups.couple, x)

    def spill(self, main_sums: Floats) -> Floats:
        """D'W P z, from the main factor's sums of z."""
        return self._sum(self.groups.spill, main_sums)

    def substitute(self, main_sums: Floats, x: Floats, out: Floats) -> None:
        """Fill in the main effects that go with the others' x."""
        graph, kernel = self.graph, self.groups.substitute
        over_ranges(
            lambda *ends: kernel(main_sums, x, out, *ends), graph.group_edges, graph.threads
        )

    def parts(self, groups: Flags) -> tuple[Any, Any, Any]:
        """Sparse D, U'WD and inv(U'WU), over the rows of some groups."""
        from scipy.sparse import bsr_array

        graph, terms = self.graph, self.inverse.shape[1]
        counts = graph.counts[graph.main]
        rows = (
            slice(None) if groups[counts > 0].all() else np.flatnonzero(np.repeat(groups, counts))
        )
        others = sparse_dummies(graph.other_terms, len(self.masses), rows)
        level = np.repeat(np.arange(len(counts), dtype=np.int32) * terms, counts)
        by_level: list[Term] = [(level, by, j) for j, (_, by, _) in enumerate(graph.main_terms)]
        main = sparse_dummies(by_level, graph.main_size, rows)
        diagonal = np.arange(len(counts) + 1)
        inverse = bsr_array((self.inverse, diagonal[:-1], diagonal), (graph.main_size,) * 2).tocsr()
        return others, main, inverse

    def matrix(self, most_flops: float = np.inf) -> Any:
        """S as a sparse matrix, or None if some of its rows show that a factor takes more flops."""
        moving = self.graph.moving
        others, main, inverse = self.parts(moving)
        weighted = others
        if self.weights is not None:
            weights = self.weights[np.repeat(moving, self.graph.counts[self.graph.main])]
            weighted = others.copy()
            weighted.data *= np.repeat(weights, len(self.graph.other_terms))
        cross = main.T.tocsr() @ weighted
        across = cross.T.tocsr()
        degree = np.median(np.diff((across[:: len(self.masses) // _SAMPLED + 1] @ cross).indptr))
        if len(self.masses) * degree**2 > most_flops:
            return None
        return others.T.tocsr() @ weighted - across @ (inverse @ cross)

    def _by_diagonal(self, kind: Literal["diagonal", "too dense"]) -> Preconditioner:
        diagonal = self.groups.diagonal()
        usable = (diagonal > _ROUNDING * self.masses) & (self.masses > 0)
        return Preconditioner(kind, _reciprocal(diagonal, usable))

    def _by_factor(self) -> Preconditioner:
        """A sparse triangular factor of S, if that is cheap."""
        from scipy.sparse import diags_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee
        from scipy.sparse.linalg import splu

        graph, size = self.graph, len(self.masses)
        budget = _MOST_FLOPS_A_ROW * max(graph.starts[-1], _LEAST_ROWS)
        entries = graph.counts[graph.main][graph.moving] * float(len(graph.other_terms))
        buildable = (np.minimum(entries, size) ** 2).sum() <= budget / 4
        if not buildable or (whole := self.matrix(budget)) is None:
            return self.preconditioner._replace(kind="too dense")
        diagonal = whole.diagonal()
        free = np.flatnonzero((diagonal > _ROUNDING * self.masses) & (self.masses > 0))
        if not len(free):
            return self.preconditioner._replace(kind="too dense")
        ridge = _RIDGE * self.masses
        matrix = (whole + diags_array(ridge)).tocsr()[free][:, free]
        # Hubs go last, where they cost one dense row each.
        degree = np.diff(matrix.indptr)
        hub = degree > max(_HUB_LINKS, _HUB_RATIO * np.median(degree))
        thin = np.flatnonzero(~hub)
        order = np.r_[thin[reverse_cuthill_mckee(matrix[thin][:, thin], True)], np.flatnonzero(hub)]
        matrix = matrix[order][:, order].tocsc()
        reach = np.arange(len(order)) - np.minimum.reduceat(matrix.indices, matrix.indptr[:-1])
        if ((reach[: len(thin)] + float(hub.sum())) ** 2).sum() > budget:
            return self.preconditioner._replace(kind="too dense")
        factor = splu(matrix, "NATURAL", 0, options={"SymmetricMode": True})
        columns = free[order]

        def solve(residual: Floats) -> Floats:
            # With M = S + ridge this is inv(M) S inv(M). Alone, inv(M) would blow up the rounding
            # errors that lie in the null space of S.
            x, rough = np.zeros_like(residual), factor.solve(residual[columns])
            x[columns] = rough - factor.solve(rough * ridge[columns, None])
            return x

        return Preconditioner("factor", solve)

    def start_from(self, earlier: Preconditioner) -> None:
        """Skip to the kind of preconditioner that other weights on this graph came to need."""
        if earlier.kind == "factor":
            self.preconditioner = earlier
        elif earlier.kind != "mass":
            self.preconditioner = self._by_diagonal(earlier.kind)

    def _improve(self, iteration: int, slow: bool) -> bool:
        """Whether the preconditioner changed. A factor may be that of other weights."""
        kind = self.preconditioner.kind
        if kind == "mass":
            self.preconditioner = self._by_diagonal("diagonal")
            return True
        if (slow and kind == "diagonal") or (kind == "factor" and iteration == 2 * _REVIEW):
            self.preconditioner = self._by_factor()
            return self.preconditioner.kind == "factor"
        return False

    def solve(
        self, b: Floats, explained: Floats, squares: Floats | float, tolerance: float
    ) -> Floats:
        """Preconditioned conjugate gradients, lane by lane.

        They stop when the fitted values' error is ``tolerance`` times their size, or is rounding.
        ``explained`` is the main factor's part of their sum of squares, and ``squares`` that of
        the columns. A loose solve may also stop short, and then clears ``settled``.
        """
        residual, x = b, new_table(*b.shape)
        direction = self.preconditioner.apply(residual)
        size = lane_dots(residual, direction)
        total, reviewed = explained + size, size
        for iteration in range(1, MAX_ITERATIONS):
            # Slow progress means small eigenvalues, which hide more error behind a residual.
            factored = self.preconditioner.kind == "factor"
            caution = 1 if factored else min(max(iteration / _QUICK, 1) ** 2, _MOST_CAUTION)
            bound = np.maximum((tolerance / caution) ** 2 * total, _ROUNDING**2 * (total + squares))
            unsettled = size > bound
            self.settled = not unsettled.any()
            if self.settled or (factored and iteration > _ENOUGH and tolerance > _LOOSE):
                return x
            image = self.times(direction)
            curvature = lane_dots(direction, image)
            step = size / np.where(unsettled & (curvature > 0), curvature, np.inf)
            x, residual = add_scaled(x, direction, step), add_scaled(residual, image, -step)
            total = total + step * size
            restart = False
            if iteration % _REVIEW == 0:
                slow = bool((size > _SLOW * reviewed)[unsettled].any())
                restart, reviewed = self._improve(iteration, slow), size
            guess = self.preconditioner.apply(residual)
            before, size = size, lane_dots(residual, guess) * (step > 0)
            memory = size / np.where(unsettled & (not restart), before, np.inf)
            direction = add_scaled(guess, direction, memory)
        raise ConvergenceError(
            f"The absorbed effects did not converge in {MAX_ITERATIONS:,} iterations: the factors "
            "are too weakly connected. Absorb fewer, or keep the well-connected part of the data."
        )
