"""The blocked k by k algebra, at sizes on both sides of each block's edge."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml._kernels.linalg.cholesky import invert
from fastml._kernels.linalg.congruence import between, matrix_product
from fastml._kernels.linalg.gram import extended_triangle, triangle_if_accurate

SIZES = [1, 13, 47, 48, 97, 205]


@pytest.mark.parametrize("size", SIZES)
def test_against_lapack(rng, size):
    Z = rng.standard_normal((3 * size, size))
    gram, used = Z.T @ Z, np.arange(size) % 11 != 5
    factor = np.linalg.cholesky(gram).T.copy()
    assert_allclose(triangle_if_accurate(gram[None, None])[0], factor, atol=1e-12)
    assert_allclose(extended_triangle(np.stack([gram, 0 * gram])[None])[0], factor, atol=1e-12)
    inverse = np.zeros_like(gram)
    inverse[np.ix_(used, used)] = np.linalg.inv(gram[np.ix_(used, used)])
    assert_allclose(invert(gram[None], used[None])[0][0], inverse, atol=1e-14)
    assert_allclose(between(factor[None], gram[None])[0], factor @ gram @ factor.T, atol=1e-8)
    assert_allclose(matrix_product(Z.T, Z), gram, atol=1e-11)
    assert_allclose(matrix_product(Z, factor), Z @ factor, atol=1e-11)


def test_a_collinear_gram_matrix_is_not_trusted(rng):
    Z = rng.standard_normal((200, 60))
    Z[:, 50] = Z[:, 3] + 1e-3 * Z[:, 50]
    assert triangle_if_accurate((Z.T @ Z)[None, None]) is None
