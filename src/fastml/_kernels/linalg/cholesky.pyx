"""Cholesky solves and inverses on the slots that a model uses."""
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport uint8_t

from ..tiles.isa cimport simd
from ..tiles.memory cimport clear, doubles, flags, scratch, zeros


cdef double decompose(double* r, const double* a, const uint8_t* used, int m, int common,
                      double ridge) noexcept nogil:
    """R'R = A + ridge * scale on the slots in use, with 1 / R_jj on the diagonal.

    A slot's scale is its own diagonal entry, or the largest of the first ``common`` slots' for
    those, which share their units. Returns the firmness.
    """
    cdef double largest = 0, firmness = 1, scale, pivot, x
    cdef double* row
    cdef int i, j, c
    for j in range(common):
        largest = max(largest, fabs(a[j * m + j]) if used[j] else 0)
    for j in range(m):
        row = r + j * m
        if not used[j]:
            clear(row, m)
            continue
        scale = largest if j < common else fabs(a[j * m + j])
        for c in range(j, m):
            row[c] = a[j * m + c] if used[c] else 0
        row[j] += ridge * (scale if scale > 0 else 1)
        for i in range(j):
            x = r[i * m + j]
            for c in range(j, m):
                row[c] -= x * r[i * m + c]
        pivot = row[j]
        if not pivot > 1e-15 * fabs(a[j * m + j]) or not pivot < INFINITY:
            return 0
        firmness = min(firmness, pivot / scale)
        x = 1 / sqrt(pivot)
        for c in range(j + 1, m):
            row[c] *= x
        row[j] = x
    return max(firmness, 1e-300)


cdef void substitute(const double* r, double* x, int m) noexcept nogil:
    """x <- (R'R)^-1 x"""
    cdef double total
    cdef int i, j
    for i in range(m):
        total = x[i] = x[i] * r[i * m + i]
        for j in range(i + 1, m):
            x[j] -= total * r[i * m + j]
    for i in reversed(range(m)):
        total = x[i]
        for j in range(i + 1, m):
            total -= r[i * m + j] * x[j]
        x[i] = total * r[i * m + i]


cdef double ascent_step(double* step, double* work, const double* score, const double* information,
                        const uint8_t* used, int m, int common) noexcept nogil:
    """Newton's step, and the firmness of the information.

    Where that is not positive definite, the firmness is 0 and a ridge makes the step go uphill.
    """
    cdef double firmness = decompose(work, information, used, m, common, 0), ridge = 1e-12
    cdef int i
    while not firmness and ridge < 1e30:
        ridge *= 10
        if decompose(work, information, used, m, common, ridge):
            # Well clear of the edge, where the step would be as good as infinite.
            decompose(work, information, used, m, common, 3 * ridge)
            break
    for i in range(m):
        step[i] = NAN if ridge >= 1e30 else score[i] if used[i] else 0
    substitute(work, step, m)
    return firmness


def invert(matrices, used):
    """Inverses of positive definite matrices on the slots in use, and each one's firmness."""
    cdef Py_ssize_t problems = len(used), b
    cdef int m = used.shape[1], i, j, c
    cdef list owner = []
    result, gauges = zeros((problems, m, m)), zeros((problems,))
    cdef const double* given = doubles(matrices)
    cdef const uint8_t* in_use = flags(used)
    cdef double* out = doubles(result)
    cdef double* firmness = doubles(gauges)
    cdef double* r = scratch(owner, 2 * m * m)
    cdef double* root = r + m * m
    cdef double x
    with nogil:
        for b in range(problems):
            firmness[b] = decompose(r, given + b * m * m, in_use + b * m, m, 0, 0)
            if not firmness[b]:
                continue
            clear(root, m * m)
            for i in reversed(range(m)):
                root[i * m + i] = r[i * m + i]
                for j in range(i + 1, m):
                    x = r[i * m + j] * r[i * m + i]
                    for c in range(j, m):
                        root[i * m + c] -= x * root[j * m + c]
            for i in range(m):
                for j in range(m):
                    r[j * m + i] = root[i * m + j]
            simd.matmul(out + b * m * m, root, m, 1, r, m, m, m, m)
    return result, gauges
