"""Cholesky QR: the triangle R of a matrix Z, from its Gram matrix Z'Z = R'R.

A Gram matrix has the shape (problems, parts, m, m). A second part holds the low halves of
double-double numbers.
"""
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_EPSILON
from libc.math cimport fma, sqrt
from libc.stdint cimport uint8_t

from ..tiles.isa cimport fm_matrix, simd
from ..tiles.memory cimport clear, copy, doubles, scratch, zeros
from ..tiles.products cimport clear_matrix, moved
from .blocked cimport invert_upper
from .cholesky cimport decompose

# What a triangle from plain arithmetic must be good to.
cdef double ACCURACY = 1e-11

# A pivot below this share of its column's norm is zero. The rule for the rank is far above it.
cdef double NOISE = 4 * DBL_EPSILON

# Rows that are updated together, so that the earlier ones are read once for them all.
cdef enum:
    PANEL = 32


cdef double inflation(const double* inverse, const double* gram, Py_ssize_t m) noexcept nogil:
    """The sum of the columns' variance inflation factors. It bounds how much the relative errors
    in a Gram matrix grow in its inverse."""
    cdef double total = 0, squares
    cdef Py_ssize_t i, j
    for i in range(m):
        squares = 0
        for j in range(i, m):
            squares += inverse[i * m + j] * inverse[i * m + j]
        total += squares * gram[i * m + i]
    return total


def triangle_if_accurate(gram):
    """The triangles, or None unless each is well conditioned, apart from its columns of zeros."""
    cdef Py_ssize_t problems = len(gram), m = gram.shape[2], j
    cdef list owner = []
    result = zeros((problems, m, m))
    cdef double* r = doubles(result)
    cdef const double* given = doubles(gram)
    cdef double* inverse = scratch(owner, m * m + m)
    cdef uint8_t* filled = <uint8_t*>(inverse + m * m)
    cdef bint accurate = True
    with nogil:
        for _ in range(problems):
            for j in range(m):
                filled[j] = given[j * m + j] != 0
            accurate = decompose(r, given, filled, m, 0) > 0
            if accurate:
                invert_upper(inverse, r, m)
                accurate = DBL_EPSILON * inflation(inverse, given, m) <= ACCURACY
            if not accurate:
                break
            for j in range(m):
                r[j * m + j] *= filled[j]
            r, given = r + m * m, given + m * m
    return result if accurate else None


cdef void eliminate(fm_matrix a, Py_ssize_t j, double norm_squared, fm_matrix work) noexcept nogil:
    """With row j of U final, put its multipliers -U_jc / U_jj below the diagonal."""
    cdef Py_ssize_t m = a.ld, rest = m - j - 1, c
    cdef fm_matrix row = moved(a, j * m + j)
    cdef double high = 0, low = 0
    if row.high[0] <= NOISE * NOISE * norm_squared:  # NaN goes on, for the caller to find
        clear_matrix(row, m - j)
    else:
        high = -1 / row.high[0]  # and one Newton step
        low = high * (fma(high, row.high[0], 1) + high * row.low[0])
    clear_matrix(work, rest)
    simd.exact_matmul(work, fm_matrix(&high, &low, 1), 1, moved(row, 1), 1, 1, rest)
    for c in range(rest):
        row.high[(c + 1) * m], row.low[(c + 1) * m] = work.high[c], work.low[c]


cdef void factor_panel(fm_matrix a, Py_ssize_t first, const double* gram,
                       fm_matrix work) noexcept nogil:
    """Gaussian elimination on a panel of rows, after those before it."""
    cdef Py_ssize_t m = a.ld, count = min(<Py_ssize_t>PANEL, m - first), j
    simd.exact_matmul(moved(a, first * m + first), moved(a, first * m), 1, moved(a, first), count,
                      first, m - first)
    for j in range(first, first + count):
        simd.exact_matmul(moved(a, j * m + j), moved(a, j * m + first), 1, moved(a, first * m + j),
                          1, j - first, m - j)
        eliminate(a, j, gram[j * m + j], work)


def extended_triangle(gram):
    """The triangles, in double-double arithmetic.

    The error is eps^2 times the squared condition number, which is no more than Householder's for
    any columns that the rank rule keeps. A column that depends on earlier ones gets a row of zeros.
    """
    cdef Py_ssize_t problems = len(gram), m = gram.shape[2], first, j, c
    cdef list owner = []
    result = zeros((problems, m, m))
    cdef double* r = doubles(result)
    cdef const double* given = doubles(gram)
    cdef double* low = scratch(owner, m * m + 2 * m)
    cdef fm_matrix work = fm_matrix(low + m * m, low + m * m + m, m)
    cdef double root
    for _ in range(problems):
        copy(r, given, m * m)
        copy(low, given + m * m, m * m)
        for first from 0 <= first < m by PANEL:
            with nogil:
                factor_panel(fm_matrix(r, low, m), first, given, work)
            PyErr_CheckSignals()
        for j in range(m):
            root = sqrt(r[j * m + j])
            clear(r + j * m, j)
            if root != 0:
                for c in range(j, m):
                    r[j * m + c] /= root
        r, given = r + m * m, given + 2 * m * m
    return result


def merge_grams(first, second):
    """Their sum, which overwrites the first because both may be very large."""
    if first.shape[1] == 1:
        first += second
        return first
    cdef Py_ssize_t size = first.shape[2] * first.shape[3], end = first.size, start, i
    cdef double* a = doubles(first)
    cdef const double* b = doubles(second)
    cdef double total, part
    with nogil:
        start = 0
        while start < end:
            for i in range(start, start + size):
                total = a[i] + b[i]
                part = total - a[i]
                a[i + size] += b[i + size] + ((a[i] - (total - part)) + (b[i] - part))
                a[i] = total
            start += 2 * size
    return first
