"""scikit-learn estimators without a penalty, whose ``result_`` is the fastml fit.

A column with no estimate has a coefficient of 0, and predictions follow ``coef_``.
"""

from typing import Any, Literal, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, d2_tweedie_score, r2_score
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import Cluster, Fit, InputError, gamma, logit, mlogit, ols, poisson, tweedie
from ._types import Array, Floats

__all__ = [
    "GammaRegressor",
    "LinearRegression",
    "LogisticRegression",
    "PoissonRegressor",
    "TweedieRegressor",
]

Separation = Literal["drop", "raise"]
_SPARSE = ("csr", "csc")


def _per_row(values: Any, name: str, X: Any) -> Floats:
    if np.isscalar(values):
        values = np.full(X.shape[0], values)
    column = check_array(values, ensure_2d=False, dtype=float, input_name=name)
    if column.ndim != 1:
        raise InputError(f"{name} needs one number for each row.")
    check_consistent_length(X, column)
    return column


def _shift(X: Any, offset: Any, exposure: Any = None) -> Floats | None:
    """What an offset and an exposure add to the index."""
    shift = None if offset is None else _per_row(offset, "offset", X)
    if exposure is None:
        return shift
    exposure = _per_row(exposure, "exposure", X)
    if (exposure <= 0).any():
        raise InputError(f"exposure must be positive, but row {(exposure <= 0).argmax()} is not.")
    return np.log(exposure) + (0 if shift is None else shift)


def _coefficients(fit: Fit) -> Floats:
    """Where separation leaves a parameter undetermined, a value that fits the remaining rows."""
    record = fit._record
    assert record.columns is not None
    solution = record.jacobian[0] @ (record.theta[0] + record.columns.origin[0])
    return np.where(np.isnan(fit.params), solution, fit.params)


class _Estimator(BaseEstimator):
    result_: Fit
    coef_: Floats
    intercept_: float | Floats

    def __init__(
        self, *, fit_intercept: bool = True, vcov: Any = None, threads: int | None = None
    ) -> None:
        self.fit_intercept, self.vcov, self.threads = fit_intercept, vcov, threads

    def _estimate(self, y: Array, X: Any, **options: Any) -> Fit:
        raise NotImplementedError

    def _store(self, indices: Floats) -> None:
        """``indices`` has a row for each index of the model: its intercept, then its slopes."""
        self.intercept_, self.coef_ = float(indices[0, 0]), indices[0, 1:]

    def _fit(
        self, X: Any, y: Any, weights: Any, groups: Any, offset: Any, exposure: Any = None
    ) -> Self:
        # The kernels find non-finite values as they go, which saves a pass over X.
        X, y = validate_data(
            self, X, y, accept_sparse=_SPARSE, ensure_all_finite=False, ensure_min_samples=2
        )
        if groups is not None and self.vcov is not None:
            raise InputError("groups makes the covariance a clustered one, so leave vcov out.")
        if weights is not None:
            weights = _per_row(weights, "sample_weight", X)
            if not weights.any():
                raise InputError("Every sample weight is zero.")
        shift = _shift(X, offset, exposure)
        self.result_ = self._estimate(
            y,
            X,
            intercept=self.fit_intercept,
            names=getattr(self, "feature_names_in_", None),
            weights=weights,
            offset=shift,
            vcov=self.vcov if groups is None else Cluster(groups),
            threads=self.threads,
        )
        self._was_shifted = shift is not None
        width = X.shape[1] + bool(self.fit_intercept)
        count = len(self.result_.names) - len(self.result_.extras)
        indices = _coefficients(self.result_)[:count].reshape(-1, width)
        self._store(indices if self.fit_intercept else np.pad(indices, [(0, 0), (1, 0)]))
        return self

    def _index(self, X: Any, offset: Any, exposure: Any = None) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=_SPARSE, reset=False)
        index, shift = X @ self.coef_.T + self.intercept_, _shift(X, offset, exposure)
        return index if shift is None else (index.T + shift).T

    def _require_shift(self, *given: Any) -> None:
        check_is_fitted(self)
        if self._was_shifted and all(values is None for values in given):
            raise InputError(
                "The model was fitted with an offset or an exposure, so its score needs one too. "
                "In cross-validation, turn on metadata routing and call set_score_request."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegression(RegressorMixin, _Estimator):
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


class _Likelihood(_Estimator):
    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        vcov: Any = None,
        threads: int | None = None,
        separation: Separation = "drop",
    ) -> None:
        super().__init__(fit_intercept=fit_intercept, vcov=vcov, threads=threads)
        self.separation = separation


