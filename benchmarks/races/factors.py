"""Factors as dummies, and sparse matrices."""

import numpy as np
import pandas as pd
import scipy.linalg
from glum import GeneralizedLinearRegressor

import fastml as fm

from ..suites.data import factor_frame, outcome, sparse_design
from .common import Race, answer
from .likelihoods import sklearn_logit

NUMBERS = " + ".join(f"x{j}" for j in range(1, 11))


def glum_on_categoricals(data):
    model = GeneralizedLinearRegressor(
        family="poisson", alpha=0, gradient_tol=1e-8, drop_first=True
    )
    model.fit(data.drop(columns="y"), data["y"])
    return (np.append(model.intercept_, model.coef_),)


def slopes(fit):
    places = [fit.names.index(name) for name in NUMBERS.split(" + ")]
    return fit.params[places], fit.se[places]


def factors():
    data = pd.DataFrame(factor_frame("poisson", 1_000_000, 10, (10, 50, 500)))
    data = data.astype(dict.fromkeys(["f10", "f50", "f500"], "category"))
    yield Race(
        "Poisson 1,000,000×10 and factors of 10, 50 and 500 levels",
        lambda: answer(fm.poisson(f"y ~ {NUMBERS} + f10 + f50 + f500", data)),
        {"glum": lambda: glum_on_categoricals(data)},
        10,
        1e-3,
    )
    yield Race(
        "HC1 1,000,000×10 and 500 dummies",
        lambda: slopes(fm.ols(f"y ~ {NUMBERS} + C(f500)", data, vcov="HC1")),
        {"fastml absorbed": lambda: slopes(fm.ols(f"y ~ {NUMBERS} | f500", data, vcov="HC1"))},
        1 / 3,
    )
    formula = f"y ~ {NUMBERS} + f50"
    fit = fm.poisson(formula, data)
    yield Race(
        "Margins of a Poisson, 1,000,000×10 and 50 levels",
        lambda: fit.margins(data),
        {"fastml's fit": lambda: fm.poisson(formula, data)},
        1 / 2,
        None,
    )


def sparse_normal_equations(y, X):
    bread = scipy.linalg.inv((X.T @ X).toarray())
    beta = bread @ (X.T @ y)
    residuals = y - X @ beta
    return beta, np.sqrt(np.diag(bread) * (residuals @ residuals) / (len(y) - len(beta)))


def sparse():
    X = sparse_design(500_000, 1000, 10)
    y, binary = outcome("ols", X)[0], outcome("logit", X)[0]
    shape = "500,000×1,000, 10 nonzeros a row"
    peer = {"SciPy inverse": lambda: sparse_normal_equations(y, X)}
    yield Race(f"OLS {shape}", lambda: answer(fm.ols(y, X)), peer, 2)
    peers = {
        f"scikit-learn {solver}": lambda solver=solver: sklearn_logit(binary, X, solver)
        for solver in ("lbfgs", "newton-cholesky")
    }
    yield Race(f"Logit {shape}", lambda: answer(fm.logit(binary, X)), peers, 2, 0.05)


def races():
    yield from factors()
    yield from sparse()
