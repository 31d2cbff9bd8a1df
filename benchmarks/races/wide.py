"""Dense designs of many columns, and predictions."""

import numpy as np

import fastml as fm

from ..suites.data import design, outcome
from .common import Race, answer
from .likelihoods import sklearn_logit


def normal_equations_and_inverse(y, X):
    bread, moments = np.linalg.inv(X.T @ X), X.T @ y
    beta = bread @ moments
    return beta, np.sqrt(np.diag(bread) * (y @ y - beta @ moments) / (len(y) - len(beta)))


def least_squares(n, k, target):
    X = design(n, k)
    y = outcome("ols", X)[0]
    peer = {"NumPy inverse": lambda: normal_equations_and_inverse(y, X)}
    return Race(f"OLS {n:,}×{k:,}", lambda: answer(fm.ols(y, X)), peer, target)


def logit():
    X = design(200_000, 300)
    y = outcome("logit", X)[0]
    peer = {"scikit-learn lbfgs": lambda: sklearn_logit(y, X, "lbfgs")}
    return Race("Logit 200,000×300", lambda: answer(fm.logit(y, X)), peer, 1, 1e-3)


def prediction(order):
    X = design(1_000_000, 20, order)
    fit = fm.ols(outcome("ols", X)[0], X)
    peer = {"NumPy X @ b": lambda: (X @ fit.params,)}
    unit = np.ones(len(X))
    return Race(f"predict 1,000,000×20 {order}", lambda: (fit.predict(X), unit), peer, 1)


def races():
    for n, k, target in (400_000, 100, 2), (200_000, 300, 1.2), (50_000, 1000, 0.9):
        yield least_squares(n, k, target)
    yield logit()
    yield from map(prediction, "CF")
