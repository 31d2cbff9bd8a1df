"""Iterative refinement: r = y - X beta and X'Wr in double-double, on the unshifted data."""
cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport fma, sqrt
from libc.stdint cimport uint8_t

from ..tiles.cursor cimport Cursor, Split, Tile
from ..tiles.isa cimport LD, TILE, fm_matrix, padded, simd
from ..tiles.memory cimport clear, copy, doubles, flags, scratch, zeros
from ..tiles.products cimport Products, products_for
from ..tiles.records cimport Measures, Tally, measures_in, tallies_in
from ..tiles.rows cimport OFFSET, RESPONSE, Rows

# Up to this many values a pass costs microseconds, so every digit is worth having.
cdef double SMALL = 20000
cdef double SMALL_LOSS = 30  # of relative accuracy, which is a digit and a half
# Larger problems are refined only if the bound on their relative error passes this.
cdef double LARGE_ERROR = 1e-10


cdef bint is_inaccurate(const Measures* measure, double values) noexcept nogil:
    """Whether the coefficients or the residual sum of squares may have lost too many digits."""
    cdef double kappa = measure.condition, noise = sqrt(measure.residual)
    if values <= SMALL:
        return measure.raw_condition > SMALL_LOSS or measure.size > SMALL_LOSS * noise
    # The share of the response left in the residuals, which bounds both errors.
    noise /= sqrt(measure.total)
    return DBL_EPSILON * max(kappa + kappa * kappa * noise, 1 / noise) > LARGE_ERROR


def needs_refinement(measures, tally, int width, active):
    """The active problems that are inaccurate, or None if there are none."""
    cdef Py_ssize_t problems = len(measures), b
    result = zeros((problems,), cnp.NPY_BOOL)
    cdef uint8_t* out = flags(result)
    cdef const Measures* measure = measures_in(measures)
    cdef const Tally* count = tallies_in(tally)
    cdef const uint8_t* sound = flags(active)
    cdef bint some = False
    for b in range(problems):
        out[b] = sound[b] and is_inaccurate(measure + b, count[b].live * width)
        some |= out[b]
    return result if some else None


cdef inline void add_exactly(double* high, double* low, double x) noexcept nogil:
    cdef double total = high[0] + x, part = total - high[0]
    low[0] += (high[0] - (total - part)) + (x - part)
    high[0] = total


cdef double weigh_residuals(fm_matrix fitted, const Tile* t) noexcept nogil:
    """Replace the fitted values by w r, and return the sum of w r^2."""
    cdef const double* offset = t.field[<int>OFFSET]
    cdef double squares = 0, high, low, rest
    cdef int i
    for i in range(t.n):
        high, rest, low = -fitted.high[i], -fitted.low[i], 0
        add_exactly(&high, &rest, t.field[<int>RESPONSE][i] * t.scale)
        if offset:
            add_exactly(&high, &rest, -offset[i] * t.scale)
        add_exactly(&high, &low, rest)
        fitted.high[i] = t.weight[i] * high
        fitted.low[i] = fma(t.weight[i], high, -fitted.high[i]) + t.weight[i] * low
        squares += fitted.high[i] * high
    return squares


cdef object compact_products(Rows rows, Py_ssize_t low, Py_ssize_t high, basis, beta, active):
    cdef Py_ssize_t m = rows.width, k = m - 1, b
    cdef Cursor cursor = Cursor(rows, basis, True)
    cdef Split tile = cursor.split(False)
    cdef Products products = products_for(tile, True)
    cdef fm_matrix values = products.new_matrix(1, TILE), coef, sums
    result = zeros((rows.problems, 2, m))
    cdef const uint8_t* wanted = flags(active)
    cdef double* given = doubles(beta)
    cdef double* out = doubles(result)
    with nogil:
        for b in range(rows.problems):
            if not wanted[b]:
                continue
            coef = fm_matrix(given + 2 * b * k, given + (2 * b + 1) * k, k)
            sums = fm_matrix(out + 2 * b * m, out + (2 * b + 1) * m, m)
            cursor.start(b, low, high)
            while cursor.next():
                tile = cursor.split(False)
                products.index(values, &tile, coef)
                sums.high[k] += weigh_residuals(values, &cursor.tile)
                products.add_dots(sums, &tile, values)
    return result


def residual_products(Rows rows, Py_ssize_t low, Py_ssize_t high, basis, beta, active):
    """Per problem, the high and low parts of X'Wr, with r'Wr in the last slot."""
    cdef int m = rows.width, k = m - 1, ld = padded(m + 1), i, j
    cdef Py_ssize_t b
    unshifted = basis._replace(shift=zeros(basis.shift.shape))
    if rows.compact:
        return compact_products(rows, low, high, unshifted, beta, active)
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
                coef[j], coef[ld + j] = -given[2 * b * k + j], -given[(2 * b + 1) * k + j]
            coef[k], coef[m], squares = 1, -1, 0
            while cursor.next():
                for i in range(t.span):
                    t.z[k * LD + i] = t.field[<int>RESPONSE][i] * t.scale
                if offset:
                    for i in range(t.span):
                        t.z[m * LD + i] = t.field[<int>OFFSET][i] * t.scale
                squares += simd.residual_products(sums, sums + ld, t.z, m + offset, t.span, coef,
                                                  coef + ld, t.weight)
            copy(out + 2 * b * m, sums, k)
            copy(out + (2 * b + 1) * m, sums + ld, k)
            out[2 * b * m + k] = squares
    return result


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
    """beta + M M' X'Wr / mass, the measures with the residuals that it leaves, and the problems
    in which another step could still change something."""
    beta, measures, active = beta.copy(), measures.copy(), active.copy()
    cdef Py_ssize_t problems = len(beta), b
    cdef int k = beta.shape[2], m = k + 1, i, j
    cdef list owner = []
    cdef uint8_t* wanted = flags(active)
    cdef double* step = scratch(owner, m)
    cdef double* all_beta = doubles(beta)
    cdef Measures* all_measures = measures_in(measures)
    cdef const double* all_products = doubles(products)
    cdef const double* all_mappings = doubles(mapping)
    cdef const Tally* count = tallies_in(tally)
    cdef double* coef
    cdef Measures* measure
    cdef const double* g
    cdef const double* matrix
    cdef double moved, change, rest, mass
    for b in range(problems):
        if not wanted[b]:
            continue
        coef, g = all_beta + 2 * b * k, all_products + 2 * b * m
        matrix, measure = all_mappings + b * k * k, all_measures + b
        mass = count[b].mass
        clear(step, m)
        for i in range(k):
            for j in range(k):
                step[j] += matrix[i * k + j] * (g[i] + g[m + i]) / mass
        moved = 0
        for i in range(k):
            moved += step[i] * step[i]
            change, rest = coef[k + i], 0
            for j in range(k):
                change += matrix[i * k + j] * step[j]
            add_exactly(coef + i, &rest, change)
            coef[k + i] = rest
        rest = max((g[k] + g[m + k]) / mass - moved, 0)
        measure.total += rest - measure.residual
        measure.residual = rest
        # A step leaves kappa * eps of the error, which is kappa times larger in beta.
        wanted[b] = sqrt(moved) * measure.raw_condition ** 2 > measure.size
    return beta, measures, active
