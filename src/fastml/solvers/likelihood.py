"""The maximum of a family's likelihood, or the reason why there is none."""

from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from .._kernels.linalg.cholesky import invert
from .._kernels.linalg.search import Search
from .._kernels.linalg.status import Status
from .._kernels.passes.likelihood import derivatives
from .._types import Array, Flags, Floats
from ..data.block import Block, Source
from ..errors import InputError
from ..families.records import Family
from .existence import diagnose
from .factor import BOUNDED, MASS, Factor
from .newton import FIRMNESS, FRACTION, LENGTH, Objective, information_of, maximize
from .space import CONDITION, RESIDUAL, SIZE, Space, point_at

# Below this, relative information may mean that the maximum is at infinity or is not unique.
_SUSPECT = 1e-10
_SINGULAR = 1e-14


class Limits(NamedTuple):
    tol: float = 1e-10
    max_iter: int = 100


class Maximum(NamedTuple):
    """``values`` are the log-likelihood, score and information. ``escape`` is a direction that
    separates the rows, or zero; it is None if no problem was in doubt."""

    theta: Floats
    values: Floats
    state: Floats
    trace: list[Floats]
    escape: Floats | None = None


def prepare(family: Family, space: Space, tally: Floats, status: Array, active: Flags) -> Floats:
    """Put the space in the likelihood's units, in place, and return the least-squares start."""
    theta, scale = space.theta.copy(), np.where(active, space.basis[:, 0, -1], 1)
    if family.start:
        variance = space.measures[:, RESIDUAL]
        exact = active & (variance <= (1e-13 * space.measures[:, SIZE]) ** 2)
        if exact.any():
            # With one-sided bounds that the regressors determine, any scale fits as well. Those
            # problems are searched at a fixed one, only to see whether they are separated too.
            unbounded = (tally[:, BOUNDED] == 0) & (family.law is not None)
            status[exact] = np.where(unbounded[exact], Status.UNIDENTIFIED, Status.BOUNDARY)
            active &= ~exact | unbounded
        variance = np.where(active & ~exact, variance, 1)
        theta[:, -1] = family.start(variance if family.standardized else variance / scale**2)
        space.used[:, -1] = space.kept[:, -1] = ~exact
    if not family.standardized:
        theta[:, 0] += space.basis[:, 1, -1]
        theta[:, :-1] /= scale[:, None]
        space.basis[:, :, -1] = 1, 0
    return theta


def working_parameters(slots: Floats, factor: Factor, space: Space, family: Family) -> Floats:
    """The working parameters that give the same index as the user's, which come by slot."""
    scale, shift = space.basis[:, 0], space.basis[:, 1]
    coef = slots * scale[:, -1:]
    coef[:, 1:] /= scale[:, 1:]
    coef[:, -1] = 0
    coef[:, 0] += (coef * shift).sum(1) - shift[:, -1]
    with np.errstate(invalid="ignore", divide="ignore"):
        triangle = factor.triangle / factor.triangle[:, :1, :1]
    theta = np.einsum(
        "bij,bi->bj", triangle @ space.whitener, np.einsum("bij,bj->bi", triangle, coef)
    )
    theta[:, -1] = slots[:, -1] + family.standardized * np.log(scale[:, -1])
    return np.ascontiguousarray(theta)


def objective_of(source: Source, family: Family, space: Space) -> Objective:
    def objective(theta: Floats, active: Flags) -> Floats:
        return source.run(derivatives, add, point_at(family.kernel, space, theta, active))

    return objective


def _new_search(start: Floats, space: Space, mass: Floats, active: Flags, limits: Limits) -> Search:
    condition = space.measures[:, CONDITION].copy()
    return Search(
        start, space.used, active, mass, space.whitener, condition, start.shape[1] - 1, *limits
    )


def sample_start(
    sample: Block, family: Family, space: Space, start: Floats, mass: Floats
) -> Floats:
    """A weak pull towards the start keeps a rare dummy in place, where the sample says little."""
    likelihood = objective_of(sample, family, space)
    metric = space.whitener[0] / space.measures[0, CONDITION]
    pull = np.einsum("ij,ik->jk", metric, metric) + 1e-3 * np.eye(len(metric))

    def objective(theta: Floats, active: Flags) -> Floats:
        gap = theta[0] - start[0]
        force = np.einsum("ij,j->i", pull, gap)
        return likelihood(theta, active) + np.concatenate(
            [[-gap @ force / 2], -force, pull.ravel()]
        )

    search = _new_search(start, space, mass / 16, np.ones(1, bool), Limits(3e-2, 15))
    maximize(objective, search)
    return search.theta if search.status[0] == Status.OK else start


