"""Passes whose result is a value per row, or a sum weighted by one."""
import numpy as np

from libc.math cimport NAN
from libc.stdint cimport uint64_t

from ..tiles.cursor cimport Cursor, Split, Tile
from ..tiles.direct cimport direct_for
from ..tiles.isa cimport LD, TILE, padded, simd
from ..tiles.memory cimport clear, copy, doubles, scratch, zeros
from ..tiles.products cimport Products, plain, products_for
from ..tiles.records cimport faults_in, new_faults
from ..tiles.rows cimport ABSENT
from .compact cimport Forms
from .scores cimport Scores

# A whitener with an entry above this off its diagonal is ill-conditioned, as in linalg/rank.pyx.
cdef double ILL_CONDITIONED = 300


cdef object fault_of(Cursor cursor):
    fault = new_faults(1)
    faults_in(fault)[0] = cursor.tile.fault
    return fault


cdef void put(double* out, const double* values, const Tile* t) noexcept nogil:
    cdef int i
    copy(out, values, t.n)
    if t.live < t.n:
        for i in range(t.n):
            if t.weight[i] == 0:
                out[i] = NAN


cdef object project_compact(Rows rows, Py_ssize_t low, Py_ssize_t high, basis, coefs, whitener,
                            forms, out, bint extended):
    cdef int k = rows.width - 1, vectors = len(coefs), c
    cdef Cursor cursor = Cursor(rows, basis, True)
    cdef Tile* t = &cursor.tile
    cdef Split tile = cursor.split(False)
    cdef Products products = products_for(tile, False)
    cdef Forms form = Forms(cursor, extended) if len(forms) else None
    cdef const double* coef = doubles(coefs)
    cdef double* first = doubles(out)
    cdef const double* upper = doubles(whitener)
    cdef const double* middle
    cdef double[TILE] values
    cdef Py_ssize_t length = out.shape[1]
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            tile = cursor.split(False)
            for c in range(vectors):
                products.index(plain(values, TILE), &tile, plain(coef + c * k, k))
                put(first + c * length + t.window.first, values, t)
    fault = fault_of(cursor)
    for c in range(len(forms)):
        symmetric = (forms[c] + forms[c].T) / 2
        middle = doubles(symmetric)
        with nogil:
            form.prepare(upper, middle)
            cursor.start(0, low, high)
            while cursor.next():
                form.evaluate(values)
                put(first + (vectors + c) * length + t.window.first, values, t)
    return fault


def project(Rows rows, Py_ssize_t low, Py_ssize_t high, basis, coefs, whitener, forms, out):
    """Fill in rows low to high of ``out``, with NaN where a row takes no part.

    Its first rows are Z c for each c in ``coefs``. The others are u' (F u) for each upper
    triangle F in ``forms``, with u = W'z. Returns the first fault.
    """
    cdef int k = rows.width - 1, vectors = len(coefs), matrices = len(forms), c
    cdef bint extended = False
    # For a few rows, the k by k steps of a form would cost more than dense tiles do.
    if rows.compact and (not matrices or rows.length > 2 * k):
        extended = matrices and np.abs(np.triu(whitener, 1)).max() > ILL_CONDITIONED
        if rows.extends or not extended:
            return project_compact(rows, low, high, basis, coefs, whitener, forms, out, extended)
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef const double* coef = doubles(coefs)
    cdef const double* upper = doubles(whitener)
    cdef const double* form = doubles(forms)
    cdef double* first = doubles(out)
    cdef double* other = scratch(cursor.owner, k * LD if matrices else 0)
    cdef double[TILE] values
    cdef Py_ssize_t length = out.shape[1]
    cursor.direct = direct_for(rows) if vectors == 1 and not matrices else None
    with nogil:
        cursor.start(0, low, high)
        if cursor.direct is not None:
            cursor.direct.aim(coef, cursor.scale, cursor.shift)
        while cursor.next():
            if not cursor.packed:
                put(first + t.window.first, cursor.direct.index, t)
                continue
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
    cdef Cursor cursor = Cursor(rows, basis, True)
    cdef Tile* t = &cursor.tile
    cdef Split tile = cursor.split(False)
    cdef Products products = products_for(tile, False)
    cdef const double* given = doubles(values)
    cdef Py_ssize_t length = values.shape[1]
    cdef double[TILE] buffer
    result = zeros((count, ld))
    cdef double* out = doubles(result)
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            tile = cursor.split(False)
            for c in range(count):
                clear(buffer, t.span)
                for i in range(t.n):
                    buffer[i] = given[c * length + t.window.first + i] if t.weight[i] != 0 else 0
                products.add_dots(plain(out + c * ld, ld), &tile, plain(buffer, TILE))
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


cdef object scores_of(Rows rows, Py_ssize_t low, Py_ssize_t high, point):
    """Per problem, the weighted scores of rows low to high in the working basis, or zeros."""
    cdef Scores s = Scores(rows, point)
    cdef Py_ssize_t b
    cdef int i, j
    result = zeros((rows.problems, high - low, s.width))
    cdef double* first = doubles(result)
    cdef double* out
    s.always_whiten = True
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            out = first + b * (high - low) * s.width
            while s.next():
                s.form(s.tile.weight)
                for i in range(s.tile.n):
                    for j in range(s.width):
                        out[j] = s.scores[j * LD + i]
                    out += s.width
    return result


def row_scores(Rows rows, Py_ssize_t low, Py_ssize_t high, point):
    """For one problem, the weighted scores of rows low to high in the working basis."""
    return scores_of(rows, low, high, point)[0]


cdef uint64_t hash_entries(const Split* tile) noexcept nogil:
    """What their columns would add to the checksum if they were dense: zeros add nothing."""
    cdef uint64_t[TILE] factors
    cdef uint64_t total = 0
    cdef int count = tile.entries.start[tile.n], first, n, e
    for first from 0 <= first < count by TILE:
        n = min(TILE, count - first)
        for e in range(n):
            factors[e] = 2 * tile.entries.column[first + e] + 1
        total += simd.digest(tile.entries.value + first, factors, n)
    return total


def checksum(Rows rows, Py_ssize_t low, Py_ssize_t high, basis):
    """A hash of the values that a fit reads, which adds up over any blocks in any order."""
    cdef Cursor cursor = Cursor(rows, basis, True)
    cdef Tile* t = &cursor.tile
    cdef Split tile
    cdef uint64_t[TILE] live
    cdef uint64_t total = 0
    cdef int i, j, f
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            tile = cursor.split(False)
            for i in range(t.n):
                live[i] = t.weight[i] != 0
            for j in range(tile.narrow):
                total += (2 * tile.column[j] + 1) * simd.digest(t.z + j * LD, live, t.n)
            for f in range(ABSENT):
                if t.field[f]:
                    total += (2 * (tile.width + f) + 1) * simd.digest(t.field[f], live, t.n)
            total += hash_entries(&tile)
    return total
