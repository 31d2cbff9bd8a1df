"""The models of the battery in families/test_battery.py: their data and their textbook forms."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import NamedTuple

import mpmath as mp
import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit
from truth import LAWS


class Case(NamedTuple):
    """``draw(rng, X)`` gives a response and options; a matrix among those holds a constant.

    ``loglik(y, row, *indices)`` is a row's log-likelihood in mpmath, where ``row`` has its options.
    ``indices`` says what multiplies the parameters, in their order: "X", "slopes" (X without its
    constant), "1", or the option that holds a matrix. ``kinds`` are those of its predictions.
    """

    estimator: str
    draw: Callable
    loglik: Callable
    indices: tuple[str, ...] = ("X",)
    kinds: tuple[str, ...] = ("mean", "index")
    pseudo: bool = False
    takes_offset: bool = True


def signal(X, turn=0):
    return X @ (0.6 * np.cos(turn + np.arange(X.shape[1])))


def other_regressors(rng, X):
    """A constant, a column of X and a new one."""
    return np.column_stack([X[:, :2], rng.normal(size=len(X))])


def draw_binary(rng, X):
    return 1.0 * (rng.random(len(X)) < expit(signal(X))), {}


def draw_trials(rng, X):
    trials = rng.choice([1.0, 3, 20, 400], len(X))
    return 1.0 * rng.binomial(trials.astype(int), expit(signal(X))), {"trials": trials}


def draw_shares(rng, X):
    return np.clip(expit(signal(X)) + rng.normal(0, 0.3, len(X)), 0, 1), {}


def binomial(law, y, row, index):
    trials, (_, below, above) = row.get("trials", 1), LAWS[law]
    ways = mp.log(mp.binomial(trials, y)) if "trials" in row else 0
    return ways + y * mp.log(below(index)) + (trials - y) * mp.log(above(index))


def draw_counts(rng, X, overdispersed=False, inflated=False):
    n, options = len(X), {"exposure": rng.uniform(2, 6, len(X))}
    spread = rng.gamma(2, 0.5, n) if overdispersed else 1
    y = 1.0 * rng.poisson(options["exposure"] * np.exp(signal(X)) * spread)
    if inflated:
        options["inflate"] = other_regressors(rng, X)
        y *= rng.random(n) > expit(options["inflate"] @ [-0.7, 0.4, 0.5])
    return y, options


def counts(y, row, index, log_alpha=None):
    mean = mp.exp(index) * row.get("exposure", 1)
    if log_alpha is None:
        return y * mp.log(mean) - mean - mp.loggamma(y + 1)
    a = mp.exp(log_alpha)
    ways = mp.loggamma(y + 1 / a) - mp.loggamma(1 / a) - mp.loggamma(y + 1)
    return ways + y * mp.log(a * mean) - (y + 1 / a) * mp.log1p(a * mean)


def inflated(y, row, index, inflate, *log_alpha):
    count = mp.exp(counts(y, row, index, *log_alpha))
    return mp.log((count + (y == 0) * mp.exp(inflate)) / (1 + mp.exp(inflate)))


def draw_gamma(rng, X):
    return rng.gamma(2, np.exp(signal(X))), {}


def gamma(y, row, index, log_shape):
    a, ratio = mp.exp(log_shape), y / mp.exp(index)
    return a * mp.log(a * ratio) - a * ratio - mp.log(y) - mp.loggamma(a)


def draw_amounts(power, rng, X):
    claims, options = draw_counts(rng, X / 2)
    y = rng.gamma(claims // 3 + (power >= 2), 40.0)
    return y, {"power": power, **options}


def tweedie(y, row, index):
    """Minus half the deviance."""
    p, mean = row["power"], mp.exp(index) * row.get("exposure", 1)
    if p == 2:
        return mp.log(y / mean) - y / mean + 1
    saturated = y ** (2 - p) / ((1 - p) * (2 - p))
    return y * mean ** (1 - p) / (1 - p) - mean ** (2 - p) / (2 - p) - saturated


def draw_choices(rng, X):
    utility = [signal(X, turn) + rng.gumbel(size=len(X)) for turn in (0, 1, 5)]
    return np.argmax(utility, 0) * 1.0, {"base": 1}


def multinomial(y, row, *indices):
    odds = [mp.exp(index) for index in indices]
    odds.insert(int(row.get("base", 0)), 1)
    return mp.log(odds[int(y)] / mp.fsum(odds))


def draw_ranks(rng, X):
    return 1.0 * np.searchsorted([-0.5, 0.5, 1.7], signal(X) + rng.logistic(size=len(X))), {}


def ordered(law, y, row, index, *cuts):
    (_, below, above), y = LAWS[law], int(y)
    if y in (0, len(cuts)):
        return mp.log(above(cuts[-1] - index) if y else below(cuts[0] - index))
    low, high = cuts[y - 1] - index, cuts[y] - index
    return mp.log(above(low) - above(high) if low > 0 else below(high) - below(low))


def draw_selection(rng, X):
    Z, (shared, own) = other_regressors(rng, X), rng.normal(size=(2, len(X)))
    selected = 1.0 * (Z @ [0.4, 0.3, 1] + shared > 0)
    return 10 + 3 * (signal(X) + 0.4 * shared + own), {"select": Z, "selected": selected}


def heckman(y, row, index, select, log_scale, atanh_rho):
    if not row["selected"]:
        return mp.log(mp.ncdf(-select))
    z, rho = (y - index) / mp.exp(log_scale), mp.tanh(atanh_rho)
    return mp.log(mp.npdf(z) * mp.ncdf((select + rho * z) / mp.sqrt(1 - rho**2))) - log_scale


_LINKS = {"logit": "logistic", "probit": "normal", "cloglog": "extreme"}
_INFLATED = ("mean", "count", "inflate", "zero")
CASES = {
    **{
        f"{name}{label}": Case(name, draw, partial(binomial, law), pseudo=draw is draw_shares)
        for name, law in _LINKS.items()
        for label, draw in [("", draw_binary), (" trials", draw_trials), (" shares", draw_shares)]
    },
    "poisson": Case("poisson", draw_counts, counts),
    "negbin": Case("negbin", partial(draw_counts, overdispersed=True), counts, ("X", "1")),
    "poisson inflated": Case(
        "poisson", partial(draw_counts, inflated=True), inflated, ("X", "inflate"), _INFLATED
    ),
    "negbin inflated": Case(
        "negbin",
        partial(draw_counts, overdispersed=True, inflated=True),
        inflated,
        ("X", "inflate", "1"),
        _INFLATED,
    ),
    "gamma": Case("gamma", draw_gamma, gamma, ("X", "1")),
    **{
        f"tweedie {power}": Case("tweedie", partial(draw_amounts, power), tweedie, pseudo=True)
        for power in (1.4, 2, 3)
    },
    "mlogit": Case("mlogit", draw_choices, multinomial, ("X", "X"), takes_offset=False),
    **{
        f"o{name}": Case(f"o{name}", draw_ranks, partial(ordered, _LINKS[name]), ("slopes", *"111"))
        for name in ("logit", "probit")
    },
    "heckman": Case(
        "heckman",
        draw_selection,
        heckman,
        ("X", "select", "1", "1"),
        ("mean", "selected", "conditional", "observed"),
    ),
}


def _differences(function, at, h):
    """The value, gradient and Hessian."""

    def moved(*steps):
        point = list(at)
        for a, sign in steps:
            point[a] += sign * h
        return function(*point)

    size, value = len(at), moved()
    up, down = ([moved((a, sign)) for a in range(size)] for sign in (1, -1))
    bend = [(up[a] + down[a] - 2 * value) / h**2 for a in range(size)]
    hessian = np.diag(np.array(bend, float))
    for a, b in combinations(range(size), 2):
        both = (moved((a, 1), (b, 1)) + moved((a, -1), (b, -1)) - 2 * value) / h**2
        hessian[a, b] = hessian[b, a] = (both - bend[a] - bend[b]) / 2
    slope = [(up[a] - down[a]) / (2 * h) for a in range(size)]
    return float(value), np.array(slope, float), hessian


def derivatives(case, params, y, X, options, digits=50):
    """Each row's log-likelihood, score and Hessian, by differences of 1e-12 in mpmath."""
    rows = []
    with mp.workdps(digits):
        for i, x in enumerate(X):
            row = {key: value[i] if np.ndim(value) else value for key, value in options.items()}
            columns = {"X": x, "slopes": x[1:], "1": [1.0], **row}
            chain = block_diag(*(columns[name] for name in case.indices))
            row = {k: v if isinstance(v, str) or np.ndim(v) else mp.mpf(v) for k, v in row.items()}
            at = [mp.fdot(loading.tolist(), list(params)) for loading in chain]
            at[0] += row.get("offset", 0)
            function = partial(case.loglik, mp.mpf(y[i]), row)
            value, slope, hessian = _differences(function, at, mp.mpf(10) ** -12)
            rows.append((value, slope @ chain, chain.T @ hessian @ chain))
    return tuple(map(np.array, zip(*rows, strict=True)))
