"""Likelihoods with absorbed effects: which rows are left, their maximum, and its record."""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.linalg.status import Status
from .._types import Flags
from ..analysis.effects import recover_effects
from ..analysis.record import Record, Spec
from ..covariance.base import absorbed_by, likelihood_equations
from ..data.block import Block
from ..data.layout import Design
from ..errors import InputError
from ..solvers.batched import OK
from ..solvers.diagnosis import blame_flatness
from ..solvers.effects.absorption import Absorption, absorb_sample, keeping, repeated_rows
from ..solvers.effects.factors import (
    AbsorbedFactor,
    Sample,
    drop_one_sided,
    drop_separated,
    drop_singletons,
    factors_from,
    sample_of,
)
from ..solvers.effects.profile import Profile
from ..solvers.effects.search import Search, Signs, problem_of, search, signs_of
from ..solvers.newton import Maximum, maximize
from ..solvers.objective import RowScores
from ..solvers.problem import Problem, set_up
from ..solvers.space import mean_square_triangle
from .base_levels import base_level
from .factors import keeps_singletons, with_rows_dropped
from .likelihood import (
    coefficients_from,
    likelihood_covariance,
    maximum_record,
    require_robust,
    search_record,
    solve_likelihood,
)
from .options import drops_separated, limits_of
from .plan import Model, Plan
from .records import record_of, without_estimates

# A column takes part in a dependence if its share of it is above this.
_PART = 1e-6


class Attempt(NamedTuple):
    """A fit to one sample. It has no absorption if no rows are left, and no search if it failed
    before one."""

    sample: Sample
    problem: Problem
    absorption: Absorption | None = None
    profile: Profile | None = None
    search: Search | None = None

    @property
    def rank(self) -> int:
        if self.absorption is None:
            return 0
        return self.absorption.null.rank + int(np.count_nonzero(self.problem.coordinates.used))


class Task(NamedTuple):
    block: Block
    factors: list[AbsorbedFactor]
    signs: Signs
    spec: Spec
    plan: Plan[Any]

    def thinned(self, sample: Sample) -> Sample:
        """Without one-sided levels and singletons, each of which may give rise to the other."""
        keeps, repeated = keeps_singletons(self.plan.options), repeated_rows(self.block)
        while True:
            sample = drop_one_sided(self.factors, sample, self.signs.values)
            fewer = sample if keeps else drop_singletons(self.factors, sample, repeated)
            if fewer.singletons == sample.singletons:
                return sample
            sample = fewer

    def attempt(self, sample: Sample, rectifies: bool = True) -> Attempt:
        spec, options = self.spec, self.plan.options
        block = keeping(self.block, self.signs.live, sample.live)
        if self.signs.faulty or not sample.live.any():
            return Attempt(sample, set_up(block, spec.family, spec.parameters))
        absorption = absorb_sample(block, spec.family.kernel, self.factors, sample)
        problem = problem_of(absorption, spec.family, spec.parameters)
        problem = problem._replace(status=require_robust(spec, problem.first.tally, problem.status))
        if problem.status[0] != OK:
            return Attempt(sample, problem, absorption)
        given = options.get("start")
        if given is not None:
            coefficients = coefficients_from(given, "start", spec)
            given = problem.coordinates.working(spec.parameters, coefficients)[0]
        profile = Profile(
            self.block, absorption.projection, spec.family.kernel, problem.coordinates
        )
        found = search(
            problem, absorption, profile, self.signs, limits_of(options), given, rectifies
        )
        return Attempt(sample, problem, absorption, profile, found)


def _without_separated_rows(task: Task, attempt: Attempt, by_effects: bool) -> Attempt:
    """Fit fewer rows while the search finds some separated, or those the effects alone separate."""
    while (found := attempt.search) and found.separated is not None:
        if by_effects and not found.by_effects:
            break
        kept = attempt.sample.live & ~found.separated
        fewer = task.attempt(task.thinned(drop_separated(task.factors, attempt.sample, kept)))
        # Separated rows alone identify some parameter. Others, such as one with an x of 1e9, were
        # only fitted with near certainty.
        attempt = (
            fewer if fewer.rank < attempt.rank else task.attempt(attempt.sample, rectifies=False)
        )
    return attempt


def _separating_groups(first: Attempt, last: Attempt) -> Flags:
    """The regressors that only the dropped rows identified, by place in theta: a row of marks for
    each dependence among them on the rows that are left."""
    kept, absorption = first.problem.coordinates.kept[0], last.absorption
    width = len(first.problem.coordinates.whitener[0])
    if last is first:
        return np.zeros((0, len(kept)), bool)
    if absorption is None:
        return np.eye(len(kept), dtype=bool)[1:width][kept[1:width]]
    space = last.problem.coordinates.main
    sizes = np.linalg.norm(mean_square_triangle(space.triangle)[0], axis=0)
    dropped = np.flatnonzero(~space.kept[0, 1:]) + 1
    groups = np.eye(len(kept), dtype=bool)[dropped]
    whole = (sizes + np.sqrt(absorption.explained[:width]))[dropped, None]
    shares = np.abs(absorption.dependences(space)) * sizes
    groups[:, 1:width] |= (shares > _PART * whole)[:, 1:] & (whole > 0)
    return groups[kept[dropped]]


