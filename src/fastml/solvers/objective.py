"""What Newton-Raphson climbs, and the commonest case: a sum over rows."""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from .._kernels.families.family import Family as Kernel
from .._kernels.families.family import GivenScores
from .._kernels.passes.likelihood import derivatives
from .._types import Flags, Floats
from ..data.block import Block, Source, add_each
from ..families.layout import Parameters, index_table
from .coordinates import Coordinates, Point, plain_point


class Evaluation(NamedTuple):
    """Per problem: the log-likelihood, its score, and the information, which is minus its Hessian.

    Derivatives beyond the order asked for may be empty. The log-likelihood is NaN wherever it or
    a derivative is not finite.
    """

    loglik: Floats
    score: Floats
    information: Floats


class RowScores(NamedTuple):
    """The rows' scores, as a pass over ``source`` at ``point`` computes them.

    If the source holds the scores themselves, ``regressors`` has the model's own rows.
    """

    source: Source
    point: Point
    regressors: Block | None = None


class Objective(Protocol):
    """A log-likelihood in the working parameters, with its weights scaled as the tile's are."""

    def derivatives(self, theta: Floats, active: Flags, order: int = 2) -> Evaluation:
        """Its values for the active problems. Those of the others are arbitrary."""

    def scores(self, theta: Floats, active: Flags) -> RowScores: ...


def evaluate_at(source: Source, point: Point, order: int = 2) -> Evaluation:
    return Evaluation(*source.run(derivatives, add_each, point, order))


class RowSum(NamedTuple):
    """The sum of a family's log-likelihood over the rows."""

    source: Source
    kernel: Kernel
    parameters: Parameters
    coordinates: Coordinates

    def point(self, theta: Floats, active: Flags) -> Point:
        return self.coordinates.point(self.kernel, self.parameters, theta, active)

    def derivatives(self, theta: Floats, active: Flags, order: int = 2) -> Evaluation:
        return evaluate_at(self.source, self.point(theta, active), order)

    def scores(self, theta: Floats, active: Flags) -> RowScores:
        return RowScores(self.source, self.point(theta, active))


def given_scores(block: Block, scores: Floats, weight_scale: float) -> RowScores:
    """For one problem whose unweighted scores are at hand, with a row for each of the block's.

    The block gives the weights and the clusters. A row of NaN takes no part.
    """
    size = scores.shape[1]
    indices = index_table([range(1, 1 + size)], constant=False)
    point = plain_point(GivenScores(), indices, size + 2, np.zeros((1, size)))
    point.basis.weight_scale[:] = weight_scale
    return RowScores(replace(block, terms=[[scores]], drop=True, effects=None), point, block)
