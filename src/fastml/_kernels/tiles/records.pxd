# Each struct here is also a NumPy dtype, so Cython and Python read a summary by the same names.
from libc.stdint cimport int32_t, int64_t, uint64_t

cdef enum:
    NAMED_ROWS = 5  # that a message lists


# The first kind of fault in a problem. `column` is a regressor's number, or -1 - field.
cdef struct Fault:
    int64_t reason
    int64_t column
    int64_t count
    int64_t rows[NAMED_ROWS]


# Sums over the rows that the first pass makes on its way.
cdef struct Tally:
    double nobs  # the rows used, each as often as its frequency says
    double live  # the rows used
    double seen  # all rows
    double dropped  # the rows with a missing value
    double gaps  # the positions of those rows
    double log_weight
    double mass  # the scaled weights
    double response  # the response times the scaled weight
    double non_integer  # outcomes that make a likelihood a pseudo-likelihood
    double exact  # this and the next three count the outcomes of a censored model
    double left_censored
    double right_censored
    double interval_censored


# A polynomial hash of the outcomes, which merges whatever the blocks were.
cdef struct Digest:
    uint64_t hash
    uint64_t power  # the base to the number of rows in it


# What the triangle shows of a model's columns and of their least-squares fit.
cdef struct Measures:
    int64_t rank
    int64_t has_constant  # whether the columns span a constant
    int64_t replaced  # the column that the constant replaces among the working ones, or 0
    double residual  # mean squares of the scaled response: the residual one,
    double total  # the one about the mean, or about zero if there is no constant,
    double spread  # and the one about the mean, which is zero for a constant response
    double size  # the root mean square of the unshifted response
    double condition  # of the shifted columns
    double raw_condition  # of the user's columns


# One index of a model. Its parameters start at `offset`: that of the tile's constant, unless
# `constant` is 0, and then those of the tile's columns from `first` up to `last`.
cdef struct Index:
    int32_t first
    int32_t last
    int32_t constant
    int32_t offset


cdef inline int size_of(const Index* index) noexcept nogil:
    return index.constant + index.last - index.first


cdef inline int column_of(const Index* index, int parameter) noexcept nogil:
    """The tile column that one of the index's parameters multiplies."""
    return 0 if parameter < index.constant else index.first + parameter - index.constant


cdef object new_faults(Py_ssize_t problems)
cdef object new_tallies(Py_ssize_t problems)
cdef object new_digests(Py_ssize_t problems)
cdef object new_measures(Py_ssize_t problems)
cdef Fault* faults_in(object array) except NULL
cdef Tally* tallies_in(object array) except NULL
cdef Digest* digests_in(object array) except NULL
cdef Measures* measures_in(object array) except NULL
cdef const Index* indices_in(object array) except NULL