def _bend_step(sample: Objective, used: Flags, search: Search) -> None:
    """Add the third-order term, as a sample shows it, to a full Newton step (Chebyshev's method).

    That costs two passes over the sample and usually saves one over all the rows.
    """
    state, m = search.state[0], used.shape[1]
    # A shorter step needs no help, and a longer one is beyond the reach of the expansion.
    if state[FRACTION] != 1 or not 3e-5 < state[LENGTH] < 0.5:
        return
    here, there = sample(search.theta, search.active), sample(search.trial, search.active)
    part, whole = information_of(here, m), information_of(search.values, m)
    with np.errstate(all="ignore"):
        excess = (there - here)[0, 1 : 1 + m] + np.einsum("ij,j->i", part[0], search.step[0])
        excess *= np.trace(whole[0]) / np.trace(part[0])
        bend = np.einsum("ij,j->i", invert(whole, used)[0][0], excess)
    if np.abs(bend).max() < 0.2 * state[LENGTH]:
        search.trial[0] += bend


def better_start(objective: Objective, given: Floats, default: Floats, active: Flags) -> Floats:
    """The user's start, unless the likelihood there has overflowed or nearly so."""
    ours, theirs = objective(default, active)[:, 0], objective(given, active)
    usable = np.isfinite(theirs).all(1) & (theirs[:, 0] > ours - 1e6 * (np.abs(ours) + 1))
    return np.where(usable[:, None], given, default)


def check_derivatives(objective: Objective, theta: Floats, used: Flags, active: Flags) -> None:
    """Compare a user's derivatives with differences along one line through the first problem."""
    first = np.zeros_like(active)
    first[active.argmax()] = active.any()
    m, along = theta.shape[1], used * np.cos(np.arange(theta.shape[1])) / theta.shape[1] ** 0.5
    # Off the start, where the score may happen to vanish.
    below, at, above = (objective(theta + h * along, first)[first] for h in (0.0999, 0.1, 0.1001))
    if not first.any() or not np.isfinite([below, at, above]).all():
        return
    change, line = (above - below)[0, : 1 + m] / 2e-4, along[first][0]
    slope, bend = at[0, 1 : 1 + m] @ line, -line @ information_of(at, m)[0] @ line
    size = abs(slope) + abs(bend) + 1e-6 * abs(at[0, 0])
    for name, given, numeric in ("first", slope, change[0]), ("second", bend, change[1:] @ line):
        if abs(given - numeric) > 1e-3 * size:
            raise InputError(f"The family's {name} derivative disagrees with a numerical one.")


def find_maximum(
    source: Source,
    family: Family,
    space: Space,
    start: Floats,
    tally: Floats,
    status: Array,
    active: Flags,
    limits: Limits,
    sample: Block | None,
) -> Maximum:
    """Updates ``status`` and ``active`` with the problems that fail."""
    objective = objective_of(source, family, space)
    if family.checked:
        check_derivatives(objective, start, space.used, active)
    search = _new_search(start, space, tally[:, MASS].copy(), active, limits)
    steer = partial(_bend_step, objective_of(sample, family, space), space.used) if sample else None
    trace = maximize(objective, search, steer)
    if (
        not search.status.any()
        and search.state[:, FIRMNESS].min(initial=1, where=active) > _SUSPECT
    ):
        active &= status == 0
        return Maximum(search.theta, search.values, search.state, trace)
    suspects = active & ((search.status != Status.OK) | (search.state[:, FIRMNESS] <= _SUSPECT))
    separated, escape = diagnose(source, family, space, search, suspects)
    search.patient = True
    search.resume(
        suspects & ~separated & (search.status == Status.FLAT) & ~_runs_off(search, start)
    )
    trace += maximize(objective, search)
    ended = search.status.copy()
    ended[active & (ended == Status.OK) & (search.state[:, FIRMNESS] <= _SINGULAR)] = Status.FLAT
    ended[(ended != Status.OK) & _runs_off(search, start)] = Status.BOUNDARY
    ended[ended == Status.FLAT] = Status.UNIDENTIFIED
    ended[separated] = Status.SEPARATED
    changed = active & ((status == Status.OK) | separated)
    status[changed] = ended[changed]
    active &= status == Status.OK
    return Maximum(search.theta, search.values, search.state, trace, escape)


def _runs_off(search: Search, start: Floats) -> Flags:
    """Where the extra parameter has gone far and the likelihood still leads it further."""
    moved = search.theta[:, -1] - start[:, -1]
    leads = np.abs(search.step[:, -1]) > 100 * np.abs(search.step[:, :-1]).max(1)
    return (np.abs(moved) > 8) | (leads & (search.status == Status.FLAT) & (moved != 0))
