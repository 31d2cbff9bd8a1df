"""The Wald statistic d'(G V G')^-1 d of each problem in a batch, where G = R J.

The rows of G are made orthonormal first, with V in units of its own standard deviations, so that
the test loses no more digits than the covariance has.
"""
from libc.math cimport NAN, fabs, sqrt

from ..tiles.memory cimport clear, doubles, scratch, zeros


cdef inline double dot(const double* a, const double* b, int n) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(n):
        total += a[i] * b[i]
    return total


cdef inline void add_multiple(double* out, const double* a, double factor, int n) noexcept nogil:
    cdef int i
    for i in range(n):
        out[i] += factor * a[i]


cdef void find_spread(double* spread, const double* covariance, int q, int common) noexcept nogil:
    """Each parameter's standard deviation. The first few share their units, and the largest."""
    cdef double largest = 0
    cdef int j
    for j in range(common):
        largest = max(largest, fabs(covariance[j * q + j]))
    largest = sqrt(largest)
    for j in range(q):
        spread[j] = largest if j < common else sqrt(fabs(covariance[j * q + j]))
        spread[j] = spread[j] if spread[j] > 0 else 1


cdef void orthonormalize(double* rows, double* gap, int r, int q) noexcept nogil:
    """Modified Gram-Schmidt, with the same operations on the gaps."""
    cdef double size, part
    cdef int a, c, j
    for a in range(r):
        size = 0
        for j in range(q):
            size = max(size, fabs(rows[a * q + j]))
        size = 1 / size  # so that no square overflows
        for j in range(q):
            rows[a * q + j] *= size
        gap[a] *= size
        for c in range(a):
            part = dot(rows + a * q, rows + c * q, q)
            add_multiple(rows + a * q, rows + c * q, -part, q)
            gap[a] -= part * gap[c]
        size = 1 / sqrt(dot(rows + a * q, rows + a * q, q))
        for j in range(q):
            rows[a * q + j] *= size
        gap[a] *= size


cdef double quadratic_form(double* lower, double* gap, int r, double singular) noexcept nogil:
    """gap' A^-1 gap by Cholesky's method, from the lower triangle of A. NaN if A is singular."""
    cdef double pivot
    cdef int a, c
    for a in range(r):
        for c in range(a):
            lower[a * r + c] -= dot(lower + a * r, lower + c * r, c)
            lower[a * r + c] /= lower[c * r + c]
        pivot = lower[a * r + a] - dot(lower + a * r, lower + a * r, a)
        if not pivot >= singular:
            return NAN
        lower[a * r + a] = sqrt(pivot)
        gap[a] = (gap[a] - dot(lower + a * r, gap, a)) / lower[a * r + a]
    return dot(gap, gap, r)


def wald_statistics(restrictions, gaps, jacobians, covariances, int common, double singular):
    """``jacobians`` and ``covariances`` have a matrix for each problem, or one for them all."""
    cdef Py_ssize_t problems = len(gaps), b
    cdef int r = len(restrictions), p = jacobians.shape[1], q = jacobians.shape[2], a, c, j
    cdef Py_ssize_t each = len(jacobians) > 1
    cdef list owner = []
    cdef const double* weight = doubles(restrictions)
    cdef const double* given = doubles(gaps)
    cdef const double* first_jacobian = doubles(jacobians)
    cdef const double* first_covariance = doubles(covariances)
    cdef const double* covariance
    cdef double* rows = scratch(owner, r * q)
    cdef double* lower = scratch(owner, r * r)
    cdef double* gap = scratch(owner, r)
    cdef double* spread = scratch(owner, q)
    cdef double* product = scratch(owner, q)
    result = zeros((problems,))
    cdef double* out = doubles(result)
    with nogil:
        for b in range(problems):
            covariance = first_covariance + each * b * q * q
            find_spread(spread, covariance, q, common)
            clear(rows, r * q)
            for a in range(r):
                gap[a] = given[b * r + a]
                for j in range(p):
                    if weight[a * p + j] != 0:
                        add_multiple(rows + a * q, first_jacobian + (each * b * p + j) * q,
                                     weight[a * p + j], q)
                for j in range(q):
                    rows[a * q + j] *= spread[j]
            orthonormalize(rows, gap, r, q)
            for j in range(q):
                spread[j] = 1 / spread[j]
            for a in range(r):
                for j in range(q):
                    rows[a * q + j] *= spread[j]
                for j in range(q):
                    product[j] = dot(covariance + j * q, rows + a * q, q)
                for c in range(a + 1):
                    lower[a * r + c] = dot(product, rows + c * q, q)
            out[b] = quadratic_form(lower, gap, r, singular)
    return result
