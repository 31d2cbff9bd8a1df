"""The meat of every sandwich, in the working basis, from the rows' scores s_i."""
import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..families.family cimport OneIndex
from ..linalg.triangle cimport load_table, symmetrize
from ..tiles.cursor cimport ONES, Tile, reject
from ..tiles.isa cimport LD, TILE, padded, simd, tiles
from ..tiles.memory cimport clear, copy, doubles, flags, scratch, zeros
from ..tiles.records cimport Fault, Measures, Tally, faults_in, measures_in, new_faults, tallies_in
from ..tiles.rows cimport GROUP, Rows
from .scores cimport Scores

# A leverage within this of one, times the columns' condition number, is one to rounding.
cdef double LEVERAGE_ROUNDING = 1e-13, LEAST_CONDITION = 10


def independent(Rows rows, Py_ssize_t low, Py_ssize_t high, point, int power, tally, measures):
    """sum f_i s_i s_i' / (1 - h_i)^power, with the leverage h_i = w_i |u_i|^2 / mass.

    Rows whose leverage is one, to rounding, are left out. If there are any, the sum of their
    w_i u_i u_i' / mass comes as a second matrix, and their numbers as a fault.
    """
    cdef Scores s = Scores(rows, point)
    cdef int m = s.width, ld = padded(m), i
    cdef Tile* t = s.tile
    cdef Py_ssize_t b
    cdef double[TILE] own, factor, free
    cdef double share = 0, limit = 0
    cdef bint found, any_found
    result, projector = zeros((rows.problems, m, m)), None
    fault = new_faults(rows.problems)
    cdef double* out = doubles(result)
    cdef Fault* faults = faults_in(fault)
    cdef const Tally* tallies = tallies_in(tally) if power else NULL
    cdef const Measures* measure = measures_in(measures) if power else NULL
    cdef double* lower = scratch(s.cursor.owner, 2 * ld * ld)
    cdef double* leverage_one = lower + ld * ld
    s.always_whiten = power > 0
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            clear(lower, ld * ld)
            any_found = False
            if power:
                share = 1 / tallies[b].mass
                limit = LEVERAGE_ROUNDING * max(measure[b].condition, LEAST_CONDITION)
            while s.next():
                copy(own, t.weight, t.span)
                for i in range(t.n if t.uneven else 0):
                    own[i] /= max(t.count[i], 1.0)
                copy(factor, t.count, t.span)
                if power:
                    simd.row_dots(free, t.z, t.z, m, t.span)
                    found = False
                    for i in range(t.span):
                        free[i] = 1 - free[i] * own[i] * share
                        factor[i] /= free[i] * free[i] if power == 2 else free[i]
                    for i in range(t.n):
                        found |= free[i] < limit
                    if found:
                        for i in range(t.span):
                            free[i] = own[i] * share if free[i] < limit else 0
                            if free[i]:
                                factor[i] = 0
                                reject(t, i, 1, 0)
                        if not any_found:
                            clear(leverage_one, ld * ld)
                        simd.gram(leverage_one, ld, t.z, m, t.span, free, NULL)
                        any_found = True
                if not s.plain:
                    s.form(own)
                else:  # one multiplication a row in place of one an entry
                    simd.scale_rows(free, (<OneIndex*>s.terms).slope, 1, t.span, own)
                    for i in range(t.span):
                        factor[i] *= free[i] * free[i]
                simd.gram(lower, ld, s.scores, m, t.span, factor, &s.cursor.ahead)
            s.finish(out + b * m * m, lower)
            if any_found:
                faults[b] = t.fault
                with gil:
                    if projector is None:
                        projector = zeros((rows.problems, m, m))
                    s.finish(doubles(projector) + b * m * m, leverage_one)
    return result, projector, fault


cdef void add_squares(double* lower, double* tile, const double* sums, int ld, Py_ssize_t count,
                      const double* whitener, int m) noexcept nogil:
    """lower += W' (sum of S_g S_g') W for row-major sums S_g; no W if it is NULL."""
    cdef Py_ssize_t first
    cdef int span
    for first in range(tiles(count)):
        first *= TILE
        span = load_table(tile, sums + first * ld, ld, min(TILE, count - first), m)
        if whitener:
            simd.whiten(tile, m, span, whitener, m)
        simd.gram(lower, padded(m), tile, m, span, ONES, NULL)


def cluster_sums(Rows rows, Py_ssize_t low, Py_ssize_t high, point, Py_ssize_t groups):
    """One problem's sum of scores per group, and the groups that have rows.

    The sums are in the working basis if the problem is ill-conditioned, else in the tile's.
    """
    cdef Scores s = Scores(rows, point)
    cdef int m = s.width, ld = padded(m), i
    cdef Tile* t = s.tile
    cdef const int32_t* codes
    table, present = zeros((groups, ld)), zeros((groups,), cnp.NPY_BOOL)
    cdef double* sums = doubles(table)
    cdef uint8_t* seen = flags(present)
    with nogil:
        s.start(0, low, high)
        while s.next():
            s.form(t.weight)
            codes = s.cursor.read_codes(rows.field + <int>GROUP, 0)
            simd.scatter(sums, ld, codes, s.scores, m, t.span)
            for i in range(t.n):
                seen[codes[i]] |= t.weight[i] != 0
    return table, present


