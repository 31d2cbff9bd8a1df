"""Covariances for independent rows: the HC family, and the outer product of the scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._kernels.linalg.cholesky import invert
from .._kernels.passes.sandwich import independent
from .._kernels.tiles.records import merge_faults
from .._types import Array, Floats
from ..data.block import Block
from ..solvers.coordinates import Point
from .base import Covariance, Equations, Meat, Method, Sandwich

# A pivot below this share of its diagonal entry is rounding.
_SINGULAR = 1e-14


class Squares(NamedTuple):
    """The sum of s s'; the projector on the rows of leverage one, if any; and which those are,
    counted from the first of the summary's ``length`` rows."""

    matrix: Floats
    leverage_one: Floats | None
    rows: Array
    length: int = 0


def _squares(*args: Any) -> Squares:
    return Squares(*independent(*args))


@dataclass(frozen=True)
class Heteroskedastic(Sandwich):
    """Each row's s s', over (1 - leverage) to the ``power``; if ``scaled``, times N / (N - K)."""

    label: str = "HC0"
    power: int = 0
    scaled: bool = False
    methods: tuple[Method, ...] = Sandwich.methods

    def summarize(self, block: Block, point: Point, model: Equations) -> Squares:
        found = block.run(_squares, self.merge, point, self.power, model.tally, model.measures)
        return Squares(found.matrix, found.leverage_one, found.rows, block.length)

    def merge(self, first: Squares, second: Squares) -> Squares:
        projectors = [e.leverage_one for e in (first, second) if e.leverage_one is not None]
        return Squares(
            matrix=first.matrix + second.matrix,
            leverage_one=np.sum(projectors, 0) if projectors else None,
            rows=merge_faults(first.rows, second.rows, first.length),
            length=first.length + second.length,
        )

    def meat_of(self, summary: Squares, point: Point) -> Meat:
        if summary.leverage_one is None:
            return Meat(summary.matrix)
        return Meat(summary.matrix, undefined=summary.leverage_one, undefined_rows=summary.rows)

    def small_sample_factor(self, model: Equations) -> Any:
        if not self.scaled:
            return 1.0
        return model.tally["nobs"] / np.where(model.df_resid > 0, model.df_resid, np.nan)


class OuterProduct(Heteroskedastic):
    """The inverse of the sum of s s', which estimates the information of a true likelihood."""

    robust = False
    undefined_cause = "The covariance is singular"

    def from_meat(self, model: Equations, meat: Meat | None) -> Covariance:
        assert meat is not None
        inverse, pivot = invert(meat.matrix, model.used)
        singular = (pivot < _SINGULAR)[:, None, None]
        return Covariance(np.where(singular, np.nan, inverse), model.df_resid)
