import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from samples import close, same_fit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import fastml as fm

pytestmark = pytest.mark.once
ORDER = ["none", "part", "full"]


@pytest.fixture(scope="module")
def careers(mroz):
    work = np.select([mroz.hours == 0, mroz.hours < 1500], ORDER[:2], "full")
    return mroz.assign(work=work, ranked=pd.Categorical(work, ORDER, ordered=True))


def test_multinomial_against_statsmodels(careers):
    got = fm.mlogit("ranked ~ educ + age", careers)
    X = sm.add_constant(careers[["educ", "age"]].to_numpy())
    want = sm.MNLogit(careers.ranked.cat.codes.to_numpy(), X).fit(disp=0)
    assert got.names[2:4] == ("part:age", "full:Intercept")
    assert got.levels == tuple(ORDER)
    close([got.params, got.se], [want.params.T.ravel(), want.bse.T.ravel()], 1e-7)
    close([got.loglik, got.aic, got.pseudo_r2], [want.llf, want.aic, want.prsquared], 1e-6)
    close(got.predict(careers), want.predict(), 1e-8)
    close(got.residuals(careers), np.eye(3)[careers.ranked.cat.codes] - want.predict(), 1e-7)
    ours, theirs = got.margins(careers), want.get_margeff()
    close(np.sort(np.ravel(ours.estimate)), np.sort(theirs.margeff.ravel()), 1e-7)
    close(np.sort(np.ravel(ours.se)), np.sort(theirs.margeff_se.ravel()), 1e-5)


def test_the_base_changes_only_the_parameters(careers):
    first, second = (fm.mlogit("work ~ educ", careers, base=base) for base in (None, "none"))
    close(second["full:educ"].estimate, -first["none:educ"].estimate)
    close(first.predict(careers), second.predict(careers))
    close(first.margins(careers).se, second.margins(careers).se)
    assert not second.predict(careers, kind="index")[:, 1].any()


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_ordered_against_statsmodels(careers, link):
    got = getattr(fm, f"o{link}")("ranked ~ educ + age", careers)
    model = OrderedModel(careers.ranked, careers[["educ", "age"]], distr=link)
    params = np.r_[got.params[:3], np.log(got["cut2"].estimate - got["cut1"].estimate)]
    close(got.loglik, model.loglike(params))
    close(model.score_obs_(params).sum(0), 0, atol=1e-6)
    close(got.predict(careers), model.predict(params))
    close(got.predict(careers, kind="index"), careers[["educ", "age"]] @ got.params[:2])


def test_two_levels_are_a_binary_model(mroz):
    want = fm.logit("inlf ~ educ", mroz)
    same_fit(fm.mlogit("inlf ~ educ", mroz), want)
    close(fm.ologit("inlf ~ educ", mroz).params, want.params[::-1] * [1, -1])


@pytest.mark.parametrize("estimator", [fm.mlogit, fm.ologit, fm.oprobit])
def test_no_maximum(careers, estimator):
    marked = careers.assign(mark=1.0 * ((careers.work == "full") & (careers.age > 50)))
    with pytest.raises(fm.SeparationError, match="mark"):
        estimator("ranked ~ educ + mark", marked)
    with pytest.raises(fm.SeparationError, match="hours"):
        estimator("ranked ~ hours", careers)
    group = (careers.work != "part") & (careers.age > 45)
    batch = fm.fit_by(estimator, "ranked ~ educ", careers.assign(g=group), by="g")
    assert batch.ok.tolist() == [True, False]
    with pytest.raises(fm.SeparationError, match="level 'part'"):
        batch[1]


@pytest.mark.parametrize("estimator", [fm.mlogit, fm.ologit])
def test_an_outlier_that_is_fitted_with_certainty_is_no_separation(rng, estimator):
    x = rng.normal(size=300)
    y = np.searchsorted([-1, 1], x + rng.logistic(size=300))
    got = estimator(np.r_[y, 2], np.r_[x, 1e9], intercept=True)
    close(got.params, estimator(y, x, intercept=True).params, 1e-7)


@pytest.mark.parametrize(
    ("estimator", "formula", "options", "message"),
    [
        (fm.mlogit, "work ~ educ", {"base": "non"}, "Did you mean 'none'"),
        (fm.mlogit, "work ~ educ", {"offset": "age"}, "no offset"),
        (fm.mlogit, "hours ~ educ", {}, "128"),
        (fm.mlogit, "I(0 * age) ~ educ", {}, "has 1"),
        (fm.ologit, "work ~ educ", {}, "order"),
        (fm.ologit, "ranked ~ 0 + educ", {}, "intercept"),
        (fm.ologit, "ranked ~ educ", {"start": [0, 1, 0]}, "greater"),
        (fm.logit, "kidsge6 ~ educ", {"trials": 3}, "more than trials"),
        (fm.logit, "I(inlf / 2) ~ educ", {"trials": 4}, "whole numbers"),
        (fm.logit, "kidsge6 ~ educ", {}, "trials="),
        (fm.logit, "I(inlf / 2) ~ educ", {"vcov": "classical"}, "true likelihood"),
    ],
)
def test_bad_input(careers, estimator, formula, options, message):
    with pytest.raises(fm.InputError, match=message):
        estimator(formula, careers, **options)


def test_trials_are_repeated_rows(mroz):
    cells = mroz.groupby(["educ", "city"]).inlf.agg(["sum", "size"]).reset_index()
    cells.loc[len(cells)] = [30, 1, 0, 0]
    got = fm.probit("sum ~ educ + city", cells, trials="size")
    want = fm.probit("inlf ~ educ + city", mroz)
    close([got.params, got.se], [want.params, want.se])
    close(got.overall_test.statistic, want.overall_test.statistic)
    close(got.residuals(cells), cells["sum"] - cells["size"] * want.predict(cells), 1e-8)
