"""Absorbed effects and instruments."""

from functools import partial

import numpy as np
import pandas as pd
import pyfixest as pf

import fastml as fm

from ..suites.data import design, frame, outcome, worker_firm
from .common import Race
from .frames import formula_fit, pyfixest_fit


def panel(X, first, second):
    rng = np.random.default_rng(3)
    effects = sum(rng.standard_normal(ids.max() + 1)[ids] for ids in (first, second))
    X[:, 1:3] += effects[:, None]
    columns, terms = frame(X, y=outcome("ols", X)[0] + effects, first=first, second=second)
    return pd.DataFrame(columns), f"y ~ {terms} | first + second"


def absorbed(name, data, formula, target, settings):
    ours = partial(formula_fit, fm.ols, formula, data, vcov=fm.Cluster("first"))
    fit = partial(pyfixest_fit, formula, data, {"CRV1": "first"}, fixef_rm="none")
    peers = {f"pyfixest {label}".strip(): partial(fit, **own) for label, own in settings.items()}
    return Race(name, ours, peers, target, 1e-5)


def races():
    rng, X = np.random.default_rng(2), design(2_000_000, 21, "F")
    data, formula = panel(X, *(rng.integers(levels, size=len(X)) for levels in (10_000, 1000)))
    settings = {
        "MAP": {"demeaner": pf.MapDemeaner(fixef_maxiter=100_000)},
        "LSMR": {"demeaner": pf.LsmrDemeaner()},
    }
    yield absorbed("2,000,000×20, 10,000 and 1,000 levels", data, formula, 8, settings)
    data, formula = panel(design(1_000_000, 6, "F"), *worker_firm(100_000, 1000, 10, 0.02))
    del settings["MAP"]  # it takes minutes here
    yield absorbed("1,000,000×5, workers and firms, 2% movers", data, formula, 2, settings)

    X = design(2_000_000, 20, "F")
    z = rng.standard_normal((2, len(X)))
    X[:, -1] += z.sum(0)
    columns, terms = frame(X, y=outcome("ols", X)[0], z1=z[0], z2=z[1])
    data, exogenous = pd.DataFrame(columns), terms.removesuffix(" + x19")
    options = {"endog": ["x19"], "instruments": ["z1", "z2"], "vcov": "HC1"}
    order = ["Intercept", *terms.split(" + ")]
    peer = partial(pyfixest_fit, f"y ~ {exogenous} | x19 ~ z1 + z2", data, order=order)
    ours = partial(formula_fit, fm.iv, f"y ~ {terms}", data, **options)
    yield Race("2SLS with HC1, 2,000,000×20", ours, {"pyfixest": peer}, 12)
