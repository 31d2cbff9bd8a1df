cdef enum:
    WIDE = 48  # from this many columns on, blocked algorithms are the quicker
    PANEL = 96  # rows that a product takes at full speed


cdef int add_product(double* out, const double* a, bint transposed, const double* b, Py_ssize_t ld,
                     int rows, int inner, int columns, double sign) except -1 nogil
cdef int factor_upper(double* a, Py_ssize_t m) except -1 nogil
cdef int invert_upper(double* out, const double* r, Py_ssize_t m) except -1 nogil
cdef int solve_columns(const double* columns, double* b, Py_ssize_t ld, int m,
                       int count) except -1 nogil
