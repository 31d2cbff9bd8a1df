from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from "simd/kernels.h" nogil:
    enum:
        TILE "FM_TILE"
        PAD "FM_PAD"
        LD "FM_LD"

    enum fm_type:
        FM_F64, FM_F32, FM_F16, FM_LONG_DOUBLE, FM_I8, FM_U8, FM_BOOL

    ctypedef struct fm_values:
        const char* data
        ptrdiff_t stride
        const int64_t* index
        int type
        int swapped

    ctypedef struct fm_ahead:
        const char** run
        int count

    ctypedef struct fm_entries:
        int32_t* start
        int32_t* column
        double* value

    ctypedef struct fm_matrix:
        double* high
        double* low
        ptrdiff_t ld

    ctypedef void (*fm_function)(double*, const double*, int) noexcept nogil

    ctypedef struct fm_kernels:
        void (*load)(double*, fm_values, int, double, double) noexcept nogil
        void (*load_rows)(double*, fm_values, int, int, const double*,
                          const double*) noexcept nogil
        void (*add_columns)(double*, fm_values, ptrdiff_t, int, int, const double*,
                            const double*) noexcept nogil
        void (*add_column_dots)(double*, fm_values, ptrdiff_t, int, int, const double*,
                                const double*) noexcept nogil
        int (*probe)(double*, const double*, int, int) noexcept nogil
        void (*scale_rows)(double*, const double*, int, int, const double*) noexcept nogil
        uint64_t (*digest)(const double*, const uint64_t*, int) noexcept nogil
        void (*reflect)(double*, int, double*, int, int, int, fm_ahead*) noexcept nogil
        void (*gram)(double*, int, const double*, int, int, const double*,
                     fm_ahead*) noexcept nogil
        void (*dots)(double*, const double*, int, int, const double*) noexcept nogil
        void (*combine)(double*, const double*, int, int, const double*) noexcept nogil
        void (*row_dots)(double*, const double*, const double*, int, int) noexcept nogil
        void (*whiten)(double*, int, int, const double*, int) noexcept nogil
        void (*matmul)(double*, const double*, ptrdiff_t, ptrdiff_t, const double*, int, int, int,
                       int) noexcept nogil
        void (*add_large_product)(double*, const double*, ptrdiff_t, ptrdiff_t, const double*,
                                  ptrdiff_t, int, int, int, double) noexcept nogil
        void (*scatter)(double*, int, const int32_t*, const double*, int, int) noexcept nogil
        void (*moving_sum)(double*, int, int, double*, int, int64_t, int64_t) noexcept nogil
        double (*residual_products)(double*, double*, const double*, int, int, const double*,
                                    const double*, const double*) noexcept nogil
        void (*exact_matmul)(fm_matrix, fm_matrix, ptrdiff_t, fm_matrix, int, int,
                             int) noexcept nogil
        void (*entry_index)(fm_matrix, fm_entries, int, fm_matrix) noexcept nogil
        void (*entry_dots)(fm_matrix, fm_entries, int, fm_matrix) noexcept nogil
        void (*weighted_rows)(fm_matrix, const double*, int, int, const double*) noexcept nogil
        void (*entry_gram)(fm_matrix, fm_matrix, fm_entries, int, fm_matrix, int,
                           const double*) noexcept nogil
        void (*entry_forms)(double*, fm_matrix, fm_matrix, fm_matrix, fm_entries, int, fm_matrix,
                            int) noexcept nogil
        const void* effects
        fm_function exp, expm1, log, log1p, erfcx
        void (*stirling)(double*, double*, double*, const double*, int) noexcept nogil

    const fm_kernels* fm_find_kernels(const char*)

cdef const fm_kernels* simd


cdef inline int padded(int count) noexcept nogil:
    return (count + PAD - 1) // PAD * PAD


cdef inline Py_ssize_t tiles(Py_ssize_t rows) noexcept nogil:
    return (rows + TILE - 1) // TILE
