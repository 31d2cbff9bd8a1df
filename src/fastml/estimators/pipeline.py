"""From a plan to its result: design, solve, covariance, record."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from .._kernels.tiles.marks import count
from ..analysis.record import Record, Spec
from ..errors import FastmlError
from ..habits import explained, unknown_option
from ..results.failures import failure, give_warnings
from ..results.outcomes import Outcomes
from .batches import run_many
from .outcomes import outcome_count, solve_outcomes
from .plan import Model, Plan, UnknownOption, lay_out


def finish[F](model: Model[F], record: Record, spec: Spec) -> F:
    """A single fit's result with its warnings, or its error."""
    if record.status[0]:
        raise failure(record, spec)
    if count(np.isnan(record.se)):
        give_warnings(record, spec)
    return model.result(record, spec)


def _named(plan: Plan[Any], record: Record, spec: Spec) -> Any:
    """One of several outcomes' results, or its error with a note of which it is."""
    try:
        return finish(plan.model, record, spec)
    except FastmlError as error:
        error.args = (f"For the outcome {spec.layout.response!r}: {error}",)
        raise


def run[F](plan: Plan[F]) -> F:
    """Responses that are stacked, with a row for each problem, give a batch, and a formula
    with several gives a dictionary of fits."""
    y = plan.y
    if isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1:
        return run_many(plan)  # type: ignore[return-value]
    if isinstance(y, str) and (outcomes := outcome_count(plan)) > 1:
        solved = solve_outcomes(plan, outcomes)
        return Outcomes(
            {spec.layout.response: _named(plan, record, spec) for record, spec in solved}
        )  # type: ignore[return-value]
    design, spec = lay_out(plan)
    return finish(plan.model, plan.model.solve(design, spec, plan), spec)


def planner[**Arguments, F](make: Callable[Arguments, Plan[F]]) -> Callable[Arguments, Plan[F]]:
    """The same function, with messages for calls that do not fit it."""
    signature, checked = inspect.signature(make), explained(make)
    own = {name for name, each in signature.parameters.items() if each.kind == each.KEYWORD_ONLY}

    @functools.wraps(make)
    def plan(*args: Arguments.args, **options: Arguments.kwargs) -> Plan[F]:
        try:
            return checked(*args, **options)
        except UnknownOption as error:
            raise unknown_option(make.__name__, error.option, sorted(error.known | own)) from None

    return plan


def estimator[**Arguments, F](make: Callable[Arguments, Plan[F]]) -> Callable[Arguments, F]:
    """Turn a function that makes a plan into one that runs it.

    The result's attribute ``plan`` takes the same arguments, and hands the plan to a batch or a
    bootstrap.
    """
    plan = planner(make)

    @functools.wraps(plan)
    def fit(*args: Arguments.args, **options: Arguments.kwargs) -> F:
        return run(plan(*args, **options))

    signature = inspect.signature(make)
    [result] = get_args(signature.return_annotation)
    described: Any = fit
    described.plan, described.__signature__ = plan, signature.replace(return_annotation=result)
    described.__annotations__ = {**make.__annotations__, "return": result}
    return fit
