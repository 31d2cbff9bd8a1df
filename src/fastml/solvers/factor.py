"""The first pass of every fit: a triangular factor of the data, and how two of them merge."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels.families.family import Family as Kernel
from .._kernels.families.family import Tally
from .._kernels.linalg.status import out_of_range
from .._kernels.linalg.triangle import stack
from .._kernels.passes import factor as kernels
from .._kernels.tiles.basis import choose_basis
from .._types import Array, Floats
from ..data.block import TILE, Block, Source

# Plain integers index an array several times faster than members of an enumeration.
NOBS, LIVE, SEEN, DROPPED, GAPS, LOG_WEIGHT, MASS, NON_INTEGER, BOUNDED = map(int, Tally)


class Factor(NamedTuple):
    """Per problem: the basis, the triangle of [1, X, y] in it, and what the pass saw on its way."""

    basis: Floats
    triangle: Floats
    tally: Floats
    digest: Array
    fault: Array


def _merge_parts(
    first: tuple[Array, ...], second: tuple[Array, ...], offset: int = 0
) -> tuple[Array, ...]:
    return (
        stack(first[0], second[0]),
        first[1] + second[1],
        kernels.merge_digests(first[2], second[2]),
        kernels.merge_faults(first[3], second[3], offset),
    )


def _shared(block: Block, kernel: Kernel, basis: Floats) -> tuple[Array, ...] | None:
    outcomes = replace(block, terms=()).rows
    own = np.ascontiguousarray(basis[:, :, [0, -1]])
    parts = block.run(kernels.factorize_shared, _merge_parts, kernel, basis, outcomes, own)
    return None if parts[1][:, DROPPED].any() or parts[3].any() else parts


def factor_in(basis: Floats, kernel: Kernel, block: Block) -> Factor:
    parts = (
        _shared(block, kernel, basis) if block.problems > 1 and block.shares_regressors else None
    )
    factor = Factor(basis, *(parts or block.run(kernels.factorize, _merge_parts, kernel, basis)))
    if block.length * block.problems > TILE:  # else the question costs more than it saves
        block.rows.finite = bool((factor.tally[:, LIVE] == factor.tally[:, SEEN]).all())
    return factor


def factor_block(kernel: Kernel, block: Block) -> Factor:
    factor = factor_in(choose_basis(block.rows, kernel, False), kernel, block)
    if out_of_range(factor.triangle, factor.fault, factor.basis):
        basis = choose_basis(block.rows, kernel, True)
        if np.abs(np.log2(basis[:, 0]) - np.log2(factor.basis[:, 0])).max() > 100:
            return factor_in(basis, kernel, block)
    return factor


def _rebase(factor: Factor, basis: Floats) -> tuple[Array, ...]:
    """The factor in another basis. Only the triangle's first row feels a shift."""
    ratio = basis[:, 0] / factor.basis[:, 0]
    weights, ratio[:, 0] = ratio[:, 0].copy(), 1
    triangle = factor.triangle * ratio[:, None, :]
    triangle[:, 0] += triangle[:, 0, :1] * (factor.basis[:, 1] * ratio - basis[:, 1])
    tally = factor.tally.copy()
    tally[:, MASS] *= weights
    return triangle * np.sqrt(weights)[:, None, None], tally, factor.digest, factor.fault


def _sizes(factor: Factor) -> Floats:
    """Each column's scale, or infinity where it is all zero and the scale means nothing."""
    empty = ~factor.triangle.any(1) & (factor.basis[:, 1] == 0)
    return np.where(empty, np.inf, factor.basis[:, 0])


def merge_factors(first: Factor, second: Factor) -> Factor:
    """The factor of one problem's rows in ``first`` followed by those in ``second``."""
    heavier = max(first, second, key=lambda f: f.tally[0, MASS] / f.basis[0, 0, 0]).basis
    scale = np.minimum(_sizes(first), _sizes(second))
    scale = np.where(np.isinf(scale), 1.0, scale)
    with np.errstate(all="ignore"):  # rows at fault may have left NaN
        basis = np.stack([scale, heavier[:, 1] / heavier[:, 0] * scale], 1)
        a, b = _rebase(first, basis), _rebase(second, basis)
    before = first.tally[0, SEEN]
    b[1][:, GAPS] += before * b[1][:, DROPPED]
    return Factor(basis, *_merge_parts(a, b, int(before)))


def factorize(source: Source, kernel: Kernel) -> Factor:
    if type(source) is Block:
        return factor_block(kernel, source)
    return source.reduce(partial(factor_block, kernel), merge_factors)
