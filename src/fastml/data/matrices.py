"""The array interface: y and X as arrays, lists, Series or frames of numbers."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, listing, suggestion
from .block import Block, Term, check_width
from .ids import Codes, cross, groupings
from .layout import Design, Layout, Request, drops, factor_fields, remember
from .roles import Gatherer
from .values import check_indexes, is_frame, is_series, numbers, shape_of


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
    from .frames import Frame

    frame = Frame(data)
    names = tuple(frame.columns if wanted is None else wanted)
    check_width(len(names))
    columns = [frame.numbers(name) for name in names]
    absent = [(column.absent, name) for column, name in zip(columns, names, strict=True)]
    terms: list[Term] = [[column.values] for column in columns]
    return Matrix(terms, frame.length, len(names), names, absent, frame)


def read_matrix(given: Any, name: str, batch: int = 0, wanted: Any = None) -> Matrix:
    if type(given) is not np.ndarray and is_frame(given):
        return _from_frame(given, wanted)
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


def _gather(matrix: Matrix, y: Any, drop: bool, batch: int = 0) -> Gatherer:
    rows = Gatherer(matrix.length, drop, matrix.frame, batch)
    if y is not None:
        rows.add("response", y, "y")
    for absent, name in matrix.absent:
        rows.exclude(absent, name)
    return rows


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
    if isinstance(absorb, list | tuple) and all(isinstance(a, str) or np.ndim(a) for a in absorb):
        return list(absorb)
    return [absorb]


class Columns(NamedTuple):
    """The recipe for a matrix. ``names`` are set if it came as a frame."""

    width: int
    names: tuple[str, ...] | None

    def bind(
        self, data: Sequence[Any], roles: Mapping[str, Any], response: bool, absorb: Any
    ) -> tuple[Block, list[list[Codes]]]:
        if not self.width and len(data) == response:
            data = [*data, np.empty((len(data[0]) if response else 1, 0))]
        if len(data) != 1 + response:
            raise InputError(f"This fit is to arrays, so pass {'y and X' if response else 'X'}.")
        y, X = data[0] if response else None, data[-1]
        check_indexes({"X": X, "y": y, **roles})
        if self.width > 1 and not response and not is_frame(X) and np.shape(X) == (self.width,):
            X = np.reshape(X, (1, -1))
        matrix = read_matrix(X, "X", 0, self.names)
        if matrix.width != self.width:
            raise InputError(f"X has {matrix.width} columns, and the fit had {self.width}.")
        rows = _gather(matrix, y, True)
        rows.add_all(roles)
        absorbed = [[each] for each in rows.all_labels(factor_list(absorb), "absorb")]
        return Block(matrix.terms, rows.fields, matrix.length, drop=True), absorbed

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


def from_arrays(y: Any, X: Any, request: Request) -> Design:
    roles, batch = request.roles, 0
    plain = type(y) is type(X) is np.ndarray
    if not plain or roles or request.clusters or request.absorb:
        others = [*request.clusters, *request.absorb, *request.by]
        ids = {f"the ids in position {i}": each for i, each in enumerate(others)}
        check_indexes({"y": y, "X": X, "instruments": request.instruments, **roles, **ids})
    if request.batch:
        if np.ndim(y) != 2 or not len(y):
            raise InputError(f"Y has shape {np.shape(y)}, and it must be (problems, rows).")
        batch = len(y)
        y = y.to_numpy() if is_frame(y) else y
    if X is None:
        shape = shape_of(numbers(y, "y")[0])
        if not shape:
            raise InputError("y is a single value. Pass an array with a value for each row.")
        X = np.empty((shape[bool(batch)], 0))
    matrix = read_matrix(X, "X", batch)
    if not matrix.width and not request.intercept and not request.absorb:
        raise InputError("The model has no columns. Pass X, or intercept=True.")
    drop = request.missing is not None and drops(request.missing, False)
    rows = _gather(matrix, y, drop, batch)
    layout = Layout(
        _names(request, matrix),
        bool(request.intercept or request.absorb),
        "y" if plain else name_of(y) or "y",
        remember(roles) if roles else roles,
        Columns(matrix.width, matrix.names if matrix.frame else None),
    )
    terms = matrix.terms
    if roles:
        rows.add_all(roles)
    if request.instruments is not None:
        extra = read_matrix(request.instruments, "instruments", batch)
        if extra.length != matrix.length:
            raise InputError(f"instruments has {extra.length} rows, and X has {matrix.length}.")
        for absent, name in extra.absent:
            rows.exclude(absent, name)
        check_width(matrix.width + extra.width)
        terms, layout.instruments = [*terms, *extra.terms], extra.width
        layout.columns = (*layout.columns, *(extra.names or numbered("z", extra.width)))
    clusters, absorbed, groups = [], [], []
    if request.clusters or request.absorb or request.by:
        clusters = groupings(rows.all_labels(request.clusters, "cluster"))
        absorbed = [cross([each]) for each in rows.all_labels(request.absorb, "absorb")]
        groups = rows.all_labels(request.by, "by")
        layout.absorbed = [
            given if isinstance(given, str) else name_of(given) or f"factor{j}"
            for j, given in enumerate(request.absorb)
        ]
    block = Block(
        terms, rows.fields, matrix.length, batch or 1, drop, None, None,
        factor_fields(absorbed) if absorbed else (), None, 0, clusters, request.threads,
        request.progress,
    )  # fmt: skip
    return Design(block, layout, absorbed, groups)
