"""What marginal effects need of a fit to arrays, where each column is a variable."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .._types import Flags
from ..errors import InputError, suggestion
from .block import Term
from .changes import Change, Effect, Scenario
from .layout import Layout, Wanted


def _set(terms: Sequence[Any], values: Mapping[int, float], length: int) -> Iterator[Term]:
    """The terms, with the columns at some positions held at these values."""
    start = 0
    for (operand,) in terms:
        shape: Any = getattr(operand, "shape", (length,))
        width, done = shape[1] if len(shape) == 2 else 1, 0
        for column in sorted(j - start for j in values if 0 <= j - start < width):
            if width > 1 and not isinstance(operand, np.ndarray):
                raise InputError("at= cannot set a column of a sparse matrix. Set it in X itself.")
            if column > done:
                yield [operand[:, done:column]]
            yield [np.broadcast_to(values[start + column], length)]
            done = column + 1
        if done < width:
            yield [operand[:, done:] if done else operand]
        start += width


class ArrayScenarios:
    """``constant`` is the position of a column that stands for the constant, if one does."""

    def __init__(self, layout: Layout, data: Any, wanted: Wanted, constant: Sequence[int]) -> None:
        self.bound = layout.recipe.bind([data], wanted, layout)
        main, after = layout.main_width, layout.main_width + layout.instruments
        self.columns = [*layout.columns[:main], *layout.columns[after:]]
        varying = [name for j, name in enumerate(self.columns) if j not in constant]
        self.variables = self.nameable = list(dict.fromkeys(varying))
        self.layout, self.absorbed = layout, layout.absorbed

    def columns_of(self, name: str) -> set[int]:
        return set(self._positions(name))

    def _positions(self, name: str) -> list[int]:
        return [j for j, column in enumerate(self.columns) if column == name]

    def _effect(self, name: str, at: Mapping[str, Any]) -> Effect:
        block, offset = self.bound.block, None
        for role in "offset", "exposure":
            if self.layout.roles.get(role) == name:
                x = np.broadcast_to(at.get(name, block.fields[role]), block.length)
                offset = 1 / x if role == "exposure" else np.ones(block.length)
        change = Change(units=self._positions(name), offset=offset)
        return Effect(name, change, absorbed=name in self.layout.absorbed)

    def scenario(self, at: Mapping[str, Any], names: Sequence[str], live: Flags) -> Scenario:
        for name, value in at.items():
            if name not in self.variables:
                advice = suggestion(name, self.variables)
                raise InputError(f"at= names {name!r}, which the model lacks. {advice}")
            if not isinstance(value, Real | np.bool_):
                raise InputError(f"at= must give numbers for {name!r}, not {value!r}.")
        bound = self.bound
        if at:
            block, roles = bound.block, self.layout.roles
            values = {j: float(value) for name, value in at.items() for j in self._positions(name)}
            fields = block.fields | {
                role: np.array(float(at[roles[role]]))
                for role in ("offset", "exposure")
                if roles.get(role) in at
            }
            terms = list(_set(block.terms, values, block.length))
            bound = bound._replace(block=replace(block, terms=terms, fields=fields))
        return Scenario(at, bound, [self._effect(name, at) for name in names])
