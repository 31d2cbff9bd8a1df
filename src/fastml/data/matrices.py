"""The array interface: y and X as arrays, lists, Series or frames of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._types import Flags, Floats
from ..errors import InputError, listing, suggestion
from .block import Block, Term, check_width
from .ids import cross, groupings
from .layout import (
    Bound,
    Design,
    FurtherIndex,
    Layout,
    Request,
    Wanted,
    drops,
    remember,
)
from .outcomes import is_labelled, level_numbers, levels_in
from .roles import Dropped, Gatherer, fingerprint, is_empty
from .sparse import SparseMatrix, is_sparse, read_sparse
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

_ONE_VALUE = "y is a single value. Pass an array with a value for each row."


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


def _gather(matrices: Mapping[str, Matrix], drop: bool, batch: int = 0) -> Gatherer:
    main = matrices["X"]
    rows = Gatherer(main.length, drop, main.frame, batch)
    for name, matrix in matrices.items():
        if matrix.length != main.length:
            raise InputError(f"{name} has {matrix.length} rows, and X has {main.length}.")
        for absent, column in matrix.absent:
            rows.exclude(absent, column)
    return rows


def _complete(terms: Sequence[Term], rows: Gatherer) -> Flags:
    """Which rows have every value, apart from the response, in some problem."""
    keep = rows.complete()
    for values in (term[0] for term in terms):
        dense = isinstance(values, list | np.ndarray) and len(shape_of(values)) < 3
        if dense and (empty := is_empty(values, rows.length)) is not None:
            keep &= ~empty
        elif isinstance(values, SparseMatrix):
            keep[values.incomplete_rows()] = False
    return keep


def _fingerprint(terms: Sequence[Term]) -> int:
    """Of the first column, by which the fitted rows are known again."""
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
        rows = _gather(matrices, True)
        rows.add_all(wanted.roles)
        if response and layout.levels:
            rows.respond(_as_levels(y, layout.levels))
        elif response:
            values, absent = numbers(y, "y")
            rows.respond(values, "y", absent)
        if wanted.only_fitted and layout.dropped and layout.dropped.length == rows.length:
            rows.exclude(layout.dropped.among(_fingerprint(terms)), "a row")
        absorbed = [[each] for each in rows.all_labels(factor_list(wanted.absorb), "absorb")]
        named = {name: rows.labels(given, name) for name, given in wanted.labels.items()}
        clusters = rows.all_labels(wanted.ids, "cluster")
        return Bound(
            Block(terms, rows.fields, rows.length, drop=True), absorbed, (), named, clusters
        )

    def select(self, given: Any, layout: Layout) -> tuple[str, ...]:
        own = layout.columns[: self.width]
        chosen = [given] if np.ndim(given) == 0 else list(given)
        for key in chosen:
            if key not in own and (
                isinstance(key, str | bool | np.bool_) or key not in range(len(own))
            ):
                raise InputError(f"X has no column {key!r}. {suggestion(key, own)}")
        if not chosen:
            raise InputError("endog names no column. Without one, use fastml.ols.")
        return tuple(name for j, name in enumerate(own) if j in chosen or name in chosen)


def _names(request: Request, matrix: Matrix) -> tuple[str, ...]:
    if request.names is None:
        names = matrix.names or numbered("x", matrix.width)
    else:
        names = (
            (request.names,) if isinstance(request.names, str) else tuple(map(str, request.names))
        )
        if len(names) != matrix.width:
            raise InputError(f"names has {len(names)} entries, and X has {matrix.width} columns.")
    if request.names is not None or matrix.names:
        every = [*names, *["Intercept"] * bool(request.intercept)]
        if len(set(every)) < len(every):
            twice = sorted({name for name in every if every.count(name) > 1})
            raise InputError(f"Column names must differ, and {listing(twice)} comes twice.")
    return names


def _other_matrices(request: Request, batch: int, length: int) -> dict[str, Matrix]:
    given = {} if request.instruments is None else {"instruments": request.instruments}
    for name, each in (given | dict(request.further)).items():
        if isinstance(each, str) and each.strip() == "1" and name != "instruments":
            each = np.empty((length, 0))
        if isinstance(each, str):
            raise InputError(f"With arrays, {name} takes a matrix, and not the text {each!r}.")
        given[name] = read_matrix(each, name, batch)
    return given


def _extend(layout: Layout, others: Mapping[str, Matrix], intercept: bool) -> Layout:
    """The layout with the columns of the instruments and of the further indices."""
    columns, further = list(layout.columns), []
    for name, matrix in others.items():
        if name != "instruments":
            added = range(len(columns), len(columns) + matrix.width)
            further.append(FurtherIndex(name, added, intercept or not added))
        columns += matrix.names or numbered("z", matrix.width)
    check_width(len(columns))
    assert isinstance(layout.recipe, Columns)
    recipes = tuple((name, _recipe(matrix)) for name, matrix in others.items())
    return replace(
        layout,
        columns=tuple(columns),
        recipe=layout.recipe._replace(others=recipes),
        instruments=others["instruments"].width if "instruments" in others else 0,
        further=tuple(further),
    )


def _recipe(matrix: Matrix) -> Columns:
    return Columns(matrix.width, matrix.names if matrix.frame else None)


def _check_pairing(y: Any, X: Any, request: Request) -> None:
    if request.panel is not None:
        raise InputError(
            "panel= is for lag, lead and diff in a formula. With arrays it has no use."
        )
    others = [*request.clusters, *request.absorb, *request.by]
    ids = {f"the ids in position {i}": each for i, each in enumerate(others)}
    options = {**request.roles, **request.labels, **request.further, **ids}
    check_indexes({"y": y, "X": X, "instruments": request.instruments, **options})


def from_arrays(y: Any, X: Any, request: Request) -> Design:
    roles, batch = request.roles, 0
    plain = type(y) is type(X) is np.ndarray
    has_ids = request.clusters or request.absorb or request.by or request.labels
    has_others = request.further or request.instruments is not None
    if not plain or roles or has_ids or has_others or request.panel is not None:
        _check_pairing(y, X, request)
    if request.batch:
        if np.ndim(y) != 2 or not len(y):
            raise InputError(f"Y has shape {np.shape(y)}, and it must be (problems, rows).")
        batch = len(y)
        if np.ndim(X) == 2 and np.shape(y)[1] != np.shape(X)[0] == batch:
            raise InputError(
                f"Y has shape {np.shape(y)}, and it must be (problems, rows). For a response in "
                "each column, pass Y.T."
            )
        y = y.to_numpy() if is_frame(y) else y
    outcome = request.outcome
    labelled = outcome in ("levels", "ordered") or (
        outcome == "binary" and not is_frame(y) and is_labelled(y)
    )
    if labelled and length_of(y) is None:
        raise InputError(_ONE_VALUE)
    response = labels(y, "y") if labelled else None
    values, absent = numbers(y, "y") if response is None else (response.codes, response.codes < 0)
    if X is None:
        if not shape_of(values):
            raise InputError(_ONE_VALUE)
        X = np.empty((shape_of(values)[bool(batch)], 0))
    matrix = read_matrix(X, "X", batch)
    if not matrix.width and not request.intercept and not request.absorb:
        raise InputError("The model has no columns. Pass X, or intercept=True.")
    drop = request.missing is not None and drops(request.missing, False)
    layout = Layout(
        _names(request, matrix),
        bool(request.intercept or request.absorb),
        "y" if plain else name_of(y) or "y",
        remember(roles) if roles else roles,
        _recipe(matrix),
    )
    terms, others = (
        matrix.terms,
        _other_matrices(request, batch, matrix.length) if has_others else {},
    )
    if others:
        layout = _extend(layout, others, bool(request.intercept))
        terms = [term for each in (matrix, *others.values()) for term in each.terms]
    rows = _gather({"X": matrix, **others}, drop, batch)
    if roles:
        rows.add_all(roles)
    clusters, absorbed, groups, named = [], [], [], {}
    if has_ids:
        clusters = groupings(rows.all_labels(request.clusters, "cluster"))
        absorbed = [cross([each]) for each in rows.all_labels(request.absorb, "absorb")]
        groups = rows.all_labels(request.by, "by")
        named = {name: rows.labels(given, name) for name, given in request.labels.items()}
        layout.labels = remember(request.labels)
        layout.absorbed = [
            given if isinstance(given, str) else name_of(given) or f"factor{j}"
            for j, given in enumerate(request.absorb)
        ]
    rows.respond(values, "y", absent)
    if response is not None:
        response = response._replace(codes=rows.fields["response"])
        layout.levels = levels_in(response, _complete(terms, rows), outcome, layout.response)
        rows.fields["response"] = level_numbers(response, layout.levels)
    if drop and not batch and not (keep := rows.complete()).all():
        layout.dropped = Dropped.of(~keep, _fingerprint(terms))
    block = Block(
        terms,
        rows.fields,
        matrix.length,
        problems=batch or 1,
        drop=drop,
        clusters=clusters,
        threads=request.threads,
        progress=request.progress,
    )
    return Design(block, layout, absorbed, groups, named)
