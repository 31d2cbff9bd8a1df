from libc.stdint cimport uint64_t


cdef void fill_powers(uint64_t* powers, Py_ssize_t highest) noexcept nogil
