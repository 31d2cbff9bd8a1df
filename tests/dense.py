"""Covariances by their textbook formulas, with every matrix written out."""

import numpy as np
import pandas as pd


def panel(rng, units=9, periods=7):
    """Unbalanced and shuffled, with weights that vary within the units."""
    frame = pd.DataFrame(
        {"unit": np.repeat(np.arange(units), periods), "time": np.tile(np.arange(periods), units)}
    ).sample(frac=0.9, random_state=1, ignore_index=True)
    n = len(frame)
    frame[["x", "z", "e"]] = rng.normal(size=(n, 3))
    frame["region"], frame["w"] = frame.unit // 2, rng.uniform(0.05, 5, n)
    frame["y"] = frame.x + frame.e * (1 + frame.z**2) + frame.unit / 3
    frame["count"] = rng.poisson(np.exp(1.5 + frame.x / 3 + frame.z / 4))
    return frame


def full_design(frame, columns=("x", "z"), effects=()):
    """The columns, a constant and the effects' dummies. "a[b]" has slopes in b too."""
    parts = [frame[list(columns)].to_numpy(float), np.ones((len(frame), 1))]
    for effect in effects:
        factor, _, slope = effect.rstrip("]").partition("[")
        dummies = pd.get_dummies(frame[factor]).to_numpy(float)
        parts += [dummies, dummies * frame[[slope]].to_numpy()] if slope else [dummies]
    return np.hstack(parts)


def influence(X, w):
    """The matrix that takes y to the coefficients."""
    return np.linalg.pinv(X * np.sqrt(w)[:, None], 1e-10) * np.sqrt(w)


def cr2(X, y, w, groups, count=2):
    """The first coefficients' errors and Satterthwaite's degrees of freedom."""
    weights = influence(X, w)
    annihilator, variances, rows = np.eye(len(y)) - X @ weights, 1 / w, []
    covariance = annihilator * variances @ annihilator.T
    for group in np.unique(groups):
        own = groups == group
        root = np.sqrt(variances[own])
        values, vectors = np.linalg.eigh(root[:, None] * covariance[np.ix_(own, own)] * root)
        kept = values > 1e-11 * variances[own].max() ** 2
        inverse = (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T
        rows.append(weights[:count, own] @ (root[:, None] * inverse * root) @ annihilator[own])
    rows = np.stack(rows, 1)
    products = rows * variances @ rows.mT
    degrees = np.trace(products, axis1=1, axis2=2) ** 2 / (products**2).sum((1, 2))
    return np.linalg.norm(rows @ y, axis=1), degrees


def jackknife(X, y, w, groups, count=2):
    ids, whole = np.unique(groups), influence(X, w) @ y
    moves = [influence(X[rest], w[rest]) @ y[rest] - whole for rest in groups != ids[:, None]]
    return np.linalg.norm(moves, axis=0)[:count] * np.sqrt(1 - 1 / len(ids))


def by_kernel(X, y, w, kernel, count=2):
    """The errors where ``kernel`` weighs each pair of rows."""
    weights = influence(X, w)
    scores = weights[:count] * (y - X @ weights @ y)
    return np.sqrt(np.diag(scores @ kernel @ scores.T))


def bartlett(times, lags, units=None):
    times = np.asarray(times)
    kernel = np.maximum(1 - np.abs(times[:, None] - times) / (lags + 1), 0)
    return kernel if units is None else kernel * (np.asarray(units)[:, None] == np.asarray(units))
