"""A built-in likelihood at any parameter value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np

from .._kernels.passes.likelihood import derivatives
from .._types import Floats
from ..data.block import plain_basis
from ..data.faults import fault_error
from ..data.layout import Design
from ..errors import InputError
from ..results.solution import Spec
from ..solvers.factor import NOBS, Factor, factorize
from ..solvers.newton import information_of
from ..solvers.space import Point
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
        return Derivatives(
            self.loglik + other.loglik,
            self.score + other.score,
            self.hessian + other.hessian,
            self.nobs + other.nobs,
            self.names,
        )


def checked_factor(design: Design, spec: Spec) -> Factor:
    """The first pass, which raises if a row is at fault."""
    factor = factorize(design.source, spec.family.kernel)
    if factor.fault[0, 0]:
        raise fault_error(factor.fault[0], design.layout)
    return factor


def plain_point(params: Any, spec: Spec, options: Mapping[str, Any]) -> Point:
    """The parameters as a point whose working basis is the user's own."""
    for key in options.keys() & {"start", "tol", "max_iter"}:
        raise InputError(f"{key} has no part here: the parameters are given.")
    theta, yes = by_slot(params, "params", spec), np.ones(1, bool)
    m = theta.shape[1]
    return Point(spec.family.kernel, plain_basis(m), np.eye(m)[None], ~yes, theta, yes)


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
    if "vcov" in options:
        raise InputError("vcov has no part in evaluating a likelihood.")
    design, spec = plan(job)
    factor, point = checked_factor(design, spec), plain_point(params, spec, options)
    theta, own, m = point.theta, spec.slots, point.theta.shape[1]
    values = design.source.run(derivatives, add, point)
    score, hessian = values[0, 1:][own], -information_of(values, m)[0, own, own]
    if spec.renamed == ("rate",):  # the intercept is -log(rate)
        rate = np.exp(-theta[0, 0])
        score, hessian = -score / rate, (hessian + score) / rate**2
    return Derivatives(float(values[0, 0]), score, hessian, int(factor.tally[0, NOBS]), spec.names)
