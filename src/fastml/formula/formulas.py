"""The formula interface: from a formula and a frame to named columns and a block of rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ..data.block import check_width
from ..data.frames import as_frame
from ..data.layout import (
    Design,
    FurtherIndex,
    Layout,
    Levels,
    Request,
    TermColumns,
    matching,
    remember,
)
from ..data.outcomes import check_levels
from ..data.roles import Dropped, has_array_options
from ..data.values import check_indexes
from ..errors import InputError, listing
from .coding import Factor, expand_term, span_of
from .evaluation import needs_rows
from .parsing import INSTRUMENTS, MAIN, RESPONSE, SELECTED, Equation, Structure, read_formula
from .recipe import Coded, Piece, named_ids
from .survey import Found, factor_of, ordered_levels, survey, with_declared
from .tree import SHIFTS, Call, Column, Node, Opaque, calls, children, columns_of, walk
from .variables import Gathered, gather

_ABSORB = "Absorb the factors with many levels: 'y ~ x | factor'."


class _Columns:
    """The columns of the equations, as they are laid out one after another."""

    def __init__(self, structure: Structure, found: Mapping[str, Found]) -> None:
        self.structure, self.found = structure, found
        terms = [term for equation in structure.equations for term in equation.terms]
        interacted = {key for term in terms if len(term.variables) > 1 for key in term.variables}
        self.factors: dict[str, Factor] = {
            key: factor_of(structure.variables[key], each, key in interacted)
            for key, each in found.items()
            if each.levels is not None and key not in (RESPONSE, SELECTED)
        }
        # A factor with one coding only counts as a number does in deciding what a term adds.
        self.flexible = {key for key, factor in self.factors.items() if factor.full is not None}
        self.pieces: list[Piece] = []
        self.names: list[str] = []
        self.terms: list[TermColumns] = []

    def suffixed(self, key: str, reduced: bool) -> list[str]:
        label = self.structure.variables[key].label
        if key in self.factors:
            return self.factors[key].names(label, reduced)
        return [f"{label}[{suffix}]" for suffix in self.found[key].suffixes] or [label]

    def add(self, equation: Equation, spanned: set[frozenset[str]]) -> range:
        start = len(self.names)
        for term in equation.terms:
            first, pieces = len(self.names), []
            for part in expand_term(term.variables, self.flexible, spanned):
                spanned.update(span_of([part], self.flexible, False))
                part = tuple(
                    (key, reduced or (key in self.factors and key not in self.flexible))
                    for key, reduced in part
                )
                choices = [self.suffixed(*each) for each in part]
                width = prod(map(len, choices))
                check_width(len(self.names) + width, _ABSORB)
                if width:
                    pieces.append(Piece(equation.name, term.name, part, width))
                    self.names += [":".join(reversed(each)) for each in product(*choices[::-1])]
            self.pieces += pieces
            variables = [self.structure.variables[key] for key in term.variables]
            self.terms.append(
                TermColumns(
                    term.name,
                    equation.name,
                    range(first, len(self.names)),
                    tuple(
                        dict.fromkeys(n for v in variables for n in (v.text, *columns_of(v.tree)))
                    ),
                    self.levels(pieces),
                )
            )
        return range(start, len(self.names))

    def levels(self, pieces: Sequence[Piece]) -> Levels | None:
        """Of a term that is the dummies of one factor, perhaps times one number."""
        factors = [each for piece in pieces for each in piece.part if each[0] in self.factors]
        if len(factors) != 1:
            return None
        [(key, reduced)] = factors
        factor = self.factors[key]
        dummies = factor.dummies(reduced)
        if pieces[0].width != len(dummies) or (reduced and factor.contrasts is not None):
            return None
        variable = self.structure.variables[key]
        inner = children(variable.tree)[:1]
        is_marked = isinstance(variable.tree, Call) and variable.tree.function == "C"
        name = inner[0].name if is_marked and isinstance(inner[0], Column) else variable.label
        return Levels(name, factor.levels, tuple(factor.levels[i] for i in dummies))

    def exogenous_span(self, endog: Any, intercept: bool) -> set[frozenset[str]]:
        """Instruments are coded against the regressors that instrument themselves."""
        chosen = set(() if endog is None else matching(endog, self.names, self.terms))
        parts, start = [], 0
        for piece in self.pieces:
            if chosen.isdisjoint(range(start, start + piece.width)):
                parts.append(piece.part)
            start += piece.width
        return span_of(parts, self.flexible, intercept)


def _refuse_repeats(names: Sequence[str], intercept: bool) -> None:
    counts = Counter([*names, *["Intercept"] * intercept])
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(
            f"Two parameters would have the name {listing(twice)}. Rename the column or the level, "
            "or leave out the repeated term."
        )


def _refuse_endogenous_slopes(structure: Structure, endog: Any) -> None:
    """Absorbed slopes instrument themselves."""
    names = () if endog is None else np.atleast_1d(endog).tolist()
    for term in structure.absorbed:
        for name in (name for name in structure.columns_of(term.slopes) if name in names):
            raise InputError(
                f"{name!r} is endogenous, so its slopes in {term.name!r} cannot be absorbed. Write "
                "them among the regressors, with an instrument for each."
            )


def _without_options(tree: Node) -> Node:
    """Once a factor is coded, the tree needs only its labels."""
    marked = isinstance(tree, Call) and tree.function in ("C", "i")
    return tree._replace(keywords=()) if marked and isinstance(tree, Call) else tree


def _outcome_levels(structure: Structure, found: Mapping[str, Found], key: str, kind: str) -> Any:
    if key not in found or found[key].levels is None:
        return ()
    variable = structure.variables[key]
    declared = with_declared(variable, found[key])
    levels = ordered_levels(declared, variable.text)
    return check_levels(levels, kind, variable.text, bool(declared.declared))


def lay_out(gathered: Gathered, found: Mapping[str, Found], request: Request) -> Layout:
    structure = gathered.structure
    main, columns = structure.equations[0], _Columns(structure, found)
    further, instruments = [], range(0)
    for equation in structure.equations:
        if equation.name == INSTRUMENTS:
            instruments = columns.add(
                equation, columns.exogenous_span(request.endog, main.intercept)
            )
            continue
        added = columns.add(equation, span_of([], (), equation.intercept))
        _refuse_repeats([columns.names[j] for j in added], equation.intercept)
        if not added and not equation.intercept:
            raise InputError(f"{equation.name or 'The model'} has no columns.")
        if equation.name != MAIN:
            further.append(FurtherIndex(equation.name, added, equation.intercept))
    variables = {
        k: v._replace(tree=_without_options(v.tree)) for k, v in structure.variables.items()
    }
    frame = gathered.scope.frame
    recipe = Coded(
        structure=structure._replace(variables=variables),
        factors=columns.factors,
        widths={key: len(each.suffixes) for key, each in found.items() if each.suffixes},
        pieces=tuple(columns.pieces),
        types=gathered.scope.column_types(),
        outcome=request.outcome,
        selected_levels=_outcome_levels(structure, found, SELECTED, "binary"),
        ids=named_ids(request, frame.names),
        length=0 if frame.partial else frame.length,
    )
    return Layout(
        columns.names,
        main.intercept,
        structure.variables[RESPONSE].text,
        remember(request.roles),
        recipe,
        instruments=len(instruments),
        absorbed=[term.name for term in structure.absorbed],
        further=tuple(further),
        levels=_outcome_levels(structure, found, RESPONSE, request.outcome),
        labels=remember(request.labels),
        slopes=[tuple(variables[key].text for key in term.slopes) for term in structure.absorbed],
        terms=tuple(columns.terms),
    )


def _whole_column_users(structure: Structure, shifts: bool) -> Iterator[str]:
    for text, tree, _ in structure.variables.values():
        opaque = any(isinstance(node, Opaque) and not node.rowwise for node in walk(tree))
        if opaque or needs_rows(tree) or (not shifts and calls(tree, *SHIFTS)):
            yield text


def require_rowwise(structure: Structure, where: str, shifts: bool = False) -> None:
    for text in _whole_column_users(structure, shifts):
        raise InputError(
            f"{text!r} may need its whole column, which {where} does not allow. Compute it "
            "beforehand, write it with arithmetic and NumPy's element-wise functions, or give a "
            "transform all that it would learn, such as a spline's knots and bounds."
        )


def from_formula(text: str, data: Any, request: Request) -> Design:
    others = [*request.clusters, *request.by]
    ids = {f"the ids in position {i}": each for i, each in enumerate(others)}
    check_indexes({"the frame": data, **request.roles, **request.labels, **ids})
    frame = as_frame(data)
    if not frame.length:
        raise InputError("The data has no rows.")
    structure = read_formula(text, frame, request)
    _refuse_endogenous_slopes(structure, request.endog)
    if request.by:
        require_rowwise(structure, "a fit by group", shifts=True)
    gathered = gather(structure, frame, request)
    layout = lay_out(gathered, survey(gathered), request)
    recipe = layout.recipe
    assert isinstance(recipe, Coded)
    if has_array_options(request) and not (keep := gathered.rows.complete()).all():
        layout = replace(layout, dropped=Dropped.of(~keep, recipe.fingerprint(gathered.scope)))
    return recipe.design(gathered, layout, request)
