"""Independent answers: textbook formulas on dense matrices, and likelihoods in mpmath."""

from itertools import combinations

import mpmath as mp
import numpy as np

import fastml as fm


def meat(scores, vcov):
    """For a clustered covariance, with each term's G / (G - 1)."""
    if isinstance(vcov, fm.HAC):
        lag = np.abs(np.subtract.outer(*[np.arange(len(scores))] * 2))
        return scores.T @ np.maximum(1 - lag / (vcov.lags + 1), 0) @ scores
    if not isinstance(vcov, fm.Cluster):
        return scores.T @ scores
    total = 0
    for size in range(1, len(vcov.ids) + 1):
        for ways in combinations(vcov.ids, size):
            codes = np.unique(np.array(ways), axis=1, return_inverse=True)[1].ravel()
            sums = np.array([scores[codes == g].sum(0) for g in range(codes.max() + 1)])
            total -= (-1) ** size * sums.T @ sums * len(sums) / (len(sums) - 1)
    return total


def least_squares(y, X, vcov="classical", weights=1.0, instruments=None):
    """The coefficients and their covariance, by two stages if there are instruments."""
    root = np.sqrt(weights * np.ones(len(y)))
    (n, k), y, X = X.shape, y * root, X * root[:, None]
    Z = X if instruments is None else instruments * root[:, None]
    fitted = Z @ np.linalg.lstsq(Z, X)[0]
    bread, beta = np.linalg.inv(fitted.T @ fitted), np.linalg.lstsq(fitted, y)[0]
    residuals = y - X @ beta
    if vcov == "classical":
        return beta, bread * (residuals @ residuals) / (n - k)
    if vcov in ("HC2", "HC3"):
        residuals /= (1 - ((X @ bread) * X).sum(1)) ** (0.5 if vcov == "HC2" else 1)
    rows = n if vcov == "HC1" else n - 1 if isinstance(vcov, fm.Cluster) else n - k
    return beta, bread @ meat(fitted * residuals[:, None], vcov) @ bread * rows / (n - k)


@mp.workdps(100)
def exact_coefficients(y, X):
    A = mp.matrix(X.tolist())
    return np.array(mp.lu_solve(A.T * A, A.T * mp.matrix(y.tolist())).tolist(), float).ravel()


# Each law's density and its lower and upper tails.
LAWS = {
    "normal": (mp.npdf, mp.ncdf, lambda z: mp.ncdf(-z)),
    "logistic": (
        lambda z: mp.exp(z) / (1 + mp.exp(z)) ** 2,
        lambda z: 1 / (1 + mp.exp(-z)),
        lambda z: 1 / (1 + mp.exp(z)),
    ),
    "extreme": (
        lambda z: mp.exp(z - mp.exp(z)),
        lambda z: -mp.expm1(-mp.exp(z)),
        lambda z: mp.exp(-mp.exp(z)),
    ),
}
LAW_OF = {"probit": "normal", "lognormal": "normal", "logit": "logistic", "loglogistic": "logistic"}


def _spell(dist, y, row, index, extra):
    density, below, above = LAWS[LAW_OF.get(dist, "extreme")]
    sigma, lower, upper = mp.exp(extra), y, row.get("upper", y)
    if "observed_at" in row:
        lower, upper = (0, row["observed_at"]) if y else (row["observed_at"], mp.inf)
    if row.get("event") == 0 or y >= row.get("censor_at", mp.inf):
        lower, upper = min(y, row.get("censor_at", mp.inf)), mp.inf
    entry = row.get("entry", 0)
    lower = max(lower, entry)

    def z(t):
        return (mp.log(t) - index) / sigma

    def survival(t):
        return above(z(t)) if t else 1

    if lower == upper:
        chance = density(z(y)) / (sigma * y)
    elif upper == mp.inf:
        chance = survival(lower)
    elif z(upper) < 0:
        chance = below(z(upper)) - (below(z(lower)) if lower else 0)
    else:
        chance = survival(lower) - survival(upper)
    return mp.log(chance / survival(entry))


def row_loglik(model, y, row, index, extra):
    mean, a = mp.exp(index), mp.exp(extra)
    if " " in model:
        return _spell(model.split()[0], y, row, index, extra)
    if model == "poisson":
        return y * index - mean - mp.loggamma(y + 1)
    if model == "negbin":
        ways = mp.loggamma(y + 1 / a) - mp.loggamma(1 / a) - mp.loggamma(y + 1)
        return ways + y * mp.log(a * mean) - (y + 1 / a) * mp.log1p(a * mean)
    if model == "gamma":
        return a * mp.log(a * y / mean) - a * y / mean - mp.log(y) - mp.loggamma(a)
    if model == "tobit":
        z = (y - index) / a
        inside = row.get("left", -mp.inf) < y < row.get("right", mp.inf)
        return mp.log(mp.npdf(z) / a if inside else mp.ncdf(z if y == row.get("left") else -z))
    return mp.log(LAWS[LAW_OF.get(model, "extreme")][1 if y else 2](index))


@mp.workdps(190)
def derivatives(model, params, y, X, options):
    """Each row's log-likelihood, score and Hessian, by differences of 1e-15 at 190 digits."""
    k, p, h, rows = X.shape[1], len(params), mp.mpf(10) ** -15, []
    for i, x in enumerate(X):
        row = {key: v[i] if np.ndim(v) else v for key, v in options.items() if key != "dist"}
        row = {key: mp.mpf(float(value)) for key, value in row.items()}
        index = mp.fdot(x.tolist(), list(params[:k])) + row.get("offset", 0)
        extra = mp.mpf(params[k] if p > k else 0)
        f = {
            (a, b): row_loglik(model, mp.mpf(y[i]), row, index + a * h, extra + b * h * (p > k))
            for a, b in [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)]
        }
        first = [(f[a, b] - f[-a, -b]) / (2 * h) for a, b in [(1, 0), (0, 1)]]
        own, other, both = (
            (f[a, b] + f[-a, -b] - 2 * f[0, 0]) / h**2 for a, b in [(1, 0), (0, 1), (1, 1)]
        )
        cross = (both - own - other) / 2
        chain = np.array([[*x, 0], [*0 * x, 1]])[:, :p]
        second = np.array([[own, cross], [cross, other]], float)
        rows.append((float(f[0, 0]), np.array(first, float) @ chain, chain.T @ second @ chain))
    return tuple(map(np.array, zip(*rows, strict=True)))
