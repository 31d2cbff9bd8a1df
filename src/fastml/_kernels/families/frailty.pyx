"""A law whose hazard is multiplied by a gamma frailty with mean 1 and variance theta.

If the law has the cumulative hazard H(z), and L = log(1 + theta H), the mixture has the log
survival -L / theta, and its log hazard is the law's less L. The parameter is log theta.
"""
from libc.math cimport exp

import numpy as np

from ..tiles.cursor cimport ONES
from ..tiles.isa cimport TILE, padded, simd, tiles
from ..tiles.memory cimport clear, copy, doubles
from .laws cimport law_named, logistic_upper

# With y = theta H / (1 + theta H), L - y = y^2 / 2 + y^3 / 3 + ... Below this y, eight terms are
# exact to rounding, and above it the subtraction loses two digits at most.
cdef double SERIES_BELOW = 0.01

# A chance of ending below this is the law's own, whatever the frailty.
cdef double NEGLIGIBLE = 1e-100

cdef double[LD] ZEROS


# L, its two derivatives in z, and y, which is its derivative in log theta.
cdef struct Selection:
    Curve in_z
    double share[LD]


cdef void select(const Law* law, const double* z, double log_frailty, int n,
                 Selection* out) noexcept nogil:
    cdef Curve* c = &out.in_z
    cdef double theta = exp(log_frailty), left
    cdef int i
    if law.proportional:  # H = e^z, which may overflow where L does not
        for i in range(n):
            out.share[i] = z[i] + log_frailty
        logistic_upper(out.share, n, c)
        for i in range(n):
            c.value[i], c.slope[i], c.curve[i] = -c.value[i], -c.slope[i], -c.curve[i]
            out.share[i] = c.slope[i]
        return
    law.upper(z, n, c)
    for i in range(n):
        c.value[i] *= -theta
        left = 1 / (1 + c.value[i])
        out.share[i] = c.value[i] * left
        c.slope[i] *= -theta * left
        c.curve[i] = -theta * left * c.curve[i] - c.slope[i] * c.slope[i]
    simd.log1p(c.value, c.value, n)


cdef inline double beyond_linear(double y) noexcept nogil:
    return y * y * (1 / 2.0 + y * (1 / 3.0 + y * (1 / 4.0 + y * (1 / 5.0 + y * (
        1 / 6.0 + y * (1 / 7.0 + y * (1 / 8.0 + y * (1 / 9.0))))))))


cdef void mix(const Law* law, const double* z, double lasted, const double* ended,
              double log_frailty, int n, FrailCurve* out) noexcept nogil:
    """``lasted`` times the log survival, plus ``ended`` times the log hazard."""
    cdef Selection s
    cdef Curve hazard
    cdef double over = lasted * exp(-log_frailty), y, d, excess
    cdef int i
    select(law, z, log_frailty, n, &s)
    law.hazard(z, n, &hazard)
    for i in range(n):
        y, d = s.share[i], ended[i]
        excess = beyond_linear(y) if y < SERIES_BELOW else s.in_z.value[i] - y
        out.in_z.value[i] = d * hazard.value[i] - (over + d) * s.in_z.value[i]
        out.in_z.slope[i] = d * hazard.slope[i] - (over + d) * s.in_z.slope[i]
        out.in_z.curve[i] = d * hazard.curve[i] - (over + d) * s.in_z.curve[i]
        out.slope[i] = over * excess - d * y
        out.cross[i] = s.in_z.slope[i] * (over * y - d * (1 - y))
        out.curve[i] = over * (y * y - excess) - d * y * (1 - y)


cdef void frail_spell(const Law* law, const double* z, const double* ended, double log_frailty,
                      int n, FrailCurve* out) noexcept nogil:
    """The log density where ``ended`` is 1, and the log survival where it is 0 or NULL."""
    mix(law, z, 1, ended if ended else &ZEROS[0], log_frailty, n, out)


cdef void frail_lower(const Law* law, const double* z, double log_frailty, int n,
                      FrailCurve* out) noexcept nogil:
    """log(1 - S)"""
    cdef Curve* c = &out.in_z
    cdef Curve own
    cdef double[TILE] survive, fail, logs
    cdef double odds, along, across
    cdef int i
    frail_spell(law, z, NULL, log_frailty, n, out)
    law.lower(z, n, &own)
    simd.exp(survive, c.value, n)
    simd.expm1(fail, c.value, n)
    for i in range(n):
        fail[i], logs[i] = -fail[i], -survive[i]
    simd.log(c.value, fail, n)
    simd.log1p(logs, logs, n)
    for i in range(n):
        if fail[i] < NEGLIGIBLE:
            c.value[i], c.slope[i], c.curve[i] = own.value[i], own.slope[i], own.curve[i]
            out.slope[i] = out.cross[i] = out.curve[i] = 0
            continue
        odds = survive[i] / fail[i]
        along, across = -odds * c.slope[i], -odds * out.slope[i]
        c.value[i] = logs[i] if odds < 1 else c.value[i]
        c.curve[i] = along * (c.slope[i] - along) - odds * c.curve[i]
        out.cross[i] = along * (out.slope[i] - across) - odds * out.cross[i]
        out.curve[i] = across * (out.slope[i] - across) - odds * out.curve[i]
        c.slope[i], out.slope[i] = along, across


def frail_curve(str law, str part, z, double log_frailty):
    """The log of the mixture's "density", "hazard", "upper" or "lower" tail at z, with derivatives.

    They are the first and second in z, and then in log theta the first, the mixed and the second.
    """
    cdef Law shapes = law_named(law)
    cdef bint lower = part == "lower", lasted = part != "hazard"
    cdef const double* ended = &ZEROS[0] if part == "upper" else ONES
    flat = np.require(z, float, ("C", "A"))
    result = np.empty((6, *np.shape(z)))
    cdef const double* given = doubles(flat)
    cdef double* out = doubles(result)
    cdef Py_ssize_t size = flat.size, first
    cdef double[TILE] buffer
    cdef FrailCurve curve
    cdef int n, c
    with nogil:
        clear(buffer, TILE)
        for first in range(tiles(size)):
            first *= TILE
            n = min(TILE, size - first)
            copy(buffer, given + first, n)
            if lower:
                frail_lower(&shapes, buffer, log_frailty, padded(n), &curve)
            else:
                mix(&shapes, buffer, lasted, ended, log_frailty, padded(n), &curve)
            for c in range(6):
                copy(out + c * size + first, <double*>&curve + c * LD, n)
    return result
