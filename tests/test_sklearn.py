import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import close, same_fit
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastml as fm
from fastml.sklearn import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    TweedieRegressor,
)

pytestmark = pytest.mark.once
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
# Expected failures: these checks have more columns than rows.
WIDE = {
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
    "check_classifiers_one_label_sample_weights",
}


class Overlapping(LogisticRegression):
    """Adds each row with every class at a slight weight, so that no data is separable."""

    def _solve(self, y, X, *, weights, **options):
        classes = np.unique(y)
        stack = sparse.vstack if sparse.issparse(X) else np.vstack
        weights = np.ones(len(y)) if weights is None else weights
        return super()._solve(
            np.concatenate([y, classes.repeat(len(y))]),
            stack([X] * (len(classes) + 1)),
            weights=np.concatenate([weights, *[1e-3 * weights] * len(classes)]),
            **options,
        )


def failures(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    errors = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    return {name: error.__cause__ or error for name, error in errors.items()}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind", [LinearRegression, PoissonRegressor, GammaRegressor, TweedieRegressor, Overlapping]
)
def test_check_estimator(kind):
    failed = failures(kind())
    for name, error in failed.items():
        too_wide = name in WIDE and "more rows than columns" in str(error)
        assert too_wide or (kind is GammaRegressor and "fit the outcomes exactly" in str(error))


@pytest.mark.filterwarnings("ignore")
def test_the_classifier_fails_other_checks_only_where_their_data_is_separable():
    for name, error in failures(LogisticRegression()).items():
        assert name in WIDE or isinstance(error, fm.SeparationError)


@pytest.mark.parametrize(
    ("ours", "theirs", "response"),
    [
        (LinearRegression(), linear_model.LinearRegression(), "hours"),
        (
            PoissonRegressor(),
            linear_model.PoissonRegressor(alpha=0, **EXACT),
            "kidsge6",
        ),
        (
            LogisticRegression(),
            linear_model.LogisticRegression(C=np.inf, **EXACT),
            "works",
        ),
        (LogisticRegression(), linear_model.LogisticRegression(C=np.inf, **EXACT), "children"),
        (GammaRegressor(), linear_model.GammaRegressor(alpha=0, **EXACT), "faminc"),
        (TweedieRegressor(), linear_model.TweedieRegressor(power=1.5, alpha=0, **EXACT), "hours"),
    ],
)
def test_in_a_pipeline(mroz, ours, theirs, response):
    data = mroz.assign(works=np.where(mroz.inlf, "yes", "no"), children=5 * mroz.kidsge6.clip(0, 2))
    X, y = data[["educ", "age"]], data[response]
    ours, theirs = (
        make_pipeline(StandardScaler(), clone(each)).set_output(transform="pandas").fit(X, y)
        for each in (ours, theirs)
    )
    close(ours[-1].coef_, theirs[-1].coef_, 1e-6)
    close(ours[-1].intercept_, theirs[-1].intercept_, 1e-6)
    close(ours.score(X, y), theirs.score(X, y), 1e-6)
    assert any(name.endswith("educ") for name in ours[-1].result_.names)


def test_weights_and_clusters(wages):
    model = LinearRegression().fit(wages[["educ"]], wages.lwage, wages.exper, wages.tenure)
    same_fit(
        model.result_, fm.ols("lwage ~ educ", wages, weights="exper", vcov=fm.Cluster("tenure"))
    )


@pytest.fixture
def claims(rng):
    data = pd.DataFrame({"g": rng.choice(list("abcd"), 300), "years": rng.uniform(0.5, 2, 300)})
    return data.assign(count=rng.poisson(data.years))


@pytest.mark.filterwarnings("ignore::fastml.FastmlWarning")
@pytest.mark.parametrize("drop", [None, "first"])
@pytest.mark.parametrize("empty", ["a", "c"])
def test_sparse_dummies_with_a_level_whose_counts_are_all_zero(claims, drop, empty):
    X, y = claims[["g"]], claims["count"] * (claims.g != empty)
    model = make_pipeline(OneHotEncoder(drop=drop), PoissonRegressor())
    means = y.groupby(claims.g).transform("mean")
    half_an_event = 0.5 * y[y > 0].mean() / (claims.g == empty).sum()
    close(model.fit(X, y).predict(X), means.mask(claims.g == empty, half_an_event), 1e-7)
    assert np.isfinite(cross_val_score(model, X, y, error_score="raise")).all()


@pytest.mark.filterwarnings("ignore::fastml.FastmlWarning")
def test_predictions_follow_the_coefficients_for_a_level_that_was_not_fitted(claims):
    X = pd.get_dummies(claims.g, dtype=float)
    seen = claims.g != "d"
    model = LogisticRegression().fit(X[seen], claims["count"][seen] < 3)
    assert model.coef_[0, 3] == 0
    close(model.decision_function(X), X @ model.coef_[0] + model.intercept_)
    assert model.predict(X).all()


@pytest.mark.filterwarnings("ignore::fastml.FastmlWarning")
@pytest.mark.parametrize("classes", [2, 3])
def test_a_level_that_has_only_one_class_is_predicted_as_that_class(claims, classes):
    X, y = claims[["g"]], (claims["count"] % classes).mask(claims.g == "c", classes - 1)
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X, y)
    shares = pd.crosstab(claims.g, y, normalize="index").loc[claims.g]
    others = (claims.g != "c").to_numpy()
    np.testing.assert_allclose(model.predict_proba(X)[others], shares[others], atol=1e-5)
    assert (model.predict_proba(X)[~others, -1] > 0.99).all()
    with pytest.raises(fm.SeparationError):
        model.set_params(logisticregression__separation="raise").fit(X, y)


def test_exposure_is_routed_through_cross_validation(claims):
    X, y = pd.get_dummies(claims.g, drop_first=True), claims["count"]
    model = PoissonRegressor().fit(X, y, exposure=claims.years)
    fit = fm.poisson("count ~ g", claims, exposure="years")
    close(model.predict(X, exposure=claims.years), fit.predict(claims))
    with pytest.raises(fm.InputError, match="set_score_request"):
        model.score(X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(exposure=True).set_score_request(exposure=True)
        assert cross_val_score(model, X, y, params={"exposure": claims.years}).mean() > 0


@pytest.mark.once
def test_the_options_of_penalised_estimators_are_explained():
    with pytest.raises(fm.InputError, match=r"LogisticRegression has no option 'C'.*no penalty"):
        LogisticRegression(C=1)
    with pytest.raises(fm.InputError, match="sample_weight="):
        LogisticRegression(class_weight="balanced")
