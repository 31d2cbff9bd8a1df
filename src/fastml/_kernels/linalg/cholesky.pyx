"""Cholesky solves and inverses on the parameters that a model uses."""
from libc.math cimport INFINITY, fabs

from ..tiles.memory cimport doubles, flags, scratch, zeros
from ..tiles.products cimport plain
from .blocked cimport factor_upper, invert_upper
from .congruence cimport from_working

# A pivot below this share of its diagonal entry is a few roundings of that entry.
cdef double ROUNDING = 1e-15
cdef double TINY = 1e-300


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
    if not factor_upper(r, q):
        return 0
    for j in range(q):
        if not used[j]:
            continue
        pivot = r[j * q + j] * r[j * q + j]
        if not ROUNDING * fabs(a[j * q + j]) < pivot < INFINITY:
            return 0
        smallest = min(smallest, pivot / (largest if j < common else a[j * q + j]))
    return max(smallest, TINY)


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
    cdef Py_ssize_t problems = len(used), q = used.shape[1], b, j
    cdef list owner = []
    result, pivots = zeros((problems, q, q)), zeros((problems,))
    cdef const double* given = doubles(matrices)
    cdef const uint8_t* in_use = flags(used)
    cdef double* out = doubles(result)
    cdef double* pivot = doubles(pivots)
    cdef double* r = scratch(owner, 2 * q * q)
    cdef double* root = r + q * q
    with nogil:
        for b in range(problems):
            pivot[b] = decompose(r, given + b * q * q, in_use + b * q, q, 0)
            if not pivot[b]:
                continue
            invert_upper(root, r, q)
            for j in range(q):
                root[j * q + j] *= in_use[b * q + j]
            from_working(plain(out + b * q * q, q), NULL, root, plain(r, q))
    return result, pivots
