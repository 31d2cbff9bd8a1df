"""Average marginal effects, with standard errors by the delta method."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags, Floats
from ..data.block import Block, column, row_weights
from ..data.changes import Effect, Scenario
from ..data.layout import Wanted
from ..data.matrices import Columns
from ..data.roles import id_columns, joined
from ..data.scenarios import ArrayScenarios
from ..data.threads import map_merge
from ..errors import (
    CollinearityWarning,
    CovarianceWarning,
    FastmlWarning,
    InputError,
    listing,
    warn,
)
from ..families.means import Mean
from .averages import Predictor, Sample, Sums
from .contrasts import WorkingCovariance
from .effect_errors import EffectErrors
from .effects import with_effects
from .estimate import Estimate, tested
from .index import LinearMap, constant_columns, indices_of, linear_maps
from .levels import level_sums
from .names import position_of
from .record import Record, Spec, t_degrees, working_covariance
from .settings import Group, check_count, groups_of, settings_of

_CHUNK = 2**20  # doubles in a chunk's second derivatives, which then stay in the cache
_MOST_ROWS = 2**16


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
        raise InputError("There are no regressors here, so there are no marginal effects.")
    return list(dict.fromkeys(model.nameable[position_of(n, model.nameable)] for n in names))


class Average(NamedTuple):
    """One of an effect's reported rows, by its ``place`` among them. None if it is unknown."""

    effect: Effect
    place: int
    value: Any = None  # by outcome
    gradient: Any = None


