"""Least squares and the log-link models as scikit-learn regressors."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score, r2_score
from sklearn.utils import Tags

from .._types import Array, Floats
from ..estimators.glm import gamma, poisson, tweedie
from ..estimators.linear import ols
from ..habits import explained
from ..results.fit import Fit
from .base import Estimator, Likelihood, Separation


class LinearRegression(RegressorMixin, Estimator):
    """``fastml.ols`` as a regressor.

    Examples
    --------
    >>> from fastml.sklearn import LinearRegression
    >>> model = LinearRegression(vcov="HC3").fit(wages[["educ", "exper"]], wages["lwage"])
    >>> model.coef_.round(3), round(model.result_["educ"].se, 4)
    (array([0.098, 0.01 ]), 0.0082)
    """

    def _estimate(self, y: Array, X: Any, **options: Any) -> Fit:
        return ols(y, X, **options)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> Self:
        """``sample_weight`` is fastml's ``weights``, and ``groups`` clusters the covariance."""
        return self._fit(X, y, sample_weight, groups, offset)

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The fitted mean."""
        return self._index(X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R squared."""
        self._require_shift(offset)
        return r2_score(y, self.predict(X, offset), sample_weight=sample_weight)


class _LogLink(RegressorMixin, Likelihood):
    power: float  # of the mean in the variance

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        exposure: Any = None,
    ) -> Self:
        """As for ``LinearRegression``. The mean is proportional to ``exposure``."""
        return self._fit(X, y, sample_weight, groups, offset, exposure)

    def predict(self, X: Any, offset: Any = None, exposure: Any = None) -> Floats:
        """The fitted mean, for one unit of exposure unless another is given."""
        return np.exp(self._index(X, offset, exposure))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None
    ) -> float:
        """D squared, the share of the deviance explained, as for scikit-learn's own regressors."""
        self._require_shift(offset, exposure)
        mean = self.predict(X, offset, exposure)
        return d2_tweedie_score(y, mean, sample_weight=sample_weight, power=self.power)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class PoissonRegressor(_LogLink):
    """``fastml.poisson`` as a regressor.

    Examples
    --------
    >>> from fastml.sklearn import PoissonRegressor
    >>> PoissonRegressor().fit(wages[["educ"]], wages["numdep"]).result_.names
    ('Intercept', 'educ')
    """

    power = 1

    def _estimate(self, y: Array, X: Any, **options: Any) -> Fit:
        return poisson(y, X, **options)


class GammaRegressor(_LogLink):
    """``fastml.gamma`` as a regressor.

    Examples
    --------
    >>> from fastml.sklearn import GammaRegressor
    >>> GammaRegressor().fit(wages[["educ"]], wages["wage"]).coef_.round(2)
    array([0.09])
    """

    power = 2

    def _estimate(self, y: Array, X: Any, **options: Any) -> Fit:
        return gamma(y, X, **options)


class TweedieRegressor(_LogLink):
    """``fastml.tweedie`` as a regressor, with a log link and a variance of ``mean ** power``.

    Examples
    --------
    >>> from fastml.sklearn import TweedieRegressor
    >>> TweedieRegressor(power=1.5).fit(mroz[["educ"]], mroz["hours"]).coef_.round(2)
    array([0.06])
    """

    @explained
    def __init__(
        self,
        *,
        power: float = 1.5,
        fit_intercept: bool = True,
        vcov: Any = None,
        threads: int | None = None,
        separation: Separation = "drop",
    ) -> None:
        super().__init__(
            fit_intercept=fit_intercept, vcov=vcov, threads=threads, separation=separation
        )
        self.power = power

    def _estimate(self, y: Array, X: Any, **options: Any) -> Fit:
        return tweedie(y, X, power=self.power, **options)
