from ..tiles.isa cimport LD
from .laws cimport Curve, Law


# A curve in z, with its derivatives in the log of the frailty's variance.
cdef struct FrailCurve:
    Curve in_z
    double slope[LD]
    double cross[LD]
    double curve[LD]


cdef void frail_spell(const Law* law, const double* z, const double* ended, double log_frailty,
                      int n, FrailCurve* out) noexcept nogil
cdef void frail_lower(const Law* law, const double* z, double log_frailty, int n,
                      FrailCurve* out) noexcept nogil
