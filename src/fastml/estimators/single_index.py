"""Estimators from a user's function of the response and one index."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np

from .._kernels.families.custom import Custom
from .._types import Floats
from ..errors import InputError
from ..families.family import LEAST_SQUARES, Family
from ..families.glm import LOGIT, POISSON
from ..families.means import RowOptions, Smooth, of_one_index
from ..habits import check_choice
from ..results.likelihood import LikelihoodFit
from .likelihood import model_of
from .options import LikelihoodOptions
from .pipeline import planner, run
from .plan import Model, Plan, make_plan

SIGNATURE = "void (int, double *, double *, double *, double *, double *, void *)"
_OUTCOMES = {"real": LEAST_SQUARES, "binary": LOGIT, "count": POISSON}


def _fill(function: Callable[..., Any], y: Floats, own: Floats, index: Floats, out: Floats) -> None:
    with np.errstate(all="ignore"):
        terms = function(y, index[0])
    try:
        out[0], out[1], second = terms
        np.negative(second, out=out[2])
    except (TypeError, ValueError):
        raise InputError(
            "The function must return three arrays like its arguments: the log-likelihood and its "
            "first and second derivatives in the index."
        ) from None


def _with_slopes(
    mean: Callable[[Floats], Any], index: Floats, rows: RowOptions, order: int
) -> Smooth:
    value, slopes, bends = mean(index[0]), [], []
    for h in (2e-3, 4e-3) if order else ():
        above, below = mean(index[0] + h), mean(index[0] - h)
        slopes.append((above - below) / (2 * h))
        bends.append((above - 2 * value + below) / h**2)
    slope, bend = ((4 * each[0] - each[1]) / 3 if order else None for each in (slopes, bends))
    return of_one_index(index, 0, order, value, slope, bend)


def _no_mean(index: Floats, rows: RowOptions, order: int) -> Smooth:
    raise InputError("This family was given no mean. Pass mean= to single_index, or kind='index'.")


@dataclass(frozen=True)
class Estimator:
    """Called as ``logit`` is."""

    _model: Model[LikelihoodFit]

    def __call__(
        self, y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]
    ) -> LikelihoodFit:
        return run(self.plan(y, X, **options))

    @planner
    def plan(
        self, y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]
    ) -> Plan[LikelihoodFit]:
        return make_plan(self._model, y, X, options)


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
    check_choice("outcome", outcome, _OUTCOMES)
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
    family = Family(
        name, kernel, {"mean": partial(_with_slopes, mean) if mean else _no_mean}, checked=True
    )
    return Estimator(model_of(name, family, LikelihoodFit))
