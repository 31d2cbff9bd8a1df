"""The least-squares coefficients, refined in extended precision where they need it."""

from .._kernels.linalg.status import coefficients
from .._kernels.passes import refine
from .._types import Flags, Floats
from ..data.block import Source
from .space import Space

# Each step gains at least two digits, by the rule that detects the rank; most gain eight or more.
_MAX_STEPS = 8


def refined_coefficients(source: Source, space: Space, tally: Floats, active: Flags) -> Floats:
    """The user's scaled coefficients as double-doubles. Updates the space's residual measures."""
    beta = coefficients(space, space.theta)
    wanted = refine.needs_refinement(space.measures, tally, beta.shape[2], active)
    if wanted is not None:
        for _ in range(_MAX_STEPS):
            sums = source.run(
                refine.residual_products, refine.merge_products, space.basis, beta, wanted
            )
            if not refine.correct(beta, sums, space.mapping, tally, space.measures, wanted):
                break
    return beta
