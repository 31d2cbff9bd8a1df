"""The standard logistic, normal and extreme-value laws, on the log scale however deep the tail."""
from libc.math cimport M_PI, M_SQRT1_2, fabs, log, sqrt

import numpy as np

from ..tiles.cursor cimport ONES
from ..tiles.isa cimport TILE, padded, simd, tiles
from ..tiles.memory cimport clear, copy, doubles

cdef double LOG_ROOT_TWO_PI = 0.5 * log(2 * M_PI), OVER_ROOT_TWO_PI = 1 / sqrt(2 * M_PI)


cdef inline void mirror(Shape upper, const double* z, int n, Curve* out) noexcept nogil:
    cdef double[TILE] flipped
    cdef int i
    for i in range(n):
        flipped[i] = -z[i]
    upper(flipped, n, out)
    for i in range(n):
        out.slope[i] = -out.slope[i]


cdef void logistic_upper(const double* z, int n, Curve* out) noexcept nogil:
    """-log(1 + e^z)"""
    cdef double e, share
    cdef int i
    for i in range(n):
        out.curve[i] = -fabs(z[i])
    simd.exp(out.curve, out.curve, n)
    simd.log1p(out.value, out.curve, n)
    for i in range(n):
        e = out.curve[i]
        share = 1 / (1 + e)
        out.value[i] = -out.value[i] - (z[i] if z[i] > 0 else 0)
        out.slope[i] = -share * (1 if z[i] > 0 else e)
        out.curve[i] = -e * share * share


cdef void logistic_lower(const double* z, int n, Curve* out) noexcept nogil:
    mirror(logistic_upper, z, n, out)


cdef void logistic_spell(const double* z, const double* ended, int n, Curve* out) noexcept nogil:
    """ended z - (1 + ended) log(1 + e^z)"""
    cdef int i
    logistic_upper(z, n, out)
    for i in range(n):
        out.value[i] = ended[i] * z[i] + (1 + ended[i]) * out.value[i]
        out.slope[i] = ended[i] + (1 + ended[i]) * out.slope[i]
        out.curve[i] *= 1 + ended[i]


cdef void logistic_density(const double* z, int n, Curve* out) noexcept nogil:
    logistic_spell(z, ONES, n, out)


cdef void normal_upper(const double* z, int n, Curve* out) noexcept nogil:
    """log(1 - Phi(z)), from 1 - Phi(|z|) = erfcx(|z| / sqrt 2) exp(-z^2 / 2) / 2"""
    cdef double[TILE] scaled, bell, rest
    cdef double x, tail, hazard, w
    cdef int i
    for i in range(n):
        scaled[i], bell[i] = fabs(z[i]) * M_SQRT1_2, -0.5 * z[i] * z[i]
    simd.erfcx(scaled, scaled, n)
    simd.exp(bell, bell, n)
    for i in range(n):
        x = z[i]
        tail = 0.5 * scaled[i] * (1 if x > 0 else bell[i])
        out.value[i] = tail if x > 0 else 1 - tail
        # What rounding 1 - tail lost, so that one log serves both sides.
        rest[i] = -0.5 * x * x if x > 0 else (1 - out.value[i]) - tail
        hazard = OVER_ROOT_TWO_PI * (1 if x > 0 else bell[i]) / out.value[i]
        out.slope[i], out.curve[i] = -hazard, hazard * (x - hazard)
    simd.log(out.value, out.value, n)
    for i in range(n):
        out.value[i] += rest[i]
    for i in range(n):
        if z[i] > 50:  # hazard - z cancels, so take its asymptotic series
            w = 1 / (z[i] * z[i])
            out.curve[i] = out.slope[i] / z[i] * (1 - w * (2 - w * (10 - w * (74 - w * 706))))


cdef void normal_lower(const double* z, int n, Curve* out) noexcept nogil:
    mirror(normal_upper, z, n, out)


cdef void normal_density(const double* z, int n, Curve* out) noexcept nogil:
    cdef int i
    for i in range(n):
        out.value[i] = -0.5 * z[i] * z[i] - LOG_ROOT_TWO_PI
        out.slope[i], out.curve[i] = -z[i], -1


