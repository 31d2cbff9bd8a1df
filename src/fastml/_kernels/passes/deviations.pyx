"""Passes over rows that are laid out in the order of a sweep, or stratum by stratum.

risk_sets.pyx derives the formulas. A ``whitener`` of None leaves the tile's columns as they are.
"""
import numpy as np

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from ..linalg.triangle cimport unpack
from ..tiles.cursor cimport Cursor, Split, Tile
from ..tiles.isa cimport LD, TILE, padded, simd, tiles
from ..tiles.memory cimport clear, copy, doubles, ints, longs, prefetch, scratch, zeros
from ..tiles.rows cimport OFFSET, Rows
from .risk_sets cimport Tie

cdef Py_ssize_t AHEAD = 16  # steps, by which a scattered row has time to come from memory


def fill_indices(Rows rows, basis, coefficients, index, risk):
    """Write each row's index, with its offset, and the exponential of that."""
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef const double* coefficient = doubles(coefficients)
    cdef const double* offset = t.field[<int>OFFSET]
    cdef double* eta = doubles(index)
    cdef double* exponential = doubles(risk)
    cdef double[TILE] values
    cdef int i
    with nogil:
        cursor.start(0, 0, rows.length)
        while cursor.next():
            simd.combine(values, t.z, t.width - 1, t.span, coefficient)
            if offset:
                for i in range(t.n):
                    values[i] += offset[i]
            copy(eta + t.window.first, values, t.n)
            simd.exp(values, values, t.span)
            copy(exponential + t.window.first, values, t.n)


def split_rows(Rows rows, basis):
    """The places of the dense columns and their values, and the others as SciPy's CSR arrays."""
    cdef Cursor cursor = Cursor(rows, basis, True)
    cdef Split tile = cursor.split(False)
    cdef Py_ssize_t n = rows.length, filled = 0, first
    cdef int i, j, e
    places = np.array([tile.column[j] for j in range(tile.narrow)])
    dense, starts = np.empty((n, tile.narrow)), zeros((n + 1,), cnp.NPY_INT64)
    values, columns = np.empty(n * tile.most), np.empty(n * tile.most, np.int32)
    cdef double* out = doubles(dense)
    cdef double* value = doubles(values)
    cdef int32_t* column = ints(columns)
    cdef int64_t* start = longs(starts)
    with nogil:
        cursor.start(0, 0, n)
        while cursor.next():
            tile, first = cursor.split(False), cursor.tile.window.first
            for i in range(tile.n):
                for j in range(tile.narrow):
                    out[(first + i) * tile.narrow + j] = tile.z[j * LD + i]
                for e in range(tile.entries.start[i], tile.entries.start[i + 1]):
                    value[filled], column[filled] = tile.entries.value[e], tile.entries.column[e]
                    filled += 1
                start[first + i + 1] = filled
    return places, dense, (values[:filled].copy(), columns[:filled].copy(), starts)


cdef void deviate(double* z, int width, int first, int last, const double* share,
                  double* mean) noexcept nogil:
    """Turn rows into their deviations from the running mean, and move that along."""
    cdef double p, q, x, before
    cdef int i, j
    for i in range(first, last):
        p = share[i]
        q = 1 - p
        for j in range(width):
            x, before = z[j * LD + i], mean[j]
            z[j * LD + i] = x - before
            mean[j] = q * before + p * x


def deviation_sums(Rows rows, basis, whitener, share, slope, curve, marks, means):
    """sum g d, the lower triangle of sum h d d', and the running mean at the start and at the end.

    ``means`` gets the running mean after each of the sorted steps ``marks``.

    The mean that earlier steps leave is not known yet, so a row of this run stands in for it.
    Column 0 tracks the stand-in's part in each result, with which the caller corrects it.
    """
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef int k = t.width - 1, ld = padded(t.width), i, j, done, heaviest = 0
    cdef const double* upper = NULL if whitener is None else doubles(whitener)
    cdef const double* p = doubles(share)
    cdef const double* g = doubles(slope)
    cdef const double* h = doubles(curve)
    cdef const int64_t* mark = longs(marks)
    cdef const int64_t* last_mark = mark + len(marks)
    cdef double* recorded = doubles(means)
    cdef double* gram = scratch(cursor.owner, (ld + 1) * ld)
    cdef double* score = gram + ld * ld
    cdef double[TILE] weight
    cdef Py_ssize_t first
    ends = np.empty((2, k))
    cdef double* stand_in = doubles(ends)
    cdef double* mean = stand_in + k
    with nogil:
        clear(gram, (ld + 1) * ld)
        cursor.start(0, 0, rows.length)
        while cursor.next():
            first, done = t.window.first, 0
            if upper:
                simd.whiten(t.z, k, t.span, upper, k)
            if first == 0:  # the row with the largest share is no outlier of its risk set
                for i in range(t.n):
                    heaviest = i if fabs(p[i]) > fabs(p[heaviest]) else heaviest
                for j in range(k):
                    mean[j] = stand_in[j] = t.z[j * LD + heaviest] if j else 1
            clear(t.z, t.span)
            while mark < last_mark and mark[0] < first + t.n:
                deviate(t.z, k, done, mark[0] + 1 - first, p + first, mean)
                copy(recorded, mean, k)
                done = mark[0] + 1 - first
                mark, recorded = mark + 1, recorded + k
            deviate(t.z, k, done, t.n, p + first, mean)
            clear(weight + t.n, t.span - t.n)
            copy(weight, g + first, t.n)
            simd.dots(score, t.z, k, t.span, weight)
            copy(weight, h + first, t.n)
            simd.gram(gram, ld, t.z, k, t.span, weight, &cursor.ahead)
    sums = np.array(<double[:ld + 1, :ld]>gram)
    return sums[ld, :k], sums[:k, :k], ends[0], ends[1]


