"""Variances and Wald statistics of functions of the working parameters."""

from typing import NamedTuple

import numpy as np

from .._types import Flags, Floats
from ..covariance.base import IN_RANGE, Covariance, CovarianceType
from ..data.faults import rows_named
from ..errors import InputError

# An eigenvalue of a covariance below this, relative to the largest variance, is rounding.
SINGULAR = 1e-13
# Restrictions of unit size are dependent if a pivot of their QR factor is under this.
_REDUNDANT = 1e-14


class WorkingCovariance(NamedTuple):
    """That of one fit's working parameters, the first ``common`` of which share their units.

    Whatever depends on the range of ``undefined`` has no defined variance. ``rank`` is the most
    restrictions that can be tested at once. A variance below that of ``rounding`` is zero.
    """

    matrix: Floats
    common: int
    undefined: Floats | None = None
    rank: float = np.inf
    rounding: Floats | None = None

    def nan_if_undefined(self, gradients: Floats) -> Floats:
        """NaN for each gradient that has no defined variance, else 0."""
        return nan_without_variance(gradients, self)

    def standard_errors(self, gradients: Floats) -> Floats:
        size, scaled = np.abs(gradients).max(-1), _of_unit_size(gradients)
        variance = _forms(scaled, self.matrix) + self.nan_if_undefined(scaled)
        return size * np.sqrt(np.where(variance < 0, np.nan, variance))

    def wald(self, gaps: Floats, gradients: Floats) -> float:
        """gaps' (G V G')^-1 gaps, or NaN if that covariance is singular or undefined."""
        spread = np.sqrt(np.abs(np.diag(self.matrix)))
        spread[: self.common] = spread[: self.common].max(initial=0)
        spread[spread == 0] = 1
        size = np.abs(gradients * spread).max(1)
        if not np.isfinite(self.matrix).all():
            return np.nan
        axes, upper = np.linalg.qr((gradients * spread / np.where(size > 0, size, 1)[:, None]).T)
        if len(upper) < len(gaps) or (np.abs(np.diag(upper)) < _REDUNDANT).any():
            raise InputError("The restrictions are redundant or contradictory; leave some out.")
        values, vectors = np.linalg.eigh(axes.T @ (self.matrix / np.outer(spread, spread)) @ axes)
        if (
            len(gaps) > self.rank
            or values[0] < SINGULAR
            or np.isnan(self.nan_if_undefined((axes @ vectors).T / spread)).any()
        ):
            return np.nan
        return float(((np.linalg.solve(upper.T, gaps / size) @ vectors) ** 2 / values).sum())


def joint_wald(theta: Floats, matrices: Floats, tested: Flags) -> Floats:
    """Per problem, the statistic for working parameters of one unit being zero. NaN if singular."""
    size = np.abs(np.diagonal(matrices, axis1=1, axis2=2)).max(1)
    usable = np.isfinite(matrices).all((1, 2)) & (size > 0) & tested.any(1)
    size, tested = np.where(usable, size, 1), tested & usable[:, None]
    both = tested[:, :, None] & tested[:, None, :]
    values, vectors = np.linalg.eigh(
        np.where(both, matrices / size[:, None, None], np.eye(theta.shape[1]))
    )
    squares = (np.where(tested, theta, 0)[:, None] @ vectors)[:, 0] ** 2
    statistic = (squares / np.maximum(values, SINGULAR)).sum(1) / size
    return np.where(usable & (values[:, 0] >= SINGULAR), statistic, np.nan)


def _forms(gradients: Floats, matrix: Floats) -> Floats:
    return np.einsum("...i,...i", gradients @ matrix, gradients)


def _of_unit_size(gradients: Floats) -> Floats:
    size = np.abs(gradients).max(-1, keepdims=True)
    return gradients / np.where(size > 0, size, 1)


def nan_if_in_range(gradients: Floats, projector: Floats) -> Floats:
    whole = np.einsum("...i,...i", gradients, gradients)
    return np.where(_forms(gradients, projector) > IN_RANGE * whole, np.nan, 0)


def _is_zero(gradients: Floats, found: Covariance | WorkingCovariance) -> Flags:
    if found.rounding is None:
        return np.zeros(gradients.shape[:-1], bool)
    return np.abs(_forms(gradients, found.matrix)) < _forms(gradients, found.rounding)


def nan_without_variance(gradients: Floats, found: Covariance | WorkingCovariance) -> Floats:
    """NaN for each gradient whose variance is undefined or zero by construction, else 0."""
    if found.undefined is None and found.rounding is None:
        return np.zeros(gradients.shape[:-1])
    gradients = _of_unit_size(gradients)
    marks = np.where(_is_zero(gradients, found), np.nan, 0)
    return marks if found.undefined is None else marks + nan_if_in_range(gradients, found.undefined)


def why_undefined(gradients: Floats, found: Covariance, kind: CovarianceType) -> str:
    """The causes for which some gradients of a single fit have no variance, to start a sentence."""
    gradients, rows, causes = _of_unit_size(gradients)[None], found.undefined_rows, []
    lone = np.zeros(gradients.shape[:-1], bool)
    if found.undefined is not None:
        lone = np.isnan(nan_if_in_range(gradients, found.undefined))
    zero = _is_zero(gradients, found)
    if lone.any() and rows is not None and rows["reason"][0]:
        causes.append(f"the leverage is one in {rows_named(rows[0])}")
    elif lone.any():
        causes.append(
            f"a column, or a sum of columns, has one value everywhere but in a single "
            f"{kind.unit_name}, whose error the fit absorbs"
        )
    if zero.any():
        causes.append("a variance is zero by construction")
    if (~lone & ~zero).any():
        causes.append(kind.undefined_cause)
    text = "; ".join(causes)
    return text[0].upper() + text[1:]


def reported_covariance(matrix: Floats, se: Floats) -> Floats:
    """Exactly symmetric, and NaN where a standard error is. For one fit, or per problem."""
    undefined, symmetric = np.isnan(se), np.tril(matrix) + np.tril(matrix, -1).mT
    return np.where(undefined[..., None, :] | undefined[..., None], np.nan, symmetric)
