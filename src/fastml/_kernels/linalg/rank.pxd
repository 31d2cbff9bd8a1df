cdef Py_ssize_t work_size(int m) noexcept nogil
cdef int solve_plain(const double* triangle, int m, double* beta, double* bread, double* rss,
                     double* space) noexcept nogil
