from ..tiles.isa cimport PAD


# Stirling's remainder c and its two derivatives, in every lane.
cdef struct Remainder:
    double value[PAD]
    double slope[PAD]
    double curve[PAD]


cdef inline bint is_whole(double x) noexcept nogil:
    return x >= 2.0**52 or (x + 2.0**52) - 2.0**52 == x


cdef Remainder remainder_at(double x) noexcept nogil
cdef bint factorial_terms(const double* y, int n, double* log_y, double* rest) noexcept nogil
