"""How the columns of a tile are scaled and shifted."""

from typing import NamedTuple

import numpy as np

from ..._types import Floats


class Basis(NamedTuple):
    """Per problem, tile column j is x_j * scale_j - shift_j, for x = [1, regressors, response].

    The constant needs neither, so its place among the scales holds that of the weights.
    """

    scale: Floats
    shift: Floats

    @property
    def weight_scale(self) -> Floats:
        return self.scale[:, 0]

    @property
    def response_scale(self) -> Floats:
        return self.scale[:, -1]

    @property
    def response_shift(self) -> Floats:
        return self.shift[:, -1]

    def with_plain_response(self) -> Basis:
        """The same basis, with the response in the user's own units."""
        scale, shift = self.scale.copy(), self.shift.copy()
        scale[:, -1], shift[:, -1] = 1, 0
        return Basis(scale, shift)

    def leading(self, columns: int) -> Basis:
        """The basis of a tile with just the constant, that many regressors and the response."""
        places = [*range(1 + columns), -1]
        return Basis(self.scale.take(places, 1), self.shift.take(places, 1))


def plain_basis(width: int, problems: int = 1) -> Basis:
    """The basis that leaves every column as it is."""
    return Basis(np.ones((problems, width)), np.zeros((problems, width)))
