from libc.stdint cimport uint8_t

from ..families.family cimport Family
from ..tiles.cursor cimport Cursor, Tile
from ..tiles.isa cimport fm_matrix
from ..tiles.records cimport Index
from .compact cimport CompactModel


cdef class Scores:
    cdef Cursor cursor
    cdef CompactModel compact  # None unless the tile is compact; then it holds the scores
    cdef Tile* tile
    cdef Family family
    cdef const Index* layout  # one for each of the family's indices
    cdef int width  # of a score: the number of working parameters
    cdef bint plain  # whether those are the coefficients of all the tile's columns, in order
    cdef bint whitened  # whether the tile holds the working columns, or else the shifted ones
    cdef bint always_whiten
    cdef double* index
    cdef double* terms
    cdef double* scores  # the tile that `form` fills
    cdef fm_matrix work
    cdef double* blocks
    cdef double* coef  # theta for the columns that the tile holds
    cdef const double* theta
    cdef const double* tile_whitener
    cdef const double* whitener  # of the parameters: a block of the tile's for each index
    cdef const double* whiteners
    cdef const double* thetas
    cdef const uint8_t* ill_conditioned
    cdef const uint8_t* active
    cdef Scores reader  # runs ahead to collect rows for a family's Python function
    cdef object staging
    cdef double* staged
    cdef Py_ssize_t low, high, reader_problem, taken, filled

    cdef int skip_packing(self) except -1
    cdef bint start(self, Py_ssize_t problem, Py_ssize_t low, Py_ssize_t high) noexcept nogil
    cdef void fill_blocks(self) noexcept nogil
    cdef bint locate(self) noexcept nogil
    cdef void combine(self, double* out, const Index* index) noexcept nogil
    cdef int next(self) except -1 nogil
    cdef int call_ahead(self) except -1
    cdef void form(self, const double* weight) noexcept nogil
    cdef void whiten_vector(self, double* out, fm_matrix sums) noexcept nogil
    cdef int whiten_matrix(self, double* out, fm_matrix sums) except -1 nogil
    cdef int finish(self, double* out, const double* lower) except -1 nogil
