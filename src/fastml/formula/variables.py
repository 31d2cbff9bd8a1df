"""The values of a formula's variables in a frame, under one row mask."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags
from ..data.frames import Frame, Numbers
from ..data.ids import Codes, plain_keys, require_distinct
from ..data.layout import Request, drops
from ..data.outcomes import binary_numbers
from ..data.roles import Gatherer, is_empty
from ..data.values import joined
from ..errors import InputError
from .evaluation import Scope, Unseen, needs_rows
from .panels import with_step
from .parsing import RESPONSE, SELECTED, Structure
from .tree import SHIFTS, Column, call, calls
from .values import (
    Value,
    as_labels,
    as_numbers,
    emptied,
    if_any,
    is_text,
    taken,
    time_advice,
    union,
)

# A column of plain numbers stays where it lies, in its own type. Anything else is computed.
Values = dict[str, Numbers | Value]

NO_ROWS = "No rows are left once those with missing values are dropped."
_MOST_REPEATED = 10**8


class Gathered(NamedTuple):
    """A frame's variables and row options. Its ``structure`` has learned from the complete rows."""

    structure: Structure
    scope: Scope
    values: Values
    rows: Gatherer
    clusters: Sequence[Codes]
    labels: Mapping[str, Codes]
    groups: Sequence[Codes]


def evaluate(structure: Structure, key: str, scope: Scope, outcome: str = "number") -> Any:
    text, tree, _ = structure.variables[key]
    frame = scope.frame
    labelled = outcome if key == RESPONSE else "binary" if key == SELECTED else None
    if labelled in ("levels", "ordered"):
        tree = call("C", tree)
    if isinstance(tree, Column) and tree.name not in scope.changed:
        kind = frame.kind(tree.name)
        if kind in ("number", "other") or (kind, labelled) == ("text", "number"):
            return frame.numbers(tree.name)
    with scope.reading(text):
        value = scope.value(tree)
        if not isinstance(value, Value):
            raise ValueError("it must give one value for each row.")
        if value.kind in ("date", "duration"):
            raise ValueError(f"it is a {value.kind}, not a number. {time_advice(value.kind)}")
    if labelled == "number" or key.startswith("["):
        if is_text(value) or (value.kind != "label" and value.data.ndim > 1):
            what = "The response" if labelled else "The varying slope"
            raise InputError(f"{what} {text!r} must be one column of numbers.")
        return value._replace(kind="number", data=as_numbers(value))
    return value


def missing_rows(value: Numbers | Value, length: int) -> Flags | None:
    """Among the first ``length``."""
    if isinstance(value, Value):
        return None if value.missing is None else value.missing[:length]
    absent = None if value.absent is None else value.absent[:length]
    return union([absent, is_empty(value.values, length)])


def complete(values: Iterable[Numbers | Value], rows: Gatherer, length: int | None = None) -> Flags:
    """Which of the first rows have every value and a weight."""
    length = rows.length if length is None else length
    missing = union(missing_rows(value, length) for value in values)
    keep = rows.complete(length)
    return keep if missing is None else keep & ~missing


def as_factor(value: Numbers | Value) -> Codes:
    if isinstance(value, Numbers):
        value = Value("number", value.dense())
    return as_labels(value)


def selected_keys(structure: Structure) -> list[str]:
    """The variables that matter only in the selected rows."""
    if SELECTED not in structure.variables:
        return []
    return [RESPONSE, *structure.equations[0].variables]


def selection(structure: Structure, values: Values, levels: Sequence[Any] = ()) -> Array:
    """The selection equation's response, as numbers."""
    value = values[SELECTED]
    if isinstance(value, Value) and value.kind == "label":
        return binary_numbers(value.data, structure.variables[SELECTED].text, levels)
    return value.dense() if isinstance(value, Numbers) else value.data


