"""B-splines by the Cox-de Boor recurrence.

    B[i, d](x) = (x - t[i]) / (t[i+d] - t[i]) B[i, d-1](x)
                 + (t[i+d+1] - x) / (t[i+d+1] - t[i+1]) B[i+1, d-1](x)

On the interval t[s] <= x < t[s+1], only B[s-d, d] to B[s, d] are not zero.
"""
import numpy as np


def b_splines(const double[:] x, const double[::1] knots, int degree):
    """A column per spline. Beyond the end knots, which are repeated, the end pieces go on."""
    cdef Py_ssize_t count = knots.shape[0] - degree - 1, first = degree, last = count - 1
    cdef Py_ssize_t row, span, size, half
    cdef int d, j
    cdef double at, carried, share
    result = np.zeros((x.shape[0], count), order="F")
    if not x.shape[0]:
        return result
    cdef double[::1, :] out = result
    cdef double[::1] active = np.empty(degree + 1)
    while knots[first] == knots[first + 1] and first < last:
        first += 1
    while knots[last] == knots[last + 1] and first < last:
        last -= 1
    with nogil:
        for row in range(x.shape[0]):
            at, span, size = x[row], first, last - first + 1
            while size > 1:
                half = size // 2
                span += half * (knots[span + half] <= at)
                size -= half
            active[0] = 1 + 0 * at  # NaN stays NaN
            for d in range(1, degree + 1):
                carried = 0
                for j in range(d):
                    share = active[j] / (knots[span + j + 1] - knots[span + j + 1 - d])
                    active[j] = carried + (knots[span + j + 1] - at) * share
                    carried = (at - knots[span + j + 1 - d]) * share
                active[d] = carried
            for j in range(degree + 1):
                out[row, span - degree + j] = active[j]
    return result