def add_score_residuals(Rows rows, basis, whitener, Py_ssize_t first, sweep, shares, means, gaps,
                        carried, scores):
    """Add the score residuals of the steps from ``first`` on to their rows of ``scores``.

    A row's is w (x - mean) at its event, less the sum of p (x - mean) over the events at which it
    is at risk. ``means`` has each cell's mean, and ``gaps`` each tied one's less its survivors'.
    Runs come last one first, and ``carried`` holds the sums of 1 and of the means between them.
    """
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef int k = t.width - 1, i, j
    cdef const double* upper = NULL if whitener is None else doubles(whitener)
    cdef const int64_t* row = longs(sweep.rows)
    cdef const int64_t* events = longs(sweep.events)
    cdef const int64_t* ends = longs(sweep.ends)
    cdef const double* w = doubles(sweep.weight)
    cdef const double* event_weight = doubles(sweep.event_weight)
    cdef const double* count = doubles(sweep.terms)
    cdef const double* p = doubles(shares.share)
    cdef const double* cell_means = doubles(means)
    cdef const double* tied_gaps = doubles(gaps)
    cdef const Tie* ties = <Tie*>cnp.PyArray_DATA(shares.ties)
    cdef double* sums = doubles(carried)
    cdef double* out = doubles(scores)
    cdef Py_ssize_t c = np.searchsorted(sweep.ends, first + rows.length), tile, s
    cdef Py_ssize_t tied = np.searchsorted(sweep.tied, c + 1) - 1
    cdef const double* mean
    cdef const double* gap
    cdef double* score
    cdef double own, x
    cdef Tie tie
    with nogil:
        for tile in reversed(range(tiles(rows.length))):
            cursor.start(0, tile * TILE, (tile + 1) * TILE)
            cursor.next()
            if upper:
                simd.whiten(t.z, k, t.span, upper, k)
            for i in reversed(range(t.n)):
                s = first + tile * TILE + i
                score = out + row[max(s - AHEAD, 0)] * k
                prefetch(score)
                prefetch(score + k - 1)
                if c and s < ends[c - 1]:
                    tied -= count[c] > 1
                    c -= 1
                mean = gap = cell_means + c * k
                tie = Tie(0, event_weight[c], event_weight[c], 0, 0, 0, 0)
                if count[c] > 1:
                    tie, gap = ties[tied], tied_gaps + tied * k
                if s == ends[c] - 1:
                    sums[0] += tie.own_hazard
                    for j in range(1, k):
                        sums[j] += tie.own_hazard * mean[j] - tie.own_lean * gap[j]
                own, score = w[s] if s >= events[c] else 0, out + row[s] * k
                for j in range(1, k):
                    x = t.z[j * LD + i]
                    score[j] += (own * (x - mean[j] + tie.pull / event_weight[c] * gap[j])
                                 - p[s] * (sums[0] * x - sums[j]))
                for j in range(k):
                    sums[j] *= 1 - p[s]
                if s == events[c] and count[c] > 1:
                    sums[0] += tie.pull
                    for j in range(1, k):
                        sums[j] += tie.pull * mean[j] - tie.rho * (tie.lean - tie.own_lean) * gap[j]


def difference_triangle(Rows rows, basis, starts, previous):
    """The triangle of each row less an earlier one of its group. Groups begin at ``starts``.

    Its null space is the combinations of columns that are constant in each group. ``previous``
    holds the rows before these, or is None if there are none.
    """
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Cursor before = Cursor(rows if previous is None else previous, basis)
    cdef Tile* t = &cursor.tile
    cdef int m = t.width, ld = padded(m), i, j
    cdef const int64_t* start = longs(starts)
    cdef const int64_t* last_start = start + len(starts)
    cdef double* r = scratch(cursor.owner, (ld + 1) * ld)
    cdef double* anchor = r + ld * ld
    cdef double* column
    cdef int[TILE] source  # of each row's anchor in `values`, whose first is from an earlier tile
    cdef double[TILE + 1] values
    triangle = zeros((m, m))
    cdef double* out = doubles(triangle)
    with nogil:
        clear(r, ld * ld)
        before.start(0, before.rows.length - 1, before.rows.length)
        before.next()
        for j in range(m - 1):
            anchor[j] = before.tile.z[j * LD]
        cursor.start(0, 0, rows.length)
        while cursor.next():
            j = 0
            for i in range(t.n):
                if start < last_start and start[0] == t.window.first + i:
                    j, start = i + 1, start + 1
                source[i] = j
            for j in range(m - 1):
                column, values[0] = t.z + j * LD, anchor[j]
                copy(values + 1, column, t.n)
                anchor[j] = values[source[t.n - 1]]
                for i in range(t.n):
                    column[i] -= values[source[i]]
            simd.reflect(r, ld, t.z, m - 1, m - 1, t.span, &cursor.ahead)
        unpack(out, r, m)
    return triangle
