from ..tiles.cursor cimport Tile
from ..tiles.isa cimport LD
from ..tiles.records cimport Tally

# A family's terms are the columns of a tile of their own. For each row they are the
# log-likelihood, its slope in each index, and minus its second derivative in each pair of indices,
# in the order (0, 0), (1, 0), (1, 1), (2, 0), ...


cdef inline int term_count(int indices) noexcept nogil:
    return 1 + indices + indices * (indices + 1) // 2


cdef inline int slope_term(int a) noexcept nogil:
    return 1 + a


cdef inline int curve_term(int indices, int a, int b) noexcept nogil:
    """For b <= a."""
    return 1 + indices + a * (a + 1) // 2 + b


# The terms by name, for families with one index and with two.
cdef struct OneIndex:
    double value[LD]
    double slope[LD]
    double curve[LD]


cdef struct TwoIndices:
    double value[LD]
    double slope[LD]
    double extra_slope[LD]
    double curve[LD]
    double cross[LD]
    double extra_curve[LD]


cdef enum:
    FREE = 2  # the sign of a row that carries no information


cdef class Family:
    cdef readonly int indices
    cdef readonly int sums  # how many sums of its own `prepare` adds to in the tile's `sums`
    cdef bint reads_last_column  # whether the tile's last column must hold the response
    cdef object function  # if not None, the terms come from this Python function of many rows

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil
    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil
    cdef void signs(self, const Tile* tile, double* out) noexcept nogil


cdef void require_binary(Tile* tile, int field) noexcept nogil