def fitted_rows(structure: Structure, values: Values, rows: Gatherer) -> tuple[Flags, Flags]:
    """The rows that a fit uses, and those of them that its main equation does."""
    partial = selected_keys(structure) if SELECTED in values else []
    keep = complete((value for key, value in values.items() if key not in partial), rows)
    if not partial:
        return keep, keep
    selected = selection(structure, values) != 0
    own = keep & selected & complete((values[key] for key in partial if key in values), rows)
    return own | (keep & ~selected), own


def _repeated(keep: Flags, rows: Gatherer) -> Array | None:
    """The rows kept, each as often as its frequency says. None stands for all, once each."""
    if "freq" not in rows.fields:
        return None if keep.all() else np.flatnonzero(keep)
    counts = np.broadcast_to(Numbers(rows.fields["freq"]).dense(), keep.shape)[keep]
    if not counts.sum() <= _MOST_REPEATED:
        raise InputError(
            f"Transforms that learn from the data take frequencies up to {_MOST_REPEATED:,} in "
            "all. Compute the transformed column beforehand."
        )
    # The kernels refuse a negative or fractional frequency, and name its row.
    return np.repeat(np.flatnonzero(keep), counts.clip(1).astype(np.int64))


def _with_bounds(values: Values, rows: Gatherer) -> Values:
    """A missing lower bound beside a known upper one is no gap: the row is left censored."""
    if "upper" not in rows.fields or RESPONSE not in values:
        return values
    value = values[RESPONSE]
    if missing_rows(value, rows.length) is None:
        return values
    if isinstance(value, Value):
        bounds = emptied(rows.lower_bounds(value.data), value.undefined)
        missing = if_any(np.isnan(bounds) & value.missing)
        return values | {RESPONSE: value._replace(data=bounds, missing=missing)}
    stored = joined(value.values)  # in its own type, whose precision matters at the limits
    stored = stored if value.absent is None else np.where(value.absent, np.nan, stored)
    return values | {RESPONSE: Numbers(rows.lower_bounds(stored))}


def evaluate_all(
    structure: Structure, keys: Iterable[str], scope: Scope, rows: Gatherer, outcome: str
) -> Values:
    return _with_bounds({key: evaluate(structure, key, scope, outcome) for key in keys}, rows)


def _learned(
    structure: Structure, scope: Scope, rows: Gatherer, outcome: str
) -> tuple[Structure, Values]:
    """Transforms learn from the rows that the fit will use, which depend on their own gaps too."""
    waiting = [key for key, each in structure.variables.items() if needs_rows(each.tree)]
    ready = (key for key in structure.variables if key not in waiting)
    values = evaluate_all(structure, ready, scope, rows, outcome)
    if not waiting:
        return structure, values
    partial, outside = selected_keys(structure), len(scope.unseen)
    used = fitted_rows(structure, values, rows)
    for _ in range(2):
        if not used[0].any():
            raise InputError(NO_ROWS)
        variables = dict(structure.variables)
        samples = [_repeated(keep, rows) for keep in used[: 1 + bool(partial)]]
        for key in waiting:
            with scope.reading(variables[key].text):
                tree = scope.learn(variables[key].tree, samples[key in partial])
            variables[key] = variables[key]._replace(tree=tree)
        learned = structure._replace(variables=variables)
        del scope.unseen[outside:]
        values = values | evaluate_all(learned, waiting, scope, rows, outcome)
        if all(missing_rows(values[key], rows.length) is None for key in waiting):
            break
        # A row beyond a spline's given bounds is an error, so it must not change the sample.
        beyond = union(each.rows for each in scope.unseen)
        before, used = used, fitted_rows(structure, values, rows)
        if beyond is not None:
            used = (used[0] | (before[0] & beyond), used[1] | (before[1] & beyond))
        if all(map(np.array_equal, before, used, strict=True)):
            break
    return learned, values


def _check_defined(structure: Structure, values: Values, rows: Gatherer, scope: Scope) -> None:
    doubtful = {
        key: value.undefined
        for key, value in values.items()
        if isinstance(value, Value) and value.undefined is not None
    }
    if doubtful:
        used, partial = fitted_rows(structure, values, rows), selected_keys(structure)
        for key, undefined in doubtful.items():
            if (wrong := if_any(undefined & used[key in partial])) is not None:
                raise InputError(
                    f"{structure.variables[key].text!r} is undefined in row {wrong.argmax()}, "
                    "where its inputs are not missing. Leave such rows out, or change it."
                )
    if scope.unseen:
        refuse_unseen(scope.unseen, present_rows(structure, values, rows, scope))