class _LogLink(RegressorMixin, _Likelihood):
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
        return poisson(y, X, separation=self.separation, **options)


class GammaRegressor(_LogLink):
    """``fastml.gamma`` as a regressor.

    Examples
    --------
    >>> from fastml.sklearn import GammaRegressor
    >>> GammaRegressor().fit(wages[["educ"]], wages["wage"]).coef_.round(2)
    array([0.08])
    """

    power = 2

    def _estimate(self, y: Array, X: Any, **options: Any) -> Fit:
        return gamma(y, X, separation=self.separation, **options)


class TweedieRegressor(_LogLink):
    """``fastml.tweedie`` as a regressor, with a log link and a variance of ``mean ** power``.

    Examples
    --------
    >>> from fastml.sklearn import TweedieRegressor
    >>> TweedieRegressor(power=1.5).fit(mroz[["educ"]], mroz["hours"]).coef_.round(2)
    array([0.05])
    """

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
        return tweedie(y, X, power=self.power, separation=self.separation, **options)


class LogisticRegression(ClassifierMixin, _Likelihood):
    """``fastml.logit`` as a classifier, or ``fastml.mlogit`` for more than two classes.

    For two classes, ``coef_`` is that of the second. For more it has a row for each, and the rows
    sum to zero, as scikit-learn's do. Classes that can be separated raise ``SeparationError``.

    Examples
    --------
    >>> from fastml.sklearn import LogisticRegression
    >>> LogisticRegression().fit(mroz[["educ", "kidslt6"]], mroz["inlf"]).classes_
    array([0, 1])
    """

    classes_: Array

    def _estimate(self, y: Array, X: Any, **options: Any) -> Fit:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        counts = np.bincount(codes, options["weights"])
        if np.count_nonzero(counts) < 2:
            raise InputError("y has only one class, and a classifier needs two or more.")
        if not counts.all():
            raise InputError(f"The class {self.classes_[counts.argmin()]!r} has no weight.")
        if len(self.classes_) == 2:
            return logit(codes, X, separation=self.separation, **options)
        if options.pop("offset") is not None:
            raise InputError("An offset is for two classes. With more, it would cancel out.")
        return mlogit(y, X, base=self.classes_[0], separation=self.separation, **options)

    def _store(self, indices: Floats) -> None:
        if len(indices) > 1:
            indices = np.pad(indices, [(1, 0), (0, 0)])  # the base class
            indices = indices - indices.mean(0)
        self.intercept_, self.coef_ = indices[:, 0], indices[:, 1:]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> Self:
        """As for ``LinearRegression``."""
        return self._fit(X, y, sample_weight, groups, offset)

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The log odds of the second class or, with more classes, the index of each."""
        index = self._index(X, offset)
        return index[:, 0] if index.shape[1] == 1 else index

    def _class_indices(self, X: Any, offset: Any) -> Floats:
        index = self._index(X, offset)
        if not np.isfinite(index).all():
            row = np.isfinite(index).all(1).argmin()
            raise InputError(f"Row {row} is so large that its index overflows.")
        return np.pad(index, [(0, 0), (1, 0)]) if index.shape[1] == 1 else index

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The likeliest class."""
        likeliest = self._class_indices(X, offset).argmax(1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Each class's probability."""
        return softmax(self._class_indices(X, offset), 1)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """Their logarithms."""
        return log_softmax(self._class_indices(X, offset), 1)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of the rows that are classified correctly."""
        self._require_shift(offset)
        return accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight)
