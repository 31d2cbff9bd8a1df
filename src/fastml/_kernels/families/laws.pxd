from ..tiles.isa cimport LD


# The log of a density or of a tail probability, and its two derivatives in z.
cdef struct Curve:
    double value[LD]
    double slope[LD]
    double curve[LD]

ctypedef void (*Shape)(const double* z, int n, Curve* out) noexcept nogil

# The log density where `ended` is 1, and the log upper tail where it is 0.
ctypedef void (*Spell)(const double* z, const double* ended, int n, Curve* out) noexcept nogil


cdef struct Law:
    Shape density, upper, lower, hazard
    Spell spell  # NULL if a density costs so much less than a tail that the rows are better sorted
    bint proportional  # whether the cumulative hazard is e^z


cdef Law law_named(str name) except *
cdef void logistic_upper(const double* z, int n, Curve* out) noexcept nogil
