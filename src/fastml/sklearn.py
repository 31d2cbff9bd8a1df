"""scikit-learn estimators without a penalty, whose ``result_`` is the fastml fit."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ._types import Array, Floats
from .covariance.clusters import Cluster
from .errors import InputError
from .estimators.glm import logit, poisson
from .estimators.linear import ols

__all__ = ["LinearRegression", "LogisticRegression", "PoissonRegressor"]


class _Estimator(BaseEstimator):
    _estimator: Callable[..., Any]

    def __init__(
        self, *, fit_intercept: bool = True, vcov: Any = None, threads: int | None = None
    ) -> None:
        self.fit_intercept, self.vcov, self.threads = fit_intercept, vcov, threads

    def _response(self, y: Array) -> Array:
        return y

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """``sample_weight`` is fastml's ``weights``, and ``groups`` clusters the covariance."""
        # The kernels find non-finite values as they go, which saves a pass over X.
        X, y = validate_data(self, X, y, ensure_all_finite=False, ensure_min_samples=2)
        if groups is not None and self.vcov is not None:
            raise InputError("groups makes the covariance a clustered one, so leave vcov out.")
        self.result_ = type(self)._estimator(
            self._response(y),
            X,
            intercept=self.fit_intercept,
            names=getattr(self, "feature_names_in_", None),
            weights=None if sample_weight is None else _check_sample_weight(sample_weight, X),
            vcov=self.vcov if groups is None else Cluster(groups),
            threads=self.threads,
        )
        params = np.nan_to_num(self.result_.params)  # a dropped column has no part in predictions
        self.coef_: Any = params[int(self.fit_intercept) :]
        self.intercept_: Any = params[0] if self.fit_intercept else 0.0
        return self

    def _predict(self, X: Any, kind: str) -> Floats:
        check_is_fitted(self)
        return self.result_.predict(validate_data(self, X, reset=False), kind=kind)


class LinearRegression(RegressorMixin, _Estimator):
    """``fastml.ols`` as a regressor.

    Examples
    --------
    >>> from fastml.sklearn import LinearRegression
    >>> model = LinearRegression(vcov="HC3").fit(wages[["educ", "exper"]], wages["lwage"])
    >>> model.coef_.round(3), round(model.result_["educ"].se, 4)
    (array([0.098, 0.01 ]), 0.0082)
    """

    _estimator = ols

    def predict(self, X: Any) -> Floats:
        """The fitted mean."""
        return self._predict(X, "mean")


class PoissonRegressor(RegressorMixin, _Estimator):
    """``fastml.poisson`` as a regressor. Its score is the share of the deviance explained.

    Examples
    --------
    >>> from fastml.sklearn import PoissonRegressor
    >>> PoissonRegressor().fit(wages[["educ"]], wages["numdep"]).result_.names
    ('Intercept', 'educ')
    """

    _estimator = poisson

    def predict(self, X: Any) -> Floats:
        """The fitted mean."""
        return self._predict(X, "mean")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D squared, as for scikit-learn's own Poisson regressor."""
        from sklearn.metrics import d2_tweedie_score

        return d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class LogisticRegression(ClassifierMixin, _Estimator):
    """``fastml.logit`` as a classifier of two classes. Separable ones raise ``SeparationError``.

    Examples
    --------
    >>> from fastml.sklearn import LogisticRegression
    >>> LogisticRegression().fit(mroz[["educ", "kidslt6"]], mroz["inlf"]).classes_
    array([0, 1])
    """

    _estimator = logit

    def _response(self, y: Array) -> Array:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            count = len(self.classes_)
            raise InputError(
                f"Only binary classification is supported. y has {count} class{'es' * (count > 1)}."
            )
        return y == self.classes_[1]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """As for the regressors. The coefficients are those of the second class."""
        super().fit(X, y, sample_weight, groups)
        self.coef_, self.intercept_ = self.coef_[None], np.array([self.intercept_])
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class."""
        return self._predict(X, "index")

    def predict(self, X: Any) -> Array:
        """The likelier class."""
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict_log_proba(self, X: Any) -> Floats:
        """Their logarithms."""
        return log_expit(np.outer(self.decision_function(X), [-1, 1]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
