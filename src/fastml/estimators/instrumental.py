"""Two-stage least squares."""

from typing import Any, Unpack

import numpy as np

from .._kernels.families.family import LeastSquares
from .._kernels.linalg.status import Status
from ..analysis.record import Contrast, Record, Spec
from ..covariance.base import between
from ..covariance.kinds import CLASSICAL
from ..data.layout import Design
from ..errors import IdentificationError, listing
from ..families.family import LEAST_SQUARES
from ..families.layout import index_table
from ..results.instrumental import IVFit
from ..solvers.batched import OK, failed
from ..solvers.coordinates import Point, coordinates_of
from ..solvers.space import leading
from ..solvers.two_stage import two_stage
from .linear import linear_record, reduce
from .options import LINEAR_KEYS, Options
from .pipeline import estimator
from .plan import Model, Plan, make_plan


def solve_iv(design: Design, spec: Spec, plan: Plan[Any]) -> Record:
    kind, layout = spec.kind or CLASSICAL, design.layout
    if layout.instruments < len(spec.endog):
        raise IdentificationError(
            f"Too few instruments: {listing(spec.endog)} need {len(spec.endog)} from outside the "
            f"model, and there are {layout.instruments}."
        )
    reduced = reduce(design, kind)
    columns, excluded = np.arange(len(layout.columns) + 2), 1 + layout.main_width
    endog = [1 + layout.columns.index(name) for name in spec.endog]
    joint = reduced.span(layout.intercept)
    space = reduced.span(layout.intercept, columns < excluded)
    instruments = reduced.span(layout.intercept, ~np.isin(columns, endog))
    status, df = reduced.screen(space, len(layout.columns) + layout.intercept - len(endog))
    found = two_stage(joint, space, instruments, endog, excluded, status == OK)
    status = failed(status, ~found.identified, Status.FEW_INSTRUMENTS)

    table, models = index_table([range(1, len(columns) - 1)]), []
    regressions = [found.structural, found.control, *found.first_stages]
    for each in regressions:
        point = Point(
            family=LeastSquares(each.of_response),
            indices=table,
            basis=joint.basis,
            whitener=joint.whitener,
            ill_conditioned=joint.ill_conditioned,
            theta=np.ascontiguousarray(each.theta),
            active=status == OK,
        )
        own_df = df + space.measures["rank"] - each.rank
        models.append(reduced.equations(point, joint, each.residual, own_df))
    kind = kind if (status == OK).any() else CLASSICAL
    meats = kind.meats(models)
    covariances = list(map(kind.from_meat, models, meats))
    contrasts = [
        Contrast(each.target, each.tested, covariance.matrix, covariance.df)
        for each, covariance in zip(regressions, covariances, strict=True)
    ]
    # The test of over-identification is a large-sample one, with no corrections.
    model, meat = models[0], meats[0]
    if meat is None:
        uncorrected = (
            covariances[0].matrix * (df / np.maximum(model.tally["nobs"], 1))[:, None, None]
        )
    else:
        uncorrected = between(
            model.bread, meat.matrix if meat.uncorrected is None else meat.uncorrected
        )
    contrasts[0] = contrasts[0]._replace(covariance=uncorrected)

    influence = found.influence[:, :excluded]
    covariance = covariances[0]._replace(matrix=influence @ covariances[0].matrix @ influence.mT)
    measures = space.measures.copy()
    measures["residual"] = found.structural.residual
    space = leading(space._replace(theta=found.theta, measures=measures), layout.main_width)
    coordinates = coordinates_of(spec.parameters, [space])
    record = linear_record(design, spec, reduced, coordinates, status, covariance, df)
    return record._replace(contrasts=tuple(contrasts))


_IV = Model(
    name="iv",
    family=LEAST_SQUARES,
    solve=solve_iv,
    result=IVFit,
    keys=LINEAR_KEYS,
    method="two-stage least squares",
    title="Two-stage least squares",
    absorbs=True,
)


@estimator
def iv(
    y: Any,
    X: Any = None,
    *,
    endog: Any,
    instruments: Any,
    absorb: Any = None,
    use_t: bool = True,
    **options: Unpack[Options],
) -> Plan[IVFit]:
    """Two-stage least squares.

    Parameters
    ----------
    y, X
        The structural equation, with its endogenous regressors, as for ``ols``.
    endog
        With a formula, the endogenous variables or terms; every term that uses one is endogenous.
        With arrays, the names or positions of columns of X.
    instruments
        The excluded instruments: terms with a formula, a matrix with arrays.
    absorb, use_t, **options
        As for ``ols``. HC2 and HC3 are not defined here.

    Examples
    --------
    >>> fit = fm.iv("lwage ~ educ + exper", mroz, endog=["educ"], instruments=["motheduc"])
    >>> round(fit["educ"].estimate, 3), round(fit.first_stage["educ"].statistic)
    (0.054, 75)
    """
    if endog is None or instruments is None:
        raise IdentificationError("Too few instruments: iv needs both endog and instruments.")
    return make_plan(
        _IV, y, X, options, use_t=use_t, absorb=absorb, instruments=instruments, endog=endog
    )
