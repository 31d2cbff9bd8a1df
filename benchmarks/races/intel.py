"""scikit-learn-intelex, which gives coefficients only."""

from sklearnex.linear_model import LinearRegression, LogisticRegression

import fastml as fm

from ..suites.data import design, outcome
from .common import Race, answer
from .likelihoods import sklearn_logit


def shape(n, k, target):
    X = design(n, k)
    y, binary = outcome("ols", X)[0], outcome("logit", X)[0]
    peer = {"intelex": lambda: (LinearRegression(fit_intercept=False).fit(X, y).coef_,)}
    yield Race(f"OLS {n:,}×{k} C", lambda: answer(fm.ols(y, X)), peer)
    peers = {
        f"intelex {solver}": lambda solver=solver: sklearn_logit(
            binary, X, solver, LogisticRegression
        )
        for solver in ("lbfgs", "newton-cg")
    }
    yield Race(f"Logit {n:,}×{k} C", lambda: answer(fm.logit(binary, X)), peers, target, 0.05)


def races():
    for n, k, logit_target in (5_000_000, 5, None), (2_000_000, 20, 10), (500_000, 100, None):
        yield from shape(n, k, logit_target)
