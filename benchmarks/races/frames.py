"""Formulas on pandas and polars."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyfixest as pf
import statsmodels.formula.api as smf

import fastml as fm

from ..suites.data import design, frame, outcome
from .common import Race, answer


def formula_fit(estimator, formula, data, **options):
    return answer(estimator(formula, data, **options))


def pyfixest_fit(formula, data, vcov="hetero", order=None, **options):
    fit = pf.feols(formula, data, vcov=vcov, lean=True, copy_data=False, **options)
    coef, se = fit.coef(), fit.se()
    return (coef, se) if order is None else (coef[order], se[order])


def statsmodels_formula(formula, data):
    fit = smf.ols(formula, data).fit(cov_type="HC1")
    return fit.params, fit.bse


def races():
    X = design(2_000_000, 20, "F")
    y, binary = outcome("ols", X)[0], outcome("logit", X)[0]
    levels = np.array([f"level{j:02}" for j in range(50)])
    group = levels[np.random.default_rng(2).integers(50, size=len(y))]
    columns, terms = frame(X, y=y, binary=binary, group=group)
    for library, data in ("pandas", pd.DataFrame(columns)), ("polars", pl.DataFrame(columns)):
        for label, formula in ("", f"y ~ {terms}"), (" and 50 levels", f"y ~ {terms} + group"):
            ours = partial(formula_fit, fm.ols, formula, data, vcov="HC1")
            peer = {"pyfixest": partial(pyfixest_fit, formula, data)}
            yield Race(f"HC1 2,000,000×20{label}, {library}", ours, peer, 12)
        ours = partial(formula_fit, fm.ols, f"y ~ {terms}", data, vcov="HC1")
        arrays = {"fastml arrays": lambda: answer(fm.ols(y, X, vcov="HC1"))}
        yield Race(f"HC1 2,000,000×20, {library}", ours, arrays, 1 / 1.3)
        ours = partial(formula_fit, fm.logit, f"binary ~ {terms}", data)
        arrays = {"fastml arrays": lambda: answer(fm.logit(binary, X))}
        yield Race(f"Logit 2,000,000×20, {library}", ours, arrays, 1 / 1.3)
    small, formula = pd.DataFrame(columns).head(100), "y ~ x1 + x2 + x3 + x4"
    ours = partial(formula_fit, fm.ols, formula, small, vcov="HC1")
    yield Race(
        "HC1 100×5, pandas", ours, {"statsmodels": partial(statsmodels_formula, formula, small)}, 2
    )
