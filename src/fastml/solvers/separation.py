"""Which rows, if any, some direction separates, so that the likelihood has no maximum.

By the time that a search has run flat, it fits the separated rows with certainty. So a separating
direction leaves the index of all the other rows as it is: it lies in the null space of their
columns, which one more QR pass gives. The part of the estimate in that null space nearly always
shows the separation at once, and a linear programme settles the rest.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes import separation as kernels
from .._types import Flags, Floats
from ..data.block import Block, Source
from .coordinates import Coordinates, Point, coordinates_of
from .first_pass import FirstPass, first_pass, in_basis
from .problem import Problem, spaces_of

# A row may be on the wrong side by this much of the largest margin: it covers the rounding in a
# direction, and overlap this slight would put the estimate near 1e9.
_SLACK = 1e-9
# A row counts as separated if its margin is above this share of the largest.
_CLEAR = 1e-7
# A search runs flat once the separated rows' probabilities are within 1e-9 of one in all.
DOUBT = 1e-5
_MOST_CUTS = 200  # rounds of the linear programme, each of which adds rows
_LEAST_ROWS_ADDED, _ROWS_PER_AXIS = 64, 4  # in one round


def _concatenate(first: Flags, second: Flags) -> Flags:
    return np.concatenate([first, second], 1)


def _without(mark: Callable[..., Flags], args: Sequence[Any], block: Block) -> Block:
    marks = block.run(mark, _concatenate, *args)
    lengths = np.full(len(marks), block.length) if block.bounds is None else np.diff(block.bounds)
    marked = np.flatnonzero(marks.any(1)).tolist()
    return block.without_rows({number: marks[number, : lengths[number]] for number in marked})


def _visit[T](omit: Callable[[Block], Block], task: Callable[[Block], T], block: Block) -> T:
    return task(omit(block))


def _run(kernel: Any, merge: Any, args: Sequence[Any], block: Block) -> Any:
    return block.run(kernel, merge, *args)


class _Remaining:
    """A stream whose blocks lose some rows as they come."""

    problems = 1

    def __init__(self, stream: Source, omit: Callable[[Block], Block]) -> None:
        self._stream, self._omit, self.pieces = stream, omit, getattr(stream, "pieces", 1)

    def reduce[T](self, task: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return self._stream.reduce(partial(_visit, self._omit, task), merge)

    def run[T](self, kernel: Callable[..., T], merge: Callable[[T, T], T], *args: Any) -> T:
        return self.reduce(partial(_run, kernel, merge, args), merge)


def _remaining(source: Source, mark: Callable[..., Flags], *args: Any) -> Source:
    omit = partial(_without, mark, args)
    return omit(source) if isinstance(source, Block) else _Remaining(source, omit)


class Overlap(NamedTuple):
    """Some of each problem's rows, with the coordinates that they would have by themselves."""

    source: Source
    first: FirstPass
    coordinates: Coordinates


def _overlap(problem: Problem, source: Source) -> Overlap:
    first = first_pass(source, problem.family.kernel)
    # The weights keep their scale, so that log-likelihoods stay comparable.
    basis = first.basis._replace(scale=first.basis.scale.copy())
    basis.weight_scale[:] = problem.first.basis.weight_scale
    first = in_basis(first, basis)
    spaces = spaces_of(source, problem.parameters, first)
    return Overlap(source, first, coordinates_of(problem.parameters, spaces))


def uncertain_rows(problem: Problem, theta: Floats, active: Flags, doubt: float = DOUBT) -> Overlap:
    """The rows that theta does not fit with certainty."""
    point = problem.objective.point(theta, active)
    return _overlap(problem, _remaining(problem.source, kernels.certain_rows, point, doubt))


def lost_columns(problem: Problem, overlap: Overlap) -> Flags:
    """The first index's coefficients that all the rows identify, and these do not."""
    main = problem.parameters.indices[0].parameters
    return (problem.coordinates.kept & ~overlap.coordinates.kept)[:, main]


def _along(problem: Problem, direction: Floats, active: Flags) -> Point:
    return problem.objective.point(np.ascontiguousarray(np.nan_to_num(direction)), active)


def _largest(first: Sequence[Floats], second: Sequence[Floats]) -> tuple[Floats, ...]:
    return tuple(map(np.maximum, first, second, strict=True))


def margin_along(
    problem: Problem, direction: Floats, active: Flags, slack: float = _SLACK
) -> Floats:
    """Per problem, the largest margin along a direction if it separates the rows, or else 0."""
    point = _along(problem, direction, active)
    gain, violation = problem.source.run(kernels.extreme_margins, _largest, point)
    return np.where(violation <= slack * gain, gain, 0)


