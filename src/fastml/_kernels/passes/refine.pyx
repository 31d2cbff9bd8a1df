"""Iterative refinement: r = y - X beta and X'Wr in double-double, on the unshifted data."""
cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.stdint cimport uint8_t

from ..tiles.cursor cimport Cursor, Tile
from ..families.family cimport LIVE, MASS, TALLIES
from ..tiles.isa cimport LD, padded, simd
from ..tiles.memory cimport clear, copy, doubles, flags, scratch, zeros
from ..linalg.rank cimport CONDITION, MEASURES, RAW_CONDITION, RESIDUAL, SIZE, TOTAL
from ..tiles.rows cimport OFFSET, RESPONSE, Rows

# Up to this many values a pass costs microseconds, so every digit is worth having.
cdef double SMALL = 20000
cdef double SMALL_LOSS = 30
cdef double LARGE_ERROR = 1e-10


def needs_refinement(measures, tally, int width, active):
    """The problems whose coefficients or residual sum of squares may have lost too many digits."""
    cdef Py_ssize_t problems = len(measures), b
    result = zeros((problems,), cnp.NPY_BOOL)
    cdef uint8_t* out = flags(result)
    cdef const double* measure = doubles(measures)
    cdef const double* count = doubles(tally)
    cdef const uint8_t* sound = flags(active)
    cdef double kappa, noise
    cdef bint some = False
    for b in range(problems):
        kappa, noise = measure[<int>CONDITION], sqrt(measure[<int>RESIDUAL])
        if count[<int>LIVE] * width <= SMALL:
            out[b] = (measure[<int>RAW_CONDITION] > SMALL_LOSS
                      or measure[<int>SIZE] > SMALL_LOSS * noise)
        else:
            # The share of the response left in the residuals, which bounds both errors.
            noise /= sqrt(measure[<int>TOTAL])
            out[b] = DBL_EPSILON * max(kappa + kappa * kappa * noise, 1 / noise) > LARGE_ERROR
        out[b] &= sound[b]
        some |= out[b]
        measure += MEASURES
        count += TALLIES
    return result if some else None


def residual_products(Rows rows, Py_ssize_t low, Py_ssize_t high, basis, beta, active):
    """Per problem, the high and low parts of X'Wr, with r'Wr in the last slot."""
    cdef int m = rows.width, k = m - 1, ld = padded(m + 1), i, j
    cdef Py_ssize_t b
    unshifted = basis.copy()
    unshifted[:, 1] = 0
    result = zeros((rows.problems, 2, m))
    cdef Cursor cursor = Cursor(rows, unshifted)
    cdef Tile* t = &cursor.tile
    cdef const uint8_t* wanted = flags(active)
    cdef const double* given = doubles(beta)
    cdef double* out = doubles(result)
    cdef double* coef = scratch(cursor.owner, 4 * ld)
    cdef double* sums = coef + 2 * ld
    cdef double squares
    cdef bint offset = t.field[<int>OFFSET] != NULL
    with nogil:
        for b in range(rows.problems):
            if not wanted[b]:
                continue
            cursor.start(b, low, high)
            clear(coef, 4 * ld)
            for j in range(k):
                coef[j], coef[ld + j] = -given[2 * b * m + j], -given[(2 * b + 1) * m + j]
            coef[k], coef[m], squares = 1, -1, 0
            while cursor.next():
                for i in range(t.span):
                    t.z[k * LD + i] = t.field[<int>RESPONSE][i] * t.scale
                for i in range(t.span if offset else 0):
                    t.z[m * LD + i] = t.field[<int>OFFSET][i] * t.scale
                squares += simd.residual_products(sums, sums + ld, t.z, m + offset, t.span, coef,
                                                  coef + ld, t.weight)
            copy(out + 2 * b * m, sums, k)
            copy(out + (2 * b + 1) * m, sums + ld, k)
            out[2 * b * m + k] = squares
    return result


cdef inline void add_exactly(double* high, double* low, double x) noexcept nogil:
    cdef double total = high[0] + x, part = total - high[0]
    low[0] += (high[0] - (total - part)) + (x - part)
    high[0] = total


def merge_products(first, second):
    result = first.copy()
    cdef double* out = doubles(result)
    cdef const double* other = doubles(second)
    cdef Py_ssize_t m = first.shape[2], b, j
    for b in range(0, first.size, 2 * m):
        for j in range(b, b + m):
            out[j + m] += other[j + m]
            add_exactly(out + j, out + j + m, other[j])
    return result


def correct(beta, products, mapping, tally, measures, active):
    """beta += M M' X'Wr / mass, in place, and the mean square of the residuals it leaves.

    Clears ``active`` where another step could change nothing, and says whether any is left.
    """
    cdef Py_ssize_t problems = len(beta), b
    cdef int m = beta.shape[2], k = m - 1, i, j
    cdef list owner = []
    cdef uint8_t* wanted = flags(active)
    cdef double* step = scratch(owner, m)
    cdef double* all_beta = doubles(beta)
    cdef double* all_measures = doubles(measures)
    cdef const double* all_products = doubles(products)
    cdef const double* all_mappings = doubles(mapping)
    cdef const double* count = doubles(tally)
    cdef double* coef
    cdef double* measure
    cdef const double* g
    cdef const double* matrix
    cdef double moved, change, rest, mass
    cdef bint some = False
    for b in range(problems):
        if not wanted[b]:
            continue
        coef, g = all_beta + 2 * b * m, all_products + 2 * b * m
        matrix, measure = all_mappings + b * m * m, all_measures + b * MEASURES
        mass = count[b * TALLIES + MASS]
        clear(step, m)
        for i in range(k):
            for j in range(k):
                step[j] += matrix[i * m + j] * (g[i] + g[m + i]) / mass
        moved = 0
        for i in range(k):
            moved += step[i] * step[i]
            change, rest = coef[m + i], 0
            for j in range(k):
                change += matrix[i * m + j] * step[j]
            add_exactly(coef + i, &rest, change)
            coef[m + i] = rest
        rest = max((g[k] + g[m + k]) / mass - moved, 0)
        measure[<int>TOTAL] += rest - measure[<int>RESIDUAL]
        measure[<int>RESIDUAL] = rest
        # A step leaves kappa * eps of the error, which is kappa times larger in beta.
        wanted[b] = sqrt(moved) * measure[<int>RAW_CONDITION] ** 2 > measure[<int>SIZE]
        some |= wanted[b]
    return some
