"""Average marginal effects, with standard errors by the delta method."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags, Floats
from ..data.block import column, row_weights
from ..data.changes import Effect, Scenario, whole
from ..data.ids import cross, in_order, plain_keys
from ..data.layout import Bound, Wanted
from ..data.matrices import Columns, factor_list
from ..data.roles import Gatherer
from ..data.scenarios import ArrayScenarios
from ..data.threads import map_merge
from ..data.values import check_indexes, is_frame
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
from .effects import with_effects
from .estimate import Estimate, tested
from .index import LinearMap, constant_columns, indices_of, linear_maps
from .levels import level_sums
from .names import position_of
from .record import Record, Spec, t_degrees, working_covariance

MAX_SETTINGS = 10_000  # combinations of the values in at= and the groups of by=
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


class Group(NamedTuple):
    labels: dict[str, Any]
    rows: Array | None  # None for all


def _settings(at: Any) -> list[dict[str, Any]]:
    """Every combination of the values, the last name varying fastest."""
    if not isinstance(at, Mapping | None):
        raise InputError("at takes a dictionary of values, as in at={'age': [30, 40]}.")
    values = {
        name: plain_keys(np.ravel(given if hasattr(given, "dtype") else np.array(given, object)))
        for name, given in (at or {}).items()
    }
    for name, own in values.items():
        if not own or any(value is None or value != value for value in own):
            raise InputError(f"at= gives no value for {name!r}, or a missing one.")
    _check_count(prod(map(len, values.values())))
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def _check_count(count: int) -> None:
    if count > MAX_SETTINGS:
        raise InputError(f"at= and by= make {count:,} settings, and the limit is {MAX_SETTINGS:,}.")


def _groups(by: Any, data: Any, live: Flags) -> list[Group]:
    if by is None:
        return [Group({}, None if live.all() else np.flatnonzero(live))]
    given = [by] if isinstance(by, str) else factor_list(by)
    check_indexes({"the data": data, **{f"by[{i}]": each for i, each in enumerate(given)}})
    frame = None
    if is_frame(data) or isinstance(data, Mapping) or any(isinstance(g, str) for g in given):
        from ..data.frames import as_frame

        frame = None if isinstance(data, np.ndarray) else as_frame(data)
    names = [
        each if isinstance(each, str) else str(getattr(each, "name", None) or f"group{j or ''}")
        for j, each in enumerate(given)
    ]
    reader = Gatherer(len(live), True, frame)
    ways = [
        in_order(reader.labels(each, "by"), name) for each, name in zip(given, names, strict=True)
    ]
    # Crossing the keys' positions gives the groups in the order of their labels.
    codes, places, _ = cross([way._replace(keys=np.arange(len(way.keys))) for way in ways])
    rows = np.flatnonzero(live & (codes >= 0))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    edges = np.searchsorted(codes[rows], np.arange(len(places[0]) + 1))
    present = [g for g in np.lexsort(places[::-1]) if edges[g] < edges[g + 1]]
    _check_count(len(present))
    keys = [plain_keys(way.keys[place]) for way, place in zip(ways, places, strict=True)]
    return [
        Group(
            {name: own[g] for name, own in zip(names, keys, strict=True)},
            rows[edges[g] : edges[g + 1]],
        )
        for g in present
    ]


def _indices(record: Record, spec: Spec, bound: Bound, checked: bool) -> Floats:
    index = indices_of(record, spec, bound.block, checked=checked).value
    if record.effects:
        index[0] = with_effects(index[0], record, spec, bound, "nan")
    return index


def _chosen(variables: Any, model: Any) -> list[str]:
    names = model.variables if variables is None else np.atleast_1d(variables).tolist()
    names = [model.nameable[position_of(name, model.nameable)] for name in names]
    if not names:
        raise InputError("There are no regressors here, so there are no marginal effects.")
    return list(dict.fromkeys(names))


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
        self.terms = [[whole(operand) for operand in term] for term in block.terms]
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

    def _sums(self, rows: Array | slice) -> tuple[list[Sequence[Sums | None]], bool]:
        """Per effect, those of its derivative or of each level; and whether the mean is curved."""
        sample = Sample(self.predictor, self.terms, rows, self.index, self.weights, self.options)
        with np.errstate(all="ignore"):
            found = [
                level_sums(sample, [change for _, change in effect.levels])
                if effect.levels
                else [effect.slope and sample.derivative(effect.slope)]
                for effect in self.effects
            ]
            return found, self.absorbed and bool(sample.here.second.any())

    def average(self, rows: Array | None) -> Iterator[tuple[Effect, str, Any, Any, bool]]:
        """Each effect with its name, value and gradient, and whether absorbed effects move it."""
        chunks = self._chunks(rows)
        found, curved = map_merge(lambda i: self._sums(chunks[i]), len(chunks), _merged, None)
        total = (self.weights if rows is None else self.weights[rows]).sum()
        for effect, sums in zip(self.effects, found, strict=True):
            base, others = (sums[0], sums[1:]) if effect.levels else (None, sums)
            for name, own in zip(effect.names, others, strict=True):
                if own is None or effect.absorbed or (effect.levels and base is None):
                    yield effect, name, None, None, curved
                else:
                    value, gradient = self._difference(own, base)
                    yield effect, name, value / total, gradient / total, curved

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
    sums = [
        [a and a.plus(b) for a, b in zip(*pair, strict=True)]
        for pair in zip(first[0], second[0], strict=True)
    ]
    return sums, first[1] or second[1]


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
    from ..formula.scenarios import FormulaScenarios

    return FormulaScenarios(spec.layout, data, wanted, at)


class _Row(NamedTuple):
    name: str
    labels: dict[str, Any]
    value: float
    gradient: Floats


def _estimate(record: Record, spec: Spec, rows: Sequence[_Row], level: float) -> Estimate[Floats]:
    values, gradients = np.array([row.value for row in rows]), np.array([r.gradient for r in rows])
    known = np.isfinite(values) & np.isfinite(gradients).all(1)
    se = np.full(len(rows), np.nan)
    se[known] = working_covariance(record, spec).standard_errors(gradients[known])
    labels = {}
    for title in rows[0].labels:
        own = [row.labels[title] for row in rows]
        numeric = all(isinstance(each, int | float) for each in own)
        labels[title] = np.array(own) if numeric else np.fromiter(own, object, len(own))
    return tested(
        np.where(np.isfinite(values), values, np.nan),
        se,
        float(t_degrees(record, spec)[0]),
        level,
        [row.name for row in rows],
        labels=labels,
        quantity="Average marginal effect",
    )


def average_effects(record: Record, spec: Spec, data: Any, request: Request) -> Estimate[Floats]:
    settings = _settings(request.at)
    model = _scenarios(record, spec, data, request.wanted, settings[0])
    names = _chosen(request.variables, model)
    as_given = _indices(record, spec, model.bound, True)
    live = ~np.isnan(as_given.sum(0))
    groups = _groups(request.by, data, live) if live.any() else []
    if not groups:
        raise InputError("No complete rows are left to average over.")
    _check_count(len(settings) * len(groups))
    rows: list[_Row] = []
    unknown: dict[str, None] = {}
    curved, size = False, record.theta.shape[1]
    for at in settings:
        scenario = model.scenario(at, names, live)
        if at is settings[0]:
            _refuse_steps(scenario.effects, request.variables is not None)
        index = _indices(record, spec, scenario.bound, False) if at else as_given
        if at and (lost := live & np.isnan(index.sum(0))).any():
            raise InputError(
                f"With at={at}, the model has no prediction in row {lost.argmax()}: a term is "
                "undefined there, or a level is unknown."
            )
        averager = Averager(record, spec, request, scenario, index)
        for group in groups:
            own = {f"by {k}" if k in at else k: v for k, v in group.labels.items()}
            found = list(averager.average(group.rows))
            count = max((len(each[2]) for each in found if each[2] is not None), default=1)
            for effect, name, values, gradients, moved in found:
                if values is None:
                    values, gradients = np.full(count, np.nan), np.zeros((count, size))
                if np.isnan(values).any() and not effect.lacks:
                    unknown[effect.variable] = None
                curved |= moved
                for c in range(count):
                    outcome = {"outcome": spec.layout.levels[c]} if count > 1 else {}
                    gradient = gradients[c] * (np.nan if moved else 1)
                    rows.append(_Row(name, at | own | outcome, values[c], gradient))
    _explain(list(unknown), curved)
    order = {name: i for i, name in enumerate(dict.fromkeys(row.name for row in rows))}
    return _estimate(record, spec, sorted(rows, key=lambda row: order[row.name]), request.level)


def _explain(unknown: Sequence[str], curved: bool) -> None:
    if unknown:
        warn(
            f"The marginal effect of {listing(unknown)} is not identified, and so is NaN: it is "
            "absorbed, it is tied to a column that was dropped, or its slope is infinite in a row.",
            CollinearityWarning,
        )
    if curved:
        warn(
            "These marginal effects depend on the absorbed effects, whose variance is not "
            "estimated, so their errors are NaN. Use kind='index', or dummies for the effects.",
            CovarianceWarning,
        )
