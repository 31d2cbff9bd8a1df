from libc.stdint cimport uint8_t


cdef double decompose(double* r, const double* a, const uint8_t* used, int q,
                      int common) except -1 nogil
cdef int invert_triangle(double* r, Py_ssize_t q) except -1 nogil
