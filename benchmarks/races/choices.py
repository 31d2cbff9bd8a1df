"""Choices, zero inflation and selection: beside their peers, and beside our own logit."""

from functools import partial

import numpy as np
from scipy.special import expit

import fastml as fm

from ..suites.data import design, index, outcome
from .common import Race, answer

ROWS, COLUMNS = 1_000_000, 10
FEW = 20_000  # the rows that statsmodels gets; its time is scaled up


def _ours(estimator, *data, **options):
    return lambda: answer(estimator(*data, **options))


def _scikit_learn(y, X):
    from sklearn.linear_model import LogisticRegression

    return [LogisticRegression(C=np.inf, fit_intercept=False).fit(X, y).coef_]


def _ordered(link, y, X):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    fit = OrderedModel(y[:FEW], X[:FEW], distr=link).fit(method="bfgs", disp=0)
    return fit.params, fit.bse


def _inflated(name, y, X, Z):
    import statsmodels.api as sm

    model = sm.ZeroInflatedPoisson if name == "poisson" else sm.ZeroInflatedNegativeBinomialP
    fit = model(y[:FEW], X[:FEW], Z[:FEW]).fit(maxiter=200, disp=0)
    return fit.params, fit.bse


def races():
    rng, X = np.random.default_rng(2), design(ROWS, COLUMNS)
    eta, size = index(X), f"{ROWS:,}×{COLUMNS}"
    slopes, Z = np.ascontiguousarray(X[:, 1:]), np.ascontiguousarray(X[:, :3])

    y = np.argmax(X @ rng.normal(0, 0.3, (COLUMNS, 5)) + rng.gumbel(size=(ROWS, 5)), 1)
    peers = {"scikit-learn": partial(_scikit_learn, y, X)}
    yield Race(f"mlogit, 5 classes, {size}", _ours(fm.mlogit, y, X), peers, 6, None)

    y = np.searchsorted([-1.2, -0.2, 0.8, 1.8], eta + rng.logistic(size=ROWS))
    for link in "logit", "probit":
        ours = _ours(getattr(fm, f"o{link}"), y, slopes)
        peers = {"statsmodels": partial(_ordered, link, y, slopes)}
        yield Race(f"o{link}, 5 levels, {size}", ours, peers, 30, None, ROWS / FEW)

    counted = rng.random(ROWS) > expit(Z @ [-1, 0.5, -0.5])
    for name in "poisson", "negbin":
        y = outcome(name, X)[0] * counted
        ours = _ours(getattr(fm, name), y, X, inflate=Z)
        peers = {"statsmodels": partial(_inflated, name, y, X, Z)}
        yield Race(f"zero-inflated {name} {size}", ours, peers, 30, None, ROWS / FEW)

    trials, years = rng.integers(1, 20, ROWS), rng.uniform(0.5, 2, ROWS)
    successes, claims = rng.binomial(trials, expit(eta)), rng.poisson(years * np.exp(eta))
    shared, own = rng.standard_normal((2, ROWS))
    # The ten columns are split between the two equations.
    main, select = (np.ascontiguousarray(X[:, each]) for each in (range(5), [0, 1, 5, 6, 7, 8, 9]))
    chosen = {"select": select, "selected": index(select) + shared > 0}
    others = {
        "logit with trials": _ours(fm.logit, successes, X, trials=trials),
        "fractional logit": _ours(fm.logit, successes / trials, X),
        "poisson with exposure": _ours(fm.poisson, claims, X, exposure=years),
        "tweedie": _ours(fm.tweedie, rng.gamma(claims, 100.0), X, power=1.5),
        "heckman": _ours(fm.heckman, index(main) + 0.6 * shared + own, main, **chosen),
    }
    logit = {"fastml logit": _ours(fm.logit, outcome("logit", X)[0], X)}
    for name, ours in others.items():
        yield Race(f"{name} {size}", ours, logit, 1 / 4, None)
