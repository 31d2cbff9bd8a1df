from libc.stdint cimport int32_t

from ..tiles.cursor cimport Cursor, Split
from ..tiles.isa cimport fm_matrix
from ..tiles.products cimport Blocks, Products
from ..tiles.records cimport Index


cdef class CompactModel:
    cdef Cursor cursor
    cdef Products products  # of the tile's columns
    cdef const Index* layout
    cdef int count  # of indices
    cdef fm_matrix coef  # a row for each index, over all the tile's columns
    cdef fm_matrix shifted  # the parameters of those columns
    cdef Split scores  # as `form` leaves them
    cdef int32_t* source  # the tile's dense column behind each of the scores' dense ones

    cdef void set_point(self, const double* whitener, const double* theta) noexcept nogil
    cdef void index(self, double* out, int a) noexcept nogil
    cdef void form(self, const double* terms, const double* weight) noexcept nogil


cdef class Forms:
    cdef Cursor cursor
    cdef Products products
    cdef Blocks blocks
    cdef fm_matrix matrix, work

    cdef int prepare(self, const double* whitener, const double* middle) except -1 nogil
    cdef void evaluate(self, double* out) noexcept nogil
