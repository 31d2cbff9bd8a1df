"""Summaries of blocks of rows that merge with ``+`` or ``sum``, for libraries that supply the rows.

Each takes arrays, as the estimators do. ``fastml.evaluate`` gives a likelihood's summary.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from ._types import Floats
from .analysis.fitted import fitted_point, with_covariance
from .analysis.record import Record, Spec
from .covariance import base
from .covariance.clusters import Cluster
from .covariance.kinds import NAMED
from .covariance.sandwich import Sandwich
from .covariance.sums import (
    Sums,
    merge_sums,
    require_distinct_keys,
    row_squares,
    squares_of,
    sums_of,
)
from .covariance.undefined import without_columns
from .data.block import Block
from .data.layout import Design
from .errors import InputError, listing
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
from .estimators.raw_rows import plain_triangle
from .habits import explained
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

    def __radd__(self, other: int) -> Factor:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __add__(self, other: Factor) -> Factor:
        if not isinstance(other, Factor):
            raise InputError("A factor adds up with other factors only.")
        require_alike(self._spec, other._spec)
        layout = self._spec.layout
        layout = replace(layout, roles={**layout.roles, **other._spec.layout.roles})
        merged = merge_first_passes(self._first, other._first)
        return Factor(merged, self._spec._replace(layout=layout))

    def __repr__(self) -> str:
        return f"Factor of {self._first.tally['nobs'][0]:,.0f} rows: {listing(self._spec.names)}"

    @property
    def r(self) -> Floats:
        """The upper triangle R with R'R = [X y]'W[X y], the intercept being X's first column."""
        columns = plain_triangle(self._first)
        upper = np.linalg.qr(columns[:, not self._spec.layout.intercept :]).R
        return upper * np.where(np.diag(upper) < 0, -1, 1)[:, None]

    def fit(self, meat: Meat | None = None) -> LinearFit:
        """The least-squares fit. Without rows, it is not refined.

        Its covariance is the classical one. Given the ``meat`` of the same rows at this very fit,
        it is HC1, or the clustered one if the meat has clusters.

        Examples
        --------
        >>> from fastml import blocks
        >>> y, X = wages["lwage"].to_numpy(), wages[["educ"]].to_numpy()
        >>> parts = [(y[:200], X[:200]), (y[200:], X[200:])]
        >>> whole = sum(blocks.factor(*part, intercept=True) for part in parts)
        >>> meat = sum(blocks.meat(fm.ols, whole.fit(), *part, intercept=True) for part in parts)
        >>> whole.fit(meat).se.round(4)
        array([0.0982, 0.0077])
        """
        spec = self._spec
        design = Design(Block([], {}, 0), spec.layout)
        reduced = Reduced(design.source, self._first)
        record = solve_reduced(design, spec, reduced, False)
        if meat is not None and not record.status[0]:
            if not isinstance(meat, Meat):
                raise InputError("fit takes the sum of the blocks' meats, from blocks.meat.")
            require_alike(spec, meat._spec)
            spec = spec._replace(kind=meat._kind)
            record = _with_meat(record, spec, reduced, meat)
        return finish(OLS, record, spec)


@explained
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
    _slopes: Floats  # of the point's theta in the parameters
    _nobs: float

    def __radd__(self, other: int) -> Meat:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __add__(self, other: Meat) -> Meat:
        if not isinstance(other, Meat):
            raise InputError("A meat adds up with other meats only.")
        require_alike(self._spec, other._spec)
        a, b = self._sums, other._sums
        same = np.array_equal(self._point.theta, other._point.theta)
        if type(a) is not type(b) or not same or not np.array_equal(self._slopes, other._slopes):
            raise InputError("Only meats at the same parameters, clustered or not, add up.")
        clustered = isinstance(a, Sums) and isinstance(b, Sums)
        sums = merge_sums(a, b) if clustered else np.add(a, b)  # type: ignore[arg-type]
        return replace(self, _sums=sums, _nobs=self._nobs + other._nobs)

    def __repr__(self) -> str:
        clusters = "" if self.n_clusters is None else f" in {self.n_clusters:,} clusters"
        return f"Meat of {self._nobs:,.0f} rows{clusters}: {listing(self._spec.names)}"

    @property
    def _kind(self) -> Sandwich:
        return Cluster("") if isinstance(self._sums, Sums) else NAMED["HC1"]  # type: ignore[return-value]

    @property
    def matrix(self) -> Floats:
        """The sum of s s' over rows or clusters, with no small-sample factor."""
        sums = self._sums
        if isinstance(sums, Sums):
            require_distinct_keys(sums.keys[0], "cluster")
            sums = squares_of(sums, self._point)[0][0]
        return self._slopes.T @ sums @ self._slopes

    @property
    def n_clusters(self) -> int | None:
        """How many clusters have rows."""
        return len(self._sums.table) if isinstance(self._sums, Sums) else None


def _with_meat(record: Record, spec: Spec, reduced: Reduced, meat: Meat) -> Record:
    point, kind = fitted_point(record, spec), meat._kind
    same = np.array_equal(meat._point.theta, point.theta)
    if not same or not np.array_equal(meat._point.whitener, point.whitener):
        raise InputError(
            "The meat must be taken at this factor's fit. Pass the fit itself, as in "
            "blocks.meat(fastml.ols, factor.fit(), y, X)."
        )
    if meat._nobs != record.tally["nobs"][0]:
        raise InputError(
            f"The meat has {meat._nobs:,.0f} rows and the factor {record.tally['nobs'][0]:,.0f}. "
            "Both must be of the same rows."
        )
    space = reduced.span(spec.layout.intercept)
    model = reduced.equations(point, space, space.measures["residual"], record.df_resid)
    if isinstance(meat._sums, Sums):
        found = kind.meat_of([meat._sums], point, model)
    else:
        found = base.Meat(meat._sums[None])
    return with_covariance(record, kind.from_meat(model, without_columns(model, found)))


def _at_fit(fit: LinearFit, spec: Spec) -> tuple[Point, Floats]:
    """A least-squares fit's own point, in whose working columns no digits are lost."""
    require_alike(fit._spec, spec)
    record = fit._record
    kept, used = record.kept[0], record.columns.used[0]  # type: ignore[union-attr]
    slopes = np.zeros(record.jacobian[0].T.shape)
    slopes[np.ix_(used, kept)] = np.linalg.inv(record.jacobian[0][np.ix_(kept, used)])
    units = record.basis.weight_scale[0] * record.basis.response_scale[0] ** 2
    return fitted_point(record, spec), slopes / units


@explained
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
    its residual times its regressors. There, ``params`` may be a fit, as ``Factor.fit`` needs.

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
    labels = np.array(cluster, object) if isinstance(cluster, list | tuple) else cluster
    vcov = None if cluster is None else Cluster(labels)
    design, spec = _lay_out(plan_of(estimator, y, X, {**options, "vcov": vcov}))
    if spec.parameters.indices[0].index.constant == "profiled":
        raise InputError("A meat is for a model whose rows each have a score of their own.")
    block, nobs = design.source, checked_first_pass(design, spec).tally["nobs"][0]
    assert isinstance(block, Block)
    if isinstance(params, LinearFit) and not (params.absorbed or params._spec.endog):
        point, slopes = _at_fit(params, spec)
    else:
        point = point_of(params, spec, options)
        slopes = slopes_of_coefficients(point, spec)
    sums = sums_of(block, point, block.clusters[0]) if vcov else row_squares(block, point)[0]
    return Meat(sums, point, spec, slopes, nobs)
