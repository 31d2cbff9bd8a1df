"""The one-pass fit of a small problem, against the general method and exact arithmetic."""

import warnings

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import close

import fastml as fm


def problem(seed, rows, columns, correlation, level):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + correlation * rng.normal(size=(rows, 1)) + level
    X[:, 0] = 2
    return X @ rng.normal(size=columns) + rng.standard_t(4, rows), X


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    rows=st.sampled_from([12, 30, 255, 256]),
    columns=st.integers(1, 6),
    correlation=st.sampled_from([0, 3, 1e4]),
    level=st.sampled_from([0, 2, 1e6]),
    vcov=st.sampled_from(["classical", "HC0", "HC1", "HC2", "HC3"]),
    constant=st.sampled_from(["added", "first", "last", "none", "dummies"]),
)
def test_equal_to_the_general_method(seed, rows, columns, correlation, level, vcov, constant):
    y, X = problem(seed, rows, columns, correlation, level)
    odd = np.arange(rows) % 2
    X = {
        "added": X[:, 1:],
        "first": X,
        "last": X[:, ::-1],
        "none": np.c_[X[:, 1:], odd],
        "dummies": np.c_[X[:, 1:], odd, 1 - odd],
    }[constant]
    options = {"vcov": vcov, "intercept": constant == "added"}
    got, want = fm.ols(y, X, **options), fm.ols(y, X, freq=np.ones(rows), **options)
    close((got.params - want.params) / want.se, 0, atol=1e-9)
    close([*got.se, got.loglik, got.df_resid], [*want.se, want.loglik, want.df_resid], 1e-10)
    close([got.r2, got.r2_adj], [want.r2, want.r2_adj], atol=1e-12)
    close(got.f_test.statistic, want.f_test.statistic, 1e-9)
    close(got.leverage(X), want.leverage(X), 1e-10)
    close(*(fit.predict(X + 1, interval="confidence").upper for fit in (got, want)), 1e-10)


@pytest.mark.parametrize("correlation", [0, 2, 6])
def test_twelve_digits_at_least(correlation):
    y, X = problem(1, 40, 4, correlation, 0)
    with mpmath.workdps(40):
        exact = np.array(mpmath.qr_solve(mpmath.matrix(X), mpmath.matrix(y))[0], float).ravel()
    assert np.abs(fm.ols(y, X).params - exact).max() < 1e-12 * np.abs(exact).max()


def test_bad_values_are_still_named_or_dropped():
    y, X = problem(2, 40, 3, 0, 0)
    X[7, 2] = np.nan
    with pytest.raises(fm.InputError, match="row 7"):
        fm.ols(y, X)
    complete = fm.ols(np.delete(y, 7), np.delete(X, 7, 0))
    close(fm.ols(y, X, missing="drop").se, complete.se, 1e-12)
    X[:, 2] = np.arange(40) == 7
    with warnings.catch_warnings(action="ignore"):
        assert np.isnan(fm.ols(y, X, vcov="HC1").se).tolist() == [False, False, True]
