"""A fit's linear index on new rows, with its variance, computed in the working basis."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.factor import merge_faults
from .._kernels.passes.rowwise import project
from .._types import Floats
from ..data.block import Block, column
from ..data.faults import fault_error
from ..errors import CollinearityWarning, listing, warn
from ..solvers.space import STAND_IN
from .fit import Fit


class Index(NamedTuple):
    """``cross`` is its covariance with the extra parameter, and ``extra`` that one's variance."""

    value: Floats
    variance: Any = None
    cross: Any = 0.0
    extra: float = 0.0

    def se(self, slope: Any = 1.0, extra_slope: Any = 0.0) -> Floats:
        """Of a function with these derivatives in the index and in the extra parameter."""
        with np.errstate(invalid="ignore", over="ignore"):
            if not np.any(extra_slope):
                return np.abs(slope) * np.sqrt(self.variance)
            mixed = 2 * slope * self.cross + extra_slope * self.extra
            return np.sqrt(slope**2 * self.variance + extra_slope * mixed)


def along(
    fit: Fit, block: Block, coefs: Sequence[Floats], matrices: Sequence[Floats] = ()
) -> Floats:
    """Per row, z'c for each tile coefficient vector c, then u'Au for each working matrix A."""
    space = fit._solution.space
    m = space.theta.shape[1]
    terms = block.terms
    if block.rows.width < m:  # an instrument's slot, which has no part in the index
        block = Block(
            [*terms, [np.broadcast_to(0.0, (block.length, m - block.rows.width))]],
            block.fields,
            block.length,
            drop=True,
        )
    out = np.empty((len(coefs) + len(matrices), block.length))
    forms = np.array([np.triu(a) + np.triu(a, 1) for a in matrices]).reshape(-1, m, m)
    vectors = np.array(coefs).reshape(-1, m)
    fault = block.run(project, merge_faults, space.basis, vectors, space.whitener, forms, out)
    if fault[0, 0]:
        raise fault_error(fault[0], fit._spec.layout)
    return out


def _dependences(fit: Fit) -> list[Floats]:
    """For each dropped column, the combination of tile columns that was zero in the fit."""
    solution, space = fit._solution, fit._solution.space
    if solution.triangle is None or fit._spec.layout.absorbed:
        return []
    triangle, whitener = (
        solution.triangle[0] / solution.triangle[0, 0, 0],
        space.whitener[0, :, :-1],
    )
    slots = np.arange(len(triangle))[fit._spec.slots]
    found = []
    for j in slots[~space.kept[0, slots]]:
        own = np.eye(len(triangle))[j]
        own[0] += 0 if space.used[0, 0] else space.basis[0, 1, j]
        found.append(own - whitener @ ((triangle @ whitener).T @ (triangle @ own)))
    return found


def _breaks(fit: Fit, combination: Floats, values: Floats) -> Any:
    rounding = 1e-13 * np.abs(combination[:-1] * fit._solution.space.basis[0, 1, :-1]).sum()
    return np.abs(values) > 1e-8 + rounding


def index_of(fit: Fit, block: Block, variance: bool) -> Index:
    """NaN where a row is incomplete, or lies where the fitted rows said nothing."""
    solution, space, covariance = fit._solution, fit._solution.space, fit._covariance
    whitener, matrix = space.whitener[0, :, :-1], covariance.matrix
    scale, origin = space.basis[0, :, -1]
    stand_in = int(space.measures[0, STAND_IN])
    checks = _dependences(fit) + [space.null[0]] * bool(stand_in)
    coefs = [whitener @ solution.theta[0, :-1], *checks]
    matrices = []
    if variance:
        coefs += [whitener @ matrix[:-1, -1]] * bool(fit._spec.family.extra)
        matrices = (
            [matrix]
            if covariance.pinned is None
            else [covariance.pinned, np.eye(len(matrix)), matrix]
        )
    out = along(fit, block, coefs, matrices)
    value, spread = out[0], out[-1]
    cross = out[len(coefs) - 1] if variance and fit._spec.family.extra else 0.0
    if stand_in:
        # Where the columns that made up the constant do not, the one it stood in for counts too.
        excess = out[len(checks)]
        broken = _breaks(fit, checks.pop(), excess)
        if broken.any():
            excess, row = np.where(broken, excess, 0), space.mapping[0, stand_in]
            value += excess * solution.table[0, 0, stand_in] / solution.table[0, 2, stand_in]
            if variance:
                mixed = along(fit, block, [whitener @ (matrix @ row)[:-1]])[0]
                spread += excess * (2 * mixed + excess * (row @ matrix @ row))
                cross += excess * (row @ matrix[:, -1])
    for check, values in zip(checks, out[1:], strict=False):
        broken = _breaks(fit, check, values)
        if broken.any():
            value[broken] = np.nan
            warn(
                f"Row {broken.argmax()} breaks the dependence for which {listing(fit.collinear)} "
                "was dropped. The fit says nothing of such rows, so they are NaN.",
                CollinearityWarning,
            )
    if origin or scale != 1:
        value += origin
        value /= scale
    if "offset" in block.fields:
        value += column(block, "offset")
    if not variance:
        return Index(value)
    if covariance.pinned is not None:
        spread[out[-3] > 1e-12 * out[-2]] = np.nan
    return Index(value, spread / scale / scale, cross / scale, matrix[-1, -1])
