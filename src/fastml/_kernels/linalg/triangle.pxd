cdef void repack(double* r, const double* upper, int width) noexcept nogil
cdef void unpack(double* out, const double* r, int width) noexcept nogil
cdef void symmetrize(double* out, const double* lower, int width) noexcept nogil
cdef int load_table(double* tile, const double* rows, Py_ssize_t ld, int count,
                    int width) noexcept nogil
