"""An estimator's call as a value: checked, but not yet run."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..analysis.record import Record, Spec
from ..covariance.base import CovarianceType, Method
from ..covariance.kinds import kind_of
from ..data.layout import NOTHING, Design, Layout, Request
from ..data.matrices import factor_list
from ..errors import InputError
from ..families.family import Family
from ..families.layout import parameters_of
from .design import build_design
from .options import whole_number

_SHARED_ROLES = "weights", "freq", "offset"
_FLAGS = frozenset({"intercept", "progress"})
_FLAG_TYPES = (int, np.bool_, np.integer)


class Model[F](NamedTuple):
    """An estimator. ``family`` may be a function of the layout, as where the response's levels
    decide it. ``keys`` are the shared options that it takes. ``solve_together`` fits several
    outcomes on the same rows at once, or gives None."""

    name: str
    family: Family | Callable[[Layout], Family]
    solve: Callable[[Design, Spec, Plan[Any]], Record]
    result: Callable[[Record, Spec], F]
    keys: frozenset[str]
    method: Method
    title: str | None = None
    absorbs: bool = False
    takes_regressors: bool = True
    solve_together: Callable[..., list[Record] | None] | None = None


class Plan[F](NamedTuple):
    """``options`` are those that the model's solver reads. Without ``kind``, the covariance is
    the default one."""

    model: Model[F]
    y: Any
    X: Any
    request: Request
    kind: CovarianceType | None
    options: Mapping[str, Any]
    use_t: bool = False


class UnknownOption(Exception):
    """Raised to the estimator, which knows all of its keywords and words the message."""

    def __init__(self, option: str, known: frozenset[str]) -> None:
        self.option, self.known = option, known


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _require_flag(name: str, value: Any) -> None:
    if value is not None and not (isinstance(value, _FLAG_TYPES) and value in (0, 1)):
        raise InputError(f"{name} must be True or False, not {value!r}.")


def make_plan[F](
    model: Model[F],
    y: Any,
    X: Any,
    options: Mapping[str, Any],
    roles: Mapping[str, Any] = NOTHING,
    *,
    settings: Mapping[str, Any] = NOTHING,
    use_t: bool = False,
    absorb: Any = None,
    further: Mapping[str, Any] = NOTHING,
    labels: Mapping[str, Any] = NOTHING,
    **request: Any,
) -> Plan[F]:
    """Check a call's shared ``options``.

    ``roles`` are the estimator's own row options, and ``settings`` its own options for the solver.
    The other keywords are fields of the ``Request``. Entries that are None are left out.
    """
    if not model.keys.issuperset(options):
        raise UnknownOption(min(options.keys() - model.keys), model.keys)
    get = options.get
    if get("data") is not None:
        if X is not None or not isinstance(y, str):
            raise InputError("data= goes with a formula, and in place of the second argument.")
        X = options["data"]
    shared = {role: options[role] for role in _SHARED_ROLES if role in options}
    roles = _given(shared) | _given(roles) if shared or roles else shared
    for name in _FLAGS.intersection(options):
        _require_flag(name, options[name])
    _require_flag("use_t", use_t)
    for role, given in roles.items():
        if isinstance(given, bool):
            raise InputError(f"{role} takes a column's name or values for the rows, not {given}.")
    if get("names") is not None and not isinstance(options["names"], Iterable):
        raise InputError("names must be a list with a name for each column of X.")
    kind = None if get("vcov") is None else kind_of(options["vcov"])
    if kind:
        kind.check(model.name, model.method, roles)
        labels = {**labels, **kind.labels} if kind.labels else labels
    absorb = get("absorb") if absorb is None else absorb
    intercept, threads = get("intercept"), get("threads")
    if not model.takes_regressors and isinstance(y, str):
        from ..formula.parsing import intercept_only

        y = intercept_only(y, X)
    elif not model.takes_regressors:
        if X is not None:
            raise InputError(f"{model.name} takes no regressors.")
        intercept = True
    asked = Request(
        roles=roles,
        clusters=kind.clusters if kind else (),
        intercept=intercept,
        names=get("names"),
        missing=get("missing"),
        threads=threads if threads is None else whole_number(threads, "threads"),
        progress=get("progress"),
        absorb=()
        if absorb is None
        else [absorb]
        if isinstance(absorb, str)
        else factor_list(absorb),
        panel=get("panel"),
        further=_given(further) if further else further,
        labels=_given(labels) if labels else labels,
        **request,
    )
    return Plan(model, y, X, asked, kind, {**options, **settings} if settings else options, use_t)


def lay_out(plan: Plan[Any]) -> tuple[Design, Spec]:
    """The plan's rows, and the description of its model on them."""
    model, request = plan.model, plan.request
    design = build_design(plan.y, plan.X, request)
    layout = design.layout
    if not model.takes_regressors and (layout.columns or layout.absorbed):
        raise InputError(f"{model.name} takes no regressors: its formula is 'y ~ 1'.")
    if layout.absorbed and not model.absorbs:
        raise InputError(f"{model.name} cannot absorb effects. Use C(factor) for dummies.")
    family = model.family if isinstance(model.family, Family) else model.family(layout)
    spec = Spec(
        family=family,
        layout=layout,
        parameters=parameters_of(family, layout),
        kind=plan.kind and plan.kind.without_rows(),
        use_t=plan.use_t,
        title=model.title,
        endog=() if request.endog is None else layout.recipe.select(request.endog, layout),
    )
    return design, spec


def planner_of(estimator: Any) -> Callable[..., Plan[Any]] | None:
    """The function that gives a built-in estimator's plan, or None for any other function."""
    if isinstance(estimator, partial):
        inner = planner_of(estimator.func)
        return inner and partial(inner, *estimator.args, **estimator.keywords)
    planner = getattr(estimator, "plan", None)
    # functools.wraps copies the attribute to a user's wrapper, which must be run whole.
    return planner if getattr(estimator, "__wrapped__", planner) is planner else None


def plan_of(estimator: Any, y: Any, X: Any, options: Mapping[str, Any]) -> Plan[Any]:
    planner = planner_of(estimator)
    if planner is None:
        raise InputError("The estimator must be one of fastml's, such as fastml.ols.")
    return planner(y, **options) if X is None else planner(y, X, **options)
