"""Sums of scores by cluster, and the sums of their squares."""

from dataclasses import replace
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._kernels.linalg.congruence import between
from .._kernels.passes.sandwich import (
    cluster_runs,
    cluster_sums,
    independent,
    meat_of_sums,
    narrow_sums,
)
from .._kernels.tiles.codes import sort_by
from .._types import Array, Floats
from ..data.block import Block, Source
from ..data.ids import Codes, Grouping, cross, encode_array, require_distinct
from ..errors import InputError
from ..solvers.coordinates import Point

# A table of sums is quicker than a sorted index until it has this many entries for each row, and
# always if it has fewer entries than the second number.
_ENTRIES_A_ROW, _SMALL_TABLE = 4, 2**20
# It also needs clusters of this many rows on average, unless they are fewer than the second number.
_ROWS_A_CLUSTER, _FEW_CLUSTERS = 8, 2**14
# Each task fills a table of its own, which the first number of rows for each cluster repays. Two
# tasks are worth a larger share of their time, down to the second number.
_TASK_ROWS, _LEAST_TASK_ROWS = 32, 4


class Sums(NamedTuple):
    """A row of summed scores for each cluster that has rows, with its keys."""

    table: Floats
    keys: tuple[Array, ...]


def _add(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return np.add(first[0], second[0], out=first[0]), first[1] + second[1]


def _is_plain(point: Point) -> bool:
    """Whether the parameters are the coefficients of all the tile's columns, in order."""
    return len(point.indices) == 1 and point.theta.shape[1] == point.whitener.shape[1]


def sums_of(block: Block, point: Point, grouping: Grouping) -> Sums:
    """For one problem, in the basis that ``table_whitener`` takes to the working one."""
    size = max(grouping.size, 1)
    edges = block.edges(min(_TASK_ROWS * size, max(block.length // 2 + 1, _LEAST_TASK_ROWS * size)))
    in_place = block.order is None and block.bounds is None and not block.rows.compact
    if in_place and _is_plain(point):
        codes = np.ascontiguousarray(grouping.codes, np.int32)
        table, present = block.run_on(edges, narrow_sums, _add, point, codes, size)
    else:
        grouped = block.with_fields(group=grouping.codes)
        table, present = grouped.run_on(edges, cluster_sums, _add, point, size)
    if present.all():
        return Sums(table, grouping.keys)
    return Sums(table[present], tuple(keys[present[: len(keys)]] for keys in grouping.keys))


def tile_columns(index: Array) -> list[int]:
    """The tile's columns that one index's parameters multiply."""
    return [0] * index["constant"] + [*range(index["first"], index["last"])]


def table_whitener(point: Point) -> Floats:
    if _is_plain(point) and not point.ill_conditioned[0]:
        return point.whitener[0]
    whitener = np.eye(point.theta.shape[1])
    if point.ill_conditioned[0]:
        return whitener
    for index in point.indices:
        columns = tile_columns(index)
        own = slice(index["offset"], index["offset"] + len(columns))
        whitener[own, own] = point.whitener[0][np.ix_(columns, columns)]
    return whitener


def _joined(first: Array, second: Array) -> Array:
    if not len(first) or not len(second):
        return first if len(first) else second
    if len({isinstance(keys[0], str) for keys in (first, second)}) > 1:
        raise InputError("The schema changed: the cluster ids are text in only some chunks.")
    exact = first.dtype == second.dtype or first.dtype.kind in "OUM"
    return np.concatenate([first, second], dtype=None if exact else object)


def merge_sums(first: Sums, second: Sums) -> Sums:
    ways = [encode_array(_joined(a, b)) for a, b in zip(first.keys, second.keys, strict=True)]
    codes, keys = cross(ways)[:2]
    width = min(first.table.shape[1], second.table.shape[1])  # they may be padded differently
    table = np.zeros((len(keys[0]), width))
    table[codes[: len(first.table)]] = first.table[:, :width]
    table[codes[len(first.table) :]] += second.table[:, :width]
    return Sums(table, keys)


def require_distinct_keys(keys: Array, name: str) -> None:
    """Ids that look alike may come in different chunks, which each pass the check alone."""
    require_distinct(Codes(np.arange(len(keys)), keys), name)


def table_squares(table: Floats, point: Point) -> Floats:
    """The sum of the squares of a table's rows, in the working basis, as a batch of one."""
    squares = meat_of_sums(table, point.theta.shape[1])
    return between(np.ascontiguousarray(table_whitener(point).T)[None], squares[None])


def squares_of(sums: Sums, point: Point) -> tuple[Floats, Floats]:
    return table_squares(sums.table, point), np.array([float(len(sums.table))])


def _sorted(block: Block, grouping: Grouping) -> tuple[Block, list[int]]:
    """The block with each problem's rows in order of cluster, and edges that split no cluster."""
    codes, edges = grouping.codes, [0, block.length]
    if block.bounds is not None:
        rows, bounds = np.arange(block.bounds[0], block.bounds[-1]), block.bounds - block.bounds[0]
        rows = rows if block.order is None else block.order[rows]
        problem = np.repeat(np.arange(block.problems), np.diff(bounds))
        block = replace(block, order=rows[np.lexsort((codes[rows], problem))], bounds=bounds)
    elif codes.ndim == 2:
        order = np.argsort(codes, axis=1, kind="stable").ravel()
        block = replace(block, order=order, bounds=np.arange(block.problems + 1) * block.length)
    else:
        order, starts = sort_by(codes, grouping.size)
        block = replace(block, order=order, length=len(order))
        edges = starts[np.searchsorted(starts, block.edges())].tolist()
    return block.with_fields(group=codes), edges


def cluster_squares(block: Block, point: Point, grouping: Grouping) -> tuple[Floats, Floats]:
    """Per problem, the sum of S_g S_g' and the number of clusters."""
    single = block.is_single and grouping.codes.ndim == 1
    entries = grouping.size * point.theta.shape[1]
    few = grouping.size <= max(block.length // _ROWS_A_CLUSTER, _FEW_CLUSTERS)
    small = few and entries <= max(_ENTRIES_A_ROW * block.length, _SMALL_TABLE)
    if single and small and grouping.copies is None:
        return squares_of(sums_of(block, point, grouping), point)
    block, edges = _sorted(block, grouping)
    return block.run_on(edges, cluster_runs, _add, point, grouping.copies)


def _plain_squares(rows: Any, low: int, high: int, point: Point) -> Floats:
    return independent(rows, low, high, point, 0, None, None)[0]


def row_squares(source: Source, point: Point) -> Floats:
    """Per problem, the sum of s s' over the rows."""
    return source.run(_plain_squares, add, point)
