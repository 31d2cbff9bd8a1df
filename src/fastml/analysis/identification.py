"""Which parameters a fit still identifies, once it has dropped some columns."""

from typing import Any

import numpy as np

from .._types import Flags
from ..solvers.space import mean_square_triangle
from .record import Record, Spec

# A parameter is tied to a dropped column if that column's coefficient of one would move it by
# more than this share of what any column of its size can. Absorption leaves noise of about 1e-8.
_TIED = 1e-6


def tied_to_dropped(record: Record, spec: Spec, expected: Flags) -> Flags:
    """Per problem, the parameters that took over the part of a dropped column.

    Without its base level, for one, a factor's other coefficients and the intercept are measured
    from another level. ``expected`` marks the names whose loss changes no parameter's meaning.
    """
    tied = np.zeros(record.params.shape, bool)
    columns = record.columns
    if columns is None:
        return tied
    named = np.arange(spec.parameters.size)[spec.parameters.named]
    lost = np.zeros(record.theta.shape, bool)
    lost[:, named] = ~record.kept & ~expected
    lengths = np.hypot.reduce(record.jacobian, 2, keepdims=True)
    for placed, span in zip(spec.parameters.indices, columns.spans, strict=True):
        problems = np.flatnonzero(lost[:, placed.parameters].any(1) & (record.status == 0))
        if span is None or span.triangle is None or not len(problems):
            continue
        own, where = placed.tile_columns, placed.parameters
        shifted = mean_square_triangle(span.triangle[problems])[:, :, own]
        working = shifted @ columns.whitener[problems][:, own][:, :, own]
        unshifted = shifted + shifted[:, :, :1] * columns.basis.shift[problems][:, None, own]
        # Column j is the theta whose index equals the user's column j.
        thetas = working.mT @ unshifted * lost[problems][:, None, where]
        moves = np.abs(record.jacobian[problems][:, :, where] @ thetas)
        sizes = np.maximum(np.hypot.reduce(thetas, 1, keepdims=True), 1)
        tied[problems] |= (moves > _TIED * lengths[problems] * sizes).any(2)
    return tied


def rebased_names(whole: Spec, drawn: Spec) -> set[str]:
    """For one formula on fewer rows: the parameters whose factors are now coded another way.

    Dummies keep their meaning while their base level remains. Other contrasts need every level.
    """
    before, after = (getattr(spec.layout.recipe, "factors", {}) for spec in (whole, drawn))
    recoded = {key for key in before.keys() & after.keys() if _recoded(before[key], after[key])}
    if not recoded:
        return set()
    pieces = whole.layout.recipe.pieces  # type: ignore[attr-defined]
    # A piece is known by its numbers, and by the factors that it compares with their base.
    numbers = [{key for key, _ in piece.part if key not in before} for piece in pieces]
    compared = [
        {key for key, reduced in piece.part if reduced and key in before} for piece in pieces
    ]
    moved = [
        (own, others) for own, others in zip(numbers, compared, strict=True) if others & recoded
    ]
    columns, start = ["Intercept"] * any(not own for own, _ in moved), 0
    for piece, own, factors in zip(pieces, numbers, compared, strict=True):
        if any(own == theirs and factors <= others for theirs, others in moved):
            columns += whole.layout.columns[start : start + piece.width]
        start += piece.width
    prefixed = tuple(f":{column}" for column in columns)  # in a further index, or for one outcome
    return {name for name in whole.names if name in columns or name.endswith(prefixed)}


def _recoded(before: Any, after: Any) -> bool:
    if before.contrasts is not None:
        return before.levels != after.levels
    bases = [[each.levels[place] for place in each.base] for each in (before, after)]
    return bases[0] != bases[1]
