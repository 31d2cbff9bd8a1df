"""The Anderson-Rubin test, which holds however weak the instruments are, and its confidence set.

Under the null, y - X b is not explained by the excluded instruments. Their coefficients in that
regression are linear in b, and the coefficients' covariance is quadratic in it.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._types import Floats
from ..errors import InputError
from .contrasts import WorkingCovariance
from .distributions import Test
from .record import ReducedForm

# An eigenvalue whose imaginary part is below this share of its size may be a real root.
_NEARLY_REAL = 1e-6


@dataclass(frozen=True, repr=False)
class AndersonRubin(Test):
    """The result of ``anderson_rubin``: a test, and the set of values that it does not reject.

    ``intervals`` are pairs of limits, which are infinite where the set is open. There may be
    none, if the model is rejected at every value. With several endogenous columns they are None.
    """

    intervals: tuple[tuple[float, float], ...] | None = None
    level: float = 0.95

    def __repr__(self) -> str:
        test = super().__repr__()
        if self.intervals is None:
            return test
        pieces = " and ".join(f"({low:.5g}, {high:.5g})" for low, high in self.intervals)
        return f"{test}\n{100 * self.level:g}% confidence set: {pieces or 'empty'}"


def wald_statistic(form: ReducedForm, scaled: Floats, rank: float) -> float:
    """At these coefficients of the scaled endogenous columns. NaN if it is undefined."""
    used = form.used[0]
    gap = (np.r_[1, -scaled] @ form.coefficients[0])[used]
    weights = np.r_[1, form.rho[0] - scaled]
    counted = np.flatnonzero(weights)
    table = form.covariance[0][np.ix_(counted, counted, used, used)]
    if np.isnan(table).any() and not np.isnan(table[0, 0]).any():
        raise InputError(
            "With this many endogenous columns, the test is only of all their coefficients being "
            "zero. Subtract the values times their columns from the response, and fit again."
        )
    matrix = np.einsum("a,b,abij", weights[counted], weights[counted], table)
    return WorkingCovariance(matrix, len(gap), None, rank).wald(gap, np.eye(len(gap)))


def _boundaries(form: ReducedForm, critical: float) -> Floats:
    """The values of rho - b, and maybe some others, at which the statistic is ``critical``.

    There the matrix [[V, g], [g', critical]] is singular, and it is quadratic in rho - b.
    """
    from scipy.linalg import eigvals

    used = form.used[0]
    table = form.covariance[0][:, :, used][:, :, :, used]
    reduced, first = form.coefficients[0][:, used]
    size, unit = len(first) + 1, np.sqrt(np.trace(table[0, 0]))
    # A step that moves the covariance about as much as its own size keeps the pencil balanced.
    step = unit / (np.sqrt(np.trace(table[1, 1])) or np.linalg.norm(first))
    gaps = reduced - form.rho[0, 0] * first, step * first, 0 * first
    spreads = table[0, 0], 2 * step * table[0, 1], step**2 * table[1, 1]
    constant, linear, square = (
        np.block([[spread / unit**2, gap[:, None] / unit], [gap / unit, corner]])
        for spread, gap, corner in zip(spreads, gaps, (critical, 0, 0), strict=True)
    )
    zero, identity = np.zeros((size, size)), np.eye(size)
    left = np.block([[zero, identity], [-constant, -linear]])
    roots = eigvals(left, np.block([[identity, zero], [zero, square]]))
    real = np.isfinite(roots) & (np.abs(roots.imag) <= _NEARLY_REAL * (1 + np.abs(roots)))
    return step * roots[real].real


def confidence_set(form: ReducedForm, critical: float, rank: float) -> list[tuple[float, float]]:
    """For one endogenous column, the intervals where the Wald statistic is at most ``critical``."""
    from scipy.optimize import brentq

    def excess(value: float) -> float:
        return wald_statistic(form, np.array([value]), rank) - critical

    ends = np.unique(np.r_[form.rho[0, 0] - _boundaries(form, critical), form.rho[0, 0]])
    # One value within each stretch between the boundaries says on which side the stretch lies.
    beyond = 1 + np.abs(ends[[0, -1]])
    inner = [ends[0] - beyond[0], *(ends[1:] + ends[:-1]) / 2, ends[-1] + beyond[1]]
    inside = [bool(excess(value) <= 0) for value in inner]
    limits = [-np.inf] * inside[0]
    for (low, was_in), (high, is_in) in pairwise(zip(inner, inside, strict=True)):
        if was_in != is_in:
            limits.append(brentq(excess, low, high, xtol=np.finfo(float).tiny, disp=False))
    limits += [np.inf] * inside[-1]
    unit = float(form.units[0, 0])
    return [(unit * low, unit * high) for low, high in zip(limits[::2], limits[1::2], strict=True)]
