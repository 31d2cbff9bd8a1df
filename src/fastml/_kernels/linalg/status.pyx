"""What the first pass says of each problem, before anything is solved."""
cimport numpy as cnp
from libc.stdint cimport int32_t

from ..tiles.cursor cimport INFINITE
from ..tiles.memory cimport doubles, ints, zeros
from ..tiles.records cimport Fault, Measures, Tally, faults_in, measures_in, tallies_in

# Sums of squares within this factor of one leave room for their own products.
cdef double SAFE = 1e100


def out_of_range(triangle, fault, basis):
    """Whether a basis from a sample may have let squares overflow or underflow."""
    cdef Py_ssize_t problems = len(triangle), m = triangle.shape[1], b, i, j
    cdef const double* triangles = doubles(triangle)
    cdef const double* shift = doubles(basis.shift)
    cdef const Fault* faults = faults_in(fault)
    cdef const double* r
    cdef double size
    for b in range(problems):
        r = triangles + b * m * m
        if faults[b].reason == INFINITE:
            return True
        if faults[b].reason or r[0] == 0:
            continue
        for j in range(m):
            size = 0
            for i in range(j + 1):
                size += r[i * m + j] * r[i * m + j]
            if not size < SAFE or size < 1 / SAFE and shift[b * m + j] == 0:
                return True
    return False


def screen(tally, fault, measures, int least_rows):
    """Each problem's status."""
    cdef Py_ssize_t problems = len(tally), b
    status = zeros((problems,), cnp.NPY_INT32)
    cdef int32_t* out = ints(status)
    cdef const Tally* tallies = tallies_in(tally)
    cdef const Measures* measure = measures_in(measures)
    cdef const Fault* faults = faults_in(fault)
    for b in range(problems):
        if faults[b].reason:
            out[b] = INVALID
        elif tallies[b].nobs < least_rows or tallies[b].nobs == 0:
            out[b] = TOO_FEW_ROWS if tallies[b].nobs else NO_ROWS
        elif not measure[b].rank:
            out[b] = NO_COLUMNS
    return status
