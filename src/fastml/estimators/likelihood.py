"""What all built-in likelihoods share: from a design to a maximum with its covariance."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._kernels.linalg.status import Status, coefficients, estimates, screen
from .._types import Array, Flags, Floats
from ..covariance.kinds import KINDS, Kind
from ..covariance.sandwich import Meat, likelihood_covariance, meats
from ..data.block import Source
from ..data.layout import Design
from ..errors import InputError, listing
from ..families.records import Family
from ..results.fit import Fit
from ..results.likelihood import LikelihoodFit
from ..results.solution import Climb, Solution, Spec
from ..solvers import likelihood as solver
from ..solvers.factor import MASS, NOBS, NON_INTEGER
from ..solvers.newton import ITERATIONS, information_of
from ..solvers.space import RANK, Point, point_at, span
from ..solvers.subsample import factor_and_sample
from .pipeline import LIKELIHOOD_KEYS, Job, Model, limits_of

COVARIANCES = ("classical", "opg", "HC0", "HC1", "cluster", "HAC")


def by_slot(given: Any, what: str, spec: Spec, problems: int = 1) -> Floats:
    """Parameters in the order of the names, or a mapping from them, spread over the slots."""
    names = spec.names
    if isinstance(given, Mapping) and given.keys() == set(names):
        given = [given[name] for name in names]
    values = np.asarray(np.nan if isinstance(given, Mapping) else given, float)
    if values.shape not in ((len(names),), (problems, len(names)), () if len(names) == 1 else None):
        raise InputError(f"{what} needs one value for each of {listing(names)}.")
    if np.isinf(values).any():
        raise InputError(f"{what} must be finite.")
    slots = np.zeros((problems, len(spec.layout.columns) + 2))
    slots[:, spec.slots] = np.nan_to_num(values)  # NaN stands for a dropped column
    if spec.renamed == ("rate",):
        if not (slots[:, 0] > 0).all():
            raise InputError(f"{what} must be a positive rate.")
        slots[:, 0] = -np.log(slots[:, 0])
    return slots


def pseudo_problems(
    family: Family, spec: Spec, tally: Floats, status: Array, active: Flags
) -> Flags:
    """Where the likelihood is not a true one. Those fail under a covariance that assumes it."""
    weighted = "weights" in spec.layout.roles
    pseudo = tally[:, NON_INTEGER] > (-1 if weighted else 0 if family.pseudo else np.inf)
    if spec.kind and spec.kind.name in ("classical", "opg"):
        status[active & pseudo] = Status.NO_LIKELIHOOD
        active &= ~pseudo
    return pseudo


def covariance_at(
    source: Source,
    point: Point,
    kind: Kind | None,
    pseudo: Flags,
    information: Floats,
    used: Flags,
    tally: Floats,
) -> tuple[Floats, Floats | None]:
    """The covariance and the numbers of clusters. By default it is HC0 just where ``pseudo``."""
    meat: Meat | None = None
    mixed = kind is None and bool(pseudo.any())
    kind = kind or KINDS["HC0" if mixed else "classical"]
    if kind.name != "classical" and point.active.any():
        [meat] = meats(source, [point], kind, tally, tally)
        if mixed:
            meat.matrix[~pseudo] = information[~pseudo]
    return likelihood_covariance(
        kind, meat, information, used, tally[:, NOBS]
    ), meat and meat.groups


def solve_likelihood(design: Design, spec: Spec, job: Job) -> Solution:
    source, layout, family = design.source, design.layout, spec.family
    limits = limits_of(job.options)
    factor, sample = factor_and_sample(source, family.kernel)
    tally, space = factor.tally, span(factor, layout.intercept)
    columns = len(layout.columns) + layout.intercept
    status, active, _ = screen(tally, factor.fault, space.measures, columns)
    pseudo = pseudo_problems(family, spec, tally, status, active)
    start = solver.prepare(family, space, tally, status, active)
    if job.options.get("start") is not None:
        slots = by_slot(job.options["start"], "start", spec, len(start))
        given = solver.working_parameters(slots, factor, space, family)
        start = solver.better_start(
            solver.objective_of(source, family, space), given, start, active
        )
    elif sample and active[0]:
        start = solver.sample_start(sample, family, space, start, tally[:, MASS])
    found = solver.find_maximum(source, family, space, start, tally, status, active, limits, sample)

    information = information_of(found.values, start.shape[1])
    point = point_at(family.kernel, space, found.theta, active)
    covariance, groups = covariance_at(
        source, point, spec.kind, pseudo, information, space.used, tally
    )
    table, least_rank = estimates(
        space, coefficients(space, found.theta), covariance, status, groups
    )
    if family.standardized:  # the extra parameter is the log of a scaled response's spread
        table[:, 0, -1] -= np.log(space.basis[:, 0, -1])
    trace = np.concatenate(found.trace, 1) if found.trace else np.empty((len(start), 0, 3))
    loglik = found.values[:, 0].copy()
    if "weights" in layout.roles:
        loglik /= space.basis[:, 0, 0]
        trace[:, :, :2] /= space.basis[:, :1, :1]
    failed = found.escape is not None
    climb = Climb(
        loglik,
        found.state[:, ITERATIONS],
        trace,
        pseudo,
        information if failed else None,
        found.escape,
    )
    df = tally[:, NOBS] - space.measures[:, RANK] - (family.extra is not None)
    return Solution(
        status, factor.fault, tally, factor.digest, space, found.theta, table, covariance, df,
        factor.triangle if least_rank < columns else None, groups, None, None, climb,
    )  # fmt: skip


def model_of(name: str, family: Family, result: type[Fit] = LikelihoodFit) -> Model:
    return Model(name, family, solve_likelihood, result, LIKELIHOOD_KEYS, COVARIANCES)
