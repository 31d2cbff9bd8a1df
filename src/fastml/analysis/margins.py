"""Average marginal effects, with standard errors by the delta method."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._types import Flags, Floats
from ..data.block import Block, column
from ..data.changes import Effect, Scenario
from ..data.layout import Bound, Wanted
from ..data.matrices import Columns
from ..data.roles import id_columns
from ..data.scenarios import ArrayScenarios
from ..errors import (
    CollinearityWarning,
    CovarianceWarning,
    FastmlWarning,
    InputError,
    listing,
    warn,
)
from ..families.means import Mean
from .averager import Average, Averager
from .contrasts import WorkingCovariance
from .effect_errors import EffectErrors
from .effects import with_effects
from .estimate import Estimate, tested
from .index import constant_columns, indices_of
from .names import position_of
from .record import Record, Spec, degrees_along, t_degrees, working_covariance
from .settings import Group, check_count, groups_of, settings_of


class Request(NamedTuple):
    """A call of margins. ``options`` are the row options that the mean reads."""

    mean: Mean
    options: Sequence[str]
    wanted: Wanted
    variables: Any = None
    at: Mapping[str, Any] | None = None
    by: Any = None
    level: float = 0.95


def _chosen(variables: Any, model: Any, silent: set[int]) -> list[str]:
    """By default, all but those whose columns are ``silent``."""
    if variables is None:
        variables = [name for name in model.variables if not silent >= model.columns_of(name)]
    names = np.atleast_1d(variables).tolist()
    if not names:
        raise InputError("There is no variable here whose marginal effect could be given.")
    return list(dict.fromkeys(model.nameable[position_of(n, model.nameable)] for n in names))


def _refuse_steps(effects: Sequence[Effect], named: bool) -> None:
    lacking = [effect.lacks for effect in effects if effect.lacks]
    advice = "so it has no derivative. Make the step a column of the frame to get its effect"
    if lacking and (named or len(lacking) == len(effects)):
        raise InputError(f"{lacking[0]}, {advice}.")
    for reason in lacking:
        warn(f"{reason}, {advice}, or name the other variables in variables=.", FastmlWarning)


def _scenarios(record: Record, spec: Spec, data: Any, wanted: Wanted, at: Mapping[str, Any]) -> Any:
    if isinstance(spec.layout.recipe, Columns):
        return ArrayScenarios(spec.layout, data, wanted, constant_columns(record, spec))
    from ..formula.recipe import Coded
    from ..formula.scenarios import FormulaScenarios

    if not isinstance(spec.layout.recipe, Coded):
        raise InputError("For the marginal effects of a first stage, fit it with fastml.ols.")
    return FormulaScenarios(spec.layout, data, wanted, at)


class _Row(NamedTuple):
    name: str
    labels: dict[str, Any]
    value: float
    se: float
    df: float


def _estimate(rows: Sequence[_Row], level: float) -> Estimate[Floats]:
    order = {name: i for i, name in enumerate(dict.fromkeys(row.name for row in rows))}
    rows = sorted(rows, key=lambda row: order[row.name])
    values, se, df = np.array([(row.value, row.se, row.df) for row in rows]).T
    labels = {}
    for title in rows[0].labels:
        own = [row.labels[title] for row in rows]
        numeric = all(isinstance(each, int | float) for each in own)
        labels[title] = np.array(own) if numeric else np.fromiter(own, object, len(own))
    return tested(
        np.where(np.isfinite(values), values, np.nan),
        np.where(np.isfinite(values), se, np.nan),
        df if (df != df[0]).any() else float(df[0]),
        level,
        [row.name for row in rows],
        labels=labels,
        quantity="Average marginal effect",
    )


def _shape(record: Record, spec: Spec, request: Request, block: Block, index: Floats) -> Any:
    """The columns of the indices that the mean does not depend on; and whether it is curved in an
    index with absorbed effects, which then do not cancel."""
    if not spec.layout.further and not record.effects:
        return set(), False
    live = ~np.isnan(index[0])
    options = {role: column(block, role)[live] for role in request.options if role in block.fields}
    found = request.mean(index[:, live], options, 2 if record.effects else 1)
    pairs = list(zip(spec.parameters.indices, found.first, strict=True))
    heard = {j - 1 for placed, slope in pairs if slope.any() for j in placed.columns}
    curved = bool(record.effects) and bool(found.second[0].any())
    return set(range(block.rows.width - 2)) - heard, curved


def _with_effects(index: Floats, record: Record, spec: Spec, bound: Bound, curved: bool) -> Floats:
    """NaN in the rows that the fit dropped with their levels, such as singletons."""
    try:
        return with_effects(index, record, spec, bound, "raise")
    except InputError:
        if curved:
            raise
    return index  # these are not the fitted rows, but their effects cancel from a linear mean


def _index_at(record: Record, spec: Spec, scenario: Scenario, live: Flags, curved: bool) -> Floats:
    index = indices_of(record, spec, scenario.bound.block, checked=False).value
    if (lost := live & np.isnan(index.sum(0))).any():
        raise InputError(
            f"With at={scenario.at}, the model has no prediction in row {lost.argmax()}: a term is "
            "undefined there."
        )
    if curved:
        index[0] = with_effects(index[0], record, spec, scenario.bound, "nan")
    return index


def _rows(
    record: Record,
    spec: Spec,
    averager: Averager,
    group: Group,
    at: Mapping[str, Any],
    errors: Callable[[Average], Any],
) -> Iterator[_Row]:
    labels = {**at, **{f"by {k}" if k in at else k: v for k, v in group.labels.items()}}
    found = list(averager.average(group.rows))
    count = max((len(each.value) for each in found if each.value is not None), default=1)
    for each in found:
        known = each.value is not None and np.isfinite(each.gradient).all()
        values, se = (each.value, errors(each)) if known else np.full((2, count), np.nan)
        df = degrees_along(record, spec, each.gradient) if known else t_degrees(record, spec)[0]
        for c in range(count):
            outcome = {"outcome": spec.layout.levels[c]} if count > 1 else {}
            yield _Row(each.effect.names[each.place], labels | outcome, values[c], se[c], df)


def _errors(
    covariance: WorkingCovariance,
    effects: EffectErrors | None,
    rates: Callable[[Average], Floats] | None,
    average: Average,
) -> Any:
    """``rates`` is given where absorbed effects matter, and ``effects`` if their part is known."""
    if rates is None:
        return covariance.standard_errors(average.gradient)
    return effects.standard_errors(rates(average)[None], average.gradient) if effects else [np.nan]


def _effect_errors(
    record: Record, spec: Spec, data: Any, request: Request, absorbed: Sequence[str]
) -> EffectErrors | None:
    """None, with a warning, if the absorbed effects' part in the errors cannot be found."""
    recipe: Any = spec.layout.recipe
    named = getattr(recipe, "ids", ())
    try:
        if not set(request.at or ()).isdisjoint(absorbed):
            raise InputError("at= sets something that is absorbed")
        # A Series of ids may have the name of a column, and other values.
        for ids in spec.kind.clusters if spec.kind else ():
            if not ids or not set(id_columns(ids, named)) <= set(named):
                raise InputError("they take clusters and times that are named by column")
        return EffectErrors(record, spec, data, request.wanted.roles)
    except InputError as reason:
        warn(
            f"These margins depend on the absorbed effects. Their errors are NaN: {reason}.",
            CovarianceWarning,
        )
    return None


