"""The directions in which the columns vary in one unit alone: a cluster, or else a row.

``way`` is the number of the grouping whose clusters are the units, or None for the rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import add
from zlib import crc32

import numpy as np

from .._kernels.families.family import LeastSquares
from .._kernels.linalg.cholesky import solve
from .._kernels.passes import support
from .._kernels.passes.working import working_rows
from .._types import Array, Flags, Floats
from ..data.block import Block
from ..data.ids import plain_keys
from ..families.layout import index_table
from ..solvers.coordinates import Point
from ..solvers.effects.absorption import repeated_rows
from ..solvers.effects.graph import Graph
from .base import Equations
from .leave_out import lone_sums
from .sums import tile_columns

# Marks between 0 and 1 are those of one unit if their variance is rounding, which is below this.
_ONE_MARK = 1e-10
# Two units may draw nearly the same mark, so the meat must be this small in the direction too.
_NO_SCORE = 1e-8
# A sample of rows is tried first: this many for each column, if it is below this share of them all.
_ROWS_PER_COLUMN, _SAMPLE_SHARE = 40, 0.2
_CLEAR = 1e-7  # a pivot, over its diagonal entry, that no rounding of a zero reaches
_CHUNK = 2**20  # values of the working columns that are read at once
_NO_UNIT, _SEVERAL = np.int32(-1), np.int32(-2)


def _grouped(block: Block, way: int | None, streamed: bool = False) -> Block:
    """The block with its units as a field. In a stream, a cluster's code is a hash of its id."""
    if way is None:
        return block
    codes, keys = block.clusters[way][:2]
    if streamed:
        hashes = [crc32(ascii(key).encode()) >> 1 for key in plain_keys(keys[0])]
        codes = np.array([*hashes, -1], np.int32)[codes]
    return block.with_fields(group=codes)


def _marked(point: Point, way: int | None, streamed: bool, block: Block) -> Floats:
    grouped = _grouped(block, way, streamed)
    return grouped.run(support.marked_squares, add, point, way is not None)


def _some_rows(block: Block, rows: Array) -> Block:
    order = rows if block.order is None else block.order[rows]
    return replace(block, order=order, length=len(rows))


def _sample_clears(block: Block, point: Point, way: int | None) -> bool:
    """If a combination lies in one unit, the marks times it are a multiple of it. So none does if
    the columns and the marks times the columns are independent in some of the rows."""
    size = _ROWS_PER_COLUMN * block.rows.width
    if not block.is_single or size > _SAMPLE_SHARE * block.length:
        return False
    rows = np.sort(np.random.default_rng(0).choice(block.length, size, replace=False))
    plain, first, second = _marked(point, way, False, _some_rows(block, rows))[0]
    used = np.tile(point.whitener.any(1), 2)
    products = np.block([[plain, first], [first, second]])[None]
    return bool(solve(products, np.zeros(used.shape), used, point.active, 0)[2][0] > _CLEAR)


def mark_moments(model: Equations, problems: bytes, way: int | None) -> Floats | None:
    """The working columns' products, weighted by the powers 0, 1 and 2 of a mark for each unit, or
    None if they are seen to hold no lone combination. ``problems`` is the bytes of their flags."""
    source, point = model.scores[:2]
    size, active = point.whitener.shape[1], np.frombuffer(problems, bool).copy()
    plain = point._replace(
        family=LeastSquares(False),
        indices=index_table([range(1, size)]),
        theta=np.zeros((len(active), size)),
        active=active,
    )
    if type(source) is Block and _sample_clears(source, plain, way):
        return None
    return source.reduce(partial(_marked, plain, way, type(source) is not Block), add)


def lone_combinations(
    model: Equations, used: Flags, moments: Floats, meat: Floats, scale: float
) -> Floats:
    """A combination that lies in one unit is an eigenvector of the first moment, whose eigenvalue
    is that unit's mark. Its second moment is then the square of that. ``scale`` is the size of a
    usual meat."""
    found, largest = [], max(np.diag(meat).max(), scale)
    for index in model.scores.point.indices:
        columns = np.array(tile_columns(index), int)
        places = index["offset"] + np.arange(len(columns))
        wanted = used[places] & (places < (model.structural or len(used)))
        columns, places = columns[wanted], places[wanted]
        plain, first, second = (each[np.ix_(columns, columns)] for each in moments)
        whitener = np.linalg.inv(np.linalg.cholesky(plain, upper=True))
        marks, vectors = np.linalg.eigh(whitener.T @ first @ whitener)
        vectors = whitener @ vectors
        lone = ((second @ vectors) * vectors).sum(0) - marks**2 < _ONE_MARK
        vectors /= np.linalg.norm(vectors, axis=0)
        if model.structural is None:
            scores = ((meat[np.ix_(places, places)] @ vectors) * vectors).sum(0)
            lone &= scores <= _NO_SCORE * largest
        directions = np.zeros((np.count_nonzero(lone), len(used)))
        directions[:, places] = vectors[:, lone].T
        found.append(directions)
    return np.concatenate(found)


