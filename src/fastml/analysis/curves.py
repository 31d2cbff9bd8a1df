"""The curves of a duration model as estimates, from what each kind of model computes."""

from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._types import Array, Floats
from ..data.layout import Bound
from .distributions import critical_value, unwrap
from .estimate import Estimate, exponentiated, tested
from .points import Observed, Points
from .record import Record, Spec


class Hazard(NamedTuple):
    """A cumulative hazard with its standard error and the limits of its interval."""

    value: Floats
    se: Floats
    lower: Floats
    upper: Floats


class Curves(Protocol):
    """Those of one fit."""

    @property
    def record(self) -> Record: ...

    @property
    def spec(self) -> Spec: ...

    def steps(self) -> Floats | None:
        """The times at which the curves jump, or None if they are smooth."""

    def cumulative_hazard(self, points: Points, level: float) -> Hazard:
        """From the time given to the time wanted."""

    def at_bounds(self, spells: Observed) -> tuple[Floats, Floats]:
        """Each spell's cumulative hazard from its entry to each of its bounds."""

    def mean_survival(
        self, bound: Bound, rows: Array, weights: Floats, times: Floats
    ) -> tuple[Floats, Floats]:
        """At each time, the mean survival of some rows and its standard error."""


def on_log_scale(value: Floats, relative_se: Floats, level: float) -> Hazard:
    with np.errstate(invalid="ignore", over="ignore"):
        relative_se = np.where((value == 0) | (value == np.inf), 0, relative_se)
        factor = np.exp(critical_value(level, np.inf) * relative_se)
        se = np.where(value == np.inf, 0, value * relative_se)
        return Hazard(value, se, value / factor, value * factor)


def on_logit_scale(chance: Floats, se: Floats, level: float) -> Estimate[Any]:
    """Probabilities, with intervals that are symmetric in their log odds."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        spread = np.where(chance * (1 - chance) > 0, se / (chance * (1 - chance)), 0)
        factor = np.exp(critical_value(level, np.inf) * spread)
        lower, upper = (chance / (chance + (1 - chance) * each) for each in (factor, 1 / factor))
    return Estimate(chance, se, lower, upper, level, quantity="Probability")


def labelled(parts: Any, points: Points, level: float, quantity: str) -> Estimate[Any]:
    """From a value, its standard error and its limits."""
    value, se, lower, upper = (unwrap(np.broadcast_to(part, points.shape) + 0.0) for part in parts)
    labels = points.labels if points.shape else None
    return Estimate(value, se, lower, upper, level, labels=labels, quantity=quantity)


def survival_from(hazard: Hazard, points: Points, level: float) -> Estimate[Any]:
    value, lower, upper = (np.exp(-part) for part in (hazard.value, hazard.upper, hazard.lower))
    with np.errstate(invalid="ignore"):
        se = np.where(value == 0, 0, value * hazard.se)
    return labelled((value, se, lower, upper), points, level, "Survival")


def from_log(log: Any, se: Any, points: Points, level: float, quantity: str) -> Estimate[Any]:
    found = exponentiated(tested(log, np.broadcast_to(se, np.shape(log)), np.inf, level))
    return labelled((found.estimate, found.se, found.lower, found.upper), points, level, quantity)


def ratios(logs: Floats, se: Floats, names: Any, level: float, quantity: str) -> Estimate[Any]:
    return replace(exponentiated(tested(logs, se, np.inf, level, names)), quantity=quantity)
