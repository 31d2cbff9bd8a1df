"""The search of a large problem, in which a sample stands in for passes over all the rows."""

from functools import partial

import numpy as np

from .._kernels.linalg.cholesky import solve
from .._kernels.linalg.status import Status
from .._types import Flags, Floats
from .line_search import Derivatives, Step
from .newton import Geometry, Limits, Maximum, continued, maximize, newton_step
from .objective import Evaluation
from .problem import Problem
from .secant import SecantInformation
from .subsample import THINNING

# A shorter step needs no third-order term, and a longer one is beyond the reach of the expansion,
# as is one that the term would change by more than a fifth.
_BENT_LENGTHS = 3e-5, 0.5
_MOST_BEND = 0.2
_NEAR = 1e-3  # of a step, over which the score is linear to that share of the bend
# From this many parameters, the information costs as much as several scores.
_WIDE = 48
_MOST_SCORE_STEPS = 20
# A step with the sample's information leaves less than a fifth of its length to go.
_LAST_SCORE_STEP = 5.0
# From a sample's maximum, the decrement is a few hundredths of the log-likelihood at most. Above
# this share, some row is unlike any in the sample.
_MISLED = 0.2


def _bend_step(problem: Problem, theta: Floats, here: Evaluation, step: Step) -> Step:
    """Add the third-order term, as a sample shows it, to a Newton step (Chebyshev's method).

    That costs three of the sample's scores, and usually saves one over all the rows.
    """
    assert problem.sample is not None
    if not _BENT_LENGTHS[0] < step.length[0] < _BENT_LENGTHS[1]:
        return step
    sample, one = problem.objective_on(problem.sample), np.ones(1, bool)
    start, near, end = (
        sample.derivatives(theta + share * step.direction, one, 1).score for share in (0, _NEAR, 1)
    )
    with np.errstate(all="ignore"):
        fall = (start - near) / _NEAR  # the sample's information times the step
        excess = (end - start + fall) * (step.decrement[0] / (fall[0] @ step.direction[0]))
    bend = solve(here.information, excess, problem.coordinates.used, one, 0)[0]
    # A wild row in the sample counts many times over, in a direction that it alone makes steep.
    steepness = bend[0] @ here.information[0] @ bend[0]
    small = np.abs(bend).max() < _MOST_BEND * step.length[0]
    small &= steepness < _MOST_BEND**2 * step.decrement[0]
    return step._replace(direction=step.direction + bend) if small else step


def _unless_misled(here: Evaluation, active: Flags, geometry: Geometry) -> Evaluation:
    """The derivatives at the start, with no log-likelihood if the sample has led far astray."""
    if not active[0] or np.isnan(here.loglik[0]):
        return here
    decrement = newton_step(here, active, geometry).decrement[0]
    near = decrement < _MISLED * (abs(here.loglik[0]) + geometry.mass[0])
    return here if near else here._replace(loglik=np.full(1, np.nan))


def _by_scores(problem: Problem, start: Floats, geometry: Geometry, limits: Limits) -> Maximum:
    """Steps that cost a score each, with an information that starts as the sample's."""
    assert problem.sample is not None
    whole, sample = problem.objective, problem.objective_on(problem.sample)
    one = np.ones(1, bool)

    def first(theta: Floats) -> Evaluation:
        information = THINNING * sample.derivatives(theta, one).information
        here = whole.derivatives(theta, one, 1)._replace(information=information)
        return _unless_misled(here, one, geometry)

    steps = min(_MOST_SCORE_STEPS, limits.max_iter // 2)
    limits = Limits(_LAST_SCORE_STEP * limits.tol, steps)
    return maximize(SecantInformation(whole.derivatives, first), start, one, geometry, limits)


def maximize_large(
    problem: Problem, start: Floats, active: Flags, geometry: Geometry, limits: Limits
) -> Maximum:
    """The last point always has the exact information of all the rows. The status is BAD_START if
    the search had better do without the sample."""
    derivatives: Derivatives = problem.objective.derivatives
    if problem.sampled and start.shape[1] >= _WIDE:
        near = _by_scores(problem, start, geometry, limits)
        if near.status[0] == Status.BAD_START:
            return near
        if near.status[0] in (Status.OK, Status.UNFINISHED):
            left = limits._replace(max_iter=limits.max_iter - int(near.iterations[0]))
            return continued(near, maximize(derivatives, near.theta, active, geometry, left))

    def checked(theta: Floats, wanted: Flags, order: int) -> Evaluation:
        here = derivatives(theta, wanted, order)
        return _unless_misled(here, wanted, geometry) if theta is start else here

    return maximize(checked, start, active, geometry, limits, partial(_bend_step, problem))
