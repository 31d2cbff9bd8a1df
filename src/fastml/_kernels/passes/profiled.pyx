"""The passes of a likelihood with absorbed effects.

They work on lanes: the constant, the working columns, then c = cross / h if the family has an
extra parameter, and last r = s / h. Here s and h are a row's slope and curvature in the index, so
that a Newton step is the regression of r on the other lanes with weights h. A table of effects
holds what the dummies D are so far known to explain of each lane, and that is taken out as the rows
are read. In the place of r it holds -g, where the index is (U - D A) theta + D g + offset.
"""
import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int8_t, uint8_t

from ..families.family cimport Family, OneIndex, TwoIndices, term_count
from ..tiles.cursor cimport Cursor, Tile
from ..tiles.dummies cimport Effects
from ..tiles.isa cimport LD, PAD, TILE, padded, simd
from ..tiles.memory cimport clear, copy, data_of, doubles, flags, scratch, zeros
from ..tiles.records cimport Tally, new_tallies, tallies_in
from ..tiles.rows cimport OFFSET, Rows

from ..tiles.dummies import new_table

# Keeps s / h finite where the curvature underflows, and adds nothing to any sum.
cdef double LEAST_CURVATURE = 1e-150


def row_signs(Rows rows, Py_ssize_t low, Py_ssize_t high, Family family, basis, live, signs):
    """Fill in which rows take part and their signs. Returns whether any row is at fault."""
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef uint8_t* takes_part = flags(live)
    cdef int8_t* sign = <int8_t*>data_of(signs, cnp.NPY_INT8)
    cdef double[TILE] values
    cdef int i
    tallies = new_tallies(1)
    cdef Tally* tally = tallies_in(tallies)
    t.sums = scratch(cursor.owner, family.sums)
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            family.prepare(t, values, tally)
            family.signs(t, values)
            for i in range(t.n):
                takes_part[t.window.first + i] = t.weight[i] != 0
                sign[t.window.first + i] = <int8_t><int>values[i]
    return t.fault.reason != 0


cdef class Lanes:
    """Reads tiles as lanes, less their effects. The last lane comes out as D g."""

    cdef Cursor cursor
    cdef Tile* tile
    cdef Effects effects
    cdef const double* whitener
    cdef const double* weights  # with zeros for dropped rows, so that the cursor need not know them
    cdef double* z
    cdef int columns, last

    def __cinit__(self, Rows rows, point):
        self.cursor, self.effects = Cursor(rows, point.basis), point.effects
        self.tile, self.whitener = &self.cursor.tile, doubles(point.whitener)
        self.columns, self.last = rows.width - 1, len(point.theta)
        self.weights = NULL if point.weights is None else doubles(point.weights)
        self.z = scratch(self.cursor.owner, padded(self.last + 1) * LD)
        clear(self.z, padded(self.last + 1) * LD)

    cdef bint next(self) noexcept nogil:
        cdef Tile* t = self.tile
        cdef int j
        if not self.cursor.next():
            return False
        if self.weights:
            copy(t.weight, self.weights + t.window.first, t.n)
            t.uneven = True
        for j in range(self.columns):
            copy(self.z + j * LD, t.z + j * LD, t.span)
        simd.whiten(self.z, self.columns, t.span, self.whitener, self.columns)
        for j in range(self.columns, self.last + 1):
            clear(self.z + j * LD, t.span)
        self.effects.subtract(self.z, NULL, t.window.first, t.n)
        return True


cdef struct Totals:
    double loglik
    double extra_slope
    double extra_curve
    double least_margin


