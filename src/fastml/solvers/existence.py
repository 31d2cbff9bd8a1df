"""Whether some direction separates the rows, so that the likelihood has no maximum."""

from typing import Any

import numpy as np

from .._kernels.linalg.search import Search
from .._kernels.passes.margins import margins
from .._types import Flags, Floats
from ..data.block import Block, Source
from ..families.records import Family
from .space import CONSTANT, STAND_IN, Point, Space, point_at

# A row may be on the wrong side by this much of the largest margin: it covers the rounding in a
# direction, and overlap this slight would put the estimate near 1e9.
_SLACK = 1e-9
_ROUNDS = 200


def _merge(first: tuple[Floats, ...], second: tuple[Floats, ...]) -> tuple[Floats, ...]:
    worse = first[2][..., -1:] >= second[2][..., -1:]
    return (
        np.maximum(first[0], second[0]),
        first[1] + second[1],
        np.where(worse, first[2], second[2]),
    )


def _along(source: Source, point: Point, direction: Floats, keep: int = 0) -> tuple[Any, ...]:
    """Whether the direction separates, the signed rows' sum, and some rows that violate it."""
    direction = np.nan_to_num(direction)
    extremes, total, violators = source.run(margins, _merge, point._replace(theta=direction), keep)
    gain, violation = extremes.T
    wrong = violators[violators[..., -1] > _SLACK * gain[:, None]]
    return (gain > 0) & (violation <= _SLACK * gain), total, wrong


def influence(space: Space, problem: int) -> Floats:
    """Rows that take a working direction to each user column's coefficient times its spread."""
    used = np.flatnonzero(space.used[problem, :-1])
    whitener, mapping = space.whitener[problem], space.mapping[problem]
    constant = space.measures[problem, CONSTANT]
    loadings = np.zeros_like(whitener)  # of the tile's columns on the working ones
    loadings[np.ix_(used, used)] = np.linalg.inv(
        (whitener if constant else mapping)[np.ix_(used, used)]
    )
    stand_in = int(space.measures[problem, STAND_IN])
    if stand_in:
        loadings[:, stand_in] = -loadings @ space.null[problem]
    return mapping * np.linalg.norm(loadings[1:], axis=0)[:, None]


def _sparsest(
    source: Source, point: Point, weights: Floats, fixed: Flags, used: Flags
) -> Floats | None:
    """The separating direction of least weighted size that leaves the ``fixed`` columns alone.

    The linear programme holds only the rows that some earlier direction violated.
    """
    from scipy.optimize import linprog

    m, p = len(used), int(used.sum())
    sizes, direction = weights[:, used], np.zeros((1, m))
    total = _along(source, point, direction)[1][0, used]
    if not total.any():
        return None
    equal = np.pad(np.vstack([total / np.abs(total).max(), sizes[fixed]]), ((0, 0), (0, m)))
    above = np.block([[sizes, -np.eye(m)], [-sizes, -np.eye(m)]])
    for _ in range(_ROUNDS):
        answer = linprog(
            np.repeat([0.0, 1.0], [p, m]),
            above,
            np.zeros(len(above)),
            equal,
            np.eye(len(equal))[0],
            bounds=(None, None),
            options={"primal_feasibility_tolerance": 1e-10},
        )
        if answer.x is None or not answer.success:
            return None
        direction[0, used] = answer.x[:p]
        separates, _, wrong = _along(source, point, direction, max(64, 4 * m))
        if separates[0]:
            return direction[0]
        above = np.vstack([above, np.pad(-wrong[:, used], ((0, 0), (0, m)))])
    return None


def involved(weights: Floats, direction: Floats) -> Flags:
    size = np.abs(weights @ direction)
    size[-1] = 0
    return size > 1e-6 * np.abs(direction).max()


def _search_rows(source: Source, point: Point, space: Space, problem: int) -> Floats:
    """A separating direction that involves just the columns responsible, or zero."""
    if isinstance(source, Block) and source.problems > 1:
        source = source.select(problem, problem + 1)
    alone = Point._make([point.family, *(array[problem : problem + 1] for array in point[1:])])
    weights, used = influence(space, problem), space.used[problem].copy()
    used[-1] = False
    columns, escape = np.zeros(len(used), bool), np.zeros(len(used))
    # Each round looks for a separation that the columns named so far have no part in.
    for _ in range(10 if len(space.used) == 1 else 1):
        direction = _sparsest(source, alone, weights, columns, used)
        if direction is None:
            break
        escape += direction / np.abs(direction).max()
        more = involved(weights, direction) & ~columns
        if not more.any():
            break
        columns |= more
    return escape


def diagnose(
    source: Source, family: Family, space: Space, search: Search, suspects: Flags
) -> tuple[Flags, Floats]:
    """Which suspects are separated, and along which direction.

    The rows' signs along the last step or along the parameters settle most cases. A linear
    programme settles the rest, and finds the fewest columns for a single fit.
    """
    separated, escape = np.zeros_like(suspects), np.zeros_like(search.step)
    point = point_at(family.kernel, space, search.theta, suspects)
    for direction in (search.step, search.theta):
        found = _along(source, point._replace(active=suspects & ~separated), direction)[0]
        separated[found], escape[found, :-1] = True, direction[found, :-1]
    if len(suspects) > 1:
        # Where only the extra parameter moves, the fit has failed whatever the programme finds.
        moves = np.abs(search.step)
        suspects = suspects & ~separated & (moves[:, -1] <= 100 * moves[:, :-1].max(1))
    for problem in np.flatnonzero(suspects):
        direction = _search_rows(source, point, space, int(problem))
        if direction.any():
            separated[problem], escape[problem] = True, direction
    return separated, escape
