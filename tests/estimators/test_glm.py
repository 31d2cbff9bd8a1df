import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from samples import close, design, outcome
from scipy import stats

import fastml as fm

FORMULA = "inlf ~ educ + exper + age"


@pytest.mark.parametrize("name", ["logit", "probit", "poisson"])
def test_against_statsmodels(mroz, name):
    got, want = getattr(fm, name)(FORMULA, mroz), getattr(smf, name)(FORMULA, mroz).fit(disp=0)
    close([got.params, got.se, got.pvalues], [want.params, want.bse, want.pvalues], 1e-7)
    close([got.loglik, got.aic, got.bic], [want.llf, want.aic, want.bic])
    close(got.residuals(mroz), mroz.inlf - want.predict(), 1e-7)
    ours, theirs = got.predict(mroz, interval="confidence"), want.get_prediction()
    close(ours.conf_int(), theirs.conf_int(), 1e-7)
    close(ours.se, theirs.se, 1e-7)
    ours, theirs = got.margins(mroz), want.get_margeff()
    close([ours.estimate, ours.se], [theirs.margeff, theirs.margeff_se], 1e-6)


def test_negative_binomial_against_statsmodels(rng):
    X = design(rng, 300)
    y = outcome(rng, "negbin", X)[1]
    got, want = fm.negbin(y, X), sm.NegativeBinomial(y, X).fit(method="newton", disp=0)
    alpha = got.delta(lambda b: np.r_[b[:3], np.exp(b["log_alpha"])])
    close([alpha.estimate, alpha.se], [want.params, want.bse], 1e-6)


def test_tobit_without_limits_is_least_squares(wages):
    got, want = fm.tobit("wage ~ educ + exper", wages), fm.ols("wage ~ educ + exper", wages)
    close(got.params[:-1], want.params)
    close(np.exp(2 * got.params[-1]), want.rss / 526)
    close(got.se[:-1], want.se * np.sqrt(523 / 526))
    close([got.loglik, got.aic], [want.loglik, want.aic])


def test_tobit_in_any_units(mroz):
    want = fm.tobit("hours ~ educ", mroz, left=0)
    got = fm.tobit(1e-60 * (mroz.hours + 1e6), mroz.educ, left=1e-60 * 1e6, intercept=True)
    close(got["educ"].tvalue, want["educ"].tvalue)


def test_the_observed_mean_of_a_tobit(mroz):
    fit = fm.tobit("hours ~ educ", mroz, left=0, right=2000)
    law = stats.norm(fit.predict({"educ": 12})[0], np.exp(fit.params[-1]))
    close(
        fit.predict({"educ": 12}, kind="observed"), law.expect(lb=0, ub=2000) + 2000 * law.sf(2000)
    )


def test_pseudo_likelihoods_are_robust_and_claim_no_more(wages):
    for fit in fm.poisson("wage ~ educ", wages), fm.logit("female ~ educ", wages, weights="wage"):
        assert fit.vcov_type == "HC0"
        assert "Pseudo" in str(fit)
        with pytest.raises(fm.InputError, match="true likelihood"):
            _ = fit.aic
        with pytest.raises(fm.InputError, match="true likelihood"):
            fm.score_test(fit, "wage ~ educ + exper", wages)
    want = smf.glm("wage ~ educ", wages, family=sm.families.Poisson()).fit(
        cov_type="HC0", tol=1e-14
    )
    close(fm.poisson("wage ~ educ", wages).se, want.bse, 1e-7)


@pytest.mark.parametrize(
    ("estimator", "y", "options", "message"),
    [
        (fm.logit, [1, 2, 1, 2], {}, "0 and 1.*rows 1, 3.*subtract 1"),
        (fm.probit, [0, 1, -0.5, 1], {}, "row 2"),
        (fm.poisson, [0, -1, 2, 3], {}, "negative in row 1"),
        (fm.negbin, [0, 1.5, 2, 9], {}, "whole.*poisson"),
        (fm.gamma, [1, 2, 0, 3], {}, "positive.*row 2"),
        (fm.tobit, [1, 2, 0, 3], {"left": 2, "right": 1}, "other limit"),
        (fm.logit, [0, 1, 1, 1], {"start": [0, 0]}, "one value for each"),
        (fm.logit, [0, 1, 1, 1], {"tol": 0}, "tol"),
    ],
)
def test_bad_input(estimator, y, options, message):
    with pytest.raises(fm.InputError, match=message):
        estimator(y, intercept=True, **options)
