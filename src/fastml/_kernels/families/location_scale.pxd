from ..tiles.isa cimport LD, TILE
from .laws cimport Law

cdef enum:
    MOST_TERMS = 10  # of three indices


# A model on one tile. `scale` and `frailty` are the numbers of those indices, or 0 for none.
cdef struct Model:
    Law law
    int indices, scale, frailty
    const double* location
    const double* log_scale
    double log_frailty
    double over_sigma[LD]


cdef struct Subset:
    int n
    int row[TILE + 1]


cdef enum Part:
    DENSITY, UPPER_TAIL, LOWER_TAIL


cdef void ended_or_lasted(const Model* model, const double* outcome, const double* ended, int span,
                          double* terms) noexcept nogil
cdef void part_terms(const Model* model, Part part, const double* outcome, const Subset* rows,
                     double* terms) noexcept nogil
cdef void place(const Model* model, double* terms, const Subset* rows,
                const double* part) noexcept nogil
cdef void difference(const Model* model, Part tail, const double* near, const double* far,
                     const Subset* rows, double* terms, Subset* narrow) noexcept nogil
cdef void quadrature(const Model* model, const double* start, const double* width,
                     const Subset* rows, double* terms) noexcept nogil
