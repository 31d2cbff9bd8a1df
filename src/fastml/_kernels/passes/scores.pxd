from libc.stdint cimport uint8_t

from ..tiles.cursor cimport Cursor, Tile
from ..families.family cimport Family, Terms


cdef class Scores:
    cdef Cursor cursor
    cdef Tile* tile
    cdef Family family
    cdef bint linear, whitened, always_whiten
    cdef int width  # of a score
    cdef Terms* terms
    cdef double* index
    cdef double* work
    cdef double* coef  # W theta
    cdef const double* whitener
    cdef const double* theta
    cdef const double* whiteners
    cdef const double* thetas
    cdef const uint8_t* delicate
    cdef const uint8_t* active
    cdef Scores scout
    cdef object staging
    cdef double* staged
    cdef Py_ssize_t low, high, scouted, taken, filled

    cdef bint start(self, Py_ssize_t problem, Py_ssize_t low, Py_ssize_t high) noexcept nogil
    cdef bint locate(self) noexcept nogil
    cdef int next(self) except -1 nogil
    cdef int call_ahead(self) except -1
    cdef void form(self, const double* weight) noexcept nogil
    cdef void finish(self, double* out, const double* lower) noexcept nogil
