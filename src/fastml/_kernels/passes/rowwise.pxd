from ..tiles.rows cimport Rows


cdef object scores_of(Rows rows, Py_ssize_t low, Py_ssize_t high, point)
