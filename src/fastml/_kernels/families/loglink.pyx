"""Outcomes with mean exp(index): Poisson, negative binomial and gamma.

Each lgamma is written as Stirling's formula plus its remainder c, and the large terms are
cancelled on paper, so that counts of 1e9 and nearly Poisson data keep their digits.
"""
from libc.math cimport M_PI, exp, fabs, log

from ..tiles.cursor cimport FRACTIONAL, NEGATIVE, NOT_POSITIVE, Tile, reject
from .family cimport Family, OneIndex, TwoIndices
from ..tiles.isa cimport LD, PAD, TILE, simd
from ..tiles.records cimport Tally
from ..tiles.rows cimport RESPONSE

cdef double LOG_TWO_PI = log(2 * M_PI)


cdef inline bint is_whole(double x) noexcept nogil:
    return x >= 2.0**52 or (x + 2.0**52) - 2.0**52 == x


cdef struct Remainder:
    double value[PAD]
    double slope[PAD]
    double curve[PAD]


cdef Remainder remainder_at(double x) noexcept nogil:
    cdef Remainder c
    cdef double[PAD] lanes
    cdef int i
    for i in range(PAD):
        lanes[i] = x
    simd.stirling(c.value, c.slope, c.curve, lanes, 1)
    return c


cdef void compute_factorials(const double* y, int n, double* log_y, double* rest) noexcept nogil:
    """log y and log y! - (y log y - y); both are 0 where y is."""
    cdef int i
    for i in range(n):
        log_y[i] = y[i] if y[i] > 0 else 1
    simd.stirling(rest, NULL, NULL, log_y, n)
    simd.log(log_y, log_y, n)
    for i in range(n):
        rest[i] = (rest[i] + 0.5 * (log_y[i] + LOG_TWO_PI)) * (1.0 if y[i] > 0 else 0.0)


cdef double[TILE] COUNTS, LOGS, RESTS
COUNTS = list(range(TILE))
compute_factorials(COUNTS, TILE, LOGS, RESTS)


cdef bint factorial_terms(const double* y, int n, double* log_y, double* rest) noexcept nogil:
    """The same, from a table if the counts are all small. True if they are."""
    cdef int i, count
    for i in range(n):
        count = <int>y[i] if 0 <= y[i] < TILE else 0
        if count != y[i]:
            compute_factorials(y, n, log_y, rest)
            return False
        log_y[i], rest[i] = LOGS[count], RESTS[count]
    return True


cdef class Poisson(Family):
    """y (d - expm1 d) - (log y! - y log y + y) with d = index - log y"""

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef int i
        for i in range(tile.span):
            working[i] = y[i] + 0.5
        for i in range(tile.n):
            if y[i] < 0:
                reject(tile, i, NEGATIVE, -1 - RESPONSE)
            elif not is_whole(y[i]):
                tally.non_integer += 1
                if self.indices > 1:
                    reject(tile, i, FRACTIONAL, -1 - RESPONSE)
        simd.log(working, working, tile.span)
        return working

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef OneIndex* out = <OneIndex*>terms
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef double[TILE] gap, rest, growth
        cdef double near
        cdef int i, n = tile.span
        cdef bint small = factorial_terms(y, n, gap, rest)
        simd.exp(out.curve, index, n)
        for i in range(n):
            gap[i] = index[i] - gap[i]
            out.slope[i] = y[i] - out.curve[i]
            out.value[i] = y[i] * gap[i] + out.slope[i] - rest[i]
        if small:  # then that sum loses little to cancellation
            return
        simd.expm1(growth, gap, n)
        for i in range(n):
            near = y[i] * (gap[i] - growth[i]) - rest[i]
            out.value[i] = near if fabs(gap[i]) < min(y[i] * 1e-3, 1.0) else out.value[i]

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        cdef int i
        for i in range(tile.span):
            out[i] = -1 if tile.field[<int>RESPONSE][i] == 0 else 0


cdef class NegativeBinomial(Poisson):
    """With r = 1 / alpha, u = (y - mu) / (r + mu) and L = log1p(u):

    r L + y log1p(-r u / y) - log1p(y / r) / 2 + c(y + r) - c(r) - (log y! - y log y + y)
    """

    def __init__(self):
        self.indices = 2

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef TwoIndices* out = <TwoIndices*>terms
        cdef double extra = index[LD]
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef double[TILE] log_y, rest, mean, excess, share, ratio, pull, width, c0, c1, c2
        cdef double r = exp(-extra), alpha = 1 / r, u, over, bend, first, second, total
        cdef Remainder c = remainder_at(r)
        cdef int i, n = tile.span
        factorial_terms(y, n, log_y, rest)
        simd.exp(mean, index, n)
        for i in range(n):
            over = 1 / (r + mean[i])
            share[i], ratio[i] = mean[i] * over, (y[i] + r) * over
            excess[i] = u = (y[i] - mean[i]) * over
            pull[i] = -r * u / max(y[i], 1.0)
            width[i], c0[i] = y[i] * alpha, y[i] + r
        simd.stirling(c0, c1, c2, c0, n)
        simd.log(out.value, ratio, n)
        simd.log1p(out.slope, excess, n)
        simd.log1p(out.curve, pull, n)
        simd.log1p(width, width, n)
        for i in range(n):
            u, over = excess[i], 1 / (y[i] + r)
            total = out.slope[i] if u > -0.5 else out.value[i]
            bend = (total - u if fabs(u) > 2e-3 else
                    -u * u * (0.5 - u * (1.0 / 3 - u * (0.25 - u * (0.2 - u * (1.0 / 6))))))
            first = r * (bend + c1[i] - c.slope[0]) + 0.5 * y[i] * over
            second = (r * r * (u * u * over + c2[i] - c.curve[0])
                      - 0.5 * y[i] * (y[i] + 2 * r) * over * over)
            out.value[i] = (r * total - 0.5 * width[i] + (c0[i] - c.value[0]) - rest[i] + y[i]
                            * (out.curve[i] if pull[i] > -0.5 else total + index[i] - log_y[i]))
            out.slope[i], out.curve[i] = r * u, r * share[i] * ratio[i]
            out.extra_slope[i], out.extra_curve[i] = -first, -first - second
            out.cross[i] = r * u * share[i]


cdef class Gamma(Family):
    """a (d - expm1 d) + log(a / 2 pi) / 2 - c(a) - log y, with shape a and d = log y - index"""

    def __init__(self):
        self.indices = 2

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef int i
        for i in range(tile.n):
            if not y[i] > 0:
                reject(tile, i, NOT_POSITIVE, -1 - RESPONSE)
        simd.log(working, y, tile.span)
        return working

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef TwoIndices* out = <TwoIndices*>terms
        cdef double extra = index[LD]
        cdef double[TILE] log_y, gap, growth
        cdef double a = exp(extra), fit
        cdef Remainder c = remainder_at(a)
        cdef double constant = 0.5 * (extra - LOG_TWO_PI) - c.value[0]
        cdef double first = a * c.slope[0], second = first + a * a * c.curve[0]
        cdef int i, n = tile.span
        simd.log(log_y, tile.field[<int>RESPONSE], n)
        for i in range(n):
            gap[i] = log_y[i] - index[i]
        simd.expm1(growth, gap, n)
        simd.exp(out.curve, gap, n)
        for i in range(n):
            fit = a * (gap[i] - growth[i])
            out.value[i] = fit + constant - log_y[i]
            out.slope[i], out.cross[i] = a * growth[i], -a * growth[i]
            out.curve[i] *= a
            out.extra_slope[i], out.extra_curve[i] = fit + 0.5 - first, second - fit
