from libc.stdint cimport int32_t, int64_t

from .isa cimport fm_values


# What a row holds beside its regressors.
cpdef enum Field:
    RESPONSE
    EVENT
    UPPER
    ENTRY
    CENSOR_AT
    OBSERVED_AT
    LEFT
    RIGHT
    OWN  # this and the next three are for row options that only some family knows
    OWN_2
    OWN_3
    OWN_4
    WEIGHTS
    FREQ
    OFFSET
    EXPOSURE  # its log is added to the offset
    ABSENT
    GROUP

cdef enum:
    FIELDS = GROUP + 1
    OWN_FIELDS = WEIGHTS - OWN


cdef struct Operand:
    fm_values values  # of the first column of the first problem
    Py_ssize_t size, column_stride, problem_stride
    int width  # columns that it yields; 0 for a field that is not given
    bint multiplies  # whether it continues the previous operand's term
    bint row_major
    int levels  # > 0 where the values are a factor's codes
    const int32_t* slots  # per level, the column that is one, or -1
    const double* contrasts  # or, per level, a row of values
    int pieces  # > 0 for a column that lies in several arrays
    const int64_t* piece_start
    const int64_t* piece_address


cdef class Rows:
    cdef readonly Py_ssize_t problems, length
    cdef readonly int width
    cdef readonly bint drop
    cdef public bint finite  # set once a pass has used every row, so that later ones need not look
    cdef list owner
    cdef Operand* operands
    cdef int operand_count, factor_count, skip
    cdef Operand* factors
    cdef Operand field[FIELDS]
    cdef const int64_t* order
    cdef const int64_t* bounds
    cdef const double* effects
    cdef double* precision  # of each column, if some are stored in less than double precision

    cdef int note_precision(self) except -1
    cdef int describe(self, Operand* operand, object given, int batch_ndim) except -1


# Which rows of which problem: first, first + 1, ..., or index[0], index[1], ...
cdef struct Window:
    Py_ssize_t problem, first
    const int64_t* index
    int n

cdef int piece_of(const Operand* operand, int64_t row) noexcept nogil
cdef void load_operand(double* out, const Operand* operand, int column, Window window,
                       double scale, double shift) noexcept nogil
cdef void load_regressors(double* tile, Rows rows, Window window, const double* scale,
                          const double* shift, bint careful) noexcept nogil
