"""A batch's predictions and residuals.

Ordinary problems share one pass. The others, such as those that dropped a column, are handed to
their own single fits, which know every special case.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.batched import project_each
from .._kernels.tiles.codes import sort_by
from .._kernels.tiles.scaling import Basis
from .._types import Array, Flags, Floats
from ..analysis.index import INDEX_ROLES
from ..data.block import Block, column, offset_of
from ..data.ids import Codes, cross, plain_label
from ..data.roles import Gatherer
from ..data.values import (
    is_frame,
    is_record,
    labels,
    length_of,
    numbers,
    several_ids,
    take_rows,
    with_nan,
)
from ..errors import InputError
from ..families.means import identity
from .parts import Failure, Part, Stacked
from .regression import RegressionFit

_MISS = 1e-9  # of the relation that makes a constant: past it, the single fit decides


class Groups(NamedTuple):
    """The caller's ``by``, how many variables the batch was grouped by, and each key's problem."""

    by: Any
    variables: int
    places: Mapping[Any, int]

    def problems(self, data: Any) -> Array:
        """Each row's problem, or -1."""
        ways = [_read_ids(given, data) for given in several_ids(self.by)]
        if len(ways) != self.variables:
            raise InputError(
                f"The fits are grouped by {self.variables} variables, and by has {len(ways)}."
            )
        if any(len(way.codes) != length_of(data) for way in ways):
            raise InputError("by needs a label for each row.")
        codes, keys = cross(ways)[:2]
        found = keys[0] if len(keys) == 1 else zip(*keys, strict=True)
        return np.array([*(self.places.get(plain_label(key), -1) for key in found), -1], np.int32)[
            codes
        ]


def _read_ids(given: Any, data: Any) -> Codes:
    if not isinstance(given, str):
        return labels(given, "by")
    from ..data.frames import as_frame

    frame = as_frame(data)
    return Gatherer(frame.length, True, frame).labels(given, "by")


class Rows(NamedTuple):
    """The arguments of one fit's method, or of all of them."""

    data: Sequence[Any]
    options: Mapping[str, Any]

    def changed(self, change: Any) -> Rows:
        return Rows(
            [change(each) for each in self.data], {k: change(v) for k, v in self.options.items()}
        )


def _is_ordinary(part: Part, options: Mapping[str, Any], residuals: bool) -> bool:
    """Whether a prediction is a family's mean of the indices, and needs nothing else."""
    if not isinstance(part, Stacked) or part.record.columns is None:
        return False
    layout, method = part.spec.layout, "residuals" if residuals else "predict"
    plain = not (layout.absorbed or layout.further or layout.levels)
    return (
        plain
        and getattr(part.result, method, None) is getattr(RegressionFit, method)
        and getattr(part.result, "_expected", None) == "mean"
        and layout.roles.keys() <= {*INDEX_ROLES, "weights", "freq"}
        and options.keys() <= ({*INDEX_ROLES} if residuals else {"kind", *INDEX_ROLES})
        and options.get("kind", "mean") in ("mean", "index")
    )


def _bind(part: Stacked, rows: Rows, response: bool) -> Block:
    given = {name: value for name, value in rows.options.items() if name != "kind"}
    return part.spec.layout.rows(rows.data, given, INDEX_ROLES, response).block


def _indices(part: Stacked, block: Block, total: int) -> tuple[Floats, Flags, Flags]:
    """Each index without its offset, on the problems' rows one after another; the rows that break
    a problem's constant; and the problems that have a fault."""
    record, indices = part.record, part.spec.parameters.indices
    assert record.columns is not None
    columns = record.columns
    coefs = np.zeros((len(part), len(indices) + 1, columns.whitener.shape[1]))
    for a, placed in enumerate(indices):
        own, coef = placed.parameters, coefs[:, a]
        coef[:, placed.tile_columns] = np.where(columns.used[:, own], record.theta[:, own], 0)
        if columns.spans[a] is not None:
            coef[:] = np.vecdot(columns.whitener, coef[:, None])
        coef[:, 0] += columns.origin[:, own.start]
        if placed.index.units == "response":
            coef /= columns.basis.response_scale[:, None]
    coefs[:, -1] = columns.main.relation
    out = np.empty((coefs.shape[1], total))
    faults = project_each(block.rows, Basis(*map(np.ascontiguousarray, columns.basis)), coefs, out)
    return out[:-1], np.abs(out[-1]) > _MISS, faults["reason"] != 0


