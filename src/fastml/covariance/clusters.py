"""The clustered covariance, from sums of scores by cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.sandwich import cluster_runs, cluster_sums, meat_of_sums
from .._kernels.tiles.codes import sort_by
from .._types import Array, Floats
from ..data.block import Block, block_edges
from ..data.ids import Grouping, cross, encode_array
from ..errors import InputError
from ..solvers.coordinates import Point
from .base import Equations, Meat, Sandwich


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
    whitener = np.eye(point.theta.shape[1])
    if point.ill_conditioned[0]:
        return whitener
    for index in point.indices:
        columns = [0] * index["constant"] + [*range(index["first"], index["last"])]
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


def _inclusion_exclusion(terms: Sequence[tuple[Floats, Floats]], ways: Sequence[int]) -> Meat:
    """Each term crosses ``ways`` variables, and has its own G / (G - 1)."""
    signed = [(-1) ** (count + 1) * meat for (meat, _), count in zip(terms, ways, strict=True)]
    factors = [(groups / np.maximum(groups - 1, 1))[:, None, None] for _, groups in terms]
    return Meat(
        matrix=np.sum([meat * factor for meat, factor in zip(signed, factors, strict=True)], 0),
        uncorrected=np.sum(signed, 0),
        n_clusters=np.stack([groups for _, groups in terms[: ways.count(1)]], 1),
    )


@dataclass(frozen=True, init=False, eq=False)
class Cluster(Sandwich):
    """Errors that may be correlated within groups, along one grouping or several.

    Parameters
    ----------
    *ids
        For each grouping, a column name or an array with a label for each row.

    Examples
    --------
    >>> fit = fm.ols("lwage ~ educ", wages, vcov=fm.Cluster("tenure"))
    >>> fit.vcov_type
    'cluster (tenure)'
    """

    ids: tuple[Any, ...]

    def __init__(self, *ids: Any) -> None:
        if not 1 <= len(ids) <= 4:
            raise InputError(f"Cluster takes one to four groupings, not {len(ids)}.")
        object.__setattr__(self, "ids", ids)

    @property
    def label(self) -> str:  # type: ignore[override]
        names = [name for name in self.without_rows().ids if name]
        ways = ", ".join(names) if len(names) == len(self.ids) else f"{len(self.ids)}-way"
        return f"cluster ({ways})"

    @property
    def clusters(self) -> Sequence[Any]:
        return self.ids

    def without_rows(self) -> "Cluster":
        names = (ids if isinstance(ids, str) else getattr(ids, "name", None) for ids in self.ids)
        return Cluster(*(name if isinstance(name, str) else None for name in names))

    def summarize(self, block: Block, point: Point, model: Equations) -> list[Sums]:
        return [sums_of(block, point, each) for each in block.clusters]

    def merge(self, first: list[Sums], second: list[Sums]) -> list[Sums]:
        return list(map(merge_sums, first, second))

    def meat_of(self, summary: list[Sums], point: Point) -> Meat:
        terms = [squares_of(each, point) for each in summary]
        return _inclusion_exclusion(terms, [len(each.keys) for each in summary])

    def meat_in_memory(self, block: Block, point: Point, model: Equations) -> Meat:
        terms = [cluster_squares(block, point, each) for each in block.clusters]
        return _inclusion_exclusion(terms, [len(each.keys) for each in block.clusters])

    def small_sample_factor(self, model: Equations) -> Any:
        if model.dispersion is None:
            return 1.0
        return (model.tally["nobs"] - 1) / np.maximum(model.df_clustered, 1)

    def degrees_of_freedom(self, model: Equations, meat: Meat) -> Floats:
        assert meat.n_clusters is not None
        return meat.n_clusters.min(1) - 1
