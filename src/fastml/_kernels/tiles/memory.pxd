cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef void* data_of(cnp.ndarray array, int number) except NULL
cdef double* doubles(cnp.ndarray array) except NULL
cdef int64_t* longs(cnp.ndarray array) except NULL
cdef int32_t* ints(cnp.ndarray array) except NULL
cdef uint8_t* flags(cnp.ndarray array) except NULL
cdef cnp.ndarray zeros(tuple shape, int number=*)
cdef double* scratch(list owner, Py_ssize_t count) except NULL


cdef inline void clear(double* values, Py_ssize_t count) noexcept nogil:
    memset(values, 0, count * sizeof(double))


cdef inline void copy(double* to, const double* values, Py_ssize_t count) noexcept nogil:
    memcpy(to, values, count * sizeof(double))
