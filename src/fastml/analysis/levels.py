"""The average prediction at each level of a factor, at a cost that does not grow with their number.

If a factor only adds a constant t to the first index, each level needs Σ w f(η + t) z over the
rows. With f interpolated between the nodes g of a fine grid, that is Σ_g f(g + t) m_g, where m_g
sums w z over the rows near g, each by its share in the interpolation. One pass gives m for all.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._kernels.passes.grids import grid_sums
from .._kernels.tiles.scaling import plain_basis
from .._types import Floats
from ..data.block import Block
from ..data.changes import Change
from ..families.means import Smooth
from .sums import Sample, Sums

_FEW_LEVELS = 3  # which are quicker one by one
_FEWEST_CELLS, _MOST_CELLS = 128, 8192
_SPARE_CELLS = 1.2  # times as many as the error of a coarser grid calls for
_TOLERANCE = 1e-11  # of the interpolation, relative to the largest value on the grid
_CUBIC_ERROR = 3 / 128  # times the fourth difference


def _constant_columns(changes: Sequence[Change | None]) -> Floats | None:
    """Each level's values of the factor's columns, if these are the same in every row."""
    columns = []
    for change in changes:
        if change is None or change.offset is not None or len(change.added) != 1:
            return None
        own, (operand, *others) = change.added[0]
        if others or not isinstance(operand, tuple) or operand[0].strides != (0,):
            return None
        coding = operand[1][operand[0][0]]
        columns.append(coding if np.ndim(coding) else np.arange(len(own)) == coding)
    return np.array(columns, float)


def _on_grid(sample: Sample, rest: Floats, nodes: Floats, steps: Floats) -> Smooth:
    """The mean and its slopes by level and node."""
    index = np.repeat(rest[:, :1], len(steps) * len(nodes), 1)
    index[0] = (steps[:, None] + nodes).ravel()
    options = {name: np.broadcast_to(v[0], len(index[0])) for name, v in sample.options.items()}
    found = sample.predictor.mean(index, options, 1)
    value = found.value.reshape(-1, len(steps), len(nodes))
    return Smooth(value, found.first.reshape(len(index), *value.shape))


def _interpolation_error(found: Smooth) -> float:
    """Relative to the largest value on the grid, and NaN if one is not finite."""
    parts = [part for part in (found.value, *found.first) if part.any()]
    with np.errstate(invalid="ignore"):
        errors = [np.abs(np.diff(part, 4)).max() / np.abs(part).max() for part in parts]
    return _CUBIC_ERROR * float(np.max(errors, initial=0))


def _by_grid(sample: Sample, change: Change, columns: Floats) -> list[Sums] | None:
    predictor, own = sample.predictor, change.added[0].columns
    tile = slice(own.start + 1, own.stop + 1)
    remainder = sample.without(change.removed)
    rest = remainder.indices
    others_move = predictor.slopes[1:, tile].any() or np.ptp(rest[1:], axis=1).any()
    if others_move or any(np.ptp(each) for each in sample.options.values()):
        return None
    low, extent, steps = rest[0].min(), np.ptp(rest[0]) or 1.0, columns @ predictor.slopes[0, tile]
    cells, most = _FEWEST_CELLS, np.clip(len(sample.weights), _MOST_CELLS // 8, _MOST_CELLS)
    while True:
        found = _on_grid(sample, rest, low + extent / cells * np.arange(-1, cells + 3), steps)
        if (error := _interpolation_error(found)) <= _TOLERANCE:
            break
        needed = _SPARE_CELLS * cells * (error / _TOLERANCE) ** 0.25  # the error goes as h⁴
        if not needed <= most:
            return None
        cells = int(needed)
    if not np.ptp(found.first, axis=(2, 3)).any():  # the rows' columns then cancel between levels
        constant = Block([], {}, len(sample.weights))
        remainder = remainder._replace(block=constant, places=[0], basis=plain_basis(2))
    place = (rest[0] - low) * (cells / extent)
    weights = np.ascontiguousarray(sample.weights)
    moments = grid_sums(remainder.block.rows, remainder.basis, place, weights, cells)
    value, sums = found.value @ moments[:, 0], found.first @ moments
    of_rows = sample.in_tile(remainder, sums)
    of_changes = np.zeros_like(of_rows)
    of_changes[..., tile] = sums[..., :1] * columns
    return [Sums(value[:, i], of_rows[:, :, i], of_changes[:, :, i]) for i in range(len(steps))]


def level_sums(sample: Sample, changes: Sequence[Any]) -> Sequence[Sums | None]:
    """Of the mean at each level. None for a level whose change is unknown."""
    columns = _constant_columns(changes) if len(changes) > _FEW_LEVELS else None
    found = None if columns is None else _by_grid(sample, changes[0], columns)
    return found or [change and sample.level(change) for change in changes]
