"""Passes whose result is a value per row, or a sum weighted by one."""
import numpy as np

from libc.math cimport NAN
from libc.stdint cimport uint64_t

from ..tiles.cursor cimport Cursor, Tile
from ..tiles.isa cimport LD, TILE, padded, simd
from ..tiles.memory cimport clear, copy, doubles, scratch, zeros
from ..tiles.records cimport faults_in, new_faults
from ..tiles.rows cimport ABSENT, Rows
from .scores cimport Scores


cdef object fault_of(Cursor cursor):
    fault = new_faults(1)
    faults_in(fault)[0] = cursor.tile.fault
    return fault


cdef void put(double* out, const double* values, const Tile* t) noexcept nogil:
    cdef int i
    copy(out, values, t.n)
    for i in range(t.n if t.live < t.n else 0):
        if t.weight[i] == 0:
            out[i] = NAN


def project(Rows rows, Py_ssize_t low, Py_ssize_t high, basis, coefs, whitener, forms, out):
    """Fill in rows low to high of ``out``, with NaN where a row takes no part.

    Its first rows are Z c for each c in ``coefs``. The others are u' (F u) for each upper
    triangle F in ``forms``, with u = W'z. Returns the first fault.
    """
    cdef int k = rows.width - 1, vectors = len(coefs), matrices = len(forms), c
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef const double* coef = doubles(coefs)
    cdef const double* upper = doubles(whitener)
    cdef const double* form = doubles(forms)
    cdef double* first = doubles(out)
    cdef double* other = scratch(cursor.owner, k * LD if matrices else 0)
    cdef double[TILE] values
    cdef Py_ssize_t length = out.shape[1]
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            for c in range(vectors):
                simd.combine(values, t.z, k, t.span, coef + c * k)
                put(first + c * length + t.window.first, values, t)
            if matrices:
                simd.whiten(t.z, k, t.span, upper, k)
            for c in range(matrices):
                copy(other, t.z, k * LD)
                simd.whiten(other, k, t.span, form + c * k * k, k)
                simd.row_dots(values, t.z, other, k, t.span)
                put(first + (vectors + c) * length + t.window.first, values, t)
    return fault_of(cursor)


def column_sums(Rows rows, Py_ssize_t low, Py_ssize_t high, basis, values):
    """Z'v for each row v of ``values``, over the rows that take part, in the order walked."""
    cdef int m = rows.width, ld = padded(m), count = len(values), c, i
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef const double* given = doubles(values)
    cdef Py_ssize_t length = values.shape[1]
    cdef double[TILE] buffer
    result = zeros((count, ld))
    cdef double* out = doubles(result)
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            for c in range(count):
                clear(buffer, t.span)
                for i in range(t.n):
                    buffer[i] = given[c * length + t.window.first + i] if t.weight[i] != 0 else 0
                simd.dots(out + c * ld, t.z, m - 1, t.span, buffer)
    return result[:, :m - 1]


def expand(Rows rows, Py_ssize_t low, Py_ssize_t high, basis):
    """The regressors of rows low to high as an array with a row per column."""
    cdef int k = rows.width - 2, j
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    result = np.empty((k, high - low))
    cdef double* out = doubles(result)
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            for j in range(k):
                put(out + j * (high - low) + cursor.position - t.n - low, t.z + (j + 1) * LD, t)
    return result


def row_scores(Rows rows, Py_ssize_t low, Py_ssize_t high, point):
    """For one problem, the weighted scores of rows low to high in the working basis."""
    cdef Scores s = Scores(rows, point)
    cdef int i, j
    result = np.empty((high - low, s.width))
    cdef double* out = doubles(result)
    s.always_whiten = True
    with nogil:
        s.start(0, low, high)
        while s.next():
            s.form(s.tile.weight)
            for i in range(s.tile.n):
                for j in range(s.width):
                    out[j] = s.scores[j * LD + i]
                out += s.width
    return result


def checksum(Rows rows, Py_ssize_t low, Py_ssize_t high, basis):
    """A hash of the values that a fit reads, which adds up over any blocks in any order."""
    cdef int m = rows.width, i, j
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef uint64_t[TILE] live
    cdef uint64_t total = 0
    cdef const double* column
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            for i in range(t.n):
                live[i] = t.weight[i] != 0
            for j in range(m - 1 + ABSENT):
                column = t.z + j * LD if j < m - 1 else t.field[j - m + 1]
                if column:
                    total += (2 * j + 1) * simd.digest(column, live, t.n)
    return total
