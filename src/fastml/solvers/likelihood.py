"""The maximum of a family's likelihood, or the reason why there is none."""

from typing import NamedTuple

import numpy as np

from .._kernels.linalg.status import Status
from .._kernels.tiles.marks import above, count, succeeded
from .._kernels.tiles.scaling import Basis
from .._types import Array, Flags, Floats
from ..data.block import Block, Source
from ..errors import InputError
from .batched import OK, choose, failed, member, with_member
from .coordinates import coordinates_of
from .diagnosis import blame_flatness
from .few_passes import maximize_large
from .first_pass import in_basis
from .newton import Limits, Maximum, continued, maximize
from .problem import Problem, fits_exactly, spaces_of
from .separation import (
    DOUBT,
    Overlap,
    escape_of,
    lost_columns,
    margin_along,
    search_null_space,
    uncertain_rows,
)

# Below this, relative information may mean that the maximum is at infinity or is not unique.
_SUSPECT = 1e-10
_SINGULAR = 1e-14  # and below this, it is rounding
# A wild row can rule out some of its outcomes, and stall the search, before it is certain of one.
_NEARLY_CERTAIN = 1e-2
# A scaled response's variance is below 1 unless the rows that chose its unit were unlike the rest.
_MOST_VARIANCE = 1e3
# A user's derivatives are checked this far from the start, where the score may happen to vanish,
# by differences over this spacing. A mistake in a formula misses by far more than the tolerance.
_CHECK_AT, _CHECK_SPACING, _CHECK_TOLERANCE = 0.1, 1e-4, 1e-3


class Solution(NamedTuple):
    """The problem, in the coordinates in which its search ended, and that search.

    If some problem failed in it, ``signs`` marks the coefficients to blame, and ``escape`` has a
    working direction that separates its rows, or zeros.
    """

    problem: Problem
    maximum: Maximum
    status: Array
    signs: Floats | None = None
    escape: Floats | None = None


def check_derivatives(problem: Problem, theta: Floats, active: Flags) -> None:
    """Compare a user's derivatives with differences along one line through the first problem."""
    size, spacing, tolerance = theta.shape[1], _CHECK_SPACING, _CHECK_TOLERANCE
    first = active & (np.cumsum(active) == 1)
    along = problem.coordinates.used * np.cos(np.arange(size)) / size**0.5
    below, at, above = (
        member(problem.objective.derivatives(theta + h * along, first), int(first.argmax()))
        for h in (_CHECK_AT - spacing, _CHECK_AT, _CHECK_AT + spacing)
    )
    if not first.any() or np.isnan(below.loglik + at.loglik + above.loglik):
        return
    line = along[first][0]
    given = {"first": at.score[0] @ line, "second": -line @ at.information[0] @ line}
    change = {"first": above.loglik - below.loglik, "second": (above.score - below.score) @ line}
    scale = sum(map(abs, given.values())) + tolerance**2 * abs(at.loglik[0])
    for name, value in given.items():
        if abs(value - change[name][0] / (2 * spacing)) > tolerance * scale:
            raise InputError(f"The family's {name} derivative disagrees with a numerical one.")


def in_the_response_spread(problem: Problem) -> Problem:
    """Steps are judged in the response's unit, which a few rows chose. If they were all censored,
    or missed an outlier, take the spread of all the rows in its place."""
    if not problem.parameters.in_response_units[0]:
        return problem
    variance = problem.coordinates.main.measures["total"]
    if not count(too_fine := (variance > _MOST_VARIANCE) & (problem.status == OK)):
        return problem
    factor = np.ones_like(problem.first.basis.scale)
    factor[too_fine, -1] = 2 ** -np.ceil(np.log2(variance[too_fine]) / 2)
    first = in_basis(problem.first, Basis(*(part * factor for part in problem.first.basis)))
    rows = problem.sample if problem.sample and problem.sampled else problem.source
    spaces = spaces_of(rows, problem.parameters, first)
    return problem._replace(first=first, coordinates=coordinates_of(problem.parameters, spaces))


def find_maximum(problem: Problem, start: Floats, limits: Limits) -> Solution:
    status, free = problem.status, None
    active = succeeded(status)
    if problem.family.has_spread and count(exact := active & fits_exactly(problem)):
        # With one-sided bounds that the regressors determine, any scale fits as well. Those
        # problems are searched at a fixed one, only to see whether they are separated too.
        tally = problem.first.tally
        one_sided = (tally["exact"] + tally["interval_censored"] == 0) & bool(problem.family.law)
        status = failed(status, exact & one_sided, Status.UNIDENTIFIED)
        status = failed(status, exact, Status.BOUNDARY)
        active = active & (~exact | one_sided)
        free = ~exact[:, None] | (np.arange(start.shape[1]) < problem.geometry().common)
    if problem.family.checked:
        check_derivatives(problem, start, active)
    geometry = problem.geometry(free)
    if problem.sample:
        found = maximize_large(problem, start, active, geometry, limits)
    else:
        found = maximize(problem.objective.derivatives, start, active, geometry, limits)
    if problem.sample and found.status[0] == Status.BAD_START:
        return Solution(problem, found, found.status)
    doubtful = active & ~above(found.step.smallest_pivot, _SUSPECT, succeeded(found.status))
    if not count(doubtful):
        return Solution(problem, found, status)
    return _settle(Solution(problem, found, status), start, doubtful, limits)


