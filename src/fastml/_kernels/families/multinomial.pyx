"""The multinomial logit: index_y - log sum_j exp(index_j), where the base level's index is 0."""
from ..tiles.cursor cimport Tile
from ..tiles.isa cimport LD, TILE, simd
from ..tiles.memory cimport clear
from ..tiles.rows cimport RESPONSE
from ..tiles.records cimport Tally
from .family cimport Family, curve_term
from .sums cimport count_levels

# Up to these odds, 1 less a chance keeps twelve digits.
cdef double MODERATE_ODDS = 4096


cdef bint odds_against_base(const double* index, int count, int n, double* odds,
                            double* total) noexcept nogil:
    """Each index's odds and their total. False if some are too long for that to be accurate."""
    cdef int a, i, long_odds = 0
    clear(total, n)
    for a in range(count):
        simd.exp(odds + a * LD, index + a * LD, n)
        for i in range(n):
            total[i] += odds[a * LD + i]
    for i in range(n):
        long_odds |= total[i] > MODERATE_ODDS
    return not long_odds


cdef void odds_against_likeliest(const double* index, int count, int n, double* odds,
                                 double* others, double* own) noexcept nogil:
    """Odds that cannot overflow, and their total without that level's own 1.

    ``own``, the index of each row's outcome, is measured from that level's too.
    """
    cdef double[TILE] top, base, ties
    cdef double* each
    cdef int a, i
    clear(top, n)
    for a in range(count):
        for i in range(n):
            top[i] = max(top[i], index[a * LD + i])
    for i in range(n):
        own[i] -= top[i]
        others[i], ties[i] = 0, -1
    for a in range(count + 1):
        each = odds + a * LD if a < count else base
        for i in range(n):
            each[i] = (index[a * LD + i] if a < count else 0) - top[i]
        simd.exp(each, each, n)
        for i in range(n):
            others[i] += each[i] if each[i] != 1 else 0
            ties[i] += 0 if each[i] != 1 else 1
    for i in range(n):
        others[i] += ties[i]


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
        cdef double[TILE] others, over, own, minus
        cdef double* slopes = terms + LD
        cdef double* odds
        cdef double* curve
        cdef double level, chance, rest
        cdef int a, i, n = tile.span, count = self.indices
        clear(own, n)
        for a in range(count):
            level = a + (a >= self.base)
            for i in range(n):
                own[i] += index[a * LD + i] if y[i] == level else 0
        if not odds_against_base(index, count, n, slopes, others):
            odds_against_likeliest(index, count, n, slopes, others, own)
        simd.log1p(terms, others, n)
        for i in range(n):
            terms[i], over[i] = own[i] - terms[i], 1 / (1 + others[i])

        # From the last index down, so that those before it still hold their odds.
        for a in reversed(range(count)):
            odds, level = slopes + a * LD, a + (a >= self.base)
            curve = terms + curve_term(count, a, 0) * LD
            for i in range(n):
                chance = odds[i] * over[i]
                rest = (others[i] + (1 - odds[i])) * over[i]
                curve[a * LD + i], minus[i] = chance * rest, -chance * over[i]
                odds[i] = rest if y[i] == level else -chance
            simd.scale_rows(curve, slopes, a, n, minus)
