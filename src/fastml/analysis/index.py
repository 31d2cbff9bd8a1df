"""A fit's indices on new rows, with their covariances, computed in the working basis."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.rowwise import column_sums, project
from .._kernels.tiles.records import merge_faults
from .._types import Flags, Floats
from ..covariance.base import IN_RANGE
from ..data.block import Block, offset_of
from ..data.faults import require_no_fault
from ..errors import CollinearityWarning, InputError, listing, warn
from ..solvers.space import mean_square_triangle, residual_combinations
from .record import Record, Spec, dropped_names

INDEX_ROLES = ("offset", "exposure")  # the row options that are part of the first index

# A row breaks a dependence among the scaled columns if it misses it by more than the first of
# these, plus the second times the columns' shifts.
_MISS = 1e-8
_SHIFT_ROUNDING = 1e-13
# None of n rows misses by more than the root of n times their root mean square. That multiple is
# kept within these bounds.
_FEWEST_MISSES, _MOST_MISSES = 10, 1000
# A sum of columns has a part along a dependence if that is more than this share of its size. The
# second is for absorbed effects, whose projection is iterative.
_ALONG, _ALONG_ABSORBED = 1e-7, 1e-5
_RELATION_ROUNDING = 1e-11  # of the largest entry in a relation among the columns


class Indices(NamedTuple):
    """``value`` has a row for each index. ``covariance[a][b]`` has a value for each row of the
    data, or one for them all."""

    value: Floats
    covariance: Any = None

    def se(self, *slopes: Any) -> Floats:
        """Of a function with these derivatives in the first few indices."""
        terms = [(a, slope) for a, slope in enumerate(slopes[: len(self.value)]) if np.any(slope)]
        with np.errstate(invalid="ignore", over="ignore"):
            if len(terms) <= 1:
                a, slope = terms[0] if terms else (0, slopes[0])
                return np.abs(slope) * np.sqrt(self.covariance[a][a])
            variance: Any = sum(g * h * self.covariance[a][b] for a, g in terms for b, h in terms)
            return np.sqrt(variance)


def require_width(record: Record, width: int) -> None:
    """The kernels trust that rows have the fit's columns, and a saved fit may have been edited."""
    if width + 2 != record.basis.scale.shape[1]:  # with the constant and the response
        raise InputError("The fit's formula does not give its columns, so its file is damaged.")


def along(
    record: Record,
    spec: Spec,
    block: Block,
    coefs: Sequence[Floats],
    matrices: Sequence[Floats] = (),
) -> Floats:
    """Per row, z'c for each vector c over the tile's columns z, then u'Au for each symmetric
    matrix A over the working columns u."""
    assert record.columns is not None
    whitener, k = record.columns.whitener, block.rows.width - 1
    require_width(record, k - 1)
    out = np.empty((len(coefs) + len(matrices), block.length))
    forms = np.array([np.triu(a) + np.triu(a, 1) for a in matrices]).reshape(-1, k, k)
    vectors = np.array(coefs).reshape(-1, k)
    fault = block.run(project, merge_faults, record.basis, vectors, whitener, forms, out)
    require_no_fault(fault, spec.layout)
    return out


def fitted_miss(record: Record, number: int, combinations: Floats) -> Any:
    """How far the fitted rows may themselves be from each dependence among an index's columns. It
    is next to nothing, unless that holds only up to their rounding, as with float32 shares."""
    assert record.columns is not None
    span = record.columns.spans[number]
    if span is None or span.triangle is None or not combinations.size:
        return np.zeros(combinations.shape[:-1])
    typical = np.linalg.norm(combinations @ mean_square_triangle(span.triangle)[0].T, axis=-1)
    return typical * np.clip(np.sqrt(record.tally["nobs"][0]), _FEWEST_MISSES, _MOST_MISSES)