def _means(
    part: Stacked, block: Block, sizes: Array, offset: Any, kind: str
) -> tuple[Floats, Flags]:
    """The predictions one after another, and the problems that need their single fit."""
    with np.errstate(all="ignore"):  # a failed problem may have any values
        index, broken, hard = _indices(part, block, sizes.sum())
        index[0] += offset
        values = {"index": identity, **part.spec.family.means}[kind](index, {}, 0).value
    problem = np.repeat(np.arange(len(part)), sizes)
    hard[problem[broken]] = True
    return np.where(part.ok[problem], values, np.nan), part.ok & (hard | ~part.record.kept.all(1))


def _alone(part: Part, problem: int, rows: Rows, residuals: bool) -> Any:
    fit, method = part.member(problem), "residuals" if residuals else "predict"
    assert type(fit) is not Failure
    if not hasattr(fit, method):
        raise InputError(f"The estimator gave a {type(fit).__name__}, which has no {method}.")
    return np.asarray(getattr(fit, method)(*rows.data, **rows.options))


def _by_group(parts: Sequence[Part], rows: Rows, groups: Groups, residuals: bool) -> Floats:
    length = length_of(rows.data[-1]) or 0
    order, bounds = sort_by(groups.problems(rows.data[-1]), sum(map(len, parts)))
    out, whole, first = np.full(length, np.nan), None, 0
    for part in parts:
        own, todo = bounds[first : first + len(part) + 1], part.ok
        first, sizes = first + len(part), np.diff(own)
        if _is_ordinary(part, rows.options, residuals) and sizes.any():
            assert isinstance(part, Stacked)
            if whole is None:
                whole = _bind(part, rows, residuals)
                offset, response = (
                    np.broadcast_to(offset_of(whole), length),
                    column(whole, "response"),
                )
            block = replace(whole, order=order, bounds=own, problems=len(part), length=sizes.max())
            at = order[own[0] : own[-1]]
            values, todo = _means(part, block, sizes, offset[at], rows.options.get("kind", "mean"))
            out[at] = response[at] - values if residuals else values
        for problem in np.flatnonzero(todo & (sizes > 0)).tolist():
            at = order[own[problem] : own[problem + 1]]
            picked = rows.changed(
                lambda v, at=at: take_rows(v, at) if length_of(v) == length else v
            )
            values = _alone(part, problem, picked, residuals)
            if values.ndim > out.ndim:  # a column for each outcome
                out = np.full((len(out), *values.shape[1:]), np.nan)
            out[at] = values
    return out


class Stack(NamedTuple):
    """An argument that has a leading axis of problems."""

    values: Array


def _mark_stacks(rows: Rows, problems: int, residuals: bool) -> Rows:
    def marked(given: Any, ndim: int, name: str) -> Any:
        if is_frame(given) or is_record(given) or np.ndim(given) != ndim:
            return given
        if len(given) != problems:
            raise InputError(f"{name} is for {len(given):,} problems, and there are {problems:,}.")
        return Stack(given if isinstance(given, np.ndarray) else np.asarray(given))

    data = [marked(each, 3, "X") for each in rows.data]
    if residuals and data:
        data[0] = marked(data[0], 2, "Y")
    options = {
        name: marked(
            v, 2 if np.ndim(v) == 2 and name != "absorb" and len(v) == problems else 3, name
        )
        for name, v in rows.options.items()
    }
    return Rows(data, options)


