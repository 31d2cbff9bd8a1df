"""How a model's columns would move if one variable did: the input of marginal effects."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._types import Array
from .block import Term
from .layout import Bound


class Placed(NamedTuple):
    """A term, and the positions of its columns among those of a block."""

    columns: range
    term: Term


class Change(NamedTuple):
    """The columns gain ``added`` and lose ``removed``, those at ``units`` gain one, and the offset
    gains ``offset``. It is a derivative, or the step to another level."""

    added: Sequence[Placed] = ()
    removed: Sequence[Placed] = ()
    units: Sequence[int] = ()
    offset: Array | None = None


class Effect(NamedTuple):
    """What is to be reported of one variable: a derivative, or changes between levels.

    ``levels`` has a name and a change for each level, the base first. ``lacks`` says why there is
    no derivative, and ``absorbed`` that the effect is not identified.
    """

    variable: str
    slope: Change | None = None
    levels: Sequence[tuple[str, Change | None]] = ()
    lacks: str | None = None
    absorbed: bool = False

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.levels[1:]] if self.levels else [self.variable]


class Scenario(NamedTuple):
    """The rows with some variables set to the values ``at``, and the effects to average there."""

    at: Mapping[str, Any]
    bound: Bound
    effects: Sequence[Effect]


def rows_of(operand: Any, rows: Array | slice) -> Any:
    """Some rows of an operand or of a row option."""
    if isinstance(operand, tuple):
        return rows_of(operand[0], rows), operand[1]
    if isinstance(operand, np.ndarray) and not operand.ndim:
        return operand
    return operand[rows]
