"""The maximum of likelihoods that compare rows within strata, or the reason why there is none.

Each problem of a batch has its own likelihood, with its own copy of the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .._kernels.linalg.cholesky import solve
from .._kernels.linalg.status import Status
from .._kernels.tiles.scaling import Basis
from .._types import Array, Flags, Floats
from .batched import OK, member, with_member
from .first_pass import FirstPass
from .likelihood import with_equal_traces
from .newton import Geometry, Limits, Maximum, continued, maximize
from .objective import Evaluation
from .runs import Columns, Sums
from .space import Space, mean_square_triangle, span

# Information below this much an event has faded, as it does on the way to an infinite estimate.
_FADED = 1e-7
# A coefficient takes part in a direction if its share of the change in the index is above this.
_PART = 1e-5
# How far a row may lie on the wrong side, as a share of the largest margin: by the rounding in a
# direction, and by the error of a search that stopped once the information had faded.
_ROUNDING, _SEARCH_ERROR = 1e-12, 1e-6
# A search that ran flat goes on in rounds, each in the units of the information at its start.
_ROUNDS, _STEPS_PER_ROUND = 8, 6
_SAMPLE_LIMITS = Limits(tol=3e-2, max_iter=8)
_ONE = np.ones(1, bool)


class Likelihood(Protocol):
    """That of one problem, with its weights scaled as the tile's are."""

    @property
    def events(self) -> float:
        """The weight of the outcomes that carry information."""

    @property
    def digest(self) -> int:
        """A hash of the strata, so that fits with different ones are not compared."""

    def within_triangle(self, basis: Basis) -> Floats | None:
        """The triangle of what it sees of the columns, or None if that is all their variation."""

    def sums(self, columns: Columns, theta: Floats) -> Sums: ...

    def sample(self) -> Likelihood | None:
        """That of a part of the rows, if they are so many that it saves time to start there."""

    def margins(self, columns: Columns, direction: Floats) -> tuple[float, float]:
        """The most by which a direction ranks two rows as their outcomes do, and the other way."""

    def certain_rows(self, columns: Columns, direction: Floats) -> Array:
        """The rows that say nothing more, far along a direction that ranks none wrongly."""


def columns_of(space: Space, problem: int = 0) -> Columns:
    basis, whitener = member(space.basis, problem), space.whitener[problem]
    return Columns(basis, whitener, bool(space.ill_conditioned[problem]))


def _with_triangle(first: FirstPass, within: Floats) -> Space:
    """The space of columns with the first pass's means, and this triangle about them.

    Rounding is judged against the columns' whole size, their differences between strata included.
    """
    triangle = first.triangle / first.triangle[:, :1, :1]
    sizes = (triangle[0] ** 2).sum(0)
    triangle[:, 1:] = within[:, 1:] / within[0, 0, 0]
    return span(first._replace(triangle=triangle), True, absorbed=sizes)


def within_space(first: FirstPass, whole: Space, likelihoods: Sequence[Likelihood | None]) -> Space:
    """Each problem's columns, without those that its likelihood cannot tell from the others."""
    space = whole
    for number, likelihood in enumerate(likelihoods):
        own = member(first, number)
        within = likelihood.within_triangle(own.basis) if likelihood else None
        if within is not None:
            space = with_member(space, number, _with_triangle(own, within))
    return space


def _maximize(
    likelihoods: Sequence[Likelihood | None], space: Space, start: Floats, limits: Limits
) -> Maximum:
    problems, size = start.shape
    columns = [columns_of(space, number) for number in range(problems)]

    def derivatives(theta: Floats, active: Flags, order: int) -> Evaluation:
        found = [
            likelihood.sums(own, at) if wanted and likelihood else Sums.undefined(size)
            for likelihood, own, at, wanted in zip(likelihoods, columns, theta, active, strict=True)
        ]
        return Evaluation(*map(np.array, zip(*found, strict=True)))

    events = np.array([each.events if each else 1.0 for each in likelihoods])
    active = np.array([each is not None for each in likelihoods])
    geometry = Geometry(space.used & (np.arange(size) > 0), events, common=size)
    return maximize(derivatives, start, active, geometry, limits)


def _sample_start(likelihood: Likelihood, space: Space, start: Floats) -> Floats:
    sample = likelihood.sample()
    found = sample and _maximize([sample], space, start, _SAMPLE_LIMITS)
    return found.theta if found and found.status[0] == OK else start


class Solution(NamedTuple):
    """``escape`` has, per problem, a working direction in which the likelihood rises for ever, or
    zeros. ``signs`` marks the columns that it moves, or those along which the likelihood is flat.
    """

    space: Space
    maximum: Maximum
    status: Array
    escape: Floats
    signs: Floats


def find_maximum(
    likelihoods: Sequence[Likelihood | None], space: Space, start: Floats | None, limits: Limits
) -> Solution:
    """A problem with no likelihood is left alone."""
    origin = np.zeros(space.used.shape)
    if start is None and len(likelihoods) == 1 and likelihoods[0]:
        start = _sample_start(likelihoods[0], space, origin)
    found = _maximize(likelihoods, space, origin if start is None else start, limits)
    solution = Solution(space, found, found.status, origin, origin)
    for number, likelihood in enumerate(likelihoods):
        if likelihood is None:
            continue
        own = member(solution, number)
        if not _in_doubt(likelihood, own):
            continue
        if start is not None and start[number].any():
            # The likelihood may have been flat only because the start was far off.
            again = _maximize([likelihood], own.space, origin[:1], limits)
            own = own._replace(maximum=again, status=again.status)
        own = _settle(likelihood, own, limits) if _in_doubt(likelihood, own) else own
        whole, single = with_equal_traces(solution.maximum, own.maximum)
        solution = with_member(
            solution._replace(maximum=whole), number, own._replace(maximum=single)
        )
    return solution


