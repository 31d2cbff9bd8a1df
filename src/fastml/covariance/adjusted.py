"""CR2 and CR3, which make up for how closely least squares fits each cluster.

Both replace a cluster's score Q'e by (A Q)'e. For the jackknife CR3, A is the pseudo-inverse of
I - H, where H is the cluster's block of the hat matrix; for CR2 it is the root of that. H has no
more rank than the model has columns, so A comes from an eigenproblem of that size.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._types import Array, Floats
from ..data.block import Block
from ..errors import InputError
from ..solvers.batched import map_arrays, member
from ..solvers.coordinates import Point
from .base import IN_RANGE, Equations, Meat
from .leverage import LEVERAGE_ONE
from .stacks import Clustered, Stack, require_room
from .sums import Sums

_DIGITS = 12  # of the rational approximation to an inverse root


def _spectrum(columns: Floats) -> tuple[Floats, Floats]:
    """L with orthogonal columns such that L L' = Q Q', and its eigenvalues."""
    if columns.shape[1] < columns.shape[2]:  # fewer rows than columns
        values, vectors = np.linalg.eigh(columns @ columns.mT)
        values = np.maximum(values, 0)
        return vectors * np.sqrt(values)[:, None], values
    values, vectors = np.linalg.eigh(columns.mT @ columns)
    return columns @ vectors, values


def _root_nodes(least: float) -> tuple[Floats, Floats]:
    """Shifts s and weights w such that x^(-1/2) = sum w / (x + s) between ``least`` and 1.

    This is the midpoint rule for (2 / pi) times the integral of 1 / (x + t^2), after the elliptic
    substitution of Hale, Higham and Trefethen (2008). The nodes' second half mirrors the first.
    """
    from scipy.special import ellipj, ellipkm1

    half = int(np.ceil(_DIGITS * np.log(10) * (3 - np.log(least)) / (4 * np.pi**2)))
    step = ellipkm1(least) / (2 * half)
    sn, cn, dn, _ = ellipj((np.arange(half) + 0.5) * step, 1 - least)
    shifts, weights = least * (sn / cn) ** 2, 2 / np.pi * step * np.sqrt(least) * dn / cn**2
    return np.r_[shifts, least / shifts], np.r_[weights, weights * np.sqrt(least) / shifts]


def _weighted_root(target: Floats, basis: Floats, free: Floats, variances: Floats) -> Floats:
    """F [F (I - L L') F]^(+1/2) times the target, for the diagonal F of the variances.

    That matrix is a diagonal less one of low rank, so each of its shifted inverses is Woodbury's.
    ``free`` is one less each eigenvalue. What comes along a zero one meets no residual.
    """
    variances = variances[:, :, None]
    least = variances.min() ** 2 * free[free > 0].min(initial=1)
    total, diagonal = np.zeros_like(target), free[:, :, None] * np.eye(free.shape[1])
    for shift, weight in zip(*_root_nodes(min(least, 0.5)), strict=True):
        inverse = variances / (variances**2 + shift)
        inner = diagonal + basis.mT @ (basis * (shift / (variances**2 + shift)))
        solved = np.linalg.solve(inner, basis.mT @ (inverse * target))
        total += weight * inverse * (target + variances * (basis @ solved))
    lone = basis * (free == 0)[:, None]
    return total - lone @ (lone.mT @ total)


class _Satterthwaite:
    """Sums for each coefficient's degrees of freedom, (trace P)^2 / trace P^2.

    P is the covariance of the clusters' adjusted scores if the errors are independent. Off its
    diagonal it is -t_g't_h, for the part t_g of a cluster's adjusted column that the model spans.
    """

    def __init__(self, contrasts: Floats) -> None:
        self.contrasts = contrasts
        self.trace, self.squares = np.zeros(len(contrasts)), np.zeros(len(contrasts))
        self.spanned: list[Floats] = []
        self.products: Any = 0.0

    def add(self, adjusted: Floats, common: Floats, own: Floats | None) -> None:
        rows = adjusted @ self.contrasts.T
        spanned = (rows.mT @ common).transpose(1, 0, 2)
        lengths = np.einsum("pcm,pcm->pc", spanned, spanned)
        diagonal = np.einsum("cip,cip->pc", rows, rows) - lengths
        if own is not None:
            diagonal -= ((own.mT @ rows) ** 2).sum(1).T
        self.trace += diagonal.sum(1)
        self.squares += (diagonal**2 - lengths**2).sum(1)
        self.spanned.append(spanned)
        count, width = sum(each.shape[1] for each in self.spanned), common.shape[2]
        require_room(len(lengths) * width * min(count, width), "the degrees of freedom")
        if count > width:  # their products now take less room than they do
            self._fold()

    def _fold(self) -> None:
        spanned, self.spanned = np.concatenate(self.spanned, 1), []
        self.products = self.products + spanned.mT @ spanned

    def degrees(self) -> Floats:
        if self.spanned and np.ndim(self.products):
            self._fold()
        products = self.products
        if self.spanned:
            spanned = np.concatenate(self.spanned, 1)
            products = spanned @ spanned.mT
        squares = self.squares + (np.atleast_3d(products) ** 2).sum((1, 2))
        return np.maximum(self.trace**2 / np.where(squares > 0, squares, np.nan), 1)


def _places(model: Equations) -> Array:
    """The working columns that count. Absorbed effects take the constant's place."""
    places = np.flatnonzero(model.used[0])
    return places if model.absorbed is None else places[places > 0]


def _meat(stacks: Iterable[Stack], model: Equations, jackknife: bool) -> Meat:
    """For one problem."""
    assert model.jacobian is not None
    places, size = _places(model), model.used.shape[1]
    contrasts = np.nan_to_num(model.jacobian[0][:, places])
    contrasts /= np.maximum(
        np.abs(contrasts).max(1, keepdims=True, initial=0), np.finfo(float).tiny
    )
    squares, lone_squares = np.zeros((2, len(places), len(places)))
    sums, groups = _Satterthwaite(contrasts), 0
    for _, columns, residuals, shared, own, variances in stacks if len(places) else ():
        common = np.concatenate([columns, shared], 2)
        basis, values = _spectrum(common if own is None else np.concatenate([common, own], 2))
        free = np.where(values < 1 - LEVERAGE_ONE, 1 - values, 0)
        along = basis.mT @ columns
        lone_squares += along[free == 0].T @ along[free == 0]
        if variances is None:
            # (free^-p - 1) / (1 - free) for the power p, and -1 where the pseudo-inverse is zero.
            root = np.where(free > 0, free, 1) ** (1 if jackknife else 0.5)
            gain = np.where(free > 0, 1 / (root if jackknife else root * (1 + root)), -1)
            adjusted = columns + basis @ (gain[:, :, None] * along)
        else:
            adjusted = _weighted_root(columns, basis, free, variances)
        scores = (residuals.mT @ adjusted)[:, 0]
        squares += scores.T @ scores
        groups += len(scores)
        if not jackknife:
            sums.add(adjusted, common, own)

    matrix, undefined = np.zeros((2, 1, size, size))
    factor = (groups - 1) / max(groups, 1) if jackknife else 1
    matrix[0][np.ix_(places, places)] = squares * factor * model.tally["mass"][0]
    undefined[0][np.ix_(places, places)] = lone_squares
    meat = Meat(matrix, None, np.array([[groups]], float), undefined, df=np.array([groups - 1.0]))
    if jackknife:
        return meat
    share = np.einsum("pi,pi->p", contrasts @ lone_squares, contrasts)
    degrees = np.where(share > IN_RANGE * (contrasts**2).sum(1), np.nan, sums.degrees())
    if model.absorbed is not None:
        degrees[0] = np.nan
    return meat._replace(
        df=np.fmin.reduce(np.r_[degrees, meat.df])[None], coefficient_df=degrees[None]
    )


def meat_of_rows(block: Block, point: Point, model: Equations, jackknife: bool) -> Meat:
    graph = model.absorbed.projection.graph if model.absorbed else None
    meats = []
    for problem in range(block.problems):
        own = member(model._replace(scores=None), problem)  # type: ignore[arg-type]
        stacks: Iterable[Stack] = ()
        if point.active[problem]:
            rows = block if graph else block.alone(problem)
            if (copies := block.clusters[0].copies) is not None:
                rows.clusters = [rows.clusters[0]._replace(copies=copies[problem][None])]
            at = member(point._replace(indices=None), problem)._replace(indices=point.indices)  # type: ignore[arg-type]
            clustered = Clustered(rows, at, own.tally["mass"][0], _places(own), graph)
            stacks = clustered.stacks(with_variances=not jackknife)
        meats.append(_meat(stacks, own, jackknife))
    meat = map_arrays(lambda *each: np.concatenate(each), *meats)
    return meat if np.any(meat.undefined) else meat._replace(undefined=None)


def products_of(block: Block, point: Point, model: Equations, jackknife: bool) -> Sums:
    """Each cluster's products of its columns and residuals, which add up over a stream."""
    if "weights" in block.fields and not jackknife:
        raise InputError("CR2 with weights needs its data in memory. For a stream, use CR3.")
    places, keys = _places(model), block.clusters[0].keys
    width = len(places) + 1
    require_room(len(keys[0]) * width**2, "the clusters of a stream")
    table, present = np.zeros((len(keys[0]), width**2)), np.zeros(len(keys[0]), bool)
    for stack in Clustered(block, point, model.tally["mass"][0], places).stacks(False):
        rows = np.concatenate([stack.columns, stack.residuals], 2)
        table[stack.clusters] = (rows.mT @ rows).reshape(len(rows), -1)
        present[stack.clusters] = True
    return Sums(table[present], tuple(each[present] for each in keys))


def meat_of_products(products: Sums, model: Equations, jackknife: bool) -> Meat:
    """Any rows with the same products stand for the cluster's own."""
    width = len(_places(model)) + 1
    table = products.table.reshape(-1, width, width)
    sizes = np.sqrt(np.einsum("cii->ci", table))
    sizes[sizes == 0] = 1
    values, vectors = np.linalg.eigh(table / sizes[:, None] / sizes[:, :, None])
    rows = np.sqrt(np.maximum(values, 0))[:, :, None] * vectors.mT * sizes[:, None]
    stack = Stack(np.arange(len(rows)), rows[..., :-1], rows[..., -1:], rows[..., :0])
    return _meat([stack], model, jackknife)
