"""A block's columns with the effects taken out, as tiles are packed, and their triangle."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import call, iadd
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.families.family import Family as Kernel
from ..._kernels.passes.levels import lane_dots, level_sums
from ..._kernels.tiles.basis import choose_basis
from ..._kernels.tiles.dummies import Dummies, Effects, new_table
from ..._kernels.tiles.scaling import Basis
from ..._types import Flags, Floats
from ...data.block import Block
from ...data.ids import Grouping
from ...data.values import joined
from ..first_pass import FirstPass, first_pass_in
from ..space import Space, mean_square_triangle, residual_combinations, span
from .factors import AbsorbedFactor, Sample, drop_singletons, sample_of
from .graph import Graph, intercept_dummies, task_edges
from .projection import Projection
from .rank import NullSpace, find_null_space

# What is left of an absorbed column, relative to its size, after an exact projection and after an
# iterative one. Both leave a wide margin.
_LEFT_BY_MEANS, _LEFT_BY_ITERATION = 1e-11, 1e-8
# Sums beyond this, or below its inverse, mean that a sample of rows misjudged a column's scale.
_EXTREME = 1e50


class Absorption(NamedTuple):
    """``block`` has the rows that are left, and subtracts the effects from its tiles.

    ``table`` has the effects of each tile column, ``explained`` the mean square that they took
    out, and ``mean`` its mean. The projection's weights are the rows' own, scaled as the tile's.
    """

    block: Block
    first: FirstPass
    projection: Projection
    null: NullSpace
    table: Floats
    explained: Floats
    mean: Floats

    @property
    def graph(self) -> Graph:
        return self.projection.graph

    def of_columns(self, places: list[int], first: FirstPass) -> Absorption:
        """The same for a tile of these columns, which ``first`` summarises. Its block is not."""
        table = new_table(len(self.table), len(places))
        table[:, : len(places)] = self.table[:, places]
        return self._replace(
            first=first, table=table, explained=self.explained[places], mean=self.mean[places]
        )

    def span(self, select: Flags | None = None) -> Space:
        tolerance = _LEFT_BY_ITERATION if self.graph.others else _LEFT_BY_MEANS
        return span(self.first, True, select, self.explained, tolerance)

    def dependences(self, space: Space) -> Floats:
        """For each column that the space dropped, a row with the combination of the tile's
        columns that the effects absorb."""
        triangle, size = mean_square_triangle(space.triangle)[0], space.used.shape[1]
        dropped = np.eye(len(triangle))[:, 1:size][:, ~space.kept[0, 1:]]
        whitener = space.whitener[0][:, :size] * space.used[0]
        return residual_combinations(triangle, whitener, dropped)

    def parameters(self, clusters: Sequence[Grouping] = ()) -> int:
        """The rank of the dummies, or how many of them count against a clustered covariance.

        That count is fixest's: a constant, the levels less one of each factor that is not nested
        in some clusters, and every varying slope.
        """
        graph, count = self.graph, 1
        if not clusters:
            return self.null.rank
        for f, (factor, levels) in enumerate(zip(graph.factors, graph.levels, strict=True)):
            nested = any(graph.parents_in(f, each.codes) is not None for each in clusters)
            count += (not nested) * (levels - 1) + levels * len(factor.slopes)
        return count if graph.sloped else min(count, self.null.rank)


class _Sums(NamedTuple):
    basis: Basis
    table: Floats
    live: Flags
    weights: Floats | None


def _level_sums(block: Block, kernel: Kernel, dummies: Dummies) -> _Sums:
    live = np.ones(block.length, bool)
    weights = np.empty(block.length) if {"weights", "freq"} & block.fields.keys() else None
    edges = task_edges(block.length, dummies.size)
    for thorough in (False, True):
        basis = choose_basis(block.rows, kernel, thorough)
        table = block.run_on(edges, level_sums, iadd, kernel, basis, dummies, live, weights)
        size = np.sqrt(lane_dots(table, table)[: block.rows.width])
        if ((size < _EXTREME) & ((size > 1 / _EXTREME) | (basis.shift[0] != 0))).all():
            break
    return _Sums(basis, table, live, weights)


def repeated_rows(block: Block) -> Flags | None:
    freq = joined(block.fields.get("freq"))
    return None if freq is None else np.broadcast_to(np.ravel(freq) > 1, block.length).copy()


def keeping(block: Block, before: Flags, live: Flags) -> Block:
    """The block without the rows that were live ``before`` and no longer are."""
    return block if live is before else block.without_rows({0: before & ~live})


def _project(block: Block, kernel: Kernel, graph: Graph, sums: _Sums) -> Absorption:
    table, width = sums.table, block.rows.width
    masses = table[:, 0].copy()
    table[:, 0] = 0  # the constant stays, as an intercept that comes out zero
    null = find_null_space(graph) if graph.sloped else None
    if null and null.inexact is not None:
        # Slopes may be redundant only up to their rounding, which the solver must not fit.
        graph = graph.holding(np.r_[np.flatnonzero(null.pinned), null.inexact])
    projection = Projection(graph, sums.weights, masses=masses)

    def reduce() -> tuple[Floats, Block, FirstPass]:
        effects = projection.solve(table)
        rest = replace(block, effects=Effects(graph.dummies, effects))
        rest.rows.finite = bool(graph.live.all())
        return effects, rest, first_pass_in(sums.basis, kernel, rest)

    # The rank is found on one thread, so it is done beside the rest.
    tasks: list[Callable[[], Any]] = [reduce, lambda: null or find_null_space(graph)]
    (effects, rest, first), found = graph.for_each(call, tasks)
    intercepts = slice(graph.factors[graph.main].size)
    mass = masses[intercepts].sum()
    return Absorption(
        block=rest,
        first=first,
        projection=projection,
        null=found,
        table=effects,
        explained=np.abs(lane_dots(effects, table)[:width]) / mass,
        mean=np.einsum("ij->j", table[intercepts])[:width] / mass,
    )


def absorb_sample(
    block: Block, kernel: Kernel, factors: Sequence[AbsorbedFactor], sample: Sample
) -> Absorption:
    """For a block whose rows that take part are the sample's."""
    graph = Graph(factors, sample, block.threads)
    return _project(block, kernel, graph, _level_sums(block, kernel, graph.dummies))


def absorb(
    block: Block, kernel: Kernel, factors: Sequence[AbsorbedFactor], keep_singletons: bool
) -> tuple[Absorption | Block, Sample]:
    """The absorption, or just the block if no rows are left in it; and which rows are.

    The pass that finds the usable rows also makes the sums, which stand if no more are dropped.
    """
    sums = _level_sums(block, kernel, intercept_dummies(factors))
    sample = sample_of(factors, sums.live, block.threads)
    if not keep_singletons:
        sample = drop_singletons(factors, sample, repeated_rows(block))
    block = keeping(block, sums.live, sample.live)
    if not sample.live.any():
        return block, sample
    if sample.singletons or any(each.slopes for each in factors):
        return absorb_sample(block, kernel, factors, sample), sample
    graph = Graph(factors, sample, block.threads)
    return _project(block, kernel, graph, sums._replace(table=graph.rearranged(sums.table))), sample