def average_effects(record: Record, spec: Spec, data: Any, request: Request) -> Estimate[Floats]:
    settings = settings_of(request.at)
    model = _scenarios(record, spec, data, request.wanted, settings[0])
    as_given = indices_of(record, spec, model.bound.block).value
    silent, curved = _shape(record, spec, request, model.bound.block, as_given)
    if record.effects:
        as_given[0] = _with_effects(as_given[0], record, spec, model.bound, curved)
    live = ~np.isnan(as_given.sum(0))
    groups = groups_of(request.by, data, live) if live.any() else []
    if not groups:
        raise InputError("No complete rows are left to average over.")
    check_count(len(settings) * len(groups))
    names = _chosen(request.variables, model, silent)
    effects = _effect_errors(record, spec, data, request, model.absorbed) if curved else None
    covariance = working_covariance(record, spec)
    rows: list[_Row] = []
    for at in settings:
        scenario = model.scenario(at, names, live)
        if at is settings[0]:
            _refuse_steps(scenario.effects, request.variables is not None)
        index = _index_at(record, spec, scenario, live, curved) if at else as_given
        averager = Averager(record, spec, request.mean, request.options, scenario, index)
        for group in groups:
            rates = partial(averager.rates, rows=group.rows) if curved else None
            errors = partial(_errors, covariance, effects, rates)
            rows += _rows(record, spec, averager, group, at, errors)
    _explain(scenario.effects, rows)
    return _estimate(rows, request.level)


def _explain(effects: Sequence[Effect], rows: Sequence[_Row]) -> None:
    lost = {row.name for row in rows if not np.isfinite(row.value)}
    if unknown := [e.variable for e in effects if not e.lacks and not lost.isdisjoint(e.names)]:
        warn(
            f"The marginal effect of {listing(unknown)} is not identified by the coefficients, "
            "and so is NaN: it is absorbed as a factor or a varying slope, it is tied to a column "
            "that was dropped, or its slope is infinite in a row.",
            CollinearityWarning,
        )
