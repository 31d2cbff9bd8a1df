"""Least squares, with or without absorbed effects."""

from typing import Any, NamedTuple, Unpack

import numpy as np

from .._kernels.linalg.status import Status, screen
from .._types import Array, Flags, Floats
from ..analysis.effects import recover_effects
from ..analysis.record import Record, Spec
from ..covariance.base import Covariance, CovarianceType, Equations
from ..covariance.kinds import CLASSICAL
from ..data.block import Block, Source
from ..data.layout import Design
from ..errors import InputError
from ..families.family import LEAST_SQUARES, SAMPLE_MEAN
from ..results.linear import LinearFit
from ..solvers.absorb import Absorption, absorb, clustered_parameters
from ..solvers.batched import OK, failed
from ..solvers.coordinates import Coordinates, Point, coordinates_of
from ..solvers.first_pass import FirstPass, first_pass
from ..solvers.least_squares import refined_coefficients
from ..solvers.objective import RowScores
from ..solvers.space import Space, span
from .options import LINEAR_KEYS, Options
from .pipeline import estimator
from .plan import Model, Plan, make_plan
from .records import record_of

KERNEL = LEAST_SQUARES.kernel
_NO_MASS = 1e-150  # stands for that of a failed problem without rows


class Reduced(NamedTuple):
    """The data as a triangle, after any effects are absorbed. ``absorbed`` counts those beyond the
    constant, and ``clustered`` the ones among them that count against a clustered covariance."""

    source: Source
    first: FirstPass
    absorption: Absorption | None = None
    absorbed: int = 0
    clustered: int = 0

    def span(self, intercept: bool, select: Flags | None = None) -> Space:
        if self.absorption is None:
            return span(self.first, intercept, select)
        return span(self.first, True, select, self.absorption.explained, self.absorption.tolerance)

    def screen(self, space: Space, columns: int) -> tuple[Array, Floats]:
        """The statuses, and the residual degrees of freedom."""
        tally = self.first.tally
        status = screen(tally, self.first.fault, space.measures, columns + 1)
        df = tally["nobs"] - space.measures["rank"]
        if self.absorbed:
            df -= self.absorbed
            status = failed(status, df < 1, Status.TOO_FEW_ROWS)
        return status, df

    def equations(self, point: Point, space: Space, residual: Floats, df: Floats) -> Equations:
        """The normal equations of a regression with this residual mean square. In the working
        basis their bread is the identity over the mass."""
        mass = self.first.tally["mass"] + _NO_MASS
        return Equations(
            scores=RowScores(self.source, point),
            bread=(1 / mass)[:, None, None],
            used=space.used,
            dispersion=residual * mass / np.maximum(df, 1),
            df_resid=df,
            df_clustered=df + (self.absorbed - self.clustered) if self.absorbed else df,
            tally=self.first.tally,
            measures=space.measures,
        )


def reduce(design: Design, kind: CovarianceType) -> Reduced:
    source = design.source
    if not design.absorbed:
        return Reduced(source, first_pass(source, KERNEL))
    if getattr(kind, "power", 0):
        raise InputError(
            f"{kind.label} is not available with absorbed effects. Use HC1 or clusters."
        )
    assert isinstance(source, Block)
    found = absorb(source, KERNEL)
    counted = clustered_parameters(found, source.clusters) if source.clusters else found.parameters
    return Reduced(found.block, found.first, found, found.parameters - 1, counted - 1)


def linear_record(
    design: Design,
    spec: Spec,
    reduced: Reduced,
    coordinates: Coordinates,
    status: Array,
    covariance: Covariance,
    df: Floats,
    coefficients: Floats | None = None,
) -> Record:
    """The estimate is the space's theta."""
    space, found = coordinates.main, reduced.absorption
    record = record_of(
        spec, reduced.first, coordinates, status, space.theta, covariance, df, coefficients
    )
    if found is None or record.status[0]:
        return record
    total = space.measures["total"] + found.explained[-1] - found.mean[-1] ** 2
    return record._replace(total=total, effects=recover_effects(found, design.absorbed, record))


def solve_linear(design: Design, spec: Spec, plan: Plan[Any]) -> Record:
    return solve_reduced(design, spec, reduce(design, spec.kind or CLASSICAL))


def solve_reduced(design: Design, spec: Spec, reduced: Reduced, refine: bool = True) -> Record:
    layout, coefficients = design.layout, None
    space = reduced.span(layout.intercept)
    status, df = reduced.screen(space, len(layout.columns) + layout.intercept)
    active, coordinates = status == OK, coordinates_of(spec.parameters, [space])
    if refine and not reduced.absorption:
        tally = reduced.first.tally
        coefficients, measures = refined_coefficients(reduced.source, coordinates, tally, active)
        if measures is not space.measures:
            space = space._replace(measures=measures)
            coordinates = coordinates._replace(spaces=(space,))
    point = coordinates.point(KERNEL, spec.parameters, space.theta, active)
    equations = reduced.equations(point, space, space.measures["residual"], df)
    kind = spec.kind if spec.kind and np.count_nonzero(active) else CLASSICAL
    covariance = kind.estimate(equations)
    return linear_record(design, spec, reduced, coordinates, status, covariance, df, coefficients)


OLS = Model(
    "ols", LEAST_SQUARES, solve_linear, LinearFit, LINEAR_KEYS, "least squares", absorbs=True
)
_NORMAL = OLS._replace(
    name="normal",
    family=SAMPLE_MEAN,
    keys=LINEAR_KEYS - {"intercept", "names"},
    title="Normal sample",
    takes_regressors=False,
)


@estimator
def ols(
    y: Any, X: Any = None, *, absorb: Any = None, use_t: bool = True, **options: Unpack[Options]
) -> Plan[LinearFit]:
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
    return make_plan(OLS, y, X, options, use_t=use_t, absorb=absorb)


@estimator
def normal(
    y: Any, data: Any = None, /, *, use_t: bool = True, **options: Unpack[Options]
) -> Plan[LinearFit]:
    """The mean and variance of a normal sample: an array, or a column's name and its data.

    Examples
    --------
    >>> fit = fm.normal([4.0, 5.0, 9.0])
    >>> fit["mean"].estimate, round(fit.sigma2, 9)
    (6.0, 7.0)
    """
    return make_plan(_NORMAL, y, data, options, use_t=use_t)
