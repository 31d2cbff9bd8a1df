"""The sums by cluster from which every draw of the wild bootstrap follows.

The estimate moves by a'e when the errors move by e. The residuals under a null delta away from the
estimate are u + delta a / a'a. A draw multiplies each cluster's by its weight v_g, and the new
residuals are those less their projection on the model. So each cluster's new score is
v_g s_g - l_g' sum_h v_h r_h, for a few numbers s, l and r a cluster.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels.families.family import LeastSquares
from .._kernels.passes.working import working_rows
from .._kernels.tiles.dummies import new_table
from .._types import Array, Floats
from ..covariance.sums import Sums, merge_sums, sums_of, table_whitener
from ..data.block import Block, Source
from ..errors import InputError
from ..solvers.coordinates import Point
from ..solvers.effects.coupling import sparse_dummies
from ..solvers.effects.projection import Projection

MOST_VALUES = 2**26  # clusters times the absorbed effects that span them: 512 MB
_LANES = 64  # right-hand sides that are solved together
_CHUNK = 2**20  # values of the working columns that are held at once
_DEPENDENT = 1e-12  # a share of the largest eigenvalue of a matrix of products that is rounding


class Parts(NamedTuple):
    """A row for each cluster. ``own`` (s) and ``right`` (r) are pairs: for the residuals, and for
    what a unit of delta adds to them. ``left`` is l."""

    own: tuple[Floats, Floats]
    left: Floats
    right: tuple[Floats, Floats]


def _visit(points: list[Point], block: Block) -> list[Sums]:
    return [sums_of(block, point, block.clusters[0]) for point in points]


def _merge(first: list[Sums], second: list[Sums]) -> list[Sums]:
    return list(map(merge_sums, first, second, strict=True))


def _residuals(block: Block, point: Point) -> Floats:
    step = max(_CHUNK // block.rows.width, 1)
    return np.concatenate(
        [
            working_rows(block.rows, low, min(low + step, block.length), point)[1][1].copy()
            for low in range(0, block.length, step)
        ]
    )


def _solved(projection: Projection, places: Array, sums: Floats) -> Floats:
    """The effects for columns whose sums by level are these at the ``places``, and else zero."""
    parts = []
    for first in range(0, sums.shape[1], _LANES):
        lanes = sums[:, first : first + _LANES]
        table = new_table(projection.graph.size, lanes.shape[1])
        table[places, : lanes.shape[1]] = lanes
        parts.append(projection.solve(table)[places, : lanes.shape[1]])
    return np.hstack([sums[:, :0], *parts])


def _of_effects(block: Block, points: list[Point], projection: Projection) -> list[Floats]:
    """The columns of l and of both r for the absorbed effects. Those that are nested in the
    clusters have none, as the residuals are orthogonal to them within each cluster."""
    from scipy.sparse import csr_array

    graph, codes = projection.graph, block.clusters[0].codes
    free = [f for f in graph.active if graph.parents_in(f, codes) is None]
    live = np.flatnonzero(graph.live)
    present, clusters = np.unique(codes[live], return_inverse=True)
    if not free:
        return [np.empty((len(present), 0))] * 3
    places = np.concatenate([np.arange(graph.size)[graph.columns[f]] for f in free])
    if len(places) * len(present) > MOST_VALUES:
        raise InputError(
            f"The wild bootstrap allows {MOST_VALUES:,} for the clusters (or rows) times the "
            f"absorbed effects that span them, and there are {len(present):,} and {len(places):,}."
        )
    dummies, weights = sparse_dummies(graph.terms, graph.size, live), projection.row_weights()
    residual, shift = (
        (
            csr_array(
                ((weights * _residuals(block, point))[live], (clusters, np.arange(len(live))))
            )
            @ dummies
        )[:, places]
        for point in points
    )
    if len(present) <= len(places):
        left, basis = np.eye(len(present)), shift.T.toarray()
    else:  # fewer columns than clusters span the shifts' sums
        values, vectors = np.linalg.eigh((shift.T @ shift).toarray())
        basis = vectors[:, values > _DEPENDENT * values[-1]]
        left = shift @ basis
    effects = _solved(projection, places, basis)
    return [left, residual @ effects, shift @ effects]


def parts_of(
    source: Source, point: Point, axis: Floats, mass: float, projection: Projection | None
) -> Parts:
    """For the working parameter along ``axis``, which has length one."""
    points = [point, point._replace(family=LeastSquares(False), theta=-axis[None])]
    whitener = table_whitener(point) / mass
    scores, shifts = (
        sums.table[:, : len(axis)] @ whitener
        for sums in source.reduce(partial(_visit, points), _merge)
    )
    own = scores @ axis, shifts @ axis
    if projection is None:
        return Parts(own, shifts, (scores, shifts))
    assert isinstance(source, Block)
    left, *right = _of_effects(source, points, projection)
    # The effects take the place of the constant, which is the first column.
    return Parts(
        own=own,
        left=np.hstack([shifts[:, 1:], left / mass]),
        right=(np.hstack([scores[:, 1:], right[0]]), np.hstack([shifts[:, 1:], right[1]])),
    )