class _Index:
    """One index of a fit, as linear maps of the tile's columns."""

    def __init__(self, record: Record, spec: Spec, number: int) -> None:
        assert record.columns is not None
        self.record, self.spec, self.columns, self.number = record, spec, record.columns, number
        self.placed, self.span = spec.parameters.indices[number], record.columns.spans[number]
        self.scale = record.basis.response_scale[0] if self.placed.index.units == "response" else 1
        self.origin = self.columns.origin[0, self.placed.parameters.start]
        self.replaced = int(self.span.measures["replaced"][0]) if self.span else 0

    def spread(self, values: Floats) -> Floats:
        """This index's part of some vectors over theta, placed by the working columns."""
        own = self.placed.parameters
        out = np.zeros((self.columns.whitener.shape[1], *values.shape[1:]))
        out[self.placed.tile_columns] = (values[own].T * self.columns.used[0, own]).T
        return out

    def tile_coefficients(self, theta: Floats) -> Floats:
        return self.columns.whitener[0] @ self.spread(theta)

    def dependences(self) -> list[Floats]:
        """For each dropped column, the combination of tile columns that was zero in the fit, or
        that absorbed effects or strata could make up."""
        if self.span is None:
            return []
        if self.span.triangle is None:
            return self._columns_alone(~self.record.kept[0]) if self.columns.within_strata else []
        usable = self.spread(np.ones(self.columns.used.shape[1]))
        usable[0] = self.span.measures["has_constant"][0]
        dropped = [j for j in self.placed.columns if not usable[j] and j != self.replaced]
        if not dropped:
            return []
        triangle = mean_square_triangle(self.span.triangle)[0]
        whitener = self.columns.whitener[0] * usable
        own = np.equal.outer(np.arange(len(triangle)), dropped).astype(float)
        if not usable[0]:  # with no constant, the column itself is meant, and not its shifted copy
            own[0] += self.record.basis.shift[0, dropped]
        return list(residual_combinations(triangle, whitener, own))

    def _columns_alone(self, marked: Flags) -> list[Floats]:
        """The combinations that are these parameters' columns, in a model with no intercept."""
        columns = np.flatnonzero(marked) + 1
        own = np.equal.outer(columns, np.arange(self.columns.whitener.shape[1])).astype(float)
        own[:, 0] = self.record.basis.shift[0, columns]
        return list(own)

    def checks(self) -> list[Floats]:
        """The combinations that must be zero in a row, if the fit is to say anything of it."""
        if self.spec.layout.absorbed:
            return []
        if not self.columns.within_strata:
            return self.dependences()
        # The fitted rows share no dependence, but a coefficient may be infinite.
        separated = self.record.separated
        return [] if separated is None else self._columns_alone(separated[0])

    def breaks(self, combination: Floats, values: Floats, slack: float = 0) -> Any:
        shifts = np.abs(combination * self.record.basis.shift[0, :-1]).sum()
        return np.abs(values) > slack + _MISS + _SHIFT_ROUNDING * shifts

    def excess(self, block: Block) -> Floats | None:
        """Where the columns that made up the constant do not, how much more there is of the one
        that it replaced, in that column's own units. None if there is no such row."""
        if not self.replaced or self.span is None:
            return None
        relation = self.span.relation[0]
        [values] = along(self.record, self.spec, block, [relation])
        broken = self.breaks(relation, values)
        return values * broken / self.record.basis.scale[0, self.replaced] if broken.any() else None

    @property
    def replaced_name(self) -> int:
        """The position among the names of the column that the constant replaced."""
        place = self.placed.parameters.start + self.placed.tile_columns.index(self.replaced)
        named = np.arange(self.spec.parameters.size)[self.spec.parameters.named]
        return named.tolist().index(place)

    def times(self, block: Block, vector: Floats) -> Any:
        """Per row, the index's gradient in theta times a vector, leaving out any excess."""
        if not self.placed.columns:
            return vector[self.placed.parameters.start] / self.scale
        return (
            along(self.record, self.spec, block, [self.tile_coefficients(vector)])[0] / self.scale
        )

    @property
    def has_constant_column(self) -> bool:
        """Whether the constant replaced a column that had one value, and no sum of several."""
        return bool(self.replaced and self.span and np.count_nonzero(self.span.relation) == 1)

    def coefficients(self) -> Floats:
        """Those of the tile's columns that give the index, with a constant column's excess."""
        coefficients = self.tile_coefficients(self.record.theta[0])
        coefficients[0] += self.origin
        coefficients /= self.scale
        if self.has_constant_column and self.span is not None:
            size = self.record.params[0, self.replaced_name]
            coefficients += self.span.relation[0] * size / self.record.basis.scale[0, self.replaced]
        return coefficients

    def values(self, block: Block, checked: bool) -> Any:
        if self.span is None:
            return (self.record.theta[0, self.placed.parameters.start] + self.origin) / self.scale
        checks = self.checks() if checked else []
        value, *misses = along(self.record, self.spec, block, [self.coefficients(), *checks])
        if not checks:
            return value
        slack = fitted_miss(self.record, self.number, np.array(checks))
        broken = np.any(list(map(self.breaks, checks, misses, slack, strict=True)), 0)
        if broken.any():
            value[broken] = np.nan
        if broken.any() and (gone := dropped_names(self.record, self.spec)):
            warn(
                f"Row {broken.argmax()} breaks the dependence for which {listing(gone)} was "
                "dropped. The fit says nothing of such rows, so they are NaN.",
                CollinearityWarning,
            )
        return value


def _indices(record: Record, spec: Spec) -> list[_Index]:
    return [_Index(record, spec, number) for number in range(len(spec.parameters.indices))]


class LinearMap(NamedTuple):
    """One index as a linear function of the tile's columns.

    ``slopes`` are the columns' coefficients in their own units, and ``scale`` takes those units to
    the basis. ``matrix`` takes a row in the basis to the index's gradient in theta.
    """

    slopes: Floats
    scale: Floats
    matrix: Floats
    dependences: Floats
    tolerance: Floats  # for each dependence

    def gradient(self, sums: Floats) -> Floats:
        return sums @ self.matrix

    def is_unidentified(self, sums: Floats, size: Floats) -> Any:
        """Whether sums of rows, of about this size, have a part along a dropped column."""
        limit = np.outer(size, self.tolerance)
        return (np.abs(sums @ self.dependences.T) > limit).any(1)


