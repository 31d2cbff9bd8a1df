"""Fixed effects for every column at once, to be subtracted as tiles are packed.

The factor with the most levels is eliminated exactly. The others' effects solve the remaining
system by preconditioned conjugate gradients, on just the rows that link their levels.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np

from .._kernels.families.family import Family as Kernel
from .._kernels.passes.effects import level_sums
from .._kernels.tiles.basis import choose_basis
from .._kernels.tiles.scaling import Basis
from .._types import Array, Floats
from ..data.block import Block, block_edges
from ..data.ids import Grouping
from .coupling import Coupling
from .first_pass import FirstPass, first_pass_in


class Absorption(NamedTuple):
    """``explained`` is each column's mean square that the effects took out, to within
    ``tolerance``. ``parameters`` is the rank of all the dummies together."""

    block: Block
    first: FirstPass
    explained: Floats
    mean: Floats
    tolerance: float
    parameters: int
    masses: list[Floats]  # each level's weight, by factor
    links: list[tuple[Array, Array] | None]  # per factor, its and the main one's components
    main: int
    weights: Floats


def _sums(block: Block, kernel: Kernel, weights: Floats) -> tuple[Basis, Floats]:
    levels = sum(size for _, size in block.factors)
    edges = block_edges(block.length, block.rows.width, min(16 * levels, block.length // 2 + 1))
    for thorough in (False, True):
        basis = choose_basis(block.rows, kernel, thorough)
        sums = block.run_on(edges, level_sums, add, basis, weights)
        size = np.abs(sums[:, : block.rows.width]).max(0)
        if ((size < 1e50) & ((size > 1e-50) | (basis.shift[0] != 0))).all():
            break
    return basis, sums


def absorb(block: Block, kernel: Kernel) -> Absorption:
    weights = np.empty(block.length)
    basis, sums = _sums(block, kernel, weights)
    cuts = np.cumsum([size for _, size in block.factors])[:-1]
    masses = np.split(sums[:, 0].copy(), cuts)
    sums[:, 0] = 0  # the constant stays, as an intercept that comes out zero
    tables = np.split(sums, cuts)
    main = int(np.argmax([len(mass) for mass in masses]))
    with np.errstate(divide="ignore"):
        share = np.where(masses[main] > 0, 1 / masses[main], 0)[:, None]
    parameters = int(np.count_nonzero(masses[main]))
    links: list[tuple[Array, Array] | None] = [None] * len(masses)
    effects = tables[main] * share
    if len(masses) > 1 and parameters:
        coupling = Coupling(block, main, weights, masses)
        effects = coupling.effects(tables, np.einsum("ij,ij->j", effects, tables[main]))
        parameters += coupling.rank()
        links = coupling.links()
    elif len(masses) > 1:
        effects = np.zeros_like(sums)
    block = replace(block, effects=effects)
    mass, width = masses[0].sum() or 1, block.rows.width
    explained = np.einsum("ij,ij->j", effects, sums)[:width] / mass
    mean = tables[main].sum(0)[:width] / mass
    tolerance = 1e-11 if len(masses) == 1 else 1e-8
    first = first_pass_in(basis, kernel, block)
    return Absorption(
        block, first, np.abs(explained), mean, tolerance, parameters, masses, links, main, weights
    )


def _nested(codes: Array, size: int, cluster: Array, weights: Floats) -> bool:
    home = np.empty(size, np.int32)
    for length in (min(4 * size, len(codes)), len(codes)):  # most factors fail at once
        live = slice(length) if weights[:length].all() else np.flatnonzero(weights[:length])
        home[codes[live]] = cluster[live]
        if (home[codes[live]] != cluster[live]).any():
            return False
    return True


def clustered_parameters(absorption: Absorption, clusters: Sequence[Grouping]) -> int:
    """How many of the effects count against a clustered covariance: not those nested in one."""
    free = [
        np.count_nonzero(mass) - 1
        for (codes, size), mass in zip(absorption.block.factors, absorption.masses, strict=True)
        if not any(_nested(codes, size, each.codes, absorption.weights) for each in clusters)
    ]
    return min(1 + int(sum(free)), absorption.parameters)
