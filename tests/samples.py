"""Seeded data for every model, and ways to compare fits."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from numpy.testing import assert_allclose
from scipy.special import expit

import fastml as fm

DISTS = ("exponential", "weibull", "lognormal", "loglogistic")
SCHEMES = ("exact", "right", "common", "status", "mixed", "entry")
GLMS = ("logit", "probit", "cloglog", "poisson", "negbin", "gamma", "tobit")
LIKELIHOODS = (*GLMS, *(f"{dist} {scheme}" for dist in DISTS for scheme in SCHEMES))
SOME = ("ols", "logit", "poisson", "negbin", "tobit", "weibull right", "lognormal entry")
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}


def design(rng, n, k=3):
    X = rng.normal(size=(*np.atleast_1d(n), k))
    X[..., 0] = 1
    return X


def _spells(rng, t, scheme):
    limit = rng.uniform(0.3, 4, t.shape)
    if scheme == "exact":
        return t, {}
    if scheme == "right":
        return np.minimum(t, limit), {"event": 1.0 * (t < limit)}
    if scheme == "common":
        return t, {"censor_at": 2.0}
    if scheme == "status":
        return 1.0 * (t < limit), {"observed_at": limit}
    kind = rng.integers(4, size=t.shape)  # exact, left, interval, right
    lower = np.choose(kind, [t, 0 * t, 0.6 * t, 0.8 * t])
    options = {"upper": np.choose(kind, [t, 1.3 * t, 1.5 * t, np.inf + t])}
    if scheme == "entry":
        options["entry"] = t * rng.uniform(0, 0.7, t.shape) * (limit < 1.5)
    return lower, options


def outcome(rng, model, X):
    """The estimator, a response drawn for it, and its options."""
    index = X @ (0.6 * np.cos(np.arange(X.shape[-1])) / X.shape[-1] ** 0.5)
    noise = rng.normal(size=index.shape)
    if " " in model:
        dist, scheme = model.split()
        y, options = _spells(rng, np.exp(index + 0.8 * noise), scheme)
        return fm.duration, y, {"dist": dist, **options}
    if model == "tobit":
        return fm.tobit, np.clip(index + noise, -0.3, 1.5), {"left": -0.3, "right": 1.5}
    draws = {
        "ols": lambda: index + noise * (1 + np.abs(X[..., -1])),
        "poisson": lambda: rng.poisson(np.exp(index)),
        "negbin": lambda: rng.poisson(3 * np.exp(index) * rng.exponential(size=index.shape)),
        "gamma": lambda: rng.gamma(2, np.exp(index)),
    }
    y = draws.get(model, lambda: rng.random(index.shape) < expit(index))()
    return getattr(fm, model), 1.0 * y, {}


def take(options, rows):
    """The options for some of the rows, or for one problem of a batch."""
    return {key: value[rows] if np.ndim(value) else value for key, value in options.items()}


def as_columns(y, X, options):
    """A formula, its columns, and the options with names in place of arrays."""
    own = {f"x{j}": X[:, j] for j in range(1, X.shape[1])}
    rows = {key: value for key, value in options.items() if np.ndim(value)}
    return f"y ~ {' + '.join(own)}", {"y": y, **own, **rows}, options | {key: key for key in rows}


def close(got, want, rtol=1e-9, atol=0):
    assert_allclose(got, want, rtol=rtol, atol=atol)


def same_fit(got, want, tolerance=1e-9):
    assert got.nobs == want.nobs
    close(got.se, want.se, tolerance)
    close(got.params / want.se, want.params / want.se, tolerance, tolerance)
    close(got.loglik, want.loglik, tolerance)
