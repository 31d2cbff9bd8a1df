"""Estimators from a user's function of the response and one index."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np

from .._kernels.families.custom import Custom
from .._types import Floats
from ..errors import InputError, suggestion
from ..families.records import LEAST_SQUARES, LOGIT, POISSON, Family, Smooth
from ..results.likelihood import LikelihoodFit
from .likelihood import model_of
from .pipeline import LikelihoodOptions, Model, estimate

SIGNATURE = "void (int, double *, double *, double *, double *, double *, void *)"
_OUTCOMES = {"real": LEAST_SQUARES, "binary": LOGIT, "count": POISSON}


def _fill(function: Callable[..., Any], stage: Floats) -> None:
    with np.errstate(all="ignore"):
        terms = function(stage[0], stage[1])
    try:
        stage[2], stage[3], second = terms
        np.negative(second, out=stage[4])
    except (TypeError, ValueError):
        raise InputError(
            "The function must return three arrays like its arguments: the log-likelihood and its "
            "first and second derivatives in the index."
        ) from None


def _with_slope(mean: Callable[[Floats], Any], index: Floats, extra: float) -> Smooth:
    def difference(h: float) -> Any:
        return (mean(index + h) - mean(index - h)) / (2 * h)

    return mean(index), (4 * difference(5e-4) - difference(1e-3)) / 3, 0.0


def _no_mean(index: Floats, extra: float) -> Smooth:
    raise InputError("This family was given no mean. Pass mean= to single_index, or kind='index'.")


@dataclass(frozen=True)
class Estimator:
    """Called as ``logit`` is."""

    _model: Model

    def __call__(
        self, y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]
    ) -> LikelihoodFit:
        return estimate(self._model, y, X, options)


def single_index(
    function: Any,
    *,
    name: str = "Single index",
    outcome: str = "real",
    mean: Callable[[Floats], Any] | None = None,
) -> Estimator:
    """Make an estimator with everything that the built-in ones have.

    Parameters
    ----------
    function
        Takes arrays of the response and the index, and returns the rows' log-likelihood and its
        first and second derivatives in the index. Or a ``scipy.LowLevelCallable`` of
        ``void (int n, double *y, double *index, double *loglik, double *first, double *second,
        void *data)``. Several threads may call it at once. A fit checks the derivatives.
    name
        The title of its summaries.
    outcome
        "real", "binary" or "count": it decides the check of the response, the start and, for
        the last two, the check for separation.
    mean
        The outcome's mean as a function of the index, for predictions and marginal effects.

    Examples
    --------
    >>> def terms(y, index):
    ...     rate = np.exp(-index)
    ...     return -index - y * rate, y * rate - 1, -y * rate
    >>> waiting = fm.single_index(terms, outcome="count", mean=np.exp)
    >>> round(waiting("wage ~ educ", wages)["educ"].estimate, 3)
    0.085
    """
    if outcome not in _OUTCOMES:
        raise InputError(f"There is no outcome {outcome!r}. {suggestion(outcome, _OUTCOMES)}")
    if isinstance(function, tuple) and hasattr(function, "signature"):
        if function.signature.replace("const ", "").replace(" const", "") != SIGNATURE:
            raise InputError(
                f"The compiled function must be {SIGNATURE}, not {function.signature}."
            )
    elif callable(function):
        function = partial(_fill, function)
    else:
        raise InputError("function must be callable, or a scipy.LowLevelCallable.")
    kernel = Custom(function, _OUTCOMES[outcome].kernel)
    family = Family(name, kernel, partial(_with_slope, mean) if mean else _no_mean, checked=True)
    return Estimator(model_of(name, family))
