"""What a fit remembers about its data: names, and how to lay out new rows the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from .._kernels.tiles.rows import field_name
from .._types import Array
from ..errors import InputError, suggestion
from .block import Block, Source
from .ids import Codes, Grouping
from .roles import Dropped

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
    outcome: Literal["number", "binary", "levels", "ordered"] = "number"
    endog: Any = None  # the regressors that the instruments stand in for
    response: int | None = None  # which outcome of 'y1 + y2 ~ x' is to be fitted


class FurtherIndex(NamedTuple):
    """The regressors of an index beside the main one, by their positions among the columns."""

    name: str
    columns: range
    intercept: bool


class Levels(NamedTuple):
    """Of a term that is one factor's dummies, perhaps times a number.

    ``coded`` has the level of each of its columns. The others of ``levels`` are the base.
    """

    variable: str
    levels: tuple[Any, ...]
    coded: tuple[Any, ...]

    @property
    def base(self) -> tuple[Any, ...]:
        return tuple(level for level in self.levels if level not in self.coded)


class TermColumns(NamedTuple):
    """A term of a formula, with the positions of its columns among the layout's.

    ``equation`` is "" for the main index, "instruments", or a further index's name. ``variables``
    has the term's factors as they were written, and the frame's columns that they read.
    """

    name: str
    equation: str
    columns: range
    variables: tuple[str, ...]
    levels: Levels | None = None


class Wanted(NamedTuple):
    """What a method of a fit needs of some rows, beside their regressors."""

    roles: Mapping[str, Any] = NOTHING
    labels: Mapping[str, Any] = NOTHING
    further: Mapping[str, Any] = NOTHING  # matrices, for a fit to arrays
    absorb: Any = None
    ids: Sequence[Any] = ()
    response: bool = False
    only_fitted: bool = False  # leave out the rows that the fit would
    instruments: bool = False  # lay the rows out just as the fit did
    unseen: Literal["raise", "nan"] = "raise"


class Bound(NamedTuple):
    """Rows for a fitted model. ``absorbed`` has the labels that each absorbed term crosses."""

    block: Block
    absorbed: list[list[Codes]]
    slopes: Sequence[Sequence[Array]] = ()
    labels: Mapping[str, Codes] = NOTHING
    clusters: Sequence[Codes] = ()


class Recipe(Protocol):
    """Turns the caller's data into rows that are laid out as the fit's were."""

    def bind(self, data: Sequence[Any], wanted: Wanted, layout: Layout) -> Bound: ...

    def select(self, given: Any, layout: Layout) -> tuple[str, ...]:
        """The model's columns that the caller means by ``given``."""


def _squeezed(name: Any) -> str:
    return str(name).replace(" ", "").replace("`", "").replace('"', "'")


def matching(given: Any, columns: Sequence[str], terms: Sequence[TermColumns]) -> list[int]:
    """The positions of the main columns with one of these names, or whose term is or uses one."""
    handles: dict[str, set[int]] = {}
    for term in (term for term in terms if not term.equation):
        for name in (term.name, *term.variables):
            handles.setdefault(name, set()).update(term.columns)
        for j in term.columns:
            handles.setdefault(columns[j], set()).add(j)
    loosely = {_squeezed(name): found for name, found in handles.items()}
    chosen: set[int] = set()
    names = np.atleast_1d(given).tolist()
    if len(names) == 1 and isinstance(names[0], str) and _squeezed(names[0]) not in loosely:
        names = [name.strip() for name in names[0].split("+")]
    for name in names:
        if _squeezed(name) not in loosely:
            raise InputError(f"The formula has no regressor {name!r}. {suggestion(name, handles)}")
        chosen |= handles.get(name, loosely[_squeezed(name)])
    return sorted(chosen)


