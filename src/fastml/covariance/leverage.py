"""Leverages for HC2 and HC3 beyond plain least squares: in likelihoods, and with effects."""

from collections.abc import Iterator

import numpy as np

from .._kernels.passes.working import working_rows
from .._kernels.tiles.records import FAULT
from .._types import Array, Floats
from ..data.block import Block, column
from ..solvers.coordinates import Point
from ..solvers.effects.leverage import leverages
from .base import Equations

# With effects, a leverage within this of one is one: they are projected out to about 1e-10.
LEVERAGE_ONE = 1e-8
_CHUNK = 2**20  # values of the working columns that are held at once


def by_curvature(model: Equations) -> tuple[Point, Floats]:
    """The point in columns that the first index's information finds orthonormal, so that a row's
    leverage is its weight and curvature times their squares; and R, which takes theta there."""
    point, information = model.scores.point, model.information
    assert information is not None
    size, mass = point.whitener.shape[1], np.where(point.active, model.tally["mass"], 1)
    used = model.used & point.active[:, None] & (np.arange(model.used.shape[1]) < size)
    both = used[:, :, None] & used[:, None, :]
    scaled = np.where(both, information / mass[:, None, None], np.eye(used.shape[1]))
    root = np.linalg.cholesky(scaled, upper=True)
    # An extra parameter multiplies the constant column too, and so takes that column's scale.
    extra = np.arange(size, used.shape[1])
    root[:, extra, extra] = root[:, :1, 0]
    whitener = np.triu(point.whitener @ np.linalg.inv(root[:, :size, :size]))
    return point._replace(whitener=whitener, theta=(root @ point.theta[:, :, None])[..., 0]), root


def _residual_columns(model: Equations, places: Array) -> Iterator[tuple[slice, Floats, Floats]]:
    """Ranges of rows, what the effects leave of their working columns, and the inverse of those
    columns' products under the projection's weights."""
    (block, point), absorbed = model.scores[:2], model.absorbed
    assert isinstance(block, Block) and absorbed is not None
    if absorbed.columns is not None:
        columns = absorbed.columns()
        products = (columns * absorbed.projection.row_weights()) @ columns.T
        yield slice(None), columns, np.asarray(np.linalg.solve(products, columns), float)
        return
    step = max(_CHUNK // block.rows.width, 1)
    for low in range(0, block.length, step):
        high = min(low + step, block.length)
        columns = working_rows(block.rows, low, high, point)[0][places]
        yield slice(low, high), columns, columns / model.tally["mass"][0]


def reweighted(model: Equations, power: int) -> tuple[Block, Floats | None, Array | None]:
    """For one problem with absorbed effects: its rows with each weight over the root of
    (1 - leverage) to the ``power``. Rows of leverage one get no weight. If the slopes depend on
    any, the directions in which they do and a fault that names them come too."""
    block, absorbed, size = model.scores.source, model.absorbed, model.used.shape[1]
    assert isinstance(block, Block) and absorbed is not None
    regressors = (model.columns or model.scores).point.whitener.shape[1]
    places = 1 + np.flatnonzero(model.used[0, 1:regressors])
    copies = np.maximum(np.nan_to_num(column(block, "freq", 1.0)), 1)
    weights = absorbed.projection.row_weights() / copies
    free, undefined = 1 - leverages(absorbed.projection) / copies, np.zeros((1, size, size))
    blamed = np.zeros(block.length, bool)
    for rows, columns, solved in _residual_columns(model, places):
        own = weights[rows] * np.einsum("ji,ji->i", columns, solved)
        free[rows] -= own
        blamed[rows] = lone = (free[rows] < LEVERAGE_ONE) & (own > LEVERAGE_ONE**2)
        moves = solved[:, lone] / np.linalg.norm(solved[:, lone], axis=0)
        undefined[0][np.ix_(places, places)] += moves @ moves.T
    factor = np.where(free < LEVERAGE_ONE, 0, np.maximum(free, LEVERAGE_ONE) ** (-power / 2))
    block = block.with_fields(weights=column(block, "weights", 1.0) * factor)
    if not blamed.any():
        return block, None, None
    fault, numbers = np.zeros(1, FAULT), np.flatnonzero(blamed)
    named = numbers[: fault["rows"].shape[1]]
    fault["reason"], fault["count"], fault["rows"][0, : len(named)] = 1, len(numbers), named
    return block, undefined, fault
