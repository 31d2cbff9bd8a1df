"""Which parameters are to blame where a likelihood has no maximum, or no single one."""

from typing import NamedTuple

import numpy as np

from .._kernels.linalg.status import Status
from .._types import Flags, Floats
from .newton import Maximum
from .problem import Problem
from .separation import Overlap, cheapest_direction, lost_columns, null_space, unit_length
from .space import mean_square_triangle

# A coefficient takes part in a direction if its share of the change in the index is above this.
_PART = 1e-6
# That share, for a direction that is known only as well as a search finds it.
_ROUGH_PART = 1e-3
# Information below this much a row, or this share of the largest, is none.
_FADED = 1e-7
# A parameter has run off if it has moved this many units of its index and not stopped.
_FAR = 8.0
# The same for a direction in which the information has faded, which takes about 16 units.
DRIFT = 4.0
# Up to this many columns, a linear programme finds the fewest that separate every row.
_FEW_COLUMNS = 60


class Blame(NamedTuple):
    """For one problem: its status, and for each coefficient the way that it runs off or is flat,
    as +1 or -1, or 0 if it is not involved."""

    status: Status
    signs: Floats


def _spreads(problem: Problem) -> Floats:
    """How far a unit of each coefficient moves its index, by root mean square about the mean."""
    coordinates, spreads = problem.coordinates, np.zeros(problem.coordinates.used.shape)
    for placed, space in zip(problem.parameters.indices, coordinates.spaces, strict=True):
        own = spreads[:, placed.parameters]
        if space is not None:
            centred = mean_square_triangle(space.triangle)[:, 1:, placed.columns]
            own[:, 1:] = np.linalg.norm(centred, axis=1) / space.basis.scale[:, placed.columns]
        if placed.index.units == "response":
            own *= coordinates.basis.response_scale[:, None]
    return spreads


def involved(problem: Problem, directions: Floats, share: float = _PART) -> Floats:
    """Per problem, the signs of the coefficients that a working direction moves. A constant is
    among them only if nothing else in its index is."""
    jacobian = problem.coordinates.jacobian
    change = (jacobian @ directions[:, :, None])[:, :, 0]
    least = share * np.abs(directions).max(1, keepdims=True)
    moves = np.abs(change) * _spreads(problem) > least
    for placed in problem.parameters.indices:
        own = placed.parameters
        only = ~moves[:, own].any(1, keepdims=True) & (np.abs(directions[:, [own.start]]) > least)
        moves[:, own] |= only & (jacobian[:, own, own.start] != 0)
    return np.sign(change) * moves


def blame_flatness(problem: Problem, start: Floats, found: Maximum) -> Blame:
    """For one problem that is not separated, and whose search found no regular maximum."""
    used, status = problem.coordinates.used[0], Status(found.status[0])
    moved = found.theta[0] - start[0]
    far = np.zeros(len(used))
    for placed in problem.parameters.indices[1:]:
        if not placed.columns and abs(moved[placed.parameters.start]) > _FAR:
            far[placed.parameters] = np.sign(moved[placed.parameters])
        elif placed.columns and status not in (Status.OK, Status.FLAT):
            # A likelihood may rise without bound, as where the scale of one row goes to 0.
            slopes = slice(placed.parameters.start + 1, placed.parameters.stop)
            change = problem.coordinates.jacobian[0, slopes] @ moved
            change /= problem.coordinates.basis.scale[0, placed.columns]
            far[slopes] = np.sign(change) * (np.abs(change) > _FAR)
    information = found.here.information[0][np.ix_(used, used)]
    if status not in (Status.OK, Status.FLAT):
        return Blame(Status.BOUNDARY if far.any() else status, far)
    values, vectors = np.linalg.eigh(information)
    faded = np.abs(values) <= max(
        _FADED * max(problem.geometry().mass[0], values[-1]), np.abs(values).min()
    )
    flat = np.zeros((len(used), faded.sum()))
    flat[used] = vectors[:, faded]
    drift = flat @ (flat.T @ moved)
    if far.any() and not problem.family.indices[0].saturates:  # cuts run off with some slopes
        return Blame(Status.BOUNDARY, far)
    running = involved(problem, drift[None], _ROUGH_PART)[0]
    moving = [each.index for each in problem.parameters.indices if running[each.parameters].any()]
    if np.abs(drift).max() > DRIFT or (moving and all(index.saturates for index in moving)):
        return Blame(Status.BOUNDARY, running)
    return Blame(Status.UNIDENTIFIED, involved(problem, flat.T[:1], _ROUGH_PART)[0])


def support(problem: Problem, axes: Floats) -> Flags:
    """For each row of coefficients, those that are more than rounding."""
    spreads = _spreads(problem)[0]
    sizes = np.abs(axes) * spreads
    # A column without spread, such as the constant, counts by the level that it adds.
    space = problem.coordinates.main
    main = problem.parameters.indices[0]
    levels = np.r_[1, (space.basis.shift / space.basis.scale)[0, main.columns]]
    unit = problem.coordinates.basis.response_scale[0]
    level = np.flatnonzero(spreads[main.parameters] == 0)
    sizes[:, level] = np.abs(axes[:, level] * levels[level]) * unit
    largest = np.where(spreads > 0, sizes, 0).max(1, keepdims=True)
    return sizes > _PART * largest


def separating_columns(problem: Problem, remaining: Overlap) -> Flags:
    """The groups of coefficients that separate rows, as a row of marks each.

    Each group is a dependence among the columns on the rows that remain. Where those rows are too
    few to show much, the group is the fewest columns that separate the others.
    """
    groups = support(problem, null_space(problem, remaining))
    lost, kept = lost_columns(problem, remaining)[0], problem.coordinates.kept[0]
    saturated = remaining.first.tally["live"][0] <= remaining.coordinates.main.measures["rank"][0]
    if not saturated or lost.sum() > _FEW_COLUMNS:
        return groups
    main = problem.parameters.indices[0]
    # Centred columns, so that the cost of a slope does not depend on its column's mean.
    axes = np.eye(len(kept))[np.flatnonzero(kept[main.parameters])]
    if main.intercept:
        space = problem.coordinates.main
        means = mean_square_triangle(space.triangle)[0, 0] + space.basis.shift[0, :-1]
        slopes = axes[:, main.parameters][:, 1:]
        axes[:, 0] -= slopes @ (means / space.basis.scale[0, :-1])[main.columns]
    found = cheapest_direction(problem, unit_length(problem, axes))
    return groups if found is None else involved(problem, found[1]) != 0
