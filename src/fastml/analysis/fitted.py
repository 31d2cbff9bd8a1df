"""A finished fit's point for a new pass over its rows, and the fit with what that pass found."""

import numpy as np

from .._kernels.linalg.estimates import estimates
from .._kernels.linalg.status import Status
from .._types import Array, Flags, Floats
from ..covariance.base import Covariance
from ..solvers.batched import failed
from ..solvers.coordinates import Point
from .contrasts import nan_without_variance
from .record import Record, Spec


def fitted_point(record: Record, spec: Spec) -> Point:
    columns = record.columns
    assert columns is not None
    return Point(
        family=spec.family.kernel,
        indices=spec.parameters.table,
        basis=columns.basis,
        whitener=columns.whitener,
        ill_conditioned=columns.ill_conditioned,
        theta=record.theta,
        active=np.ones(1, bool),
    )


def checked_estimates(
    values: Floats, jacobian: Floats, kept: Flags, covariance: Covariance, status: Array
) -> tuple[Array, Floats, Floats, bool]:
    """The statuses; the estimates and their errors, with NaN where there are none; and whether
    any problem dropped a column."""
    if covariance.n_clusters is not None:
        status = failed(status, covariance.n_clusters.min(1) < 2, Status.ONE_CLUSTER)
    params, se, dropped = estimates(values, jacobian, covariance.matrix, kept, status)
    if covariance.undefined is not None or covariance.rounding is not None:
        se += nan_without_variance(jacobian, covariance)
    return status, params, se, dropped


def with_covariance(record: Record, covariance: Covariance) -> Record:
    status, _, se, _ = checked_estimates(
        record.params, record.jacobian, ~np.isnan(record.params), covariance, record.status
    )
    return record._replace(status=status, se=se, covariance=covariance)
