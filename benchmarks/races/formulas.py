"""Transforms in formulas, and the prediction of one row."""

from functools import partial

import formulaic
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import fastml as fm

from .common import Race, answer

ROWS = 1_000_000


def ours(formula, data):
    return answer(fm.ols(formula, data))


def by_formulaic(formula, data):
    """Its model matrix, fitted by fastml, so that the race is between the transforms."""
    y, X = formulaic.model_matrix(formula, data, output="numpy")
    return answer(fm.ols(np.asarray(y), np.asarray(X)))


def predicted(fit, row):
    return np.asarray(fit.predict(row)), np.ones(1)


def races():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=["y", "x", "z", "v"])
    for term in "bs(x, df=5)", "poly(x, 3)":
        peer = {"formulaic": partial(by_formulaic, f"y ~ {term}", data)}
        yield Race(f"{term} 1,000,000", partial(ours, f"y ~ {term}", data), peer, 2)
    small, formula = data[:1000].assign(g=rng.choice(list("abc"), 1000)), "y ~ x + z + v + g"
    peer = {"statsmodels": partial(predicted, smf.ols(formula, small).fit(), small[:1])}
    yield Race("predict one row", partial(predicted, fm.ols(formula, small), small[:1]), peer, 2)