cdef void normal_hazard(const double* z, int n, Curve* out) noexcept nogil:
    cdef Curve tail
    cdef int i
    normal_upper(z, n, &tail)
    normal_density(z, n, out)
    for i in range(n):
        out.value[i] -= tail.value[i]
        out.slope[i] -= tail.slope[i]
        out.curve[i] -= tail.curve[i]


cdef void extreme_upper(const double* z, int n, Curve* out) noexcept nogil:
    """-e^z"""
    cdef int i
    simd.exp(out.value, z, n)
    for i in range(n):
        out.value[i] = out.slope[i] = out.curve[i] = -out.value[i]


cdef void extreme_lower(const double* z, int n, Curve* out) noexcept nogil:
    """log(1 - exp(-u)) with u = e^z"""
    cdef double[TILE] minus, survive, fail
    cdef double u, ratio, slope, square
    cdef int i
    # Beyond these, u's part in every term is below rounding.
    for i in range(n):
        minus[i] = min(max(z[i], -700.0), 700.0)
    simd.exp(minus, minus, n)
    for i in range(n):
        minus[i] = -minus[i]
    simd.exp(survive, minus, n)
    simd.expm1(fail, minus, n)
    for i in range(n):
        u, ratio = -minus[i], fail[i] / minus[i]
        slope, square = survive[i] / ratio, min(u, 1.0) * min(u, 1.0)
        out.value[i] = ratio - 1 if u < 0.7 else -survive[i]
        out.slope[i] = slope
        out.curve[i] = slope * (1 - u - slope if u > 0.02 else
                                -0.5 * u - square / 12 * (1 - square / 60 * (1 - square / 42)))
    simd.log1p(out.value, out.value, n)
    for i in range(n):
        out.value[i] += z[i] if minus[i] > -0.7 else 0


cdef void extreme_spell(const double* z, const double* ended, int n, Curve* out) noexcept nogil:
    """ended z - e^z"""
    cdef double hazard
    cdef int i
    simd.exp(out.curve, z, n)
    for i in range(n):
        hazard = out.curve[i]
        out.value[i] = ended[i] * z[i] - hazard
        out.slope[i], out.curve[i] = ended[i] - hazard, -hazard


cdef void extreme_density(const double* z, int n, Curve* out) noexcept nogil:
    extreme_spell(z, ONES, n, out)


cdef void extreme_hazard(const double* z, int n, Curve* out) noexcept nogil:
    copy(out.value, z, n)
    copy(out.slope, ONES, n)
    clear(out.curve, n)


cdef Law law_named(str name) except *:
    if name == "logistic":
        return Law(logistic_density, logistic_upper, logistic_lower, logistic_lower,
                   logistic_spell, False)
    if name == "normal":
        return Law(normal_density, normal_upper, normal_lower, normal_hazard, NULL, False)
    if name == "extreme":
        return Law(extreme_density, extreme_upper, extreme_lower, extreme_hazard, extreme_spell,
                   True)
    raise ValueError(f"no law is called {name!r}")


def log_curve(str law, str part, z):
    """The log of a law's "density", "hazard", "upper" or "lower" tail at z, and two derivatives."""
    cdef Law shapes = law_named(law)
    cdef Shape shape = (shapes.density if part == "density" else
                        shapes.hazard if part == "hazard" else
                        shapes.upper if part == "upper" else shapes.lower)
    flat = np.require(z, float, ("C", "A"))
    result = np.empty((3, *np.shape(z)))
    cdef const double* given = doubles(flat)
    cdef double* out = doubles(result)
    cdef Py_ssize_t size = flat.size, first
    cdef double[TILE] buffer
    cdef Curve curve
    cdef int n
    with nogil:
        clear(buffer, TILE)
        for first in range(tiles(size)):
            first *= TILE
            n = min(TILE, size - first)
            copy(buffer, given + first, n)
            shape(buffer, padded(n), &curve)
            copy(out + first, curve.value, n)
            copy(out + size + first, curve.slope, n)
            copy(out + 2 * size + first, curve.curve, n)
    return result
