"""One record as a row of the model's columns, without the cost of reading a frame."""

from collections.abc import Mapping
from math import isnan, nan
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._types import Floats
from ..data.ids import Codes
from ..data.records import is_number
from ..data.values import EXACT_INTEGERS
from ..errors import InputError
from .evaluation import Scope
from .parsing import INSTRUMENTS
from .recipe import Coded
from .tree import SHIFTS, Call, Column, Node, calls
from .values import Value, as_objects

_ONE_ROW: Any = SimpleNamespace(length=1)  # a frame whose columns are all given to the scope
_FIRST = np.zeros(1, np.int32)


def _as_value(entry: Any) -> Value | None:
    if isinstance(entry, str):
        return Value("label", Codes(_FIRST, np.array([entry], object)))
    if isinstance(entry, bool | np.bool_):
        return Value("boolean", np.array([entry], float))
    return Value("number", np.array([entry], float)) if is_number(entry) else None


def _arithmetic(node: Node, record: Mapping[str, Any]) -> float:
    """The value of a tree of NumPy's functions of numbers. NaN if it is anything else."""
    if not isinstance(node, Call):
        entry = record[node.name] if isinstance(node, Column) else getattr(node, "value", None)
        is_exact = is_number(entry) and abs(float(entry)) < EXACT_INTEGERS  # type: ignore[arg-type]
        return float(entry) if is_exact else nan  # type: ignore[arg-type]
    function = np.positive if node.function == "identity" else vars(np).get(node.function)
    if not isinstance(function, np.ufunc) or function.nin != len(node.arguments):
        return nan
    inputs = [_arithmetic(argument, record) for argument in node.arguments]
    if any(map(isnan, inputs)) or function.signature or function.nout > 1:
        return nan
    try:
        return float(function(*inputs))
    except TypeError:
        return nan


class RecordCoder:
    """Anything out of the ordinary, such as a gap or a new level, is left to the general path."""

    def __init__(self, recipe: Coded) -> None:
        structure = recipe.structure
        self.recipe, keys = recipe, recipe.keys(False)
        self.columns = structure.columns_of(keys)
        self.stored: dict[str, str] = {}  # the variables that are just a column
        for key in keys:
            tree = structure.variables[key].tree
            is_marked = isinstance(tree, Call) and tree.function in ("C", "i")
            inner = tree.arguments[0] if is_marked and isinstance(tree, Call) else tree
            if isinstance(inner, Column):
                self.stored[key] = inner.name
        self.computed = [key for key in keys if key not in self.stored]
        self.inputs = structure.columns_of(self.computed)
        self.usable = not any(calls(structure.variables[key].tree, *SHIFTS) for key in keys)
        self.pieces = [piece for piece in recipe.pieces if piece.equation != INSTRUMENTS]
        self.width = sum(piece.width for piece in self.pieces)
        self.codings: dict[tuple[str, bool], dict[Any, Any]] = {}
        for key, reduced in {each for piece in self.pieces for each in piece.part}:
            if factor := recipe.factors.get(key):
                coding = factor.coding(np.arange(len(factor.levels)), reduced)
                entries = coding.tolist() if coding.ndim == 1 else list(coding)
                self.codings[key, reduced] = dict(zip(factor.levels, entries, strict=False))

    def _computed(self, record: Mapping[str, Any]) -> dict[str, Any] | None:
        if self.recipe.types.keys().isdisjoint(self.inputs):  # every input was a plain number
            variables = self.recipe.structure.variables
            with np.errstate(all="ignore"):
                quick = {key: _arithmetic(variables[key].tree, record) for key in self.computed}
            if not any(map(isnan, quick.values())):
                return quick
        given = {name: _as_value(record[name]) for name in self.inputs}
        if None in given.values():
            return None
        scope = Scope(_ONE_ROW, None, self.recipe.types, given)  # type: ignore[arg-type]
        found = {}
        for key in self.computed:
            text, tree, _ = self.recipe.structure.variables[key]
            try:
                with scope.reading(text):
                    value = scope.value(tree)
            except InputError:
                return None
            if value.gaps is not None or value.kind in ("date", "duration"):
                return None
            found[key] = as_objects(value)[0] if value.kind == "label" else value.data[0]
        return found

    def row(self, record: Mapping[str, Any]) -> Floats | None:
        entries = self._computed(record) if self.computed else {}
        if entries is None:
            return None
        for key, name in self.stored.items():
            entries[key] = entry = record[name]
            if not is_number(entry) and type(entry) is not str:
                return None
        row, start = np.zeros(self.width), 0
        for piece in self.pieces:
            # The product of the variables is ``values``, from the column at ``place`` on.
            values: Any = 1.0
            place, stride = start, 1
            for each in piece.part:
                entry, width = entries[each[0]], 1
                if each in self.codings:
                    entry = self.codings[each].get(entry)
                    width = self.recipe.factors[each[0]].width(each[1])
                    if type(entry) is int:
                        place, entry = place + stride * max(entry, 0), float(entry >= 0)
                if entry is None or isinstance(entry, str):
                    return None
                if isinstance(entry, np.ndarray):
                    if stride > 1 or len(entry) != self.recipe.widths.get(each[0], width):
                        return None
                    width = len(entry)
                values, stride = values * entry, stride * width
            if isinstance(values, np.ndarray):
                row[place : place + len(values)] = values
            else:
                row[place] = values
            start += piece.width
        return row
