import numpy as np
import pytest
import statsmodels.api as sm
import truth
from samples import close, design, outcome, same_fit

import fastml as fm

N = 700
IDS = np.random.default_rng(5).integers([[40], [25], [30]], size=(3, N))
KINDS = ["classical", "HC0", "HC1", "HC2", "HC3", fm.HAC(0), fm.HAC(4), fm.HAC(300)]
KINDS += [fm.Cluster(*IDS[:ways]) for ways in (1, 2, 3)]


@pytest.fixture
def data(rng):
    X = design(rng, N, 4) + [0, 3, 0, -2]
    return outcome(rng, "ols", X)[1], X


@pytest.mark.parametrize("vcov", KINDS)
@pytest.mark.parametrize("columns", [slice(None), slice(1, None)])
def test_weighted_covariances(rng, data, vcov, columns):
    y, X, w = data[0], data[1][:, columns], rng.uniform(0.2, 5, N)
    fit, (beta, covariance) = fm.ols(y, X, weights=w, vcov=vcov), truth.least_squares(y, X, vcov, w)
    close(fit.params, beta)
    close(fit.vcov, covariance)


@pytest.mark.parametrize(
    ("vcov", "kind", "options"),
    [
        ("HC3", "HC3", {}),
        (fm.HAC(5), "HAC", {"maxlags": 5}),
        (fm.Cluster(IDS[0]), "cluster", {"groups": IDS[0]}),
    ],
)
def test_against_statsmodels(data, vcov, kind, options):
    got = fm.ols(*data, vcov=vcov)
    want = sm.OLS(*data).fit(cov_type=kind, cov_kwds=options, use_t=True)
    close(got.conf_int(), want.conf_int())
    close([got.f_test.statistic, got.f_test.pvalue], [want.fvalue, want.f_pvalue])


@pytest.mark.parametrize("vcov", ["classical", "HC0", "HC1", "HC2", "HC3", 1, 2])
def test_frequencies_repeat_rows(rng, data, vcov):
    (y, X), freq, w = data, rng.integers(4, size=N), rng.uniform(0.2, 5, N)

    def fit(rows, **options):
        kind = vcov if isinstance(vcov, str) else fm.Cluster(*IDS[:vcov, rows])
        return fm.ols(y[rows], X[rows], weights=w[rows], vcov=kind, **options)

    same_fit(fit(slice(None), freq=freq), fit(np.repeat(np.arange(N), freq)))


@pytest.mark.parametrize(
    "recode",
    [
        lambda ids: np.char.add("firm ", ids.astype(str)),
        lambda ids: [f"é{i}" for i in ids],
        lambda ids: np.array([f"é{i}" for i in ids]),
        lambda ids: np.repeat(ids.astype("S7"), 2)[::2],
        lambda ids: -ids,
        lambda ids: np.frombuffer(b"-" + ids.tobytes(), ids.dtype, offset=1),
        lambda ids: 2**62 + ids,
        lambda ids: ids * 2**57,
        lambda ids: np.uint64(2**63) + ids.astype(np.uint64),
        lambda ids: ids / 7,
        lambda ids: ids.astype("M8[D]"),
    ],
)
def test_cluster_ids_of_any_kind(data, recode):
    same_fit(fm.ols(*data, vcov=fm.Cluster(recode(IDS[0]))), fm.ols(*data, vcov=fm.Cluster(IDS[0])))


def test_text_ids_whose_hashes_collide(data, monkeypatch):
    monkeypatch.setattr("fastml.data.ids.hash_rows", lambda text: np.zeros(len(text), np.int64))
    text, numbers = fm.Cluster(IDS[0].astype(str)), fm.Cluster(IDS[0])
    same_fit(fm.ols(*data, vcov=text), fm.ols(*data, vcov=numbers))


def test_nearly_as_many_clusters_as_rows(rng):
    X, ids = design(rng, 150_000), rng.permutation(150_000) // 2
    y = outcome(rng, "ols", X)[1]
    fit = fm.ols(y, X, vcov=fm.Cluster(ids))
    sums = (X * fit.residuals(y, X)[:, None])[np.argsort(ids)].reshape(-1, 2, 3).sum(1)
    bread = np.linalg.inv(X.T @ X)
    close(fit.vcov, bread @ sums.T @ sums @ bread * 75_000 / 74_999 * 149_999 / 149_997)


def test_hac_across_blocks(rng):
    X = design(rng, 150_000)
    y = outcome(rng, "ols", X)[1]
    close(
        fm.ols(y, X, vcov=fm.HAC(7)).vcov,
        sm.OLS(y, X).fit("pinv", "HAC", {"maxlags": 7}).cov_params(),
    )


def test_a_dropped_row_stays_a_gap_in_time(data):
    y, X = data
    holes = np.arange(N) % 5 == 2
    fit = fm.ols(np.where(holes, np.nan, y), X, vcov=fm.HAC(3), missing="drop")
    close(fit.vcov, truth.least_squares(y, X, fm.HAC(3), 1.0 * ~holes)[1])


@pytest.mark.parametrize("vcov", ["HC2", "HC3"])
@pytest.mark.parametrize("row", [0, 300, N - 1])
def test_leverage_one(data, vcov, row):
    y, X = data
    with pytest.warns(fm.CovarianceWarning, match=f"row {row}.*'x4'"):
        fit = fm.ols(y, np.c_[X, np.arange(N) == row], vcov=vcov)
    close(fit.se, [*fm.ols(np.delete(y, row), np.delete(X, row, 0), vcov=vcov).se, np.nan])


def test_more_restrictions_than_clusters(data):
    fit = fm.ols(*data, vcov=fm.Cluster(IDS[0] % 3))
    assert np.isnan(fit.f_test.statistic)
    assert fit.wald("x1 = 0, x2 = 0").df == (2, 2)
    with pytest.raises(fm.InputError, match="singular"):
        fit.wald(np.eye(4)[1:])


def test_negative_two_way_variance():
    first, second = np.arange(16) // 4, np.arange(16) % 4
    with pytest.warns(fm.CovarianceWarning, match="negative"):
        fit = fm.normal((-1.0) ** (first + second), vcov=fm.Cluster(first, second))
    assert np.isnan(fit.se[0])


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (fm.ols, {"vcov": fm.Cluster(np.zeros(N))}, "two clusters"),
        (fm.logit, {"vcov": fm.Cluster(np.zeros(N))}, "two clusters"),
        (fm.ols, {"vcov": fm.HAC(1), "freq": np.ones(N)}, "freq"),
        (fm.ols, {"vcov": fm.HAC(N)}, "lags"),
        (fm.ols, {"vcov": "hc1"}, "Did you mean 'HC1'"),
        (fm.ols, {"vcov": "opg"}, "opg"),
        (fm.logit, {"vcov": "classical", "weights": np.ones(N)}, "true likelihood"),
    ],
)
def test_refusals(data, estimator, options, message):
    with pytest.raises(fm.InputError, match=message):
        estimator(data[0] > 0, data[1], **options)
