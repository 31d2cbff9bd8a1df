"""The array interface: from a call's y and X to its design."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Flags
from ..errors import InputError, listing
from .block import Block, Term, check_width
from .ids import cross, groupings
from .layout import (
    Design,
    FurtherIndex,
    Layout,
    Request,
    drops,
    remember,
)
from .matrices import (
    Columns,
    Matrix,
    first_column_fingerprint,
    gather_rows,
    name_of,
    numbered,
    read_matrix,
)
from .outcomes import is_labelled, level_numbers, levels_in
from .roles import Dropped, Gatherer, is_empty
from .sparse import SparseMatrix
from .values import (
    check_indexes,
    is_frame,
    labels,
    length_of,
    numbers,
    shape_of,
)

_ONE_VALUE = "y is a single value. Pass an array with a value for each row."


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
    terms = matrix.terms
    others = _other_matrices(request, batch, matrix.length) if has_others else {}
    if others:
        layout = _extend(layout, others, bool(request.intercept))
        terms = [term for each in (matrix, *others.values()) for term in each.terms]
    rows = gather_rows({"X": matrix, **others}, drop, batch)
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
        layout.dropped = Dropped.of(~keep, first_column_fingerprint(terms))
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