def present_rows(structure: Structure, values: Values, rows: Gatherer, scope: Scope) -> Flags:
    """The rows that would be complete if splines went on beyond their bounds."""
    beyond = union(each.rows for each in scope.unseen)
    lenient = dict(values)
    for key, value in values.items():
        if beyond is None or not isinstance(value, Value) or value.missing is None:
            continue
        if calls(structure.variables[key].tree, "b_spline", "cubic_spline"):
            lenient[key] = value._replace(missing=value.missing & ~beyond)
    return fitted_rows(structure, lenient, rows)[1]


def refuse_unseen(unseen: Iterable[Unseen], wanted: Flags, advice: str = "") -> None:
    for rows, describe in unseen:
        if (wrong := if_any(rows & wanted)) is not None:
            raise InputError(describe(int(wrong.argmax())) + advice)


def with_unselected_filled(structure: Structure, values: Values, rows: Gatherer) -> Values:
    """In rows that are not selected, the main equation repeats a selected row, and is ignored."""
    keys = selected_keys(structure)
    if not keys:
        return values
    own = fitted_rows(structure, values, rows)[1]
    unselected, donor = selection(structure, values) == 0, own.argmax()
    source = np.where(unselected, donor, np.arange(rows.length))
    filled = dict(values)
    for key in keys:
        value = values[key]
        if not own.any():  # a chunk of a stream
            wide = isinstance(value, Value) and value.kind != "label" and value.data.ndim > 1
            zeros = np.zeros(value.data.shape if wide else rows.length)  # type: ignore[union-attr]
            zeros[~unselected] = np.nan
            filled[key] = Value("number", zeros, suffixes=getattr(value, "suffixes", ()))
        elif isinstance(value, Numbers):
            filled[key] = Numbers(value.in_own_precision()[source])
        else:
            filled[key] = taken(value, source)
    return filled


def exclude_gaps(structure: Structure, values: Values, rows: Gatherer) -> None:
    """The kernels find NaN by themselves, and nulls and missing labels through the mask."""
    for key, value in values.items():
        gaps = value.absent if isinstance(value, Numbers) else value.gaps
        rows.exclude(gaps, structure.variables[key].text)


def gather(structure: Structure, frame: Frame, request: Request) -> Gathered:
    """All that a fit reads from a frame."""
    rows = Gatherer(frame.length, drops(request.missing, True), frame)
    rows.add_all(request.roles)
    clusters = rows.all_labels(request.clusters, "cluster")
    labels = {name: rows.labels(given, name) for name, given in request.labels.items()}
    groups = rows.all_labels(request.by, "by")
    shifts = [key for key, each in structure.variables.items() if calls(each.tree, *SHIFTS)]
    if shifts and structure.panel:
        structure = structure._replace(panel=with_step(structure.panel, frame))
    scope = Scope(frame, structure.panel)
    structure, values = _learned(structure, scope, rows, request.outcome)
    for key in shifts:
        missing = missing_rows(values[key], frame.length)
        if structure.panel and missing is not None and missing.all():
            raise InputError(
                f"{structure.variables[key].text!r} has no value in any row. A period is a step of "
                f"1 in {structure.panel.time!r}; if your data has longer steps, ask for as many."
            )
    _check_defined(structure, values, rows, scope)
    for key in (key for term in structure.absorbed for key in term.factors):
        require_distinct(as_factor(values[key]), structure.variables[key].text)
    return Gathered(
        structure=structure,
        scope=scope,
        values=values,
        rows=rows,
        clusters=clusters,
        labels=labels,
        groups=groups,
    )


def level_in(labels: Codes, row: int) -> Any:
    return plain_keys(labels.keys[labels.codes[row : row + 1]])[0]