def _separating_names(groups: Flags, spec: Spec) -> dict[str, int]:
    """Several dummies of one factor that add up to the effects' constant point to its base."""
    names = []
    for group in groups[:, spec.parameters.named]:
        own = [name for name, marked in zip(spec.names, group, strict=True) if marked]
        base = base_level(spec.layout, own) if len(own) > 1 else None
        names += [base] if base else own
    return dict.fromkeys(names, 1)


def _without_distance(found: Maximum) -> Maximum:
    """The search in the model's parameters alone."""
    here = found.here._replace(
        score=found.here.score[:, :-1],
        information=np.ascontiguousarray(found.here.information[:, :-1, :-1]),
    )
    return found._replace(theta=found.theta[:, :-1].copy(), here=here)


def _failure(attempt: Attempt, spec: Spec, status: Status, names: Any = None) -> Record:
    """``names`` are the parameters to blame, with their signs."""
    problem, nobody = attempt.problem, np.zeros(1, bool)
    start, objective = np.zeros((1, spec.parameters.size)), problem.objective
    found = maximize(objective.derivatives, start, nobody, problem.geometry(), limits_of({}))
    blamed = np.full(1, None, object)
    blamed[0] = names
    statuses = np.full_like(problem.status, status)
    record = maximum_record(
        spec, problem.first, problem.coordinates, objective, found, statuses, blamed=blamed
    )
    absorbed = attempt.absorption.null.rank if attempt.absorption else 0
    return record._replace(df_resid=record.df_resid - absorbed)


def _record(attempt: Attempt, design: Design, spec: Spec) -> Record:
    _, problem, absorption, profile, searched = attempt
    if absorption is None or profile is None or searched is None:
        return _failure(attempt, spec, Status(problem.status[0]))
    if searched.found is None:
        return _failure(attempt, spec, Status.BAD_START)
    found = _without_distance(searched.found)
    first, coordinates = problem.first, problem.coordinates
    if found.status[0] != OK:
        status, signs = blame_flatness(problem, searched.start[None, :-1], found)
        pairs = zip(spec.names, signs[spec.parameters.named], strict=True)
        return _failure(attempt, spec, status, {name: int(sign) for name, sign in pairs if sign})
    summary = search_record(spec, first, found)
    needs_scores = summary.pseudo[0] if spec.kind is None else spec.kind.label != "classical"
    scores = (profile if needs_scores else problem.objective).scores(
        found.theta, found.status == OK
    )
    equations = likelihood_equations(
        scores, summary.information, coordinates.used, first.tally, absorption.null.rank
    )
    point = coordinates.point(spec.family.kernel, spec.parameters, found.theta, found.status == OK)
    equations = equations._replace(
        columns=RowScores(profile.block, point),
        absorbed=absorbed_by(profile),
    )
    covariance = likelihood_covariance(spec, equations, summary.pseudo)
    record = record_of(
        spec, first, coordinates, found.status, found.theta, covariance, equations.df_resid,
        search=summary,
    )  # fmt: skip
    effects = profile.effects(searched.found.theta[0])
    return record._replace(
        effects=recover_effects(absorption, design.absorbed, record, coordinates.main, effects)
    )


def solve_absorbed(design: Design, spec: Spec, plan: Plan[Any]) -> Record:
    keeps_singletons(plan.options)  # which refuses a bad value, even if nothing is absorbed
    if not design.absorbed:
        return solve_likelihood(design, spec, plan)
    drops = drops_separated(plan.options)
    indices = spec.parameters.indices
    if len(indices) > 2 or any(each.columns for each in indices[1:]):
        raise InputError(
            f"{plan.model.name} cannot absorb effects beside a second index. Use C(factor)."
        )
    block, factors = design.source, factors_from(design.absorbed, design.slopes)
    assert isinstance(block, Block)
    task = Task(block, factors, signs_of(block, spec.family), spec, plan)
    sample = sample_of(factors, task.signs.live, block.threads)
    first = task.attempt(sample if task.signs.faulty else task.thinned(sample))
    first = _without_separated_rows(task, first, by_effects=True)
    last = _without_separated_rows(task, first, by_effects=False)
    groups = _separating_groups(first, last)
    separating = np.count_nonzero(groups, axis=0) > 0
    if separating.any() and (not drops or last.absorption is None):
        record = _failure(first, spec, Status.SEPARATED, _separating_names(groups, spec))
    else:
        record = _record(last, design, spec)
    unknown = separating[None, spec.parameters.named]
    return with_rows_dropped(
        without_estimates(record, unknown)._replace(separated=unknown), last.sample
    )


def absorbing[F](model: Model[F]) -> Model[F]:
    """A likelihood of one index, and at most one extra parameter, that can absorb effects."""
    keys = model.keys | {"absorb", "singletons"}
    return model._replace(solve=solve_absorbed, keys=keys, absorbs=True)
