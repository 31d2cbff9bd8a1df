"""Instrumental variables: two-stage least squares and LIML."""

from typing import Any, Literal, Unpack

import numpy as np

from .._kernels.linalg.status import Status
from ..analysis.record import Record, Spec
from ..covariance.kinds import CLASSICAL
from ..data.layout import Design
from ..errors import IdentificationError, listing
from ..families.family import LEAST_SQUARES
from ..habits import check_choice
from ..results.instrumental import IVFit
from ..solvers import auxiliary
from ..solvers.batched import OK, failed
from ..solvers.coordinates import coordinates_of
from ..solvers.space import leading
from ..solvers.two_stage import geometry_of, k_class, liml_kappa
from .factors import Singletons
from .instrument_tests import Regressions, covariance_and_tests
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
    reduced = reduce(design, plan.options)
    columns, excluded = np.arange(len(layout.columns) + 2), 1 + layout.main_width
    endog = [1 + layout.columns.index(name) for name in spec.endog]
    joint = reduced.span(layout.intercept)
    space = reduced.span(layout.intercept, columns < excluded)
    instruments = reduced.span(layout.intercept, ~np.isin(columns, endog))
    status, df = reduced.screen(space, len(layout.columns) + layout.intercept - len(endog))
    geometry = geometry_of(joint, space, instruments, endog, excluded, status == OK)
    found = k_class(
        geometry, space.used, liml_kappa(geometry) if spec.title == _LIML.title else None
    )
    status = failed(status, ~found.identified, Status.FEW_INSTRUMENTS)

    kind = kind if (status == OK).any() else CLASSICAL
    shared = Regressions(reduced, joint, geometry, kind, df + space.measures["rank"], status)
    structural = auxiliary.structural(geometry, found)
    main, tests = covariance_and_tests(design, spec, shared, structural, found.kappa)
    covariance = main.covariance.transformed(found.influence[:, :excluded])
    if not kind.robust:  # a multiple of the identity in the joint columns
        variance = main.covariance.matrix[:, :1, :1]
        covariance = covariance._replace(matrix=variance * found.bread[:, :excluded, :excluded])

    measures = space.measures.copy()
    measures["residual"] = geometry.mean_square(structural.residual)
    space = leading(space._replace(theta=found.theta, measures=measures), layout.main_width)
    coordinates = coordinates_of(spec.parameters, [space])
    record = linear_record(design, spec, reduced, coordinates, status, covariance, df)
    return record._replace(instruments=tests)


_2SLS = Model(
    name="iv",
    family=LEAST_SQUARES,
    solve=solve_iv,
    result=IVFit,
    keys=LINEAR_KEYS,
    method="two-stage least squares",
    title="Two-stage least squares",
    absorbs=True,
)
_LIML = _2SLS._replace(title="LIML")
METHODS = {"2sls": _2SLS, "liml": _LIML}


@estimator
def iv(
    y: Any,
    X: Any = None,
    *,
    endog: Any,
    instruments: Any,
    method: Literal["2sls", "liml"] = "2sls",
    absorb: Any = None,
    singletons: Singletons = "drop",
    use_t: bool = True,
    **options: Unpack[Options],
) -> Plan[IVFit]:
    """Instrumental variables.

    Parameters
    ----------
    y, X
        The structural equation, with its endogenous regressors, as for ``ols``.
    endog
        With a formula, the endogenous variables or terms; every term that uses one is endogenous.
        With arrays, the names or positions of columns of X.
    instruments
        The excluded instruments: terms with a formula, a matrix with arrays.
    method
        Two-stage least squares, or limited-information maximum likelihood, which has less bias
        where there are many weak instruments.
    absorb, singletons, use_t, **options
        As for ``ols``. HC2 and HC3 are not defined here.

    Examples
    --------
    >>> fit = fm.iv("lwage ~ educ + exper", mroz, endog=["educ"], instruments=["motheduc"])
    >>> round(fit["educ"].estimate, 3), round(fit.first_stage["educ"].statistic)
    (0.054, 75)
    """
    if endog is None or instruments is None:
        raise IdentificationError("Too few instruments: iv needs both endog and instruments.")
    check_choice("method", method, METHODS)
    return make_plan(
        METHODS[method],
        y,
        X,
        options,
        settings={"singletons": singletons},
        use_t=use_t,
        absorb=absorb,
        instruments=instruments,
        endog=endog,
    )
