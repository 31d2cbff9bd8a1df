"""One battery for every family and kind of censoring, against mpmath."""

from functools import cache

import numpy as np
import pytest
import truth
from samples import DISTS, LIKELIHOODS, close, design, outcome, same_fit, take

import fastml as fm

every_model = pytest.mark.parametrize("model", LIKELIHOODS)


@cache
def fitted(model):
    """Data with an offset, a point close to its maximum, and the true derivatives there."""
    rng = np.random.default_rng(1)
    X = design(rng, 60)
    estimator, y, options = outcome(rng, model, X)
    options["offset"] = rng.normal(0, 0.2, 60)
    params = estimator(y, X, **options).params
    return estimator, y, X, options, params, truth.derivatives(model, params, y, X, options)


def agrees(model, params, y, X, options, weights=None, tolerance=1e-10):
    estimator = fm.duration if " " in model else getattr(fm, model)
    got = fm.evaluate(estimator, params, y, X, weights=weights, **options)
    parts = truth.derivatives(model, np.array(params, float), y, X, options)
    for ours, rows in zip((got.loglik, got.score, got.hessian), parts, strict=True):
        want = np.tensordot(np.ones(len(y)) if weights is None else weights, rows, 1)
        close(ours, want, tolerance, tolerance * 1e-3 * np.abs(want).max())


@every_model
def test_weighted_derivatives_away_from_the_maximum(rng, model):
    _, y, X, options, params, _ = fitted(model)
    rows = slice(20)
    agrees(model, params + 0.3, y[rows], X[rows], take(options, rows), rng.uniform(0.1, 3, 20))


@every_model
def test_maximum_and_every_covariance(model):
    estimator, y, X, options, _, (values, scores, hessians) = fitted(model)
    fit, bread = estimator(y, X, **options), np.linalg.inv(-hessians.sum(0))
    close(bread @ scores.sum(0) / fit.se, 0, atol=1e-9)
    close(fit.loglik, values.sum(), 1e-13)
    close(fit.vcov, bread, 1e-7, 1e-11)
    close(estimator(y, X, vcov="opg", **options).vcov, np.linalg.inv(scores.T @ scores), 1e-7)
    ids = np.arange(60) % 12, np.arange(60) // 2
    for vcov in "HC0", "HC1", fm.HAC(3), fm.Cluster(ids[0]), fm.Cluster(*ids):
        want = bread @ truth.meat(scores, vcov) @ bread
        want *= 60 / (60 - len(bread)) if vcov == "HC1" else 1
        close(estimator(y, X, vcov=vcov, **options).vcov, want, 1e-7, 1e-11)


@every_model
def test_frequencies_repeat_rows_and_weights_scale_scores(rng, model):
    estimator, y, X, options, *_ = fitted(model)
    freq, ids = rng.integers(4, size=60), np.arange(60) % 9
    rows = np.repeat(np.arange(60), freq)
    for vcov in "classical", "opg", "HC1", None:
        got = estimator(y, X, freq=freq, vcov=vcov or fm.Cluster(ids), **options)
        repeated = {"vcov": vcov or fm.Cluster(ids[rows]), **take(options, rows)}
        same_fit(got, estimator(y[rows], X[rows], **repeated), 1e-7)
    weighted = estimator(y, X, weights=freq * 1e-7, vcov=fm.Cluster(ids), **options)
    close([weighted.params, weighted.se], [got.params, got.se], 1e-7)


@pytest.mark.parametrize("model", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("index", [-300, -40, -6, 6, 40])
def test_binary_tails(model, index):
    agrees(model, [index], np.array([1.0 * (index < 0)] * 2 + [1.0]), np.ones((3, 1)), {})


@pytest.mark.parametrize("dist", DISTS[1:])
@pytest.mark.parametrize("z", [-70, -9, 0, 5, 70])
@pytest.mark.parametrize("width", [0, 1e-12, 1e-6, 0.01, 0.03, 2, np.inf])
def test_intervals_narrow_or_deep_in_a_tail(dist, z, width):
    z = min(z, 6) if dist == "weibull" else z
    y = np.array([np.exp(z / 2), 1.3])
    options = {"dist": dist, "upper": y * [1 + width, 1]}
    agrees(f"{dist} mixed", [0, np.log(0.5)], y, np.ones((2, 1)), options, tolerance=1e-8)


@pytest.mark.parametrize(
    ("model", "params", "y"),
    [
        ("poisson", [np.log(1e9)], [1e9 + 3e4, 1e9 - 1e4]),
        ("poisson", [-30], [0, 2.5]),
        ("negbin", [np.log(1e9), -15], [1e9 + 3e5, 1e9 - 1e6]),
        ("negbin", [1, -14], [0, 3, 9]),
        ("negbin", [12, 4], [0, 1, 1e7]),
        ("gamma", [0, 18], [1.0001, 0.9998]),
        ("gamma", [3, -5], [1e-80, 500]),
    ],
)
def test_extreme_counts_and_dispersions(model, params, y):
    agrees(model, params, np.array(y, float), np.ones((len(y), 1)), {}, tolerance=1e-8)
