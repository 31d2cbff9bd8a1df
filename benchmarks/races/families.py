"""Every other family and kind of censoring, beside our own logit."""

from functools import partial

import fastml as fm

from ..suites.data import design, estimator_name, outcome
from .common import Race

SCHEMES = ("exact", "right", "common", "status", "left", "interval", "entry")
DISTS = ("exponential", "weibull", "lognormal", "loglogistic")


def races():
    X = design(2_000_000, 20)
    logit = {"fastml logit": partial(fm.logit, outcome("logit", X)[0], X)}
    durations = [f"{dist} {scheme}" for dist in DISTS for scheme in SCHEMES]
    for family in ["probit", "cloglog", "poisson", "negbin", "gamma", "tobit", *durations]:
        y, options = outcome(family, X)
        ours = partial(getattr(fm, estimator_name(family)), y, X, **options)
        yield Race(f"{family} 2,000,000×20", ours, logit, 1 / 3, None)
