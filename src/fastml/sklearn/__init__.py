"""scikit-learn estimators without a penalty, whose ``result_`` is the fastml fit.

A column that was dropped as collinear has a coefficient of 0, and predictions follow ``coef_``.
"""

from .classifier import LogisticRegression
from .regressors import GammaRegressor, LinearRegression, PoissonRegressor, TweedieRegressor

__all__ = [
    "GammaRegressor",
    "LinearRegression",
    "LogisticRegression",
    "PoissonRegressor",
    "TweedieRegressor",
]
