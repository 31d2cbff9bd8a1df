"""Rows that effects and regressors separate together, by the iterative rectifier of Correia,
Guimarães and Zylkin, "Verifying the existence of maximum likelihood estimates for generalized
linear models".

A row is one-sided if its likelihood keeps rising as its index goes one way. Rows are separated if
some combination z of the columns goes that way in them, against it in no row, and is zero in all
two-sided rows. Such z are a cone within the columns' span. Projecting on the span and on the cone
in turn converges to one of them, or shows that there is none.
"""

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
_MOST_ROUNDS = 500


class RowFit(NamedTuple):
    """Each row's index without its offset, its slope and curvature in that, and its weight."""

    index: Floats
    slope: Floats
    curvature: Floats
    weight: Floats


def _start(side: Floats, live: Flags, fit: RowFit) -> tuple[Floats, Floats]:
    """The rows' weights and the first target, which is on its own side in one-sided rows.

    With counts, the two-sided rows pin down most of z. Binary outcomes may have none. There the
    rows in doubt start as in a Newton step, in which they nearly stay at zero. Those fitted with
    certainty start from their indices, which are nearly such a z if there is one.
    """
    light = max(_LIGHT, _LIGHT_A_ROW * len(live))
    if not (side > 0).any():
        return np.where(side == 0, 1.0, light) * live, side
    heavy = fit.curvature > light
    weights = np.where(heavy, fit.curvature * fit.weight / fit.weight[live].mean(), light)
    residual = fit.slope / np.where(heavy, fit.curvature, np.inf)
    target = np.where(heavy, residual, side * np.maximum(side * fit.index, 1))
    return np.where(live, weights, 0), np.where(live, target, 0)


def separated_rows(graph: Graph, columns: Floats, signs: Array, fit: RowFit) -> Flags | None:
    """Some of the separated rows, or None if none is found. ``columns`` has a row for each
    regressor, and full rank. The ``fit`` is a late one of the search."""
    live = graph.live
    side = np.where(live & (np.abs(signs) == 1), signs, 0).astype(float)
    weights, target = _start(side, live, fit)
    one_sided, start = side != 0, side * target
    projection, root = Projection(graph, weights), np.sqrt(weights)
    basis = np.linalg.qr((projection.residuals(columns, _PRECISION) * root).T)[0]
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
