"""The quasi-likelihood of a mean exp(index) whose variance goes as its power p.

Minus half the deviance: with d = index - log y and g(a) = expm1(a d) / a, it is
y^(2 - p) (g(1 - p) - g(2 - p)), and -exp((2 - p) index) / (2 - p) where y is 0.
"""
from ..tiles.cursor cimport NEGATIVE, NOT_POSITIVE, Tile, reject
from ..tiles.isa cimport LD, TILE, simd
from ..tiles.memory cimport copy
from ..tiles.rows cimport RESPONSE
from ..tiles.records cimport Tally
from .family cimport Family
from .loglink cimport add_power_sums, zeros_fall


cdef void box_cox(double* out, const double* log_x, double power, int n) noexcept nogil:
    """(x^power - 1) / power, whose limit at 0 is log x."""
    cdef double over = 1 / power
    cdef int i
    if power == 0:
        copy(out, log_x, n)
        return
    for i in range(n):
        out[i] = power * log_x[i]
    simd.expm1(out, out, n)
    for i in range(n):
        out[i] *= over


cdef class Tweedie(Family):
    cdef double power

    def __init__(self, double power):
        self.power, self.indices, self.sums = power, 1, 4

    def __reduce__(self):
        return Tweedie, (self.power,)

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef double[TILE] log_y
        cdef double mean = 0
        cdef int i
        for i in range(tile.n):
            if y[i] < 0 or (y[i] == 0 and self.power >= 2):
                reject(tile, i, NEGATIVE if self.power < 2 else NOT_POSITIVE, -1 - RESPONSE)
            mean += y[i] / tile.n
        tally.non_integer += tile.n  # it is never a true likelihood
        for i in range(tile.span):
            log_y[i] = y[i] if y[i] > 0 else 1
        simd.log(log_y, log_y, tile.span)
        add_power_sums(tile, log_y, self.power)
        # Amounts have no natural unit, so a zero is moved towards the mean, not by a half.
        for i in range(tile.span):
            working[i] = 0.5 * (y[i] + mean) if mean > 0 else 1
        simd.log(working, working, tile.span)
        return working

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef double[TILE] gap, size, low, high
        cdef double a = 1 - self.power, b = 2 - self.power, at_zero = -1 / b, observed, fitted
        cdef int i, n = tile.span
        for i in range(n):
            gap[i] = y[i] if y[i] > 0 else 1
        simd.log(gap, gap, n)
        for i in range(n):
            size[i] = b * (gap[i] if y[i] > 0 else index[i])
            gap[i] = index[i] - gap[i] if y[i] > 0 else 0
        simd.exp(size, size, n)
        box_cox(low, gap, a, n)
        box_cox(high, gap, b, n)
        for i in range(n):
            # y mean^(1 - p) and mean^(2 - p), over size, less one.
            observed, fitted = a * low[i] if y[i] > 0 else -1, b * high[i]
            terms[i] = size[i] * (low[i] - high[i] if y[i] > 0 else at_zero)
            terms[LD + i] = size[i] * (observed - fitted)
            terms[2 * LD + i] = size[i] * (1 + b * fitted - a * observed)

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        zeros_fall(tile, out)
