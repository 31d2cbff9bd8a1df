"""What a solver found, as the plain record that a result keeps."""

from typing import Any

import numpy as np

from .._kernels.linalg.estimates import estimates
from .._kernels.linalg.status import Status
from .._types import Array, Flags, Floats
from ..analysis.contrasts import nan_if_in_range
from ..analysis.record import Columns, Record, Span, Spec
from ..covariance.base import Covariance
from ..solvers.batched import failed
from ..solvers.coordinates import Coordinates
from ..solvers.first_pass import FirstPass


def checked_estimates(
    values: Floats, jacobian: Floats, kept: Flags, covariance: Covariance, status: Array
) -> tuple[Array, Floats, Floats, bool]:
    """The statuses; the estimates and their errors, with NaN where there are none; and whether
    any problem dropped a column."""
    if covariance.n_clusters is not None:
        status = failed(status, covariance.n_clusters.min(1) < 2, Status.ONE_CLUSTER)
    params, se, dropped = estimates(values, jacobian, covariance.matrix, kept, status)
    if covariance.undefined is not None:
        size = np.abs(jacobian).max(2, keepdims=True)
        se += nan_if_in_range(jacobian / np.where(size > 0, size, 1), covariance.undefined)
    return status, params, se, dropped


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
