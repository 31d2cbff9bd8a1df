import numpy as np
import pandas as pd
import pytest
from samples import LIBRARIES, close, design, outcome, same_fit, take

import fastml as fm

MODELS = pytest.mark.parametrize("model", ["ols", "poisson", "weibull right"])


@MODELS
@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (-np.inf, "infinite")])
def test_bad_values_are_located(rng, model, value, word):
    X = design(rng, 100_000)
    estimator, y, options = outcome(rng, model, X)
    X[[300, 99_999], 2] = value
    with pytest.raises(fm.InputError, match=f"Column 2.*{word}.*rows 300, 99999"):
        estimator(y, X, **options)
    y[7] = value
    with pytest.raises(fm.InputError, match=f"response.*{word}.*row 7"):
        estimator(y, X[:, :2], **options)


@MODELS
def test_one_mask_covers_everything(rng, model):
    X, w, ids = design(rng, 600), rng.uniform(1, 2, 600), 1.0 * rng.integers(30, size=600)
    estimator, y, options = outcome(rng, model, X)
    options |= {"weights": w, "offset": w / 9}
    rows = np.r_[4:256, 513:600]
    want = estimator(y[rows], X[rows], vcov=fm.Cluster(ids[rows]), **take(options, rows))
    X[256:513, 1] = y[0] = w[1] = ids[2] = options["offset"][3] = np.nan
    got = estimator(y, X, vcov=fm.Cluster(ids), missing="drop", **options)
    same_fit(got, want)
    assert got.n_dropped == 261


def test_masked_entries_are_missing(rng):
    X, y = design(rng, 40), rng.normal(size=40)
    masked = np.ma.masked_greater(X, 1.5), np.ma.masked_less(y, -1.5)
    keep = (X <= 1.5).all(1) & (y >= -1.5)
    same_fit(fm.ols(masked[1], masked[0], missing="drop"), fm.ols(y[keep], X[keep]))
    with pytest.raises(fm.InputError, match="missing"):
        fm.ols(y, masked[0])


@pytest.mark.parametrize(
    ("y", "X", "message"),
    [
        ([1, 2, 3], [[1], [2], [3 + 1j]], "complex.*row 2, column 0"),
        ([1, 2, 3], ["1", "2", "3"], "text"),
        ([1, 2, 3], [[1], [2, 3], [4]], "ragged"),
        ([1, 2, 3], [1, 2], "shape"),
        (np.ones((3, 2)), [1, 2, 3], "shape"),
        ([1, 2, 3], np.ones((3, 1, 1)), "shape"),
        ([1, 2, 3], None, "no columns"),
        ([1, 2, 3], [0, 0, 0], "zero"),
        ([1, 2, 3], np.arange(3).astype("M8[D]"), "dates"),
        (np.broadcast_to(1.0, 10**9), np.broadcast_to(1.0, (10**9, 10**5)), "limit is 5,000"),
    ],
    ids=range(10),
)
def test_unusable_arrays(y, X, message):
    with pytest.raises(fm.InputError, match=message):
        fm.ols(y, X)


def test_nothing_left_after_dropping():
    with pytest.raises(fm.InputError, match="all 3 have missing"):
        fm.ols([np.nan] * 3, [1, 2, 3], missing="drop")


@pytest.mark.parametrize("library", LIBRARIES)
def test_frames_as_matrices_keep_their_names(wages, library):
    def frame(*names):
        return LIBRARIES[library]({name: wages[name].to_numpy() for name in names})

    fit = fm.ols(frame("wage")["wage"], frame("educ", "exper"), intercept=True)
    same_fit(fit, fm.ols("wage ~ educ + exper", wages))
    assert fit.names == ("Intercept", "educ", "exper")
    close(fit.predict(frame("exper", "wage", "educ")), fit.predict(wages[["educ", "exper"]].values))


def test_indexes_in_another_order_are_never_paired(wages):
    back = wages[::-1]
    for call in [
        lambda: fm.ols(back.wage, wages[["educ"]]),
        lambda: fm.ols("wage ~ educ", wages, weights=back.wage),
        lambda: fm.logit("female ~ educ", wages, vcov=fm.Cluster(back.tenure)),
        lambda: fm.ols(wages.wage, wages.educ, absorb=back.tenure),
        lambda: fm.ols(wages.wage, wages.educ, absorb=back[["tenure", "numdep"]]),
        lambda: fm.fit_by(fm.ols, "wage ~ educ", wages, by=back.female),
        lambda: fm.ols(wages.wage, wages.educ).residuals(back.wage, wages.educ),
    ]:
        with pytest.raises(fm.InputError, match="indexes"):
            call()
    assert fm.ols(pd.Series(back.wage), back[["educ"]]).nobs == 526
