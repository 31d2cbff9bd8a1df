"""Questions about a mark for each problem. NumPy takes longer over them than a small pass does."""
cimport numpy as cnp
from libc.stdint cimport uint8_t

from .memory cimport flags


def count(cnp.ndarray marks):
    """How many are set."""
    if not cnp.PyArray_ISCARRAY_RO(marks):
        marks = marks.copy()
    cdef const uint8_t* mark = flags(marks)
    cdef Py_ssize_t total = 0, i
    for i in range(cnp.PyArray_SIZE(marks)):
        total += mark[i]
    return total
