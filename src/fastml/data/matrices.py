"""Matrices of regressors from arrays, lists, Series or frames, and the recipe that reads more."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._types import Floats
from ..errors import InputError, listing, suggestion
from .block import Block, Term, check_width
from .layout import (
    Bound,
    Layout,
    Wanted,
)
from .outcomes import level_numbers
from .roles import Gatherer, fingerprint
from .sparse import is_sparse, read_sparse
from .values import (
    check_indexes,
    is_frame,
    is_record,
    is_series,
    joined,
    labels,
    length_of,
    numbers,
    several_ids,
    shape_of,
)


class Matrix(NamedTuple):
    terms: list[Term]
    length: int
    width: int
    names: tuple[str, ...] | None = None
    absent: Sequence[tuple[Any, str]] = ()
    frame: Any = None


@lru_cache(64)
def numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{j}" for j in range(count))


def name_of(given: Any) -> str | None:
    name = getattr(given, "name", None) if is_series(given) else None
    return None if name is None or name == "" else str(name)


def _from_frame(data: Any, wanted: Sequence[str] | None) -> Matrix:
    from .frames import as_frame

    frame = as_frame(data)
    names = tuple(frame.columns if wanted is None else wanted)
    check_width(len(names))
    columns = [frame.numbers(name) for name in names]
    absent = [(column.absent, name) for column, name in zip(columns, names, strict=True)]
    terms: list[Term] = [[column.values] for column in columns]
    return Matrix(terms, frame.length, len(names), names, absent, frame)


def _is_named(given: Any, wanted: Sequence[str] | None) -> bool:
    """Whether it gives rows by name. A Series may instead be a column with text for an index."""
    if not wanted or not is_record(given):
        return False
    return not is_series(given) or len(wanted) > 1 or wanted[0] in given.index


def read_matrix(given: Any, name: str, batch: int = 0, wanted: Any = None) -> Matrix:
    if type(given) is not np.ndarray and (is_frame(given) or _is_named(given, wanted)):
        return _from_frame(given, wanted)
    if type(given) is not np.ndarray and is_sparse(given):
        check_width(given.shape[-1] if given.ndim > 1 else 1)
        sparse = read_sparse(given, name)
        return Matrix([(sparse,)] if sparse.shape[1] else [], *sparse.shape)
    values, masked = numbers(given, name)
    shape = shape_of(values)
    if len(shape) == 1:
        label = name_of(given)
        return Matrix([(values,)], shape[0], 1, (label,) if label else None, [(masked, name)])
    if len(shape) != 2 and not (batch and shape[0] == batch and len(shape) == 3):
        wanted = "(rows, columns)" + (f" or ({batch}, rows, columns)" if batch else "")
        raise InputError(f"{name} has shape {shape}, and it must be {wanted}.")
    check_width(shape[-1])
    absent = () if masked is None else [(masked.any(-1), name)]
    return Matrix([(values,)] if shape[-1] else [], shape[-2], shape[-1], None, absent)


def gather_rows(matrices: Mapping[str, Matrix], drop: bool, batch: int = 0) -> Gatherer:
    main = matrices["X"]
    rows = Gatherer(main.length, drop, main.frame, batch)
    for name, matrix in matrices.items():
        if matrix.length != main.length:
            raise InputError(f"{name} has {matrix.length} rows, and X has {main.length}.")
        for absent, column in matrix.absent:
            rows.exclude(absent, column)
    return rows


def first_column_fingerprint(terms: Sequence[Term]) -> int:
    """By this the fitted rows are known again."""
    first = terms[0][0] if terms else None
    if not isinstance(first, list | np.ndarray):
        return 0
    values = joined(first)
    return fingerprint(values if values.ndim == 1 else values[..., 0])


def _as_levels(y: Any, levels: Sequence[Any]) -> Floats:
    found = labels(y, "y")
    values = level_numbers(found, levels)
    if (new := np.isnan(values) & (found.codes >= 0)).any():
        level = found.keys[found.codes[new][0]]
        raise InputError(f"y has the level {level!r}, and the fit knows only {listing(levels)}.")
    return values


def factor_list(absorb: Any) -> list[Any]:
    """One array of labels, a list of them, or a frame or matrix with a factor in each column."""
    if absorb is None:
        return []
    if is_frame(absorb):
        from .frames import Frame

        frame = Frame(absorb)
        return [frame[name].to_native() for name in frame.columns]
    if isinstance(absorb, np.ndarray) and absorb.ndim == 2:
        return list(absorb.T)
    return several_ids(absorb)


class Columns(NamedTuple):
    """The recipe for a matrix. ``names`` are set if it came as a frame.

    ``others`` has the recipes of the instruments and of further indices, by their options' names.
    """

    width: int
    names: tuple[str, ...] | None
    others: tuple[tuple[str, Columns], ...] = ()

    def read(self, given: Any, name: str) -> Matrix:
        is_plain = not is_frame(given) and not _is_named(given, self.names)
        if self.width > 1 and is_plain and np.shape(given) == (self.width,):
            given = (
                np.ma.reshape(given, (1, -1)) if np.ma.isMA(given) else np.reshape(given, (1, -1))
            )
        matrix = read_matrix(given, name, 0, self.names)
        if matrix.width != self.width:
            raise InputError(f"{name} has {matrix.width} columns, and the fit had {self.width}.")
        return matrix

    def bind(self, data: Sequence[Any], wanted: Wanted, layout: Layout) -> Bound:
        response = wanted.response
        if not self.width and len(data) == response:
            data = [*data, np.empty(((length_of(data[0]) or 0) if response else 1, 0))]
        if len(data) != 1 + response:
            raise InputError(f"This fit is to arrays, so pass {'y and X' if response else 'X'}.")
        y, X = data[0] if response else None, data[-1]
        if response or wanted.roles or wanted.further:
            check_indexes({"X": X, "y": y, **wanted.roles, **wanted.further})
        matrices = {"X": self.read(X, "X")}
        for name, recipe in self.others:
            if recipe.width and (wanted.instruments or name != "instruments"):
                if name not in wanted.further:
                    raise InputError(f"The fit had a matrix for {name}, so pass {name}= here too.")
                matrices[name] = recipe.read(wanted.further[name], name)
        terms = [term for matrix in matrices.values() for term in matrix.terms]
        rows = gather_rows(matrices, True)
        rows.add_all(wanted.roles)
        if response and layout.levels:
            rows.respond(_as_levels(y, layout.levels))
        elif response:
            values, absent = numbers(y, "y")
            rows.respond(values, "y", absent)
        if wanted.only_fitted and layout.dropped and layout.dropped.length == rows.length:
            rows.exclude(layout.dropped.among(first_column_fingerprint(terms)), "a row")
        absorbed = [[each] for each in rows.all_labels(factor_list(wanted.absorb), "absorb")]
        named = {name: rows.labels(given, name) for name, given in wanted.labels.items()}
        clusters = rows.all_labels(wanted.ids, "cluster")
        return Bound(
            Block(terms, rows.fields, rows.length, drop=True), absorbed, (), named, clusters
        )

    def select(self, given: Any, layout: Layout) -> tuple[str, ...]:
        own = layout.columns[: self.width]
        # The values of a treatment that is 0 or 1 would otherwise be read as positions.
        if is_sparse(given) or np.ndim(given) > 1 or np.size(given) > len(own):
            raise InputError(
                f"endog takes the names or positions of some of the {len(own)} columns of X, not "
                "their values. Put the endogenous regressors in X."
            )
        chosen = [given] if np.ndim(given) == 0 else list(given)
        for key in chosen:
            if key not in own and (
                isinstance(key, str | bool | np.bool_) or key not in range(len(own))
            ):
                raise InputError(f"X has no column {key!r}. {suggestion(key, own)}")
        if not chosen:
            raise InputError("endog names no column. Without one, use fastml.ols.")
        return tuple(name for j, name in enumerate(own) if j in chosen or name in chosen)
