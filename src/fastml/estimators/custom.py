"""Maximum likelihood for any log-likelihood that the user writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels.linalg.status import estimates, screen
from .._types import Floats
from ..data.block import Block, complete_rows, plain_basis, row_weights
from ..data.layout import Request
from ..data.matrices import from_arrays, numbered
from ..errors import InputError
from ..families.records import LEAST_SQUARES
from ..results.failures import failure
from ..results.likelihood import CustomFit
from ..results.solution import Climb, Solution, Spec
from ..solvers.custom import Custom, maximize_custom
from ..solvers.factor import NOBS, factorize
from ..solvers.space import RANK, Point, Space, span
from .likelihood import COVARIANCES, covariance_at, model_of, pseudo_problems
from .pipeline import check_keys, covariance_kind, finish, is_single, limits_of

_KEYS = frozenset({"vcov", "weights", "freq", "missing", "names", "threads", "tol", "max_iter"})
_MODEL = model_of("mle", LEAST_SQUARES, CustomFit)
_MOST_PARAMETERS = 200  # a numerical Hessian costs the square of this in calls


def starting_point(start: Any, names: Sequence[str] | None) -> tuple[Floats, tuple[str, ...]]:
    if isinstance(start, Mapping):
        if names is not None:
            raise InputError("A dictionary of starting values already gives the names.")
        names, start = list(start), list(start.values())
    theta = np.array(start, float, ndmin=1)
    if theta.ndim != 1 or not len(theta) or not np.isfinite(theta).all():
        raise InputError("start must be a flat sequence of finite numbers.")
    if len(theta) > _MOST_PARAMETERS:
        raise InputError(f"mle takes up to {_MOST_PARAMETERS} parameters, not {len(theta):,}.")
    names = numbered("theta", len(theta)) if names is None else tuple(map(str, names))
    if len(set(names)) != len(theta) or len(names) != len(theta):
        raise InputError(f"names must be {len(theta)} different names.")
    return theta, names


def describe(
    loglik: Any, score: Any, hessian: Any, theta: Floats, options: Mapping[str, Any]
) -> tuple[Custom, Any]:
    """The user's functions, and a design whose rows carry the weights and the clusters."""
    with np.errstate(all="ignore"):
        values = np.asarray(loglik(theta.copy()))
    if values.ndim != 1 or len(values) <= len(theta):
        raise InputError(
            f"loglik must return one value per row, not their sum, for more rows than parameters; "
            f"it returned shape {values.shape}."
        )
    roles = {role: options[role] for role in ("weights", "freq") if options.get(role) is not None}
    clusters = getattr(options.get("vcov"), "ids", ())
    request = Request(roles, clusters, True, None, options.get("missing"), options.get("threads"))
    design = from_arrays(np.broadcast_to(1.0, len(values)), None, request)
    block = design.source
    assert isinstance(block, Block)
    live = complete_rows(block)
    if not np.isfinite(values[live]).all():
        row = (live & ~np.isfinite(values)).argmax()
        raise InputError(
            f"loglik is {values[row]} in row {row} at the start. Check it, or start elsewhere."
        )
    weights, weighted = row_weights(block)[live], bool(roles) or not live.all()
    rows = slice(None) if live.all() else np.flatnonzero(live)
    return Custom(loglik, score, hessian, len(values), rows, weights, weighted), design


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
    if not is_single():
        raise InputError("mle fits one problem at a time. For batches, see fastml.single_index.")
    check_keys("mle", options, _KEYS)
    kind, limits = covariance_kind("mle", COVARIANCES, options), limits_of(options)
    theta, names = starting_point(start, options.get("names"))
    custom, design = describe(loglik, score, hessian, theta, options)
    block, layout, m = design.source, design.layout, len(theta) + 2
    layout.columns, layout.intercept = names, False
    layout.response = getattr(loglik, "__name__", "loglik")
    spec = Spec(LEAST_SQUARES, layout, kind, False, "Maximum likelihood", names)
    factor = factorize(block, LEAST_SQUARES.kernel)
    measures = span(factor, True).measures
    status, active, _ = screen(factor.tally, factor.fault, measures, len(theta))
    pseudo = pseudo_problems(LEAST_SQUARES, spec, factor.tally, status, active)

    # The parameters take the regressors' slots, so the rows' scores can pass for regressors.
    used = np.pad(np.ones((1, m - 2), bool), ((0, 0), (1, 1)))
    basis, identity, zero = plain_basis(m), np.eye(m)[None], np.zeros((1, m))
    basis[0, 0, 0], measures[0, RANK] = factor.basis[0, 0, 0], m - 2
    space = Space(basis, identity, identity, zero, zero, measures, used, used, np.zeros(1, bool))
    df = factor.tally[:, NOBS] - len(theta)
    solution = Solution(
        status, factor.fault, factor.tally, factor.digest, space, zero, zero, identity, df
    )
    if status[0]:
        raise failure(solution, spec)
    custom.weights *= basis[0, 0, 0]
    found = maximize_custom(custom, theta, names, limits)
    status[0], information = found.status, np.pad(found.information, 1)[None]
    trace = np.concatenate(found.trace, 1) / [basis[0, 0, 0], basis[0, 0, 0], 1]
    climb = Climb(
        np.array([found.loglik / basis[0, 0, 0]]),
        np.array([found.iterations]),
        trace,
        pseudo,
        information,
    )
    if status[0]:
        raise failure(solution._replace(climb=climb), spec)
    if pseudo[0] or (kind and kind.name != "classical"):
        scores = np.zeros((custom.length, m - 2), order="F")
        scores[custom.rows] = custom.row_scores(found.theta, found.axes)
        block = replace(block, terms=[[scores]])
    point = Point(LEAST_SQUARES.kernel, basis, identity, space.delicate, zero, active)
    covariance, groups = covariance_at(block, point, kind, pseudo, information, used, factor.tally)
    space = space._replace(mapping=np.pad(found.axes, 1)[None])
    beta = np.pad(found.theta[None, None], ((0, 0), (0, 1), (1, 1)))
    table = estimates(space, beta, covariance, status, groups)[0]
    solution = solution._replace(
        space=space, table=table, covariance=covariance, groups=groups, climb=climb
    )
    return finish(_MODEL, solution, spec)
