"""The maximum of a likelihood with absorbed effects, or the rows that stand in its way."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._kernels.linalg.status import Status, screen
from ..._kernels.passes.levels import combine_lanes
from ..._kernels.passes.profiled import row_signs
from ..._kernels.tiles.dummies import new_table
from ..._kernels.tiles.scaling import plain_basis
from ..._types import Array, Flags, Floats
from ...data.block import Block
from ...families.family import Family, Setup
from ...families.layout import Parameters
from ..batched import failed
from ..coordinates import coordinates_of
from ..line_search import Step
from ..newton import Geometry, Limits, Maximum, maximize, newton_step
from ..objective import Evaluation
from ..problem import Problem
from ..starts import default_start, fits_exactly
from .absorption import Absorption
from .profile import Expansion, Profile
from .rectifier import RowFit, separated_by_pairs, separated_rows

_ONE = np.ones(1, bool)
# The step that ends a search is still taken, which leaves an error of its square. The length of a
# step of many effects stays far above that of the parameters' own, so its bound is wider.
# It is the tolerance times a hundredth of the rows, within these factors: standard errors, which
# are taken before that step, then have a relative error far below their sampling error.
_ROWS_A_FACTOR, _FACTORS, _WIDEST = 100, (1e2, 1e4), 1e-3
# The extra parameter is held until the index is this close: before, the likelihood is not concave.
_ROUGH = Limits(tol=0.1, max_iter=20, patient=True)
# Separation shows as a small decrement (per unit of weight) that falls only by a factor near e.
_SMALL, _SLOW, _STEPS_BETWEEN_CHECKS = 1e-6, 0.05, 10


class Signs(NamedTuple):
    """Which rows take part, and for each the way its index can run off: see ``Family.signs``."""

    live: Flags
    values: Array
    faulty: bool


class Search(NamedTuple):
    """``found`` has the effects' distance as its last parameter. ``separated`` marks rows to be
    dropped, if the search found any and stopped for that."""

    start: Floats
    found: Maximum | None
    separated: Flags | None = None
    by_effects: bool = False  # whether the effects alone are known to separate them


class _Separated(Exception):
    """Carries the last fields of a ``Search`` out of the search."""


def signs_of(block: Block, family: Family) -> Signs:
    live, values = np.empty(block.length, bool), np.empty(block.length, np.int8)
    basis = plain_basis(block.rows.width)
    faulty = block.run(row_signs, max, family.kernel, basis, live, values)
    block.rows.finite = bool(live.all())  # later passes then need not look for bad values
    return Signs(live, values, faulty)


def problem_of(absorption: Absorption, family: Family, parameters: Parameters) -> Problem:
    """The constant is among the effects, so it is not a parameter."""
    first, space = absorption.first, absorption.span()
    coordinates = coordinates_of(parameters, [space, *[None] * (len(parameters.indices) - 1)])
    least_rows = absorption.null.rank + int(space.measures["rank"][0]) - 1 + family.has_spread
    status = screen(first.tally, first.fault, space.measures, least_rows)
    used = coordinates.used & (np.arange(parameters.size) > 0)
    problem = Problem(
        absorption.block, family, parameters, first, coordinates._replace(used=used), status
    )
    return problem._replace(status=failed(status, fits_exactly(problem), Status.BOUNDARY))


def _least_squares_start(problem: Problem) -> Floats:
    """With the family's guess at any extra parameter. It must not climb without the effects."""
    theta = default_start(problem._replace(family=replace(problem.family, start=None)), _ONE)
    if problem.family.start is None or len(problem.parameters.indices) == 1:
        return theta[0]
    setup = Setup(
        theta=theta,
        variance=problem.coordinates.main.measures["residual"]
        / problem.first.basis.response_scale**2,
        tally=problem.first.tally,
        sums=problem.first.sums,
        slices=tuple(placed.parameters for placed in problem.parameters.indices),
        derivatives=lambda at: problem.objective.derivatives(at, _ONE),
        response_scale=problem.coordinates.basis.response_scale,
        climb=lambda at, *_, **__: (at, np.zeros(1)),
    )
    return np.r_[theta[0, :-1], problem.family.start(setup)[0, -1]]


def _first_table(absorption: Absorption, profile: Profile) -> Floats:
    """The least-squares effects of the working columns, with none yet in the index."""
    table = new_table(absorption.graph.size, profile.size + 1)
    for j in range(1, profile.columns):
        own = profile.coordinates.whitener[0, : j + 1, j].copy()
        table[:, j] = combine_lanes(absorption.table, own)
    return table


