from libc.stdint cimport int32_t, int64_t

from .direct cimport Direct
from .entries cimport Entries
from .isa cimport fm_ahead, fm_entries
from .records cimport Fault
from .rows cimport FIELDS, Operand, Rows, Window


# Why a row is unusable.
cpdef enum Reason:
    NONE
    MISSING
    INFINITE
    NEGATIVE
    FRACTIONAL
    NOT_BINARY
    NOT_POSITIVE
    EVENT_AT_ZERO
    REVERSED
    LATE_ENTRY
    CONTRADICTS
    LIMITS_CROSSED
    NOT_SHARE
    ABOVE_TRIALS


# Column 0 of `z` is the constant, then come the regressors, and column `width - 1` is for the
# response. Rows that take no part have weight 0, zero regressors and another row's fields.
cdef struct Tile:
    int n, span, width, live
    bint uneven  # whether some weight among the n rows is not one
    double* z
    double* field[FIELDS]  # NULL where not given
    double* count  # frequency
    double* weight  # scaled weight times frequency
    double scale, origin  # of the response
    double* sums  # for a family's own sums, while it prepares the tile
    Window window
    Fault fault


# Rows of a matrix of `width` columns, split into a tile of the `narrow` dense ones and entries.
cdef struct Split:
    double* z
    int n, span, narrow, width
    const int32_t* column  # each dense column's place in the matrix, in increasing order
    fm_entries entries
    int most  # entries in a row


cdef class Cursor:
    cdef Rows rows
    cdef Entries entries  # None unless the cursor is compact
    cdef Direct direct  # if a pass sets it, a tile whose index is finite has no regressors
    cdef bint packed  # whether this one has them
    cdef list owner
    cdef Tile tile
    cdef fm_ahead ahead
    cdef const double* scales
    cdef const double* shifts
    cdef const double* scale
    cdef const double* shift
    cdef double* flag
    cdef int32_t* codes
    cdef int64_t* picks
    cdef Py_ssize_t position, stop, base, step
    cdef int filled, cleared
    cdef double dropped, gaps

    cdef Py_ssize_t length(self, Py_ssize_t problem) noexcept nogil
    cdef void start(self, Py_ssize_t problem, Py_ssize_t low, Py_ssize_t high) noexcept nogil
    cdef bint next(self) noexcept nogil
    cdef Split split(self, bint with_response) noexcept nogil
    cdef void load(self, bint careful) noexcept nogil
    cdef void load_fields(self) noexcept nogil
    cdef void weigh(self) noexcept nogil
    cdef void screen(self) noexcept nogil
    cdef void expose(self) noexcept nogil
    cdef void exclude_bad_values(self) noexcept nogil
    cdef void exclude_by_regressors(self, int i) noexcept nogil
    cdef void neutralize(self) noexcept nogil
    cdef void exclude(self, int i, int reason, int column) noexcept nogil
    cdef void pad(self) noexcept nogil
    cdef void look_ahead(self) noexcept nogil
    cdef void aim(self, const Operand* operand, Py_ssize_t problem, Py_ssize_t row) noexcept nogil
    cdef const int32_t* read_codes(self, const Operand* operand, int first) noexcept nogil
    cdef void respond(self, const double* values) noexcept nogil


cdef void reject(Tile* tile, int i, int reason, int column) noexcept nogil
cdef const double* ONES
