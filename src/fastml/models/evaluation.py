"""A built-in likelihood at any parameter value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..data.block import plain_basis
from ..data.faults import fault_error
from ..errors import InputError
from ..solvers.factor import NOBS, factorize
from ..solvers.likelihood import objective_of
from ..solvers.newton import information_of
from ..solvers.space import span
from .likelihood import by_slot
from .pipeline import LINEAR_KEYS, job_of, plan


@dataclass(frozen=True, eq=False)
class Derivatives:
    """A log-likelihood with its score and Hessian. Those of two sets of rows add up with ``+``."""

    loglik: float
    score: Floats
    hessian: Floats
    nobs: int
    names: tuple[str, ...]

    def __add__(self, other: "Derivatives") -> "Derivatives":
        if other.names != self.names:
            raise InputError("Only derivatives for the same parameters add up.")
        sums = (
            getattr(self, key) + getattr(other, key)
            for key in ("loglik", "score", "hessian", "nobs")
        )
        return Derivatives(*sums, self.names)  # type: ignore[call-arg]


def evaluate(
    estimator: Callable[..., Any], params: Any, y: Any, X: Any = None, **options: Any
) -> Derivatives:
    """The log-likelihood, score and Hessian of ``estimator(y, X, **options)`` at ``params``.

    Examples
    --------
    >>> at = fm.evaluate(fm.logit, [0.0, 0.0], "inlf ~ educ", mroz)
    >>> round(at.loglik / np.log(0.5).item()), at.score.round(1)
    (753, array([ 51.5, 792. ]))
    """
    job = job_of(estimator, y, X, options)
    if job.model.keys <= LINEAR_KEYS:
        raise InputError("For the Gaussian likelihood, evaluate fastml.tobit with no limits.")
    for key in options.keys() & {"vcov", "start", "tol", "max_iter"}:
        raise InputError(f"{key} has no part in evaluating a likelihood.")
    design, spec = plan(job)
    factor = factorize(design.source, spec.family.kernel)
    if factor.fault[0, 0]:
        raise fault_error(factor.fault[0], design.layout)
    theta, own = by_slot(params, "params", spec), spec.slots
    m = theta.shape[1]
    space = span(factor, True)._replace(
        basis=plain_basis(m), whitener=np.eye(m)[None], delicate=np.zeros(1, bool)
    )
    values = objective_of(design.source, spec.family, space)(theta, np.ones(1, bool))
    score, hessian = values[0, 1:][own], -information_of(values, m)[0, own, own]
    if spec.renamed == ("rate",):  # the intercept is -log(rate)
        rate = np.exp(-theta[0, 0])
        score, hessian = -score / rate, (hessian + score) / rate**2
    return Derivatives(float(values[0, 0]), score, hessian, int(factor.tally[0, NOBS]), spec.names)
