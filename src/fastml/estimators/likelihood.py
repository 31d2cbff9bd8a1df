"""What all built-in likelihoods share: from a design to a maximum with its covariance."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._kernels.linalg.status import Status
from .._kernels.tiles.marks import count, succeeded
from .._types import Array, Flags, Floats
from ..analysis.record import Record, Search, Spec
from ..covariance.base import Covariance, Equations, likelihood_equations
from ..covariance.kinds import CLASSICAL, HC0
from ..data.block import Source
from ..data.layout import Design, Layout
from ..errors import InputError, listing
from ..families.family import Family
from ..solvers import starts
from ..solvers.batched import OK, choose, failed
from ..solvers.coordinates import Coordinates
from ..solvers.first_pass import FirstPass
from ..solvers.likelihood import Solution, find_maximum, in_the_response_spread
from ..solvers.newton import Maximum
from ..solvers.objective import Objective, RowScores
from ..solvers.problem import Problem, set_up, set_up_from_sample
from .options import LIKELIHOOD_KEYS, drops_separated, limits_of
from .plan import Model, Plan
from .records import record_of, without_estimates
from .separated import blame, without_separated_rows

_LOST = Status.BOUNDARY, Status.UNIDENTIFIED, Status.STALLED


def coefficients_from(given: Any, what: str, spec: Spec, problems: int = 1) -> Floats:
    """Parameters in the order of the names, or a mapping from them, placed as theta is."""
    names = spec.names
    if hasattr(given, "keys") and set(given.keys()) == set(names):
        given = [given[name] for name in names]
    try:
        values = np.asarray(np.nan if isinstance(given, Mapping) else given, float)
    except TypeError, ValueError:
        raise InputError(f"{what} needs a number for each of {listing(names)}.") from None
    is_single = not values.ndim and len(names) == 1
    fits = is_single or values.shape in ((len(names),), (problems, len(names)))
    if isinstance(given, Mapping) or not fits:
        raise InputError(f"{what} needs one value for each of {listing(names)}.")
    if np.isinf(values).any():
        raise InputError(f"{what} must be finite.")
    values = np.broadcast_to(np.nan_to_num(values), (problems, len(names)))  # NaN: a dropped column
    report = spec.family.report
    coefficients = np.zeros((problems, spec.parameters.size))
    coefficients[:, spec.parameters.named] = report.coefficients(values) if report else values
    return coefficients


def pseudo_problems(spec: Spec, tally: Array) -> Flags:
    """Where the likelihood is not a true one."""
    if "weights" in spec.layout.roles or not spec.family.pseudo:
        return np.full(len(tally), "weights" in spec.layout.roles)
    return tally["non_integer"] > 0


def require_robust(spec: Spec, tally: Array, status: Array) -> Array:
    """A pseudo-likelihood fails under a covariance that assumes a true one."""
    if spec.kind is None or spec.kind.robust:
        return status
    return failed(status, pseudo_problems(spec, tally), Status.NO_LIKELIHOOD)


def likelihood_covariance(spec: Spec, equations: Equations, pseudo: Flags) -> Covariance:
    """By default it is HC0 just where ``pseudo``."""
    if spec.kind:
        return spec.kind.estimate(equations)
    classical = CLASSICAL.estimate(equations)
    if not count(pseudo):
        return classical
    robust = HC0.estimate(equations)
    undefined, rounding = (
        None if each is None else each * pseudo[:, None, None]
        for each in (robust.undefined, robust.rounding)
    )
    matrix = choose(pseudo, robust.matrix, classical.matrix)
    return robust._replace(matrix=matrix, undefined=undefined, rounding=rounding)


def search_record(spec: Spec, first: FirstPass, found: Maximum) -> Search:
    """With the scale of the weights taken out."""
    loglik, trace = found.loglik, found.trace
    if "weights" in spec.layout.roles:
        scale = first.basis.weight_scale
        loglik = loglik / scale
        trace = trace / np.stack([scale, scale, np.ones_like(scale)], 1)[:, None]
    return Search(
        loglik=loglik,
        iterations=found.iterations,
        trace=trace,
        information=found.here.information,
        pseudo=pseudo_problems(spec, first.tally),
        sums=first.sums,
    )


def maximum_record(
    spec: Spec,
    first: FirstPass,
    coordinates: Coordinates,
    objective: Objective,
    found: Maximum,
    status: Array,
    **parts: Any,
) -> Record:
    """The record of any objective's maximum, with its covariance."""
    search = search_record(spec, first, found)
    scores = objective.scores(found.theta, succeeded(status))
    equations = likelihood_equations(scores, search.information, coordinates.used, first.tally)
    if scores is not None and scores.regressors is not None:
        point = coordinates.point(spec.family.kernel, spec.parameters, found.theta, status == OK)
        equations = equations._replace(columns=RowScores(scores.regressors, point))
    covariance = likelihood_covariance(spec, equations, search.pseudo)
    return record_of(
        spec, first, coordinates, status, found.theta, covariance, equations.df_resid,
        search=search, **parts,
    )  # fmt: skip