def _in_doubt(likelihood: Likelihood, solution: Solution) -> bool:
    """Whether the search failed, or left less information in some direction than is due."""
    information, used = solution.maximum.here.information, solution.space.used.copy()
    used[:, 0] = False
    excess = information - _FADED * likelihood.events * np.eye(used.shape[1])
    _, _, pivot = solve(excess, np.zeros(used.shape), used, _ONE, 0)
    return bool(solution.status[0] != OK or (used.any() and not pivot[0] > 0))


def _faded(likelihood: Likelihood, solution: Solution) -> Floats:
    """Columns that span the working directions in which little information is left."""
    used = np.flatnonzero(solution.space.used[0, 1:]) + 1
    information = np.nan_to_num(solution.maximum.here.information[0][np.ix_(used, used)])
    values, vectors = np.linalg.eigh(information)
    faded = values <= _FADED * likelihood.events
    directions = np.zeros((solution.space.used.shape[1], faded.sum()))
    directions[used] = vectors[:, faded]
    return directions


def _without_noise(space: Space, direction: Floats) -> Floats:
    """The tile's coefficients along a working direction, with 0 for those that barely move."""
    coefficients = space.whitener[0] @ direction
    moves = np.abs(coefficients) * np.linalg.norm(
        mean_square_triangle(space.triangle)[0, 1:], axis=0
    )
    return np.where(moves > _PART * moves.max(), coefficients, 0)


def tile_columns(space: Space) -> Columns:
    """The first problem's, with no whitening."""
    return columns_of(space)._replace(whitener=np.eye(space.used.shape[1]), ill_conditioned=False)


def _settle(likelihood: Likelihood, solution: Solution, limits: Limits) -> Solution:
    """For one problem whose search ended badly, or where little information was left."""
    space, found = solution.space, solution.maximum
    faded, theta, plain = _faded(likelihood, solution), found.theta[0], tile_columns(space)
    overlap, escape = np.inf, np.zeros(len(theta))
    for direction in faded @ (faded.T @ theta), found.step.direction[0], theta:
        direction = _without_noise(space, np.nan_to_num(direction))
        right, wrong = likelihood.margins(plain, direction)
        if right > 0 and wrong / right < overlap and overlap > _ROUNDING:
            overlap, escape = wrong / right, direction
    separated = solution._replace(
        status=np.full_like(solution.status, Status.SEPARATED),
        escape=escape[None],
        signs=np.sign(escape)[None],
    )
    if overlap <= _ROUNDING:
        return separated
    # One wild value of x makes the other rows' overlap look like an error of the search. But then
    # the information is small only in that column's units, and not for a combination of columns.
    information = likelihood.sums(plain, space.whitener[0] @ theta).information
    if overlap <= _SEARCH_ERROR and _least_correlation(information, space) <= _SEARCH_ERROR:
        return separated
    if found.status[0] not in (OK, Status.FLAT, Status.STALLED):
        return solution
    if (further := _search_on(likelihood, solution, limits)) is not None:
        return further
    if overlap <= _SEARCH_ERROR:
        return separated
    if found.status[0] == Status.STALLED or not faded.size:
        return solution._replace(status=np.full_like(solution.status, Status.STALLED))
    return solution._replace(
        status=np.full_like(solution.status, Status.UNIDENTIFIED),
        signs=np.sign(_without_noise(space, faded[:, 0]))[None],
    )


def _least_correlation(information: Floats, space: Space) -> float:
    """The least eigenvalue of the information, once each column has one unit of it."""
    used = np.flatnonzero(space.used[0, 1:]) + 1
    own = information[np.ix_(used, used)]
    if not (np.diag(own) > 0).all():
        return 0.0
    return float(np.linalg.eigvalsh(own / np.sqrt(np.outer(np.diag(own), np.diag(own)))).min())


def _search_on(likelihood: Likelihood, solution: Solution, limits: Limits) -> Solution | None:
    """Go on in units in which the information is one per event, until those units settle."""
    space, found = solution.space, solution.maximum
    used = np.ix_(*[np.flatnonzero(space.used[0, 1:]) + 1] * 2)
    for _ in range(_ROUNDS):
        coefficients = space.whitener[0] @ found.theta[0]
        information = likelihood.sums(tile_columns(space), coefficients).information[used]
        try:
            root = np.linalg.cholesky(information / likelihood.events).T
        except np.linalg.LinAlgError:
            return None
        change = np.eye(len(coefficients))
        change[used] = np.linalg.inv(root @ space.whitener[0][used])
        theta = np.zeros_like(found.theta)
        theta[0, used[1][0]] = root @ coefficients[used[1][0]]
        whitener = space.whitener @ change
        whitener[0][used] = np.linalg.inv(root)
        mapping = whitener.copy()
        mapping[:, 0] = space.mapping[:, 0] @ change
        space = space._replace(whitener=whitener, mapping=mapping)
        more = _maximize(
            [likelihood], space, theta, Limits(limits.tol, _STEPS_PER_ROUND, patient=True)
        )
        found = continued(found, more)
        left = np.linalg.eigvalsh(np.nan_to_num(more.here.information[0][used]))
        if more.status[0] == OK and left.min() > likelihood.events / 2:
            return solution._replace(space=space, maximum=found, status=more.status)
    return None
