"""The least-squares coefficients, refined in extended precision where they need it."""

import numpy as np

from .._kernels.linalg.estimates import apply
from .._kernels.passes import refine
from .._types import Array, Flags, Floats
from ..data.block import Source
from .coordinates import Coordinates

# Each step gains at least two digits, by the rule that detects the rank; most gain eight or more.
_MAX_STEPS = 8


def refined_coefficients(
    source: Source, coordinates: Coordinates, tally: Array, active: Flags
) -> tuple[Floats, Array]:
    """The user's coefficients, and the space's measures with the residuals that they leave."""
    space, basis = coordinates.main, coordinates.basis
    measures = space.measures
    wanted = refine.needs_refinement(measures, tally, basis.scale.shape[1], active)
    if wanted is None:
        return coordinates.coefficients(space.theta), measures
    # Those of the scaled columns, as the high and low parts of double-doubles.
    beta = np.zeros((len(active), 2, space.theta.shape[1]))
    beta[:, 0] = apply(space.mapping, space.theta + coordinates.origin)
    for _ in range(_MAX_STEPS):
        sums = source.run(refine.residual_products, refine.merge_products, basis, beta, wanted)
        beta, measures, wanted = refine.correct(beta, sums, space.mapping, tally, measures, wanted)
        if not np.count_nonzero(wanted):
            break
    scale = basis.scale[:, :-1].copy()
    scale[:, 0] = 1
    return beta[:, 0] * (scale / basis.scale[:, -1:]), measures
