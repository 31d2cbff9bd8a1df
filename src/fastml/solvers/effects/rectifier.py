"""Rows that effects and regressors separate together, by the iterative rectifier of Correia,
Guimarães and Zylkin, "Verifying the existence of maximum likelihood estimates for generalized
linear models".

A row is one-sided if its likelihood keeps rising as its index goes one way. Rows are separated if
some combination z of the columns goes that way in them, against it in no row, and is zero in all
two-sided rows. Such z are a cone within the columns' span. Projecting on the span and on the cone
in turn converges to one of them, or shows that there is none.
"""

import numpy as np

from ..._types import Array, Flags, Floats
from .graph import Graph
from .projection import Projection

# The lightest row weighs this much beside the mean. Heavy rows then stay where they are, so that
# few rounds are needed, and the solver still sees the light ones.
_LIGHTEST = 1e-9
_PRECISION = 1e-12  # of each projection
# Relative to the largest entry of z: what may be left on the wrong side, and what counts as more.
_VIOLATION, _POSITIVE = 1e-7, 1e-3
# If a z exists, some row's fitted value is at least its starting value. This leaves a margin.
_SHORT = 0.9
_MOST_ROUNDS = 500


def separated_rows(
    graph: Graph, columns: Floats, signs: Array, curvature: Floats, residual: Floats
) -> Flags | None:
    """Some of the separated rows, or None if none is found.

    ``columns`` has a row per regressor, of full rank. The search starts from a Newton step, which
    near the end of a separated fit is nearly such a z: ``curvature`` is the rows' weights in that
    step, and ``residual`` is their slopes over their curvatures.
    """
    live = graph.live
    weights = live * np.maximum(curvature, _LIGHTEST * curvature[live].mean())
    projection, root = Projection(graph, weights), np.sqrt(weights)
    basis = np.linalg.qr((projection.residuals(columns, _PRECISION) * root).T)[0]
    side = np.where(live & (np.abs(signs) == 1), signs, 0).astype(float)
    one_sided = side != 0
    # A row whose slope has underflowed starts at one, as a zero count always does.
    start = np.where(side * residual > _LIGHTEST, side * residual, 1.0)
    target = np.where(one_sided, side * start, np.where(live, residual, 0))
    for _ in range(_MOST_ROUNDS):
        rest = projection.residuals(target[None], _PRECISION)[0]
        explained = basis @ (basis.T @ (rest * root)) / np.where(live, root, np.inf)
        fitted = target - rest + explained
        if (side * fitted < _SHORT * start)[one_sided].all():
            return None
        target = side * np.maximum(side * fitted, 0)
        largest = np.abs(target).max()
        if np.abs(fitted - target).max() < _VIOLATION * largest:
            return np.abs(target) > _POSITIVE * largest
    return None
