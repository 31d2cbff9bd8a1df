"""What all sandwiches share: bread times meat times bread, from summaries of blocks that merge."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..data.block import Block
from ..habits import explained
from ..solvers.coordinates import Point
from .base import Covariance, CovarianceType, Equations, Meat, between
from .undefined import with_undefined


class Sandwich(CovarianceType):
    """Bread times meat times bread, times a factor for small samples."""

    robust = True
    grouped = False  # whether its units are the clusters that it names, or else the rows

    def summarize(self, block: Block, point: Point, model: Equations) -> Any:
        """The summary of one block's scores. The model comes without its rows."""
        raise NotImplementedError

    def merge(self, first: Any, second: Any) -> Any:
        """The summary of one block's rows followed by another's."""
        raise NotImplementedError

    def meat_of(self, summary: Any, point: Point, model: Equations) -> Meat:
        raise NotImplementedError

    def meat_in_memory(self, block: Block, point: Point, model: Equations) -> Meat:
        """The meat where one block has all the rows."""
        return self.meat_of(self.summarize(block, point, model), point, model)

    def small_sample_factor(self, model: Equations) -> Any:
        return 1.0

    def bare_meats(self, models: Sequence[Equations]) -> Sequence[Meat]:
        """The meats as the formula gives them, whether or not every variance is defined."""
        source = models[0].scores.source
        if type(source) is Block:
            return [self.meat_in_memory(source, each.scores.point, each) for each in models]
        points = [each.scores.point for each in models]
        light = [each._replace(scores=None, columns=None) for each in models]  # type: ignore[arg-type]
        kind = self.without_rows()  # these go to the workers
        summaries = source.reduce(partial(_summarize, kind, points, light), partial(_merge, kind))
        return list(map(self.meat_of, summaries, points, models, strict=True))

    def meats(self, models: Sequence[Equations]) -> Sequence[Meat]:
        return with_undefined(models, self.bare_meats(models), self.grouped)

    def from_meat(self, model: Equations, meat: Meat | None) -> Covariance:
        assert meat is not None
        rounding = meat.rounding
        if rounding is not None:
            rounding = rounding[:, None, None] * model.bread
            if rounding.shape != meat.matrix.shape:
                rounding = rounding * np.eye(meat.matrix.shape[1])
        return Covariance(
            matrix=between(model.bread, meat.matrix, self.small_sample_factor(model)),
            df=model.df_resid if meat.df is None else meat.df,
            n_clusters=meat.n_clusters,
            undefined=meat.undefined,
            undefined_rows=meat.undefined_rows,
            rounding=rounding,
            coefficient_df=meat.coefficient_df,
            lags=meat.lags,
        )


def explained_options[T](kind: type[T]) -> type[T]:
    """Make a mistaken call of a public covariance say how it should read."""
    kind.__init__ = explained(kind.__init__)  # type: ignore[method-assign]
    return kind


def name_of(ids: Any) -> str:
    """What a result keeps of row data: its name, which is empty if it has none."""
    name = ids if isinstance(ids, str) else getattr(ids, "name", None)
    return name if isinstance(name, str) else ""


def _summarize(kind: Any, points: list[Point], models: list[Equations], block: Block) -> list[Any]:
    return [kind.summarize(block, *each) for each in zip(points, models, strict=True)]


def _merge(kind: Any, first: list[Any], second: list[Any]) -> list[Any]:
    return list(map(kind.merge, first, second, strict=True))