def linear_maps(record: Record, spec: Spec) -> list[LinearMap]:
    maps, scale = [], record.basis.scale[0, :-1]
    for index in _indices(record, spec):
        matrix, own = np.zeros((len(scale), record.theta.shape[1])), index.placed.parameters
        whitener = index.columns.whitener[0][:, index.placed.tile_columns]
        matrix[:, own] = whitener * (index.columns.used[0, own] / index.scale)
        slopes = matrix @ record.theta[0]
        if index.replaced and index.span is not None:  # see excess
            relation = index.span.relation[0]
            relation = relation * (np.abs(relation) > _RELATION_ROUNDING * np.abs(relation).max())
            relation /= scale[index.replaced]
            slopes += relation * record.params[0, index.replaced_name]
            matrix += np.outer(relation, record.jacobian[0, index.replaced_name])
        dependences = np.reshape(index.dependences(), (-1, len(scale)))
        share = _ALONG_ABSORBED if spec.layout.absorbed else _ALONG
        tolerance = share * np.abs(dependences).max(1, initial=0)
        tolerance = np.maximum(tolerance, fitted_miss(record, index.number, dependences))
        maps.append(LinearMap(slopes * scale, scale, matrix, dependences, tolerance))
    return maps


def plain_coefficients(record: Record, spec: Spec) -> Floats | None:
    """A row for each index, which times a row of the tile gives its value. None if rows must also
    be checked against a dependence among the fitted columns."""
    indices = _indices(record, spec)
    if any(
        each.dependences() or each.checks() or (each.replaced and not each.has_constant_column)
        for each in indices
    ):
        return None
    return np.array([index.coefficients() for index in indices])


def constant_columns(record: Record, spec: Spec) -> list[int]:
    """The positions of regressors that had one value, and so stood for the constant."""
    return [index.replaced - 1 for index in _indices(record, spec) if index.has_constant_column]


def _cross_form(block: Block, first: _Index, second: _Index, matrix: Floats) -> Any:
    """Per row, g'Ah for the two indices' gradients g and h in theta, leaving out any excess."""
    for one, other in (first, second), (second, first):
        if not other.placed.columns and (one.placed.columns or one is second):
            return one.times(block, matrix[:, other.placed.parameters.start]) / other.scale
    form = first.spread(second.spread(matrix).T)
    [values] = along(first.record, first.spec, block, [], [(form + form.T) / 2])
    return values / first.scale / second.scale


def indices_of(
    record: Record, spec: Spec, block: Block, covariance: bool = False, checked: bool = True
) -> Indices:
    """NaN where a row is incomplete or, if ``checked``, lies where the fitted rows said nothing."""
    indices = _indices(record, spec)
    values, excesses = [each.values(block, checked) for each in indices], {}
    for a, index in enumerate(indices):
        if index.has_constant_column and not covariance:
            continue
        if (excess := index.excess(block)) is not None:
            if not index.has_constant_column:
                values[a] = values[a] + excess * record.params[0, index.replaced_name]
            excesses[a] = excess, record.jacobian[0, index.replaced_name]
    if "offset" in block.fields or "exposure" in block.fields:
        values[0] += offset_of(block)
    value = values[0][None] if len(values) == 1 else np.array(np.broadcast_arrays(*values))
    if not covariance:
        return Indices(value)

    def form(a: int, b: int, matrix: Floats) -> Any:
        total = _cross_form(block, indices[a], indices[b], matrix)
        for one, other in (a, b), (b, a):
            if one in excesses:
                excess, row = excesses[one]
                total = total + excess * indices[other].times(block, matrix @ row)
        if a in excesses and b in excesses:
            (excess, row), (more, other_row) = excesses[a], excesses[b]
            total = total + excess * more * (row @ matrix @ other_row)
        return total

    found = record.covariance
    table: list[list[Any]] = [[None] * len(indices) for _ in indices]
    for a, b in combinations_with_replacement(range(len(indices)), 2):
        table[a][b] = table[b][a] = form(a, b, found.matrix[0])
    if found.undefined is not None:
        identity = np.eye(record.theta.shape[1])
        for a in range(len(indices)):
            unknown = form(a, a, found.undefined[0]) > IN_RANGE * form(a, a, identity)
            table[a][a] = np.where(unknown, np.nan, table[a][a])
    return Indices(value, table)


def summed_gradient(record: Record, spec: Spec, block: Block, slopes: Floats) -> Floats:
    """The gradients in theta of some sums over the rows, with a row for each sum.

    ``slopes[a, c, i]`` is the derivative of sum c's term for row i in index a.
    """
    assert record.columns is not None
    gradient = np.zeros((slopes.shape[1], record.theta.shape[1]))
    for index, own in zip(_indices(record, spec), slopes, strict=True):
        sums = block.run(column_sums, add, record.basis, np.ascontiguousarray(own))
        working = sums @ record.columns.whitener[0][:, index.placed.tile_columns] / index.scale
        where = index.placed.parameters
        gradient[:, where] += working * record.columns.used[0, where]
        if (excess := index.excess(block)) is not None:
            share = np.nansum(own * excess, 1)
            gradient += np.outer(share, record.jacobian[0, index.replaced_name])
    return gradient