cdef inline double weighted_total(const double* x, const Tile* t) noexcept nogil:
    cdef double[PAD] part
    cdef int i, lane
    clear(part, PAD)
    for i in range(t.span // PAD):
        for lane in range(PAD):
            part[lane] += x[i * PAD + lane] * t.weight[i * PAD + lane]
    for lane in range(1, PAD):
        part[0] += part[lane]
    return part[0]


cdef inline double least_margin(const double* slope, const double* ratio, const double* sign,
                                const Tile* t, double least) noexcept nogil:
    """The least w s^2 / h among the one-sided rows, or ``least`` if that is less."""
    cdef double[TILE] margin
    cdef double[PAD] part
    cdef int i, lane
    for i in range(t.span):
        margin[i] = t.weight[i] * slope[i] * ratio[i]
        margin[i] = margin[i] if (sign[i] * sign[i] == 1) & (t.weight[i] != 0) else INFINITY
    for lane in range(PAD):
        part[lane] = least
    for i in range(t.span // PAD):
        for lane in range(PAD):
            part[lane] = min(part[lane], margin[i * PAD + lane])
    for lane in range(PAD):
        least = min(least, part[lane])
    return least


cdef void add_extra(TwoIndices* terms, double* lane, const Tile* t, Totals* totals) noexcept nogil:
    """Add c to its lane. The extra parameter's terms become those of a move in which the index
    changes too, by what the lane held: minus the effects of c."""
    cdef double move
    cdef int i
    for i in range(t.span):
        move = lane[i]
        lane[i] += terms.cross[i] / terms.curve[i]
        terms.extra_slope[i] += move * terms.slope[i]
        terms.extra_curve[i] += move * (2 * terms.cross[i] + move * terms.curve[i])
    totals.extra_slope += weighted_total(terms.extra_slope, t)
    totals.extra_curve += weighted_total(terms.extra_curve, t)


def expand_likelihood(Rows rows, Py_ssize_t low, Py_ssize_t high, point, bint saturated,
                      bint near, row_terms):
    """The lanes' sums by level and their Gram matrix, with weights w h; the sums of the
    log-likelihood and of the extra parameter's terms; and the least margin.

    Only ``near`` the maximum is that margin found, and a negative curvature left as it is.

    ``row_terms`` receives each row's w h, its s, and its slope in any extra parameter. If
    ``saturated``, each row's index is the family's working response, and r includes that.
    """
    cdef Lanes lanes = Lanes(rows, point)
    cdef Family family = point.family
    cdef Tile* t = lanes.tile
    cdef list owner = lanes.cursor.owner
    cdef bint extra = family.indices == 2
    cdef int ld = padded(lanes.last + 1), table_ld = lanes.effects.ld, i
    cdef Py_ssize_t length = row_terms.shape[1]
    table = new_table(lanes.effects.dummies.size, table_ld)
    products, tallies = zeros((ld, ld)), new_tallies(1)
    cdef double* sums = doubles(table)
    cdef double* gram = doubles(products)
    cdef double* out = doubles(row_terms)
    cdef Tally* tally = tallies_in(tallies)
    cdef const double* theta = doubles(point.theta)
    cdef double* index = scratch(owner, 2 * LD)
    cdef double* terms = scratch(owner, padded(term_count(2)) * LD)
    cdef double* slope = (<OneIndex*>terms).slope
    cdef double* curve = &(<TwoIndices*>terms).curve[0] if extra else &(<OneIndex*>terms).curve[0]
    cdef double* r = lanes.z + lanes.last * LD
    cdef const double* offset
    cdef double[TILE] work
    cdef double size
    cdef Totals totals = Totals(0, 0, 0, INFINITY if near else 0)
    t.sums = scratch(owner, family.sums)
    for i in range(LD):
        index[LD + i] = theta[lanes.last - 1]
    with nogil:
        lanes.cursor.start(0, low, high)
        while lanes.next():
            offset = t.field[<int>OFFSET]
            if saturated:
                copy(index, family.prepare(t, work, tally), t.n)
                clear(index + t.n, t.span - t.n)
            else:
                simd.combine(index, lanes.z, lanes.columns, t.span, theta)
                for i in range(t.span):
                    index[i] += r[i] + (offset[i] if offset else 0)
            if t.uneven or t.n < t.span:  # a row that takes no part must not overflow
                for i in range(t.span):
                    index[i] = index[i] if t.weight[i] != 0 else 0
            family.evaluate(t, index, terms)
            totals.loglik += weighted_total(terms, t)
            for i in range(t.span):
                size = max(fabs(curve[i]), LEAST_CURVATURE)
                curve[i] = -size if near & (curve[i] < 0) else size
                r[i] = slope[i] / curve[i]
            if near:
                family.signs(t, work)
                totals.least_margin = least_margin(slope, r, work, t, totals.least_margin)
            if saturated:
                for i in range(t.span):
                    r[i] += index[i] - (offset[i] if offset else 0)
            if extra:
                add_extra(<TwoIndices*>terms, lanes.z + lanes.columns * LD, t, &totals)
                copy(out + 2 * length + t.window.first, (<TwoIndices*>terms).extra_slope, t.n)
            for i in range(t.span):
                work[i] = curve[i] * t.weight[i]
            copy(out + t.window.first, work, t.n)
            copy(out + length + t.window.first, slope, t.n)
            simd.gram(gram, ld, lanes.z, lanes.last + 1, t.span, work, &lanes.cursor.ahead)
            lanes.effects.dummies.scatter(sums, table_ld, t.window.first, lanes.z, t.n, work, NULL)
    return (table, products, np.array([totals.loglik, totals.extra_slope, totals.extra_curve]),
            totals.least_margin)


def fill_scores(Rows rows, Py_ssize_t low, Py_ssize_t high, point, slopes, scores):
    """Each lane but the last times the rows' ``slopes``, with a row of ``scores`` for each.

    The constant's is zero, as the effects absorb it, and NaN where a row takes no part.
    """
    cdef Lanes lanes = Lanes(rows, point)
    cdef Tile* t = lanes.tile
    cdef Py_ssize_t length = scores.shape[1]
    cdef const double* given = doubles(slopes)
    cdef double* first = doubles(scores)
    cdef double* out
    cdef const double* slope
    cdef int i, j
    with nogil:
        lanes.cursor.start(0, low, high)
        while lanes.next():
            out, slope = first + t.window.first, given + t.window.first
            for i in range(t.n):
                out[i] = 0 if t.weight[i] != 0 else NAN
            for j in range(1, lanes.last):
                for i in range(t.n):
                    out[j * length + i] = lanes.z[j * LD + i] * slope[i]


def add_change(table, change, theta, int last):
    """Add the change to all lanes of the table but the last, keeping the index at theta."""
    cdef Py_ssize_t rows = len(table)
    cdef int ld = table.shape[1], columns = len(theta), j
    cdef double* out = doubles(table)
    cdef const double* more = doubles(change)
    cdef const double* coefficient = doubles(theta)
    with nogil:
        for _ in range(rows):
            for j in range(last):
                out[j] += more[j]
            for j in range(columns):
                out[last] -= more[j] * coefficient[j]
            out, more = out + ld, more + ld
