"""Newton-Raphson with a line search, for a batch of problems that advance side by side."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels.linalg.cholesky import solve
from .._kernels.linalg.status import Status
from .._kernels.linalg.steps import along, step_errors, step_lengths
from .._kernels.tiles.marks import above, count, counted, not_above, succeeded
from .._types import Array, Flags, Floats
from .batched import choose, failed
from .line_search import Derivatives, Step, line_search
from .objective import Evaluation

# A step below this that is no smaller than the last one is rounding noise in the score.
_NOISE_FLOOR = 1e-6
_SHRINKING = 0.9
# A long step that promises less than this says that the maximum may lie at infinity.
_FLAT_DECREMENT = 1e-9
_FLAT_LENGTH = 1e-3
# So does a relative pivot that leaves a step few digits, once the decrement per row is small.
_FLAT_PIVOT = 1e-12
_NEARLY_LEVEL = 1e-4
# Curvature below this share of the diagonal is rounding, and a step does not divide by less.
_LEAST_CURVATURE = 1e-10
_TINY = float(np.finfo(float).tiny)  # the pivot of a singular information


class Limits(NamedTuple):
    tol: float = 1e-10
    max_iter: int = 100
    patient: bool = False  # whether to go on along a direction that is nearly flat


class Geometry(NamedTuple):
    """How to judge steps, per problem.

    ``used`` marks the parameters that may move, the first ``common`` of which share their units.
    ``mass`` counts the rows. A step's length is its largest entry, as it is or times ``metric``.
    """

    used: Flags
    mass: Floats
    common: int = 0
    metric: Floats | None = None


class Maximum(NamedTuple):
    """Where each search ended. ``here`` and ``step`` are from the last point evaluated.

    ``trace`` has the log-likelihood, the decrement and the step's length at each point, of which
    a problem has one more than ``iterations``.
    """

    status: Array
    theta: Floats
    loglik: Floats
    here: Evaluation
    step: Step
    iterations: Array
    trace: Floats


def maximize(
    derivatives: Derivatives,
    start: Floats,
    active: Flags,
    geometry: Geometry,
    limits: Limits,
    improve: Callable[[Floats, Evaluation, Step], Step] | None = None,
) -> Maximum:
    """Climb from ``start`` until every active problem has stopped.

    ``improve`` may change a step, which the line search then judges as it would any other.
    """
    theta, here = start, derivatives(start, active, 2)
    status = failed(np.zeros(len(start), np.int32), np.isnan(here.loglik), Status.BAD_START)
    running = started = active & succeeded(status)
    iterations, trace, last_step = np.zeros(len(start), np.int64), [], None
    while True:
        step = newton_step(here, started, geometry)
        trace.append((here.loglik, step.decrement, step.length))

        if count(flat := is_flat(step, running, geometry.mass, limits)):
            status, running = failed(status, flat, Status.FLAT), running & ~flat
        running = unconverged(step, last_step, running, geometry.mass, limits.tol)
        if len(trace) > limits.max_iter or not count(running):
            break

        last_step = step
        if improve:
            step = improve(theta, here, step)
        theta, here, moved = line_search(derivatives, theta, here, step, running, geometry.mass)
        if moved is not running:
            status, running = failed(status, running & ~moved, Status.STALLED), moved
        iterations = counted(iterations, moved)

    status = failed(status, running, Status.UNFINISHED)
    # The last step is too small to need checking.
    done = succeeded(status)
    return Maximum(
        status=status,
        theta=along(theta, done.astype(float), step.direction),
        loglik=choose(done, here.loglik + step.decrement / 2, here.loglik),
        here=here,
        step=step,
        iterations=iterations,
        trace=np.array(trace).transpose(2, 0, 1),
    )


def continued(earlier: Maximum, later: Maximum) -> Maximum:
    """One problem's later search, with the steps and the trace of the one that it goes on from."""
    trace = np.concatenate([earlier.trace[:, : earlier.iterations[0]], later.trace], 1)
    return later._replace(iterations=earlier.iterations + later.iterations, trace=trace)


def newton_step(here: Evaluation, active: Flags, geometry: Geometry) -> Step:
    """The inverse information times the score, made to go uphill where the former is indefinite."""
    used, common = geometry.used, geometry.common
    direction, decrement, pivot = solve(here.information, here.score, used, active, common)
    if count(unsolved := not_above(pivot, 0, active)):
        score = here.score[unsolved]
        uphill, definite = _uphill(here.information[unsolved], score, used[unsolved], common)
        with np.errstate(over="ignore"):  # a likelihood without bound promises any gain
            direction[unsolved], decrement[unsolved] = uphill, (uphill * score).sum(1)
        pivot[unsolved] = definite * _TINY
    return Step(direction, decrement, step_lengths(direction, geometry.metric), pivot)


def _uphill(information: Floats, score: Floats, used: Flags, common: int) -> tuple[Floats, Flags]:
    """Newton's step with each eigenvalue of the scaled information replaced by its size, and
    where none of them is negative.

    Along a direction of the wrong curvature it goes uphill as far as that curvature suggests, and
    along the others it is still Newton's step.
    """
    diagonal = np.abs(np.diagonal(information, axis1=1, axis2=2)) * used
    diagonal[:, :common] = diagonal[:, :common].max(1, keepdims=True, initial=0)
    unit = used / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    scaled, pull = information * unit[:, :, None] * unit[:, None, :], score * unit
    # A matrix that is only singular, as under separation, needs no eigenvalues.
    ridge = _LEAST_CURVATURE * np.eye(used.shape[1])
    direction, _, pivot = solve(scaled + ridge, pull, used, np.ones(len(used), bool), 0)
    indefinite = pivot == 0
    values, vectors = np.linalg.eigh(scaled[indefinite])
    along = (pull[indefinite, None] @ vectors)[:, 0] / np.maximum(np.abs(values), _LEAST_CURVATURE)
    direction[indefinite] = (vectors @ along[:, :, None])[:, :, 0]
    return direction * unit, ~indefinite


def unconverged(
    step: Step, last_step: Step | None, running: Flags, mass: Floats, tol: float
) -> Flags:
    """Where a running search has a step beyond the tolerance, unless that is tiny and rounding
    keeps it from shrinking."""
    error = step_errors(step.length, step.decrement, mass)
    running = above(error, tol, running)
    if last_step is None:
        return running
    earlier = step_errors(last_step.length, last_step.decrement, mass)
    tiny = not_above(error, _NOISE_FLOOR, not_above(earlier, _NOISE_FLOOR / _SHRINKING, running))
    return running & ~(tiny & (error >= _SHRINKING * earlier)) if count(tiny) else running


def is_flat(step: Step, running: Flags, mass: Floats, limits: Limits) -> Flags:
    """Where a running search has come to a flat stretch, and not to a single maximum."""
    pivot, level = step.smallest_pivot, not_above(step.decrement, _FLAT_DECREMENT, running)
    weak = not_above(pivot, _FLAT_PIVOT, running)
    long_and_level = above(step.length, max(_FLAT_LENGTH, limits.tol), level)
    if not count(weak) and not count(long_and_level):
        return weak
    settled = step_errors(step.length, step.decrement, mass) <= max(limits.tol, _NOISE_FLOOR)
    flat = (pivot <= _TINY) & (level | settled)
    if not limits.patient:
        flat |= long_and_level | (weak & (pivot > 0) & (step.decrement <= _NEARLY_LEVEL * mass))
    return running & flat
