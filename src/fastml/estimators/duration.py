"""Durations under every observation scheme."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

from ..errors import InputError
from ..families.censored import CONSTANT_HAZARD, DURATIONS, FRAIL_DURATIONS
from ..habits import check_choice
from ..results.duration import DurationFit
from .likelihood import model_of
from .options import LIKELIHOOD_KEYS, LikelihoodOptions
from .pipeline import estimator
from .plan import Plan, make_plan

_MODELS = {
    frailty: {dist: model_of("duration", family, DurationFit) for dist, family in own.items()}
    for frailty, own in {None: DURATIONS, "gamma": FRAIL_DURATIONS}.items()
}
_CONFLICTS = [
    ("observed_at", "event"),
    ("observed_at", "upper"),
    ("observed_at", "censor_at"),
    ("censor_at", "upper"),
]


_RATE = _MODELS[None]["exponential"]._replace(
    name="exponential",
    family=CONSTANT_HAZARD,
    keys=LIKELIHOOD_KEYS - {"intercept", "names"},
    takes_regressors=False,
)


def _scheme(**roles: Any) -> Mapping[str, Any]:
    for first, second in _CONFLICTS:
        if roles[first] is not None and roles[second] is not None:
            raise InputError(
                f"{first} and {second} cannot go together. To mix schemes, give each row's bounds "
                "as the response and upper."
            )
    return roles


@estimator
def duration(
    y: Any,
    X: Any = None,
    *,
    dist: Literal["exponential", "weibull", "lognormal", "loglogistic"] = "weibull",
    event: Any = None,
    censor_at: Any = None,
    observed_at: Any = None,
    upper: Any = None,
    entry: Any = None,
    scale: Any = None,
    frailty: Literal["gamma"] | None = None,
    **options: Unpack[LikelihoodOptions],
) -> Plan[DurationFit]:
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
    scale
        Regressors for the log of the scale, as the right side of a formula or as a matrix.
    frailty
        "gamma" multiplies each row's hazard by its own unobserved factor, which has mean 1 and the
        variance exp(log_frailty).
    **options
        As for ``logit``.

    Examples
    --------
    >>> fit = fm.duration("durat ~ priors + age", recid, event="returned")
    >>> round(fit.hazard_ratios()["priors"].estimate, 2)
    1.11
    """
    check_choice("dist", dist, DURATIONS)
    if frailty is not None:
        check_choice("frailty", frailty, ["gamma"])
    if scale is not None and dist == "exponential":
        raise InputError("The exponential's scale is fixed at 1. For scale=, use dist='weibull'.")
    roles = _scheme(
        event=event, censor_at=censor_at, observed_at=observed_at, upper=upper, entry=entry
    )
    return make_plan(_MODELS[frailty][dist], y, X, options, roles, further={"scale": scale})


@estimator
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
) -> Plan[DurationFit]:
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
    return make_plan(_RATE, t, data, options, roles)
