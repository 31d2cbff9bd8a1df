from .rows cimport Rows, Window


cdef class Direct:
    cdef Rows rows
    cdef list owner
    cdef bint ready
    cdef const double* scale
    cdef double* centre  # this and the next are in the columns' own units
    cdef double* slopes
    cdef double* sums
    cdef double* index  # of the rows last evaluated, for a tile's span

    cdef void aim(self, const double* coef, const double* scale, const double* shift) noexcept nogil
    cdef bint evaluate(self, Window window) noexcept nogil
    cdef void add_dots(self, double* out, Window window, const double* v) noexcept nogil


cdef Direct direct_for(Rows rows)
