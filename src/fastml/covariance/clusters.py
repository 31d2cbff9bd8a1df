"""Sums of scores by cluster, and their meat."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._kernels.passes.sandwich import cluster_runs, cluster_sums, meat_of_sums
from .._kernels.tiles.codes import sort_by
from .._types import Array, Floats
from ..data.block import Block, block_edges
from ..data.ids import Grouping, cross, encode_array
from ..errors import InputError
from ..solvers.space import Point


class Sums(NamedTuple):
    """A row of summed scores for each cluster that has rows, with its keys."""

    table: Floats
    keys: tuple[Array, ...]


def _add(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return np.add(first[0], second[0], out=first[0]), first[1] + second[1]


def sums_of(block: Block, point: Point, grouping: Grouping) -> Sums:
    """For one problem, in the basis that ``table_whitener`` takes to the working one."""
    size = max(grouping.size, 1)
    edges = block_edges(block.length, block.rows.width, 32 * size)
    grouped = block.with_fields(group=grouping.codes)
    table, present = grouped.run_on(edges, cluster_sums, _add, point, size)
    if present.all():
        return Sums(table, grouping.keys)
    return Sums(table[present], tuple(keys[present[: len(keys)]] for keys in grouping.keys))


def table_whitener(point: Point) -> Floats:
    return np.eye(point.theta.shape[1]) if point.delicate[0] else point.whitener[0]


def _joined(first: Array, second: Array) -> Array:
    if not len(first) or not len(second):
        return first if len(first) else second
    if len({isinstance(keys[0], str) for keys in (first, second)}) > 1:
        raise InputError("The schema changed: the cluster ids are text in only some chunks.")
    exact = first.dtype == second.dtype or first.dtype.kind in "OUM"
    return np.concatenate([first, second], dtype=None if exact else object)


def merge_sums(first: Sums, second: Sums) -> Sums:
    ways = [encode_array(_joined(a, b)) for a, b in zip(first.keys, second.keys, strict=True)]
    codes, keys, _ = cross(ways)
    table = np.zeros((len(keys[0]), first.table.shape[1]))
    table[codes[: len(first.table)]] = first.table
    table[codes[len(first.table) :]] += second.table
    return Sums(table, keys)


def squares_of(sums: Sums, point: Point) -> tuple[Floats, Floats]:
    meat = meat_of_sums(sums.table, table_whitener(point))
    return meat[None], np.array([float(len(sums.table))])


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
        edges = starts[np.searchsorted(starts, block_edges(len(order), block.rows.width))].tolist()
    return block.with_fields(group=codes), edges


def cluster_squares(block: Block, point: Point, grouping: Grouping) -> tuple[Floats, Floats]:
    """Per problem, the sum of S_g S_g' and the number of clusters."""
    single = block.problems == 1 and block.bounds is None and grouping.codes.ndim == 1
    # A table of sums is quicker than a sorted index, until it rivals the data in size.
    if single and grouping.copies is None and grouping.size <= max(block.length // 8, 2**14):
        return squares_of(sums_of(block, point, grouping), point)
    block, edges = _sorted(block, grouping)
    return block.run_on(edges, cluster_runs, _add, point, grouping.copies)
