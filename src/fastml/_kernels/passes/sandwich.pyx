"""The meat of every sandwich, in the working basis, from the rows' scores s_i."""
import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..families.family cimport OneIndex, curve_term, slope_term
from ..linalg.triangle cimport load_table, symmetrize
from ..tiles.cursor cimport ONES, Tile, reject
from ..tiles.dummies cimport Dummies
from ..tiles.isa cimport LD, TILE, padded, simd, tiles
from ..tiles.memory cimport clear, copy, doubles, flags, ints, scratch, zeros
from ..tiles.records cimport Fault, Measures, Tally, faults_in, measures_in, new_faults, tallies_in
from ..tiles.rows cimport GROUP, Rows
from .rowwise cimport scores_of
from .scores cimport Scores
from .squares cimport Leverages, RunSquares, Squares, WindowSquares, add_by_group, close_table

from ..tiles.dummies import new_table

# A leverage within this of one, times the columns' condition number, is one to rounding.
cdef double LEVERAGE_ROUNDING = 1e-13, LEAST_CONDITION = 10
# In a likelihood, whose information is known only as well as its maximum, the margin is this.
cdef double LEVERAGE_CONVERGED = 1e-7

# Sums of scores that fill more than this share of the columns are quicker in a dense tile.
cdef double MOST_FILLED = 0.3


def independent(Rows rows, Py_ssize_t low, Py_ssize_t high, point, int power, tally, measures):
    """sum f_i s_i s_i' / (1 - h_i)^power, with the leverage h_i = w_i |u_i|^2 / mass.

    A likelihood has no ``measures``, and its w_i in h_i includes the first index's curvature.
    Rows whose leverage is one, to rounding, are left out. If there are any, their numbers come as
    a fault, and for a model of one index the sum of their w_i u_i u_i' / mass as a second matrix.
    """
    cdef Scores s = Scores(rows, point, True)
    cdef int m = s.width, i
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
    cdef const Measures* measure = NULL if measures is None else measures_in(measures)
    cdef const double* curve = s.terms + curve_term(s.family.indices, 0, 0) * LD
    cdef Squares meat = Squares(s), leverage_one = Squares(s) if power else None
    cdef Leverages leverages = Leverages(s) if power else None
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            meat.start()
            any_found = False
            if power:
                leverages.start()
                share = 1 / tallies[b].mass
                limit = LEVERAGE_CONVERGED
                if measure:
                    limit = LEVERAGE_ROUNDING * max(measure[b].condition, LEAST_CONDITION)
            while s.next():
                copy(own, t.weight, t.span)
                for i in range(t.n if t.uneven else 0):
                    own[i] /= max(t.count[i], 1.0)
                copy(factor, t.count, t.span)
                if power:
                    leverages.evaluate(free)
                    found = False
                    if not measure:
                        for i in range(t.span):
                            free[i] = free[i] * curve[i] if own[i] != 0 else 0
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
                            leverage_one.start()
                        if s.plain:
                            leverage_one.add_columns(free)
                        any_found = True
                if not s.plain:
                    s.form(own)
                    meat.add(factor)
                else:  # one multiplication a row in place of one an entry
                    simd.scale_rows(free, (<OneIndex*>s.terms).slope, 1, t.span, own)
                    for i in range(t.span):
                        factor[i] *= free[i] * free[i]
                    meat.add_columns(factor)
            meat.finish(out + b * m * m)
            if any_found:
                faults[b] = t.fault
                with gil:
                    if projector is None:
                        projector = zeros((rows.problems, m, m))
                    leverage_one.finish(doubles(projector) + b * m * m)
    return result, projector, fault


def residual_squares(Rows rows, Py_ssize_t low, Py_ssize_t high, point, thetas, shares):
    """sum f_i s_i s_i' for several regressions on the same dense columns, from one read of them.

    Regression r of problem b has the residual shares[r] y - U thetas[b, r].
    """
    cdef Scores s = Scores(rows, point)
    cdef int m = s.width, ld = padded(m), count = len(shares), r, i
    cdef Tile* t = s.tile
    cdef Py_ssize_t b
    cdef double[TILE] own, factor
    result = zeros((count, rows.problems, m, m))
    cdef double* out = doubles(result)
    cdef const double* theta = doubles(thetas)
    cdef const double* share = doubles(shares)
    cdef double* sums = scratch(s.cursor.owner, count * (ld * ld + m + 1))
    cdef double* coefs = sums + count * ld * ld
    cdef double* coef
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            clear(sums, count * ld * ld)
            for r in range(count):
                coef = coefs + r * (m + 1)
                copy(coef, theta + (b * count + r) * m, m)
                if not s.whitened:
                    simd.matmul(coef, s.whitener, m, 1, theta + (b * count + r) * m, 1, m, m, 1)
                coef[m] = -share[r]
            while s.locate():
                # A row's weight includes its frequency, which counts once and is not squared.
                copy(own, t.weight, t.span)
                for i in range(t.n if t.uneven else 0):
                    own[i] *= own[i] / max(t.count[i], 1.0)
                for r in range(count):
                    simd.combine(factor, t.z, m + 1, t.span, coefs + r * (m + 1))
                    for i in range(t.span):
                        factor[i] *= factor[i] * own[i]
                    simd.gram(sums + r * ld * ld, ld, t.z, m, t.span, factor, &s.cursor.ahead)
            for r in range(count):
                s.finish(out + (r * rows.problems + b) * m * m, sums + r * ld * ld)
    return result


