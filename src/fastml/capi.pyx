"""The public C interface: the tile kernels on plain pointers."""
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, sqrt
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from ._kernels.tiles.cursor cimport ONES, Tile
from ._kernels.families.family cimport TALLIES, Family, Terms
from ._kernels.tiles.isa cimport LD, TILE, padded, simd, tiles
from ._kernels.passes.likelihood cimport add_tile, close_totals, totals_size
from ._kernels.tiles.memory cimport clear, copy
from ._kernels.linalg.rank cimport solve_plain, work_size
from ._kernels.tiles.rows cimport EVENT, RESPONSE
from ._kernels.linalg.triangle cimport load_table, repack, unpack

from .data.block import MAX_COLUMNS
from .families import records

cdef int MOST = MAX_COLUMNS
cdef list kernels = [
    family.kernel
    for family in (records.LOGIT, records.PROBIT, records.CLOGLOG, records.POISSON, records.NEGBIN,
                   records.GAMMA, records.TOBIT, *records.DURATIONS.values())
]
cdef PyObject* families[FASTML_LOGLOGISTIC + 1]
for number, kernel in enumerate(kernels):
    families[<int>number] = <PyObject*>kernel


cdef inline bint bad_size(Py_ssize_t n, int k, Py_ssize_t ld) noexcept nogil:
    return n < 0 or not 0 < k <= MOST or ld < k


cdef bint load_vector(double* out, const double* values, Py_ssize_t first, int n,
                      double least) noexcept nogil:
    """Copy, or fill with ones, and pad with zeros. False if a value is below least or infinite."""
    cdef bint fine = True
    cdef int i
    copy(out, values + first if values else ONES, n)
    clear(out + n, padded(n) - n)
    for i in range(n):
        fine &= (least <= out[i]) & (abs(out[i]) < INFINITY)
    return fine


cdef int load_rows(double* tile, const double* x, Py_ssize_t ld, Py_ssize_t first, Py_ssize_t n,
                   int k) noexcept nogil:
    """The rows from ``first`` that fit in a tile. Returns how many, or 0 if one is not finite."""
    cdef double[TILE] unused
    cdef int count = min(TILE, n - first)
    cdef int span = load_table(tile, x + first * ld, ld, count, k)
    return 0 if simd.probe(unused, tile, k, span) else count


cdef int qr_update(double* r, const double* x, Py_ssize_t ld, const double* y,
                   const double* weights, Py_ssize_t n, int k) noexcept nogil:
    if bad_size(n, k, ld):
        return FASTML_BAD_SIZE
    cdef int m = k + 1, wide = padded(m), count, i
    cdef double[TILE] root
    cdef Py_ssize_t first
    cdef double* factor = <double*>calloc(wide * (wide + LD), sizeof(double))
    if not factor:
        return FASTML_NO_MEMORY
    cdef double* tile = factor + wide * wide
    repack(factor, r, m)
    for first in range(tiles(n)):
        first *= TILE
        count = load_rows(tile, x, ld, first, n, k)
        if not (count and load_vector(tile + k * LD, y, first, count, -INFINITY)
                and load_vector(root, weights, first, count, 0)):
            free(factor)
            return FASTML_BAD_VALUE
        if weights:
            for i in range(count):
                root[i] = sqrt(root[i])
            simd.scale_rows(tile, tile, m, padded(count), root)
        simd.reflect(factor, wide, tile, m, m, padded(count), NULL)
    unpack(r, factor, m)
    free(factor)
    return 0


cdef int qr_merge(double* r, const double* other, int k) noexcept nogil:
    cdef double* last = NULL if bad_size(0, k, k) else <double*>calloc(k + 1, sizeof(double))
    cdef int i
    if not last:
        return FASTML_BAD_SIZE if bad_size(0, k, k) else FASTML_NO_MEMORY
    for i in range(k + 1):
        last[i] = other[i * (k + 1) + k]
    i = qr_update(r, other, k + 1, last, NULL, k + 1, k)
    free(last)
    return i


cdef int qr_solve(const double* r, int k, double* beta, double* bread, double* rss) noexcept nogil:
    if bad_size(0, k, k):
        return FASTML_BAD_SIZE
    cdef double* work = <double*>calloc(work_size(k + 1), sizeof(double))
    if not work:
        return FASTML_NO_MEMORY
    cdef int rank = solve_plain(r, k + 1, beta, bread, rss, work)
    free(work)
    return rank


