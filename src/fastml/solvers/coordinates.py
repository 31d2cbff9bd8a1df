"""The working parameters theta, in which every fit is solved, and how they map to the user's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.families.family import Family as Kernel
from .._kernels.linalg.estimates import apply, join_indices
from .._kernels.tiles.scaling import Basis, plain_basis
from .._types import Array, Flags, Floats
from ..families.layout import Parameters
from .space import Space, mean_square_triangle


class Point(NamedTuple):
    """What a pass needs to compute each row's indices and score. It skips problems not active.

    Index a is the tile in ``basis``, times ``whitener``, times its part of ``theta``. A tile that
    is ``ill_conditioned`` is whitened before any product with itself; others' sums are afterwards.
    """

    family: Kernel
    indices: Array
    basis: Basis
    whitener: Floats
    ill_conditioned: Flags
    theta: Floats
    active: Flags


def plain_point(kernel: Kernel, indices: Array, width: int, theta: Floats) -> Point:
    """For one problem whose working parameters are the user's own."""
    yes = np.ones(1, bool)
    return Point(
        family=kernel,
        indices=indices,
        basis=plain_basis(width),
        whitener=np.eye(width - 1)[None],
        ill_conditioned=~yes,
        theta=theta,
        active=yes,
    )


class Coordinates(NamedTuple):
    """Per problem, the coefficients of all indices are ``jacobian @ (theta + origin)``.

    ``used`` marks the working parameters that count, and ``kept`` the coefficients. ``metric``
    measures a step by how far it moves a column's coefficient. Each index has its space, or None
    if it is only an extra parameter.
    """

    spaces: tuple[Space | None, ...]
    basis: Basis
    whitener: Floats
    ill_conditioned: Flags
    jacobian: Floats
    origin: Floats
    used: Flags
    kept: Flags
    metric: Floats

    @property
    def main(self) -> Space:
        assert self.spaces[0] is not None
        return self.spaces[0]

    def point(self, kernel: Kernel, parameters: Parameters, theta: Floats, active: Flags) -> Point:
        return Point(
            kernel, parameters.table, self.basis, self.whitener, self.ill_conditioned, theta, active
        )

    def coefficients(self, theta: Floats) -> Floats:
        return apply(self.jacobian, theta + self.origin)

    def working(self, parameters: Parameters, coefficients: Floats) -> Floats:
        """The theta that gives the fitted rows the same indices as these coefficients do."""
        return self._working(parameters, coefficients, self.origin)

    def working_direction(self, parameters: Parameters, change: Floats) -> Floats:
        """The same for a change in the coefficients."""
        return self._working(parameters, change, np.zeros_like(self.origin))

    def _working(self, parameters: Parameters, coefficients: Floats, origin: Floats) -> Floats:
        theta, (scale, shift) = coefficients.copy(), self.basis
        for placed, space in zip(parameters.indices, self.spaces, strict=True):
            own, columns = theta[:, placed.parameters], placed.tile_columns
            if placed.index.units == "response":
                own *= self.basis.response_scale[:, None]
            if space is not None:  # the coefficients of the tile's columns
                own[:, 1:] /= scale[:, placed.columns]
                own[:, 0] += (own * shift[:, columns]).sum(1)
            own -= origin[:, placed.parameters]
            if space is not None:  # and their projection on the working columns
                tile = mean_square_triangle(space.triangle)[:, :, columns]
                fitted = (tile @ own[:, :, None]).mT @ tile
                own[:] = (fitted @ space.whitener[:, columns][:, :, columns])[:, 0]
        return np.where(self.used, theta, 0)


def coordinates_of(parameters: Parameters, spaces: Sequence[Space | None]) -> Coordinates:
    main = spaces[0]
    assert main is not None
    if not parameters.in_response_units[0]:
        main = main._replace(basis=main.basis.with_plain_response())
    jacobian, used, kept, metric = join_indices(
        parameters.table, (main, *spaces[1:]), parameters.in_response_units
    )
    basis, origin = main.basis, np.zeros(used.shape)
    for placed in parameters.indices:
        constant, index = placed.parameters.start, placed.index
        if index.units == "response":
            origin[:, constant] = basis.response_shift
        elif index.units == "log response":
            origin[:, constant] = -np.log(basis.response_scale)
        if index.constant == "profiled":
            used[:, constant] = False
    whitener, ill_conditioned = main.whitener, main.ill_conditioned
    if len(spaces) > 1:
        whitener, ill_conditioned = _joint_whitener(parameters, spaces)
    return Coordinates(
        tuple(spaces), basis, whitener, ill_conditioned, jacobian, origin, used, kept, metric
    )


def _joint_whitener(parameters: Parameters, spaces: Sequence[Space | None]) -> tuple[Floats, Flags]:
    """Indices have the same columns or none in common, so one matrix whitens the tile for all."""
    own = {
        placed.columns: space
        for placed, space in zip(parameters.indices, spaces, strict=True)
        if space is not None
    }.values()
    whitener = np.add.reduce([space.whitener for space in own])
    whitener[:, 0, 0] = 1
    return whitener, np.logical_or.reduce([space.ill_conditioned for space in own])
