from ..tiles.cursor cimport Tile


cdef void add_power_sums(Tile* tile, const double* log_y, double power) noexcept nogil
cdef void zeros_fall(const Tile* tile, double* signs) noexcept nogil
