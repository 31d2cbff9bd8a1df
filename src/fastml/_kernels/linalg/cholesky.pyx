"""Cholesky solves and inverses on the parameters that a model uses."""
from libc.math cimport INFINITY, fabs, sqrt

from ..tiles.isa cimport simd
from ..tiles.memory cimport clear, doubles, flags, scratch, zeros
from .congruence cimport mirror
from .lapack cimport WIDE, factor_upper, invert_upper, times_transpose

# A pivot below this share of its diagonal entry is a few roundings of that entry.
cdef double ROUNDING = 1e-15
cdef double TINY = 1e-300


cdef int factor_small(double* r, Py_ssize_t q) noexcept nogil:
    """Replace A's upper triangle by R, with R'R = A. False if A is not positive definite."""
    cdef Py_ssize_t i, j, c
    cdef double* row
    cdef double x
    for j in range(q):
        row = r + j * q
        for i in range(j):
            x = r[i * q + j]
            for c in range(j, q):
                row[c] -= x * r[i * q + c]
        if not row[j] > 0:
            return False
        x = 1 / sqrt(row[j])
        for c in range(j, q):
            row[c] *= x
    return True


cdef double decompose(double* r, const double* a, const uint8_t* used, int q,
                      int common) except -1 nogil:
    """R'R = A on the parameters in use. R is the identity on the others.

    Returns the smallest pivot relative to its scale, or 0 if A is not positive definite. A
    parameter's scale is its own diagonal entry, or the largest of the first ``common`` ones for
    those, which share their units.
    """
    cdef double largest = 0, smallest = 1, pivot
    cdef Py_ssize_t j, c
    for j in range(q):
        for c in range(q):
            r[j * q + c] = a[j * q + c] if used[j] and used[c] and c >= j else 0
        if not used[j]:
            r[j * q + j] = 1
        elif j < common:
            largest = max(largest, fabs(a[j * q + j]))
    if not (factor_upper(r, q) if q >= WIDE else factor_small(r, q)):
        return 0
    for j in range(q):
        if not used[j]:
            continue
        pivot = r[j * q + j] * r[j * q + j]
        if not ROUNDING * fabs(a[j * q + j]) < pivot < INFINITY:
            return 0
        smallest = min(smallest, pivot / (largest if j < common else a[j * q + j]))
    return max(smallest, TINY)


cdef int invert_triangle(double* r, Py_ssize_t q) except -1 nogil:
    """In place. Each row of the inverse is a mix of the later ones."""
    cdef Py_ssize_t i, j, c
    cdef double* row
    cdef double x
    if q >= WIDE:
        return invert_upper(r, q)
    for i in reversed(range(q)):
        row = r + i * q
        row[i] = 1 / row[i]
        for j in reversed(range(i + 1, q)):
            x, row[j] = row[j] * row[i], 0
            for c in range(j, q):
                row[c] -= x * r[j * q + c]
    return 0


cdef void substitute(const double* r, double* x, int q) noexcept nogil:
    """x <- (R'R)^-1 x"""
    cdef double total
    cdef Py_ssize_t i, j
    for i in range(q):
        total = x[i] = x[i] / r[i * q + i]
        for j in range(i + 1, q):
            x[j] -= total * r[i * q + j]
    for i in reversed(range(q)):
        total = x[i]
        for j in range(i + 1, q):
            total -= r[i * q + j] * x[j]
        x[i] = total / r[i * q + i]


def solve(matrices, vectors, used, active, int common):
    """For the active problems: x = A^-1 b, b'x and A's smallest pivot.

    Where A is not positive definite all three are 0.
    """
    cdef Py_ssize_t problems = len(used), q = used.shape[1], b, j
    cdef list owner = []
    result = zeros((problems, q)), zeros((problems,)), zeros((problems,))
    cdef double* solutions = doubles(result[0])
    cdef double* product = doubles(result[1])
    cdef double* pivot = doubles(result[2])
    cdef const double* matrix = doubles(matrices)
    cdef const double* vector = doubles(vectors)
    cdef const uint8_t* in_use = flags(used)
    cdef const uint8_t* wanted = flags(active)
    cdef double* r = scratch(owner, q * q)
    cdef double* x
    with nogil:
        for b in range(problems):
            if not wanted[b]:
                continue
            x = solutions + b * q
            pivot[b] = decompose(r, matrix + b * q * q, in_use + b * q, q, common)
            if not pivot[b]:
                continue
            for j in range(q):
                x[j] = vector[b * q + j] if in_use[b * q + j] else 0
            substitute(r, x, q)
            for j in range(q):
                product[b] += vector[b * q + j] * x[j]
    return result


def invert(matrices, used):
    """Inverses of positive definite matrices on the parameters in use, and the smallest pivots."""
    cdef Py_ssize_t problems = len(used), q = used.shape[1], b, i, j
    cdef list owner = []
    result, pivots = zeros((problems, q, q)), zeros((problems,))
    cdef const double* given = doubles(matrices)
    cdef const uint8_t* in_use = flags(used)
    cdef double* out = doubles(result)
    cdef double* pivot = doubles(pivots)
    cdef double* small = scratch(owner, 2 * q * q) if q < WIDE else NULL
    cdef double* r
    with nogil:
        for b in range(problems):
            r = small if small else out + b * q * q
            pivot[b] = decompose(r, given + b * q * q, in_use + b * q, q, 0)
            if not pivot[b]:
                clear(r, q * q)
                continue
            invert_triangle(r, q)
            for j in range(q):
                r[j * q + j] *= in_use[b * q + j]
            if not small:
                times_transpose(r, q)
                mirror(r, q)
                continue
            for i in range(q):
                for j in range(q):
                    r[(q + j) * q + i] = r[i * q + j]
            simd.matmul(out + b * q * q, r, q, 1, r + q * q, q, q, q, q)
    return result, pivots
