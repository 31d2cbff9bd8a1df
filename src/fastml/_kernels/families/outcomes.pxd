from ..tiles.cursor cimport Tile


cdef void duration_bounds(const Tile* tile, double* lower, double* upper) noexcept nogil
cdef void check_durations(Tile* tile) noexcept nogil
cdef void tobit_bounds(const Tile* tile, double* lower, double* upper) noexcept nogil
cdef void check_limits(Tile* tile) noexcept nogil
