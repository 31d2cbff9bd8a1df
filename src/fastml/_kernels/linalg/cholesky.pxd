from libc.stdint cimport uint8_t


cdef double decompose(double* r, const double* a, const uint8_t* used, int q,
                      int common) except -1 nogil
