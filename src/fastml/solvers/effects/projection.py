"""Weighted least squares of columns on the dummies of absorbed factors."""

from operator import iadd

import numpy as np

from ..._kernels.passes.levels import (
    array_residuals,
    array_sums,
    lane_dots,
    scale_levels,
)
from ..._kernels.tiles.dummies import Dummies, Effects, empty_table
from ..._types import Floats
from .coupling import Coupling
from .graph import Graph, Term, over_ranges, task_edges

# Of fitted values, relative to a column's size. Slopes are then exact to its square.
TOLERANCE = 1e-10
# Added to a level's block of slopes, times its weight, in case the weights leave it singular.
_BLOCK_RIDGE = 1e-15


class Projection:
    """The projection on a graph's dummies D under one set of row weights W.

    ``weights`` is zero in rows that are not live, or None if it is one in all that are.
    ``warm_start`` is the projection for similar weights, and ``masses`` is D'W1 if that is known.
    """

    def __init__(
        self,
        graph: Graph,
        weights: Floats | None = None,
        warm_start: Projection | None = None,
        masses: Floats | None = None,
    ) -> None:
        self.graph, self.weights = graph, weights
        self.edges = task_edges(len(graph.live), graph.size)
        if graph.sloped or masses is None:
            masses = self._squares(graph.terms, graph.size)
        self.inverse = self._main_inverse(masses)
        self.coupling = None
        if graph.others:
            grouped = None if weights is None else graph.grouped(weights)
            self.coupling = Coupling(
                graph, grouped, self.inverse, masses[graph.main_size :] * graph.solved
            )
            if warm_start and warm_start.coupling:
                self.coupling.start_from(warm_start.coupling.preconditioner)

    @property
    def thin(self) -> bool:
        """Whether a solve has shown the factors to be weakly connected."""
        return self.coupling is not None and self.coupling.preconditioner.kind != "mass"

    def row_weights(self) -> Floats:
        return self.graph.live.astype(float) if self.weights is None else self.weights

    def _sums(self, dummies: Dummies, columns: Floats, weights: Floats | None) -> Floats:
        return over_ranges(
            lambda low, high: array_sums(dummies, columns, weights, low, high),
            self.edges,
            self.graph.threads,
            iadd,
        )

    def _squares(self, terms: list[Term], size: int) -> Floats:
        squared: list[Term] = [(codes, by if by is None else by**2, at) for codes, by, at in terms]
        return self._sums(Dummies(squared, size), self.row_weights()[None], None)[:, 0]

    def _main_inverse(self, masses: Floats) -> Floats:
        """Each level's inverse of U'WU, with zeros for the terms that it does not have."""
        graph = self.graph
        size = graph.factors[graph.main].size
        count = graph.main_size // size
        if count == 1:
            return (1 / np.where(masses[:size] > 0, masses[:size], np.inf)).reshape(size, 1, 1)
        terms = graph.terms[:count]
        values = np.array([graph.live if by is None else by for _, by, _ in terms], float)
        sums = self._sums(Dummies(terms, graph.main_size), values, self.weights)
        blocks = sums[:, :count].reshape(count, size, count).transpose(1, 0, 2)
        present = np.einsum("lii->li", blocks) > 0
        ridge = np.where(present, _BLOCK_RIDGE * masses[:size, None], 1)
        inverse = np.linalg.inv(blocks + ridge[:, :, None] * np.eye(count))
        return np.ascontiguousarray(inverse * present[:, :, None] * present[:, None, :])

    def _main_effects(self, sums: Floats) -> Floats:
        size, count, _ = self.inverse.shape
        if count == 1:
            return scale_levels(sums, self.inverse)
        effects = np.einsum("lab,blj->alj", self.inverse, sums.reshape(count, size, -1))
        return np.ascontiguousarray(effects).reshape(sums.shape)

    def _explained_by_main(self, sums: Floats) -> Floats:
        if self.inverse.shape[1] == 1:
            return lane_dots(sums, sums, self.inverse)
        return lane_dots(self._main_effects(sums), sums)

    def solve(
        self, sums: Floats, tolerance: float = TOLERANCE, squares: Floats | float = 0
    ) -> Floats:
        """The table of effects for columns Z whose sums D'WZ are given.

        ``tolerance`` is relative to what the effects explain of a column. Its ``squares`` tell
        what is rounding.
        """
        split = self.graph.main_size
        main_sums = sums[:split]
        if self.coupling is None:
            return self._main_effects(main_sums)
        rest = sums[split:] - self.coupling.spill(main_sums)
        effects = empty_table(*sums.shape)
        explained = self._explained_by_main(main_sums)
        effects[split:] = self.coupling.solve(rest, explained, squares, tolerance)
        self.coupling.substitute(main_sums, effects[split:], effects[:split])
        return effects

    def sums(self, values: Floats) -> Floats:
        """D'V, with no weights, for an array with one row per column of V."""
        return self._sums(self.graph.dummies, values, None)

    def fitted(self, table: Floats, count: int) -> Floats:
        """D times the table's first lanes, with a row for each."""
        out, effects = np.zeros((count, len(self.graph.live))), Effects(self.graph.dummies, table)
        self._subtract(effects, out)
        return np.negative(out, out=out)

    def _subtract(self, effects: Effects, out: Floats) -> None:
        def task(low: int, high: int) -> None:
            array_residuals(effects, out, out, low, high)

        over_ranges(task, self.edges, self.graph.threads)

    def effects(self, columns: Floats, tolerance: float = TOLERANCE) -> Floats:
        """The table of effects for an array with one row per column. It must be finite."""
        sums = self._sums(self.graph.dummies, columns, self.row_weights())
        squares = np.zeros(sums.shape[1])
        squares[: len(columns)] = np.einsum("ji,ji,i->j", columns, columns, self.row_weights())
        return self.solve(sums, tolerance, squares)

    def residuals(self, columns: Floats, tolerance: float = TOLERANCE) -> Floats:
        """What the effects leave of an array with one row per column; zero in rows not live."""
        graph = self.graph
        out = np.ascontiguousarray(np.where(graph.live, columns, 0.0))
        self._subtract(Effects(graph.dummies, self.effects(out, tolerance)), out)
        out[:, ~graph.live] = 0
        return out
