"""A symmetric matrix between two others: W'AW, WAW' and the diagonal of JAJ'.

W is an upper triangle. Large products are taken in panels, to skip its zeros. Matrices that have
low parts are multiplied in double-double arithmetic. All are square, with their size as ``ld``.
"""
import numpy as np

from ..tiles.isa cimport simd
from ..tiles.memory cimport clear, copy, doubles, scratch, zeros
from ..tiles.products cimport clear_matrix, moved, plain
from .blocked cimport PANEL, WIDE, add_product

cdef enum:
    SQUARE = 32  # the side of the parts in which a matrix is transposed, which stay in cache


cdef void mirror(double* matrix, Py_ssize_t m) noexcept nogil:
    """Copy the upper triangle to the lower."""
    cdef Py_ssize_t top, i, j
    for top from 0 <= top < m by SQUARE:
        for i in range(top + 1, m):
            for j in range(top, min(top + SQUARE, i)):
                matrix[i * m + j] = matrix[j * m + i]


cdef void transpose(double* out, const double* matrix, Py_ssize_t m) noexcept nogil:
    cdef Py_ssize_t top, i, j
    for top from 0 <= top < m by SQUARE:
        for i in range(m):
            for j in range(top, min(top + SQUARE, m)):
                out[i * m + j] = matrix[j * m + i]


cdef int multiply(fm_matrix out, fm_matrix a, bint transposed, fm_matrix b, int rows, int inner,
                  int columns) except -1 nogil:
    """out = a b, or a'b if ``transposed``."""
    cdef Py_ssize_t ld = out.ld, a_row = 1 if transposed else ld, a_column = ld + 1 - a_row, i
    if ld < WIDE and not out.low:
        simd.matmul(out.high, a.high, a_row, a_column, b.high, ld, rows, inner, columns)
        return 0
    for i in range(rows):
        clear_matrix(moved(out, i * ld), columns)
    if out.low:
        simd.exact_matmul(out, fm_matrix(a.high, a.low, a_row), a_column, b, rows, inner, columns)
    else:
        add_product(out.high, a.high, transposed, b.high, ld, rows, inner, columns, 1)
    return 0


cdef int to_working(double* out, fm_matrix matrix, const double* whitener,
                    fm_matrix work) except -1 nogil:
    """out = W'AW, and may be A itself.

    Only the upper triangle of AW is needed. Rounding it costs what whitening a tile would.
    """
    cdef Py_ssize_t m = work.ld, first, last
    cdef fm_matrix w = plain(whitener, m)
    for first from 0 <= first < m by PANEL:
        last = min(first + PANEL, m)
        multiply(moved(work, first), matrix, False, moved(w, first), last, last, last - first)
    for first from 0 <= first < m by PANEL:
        last = min(first + PANEL, m)
        multiply(plain(out + first * m + first, m), moved(w, first), True,
                 plain(work.high + first, m), last - first, last, m - first)
    mirror(out, m)
    return 0


cdef int from_working(fm_matrix out, const double* matrix, const double* whitener,
                      fm_matrix work) except -1 nogil:
    """out = WAW'. A is the identity if it is NULL."""
    cdef Py_ssize_t m = work.ld, first, count
    cdef fm_matrix w = plain(whitener, m)
    if matrix:
        for first from 0 <= first < m by PANEL:
            multiply(moved(out, first * m), moved(w, first * m + first), False,
                     plain(matrix + first * m, m), min(<Py_ssize_t>PANEL, m - first), m - first, m)
    else:
        work.low = NULL
    transpose(work.high, out.high if matrix else w.high, m)
    if work.low:
        transpose(work.low, out.low, m)
    for first from 0 <= first < m by PANEL:
        count = min(<Py_ssize_t>PANEL, m - first)
        multiply(moved(out, first * m + first), moved(w, first * m + first), False,
                 moved(work, first * m + first), count, m - first, m - first)
    mirror(out.high, m)
    if out.low:
        mirror(out.low, m)
    return 0


cdef bint is_diagonal(const double* matrix, Py_ssize_t m) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(m):
        for j in range(m):
            if i != j and matrix[i * m + j] != 0:
                return False
    return True


cdef Py_ssize_t leading_zeros(const double* rows, Py_ssize_t count, Py_ssize_t q) noexcept nogil:
    """How many columns, short of all, are zero in each of the rows."""
    cdef Py_ssize_t found = q - 1, i, j
    for i in range(count):
        for j in range(found):
            if rows[i * q + j] != 0:
                found = j
                break
    return found


cdef int row_forms(double* out, double* work, const double* rows, const double* matrix,
                   Py_ssize_t p, Py_ssize_t q) except -1 nogil:
    """out_i = r_i'A r_i for p rows of length q. ``work`` has room for as many."""
    cdef bint diagonal = q >= WIDE and is_diagonal(matrix, q)
    cdef Py_ssize_t first, count, skip, i, j
    cdef const double* row
    cdef double total
    for first from 0 <= first < p by PANEL:
        count = min(<Py_ssize_t>PANEL, p - first)
        skip = leading_zeros(rows + first * q, count, q) if first else 0
        if not diagonal:
            multiply(plain(work + skip, q), plain(rows + first * q + skip, q), False,
                     plain(matrix + skip * q + skip, q), count, q - skip, q - skip)
        for i in range(count):
            row, total = rows + (first + i) * q, 0
            for j in range(skip, q):
                total += row[j] * (row[j] * matrix[j * q + j] if diagonal else work[i * q + j])
            out[first + i] = total
    return 0


def between(outer, middle):
    """Per problem, B A B' for a symmetric A, with bits that no thread count changes."""
    cdef Py_ssize_t problems = len(outer), p = outer.shape[1], q = outer.shape[2], b, i
    cdef Py_ssize_t m = max(p, q)
    cdef list owner = []
    result = zeros((problems, p, p))
    cdef double* out = doubles(result)
    cdef const double* bread = doubles(outer)
    cdef const double* meat = doubles(middle)
    cdef double* left = scratch(owner, 3 * m * m)
    cdef double* right = left + m * m
    cdef double* work = right + m * m
    with nogil:
        for b in range(problems):
            clear(left, 2 * m * m)
            for i in range(p):
                copy(left + i * m, bread + (b * p + i) * q, q)
            for i in range(q):
                copy(right + i * m, meat + (b * q + i) * q, q)
            multiply(plain(work, m), plain(left, m), False, plain(right, m), m, m, m)
            transpose(right, work, m)
            multiply(plain(work, m), plain(left, m), False, plain(right, m), p, m, p)
            for i in range(p):
                copy(out + (b * p + i) * p, work + i * m, p)
            mirror(out + b * p * p, p)
    return result


def matrix_product(a, b):
    """a @ b for two matrices, with bits that no thread count changes."""
    a, b = np.asarray(a, float), np.ascontiguousarray(b, float)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != len(b):
        raise ValueError(f"cannot multiply the shapes {a.shape} and {b.shape}")
    cdef bint transposed = a.flags.f_contiguous and not a.flags.c_contiguous
    stored = a.T if transposed else np.ascontiguousarray(a)
    cdef Py_ssize_t rows = len(a), inner = len(b), columns = b.shape[1]
    cdef Py_ssize_t a_row = 1 if transposed else inner, a_column = rows if transposed else 1
    result = zeros((rows, columns))
    cdef double* out = doubles(result)
    cdef const double* left = doubles(stored)
    cdef const double* right = doubles(b)
    with nogil:
        simd.add_large_product(out, left, a_row, a_column, right, columns, rows, inner, columns, 1)
    return result
