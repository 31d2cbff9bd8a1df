"""Cox's model beside lifelines, the conditional logit beside statsmodels, and richer durations."""

from functools import partial

import numpy as np
import pandas as pd

import fastml as fm

from ..suites.data import design, outcome
from .common import Race, answer

ROWS, COLUMNS = 1_000_000, 10
PEER_ROWS = 10_000  # statsmodels' conditional logit takes a time in proportion to the strata


def lifelines_cox(frame):
    from lifelines import CoxPHFitter

    fit = CoxPHFitter().fit(frame, "time", "ended")
    return fit.params_, fit.standard_errors_


def statsmodels_clogit(y, X, strata):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    fit = ConditionalLogit(y, X, groups=strata).fit(disp=False)
    return fit.params, fit.bse


def ours(estimator, *data, **options):
    return lambda: answer(estimator(*data, **options))


def races():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, COLUMNS))
    index = X @ np.linspace(-0.3, 0.3, COLUMNS)
    spells, limits = rng.exponential(np.exp(-index)), rng.exponential(2, ROWS)
    times, ended = np.minimum(spells, limits), spells < limits

    names = [f"x{j}" for j in range(COLUMNS)]
    frame = pd.DataFrame(X, columns=names).assign(time=np.ceil(100 * times), ended=ended)
    cox = ours(fm.cox, "time ~ " + " + ".join(names), frame, event="ended")
    # lifelines stops its search at about 1e-5 of a coefficient, which here is 1e-2 of its error.
    yield Race(
        "cox 1,000,000×10, tied", cox, {"lifelines": partial(lifelines_cox, frame)}, 12, 1e-2
    )

    strata, y = np.arange(ROWS) // 5, index + rng.logistic(size=ROWS) > 0
    few = y[:PEER_ROWS].astype(float), X[:PEER_ROWS], strata[:PEER_ROWS]
    peer = {"statsmodels": partial(statsmodels_clogit, *few)}
    clogit = ours(fm.clogit, y, X, strata=strata)
    yield Race("clogit 1,000,000×10", clogit, peer, 30, None, ROWS / PEER_ROWS)

    X = design(ROWS, COLUMNS)
    logit = {"fastml logit": partial(fm.logit, outcome("logit", X)[0], X)}
    location = X @ np.linspace(-0.3, 0.3, COLUMNS)
    errors = np.log(rng.exponential(size=ROWS))
    richer = {
        "frailty": (0.8 * (errors - np.log(rng.gamma(2, 0.5, ROWS))), {"frailty": "gamma"}),
        "scale": (np.exp(0.2 * X[:, -1]) * errors, {"scale": X[:, -2:]}),
    }
    for name, (noise, options) in richer.items():
        spells = np.exp(location + noise)
        fit = partial(fm.duration, np.minimum(spells, limits), X, event=spells < limits, **options)
        yield Race(f"weibull with {name} 1,000,000×10", fit, logit, 1 / 4, None)