def _units(block: Block, way: int | None) -> Array:
    """Each row's unit. A repeated row is several, so leaving out one of them changes nothing."""
    if way is not None:
        return np.ascontiguousarray(block.clusters[way].codes, np.int32)
    units, repeated = np.arange(block.length, dtype=np.int32), repeated_rows(block)
    return units if repeated is None else np.where(repeated, _SEVERAL, units)


def _lone_beside_effects(block: Block, point: Point, graph: Graph, way: int | None) -> Flags:
    """The tile's columns that one factor's effects explain in all but a single unit, as when one
    state alone changes its treatment, or one alone is never treated.

    Any two rows that share a level and differ in value must then include one of that unit's.
    """
    units, lone = _units(block, way), np.zeros(point.whitener.shape[1], bool)
    used = np.flatnonzero(point.whitener[0, 1:].any(1)).astype(np.int32) + 1
    for codes, size, _ in (graph.factors[f] for f in graph.active):
        conflicts = partial(
            support.level_conflicts, block.rows, point.basis, codes, size, units, graph.live
        )
        first, second = conflicts(used, np.full(len(used), _NO_UNIT, np.int32)).T
        for suspects in first, np.where(second == first, _NO_UNIT, second):
            asked = suspects >= 0
            lone[used[asked]] |= conflicts(used[asked], suspects[asked])[:, 0] == _NO_UNIT
    return lone


def lone_columns(model: Equations, way: int | None) -> Iterator[tuple[int, Floats]]:
    """Problems, each with the directions of columns that have one value outside a single unit, or
    one for each level of an absorbed factor."""
    block, point = (model.columns or model.scores)[:2]
    assert isinstance(block, Block)
    block = block if block.effects is None else replace(block, effects=None)
    if model.absorbed is None:
        rows, in_use = _grouped(block, way).rows, point.whitener.any(2)
        values = support.lone_columns(rows, point.basis, point.active, in_use, way is not None)
    else:
        graph = model.absorbed.projection.graph
        values = np.where(_lone_beside_effects(block, point, graph, way), 0, np.nan)[None]
    values[:, model.structural or values.shape[1] :] = np.nan
    for problem in np.flatnonzero(~np.isnan(values).all(1)).tolist():
        for index in point.indices:
            columns = np.array(tile_columns(index), int)
            used = model.used[problem, index["offset"] :][: len(columns)]
            columns, places = columns[used], index["offset"] + np.flatnonzero(used)
            lone = np.flatnonzero(~np.isnan(values[problem, columns]))
            centred = np.eye(len(columns))[:, lone]
            centred[columns == 0] = -values[problem, columns[lone]]
            working = np.linalg.solve(point.whitener[problem][np.ix_(columns, columns)], centred)
            if model.absorbed is not None:  # the effects take the constant's place
                working[columns == 0] = 0
            directions = np.zeros((len(lone), model.used.shape[1]))
            directions[:, places] = np.linalg.qr(working).Q.T
            yield problem, directions


def sums_beside_effects(model: Equations, way: int | None) -> Iterator[tuple[int, Floats]]:
    """The one problem, with the sums of columns that each absorbed factor explains in all but a
    single unit, as when another factor's base level lies in one state."""
    (block, point), absorbed = (model.columns or model.scores)[:2], model.absorbed
    assert isinstance(block, Block) and absorbed is not None
    places = 1 + np.flatnonzero(model.used[0, 1 : model.structural or point.whitener.shape[1]])
    if len(places) < 2:
        return
    graph, units = absorbed.projection.graph, _units(block, way)

    def read(rows: Array, weights: Floats) -> Floats:
        chosen = _some_rows(replace(block, effects=None), rows).rows
        step = max(_CHUNK // chosen.width, 1)
        parts = (
            working_rows(chosen, low, min(low + step, len(rows)), point)[0][places]
            for low in range(0, len(rows), step)
        )
        return np.concatenate([part.T @ weights for part in parts])

    for codes, size, _ in (graph.factors[f] for f in graph.active):
        found = lone_sums(read, len(places), graph.live, codes, size, units)
        directions = np.zeros((len(found), model.used.shape[1]))
        directions[:, places] = found
        yield 0, directions
