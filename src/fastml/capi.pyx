"""The public C interface: the passes of every other fit, on plain pointers.

Each function views its arguments as arrays and runs those passes. It holds the GIL only to set
them up.
"""
import numpy as np

cimport numpy as cnp
from libc.stdlib cimport calloc, free

from ._kernels.linalg.rank cimport solve_plain, work_size
from ._kernels.tiles.memory cimport copy, doubles

from .data.block import MAX_COLUMNS
from .errors import InputError
from .estimators import raw_rows

cdef int MOST = MAX_COLUMNS


cdef inline bint bad_size(Py_ssize_t n, int k, Py_ssize_t ld) noexcept nogil:
    return n < 0 or not 0 < k <= MOST or ld < k


cdef object vector(const double* values, cnp.npy_intp n):
    """A view, or None for a NULL pointer."""
    if not values:
        return None if n else np.empty(0)
    return cnp.PyArray_SimpleNewFromData(1, &n, cnp.NPY_FLOAT64, <void*>values)


cdef object matrix(const double* values, Py_ssize_t n, Py_ssize_t k, Py_ssize_t ld):
    if not n:
        return np.empty((0, k))
    return np.ndarray((n, k), float, vector(values, (n - 1) * ld + k), 0, (8 * ld, 8))


cdef int code_of(error) noexcept:
    return FASTML_NO_MEMORY if isinstance(error, MemoryError) else FASTML_BAD_VALUE


cdef int qr_update(double* r, const double* x, Py_ssize_t ld, const double* y,
                   const double* weights, Py_ssize_t n, int k) noexcept nogil:
    if bad_size(n, k, ld):
        return FASTML_BAD_SIZE
    with gil:
        try:
            triangle = matrix(r, k + 1, k + 1, k + 1)
            triangle[:] = raw_rows.updated_triangle(
                triangle, matrix(x, n, k, ld), vector(y, n), vector(weights, n))
        except (InputError, MemoryError) as error:
            return code_of(error)
    return 0


cdef int qr_merge(double* r, const double* other, int k) noexcept nogil:
    if bad_size(0, k, k):
        return FASTML_BAD_SIZE
    with gil:
        try:
            triangle = matrix(r, k + 1, k + 1, k + 1)
            rows = matrix(other, k + 1, k + 1, k + 1)
            triangle[:] = raw_rows.updated_triangle(triangle, rows[:, :k], rows[:, k], None)
        except (InputError, MemoryError) as error:
            return code_of(error)
    return 0


cdef int qr_solve(const double* r, int k, double* beta, double* bread, double* rss) noexcept nogil:
    if bad_size(0, k, k):
        return FASTML_BAD_SIZE
    cdef double* work = <double*>calloc(work_size(k + 1), sizeof(double))
    if not work:
        return FASTML_NO_MEMORY
    cdef int rank = solve_plain(r, k + 1, beta, bread, rss, work)
    free(work)
    return rank


cdef int likelihood_update(fastml_family family, const double* params, const double* x,
                           Py_ssize_t ld, const double* y, const double* event,
                           const double* offset, const double* weights, Py_ssize_t n, int k,
                           double* loglik, double* score, double* hessian,
                           double* row_scores) noexcept nogil:
    cdef int p
    if bad_size(n, k, ld) or not FASTML_LOGIT <= family <= FASTML_LOGLOGISTIC:
        return FASTML_BAD_SIZE
    if event and family < FASTML_EXPONENTIAL:
        return FASTML_BAD_VALUE
    with gil:
        try:
            kernel = raw_rows.KERNELS[<int>family]
            p = k + kernel.indices - 1
            block = raw_rows.block_of(matrix(x, n, k, ld), response=vector(y, n),
                                      event=vector(event, n), offset=vector(offset, n),
                                      weights=vector(weights, n))
            found = raw_rows.derivatives(block, kernel, vector(params, p))
            if row_scores:
                scores = raw_rows.row_scores(block, kernel, vector(params, p))
                copy(row_scores, doubles(scores), n * p)
        except (InputError, MemoryError) as error:
            return code_of(error)
        loglik[0] += found.loglik[0]
        vector(score, p)[:] += found.score[0]
        matrix(hessian, p, p, p)[:] -= found.information[0]
    return p


cdef int sandwich_update(double* meat, const double* x, Py_ssize_t ld, const double* factor,
                         Py_ssize_t n, int k) noexcept nogil:
    if bad_size(n, k, ld):
        return FASTML_BAD_SIZE
    with gil:
        try:
            matrix(meat, k, k, k)[:] += raw_rows.meat(matrix(x, n, k, ld), vector(factor, n))
        except (InputError, MemoryError) as error:
            return code_of(error)
    return 0
