"""The first pass of every fit: the triangular factor of the data, and how two of them merge."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._kernels.families.family import Family as Kernel
from .._kernels.linalg.gram import extended_triangle, merge_grams, triangle_if_accurate
from .._kernels.linalg.status import out_of_range
from .._kernels.linalg.triangle import stack
from .._kernels.passes import qr
from .._kernels.tiles.basis import choose_basis
from .._kernels.tiles.records import merge_digests, merge_faults, merge_tallies
from .._kernels.tiles.scaling import Basis
from .._types import Array, Floats
from ..data.block import TILE, Block, Source

# Scales from a sample are worth a second pass if all the rows move one by this power of two.
_MISJUDGED = 100
# Cholesky QR is for compact designs and for those with at least this many columns. Its k by k
# steps cost as much as reflecting a few rows for each column.
_WIDE, _ROWS_PER_COLUMN = 64, 4


class FirstPass(NamedTuple):
    """Per problem: the triangle of [1, X, y] in the basis, and what the pass saw on its way.

    ``sums`` are the family's own. ``rounding`` is each column's relative error of storage, or
    None if all are doubles.
    """

    basis: Basis
    triangle: Floats
    tally: Array
    digest: Array
    fault: Array
    sums: Floats
    rounding: Floats | None


def _merge_in_one_basis(
    first: FirstPass, second: FirstPass, offset: int = 0, join: Callable[..., Floats] = stack
) -> FirstPass:
    rounding = [each.rounding for each in (first, second) if each.rounding is not None]
    return FirstPass(
        basis=first.basis,
        triangle=join(first.triangle, second.triangle),
        tally=merge_tallies(first.tally, second.tally),
        digest=merge_digests(first.digest, second.digest),
        fault=merge_faults(first.fault, second.fault, offset),
        sums=first.sums + second.sums,
        rounding=np.max(rounding, 0) if rounding else None,
    )


def _factorize(rows: Any, low: int, high: int, kernel: Kernel, basis: Basis) -> FirstPass:
    return FirstPass(basis, *qr.factorize(rows, low, high, kernel, basis))


def _gram(
    rows: Any, low: int, high: int, kernel: Kernel, basis: Basis, extended: bool
) -> FirstPass:
    """A first pass that has a Gram matrix in the triangle's place."""
    return FirstPass(basis, *qr.gram_matrix(rows, low, high, kernel, basis, extended))


def _by_cholesky(block: Block, kernel: Kernel, basis: Basis) -> FirstPass | None:
    """None where it takes Householder reflections to get an accurate triangle quickly."""
    merge = partial(_merge_in_one_basis, join=merge_grams)
    found = block.run(_gram, merge, kernel, basis, False)
    triangle = triangle_if_accurate(found.triangle)
    if triangle is None and block.rows.extends:
        found = block.run(_gram, merge, kernel, basis, True)
        triangle = extended_triangle(found.triangle)
    return None if triangle is None else found._replace(triangle=triangle)


def _with_shared_regressors(block: Block, kernel: Kernel, basis: Basis) -> FirstPass | None:
    """None unless every problem uses the same rows."""
    outcomes, own = replace(block, terms=()).rows, basis.leading(0)

    def factorize(rows: Any, low: int, high: int) -> FirstPass:
        return FirstPass(basis, *qr.factorize_shared(rows, low, high, kernel, basis, outcomes, own))

    found = block.run(factorize, _merge_in_one_basis)
    return None if found.tally["dropped"].any() or found.fault["reason"].any() else found


def first_pass_in(basis: Basis, kernel: Kernel, block: Block) -> FirstPass:
    rows, found = block.rows, None
    is_wide, is_long = rows.width >= _WIDE, block.length >= _ROWS_PER_COLUMN * rows.width
    # Reflecting wide dummies just once would cost more than a Gram matrix for each problem.
    is_cheap = rows.compact and is_wide and is_long
    if block.problems > 1 and block.shares_regressors and not is_cheap:
        found = _with_shared_regressors(block, kernel, basis)
    if found is None and (rows.compact or is_wide) and is_long:
        found = _by_cholesky(block, kernel, basis)
    found = found or block.run(_factorize, _merge_in_one_basis, kernel, basis)
    # Later passes need not look for bad values if there were none. One tile is too few to gain.
    if block.length * block.problems > TILE:
        block.rows.finite = bool((found.tally["live"] == found.tally["seen"]).all())
    return found


def first_pass_of_block(kernel: Kernel, block: Block) -> FirstPass:
    found = first_pass_in(choose_basis(block.rows, kernel, False), kernel, block)
    if out_of_range(found.triangle, found.fault, found.basis):
        basis = choose_basis(block.rows, kernel, True)
        if np.abs(np.log2(basis.scale) - np.log2(found.basis.scale)).max() > _MISJUDGED:
            return first_pass_in(basis, kernel, block)
    return found


def in_basis(found: FirstPass, basis: Basis) -> FirstPass:
    """The same summary in another basis. Only the triangle's first row feels a shift."""
    ratio = basis.scale / found.basis.scale
    ratio[:, 0] = 1
    weights = basis.weight_scale / found.basis.weight_scale
    triangle = found.triangle * ratio[:, None, :]
    triangle[:, 0] += triangle[:, 0, :1] * (found.basis.shift * ratio - basis.shift)
    tally = found.tally.copy()
    tally["mass"] *= weights
    tally["response"] *= weights
    triangle *= np.sqrt(weights)[:, None, None]
    return found._replace(basis=basis, triangle=triangle, tally=tally)


def _scales(found: FirstPass) -> Floats:
    """Each column's scale, or infinity where it is all zero and the scale means nothing."""
    empty = ~found.triangle.any(1) & (found.basis.shift == 0)
    return np.where(empty, np.inf, found.basis.scale)


def merge_first_passes(first: FirstPass, second: FirstPass) -> FirstPass:
    """That of one problem's rows in ``first`` followed by those in ``second``."""
    heavier = max(first, second, key=lambda f: f.tally["mass"][0] / f.basis.weight_scale[0]).basis
    scale = np.minimum(_scales(first), _scales(second))
    scale = np.where(np.isinf(scale), 1.0, scale)
    with np.errstate(all="ignore"):  # rows at fault may have left NaN
        basis = Basis(scale, heavier.shift / heavier.scale * scale)
        earlier, later = in_basis(first, basis), in_basis(second, basis)
    rows_before = first.tally["seen"][0]
    merged = _merge_in_one_basis(earlier, later, int(rows_before))
    merged.tally["gaps"] += rows_before * later.tally["dropped"]
    return merged


def first_pass(source: Source, kernel: Kernel) -> FirstPass:
    if type(source) is Block:
        return first_pass_of_block(kernel, source)
    return source.reduce(partial(first_pass_of_block, kernel), merge_first_passes)
