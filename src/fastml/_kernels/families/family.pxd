from ..tiles.cursor cimport Tile
from ..tiles.isa cimport LD


# Per row: the log-likelihood, its derivatives in the index and in the extra parameter, and minus
# its second derivatives. Laid out as a tile, so that the tile kernels can weigh and sum it.
cdef struct Terms:
    double value[LD]
    double slope[LD]
    double curve[LD]
    double extra_slope[LD]
    double extra_curve[LD]
    double cross[LD]
    double padding[2 * LD]


# Sums over the rows that the factor pass makes on its way.
cpdef enum Tally:
    NOBS
    LIVE
    SEEN
    DROPPED
    GAPS  # the positions of the dropped rows
    LOG_WEIGHT
    MASS  # the scaled weights
    NON_INTEGER
    BOUNDED  # rows whose outcome is bounded on both sides

cdef enum:
    TALLIES = BOUNDED + 1
    FREE = 2  # the sign of a row that carries no information


cdef class Family:
    cdef readonly bint has_extra
    cdef object function  # if not None, the terms come from this Python function of many rows

    cdef const double* prepare(self, Tile* tile, double* working, double* tally) noexcept nogil
    cdef void evaluate(self, const Tile* tile, const double* index, double extra,
                       Terms* out) noexcept nogil
    cdef void signs(self, const Tile* tile, double* out) noexcept nogil


cdef void require_binary(Tile* tile, int field) noexcept nogil
