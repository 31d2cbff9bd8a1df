"""A likelihood written by the user: its derivatives, their check, and its maximum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.linalg.search import Search
from .._kernels.linalg.status import Status
from .._types import Array, Floats
from ..errors import InputError
from .differences import extrapolate, slope
from .likelihood import Limits
from .newton import FIRMNESS, ITERATIONS, information_of, maximize

_STEP = 0.05  # in units that move a typical row's log-likelihood by about one


@dataclass
class Custom:
    """``rows`` are the numbers of the rows that count, if not all do; ``weights`` are theirs."""

    loglik: Callable[[Floats], Any]
    score: Callable[[Floats], Any] | None
    hessian: Callable[[Floats], Any] | None
    length: int
    rows: Array | slice
    weights: Floats
    weighted: bool

    def _call(self, function: Any, name: str, theta: Floats, trailing: int) -> Floats:
        """A function's values for the rows that count, or its total with a row axis of none."""
        with np.errstate(all="ignore"):
            values = np.asarray(function(theta.copy()))
        shape = (len(theta),) * trailing
        if values.dtype.kind not in "fiu":
            raise InputError(f"{name} must return real numbers, not {values.dtype}.")
        if values.shape == (self.length, *shape):
            return values[self.rows].astype(float, copy=False)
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

    def row_scores(self, theta: Floats, axes: Floats, numeric: bool = False) -> Floats:
        if self.score and not numeric:
            scores = self._call(self.score, "score", theta, 1)
            if scores.ndim == 2:
                return scores @ axes
        return np.array([slope(self.values, theta, axis, _STEP) for axis in axes.T]).T

    def gradient(self, theta: Floats, axes: Floats) -> Floats:
        if self.score:
            return self._sum(self.score, "score", theta, 1) @ axes
        return self.weights @ self.row_scores(theta, axes)

    def curvature(self, theta: Floats, axes: Floats, numeric: bool = False) -> Floats:
        """Minus the Hessian along the axes."""
        mass = self.weights.sum()
        if self.hessian and not numeric:
            return -axes.T @ self._sum(self.hessian, "hessian", theta, 2) @ axes
        if self.score:
            rows = np.array(
                [slope(lambda t: self.gradient(t, axes), theta, a, _STEP) for a in axes.T]
            )
            return -(rows + rows.T) / 2
        centre = self.values(theta)

        def bend(axis: Floats) -> float:
            def difference(h: float) -> Floats:
                gaps = (self.values(theta + h * axis) - centre) + (
                    self.values(theta - h * axis) - centre
                )
                return -self.weights @ gaps / h**2

            return float(extrapolate(difference, 2 * _STEP, mass))

        result = np.diag([bend(axis) for axis in axes.T])
        for i, j in zip(*np.tril_indices(len(result), -1), strict=True):
            result[i, j] = result[j, i] = (
                bend(axes[:, i] + axes[:, j]) - result[i, i] - result[j, j]
            ) / 2
        return result

    def derivatives(self, theta: Floats, axes: Floats) -> Floats:
        """The row [log-likelihood, score, information] that Newton-Raphson takes."""
        with np.errstate(all="ignore"):
            total = self.weights @ self.values(theta)
            if not np.isfinite(total):
                return np.full((1, 1 + len(theta) + axes.size), np.nan)
            parts = total, self.gradient(theta, axes), self.curvature(theta, axes).ravel()
        return np.hstack(parts)[None]

    def units(self, theta: Floats) -> Floats:
        """For each parameter, about the change that moves a typical row's value by one."""
        centre, units = self.values(theta), np.where(theta == 0, 1, np.abs(theta))
        for j, axis in enumerate(np.eye(len(theta))):
            for _ in range(60):
                with np.errstate(all="ignore"):
                    gaps = [
                        self.values(theta + h * units[j] * axis) - centre for h in (-0.01, 0.01)
                    ]
                    moved = 100 * np.sqrt(np.average(np.square(gaps).mean(0), weights=self.weights))
                if 0.3 < moved < 3:
                    break
                units[j] /= np.clip(moved, 1e-3, 1e3) if np.isfinite(moved) else 30
            else:  # it has no effect here, which another parameter at zero can cause
                units[j] = abs(theta[j]) or 1
        return units

    def check(self, theta: Floats, axes: Floats, names: Sequence[str]) -> None:
        """Compare the derivatives that were given with numerical ones, along the parameters."""
        if self.score:
            numeric, given = self.row_scores(theta, axes, True), self.row_scores(theta, axes)
            size = self.weights @ np.abs(numeric) + 1e-9 * self.weights.sum()
            gap = np.abs(self.gradient(theta, axes) - self.weights @ numeric)
            _compare("score", (gap + self.weights @ np.abs(given - numeric)) / size, names)
        if self.hessian:
            numeric = self.curvature(theta, axes, True)
            size = np.abs(numeric).max() + 1e-3 * self.weights.sum()
            _compare("hessian", np.abs(self.curvature(theta, axes) - numeric).max(1) / size, names)


