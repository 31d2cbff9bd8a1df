"""The duration and tobit models of the battery in families/test_battery.py."""

from functools import partial

import mpmath as mp
import numpy as np
from cases import Case, other_regressors, signal
from truth import LAWS

DISTS = {"weibull": "extreme", "exponential": "extreme", "lognormal": "normal"}
DISTS["loglogistic"] = "logistic"


def draw_spells(dist, scheme, varying, frail, rng, X):
    """Spells whose frailty is strong enough to show in a few dozen rows."""
    from scipy import stats

    n, options = len(X), {"dist": dist}
    sigma = 1 if dist == "exponential" else 0.5
    if varying:
        options["scale"] = other_regressors(rng, X)
        sigma = sigma * np.exp(options["scale"] @ [0, 0.2, -0.2])
    hazard = rng.exponential(size=n)
    if frail:
        options["frailty"], hazard = "gamma", hazard / rng.gamma(1.0, 1.0, n)
    law = {"extreme": stats.gumbel_l, "normal": stats.norm, "logistic": stats.logistic}[DISTS[dist]]
    time = np.exp(signal(X) + sigma * law.isf(np.exp(-np.minimum(hazard, 200))))
    if scheme == "right":
        limit = rng.uniform(2, 40, n)
        return np.minimum(time, limit), options | {"event": 1.0 * (time < limit)}
    kind = rng.choice(5, n, p=[0.5, 0.1, 0.15, 0.15, 0.1])  # exact, left, interval, narrow, right
    upper = time * np.array([1, 1.3, 1.3, 1.001, np.inf])[kind]
    lower = time * np.array([1, 0, 0.7, 1, 0.9])[kind]
    entry = lower * rng.uniform(0, 0.2, n) * (rng.random(n) < 0.4)
    return lower, options | {"upper": upper, "entry": entry}


def lifetime(dist, t, index, log_scale=0, log_frailty=None):
    """The survival and the density."""
    if t in (0, mp.inf):
        return mp.mpf(t == 0), 0
    density, _, above = LAWS[DISTS[dist]]
    z = (mp.log(t) - index) / mp.exp(log_scale)
    survival, hazard = above(z), density(z) / above(z) / (t * mp.exp(log_scale))
    if log_frailty is None:
        return survival, survival * hazard
    theta = mp.exp(log_frailty)
    base = 1 - theta * mp.log(survival)
    return base ** (-1 / theta), hazard * base ** (-1 / theta - 1)


def spell(y, row, index, *extra):
    at = partial(lifetime, row["dist"])
    rest = (index, 0, *extra) if row["dist"] == "exponential" else (index, *extra)
    upper = row.get("upper", y if row.get("event", 1) else mp.inf)
    chance = at(y, *rest)[1] if upper == y else at(y, *rest)[0] - at(upper, *rest)[0]
    return mp.log(chance / at(row.get("entry", 0), *rest)[0])


def draw_tobit(rng, X):
    scale = other_regressors(rng, X)
    latent = signal(X) + np.exp(scale @ [-0.2, 0.3, -0.2]) * rng.normal(size=len(X))
    return np.clip(latent, -0.2, 1.8), {"left": -0.2, "right": 1.8, "scale": scale}


def tobit(y, row, index, log_scale):
    z = (y - index) / mp.exp(log_scale)
    if row["left"] < y < row["right"]:
        return mp.log(mp.npdf(z)) - log_scale
    return mp.log(mp.ncdf(z if y <= row["left"] else -z))


def duration_case(dist, scheme, varying=False, frail=False):
    scale = [] if dist == "exponential" else ["scale" if varying else "1"]
    draw, indices = (
        partial(draw_spells, dist, scheme, varying, frail),
        ("X", *scale, *["1"] * frail),
    )
    return Case("duration", draw, spell, indices, ("median",) if frail else ("mean", "median"))


CASES = {
    "weibull frailty": duration_case("weibull", "right", frail=True),
    "exponential frailty, mixed": duration_case("exponential", "mixed", frail=True),
    "lognormal frailty and scale, mixed": duration_case("lognormal", "mixed", True, True),
    "weibull scale": duration_case("weibull", "right", varying=True),
    "tobit scale": Case(
        "tobit", draw_tobit, tobit, ("X", "scale"), ("observed", "probability", "truncated")
    ),
}
