import numpy as np
import pytest
from samples import DISTS, close, design, outcome, same_fit
from scipy import stats

import fastml as fm

T = np.array([1.0, 2.5, 0.4, 7.0, 3.2, 0.9, 4.4])


def test_the_four_schemes_have_closed_forms():
    events = np.array([1, 1, 0, 1, 0, 1, 1])
    for fit, count, exposure in [
        (fm.exponential(T), 7, T.sum()),
        (fm.exponential(T, censor_at=3), 4, np.minimum(T, 3).sum()),
        (fm.exponential(T, event=events), 5, T.sum()),
        (fm.exponential(T, entry=0.3), 7, (T - 0.3).sum()),
    ]:
        rate = count / exposure
        close([fit.params[0], fit.se[0]], [rate, rate / count**0.5])
        close(fit.loglik, count * np.log(rate) - count)
        close([fit.mean().estimate, fit.variance().estimate], [1 / rate, 1 / rate**2])
    fit = fm.exponential(T <= 3, observed_at=3)
    close([fit.params[0], fit.se[0]], [-np.log(3 / 7) / 3, np.sqrt(4 / 3 / 7) / 3])


def test_the_rate_is_the_parameter_everywhere():
    at = fm.evaluate(fm.exponential, [0.5], T)
    close(
        [at.loglik, *at.score, *at.hessian[0]], [7 * np.log(0.5) - T.sum() / 2, 14 - T.sum(), -28]
    )
    fit = fm.exponential(T, start=3.0)
    close(fit.wald("rate = 1").statistic, ((fit.params[0] - 1) / fit.se[0]) ** 2)
    close(fit.hazard([0, 5]).estimate, [fit.params[0]] * 2)


def law(dist, params, x):
    scale, sigma = np.exp(x @ np.asarray(params)[:3]), np.exp(params[3] if len(params) > 3 else 0)
    if dist == "lognormal":
        return stats.lognorm(sigma, scale=scale)
    return (stats.fisk if dist == "loglogistic" else stats.weibull_min)(1 / sigma, scale=scale)


@pytest.mark.parametrize("dist", DISTS)
def test_curves_and_moments_against_scipy(rng, dist):
    X, t = design(rng, 300), np.array([0.3, 1, 4])
    _, y, options = outcome(rng, f"{dist} right", X)
    fit, x = fm.duration(y**0.6, X, **options), X[0]
    for got, formula in [
        (fit.survival(t, x), lambda d: d.sf(t)),
        (fit.hazard(t, x), lambda d: d.pdf(t) / d.sf(t)),
        (fit.quantile([0.1, 0.5], x), lambda d: d.ppf([0.1, 0.5])),
        (fit.mean(x), lambda d: d.mean()),
        (fit.variance(x), lambda d: d.var()),
    ]:
        want = fit.delta(lambda b, formula=formula: formula(law(dist, b, x)))
        close([got.estimate, got.se], [want.estimate, want.se], 1e-6)
        assert np.all((got.lower > 0) & (got.lower < got.estimate) & (got.estimate < got.upper))
    assert fit.survival(t, X[:2]).estimate.shape == (2, 3)
    close(fit.survival([0, np.inf], x).conf_int(), [[1, 1], [0, 0]])
    close(fit.predict(X[:2], interval="confidence").conf_int(), fit.mean(X[:2]).conf_int())


def test_ratios(recid):
    fit = fm.duration("durat ~ priors + age", recid, event="returned")
    close(fit.time_ratios().conf_int(), np.exp(fit.conf_int()[1:3]))
    log = fit.delta(lambda b: -b[1:3] / np.exp(b["log_scale"]))
    close(fit.hazard_ratios().conf_int(), np.exp(log.conf_int()))
    with pytest.raises(fm.InputError, match="proportional"):
        fm.duration("durat ~ age", recid, dist="lognormal").hazard_ratios()


def test_a_heavy_tail_has_no_mean(rng):
    fit = fm.duration(np.exp(2 * rng.logistic(size=99)), intercept=True, dist="loglogistic")
    assert fit.mean().estimate == fit.variance().estimate == np.inf


@pytest.mark.parametrize("dist", DISTS)
def test_rows_without_information_and_open_bounds(dist):
    options = {"intercept": True, "dist": dist}
    want = fm.duration(T, event=T < 4, **options)
    got = fm.duration(np.r_[0, T], event=np.r_[0, T < 4], **options)
    close([got.params, got.se], [want.params, want.se])
    for nothing in np.nan, np.inf, None:
        same_fit(fm.duration(T, upper=np.where(T < 4, T, nothing), **options), want)


@pytest.mark.parametrize(
    ("t", "options", "message"),
    [
        ([1, 0, 2, 0], {}, "event at time 0 in rows 1, 3"),
        ([1, -1, 2, 3], {}, "negative in row 1"),
        ([1, 1, 2, 3], {"entry": [0, 0, 2.5, 0]}, "entry.*row 2"),
        ([1, 1, 2, 3], {"upper": [1, 2, 3, 2]}, "upper.*row 3"),
        ([1, 1, 2, 3], {"event": [1, 2, 1, 1]}, "event must be 0 or 1"),
        ([1, 1, 2, 3], {"observed_at": 2}, "0 or 1"),
        ([1, 0, 1, 0], {"observed_at": 2, "event": [1] * 4}, "cannot go together"),
        ([1, 1, 2, 3], {"dist": "weibul"}, "Did you mean 'weibull'"),
    ],
)
def test_bad_spells(t, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.duration(t, intercept=True, **options)


@pytest.mark.once
@pytest.mark.parametrize("dist", DISTS)
def test_no_frailty_points_to_the_simpler_model(rng, dist):
    X = design(rng, 400)
    with pytest.raises(fm.ConvergenceError, match="Leave out frailty="):
        fm.duration(np.exp(X[:, 1]) * rng.uniform(0, 1, 400), X, dist=dist, frailty="gamma")


@pytest.mark.once
def test_the_test_of_a_frailty_is_on_its_boundary(recid):
    plain, frail = (
        fm.duration("durat ~ priors", recid, event="returned", frailty=frailty)
        for frailty in (None, "gamma")
    )
    close(fm.lr_test(plain, frail).pvalue, stats.chi2.sf(2 * (frail.loglik - plain.loglik), 1) / 2)
    log = frail.delta(lambda b: -b["priors"] / np.exp(b["log_scale"]))
    close(frail.hazard_ratios().conf_int()[0], np.exp(log.conf_int()))


@pytest.mark.once
def test_a_scale_that_collapses_is_named(rng):
    X = np.c_[design(rng, 80), np.arange(80) == 0]
    with pytest.raises(fm.ConvergenceError, match="log_scale:"):
        fm.duration(rng.exponential(size=80), X, scale=X[:, [0, 3]])
    with pytest.raises(fm.InputError, match="fixed at 1"):
        fm.duration(T, intercept=True, dist="exponential", scale=T)
