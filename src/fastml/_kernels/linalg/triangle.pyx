"""Between the padded matrices that the tile kernels update and plain row-major summaries."""
from ..tiles.cursor cimport ONES
from ..tiles.isa cimport FM_F64, LD, PAD, TILE, fm_values, padded, simd, tiles
from ..tiles.memory cimport clear, doubles, scratch, zeros

cdef double[PAD] NO_SHIFT


cdef int load_table(double* tile, const double* rows, Py_ssize_t ld, int count,
                    int width) noexcept nogil:
    """Pack up to a tile's worth of row-major rows. Returns the tile's span."""
    cdef int j, span = padded(count)
    for j in range(padded(width) // PAD):
        j *= PAD
        simd.load_rows(tile + j * LD, fm_values(<const char*>(rows + j), 8 * ld, NULL, FM_F64, 0),
                       min(PAD, width - j), count, ONES, NO_SHIFT)
    for j in range(padded(width)):
        if j < width:
            clear(tile + j * LD + count, span - count)
        else:
            clear(tile + j * LD, span)
    return span


cdef void fold(double* r, double* tile, const double* rows, Py_ssize_t count, int width,
               bint triangular) noexcept nogil:
    """Update the padded, column-major triangle r with row-major rows."""
    cdef int ld = padded(width), skip, span
    cdef Py_ssize_t first
    for first in range(tiles(count)):
        first *= TILE
        skip = first if triangular else 0
        span = load_table(tile, rows + first * width + skip, width, min(TILE, count - first),
                          width - skip)
        simd.reflect(r + skip * ld + skip, ld, tile, width - skip, width - skip, span, NULL)


cdef void repack(double* r, const double* upper, int width) noexcept nogil:
    cdef int ld = padded(width), i, j
    clear(r, ld * ld)
    for i in range(width):
        for j in range(i, width):
            r[j * ld + i] = upper[i * width + j]


cdef void unpack(double* out, const double* r, int width) noexcept nogil:
    cdef int ld = padded(width), i, j
    for i in range(width):
        for j in range(i, width):
            out[i * width + j] = r[j * ld + i]


cdef void symmetrize(double* out, const double* lower, int width) noexcept nogil:
    cdef int ld = padded(width), i, j
    for i in range(width):
        for j in range(i + 1):
            out[i * width + j] = out[j * width + i] = lower[i * ld + j]


def stack(top, bottom, bint triangular=True):
    """The triangular factor of [top; bottom] for each problem. ``top`` is upper triangular."""
    cdef Py_ssize_t problems = top.shape[0], count = bottom.shape[1], b
    cdef int m = top.shape[2], ld = padded(m)
    cdef list owner = []
    result = zeros((problems, m, m))
    cdef double* out = doubles(result)
    cdef const double* upper = doubles(top)
    cdef const double* lower = doubles(bottom)
    cdef double* r = scratch(owner, ld * ld)
    cdef double* tile = scratch(owner, ld * LD)
    with nogil:
        for b in range(problems):
            repack(r, upper + b * m * m, m)
            fold(r, tile, lower + b * count * m, count, m, triangular)
            unpack(out + b * m * m, r, m)
    return result
