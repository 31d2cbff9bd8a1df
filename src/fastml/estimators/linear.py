"""Least squares, with or without absorbed effects."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np

from .._kernels.linalg.status import Status, screen
from .._kernels.passes.levels import combine_lanes
from .._types import Array, Flags, Floats
from ..analysis.effects import recover_effects
from ..analysis.record import Record, Spec
from ..covariance.base import Absorbed, Covariance, Equations
from ..covariance.kinds import CLASSICAL
from ..data.block import Block, Source
from ..data.layout import NOTHING, Design
from ..families.family import LEAST_SQUARES, SAMPLE_MEAN
from ..results.linear import LinearFit
from ..solvers.batched import NO_MASS, OK, failed
from ..solvers.coordinates import Coordinates, Point, coordinates_of
from ..solvers.effects.absorption import Absorption, absorb
from ..solvers.effects.factors import Sample, factors_from
from ..solvers.first_pass import FirstPass, first_pass
from ..solvers.least_squares import refined_coefficients
from ..solvers.objective import RowScores
from ..solvers.space import Space, span
from .factors import Singletons, keeps_singletons, with_rows_dropped
from .options import LINEAR_KEYS, Options
from .outcomes import one_outcome, side_by_side
from .pipeline import estimator
from .plan import Model, Plan, make_plan
from .records import record_of
from .small import is_small, small_record

KERNEL = LEAST_SQUARES.kernel


class Reduced(NamedTuple):
    """The data as a triangle, after any effects are absorbed. ``absorbed`` counts those beyond the
    constant, and ``clustered`` the ones among them that count against a clustered covariance."""

    source: Source
    first: FirstPass
    absorption: Absorption | None = None
    absorbed: int = 0
    clustered: int = 0
    sample: Sample | None = None

    def span(self, intercept: bool, select: Flags | None = None) -> Space:
        if self.absorption is None:
            return span(self.first, intercept, select)
        return self.absorption.span(select)

    def screen(self, space: Space, columns: int) -> tuple[Array, Floats]:
        """The statuses, and the residual degrees of freedom."""
        tally = self.first.tally
        status = screen(tally, self.first.fault, space.measures, columns + 1)
        df = tally["nobs"] - space.measures["rank"]
        if self.absorbed:
            df -= self.absorbed
            status = failed(status, df < 1, Status.TOO_FEW_ROWS)
        return status, df

    def equations(
        self, point: Point, space: Space, residual: Floats, df: Floats, **parts: Any
    ) -> Equations:
        """The normal equations of a regression with this residual mean square. In the working
        basis their bread is the identity over the mass."""
        mass = self.first.tally["mass"] + NO_MASS
        return Equations(
            scores=RowScores(self.source, point),
            bread=(1 / mass)[:, None, None],
            used=space.used,
            dispersion=residual * mass / np.maximum(df, 1),
            df_resid=df,
            df_clustered=df + (self.absorbed - self.clustered) if self.absorbed else df,
            tally=self.first.tally,
            measures=space.measures,
            absorbed=self.absorption and Absorbed(self.absorption.projection),
            **parts,
        )


def reduce(design: Design, options: Mapping[str, Any] = NOTHING) -> Reduced:
    source, keeps = design.source, keeps_singletons(options)
    if not design.absorbed:
        return Reduced(source, first_pass(source, KERNEL))
    assert isinstance(source, Block)
    found, sample = absorb(source, KERNEL, factors_from(design.absorbed, design.slopes), keeps)
    if isinstance(found, Block):
        return Reduced(found, first_pass(found, KERNEL), sample=sample)
    absorbed, clustered = found.parameters() - 1, found.parameters(source.clusters) - 1
    return Reduced(found.block, found.first, found, absorbed, clustered, sample)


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
    if reduced.sample is not None:
        record = with_rows_dropped(record, reduced.sample)
    if found is None or record.status[0]:
        return record
    total = space.measures["total"] + found.explained[-1] - found.mean[-1] ** 2
    # The effects of the residual, which is the response less the fit of the tile's columns.
    residual, size = np.zeros(len(found.explained)), space.theta.shape[1]
    residual[:size], residual[-1] = -space.whitener[0, :size, :size] @ space.theta[0], 1
    effects = combine_lanes(found.table, residual / space.basis.response_scale[0])
    return record._replace(
        total=total, effects=recover_effects(found, design.absorbed, record, space, effects)
    )


def solve_linear(design: Design, spec: Spec, plan: Plan[Any]) -> Record:
    block = design.source
    if type(block) is Block and block.problems == 1 and is_small(spec, block):
        record, sound = small_record(spec, block)
        if sound[0]:
            return record
    return solve_reduced(design, spec, reduce(design, plan.options))


def solve_together(
    designs: Sequence[Design], specs: Sequence[Spec], plan: Plan[Any]
) -> list[Record] | None:
    """Several outcomes share one absorption and one QR pass. None if a row is at fault."""
    joint = reduce(side_by_side(designs), plan.options)
    if joint.first.fault["reason"][0] or not joint.first.tally["live"][0]:
        return None
    records = []
    for place, (design, spec) in enumerate(zip(designs, specs, strict=True)):
        source, first, absorption = one_outcome(
            design, place, joint.source, joint.first, joint.absorption
        )
        reduced = joint._replace(source=source, first=first, absorption=absorption)
        records.append(solve_reduced(design, spec, reduced))
    return records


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
    residual = space.measures["residual"]
    equations = reduced.equations(point, space, residual, df, jacobian=coordinates.jacobian)
    kind = spec.kind if spec.kind and np.count_nonzero(active) else CLASSICAL
    covariance = kind.estimate(equations)
    return linear_record(design, spec, reduced, coordinates, status, covariance, df, coefficients)


OLS = Model(
    "ols",
    LEAST_SQUARES,
    solve_linear,
    LinearFit,
    LINEAR_KEYS,
    "least squares",
    absorbs=True,
    solve_together=solve_together,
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
    y: Any,
    X: Any = None,
    *,
    absorb: Any = None,
    singletons: Singletons = "drop",
    use_t: bool = True,
    **options: Unpack[Options],
) -> Plan[LinearFit]:
    """Least squares by Householder QR.

    Parameters
    ----------
    y, X
        A formula and its data, or a response and a matrix. The matrix is taken as it is given;
        ``intercept=True`` adds a constant.
    absorb
        Factors whose effects are absorbed: an array of labels or a list of them. In a formula
        they follow a bar, as in "y ~ x | firm + year", where ``firm[year]`` adds a slope for
        each firm.
    singletons
        Whether to "drop" or "keep" the rows that are alone in a level of an absorbed factor.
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
    settings = {"singletons": singletons}
    return make_plan(OLS, y, X, options, settings=settings, use_t=use_t, absorb=absorb)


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
