"""Least squares on arrays."""

import numpy as np
import statsmodels.api as sm

import fastml as fm

from ..suites.data import design, outcome
from .common import Race, answer


def normal_equations(y, X):
    return (np.linalg.solve(X.T @ X, X.T @ y),)


def hand_written_hc1(y, X):
    bread = np.linalg.inv(X.T @ X)
    beta = bread @ (X.T @ y)
    scores = X * (y - X @ beta)[:, None]
    covariance = bread @ (scores.T @ scores) @ bread * len(y) / (len(y) - len(beta))
    return beta, np.sqrt(np.diag(covariance))


def statsmodels_ols(y, X, kind, **options):
    fit = sm.OLS(y, X).fit(cov_type=kind, cov_kwds=options)
    return fit.params, fit.bse


def against_numpy(n, k, order, awkward, targets):
    X = design(n, k, order, awkward=awkward)
    y, shape = outcome("ols", X)[0], f"{n:,}×{k} {order}" + ", correlated" * awkward
    tolerance = 1e-5 if awkward else 1e-7  # the normal equations lose digits
    peer = {"NumPy solve": lambda: normal_equations(y, X)}
    yield Race(f"OLS {shape}", lambda: answer(fm.ols(y, X)), peer, targets[0], tolerance)
    peer = {"NumPy sandwich": lambda: hand_written_hc1(y, X)}
    yield Race(
        f"HC1 {shape}", lambda: answer(fm.ols(y, X, vcov="HC1")), peer, targets[1], tolerance
    )


def against_statsmodels(order):
    X = design(2_000_000, 20, order)
    y, ids = outcome("ols", X)[0], np.random.default_rng(2).integers(10_000, size=len(X))
    for kind, vcov, options in [
        ("HC3", "HC3", {}),
        ("cluster", fm.Cluster(ids), {"groups": ids}),
        ("HAC", fm.HAC(10), {"maxlags": 10}),
    ]:
        yield Race(
            f"{kind} 2,000,000×20 {order}",
            lambda vcov=vcov: answer(fm.ols(y, X, vcov=vcov)),
            {
                "statsmodels": lambda kind=kind, options=options: statsmodels_ols(
                    y, X, kind, **options
                )
            },
            25,
        )


def races():
    for order in "CF":
        yield from against_numpy(5_000_000, 5, order, False, (1.5, 3))
        yield from against_numpy(2_000_000, 20, order, False, (1.5, 3))
        yield from against_numpy(3_000_000, 11, order, True, (1.5, 3))
        yield from against_numpy(1_000_000, 50, order, True, (0.7, 1.5))
        yield from against_numpy(500_000, 100, order, False, (1.5, 3))
    yield from against_statsmodels("C")
    X = design(100, 5)
    y = outcome("ols", X)[0]
    peer = {"statsmodels": lambda: statsmodels_ols(y, X, "HC3")}
    yield Race("HC3 100×5", lambda: answer(fm.ols(y, X, vcov="HC3")), peer, 4)
