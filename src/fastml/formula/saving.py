"""A formula's recipe as plain records, for saving and for comparing fits.

Using a recipe runs nothing but the fixed table of functions and those that the user passes by name.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.layout import Layout
from ..errors import InputError
from .coding import Factor
from .evaluation import ColumnType
from .opaque import Snippet
from .panels import Panel
from .parsing import Absorbed, Equation, Structure, Term, Variable
from .recipe import Coded, Piece
from .tree import Call, Column, Constant, Node, OnlyFor, Opaque, with_children

# Every kind of record in a recipe. Their names and fields are part of the file format.
RECORDS = (
    *(Coded, Piece, Factor, ColumnType, Panel),
    *(Structure, Equation, Term, Absorbed, Variable),
    *(Column, Constant, Call, Opaque, OnlyFor),
)


def _with_opaque(layout: Layout, change: Callable[[Opaque, str], Opaque]) -> Layout:
    def changed(node: Node, text: str) -> Node:
        if isinstance(node, Column | Constant):
            return node
        node = with_children(node, lambda child: changed(child, text))
        return change(node, text) if isinstance(node, Opaque) else node

    recipe = layout.recipe
    if not isinstance(recipe, Coded):
        return layout
    variables = {
        key: variable._replace(tree=changed(variable.tree, variable.text))
        for key, variable in recipe.structure.variables.items()
    }
    structure = recipe.structure._replace(variables=variables)
    return replace(layout, recipe=recipe._replace(structure=structure))


def without_functions(layout: Layout) -> Layout:
    """The layout with the user's functions reduced to their names."""

    def named(node: Opaque, text: str) -> Opaque:
        if isinstance(node.function, Snippet):
            raise InputError(
                f"{text!r} is Python code that a saved fit cannot hold. Put it in a function, "
                "which is passed by name on loading, or compute the column beforehand."
            )
        return node._replace(function=None)

    return _with_opaque(layout, named)


def with_functions(layout: Layout, functions: Mapping[str, Callable[..., Any]]) -> Layout:
    """A loaded layout with these functions. One that it lacks is asked for when it is needed."""
    return _with_opaque(layout, lambda node, _: node._replace(function=functions.get(node.name)))


def _same(left: Any, right: Any) -> bool:
    if type(left) is not type(right):
        return False
    if isinstance(left, Opaque):
        left, right = left._replace(function=None), right._replace(function=None)
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    if isinstance(left, tuple | list):
        return len(left) == len(right) and all(map(_same, left, right, strict=True))
    if isinstance(left, np.ndarray | float):
        return np.array_equal(left, right, equal_nan=np.asarray(left).dtype.kind == "f")
    return bool(left == right)


def coded_alike(first: Layout, second: Layout) -> bool:
    """Whether two layouts would turn the same rows into the same columns."""

    def coding(layout: Layout) -> Any:
        recipe = layout.recipe
        own = recipe[:4] if isinstance(recipe, Coded) else ()  # not what describes the frame
        return tuple(layout.columns), layout.intercept, layout.levels, own

    return _same(coding(first), coding(second))
