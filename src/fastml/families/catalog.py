"""Families by the plain ``origin`` that each one records, so that a saved fit can name its own."""

from collections.abc import Callable, Sequence
from typing import Any

from ..errors import InputError
from . import censored, choices, glm, stratified
from .family import LEAST_SQUARES, SAMPLE_MEAN, Family
from .inflated import inflated
from .selection import HECKMAN

BUILDERS: dict[str, Callable[..., Family]] = {
    "least squares": lambda: LEAST_SQUARES,
    "sample mean": lambda: SAMPLE_MEAN,
    "binomial": glm.binomial,
    "poisson": lambda: glm.POISSON,
    "negbin": lambda: glm.NEGBIN,
    "gamma": lambda: glm.GAMMA,
    "tweedie": glm.tweedie,
    "inflated": inflated,
    "multinomial": choices.multinomial,
    "ordered": choices.ordered,
    "heckman": lambda: HECKMAN,
    "duration": lambda dist, frail: (censored.FRAIL_DURATIONS if frail else censored.DURATIONS)[
        dist
    ],
    "constant hazard": lambda: censored.CONSTANT_HAZARD,
    "tobit": lambda: censored.TOBIT,
    "cox": lambda ties: stratified.COX[ties],
    "conditional logit": lambda: stratified.CONDITIONAL_LOGIT,
}


def family_from(origin: Sequence[Any]) -> Family:
    """Lists may stand for the origin's tuples, as they do in JSON."""
    name, *arguments = origin
    if name not in BUILDERS:
        raise InputError(f"This version of fastml has no family {name!r}.")
    return BUILDERS[name](*(tuple(each) if isinstance(each, list) else each for each in arguments))
