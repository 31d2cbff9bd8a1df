"""The delta method for stacked fits, with one call of the function for all their problems."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._types import Floats
from ..analysis.contrasts import nan_without_variance
from ..analysis.delta import by_name, value_at
from ..errors import InputError
from .parts import Failure, Part, Stacked

_STEP = 2.0**-7  # of a standard error
# Differences at two steps extrapolate to an error of about the square of their relative gap.
_AGREEMENT = 1e-5
_SAME = 1e-12  # the relative gap between NumPy's scalar and vector loops is far below this

Function = Callable[[Any], Any]


def _on_columns(function: Function, params: Floats, names: tuple[str, ...]) -> Floats:
    """With each parameter as an array over the problems, which come first in the result."""
    return np.moveaxis(np.asarray(function(by_name(params.T.copy(), names)), float), -1, 0)


def _acts_on_each(function: Function, params: Floats, names: tuple[str, ...]) -> Floats | None:
    """The values, or None if the function needs single numbers or would mix the problems."""
    try:
        values = _on_columns(function, params, names)
    except TypeError, ValueError, IndexError:
        return None
    if len(values) != len(params):
        return None
    for problem in 0, len(params) // 2, -1:
        alone = value_at(function, params[problem], names)
        if alone.shape != values.shape[1:] or not np.allclose(
            alone, values[problem], _SAME, 0, True
        ):
            return None
    return values


def _together(part: Stacked, function: Function) -> tuple[Floats, Floats] | None:
    """Values and errors. An error is infinite where the differences did not settle."""
    record, names = part.whole_record(), part.spec.names
    params, covariance = record.params, record.covariance.matrix
    values = _acts_on_each(function, params, names)
    if values is None:
        return None
    spread = np.sqrt(np.abs(np.diagonal(covariance, axis1=1, axis2=2)))
    spread = np.where(spread > 0, spread, 1)

    def slopes(step: float) -> Floats:
        """Along the working parameters, whose errors do not cancel as the user's may."""
        found = []
        for j in range(spread.shape[1]):
            move = record.jacobian[:, :, j] * (step * spread[:, j, None])
            up, down = (_on_columns(function, params + side * move, names) for side in (1, -1))
            found.append((up - down).reshape(len(params), -1) / (2 * step))
        return np.stack(found, 2)

    coarse, fine = slopes(_STEP), slopes(_STEP / 2)
    size = np.abs(fine).max(2)
    settled = np.abs(coarse - fine).max(2) <= _AGREEMENT * size
    gradient = (4 * fine - coarse) / 3 / np.where(size > 0, size, 1)[..., None] / spread[:, None]
    se = size * np.sqrt(np.vecdot(gradient @ covariance, gradient))
    se += nan_without_variance(gradient, record.covariance)
    return values, np.where(settled, se, np.inf).reshape(values.shape)


def _alone(result: Any, function: Function) -> tuple[Any, Any]:
    if type(result) is Failure:
        return np.nan, np.nan
    if not hasattr(result, "delta"):
        raise InputError(
            f"The estimator gave a {type(result).__name__}, which has no delta method."
        )
    if not np.isfinite(value_at(function, result.params, result.names)).all():
        return np.nan, np.nan
    found = result.delta(function)
    return found.estimate, found.se


def delta_of(part: Part, function: Function) -> list[tuple[Any, Any, Any]]:
    """Triples of some problems, the function's values in them, and the standard errors."""
    found, todo = [], np.flatnonzero(part.ok)
    with np.errstate(all="ignore"):
        if isinstance(part, Stacked) and len(todo) > 1:
            fitted = part if len(todo) == len(part) else part.take(todo)
            if (together := _together(fitted, function)) is not None:
                values, se = together
                finite = np.isfinite(values)
                found.append((todo, np.where(finite, values, np.nan), np.where(finite, se, np.nan)))
                todo = todo[(np.isinf(se) & finite).reshape(len(todo), -1).any(1)]
        for problem in todo.tolist():
            value, error = _alone(part.member(problem), function)
            if not np.isnan(value).all():
                found.append((np.array([problem]), np.array([value]), np.array([error])))
    return found
