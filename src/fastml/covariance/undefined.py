"""The variances that a sandwich cannot estimate.

If a combination of the columns varies in one unit alone (a cluster, or else a row), the fit makes
that unit's score zero along it. The sandwich then misses the very error that the combination's
coefficient carries, and is far too small. Such a direction also makes the meat singular, so most
fits are cleared by one Cholesky factorisation. Absorbed effects, instruments and risk sets spread
the scores over the other units, so there the columns themselves are examined.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any
from zlib import crc32

import numpy as np

from .._kernels.families.family import GivenScores, LeastSquares
from .._kernels.passes.sandwich import independent
from .._kernels.passes.support import lone_columns, marked_squares, suspect_meats
from .._types import Array, Flags, Floats
from ..data.block import Block
from ..data.ids import plain_keys
from ..families.layout import index_table
from ..solvers.coordinates import Point
from .base import Equations, Meat

# A variance is zero by construction below this share of the largest. Rounding leaves 1e-16, times
# the square of the columns' condition number.
_ROUNDING = 1e-12
# Marks between 0 and 1 are those of one unit if their variance is rounding, which is below this.
_ONE_MARK = 1e-10
# Two units may draw nearly the same mark, so the meat must be this small in the direction too.
_NO_SCORE = 1e-8
# A meat this small beside the classical variance may be nothing but rounding.
_VANISHING = 1e-8


def tile_columns(index: Array) -> list[int]:
    """The tile's columns that one index's parameters multiply."""
    return [0] * index["constant"] + [*range(index["first"], index["last"])]


def _grouped(block: Block, way: int | None, streamed: bool = False) -> Block:
    """The block with its units as a field. In a stream, a cluster's code is a hash of its id."""
    if way is None:
        return block
    codes, keys, _ = block.clusters[way]
    if streamed:
        hashes = [crc32(ascii(key).encode()) >> 1 for key in plain_keys(keys[0])]
        codes = np.array([*hashes, -1], np.int32)[codes]
    return block.with_fields(group=codes)


def _marked(point: Point, way: int | None, streamed: bool, block: Block) -> Floats:
    grouped = _grouped(block, way, streamed)
    return grouped.run(marked_squares, add, point, way is not None)


def _mark_moments(model: Equations, active: Flags, way: int | None) -> Floats:
    """The working columns' products, weighted by the powers 0, 1 and 2 of a mark for each unit."""
    source, point = model.scores[:2]
    size = point.whitener.shape[1]
    plain = point._replace(
        family=LeastSquares(False),
        indices=index_table([range(1, size)]),
        theta=np.zeros((len(active), size)),
        active=active,
    )
    return source.reduce(partial(_marked, plain, way, type(source) is not Block), add)


def _lone_combinations(
    model: Equations, used: Flags, meat: Floats, moments: Floats, problem: int
) -> Floats:
    """A combination that lies in one unit is an eigenvector of the first moment, whose eigenvalue
    is that unit's mark. Its second moment is then the square of that."""
    found, largest = [], np.diag(meat).max()
    for index in model.scores.point.indices:
        columns = np.array(tile_columns(index), int)
        places = index["offset"] + np.arange(len(columns))
        wanted = used[places] & (places < (model.structural or len(used)))
        columns, places = columns[wanted], places[wanted]
        plain, first, second = (each[np.ix_(columns, columns)] for each in moments[problem])
        whitener = np.linalg.inv(np.linalg.cholesky(plain, upper=True))
        marks, vectors = np.linalg.eigh(whitener.T @ first @ whitener)
        vectors = whitener @ vectors
        lone = ((second @ vectors) * vectors).sum(0) - marks**2 < _ONE_MARK
        vectors /= np.linalg.norm(vectors, axis=0)
        if model.structural is None:
            scores = ((meat[np.ix_(places, places)] @ vectors) * vectors).sum(0)
            lone &= scores <= _NO_SCORE * max(largest, _classical_size(model)[problem])
        directions = np.zeros((np.count_nonzero(lone), len(used)))
        directions[:, places] = vectors[:, lone].T
        found.append(directions)
    return np.concatenate(found)


def _lone_columns(model: Equations, way: int | None, mark: Callable[[int, Floats], None]) -> None:
    """Add the direction of each column that has one value outside a single unit."""
    block, point = (model.columns or model.scores)[:2]
    assert isinstance(block, Block)
    block = _grouped(block if block.effects is None else replace(block, effects=None), way)
    values = lone_columns(block.rows, point.basis, point.active, way is not None)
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
            directions = np.zeros((len(lone), model.used.shape[1]))
            directions[:, places] = np.linalg.qr(working).Q.T
            mark(problem, directions)


