from ..tiles.isa cimport LD


# The log of a density or of a tail probability, and its two derivatives in z.
cdef struct Curve:
    double value[LD]
    double slope[LD]
    double curve[LD]

ctypedef void (*Shape)(const double* z, int n, Curve* out) noexcept nogil


cdef struct Law:
    Shape density, upper, lower


cdef Law law_named(str name) except *