def cluster_sums(Rows rows, Py_ssize_t low, Py_ssize_t high, point, Py_ssize_t groups):
    """One problem's sum of scores per group, and the groups that have rows.

    The sums are in the working basis if the problem is ill-conditioned, else in the tile's.
    """
    cdef Scores s = Scores(rows, point, True)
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
            add_by_group(s, sums, ld, codes)
            for i in range(t.n):
                if t.weight[i] != 0:
                    seen[codes[i]] = True
    close_table(s, sums, ld, groups)
    return table, present


def narrow_sums(Rows rows, Py_ssize_t low, Py_ssize_t high, point, codes, Py_ssize_t groups):
    """The same for a dense model of one index whose rows are read in their own order, with these
    ``codes``. Its table is padded only to a few lanes, which keeps many groups in the cache."""
    cdef Scores s = Scores(rows, point)
    cdef Dummies dummies = Dummies([(codes, None, 0)], groups)
    cdef Tile* t = s.tile
    cdef const int32_t* code = ints(codes)
    cdef double[TILE] factor
    table, present = new_table(groups, s.width), zeros((groups,), cnp.NPY_BOOL)
    cdef double* sums = doubles(table)
    cdef uint8_t* seen = flags(present)
    cdef int ld = table.shape[1], i
    with nogil:
        s.start(0, low, high)
        while s.next():
            simd.scale_rows(factor, s.terms + slope_term(0) * LD, 1, t.span, t.weight)
            clear(t.z + s.width * LD, t.span)
            dummies.scatter(sums, ld, t.window.first, t.z, t.n, factor, &s.cursor.ahead)
            for i in range(t.n):
                if t.weight[i] != 0:
                    seen[code[t.window.first + i]] = True
    return table, present


def meat_of_sums(table, int m):
    """sum of S_g S_g' over the first m columns of a table with padded rows."""
    cdef int ld = padded(m), stride = table.shape[1], span
    cdef Py_ssize_t groups = len(table), first
    cdef list owner = []
    result = zeros((m, m))
    cdef double* out = doubles(result)
    cdef const double* sums = doubles(table)
    cdef double* lower = scratch(owner, ld * ld)
    cdef double* tile = scratch(owner, ld * LD)
    with nogil:
        clear(lower, ld * ld)
        for first in range(tiles(groups)):
            first *= TILE
            span = load_table(tile, sums + first * stride, stride, min(TILE, groups - first), m)
            simd.gram(lower, ld, tile, m, span, ONES, NULL)
        symmetrize(out, lower, m)
    return result


def cluster_runs(Rows rows, Py_ssize_t low, Py_ssize_t high, point, copies):
    """sum of S_g S_g', and the number of groups, for rows that come group by group.

    With ``copies``, each problem's group g stands for that many groups, which its frequencies
    include.
    """
    cdef Scores s = Scores(rows, point, True)
    cdef int m = s.width, i, slot
    cdef Tile* t = s.tile
    cdef Py_ssize_t b
    cdef const int32_t* codes
    cdef int32_t[TILE] slots
    cdef int64_t last
    cdef double[TILE] weight
    cdef const double* times = NULL if copies is None else doubles(copies)
    cdef Py_ssize_t stride = 0 if copies is None else copies.shape[1]
    cdef double share = 1, drawn
    cdef RunSquares squares = RunSquares(s)
    meat, groups = zeros((rows.problems, m, m)), zeros((rows.problems,))
    cdef double* out = doubles(meat)
    cdef double* count = doubles(groups)
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            squares.start()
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
                squares.add_runs(slots, slot)
            squares.finish(out + b * m * m)
    return meat, groups


def serial(Rows rows, Py_ssize_t low, Py_ssize_t high, point, Py_ssize_t lags, bint ends):
    """Newey-West: the sum of b_t b_t' / (lags + 1), b_t being the moving sum of lags + 1 scores.

    Rows outside the block count as zero. With ``ends``, the first and the last ``lags`` scores
    come too, for the products across the block's borders.
    """
    cdef Py_ssize_t window = lags + 1, kept = min(lags, high - low) if ends else 0, b
    cdef Scores s = Scores(rows, point, window * rows.entries < MOST_FILLED * rows.width)
    cdef WindowSquares squares = WindowSquares(s, window)
    cdef int m = s.width
    meat, borders = zeros((rows.problems, m, m)), zeros((rows.problems, 2, kept, m))
    cdef double* out = doubles(meat)
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            squares.start()
            while s.next():
                s.form(s.tile.weight)
                squares.add_windows(s.tile.n, False)
            squares.finish(out + b * m * m)
    if kept:
        borders[:, 0] = scores_of(rows, low, low + kept, point)
        borders[:, 1] = scores_of(rows, high - kept, high, point)
    return np.divide(meat, window, out=meat), borders
