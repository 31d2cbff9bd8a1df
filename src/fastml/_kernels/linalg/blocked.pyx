"""Factors and inverses of row-major triangles, in blocks so that products do most of the work.

These are LAPACK's dpotrf, dtrtri and dtrsm. Its own change their last bits with the number of BLAS
threads, a setting of the whole process that a library cannot safely hold at one.
"""
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt

from ..tiles.isa cimport simd
from ..tiles.memory cimport clear

cdef enum:
    STRIP = 12  # the rows of a panel that are left to plain loops
    SLOW = 1500  # a matrix of this size takes long enough to need a check for Ctrl-C


cdef int add_product(double* out, const double* a, bint transposed, const double* b, Py_ssize_t ld,
                     int rows, int inner, int columns, double sign) except -1 nogil:
    """out += sign a b, or sign a'b if ``transposed``. All have ``ld`` between their rows."""
    cdef Py_ssize_t a_row = 1 if transposed else ld, a_column = ld if transposed else 1
    simd.add_large_product(out, a, a_row, a_column, b, ld, rows, inner, columns, sign)
    if ld >= SLOW and rows > STRIP:
        with gil:
            PyErr_CheckSignals()
    return 0


cdef inline int part_of(Py_ssize_t rows, Py_ssize_t m) noexcept nogil:
    """How many of these rows make the next smaller block; 1 where plain loops take over."""
    return 1 if m < WIDE or rows <= STRIP else STRIP if rows <= PANEL else PANEL


cdef int factor_rows(double* r, Py_ssize_t m, Py_ssize_t first, Py_ssize_t last) except -1 nogil:
    """Finish rows ``first`` to ``last``, from which the earlier ones have been eliminated."""
    cdef Py_ssize_t step = part_of(last - first, m), top, count, i, c
    cdef double* row
    cdef double x
    for top from first <= top < last by step:
        row, count = r + top * m, min(step, last - top)
        if step > 1:
            add_product(row + top, r + first * m + top, True, r + first * m + top, m, count,
                        top - first, m - top, -1)
            if not factor_rows(r, m, top, top + count):
                return False
            continue
        if m <= STRIP:  # rows this short are quicker entry by entry, in the same order
            for c in range(top, m):
                x = row[c]
                for i in range(first, top):
                    x -= r[i * m + top] * r[i * m + c]
                row[c] = x
        else:
            for i in range(first, top):
                x = r[i * m + top]
                for c in range(top, m):
                    row[c] -= x * r[i * m + c]
        if not row[top] > 0:
            return False
        x = 1 / sqrt(row[top])
        for c in range(top, m):
            row[c] *= x
    return True


cdef int factor_upper(double* a, Py_ssize_t m) except -1 nogil:
    """Replace A, given by its upper triangle, by R with R'R = A. False if there is none."""
    cdef int found = factor_rows(a, m, 0, m), i
    if m >= WIDE:
        for i in range(m):
            clear(a + i * m, i)
    return found


cdef int invert_rows(double* out, const double* r, Py_ssize_t m, Py_ssize_t first,
                     Py_ssize_t last) except -1 nogil:
    """Back substitution in rows ``first`` to ``last``, after the later rows' parts."""
    cdef Py_ssize_t step = part_of(last - first, m), top = last, end, later, c
    cdef double* row
    cdef double x
    while top > first:
        end, top = top, first + (top - first - 1) // step * step
        row = out + top * m
        if step > 1:
            for later from end <= later < last by PANEL:
                add_product(row + later, r + top * m + later, False, out + later * m + later, m,
                            end - top, min(<Py_ssize_t>PANEL, last - later), m - later, -1)
            invert_rows(out, r, m, top, end)
            continue
        for later in range(end, last):
            x = r[top * m + later]
            for c in range(later, m):
                row[c] -= x * out[later * m + c]
        x = 1 / r[top * m + top]
        for c in range(top, m):
            row[c] *= x
    return 0


cdef int invert_upper(double* out, const double* r, Py_ssize_t m) except -1 nogil:
    """For a triangle with no zero on its diagonal."""
    cdef Py_ssize_t i
    clear(out, m * m)
    for i in range(m):
        out[i * m + i] = 1
    return invert_rows(out, r, m, 0, m)


cdef int solve_columns(const double* columns, double* b, Py_ssize_t ld, int m,
                       int count) except -1 nogil:
    """Replace each of ``count`` rows b by R^-1 b, for an upper triangle stored column by column."""
    cdef int first = m, last, j, i, c
    cdef double* row
    cdef double x
    while first > 0:
        last, first = first, max(first - WIDE, 0)
        for i in reversed(range(first, last)):
            for j in range(count):
                row = b + j * ld
                x = row[i] = row[i] / columns[i * ld + i]
                for c in range(first, i):
                    row[c] -= x * columns[i * ld + c]
        add_product(b, b + first, False, columns + first * ld, ld, count, last - first, first, -1)
    return 0
