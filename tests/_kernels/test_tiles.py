"""Packing from any layout, and sizes at the edges of tiles, vectors and blocks."""

import numpy as np
import pytest
import truth
from samples import close, design, outcome, same_fit

import fastml as fm
from fastml.data.block import TILE, block_edges


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    buffer = np.zeros(X.nbytes + 1, np.uint8)[1:].view(float).reshape(X.shape)
    buffer[:] = X
    return buffer


FORMS = {
    "fortran": np.asfortranarray,
    "strided rows": lambda X: np.repeat(X, 2, 0)[::2],
    "strided columns": lambda X: np.repeat(X, 3, -1)[..., ::3],
    "reversed": lambda X: np.flip(np.flip(X).copy()),
    "read-only": read_only,
    "unaligned": unaligned,
    "lists": np.ndarray.tolist,
    "objects": lambda X: X.astype(object),
    **{
        kind: lambda X, kind=kind: X.astype(kind)
        for kind in ["f2", "f4", "g", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", ">f8", ">i4"]
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_gives_the_same_bits(rng, form):
    X, y = 1.0 * rng.integers(100, size=(600, 11)), 1.0 * rng.integers(100, size=600)
    got, want = fm.ols(FORMS[form](y), FORMS[form](X), vcov="HC3"), fm.ols(y, X, vcov="HC3")
    assert np.array_equal([got.params, got.se], [want.params, want.se])


def test_bools_columns_and_vectors(rng):
    x, y = rng.random((2, 50)) < 0.5
    same_fit(fm.ols(y[:, None], x, intercept=True), fm.ols(1.0 * y, np.c_[np.ones(50), x]))


@pytest.mark.parametrize("n", [7, 8, 9, TILE - 1, TILE, TILE + 1, 2 * TILE + 1])
@pytest.mark.parametrize("order", "CF")
def test_rows_at_tile_edges(rng, n, order):
    X = np.asarray(design(rng, n), order=order)
    y = outcome(rng, "ols", X)[1]
    for vcov in "classical", "HC3", fm.HAC(3), fm.Cluster(np.arange(n) % 5):
        fit, (beta, covariance) = fm.ols(y, X, vcov=vcov), truth.least_squares(y, X, vcov)
        close(fit.params, beta)
        close(fit.vcov, covariance)
        close(fit.predict(X), X @ beta)


@pytest.mark.parametrize("k", [*range(1, 19), 23, 24, 25, 70])
def test_columns_at_vector_edges(rng, k):
    X = design(rng, 400, k)
    y = outcome(rng, "ols", X)[1]
    for vcov in "HC2", fm.HAC(2), fm.Cluster(np.arange(400) % 90):
        close(fm.ols(y, X, vcov=vcov).vcov, truth.least_squares(y, X, vcov)[1], 1e-9, 1e-15)
    close(fm.tobit(y, X).params[:-1], np.linalg.lstsq(X, y)[0], 1e-9, 1e-12)


@pytest.mark.parametrize("excess", [-1, 0, 1])
def test_rows_at_a_block_edge(rng, excess):
    limit = next(n for n in range(40_000, 70_000) if len(block_edges(n + 1, 5)) > 2)
    X = design(rng, limit + excess)
    y = outcome(rng, "ols", X)[1]
    close(fm.ols(y, X, vcov="HC1").vcov, truth.least_squares(y, X, "HC1")[1])


@pytest.mark.parametrize("n", [0, 1, 3])
@pytest.mark.parametrize("model", ["ols", "logit", "weibull right"])
def test_too_few_rows_again_and_again(rng, n, model):
    X = design(rng, n)
    estimator, y, options = outcome(rng, model, X)
    for _ in range(20):
        with pytest.raises(fm.InputError, match="rows"):
            estimator(y, X, **options)
