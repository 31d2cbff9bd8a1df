from libc.stdint cimport int32_t, int64_t, uint8_t

from ..tiles.cursor cimport Split
from ..tiles.isa cimport fm_entries, fm_matrix
from ..tiles.products cimport Blocks, Products
from .compact cimport Forms
from .scores cimport Scores


cdef class Squares:
    cdef Scores s
    cdef Products products  # None unless the tile is compact
    cdef Blocks blocks
    cdef fm_matrix sums
    cdef double* z  # the dense columns of the scores that `Scores.form` leaves,
    cdef int narrow, ld  # their number, and that number padded

    cdef void start(self) noexcept nogil
    cdef void add(self, const double* factor) noexcept nogil
    cdef void add_columns(self, const double* weight) noexcept nogil
    cdef int finish(self, double* out) except -1 nogil


cdef class Leverages:
    cdef Scores s
    cdef Forms forms  # None unless the tile is compact

    cdef int start(self) except -1 nogil
    cdef void evaluate(self, double* out) noexcept nogil


cdef void add_by_group(Scores s, double* table, Py_ssize_t ld, const int32_t* codes) noexcept nogil
cdef int close_table(Scores s, double* table, Py_ssize_t ld, Py_ssize_t groups) except -1


cdef class Merged(Squares):
    cdef Split rows
    cdef double* totals  # of the row that is being summed, by column
    cdef uint8_t* filled
    cdef int32_t* columns  # those that it has
    cdef int count

    cdef int make_room(self, Py_ssize_t entries) except -1
    cdef void gather(self, fm_entries source, Py_ssize_t first, Py_ssize_t last) noexcept nogil
    cdef void emit(self) noexcept nogil
    cdef void flush(self, int n) noexcept nogil


cdef class RunSquares(Merged):
    cdef double* table

    cdef void add_runs(self, const int32_t* runs, int ended) noexcept nogil


cdef class WindowSquares(Merged):
    cdef int64_t window, position
    cdef double* ring
    cdef fm_entries recent  # a place for each row of the window, whose `start` holds its count

    cdef void add_windows(self, int n, bint empty) noexcept nogil
