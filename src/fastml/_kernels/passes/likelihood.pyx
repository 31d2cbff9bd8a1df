"""One fused pass: the log-likelihood, its score and the information, in the working basis.

With u_a a row's columns in index a, and l_a and l_ab the derivatives of its log-likelihood,
score_a = sum w l_a u_a and information_ab = -sum w l_ab u_a u_b'.
"""
from libc.math cimport INFINITY, NAN, fabs

from ..families.family cimport curve_term, slope_term, term_count
from ..linalg.congruence cimport mirror
from ..tiles.cursor cimport ONES, Split, Tile
from ..tiles.isa cimport LD, fm_matrix, padded, simd
from ..tiles.memory cimport doubles, scratch, zeros
from ..tiles.products cimport Blocks, Products, clear_matrix, moved, plain, weighted_sum
from ..tiles.records cimport Index, column_of, size_of
from ..tiles.rows cimport Rows
from .scores cimport Scores


# The sum over the rows of one term, times none, one or two of the tile's leading columns.
cdef struct Moment:
    int degree  # how many columns multiply the term
    int width  # how many leading columns they are taken from
    fm_matrix sums
    Blocks blocks  # in which a compact tile builds a moment of degree 2


cdef inline bint varies(const Index* index) noexcept nogil:
    return index.last > index.first


cdef inline int reach(const Index* index) noexcept nogil:
    return index.last if varies(index) else 1


cdef inline Py_ssize_t length(const Moment* moment) noexcept nogil:
    cdef Py_ssize_t ld = padded(moment.width)
    return ld * ld if moment.degree == 2 else ld * moment.degree


cdef void put_block(double* out, Py_ssize_t q, const double* lower, Py_ssize_t ld,
                    const Index* down, const Index* across) noexcept nogil:
    """The part of two indices' block that is on or above the diagonal, from their moment."""
    cdef int i, j, one, other
    for j in range(size_of(across)):
        other = column_of(across, j)
        for i in range(j + 1 if down == across else size_of(down)):
            one = column_of(down, i)
            out[(down.offset + i) * q + across.offset + j] = lower[
                max(one, other) * ld + min(one, other)]


