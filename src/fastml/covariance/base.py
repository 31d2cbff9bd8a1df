"""What a model offers to a covariance, and what every covariance does with it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from .._kernels.linalg.cholesky import invert
from .._types import Array, Flags, Floats
from ..data.block import Block
from ..errors import InputError
from ..solvers.coordinates import Point
from ..solvers.objective import RowScores

Method = Literal["least squares", "two-stage least squares", "maximum likelihood"]


class Equations(NamedTuple):
    """A model's estimating equations at their solution, in the working basis, per problem.

    ``bread`` is their inverse derivative, of shape (problems, 1, 1) where that is a multiple of
    the identity. ``dispersion`` times the bread is the classical covariance. ``df_resid`` is
    N - K, and ``df_clustered`` the same without the absorbed effects that the clusters nest.
    """

    scores: RowScores
    bread: Floats
    used: Flags
    dispersion: Floats | None  # None in a likelihood
    df_resid: Floats
    df_clustered: Floats
    tally: Array
    measures: Array | None = None


def likelihood_equations(
    scores: RowScores, information: Floats, used: Flags, tally: Array, absorbed: Any = 0
) -> Equations:
    df = tally["nobs"] - np.count_nonzero(used, axis=1) - absorbed
    return Equations(scores, invert(information, used)[0], used, None, df, df, tally)


class Meat(NamedTuple):
    """Per problem. ``uncorrected`` is the matrix without any factors for small samples that are
    part of it, if there are some. The other fields are those of ``Covariance``."""

    matrix: Floats
    uncorrected: Floats | None = None
    n_clusters: Floats | None = None
    undefined: Floats | None = None
    undefined_rows: Array | None = None


class Covariance(NamedTuple):
    """That of the working parameters, per problem.

    ``df`` is the degrees of freedom of t statistics, and ``n_clusters`` has a count for each
    grouping. Whatever depends on the range of ``undefined`` has no variance, for the sake of the
    rows that the fault ``undefined_rows`` names.
    """

    matrix: Floats
    df: Floats
    n_clusters: Floats | None = None
    undefined: Floats | None = None
    undefined_rows: Array | None = None


class CovarianceType:
    """A way to estimate the covariance. This class has what the classical one needs."""

    label = "classical"
    methods: tuple[Method, ...] = ("least squares", "two-stage least squares", "maximum likelihood")
    robust = False  # whether it holds where the model's own variance does not
    orders_rows = False  # whether it depends on the order of the rows
    undefined_cause = "A variance is negative"

    @property
    def clusters(self) -> Sequence[Any]:
        """The ids that each block must carry as its ``clusters``."""
        return ()

    @property
    def labels(self) -> Mapping[str, Any]:
        """The other row data that it needs, by name."""
        return {}

    def without_rows(self) -> "CovarianceType":
        """The same covariance as a result keeps it."""
        return self

    def check(self, estimator: str, method: Method, roles: Mapping[str, Any]) -> None:
        """Refuse a fit for which this covariance is not defined."""
        if method not in self.methods:
            raise InputError(
                f"{estimator} has no {self.label} covariance, which is for "
                f"{' and '.join(self.methods)}."
            )

    def meats(self, models: Sequence[Equations]) -> Sequence[Meat | None]:
        """For several sets of equations on the same rows, which are read once for them all."""
        return [None] * len(models)

    def from_meat(self, model: Equations, meat: Meat | None) -> Covariance:
        matrix = model.bread
        if model.dispersion is not None:
            matrix = matrix * model.dispersion[:, None, None]
        if matrix.shape[1] != model.used.shape[1]:
            matrix = matrix * np.eye(model.used.shape[1])
        return Covariance(matrix, model.df_resid)

    def estimate(self, model: Equations) -> Covariance:
        return self.from_meat(model, self.meats([model])[0])


class Sandwich(CovarianceType):
    """Bread times meat times bread, times a factor for small samples."""

    robust = True

    def summarize(self, block: Block, point: Point, model: Equations) -> Any:
        """The summary of one block's scores. The model comes without its rows."""
        raise NotImplementedError

    def merge(self, first: Any, second: Any) -> Any:
        """The summary of one block's rows followed by another's."""
        raise NotImplementedError

    def meat_of(self, summary: Any, point: Point) -> Meat:
        raise NotImplementedError

    def meat_in_memory(self, block: Block, point: Point, model: Equations) -> Meat:
        """The meat where one block has all the rows."""
        return self.meat_of(self.summarize(block, point, model), point)

    def small_sample_factor(self, model: Equations) -> Any:
        return 1.0

    def degrees_of_freedom(self, model: Equations, meat: Meat) -> Floats:
        return model.df_resid

    def meats(self, models: Sequence[Equations]) -> Sequence[Meat]:
        source = models[0].scores.source
        if type(source) is Block:
            return [self.meat_in_memory(source, each.scores.point, each) for each in models]
        points = [each.scores.point for each in models]
        light = [each._replace(scores=None) for each in models]  # type: ignore[arg-type]
        kind = self.without_rows()  # these go to the workers
        summaries = source.reduce(partial(_summarize, kind, points, light), partial(_merge, kind))
        return list(map(self.meat_of, summaries, points))

    def from_meat(self, model: Equations, meat: Meat | None) -> Covariance:
        assert meat is not None
        return Covariance(
            matrix=between(model.bread, meat.matrix, self.small_sample_factor(model)),
            df=self.degrees_of_freedom(model, meat),
            n_clusters=meat.n_clusters,
            undefined=meat.undefined,
            undefined_rows=meat.undefined_rows,
        )


def between(bread: Floats, meat: Floats, factor: Any = 1.0) -> Floats:
    """Per problem, the factor times bread, meat and bread."""
    if bread.shape[1] == 1:
        return meat * (factor * bread[:, 0, 0] ** 2)[:, None, None]
    return bread @ meat @ bread * np.reshape(factor, (-1, 1, 1))


def _summarize(kind: Any, points: list[Point], models: list[Equations], block: Block) -> list[Any]:
    return [kind.summarize(block, *each) for each in zip(points, models, strict=True)]


def _merge(kind: Any, first: list[Any], second: list[Any]) -> list[Any]:
    return list(map(kind.merge, first, second))
