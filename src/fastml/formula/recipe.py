"""What a fit keeps of its formula, and how that lays out rows: the fitted ones, or new ones."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags
from ..data.block import Block, Operand, Term
from ..data.frames import Frame, Numbers, as_frame
from ..data.ids import Codes, cross, groupings
from ..data.layout import Bound, Design, Layout, Request, Wanted
from ..data.outcomes import level_numbers
from ..data.roles import Gatherer, fingerprint, id_columns
from ..data.values import check_indexes
from ..errors import InputError, listing
from .coding import Factor, Part, positions
from .evaluation import ColumnType, Scope, Unseen
from .parsing import INSTRUMENTS, RESPONSE, SELECTED, Structure
from .values import Value, as_numbers, as_objects, if_any, is_text, union
from .variables import (
    Gathered,
    Values,
    as_factor,
    evaluate_all,
    exclude_gaps,
    fitted_rows,
    level_in,
    present_rows,
    refuse_unseen,
    selection,
    with_unselected_filled,
)


class Piece(NamedTuple):
    """Adjacent columns: the products of the variables of one part of a term."""

    equation: str
    term: str
    part: Part
    width: int


class Coded(NamedTuple):
    """The recipe for a formula.

    ``factors`` and ``widths`` describe the variables that are not one column of numbers. ``ids``
    names the columns of the clusters and labels, and ``length`` counts the fitted frame's rows.
    """

    structure: Structure
    factors: dict[str, Factor]
    widths: dict[str, int]
    pieces: tuple[Piece, ...]
    types: dict[str, ColumnType]
    outcome: str = "number"
    selected_levels: tuple[Any, ...] = ()
    ids: tuple[str, ...] = ()
    length: int = 0

    def scope(self, frame: Frame, changed: Mapping[str, Value] | None = None) -> Scope:
        return Scope(frame, self.structure.panel, self.types, changed)

    def keys(self, instruments: bool) -> list[str]:
        """Of the regressors, and of what is absorbed."""
        equations = [e for e in self.structure.equations if instruments or e.name != INSTRUMENTS]
        absorbed = [key for term in self.structure.absorbed for key in term.factors + term.slopes]
        return list(dict.fromkeys([key for e in equations for key in e.variables] + absorbed))

    def operand(self, key: str, reduced: bool, value: Numbers | Value) -> Operand:
        if key in self.factors:
            labels, factor = as_factor(value), self.factors[key]
            return labels.codes, factor.coding(positions(labels, factor.levels), reduced)
        if isinstance(value, Numbers):
            return value.values
        text, width = self.structure.variables[key].text, self.widths.get(key, 1)
        if value.gaps is not None and value.gaps.all():  # with no value, its type says nothing
            return np.full((value.length, width), np.nan)
        if is_text(value):
            raise InputError(f"{text!r} held numbers in the fitted rows, and here it does not.")
        numbers = as_numbers(value)
        if numbers.size != width * len(numbers):
            raise InputError(f"{text!r} had {width} columns in the fit, and here it has not.")
        return numbers

    def terms(self, values: Values, instruments: bool = True) -> list[Term]:
        return [
            [self.operand(key, reduced, values[key]) for key, reduced in piece.part]
            for piece in self.pieces
            if instruments or piece.equation != INSTRUMENTS
        ]

    def unseen_levels(
        self, values: Values, levels: Sequence[Any] = ()
    ) -> Iterator[tuple[str, Unseen]]:
        """``levels`` are those of the response."""
        known = {key: factor.levels for key, factor in self.factors.items()}
        for key, seen in (known | ({RESPONSE: levels} if levels else {})).items():
            if key not in values or (key == RESPONSE and not self._is_labelled(values[key])):
                continue
            labels = as_factor(values[key])
            new = positions(labels, seen) < 0
            if new.any() and (rows := if_any(np.append(new, False)[labels.codes])) is not None:
                text = self.structure.variables[key].text
                yield key, Unseen(rows, partial(_new_level, text, labels, seen))

    @staticmethod
    def _is_labelled(value: Numbers | Value) -> bool:
        return isinstance(value, Value) and value.kind == "label"

    def _respond(self, values: Values, rows: Gatherer, levels: Sequence[Any]) -> None:
        value = values[RESPONSE]
        if self._is_labelled(value):
            rows.respond(level_numbers(as_factor(value), levels))
        elif isinstance(value, Value) and value.data.ndim > 1:
            text = self.structure.variables[RESPONSE].text
            raise InputError(f"The response {text!r} must be one column of numbers.")
        else:
            rows.respond(value.values if isinstance(value, Numbers) else value.data)
        if SELECTED in values:
            rows.fields["selected"] = selection(self.structure, values, self.selected_levels)

    def _effects(self, values: Values) -> tuple[list[list[Codes]], list[tuple[Array, ...]]]:
        """The labels of each absorbed term, and the columns whose slopes vary by it."""
        absorbed = self.structure.absorbed
        labels = [[as_factor(values[key]) for key in term.factors] for term in absorbed]
        slopes = [tuple(dense(values[key]) for key in term.slopes) for term in absorbed]
        return labels, slopes if any(slopes) else []

    def _exclude(self, values: Values, rows: Gatherer) -> None:
        exclude_gaps(self.structure, values, rows)
        for key in (key for term in self.structure.absorbed for key in term.slopes):
            slope, text = dense(values[key]), self.structure.variables[key].text
            rows.exclude(np.isnan(slope), text)
            if (wrong := if_any(np.isinf(slope))) is not None and (wrong & rows.complete()).any():
                raise InputError(
                    f"{text!r} is infinite in row {(wrong & rows.complete()).argmax()}."
                )

    def design(self, gathered: Gathered, layout: Layout, request: Request) -> Design:
        """The rows of a fit."""
        rows = gathered.rows
        values = with_unselected_filled(self.structure, gathered.values, rows)
        self._exclude(values, rows)
        self._respond(values, rows, layout.levels)
        labels, slopes = self._effects(values)
        absorbed = [cross(term) for term in labels]
        block = Block(
            self.terms(values),
            rows.fields,
            rows.length,
            drop=rows.drop,
            clusters=groupings(gathered.clusters),
            threads=request.threads,
            progress=request.progress,
        )
        return Design(block, layout, absorbed, gathered.groups, gathered.labels, tuple(slopes))

    def frame_of(self, data: Sequence[Any], wanted: Wanted) -> Frame:
        if wanted.absorb is not None or wanted.further:
            given = "absorb" if wanted.absorb is not None else min(wanted.further)
            raise InputError(f"With a formula, the columns for {given} come from the frame.")
        if not data:
            raise InputError("A fit does not keep its rows, so pass one frame.")
        if len(data) != 1:
            raise InputError("This fit is to a formula, so pass one frame.")
        if wanted.roles or wanted.labels or wanted.ids:
            ids = {f"the ids in position {i}": each for i, each in enumerate(wanted.ids)}
            check_indexes({"the frame": data[0], **wanted.roles, **wanted.labels, **ids})
        if isinstance(data[0], list) and not data[0]:  # no records, and so no names either
            options = [*wanted.roles.values(), *wanted.labels.values()]
            names = self.structure.columns_of(list(self.structure.variables))
            return as_frame({name: np.empty(0) for name in names + options if type(name) is str})
        return as_frame(data[0])

    def used_rows(
        self, scope: Scope, layout: Layout, known: Values, lenient: bool = False
    ) -> Flags:
        """The rows that the fit would use, as far as the frame has the columns to tell.

        If ``lenient``, they are those of the main equation, and may lie beyond a spline's bounds.
        """
        structure, frame = self.structure, scope.frame
        rows = Gatherer(frame.length, True, frame)
        for role, given in layout.roles.items():
            if isinstance(given, str) and given in frame.names:
                rows.add(role, given)
        for name in self.ids:
            if name in frame.names:
                rows.exclude(frame.labels(name).codes < 0, name)
        if layout.dropped is not None and layout.dropped.length == frame.length:
            rows.exclude(layout.dropped.among(self.fingerprint(scope)), "a row")
        others = [
            key
            for key in structure.variables
            if key not in known and all(name in frame.names for name in structure.columns_of([key]))
        ]
        values = known | evaluate_all(structure, others, scope, rows, self.outcome)
        if lenient:
            return present_rows(structure, values, rows, scope)
        return fitted_rows(structure, values, rows)[0]

    def fingerprint(self, scope: Scope) -> int:
        """Of the first regressor's column, by which the fitted frame is known again."""
        for name in self.structure.columns_of(self.keys(False))[:1]:
            if name not in scope.frame.names:
                break
            value = Scope(scope.frame).column(name)
            return fingerprint(value.data if value.kind == "number" else as_objects(value))
        return 0

    def bind(self, data: Sequence[Any], wanted: Wanted, layout: Layout) -> Bound:
        scope = self.scope(self.frame_of(data, wanted))
        return self.bound(scope, wanted, layout)[0]

    def bound(self, scope: Scope, wanted: Wanted, layout: Layout) -> tuple[Bound, Values]:
        frame = scope.frame
        rows = Gatherer(frame.length, True, frame)
        rows.add_all(wanted.roles)
        clusters = rows.all_labels(wanted.ids, "cluster")
        labels = {name: rows.labels(given, name) for name, given in wanted.labels.items()}
        keys = self.keys(wanted.instruments)
        if wanted.response:
            keys += [key for key in (RESPONSE, SELECTED) if key in self.structure.variables]
        values = evaluate_all(self.structure, keys, scope, rows, self.outcome)
        if wanted.instruments and wanted.response:
            values = with_unselected_filled(self.structure, values, rows)
        unseen = [*scope.unseen, *dict(self.unseen_levels(values, layout.levels)).values()]
        if unseen and wanted.unseen == "raise":
            # The fitted frame may have anything in the rows that the fit dropped.
            asked = present_rows(self.structure, values, rows, scope)
            if wanted.only_fitted or frame.length == self.length:
                asked &= self.used_rows(scope, layout, values, lenient=True)
            advice = "" if wanted.only_fitted else " To get NaN in such rows, pass unseen='nan'."
            refuse_unseen(unseen, asked, advice)
        rows.exclude(union(each.rows for each in unseen), "a level")
        if wanted.only_fitted:
            rows.exclude(~self.used_rows(scope, layout, values), "a row")
        self._exclude(values, rows)
        if wanted.response:
            self._respond(values, rows, layout.levels)
        block = Block(self.terms(values, wanted.instruments), rows.fields, frame.length, drop=True)
        return Bound(block, *self._effects(values), labels, clusters), values

    def select(self, given: Any, layout: Layout) -> tuple[str, ...]:
        return layout.select(given)


def dense(value: Numbers | Value) -> Array:
    return value.dense() if isinstance(value, Numbers) else as_numbers(value)


def _new_level(text: str, labels: Codes, levels: Sequence[Any], row: int) -> str:
    return (
        f"{text!r} has the level {level_in(labels, row)!r} in row {row}, and the fit knows only "
        f"{listing(levels)}."
    )


def named_ids(request: Request, names: Any) -> tuple[str, ...]:
    options = [*request.clusters, *request.labels.values()]
    return tuple(name for given in options for name in id_columns(given, names))
