from libc.stdint cimport int32_t, int64_t, uint8_t

from .dummies cimport Effects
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
    bint row_major
    int levels  # > 0 where the values are a factor's codes
    const int32_t* slots  # per level, the column that is one, or -1
    const double* contrasts  # or, per level, a row of values
    int pieces  # > 0 for a column that lies in several arrays
    const int64_t* piece_start
    const int64_t* piece_address
    double precision  # the relative rounding error of a type coarser than double, or 0
    # The nonzeros of a sparse matrix by row, or those of mostly zero contrasts by level.
    const int64_t* list_start
    const int32_t* list_column
    const double* list_value
    int longest  # of those lists
    double mean_length
    const uint8_t* frequent  # the columns of a sparse matrix that are better kept dense


# A product of operands, whose columns start at `first` in the tile.
cdef struct Term:
    const Operand* operands
    int count, first, width
    int entries  # the most that a row has in a compact tile; 0 if the term stays dense there
    const Operand* listed  # the operand whose lists give those entries, if their number varies


cdef class Rows:
    cdef readonly Py_ssize_t problems, length
    cdef readonly int width
    cdef readonly bint drop
    cdef public bint finite  # set once a pass has used every row, so that later ones need not look
    cdef readonly bint compact  # whether passes gain by leaving some columns as entries,
    cdef readonly bint extends  # and whether they still do in double-double arithmetic
    cdef readonly double cost  # of a row in a Gram matrix, in cycles
    cdef readonly double entries  # in a row of a compact tile, on average
    cdef list owner
    cdef Term* terms
    cdef int term_count
    cdef Operand* operands
    cdef int operand_count, skip
    cdef Effects absorbed
    cdef Operand field[FIELDS]
    cdef const int64_t* order
    cdef const int64_t* bounds
    cdef double* precision  # of each column, if some are stored in less than double precision

    cdef int note_precision(self) except -1
    cdef void compare_costs(self) noexcept
    cdef int describe_lists(self, Operand* operand, starts, columns, values) except -1
    cdef int describe(self, Operand* operand, object given, int batch_ndim) except -1


# Which rows of which problem: first, first + 1, ..., or index[0], index[1], ...
cdef struct Window:
    Py_ssize_t problem, first
    const int64_t* index
    int n

cdef int piece_of(const Operand* operand, int64_t row) noexcept nogil
cdef void load_operand(double* out, const Operand* operand, int column, Window window,
                       double scale, double shift) noexcept nogil
cdef fm_values locate(const Operand* operand, int column, Window window) noexcept nogil
