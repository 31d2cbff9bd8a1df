import pickle
from contextlib import nullcontext
from functools import reduce
from operator import add

import numpy as np
import pytest
import truth
from samples import SOME, close, design, outcome, same_fit, take

import fastml as fm
from fastml import blocks

PARTS = [slice(0, 1), slice(1, 1), slice(1, 40), slice(40, 90)]


def total(summarize):
    return reduce(add, (pickle.loads(pickle.dumps(summarize(rows))) for rows in PARTS))


@pytest.mark.parametrize("intercept", [False, True])
def test_factors_merge(rng, intercept):
    X, y, w = rng.normal(5, 1, (90, 2)), rng.normal(size=90), rng.uniform(1, 9, 90)
    whole = total(
        lambda rows: blocks.factor(y[rows], X[rows], weights=w[rows], intercept=intercept)
    )
    same_fit(whole.fit(), fm.ols(y, X, weights=w, intercept=intercept))
    Z = np.c_[np.ones((90, intercept + 0)), X, y]
    close(whole.r, np.linalg.cholesky(Z.T * w @ Z).T)


@pytest.mark.parametrize("model", SOME)
@pytest.mark.parametrize("clustered", [False, True])
def test_a_sandwich_from_blocks(rng, model, clustered):
    X, ids = design(rng, 90), np.arange(90) % 15
    estimator, y, options = outcome(rng, model, X)
    fit = estimator(y, X, vcov=fm.Cluster(ids) if clustered else "HC0", **options)

    def at(function, rows, **more):
        return function(estimator, fit.params, y[rows], X[rows], **take(options, rows), **more)

    meat = total(lambda rows: at(blocks.meat, rows, cluster=ids[rows] if clustered else None))
    hessian = X.T @ X if model == "ols" else total(lambda rows: at(fm.evaluate, rows)).hessian
    bread, factor = np.linalg.inv(hessian), 15 / 14 * (89 / 87 if model == "ols" else 1)
    close(bread @ meat.matrix @ bread * (factor if clustered else 1), fit.vcov, 1e-7)
    assert meat.n_clusters == (15 if clustered else None)


def test_the_meat_of_a_rate():
    t = np.array([1.0, 2, 7])
    close(blocks.meat(fm.exponential, [0.5], t).matrix, truth.meat((2 - t)[:, None], "HC0"))


def test_unlike_summaries_do_not_add(wages):
    y, X = wages.wage, wages[["educ"]]
    for call in [
        lambda: blocks.factor(y, X) + blocks.factor(y, X, intercept=True),
        lambda: blocks.meat(fm.ols, [1], y, X) + blocks.meat(fm.ols, [2], y, X),
        lambda: blocks.factor("wage ~ educ", wages),
    ]:
        with pytest.raises(fm.InputError, match=r"add up|arrays"):
            call()


@pytest.mark.once
@pytest.mark.parametrize("clustered", [False, True])
def test_a_robust_fit_from_a_factor_and_a_meat(rng, clustered):
    X, ids = rng.normal(size=(90, 3)) + [0, 1e7, 0], np.arange(90) % 11
    X[:, 2] = np.where(ids == 4, X[:, 2], 0)
    y, weights = 1e3 * rng.normal(size=90), rng.uniform(1e3, 5e3, 90)
    parts = [
        ((y[rows], X[rows]), {"weights": weights[rows], "intercept": True}, ids[rows])
        for rows in np.split(np.arange(90), [2, 50])
    ]
    whole = sum(blocks.factor(*data, **options) for data, options, _ in parts)

    def meats(params):
        return [
            blocks.meat(fm.ols, params, *data, cluster=own if clustered else None, **options)
            for data, options, own in parts
        ]

    first = whole.fit()
    with pytest.warns(fm.CovarianceWarning) if clustered else nullcontext():
        got = whole.fit(sum(meats(first)))
    with pytest.warns(fm.CovarianceWarning) if clustered else nullcontext():
        wanted = fm.ols(
            y, X, intercept=True, weights=weights, vcov=fm.Cluster(ids) if clustered else "HC1"
        )
    np.testing.assert_allclose([got.se, got.pvalues], [wanted.se, wanted.pvalues], 1e-8)
    at_fit, at_params = (sum(meats(each)).matrix[:3, :3] for each in (first, first.params))
    np.testing.assert_allclose(at_fit, at_params, 1e-4)
    with pytest.raises(fm.InputError, match="same rows"):
        whole.fit(sum(meats(first)[1:]))
    with pytest.raises(fm.InputError, match="Pass the fit itself"):
        whole.fit(sum(meats(first.params)))


@pytest.mark.once
def test_summaries_print_what_they_hold(rng):
    y, X = rng.normal(size=8), rng.normal(size=(8, 1))
    assert repr(blocks.factor(y, X) + blocks.factor(y, X)) == "Factor of 16 rows: 'x0'"
    meat = blocks.meat(fm.ols, [0], y, X, cluster=np.arange(8) % 2)
    assert repr(meat) == "Meat of 8 rows in 2 clusters: 'x0'"
