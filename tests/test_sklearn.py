import numpy as np
import pytest
from samples import close, same_fit
from sklearn import linear_model
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastml as fm
from fastml.sklearn import LinearRegression, LogisticRegression, PoissonRegressor

pytestmark = pytest.mark.once
# Expected failures: these checks have more columns than rows.
WIDE = {
    "check_sample_weight_equivalence_on_dense_data",
    "check_classifiers_one_label_sample_weights",
}


class Overlapping(LogisticRegression):
    """Adds each row with the other class at a slight weight, so that no data is separable."""

    def fit(self, X, y, sample_weight=None):
        try:
            return super().fit(X, y, sample_weight)
        except fm.SeparationError:
            weights = np.ones(len(y)) if sample_weight is None else sample_weight
            other = np.where(np.equal(y, self.classes_[0]), *self.classes_[::-1])
            both = np.r_[y, other.astype(self.classes_.dtype)]
            return super().fit(np.vstack([X, X]), both, np.r_[weights, 1e-3 * weights])


def failures(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    errors = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    return {name: error.__cause__ or error for name, error in errors.items()}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [LinearRegression, PoissonRegressor, Overlapping])
def test_check_estimator(kind):
    failed = failures(kind())
    assert failed.keys() <= WIDE
    assert all("more rows than columns" in str(error) for error in failed.values())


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
            linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12),
            "kidsge6",
        ),
        (
            LogisticRegression(),
            linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12),
            "works",
        ),
    ],
)
def test_in_a_pipeline(mroz, ours, theirs, response):
    X, y = mroz[["educ", "age"]], mroz.assign(works=np.where(mroz.inlf, "yes", "no"))[response]
    ours, theirs = (
        make_pipeline(StandardScaler(), clone(each)).set_output(transform="pandas").fit(X, y)
        for each in (ours, theirs)
    )
    close(ours[-1].coef_, theirs[-1].coef_, 1e-6)
    close(ours[-1].intercept_, theirs[-1].intercept_, 1e-6)
    close(ours.score(X, y), theirs.score(X, y), 1e-6)
    assert ours[-1].result_.names == ("Intercept", "educ", "age")


def test_weights_and_clusters(wages):
    model = LinearRegression().fit(wages[["educ"]], wages.lwage, wages.exper, wages.tenure)
    same_fit(
        model.result_, fm.ols("lwage ~ educ", wages, weights="exper", vcov=fm.Cluster("tenure"))
    )
