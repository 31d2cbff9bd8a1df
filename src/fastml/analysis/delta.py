"""The delta method for a user's function of the parameters."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._types import Floats
from ..errors import InputError
from ..solvers.differences import gradient_along
from .contrasts import WorkingCovariance
from .names import PositionError, position_of


class _Named(np.ndarray):
    """Parameters that a function may index by name as well as by position."""

    names: tuple[str, ...]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            key = position_of(key, self.names)
        elif isinstance(key, list):
            key = [position_of(each, self.names) if isinstance(each, str) else each for each in key]
        try:
            return np.asarray(self)[key]
        except IndexError:
            raise PositionError(
                f"There is no position {key!r} among {len(self)} parameters."
            ) from None

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The parameters are an array. Index it by name, as in b[{name!r}].")


def by_name(params: Floats, names: tuple[str, ...]) -> Floats:
    """A view whose first axis may be indexed by these names."""
    named = params.view(_Named)
    named.names = names
    return named


def require_function(function: object) -> None:
    if not callable(function):
        raise InputError("delta takes a function, such as lambda b: b['x'] / b['z'].")


def value_at(function: Callable[[Any], Any], params: Floats, names: tuple[str, ...]) -> Floats:
    value = function(by_name(params.copy(), names))
    try:
        numbers = np.asarray(value, float)
    except TypeError, ValueError:
        raise InputError("The function must return a number or an array of numbers.") from None
    if np.asarray(value).dtype == bool:
        raise InputError("A comparison is not smooth. Return the difference of its two sides.")
    return numbers


def value_and_gradient(
    function: Callable[[Any], Any],
    names: tuple[str, ...],
    params: Floats,
    jacobian: Floats,
    covariance: WorkingCovariance,
) -> tuple[Floats, Floats]:
    """The gradient is in the working parameters, whose errors do not cancel as the user's may."""
    require_function(function)
    call = partial(value_at, function, names=names)
    value = call(params)
    if not np.isfinite(value).all():
        raise InputError("The function is not finite at the estimates; a dropped one is NaN.")
    spread = np.sqrt(np.abs(np.diag(covariance.matrix)))
    gradient = np.zeros((*value.shape, len(spread)))
    axes = np.flatnonzero(jacobian.any(0) & (spread > 0))
    steps = (jacobian * spread).T[axes]
    gradient[..., axes] = gradient_along(call, params, steps) / spread[axes]
    return value, gradient
