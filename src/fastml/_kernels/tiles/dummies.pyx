"""The dummies D of absorbed factors, held as codes, and effects to subtract from tiles."""
import numpy as np

from .isa cimport simd
from .memory cimport clear, doubles, ints, scratch

MAX_SLOPES = FM_MAX_TERMS - 1


cdef const fm_effect_kernels* effect_kernels() noexcept nogil:
    return <const fm_effect_kernels*>simd.effects


def empty_table(Py_ssize_t rows, int columns):
    """A lane per column, padded and aligned so that no vector spans two cache lines."""
    cdef int ld = (columns + FM_LANES - 1) // FM_LANES * FM_LANES
    memory = np.empty(rows * ld + FM_LANES)
    cdef Py_ssize_t skip = -(<size_t>doubles(memory) // sizeof(double)) % FM_LANES
    return memory[skip:skip + rows * ld].reshape(rows, ld)


def new_table(Py_ssize_t rows, int columns):
    """The same, filled with zeros."""
    table = empty_table(rows, columns)
    cdef double* values = doubles(table)
    cdef Py_ssize_t size = table.size
    with nogil:
        clear(values, size)
    return table


cdef class Dummies:
    """``terms`` are triples (codes, multipliers or None, first column), in ``size`` columns."""

    def __cinit__(self, list terms, Py_ssize_t size):
        self.owner, self.count, self.size = [terms], len(terms), size
        self.terms = <fm_term*>scratch(self.owner, self.count * sizeof(fm_term) // sizeof(double))
        for t, (codes, by, first) in enumerate(terms):
            self.terms[t] = fm_term(ints(codes), NULL, first)
            if by is not None:
                self.terms[t].by = doubles(by)

    cdef void scatter(self, double* table, int ld, Py_ssize_t row, const double* tile, int n,
                      const double* weight, fm_ahead* ahead) noexcept nogil:
        """Add D'WZ to the table, for a tile Z of the n rows from ``row`` on."""
        effect_kernels().scatter(table, ld, self.terms, self.count, row, tile, n, weight, ahead)


cdef class Effects:
    """A table with a row per dummy, and a lane for each column of a tile."""

    def __cinit__(self, Dummies dummies, table):
        if table.shape[1] % FM_LANES:
            raise ValueError("the table must be padded to whole vectors, as new_table's is")
        self.dummies, self.table = dummies, table
        self.values, self.ld = doubles(table), table.shape[1]

    cdef void subtract(self, double* tile, const int64_t* index, Py_ssize_t row,
                       int n) noexcept nogil:
        """Take D times the table from a tile of n rows: ``index``, or those from ``row`` on."""
        effect_kernels().subtract(self.values, self.ld, self.dummies.terms, self.dummies.count,
                                  index, row, tile, n)