def _compare(what: str, errors: Floats, names: Sequence[str]) -> None:
    if not (errors < 1e-6).all():
        worst = int(np.argmax(np.nan_to_num(errors, nan=np.inf)))
        raise InputError(
            f"The {what} disagrees with the numerical derivative for {names[worst]!r}, by "
            f"{errors[worst]:.2g} of its size. Correct it, or leave it out."
        )


@dataclass
class Found:
    """The information and the search are along ``axes``, about ``theta``."""

    theta: Floats
    axes: Floats
    status: int
    loglik: float
    information: Floats
    iterations: int
    trace: list[Floats]


def _run(
    custom: Custom, theta: Floats, axes: Floats, limits: Limits
) -> tuple[Search, list[Floats]]:
    p = len(theta)
    mass = np.array([custom.weights.sum()])
    every = np.ones((1, p), bool)
    search = Search(
        np.zeros((1, p)), every, every[:, 0].copy(), mass, np.eye(p)[None], np.ones(1), 0, *limits
    )
    return search, maximize(lambda at, _: custom.derivatives(theta + axes @ at[0], axes), search)


def maximize_custom(custom: Custom, start: Floats, names: Sequence[str], limits: Limits) -> Found:
    """Search in stages, each along axes that make the last stage's information about n times the
    identity, so that neither the steps nor the differences depend on the parameters' units."""
    theta, axes = start, np.diag(custom.units(start))
    custom.check(theta, axes, names)
    trace: list[Floats] = []
    done, settled = 0, False
    while True:
        left = limits.max_iter - done
        stage = (
            Limits(limits.tol, left) if settled else Limits(max(limits.tol, 1e-4), min(left, 10))
        )
        search, steps = _run(custom, theta, axes, stage)
        theta, status = theta + axes @ search.theta[0], int(search.status[0])
        trace += steps
        done += int(search.state[0, ITERATIONS])
        information = information_of(search.values, len(theta))[0]
        if settled or (
            status != Status.OK and (status != Status.UNFINISHED or done >= limits.max_iter)
        ):
            break
        settled = status == Status.OK
        if settled and search.state[0, FIRMNESS] > 1e-11:
            root = np.linalg.cholesky(information / custom.weights.sum())
            axes = axes @ np.linalg.inv(root).T
        elif settled:
            status = Status.FLAT
            break
        else:
            axes = np.diag(custom.units(theta))
    if status == Status.OK:
        spread = np.linalg.eigvalsh(information / custom.weights.sum())
        # Information that changes this much so near the maximum was rounding noise.
        status = Status.OK if 0.5 < spread[0] <= spread[-1] < 2 else Status.FLAT
    if status == Status.OK:
        custom.check(theta, np.diag(custom.units(theta)), names)
    if status == Status.FLAT:
        fading = (
            np.linalg.norm(information) < 1e-6 * custom.weights.sum()
            or search.state[0, FIRMNESS] > 1e-6
        )
        status = Status.BOUNDARY if fading and done > 5 else Status.UNIDENTIFIED
    return Found(theta, axes, status, float(search.values[0, 0]), information, done, trace)
