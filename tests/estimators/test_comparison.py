import numpy as np
import pytest
import statsmodels.formula.api as smf
from samples import close
from scipy import stats

import fastml as fm

SMALL, LARGE = "inlf ~ educ", "inlf ~ educ + age + exper"


def test_lr_and_f_against_statsmodels(mroz):
    a, b = (smf.logit(formula, mroz).fit(disp=0).llf for formula in (SMALL, LARGE))
    test = fm.lr_test(fm.logit(SMALL, mroz), fm.logit(LARGE, mroz))
    close([test.statistic, test.df, test.pvalue], [2 * (b - a), 2, stats.chi2.sf(2 * (b - a), 2)])
    test = fm.f_test(fm.ols(SMALL, mroz), fm.ols(LARGE, mroz))
    want = smf.ols(LARGE, mroz).fit().compare_f_test(smf.ols(SMALL, mroz).fit())
    close([test.statistic, test.pvalue, test.df[0]], want)


def test_score_test(mroz):
    small, model = fm.logit(SMALL, mroz), smf.logit(LARGE, mroz)
    at = np.r_[small.params, 0, 0]
    want = model.score(at) @ np.linalg.solve(-model.hessian(at), model.score(at))
    close(fm.score_test(small, LARGE, mroz).statistic, want)
    y, X = model.endog, model.exog
    close(fm.score_test(fm.logit(y, X[:, :2]), y, X).statistic, want)
    custom = fm.mle(lambda b: model.loglikeobs(np.r_[b, 0, 0]), [0, 0])
    close(fm.score_test(custom, model.loglikeobs, np.r_[custom.params, 0, 0]).statistic, want, 1e-6)


def test_score_test_carries_the_censoring_along(recid, mroz):
    for estimator, data, formula, options in [
        (fm.duration, recid, "durat ~ priors", {"event": "returned"}),
        (fm.tobit, mroz, "hours ~ exper", {"left": 0}),
    ]:
        small = estimator(formula, data, **options)
        at = np.insert(small.params, 2, 0)
        found = fm.evaluate(estimator, at, formula + " + educ", data, **options)
        want = found.score @ np.linalg.solve(-found.hessian, found.score)
        close(fm.score_test(small, formula + " + educ", data).statistic, want)


def test_overdispersion_is_tested_on_the_boundary(wages):
    test = fm.lr_test(fm.poisson("numdep ~ educ", wages), fm.negbin("numdep ~ educ", wages))
    close(test.pvalue, stats.chi2.sf(test.statistic, 1) / 2)


def test_fits_that_are_not_comparable(mroz):
    large, holes = fm.logit(LARGE, mroz), mroz.assign(educ=mroz.educ.where(mroz.index != 0))
    other_hole = fm.logit(LARGE, mroz.assign(age=mroz.age.where(mroz.index != 1)))
    for small, other, message in [
        (fm.logit(SMALL, mroz[1:]), large, "different rows"),
        (fm.logit("city ~ educ", mroz), large, "different rows or responses"),
        (fm.logit(SMALL, holes), other_hole, "different rows"),
        (fm.probit(SMALL, mroz), large, "special case"),
        (large, fm.logit(SMALL, mroz), "comes first"),
    ]:
        with pytest.raises(fm.InputError, match=message):
            fm.lr_test(small, other)


def test_models_that_may_not_be_nested(mroz):
    large = fm.poisson("kidsge6 ~ np.log(age) + bs(educ, df=4) + exper", mroz)
    fm.lr_test(fm.poisson("kidsge6 ~ educ", mroz, exposure="age"), large)
    fm.f_test(fm.ols("hours ~ educ | city", mroz), fm.ols("hours ~ educ * C(city)", mroz))
    for test, small, other, name in [
        (fm.lr_test, fm.poisson("kidsge6 ~ city", mroz), large, "'city'"),
        (fm.lr_test, fm.poisson("kidsge6 ~ educ", mroz, exposure="husage"), large, "exposure"),
        (fm.lr_test, fm.logit(SMALL, mroz), fm.logit(LARGE, mroz, offset="city"), "offset"),
        (fm.f_test, fm.ols("inlf ~ city", mroz), fm.ols(LARGE, mroz), "'city'"),
    ]:
        with pytest.warns(fm.FastmlWarning, match=f"nested.*{name}"):
            test(small, other)


def test_score_test_of_a_second_equation(mroz):
    formula = "hours ~ exper"
    plain = fm.tobit(formula, mroz, left=0)
    found = fm.evaluate(fm.tobit, [*plain.params, 0], formula, mroz, left=0, scale="city")
    want = found.score @ np.linalg.solve(-found.hessian, found.score)
    close(fm.score_test(plain, formula, mroz, scale="city").statistic, want)
    with pytest.raises(fm.InputError, match="pass the larger model's scale="):
        fm.score_test(fm.tobit(formula, mroz, left=0, scale="city"), formula + " + educ", mroz)