def _rows_of(source: Source, number: int) -> Source:
    return source.alone(number) if isinstance(source, Block) else source


def alone(problem: Problem, number: int) -> Problem:
    """One problem of a batch."""
    first, coordinates, status = member(
        (problem.first, problem.coordinates, problem.status), number
    )
    source = _rows_of(problem.source, number)
    return problem._replace(source=source, first=first, coordinates=coordinates, status=status)


def _settle(solution: Solution, start: Floats, doubtful: Flags, limits: Limits) -> Solution:
    """Decide for each doubtful problem: it is separated, has a maximum after all, or has none."""
    problem, found, status = solution.problem, solution.maximum, solution.status.copy()
    signs, escape = np.zeros_like(start), np.zeros_like(start)
    uncertain = uncertain_rows(problem, found.theta, doubtful)
    free = doubtful & lost_columns(problem, uncertain).any(1)
    if count(free):  # this settles most cases, all at once
        guess = escape_of(problem, found.theta, uncertain)
        separated = margin_along(problem, guess, free) > 0
        escape, doubtful = choose(separated, guess, escape), doubtful & ~separated
        status[separated] = Status.SEPARATED
    for number in map(int, np.flatnonzero(doubtful)):
        rest = Overlap(_rows_of(uncertain.source, number), *member(uncertain[1:], number))
        own = Solution(alone(problem, number), member(found, number), status[number : number + 1])
        own = _settle_one(own, start[number : number + 1], rest, limits)
        status[number] = own.status[0]
        if own.status[0] == OK:
            coordinates = with_member(problem.coordinates, number, own.problem.coordinates)
            problem = problem._replace(coordinates=coordinates)
            whole, single = with_equal_traces(found, own.maximum)
            found = with_member(whole, number, single)
        elif own.escape is not None:
            escape[number] = own.escape[0]
        elif own.signs is not None:
            signs[number] = own.signs[0]
    # With a parameter for each row, any outcomes of 0 and 1 can be fitted with certainty.
    saturated = problem.first.tally["nobs"] <= problem.coordinates.main.measures["rank"]
    certain = np.abs(found.loglik) < DOUBT
    status[(status == Status.SEPARATED) & saturated & certain] = Status.TOO_FEW_ROWS
    return Solution(problem, found, status, signs, escape)


def _settle_one(solution: Solution, start: Floats, uncertain: Overlap, limits: Limits) -> Solution:
    problem, stop, status = solution.problem, solution.maximum, solution.status
    escape, one = search_null_space(problem, uncertain), np.ones(1, bool)
    if escape is None and status[0] == OK and stop.status[0] in (OK, Status.FLAT):
        further, end = _search_on(problem, stop, uncertain, limits)
        regular = end.status[0] == OK
        if not regular or end.step.smallest_pivot[0] <= _SUSPECT:
            # More rows may have become certain on the way.
            escape = search_null_space(problem, uncertain_rows(further, end.theta, one))
        if escape is None and regular and end.step.smallest_pivot[0] > _SINGULAR:
            return Solution(further, end, status)
    if escape is not None:
        return solution._replace(status=np.array([Status.SEPARATED]), escape=escape)
    if status[0] != OK:
        return solution
    cause, signs = blame_flatness(problem, start, stop)
    return solution._replace(status=np.array([cause]), signs=signs[None])


def _search_on(
    problem: Problem, stop: Maximum, uncertain: Overlap, limits: Limits
) -> tuple[Problem, Maximum]:
    """Go on with one search that ran flat though no rows are separated.

    Rows that are fitted with certainty, such as one with an x of 1e9, say nothing more, yet they
    set the working columns' scale. The search goes on in the coordinates of the other rows.
    """
    theta, one = stop.theta, np.ones(1, bool)
    left = Limits(limits.tol, limits.max_iter - int(stop.iterations[0]), patient=True)
    live = problem.first.tally["live"][0]
    if uncertain.first.tally["live"][0] == live:
        uncertain = uncertain_rows(problem, theta, one, _NEARLY_CERTAIN)
    certain = uncertain.first.tally["live"][0] < live
    if certain and (problem.coordinates.kept == uncertain.coordinates.kept).all():
        coefficients = problem.coordinates.coefficients(theta)
        problem = problem._replace(coordinates=uncertain.coordinates)
        theta = problem.coordinates.working(problem.parameters, coefficients)
        others = problem.objective_on(uncertain.source)
        guess = maximize(others.derivatives, theta, one, problem.geometry(), left).theta
        # The certain rows may not be so at the others' maximum, and then they hold it back.
        if problem.objective.derivatives(guess, one, 0).loglik[0] >= stop.loglik[0]:
            theta = guess
    more = maximize(problem.objective.derivatives, theta, one, problem.geometry(), left)
    return problem, continued(stop, more)


def with_equal_traces(*searches: Maximum) -> list[Maximum]:
    """The searches with their traces padded to one length, so that they can share a batch."""
    points = max(each.trace.shape[1] for each in searches)
    return [
        each._replace(trace=np.pad(each.trace, ((0, 0), (0, points - each.trace.shape[1]), (0, 0))))
        for each in searches
    ]
