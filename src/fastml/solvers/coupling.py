"""The system S x = b that links absorbed factors once the main one is eliminated.

S = D'W (I - P) D for the other factors' dummies D and the projection P on the main one's. With
two factors it is the Laplacian of the graph in which movers link firms.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.effects import components, couple, movers
from .._types import Array, Floats
from ..data.block import Block
from ..data.threads import map_merge
from ..errors import ConvergenceError

_TOLERANCE = 1e-10
_MAX_ITERATIONS = 20_000
# Still unconverged after this many, the graph is thin, and thin graphs factorise cheaply.
_PATIENCE = 40
_MOST_FLOPS = 2e9


class Panel(NamedTuple):
    """Rows by level of the main factor: see the kernel ``movers``."""

    starts: Array
    codes: Array
    weights: Floats
    levels: Array


class Coupling:
    def __init__(self, block: Block, main: int, weights: Floats, masses: Sequence[Floats]) -> None:
        self.main, self.masses, self.threads = main, masses, block.threads
        self.others = [f for f in range(len(masses)) if f != main]
        self.cuts = np.cumsum([0, *(len(masses[f]) for f in self.others)])
        codes = np.empty((len(self.others), block.length), np.int32)
        for row, f, first in zip(codes, self.others, self.cuts, strict=False):
            np.add(block.factors[f][0], int(first), out=row)
        *moving, self.homes = movers(block.factors[main][0], codes, weights, len(masses[main]))
        self.moving = Panel(*moving)
        stays = masses[main] > 0
        stays[self.moving.levels] = False
        levels = np.flatnonzero(stays)
        self.staying = Panel(
            np.arange(len(levels) + 1), self.homes[levels], masses[main][levels], levels
        )
        self.roots = np.concatenate(
            [
                components(self.moving.starts, self.moving.codes, self.cuts[-1], f)[first:last]
                for f, (first, last) in enumerate(pairwise(self.cuts))
            ]
        )
        self.linked = np.bincount(self.roots)[self.roots] > 1
        # Close to the diagonal of S: equal to it where a level has each of its others in one run.
        panel = self.moving
        own = np.repeat(masses[main][panel.levels], np.diff(panel.starts))
        spread = np.repeat(panel.weights * (1 - panel.weights / own), len(self.others))
        diagonal = np.bincount(panel.codes.ravel(), spread, self.cuts[-1])
        self.inverse = (self.linked / np.where(diagonal > 0, diagonal, np.inf))[:, None]
        self.direct: Callable[[Floats], Floats] | None = None

    def _apply(self, panel: Panel, x: Floats, sums: Floats | None = None) -> Floats:
        count = int(np.clip(len(panel.weights) // max(4 * len(x), 20_000), 1, 8))
        edges = np.searchsorted(panel.starts, np.linspace(0, len(panel.weights), count + 1))
        return map_merge(
            lambda i: couple(*panel[:3], x, sums, edges[i], edges[i + 1]), count, add, self.threads
        )

    def _centre(self, x: Floats) -> Floats:
        """Remove each component's mean, which S cannot see."""
        from scipy.sparse import csr_array

        size = len(self.roots)
        members = csr_array(
            (1 / np.bincount(self.roots)[self.roots], (self.roots, np.arange(size))), (size, size)
        )
        return x - (members @ x)[self.roots]

    def _matrix(self) -> Any:
        from scipy.sparse import csr_array

        starts, codes, weights, levels = self.moving
        width, size = codes.shape[1], self.cuts[-1]
        shares = np.repeat(weights, width), codes.ravel()
        rows = np.arange(len(weights) + 1) * width
        weighted = csr_array((*shares, rows), (len(weights), size))
        dummies = csr_array((np.ones(codes.size), codes.ravel(), rows), weighted.shape)
        sums = csr_array((*shares, starts * width), (len(levels), size), copy=True)
        sums.sum_duplicates()
        return (
            dummies.T @ weighted - sums.T @ (sums / self.masses[self.main][levels, None])
        ).tocsr()

    def _sharpen(self) -> None:
        """Precondition with the exact diagonal, or with a sparse factor if that is cheap."""
        from scipy.sparse import diags_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee
        from scipy.sparse.linalg import splu

        if (np.diff(self.moving.starts) ** 2.0).sum() > _MOST_FLOPS / 10:
            return
        # Pinning one level of each component makes S definite, but for redundant factors.
        free = np.flatnonzero(self.linked & (self.roots != np.arange(len(self.roots))))
        whole = self._matrix()
        diagonal = whole.diagonal()
        self.inverse = (self.linked / np.where(diagonal > 0, diagonal, np.inf))[:, None]
        matrix = (whole + diags_array(1e-10 * diagonal))[free][:, free].tocsr()
        # Hubs such as years go last, where they cost one dense row each.
        hub = np.diff(matrix.indptr) > max(200, 20 * np.median(np.diff(matrix.indptr)))
        thin = np.flatnonzero(~hub)
        order = np.r_[thin[reverse_cuthill_mckee(matrix[thin][:, thin], True)], np.flatnonzero(hub)]
        matrix = matrix[order][:, order].tocsc()
        reach = np.arange(len(order)) - np.minimum.reduceat(matrix.indices, matrix.indptr[:-1])
        if (reach[: len(thin)] + hub.sum()) @ (reach[: len(thin)] + float(hub.sum())) > _MOST_FLOPS:
            return
        factor = splu(matrix, "NATURAL", 0, options={"SymmetricMode": True})

        def solve(residual: Floats) -> Floats:
            x = np.zeros_like(residual)
            x[free[order]] = factor.solve(residual[free[order]])
            return x

        self.direct = solve

    def _precondition(self, residual: Floats) -> Floats:
        return self.direct(residual) if self.direct else residual * self.inverse

    def solve(self, b: Floats, known: Floats | float = 0) -> Floats:
        """``known`` is each column's sum of squares that the main factor explains."""
        residual, x = self._centre(b), np.zeros_like(b)
        direction = self._precondition(residual)
        size = np.einsum("ij,ij->j", residual, direction)
        total = known + size
        for iteration in range(1, _MAX_ITERATIONS):
            # Slow progress means small eigenvalues, which hide more error behind a residual.
            unsettled = size > max(_TOLERANCE / iteration, 1e-13) ** 2 * total
            if not unsettled.any():
                return x
            image = self._apply(self.moving, direction)
            curvature = np.einsum("ij,ij->j", direction, image)
            step = np.divide(
                size, curvature, out=np.zeros_like(size), where=unsettled & (curvature > 0)
            )
            x += direction * step
            image *= step
            residual -= image
            restart = iteration == _PATIENCE and not self.direct
            if restart:
                self._sharpen()
            if iteration % _PATIENCE == 0:
                residual = self._centre(residual)
            guess = self._precondition(residual)
            before, size = size, np.einsum("ij,ij->j", residual, guess)
            direction *= np.divide(
                size, before, out=np.zeros_like(size), where=unsettled & (not restart)
            )
            direction += guess
        raise ConvergenceError(
            f"The absorbed effects did not converge in {_MAX_ITERATIONS:,} iterations: the factors "
            "are too weakly connected. Absorb fewer, or keep the well-connected part of the data."
        )

    def _main_effects(self, sums: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The main effects that go with the others' x, and D'W times all effects together."""
        effects, total = np.zeros_like(sums), np.zeros_like(x)
        for panel in (self.moving, self.staying):
            table = sums[panel.levels]
            total += self._apply(panel, x, table)
            effects[panel.levels] = table
        return effects, total

    def effects(self, sums: Sequence[Floats], known: Floats) -> Floats:
        """All factors' effects, in their order, from each one's sums by level."""
        b = np.concatenate([sums[f] for f in self.others])
        x = self.solve(b - self._main_effects(sums[self.main], np.zeros_like(b))[1], known)
        tables = np.split(x, self.cuts[1:-1])
        tables.insert(self.main, self._main_effects(sums[self.main], x)[0])
        return np.concatenate(tables)

    def rank(self) -> int:
        """The rank of S. Beyond two factors, random probes find what the components miss."""
        rank = int((self.roots != np.arange(len(self.roots))).sum())
        generator, probes, missed = np.random.default_rng(0), 8, 0
        while len(self.others) > 1 and probes <= 512:
            x = generator.standard_normal((len(self.roots), probes))
            unseen = self._centre(x - self.solve(self._apply(self.moving, x)))
            missed = int((np.linalg.svd(unseen, compute_uv=False) > 1e-3).sum())
            if missed < probes - 2:
                break
            probes *= 4
        return rank - missed

    def links(self) -> list[tuple[Array, Array] | None]:
        """For each other factor, the component of each of its levels and of each main level."""
        links: list[tuple[Array, Array] | None] = [
            (self.roots[first:last] - first, self.roots[self.homes[:, f]] - first)
            for f, (first, last) in enumerate(pairwise(self.cuts))
        ]
        links.insert(self.main, None)
        return links
