"""The multinomial logit: index_y - log sum_j exp(index_j), where the base level's index is 0."""
from ..tiles.cursor cimport Tile
from ..tiles.isa cimport LD, TILE, simd
from ..tiles.memory cimport clear
from ..tiles.rows cimport RESPONSE
from ..tiles.records cimport Tally
from .family cimport Family
from .sums cimport count_levels


cdef class Multinomial(Family):
    """The response numbers the levels from 0. The sums are their counts."""

    cdef int base

    def __init__(self, int levels, int base):
        self.indices, self.sums, self.base = levels - 1, levels, base

    def __reduce__(self):
        return Multinomial, (self.sums, self.base)

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        count_levels(tile, self.sums)
        return tile.field[<int>RESPONSE]

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef double[TILE] top, others, ties, over, own
        cdef double* slopes = terms + LD
        cdef double* odds
        cdef double* curve
        cdef double level, e, rest
        cdef int a, i, n = tile.span, count = self.indices
        # Odds are against the likeliest level, so none overflows. ``others`` leaves that level's
        # 1 out of their sum, which keeps the digits of a chance near 1.
        clear(top, n)
        for a in range(count):
            for i in range(n):
                top[i] = max(top[i], index[a * LD + i])
        for i in range(n):
            own[i] = -top[i]
        simd.exp(over, own, n)
        for i in range(n):
            others[i] = over[i] if over[i] != 1 else 0
            ties[i] = -1 if over[i] != 1 else 0
        for a in range(count):
            odds, level = slopes + a * LD, a + (a >= self.base)
            for i in range(n):
                odds[i] = index[a * LD + i] - top[i]
                own[i] = odds[i] if y[i] == level else own[i]
            simd.exp(odds, odds, n)
            for i in range(n):
                others[i] += odds[i] if odds[i] != 1 else 0
                ties[i] += 0 if odds[i] != 1 else 1
        for i in range(n):
            others[i] += ties[i]
            over[i] = 1 / (1 + others[i])
        simd.log1p(terms, others, n)
        for i in range(n):
            terms[i] = own[i] - terms[i]

        # From the last index down, so that those before it still hold their odds.
        for a in reversed(range(count)):
            odds, level = slopes + a * LD, a + (a >= self.base)
            curve = slopes + (count + a * (a + 1) // 2) * LD
            for i in range(n):
                e = odds[i] * over[i]
                rest = (others[i] + (1 - odds[i])) * over[i]
                curve[a * LD + i], top[i] = e * rest, -e * over[i]
                own[i] = rest if y[i] == level else -e
            simd.scale_rows(curve, slopes, a, n, top)
            for i in range(n):
                odds[i] = own[i]
