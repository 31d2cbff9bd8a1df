"""Least squares beside one bare read of X, which no fit can beat."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import fastml as fm
from fastml.data.threads import default_threads

from ..suites.data import design, outcome
from .common import Race, answer


def bare_read(X):
    parts = np.array_split(X.ravel("K").view(np.uint64), default_threads())
    with ThreadPoolExecutor(len(parts)) as pool:
        return list(pool.map(np.max, parts))


def races():
    for n, k in (5_000_000, 5), (2_000_000, 20), (500_000, 100):
        X = design(n, k)
        y = outcome("ols", X)[0]
        peer = {"one read of X": lambda X=X: bare_read(X)}
        yield Race(f"OLS {n:,}×{k} C", lambda X=X, y=y: answer(fm.ols(y, X)), peer, None, None)
