"""Partial and conditional likelihoods as the textbooks write them, one term at a time."""

from itertools import combinations

import numpy as np
from scipy.special import logsumexp, softmax


def _cox_terms(index, time, event, entry, stratum, weight, efron):
    """Each term's events, its share of their weight, and each row's share of its risk."""
    for group, when in sorted(set(zip(stratum[event], time[event], strict=True))):
        at_risk = (stratum == group) & (entry < when) & (when <= time)
        ended = at_risk & event & (time == when)
        for removed in range(ended.sum()):
            kept = at_risk * (1 - efron * ended * removed / ended.sum()) * weight
            logs = np.where(kept > 0, index + np.log(np.where(kept > 0, kept, 1)), -np.inf)
            yield when, ended * weight / ended.sum(), softmax(logs), logsumexp(logs)


def cox_sums(
    beta, X, time, event, entry=0, stratum=0, weight=1, offset=0, efron=True, of_time=None
):
    """The log partial likelihood, the score residuals and the information.

    ``of_time`` gives the regressors at each event time, if they vary.
    """
    entry, stratum, weight = (np.broadcast_to(each, len(X)) for each in (entry, stratum, weight))
    index, loglik, residuals, information = X @ beta + offset, 0.0, 0.0, 0.0
    terms = _cox_terms(index, time, event.astype(bool), entry, stratum, weight, efron)
    for when, events, shares, log_risk in terms:
        columns = of_time(when) if of_time else X
        centred = columns - shares @ columns
        loglik += events @ index - events.sum() * log_risk
        residuals += (events - events.sum() * shares)[:, None] * centred
        information += events.sum() * (centred.T * shares) @ centred
    return loglik, residuals, information


def conditional_sums(beta, X, y, stratum, offset=0):
    """The conditional log-likelihood, each stratum's score, the information, and each row's
    probability, by listing every arrangement of each stratum's ones."""
    index, loglik, scores, information = X @ beta + offset, 0.0, [], 0.0
    probabilities = np.empty(len(y))
    for group in np.unique(stratum):
        rows = np.flatnonzero(stratum == group)
        subsets = combinations(range(len(rows)), int(y[rows].sum()))
        ways = np.array([np.isin(np.arange(len(rows)), each) for each in subsets], float)
        chance = softmax(ways @ index[rows])
        probabilities[rows] = chance @ ways
        centred = (ways - probabilities[rows]) @ X[rows]
        loglik += y[rows] @ index[rows] - logsumexp(ways @ index[rows])
        scores.append((y[rows] - probabilities[rows]) @ X[rows])
        information += (centred.T * chance) @ centred
    return loglik, np.array(scores), information, probabilities


def spells(rng, n, wanted=(), ticks=4):
    """Times, three regressors and the options of a Cox model. Few ``ticks`` give many ties."""
    X = rng.normal(size=(n, 3))
    time = np.ceil(ticks * rng.exponential(np.exp(-X @ [0.6, -0.3, 0])))
    options = {
        "event": 1.0 * (rng.random(n) < 0.75),
        "entry": np.floor(time * rng.random(n)) * (rng.random(n) < 0.6),
        "strata": rng.integers(3, size=n),
        "weights": rng.uniform(5, 30, n),
        "offset": rng.normal(0, 0.3, n),
    }
    return time, X, {name: options[name] for name in ("event", *wanted)}
