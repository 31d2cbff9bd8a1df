"""Maximum likelihood for any log-likelihood that the user writes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._kernels.families.family import Family as Kernel
from .._kernels.linalg.status import Status
from .._types import Array, Floats
from ..analysis.fitted import checked_estimates
from ..analysis.record import Record, Search, Spec
from ..covariance.base import Covariance, CovarianceType, likelihood_equations
from ..covariance.kinds import CLASSICAL, kind_of
from ..data.arrays import from_arrays
from ..data.block import Block, complete_rows, row_weights
from ..data.faults import require_no_fault
from ..data.layout import Layout, Request
from ..data.matrices import Columns, numbered
from ..errors import InputError
from ..families.family import LEAST_SQUARES, Family
from ..families.layout import plain_parameters
from ..habits import explained, unknown_option
from ..results.failures import NOT_A_LIKELIHOOD, failure, give_warnings
from ..results.likelihood import CustomFit
from ..solvers.first_pass import FirstPass, first_pass
from ..solvers.stages import Stage, maximize_in_stages
from ..solvers.user_likelihood import UserLikelihood
from .likelihood import likelihood_covariance, require_robust, search_record
from .options import limits_of

KEYS = frozenset({"vcov", "weights", "freq", "missing", "names", "threads", "tol", "max_iter"})
CUSTOM = Family("Maximum likelihood", Kernel(), {}, indices=(), origin=("custom",))
_MOST_PARAMETERS = 200  # a numerical Hessian costs the square of this in calls
# A parameter has a part in a flat direction of unit length if its entry is above this.
_PART = 1e-3


class Rows(NamedTuple):
    """A user's likelihood, and a block with its rows' weights and clusters."""

    likelihood: UserLikelihood
    block: Block
    layout: Layout
    first: FirstPass


def starting_point(start: Any, names: Sequence[str] | None) -> tuple[Floats, tuple[str, ...]]:
    if hasattr(start, "keys"):
        if names is not None:
            raise InputError("A dictionary of starting values already gives the names.")
        names = list(start.keys())
        start = [start[name] for name in names]
    try:
        theta = np.array(start, float, ndmin=1)
    except TypeError, ValueError:
        theta = np.empty(0)
    if theta.ndim != 1 or not len(theta) or not np.isfinite(theta).all():
        raise InputError("start must be a flat sequence of finite numbers.")
    names = numbered("theta", len(theta)) if names is None else tuple(map(str, names))
    if len(set(names)) != len(theta) or len(names) != len(theta):
        raise InputError(f"names must be {len(theta)} different names.")
    return theta, names


def describe(
    loglik: Any, score: Any, hessian: Any, theta: Floats, options: Mapping[str, Any]
) -> Rows:
    if len(theta) > _MOST_PARAMETERS:
        raise InputError(f"mle takes up to {_MOST_PARAMETERS} parameters, not {len(theta):,}.")
    if not all(map(callable, (loglik, score or loglik, hessian or loglik))):
        raise InputError("loglik, score and hessian must be functions of the parameters.")
    with np.errstate(all="ignore"):
        values = np.asarray(loglik(theta.copy()))
    if values.ndim != 1 or len(values) <= len(theta):
        raise InputError(
            f"loglik must return one value per row, not their sum, for more rows than parameters; "
            f"it returned shape {values.shape}."
        )
    roles = {role: options[role] for role in ("weights", "freq") if options.get(role) is not None}
    kind = None if options.get("vcov") is None else kind_of(options["vcov"])
    if kind:
        kind.check("mle", "maximum likelihood", roles)
    request = Request(
        roles=roles,
        clusters=kind.clusters if kind else (),
        labels=kind.labels if kind else {},
        intercept=True,
        missing=options.get("missing"),
        threads=options.get("threads"),
    )
    design = from_arrays(np.broadcast_to(1.0, len(values)), None, request)
    block = design.source
    assert isinstance(block, Block)
    first = first_pass(block, LEAST_SQUARES.kernel)
    require_no_fault(first.fault, design.layout)
    if first.tally["nobs"][0] <= len(theta):
        raise InputError(
            f"A fit needs more rows than parameters, and has {first.tally['nobs'][0]:,.0f} for "
            f"{len(theta)}."
        )
    live = complete_rows(block)
    if not np.isfinite(values[live]).all():
        row = (live & ~np.isfinite(values)).argmax()
        raise InputError(
            f"loglik is {values[row]} in row {row} at the start. Check it, or start elsewhere."
        )
    weights = row_weights(block)[live] * first.basis.weight_scale[0]
    weighted = bool(roles) or not live.all()
    rows = slice(None) if live.all() else np.flatnonzero(live)
    likelihood = UserLikelihood(
        loglik=loglik,
        score=score,
        hessian=hessian,
        length=len(values),
        rows=rows,
        weights=weights,
        weighted=weighted,
    )
    return Rows(likelihood, block, design.layout, first)


def custom_spec(
    names: Sequence[str], title: str, layout: Layout | None, kind: CovarianceType | None
) -> Spec:
    roles = layout.roles if layout else {}
    layout = Layout((), False, title, roles, Columns(0, None))
    return Spec(CUSTOM, layout, plain_parameters(names), kind and kind.without_rows())


def _flat_names(spec: Spec, stage: Stage) -> Array:
    """The parameters with a part in the direction of least information."""
    axes, blamed = stage.objective.axes, np.full(1, None, object)
    flat = axes @ np.linalg.eigh(stage.information_per_row)[1][:, 0]
    flat /= np.linalg.norm(axes, axis=1)
    pairs = zip(spec.names, np.abs(flat) > _PART * np.abs(flat).max(), strict=True)
    blamed[0] = {name: 0 for name, involved in pairs if involved}
    return blamed


def custom_record(
    spec: Spec,
    stage: Stage,
    covariance: Covariance,
    search: Search,
    tally: Array,
    digest: Array,
    fault: Array,
) -> Record:
    jacobian, kept = np.array([stage.objective.axes]), np.ones((1, len(spec.names)), bool)
    status, params, se, _ = checked_estimates(
        stage.params[None], jacobian, kept, covariance, stage.maximum.status
    )
    flat = stage.status in (Status.UNIDENTIFIED, Status.BOUNDARY)
    return Record(
        status=status,
        params=params,
        se=se,
        kept=kept,
        theta=stage.maximum.theta,
        jacobian=jacobian,
        covariance=covariance,
        df_resid=tally["nobs"] - len(spec.names),
        tally=tally,
        digest=digest,
        fault=fault,
        columns=None,
        search=search,
        blamed=_flat_names(spec, stage) if flat else None,
    )


@explained
def mle(
    loglik: Callable[[Floats], Any],
    start: Any,
    *,
    score: Callable[[Floats], Any] | None = None,
    hessian: Callable[[Floats], Any] | None = None,
    **options: Any,
) -> CustomFit:
    """Maximise a log-likelihood of your own.

    Parameters
    ----------
    loglik
        Takes the parameters and returns one value per row. Outside its domain it may return NaN.
    start
        Starting values, or a dictionary of them by name.
    score, hessian
        Derivatives of ``loglik``, per row (n by p, and n by p by p) or, without weights, summed.
        Those that are given are checked; the others are found numerically.
    **options
        ``vcov``, ``weights``, ``freq``, ``names``, ``missing`` (for weights and cluster ids),
        ``threads``, ``tol`` and ``max_iter``.

    Examples
    --------
    >>> t = np.array([2.0, 3.0, 5.0, 10.0])
    >>> fit = fm.mle(lambda b: np.log(b[0]) - b[0] * t, {"rate": 1.0})
    >>> fit.params.round(9), fit.se.round(9)
    (array([0.2]), array([0.1]))
    """
    for unknown in sorted(options.keys() - KEYS):
        raise unknown_option("mle", unknown, sorted(KEYS | {"score", "hessian"}))
    limits, (theta, names) = limits_of(options), starting_point(start, options.get("names"))
    likelihood, block, layout, first = describe(loglik, score, hessian, theta, options)
    kind = None if options.get("vcov") is None else kind_of(options["vcov"])
    spec = custom_spec(names, getattr(loglik, "__name__", "loglik"), layout, kind)
    if require_robust(spec, first.tally, np.zeros(1, np.int32))[0]:
        raise InputError(NOT_A_LIKELIHOOD)

    likelihood.check(theta, names)
    stage = maximize_in_stages(likelihood, theta, limits)
    search, found = search_record(spec, first, stage.maximum), stage.maximum
    reached, used = found.status == Status.OK, np.ones((1, len(theta)), bool)
    scores: Any = None
    if reached[0]:
        likelihood.check(stage.params, names)
        if spec.kind_for(bool(search.pseudo[0])) is not CLASSICAL:
            scale = first.basis.weight_scale[0]
            objective = stage.objective._replace(block=block, weight_scale=scale)
            scores = objective.scores(found.theta, reached)
    equations = likelihood_equations(scores, search.information, used, first.tally)
    if scores is None:
        covariance = CLASSICAL.estimate(equations)
    else:
        covariance = likelihood_covariance(spec, equations, search.pseudo)
    record = custom_record(spec, stage, covariance, search, first.tally, first.digest, first.fault)
    if record.status[0]:
        raise failure(record, spec)
    give_warnings(record, spec)
    return CustomFit(record, spec)