@dataclass(slots=True)
class Layout:
    """``columns`` names the tile's regressors: the main index's, then ``instruments`` more, then
    those of the ``further`` indices. ``levels`` are the response's, if it is read as labels.

    ``roles`` and ``labels`` have each row option's column name or single value, or None if it was
    an array. ``slopes`` names, per absorbed factor, the columns whose slopes vary by it. Only a
    formula has ``terms``.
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
    labels: Mapping[str, Any] = field(default_factory=dict)
    slopes: Sequence[tuple[str, ...]] = ()
    terms: Sequence[TermColumns] = ()
    dropped: Dropped | None = None

    @property
    def main_width(self) -> int:
        """How many regressors the main index has."""
        end = self.further[0].columns.start if self.further else len(self.columns)
        return end - self.instruments

    def describe(self, column: int) -> str:
        """The name of a fault's column: a regressor's number, or -1 - field."""
        if column >= 0:
            return f"Column {column} ({self.columns[column]!r})"
        role = field_name(-1 - column, self.roles)
        if role == "response":
            return f"The response {self.response!r}"
        if role == "absent":
            return "A value"
        given = self.roles.get(role)
        return f"{role} ({given!r})" if isinstance(given, str) else role

    def select(self, given: Any) -> tuple[str, ...]:
        chosen = matching(given, self.columns, self.terms)
        if not chosen:
            raise InputError("endog names no variable. Without one, use fastml.ols.")
        return tuple(self.columns[j] for j in chosen)

    def terms_named(self, name: str) -> list[TermColumns]:
        """The term of this name, or else all that use this variable. A further index's terms go
        by names such as "inflate:z"."""
        terms = [term for term in self.terms if term.equation != "instruments"]
        if not terms:
            raise InputError("Only a fit to a formula has terms. Name the parameters instead.")

        def prefixed(term: TermColumns, text: str) -> str:
            return f"{term.equation}:{text}" if term.equation else text

        def factors(text: str) -> list[str]:
            return sorted(_squeezed(text).split(":"))

        found = [term for term in terms if factors(prefixed(term, term.name)) == factors(name)]
        found = found or [
            term
            for term in terms
            if any(_squeezed(prefixed(term, each)) == _squeezed(name) for each in term.variables)
        ]
        if not found:
            known = [prefixed(term, term.name) for term in terms]
            raise InputError(f"The formula has no term {name!r}. {suggestion(name, known)}")
        return found

    def wanted(self, given: Mapping[str, Any], needs: Sequence[str], **flags: Any) -> Wanted:
        """Of the fit's row options, those in ``needs`` come along, unless others are ``given``."""
        given = {name: value for name, value in given.items() if value is not None}
        absorb = given.pop("absorb", None)
        matrices = [index.name for index in self.further] + ["instruments"] * bool(self.instruments)
        further = {name: given.pop(name) for name in matrices if name in given}
        options = {name: v for name, v in {**self.roles, **self.labels}.items() if name in needs}
        for name in given.keys() - options.keys():
            raise InputError(
                f"{name}= has no part here: the fit has none, or this call needs none."
            )
        options |= given
        for name, value in options.items():
            if value is None:
                raise InputError(f"The fit had an array for {name}, so pass {name}= here too.")
        labels = {name: options.pop(name) for name in self.labels if name in options}
        return Wanted(options, labels, further, absorb, **flags)

    def rows(
        self,
        data: Sequence[Any],
        given: Mapping[str, Any],
        needs: Sequence[str],
        response: bool,
        ids: Sequence[Any] = (),
        fitted: bool = False,
        unseen: Literal["raise", "nan"] = "raise",
    ) -> Bound:
        """Rows for a fitted model, with the clusters ``ids``.

        With the response, rows that the fit would drop are left out. If ``fitted``, the rows are
        laid out just as in the fit, with the instruments.
        """
        wanted = self.wanted(
            given,
            needs,
            ids=ids,
            response=response,
            only_fitted=response or fitted,
            instruments=fitted,
            unseen=unseen,
        )
        return self.recipe.bind(data, wanted, self)

    def bind(
        self, data: Sequence[Any], given: Mapping[str, Any], needs: Sequence[str], response: bool
    ) -> tuple[Block, list[list[Codes]]]:
        return self.rows(data, given, needs, response)[:2]


class Design(NamedTuple):
    source: Source
    layout: Layout
    absorbed: Sequence[Grouping] = ()
    groups: Sequence[Codes] = ()
    labels: Mapping[str, Codes] = NOTHING
    slopes: Sequence[Sequence[Array]] = ()  # per absorbed factor, the columns whose slopes vary


def remember(roles: Mapping[str, Any]) -> dict[str, Any]:
    """The row options without their rows."""
    return {role: _without_rows(given) for role, given in roles.items()}


def _without_rows(given: Any) -> str | float | None:
    if isinstance(given, str):
        return given
    return float(given) if np.isscalar(given) or getattr(given, "shape", None) == () else None


def drops(missing: str | None, default: bool) -> bool:
    if missing not in (None, "drop", "raise"):
        raise InputError(f"missing must be 'drop' or 'raise', not {missing!r}.")
    return default if missing is None else missing == "drop"
