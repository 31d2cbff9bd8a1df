"""Two regressors, a million rows and absorbed effects, with clustered errors, against fixest."""

from functools import partial

import numpy as np
import pandas as pd
import pyfixest as pf

import fastml as fm

from ..fixest import fixest_session
from .common import Race
from .frames import formula_fit

ROWS, YEARS = 1_000_000, 10
ROWS_PER_FIRM = 230


def with_outcomes(ids, factors):
    """Regressors that are correlated with the effects, and an outcome for each model."""
    rng = np.random.default_rng(0)
    effects = sum(rng.standard_normal(codes.max() + 1)[codes] for codes in factors) / 3
    x1, x2 = rng.standard_normal((2, len(effects))) + effects / 2
    index = 0.4 * x1 - 0.2 * x2 + effects
    outcomes = {
        "ols": index + rng.standard_normal(len(index)),
        "poisson": rng.poisson(np.exp(index)),
        "logit": (rng.logistic(size=len(index)) < index).astype(int),
    }
    return pd.DataFrame({"x1": x1, "x2": x2, **ids, **outcomes})


def designs(rows=ROWS):
    """The name, data, factors, cluster and the target ratio of each model."""
    row = np.arange(rows)
    ids = {"worker": row // YEARS, "year": row % YEARS}
    both = {"ols": 3, "poisson": 3}
    data = with_outcomes(ids, ids.values())
    yield "workers and years", data, "worker + year", "worker", both | {"logit": 3}
    ids["firm"] = np.random.default_rng(1).integers(rows // ROWS_PER_FIRM, size=rows)
    data = with_outcomes(ids, ids.values())
    yield "and random firms", data, "worker + year + firm", "worker", both
    ids["firm"] = row % (rows // ROWS_PER_FIRM)  # fixest's "difficult" design
    data = with_outcomes(ids, ids.values())
    yield "and firms in sequence", data, "worker + year + firm", "worker", {"ols": 15}
    side = round((rows / 25) ** 0.5)
    a, b, t = np.indices((side, side, 25)).reshape(3, -1)
    ids = {"a": a, "b": b, "t": t, "pair": a * side + b}
    data = with_outcomes(ids, [a * 25 + t, b * 25 + t, ids["pair"]])
    yield "gravity", data, "a^t + b^t + a^b", "pair", both


def pyfixest_fit(model, formula, data, cluster, **options):
    estimator = {"ols": pf.feols, "poisson": pf.fepois, "logit": partial(pf.feglm, family="logit")}
    factors = pf.ssc(k_adj=model == "ols")
    fit = estimator[model](formula, data, vcov={"CRV1": cluster}, ssc=factors, lean=True, **options)
    return fit.coef(), fit.se()


def races():
    with fixest_session() as fixest:
        for name, data, factors, cluster, targets in designs():
            if fixest:
                fixest.load(data)
            # Alternating projections take minutes on a thin graph.
            options = {"demeaner": pf.LsmrDemeaner()} if "sequence" in name else {}
            for model, target in targets.items():
                formula = f"{model} ~ x1 + x2 | {factors}"
                estimator, vcov = getattr(fm, model), fm.Cluster(cluster)
                ours = partial(formula_fit, estimator, formula, data, vcov=vcov)
                peers = {
                    "pyfixest": partial(pyfixest_fit, model, formula, data, cluster, **options)
                }
                if fixest and options:  # the target is set against fixest, which is the slower
                    yield Race(f"{model}, {name}", ours, peers, None, 1e-3)
                    peers = {}
                if fixest:
                    peers["fixest"] = partial(fixest.fit, model, formula, cluster)
                # On that graph fixest stops 1e-3 of an error short, where pyfixest agrees to 1e-10.
                tolerance = 1e-2 if fixest and options else 1e-3
                yield Race(f"{model}, {name}", ours, peers, target, tolerance)