def null_part(problem: Problem, overlap: Overlap, coefficients: Floats) -> Floats:
    """The first index's coefficients, less those of the overlap's own columns that give its rows
    the same index. For one problem, there may be many rows of them."""
    own, main = overlap.coordinates, problem.parameters.indices[0].parameters
    theta = own.working_direction(problem.parameters, coefficients)
    fitted = (own.jacobian @ np.nan_to_num(theta)[:, :, None])[:, :, 0]
    rest = np.zeros_like(coefficients)
    rest[:, main] = (coefficients - fitted)[:, main]
    return rest


def _working_direction(problem: Problem, coefficients: Floats) -> Floats:
    return problem.coordinates.working_direction(problem.parameters, coefficients)


def null_space(problem: Problem, overlap: Overlap) -> Floats:
    """For one problem, a row of coefficients for each lost column, which leave the overlap's index
    as it is."""
    lost = np.flatnonzero(lost_columns(problem, overlap)[0])
    units = np.zeros((len(lost), problem.parameters.size))
    units[np.arange(len(lost)), lost] = 1
    return null_part(problem, overlap, units)


def _merge_violators(first: Sequence[Floats], second: Sequence[Floats]) -> tuple[Floats, ...]:
    (total, rows, violation), (more, other_rows, other) = first, second
    worse = (violation >= other)[:, None]
    return total + more, np.where(worse, rows, other_rows), np.maximum(violation, other)


def cheapest_direction(problem: Problem, axes: Floats) -> tuple[Floats, Floats] | None:
    """The separating combination of the rows of ``axes``, which are coefficients, whose weights
    have the least absolute sum. Gives those weights and the working direction, or None.

    The linear programme holds only the rows that some earlier direction violated.
    """
    from scipy.optimize import linprog

    one, size = np.ones(1, bool), problem.parameters.indices[0].parameters.stop
    working = _working_direction(problem, axes)
    keep = max(_LEAST_ROWS_ADDED, _ROWS_PER_AXIS * len(axes))

    def inspect(direction: Floats) -> tuple[Floats, ...]:
        point = _along(problem, direction, one)
        return problem.source.run(kernels.violators, _merge_violators, point, keep)

    total = working[:, :size] @ inspect(np.zeros((1, working.shape[1])))[0]
    if not total.any():
        return None
    # A weight is the difference of two that are not negative.
    pull, cuts = np.r_[total, -total] / np.abs(total).max(), np.empty((0, len(axes)))
    for _ in range(_MOST_CUTS):
        answer = linprog(
            np.ones(len(pull)),
            A_ub=np.hstack([-cuts, cuts]),
            b_ub=np.zeros(len(cuts)),
            A_eq=pull[None],
            b_eq=[1.0],
            options={"primal_feasibility_tolerance": _SLACK / 10},
        )
        if answer.x is None or not answer.success:
            return None
        weights = answer.x[: len(axes)] - answer.x[len(axes) :]
        direction = weights[None] @ working
        if margin_along(problem, direction, one)[0]:
            return weights, direction
        _, rows, violation = inspect(direction)
        cuts = np.vstack([cuts, rows[violation > 0] @ working[:, :size].T])
    return None


def escape_of(problem: Problem, theta: Floats, uncertain: Overlap) -> Floats:
    """Per problem, the direction of the part of theta that the uncertain rows leave free."""
    estimate = problem.coordinates.coefficients(theta)
    return _working_direction(problem, null_part(problem, uncertain, estimate))


def search_null_space(problem: Problem, uncertain: Overlap) -> Floats | None:
    """For one problem, a separating direction among those that the uncertain rows leave free."""
    axes = null_space(problem, uncertain)
    found = cheapest_direction(problem, unit_length(problem, axes)) if len(axes) else None
    return found and found[1]


def unit_length(problem: Problem, axes: Floats) -> Floats:
    """Each row of coefficients, scaled to move the index by a root mean square of one."""
    return axes / np.linalg.norm(_working_direction(problem, axes), axis=1, keepdims=True)


def without_separated(problem: Problem, escape: Floats, separated: Flags) -> Source:
    """The rows that these problems' separating directions leave alone."""
    least = _CLEAR * margin_along(problem, escape, separated)
    return _remaining(
        problem.source, kernels.rows_beyond, _along(problem, escape, separated), least
    )


def unseparated_rows(problem: Problem, escape: Floats) -> Overlap:
    return _overlap(problem, without_separated(problem, escape, np.ones(1, bool)))
