"""Passes that only batches need."""
cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport uint64_t

from ..tiles.cursor cimport Cursor, Tile
from ..tiles.isa cimport FM_F64, LD, PAD, TILE, fm_values, padded, simd
from ..tiles.memory cimport clear, doubles, prefetch, scratch, zeros
from ..tiles.products cimport weighted_sum
from ..tiles.records cimport Digest, Fault, digests_in, faults_in, new_digests, new_faults
from ..tiles.rows cimport Rows

cdef enum:
    TOGETHER = 8  # responses in one product, which is as many as the kernel holds in registers

# That of the first pass, so that fits to the same outcomes have the same digest.
cdef uint64_t DIGEST_BASE = 0x9E3779B97F4A7C15ULL


cdef void fill_powers(uint64_t* powers, Py_ssize_t highest) noexcept nogil:
    cdef Py_ssize_t i
    powers[0] = 1
    for i in range(highest):
        powers[i + 1] = powers[i] * DIGEST_BASE


def project_each(Rows rows, basis, coefs, out):
    """Z c for each problem's own vectors ``coefs[b, c]``, with NaN where a row takes no part.

    Row c of ``out`` gets the problems' rows one after another. Returns each problem's fault.
    """
    cdef int k = rows.width - 1, vectors = coefs.shape[1], c, i
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef const double* coef = doubles(coefs)
    cdef double* place = doubles(out)
    cdef double[TILE] values
    cdef Py_ssize_t length = out.shape[1], b
    faults = new_faults(rows.problems)
    cdef Fault* fault = faults_in(faults)
    with nogil:
        for b in range(rows.problems):
            cursor.start(b, 0, rows.length)
            while cursor.next():
                for c in range(vectors):
                    simd.combine(values, t.z, k, t.span, coef + (b * vectors + c) * k)
                    for i in range(t.n):
                        place[c * length + i] = values[i] if t.weight[i] != 0 else NAN
                place += t.n
            fault[b] = t.fault
    return faults


def response_products(responses, columns, shift):
    """For each row y of ``responses``, with d = y - shift: d'U, d'd, and the digest of y.

    ``columns`` has U in panels of PAD columns, each of which is contiguous.
    """
    cdef Py_ssize_t problems = len(responses), n = responses.shape[1], b, row, tile, group
    cdef int panels = len(columns), k = panels * PAD, count, size, panel, r, j
    cdef list owner = []
    products, squares, digests = zeros((problems, k)), zeros((problems,)), new_digests(problems)
    powers = zeros((n + 1,), cnp.NPY_UINT64)
    cdef uint64_t* power = <uint64_t*>cnp.PyArray_DATA(powers)
    cdef const double* y = doubles(responses)
    cdef const double* u = doubles(columns)
    cdef const double* origin = doubles(shift)
    cdef double* product = doubles(products)
    cdef double* square = doubles(squares)
    cdef Digest* digest = digests_in(digests)
    cdef double* shifted = scratch(owner, TOGETHER * LD)
    cdef double* part = scratch(owner, TOGETHER * PAD)
    cdef const double* values
    with nogil:
        fill_powers(power, n)
        for group in range((problems + TOGETHER - 1) // TOGETHER):
            b = group * TOGETHER
            count = min(TOGETHER, problems - b)
            for tile in range((n + TILE - 1) // TILE):
                row = tile * TILE
                size = min(TILE, n - row)
                for r in range(count):
                    values = y + (b + r) * n + row
                    digest[b + r].hash += simd.digest(values, power + row, size)
                    digest[b + r].power = power[n]
                    simd.load(shifted + r * LD, fm_values(<const char*>values, 8, NULL, FM_F64, 0),
                              size, 1, origin[b + r])
                    clear(shifted + r * LD + size, padded(size) - size)
                    square[b + r] += weighted_sum(shifted + r * LD, shifted + r * LD, padded(size))
                for panel in range(panels):
                    # The next tile arrives from memory while this one is multiplied.
                    for r in range(panel * count // panels, (panel + 1) * count // panels):
                        for j in range(min(TILE, n - row - size) // PAD):
                            prefetch(y + (b + r) * n + row + TILE + j * PAD)
                    simd.matmul(part, shifted, LD, 1, u + (panel * n + row) * PAD, PAD, count, size,
                                PAD)
                    for r in range(count):
                        for j in range(PAD):
                            product[(b + r) * k + panel * PAD + j] += part[r * PAD + j]
    return products, squares, digests
