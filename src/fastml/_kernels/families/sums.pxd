from ..tiles.cursor cimport Tile


cdef double weighted_total(const Tile* tile, const double* values) noexcept nogil
cdef void count_levels(Tile* tile, int levels) noexcept nogil