cdef class Totals:
    """The moments that the derivatives up to some order need, one for each of the terms."""

    cdef Scores s
    cdef Products products  # None unless the tile is compact
    cdef Moment* moments
    cdef int count
    cdef int summed  # the terms up to this one include all that need a plain sum
    cdef fm_matrix storage  # those plain sums, and then the other moments'
    cdef Py_ssize_t size
    cdef double* low_parts  # of the information, in double-double arithmetic

    def __cinit__(self, Scores s, int order):
        cdef int indices = s.family.indices, a, b, c
        cdef const Index* layout = s.layout
        cdef Moment* moment
        self.s = s
        self.count = 1 if order == 0 else 1 + indices if order == 1 else term_count(indices)
        self.moments = <Moment*>scratch(s.cursor.owner, term_count(indices) * sizeof(Moment) // 8)
        self.products = None if s.compact is None else s.compact.products
        self.plan(0, 0, 1)
        for a in range(indices):
            self.plan(slope_term(a), varies(layout + a), reach(layout + a))
            for b in range(a + 1):
                self.plan(curve_term(indices, a, b), varies(layout + a) + varies(layout + b),
                          max(reach(layout + a), reach(layout + b)))
        self.size = padded(self.count)
        for c in range(self.count):
            self.size += length(self.moments + c)
        self.storage = plain(scratch(s.cursor.owner, self.size), 0)
        if s.work.low:
            self.storage.low = scratch(s.cursor.owner, self.size)
            self.low_parts = scratch(s.cursor.owner, s.width * s.width)
        cdef Py_ssize_t free = padded(self.count)
        for c in range(self.count):
            moment = self.moments + c
            moment.sums = moved(self.storage, free if moment.degree else c)
            moment.sums.ld = padded(moment.width) if moment.degree == 2 else 1
            free += length(moment)
            if not moment.degree:
                self.summed = c + 1
            elif moment.degree == 2 and self.products is not None:
                moment.blocks = self.products.new_blocks()

    cdef void plan(self, int term, int degree, int width) noexcept:
        """A compact tile's products take in all its columns."""
        self.moments[term].degree = degree
        self.moments[term].width = width if self.products is None else self.products.shape.width

    cdef void start(self) noexcept nogil:
        cdef int c
        clear_matrix(self.storage, self.size)
        for c in range(self.count):
            if self.moments[c].degree == 2 and self.products is not None:
                self.products.start_gram(&self.moments[c].blocks, self.moments[c].sums)

    cdef void add_tile(self) noexcept nogil:
        cdef const Tile* t = self.s.tile
        cdef double* terms = self.s.terms
        cdef const Moment* moment
        cdef int c
        if t.uneven or t.n < t.span:
            simd.scale_rows(terms, terms, self.count, t.span, t.weight)
        simd.dots(self.storage.high, terms, self.summed, t.span, ONES)
        if self.products is not None:
            self.add_compact_tile()
            return
        for c in range(self.count):
            moment = self.moments + c
            if moment.degree == 1 and not self.s.cursor.packed:
                moment.sums.high[0] += weighted_sum(terms + c * LD, ONES, t.span)
                self.s.cursor.direct.add_dots(moment.sums.high, t.window, terms + c * LD)
            elif moment.degree == 1:
                simd.dots(moment.sums.high, t.z, moment.width, t.span, terms + c * LD)
            elif moment.degree == 2:
                simd.gram(moment.sums.high, moment.sums.ld, t.z, moment.width, t.span,
                          terms + c * LD, &self.s.cursor.ahead)

    cdef void add_compact_tile(self) noexcept nogil:
        cdef Split rows = self.s.cursor.split(False)
        cdef double* terms = self.s.terms
        cdef Moment* moment
        cdef int c
        for c in range(self.count):
            moment = self.moments + c
            if moment.degree == 1:
                self.products.add_dots(moment.sums, &rows, plain(terms + c * LD, LD))
            elif moment.degree == 2:
                self.products.add_gram(&moment.blocks, &rows, terms + c * LD, &self.s.cursor.ahead)

    cdef void put_score(self, double* out) noexcept nogil:
        cdef fm_matrix score = fm_matrix(out, self.low_parts, self.s.width), sums
        cdef const Index* index
        cdef int a, i
        for a in range(self.s.family.indices):
            index, sums = self.s.layout + a, self.moments[slope_term(a)].sums
            for i in range(size_of(index)):
                out[index.offset + i] = sums.high[column_of(index, i)]
                if score.low:
                    score.low[index.offset + i] = sums.low[column_of(index, i)]
        self.s.whiten_vector(out, score)

    cdef int put_information(self, double* out) except -1 nogil:
        cdef int indices = self.s.family.indices, q = self.s.width, a, b
        cdef const Index* layout = self.s.layout
        cdef Moment* moment
        for a in range(indices):
            for b in range(a + 1):
                moment = self.moments + curve_term(indices, a, b)
                if moment.degree == 2 and self.products is not None:
                    self.products.close_gram(&moment.blocks)
                put_block(out, q, moment.sums.high, moment.sums.ld, layout + b, layout + a)
                if self.low_parts:
                    put_block(self.low_parts, q, moment.sums.low, moment.sums.ld, layout + b,
                              layout + a)
        mirror(out, q)
        if self.low_parts:
            mirror(self.low_parts, q)
        return self.s.whiten_matrix(out, fm_matrix(out, self.low_parts, q))


cdef bint all_finite(const double* values, Py_ssize_t count) noexcept nogil:
    cdef bint finite = True
    cdef Py_ssize_t i
    for i in range(count):
        finite &= fabs(values[i]) < INFINITY
    return finite


def derivatives(Rows rows, Py_ssize_t low, Py_ssize_t high, point, int order):
    """Per problem: the log-likelihood, the score and the information.

    Those beyond ``order`` are empty. The log-likelihood is NaN if any of them is not finite.
    """
    cdef Scores s = Scores(rows, point, True)
    cdef Totals totals = Totals(s, order)
    cdef Py_ssize_t problems = rows.problems, b
    cdef Py_ssize_t slopes = s.width if order > 0 else 0, curves = s.width if order > 1 else 0
    result = zeros((problems,)), zeros((problems, slopes)), zeros((problems, curves, curves))
    cdef double* loglik = doubles(result[0])
    cdef double* score = doubles(result[1])
    cdef double* information = doubles(result[2])
    if order < 2:
        s.skip_packing()
    with nogil:
        for b in range(problems):
            if not s.start(b, low, high):
                continue
            totals.start()
            while s.next():
                totals.add_tile()
            loglik[b] = totals.moments[0].sums.high[0]
            if slopes:
                totals.put_score(score + b * slopes)
            if curves:
                totals.put_information(information + b * curves * curves)
            if not (all_finite(loglik + b, 1) and all_finite(score + b * slopes, slopes)
                    and all_finite(information + b * curves * curves, curves * curves)):
                loglik[b] = NAN
    return result
