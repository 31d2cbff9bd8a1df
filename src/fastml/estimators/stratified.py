"""From a design to the record of a likelihood that compares rows within strata."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._kernels.linalg.status import Status, screen
from .._types import Array, Flags, Floats
from ..analysis.record import Record, Spec
from ..data.block import Block, column, complete_rows
from ..data.faults import fault_error
from ..data.ids import groupings
from ..data.layout import Design
from ..errors import FastmlError, InputError, SeparationError, listing
from ..habits import check_choice
from ..solvers.batched import OK, member
from ..solvers.coordinates import coordinates_of
from ..solvers.first_pass import FirstPass, first_pass, first_pass_in
from ..solvers.objective import RowScores, given_scores
from ..solvers.runs import Columns
from ..solvers.space import span
from ..solvers.stratified import Solution, columns_of, find_maximum, tile_columns, within_space
from .likelihood import coefficients_from, maximum_record, require_robust
from .options import limits_of
from .plan import Plan

# The information at the last point of a search is this near to that at the estimates.
_SAME_INFORMATION = 1e-6


class Sample(NamedTuple):
    """One problem's rows. Of those that are ``live``, or of all if that is None, it has the strata,
    the scaled sampling weights and the frequencies. Each is None if it was not given."""

    block: Block
    live: Array | None
    strata: Array | None
    weights: Floats | None
    freq: Floats | None

    def take(self, values: Any) -> Any:
        return values if values is None or self.live is None else values[self.live]

    def field(self, name: str, default: float | None = None) -> Any:
        values = column(self.block, name, default)
        return self.take(np.broadcast_to(values, self.block.length) if values is not None else None)

    def constant_in_strata(self, values: Array) -> bool:
        assert self.strata is not None
        one = np.empty(self.strata.max() + 1, values.dtype)
        one[self.strata] = values
        return bool((one[self.strata] == values).all())

    @property
    def drawn(self) -> Floats | None:
        """How often a bootstrap drew each row's stratum, if it drew whole strata."""
        if self.strata is None or not self.block.clusters:
            return None
        codes, _, copies = self.block.clusters[0]
        if copies is None or not self.constant_in_strata(self.take(codes)):
            return None
        return copies.ravel()[self.take(codes)]

    def weights_and_counts(self) -> tuple[Floats | None, Floats | None]:
        """A stratum that was drawn twice is two strata, so that is a weight and no repeated row."""
        drawn = self.drawn
        if drawn is None or self.freq is None:
            return self.weights, self.freq
        return drawn if self.weights is None else drawn * self.weights, self.freq / drawn


def sample_of(block: Block, strata: Array | None, weight_scale: float, complete: bool) -> Sample:
    """``complete`` says that every row is known to take part."""
    live = None if complete else np.flatnonzero(complete_rows(block))
    sample = Sample(block, live, None, None, None)
    weights = sample.field("weights")
    return sample._replace(
        strata=sample.take(strata),
        weights=None if weights is None else weights * weight_scale,
        freq=sample.field("freq"),
    )


def _rows_of(block: Block, problem: int) -> Any:
    """Where a problem's rows lie among those that the block stores."""
    if block.bounds is None:
        return slice(None)
    own = slice(*block.bounds[problem : problem + 2])
    return own if block.order is None else block.order[own]


def _sample(design: Design, block: Block, first: FirstPass, problem: int) -> Sample:
    strata = design.labels["strata"].codes if "strata" in design.labels else None
    if strata is not None:
        strata = (strata[problem] if strata.ndim == 2 else strata)[_rows_of(block, problem)]
    own = block.alone(problem)
    clusters = [
        each if each.copies is None else each._replace(copies=whole.copies[problem : problem + 1])  # type: ignore[index]
        for each, whole in zip(own.clusters, block.clusters, strict=True)
    ]
    complete = first.tally["live"][problem] == first.tally["seen"][problem]
    own = replace(own, clusters=clusters)
    return sample_of(own, strata, first.basis.weight_scale[problem], complete)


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
    complete: Callable[[Record, Design, "Fitted"], Record]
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
    dependences: Flags  # whether the columns that were dropped depend on others in all the rows

    def succeeded(self) -> list[int]:
        return np.flatnonzero(self.solution.status == OK).tolist()


def _fit(model: Comparison, design: Design, block: Block, spec: Spec, plan: Plan[Any]) -> Fitted:
    first = first_pass(block, spec.family.kernel)
    whole = span(first, True)
    status = require_robust(spec, first.tally, screen(first.tally, first.fault, whole.measures, 1))
    samples: list[Any] = [None] * block.problems
    likelihoods, errors = samples.copy(), np.full(block.problems, None, object)
    for number in np.flatnonzero(status == OK).tolist():
        sample = _sample(design, block, first, number)
        found = model.likelihood(sample, spec)
        if isinstance(found, FastmlError):
            separated = isinstance(found, SeparationError)
            status[number], errors[number] = (
                Status.SEPARATED if separated else Status.NO_ROWS,
                found,
            )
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
    return Fitted(block, first, samples, likelihoods, solution, errors, same_rank & same_units)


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


