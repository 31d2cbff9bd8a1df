"""Rows that several factors, or factors and regressors, separate together.

A row is one-sided if its likelihood keeps rising as its index goes one way. Rows are separated if
some combination z of the columns goes that way in them, against it in no row, and is zero in all
two-sided rows. Such z are a cone within the columns' span. Projecting on the span and on the cone
in turn converges to one of them, or shows that there is none. That is the iterative rectifier of
Correia, Guimarães and Zylkin, "Verifying the existence of maximum likelihood estimates for
generalized linear models". For the intercepts of two factors, a graph gives the answer at once.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..._types import Array, Flags, Floats
from .graph import Graph
from .projection import Projection

_PRECISION = 1e-12  # of each projection
# Light rows move while heavy ones stay, so that few rounds are needed. The lightest weighs the
# first of these, or the second times the rows: the solver must still see it.
_LIGHT, _LIGHT_A_ROW = 1e-6, 100 * _PRECISION
# Relative to the largest entry of z: what may be left on the wrong side, and what counts as more.
_VIOLATION, _POSITIVE = 1e-7, 1e-3
# If a z exists, some row's fitted value is at least its starting value. This leaves a margin.
_SHORT = 0.9
_MOST_ROUNDS = 300


class RowFit(NamedTuple):
    """Each row's index without its offset, its slope and curvature in that, and its weight."""

    predictor: Floats
    slope: Floats
    curvature: Floats
    weight: Floats


def separated_by_pairs(graph: Graph, signs: Array) -> Flags | None:
    """The rows that the intercepts of some two factors separate, or None.

    With z = a - b for two factors' levels, each row says that a >= b, that b >= a, or both. Taken
    as edges, those force z to zero within the strongly connected components, and nowhere else.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    kept = graph.live.copy()
    for pair in combinations(graph.active, 2):
        first, second = (graph.factors[f] for f in pair)
        a, b, size = first.codes, second.codes + np.int32(first.size), first.size + second.size
        up, down = (kept & ((signs == 0) | (signs == side)) for side in (1, -1))
        edges = np.r_[a[up], b[down]], np.r_[b[up], a[down]]
        matrix = csr_array((np.ones(len(edges[0]), bool), edges), (size, size))
        component = connected_components(matrix, connection="strong")[1]
        kept &= component[a] == component[b]
    separated = graph.live & ~kept
    return separated if separated.any() else None


def _starts(side: Floats, live: Flags, fit: RowFit) -> tuple[Floats, Floats]:
    """The rows' weights, and targets to start from, each on its own side in one-sided rows.

    With counts, the two-sided rows pin down most of z. Binary outcomes may have none, so there the
    rows in doubt start as in a Newton step, in which they nearly stay at zero. Those fitted with
    certainty start both so and from their indices, which under complete separation are a z.
    """
    light = max(_LIGHT, _LIGHT_A_ROW * len(live))
    if not (side > 0).any():
        return np.where(side == 0, 1.0, light) * live, side[None]
    heavy = fit.curvature > light
    weights = np.where(heavy, fit.curvature * fit.weight / fit.weight[live].mean(), light)
    residual = fit.slope / np.where(heavy, fit.curvature, np.inf)
    targets = np.where(heavy, residual, [side, side * np.maximum(side * fit.predictor, 1)])
    return np.where(live, weights, 0), np.where(live, targets, 0)


def separated_rows(graph: Graph, columns: Floats, signs: Array, fit: RowFit) -> Flags | None:
    """Some separated rows if there are any, or None if that stays undecided. ``columns`` has a
    row for each regressor, and full rank. The ``fit`` is a late one of the search."""
    live = graph.live
    side = np.where(live & (np.abs(signs) == 1), signs, 0).astype(float)
    weights, targets = _starts(side, live, fit)
    bounds = np.where(side != 0, _SHORT * side * targets, np.inf)
    projection, root = Projection(graph, weights), np.sqrt(weights)
    basis = np.linalg.qr((projection.residuals(columns, _PRECISION) * root).T)[0]
    last, run = targets, np.zeros((len(targets), 1))
    for _ in range(_MOST_ROUNDS):
        rest = projection.residuals(targets, _PRECISION)
        fitted = targets - rest + (rest * root) @ basis @ basis.T / np.where(live, root, np.inf)
        if (side * fitted < bounds).all(1).any():
            return np.zeros_like(live)
        rectified = side * np.maximum(side * fitted, 0)
        for z, violation in zip(np.abs(rectified), np.abs(fitted - rectified), strict=True):
            if violation.max() < _VIOLATION * z.max():
                return z > _POSITIVE * z.max()
        # Nesterov's momentum, which starts anew whenever it has carried a target too far.
        step = rectified - last
        run = (run + 1) * ((rectified - targets) * step @ weights > 0)[:, None]
        targets, last = rectified + run / (run + 3) * step, rectified
    return None
