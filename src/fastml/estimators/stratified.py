"""From a design to the record of a likelihood that compares rows within strata."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._kernels.linalg.status import Status, screen
from .._types import Array, Flags, Floats
from ..analysis.record import Record, Spec
from ..data.block import Block
from ..data.layout import Design, Layout
from ..data.strata import Sample, problem_sample, rows_of
from ..errors import FastmlError, InputError, SeparationError, listing
from ..families.family import Family
from ..solvers.batched import OK, member
from ..solvers.coordinates import coordinates_of
from ..solvers.first_pass import FirstPass, first_pass
from ..solvers.objective import RowScores, given_scores
from ..solvers.runs import Columns
from ..solvers.space import span
from ..solvers.stratified import Solution, columns_of, find_maximum, tile_columns, within_space
from .likelihood import coefficients_from, maximum_record, model_of, require_robust
from .options import drops_separated, limits_of
from .plan import Model, Plan
from .records import without_estimates

# Levels whose coefficients run off at rates this near to one another stay together.
_SAME_RATE = 1e-4


class Comparison(NamedTuple):
    """What is particular to one such model.

    ``likelihood`` gives that of a sample, or the error if it has nothing to compare. ``scores``
    takes it, the sample, the working columns and theta, and gives each of the sample's block's rows
    its score without its weight and frequency, or NaN. ``monotone`` says what some columns do to
    the outcomes when there is no maximum. ``complete`` adds what else the model's record holds.
    """

    likelihood: Callable[[Sample, Spec], Any]
    scores: Callable[[Any, Sample, Columns, Floats], Floats]
    monotone: str
    complete: Callable[[Record, Design, Fitted], Record]
    counted: Callable[[Any, Sample], float] | None = None  # the rows that count, if not all do


class Fitted(NamedTuple):
    """Per problem. Those that failed before their search have None for a sample and likelihood,
    and may have one of the ``errors``."""

    block: Block
    first: FirstPass
    samples: Sequence[Sample | None]
    likelihoods: Sequence[Any]
    solution: Solution
    errors: Array
    same_rank: Flags  # whether the columns that were dropped depend on others in all the rows
    same_units: Flags  # whether the search ended in the working columns in which it began

    def succeeded(self) -> list[int]:
        return np.flatnonzero(self.solution.status == OK).tolist()


def _fit(model: Comparison, design: Design, block: Block, spec: Spec, plan: Plan[Any]) -> Fitted:
    first = first_pass(block, spec.family.kernel)
    whole = span(first, True)
    status = require_robust(spec, first.tally, screen(first.tally, first.fault, whole.measures, 1))
    samples: list[Any] = [None] * block.problems
    likelihoods, errors = samples.copy(), np.full(block.problems, None, object)
    for number in np.flatnonzero(status == OK).tolist():
        complete = first.tally["live"][number] == first.tally["seen"][number]
        sample = problem_sample(design, block, number, first.basis.weight_scale[number], complete)
        found = model.likelihood(sample, spec)
        if isinstance(found, FastmlError):
            separated = isinstance(found, SeparationError)
            status[number] = Status.SEPARATED if separated else Status.NO_ROWS
            errors[number] = found
        else:
            samples[number], likelihoods[number] = sample, found
    space, start = within_space(first, whole, likelihoods), plan.options.get("start")
    if start is not None:
        coefficients = coefficients_from(start, "start", spec, block.problems)
        start = coordinates_of(spec.parameters, [space]).working(spec.parameters, coefficients)
    solution = find_maximum(likelihoods, space, start, limits_of(plan.options))
    solution = solution._replace(status=np.where(status == OK, solution.status, status))
    same_rank = space.measures["rank"] == whole.measures["rank"]
    same_units = (solution.space.whitener == space.whitener).all((1, 2))
    return Fitted(
        block=block,
        first=first,
        samples=samples,
        likelihoods=likelihoods,
        solution=solution,
        errors=errors,
        same_rank=same_rank,
        same_units=same_units,
    )


def _without_certain_rows(fitted: Fitted) -> Block | None:
    """The rows that still say something far along each monotone direction. None if all do."""
    marks = {}
    for number in np.flatnonzero(fitted.solution.escape.any(1)).tolist():
        own, sample = member(fitted.solution, number), fitted.samples[number]
        assert sample is not None
        rows = fitted.likelihoods[number].certain_rows(tile_columns(own.space), own.escape[0])
        if len(rows):
            marks[number] = np.isin(np.arange(sample.block.length), rows)
    return fitted.block.without_rows(marks) if marks else None


def _running_off(escape: Floats, layout: Layout) -> list[str]:
    """The columns that a direction moves. Of a factor, the largest group of levels that move
    together stays, and the others are set apart. The base level may be among those."""
    names, bases = np.array(layout.columns, object), []
    moves = escape != 0
    for term in layout.terms:
        rates = np.r_[0, escape[term.columns]]  # the base level's comes first
        if term.levels and len(term.levels.base) == 1 and rates.any():
            near, ordered = _SAME_RATE * np.abs(rates).max(), np.sort(rates)
            sizes = np.searchsorted(ordered, rates + near) - np.searchsorted(ordered, rates - near)
            apart = np.abs(rates - rates[sizes.argmax()]) >= near
            moves[term.columns] = apart[1:]
            if apart[0]:
                bases.append(f"{term.name}[{term.levels.base[0]}]")
    return [*bases, *names[moves]]


def _blamed(model: Comparison, fitted: Fitted, spec: Spec) -> Array:
    blamed, solution = fitted.errors.copy(), fitted.solution
    for number in np.flatnonzero(solution.signs.any(1)):
        pairs = zip(spec.names, solution.signs[number, 1:], strict=True)
        blamed[number] = {name: int(sign) for name, sign in pairs if sign}
        if solution.status[number] == Status.SEPARATED:
            escape = solution.escape[number, 1:] * solution.space.basis.scale[number, 1:-1]
            names = _running_off(escape, spec.layout)
            blamed[number] = SeparationError(
                f"No maximum exists: the likelihood is monotone in {listing(names, len(names))}, "
                f"and rises for ever as the coefficients grow. {model.monotone} Leave out those "
                "columns or merge levels. If only some rows are set apart, separation='drop' "
                "leaves them out.",
                names,
            )
    return blamed


class _Scores(NamedTuple):
    """The part of an objective that a covariance needs."""

    model: Comparison
    fitted: Fitted

    def scores(self, theta: Floats, active: Flags) -> RowScores:
        block, space = self.fitted.block, self.fitted.solution.space
        scale, [likelihood, *others] = self.fitted.first.basis.weight_scale, self.fitted.likelihoods
        if block.bounds is None and not others and active[0]:  # one problem's need no copy
            assert self.fitted.samples[0] is not None
            table = self.model.scores(
                likelihood, self.fitted.samples[0], columns_of(space), theta[0]
            )
            return given_scores(block, table, scale[0])
        if block.bounds is None:
            table = np.full((block.problems, block.length, theta.shape[1]), np.nan)
        else:
            stored = block.bounds[-1] if block.order is None else block.order.max() + 1
            table = np.full((stored, theta.shape[1]), np.nan)
        for number in np.flatnonzero(active).tolist():
            own, sample = self.fitted.likelihoods[number], self.fitted.samples[number]
            assert sample is not None
            where = number if block.bounds is None else rows_of(block, number)
            table[where] = self.model.scores(own, sample, columns_of(space, number), theta[number])
        return _batch_scores(block, table, scale, active)


def _batch_scores(block: Block, table: Floats, weight_scale: Floats, active: Flags) -> RowScores:
    """``given_scores`` for any number of problems."""
    single = given_scores(block, table.reshape(-1, table.shape[-1]), 1.0)
    basis = type(single.point.basis)(*(np.repeat(a, len(active), 0) for a in single.point.basis))
    basis.weight_scale[:] = weight_scale
    repeated: dict[str, Any] = {
        name: np.repeat(getattr(single.point, name), len(active), 0)
        for name in ("whitener", "ill_conditioned", "theta")
    }
    source = replace(single.source, terms=[[table]])  # type: ignore[type-var]
    return RowScores(source, single.point._replace(basis=basis, active=active, **repeated), block)


class _NoScores:
    def scores(self, theta: Floats, active: Flags) -> None:
        return None


def in_memory(design: Design, plan: Plan[Any]) -> Block:
    if not isinstance(design.source, Block):
        raise InputError(
            f"{plan.model.name} compares rows with one another, so it needs its data in memory, "
            "and not as a stream, a file or on Dask. Read the data into a frame first."
        )
    return design.source


def solve_stratified(model: Comparison, design: Design, spec: Spec, plan: Plan[Any]) -> Record:
    block, drops = in_memory(design, plan), drops_separated(plan.options)
    fitted = whole = _fit(model, design, block, spec, plan)
    unknown = np.zeros((block.problems, len(spec.names)), bool)
    while drops and (rest := _without_certain_rows(fitted)) is not None:
        further = _fit(model, design, rest, spec, plan)
        if not any(further.likelihoods):
            break
        unknown |= fitted.solution.escape[:, 1:] != 0
        fitted = further

    first, solution = _counted(model, fitted), fitted.solution
    left_out = {"uninformative": fitted.first.tally["nobs"] - first.tally["nobs"]}
    parts: dict[str, Any] = {"blamed": _blamed(model, fitted, spec)}
    if fitted is not whole:
        left_out["separated"] = whole.first.tally["nobs"] - fitted.first.tally["nobs"]
        parts["separated"] = unknown
    classical = "weights" not in spec.layout.roles and (
        not spec.kind or spec.kind.label == "classical"
    )
    objective: Any = _NoScores() if classical else _Scores(model, fitted)
    record = maximum_record(
        spec, first, coordinates_of(spec.parameters, [solution.space]), objective,
        solution.maximum, solution.status, left_out=left_out, **parts,
    )  # fmt: skip
    succeeded = solution.status == OK
    if record.columns and not (fitted.same_rank & fitted.same_units)[succeeded].all():
        # A column that is constant within strata is part of their levels, whatever its value.
        columns = record.columns._replace(within_strata=True)
        if not fitted.same_units[succeeded].all():  # the triangle no longer goes with the whitener
            columns = columns._replace(spans=(columns.main._replace(triangle=None),))
        record = record._replace(columns=columns)
    return model.complete(without_estimates(record, unknown), design, fitted)


def _counted(model: Comparison, fitted: Fitted) -> FirstPass:
    """The first pass, with the strata in its digest, and without rows that do not count."""
    tally, digest = fitted.first.tally.copy(), fitted.first.digest.copy()
    for number, (own, sample) in enumerate(zip(fitted.likelihoods, fitted.samples, strict=True)):
        if sample is not None:
            digest["hash"][number] ^= np.uint64(own.digest)
            if model.counted:
                tally["nobs"][number] = model.counted(own, sample)
    return fitted.first._replace(tally=tally, digest=digest)


def _without_effects(family: Family, layout: Layout) -> Family:
    if layout.absorbed:
        raise InputError(
            f"This model absorbs no effects. Pass strata={layout.absorbed[0]!r} in place of the "
            "part after |, and each level gets its own baseline."
        )
    return family


def stratified_model[F](
    name: str, family: Family, result: Callable[[Record, Spec], F], comparison: Comparison
) -> Model[F]:
    model = model_of(name, partial(_without_effects, family), result)
    return model._replace(solve=partial(solve_stratified, comparison), absorbs=True)


def strata_of(given: Any, data: Any, options: Mapping[str, Any]) -> Any:
    """A list of a frame's column names stands for their combinations."""
    columns = getattr(options.get("data", data), "column_names", None)
    columns = columns or getattr(options.get("data", data), "columns", ())
    names = isinstance(given, list | tuple) and all(isinstance(each, str) for each in given)
    return "^".join(given) if names and given and set(given) <= set(columns) else given
