from ..tiles.records cimport Measures

cdef bint is_inaccurate(const Measures* measure, double values) noexcept nogil
