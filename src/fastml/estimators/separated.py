"""Naming what separates a likelihood's rows, and fitting without those rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels.linalg.status import Status
from .._types import Array, Flags
from ..analysis.record import Spec
from ..data.block import Source
from ..solvers.batched import OK
from ..solvers.diagnosis import involved, separating_columns, support
from ..solvers.likelihood import Solution, alone
from ..solvers.separation import Overlap, null_space, unseparated_rows, without_separated
from .base_levels import base_level

# A direction nearly always shows all the separated rows at once. Any others show in the next fit.
_MOST_ROUNDS = 10


def _coefficient_names(spec: Spec) -> Array:
    """The name at each place of theta, or None."""
    names = np.full(spec.parameters.size, None, object)
    parameters = spec.parameters
    # A report of one parameter is that coefficient under another name.
    names[parameters.named] = parameters.names if len(names) == 1 else parameters.coefficients
    return names


def _group_names(group: Flags, spec: Spec) -> list[str]:
    """The columns in one dependence that are to blame for it."""
    names = [name for name in _coefficient_names(spec)[group] if name is not None]
    slopes = [name for name in names if name != "Intercept"]
    base = base_level(spec.layout, slopes) if len(slopes) < len(names) else None
    return [base] if base else slopes or names


def blame(solution: Solution, spec: Spec) -> Array:
    """For each problem that failed in its search, the names responsible with their signs."""
    assert solution.signs is not None
    assert solution.escape is not None
    problem, names = solution.problem, _coefficient_names(spec)
    separated = solution.status == Status.SEPARATED
    signs = np.where(separated[:, None], involved(problem, solution.escape), solution.signs)
    blamed = np.full(len(signs), None, object)
    for number in np.flatnonzero(solution.status != OK):
        pairs = zip(names, signs[number], strict=True)
        blamed[number] = {name: int(sign) for name, sign in pairs if sign and name}
    if len(signs) == 1 and separated[0]:  # a single fit can afford to look closer
        own = alone(problem, 0)
        groups = separating_columns(own, unseparated_rows(own, solution.escape))
        found = [name for group in groups for name in _group_names(group, spec)]
        blamed[0] = {name: blamed[0].get(name, 0) for name in found} or blamed[0]
    return blamed


def without_separated_rows(
    solution: Solution, spec: Spec, solve: Callable[[Source], Solution]
) -> tuple[Solution, dict[str, Any]]:
    """The solution on the other rows, and the record's fields that say what was left out."""
    whole = last = solution
    for _ in range(_MOST_ROUNDS):
        separated = last.status == Status.SEPARATED
        if last.escape is None or not separated.any():
            break
        last = solve(without_separated(last.problem, last.escape, separated))
    # Where too few rows are left to fit, the separation is still what to report.
    hopeless = (whole.status == Status.SEPARATED) & np.isin(
        last.status, (Status.NO_ROWS, Status.TOO_FEW_ROWS, Status.NO_COLUMNS)
    )
    if last is whole or hopeless.all():
        return whole, {}
    status = np.where(hopeless, whole.status, last.status)
    unknown = np.zeros_like(whole.problem.coordinates.kept)
    for number in map(int, np.flatnonzero((whole.status == Status.SEPARATED) & (status == OK))):
        before, after = alone(whole.problem, number), alone(last.problem, number)
        overlap = Overlap(after.source, after.first, after.coordinates)
        unknown[number] = support(before, null_space(before, overlap)).any(0)
    unknown = unknown[:, spec.parameters.named]
    if spec.family.report:
        slopes = spec.family.report.reported(np.zeros(unknown.shape))[1]
        unknown = ((slopes != 0) & unknown[:, None]).any(2)
    count = whole.problem.first.tally["nobs"] - last.problem.first.tally["nobs"]
    return last._replace(status=status), {"separated": unknown, "left_out": {"separated": count}}
