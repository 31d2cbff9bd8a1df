from libc.stdint cimport int32_t

from .cursor cimport Split
from .isa cimport fm_ahead, fm_matrix


# A symmetric matrix over the columns of split rows, in three blocks.
cdef struct Blocks:
    fm_matrix corner  # two dense columns
    fm_matrix cross  # a row for every column, with a place for each dense one
    fm_matrix whole  # the matrix itself, which is used where neither column is dense


cdef inline fm_matrix plain(const double* values, Py_ssize_t ld) noexcept nogil:
    return fm_matrix(<double*>values, NULL, ld)


cdef inline fm_matrix halves(double* values, Py_ssize_t size, Py_ssize_t ld,
                             bint extended) noexcept nogil:
    """A matrix of ``size`` numbers, followed by their low parts if it is ``extended``."""
    cdef fm_matrix matrix = plain(values, ld)
    if extended:
        matrix.low = values + size
    return matrix


cdef inline fm_matrix moved(fm_matrix matrix, Py_ssize_t by) noexcept nogil:
    matrix.high += by
    if matrix.low:
        matrix.low += by
    return matrix


cdef double weighted_sum(const double* x, const double* weight, int span) noexcept nogil
cdef void clear_matrix(fm_matrix matrix, Py_ssize_t count) noexcept nogil
cdef void add_by_group(double* table, Py_ssize_t ld, const int32_t* codes,
                       const Split* rows) noexcept nogil


cdef class Products:
    cdef list owner
    cdef bint extended
    cdef Split shape
    cdef fm_matrix gathered  # a number for each dense column
    cdef fm_matrix transposed  # the dense columns, row by row

    cdef fm_matrix new_matrix(self, Py_ssize_t rows, Py_ssize_t ld) except *
    cdef Blocks new_blocks(self) except *
    cdef void index(self, fm_matrix out, const Split* rows, fm_matrix coef) noexcept nogil
    cdef void add_dots(self, fm_matrix sums, const Split* rows, fm_matrix by) noexcept nogil
    cdef void start_gram(self, Blocks* gram, fm_matrix whole) noexcept nogil
    cdef void add_gram(self, Blocks* gram, const Split* rows, const double* weight,
                       fm_ahead* ahead) noexcept nogil
    cdef void close_gram(self, Blocks* gram) noexcept nogil
    cdef void set_form(self, Blocks* form, fm_matrix whole) noexcept nogil
    cdef void forms(self, double* out, const Blocks* form, const Split* rows) noexcept nogil


cdef Products products_for(Split shape, bint extended)