def _blamed(model: Comparison, fitted: Fitted, spec: Spec) -> Array:
    blamed, solution = fitted.errors.copy(), fitted.solution
    for number in np.flatnonzero(solution.signs.any(1)):
        pairs = zip(spec.names, solution.signs[number, 1:], strict=True)
        blamed[number] = signs = {name: int(sign) for name, sign in pairs if sign}
        if solution.status[number] == Status.SEPARATED:
            blamed[number] = SeparationError(
                f"No maximum exists: the likelihood is monotone in {listing(signs, len(signs))}, "
                f"and rises for ever as the coefficients grow. {model.monotone} Leave out those "
                "columns or merge levels. If only some rows are set apart, separation='drop' "
                "leaves them out.",
                list(signs),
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
            where = number if block.bounds is None else _rows_of(block, number)
            table[where] = self.model.scores(own, sample, columns_of(space, number), theta[number])
        return batch_scores(block, table, scale, active)


def batch_scores(block: Block, table: Floats, weight_scale: Floats, active: Flags) -> RowScores:
    """``given_scores`` for any number of problems."""
    single = given_scores(block, table.reshape(-1, table.shape[-1]), 1.0)
    basis = type(single.point.basis)(*(np.repeat(a, len(active), 0) for a in single.point.basis))
    basis.weight_scale[:] = weight_scale
    repeated: dict[str, Any] = {
        name: np.repeat(getattr(single.point, name), len(active), 0)
        for name in ("whitener", "ill_conditioned", "theta")
    }
    source = replace(single.source, terms=[[table]])  # type: ignore[type-var]
    return RowScores(source, single.point._replace(basis=basis, active=active, **repeated))


class _NoScores:
    def scores(self, theta: Floats, active: Flags) -> None:
        return None


def solve_stratified(model: Comparison, design: Design, spec: Spec, plan: Plan[Any]) -> Record:
    block, separation = design.source, plan.options.get("separation") or "raise"
    check_choice("separation", separation, ("raise", "drop"))
    if not isinstance(block, Block):
        raise InputError(
            f"{plan.model.name} compares rows with one another, so it needs its data in memory, "
            "and not as a stream, a file or on Dask. Read the data into a frame first."
        )
    fitted = whole = _fit(model, design, block, spec, plan)
    unknown = np.zeros((block.problems, len(spec.names)), bool)
    while separation == "drop" and (rest := _without_certain_rows(fitted)) is not None:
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
    params, se = (np.where(unknown, np.nan, each) for each in (record.params, record.se))
    if record.columns and not fitted.dependences[solution.status == OK].all():
        # A column that is constant within strata is part of their levels, whatever its value.
        spans = (record.columns.main._replace(triangle=None),)
        record = record._replace(columns=record.columns._replace(spans=spans))
    return model.complete(record._replace(params=params, se=se), design, fitted)


def _counted(model: Comparison, fitted: Fitted) -> FirstPass:
    """The first pass, with the strata in its digest, and without rows that do not count."""
    tally, digest = fitted.first.tally.copy(), fitted.first.digest.copy()
    for number, (own, sample) in enumerate(zip(fitted.likelihoods, fitted.samples, strict=True)):
        if sample is not None:
            digest["hash"][number] ^= np.uint64(own.digest)
            if model.counted:
                tally["nobs"][number] = model.counted(own, sample)
    return fitted.first._replace(tally=tally, digest=digest)


def refitted(
    model: Comparison,
    record: Record,
    spec: Spec,
    data: Sequence[Any],
    rows: Mapping[str, Any],
    ids: Sequence[Any] = (),
) -> tuple[Any, Sample, Columns]:
    """A single fit's likelihood again, from its data, once that is seen to be the same."""
    assert record.columns is not None
    assert record.search is not None
    layout = spec.layout
    bound = layout.rows(data, rows, [*layout.roles, *layout.labels], True, ids, fitted=True)
    block = replace(bound.block, clusters=groupings(bound.clusters))
    if record.left_out and record.left_out.get("separated", [0])[0]:
        raise InputError("The fit left out separated rows. Fit again to the others first.")
    fault = first_pass_in(record.basis, spec.family.kernel, block).fault[0]
    if fault["reason"]:
        raise fault_error(fault, layout)
    strata = bound.labels["strata"].codes if "strata" in bound.labels else None
    sample = sample_of(block, strata, record.basis.weight_scale[0], False)
    likelihood = (
        model.likelihood(sample, spec) if sample.live is not None and len(sample.live) else None
    )
    columns = Columns(
        record.basis, record.columns.whitener[0], bool(record.columns.ill_conditioned[0])
    )
    if likelihood is not None and not isinstance(likelihood, FastmlError):
        fitted = record.search.information[0]
        gap = likelihood.sums(columns, record.theta[0]).information - fitted
        if np.abs(gap).max() <= _SAME_INFORMATION * np.abs(fitted).max():
            return likelihood, sample, columns
    raise InputError("These are not the rows that were fitted. Pass the fit's own data.")
