"""The binary and multinomial logits as a scikit-learn classifier."""

from typing import Any, Self, get_args

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets

from .._types import Array, Flags, Floats
from ..errors import FastmlWarning, InputError, SeparationError, warn
from ..estimators.choices import mlogit
from ..estimators.glm import logit
from ..habits import check_choice
from ..results.fit import Fit
from .base import Likelihood, Separation

# The weight that each row lends to the other classes, so that a multinomial likelihood with no
# maximum has one whose predictions are within about this of its limit.
_NUDGE = 1e-7
_CERTAIN = 0.999  # if every row's own class is this likely, the classes are completely separated


class LogisticRegression(ClassifierMixin, Likelihood):
    """``fastml.logit`` as a classifier, or ``fastml.mlogit`` for more than two classes.

    For two classes, ``coef_`` is that of the second. For more it has a row for each, and the rows
    sum to zero, as scikit-learn's do. Completely separable classes raise ``SeparationError``.

    Examples
    --------
    >>> from fastml.sklearn import LogisticRegression
    >>> LogisticRegression().fit(mroz[["educ", "kidslt6"]], mroz["inlf"]).classes_
    array([0, 1])
    """

    classes_: Array

    def _estimate(self, y: Array, X: Any, **options: Any) -> Fit:
        return logit(y, X, **options)

    def _corrected(self, y: Array, separated: Flags) -> Floats:
        """With half an observation of each class added to the separated rows."""
        return y + separated * (0.5 - y) / (separated.sum() + 1)

    def _solve(self, y: Array, X: Any, **options: Any) -> tuple[Fit | None, Fit]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        counts = np.bincount(codes, options["weights"])
        if np.count_nonzero(counts) < 2:
            raise InputError("y has only one class, and a classifier needs two or more.")
        if not counts.all():
            raise InputError(f"The class {self.classes_[counts.argmin()]!r} has no weight.")
        if len(self.classes_) == 2:
            return super()._solve(codes, X, **options)
        if options.pop("offset") is not None:
            raise InputError("An offset is for two classes. With more, it would cancel out.")
        check_choice("separation", self.separation, get_args(Separation))
        try:
            fit = mlogit(y, X, base=self.classes_[0], **options)
        except SeparationError:
            if self.separation == "raise":
                raise
            limit = self._nudged_classes(codes, X, **options | {"vcov": None})
            if (limit.predict(X)[np.arange(len(y)), codes] > _CERTAIN).all():
                raise
            warn(
                "The regressors rule out some class in some rows, so there is no maximum. coef_ "
                "predicts a probability near 0 there, and result_ is None.",
                FastmlWarning,
            )
            return None, limit
        return fit, fit

    def _nudged_classes(self, codes: Array, X: Any, weights: Any, **options: Any) -> Any:
        """Each row stands once for each class, with nearly all its weight on its own."""
        classes = np.arange(len(self.classes_))
        shares = np.where(codes == classes[:, None], 1, _NUDGE) * (
            1 if weights is None else weights
        )
        stack: Any = sparse.vstack if sparse.issparse(X) else np.vstack
        copies = stack([X] * len(classes))
        return mlogit(classes.repeat(len(codes)), copies, weights=shares.ravel(), **options)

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
