# What `column_space` measures of each problem.
cpdef enum Measure:
    RANK
    CONSTANT  # whether the model spans one
    STAND_IN  # the slot of the column that the constant replaces among the working ones
    RESIDUAL  # mean squares of the scaled response: the residual one,
    TOTAL  # the one about the mean, or about zero if there is no constant,
    SPREAD  # and the one about the mean, which is zero for a constant response
    SIZE  # the root mean square of the unshifted response
    CONDITION  # of the working columns
    RAW_CONDITION  # of the user's columns

cdef enum:
    MEASURES = RAW_CONDITION + 1


cdef Py_ssize_t work_size(int m) noexcept nogil
cdef int solve_plain(const double* triangle, int m, double* beta, double* bread, double* rss,
                     double* space) noexcept nogil
