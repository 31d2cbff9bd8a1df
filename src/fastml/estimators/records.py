"""What a solver found, as the plain record that a result keeps."""

from typing import Any

import numpy as np

from .._types import Array, Flags, Floats
from ..analysis.fitted import checked_estimates
from ..analysis.record import Columns, Record, Span, Spec
from ..covariance.base import Covariance
from ..solvers.coordinates import Coordinates
from ..solvers.first_pass import FirstPass


def record_of(
    spec: Spec,
    first: FirstPass,
    coordinates: Coordinates,
    status: Array,
    theta: Floats,
    covariance: Covariance,
    df_resid: Floats,
    coefficients: Floats | None = None,
    **parts: Any,
) -> Record:
    """``coefficients`` are given if they are known better than theta gives them. The ``parts``
    are the record's optional fields."""
    values = coordinates.coefficients(theta) if coefficients is None else coefficients
    jacobian, kept = coordinates.jacobian, coordinates.kept
    if len(spec.names) < theta.shape[1]:
        named = spec.parameters.named
        values, jacobian = values[:, named].copy(), jacobian[:, named].copy()
        kept = kept[:, named].copy()
        if covariance.coefficient_df is not None:
            covariance = covariance._replace(coefficient_df=covariance.coefficient_df[:, named])
    if spec.family.report:
        with np.errstate(all="ignore"):  # a failed problem may have any values
            values, slopes = spec.family.report.reported(values)
            values, jacobian = np.ascontiguousarray(values), slopes @ jacobian
        kept = ~((slopes != 0) & ~kept[:, None]).any(2)
    status, params, se, dropped = checked_estimates(values, jacobian, kept, covariance, status)
    spans = [
        space and Span(space.measures, space.relation, space.triangle if dropped else None)
        for space in coordinates.spaces
    ]
    columns = Columns(
        basis=coordinates.basis,
        whitener=coordinates.whitener,
        ill_conditioned=coordinates.ill_conditioned,
        used=coordinates.used,
        origin=coordinates.origin,
        spans=tuple(spans),
    )
    return Record(
        status=status,
        params=params,
        se=se,
        kept=kept,
        theta=theta,
        jacobian=jacobian,
        covariance=covariance,
        df_resid=df_resid,
        tally=first.tally,
        digest=first.digest,
        fault=first.fault,
        columns=columns,
        **parts,
    )


def without_estimates(record: Record, unknown: Flags) -> Record:
    """The record with NaN for the marked parameters and their standard errors."""
    params, se = (np.where(unknown, np.nan, each) for each in (record.params, record.se))
    return record._replace(params=params, se=se)
