from libc.stdint cimport int64_t

from .rows cimport Operand, Rows, Term, Window


cdef inline int64_t row_in(Window window, int i) noexcept nogil:
    return window.index[i] if window.index else window.first + i


cdef void fill_shifted(double* out, int n, double shift) noexcept nogil
cdef void load_levels(double* out, const Operand* operand, Window window) noexcept nogil
cdef void load_column(double* out, const double* levels, const Operand* operand, int column,
                      Window window) noexcept nogil
cdef void multiply(double* out, const double* a, const double* b, int n,
                   bint careful) noexcept nogil
cdef void load_term(double* out, const Term* term, Window window, const double* scale,
                    const double* shift, bint careful) noexcept nogil
cdef void load_regressors(double* tile, Rows rows, Window window, const double* scale,
                          const double* shift, bint careful) noexcept nogil
