"""One fused pass: the log-likelihood, its score and the information, in the working basis.

score = sum w l' u and information = -sum w l'' u u', bordered by the extra parameter.
"""
from ..tiles.cursor cimport ONES
from ..tiles.isa cimport padded, simd
from ..tiles.memory cimport clear, copy, doubles, scratch, zeros
from ..tiles.rows cimport Rows
from .scores cimport Scores


cdef void add_tile(double* totals, const Tile* t, Terms* terms, bint extra,
                   fm_ahead* ahead) noexcept nogil:
    """``totals`` holds the information's lower triangle, the score, its border and some sums."""
    cdef int k = t.width - 1, ld = padded(t.width)
    cdef double* score = totals + ld * ld
    if t.uneven or t.n < t.span:
        simd.scale_rows(terms.value, terms.value, 6 if extra else 3, t.span, t.weight)
    simd.dots(score + 2 * ld, terms.value, 5 if extra else 1, t.span, ONES)
    simd.dots(score, t.z, k, t.span, terms.slope)
    if extra:
        simd.dots(score + ld, t.z, k, t.span, terms.cross)
    simd.gram(totals, ld, t.z, k, t.span, terms.curve, ahead)


cdef double close_totals(double* totals, int width, bint extra) noexcept nogil:
    """Put the extra parameter's sums in their places, and return the log-likelihood."""
    cdef int k = width - 1, ld = padded(width)
    cdef double* score = totals + ld * ld
    cdef const double* sums = score + 2 * ld
    score[k], score[ld + k] = sums[3] * extra, sums[4]
    copy(totals + k * ld, score + ld, width)
    return sums[0]


def derivatives(Rows rows, Py_ssize_t low, Py_ssize_t high, point):
    """Per problem, one row: the log-likelihood, then the score, then the information."""
    cdef int m = rows.width, ld = padded(m)
    cdef Scores s = Scores(rows, point)
    cdef bint extra = s.family.has_extra
    cdef Py_ssize_t b
    result = zeros((rows.problems, 1 + m + m * m))
    cdef double* first = doubles(result)
    cdef double* totals = scratch(s.cursor.owner, totals_size(ld))
    cdef double* out
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            clear(totals, totals_size(ld))
            while s.next():
                add_tile(totals, s.tile, s.terms, extra, &s.cursor.ahead)
            out = first + b * (1 + m + m * m)
            out[0] = close_totals(totals, m, extra)
            if s.whitened:
                copy(out + 1, totals + ld * ld, m)
            else:
                simd.matmul(out + 1, totals + ld * ld, m, 1, s.whitener, m, 1, m, m)
            s.finish(out + 1 + m, totals)
    return result
