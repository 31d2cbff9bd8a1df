"""Seeded data for the suites and the races."""

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.special import expit


def design(n, k, order="C", seed=0, awkward=False):
    """A constant and k - 1 normal columns; if ``awkward``, correlated at 0.8 and off centre."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, k)) if order == "C" else rng.standard_normal((k, n)).T
    if awkward:
        X += 2 * X[:, :1]
        X += 10 * np.arange(k)
    X[:, 0] = 1
    return X


def sparse_design(n, k, nonzeros, seed=0):
    """Each row has a normal value in each of ``nonzeros`` equal runs of the columns."""
    rng, run = np.random.default_rng(seed), k // nonzeros
    columns = rng.integers(run, size=(n, nonzeros)) + run * np.arange(nonzeros)
    starts = np.arange(n + 1, dtype=np.int32) * nonzeros
    values = rng.standard_normal(n * nonzeros)
    return csr_array((values, columns.ravel().astype(np.int32), starts), (n, k))


def factor_frame(family, n, numbers, levels):
    """Columns x1, x2, ..., a factor such as f50 for each count of levels, and a response y."""
    rng, X = np.random.default_rng(2), design(n, numbers + 1, "F")
    codes = {f"f{count}": rng.integers(count, size=n) for count in levels}
    columns = frame(X)[0] | codes
    X = X.copy()
    X[:, 0] += sum(np.sin(each) for each in codes.values())  # the factors' effects
    return columns | {"y": outcome(family, X)[0]}


def index(X):
    k = X.shape[-1]
    if issparse(X):
        return X @ (np.cos(np.arange(k)) / np.sqrt(X.nnz / X.shape[0]))
    return np.einsum("...j,j", X, np.cos(np.arange(k)) / np.sqrt(k))


def outcome(family, X, seed=1):
    """The response of a family or a kind of censoring, and the options that go with it."""
    rng, eta = np.random.default_rng(seed), index(X)
    noise = rng.standard_normal(eta.shape)
    if family == "ols":
        return eta + noise, {}
    if family in ("logit", "probit", "cloglog"):
        return (rng.random(eta.shape) < expit(eta)).astype(float), {}
    if family in ("poisson", "negbin"):
        spread = rng.gamma(2, 0.5, eta.shape) if family == "negbin" else 1
        return rng.poisson(np.exp(eta) * spread).astype(float), {}
    if family == "gamma":
        return rng.gamma(2, np.exp(eta) / 2), {}
    if family == "tobit":
        return np.maximum(eta + noise, 0), {"left": 0}
    dist, _, scheme = family.partition(" ")
    errors = {"lognormal": noise, "loglogistic": rng.logistic(size=eta.shape)}
    t = np.exp(eta + 0.7 * errors.get(dist, -rng.gumbel(size=eta.shape)))
    limit = rng.exponential(3, eta.shape)
    y, options = {
        "exact": lambda: (t, {}),
        "right": lambda: (np.minimum(t, limit), {"event": (t < limit).astype(float)}),
        "common": lambda: (t, {"censor_at": 2.0}),
        "status": lambda: ((t < limit).astype(float), {"observed_at": limit}),
        "left": lambda: (np.where(t < 0.5, 0, t), {"upper": np.maximum(t, 0.5)}),
        "interval": lambda: (np.floor(4 * t) / 4, {"upper": np.floor(4 * t) / 4 + 0.25}),
        "entry": lambda: (t, {"entry": np.where(limit < t, limit, 0) / 2}),
    }[scheme]()
    return y, {"dist": dist, **options}


def estimator_name(family):
    return "duration" if " " in family else family


def frame(X, **columns):
    """The columns of X but the constant, as a dictionary, and the right side of their formula."""
    own = {f"x{j}": np.ascontiguousarray(X[:, j]) for j in range(1, X.shape[1])}
    return own | columns, " + ".join(own)


def worker_firm(workers, firms, years, movers, seed=0):
    """A balanced panel in which a share of the workers changes firm once."""
    rng = np.random.default_rng(seed)
    first, second = rng.integers(firms, size=(2, workers, 1))
    moves = np.where(rng.random(workers) < movers, rng.integers(1, years, workers), years)
    firm = np.where(np.arange(years) < moves[:, None], first, second)
    return np.repeat(np.arange(workers), years), firm.ravel()
