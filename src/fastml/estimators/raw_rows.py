"""The passes on plain arrays in the caller's own basis, for the C interface."""

import numpy as np

from .._kernels.families.family import Family as Kernel
from .._kernels.linalg.triangle import stack
from .._kernels.passes import rowwise
from .._kernels.tiles.scaling import plain_basis
from .._types import Floats
from ..covariance.sums import row_squares
from ..data.block import Block
from ..errors import InputError
from ..families import glm
from ..families.censored import DURATIONS, TOBIT
from ..families.family import LEAST_SQUARES
from ..families.layout import index_table
from ..solvers.coordinates import Point, plain_point
from ..solvers.first_pass import FirstPass, first_pass_in, first_pass_of_block, in_basis
from ..solvers.objective import Evaluation, evaluate_at

_GLMS = glm.LOGIT, glm.PROBIT, glm.CLOGLOG, glm.POISSON, glm.NEGBIN, glm.GAMMA
_DISTS = "exponential", "weibull", "lognormal", "loglogistic"
# In the order of fastml_family in capi.pxd.
KERNELS = [family.kernel for family in (*_GLMS, TOBIT, *map(DURATIONS.__getitem__, _DISTS))]


def block_of(x: Floats, **fields: Floats | None) -> Block:
    """The caller decides on threads, so the passes use one."""
    given = {name: values for name, values in fields.items() if values is not None}
    return Block([[x]], given, len(x), threads=1, progress=False)


def _checked(first: FirstPass) -> FirstPass:
    if first.fault["reason"][0]:
        raise InputError("A row has a value that the model rules out.")
    return first


def plain_triangle(first: FirstPass) -> Floats:
    """A matrix whose product with itself is that of the weighted [1, X, y] as the user has it."""
    return in_basis(first, plain_basis(first.triangle.shape[1])).triangle[0]


def updated_triangle(triangle: Floats, x: Floats, y: Floats, weights: Floats | None) -> Floats:
    block = block_of(x, response=y, weights=weights)
    rows = plain_triangle(_checked(first_pass_of_block(LEAST_SQUARES.kernel, block)))[:, 1:]
    return stack(np.triu(triangle)[None], np.ascontiguousarray(rows)[None], False)[0]


def _check_rows(block: Block, kernel: Kernel) -> None:
    """The regressors are checked apart, so that the first pass has only two columns."""
    finite = np.isfinite(np.asarray(block.terms[0][0])).all()
    outcomes = Block([], block.fields, block.length, threads=1)
    if not finite or first_pass_in(plain_basis(2), kernel, outcomes).fault["reason"][0]:
        raise InputError("A row has a value that the model rules out.")


def _point(block: Block, kernel: Kernel, params: Floats) -> Point:
    width = block.rows.width
    columns = [range(1, width - 1), *[range(0)] * (kernel.indices - 1)]
    return plain_point(kernel, index_table(columns, constant=False), width, params[None])


def derivatives(block: Block, kernel: Kernel, params: Floats) -> Evaluation:
    _check_rows(block, kernel)
    return evaluate_at(block, _point(block, kernel, params))


def row_scores(block: Block, kernel: Kernel, params: Floats) -> Floats:
    return rowwise.row_scores(block.rows, 0, block.length, _point(block, kernel, params))


def meat(x: Floats, factor: Floats) -> Floats:
    """The scores of least squares at zero are x times the response."""
    block, kernel = block_of(x, response=factor), LEAST_SQUARES.kernel
    _check_rows(block, kernel)
    return row_squares(block, _point(block, kernel, np.zeros(x.shape[1])))[0]
