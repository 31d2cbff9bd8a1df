"""A status per problem, and the estimates in the user's units."""
cimport numpy as cnp
from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, uint8_t

from ..tiles.cursor cimport INFINITE, Fault
from ..families.family cimport NOBS, TALLIES
from ..tiles.isa cimport simd
from ..tiles.memory cimport doubles, flags, ints, longs, scratch, zeros
from .rank cimport MEASURES, RANK


def out_of_range(triangle, fault, basis):
    """Whether a basis from a sample may have let squares overflow or underflow."""
    cdef Py_ssize_t problems = len(triangle), b
    cdef int m = triangle.shape[1], i, j
    cdef const double* r = doubles(triangle)
    cdef const double* shift = doubles(basis) + m
    cdef const Fault* faults = <Fault*>longs(fault)
    cdef double size
    for b in range(problems):
        if faults[b].reason == INFINITE:
            return True
        for j in range(0 if faults[b].reason or r[0] == 0 else m):
            size = 0
            for i in range(j + 1):
                size += r[i * m + j] * r[i * m + j]
            if not size < 1e100 or size < 1e-100 and shift[j] == 0:
                return True
        r += m * m
        shift += 2 * m
    return False


def screen(tally, fault, measures, int columns):
    """Each problem's status before any search, which are sound, and whether any is."""
    cdef Py_ssize_t problems = len(tally), b
    status, active = zeros((problems,), cnp.NPY_INT32), zeros((problems,), cnp.NPY_BOOL)
    cdef int32_t* out = ints(status)
    cdef uint8_t* sound = flags(active)
    cdef const double* count = doubles(tally)
    cdef const double* measure = doubles(measures)
    cdef const Fault* faults = <Fault*>longs(fault)
    cdef double nobs
    cdef bint some = False
    for b in range(problems):
        nobs = count[b * TALLIES + NOBS]
        out[b] = (INVALID if faults[b].reason else NO_ROWS if nobs == 0 else
                  TOO_FEW_ROWS if nobs <= columns else
                  NO_COLUMNS if not measure[b * MEASURES + RANK] else OK)
        sound[b] = out[b] == OK
        some |= sound[b]
    return status, active, some


cdef void quadratic_forms(double* out, double* work, const double* mapping, const double* matrix,
                          int m) noexcept nogil:
    """The diagonal of M A M'"""
    cdef double total
    cdef int i, j
    simd.matmul(work, mapping, m, 1, matrix, m, m, m, m)
    for i in range(m):
        total = 0
        for j in range(m):
            total += work[i * m + j] * mapping[i * m + j]
        out[i] = total


def coefficients(space, theta):
    """M theta in scaled units, as the high part of a double-double."""
    cdef Py_ssize_t problems = len(theta)
    cdef int m = theta.shape[1], i, j
    result = zeros((problems, 2, m))
    cdef double* out = doubles(result)
    cdef const double* mapping = doubles(space.mapping)
    cdef const double* basis = doubles(space.basis)
    cdef const double* point = doubles(theta)
    cdef double total
    for _ in range(problems):
        for i in range(m):
            total = mapping[i * m] * (point[0] + basis[2 * m - 1])
            for j in range(1, m):
                total += mapping[i * m + j] * point[j]
            out[i] = total
        out, mapping, basis, point = out + 2 * m, mapping + m * m, basis + 2 * m, point + m
    return result


def estimates(space, beta, covariance, status, groups):
    """Per problem, three rows: the estimates, their standard errors and each slot's unit.

    NaN marks a failed problem, a dropped column and a negative variance. A problem with one
    cluster among its ``groups`` fails here. Also returns the least rank of those that succeed.
    """
    cdef Py_ssize_t problems = len(beta), b
    cdef int m = beta.shape[2], j
    cdef list owner = []
    result = zeros((problems, 3, m))
    cdef double* out = doubles(result)
    cdef double* work = scratch(owner, m * m)
    cdef const double* mapping = doubles(space.mapping)
    cdef const double* scale = doubles(space.basis)
    cdef const uint8_t* kept = flags(space.kept)
    cdef const double* coef = doubles(beta)
    cdef const double* matrix = doubles(covariance)
    cdef const double* measure = doubles(space.measures)
    cdef int32_t* ended = ints(status)
    cdef double unit, least = m
    if groups is not None:
        status[(status == 0) & (groups.min(1) < 2)] = ONE_CLUSTER
    with nogil:
        for b in range(problems):
            if ended[b] == OK:
                least = min(least, measure[b * MEASURES + RANK])
            quadratic_forms(out + m, work, mapping + b * m * m, matrix + b * m * m, m)
            for j in range(m):
                unit = out[2 * m + j] = (scale[j] if j else 1) / scale[m - 1]
                if ended[b] == OK and kept[b * m + j]:
                    out[j], out[m + j] = coef[j] * unit, sqrt(out[m + j]) * unit
                else:
                    out[j] = out[m + j] = NAN
            out, scale, coef = out + 3 * m, scale + 2 * m, coef + 2 * m
    return result, least
