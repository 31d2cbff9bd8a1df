"""From an estimator's call to its result: the options that all share, and who runs the job."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypedDict

from ..covariance.kinds import HAC, Cluster, Kind, kind_of
from ..data.layout import Design, Request
from ..data.matrices import factor_list
from ..errors import InputError, OptionError, suggestion
from ..families.records import Family
from ..results.failures import failure, give_warnings
from ..results.fit import Fit
from ..results.solution import Solution, Spec
from ..solvers.likelihood import Limits
from .design import build_design


class Options(TypedDict, total=False):
    """The keywords that every estimator takes. docs/data.md describes them."""

    data: Any
    vcov: str | Cluster | HAC | None
    weights: Any
    freq: Any
    offset: Any
    intercept: bool
    names: Sequence[str]
    missing: Literal["drop", "raise"]
    threads: int | None
    progress: bool | None
    panel: tuple[Any, Any]


class LikelihoodOptions(Options, total=False):
    """Those, and the keywords of the search."""

    start: Any
    tol: float
    max_iter: int


LINEAR_KEYS = frozenset(Options.__annotations__)
LIKELIHOOD_KEYS = frozenset(LikelihoodOptions.__annotations__)


class Model(NamedTuple):
    """An estimator: ``solve`` takes a design, a spec and the job."""

    name: str
    family: Family
    solve: Callable[[Design, Spec, "Job"], Solution]
    result: type[Fit]
    keys: frozenset[str]
    covariances: tuple[str, ...]
    title: str | None = None
    only: str | None = None  # the name of its one parameter, if it takes no regressors


class Job(NamedTuple):
    """A call that has been checked but not run."""

    model: Model
    y: Any
    X: Any
    request: Request
    kind: Kind | None
    options: Mapping[str, Any]
    use_t: bool = False
    endog: Any = None


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def check_keys(name: str, options: Mapping[str, Any], keys: frozenset[str]) -> None:
    if not keys.issuperset(options):
        unknown = min(options.keys() - keys)
        raise OptionError(f"{name} has no option {unknown!r}. {suggestion(unknown, sorted(keys))}")


def limits_of(options: Mapping[str, Any]) -> Limits:
    limits = Limits(**{key: options[key] for key in Limits._fields if options.get(key) is not None})
    if not 0 < limits.tol < 1:
        raise InputError(f"tol must lie between 0 and 1, not {limits.tol!r}.")
    return limits._replace(max_iter=whole_number(limits.max_iter, "max_iter", 0))


def covariance_kind(name: str, allowed: Sequence[str], options: Mapping[str, Any]) -> Kind | None:
    if options.get("vcov") is None:
        return None
    kind = kind_of(options["vcov"])
    if kind.name not in allowed:
        raise InputError(f"{name} has no {kind.name} covariance. Choose from {', '.join(allowed)}.")
    if kind.name == "HAC" and options.get("freq") is not None:
        raise InputError("HAC cannot take freq: repeated rows have no place in time. Repeat them.")
    return kind


def estimate(
    model: Model,
    y: Any,
    X: Any,
    options: Mapping[str, Any],
    own_roles: Mapping[str, Any] | None = None,
    use_t: bool = False,
    absorb: Any = None,
    instruments: Any = None,
    endog: Any = None,
) -> Any:
    """Check a call and hand it to the current runner."""
    check_keys(model.name, options, model.keys)
    get = options.get
    if get("data") is not None:
        if X is not None or not isinstance(y, str):
            raise InputError("data= goes with a formula, and in place of the second argument.")
        X = options["data"]
    roles = {role: options[role] for role in ("weights", "freq", "offset") if get(role) is not None}
    if own_roles:
        roles |= {role: given for role, given in own_roles.items() if given is not None}
    kind, intercept, threads = (
        covariance_kind(model.name, model.covariances, options),
        get("intercept"),
        get("threads"),
    )
    if model.only and isinstance(y, str):
        y = y if "~" in y else f"`{y}` ~ 1"
    elif model.only:
        if X is not None:
            raise InputError(f"{model.name} takes no regressors.")
        intercept = True
    request = Request(
        roles,
        options["vcov"].ids if kind and kind.name == "cluster" else (),
        intercept,
        get("names"),
        get("missing"),
        threads if threads is None else whole_number(threads, "threads"),
        get("progress"),
        () if absorb is None else [absorb] if isinstance(absorb, str) else factor_list(absorb),
        instruments,
        panel=get("panel"),
    )
    return _runner.get()(Job(model, y, X, request, kind, options, use_t, endog))


def plan(job: Job) -> tuple[Design, Spec]:
    design, model = build_design(job.y, job.X, job.request), job.model
    layout = design.layout
    if model.only and (layout.columns or layout.absorbed):
        raise InputError(f"{model.name} takes no regressors: its formula is 'y ~ 1'.")
    if layout.absorbed and model.keys is not LINEAR_KEYS:
        raise InputError(f"{model.name} cannot absorb effects. Use C(factor) for dummies.")
    endog = () if job.endog is None else layout.recipe.select(job.endog, layout)
    renamed = (model.only,) if model.only else None
    return design, Spec(model.family, layout, job.kind, job.use_t, model.title, renamed, endog)


def finish(model: Model, solution: Solution, spec: Spec) -> Any:
    if solution.status[0]:
        raise failure(solution, spec)
    fit = model.result(solution, spec)
    doubtful = solution.groups is not None or solution.pinned is not None or solution.climb
    if solution.triangle is not None or (doubtful and fit.se.min() != fit.se.min()):
        give_warnings(fit)
    return fit


def run_single(job: Job) -> Any:
    design, spec = plan(job)
    return finish(job.model, job.model.solve(design, spec, job), spec)


# fit_many and its relatives call an ordinary estimator, so that it checks its own options, and
# take over where it would run the job.
_runner: ContextVar[Callable[[Job], Any]] = ContextVar("runner", default=run_single)


@contextmanager
def running_with(runner: Callable[[Job], Any]) -> Iterator[None]:
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)


def is_single() -> bool:
    return _runner.get() is run_single


def job_of(estimator: Callable[..., Any], y: Any, X: Any, options: Mapping[str, Any]) -> Job:
    with running_with(lambda job: job):
        job = estimator(y, **options) if X is None else estimator(y, X, **options)
    if not isinstance(job, Job):
        raise InputError("The estimator must be one of fastml's, such as fastml.ols.")
    return job
