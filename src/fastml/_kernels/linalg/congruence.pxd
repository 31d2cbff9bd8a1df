from ..tiles.isa cimport fm_matrix


cdef void mirror(double* matrix, Py_ssize_t m) noexcept nogil
cdef int to_working(double* out, fm_matrix matrix, const double* whitener,
                    fm_matrix work) except -1 nogil
cdef int from_working(fm_matrix out, const double* matrix, const double* whitener,
                      fm_matrix work) except -1 nogil
cdef int row_forms(double* out, double* work, const double* rows, const double* matrix,
                   Py_ssize_t p, Py_ssize_t q) except -1 nogil