def _all_at_once(part: Stacked, rows: Rows) -> tuple[Floats, Flags]:
    """Predictions, for rows whose stacks have just this part's problems."""
    [X], problems = rows.data, len(part)
    if isinstance(X, Stack):  # the problems' rows are laid end to end
        length = X.values.shape[1]

        def flat(given: Any) -> Any:
            if isinstance(given, Stack):
                return given.values.reshape(problems * length, *given.values.shape[2:])
            return np.tile(given, problems) if np.ndim(given) else given

        whole = _bind(part, rows.changed(flat), False)
        bounds = np.arange(problems + 1) * length
        block, offset = (
            replace(whole, bounds=bounds, problems=problems, length=length),
            offset_of(whole),
        )
    else:
        whole = _bind(part, rows, False)
        block, length = replace(whole, problems=problems), whole.length
        offset = np.tile(np.broadcast_to(offset_of(whole), length), problems)
    values, todo = _means(
        part, block, np.full(problems, length), offset, rows.options.get("kind", "mean")
    )
    return values.reshape(problems, length), todo


def _of_problems(rows: Rows, where: Any) -> Rows:
    def part(given: Any) -> Any:
        if not isinstance(given, Stack):
            return given
        return Stack(given.values[where]) if isinstance(where, slice) else given.values[where]

    return rows.changed(part)


def _can_share_a_pass(rows: Rows, residuals: bool) -> bool:
    if len(rows.data) != 1 + residuals or rows.data[-1] is None:
        return False
    own_options = any(isinstance(each, Stack) for each in rows.options.values())
    return isinstance(rows.data[-1], Stack) or not own_options


def _by_problem(parts: Sequence[Part], rows: Rows, residuals: bool) -> Floats:
    problems = sum(map(len, parts))
    rows, found, first = _mark_stacks(rows, problems, residuals), [], 0
    for part in parts:
        own, todo = _of_problems(rows, slice(first, first + len(part))), part.ok
        if _can_share_a_pass(own, residuals) and _is_ordinary(part, rows.options, residuals):
            assert isinstance(part, Stacked)
            values, todo = _all_at_once(part, own._replace(data=own.data[-1:]))
            found.append(
                (
                    slice(first, first + len(part)),
                    _minus(own.data[0], values) if residuals else values,
                )
            )
        for problem in np.flatnonzero(todo).tolist():
            values = _alone(part, problem, _of_problems(own, problem), residuals)
            found.append((slice(first + problem, first + problem + 1), values[None]))
        first += len(part)
    if not found:
        raise InputError("Every fit failed, so there is nothing to predict with.")
    out = np.full((problems, *found[0][1].shape[1:]), np.nan)
    for where, values in found:
        out[where] = values
    return out


def _minus(given: Any, means: Floats) -> Floats:
    y, absent = numbers(given.values if isinstance(given, Stack) else given, "Y")
    y = with_nan(y, absent)
    if y.shape[-1:] != means.shape[1:]:
        raise InputError(f"Y has the shape {y.shape}, and X has {means.shape[1]:,} rows.")
    return y - means


def on_rows(
    parts: Sequence[Part],
    data: Sequence[Any],
    options: Mapping[str, Any],
    groups: Groups | None,
    residuals: bool,
) -> Floats:
    options = {name: value for name, value in options.items() if value is not None}
    if "interval" in options:
        raise InputError("A batch predicts without intervals. For those, use batch[i].predict.")
    if groups is None:
        return _by_problem(parts, Rows(data, options), residuals)
    if not data or data[-1] is None:
        raise InputError("Pass the rows, each of which its own group's fit will predict.")
    if is_record(data[-1]):
        from ..data.frames import as_frame

        data = [*data[:-1], as_frame(data[-1]).native]
    return _by_group(parts, Rows(data, options), groups, residuals)
