"""One look at the structure of a matrix in compressed rows, before any pass trusts it."""
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from .memory cimport ints, longs, zeros


def count_columns(starts, columns, int width):
    """Each column's number of entries, and whether every row's columns strictly increase.

    Raises ValueError for an index that is out of range.
    """
    cdef const int64_t* start = longs(starts)
    cdef const int32_t* column = ints(columns)
    cdef Py_ssize_t rows = len(starts) - 1, entries = len(columns), i, e
    counts = zeros((width,), cnp.NPY_INT64)
    cdef int64_t* count = longs(counts)
    cdef bint valid = True, increasing = True
    cdef int previous
    with nogil:
        for i in range(rows):
            valid = 0 <= start[i] <= start[i + 1] <= entries
            if not valid:
                break
            previous = -1
            for e in range(start[i], start[i + 1]):
                valid = 0 <= column[e] < width
                if not valid:
                    break
                count[column[e]] += 1
                increasing &= column[e] > previous
                previous = column[e]
            if not valid:
                break
    if not valid:
        raise ValueError("an index is out of range")
    return counts, increasing
