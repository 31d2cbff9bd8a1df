"""What the scikit-learn estimators share: checking rows, fitting, and the linear index."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._types import Array, Flags, Floats
from ..covariance.clusters import Cluster
from ..errors import FastmlWarning, InputError
from ..habits import explained
from ..results.fit import Fit

Separation = Literal["drop", "raise"]
_SPARSE = ("csr", "csc")


def _per_row(values: Any, name: str, X: Any) -> Floats:
    if isinstance(values, str):
        raise InputError(f"{name} takes the values themselves, as in df[{values!r}].")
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


class Estimator(BaseEstimator):
    result_: Fit | None
    coef_: Floats
    intercept_: float | Floats

    @explained
    def __init__(
        self, *, fit_intercept: bool = True, vcov: Any = None, threads: int | None = None
    ) -> None:
        self.fit_intercept, self.vcov, self.threads = fit_intercept, vcov, threads

    def _estimate(self, y: Array, X: Any, **options: Any) -> Fit:
        raise NotImplementedError

    def _solve(self, y: Array, X: Any, **options: Any) -> tuple[Fit | None, Fit]:
        """The fit to report, and the one to predict from."""
        fit = self._estimate(y, X, **options)
        return fit, fit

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
        self.result_, predictor = self._solve(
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
        count = len(predictor.names) - len(predictor.extras)
        indices = np.nan_to_num(predictor.params[:count]).reshape(-1, width)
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


class Likelihood(Estimator):
    @explained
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

    def _corrected(self, y: Array, separated: Flags) -> Floats:
        """The outcomes with half an event shared among the separated rows, as is usual for an
        empty cell of a table. An event is as large as the average positive outcome."""
        return y + separated * (0.5 * y[y > 0].mean() / separated.sum())

    def _solve(self, y: Array, X: Any, **options: Any) -> tuple[Fit | None, Fit]:
        fit: Any = self._estimate(y, X, separation=self.separation, **options)
        if "separated" not in fit.dropped_rows:
            return fit, fit
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FastmlWarning)  # the first fit has given them
            separated = np.isnan(fit.predict(X, offset=options["offset"]))
            corrected = self._corrected(y, separated)
            return fit, self._estimate(corrected, X, **options | {"vcov": None})
