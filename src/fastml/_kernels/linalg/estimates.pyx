"""From the working parameters to the user's, with their standard errors.

In each index the user's coefficients are diag(unit) M (theta + origin), for its space's mapping M.
"""
cimport numpy as cnp
from libc.math cimport NAN, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int32_t, uint8_t

from ..tiles.memory cimport doubles, flags, ints, scratch, zeros
from ..tiles.records cimport Index, Measures, column_of, indices_in, measures_in, size_of
from .congruence cimport row_forms
from .status cimport OK

# Numbers within this factor of one can be squared.
cdef double SAFE = 1e100


def join_indices(indices, spaces, in_response_units):
    """Per problem: diag(unit) M over all indices, which parameters are used and kept, and the
    metric that takes a step to the changes in the coefficients of the tile's columns, over their
    condition number.

    Each index has its space, or None if it is just a constant. Those ``in_response_units`` are
    measured as the scaled response is.
    """
    cdef const Index* layout = indices_in(indices)
    cdef const Index* index = layout + len(indices) - 1
    cdef Py_ssize_t q = index.offset + size_of(index), b, at, i, j, row, entry
    scales = spaces[0].basis.scale
    cdef Py_ssize_t problems = len(scales), m = scales.shape[1], k = m - 1
    result = (zeros((problems, q, q)), zeros((problems, q), cnp.NPY_BOOL),
              zeros((problems, q), cnp.NPY_BOOL), zeros((problems, q, q)))
    cdef double* jacobian = doubles(result[0])
    cdef uint8_t* used = flags(result[1])
    cdef uint8_t* kept = flags(result[2])
    cdef const double* scale = doubles(scales)
    cdef double* metric = doubles(result[3])
    cdef const double* mapping
    cdef const double* whitener
    cdef const Measures* measures
    cdef const uint8_t* own_used
    cdef const uint8_t* own_kept
    cdef double unit, damping
    cdef bint scaled
    cdef int a
    for a, space in enumerate(spaces):
        index, scaled = layout + a, in_response_units[a]
        if space is None:
            for b in range(problems):
                at = b * q + index.offset
                used[at] = kept[at] = True
                jacobian[at * q + index.offset] = 1 / scale[b * m + k] if scaled else 1
            continue
        mapping, own_used, own_kept = doubles(space.mapping), flags(space.used), flags(space.kept)
        whitener, measures = doubles(space.whitener), measures_in(space.measures)
        with nogil:
            for b in range(problems):
                damping = 1 / max(measures[b].condition, 1.0)
                for i in range(size_of(index)):
                    at, row = b * q + index.offset + i, column_of(index, i)
                    used[at], kept[at] = own_used[b * k + row], own_kept[b * k + row]
                    unit = (scale[b * m + row] if row else 1) / (scale[b * m + k] if scaled else 1)
                    for j in range(size_of(index)):
                        entry = (b * k + row) * k + column_of(index, j)
                        jacobian[at * q + index.offset + j] = unit * mapping[entry]
                        metric[at * q + index.offset + j] = damping * whitener[entry]
    return result


def apply(matrices, vectors):
    """Each problem's matrix times its vector."""
    cdef Py_ssize_t problems = len(matrices), p = matrices.shape[1], q = matrices.shape[2], b, i, j
    result = zeros((problems, p))
    cdef double* out = doubles(result)
    cdef const double* matrix = doubles(matrices)
    cdef const double* vector = doubles(vectors)
    cdef double total
    with nogil:
        for b in range(problems):
            for i in range(p):
                total = 0
                for j in range(q):
                    total += matrix[(b * p + i) * q + j] * vector[b * q + j]
                out[b * p + i] = total
    return result


cdef int standard_errors(double* out, double* work, const double* jacobian,
                         const double* covariance, Py_ssize_t p, Py_ssize_t q) except -1 nogil:
    """The roots of the diagonal of J V J'. Rows of J are scaled, so that no square overflows."""
    cdef double* variance = work + 2 * p * q
    cdef double size
    cdef Py_ssize_t i, j
    cdef int exponent = 0
    for i in range(p):
        size = 0
        for j in range(q):
            size = max(size, fabs(jacobian[i * q + j]))
        out[i] = 1
        if not 1 / SAFE < size < SAFE:
            frexp(size, &exponent)
            out[i] = ldexp(1, exponent - 1)
        size = 1 / out[i]
        for j in range(q):
            work[i * q + j] = jacobian[i * q + j] * size
    row_forms(variance, work + p * q, work, covariance, p, q)
    for i in range(p):
        out[i] *= sqrt(variance[i])
    return 0


def estimates(values, jacobians, covariances, kept, status):
    """Per problem, the estimates and their standard errors; and whether any fit dropped a column.

    NaN marks a failed problem, a dropped column and a negative variance.
    """
    cdef Py_ssize_t problems = len(values), p = jacobians.shape[1], q = jacobians.shape[2], b, j
    cdef list owner = []
    params, errors = zeros((problems, p)), zeros((problems, p))
    cdef double* estimate = doubles(params)
    cdef double* se = doubles(errors)
    cdef double* work = scratch(owner, 2 * p * q + p)
    cdef const double* value = doubles(values)
    cdef const double* jacobian = doubles(jacobians)
    cdef const double* covariance = doubles(covariances)
    cdef const uint8_t* estimated = flags(kept)
    cdef const int32_t* ended = ints(status)
    cdef bint dropped = False
    with nogil:
        for b in range(problems):
            if ended[b] == OK:
                standard_errors(se + b * p, work, jacobian + b * p * q, covariance + b * q * q, p,
                                q)
            for j in range(b * p, (b + 1) * p):
                estimate[j] = value[j]
                if ended[b] != OK or not estimated[j]:
                    estimate[j] = se[j] = NAN
                    dropped |= ended[b] == OK
    return params, errors, dropped
