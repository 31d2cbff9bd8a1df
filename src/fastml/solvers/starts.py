"""Where the search of a likelihood starts."""

from dataclasses import replace

import numpy as np

from .._kernels.linalg.congruence import between
from .._kernels.linalg.estimates import apply
from .._types import Flags, Floats
from ..families.family import Setup
from .batched import OK, choose
from .newton import Limits, maximize
from .objective import Evaluation
from .problem import Problem, fits_exactly
from .subsample import THINNING

# A sample's maximum is about this far from that of all the rows, so more accuracy is wasted.
_SAMPLE_LIMITS = Limits(tol=3e-2, max_iter=15)
# The weight, in rows, of the pull on parameters that move no column's coefficient.
_WEAK = 1e-3
_ONE = np.ones(1)
# A start is abandoned if its log-likelihood is this many times worse than the default's.
_HOPELESS = 1e6


def default_start(problem: Problem, active: Flags) -> Floats:
    """The least-squares fit of the kernel's working response, improved by the family's rule."""
    parameters, space = problem.parameters, problem.coordinates.main
    theta, main = np.zeros(problem.coordinates.used.shape), parameters.indices[0].parameters
    theta[:, main], variance = space.theta[:, main], space.measures["residual"]
    if not parameters.in_response_units[0]:
        scale = choose(active, space.basis.response_scale, _ONE)
        theta[:, 0] += space.basis.response_shift
        theta /= scale[:, None]
    if not problem.family.start:
        return theta
    if not parameters.in_response_units[0]:
        variance = variance / scale**2
    objective = problem.objective_on(problem.sample or problem.source)

    def allowed(start: Floats) -> Floats:
        """Without any constant that a family set in an index which has none."""
        return np.ascontiguousarray(np.where(problem.coordinates.used, start, 0))

    def climb(
        start: Floats, free: Flags, tol: float, whole: bool = False, about: int | None = None
    ) -> tuple[Floats, Floats]:
        sample = None if whole else problem.sample
        if sample and about:
            sample = replace(sample, skip=max(sample.skip, sample.length // about - 1))
        rows = problem._replace(sample=sample)
        return _rough_maximum(rows, allowed(start), active, free, _SAMPLE_LIMITS._replace(tol=tol))

    setup = Setup(
        theta=theta,
        variance=np.where(active & ~fits_exactly(problem), variance, 1),
        tally=problem.first.tally,
        sums=problem.first.sums,
        slices=tuple(placed.parameters for placed in parameters.indices),
        derivatives=lambda at: objective.derivatives(allowed(at), active),
        response_scale=problem.coordinates.basis.response_scale,
        climb=climb,
    )
    return allowed(problem.family.start(setup))


def _rough_maximum(
    problem: Problem, start: Floats, active: Flags, free: Flags | None, limits: Limits
) -> tuple[Floats, Floats]:
    """The maximum on the sample, or on all rows if they are few, and the log-likelihood there.

    A pull towards the start, as strong as one row, keeps a rare dummy in place where those rows
    say little. A search that fails gives back its start.
    """
    likelihood, geometry = (
        problem.objective_on(problem.sample or problem.source),
        problem.geometry(free),
    )
    metric = problem.coordinates.metric
    identity = np.tile(np.eye(start.shape[1]), (len(start), 1, 1))
    pull = between(np.ascontiguousarray(metric.mT), identity) + _WEAK * identity

    def penalized(theta: Floats, wanted: Flags, order: int) -> Evaluation:
        found, gap = likelihood.derivatives(theta, wanted, order), theta - start
        force = apply(pull, gap)
        return Evaluation(
            found.loglik - (gap * force).sum(1) / 2,
            found.score - force,
            found.information + pull if order > 1 else found.information,
        )

    if problem.sample:
        geometry = geometry._replace(mass=geometry.mass / THINNING)
    start = np.ascontiguousarray(start)
    found = maximize(penalized, start, active, geometry, limits)
    reached = active & (found.status == OK)
    gap = found.theta - start
    loglik = found.loglik + (gap * apply(pull, gap)).sum(1) / 2
    return np.where(reached[:, None], found.theta, start), np.where(reached, loglik, -np.inf)


def sample_start(problem: Problem, start: Floats, active: Flags) -> Floats:
    if problem.family.several_peaks:
        return start
    return _rough_maximum(problem, start, active, None, _SAMPLE_LIMITS)[0]


def better_start(problem: Problem, given: Floats, default: Floats, active: Flags) -> Floats:
    """The user's start, unless the likelihood there has overflowed or nearly so."""
    objective = problem.objective_on(problem.sample or problem.source)
    ours, theirs = (objective.derivatives(at, active, 1).loglik for at in (default, given))
    usable = theirs > np.nan_to_num(ours - _HOPELESS * (np.abs(ours) + 1), nan=-np.inf)
    return np.where(usable[:, None], given, default)
