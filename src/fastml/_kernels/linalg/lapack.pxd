# From this many columns on, LAPACK's speed is worth the time it takes to load and to call.
cdef enum:
    WIDE = 160


cdef int factor_upper(double* a, int m) except -1 nogil
cdef int invert_upper(double* r, int m) except -1 nogil
cdef int times_transpose(double* r, int m) except -1 nogil
cdef int solve_columns(const double* columns, double* b, int ld, int m, int count) except -1 nogil
cdef int product(double* out, const double* a, bint transposed, const double* b, int ld, int rows,
                 int inner, int columns) except -1 nogil
