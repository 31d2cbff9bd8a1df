"""Two-stage least squares."""

from typing import Any, Unpack

import numpy as np

from .._kernels.linalg.status import Status, coefficients, screen
from ..covariance.kinds import KINDS
from ..covariance.sandwich import Meat, meats
from ..data.layout import Design
from ..errors import IdentificationError, listing
from ..families.records import LEAST_SQUARES
from ..results.linear import IVFit
from ..results.solution import Contrast, Solution, Spec
from ..solvers.factor import NOBS
from ..solvers.space import RANK, RESIDUAL, point_at
from ..solvers.two_stage import two_stage
from .linear import KERNEL, assemble, covariance_of, degrees, reduce
from .pipeline import LINEAR_KEYS, Job, Model, Options, estimate


def solve_iv(design: Design, spec: Spec, job: Job) -> Solution:
    kind, layout = spec.kind or KINDS["classical"], design.layout
    if layout.instruments < len(spec.endog):
        raise IdentificationError(
            f"Too few instruments: {listing(spec.endog)} need {len(spec.endog)} from outside the "
            f"model, and there are {layout.instruments}."
        )
    reduced = reduce(design, kind)
    tally, slots = reduced.factor.tally, np.arange(len(layout.columns) + 2)
    excluded = len(slots) - 1 - layout.instruments
    endog = [1 + layout.columns.index(name) for name in spec.endog]
    joint = reduced.span(layout.intercept)
    space = reduced.span(layout.intercept, slots < excluded)
    instruments = reduced.span(layout.intercept, ~np.isin(slots, endog))
    columns = len(layout.columns) + layout.intercept - len(endog)
    status, active, _ = screen(tally, reduced.factor.fault, space.measures, columns)
    df = degrees(reduced, space, status, active)
    found = two_stage(reduced.factor, joint, space, instruments, endog, excluded, active)
    status[active & ~found.identified] = Status.FEW_INSTRUMENTS
    active &= found.identified

    regressions = [found.structural, found.control, *found.first_stages]
    robust: list[Any] = [None] * len(regressions)
    if kind.name != "classical" and active.any():
        points = [
            point_at(KERNEL, joint, np.ascontiguousarray(each.theta), active)
            for each in regressions
        ]
        robust = meats(reduced.source, points, kind, tally, joint.measures)
    contrasts = []
    for each, meat in zip(regressions, robust, strict=True):
        own_df = df + space.measures[:, RANK] - each.rank
        contrasts.append(
            Contrast(
                each.target,
                each.tested,
                covariance_of(kind, meat, reduced, each.residual, own_df),
                own_df,
            )
        )
    covariance = found.influence @ contrasts[0].covariance @ found.influence.mT
    # The test of over-identification is a large-sample one, with no corrections.
    main: Meat | None = robust[0]
    plain = main and main._replace(matrix=main.matrix if main.plain is None else main.plain)
    uncorrected = covariance_of(
        KINDS["HC0"], plain, reduced, found.structural.residual, tally[:, NOBS]
    )
    contrasts[0] = contrasts[0]._replace(covariance=uncorrected)
    space.measures[:, RESIDUAL] = found.structural.residual
    beta = coefficients(space, found.theta)
    solution = assemble(design, reduced, space, status, found.theta, beta, covariance, df, main)
    return solution._replace(contrasts=tuple(contrasts))


_COVARIANCES = ("classical", "HC0", "HC1", "cluster", "HAC")
_IV = Model(
    "iv", LEAST_SQUARES, solve_iv, IVFit, LINEAR_KEYS, _COVARIANCES, "Two-stage least squares"
)


def iv(
    y: Any,
    X: Any = None,
    *,
    endog: Any,
    instruments: Any,
    absorb: Any = None,
    use_t: bool = True,
    **options: Unpack[Options],
) -> IVFit:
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
    return estimate(_IV, y, X, options, None, use_t, absorb, instruments, endog)
