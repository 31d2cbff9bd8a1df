"""What a model offers to a covariance, and what every covariance does with it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from .._kernels.linalg import congruence
from .._kernels.linalg.cholesky import invert
from .._kernels.tiles.marks import row_counts
from .._types import Array, Flags, Floats
from ..errors import InputError
from ..solvers.effects.profile import Profile
from ..solvers.effects.projection import Projection
from ..solvers.objective import RowScores

Method = Literal["least squares", "two-stage least squares", "maximum likelihood"]

AUTOMATIC = "automatic lags"
# A gradient has a part in a projector's range if its square has more than this share there.
IN_RANGE = 1e-12


class Absorbed(NamedTuple):
    """The effects' projection at the solution, whose weights include a likelihood's curvature.

    ``columns`` gives what it leaves of the working columns that are used, with a row for each.
    Least squares needs none, as its tiles hold them. ``orthogonal_scores`` gives a likelihood's
    scores less their regression on the effects' own.
    """

    projection: Projection
    columns: Callable[[], Floats] | None = None
    orthogonal_scores: Callable[[], RowScores] | None = None


class Equations(NamedTuple):
    """A model's estimating equations at their solution, in the working basis, per problem.

    ``bread`` is their inverse derivative, of shape (problems, 1, 1) where that is a multiple of
    the identity. ``dispersion`` times the bread is the classical covariance. ``df_resid`` is
    N - K, and ``df_clustered`` the same without the absorbed effects that the clusters nest.

    ``columns`` is the model's own rows and point where the scores are given as a matrix.
    ``jacobian`` has the derivatives of the coefficients. With instruments, ``structural`` counts
    the leading columns whose coefficients these equations are for.
    """

    scores: RowScores
    bread: Floats
    used: Flags
    dispersion: Floats | None  # None in a likelihood
    df_resid: Floats
    df_clustered: Floats
    tally: Array
    measures: Array | None = None
    information: Floats | None = None
    columns: RowScores | None = None
    absorbed: Absorbed | None = None
    jacobian: Floats | None = None
    structural: int | None = None


def absorbed_by(profile: Profile) -> Absorbed:
    return Absorbed(profile.anchor.projection, profile.working_columns, profile.orthogonal_scores)


def likelihood_equations(
    scores: RowScores, information: Floats, used: Flags, tally: Array, absorbed: int = 0
) -> Equations:
    df = tally["nobs"] - row_counts(used)
    if absorbed:
        df -= absorbed
    bread = invert(information, used)[0]
    return Equations(
        scores=scores,
        bread=bread,
        used=used,
        dispersion=None,
        df_resid=df,
        df_clustered=df,
        tally=tally,
        information=information,
    )


class Meat(NamedTuple):
    """Per problem. ``uncorrected`` is the matrix without any factors for small samples that are
    part of it, if there are some. With several groupings, ``ways`` has the meat of each alone.
    The other fields are those of ``Covariance``, whose ``rounding`` is this one times the bread."""

    matrix: Floats
    uncorrected: Floats | None = None
    n_clusters: Floats | None = None
    undefined: Floats | None = None
    undefined_rows: Array | None = None
    rounding: Floats | None = None
    ways: Sequence[Floats] = ()
    df: Floats | None = None
    coefficient_df: Floats | None = None
    lags: Floats | None = None


class Covariance(NamedTuple):
    """That of the working parameters, per problem.

    ``df`` is the degrees of freedom of t statistics. Where each coefficient has its own, it is the
    least of ``coefficient_df``. ``n_clusters`` has a count for each grouping, and ``lags`` is there
    if they were chosen from the data.

    Whatever depends on the range of ``undefined`` has no variance, for the sake of the rows that
    the fault ``undefined_rows`` names, if it does. A variance is zero by construction if it is
    below the one that the matrix ``rounding`` would give.
    """

    matrix: Floats
    df: Floats
    n_clusters: Floats | None = None
    undefined: Floats | None = None
    undefined_rows: Array | None = None
    rounding: Floats | None = None
    coefficient_df: Floats | None = None
    lags: Floats | None = None

    def transformed(self, change: Floats) -> Covariance:
        """That of ``change`` times the parameters."""
        change = np.ascontiguousarray(change)

        def moved(matrix: Any) -> Any:
            return (
                None if matrix is None else congruence.between(change, np.array(matrix, order="C"))
            )

        return self._replace(
            matrix=moved(self.matrix),
            undefined=moved(self.undefined),
            rounding=moved(self.rounding),
        )


class CovarianceType:
    """A way to estimate the covariance. This class has what the classical one needs."""

    label = "classical"
    methods: tuple[Method, ...] = ("least squares", "two-stage least squares", "maximum likelihood")
    robust = False  # whether it holds where the model's own variance does not
    orders_rows = False  # whether it depends on the order of the rows
    unit_name = "row"  # what it takes to be independent of most of the others
    undefined_cause = "a variance is negative"

    @property
    def clusters(self) -> Sequence[Any]:
        """The ids that each block must carry as its ``clusters``."""
        return ()

    @property
    def labels(self) -> Mapping[str, Any]:
        """The other row data that it needs, by name."""
        return {}

    def without_rows(self) -> CovarianceType:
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


def between(bread: Floats, meat: Floats, factor: Any = 1.0) -> Floats:
    """Per problem, the factor times bread, meat and bread."""
    if bread.shape[1] == 1:
        product = meat * (bread * bread)
    else:
        product = congruence.between(bread, np.ascontiguousarray(meat))
    if isinstance(factor, float) and factor == 1:
        return product
    return product * np.reshape(factor, (-1, 1, 1))


def label_of(kind: CovarianceType, covariance: Covariance) -> str:
    """The label for the first problem, with the lags that were chosen for it."""
    if covariance.lags is None:
        return kind.label
    return kind.label.replace(AUTOMATIC, f"{covariance.lags[0]:.0f} lags")
