"""Many small fits, and the wild bootstrap."""

import numpy as np
import polars as pl
import polars_ds as pds
import statsmodels.api as sm
from lifelines import WeibullAFTFitter
from wildboottest.wildboottest import WildboottestCL

import fastml as fm

from ..suites.data import design, frame, outcome
from .common import Race, answer
from .likelihoods import lifelines_fit, statsmodels_fit

PROBLEMS = 20_000


def stacked_hc3(Y, X):
    bread = np.linalg.inv(X.mT @ X)
    weights = X @ bread
    beta = (Y[:, None, :] @ weights)[:, 0]
    residuals = (Y - (X @ beta[..., None])[..., 0]) / (1 - np.einsum("bij,bij->bi", weights, X))
    return beta, np.sqrt(((residuals**2)[:, None, :] @ weights**2)[:, 0])


def loop(fit, count):
    return tuple(map(np.array, zip(*map(fit, range(count)), strict=True)))


def many():
    X = design(PROBLEMS * 100, 5).reshape(PROBLEMS, 100, 5)
    Y, binary, (T, options) = (
        outcome("ols", X)[0],
        outcome("logit", X)[0],
        outcome("weibull right", X),
    )
    peer = {"NumPy stack": lambda: stacked_hc3(Y, X)}
    yield Race(
        "20,000 HC3 fits of 100×5", lambda: answer(fm.fit_many(fm.ols, Y, X, vcov="HC3")), peer, 6
    )
    peer = {
        "statsmodels loop": lambda: loop(lambda b: statsmodels_fit(sm.Logit, binary[b], X[b]), 500)
    }
    yield Race(
        "20,000 logits of 100×5",
        lambda: answer(fm.fit_many(fm.logit, binary, X)),
        peer,
        50,
        scale=PROBLEMS / 500,
    )

    def weibulls():
        return tuple(part[:, :-1] for part in answer(fm.fit_many(fm.duration, T, X, **options)))

    def one(b):
        return lifelines_fit(WeibullAFTFitter, T[b], X[b], options["event"][b])

    yield Race(
        "20,000 Weibulls of 100×5",
        weibulls,
        {"lifelines loop": lambda: loop(one, 20)},
        500,
        0.01,
        PROBLEMS / 20,
    )


def tested():
    X = design(PROBLEMS * 100, 5).reshape(PROBLEMS, 100, 5)
    Y = outcome("ols", X)[0]
    batch = fm.fit_many(fm.ols, Y, X)
    yield Race(
        "Wald tests of 20,000 fits of 100×5",
        lambda: (batch.wald("x1 = x2, x3 = 0").pvalue,),
        {"fastml fit": lambda: answer(fm.fit_many(fm.ols, Y, X))},
        1,
        None,
    )


def one_product(Y, X):
    Q, R = np.linalg.qr(X)
    inverse, rotated = np.linalg.inv(R), Y @ Q
    variance = (np.vecdot(Y, Y) - np.vecdot(rotated, rotated)) / (X.shape[0] - X.shape[1])
    return rotated @ inverse.T, np.sqrt(np.outer(variance, np.vecdot(inverse, inverse)))


def responses():
    X, rng = design(2000, 30), np.random.default_rng(2)
    Y = rng.normal(size=(PROBLEMS, 30)) @ X.T
    Y += rng.standard_normal(Y.shape)
    yield Race(
        "20,000 responses on one 2,000×30 matrix",
        lambda: answer(fm.fit_many(fm.ols, Y, X)),
        {"NumPy QR and product": lambda: one_product(Y, X)},
        1,
    )


def grouped(shuffled):
    X, ids = design(1_000_000, 5, "F"), np.repeat(np.arange(10_000), 100)
    ids = np.random.default_rng(2).permutation(ids) if shuffled else ids
    columns, terms = frame(X, y=outcome("ols", X)[0], group=ids)
    data = pl.DataFrame(columns)

    def theirs():
        fit = pds.lin_reg(*terms.split(" + "), target="y", add_bias=True).alias("beta")
        beta = data.group_by("group").agg(fit).sort("group")["beta"]
        return (np.roll(beta.list.to_array(5).to_numpy(), 1, 1),)

    name = f"fit_by, 10,000 {'shuffled' if shuffled else 'sorted'} groups of 100×5"
    yield Race(
        name,
        lambda: answer(fm.fit_by(fm.ols, f"y ~ {terms}", data, by="group")),
        {"polars-ds": theirs},
        5,
    )


def package_wild(y, X, ids, draws):
    test = WildboottestCL(X=X, Y=y, cluster=ids, R=np.eye(X.shape[1])[-1], B=draws, seed=1)
    test.get_scores(bootstrap_type="11", impose_null=True)
    test.get_weights(weights_type="rademacher")
    for step in "numer", "denom", "tboot", "vcov", "tstat":
        getattr(test, f"get_{step}")()
    t = float(np.squeeze(test.t_stat))
    # Its own count of the two draws that tie with the sample depends on rounding.
    return t, np.mean(np.abs(test.t_boot) > abs(t) * (1 - 1e-9))


def wild(n, groups):
    X = design(n, 10)
    y, ids = outcome("ols", X[:, :-1])[0], np.random.default_rng(2).integers(groups, size=n)
    count = 2 if groups < 14 else 1  # p-values agree only under full enumeration

    def ours():
        result = fm.wild_bootstrap(y, X, test="x9", cluster=ids, seed=1)
        return np.array([result.statistic, result.pvalue]), np.ones(2)

    peer = {"wildboottest": lambda: (package_wild(y, X, ids, 9999)[:count],)}
    yield Race(
        f"Wild bootstrap, {n:,}×10, {groups} clusters", ours, peer, 15 if groups == 50 else None
    )


def races():
    yield from many()
    yield from tested()
    yield from responses()
    yield from grouped(False)
    yield from grouped(True)
    yield from wild(1_000_000, 50)
    yield from wild(10_000, 12)
