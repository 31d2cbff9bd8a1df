"""Between rows and tables of effects: the sums D'WZ, and the residuals Z - D table."""
import numpy as np

from libc.stdint cimport uint8_t

from ..families.family cimport Family
from ..tiles.cursor cimport ONES, Cursor, Tile
from ..tiles.dummies cimport FM_LANES, Dummies, Effects
from ..tiles.isa cimport LD, TILE, simd
from ..tiles.memory cimport clear, copy, doubles, flags, scratch, zeros
from ..tiles.records cimport Tally, new_tallies, tallies_in
from ..tiles.rows cimport Rows

from ..tiles.dummies import empty_table, new_table


def level_sums(Rows rows, Py_ssize_t low, Py_ssize_t high, Family family, basis, Dummies dummies,
               live, weights):
    """D'WZ for the tile's columns Z. The last is the family's working response. Clears the
    rows that take no part in ``live``, and fills in the ``weights`` unless that is None."""
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    table = new_table(dummies.size, rows.width)
    cdef double* sums = doubles(table)
    cdef int ld = table.shape[1], i
    cdef uint8_t* first = flags(live)
    cdef uint8_t* takes_part
    cdef double* weight = NULL if weights is None else doubles(weights)
    cdef double[TILE] working
    tallies = new_tallies(1)
    cdef Tally* tally = tallies_in(tallies)
    t.sums = scratch(cursor.owner, family.sums)
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            cursor.respond(family.prepare(t, working, tally))
            dummies.scatter(sums, ld, t.window.first, t.z, t.n, t.weight, &cursor.ahead)
            takes_part = first + t.window.first
            if t.live < t.n:
                for i in range(t.n):
                    takes_part[i] = t.weight[i] != 0
            if weight:
                copy(weight + t.window.first, t.weight, t.n)
    return table


cdef double* blank_tile(list owner, int columns) except NULL:
    cdef double* tile = scratch(owner, columns * LD)
    clear(tile, columns * LD)
    return tile


def array_sums(Dummies dummies, columns, weights, Py_ssize_t low, Py_ssize_t high):
    """D'WZ over rows low to high, for an array with one row per column of Z."""
    table, owner = new_table(dummies.size, len(columns)), []
    cdef int ld = table.shape[1], count = len(columns), j, n
    cdef Py_ssize_t length = columns.shape[1], row = low
    cdef double* sums = doubles(table)
    cdef double* tile = blank_tile(owner, ld)
    cdef const double* z = doubles(columns)
    cdef const double* weight = NULL if weights is None else doubles(weights)
    cdef double* own = blank_tile(owner, 1)
    with nogil:
        while row < high:
            n = min(TILE, high - row)
            for j in range(count):
                copy(tile + j * LD, z + j * length + row, n)
            if weight:
                copy(own, weight + row, n)
            dummies.scatter(sums, ld, row, tile, n, own if weight else ONES, NULL)
            row += n
    return table


def array_residuals(Effects effects, columns, out, Py_ssize_t low, Py_ssize_t high):
    """Fill in rows low to high of Z - D table. Both arrays have one row per column of Z."""
    owner = []
    cdef int count = len(columns), j, n
    cdef Py_ssize_t length = columns.shape[1], row = low
    cdef double* tile = blank_tile(owner, effects.ld)
    cdef const double* z = doubles(columns)
    cdef double* residuals = doubles(out)
    with nogil:
        while row < high:
            n = min(TILE, high - row)
            for j in range(count):
                copy(tile + j * LD, z + j * length + row, n)
            effects.subtract(tile, NULL, row, n)
            for j in range(count):
                copy(residuals + j * length + row, tile + j * LD, n)
            row += n


def lane_dots(a, b, weights=None):
    """The inner product of two tables, lane by lane. NumPy is slow along so short an axis."""
    cdef Py_ssize_t rows = len(a), row, at
    cdef int ld = a.shape[1], j, c
    result = zeros((ld,))
    cdef double* total = doubles(result)
    cdef const double* left = doubles(a)
    cdef const double* right = doubles(b)
    cdef const double* weight = NULL if weights is None else doubles(weights)
    cdef double[FM_LANES] part
    with nogil:
        for j in range(ld // FM_LANES):
            clear(part, FM_LANES)
            for row in range(rows):
                at = row * ld + j * FM_LANES
                for c in range(FM_LANES):
                    part[c] += left[at + c] * right[at + c] * (weight[row] if weight else 1)
            copy(total + j * FM_LANES, part, FM_LANES)
    return result


def lane_products(a, b):
    """a'b for two tables. BLAS would wake its own threads for this, which then compete."""
    cdef int ld = a.shape[1], rows = len(a), first = 0, count, j
    result, part = zeros((ld, ld)), zeros((ld, ld))
    cdef double* total = doubles(result)
    cdef double* out = doubles(part)
    cdef const double* left = doubles(a)
    cdef const double* right = doubles(b)
    with nogil:
        while first < rows:
            count = min(TILE, rows - first)
            simd.matmul(out, left, 1, ld, right, ld, ld, count, ld)
            for j in range(ld * ld):
                total[j] += out[j]
            first, left, right = first + count, left + count * ld, right + count * ld
    return result


def combine_lanes(table, coefficients):
    """The vector table @ coefficients, which may leave out the last lanes."""
    cdef Py_ssize_t rows = len(table), row
    cdef int ld = table.shape[1], count = len(coefficients), j
    result = np.empty(rows)
    cdef double* out = doubles(result)
    cdef const double* given = doubles(table)
    cdef const double* coefficient = doubles(coefficients)
    cdef double total
    with nogil:
        for row in range(rows):
            total = 0
            for j in range(count):
                total += given[row * ld + j] * coefficient[j]
            out[row] = total
    return result


def add_scaled(a, b, scales):
    """The table a + b diag(scales)."""
    cdef Py_ssize_t rows = len(a), row
    cdef int ld = a.shape[1], j
    result = empty_table(rows, ld)
    cdef double* out = doubles(result)
    cdef const double* base = doubles(a)
    cdef const double* change = doubles(b)
    cdef const double* scale = doubles(scales)
    with nogil:
        for row in range(rows):
            for j in range(ld):
                out[row * ld + j] = base[row * ld + j] + change[row * ld + j] * scale[j]
    return result


def scale_levels(table, scales):
    """The table diag(scales) table."""
    cdef Py_ssize_t rows = len(table), row
    cdef int ld = table.shape[1], j
    result = empty_table(rows, ld)
    cdef double* out = doubles(result)
    cdef const double* given = doubles(table)
    cdef const double* scale = doubles(scales)
    with nogil:
        for row in range(rows):
            for j in range(ld):
                out[row * ld + j] = given[row * ld + j] * scale[row]
    return result
