"""Outcomes with mean exp(index): Poisson, negative binomial and gamma.

Each lgamma is written as Stirling's formula plus its remainder c, and the large terms are
cancelled on paper, so that counts of 1e9 and nearly Poisson data keep their digits.
"""
from libc.math cimport M_PI, exp, fabs, log

from ..tiles.cursor cimport FRACTIONAL, NEGATIVE, NOT_POSITIVE, ONES, Tile, reject
from ..tiles.isa cimport LD, TILE, simd
from ..tiles.memory cimport copy
from ..tiles.records cimport Tally
from ..tiles.rows cimport OFFSET, RESPONSE
from .factorials cimport Remainder, factorial_terms, is_whole, remainder_at
from .family cimport Family, OneIndex, TwoIndices
from .sums cimport weighted_total

cdef double LOG_TWO_PI = log(2 * M_PI)


cdef void add_power_sums(Tile* tile, const double* log_y, double power) noexcept nogil:
    """Four sums that give the deviance of a constant, where the variance goes as mean^p.

    With o the offset they are of 1, y e^((1 - p) o), e^((2 - p) o) and y^(2 - p). The last says
    nothing where p is 1 or 2, and gives way to y (log y - o) or o - log y.
    """
    cdef const double* y = tile.field[<int>RESPONSE]
    cdef const double* offset = tile.field[<int>OFFSET]
    cdef double[TILE] part
    cdef double rows = weighted_total(tile, ONES)
    cdef int i, n = tile.span
    tile.sums[0] += rows
    if offset:
        raise_to(part, offset, 2 - power, n)
        tile.sums[2] += weighted_total(tile, part)
        raise_to(part, offset, 1 - power, n)
        simd.scale_rows(part, part, 1, n, y)
        tile.sums[1] += weighted_total(tile, part)
        for i in range(n):
            part[i] = log_y[i] - offset[i]
    else:
        tile.sums[1] += weighted_total(tile, y)
        tile.sums[2] += rows
        copy(part, log_y, n)
    if power == 1:
        simd.scale_rows(part, part, 1, n, y)
    elif power != 2:
        raise_to(part, log_y, 2 - power, n)
        for i in range(n):
            part[i] = part[i] if y[i] > 0 else 0
    tile.sums[3] += weighted_total(tile, part) * (-1 if power == 2 else 1)


cdef void raise_to(double* out, const double* log_x, double power, int n) noexcept nogil:
    cdef int i
    if power == 0:
        copy(out, ONES, n)
        return
    for i in range(n):
        out[i] = power * log_x[i]
    simd.exp(out, out, n)


cdef void zeros_fall(const Tile* tile, double* signs) noexcept nogil:
    cdef int i
    for i in range(tile.span):
        signs[i] = -1 if tile.field[<int>RESPONSE][i] == 0 else 0


cdef class Poisson(Family):
    """y (d - expm1 d) - (log y! - y log y + y) with d = index - log y

    After the four sums of ``add_power_sums`` comes that of the saturated log-likelihood.
    """

    def __init__(self):
        self.sums = 5

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef double[TILE] log_y, rest
        cdef bint small = factorial_terms(y, tile.span, log_y, rest)
        cdef int i
        add_power_sums(tile, log_y, 1)
        tile.sums[4] -= weighted_total(tile, rest)
        for i in range(tile.span):
            working[i] = y[i] + 0.5
        for i in range(0 if small else tile.n):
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
        zeros_fall(tile, out)


cdef class NegativeBinomial(Poisson):
    """With r = 1 / alpha, u = (y - mu) / (r + mu) and L = log1p(u):

    r L + y log1p(-r u / y) - log1p(y / r) / 2 + c(y + r) - c(r) - (log y! - y log y + y)
    """

    def __init__(self):
        self.indices, self.sums = 2, 5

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
        self.indices, self.sums = 2, 4

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef int i
        for i in range(tile.n):
            if not y[i] > 0:
                reject(tile, i, NOT_POSITIVE, -1 - RESPONSE)
        simd.log(working, y, tile.span)
        add_power_sums(tile, working, 2)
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
