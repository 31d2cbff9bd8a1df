"""A log-likelihood that the user writes, with whatever derivatives it lacks found numerically.

Derivatives are along the columns of ``axes``, each of which is a change in the parameters that
moves a typical row's log-likelihood by about one. So no step depends on the parameters' units.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from .._types import Array, Floats
from ..errors import InputError
from .differences import extrapolate, slope
from .objective import Evaluation

# Extrapolation starts from this step, and stops once two estimates agree to the second figure.
# What is left of the error is then about the square of that.
_STEP = 0.02
_AGREEMENT = 1e-4
# The score decides the estimate, so it takes a further step unless its estimates agree to this.
_SCORE_AGREEMENT = 1e-7
# One central difference at this step has an error of about 1e-8, which is enough on the way up.
_ROUGH_STEP = 1e-4
# So has a forward difference at this one, at half the calls but with more rounding.
_FORWARD_STEP = 1e-7
# Units are found from differences at this step, and may be off by this factor.
_PROBE = 0.01
_UNIT_SLACK = 3.0
# Far from the maximum the rows' values are huge, and a change of one is lost in their rounding. A
# unit then changes them by this share.
_LEAST_SHARE = 1e-4
_MOST_RESCALING = 1e3
_MOST_PROBES = 60
# A derivative that the user gives may differ from a numerical one by this share.
_DISAGREEMENT = 1e-6


@dataclass(frozen=True)
class UserLikelihood:
    """``rows`` are the numbers of the rows that count, if not all do; ``weights`` are theirs."""

    loglik: Callable[[Floats], Any]
    score: Callable[[Floats], Any] | None
    hessian: Callable[[Floats], Any] | None
    length: int
    rows: Array | slice
    weights: Floats
    weighted: bool

    @property
    def mass(self) -> float:
        return float(self.weights.sum())

    def _call(self, function: Any, name: str, theta: Floats, trailing: int) -> Floats:
        """A function's values for the rows that count, or its total with a row axis of none."""
        with np.errstate(all="ignore"):
            values = np.asarray(function(theta.copy()))
        shape = (len(theta),) * trailing
        if values.dtype.kind not in "fiu":
            raise InputError(f"{name} must return real numbers, not {values.dtype}.")
        if values.shape == (self.length, *shape):
            return values[self.rows].astype(float)  # a copy: the function may reuse its array
        if trailing and values.shape == shape and not self.weighted:
            return values.astype(float)
        total = f", or without weights {shape}" if trailing else ""
        raise InputError(
            f"{name} returned shape {values.shape}, not {(self.length, *shape)}{total}."
        )

    def values(self, theta: Floats) -> Floats:
        return self._call(self.loglik, "loglik", theta, 0)

    def _sum(self, function: Any, name: str, theta: Floats, trailing: int) -> Floats:
        values = self._call(function, name, theta, trailing)
        return values if values.ndim == trailing else np.einsum("i,i...", self.weights, values)

    def _numerical_scores(self, theta: Floats, axes: Floats) -> Floats:
        return np.array(
            [slope(self.values, theta, a, _STEP, 0, _SCORE_AGREEMENT) for a in axes.T]
        ).T

    def row_scores(self, theta: Floats, axes: Floats) -> Floats:
        scores = self._call(self.score, "score", theta, 1) if self.score else None
        if scores is not None and scores.ndim == 2:
            return scores @ axes
        return self._numerical_scores(theta, axes)

    def _given_score(self, theta: Floats, axes: Floats) -> Floats:
        return self._sum(self.score, "score", theta, 1) @ axes

    def _along(self, theta: Floats, axis: Floats, centre: Floats, agreement: float) -> Floats:
        """The log-likelihood's slope along one axis, and minus its second derivative."""

        def differences(h: float) -> Floats:
            above, below = (self.values(theta + side * h * axis) - centre for side in (1, -1))
            above, below = self.weights @ above, self.weights @ below
            return np.array([(above - below) / (2 * h), -(above + below) / h**2])

        return extrapolate(differences, _STEP, self.mass, agreement)

    def _numerical(self, theta: Floats, axes: Floats, centre: Floats, order: int) -> Floats:
        """The score and the information from the log-likelihood alone."""
        score, diagonal = np.transpose(
            [self._along(theta, axis, centre, _SCORE_AGREEMENT) for axis in axes.T]
        )
        information = np.diag(diagonal)
        if order < 2:
            return np.vstack([score, information])
        for i, j in combinations(range(len(theta)), 2):
            # Halfway between the two axes, so that the step is no longer than along either.
            bend = self._along(theta, (axes[:, i] + axes[:, j]) / 2, centre, _AGREEMENT)[1]
            information[i, j] = information[j, i] = 2 * bend - (diagonal[i] + diagonal[j]) / 2
        return np.vstack([score, information])

    def _information_of_score(self, theta: Floats, axes: Floats) -> Floats:
        rows = np.array(
            [
                slope(lambda at: self._given_score(at, axes), theta, axis, _STEP, 0, _AGREEMENT)
                for axis in axes.T
            ]
        )
        return -(rows + rows.T) / 2

    def _given_information(self, theta: Floats, axes: Floats) -> Floats:
        return -axes.T @ self._sum(self.hessian, "hessian", theta, 2) @ axes

    def derivatives(self, theta: Floats, axes: Floats, order: int) -> Evaluation:
        centre, size = self.values(theta), len(theta)
        score, information = np.zeros(size), np.zeros((size, size))
        with np.errstate(all="ignore"):
            loglik = self.weights @ centre
            if np.isfinite(loglik) and order:
                if self.score:
                    score = self._given_score(theta, axes)
                else:
                    found = self._numerical(theta, axes, centre, 1 if self.hessian else order)
                    score, information = found[0], found[1:]
                if order > 1 and self.hessian:
                    information = self._given_information(theta, axes)
                elif order > 1 and self.score:
                    information = self._information_of_score(theta, axes)
        return one_evaluation(loglik, score, information)

    def rough_derivatives(self, theta: Floats, axes: Floats, near: bool, outer: bool) -> Evaluation:
        """The score from one difference an axis, which is a central one ``near`` the maximum. With
        ``outer``, the outer product of the rows' scores stands in for the information."""
        centre, information = self.values(theta), np.zeros_like(axes)

        def row_slopes(axis: Floats) -> Floats:
            if not near:
                return (self.values(theta + _FORWARD_STEP * axis) - centre) / _FORWARD_STEP
            step = _ROUGH_STEP * axis
            return (self.values(theta + step) - self.values(theta - step)) / (2 * _ROUGH_STEP)

        with np.errstate(all="ignore"):
            loglik, score = self.weights @ centre, np.zeros(len(theta))
            if np.isfinite(loglik) and outer:
                scores = np.array([row_slopes(axis) for axis in axes.T])
                score, information = scores @ self.weights, scores * self.weights @ scores.T
            elif np.isfinite(loglik):
                score = np.array([row_slopes(axis) @ self.weights for axis in axes.T])
        return one_evaluation(loglik, score, information)

    def axes(self, theta: Floats) -> Floats:
        """One for each parameter by itself."""
        centre, units = self.values(theta), np.where(theta == 0, 1, np.abs(theta))
        unit = max(1.0, _LEAST_SHARE * float(self.weights @ np.abs(centre)) / self.mass)
        for j, axis in enumerate(np.eye(len(theta))):
            for _ in range(_MOST_PROBES):
                with np.errstate(all="ignore"):
                    step = _PROBE * units[j] * axis
                    up, down = self.values(theta + step), self.values(theta - step)
                    squares = (up - centre) ** 2 + (down - centre) ** 2
                    moved = np.sqrt(self.weights @ squares / (2 * self.mass)) / (_PROBE * unit)
                if 1 / _UNIT_SLACK < moved < _UNIT_SLACK:
                    break
                if not np.isfinite(moved):  # the step left the function's domain
                    moved = np.sqrt(_MOST_RESCALING)
                units[j] /= np.clip(moved, 1 / _MOST_RESCALING, _MOST_RESCALING)
            else:  # it has no effect here, which another parameter at zero can cause
                units[j] = abs(theta[j]) or 1
        return np.diag(units)

    def check(self, theta: Floats, names: Sequence[str]) -> None:
        """Compare the derivatives that were given with numerical ones, along the parameters."""
        if not self.score and not self.hessian:
            return
        axes = self.axes(theta)
        if self.score:
            numeric, given = self._numerical_scores(theta, axes), self.row_scores(theta, axes)
            size = self.weights @ np.abs(numeric) + _DISAGREEMENT * _PROBE * self.mass
            gap = np.abs(self._given_score(theta, axes) - self.weights @ numeric)
            _compare("score", (gap + self.weights @ np.abs(given - numeric)) / size, names)
        if self.hessian:
            if self.score:
                numeric = self._information_of_score(theta, axes)
            else:
                numeric = self._numerical(theta, axes, self.values(theta), 2)[1:]
            size = np.abs(numeric).max() + _PROBE * self.mass
            gaps = np.abs(self._given_information(theta, axes) - numeric)
            _compare("hessian", gaps.max(1) / size, names)


def one_evaluation(loglik: Any, score: Floats, information: Floats) -> Evaluation:
    """As a batch of one, with a log-likelihood of NaN unless everything is finite."""
    finite = np.isfinite(loglik) and np.isfinite(score).all() and np.isfinite(information).all()
    return Evaluation(
        np.array([loglik if finite else np.nan], float),
        np.array([score], float),
        np.array([information], float),
    )


def _compare(what: str, errors: Floats, names: Sequence[str]) -> None:
    if not (errors < _DISAGREEMENT).all():
        worst = int(np.argmax(np.nan_to_num(errors, nan=np.inf)))
        raise InputError(
            f"The {what} disagrees with the numerical derivative for {names[worst]!r}, by "
            f"{errors[worst]:.2g} of its size. Correct it, or leave it out."
        )
