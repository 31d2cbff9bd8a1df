"""Estimators from a user's function of the response and one index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np

from .._kernels.families.custom import MOST_COLUMNS, Custom
from .._kernels.tiles.rows import FIELD_NAMES
from .._types import Floats
from ..errors import InputError, listing
from ..families.family import LEAST_SQUARES, MAIN, Family, Index, Setup
from ..families.glm import LOGIT, POISSON, ROUGH
from ..families.means import RowOptions, Smooth, of_one_index
from ..habits import check_choice
from ..results.likelihood import LikelihoodFit
from .likelihood import model_of
from .options import LIKELIHOOD_KEYS
from .pipeline import planner, run
from .plan import Model, Plan, make_plan

SIGNATURE = "void (int, double *, double *, double *, double *, double *, void *)"
_OUTCOMES = {"real": LEAST_SQUARES, "binary": LOGIT, "count": POISSON}
# For each of the function's arrays, its place among the kernel's terms and its sign there.
_ONE_INDEX = (0, 1), (1, 1), (2, -1)
_WITH_EXTRA = (0, 1), (1, 1), (3, -1), (2, 1), (4, -1), (5, -1)
# Two steps in the index, whose differences extrapolate to about ten digits of a mean's slope.
_STEPS = 2e-3, 4e-3


def _fill(
    function: Callable[..., Any],
    columns: Sequence[str],
    y: Floats,
    own: Floats,
    index: Floats,
    out: Floats,
) -> None:
    with np.errstate(all="ignore"):
        terms = function(y, *index, **dict(zip(columns, own, strict=False)))
    places = _ONE_INDEX if len(index) == 1 else _WITH_EXTRA
    try:
        for (place, sign), term in zip(places, terms, strict=True):
            np.multiply(term, sign, out=out[place])
    except TypeError, ValueError:
        more = ", then the derivative in the extra parameter, the mixed one and its second"
        raise InputError(
            f"The function must return {'three' if len(index) == 1 else 'six'} arrays like its "
            "arguments: the log-likelihood and its first and second derivatives in the index"
            f"{more * (len(index) > 1)}."
        ) from None


def _with_slopes(
    mean: Callable[[Floats], Any], index: Floats, rows: RowOptions, order: int
) -> Smooth:
    value = mean(index[0])
    if order == 0:
        return Smooth(value)
    slopes, bends = [], []
    for h in _STEPS:
        above, below = mean(index[0] + h), mean(index[0] - h)
        slopes.append((above - below) / (2 * h))
        bends.append((above - 2 * value + below) / h**2)
    slope, bend = ((4 * short - long) / 3 for short, long in (slopes, bends))
    return of_one_index(index, 0, order, value, slope, bend)


def _no_mean(index: Floats, rows: RowOptions, order: int) -> Smooth:
    raise InputError("This family was given no mean. Pass mean= to single_index, or kind='index'.")


def _start(extra: float, setup: Setup) -> Floats:
    """Rough slopes, with the extra parameter held where the user put it."""
    theta = setup.with_constants(extra)
    return setup.climb(theta, np.arange(theta.shape[1]) < setup.slices[0].stop, ROUGH)[0]


@dataclass(frozen=True)
class Estimator:
    """Called as ``logit`` is, and with each of its own ``columns``."""

    _model: Model[LikelihoodFit]
    columns: tuple[str, ...] = ()

    def __call__(self, y: Any, X: Any = None, **options: Any) -> LikelihoodFit:
        return run(self.plan(y, X, **options))

    @planner
    def plan(self, y: Any, X: Any = None, **options: Any) -> Plan[LikelihoodFit]:
        roles = {name: options.pop(name, None) for name in self.columns}
        if lacking := [name for name, given in roles.items() if given is None]:
            raise InputError(
                f"This model needs {listing(lacking)}, as a column name, an array or a number."
            )
        return make_plan(self._model, y, X, options, roles)


def _checked_columns(columns: str | Sequence[str]) -> tuple[str, ...]:
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    taken = {*LIKELIHOOD_KEYS, *FIELD_NAMES, "y", "X", "absorb", "selected"}
    for name in names:
        if not isinstance(name, str) or name in taken or names.count(name) > 1:
            raise InputError(f"A column cannot be called {name!r}. Give it a name of its own.")
    if len(names) > MOST_COLUMNS:
        raise InputError(f"columns has {len(names)} names, and the limit is {int(MOST_COLUMNS)}.")
    return names


def single_index(
    function: Any,
    *,
    name: str = "Single index",
    outcome: Literal["real", "binary", "count"] = "real",
    mean: Callable[[Floats], Any] | None = None,
    columns: str | Sequence[str] = (),
    extra: str | None = None,
    extra_start: float = 0.0,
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
    columns
        The names of up to four row options, which each fit must pass. The function gets them as
        keywords.
    extra
        The name of one more parameter, which may take any real value. The function gets it as a
        third argument, and returns three more arrays: the derivative in it, the mixed second
        derivative, and the second derivative in it.
    extra_start
        Where the search for that parameter starts.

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
    columns = _checked_columns(columns)
    if extra is not None and not (isinstance(extra, str) and extra):
        raise InputError(f"extra is the name of the extra parameter, not {extra!r}.")
    if not isinstance(extra_start, Real) or not np.isfinite(extra_start):
        raise InputError(f"extra_start must be a finite number, not {extra_start!r}.")
    if isinstance(function, tuple) and hasattr(function, "signature"):
        signature = function.signature.replace("const ", "").replace(" const", "")
        if np.dtype("long") == np.dtype("intc"):  # as on Windows, where ctypes calls an int long
            signature = signature.replace("(long,", "(int,")
        if signature != SIGNATURE:
            raise InputError(
                f"The compiled function must be {SIGNATURE}, not {function.signature}."
            )
    elif callable(function):
        function = partial(_fill, function, columns)
    else:
        raise InputError("function must be callable, or a scipy.LowLevelCallable.")
    indices = (Index(regressors=MAIN), *([Index(extra)] if extra else []))
    family = Family(
        name,
        Custom(function, _OUTCOMES[outcome].kernel, len(indices), len(columns)),
        {"mean": partial(_with_slopes, mean) if mean else _no_mean},
        indices=indices,
        start=partial(_start, float(extra_start)) if extra else None,
        pseudo=outcome == "binary",
        checked=True,
        origin=("single index", name, outcome, extra, columns, mean is not None),
    )
    return Estimator(model_of(name, family, LikelihoodFit), columns)