def meat_of_sums(table, whitener):
    """W' (sum of S_g S_g') W"""
    cdef int m = len(whitener), ld = padded(m), stride = table.shape[1]
    cdef Py_ssize_t groups = len(table)
    cdef list owner = []
    result = zeros((m, m))
    cdef double* out = doubles(result)
    cdef const double* sums = doubles(table)
    cdef const double* upper = doubles(whitener)
    cdef double* lower = scratch(owner, ld * ld)
    cdef double* tile = scratch(owner, ld * LD)
    with nogil:
        clear(lower, ld * ld)
        add_squares(lower, tile, sums, stride, groups, upper, m)
        symmetrize(out, lower, m)
    return result


def cluster_runs(Rows rows, Py_ssize_t low, Py_ssize_t high, point, copies):
    """sum of S_g S_g', and the number of groups, for rows that come group by group.

    With ``copies``, each problem's group g stands for that many groups, which its frequencies
    include.
    """
    cdef Scores s = Scores(rows, point)
    cdef int m = s.width, ld = padded(m), i, slot
    cdef Tile* t = s.tile
    cdef Py_ssize_t b
    cdef const int32_t* codes
    cdef int32_t[TILE] slots
    cdef int64_t last
    cdef double[TILE] weight
    cdef const double* times = NULL if copies is None else doubles(copies)
    cdef Py_ssize_t stride = 0 if copies is None else copies.shape[1]
    cdef double share = 1, drawn
    meat, groups = zeros((rows.problems, m, m)), zeros((rows.problems,))
    cdef double* out = doubles(meat)
    cdef double* count = doubles(groups)
    cdef double* lower = scratch(s.cursor.owner, ld * ld)
    cdef double* sums = scratch(s.cursor.owner, (TILE + 1) * ld)
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            clear(lower, ld * ld)
            clear(sums, ld)
            last = -1
            while s.next():
                codes = s.cursor.read_codes(rows.field + <int>GROUP, 0)
                slot = 0  # the group that the previous tile left open
                for i in range(t.span):
                    if t.weight[i] != 0 and codes[i] != last:
                        slot, last = slot + 1, codes[i]
                        drawn = times[b * stride + last] if times else 1
                        count[b] += drawn
                        share = 1 / sqrt(drawn) if times else 1
                    slots[i], weight[i] = slot, t.weight[i] * share
                s.form(weight)
                clear(sums + ld, slot * ld)
                simd.scatter(sums, ld, slots, s.scores, m, t.span)
                if slot:
                    add_squares(lower, s.scores, sums, ld, slot, NULL, m)
                    copy(sums, sums + slot * ld, ld)
            add_squares(lower, s.scores, sums, ld, 1, NULL, m)
            s.finish(out + b * m * m, lower)
    return meat, groups


def serial(Rows rows, Py_ssize_t low, Py_ssize_t high, point, Py_ssize_t lags, bint ends):
    """Newey-West: the sum of b_t b_t' / (lags + 1), b_t being the moving sum of lags + 1 scores.

    Rows outside the block count as zero. With ``ends``, the first and the last ``lags`` scores
    come too, for the products across the block's borders.
    """
    cdef Scores s = Scores(rows, point)
    cdef int m = s.width, ld = padded(m), i, j, n
    cdef Py_ssize_t window = lags + 1, kept = min(lags, high - low) if ends else 0, b, done, left
    cdef Tile* t = s.tile
    meat, borders = zeros((rows.problems, m, m)), zeros((rows.problems, 2, kept, m))
    cdef double* out = doubles(meat)
    cdef double* head = doubles(borders)
    cdef double* lower = scratch(s.cursor.owner, ld * ld)
    cdef double* ring = scratch(s.cursor.owner, (window + 1) * ld + kept * m)
    cdef double* edge = ring + (window + 1) * ld
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            clear(lower, ld * ld)
            clear(ring, (window + 1) * ld)
            done = 0
            while s.next():
                s.form(t.weight)
                for i in range(min(t.n, kept - done)):
                    for j in range(m):
                        head[(2 * b * kept + done + i) * m + j] = s.scores[j * LD + i]
                simd.moving_sum(s.scores, m, t.n, ring, ld, window, done % window)
                simd.gram(lower, ld, s.scores, m, t.span, ONES, &s.cursor.ahead)
                done += t.n
            # Only a problem that fills the block has rows after it.
            for left in range(kept if done == high - low else 0):
                copy(head + ((2 * b + 1) * kept + left) * m,
                     ring + (done - kept + left) % window * ld, m)
            for j in range(0 if s.whitened or not kept else 2):
                copy(edge, head + (2 * b + j) * kept * m, kept * m)
                simd.matmul(head + (2 * b + j) * kept * m, edge, m, 1, s.whitener, m, kept, m, m)
            for left in range(tiles(lags)):  # the sums that run off the end
                left *= TILE
                n = min(TILE, lags - left)
                for j in range(ld):
                    clear(s.scores + j * LD, padded(n))
                simd.moving_sum(s.scores, m, n, ring, ld, window, (done + left) % window)
                simd.gram(lower, ld, s.scores, m, padded(n), ONES, NULL)
            s.finish(out + b * m * m, lower)
    return np.divide(meat, window, out=meat), borders
