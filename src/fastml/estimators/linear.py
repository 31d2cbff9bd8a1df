"""Least squares, with or without absorbed effects."""

from typing import Any, NamedTuple, Unpack

import numpy as np

from .._kernels.linalg.status import Status, coefficients, estimates, screen
from .._types import Array, Flags, Floats
from ..analysis.contrasts import undefined
from ..covariance.kinds import KINDS, Kind
from ..covariance.sandwich import Meat, linear_covariance, meats
from ..data.block import Block, Source
from ..data.layout import Design
from ..errors import InputError
from ..families.records import LEAST_SQUARES
from ..results.effects import recover_effects
from ..results.linear import LinearFit
from ..results.solution import Solution, Spec
from ..solvers.absorb import Absorption, absorb, clustered_parameters
from ..solvers.factor import NOBS, Factor, factorize
from ..solvers.least_squares import refined_coefficients
from ..solvers.space import RANK, RESIDUAL, TOTAL, Space, point_at, span
from .pipeline import LINEAR_KEYS, Job, Model, Options, estimate

KERNEL = LEAST_SQUARES.kernel


class Reduced(NamedTuple):
    """The data as a triangle, after any effects are absorbed. ``absorbed`` counts those beyond the
    constant, and ``clustered`` the ones among them that count against a clustered covariance."""

    source: Source
    factor: Factor
    absorption: Absorption | None = None
    absorbed: int = 0
    clustered: int = 0

    def span(self, intercept: bool, select: Flags | None = None) -> Space:
        if self.absorption is None:
            return span(self.factor, intercept, select)
        return span(self.factor, True, select, self.absorption.explained, self.absorption.tolerance)


def reduce(design: Design, kind: Kind) -> Reduced:
    source = design.source
    if not design.absorbed:
        return Reduced(source, factorize(source, KERNEL))
    if kind.power:
        raise InputError(
            f"{kind.name} is not available with absorbed effects. Use HC1 or clusters."
        )
    assert isinstance(source, Block)
    found = absorb(source, KERNEL)
    counted = (
        clustered_parameters(found, source.clusters) if kind.name == "cluster" else found.parameters
    )
    return Reduced(found.block, found.factor, found, found.parameters - 1, counted - 1)


def degrees(reduced: Reduced, space: Space, status: Array, active: Flags) -> Floats:
    """The residual degrees of freedom. A problem fails if absorbed effects leave it none."""
    df = reduced.factor.tally[:, NOBS] - space.measures[:, RANK]
    if reduced.absorbed:
        df -= reduced.absorbed
        status[active & (df < 1)] = Status.TOO_FEW_ROWS
        active &= df >= 1
    return df


def covariance_of(
    kind: Kind, meat: Meat | None, reduced: Reduced, residual: Floats, df: Floats
) -> Floats:
    """Of the coefficients of working columns, in a regression with this residual mean square."""
    if meat is None:
        return np.eye(reduced.factor.basis.shape[2]) * (residual / np.maximum(df, 1))[:, None, None]
    free = df + (reduced.absorbed - reduced.clustered) if reduced.absorbed else df
    return linear_covariance(kind, meat, reduced.factor.tally, free)


def assemble(
    design: Design,
    reduced: Reduced,
    space: Space,
    status: Array,
    theta: Floats,
    beta: Floats,
    covariance: Floats,
    df: Floats,
    meat: Meat | None,
) -> Solution:
    factor, layout = reduced.factor, design.layout
    groups = pinned = rows = None
    if meat is not None:
        _, pinned, rows, groups, _ = meat
    table, least_rank = estimates(space, beta, covariance, status, groups)
    if pinned is not None:
        table[:, 1] += undefined(space.mapping, pinned)
    dropped = least_rank < len(layout.columns) - layout.instruments + layout.intercept
    solution = Solution(
        status, factor.fault, factor.tally, factor.digest, space, theta, table, covariance, df,
        factor.triangle if dropped else None, groups, pinned, rows,
    )  # fmt: skip
    if reduced.absorption is None or status[0]:
        return solution
    found = reduced.absorption
    total = space.measures[:, TOTAL] + found.explained[-1] - found.mean[-1] ** 2
    effects = recover_effects(found, design.absorbed, space, theta)
    return solution._replace(total=total, effects=effects)


def solve_linear(design: Design, spec: Spec, job: Job) -> Solution:
    return solve_reduced(design, spec, reduce(design, spec.kind or KINDS["classical"]))


def solve_reduced(design: Design, spec: Spec, reduced: Reduced, refine: bool = True) -> Solution:
    kind, layout = spec.kind or KINDS["classical"], design.layout
    source, tally = reduced.source, reduced.factor.tally
    space = reduced.span(layout.intercept)
    columns = len(layout.columns) + layout.intercept
    status, active, some = screen(tally, reduced.factor.fault, space.measures, columns)
    df, meat = degrees(reduced, space, status, active), None
    if reduced.absorption or not refine:
        beta = coefficients(space, space.theta)
    else:
        beta = refined_coefficients(source, space, tally, active)
    if some and kind.name != "classical":
        [meat] = meats(
            source, [point_at(KERNEL, space, space.theta, active)], kind, tally, space.measures
        )
    covariance = covariance_of(kind, meat, reduced, space.measures[:, RESIDUAL], df)
    return assemble(design, reduced, space, status, space.theta, beta, covariance, df, meat)


_COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC")
OLS = Model("ols", LEAST_SQUARES, solve_linear, LinearFit, LINEAR_KEYS, _COVARIANCES)
_NORMAL = OLS._replace(
    name="normal", keys=LINEAR_KEYS - {"intercept", "names"}, title="Normal sample", only="mean"
)


def ols(
    y: Any, X: Any = None, *, absorb: Any = None, use_t: bool = True, **options: Unpack[Options]
) -> LinearFit:
    """Least squares by Householder QR.

    Parameters
    ----------
    y, X
        A formula and its data, or a response and a matrix. The matrix is taken as it is given;
        ``intercept=True`` adds a constant.
    absorb
        Factors whose effects are absorbed: an array of labels or a list of them. In a formula
        they follow a bar, as in "y ~ x | firm + year".
    use_t
        False gives normal and chi-squared tests in place of t and F.
    **options
        ``vcov``, ``weights`` (of precision), ``freq``, ``offset``, ``intercept``, ``names``,
        ``missing``, ``threads`` and ``progress``.

    Examples
    --------
    >>> fit = fm.ols("lwage ~ educ + exper", wages, vcov="HC3")
    >>> fit.params.round(3), fit.se.round(4)
    (array([0.217, 0.098, 0.01 ]), array([0.116 , 0.0082, 0.0016]))
    """
    return estimate(OLS, y, X, options, None, use_t, absorb)


def normal(
    y: Any, data: Any = None, /, *, use_t: bool = True, **options: Unpack[Options]
) -> LinearFit:
    """The mean and variance of a normal sample: an array, or a column's name and its data.

    Examples
    --------
    >>> fit = fm.normal([4.0, 5.0, 9.0])
    >>> fit["mean"].estimate, round(fit.sigma2, 9)
    (6.0, 7.0)
    """
    return estimate(_NORMAL, y, data, options, None, use_t)
