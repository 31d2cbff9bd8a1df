"""A model's column space, and a parameter value in it."""

from typing import NamedTuple

from .._kernels.families.family import Family as Kernel
from .._kernels.linalg.rank import Measure, column_space
from .._types import Flags, Floats
from .factor import Factor

RANK, CONSTANT, STAND_IN, RESIDUAL, TOTAL, SPREAD, SIZE, CONDITION, RAW_CONDITION = map(
    int, Measure
)


class Space(NamedTuple):
    """Per problem, over the slots [constant, regressors..., response or extra parameter].

    The tile Z in ``basis`` times ``whitener`` is the working columns U, which are orthogonal with
    mean square one. ``mapping`` takes their coefficients to those of the user's scaled columns.
    ``used`` marks the working columns and ``kept`` the user's; ``theta`` is the least-squares fit.
    """

    basis: Floats
    whitener: Floats
    mapping: Floats
    theta: Floats
    null: Floats
    measures: Floats
    used: Flags
    kept: Flags
    delicate: Flags


class Point(NamedTuple):
    """What a pass needs to compute each row's index and score. It skips problems not active."""

    family: Kernel
    basis: Floats
    whitener: Floats
    delicate: Flags
    theta: Floats
    active: Flags


def span(
    factor: Factor,
    intercept: bool,
    select: Flags | None = None,
    absorbed: Floats | None = None,
    tolerance: float = 0,
) -> Space:
    return Space(
        *column_space(factor.triangle, factor.basis, intercept, select, absorbed, tolerance)
    )


def point_at(kernel: Kernel, space: Space, theta: Floats, active: Flags) -> Point:
    return Point(kernel, space.basis, space.whitener, space.delicate, theta, active)