class Averager:
    """The effects of one scenario, as values and gradients with an axis of outcomes."""

    def __init__(
        self, record: Record, spec: Spec, request: Request, scenario: Scenario, index: Floats
    ) -> None:
        block = scenario.bound.block
        self.maps: list[LinearMap] = linear_maps(record, spec)
        self.predictor = Predictor(
            request.mean, np.array([m.slopes for m in self.maps]), record.basis
        )
        self.terms = [[joined(operand) for operand in term] for term in block.terms]
        self.options = {
            role: column(block, role) for role in request.options if role in block.fields
        }
        self.index, self.weights, self.effects = index, row_weights(block), scenario.effects
        self.outcomes = max(len(spec.layout.levels), 1)
        self.absorbed = bool(record.effects)

    def _chunks(self, rows: Array | None) -> list[Array | slice]:
        size = min(max(_CHUNK // (len(self.index) ** 2 * self.outcomes), 256), _MOST_ROWS)
        count = len(self.weights) if rows is None else len(rows)
        slices = [slice(*ends) for ends in pairwise([*range(0, count, size), count])]
        return [each if rows is None else rows[each] for each in slices]

    def _sample(self, rows: Array | slice) -> Sample:
        return Sample(self.predictor, self.terms, rows, self.index, self.weights, self.options)

    def _sums(self, rows: Array | slice) -> list[Sequence[Sums | None]]:
        """Per effect, those of its derivative or of each of its levels."""
        sample = self._sample(rows)
        with np.errstate(all="ignore"):
            return [
                level_sums(sample, [change for _, change in effect.levels])
                if effect.levels
                else [effect.slope and sample.derivative(effect.slope)]
                for effect in self.effects
            ]

    def average(self, rows: Array | None) -> Iterator[Average]:
        chunks = self._chunks(rows)
        found = map_merge(lambda i: self._sums(chunks[i]), len(chunks), _merged, None)
        total = self._mass(rows)
        for effect, sums in zip(self.effects, found, strict=True):
            base, others = (sums[0], sums[1:]) if effect.levels else (None, sums)
            for place, own in enumerate(others):
                if own is None or effect.absorbed or (effect.levels and base is None):
                    yield Average(effect, place)
                else:
                    value, gradient = self._difference(own, base)
                    yield Average(effect, place, value / total, gradient / total)

    def _mass(self, rows: Array | None) -> float:
        return (self.weights if rows is None else self.weights[rows]).sum()

    def rates(self, average: Average, rows: Array | None) -> Floats:
        """The average's derivative in each row's first index."""
        effect, rates = average.effect, np.zeros(len(self.weights))
        for chunk in self._chunks(rows):
            sample = self._sample(chunk)
            if effect.slope:
                moves = sample.rates(effect.slope)[0]
                rates[chunk] = (sample.here.second[:, 0, 0] * moves).sum(0)
            else:
                changes: Any = effect.levels[0][1], effect.levels[average.place + 1][1]
                base, own = (sample.after(change)[0].first[0, 0] for change in changes)
                rates[chunk] = own - base
        return rates / self._mass(rows)

    def _difference(self, own: Sums, base: Sums | None) -> tuple[Floats, Floats]:
        """NaN where the effect would change along a direction that the fit cannot see."""
        sums = own if base is None else own.plus(Sums(*(-part for part in base)))
        gradient = np.zeros((len(sums.value), self.maps[0].matrix.shape[1]))
        unknown = np.zeros(len(sums.value), bool)
        for a, linear in enumerate(self.maps):
            changes = sums.of_changes[a] * linear.scale
            gradient += linear.gradient(sums.of_rows[a] + changes)
            size = np.abs(own.of_changes[a] * linear.scale).max(-1) + np.abs(changes).max(-1)
            if self.absorbed:  # the effects take up whatever a dependence adds to the rows
                unknown |= linear.is_unidentified(changes, size)
            else:
                size += np.abs(own.of_rows[a]).max(-1)
                unknown |= linear.is_unidentified(sums.of_rows[a] + changes, size)
        return np.where(unknown, np.nan, sums.value), gradient


def _merged(first: Any, second: Any) -> Any:
    return [
        [a and a.plus(b) for a, b in zip(*pair, strict=True)]
        for pair in zip(first, second, strict=True)
    ]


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


def _estimate(record: Record, spec: Spec, rows: Sequence[_Row], level: float) -> Estimate[Floats]:
    order = {name: i for i, name in enumerate(dict.fromkeys(row.name for row in rows))}
    rows = sorted(rows, key=lambda row: order[row.name])
    values, se = np.array([(row.value, row.se) for row in rows]).T
    labels = {}
    for title in rows[0].labels:
        own = [row.labels[title] for row in rows]
        numeric = all(isinstance(each, int | float) for each in own)
        labels[title] = np.array(own) if numeric else np.fromiter(own, object, len(own))
    return tested(
        np.where(np.isfinite(values), values, np.nan),
        np.where(np.isfinite(values), se, np.nan),
        float(t_degrees(record, spec)[0]),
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
        for c in range(count):
            outcome = {"outcome": spec.layout.levels[c]} if count > 1 else {}
            yield _Row(each.effect.names[each.place], labels | outcome, values[c], se[c])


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
                raise InputError("they take clusters that are named by column")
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
    if record.effects:
        as_given[0] = with_effects(as_given[0], record, spec, model.bound, "nan")
    live = ~np.isnan(as_given.sum(0))
    groups = groups_of(request.by, data, live) if live.any() else []
    if not groups:
        raise InputError("No complete rows are left to average over.")
    check_count(len(settings) * len(groups))
    silent, curved = _shape(record, spec, request, model.bound.block, as_given)
    names = _chosen(request.variables, model, silent)
    effects = _effect_errors(record, spec, data, request, model.absorbed) if curved else None
    covariance = working_covariance(record, spec)
    rows: list[_Row] = []
    for at in settings:
        scenario = model.scenario(at, names, live)
        if at is settings[0]:
            _refuse_steps(scenario.effects, request.variables is not None)
        index = _index_at(record, spec, scenario, live, curved) if at else as_given
        averager = Averager(record, spec, request, scenario, index)
        for group in groups:
            rates = partial(averager.rates, rows=group.rows) if curved else None
            errors = partial(_errors, covariance, effects, rates)
            rows += _rows(spec, averager, group, at, errors)
    _explain(scenario.effects, rows)
    return _estimate(record, spec, rows, request.level)


def _explain(effects: Sequence[Effect], rows: Sequence[_Row]) -> None:
    lost = {row.name for row in rows if not np.isfinite(row.value)}
    if unknown := [e.variable for e in effects if not e.lacks and not lost.isdisjoint(e.names)]:
        warn(
            f"The marginal effect of {listing(unknown)} is not identified, and so is NaN: it is "
            "absorbed, it is tied to a column that was dropped, or its slope is infinite in a row.",
            CollinearityWarning,
        )