def _scoreless_directions(meat: Floats, used: Flags, units: float, scale: float) -> Floats:
    """Where the columns are not at hand: the directions in which every unit's score is zero,
    unless so few units would leave as many by chance. ``scale`` is the size of a usual meat."""
    values, vectors = np.linalg.eigh(meat[np.ix_(used, used)])
    zero = values <= _ROUNDING * max(values.max(initial=0), _VANISHING * scale)
    zero &= np.count_nonzero(~zero) < units - 1
    directions = np.zeros((np.count_nonzero(zero), len(used)))
    directions[:, used] = vectors[:, zero].T
    return directions


def _classical_size(model: Equations) -> Floats:
    """The largest diagonal entry of the meat that would give the classical covariance."""
    if model.information is not None:
        return np.einsum("bii->bi", model.information).max(1)
    assert model.dispersion is not None
    return model.dispersion / model.bread[:, 0, 0]


def _relative_size(model: Equations, meat: Floats) -> Floats:
    """The largest of the variances over its entry of the bread, were both matrices diagonal."""
    return (np.einsum("bii->bi", meat) * np.einsum("bii->bi", model.bread) * model.used).max(1)


def _rows_meat(*args: Any) -> Floats:
    return independent(*args, 0, None, None)[0]  # type: ignore[call-arg]


def _rounding(model: Equations, meat: Floats, suspect: Flags, summed: bool) -> Floats:
    """The multiple of the bread below which a variance is zero. Sums of scores may cancel in every
    direction, and their rounding is then judged by the scores themselves."""
    size = _relative_size(model, meat)
    vanishes = suspect & (size < _VANISHING * (1 if model.dispersion is None else model.dispersion))
    if summed and vanishes.any():
        source, point = model.scores[:2]
        rows: Floats = source.run(_rows_meat, add, point._replace(active=vanishes))
        size = np.maximum(size, _relative_size(model, rows))
    return np.where(suspect, _ROUNDING * size, 0)


def _examine(
    model: Equations, meat: Meat, groupings: int, moments: Callable[[bytes, int | None], Any]
) -> Meat:
    source, point = model.scores[:2]
    in_memory, given = type(source) is Block, type(point.family) is GivenScores
    has_effects = model.absorbed is not None or getattr(source, "effects", None) is not None
    by_columns = has_effects or model.columns is not None or model.structural is not None
    used, undefined, suspects = model.used, meat.undefined, None
    if has_effects:  # which take the constant's place
        used = used & (np.arange(used.shape[1]) > 0)

    def mark(problem: int, directions: Floats) -> None:
        nonlocal undefined
        if len(directions):
            undefined = np.zeros_like(meat.matrix) if undefined is None else undefined
            undefined[problem] += directions.T @ directions

    common = used.shape[1] if len(point.indices) == 1 else int(point.indices[1]["offset"])
    for number, matrix in enumerate(meat.ways or [meat.matrix]):
        way = number if groupings else None
        suspect = suspect_meats(matrix, model.bread, model.dispersion, used, point.active, common)
        if by_columns and in_memory:
            _lone_columns(model, way, mark)
        elif model.structural is not None:
            suspect = point.active
        if suspect is None:
            continue
        suspects = suspect if suspects is None else suspects | suspect
        for problem in np.flatnonzero(suspect).tolist():
            own = used[problem], matrix[problem]
            if not given:
                found = moments(suspect.tobytes(), way)
                mark(problem, _lone_combinations(model, *own, found, problem))
            elif model.columns is None:
                units = np.inf if meat.n_clusters is None else meat.n_clusters[problem, number]
                scale = _classical_size(model)[problem]
                mark(problem, _scoreless_directions(own[1], own[0], units, scale))
    if suspects is None:
        return meat if undefined is None else meat._replace(undefined=undefined)
    rounding = _rounding(model, np.sum(meat.ways or [meat.matrix], 0), suspects, groupings > 0)
    return meat._replace(undefined=undefined, rounding=rounding)


def with_undefined(
    models: Sequence[Equations], meats: Sequence[Meat], groupings: int
) -> list[Meat]:
    """The meats of equations on the same columns, with what they leave undefined. The units are
    each of the first ``groupings`` of the clusters, or else the rows."""
    known: dict[tuple[bytes, int | None], Floats] = {}

    def moments(active: bytes, way: int | None) -> Floats:
        if (active, way) not in known:
            known[active, way] = _mark_moments(models[0], np.frombuffer(active, bool).copy(), way)
        return known[active, way]

    return [_examine(*each, groupings, moments) for each in zip(models, meats, strict=True)]


def without_columns(model: Equations, meat: Meat) -> Meat:
    """One problem's meat with what it leaves undefined, as far as that shows without the rows."""
    units = np.inf if meat.n_clusters is None else meat.n_clusters[0, 0]
    scale = _classical_size(model)[0]
    directions = _scoreless_directions(meat.matrix[0], model.used[0], units, scale)
    return meat._replace(undefined=(directions.T @ directions)[None] if len(directions) else None)