cdef void add_lower(double* out, const double* lower, int size, int ld, double sign) noexcept nogil:
    cdef int i, j
    for i in range(size):
        for j in range(size):
            out[i * size + j] += sign * lower[max(i, j) * ld + min(i, j)]


cdef bint load_outcomes(PyObject* kernel, Tile* t, const double* y, const double* event,
                        const double* weights, Py_ssize_t first) noexcept nogil:
    """False if the family rules an outcome out."""
    cdef double[TILE] working
    cdef double[TALLIES] tally
    cdef int i
    if not (load_vector(t.field[<int>RESPONSE], y, first, t.n, -INFINITY)
            and load_vector(t.weight, weights, first, t.n, 0)
            and (not event or load_vector(t.field[<int>EVENT], event, first, t.n, 0))):
        return False
    for i in range(t.n, t.span):
        t.field[<int>RESPONSE][i] = t.field[<int>RESPONSE][0]
    clear(tally, TALLIES)
    (<Family>kernel).prepare(t, working, tally)
    return not t.fault.reason


cdef int likelihood_update(fastml_family family, const double* params, const double* x,
                           Py_ssize_t ld, const double* y, const double* event,
                           const double* offset, const double* weights, Py_ssize_t n, int k,
                           double* loglik, double* score, double* hessian,
                           double* row_scores) noexcept nogil:
    if bad_size(n, k, ld) or not FASTML_LOGIT <= family <= FASTML_LOGLOGISTIC:
        return FASTML_BAD_SIZE
    cdef PyObject* kernel = families[<int>family]
    cdef bint extra = (<Family>kernel).has_extra
    cdef int wide = padded(k + 1), p = k + extra, i, j
    cdef double[TILE] index, shift, response, flag, weight
    cdef Terms terms
    cdef Tile t
    cdef Py_ssize_t first
    cdef double* totals = <double*>calloc(totals_size(wide) + wide * LD, sizeof(double))
    if not totals:
        return FASTML_NO_MEMORY
    memset(&t, 0, sizeof(Tile))
    memset(&terms, 0, sizeof(Terms))
    t.width, t.scale, t.uneven, t.z, t.weight = k + 1, 1, True, totals + totals_size(wide), weight
    t.field[<int>RESPONSE] = response
    if event:
        t.field[<int>EVENT] = flag
    for first in range(tiles(n)):
        first *= TILE
        t.n = load_rows(t.z, x, ld, first, n, k)
        t.span = padded(t.n)
        if not (t.n and load_outcomes(kernel, &t, y, event, weights, first)
                and load_vector(shift, offset, first, t.n, -INFINITY)
                and (not event or family >= FASTML_EXPONENTIAL)):
            free(totals)
            return FASTML_BAD_VALUE
        simd.combine(index, t.z, k, t.span, params)
        for i in range(t.n if offset else 0):
            index[i] += shift[i]
        (<Family>kernel).evaluate(&t, index, params[k] if extra else 0, &terms)
        add_tile(totals, &t, &terms, extra, NULL)
        for i in range(t.n if row_scores else 0):
            for j in range(p):
                row_scores[(first + i) * p + j] = (terms.slope[i] * t.z[j * LD + i] if j < k
                                                   else terms.extra_slope[i])
    loglik[0] += close_totals(totals, k + 1, extra)
    for j in range(p):
        score[j] += totals[wide * wide + j]
    add_lower(hessian, totals, p, wide, -1)
    free(totals)
    return p


cdef int sandwich_update(double* meat, const double* x, Py_ssize_t ld, const double* factor,
                         Py_ssize_t n, int k) noexcept nogil:
    if bad_size(n, k, ld):
        return FASTML_BAD_SIZE
    cdef int wide = padded(k), count, i
    cdef double[TILE] square
    cdef Py_ssize_t first
    cdef double* lower = <double*>calloc(wide * (wide + LD), sizeof(double))
    if not lower:
        return FASTML_NO_MEMORY
    for first in range(tiles(n)):
        first *= TILE
        count = load_rows(lower + wide * wide, x, ld, first, n, k)
        if not (count and load_vector(square, factor, first, count, -INFINITY)):
            free(lower)
            return FASTML_BAD_VALUE
        for i in range(count):
            square[i] *= square[i]
        simd.gram(lower, wide, lower + wide * wide, k, padded(count), square, NULL)
    add_lower(meat, lower, k, wide, 1)
    free(lower)
    return 0
