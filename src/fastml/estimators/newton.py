"""The Newton-Raphson driver, for a library that computes its own derivatives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._kernels.linalg.status import Status
from .._kernels.tiles.records import DIGEST, FAULT, TALLY
from .._types import Floats
from ..analysis.record import Search
from ..covariance.base import likelihood_equations
from ..covariance.kinds import CLASSICAL
from ..errors import ConvergenceError, CovarianceWarning, InputError, warn
from ..habits import explained
from ..results.failures import failure
from ..results.likelihood import NewtonFit
from ..solvers.objective import Evaluation
from ..solvers.stages import approach, judge_flatness, off_the_saddle
from ..solvers.user_likelihood import one_evaluation
from .custom import custom_record, custom_spec, starting_point
from .evaluation import Derivatives
from .options import limits_of

# A Hessian in the user's own basis whose relative pivot is below this has no digits left.
_SINGULAR = 1e-13


class _Given:
    """The user's function, which is called once at each point."""

    def __init__(self, function: Callable[[Floats], Any], start: Floats) -> None:
        self._function = function
        self._at: Floats | None = None
        first = self.at(start)
        # A log-likelihood is about as large as its number of rows.
        self.mass = float(first.nobs or np.fmax(abs(first.loglik), 1))

    def at(self, theta: Floats) -> Derivatives:
        if self._at is None or not np.array_equal(self._at, theta):
            with np.errstate(all="ignore"):
                self._found = _as_derivatives(self._function(theta.copy()), len(theta))
            self._at = theta.copy()
        return self._found

    def axes(self, theta: Floats) -> Floats:
        curvature = np.abs(np.diag(self.at(theta).hessian)) / self.mass
        known = np.isfinite(curvature) & (curvature > 0)
        return np.diag(np.where(known, curvature, 1) ** -0.5)

    def derivatives(self, theta: Floats, axes: Floats, order: int) -> Evaluation:
        found = self.at(theta)
        with np.errstate(all="ignore"):
            return one_evaluation(found.loglik, found.score @ axes, -axes.T @ found.hessian @ axes)


def _as_derivatives(given: Any, size: int) -> Derivatives:
    if not isinstance(given, Derivatives):
        try:
            loglik, score, hessian = given
            arrays = np.array(score, float, ndmin=1), np.array(hessian, float, ndmin=2)
            given = Derivatives(np.asarray(loglik, float).item(), *arrays, 0, ())
        except TypeError, ValueError:
            raise InputError(
                "derivatives must return fastml.Derivatives, or the log-likelihood, its score and "
                "its Hessian, each summed over the rows."
            ) from None
    if given.score.shape != (size,) or given.hessian.shape != (size, size):
        raise InputError(
            f"For {size} parameters the score must have shape {(size,)} and the Hessian "
            f"{(size, size)}, not {given.score.shape} and {given.hessian.shape}."
        )
    return given


@explained
def newton(
    derivatives: Callable[[Floats], Any],
    start: Any,
    *,
    names: Sequence[str] | None = None,
    tol: float = 1e-10,
    max_iter: int = 100,
) -> NewtonFit:
    """Maximise a log-likelihood whose derivatives you compute, by the built-in models' search.

    Parameters
    ----------
    derivatives
        Takes the parameters, and returns ``Derivatives``, as sums of ``evaluate`` are, or a tuple
        of the log-likelihood, its score and its Hessian. Outside its domain it may return NaN.
    start
        Starting values, or a dictionary of them by name.
    names
        The parameters' names, if neither ``start`` nor the derivatives give them.
    tol, max_iter
        As for ``logit``.

    Examples
    --------
    >>> y, X = mroz["inlf"].to_numpy(), mroz[["educ", "kidslt6"]].to_numpy()
    >>> def derivatives(theta):
    ...     first = fm.evaluate(fm.logit, theta, y[::2], X[::2], intercept=True)
    ...     return first + fm.evaluate(fm.logit, theta, y[1::2], X[1::2], intercept=True)
    >>> fm.newton(derivatives, np.zeros(3)).params.round(3)
    array([-2.054,  0.21 , -1.01 ])
    """
    if not callable(derivatives):
        raise InputError("derivatives must be a function of the parameters.")
    limits = limits_of({"tol": tol, "max_iter": max_iter})
    named = names is not None or hasattr(start, "keys")
    theta, labels = starting_point(start, names)
    given = _Given(derivatives, theta)
    first = given.at(theta)
    if named and first.names and set(labels) == set(first.names) and labels != first.names:
        raise InputError(f"start must have its parameters in the order {first.names}.")
    stage = off_the_saddle(approach(given, theta, None, limits), limits)
    if stage.status == Status.OK and stage.maximum.step.smallest_pivot[0] <= _SINGULAR:
        stage = stage.ended(Status.FLAT)
    stage = judge_flatness(stage, theta)

    found, tally = stage.maximum, np.zeros(1, TALLY)
    tally["nobs"] = first.nobs
    information, used = found.here.information, np.ones((1, len(theta)), bool)
    covariance = CLASSICAL.estimate(likelihood_equations(None, information, used, tally))  # type: ignore[arg-type]
    if first.pseudo:
        covariance = covariance._replace(matrix=np.full_like(information, np.nan))
    pseudo, no_sums = np.array([first.pseudo]), np.zeros((1, 0))
    search = Search(found.loglik, found.iterations, found.trace, information, pseudo, no_sums)
    name = getattr(derivatives, "__name__", "derivatives")
    spec = custom_spec(labels if named else first.names or labels, name, None, CLASSICAL)
    record = custom_record(
        spec, stage, covariance, search, tally, np.zeros(1, DIGEST), np.zeros(1, FAULT)
    )
    if record.status[0] in (Status.STALLED, Status.UNFINISHED):
        raise ConvergenceError(
            f"{failure(record, spec)} Check too that the score and the Hessian are the derivatives "
            "of the log-likelihood, and not of its negative."
        )
    if record.status[0]:
        raise failure(record, spec)
    if first.pseudo:
        warn(
            "Sampling weights or non-integer outcomes make this a pseudo-likelihood, whose inverse "
            "information is not a covariance, so the standard errors are NaN. Make a sandwich from "
            "the Hessian and fastml.blocks.meat.",
            CovarianceWarning,
        )
    return NewtonFit(record, spec)
