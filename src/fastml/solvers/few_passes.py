"""The search of a large problem, in which a sample stands in for passes over all the rows."""

from functools import partial

import numpy as np

from .._kernels.linalg.cholesky import solve
from .._kernels.linalg.estimates import apply
from .._kernels.linalg.status import Status
from .._types import Flags, Floats
from .line_search import Step
from .newton import Geometry, Limits, Maximum, continued, maximize
from .objective import Evaluation
from .problem import Problem
from .secant import SecantInformation
from .subsample import THINNING

# A shorter step needs no third-order term, and a longer one is beyond the reach of the expansion,
# as is one that the term would change by more than a fifth.
_BENT_LENGTHS = 3e-5, 0.5
_MOST_BEND = 0.2
# From this many parameters, the information costs as much as several scores.
_WIDE = 48
_MOST_SCORE_STEPS = 20
# A step with the sample's information leaves less than a fifth of its length to go.
_LAST_SCORE_STEP = 5.0


def _bend_step(problem: Problem, theta: Floats, here: Evaluation, step: Step) -> Step:
    """Add the third-order term, as a sample shows it, to a Newton step (Chebyshev's method).

    That costs two passes over the sample and usually saves one over all the rows.
    """
    assert problem.sample is not None
    if not _BENT_LENGTHS[0] < step.length[0] < _BENT_LENGTHS[1]:
        return step
    sample, one = problem.objective_on(problem.sample), np.ones(1, bool)
    start, end = sample.derivatives(theta, one), sample.derivatives(theta + step.direction, one, 1)
    with np.errstate(all="ignore"):
        excess = end.score - start.score + apply(start.information, step.direction)
        excess *= np.trace(here.information[0]) / np.trace(start.information[0])
    bend = solve(here.information, excess, problem.coordinates.used, one, 0)[0]
    small = np.abs(bend).max() < _MOST_BEND * step.length[0]
    return step._replace(direction=step.direction + bend) if small else step


def _by_scores(problem: Problem, start: Floats, geometry: Geometry, limits: Limits) -> Maximum:
    """Steps that cost a score each, with an information that starts as the sample's."""
    assert problem.sample is not None
    whole, sample = problem.objective, problem.objective_on(problem.sample)
    one = np.ones(1, bool)

    def first(theta: Floats) -> Evaluation:
        information = THINNING * sample.derivatives(theta, one).information
        return whole.derivatives(theta, one, 1)._replace(information=information)

    steps = min(_MOST_SCORE_STEPS, limits.max_iter // 2)
    limits = Limits(_LAST_SCORE_STEP * limits.tol, steps)
    return maximize(SecantInformation(whole.derivatives, first), start, one, geometry, limits)


def maximize_large(
    problem: Problem, start: Floats, active: Flags, geometry: Geometry, limits: Limits
) -> Maximum:
    """The last point always has the exact information of all the rows."""
    derivatives, improve = problem.objective.derivatives, partial(_bend_step, problem)
    if problem.sampled and start.shape[1] >= _WIDE:
        near = _by_scores(problem, start, geometry, limits)
        if near.status[0] in (Status.OK, Status.UNFINISHED):
            left = limits._replace(max_iter=limits.max_iter - int(near.iterations[0]))
            return continued(near, maximize(derivatives, near.theta, active, geometry, left))
    return maximize(derivatives, start, active, geometry, limits, improve)
