"""Running a user's function on one data set after another, and counting why it fails."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..data.progress import progress_bar
from ..errors import (
    CollinearityWarning,
    CovarianceWarning,
    FastmlError,
    IdentificationError,
    InputError,
    OptionError,
)
from ..habits import signature_of
from ..results.batch import Batch
from ..results.findings import findings_of
from ..results.parts import Failure, Singles, failure_of
from .resampling import Call

_FEWEST_TO_BLAME = 10  # data sets that are all refused, before the call is taken to be at fault


def attempt(function: Callable[..., Any], *args: Any) -> Any:
    """The function's result, or a Failure if this data set has no estimate.

    Any other exception is a fault in the function, and is raised.
    """
    try:
        return function(*args)
    except OptionError:
        raise
    except (FastmlError, np.linalg.LinAlgError) as error:
        return failure_of(error)


@contextmanager
def counting_warnings() -> Iterator[None]:
    """A study counts its dropped columns and undefined errors, so its fits need not warn."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CollinearityWarning)
        warnings.simplefilter("ignore", CovarianceWarning)
        yield


def blame_the_call(results: Sequence[Any], least: int = _FEWEST_TO_BLAME) -> None:
    """Raise if every data set was refused as input, which a misspelt column would cause."""
    errors = [result.error if type(result) is Failure else None for result in results]
    refused = (isinstance(e, InputError) and not isinstance(e, IdentificationError) for e in errors)
    if len(results) >= least and all(refused):
        raise results[0].error


def names_in(results: Sequence[Any]) -> tuple[str, ...]:
    """Those of the estimates in any of the results, as they first come."""
    names: dict[str, None] = {}
    for result in results:
        if type(result) is not Failure:
            found = findings_of(result, None, stacked=False)
            names |= {name: None for name, each in found.items() if each.estimate is not None}
            if not names:
                raise InputError("The estimator must return estimates, and a test has none.")
    return tuple(names)


def run_each(estimator: Callable[..., Any], call: Callable[[int], Call], count: int) -> Batch[Any]:
    """A user's function, run whole on each problem in turn."""
    results = []
    with (
        progress_bar(call(0).options.get("progress"), count, "fits") as advance,
        counting_warnings(),
    ):
        for problem in range(count):
            results.append(attempt(call(problem).run, estimator))
            advance(1)
    blame_the_call(results, count)
    names = names_in(results)
    return Batch([Singles(results, names)], names, getattr(estimator, "__name__", "Batch"))


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return signature_of(function).parameters
    except ValueError:  # some compiled functions have no signature
        return {}


def require_function(given: Any, name: str) -> None:
    if not callable(given):
        raise InputError(f"{name} must be a function, not a {type(given).__name__}.")
