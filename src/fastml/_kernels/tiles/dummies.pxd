from libc.stdint cimport int32_t, int64_t, uint8_t

from .isa cimport fm_ahead


cdef extern from "simd/effects.h" nogil:
    enum:
        FM_LANES
        FM_MAX_TERMS

    ctypedef struct fm_term:
        const int32_t* code
        const double* by
        int64_t first

    ctypedef struct fm_groups:
        const int64_t* start
        const uint8_t* visit
        const double* weight
        const double* inverse
        const fm_term* main
        const fm_term* other
        int main_count, other_count

    ctypedef struct fm_tables:
        const double* x
        const double* sums
        double* effects
        double* out
        int ld

    ctypedef struct fm_effect_kernels:
        void (*scatter)(double*, int, const fm_term*, int, int64_t, const double*, int,
                        const double*, fm_ahead*) noexcept nogil
        void (*subtract)(const double*, int, const fm_term*, int, const int64_t*, int64_t,
                         double*, int) noexcept nogil
        void (*within)(const fm_groups*, fm_tables, int64_t, int64_t) noexcept nogil


cdef const fm_effect_kernels* effect_kernels() noexcept nogil


cdef class Dummies:
    cdef readonly Py_ssize_t size
    cdef list owner
    cdef fm_term* terms
    cdef int count

    cdef void scatter(self, double* table, int ld, Py_ssize_t row, const double* tile, int n,
                      const double* weight, fm_ahead* ahead) noexcept nogil


cdef class Effects:
    cdef readonly Dummies dummies
    cdef readonly object table
    cdef const double* values
    cdef int ld

    cdef void subtract(self, double* tile, const int64_t* index, Py_ssize_t row,
                       int n) noexcept nogil
