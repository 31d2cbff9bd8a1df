"""One fused pass: the log-likelihood, its score and the information, in the working basis.

With u_a a row's columns in index a, and l_a and l_ab the derivatives of its log-likelihood,
score_a = sum w l_a u_a and information_ab = -sum w l_ab u_a u_b'.
"""
from libc.math cimport INFINITY, NAN, fabs

from ..families.family cimport curve_term, slope_term, term_count
from ..tiles.cursor cimport ONES, Tile
from ..tiles.isa cimport LD, padded, simd
from ..tiles.memory cimport clear, copy, doubles, scratch, zeros
from ..tiles.records cimport Index, column_of, size_of
from ..tiles.rows cimport Rows
from .scores cimport Scores


# The sum over the rows of one term, times none, one or two of the tile's leading columns.
cdef struct Moment:
    int degree  # how many columns multiply the term
    int width  # how many leading columns they are taken from
    double* sums


cdef inline bint varies(const Index* index) noexcept nogil:
    return index.last > index.first


cdef inline int reach(const Index* index) noexcept nogil:
    return index.last if varies(index) else 1


cdef class Totals:
    """The moments that the derivatives up to some order need, one for each of the terms."""

    cdef Scores s
    cdef Moment* moments
    cdef int count
    cdef int summed  # the terms up to this one include all that need a plain sum
    cdef double* storage  # those plain sums, and then the other moments'
    cdef Py_ssize_t size

    def __cinit__(self, Scores s, int order):
        cdef int indices = s.family.indices, a, b, c
        cdef const Index* layout = s.layout
        cdef Moment* moment
        self.s = s
        self.count = 1 if order == 0 else 1 + indices if order == 1 else term_count(indices)
        self.moments = <Moment*>scratch(s.cursor.owner, term_count(indices) * sizeof(Moment) // 8)
        self.moments[0] = Moment(0, 1, NULL)
        for a in range(indices):
            self.moments[slope_term(a)] = Moment(varies(layout + a), reach(layout + a), NULL)
            for b in range(a + 1):
                self.moments[curve_term(indices, a, b)] = Moment(
                    varies(layout + a) + varies(layout + b),
                    max(reach(layout + a), reach(layout + b)), NULL)
        self.size = padded(self.count)
        for c in range(self.count):
            self.size += self.length(self.moments + c)
        self.storage = scratch(s.cursor.owner, self.size)
        cdef double* free = self.storage + padded(self.count)
        for c in range(self.count):
            moment = self.moments + c
            moment.sums = free if moment.degree else self.storage + c
            free += self.length(moment)
            if not moment.degree:
                self.summed = c + 1

    cdef inline Py_ssize_t length(self, const Moment* moment) noexcept nogil:
        cdef Py_ssize_t ld = padded(moment.width)
        return ld * ld if moment.degree == 2 else ld * moment.degree

    cdef void add_tile(self) noexcept nogil:
        cdef const Tile* t = self.s.tile
        cdef double* terms = self.s.terms
        cdef const Moment* moment
        cdef int c
        if t.uneven or t.n < t.span:
            simd.scale_rows(terms, terms, self.count, t.span, t.weight)
        simd.dots(self.storage, terms, self.summed, t.span, ONES)
        for c in range(self.count):
            moment = self.moments + c
            if moment.degree == 1:
                simd.dots(moment.sums, t.z, moment.width, t.span, terms + c * LD)
            elif moment.degree == 2:
                simd.gram(moment.sums, padded(moment.width), t.z, moment.width, t.span,
                          terms + c * LD, &self.s.cursor.ahead)

    cdef void put_score(self, double* out) noexcept nogil:
        cdef int q = self.s.width, a, i
        cdef const Index* index
        for a in range(self.s.family.indices):
            index = self.s.layout + a
            for i in range(size_of(index)):
                out[index.offset + i] = self.moments[slope_term(a)].sums[column_of(index, i)]
        if not self.s.whitened:
            copy(self.s.work, out, q)
            simd.matmul(out, self.s.work, q, 1, self.s.whitener, q, 1, q, q)

    cdef void put_information(self, double* out) noexcept nogil:
        cdef int indices = self.s.family.indices, a, b
        for a in range(indices):
            for b in range(a + 1):
                self.put_block(out, self.moments + curve_term(indices, a, b), self.s.layout + a,
                               self.s.layout + b)
        self.s.whiten_matrix(out)

    cdef void put_block(self, double* out, const Moment* moment, const Index* down,
                        const Index* across) noexcept nogil:
        cdef Py_ssize_t q = self.s.width, ld = padded(moment.width) if moment.degree == 2 else 1
        cdef int i, j, row, column, one, other
        for i in range(size_of(down)):
            row, one = down.offset + i, column_of(down, i)
            for j in range(size_of(across)):
                column, other = across.offset + j, column_of(across, j)
                out[row * q + column] = out[column * q + row] = moment.sums[
                    max(one, other) * ld + min(one, other)]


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
    cdef Scores s = Scores(rows, point)
    cdef Totals totals = Totals(s, order)
    cdef Py_ssize_t problems = rows.problems, b
    cdef Py_ssize_t slopes = s.width if order > 0 else 0, curves = s.width if order > 1 else 0
    result = zeros((problems,)), zeros((problems, slopes)), zeros((problems, curves, curves))
    cdef double* loglik = doubles(result[0])
    cdef double* score = doubles(result[1])
    cdef double* information = doubles(result[2])
    with nogil:
        for b in range(problems):
            if not s.start(b, low, high):
                continue
            clear(totals.storage, totals.size)
            while s.next():
                totals.add_tile()
            loglik[b] = totals.moments[0].sums[0]
            if slopes:
                totals.put_score(score + b * slopes)
            if curves:
                totals.put_information(information + b * curves * curves)
            if not (all_finite(loglik + b, 1) and all_finite(score + b * slopes, slopes)
                    and all_finite(information + b * curves * curves, curves * curves)):
                loglik[b] = NAN
    return result
