"""What a fit remembers about its data: names, and how to lay out new rows the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from .._kernels.tiles.rows import FIELD_NAMES
from .._types import Array
from ..errors import InputError
from .block import Block, Source
from .ids import Codes, Grouping

NOTHING: Mapping[str, Any] = {}


class Request(NamedTuple):
    """The options of an estimator call that concern the data."""

    roles: Mapping[str, Any]
    clusters: Sequence[Any] = ()
    intercept: bool | None = None
    names: Sequence[str] | None = None
    missing: str | None = None
    threads: int | None = None
    progress: bool | None = None
    absorb: Sequence[Any] = ()
    instruments: Any = None
    batch: bool = False  # the response has a leading axis of problems
    by: Sequence[Any] = ()
    panel: Any = None  # the unit and the time of lag, lead and diff
    further: Mapping[str, Any] = NOTHING  # the regressors of further indices, such as inflate
    labels: Mapping[str, Any] = NOTHING  # row options that are labels, such as strata
    outcome: Literal["number", "binary", "levels"] = "number"
    endog: Any = None  # the regressors that the instruments stand in for
    response: int | None = None  # which outcome of 'y1 + y2 ~ x' is to be fitted


class FurtherIndex(NamedTuple):
    """The regressors of an index beside the main one, by their positions among the columns."""

    name: str
    columns: range
    intercept: bool


class Recipe(Protocol):
    """Turns the caller's data into regressors, a response and the labels of absorbed factors."""

    def bind(
        self, data: Sequence[Any], roles: Mapping[str, Any], response: bool, absorb: Any
    ) -> tuple[Block, list[list[Codes]]]: ...

    def select(self, given: Any, layout: "Layout") -> tuple[str, ...]:
        """The model's columns that the caller means by ``given``."""


@dataclass(slots=True)
class Layout:
    """``columns`` names the tile's regressors: the main index's, then ``instruments`` more, then
    those of the ``further`` indices. ``levels`` are the response's, if it is read as labels.

    ``roles`` has each row option's column name or single value, or None if it was an array.
    """

    columns: Sequence[str]
    intercept: bool
    response: str
    roles: Mapping[str, Any]
    recipe: Recipe
    instruments: int = 0
    absorbed: Sequence[str] = ()
    further: Sequence[FurtherIndex] = ()
    levels: tuple[Any, ...] = ()

    @property
    def main_width(self) -> int:
        """How many regressors the main index has."""
        end = self.further[0].columns.start if self.further else len(self.columns)
        return end - self.instruments

    def describe(self, column: int) -> str:
        """The name of a fault's column: a regressor's number, or -1 - field."""
        if column >= 0:
            return f"Column {column} ({self.columns[column]!r})"
        role = FIELD_NAMES[-1 - column]
        if role == "response":
            return f"The response {self.response!r}"
        if role == "absent":
            return "A value"
        given = self.roles.get(role)
        return f"{role} ({given!r})" if isinstance(given, str) else role

    def bind(
        self, data: Sequence[Any], given: Mapping[str, Any], needs: Sequence[str], response: bool
    ) -> tuple[Block, list[list[Codes]]]:
        """Rows for a fitted model. Of the fit's row options, those in ``needs`` come along."""
        given = {role: value for role, value in given.items() if value is not None}
        absorb = given.pop("absorb", None)
        roles = {role: value for role, value in self.roles.items() if role in needs}
        for role in given.keys() - roles.keys():
            raise InputError(
                f"{role}= has no part here: the fit has none, or this call needs none."
            )
        roles |= given
        for role, value in roles.items():
            if value is None:
                raise InputError(f"The fit had an array for {role}, so pass {role}= here too.")
        return self.recipe.bind(data, roles, response, absorb)


class Design(NamedTuple):
    source: Source
    layout: Layout
    absorbed: Sequence[Grouping] = ()
    groups: Sequence[Codes] = ()
    labels: Mapping[str, Codes] = NOTHING
    slopes: Sequence[Sequence[Array]] = ()  # per absorbed factor, the columns whose slopes vary


def remember(roles: Mapping[str, Any]) -> dict[str, Any]:
    """The row options without their rows."""
    return {
        role: given if isinstance(given, str) else float(given) if np.ndim(given) == 0 else None
        for role, given in roles.items()
    }


def drops(missing: str | None, default: bool) -> bool:
    if missing not in (None, "drop", "raise"):
        raise InputError(f"missing must be 'drop' or 'raise', not {missing!r}.")
    return default if missing is None else missing == "drop"


def factor_fields(absorbed: Sequence[Grouping]) -> list[tuple[Array, int]]:
    return [(each.codes, max(each.size, 1)) for each in absorbed]
