"""Questions about a mark for each problem. NumPy takes longer over them than a small pass does."""
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t

from .memory cimport doubles, flags, ints, longs, zeros


def count(cnp.ndarray marks):
    """How many are set."""
    if not cnp.PyArray_ISCARRAY_RO(marks):
        marks = marks.copy()
    cdef const uint8_t* mark = flags(marks)
    cdef Py_ssize_t total = 0, i
    for i in range(cnp.PyArray_SIZE(marks)):
        total += mark[i]
    return total


def row_counts(cnp.ndarray marks):
    """How many are set in each problem's row."""
    cdef Py_ssize_t problems = marks.shape[0], width = marks.shape[1], b, j
    marks, result = cnp.PyArray_GETCONTIGUOUS(marks), zeros((problems,))
    cdef const uint8_t* mark = flags(marks)
    cdef double* total = doubles(result)
    for b in range(problems):
        for j in range(width):
            total[b] += mark[b * width + j]
    return result


def counted(counts, marks):
    """The counts, with one more where a mark is set."""
    result = counts.copy()
    cdef int64_t* total = longs(result)
    cdef const uint8_t* mark = flags(marks)
    cdef Py_ssize_t b
    for b in range(len(result)):
        total[b] += mark[b]
    return result


def succeeded(cnp.ndarray statuses):
    """Where a status is zero."""
    statuses, result = cnp.PyArray_GETCONTIGUOUS(statuses), zeros((len(statuses),), cnp.NPY_BOOL)
    cdef const int32_t* status = ints(statuses)
    cdef uint8_t* out = flags(result)
    cdef Py_ssize_t b
    for b in range(len(result)):
        out[b] = status[b] == 0
    return result


cdef object compared(cnp.ndarray values, double bound, cnp.ndarray among, bint larger):
    values, result = cnp.PyArray_GETCONTIGUOUS(values), among.copy()
    cdef const double* value = doubles(values)
    cdef uint8_t* out = flags(result)
    cdef Py_ssize_t b
    for b in range(len(result)):
        out[b] &= value[b] > bound if larger else not value[b] > bound
    return result


def above(values, double bound, among):
    """Those ``among`` the marked whose value is above the bound."""
    return compared(values, bound, among, True)


def not_above(values, double bound, among):
    """The others among the marked, which include any NaN."""
    return compared(values, bound, among, False)
