"""Likelihoods on arrays."""

import pandas as pd
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from lifelines import LogNormalAFTFitter, WeibullAFTFitter
from sklearn.linear_model import LogisticRegression

import fastml as fm

from ..suites.data import design, outcome
from .common import Race, answer


def sklearn_logit(y, X, solver, model=LogisticRegression):
    options = {"C": float("inf"), "tol": 1e-8, "fit_intercept": False, "max_iter": 1000}
    return (model(solver=solver, **options).fit(X, y).coef_[0],)


def glum_poisson(y, X):
    options = {"alpha": 0, "gradient_tol": 1e-8, "fit_intercept": False}
    return (GeneralizedLinearRegressor(family="poisson", **options).fit(X, y).coef_,)


def statsmodels_fit(model, y, X):
    fit = model(y, X).fit(disp=0)
    return fit.params, fit.bse


def lifelines_fit(fitter, y, X, event):
    data = pd.DataFrame(X).add_prefix("x").assign(t=y, event=event)
    fit = fitter(fit_intercept=False).fit(
        data, "t", "event", ancillary=pd.DataFrame({"one": X[:, 0]})
    )
    own = [f"x{j}" for j in range(X.shape[1])]
    name = "lambda_" if fitter is WeibullAFTFitter else "mu_"
    return fit.params_[name][own].to_numpy(), fit.standard_errors_[name][own].to_numpy()


def large(order):
    X = design(2_000_000, 20, order)
    y, counts = outcome("logit", X)[0], outcome("poisson", X)[0]
    solvers = {
        f"scikit-learn {s}": lambda s=s: sklearn_logit(y, X, s)
        for s in ("lbfgs", "newton-cholesky")
    }
    shape = f"2,000,000×20 {order}"
    yield Race(f"Logit {shape}", lambda: answer(fm.logit(y, X)), solvers, 6, 1e-3)
    peer = {"glum": lambda: glum_poisson(counts, X)}
    yield Race(f"Poisson {shape}", lambda: answer(fm.poisson(counts, X)), peer, 12, 1e-3)
    if order == "C":
        peer = {"statsmodels": lambda: statsmodels_fit(sm.Probit, y, X)}
        yield Race(f"Probit {shape}", lambda: answer(fm.probit(y, X)), peer, 25)


def durations(dist, fitter):
    X = design(200_000, 20)
    t, options = outcome(f"{dist} right", X)
    peer = {"lifelines": lambda: lifelines_fit(fitter, t, X, options["event"])}
    yield Race(f"{dist} 200,000×20", lambda: answer(fm.duration(t, X, **options)), peer, 100, 0.1)


def races():
    for order in "CF":
        yield from large(order)
    yield from durations("weibull", WeibullAFTFitter)
    yield from durations("lognormal", LogNormalAFTFitter)
    X = design(100, 5)
    y = outcome("logit", X)[0]
    peer = {"statsmodels": lambda: statsmodels_fit(sm.Logit, y, X)}
    yield Race("Logit 100×5", lambda: answer(fm.logit(y, X)), peer, 3)