def _start(problem: Problem, spec: Spec, given: Any) -> Floats:
    active = succeeded(problem.status)
    start = starts.default_start(problem, active)
    if given is not None:
        coefficients = coefficients_from(given, "start", spec, len(start))
        theirs = problem.coordinates.working(spec.parameters, coefficients)
        return starts.better_start(problem, theirs, start, active)
    return starts.sample_start(problem, start, active) if problem.sample and active[0] else start


def _solve(source: Source, spec: Spec, options: Mapping[str, Any]) -> Solution:
    sampled = set_up_from_sample(source, spec.family, spec.parameters)
    solution = sampled and _search(sampled, spec, options)
    if solution and solution.status[0] != Status.BAD_START:  # or else some row has a bad value
        return solution
    problem = set_up(source, spec.family, spec.parameters)
    solution = _search(problem, spec, options)
    if problem.sample and solution.status[0] == Status.BAD_START:  # it lacks some wild row
        return _search(problem._replace(sample=None), spec, options)
    return solution


def _search(problem: Problem, spec: Spec, options: Mapping[str, Any]) -> Solution:
    if spec.kind:
        problem = problem._replace(status=require_robust(spec, problem.first.tally, problem.status))
    problem = in_the_response_spread(problem)
    given, limits = options.get("start"), limits_of(options)
    start = _start(problem, spec, given)
    solution = find_maximum(problem, start, limits)
    if given is None or problem.family.several_peaks:
        return solution
    # From a start that is far off, a parameter can run off though there is a maximum.
    astray = np.isin(solution.status, _LOST) & (problem.status == OK)
    if not count(astray):
        return solution
    return find_maximum(problem, choose(astray, _start(problem, spec, None), start), limits)


def solve_likelihood(design: Design, spec: Spec, plan: Plan[Any]) -> Record:
    drops = drops_separated(plan.options)
    solution = _solve(design.source, spec, plan.options)
    parts: dict[str, Any] = {}
    if solution.escape is not None and drops:
        solution, parts = without_separated_rows(
            solution, spec, lambda rows: _solve(rows, spec, plan.options)
        )
    problem = solution.problem
    if solution.escape is not None:
        parts["blamed"] = blame(solution, spec)
    record = maximum_record(
        spec, problem.first, problem.coordinates, problem.objective, solution.maximum,
        solution.status, **parts,
    )  # fmt: skip
    if problem.sampled and record.columns:
        record = record._replace(columns=record.columns._replace(sampled=True))
    return record if record.separated is None else without_estimates(record, record.separated)


def model_of[F](
    name: str, family: Family | Callable[[Layout], Family], result: Callable[[Record, Spec], F]
) -> Model[F]:
    return Model(name, family, solve_likelihood, result, LIKELIHOOD_KEYS, "maximum likelihood")
