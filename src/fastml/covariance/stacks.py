"""Least squares cluster by cluster: stacks of clusters of about one size, as dense arrays.

Rows are scaled by the roots of their weights and padded with zeros. The columns, absorbed effects
included, are made orthonormal over all the rows, so a cluster's block of the hat matrix is Q Q'.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._kernels.passes.working import working_rows
from .._kernels.tiles.codes import sort_by
from .._types import Array, Flags, Floats
from ..data.block import Block
from ..errors import InputError
from ..solvers.coordinates import Point
from ..solvers.effects.factors import AbsorbedFactor, sample_of
from ..solvers.effects.graph import Graph
from ..solvers.effects.projection import Projection

MOST_EFFECTS = 2000  # that become dense columns, which is as many as a model may have
MOST_VALUES = 2**27  # in one array: 1 GB
_STACK_VALUES = 2**21  # in a stack of several clusters
_SIZE_RATIO = 1.25  # between the clusters in a stack, which bounds the padding
# An eigenvalue of the products of unit columns is zero below this. Projections leave about 1e-13.
_DEPENDENT = 1e-10
_EVEN = 1e-12  # weights whose ratio is this close to one are equal


class Stack(NamedTuple):
    """Arrays by cluster, row and column.

    ``shared`` is the effects that span clusters, and ``own`` those nested in each. ``variances``
    are the inverse weights over their largest in the cluster. Those two are given only where
    weights differ within a cluster, and are asked for.
    """

    clusters: Array
    columns: Floats
    residuals: Floats
    shared: Floats
    own: Floats | None = None
    variances: Floats | None = None


class Effects(NamedTuple):
    """The absorbed factors that are ``nested`` in the clusters, and those that are ``free``."""

    nested: list[AbsorbedFactor]
    free: list[AbsorbedFactor]

    @property
    def width(self) -> int:
        return sum(each.size * (1 + len(each.slopes)) for each in self.free)


def split_effects(graph: Graph | None, clusters: Array) -> Effects:
    effects = Effects([], [])
    if graph is None:
        return effects
    for f in graph.active:
        basis, present = graph.bases[f], graph.counts[f] > 0
        codes = np.maximum(np.cumsum(present, dtype=np.int32) - 1, 0)[graph.factors[f].codes]
        factor = AbsorbedFactor(codes, graph.levels[f], basis.columns if basis else ())
        nested = graph.parents_in(f, clusters) is not None
        (effects.nested if nested else effects.free).append(factor)
    return effects


def require_room(values: float, what: str) -> None:
    if values > MOST_VALUES:
        raise InputError(
            f"CR2 and CR3 would need {values:,.0f} numbers for {what}, and the limit is "
            f"{MOST_VALUES:,}. Use CR1, or fewer columns."
        )


def _require_few(effects: int, which: str) -> None:
    if effects > MOST_EFFECTS:
        raise InputError(
            f"CR2 and CR3 allow {MOST_EFFECTS:,} absorbed effects {which}, and this model has "
            f"{effects:,}. Use CR1, or fastml.wild_bootstrap."
        )


def _dummies(factors: list[AbsorbedFactor], rows: Array, codes: list[Array]) -> Floats:
    """A row for each level and each of its slopes, where the ``rows`` have these ``codes``."""
    terms = [
        (own, each.size, 1 if by is None else by[rows])
        for each, own in zip(factors, codes, strict=True)
        for by in (None, *each.slopes)
    ]
    dummies, first = np.zeros((sum(size for _, size, _ in terms), len(rows))), 0
    for own, size, values in terms:
        dummies[first + own, np.arange(len(rows))] = values
        first += size
    return dummies


def _inverse_root(products: Floats, sizes: Floats) -> Floats:
    """T such that columns with these products, times T, are orthonormal or zero. ``sizes`` are
    their sums of squares before anything was projected out."""
    scale = np.where(sizes > 0, sizes, np.inf) ** -0.5
    values, vectors = np.linalg.eigh(products * scale[..., None] * scale[..., None, :])
    lengths = np.where(values > _DEPENDENT, values, np.inf) ** -0.5
    return vectors * scale[..., None] * lengths[..., None, :]


class _Rows(NamedTuple):
    """The rows of some clusters, and the places that they fill in a stack."""

    clusters: Array
    numbers: Array
    filled: Flags

    def stacked(self, values: Floats) -> Floats:
        """From an array with a row for each column."""
        out = np.zeros((*self.filled.shape, len(values)))
        out[self.filled] = values.T
        return out


class Clustered:
    """One problem's rows by cluster. ``places`` are the working columns that count."""

    def __init__(
        self, block: Block, point: Point, mass: float, places: Array, graph: Graph | None = None
    ) -> None:
        self.block, self.point, self.mass, self.places = block, point, mass, places
        codes, keys, self.copies, _ = block.clusters[0]
        self.effects = split_effects(graph, codes)
        _require_few(self.effects.width, "that are not nested in the clusters")
        self.order, self.starts = sort_by(np.ascontiguousarray(codes), len(keys[0]))
        self.width = block.rows.width + self.effects.width
        require_room(np.diff(self.starts).max(initial=0) * self.width, "the largest cluster")

    def _parts(self) -> Iterator[_Rows]:
        sizes = np.diff(self.starts)
        present = np.flatnonzero(sizes)
        classes = np.floor(np.log(sizes[present]) / np.log(_SIZE_RATIO))
        for size_class in np.unique(classes):
            alike = present[classes == size_class]
            longest = sizes[alike].max()
            width = self.width + (longest if self.effects.nested else 0)
            step = max(_STACK_VALUES // (longest * width), 1)
            for first in range(0, len(alike), step):
                clusters = alike[first : first + step]
                filled = np.arange(longest) < sizes[clusters, None]
                places = (self.starts[clusters, None] + np.arange(longest))[filled]
                yield _Rows(clusters, self.order[places], filled)

    def _read(self, rows: _Rows) -> tuple[Floats, Floats, Floats, Floats]:
        block = replace(self.block, order=rows.numbers, length=len(rows.numbers))
        return working_rows(block.rows, 0, block.length, self.point)

    def _free_dummies(self, rows: _Rows, weights: Floats) -> tuple[Floats, Floats]:
        """What the nested effects leave of the others, and those dummies' sums of squares."""
        numbers, (nested, free) = rows.numbers, self.effects
        dummies = _dummies(free, numbers, [each.codes[numbers] for each in free])
        sizes, live = np.einsum("ji,ji,i->j", dummies, dummies, weights), weights > 0
        if nested and len(dummies) and live.any():
            factors = []
            for each in nested:
                levels, codes = np.unique(each.codes[numbers], return_inverse=True)
                slopes = [by[numbers] for by in each.slopes]
                factors.append(AbsorbedFactor(codes.astype(np.int32), len(levels), slopes))
            graph = Graph(factors, sample_of(factors, live), 1)
            dummies = Projection(graph, np.ascontiguousarray(weights)).residuals(dummies)
        return dummies * np.sqrt(weights), sizes

    def _own_effects(self, rows: _Rows, weights: Floats) -> Floats:
        """An orthonormal basis of each cluster's nested effects."""
        cluster, factors, codes = np.nonzero(rows.filled)[0], [], []
        for each in self.effects.nested:
            cells, ranks = np.unique(
                cluster * each.size + each.codes[rows.numbers], return_inverse=True
            )
            codes.append(ranks - np.searchsorted(cells, cluster * each.size))
            factors.append(each._replace(size=int(codes[-1].max()) + 1))
        width = Effects([], factors).width
        _require_few(width, "in a cluster whose weights differ")
        require_room(width * len(cluster), "the largest cluster")
        own = rows.stacked(_dummies(factors, rows.numbers, codes) * np.sqrt(weights))
        return own @ _inverse_root(own.mT @ own, np.einsum("cij,cij->cj", own, own))

    def _free_basis(self) -> Floats:
        size = self.effects.width
        products, sizes = np.zeros((size, size)), np.zeros(size)
        if not size:
            return products
        for rows in self._parts():
            dummies, squares = self._free_dummies(rows, self._read(rows)[2])
            products += dummies @ dummies.T
            sizes += squares
        basis = _inverse_root(products, sizes)
        return basis[:, basis.any(0)]

    def stacks(self, with_variances: bool) -> Iterator[Stack]:
        """Clusters without rows are left out, and one that a bootstrap drew twice comes twice."""
        basis = self._free_basis()
        for rows in self._parts():
            columns, terms, weights, counts = self._read(rows)
            roots = np.sqrt(weights)
            stack = Stack(
                clusters=rows.clusters,
                columns=rows.stacked(columns[self.places] * roots / np.sqrt(self.mass)),
                residuals=rows.stacked(terms[1:2] * roots),
                shared=rows.stacked(basis.T @ self._free_dummies(rows, weights)[0]),
            )
            precision = rows.stacked((weights / np.maximum(counts, 1))[None])[..., 0]
            least = np.where(precision > 0, precision, np.inf).min(1, keepdims=True)
            if with_variances and (precision > least * (1 + _EVEN)).any():
                variances = np.divide(
                    least, precision, np.ones_like(precision), where=precision > 0
                )
                stack = stack._replace(own=self._own_effects(rows, weights), variances=variances)
            times = np.isfinite(least[:, 0]).astype(int)
            if self.copies is not None:
                times *= self.copies[0, rows.clusters].astype(int)
                share = np.maximum(times, 1)[:, None, None] ** -0.5
                stack = stack._replace(
                    columns=stack.columns * share, residuals=stack.residuals * share
                )
            if (times != 1).any():
                stack = Stack._make(a if a is None else np.repeat(a, times, 0) for a in stack)
            if len(stack.clusters):
                yield stack
