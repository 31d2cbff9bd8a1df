"""Variances and Wald statistics of functions of the working parameters."""

from typing import NamedTuple

import numpy as np

from .._types import Flags, Floats
from ..errors import InputError

# An eigenvalue of a covariance below this, relative to the largest variance, is rounding.
_SINGULAR = 1e-13
# A gradient has a part in a projector's range if its square has more than this share there.
IN_RANGE = 1e-12
# Restrictions of unit size are dependent if a pivot of their QR factor is under this.
_REDUNDANT = 1e-14


class WorkingCovariance(NamedTuple):
    """That of one fit's working parameters, the first ``common`` of which share their units.

    Whatever depends on the range of ``undefined`` has no defined variance. ``rank`` is the most
    restrictions that can be tested at once.
    """

    matrix: Floats
    common: int
    undefined: Floats | None = None
    rank: float = np.inf

    def nan_if_undefined(self, gradients: Floats) -> Floats:
        """NaN for each gradient that has no defined variance, else 0."""
        if self.undefined is None:
            return np.zeros(gradients.shape[:-1])
        return nan_if_in_range(gradients, self.undefined)

    def standard_errors(self, gradients: Floats) -> Floats:
        size = np.abs(gradients).max(-1, keepdims=True)
        scaled = gradients / np.where(size > 0, size, 1)
        variance = np.einsum("...i,...i", scaled @ self.matrix, scaled) + self.nan_if_undefined(
            scaled
        )
        return size[..., 0] * np.sqrt(np.where(variance < 0, np.nan, variance))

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
            or values[0] < _SINGULAR
            or np.isnan(self.nan_if_undefined(axes.T / spread)).any()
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
    statistic = (squares / np.maximum(values, _SINGULAR)).sum(1) / size
    return np.where(usable & (values[:, 0] >= _SINGULAR), statistic, np.nan)


def nan_if_in_range(gradients: Floats, projector: Floats) -> Floats:
    share = np.einsum("...i,...i", gradients @ projector, gradients)
    return np.where(share > IN_RANGE * np.einsum("...i,...i", gradients, gradients), np.nan, 0)
