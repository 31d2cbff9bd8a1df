"""Counts with extra zeros, whose chance is the logistic function of index 1.

With g that index and c the count model's log-likelihood, a row has c - log(1 + e^g), and a zero
has log(e^c + e^g) in place of c. Index 2, if there is one, is the count model's extra parameter.
"""
from ..tiles.cursor cimport FRACTIONAL, ONES, Tile, reject
from ..tiles.isa cimport LD, TILE
from ..tiles.memory cimport copy
from ..tiles.rows cimport RESPONSE
from .factorials cimport is_whole
from ..tiles.records cimport Tally
from .family cimport Family
from .laws cimport Curve, Law, law_named
from .sums cimport weighted_total

cdef Law LOGISTIC = law_named("logistic")


cdef class Inflated(Family):
    """After the count model's sums come those of the zeros and of all rows."""

    cdef Family counts

    def __init__(self, Family counts):
        self.counts, self.indices, self.sums = counts, counts.indices + 1, counts.sums + 2

    def __reduce__(self):
        return Inflated, (self.counts,)

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef int i
        for i in range(tile.n):
            if y[i] > 0 and not is_whole(y[i]):
                reject(tile, i, FRACTIONAL, -1 - RESPONSE)
        for i in range(tile.span):
            working[i] = y[i] == 0
        tile.sums[self.sums - 2] += weighted_total(tile, working)
        tile.sums[self.sums - 1] += weighted_total(tile, ONES)
        return self.counts.prepare(tile, working, tally)

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef const double* g = index + LD
        cdef double[2 * LD] own
        cdef double[6 * LD] c
        cdef double[TILE] gap, counted, spread
        cdef Curve prior, posterior
        cdef int i, n = tile.span
        cdef bint extra = self.indices == 3
        cdef double* curves = terms + (1 + self.indices) * LD
        cdef const double* bends = c + self.indices * LD
        cdef double slope, other, kept
        copy(own, index, n)
        if extra:
            copy(own + LD, index + 2 * LD, n)
        self.counts.evaluate(tile, own, c)
        for i in range(n):
            gap[i] = c[i] - g[i]
        LOGISTIC.upper(g, n, &prior)
        LOGISTIC.upper(gap, n, &posterior)  # the log chance that a zero is an extra one
        for i in range(n):
            # The chance that the row came from the count model, and that chance's variance.
            counted[i] = -posterior.slope[i] if y[i] == 0 else 1
            spread[i] = -posterior.curve[i] if y[i] == 0 else 0
            kept = counted[i]
            terms[i] = prior.value[i] + (g[i] - posterior.value[i] if y[i] == 0 else c[i])
            # Where a zero cannot be a count, the count model's terms may have overflowed.
            slope = c[LD + i] if kept > 0 else 0
            terms[LD + i], terms[2 * LD + i] = kept * slope, (1 - kept) + prior.slope[i]
            curves[i] = (kept * bends[i] if kept > 0 else 0) - spread[i] * slope * slope
            curves[LD + i], curves[2 * LD + i] = spread[i] * slope, -prior.curve[i] - spread[i]
        if not extra:
            return
        for i in range(n):
            slope, other = c[LD + i], c[2 * LD + i]
            terms[3 * LD + i] = counted[i] * other
            curves[3 * LD + i] = counted[i] * bends[LD + i] - spread[i] * slope * other
            curves[4 * LD + i] = spread[i] * other
            curves[5 * LD + i] = counted[i] * bends[2 * LD + i] - spread[i] * other * other

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        self.counts.signs(tile, out)
