"""Covariances for independent rows: the HC family, and the outer product of the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._kernels.families.family import GivenScores
from .._kernels.linalg.cholesky import invert
from .._kernels.passes.sandwich import independent, residual_squares
from .._kernels.tiles.records import merge_faults
from .._types import Array, Floats
from ..data.block import Block
from ..errors import InputError
from ..solvers.coordinates import Point
from .base import Covariance, Equations, Meat, Method, between
from .leverage import by_curvature, reweighted
from .sandwich import Sandwich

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


def _of_regressions(block: Block, points: Sequence[Point]) -> list[Meat]:
    """An instrumented fit's regressions differ only in their residuals, and so share one pass."""
    thetas = np.stack([point.theta for point in points], 1)
    families: list[Any] = [point.family for point in points]
    shares = np.array([family.response for family in families], float)
    return list(map(Meat, block.run(residual_squares, add, points[0], thetas, shares)))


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

    def meat_of(self, summary: Squares, point: Point, model: Equations) -> Meat:
        if summary.leverage_one is None:
            return Meat(summary.matrix)
        return Meat(summary.matrix, undefined=summary.leverage_one, undefined_rows=summary.rows)

    def bare_meats(self, models: Sequence[Equations]) -> Sequence[Meat]:
        source = models[0].scores.source
        if len(models) > 1 and not self.power and type(source) is Block and not source.rows.compact:
            return _of_regressions(source, [model.scores.point for model in models])
        if not self.power or (models[0].information is None and models[0].absorbed is None):
            return super().bare_meats(models)
        return [
            self._with_effects(model) if model.absorbed else self._of_likelihood(model)
            for model in models
        ]

    def _with_effects(self, model: Equations) -> Meat:
        block, undefined, rows = reweighted(model, self.power)
        matrix = Heteroskedastic().summarize(block, model.scores.point, model).matrix
        return Meat(matrix, undefined=undefined, undefined_rows=rows)

    def _of_likelihood(self, model: Equations) -> Meat:
        point = model.scores.point
        further = point.indices[1:]
        one_index = len(further) < 2 and (further["last"] == further["first"]).all()
        if isinstance(point.family, GivenScores) or not one_index:
            raise InputError(
                f"{self.label} needs each row's leverage, which a likelihood has only if its rows "
                "are independent, with one index and at most one extra parameter. Use HC0 or HC1."
            )
        point, root = by_curvature(model)
        [meat] = super().bare_meats([model._replace(scores=model.scores._replace(point=point))])
        undefined, inverse = meat.undefined, np.asarray(np.linalg.inv(root), float)
        return meat._replace(
            matrix=between(np.ascontiguousarray(root.mT), meat.matrix),
            undefined=None if undefined is None else between(inverse, undefined),
        )

    def small_sample_factor(self, model: Equations) -> Any:
        if not self.scaled:
            return 1.0
        return model.tally["nobs"] / np.where(model.df_resid > 0, model.df_resid, np.nan)


def _without_effects(model: Equations) -> Equations:
    if model.absorbed is None or model.absorbed.orthogonal_scores is None:
        return model
    return model._replace(scores=model.absorbed.orthogonal_scores())


class OuterProduct(Heteroskedastic):
    """The inverse of the sum of s s', which estimates the information of a true likelihood."""

    robust = False
    undefined_cause = "the covariance is singular"

    def meats(self, models: Sequence[Equations]) -> Sequence[Meat]:
        return self.bare_meats([*map(_without_effects, models)])

    def from_meat(self, model: Equations, meat: Meat | None) -> Covariance:
        assert meat is not None
        used = model.used
        if model.absorbed is not None:  # the effects take the constant's place
            used = used & (np.arange(used.shape[1]) > 0)
        inverse, pivot = invert(meat.matrix, used)
        singular = (pivot < _SINGULAR)[:, None, None]
        return Covariance(np.where(singular, np.nan, inverse), model.df_resid)
