from ..tiles.cursor cimport Tile
from ..families.family cimport Terms
from ..tiles.isa cimport PAD, fm_ahead


cdef inline Py_ssize_t totals_size(int ld) noexcept nogil:
    return ld * ld + 2 * ld + PAD


cdef void add_tile(double* totals, const Tile* t, Terms* terms, bint extra,
                   fm_ahead* ahead) noexcept nogil
cdef double close_totals(double* totals, int width, bint extra) noexcept nogil
