from libc.stdint cimport int32_t

from .isa cimport fm_entries
from .rows cimport Rows, Term, Window


cdef class Entries:
    cdef Rows rows
    cdef list owner
    cdef fm_entries lists
    cdef int most  # entries in a row
    cdef int narrow  # how many columns stay dense, with the constant and the response
    cdef int32_t* column  # each of those columns' place in the model
    cdef int32_t* place  # each of the model's columns' place among them, or -1
    cdef int32_t* free  # where each row's next entry goes

    cdef bint holds(self, const Term* term) noexcept nogil
    cdef void load(self, double* z, Window window, const double* scale, const double* shift,
                   bint careful) noexcept nogil
    cdef void make_room(self, Window window) noexcept nogil
    cdef void count_listed(self, int32_t* count, const Term* term, Window window) noexcept nogil
    cdef void load_dummies(self, const Term* term, Window window,
                           const double* scale) noexcept nogil
    cdef void load_contrasts(self, const Term* term, Window window,
                             const double* scale) noexcept nogil
    cdef void load_sparse(self, double* z, const Term* term, Window window, const double* scale,
                          const double* shift) noexcept nogil
    cdef bint all_finite(self, int n) noexcept nogil
    cdef void clear_row(self, int i) noexcept nogil
