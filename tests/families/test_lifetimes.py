"""The mixtures' tails against mpmath, and every prediction's derivatives against differences."""

from functools import partial

import mpmath as mp
import numpy as np
import pytest
from samples import close
from scipy import integrate, stats
from truth import LAWS

from fastml._kernels.families.frailty import frail_curve
from fastml.families import limits
from fastml.families.lifetimes import Lifetime


def mixture(law, part, z, log_frailty):
    density, below, above = LAWS[law]
    theta, cumulative = mp.exp(log_frailty), -mp.log(above(z)) if z > 0 else -mp.log1p(-below(z))
    selection = mp.log1p(theta * cumulative)
    if part == "lower":
        return mp.log(-mp.expm1(-selection / theta))
    return -selection / theta + (mp.log(density(z) / above(z)) - selection) * (part == "density")


@pytest.mark.once
@pytest.mark.parametrize("part", ["density", "upper", "lower"])
@pytest.mark.parametrize("law", ["extreme", "normal", "logistic"])
def test_frail_tails(law, part):
    orders = (0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (0, 2)
    for z, log_frailty in (-40, 1), (-3, -15), (0.5, -2), (2, -25), (5, 0), (40, 2):
        with mp.workdps(60):
            want = [mp.diff(partial(mixture, law, part), (z, log_frailty), n) for n in orders]
        close(frail_curve(law, part, z, log_frailty), np.array(want, float), 1e-9, 1e-12 * z * z)


def test_a_frail_weibull_has_a_tail_where_its_hazard_overflows():
    close(frail_curve("extreme", "upper", 900, np.log(2))[:2], [-(900 + np.log(2)) / 2, -0.5])


def agrees_with_differences(function, index):
    found, step = function(index, 2), 1e-5
    for a, move in enumerate(step * np.eye(len(index))[:, :, None]):
        above, below = function(index + move, 1), function(index - move, 1)
        close(found.first[a], (above.value - below.value) / (2 * step), 1e-6, 1e-8)
        close(found.second[a], (above.first - below.first) / (2 * step), 1e-5, 1e-6)


@pytest.mark.once
@pytest.mark.parametrize("frailty", [False, True])
@pytest.mark.parametrize("free_scale", [False, True])
@pytest.mark.parametrize("law", ["extreme", "normal", "logistic"])
def test_lifetimes(law, free_scale, frailty):
    lifetime = Lifetime(law, free_scale, frailty)
    index = np.array([[0.3, -1], [-1, -1.4], [-1.2, -1.2]])[[True, free_scale, frailty]]
    for function in lifetime.log_survival, lifetime.log_hazard, lifetime.log_quantile:
        agrees_with_differences(partial(function, np.array(0.7)), index)
    quantile = np.exp(lifetime.log_quantile(0.7, index, 0).value)
    close(lifetime.log_survival(quantile, index, 0).value, np.log([0.3, 0.3]))
    mean = lifetime.mean(index, {}, 0).value
    if (frailty and law != "extreme") or (law == "logistic" and not free_scale):
        assert (mean == np.inf).all()
        return
    agrees_with_differences(partial(lifetime.log_moment, 2), index)
    area = integrate.quad(lambda t: np.exp(lifetime.log_survival(t, index, 0).value[0]), 0, np.inf)
    close(mean[0], area[0], 1e-7)


@pytest.mark.once
@pytest.mark.parametrize("rows", [{}, {"left": 0.0}, {"right": 1.0}, {"left": -1.0, "right": 2.0}])
def test_tobit_predictions(rows):
    index = np.array([[0.4, -2, 3, -12, 15], [0, 0.5, -0.3, 0, 0]])
    left, right, sigma = rows.get("left", -np.inf), rows.get("right", np.inf), np.exp(index[1])
    low, high = (left - index[0]) / sigma, (right - index[0]) / sigma
    inside = np.where(low > 0, stats.norm.sf(low) - stats.norm.sf(high), 0)
    inside += np.where(low > 0, 0, stats.norm.cdf(high) - stats.norm.cdf(low))
    truncated = stats.truncnorm.mean(low, high, index[0], sigma)
    edges = rows.get("left", 0) * stats.norm.cdf(low) + rows.get("right", 0) * stats.norm.sf(high)
    for function, want in [
        (limits.uncensored_probability, inside),
        (limits.truncated_mean, truncated),
        (limits.censored_mean, edges + inside * truncated),
    ]:
        close(function(index, rows, 0).value, want, 1e-8)
        agrees_with_differences(lambda at, order, f=function: f(at, rows, order), index)