def _begin(
    problem: Problem, absorption: Absorption, profile: Profile, signs: Signs
) -> Floats | None:
    """Set the profile's first anchor, and return where the search starts. None if the likelihood
    is not finite there.

    Where every row is one-sided, as in binary models, the start is the least-squares fit of the
    working response. Otherwise that fit can lie far below a level's mean, from where Newton's step
    overshoots, so it is weighted by the curvature at the working response.
    """
    columns, size = profile.columns, profile.size
    theta = np.append(_least_squares_start(problem), 0)
    table, constant = _first_table(absorption, profile), theta[0]
    theta[0] = 0
    if signs.values[absorption.graph.live].all():
        response = np.eye(columns + 1)[columns] / -absorption.first.basis.response_scale[0]
        table[:, size] = combine_lanes(absorption.table, response)
        table[: absorption.graph.factors[absorption.graph.main].size, size] -= constant
        first = profile.expand(theta, table)
        if not isinstance(first, Expansion):
            return None
        profile.anchor = first
        return theta
    theta[:columns] = 0
    first = profile.expand(theta, table, saturated=True)
    if not isinstance(first, Expansion):
        return None
    # That expansion is of no point in the model, so any log-likelihood may follow it.
    nowhere = first.evaluation._replace(loglik=np.array([-np.inf]))
    profile.anchor = first._replace(evaluation=nowhere)
    free = np.arange(size + 1) != columns if size > columns else np.True_
    return (
        theta + newton_step(first.evaluation, _ONE, _geometry(problem, profile, free)).direction[0]
    )


def _geometry(problem: Problem, profile: Profile, free: Flags | np.bool = np.True_) -> Geometry:
    plain = problem.geometry()
    assert plain.metric is not None
    metric = np.pad(plain.metric, ((0, 0), (0, 1), (0, 1)))
    metric[0, -1, -1] = 1
    return plain._replace(
        used=np.append(plain.used, [[True]], 1) & free,
        mass=np.maximum(plain.mass, profile.anchor.evaluation.information[0, 0, 0]),
        metric=metric,
    )


class _Watch:
    """Follows the search: moves the profile's anchor, and looks for separated rows if it must."""

    def __init__(self, profile: Profile, signs: Array, mass: float, suspicious: bool) -> None:
        self.profile, self.signs, self.mass = profile, signs, mass
        self.settled, self.paired = not suspicious, False
        self.decrement, self.wait = np.inf, 0

    def __call__(self, theta: Floats, here: Evaluation, step: Step) -> Step:
        self.profile.accept(here)
        decrement, before = step.decrement[0], self.decrement
        self.decrement, self.wait = decrement, self.wait - 1
        self.settled |= self.profile.proves_existence(decrement)
        if self.wait <= 0 and _SLOW * before < decrement < _SMALL * self.mass:
            self.rectify()
        return step

    def finish(self, found: Maximum) -> None:
        self.profile.accept(found.here)
        self.settled |= self.profile.proves_existence(found.step.decrement[0])
        self.rectify()

    def rectify(self) -> None:
        if self.settled:
            return
        profile, self.wait = self.profile, _STEPS_BETWEEN_CHECKS
        if not self.paired:
            self.paired = True
            if (rows := separated_by_pairs(profile.prior.graph, self.signs)) is not None:
                raise _Separated(rows, True)
        (curvature, slope, *_), prior = profile.anchor.rows, profile.prior
        curvature = curvature / np.where(prior.graph.live, prior.row_weights(), np.inf)
        fit = RowFit(profile.index(), slope, curvature, prior.row_weights())
        rows = separated_rows(prior.graph, profile.working_columns(), self.signs, fit)
        self.settled = rows is not None
        if rows is not None and rows.any():
            raise _Separated(rows)


def search(
    problem: Problem,
    absorption: Absorption,
    profile: Profile,
    signs: Signs,
    limits: Limits,
    given: Floats | None,
    rectifies: bool,
) -> Search:
    """``given`` is the user's start. Unless it ``rectifies``, no rows are looked for."""
    watch = _Watch(
        profile, signs.values, problem.geometry().mass[0], rectifies and bool(signs.values.any())
    )
    # Weakly connected factors often separate rows, and make the steps before that shows slow.
    if not watch.settled and profile.prior.thin:
        watch.paired = True
        if (rows := separated_by_pairs(absorption.graph, signs.values)) is not None:
            return Search(np.zeros(profile.size + 1), None, rows, by_effects=True)
    start = _begin(problem, absorption, profile, signs)
    if start is None:
        return Search(np.zeros(profile.size + 1), None)
    here = profile.derivatives(start[None], _ONE)
    if given is not None:
        theirs = np.r_[0, given[1:], start[-1]]
        there = profile.derivatives(theirs[None], _ONE)
        if there.loglik[0] > np.nan_to_num(here.loglik[0], nan=-np.inf):
            start, here = theirs, there
    profile.accept(here)
    factor = np.clip(problem.first.tally["live"][0] / _ROWS_A_FACTOR, *_FACTORS)
    tol = min(limits.tol * factor, max(limits.tol, _WIDEST))
    limits = limits._replace(tol=tol, patient=True)
    try:
        if profile.size > profile.columns:
            held = _geometry(problem, profile, np.arange(profile.size + 1) != profile.columns)
            rough = maximize(profile.derivatives, start[None], _ONE, held, _ROUGH, watch)
            profile.accept(rough.here)
            start = profile.anchor.theta
        geometry = _geometry(problem, profile)
        found = maximize(profile.derivatives, start[None], _ONE, geometry, limits, watch)
        watch.finish(found)
    except _Separated as stop:
        return Search(start, None, *stop.args)
    return Search(start, found)
