import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from samples import close

import fastml as fm

pytestmark = pytest.mark.once
F = sm.families
MODELS = {
    "logit": (fm.logit, "inlf", {}, F.Binomial()),
    "shares": (fm.probit, "share", {}, F.Binomial(F.links.Probit())),
    "trials": (fm.cloglog, "kidsge6", {"trials": "n"}, F.Binomial(F.links.CLogLog())),
    "poisson": (fm.poisson, "kidsge6", {}, F.Poisson()),
    "large counts": (fm.poisson, "hours", {}, F.Poisson()),
    "gamma": (fm.gamma, "faminc", {}, F.Gamma(F.links.Log())),
    "tweedie": (fm.tweedie, "hours", {"power": 1.6}, F.Tweedie(F.links.Log(), 1.6)),
    "negbin": (fm.negbin, "exper", {}, None),
}


@pytest.fixture(scope="module")
def data(mroz):
    share, n = np.minimum(mroz.hours / 2000, 1), mroz.kidsge6 + mroz.kidslt6 + 1
    return mroz.assign(share=share, n=n, o=mroz.unem / 20, w=mroz.motheduc % 3 + 1)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("rows", [{}, {"offset": "o", "freq": "w"}, {"weights": "w"}])
def test_against_statsmodels(data, name, rows):
    estimator, y, options, family = MODELS[name]
    fit = estimator(f"{y} ~ educ + age", data, **options, **rows)
    family = family or F.NegativeBinomial(alpha=np.exp(fit.params[-1]))
    response = np.c_[data[y], data.n - data[y]] if name == "trials" else data[y].to_numpy()
    keys = {"offset": "offset", "freq": "freq_weights", "weights": "freq_weights"}
    given = {keys[role]: data[column].to_numpy() for role, column in rows.items()}
    X = sm.add_constant(data[["educ", "age"]].to_numpy())
    want = sm.GLM(response, X, family, **given).fit(tol=1e-12)
    got, root = fit.goodness_of_fit(data), np.sqrt(data.w) if "weights" in rows else 1
    close([got.deviance, got.pearson_chi2], [want.deviance, want.pearson_chi2], 1e-6)
    close(fit.residuals(data, kind="pearson"), want.resid_pearson * root, 1e-5, 1e-5)
    close(fit.residuals(data, kind="deviance"), want.resid_deviance * root, 1e-5, 1e-5)
    null = estimator(f"{y} ~ 1", data, **options, **rows)
    close([got.null_loglik, got.null_deviance], [null.loglik, want.null_deviance], 1e-4)
    close(got.null_loglik, null.loglik)
    figures = "deviance", "null_deviance", "null_loglik", "pseudo_r2"
    kept = figures[: 1 if "offset" in rows and isinstance(family, F.Binomial) else 4]
    kept = () if name == "negbin" else kept
    close([getattr(fit, key) for key in kept], [getattr(got, key) for key in kept])
    plain = fit.vcov_type == "classical"
    test = fm.lr_test(null, fit) if plain else fit.wald("educ = 0, age = 0")
    close([got.overall_test.statistic, got.overall_test.df], [test.statistic, 2])


@pytest.mark.parametrize("estimator", [fm.mlogit, fm.ologit])
def test_choices(data, estimator):
    fit, null = (estimator(f"w ~ {terms}", data) for terms in ("educ", "1"))
    got = fit.goodness_of_fit(data)
    close([fit.null_loglik, got.null_loglik, -got.null_deviance / 2], null.loglik)
    close([got.deviance, (fit.residuals(data, kind="deviance") ** 2).sum()], -2 * fit.loglik)
    close(fit.overall_test.pvalue, fm.lr_test(null, fit).pvalue)
    assert null.overall_test is None


def test_incomplete_rows_and_other_rows(data):
    fit = fm.negbin("exper ~ lwage", data)
    close(fit.goodness_of_fit(data).null_loglik, fm.negbin("exper ~ 1", data.dropna()).loglik)
    with pytest.raises(fm.InputError, match="not the rows"):
        fit.goodness_of_fit(data[:100])
    with pytest.raises(fm.InputError, match="goodness_of_fit"):
        _ = fit.deviance


def test_ratios_and_summary(data):
    fit = fm.logit("inlf ~ educ + age", data)
    close(fit.odds_ratios(level=0.9).conf_int(), np.exp(fit.conf_int(level=0.9)[1:]))
    assert f"{fit.pseudo_r2:.4f}" in str(fit)
    with pytest.raises(fm.InputError, match="Use odds_ratios"):
        fit.rate_ratios()
    with pytest.raises(fm.InputError, match="Use margins"):
        fm.probit("inlf ~ educ", data).odds_ratios()


def test_rows_without_trials_leave_the_dispersion_alone(rng):
    x, trials, freq = rng.normal(size=200), rng.integers(4, size=200), rng.integers(3, size=200)
    data = pd.DataFrame({"x": x, "n": trials, "f": freq, "y": rng.binomial(trials, 0.4)})
    got, want = (
        fm.logit("y ~ x", rows, trials="n", freq="f").goodness_of_fit(rows)
        for rows in (data, data[trials > 0])
    )
    close([got.df_resid, got.dispersion], [want.df_resid, want.dispersion])
