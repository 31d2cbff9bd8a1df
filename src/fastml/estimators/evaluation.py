"""A built-in likelihood at any parameter value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._kernels.passes.rowwise import row_scores
from .._types import Floats
from ..analysis.record import Spec
from ..data.block import Block, Source
from ..data.faults import require_no_fault
from ..data.layout import Design, Layout
from ..data.matrices import Columns
from ..errors import InputError
from ..habits import explained
from ..solvers.coordinates import Point, plain_point
from ..solvers.first_pass import FirstPass, first_pass
from ..solvers.objective import evaluate_at
from .likelihood import coefficients_from, pseudo_problems
from .plan import lay_out, plan_of


@dataclass(frozen=True, eq=False)
class Derivatives:
    """A log-likelihood with its score and Hessian. Those of two sets of rows add up with ``+``
    or ``sum``.

    ``pseudo`` says that it is not a true likelihood. ``scores`` has each row's weighted score, if
    they were asked for.
    """

    loglik: float
    score: Floats
    hessian: Floats
    nobs: int
    names: tuple[str, ...]
    pseudo: bool = False
    scores: Floats | None = field(default=None, repr=False)
    _model: tuple[Spec, Floats] | None = field(default=None, repr=False)

    def __add__(self, other: Derivatives) -> Derivatives:
        if not isinstance(other, Derivatives):
            return NotImplemented
        if other.names != self.names:
            raise InputError("Only derivatives for the same parameters add up.")
        if self._model and other._model:
            require_alike(self._model[0], other._model[0])
            if not np.array_equal(self._model[1], other._model[1]):
                raise InputError("Only derivatives at the same values of the parameters add up.")
        if (self.scores is None) != (other.scores is None):
            raise InputError("Either both of the derivatives have the rows' scores, or neither.")
        return replace(
            self,
            loglik=self.loglik + other.loglik,
            score=self.score + other.score,
            hessian=self.hessian + other.hessian,
            nobs=self.nobs + other.nobs,
            pseudo=self.pseudo or other.pseudo,
            scores=None if self.scores is None else np.vstack([self.scores, other.scores]),  # type: ignore[list-item]
        )

    def __radd__(self, other: int) -> Derivatives:
        return self if isinstance(other, int) and other == 0 else NotImplemented


def require_alike(first: Spec, second: Spec) -> None:
    """Summaries add up only if they are of one model, with its columns coded in one way."""
    if first.names != second.names or first.family.title != second.family.title:
        raise InputError("Only summaries of one model, with the same columns, add up.")
    if not _coded_alike(first.layout, second.layout):
        raise InputError(
            "These summaries code their columns differently, because each learned its levels or "
            "transforms from its own rows. Give the levels and the transforms' state in the "
            "formula, or use arrays."
        )


def _coded_alike(first: Layout, second: Layout) -> bool:
    if isinstance(first.recipe, Columns) or isinstance(second.recipe, Columns):
        return first.levels == second.levels
    from ..formula.saving import coded_alike  # array fits load no frame library

    return coded_alike(first, second)


def checked_first_pass(design: Design, spec: Spec) -> FirstPass:
    """The first pass, which raises if a row is at fault."""
    first = first_pass(design.source, spec.family.kernel)
    require_no_fault(first.fault, design.layout)
    return first


def point_of(params: Any, spec: Spec, options: Mapping[str, Any]) -> Point:
    """The parameters as a point whose working basis is the user's own."""
    for key in options.keys() & {"start", "tol", "max_iter", "separation"}:
        raise InputError(f"{key} has no part here: the parameters are given.")
    theta, width = coefficients_from(params, "params", spec), len(spec.layout.columns) + 2
    return plain_point(spec.family.kernel, spec.parameters.table, width, theta)


def slopes_of_coefficients(point: Point, spec: Spec) -> Floats:
    """The derivatives of the point's theta in the parameters that users see."""
    named, report = spec.parameters.named, spec.family.report
    slopes = np.eye(spec.parameters.size)[:, named]
    return (
        slopes @ np.linalg.inv(report.reported(point.theta[:, named])[1][0]) if report else slopes
    )


def _row_scores(source: Source, point: Point) -> Floats:
    if not isinstance(source, Block):
        raise InputError("The rows' scores need data in memory, not a stream or Dask.")
    return source.run(row_scores, lambda first, second: np.vstack([first, second]), point)


@explained
def evaluate(
    estimator: Callable[..., Any],
    params: Any,
    y: Any,
    X: Any = None,
    *,
    scores: bool = False,
    **options: Any,
) -> Derivatives:
    """The log-likelihood, score and Hessian of ``estimator(y, X, **options)`` at ``params``.

    With ``scores=True`` the result has each row's weighted score too, which is zero for a row that
    was dropped.

    Examples
    --------
    >>> at = fm.evaluate(fm.logit, [0.0, 0.0], "inlf ~ educ", mroz)
    >>> round(at.loglik / np.log(0.5).item()), at.score.round(1)
    (753, array([ 51.5, 792. ]))
    """
    plan = plan_of(estimator, y, X, options)
    if plan.model.method != "maximum likelihood":
        raise InputError("For the Gaussian likelihood, evaluate fastml.tobit with no limits.")
    if "vcov" in options:
        raise InputError("vcov has no part in evaluating a likelihood.")
    design, spec = lay_out(plan)
    if design.absorbed or spec.parameters.indices[0].index.constant == "profiled":
        raise InputError(
            "evaluate is for a likelihood that is a sum over rows, which one with absorbed "
            "effects, strata or risk sets is not."
        )
    tally, point = checked_first_pass(design, spec).tally, point_of(params, spec, options)
    found, slopes = evaluate_at(design.source, point), slopes_of_coefficients(point, spec)
    named, report = spec.parameters.named, spec.family.report
    score, hessian = found.score[0, named], -found.information[0, named][:, named]
    if report:
        bend = report.bend(report.reported(point.theta[:, named])[0], score[None])
        score, hessian = score @ slopes[named], slopes[named].T @ hessian @ slopes[named]
        hessian = hessian + np.broadcast_to(bend, (1, *hessian.shape))[0]
    return Derivatives(
        loglik=float(found.loglik[0]),
        score=score,
        hessian=hessian,
        nobs=int(tally["nobs"][0]),
        names=spec.names,
        pseudo=bool(pseudo_problems(spec, tally)[0]),
        scores=_row_scores(design.source, point) @ slopes if scores else None,
        _model=(spec, point.theta),
    )
