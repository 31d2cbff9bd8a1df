"""Summaries of blocks of rows that merge with ``+``, for libraries that supply the rows.

Each takes arrays, as the estimators do. ``fastml.evaluate`` gives a likelihood's summary.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from ._types import Floats
from .analysis.record import Spec
from .covariance.clusters import Cluster, Sums, merge_sums, squares_of, sums_of
from .data.block import Block
from .data.layout import Design
from .errors import InputError
from .estimators.evaluation import (
    checked_first_pass,
    point_of,
    require_alike,
    slopes_of_coefficients,
)
from .estimators.linear import OLS, Reduced, ols, solve_reduced
from .estimators.options import Options
from .estimators.pipeline import finish
from .estimators.plan import Plan, lay_out, plan_of
from .estimators.raw_rows import plain_triangle, sum_of_squares
from .results.linear import LinearFit
from .solvers.coordinates import Point
from .solvers.first_pass import FirstPass, merge_first_passes

__all__ = ["Factor", "Meat", "factor", "meat"]


def _lay_out(plan: Plan[Any]) -> tuple[Design, Spec]:
    if isinstance(plan.y, str):  # its levels and transforms would differ from block to block
        raise InputError(
            "Blocks take arrays. For a formula, pass the estimator a stream of frames."
        )
    design, spec = lay_out(plan)
    if not isinstance(design.source, Block) or design.absorbed or spec.endog:
        raise InputError("Blocks take rows in memory, without absorbed effects or instruments.")
    return design, spec


@dataclass(frozen=True, eq=False, repr=False)
class Factor:
    """The triangular factor of some rows. That of ``a + b`` is that of their rows together."""

    _first: FirstPass
    _spec: Spec

    def __add__(self, other: "Factor") -> "Factor":
        require_alike(self._spec, other._spec)
        layout = self._spec.layout
        layout = replace(layout, roles={**layout.roles, **other._spec.layout.roles})
        merged = merge_first_passes(self._first, other._first)
        return Factor(merged, self._spec._replace(layout=layout))

    @property
    def r(self) -> Floats:
        """The upper triangle R with R'R = [X y]'W[X y], the intercept being X's first column."""
        columns = plain_triangle(self._first)
        upper = np.linalg.qr(columns[:, not self._spec.layout.intercept :]).R
        return upper * np.where(np.diag(upper) < 0, -1, 1)[:, None]

    def fit(self) -> LinearFit:
        """The least-squares fit with its classical covariance. Without rows, it is not refined."""
        design = Design(Block([], {}, 0), self._spec.layout)
        reduced = Reduced(design.source, self._first)
        return finish(OLS, solve_reduced(design, self._spec, reduced, False), self._spec)


def factor(y: Any, X: Any, **options: Unpack[Options]) -> Factor:
    """The QR summary of a block of any number of rows. The options are those of ``ols``.

    Examples
    --------
    >>> from fastml import blocks
    >>> y, X = wages["lwage"].to_numpy(), wages[["educ"]].to_numpy()
    >>> first = blocks.factor(y[:200], X[:200], intercept=True)
    >>> second = blocks.factor(y[200:], X[200:], intercept=True)
    >>> (first + second).fit().params.round(3)
    array([0.584, 0.083])
    """
    if "vcov" in options:
        raise InputError("A factor gives the classical covariance; for the others, see meat.")
    design, spec = _lay_out(plan_of(ols, y, X, options))
    return Factor(checked_first_pass(design, spec), spec)


@dataclass(frozen=True, eq=False, repr=False)
class Meat:
    """The scores of some rows. In ``a + b``, a cluster may have rows in both."""

    _sums: Floats | Sums
    _point: Point
    _spec: Spec

    def __add__(self, other: "Meat") -> "Meat":
        require_alike(self._spec, other._spec)
        a, b = self._sums, other._sums
        if type(a) is not type(b) or (self._point.theta != other._point.theta).any():
            raise InputError("Only meats at the same parameters, clustered or not, add up.")
        clustered = isinstance(a, Sums) and isinstance(b, Sums)
        return replace(self, _sums=merge_sums(a, b) if clustered else np.add(a, b))  # type: ignore[arg-type]

    @property
    def matrix(self) -> Floats:
        """The sum of s s' over rows or clusters, with no small-sample factor."""
        sums, slopes = self._sums, slopes_of_coefficients(self._point, self._spec)
        matrix = squares_of(sums, self._point)[0][0] if isinstance(sums, Sums) else sums
        return slopes.T @ matrix @ slopes

    @property
    def n_clusters(self) -> int | None:
        """How many clusters have rows."""
        return len(self._sums.table) if isinstance(self._sums, Sums) else None


def meat(
    estimator: Callable[..., Any],
    params: Any,
    y: Any,
    X: Any = None,
    *,
    cluster: Any = None,
    **options: Any,
) -> Meat:
    """The sandwich's summary for ``estimator(y, X, **options)`` at ``params``.

    A row's score is its weight times its log-likelihood's gradient; for ``ols``, its weight times
    its residual times its regressors.

    Examples
    --------
    >>> from fastml import blocks
    >>> y, X = np.array([1.0, 2.0, 6.0]), np.ones((3, 1))
    >>> blocks.meat(fm.ols, [3.0], y, X).matrix
    array([[14.]])
    >>> blocks.meat(fm.ols, [3.0], y, X, cluster=["a", "a", "b"]).matrix
    array([[18.]])
    """
    if "vcov" in options:
        raise InputError("A meat is over rows, or over clusters if you give cluster=.")
    vcov = None if cluster is None else Cluster(cluster)
    design, spec = _lay_out(plan_of(estimator, y, X, {**options, "vcov": vcov}))
    checked_first_pass(design, spec)
    block, point = design.source, point_of(params, spec, options)
    assert isinstance(block, Block)
    if vcov:
        return Meat(sums_of(block, point, block.clusters[0]), point, spec)
    return Meat(sum_of_squares(block, point), point, spec)
