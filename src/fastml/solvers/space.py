"""The column space of one index: its rank, its working columns and its least-squares fit."""

from typing import NamedTuple

import numpy as np

from .._kernels.linalg.rank import column_space
from .._kernels.tiles.scaling import Basis
from .._types import Array, Flags, Floats
from .first_pass import FirstPass


class Space(NamedTuple):
    """Per problem, over the tile's columns [constant, regressors...].

    The tile Z in ``basis`` times ``whitener`` is the working columns U, which are orthogonal with
    mean square one. ``mapping`` takes their coefficients to those of the user's scaled columns.
    ``used`` marks the working columns and ``kept`` the user's; ``theta`` is the least-squares fit.

    Where some of the user's columns add up to a constant, Z times ``relation`` is zero. The basis
    has the response's shift only where there is a constant.
    """

    basis: Basis
    whitener: Floats
    mapping: Floats
    theta: Floats
    relation: Floats
    measures: Array
    used: Flags
    kept: Flags
    ill_conditioned: Flags
    triangle: Floats


def span(
    first: FirstPass,
    intercept: bool,
    select: Flags | None = None,
    absorbed: Floats | None = None,
    tolerance: float = 0,
) -> Space:
    """The space of the tile columns that ``select`` marks, or of them all.

    ``absorbed`` is each column's mean square that effects took out, to within ``tolerance``.
    """
    fields = column_space(
        first.triangle, first.basis, intercept, select, first.rounding, absorbed, tolerance
    )
    return Space._make((*fields, first.triangle))


def leading(space: Space, regressors: int) -> Space:
    """A space that selected the first regressors, as that of a tile without the others."""
    size = 1 + regressors
    places = [*range(size), -1]
    return space._replace(
        basis=space.basis.leading(regressors),
        triangle=space.triangle[:, places][:, :, places],
        **{name: getattr(space, name)[:, :size, :size].copy() for name in ("whitener", "mapping")},
        **{n: getattr(space, n)[:, :size].copy() for n in ("theta", "relation", "used", "kept")},
    )


def selection(first: FirstPass, columns: range) -> Flags | None:
    """A range of the tile's columns as ``span`` takes it."""
    width = first.triangle.shape[1]
    return None if len(columns) == width - 2 else np.isin(np.arange(width), columns)


def mean_square_triangle(triangle: Floats) -> Floats:
    """The regressors' part, scaled so that its columns' norms are their root mean squares."""
    with np.errstate(invalid="ignore", divide="ignore"):  # a failed problem may have no rows
        return triangle[:, :-1, :-1] / triangle[:, :1, :1]


def residual_combinations(triangle: Floats, whitener: Floats, combinations: Floats) -> Floats:
    """For one problem, what its working columns leave of some combinations of the tile's columns.

    The combinations are given as columns and returned as rows. ``triangle`` is the mean-square one.
    """
    fitted = whitener @ ((triangle @ whitener).T @ (triangle @ combinations))
    return (combinations - fitted).T
