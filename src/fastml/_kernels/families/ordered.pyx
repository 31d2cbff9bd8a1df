"""Ordered outcomes: log(F(cut_y - index) - F(cut_(y-1) - index)) for a symmetric law F.

Index 0 holds the constant, so the first cut is 0. Each further index is a later cut.
"""
from libc.math cimport NAN

from ..tiles.cursor cimport Tile
from ..tiles.isa cimport LD, TILE, simd
from ..tiles.memory cimport clear
from ..tiles.rows cimport RESPONSE
from ..tiles.records cimport Tally
from .family cimport Family
from .laws cimport Curve, Law, law_named
from .sums cimport count_levels

cdef enum:
    MOST_LEVELS = 128  # a row has about half the square of this many second derivatives


cdef class Ordered(Family):
    """The response numbers the levels from 0. The sums are their counts."""

    cdef str name
    cdef Law law

    def __init__(self, str law, int levels):
        if not 2 <= levels <= MOST_LEVELS:
            raise ValueError(f"levels must be from 2 to {MOST_LEVELS}")
        self.name, self.law, self.indices, self.sums = law, law_named(law), levels - 1, levels

    def __reduce__(self):
        return Ordered, (self.name, self.sums)

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        count_levels(tile, self.sums)
        return tile.field[<int>RESPONSE]

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef double[MOST_LEVELS] cut
        cdef double[TILE] near, far, side, bounded, ratio, rest
        cdef int[TILE] near_cut, far_cut
        cdef Curve a, b
        cdef double low, high, spread, gap, near_bend, far_bend
        cdef int count = self.indices, n = tile.span, i, j, k, level, above
        cdef double* slopes = terms + LD
        cdef double* curves = slopes + count * LD
        cdef bint in_order = True
        cut[0] = 0
        for j in range(1, count):
            cut[j] = index[j * LD]
            in_order &= cut[j] > cut[j - 1]

        # Mirror each interval so that it lies mostly above 0. Its chance is then the upper tail
        # at its near end less that at its far end, which an outer level does not have.
        for i in range(n):
            level = <int>y[i] if 0 <= y[i] <= count else 0
            j, k = max(level - 1, 0), min(level, count - 1)
            low, high = cut[j] - index[i], cut[k] - index[i]
            above = (level == count) | ((level > 0) & (low + high > 0))
            near_cut[i], far_cut[i] = k + (j - k) * above, j + (k - j) * above
            side[i], bounded[i] = 2 * above - 1, j != k
            near[i] = side[i] * (cut[near_cut[i]] - index[i])
            far[i] = side[i] * (cut[far_cut[i]] - index[i])
        self.law.upper(near, n, &a)
        self.law.upper(far, n, &b)
        for i in range(n):
            rest[i] = b.value[i] - a.value[i]
        simd.exp(ratio, rest, n)
        simd.expm1(rest, rest, n)
        for i in range(n):
            rest[i] = -rest[i] if bounded[i] != 0 else 1
            ratio[i] *= bounded[i] / rest[i]  # the far tail over the chance
        simd.log(rest, rest, n)

        clear(slopes, (count + count * (count + 1) // 2) * LD)
        for i in range(n):
            spread, gap = ratio[i] * (1 + ratio[i]), a.slope[i] - b.slope[i]
            near_bend, far_bend = -(1 + ratio[i]) * a.curve[i], ratio[i] * b.curve[i]
            # A row's two cuts. The first cut has no index: its terms are written over below.
            j, k = far_cut[i], near_cut[i]
            curves[(max(j, k) * (max(j, k) + 1) // 2 + min(j, k)) * LD + i] = (
                -spread * a.slope[i] * b.slope[i])
            slopes[j * LD + i] = -side[i] * ratio[i] * b.slope[i]
            curves[j * (j + 3) // 2 * LD + i] = far_bend + spread * b.slope[i] * b.slope[i]
            curves[j * (j + 1) // 2 * LD + i] = spread * gap * b.slope[i] - far_bend
            slopes[k * LD + i] = side[i] * (1 + ratio[i]) * a.slope[i]
            curves[k * (k + 3) // 2 * LD + i] = near_bend + spread * a.slope[i] * a.slope[i]
            curves[k * (k + 1) // 2 * LD + i] = -spread * gap * a.slope[i] - near_bend
            near[i] = near_bend + far_bend + spread * gap * gap
            far[i] = -side[i] * (a.slope[i] + ratio[i] * gap)
        for i in range(n):
            terms[i] = a.value[i] + rest[i] if in_order else NAN
            slopes[i], curves[i] = far[i], near[i]

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef int i
        for i in range(tile.span):
            out[i] = <int>(y[i] == self.indices) - <int>(y[i] == 0)
