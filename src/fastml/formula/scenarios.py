"""What marginal effects need of a formula: its variables, and how its columns move with each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._types import Flags
from ..data.changes import Change, Effect, Placed, Scenario
from ..data.ids import Codes, plain_keys, sorted_levels
from ..data.layout import Bound, Layout, Wanted
from ..data.values import joined
from ..errors import InputError, suggestion
from .coding import as_level
from .derivatives import NoDerivative, slope
from .evaluation import Scope
from .parsing import INSTRUMENTS
from .recipe import Coded, Piece, dense
from .tree import SHIFTS, Call, Column, Constant, Node, columns_of, with_children
from .values import Value, as_labels, as_numbers, from_array, given, is_text, kind_of
from .variables import Values, evaluate


def _is_direct(tree: Node, name: str) -> bool:
    """Whether it is the column as it stands, or marked as a factor."""
    inner = tree.arguments[0] if isinstance(tree, Call) and tree.function in ("C", "i") else tree
    return isinstance(inner, Column) and inner.name == name


def _everywhere(level: Any, like: Value, length: int) -> Value:
    """A column that has one value."""
    if like.kind == "label":
        keys = np.empty(1, object)
        keys[0] = level
        return Value("label", Codes(np.broadcast_to(np.int32(0), length), keys))
    if like.kind in ("date", "duration"):
        return from_array(np.full(length, level, like.data.dtype))
    return Value(like.kind, np.broadcast_to(float(level), length))


class FormulaScenarios:
    """A lag, a lead or a difference counts as a variable of its own."""

    def __init__(self, layout: Layout, data: Any, wanted: Wanted, at: Mapping[str, Any]) -> None:
        assert isinstance(layout.recipe, Coded)
        recipe, self.layout, self.wanted = layout.recipe, layout, wanted
        self.frame = recipe.frame_of([data], wanted)
        self.as_fitted = recipe.scope(self.frame)
        self.fixed: dict[str, Value] = {}  # columns that the frame lacks
        for name, value in at.items():
            if name in recipe.structure.columns and name not in self.frame.names:
                self.fixed[name] = self._constant(name, value)
        self.as_fitted.changed = dict(self.fixed)
        variables = dict(recipe.structure.variables)
        for key in recipe.keys(False):
            text, tree, _ = variables[key]
            with self.as_fitted.reading(text):
                variables[key] = variables[key]._replace(tree=self._unshifted(tree, text))
        self.recipe = recipe._replace(structure=recipe.structure._replace(variables=variables))
        self.pieces = list(self._placed_pieces())
        self.keys = list(dict.fromkeys(key for _, piece in self.pieces for key, _ in piece.part))
        self.variables = self.recipe.structure.columns_of(self.keys)
        self.absorbed = self.recipe.structure.columns_of(
            [key for term in recipe.structure.absorbed for key in term.factors + term.slopes]
        )
        self.offsets = {layout.roles.get(role): role for role in ("offset", "exposure")}
        self.given = self._bound({})

    def _unshifted(self, node: Node, text: str | None) -> Node:
        if isinstance(node, Column | Constant):
            return node
        if not isinstance(node, Call) or node.function not in SHIFTS:
            return with_children(node, lambda child: self._unshifted(child, None))
        inner, periods = node.arguments[0], self.as_fitted.value(node.arguments[1])
        if isinstance(inner, Column):
            text = f"{node.function}({inner.name}{f', {periods}' * (periods != 1)})"
        name = text or f"{node.function} {len(self.fixed) + 1} of {', '.join(columns_of(inner))}"
        self.fixed[name] = self.as_fitted.value(node)
        return Column(name)

    def _placed_pieces(self) -> Iterator[tuple[range, Piece]]:
        start = 0
        for piece in self.recipe.pieces:
            if piece.equation != INSTRUMENTS:
                yield range(start, start + piece.width), piece
                start += piece.width

    def _constant(self, name: str, value: Any) -> Value:
        kind, length = kind_of(value), self.frame.length
        if kind in ("number", "boolean"):
            return given(kind, np.full(length, value, float))
        return _everywhere(value, Value("label", None), length)

    def _bound(self, at: Mapping[str, Any]) -> tuple[Bound, Values, Scope]:
        known = [*self.variables, *self.absorbed, *self.wanted.roles.values()]
        known = [name for name in known if isinstance(name, str)]
        for name in at.keys() - set(known):
            raise InputError(
                f"at= names {name!r}, which the model lacks. {suggestion(name, known)}"
            )
        roles = {
            role: at.get(source, source)
            if isinstance(source, str) and role not in ("weights", "freq")
            else source
            for role, source in self.wanted.roles.items()
        }
        changed = self.fixed | {name: self._constant(name, value) for name, value in at.items()}
        scope = self.recipe.scope(self.frame, changed)
        wanted = self.wanted._replace(roles=roles)
        return *self.recipe.bound(scope, wanted, self.layout), scope

    @property
    def bound(self) -> Bound:
        return self.given[0]

    @property
    def nameable(self) -> list[str]:
        others = [*self.absorbed, *(name for name in self.offsets if isinstance(name, str))]
        return [*self.variables, *others]

    def columns_of(self, name: str) -> set[int]:
        """The positions of the columns that the variable enters."""
        reads = self.recipe.structure.columns_of
        return {j for own, piece in self.pieces if name in reads(dict(piece.part)) for j in own}

    def scenario(self, at: Mapping[str, Any], names: Sequence[str], live: Flags) -> Scenario:
        bound, values, scope = self._bound(at) if at else self.given
        return Scenario(at, bound, [self._effect(name, values, scope, live) for name in names])

    def _term(self, piece: Piece, values: Values, **replaced: Any) -> list[Any]:
        return [
            replaced[key]
            if key in replaced
            else joined(self.recipe.operand(key, reduced, values[key]))
            for key, reduced in piece.part
        ]

    def _effect(self, name: str, values: Values, scope: Scope, live: Flags) -> Effect:
        variables = self.recipe.structure.variables
        users = [key for key in self.keys if name in columns_of(variables[key].tree)]
        levels = self._levels(name, users, live)
        absorbed = name in self.absorbed
        if levels:
            names = [name if level is True else f"{name}[T.{level}]" for level in levels]
            steps = self._steps(name, levels, users, values, scope, live)
            changes = [None] * len(levels) if absorbed else list(steps)
            return Effect(name, levels=list(zip(names, changes, strict=True)), absorbed=absorbed)
        if absorbed:
            return Effect(name, absorbed=True)
        slopes = {}
        for key in users:
            text, tree, _ = variables[key]
            with scope.reading(text):
                try:
                    slopes[key] = slope(tree, name, scope)
                except NoDerivative:
                    return Effect(name, lacks=f"{name!r} enters {text!r} through a step")
        return Effect(name, self._derivative(name, slopes, values, scope))

    def _derivative(
        self, name: str, slopes: Mapping[str, Any], values: Values, scope: Scope
    ) -> Change:
        added, units = [], []
        for columns, piece in self.pieces:
            for key in (key for key, _ in piece.part if slopes.get(key) is not None):
                if len(piece.part) == 1 and _is_direct(
                    self.recipe.structure.variables[key].tree, name
                ):
                    units.append(columns.start)
                else:
                    finite = np.where(np.isinf(slopes[key]), np.nan, slopes[key])
                    added.append(Placed(columns, self._term(piece, values, **{key: finite})))
        offset = None
        if name in self.offsets:
            x = as_numbers(scope.column(name))
            with np.errstate(divide="ignore"):
                offset = 1 / x if self.offsets[name] == "exposure" else np.ones(len(x))
        return Change(added, units=units, offset=offset)

    def _levels(self, name: str, users: Sequence[str], live: Flags) -> list[Any]:
        """With the base first, or none if the variable is a number."""
        variables, factors = self.recipe.structure.variables, self.recipe.factors
        direct = [factors[k] for k in users if k in factors and _is_direct(variables[k].tree, name)]
        if direct:
            factor = max(direct, key=lambda factor: factor.base not in ((), (0,)))
            base = factor.base[0] if factor.base else 0
            return [factor.levels[base], *(v for i, v in enumerate(factor.levels) if i != base)]
        fitted = self.recipe.types.get(name)
        is_plain = name not in self.fixed and self.frame.kind(name) == "number" and not fitted
        if is_plain:
            return [False, True] if self.frame.is_boolean(name) else []
        column = self.given[2].column(name)
        if column.kind == "boolean":
            return [False, True]
        if not is_text(column):
            return []
        labels = as_labels(column)
        present = plain_keys(labels.keys[np.unique(labels.codes[live & (labels.codes >= 0)])])
        return present if labels.ordered else sorted_levels(present)

    def _steps(
        self,
        name: str,
        levels: Sequence[Any],
        users: Sequence[str],
        values: Values,
        scope: Scope,
        live: Flags,
    ) -> Iterator[Change | None]:
        """The change to each level. None if some row then lies where the fit has seen nothing."""
        structure, factors = self.recipe.structure, self.recipe.factors
        touched = [(c, p) for c, p in self.pieces if any(key in users for key, _ in p.part)]
        before = [self._term(piece, values) for _, piece in touched]
        removed = [Placed(own, term) for (own, _), term in zip(touched, before, strict=True)]
        direct = [
            k for k in users if k in factors and _is_direct(structure.variables[k].tree, name)
        ]
        places = {key: {v: i for i, v in enumerate(factors[key].levels)} for key in direct}
        codings = {
            (key, reduced): factors[key].coding(np.arange(len(places[key])), reduced)
            for _, piece in touched
            for key, reduced in piece.part
            if key in direct
        }
        for level in levels:
            moved = {}
            if computed := [key for key in users if key not in direct]:
                column = self._constant(name, as_level(level, ()))
                there = self.recipe.scope(self.frame, {**scope.changed, name: column})
                moved = {key: evaluate(structure, key, there) for key in computed}
            unseen = any((each.rows & live).any() for _, each in self.recipe.unseen_levels(moved))
            if unseen or any(level not in place for place in places.values()):
                yield None
                continue

            new = {each: (self._code(places[each[0]][level]), c) for each, c in codings.items()}
            for each in (each for _, piece in touched for each in piece.part if each[0] in moved):
                new[each] = joined(self.recipe.operand(*each, moved[each[0]]))
            added = [
                Placed(own, [new.get(*pair) for pair in zip(piece.part, term, strict=True)])
                for (own, piece), term in zip(touched, before, strict=True)
            ]
            yield Change(added, removed, offset=self._offset_step(name, level, scope))

    def _code(self, place: int) -> Any:
        return np.broadcast_to(np.int32(place), self.frame.length)

    def _offset_step(self, name: str, level: Any, scope: Scope) -> Any:
        if name not in self.offsets:
            return None
        x = dense(scope.column(name))
        return np.log(level / x) if self.offsets[name] == "exposure" else level - x
