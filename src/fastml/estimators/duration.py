"""Durations under every observation scheme."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from ..data.layout import Design
from ..errors import InputError, suggestion
from ..families.records import DURATIONS
from ..results.duration import DurationFit
from ..results.solution import Solution, Spec
from .likelihood import model_of, solve_likelihood
from .pipeline import LIKELIHOOD_KEYS, Job, LikelihoodOptions, estimate

_MODELS = {dist: model_of("duration", family, DurationFit) for dist, family in DURATIONS.items()}
_CONFLICTS = [
    ("observed_at", "event"),
    ("observed_at", "upper"),
    ("observed_at", "censor_at"),
    ("censor_at", "upper"),
]


def _solve_rate(design: Design, spec: Spec, job: Job) -> Solution:
    """The exponential model's intercept, reported as the rate exp(-intercept)."""
    solution = solve_likelihood(design, spec, job)
    rate = solution.table[:, 0, 0] = np.exp(-solution.table[:, 0, 0])
    solution.table[:, 1, 0] *= rate
    solution.table[:, 2, 0] *= -rate
    return solution


_RATE = _MODELS["exponential"]._replace(
    name="exponential",
    solve=_solve_rate,
    keys=LIKELIHOOD_KEYS - {"intercept", "names"},
    only="rate",
)


def _scheme(**roles: Any) -> Mapping[str, Any]:
    for first, second in _CONFLICTS:
        if roles[first] is not None and roles[second] is not None:
            raise InputError(
                f"{first} and {second} cannot go together. To mix schemes, give each row's bounds "
                "as the response and upper."
            )
    return roles


def duration(
    y: Any,
    X: Any = None,
    *,
    dist: str = "weibull",
    event: Any = None,
    censor_at: Any = None,
    observed_at: Any = None,
    upper: Any = None,
    entry: Any = None,
    **options: Unpack[LikelihoodOptions],
) -> DurationFit:
    """An accelerated-failure-time model: log T = index + scale * error.

    Parameters
    ----------
    y, X
        A formula and its data, or times and a matrix. By default every time is exact.
    dist
        "exponential", "weibull", "lognormal" or "loglogistic".
    event
        1 where the spell ended at its time, 0 where it was censored then.
    censor_at
        Times at or beyond this are known only to exceed it.
    observed_at
        The response is 1 or 0: whether the spell had ended by this time.
    upper
        The response is a lower bound and this the upper one. A lower bound of 0 is left censored,
        equal bounds are exact, and a missing or infinite upper bound is right censored.
    entry
        The spell is in the data only because it had lasted until this time.
    **options
        As for ``logit``.

    Examples
    --------
    >>> fit = fm.duration("durat ~ priors + age", recid, event="returned")
    >>> round(fit.hazard_ratios()["priors"].estimate, 2)
    1.11
    """
    if dist not in _MODELS:
        raise InputError(f"There is no dist {dist!r}. {suggestion(dist, _MODELS)}")
    roles = _scheme(
        event=event, censor_at=censor_at, observed_at=observed_at, upper=upper, entry=entry
    )
    return estimate(_MODELS[dist], y, X, options, roles)


def exponential(
    t: Any,
    data: Any = None,
    /,
    *,
    event: Any = None,
    censor_at: Any = None,
    observed_at: Any = None,
    upper: Any = None,
    entry: Any = None,
    **options: Unpack[LikelihoodOptions],
) -> DurationFit:
    """The constant hazard of a sample of spells: an array, or a column's name and its data.

    The keywords are those of ``duration``.

    Examples
    --------
    >>> fit = fm.exponential([2.0, 3.0, 5.0], event=[1, 1, 0])
    >>> round(fit["rate"].estimate, 12), round(fit.mean().estimate, 12)
    (0.2, 5.0)
    """
    roles = _scheme(
        event=event, censor_at=censor_at, observed_at=observed_at, upper=upper, entry=entry
    )
    return estimate(_RATE, t, data, options, roles)
