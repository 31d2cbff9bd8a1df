"""Log factorials as Stirling's formula plus a remainder, so that large terms cancel on paper."""
from libc.math cimport M_PI, log

from ..tiles.isa cimport PAD, TILE, simd

cdef double LOG_TWO_PI = log(2 * M_PI)


cdef Remainder remainder_at(double x) noexcept nogil:
    cdef Remainder c
    cdef double[PAD] lanes
    cdef int i
    for i in range(PAD):
        lanes[i] = x
    simd.stirling(c.value, c.slope, c.curve, lanes, 1)
    return c


cdef void compute_factorials(const double* y, int n, double* log_y, double* rest) noexcept nogil:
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
    """log y and log y! - (y log y - y), which are both 0 where y is.

    True if the counts are all small and whole, so that a table had them.
    """
    cdef int i, count
    for i in range(n):
        count = <int>y[i] if 0 <= y[i] < TILE else 0
        if count != y[i]:
            compute_factorials(y, n, log_y, rest)
            return False
        log_y[i], rest[i] = LOGS[count], RESTS[count]
    return True
