"""How far to go along a Newton step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels.linalg.steps import along, fractions_within, shares_gained
from .._kernels.tiles.marks import above, count, not_above
from .._types import Flags, Floats
from .batched import choose
from .objective import Evaluation

# Takes theta, the active problems and the order of derivatives wanted.
Derivatives = Callable[[Floats, Flags, int], Evaluation]

# A first trial moves no index by more than this, which keeps exp(index) within reach.
_RADIUS = 8.0
# Armijo's rule: a trial must gain this share of what the slope at its start promises.
_SUFFICIENT = 1e-4
# Rounding in a sum of log-likelihood terms, relative to its size plus the number of rows.
_NOISE = 1e-10
_LEAST_SHRINK = 0.2
_MOST_TRIALS = 40
# Newton's step gains half of what its slope promises on a parabola, and 0.63 on an exponential.
# One that gains about that much is lengthened, fourfold at a time, unless it is short.
_STEEP = 0.6
_LONG = 0.02
_GROWTH = 4.0
# That many Newton steps take an exponential below the rounding of any sum.
_MOST_STEPS = 64.0


class Step(NamedTuple):
    """Per problem. The ``decrement``, score'direction, is twice the gain that the step promises.

    ``smallest_pivot`` is the information's, relative to its size. It is 0 if the information is
    indefinite, and below 1e-15 if it is singular.
    """

    direction: Floats
    decrement: Floats
    length: Floats
    smallest_pivot: Floats


def line_search(
    derivatives: Derivatives,
    theta: Floats,
    here: Evaluation,
    step: Step,
    running: Flags,
    mass: Floats,
) -> tuple[Floats, Evaluation, Flags]:
    """The new points, the derivatives there, and which of the running problems found one."""
    fraction = fractions_within(step.length, _RADIUS, running)
    there, waiting = here, running
    for _ in range(_MOST_TRIALS):
        trial = along(theta, fraction, step.direction)
        there = choose(waiting, derivatives(trial, waiting, 2), there)
        gained, at_most = shares_gained(
            here.loglik, there.loglik, fraction, step.decrement, mass, _NOISE
        )
        waiting = not_above(at_most, _SUFFICIENT, waiting)
        if not count(waiting):
            break
        fraction = np.where(waiting, fraction * _shrinkage(gained), fraction)
    else:
        trial, there = choose(waiting, theta, trial), choose(waiting, here, there)
        running = running & ~waiting

    if count(steep := above(gained, _STEEP, above(step.length, _LONG, running))):
        least = there.loglik - _NOISE * (np.abs(here.loglik) + mass)
        longer = _lengthened(derivatives, theta, step, fraction, least, steep)
        if count(changed := longer > fraction):
            further = along(theta, longer, step.direction)
            beyond = derivatives(further, changed, 2)
            changed &= ~np.isnan(beyond.loglik)
            trial, there = choose(changed, further, trial), choose(changed, beyond, there)
    return trial, there, running


def _shrinkage(gained: Floats) -> Floats:
    """The peak of the parabola through what is known, as a share of the trial step."""
    with np.errstate(all="ignore"):
        return np.fmax(0.5 / (1 - gained), _LEAST_SHRINK)


def _lengthened(
    derivatives: Derivatives,
    theta: Floats,
    step: Step,
    fraction: Floats,
    least: Floats,
    rising: Flags,
) -> Floats:
    """The longest trial at which the log-likelihood is above ``least`` and is not yet falling."""
    for _ in range(_MOST_TRIALS):
        # A step that the radius cut short is tried at its full length on the way.
        longer = np.where(fraction < 1, np.minimum(_GROWTH * fraction, 1), _GROWTH * fraction)
        rising = rising & (longer <= _MOST_STEPS)
        if not count(rising):
            break
        there = derivatives(along(theta, rising * longer, step.direction), rising, 1)
        slope = np.einsum("bi,bi->b", there.score, step.direction)
        rising = rising & (there.loglik >= least) & (slope >= 0)
        fraction = np.where(rising, longer, fraction)
    return fraction
