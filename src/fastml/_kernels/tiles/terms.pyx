"""Expands terms into the dense columns of a tile, each as x * scale - shift."""
from libc.math cimport INFINITY, NAN

from .isa cimport FM_F64, LD, TILE, fm_values, simd
from .rows cimport load_operand, locate

cdef double[TILE] ZEROS


cdef inline void rescale(double* out, const double* values, int n, double scale,
                         double shift) noexcept nogil:
    simd.load(out, fm_values(<const char*>values, 8, NULL, FM_F64, 0), n, scale, shift)


cdef void fill_shifted(double* out, int n, double shift) noexcept nogil:
    """A column of zeros."""
    rescale(out, ZEROS, n, 0, shift)


cdef void load_levels(double* out, const Operand* operand, Window window) noexcept nogil:
    """A factor's column that is one, or else its level, in each row. NaN where it is missing."""
    cdef int i
    load_operand(out, operand, 0, window, 1, 0)
    for i in range(window.n):
        if not 0 <= out[i] < operand.levels:
            out[i] = NAN
        elif operand.slots:
            out[i] = operand.slots[<int>out[i]]


cdef void load_dummies(double* out, const Operand* operand, Window window, const double* scale,
                       const double* shift) noexcept nogil:
    cdef double[TILE] slots
    cdef int i, c
    load_levels(slots, operand, window)
    for c in range(operand.width):
        fill_shifted(out + c * LD, window.n, shift[c])
    for i in range(window.n):
        if slots[i] >= 0:
            c = <int>slots[i]
            out[c * LD + i] = scale[c] - shift[c]
        elif slots[i] != slots[i]:
            out[i] = NAN


cdef void load_column(double* out, const double* levels, const Operand* operand, int column,
                      Window window) noexcept nogil:
    """One unscaled column of an operand. A factor's is made from what ``load_levels`` gave."""
    cdef int i
    if not operand.levels:
        load_operand(out, operand, column, window, 1, 0)
        return
    if operand.slots:
        for i in range(window.n):
            out[i] = (1.0 if levels[i] == column else 0.0) + 0 * levels[i]
        return
    for i in range(window.n):
        out[i] = (operand.contrasts[<Py_ssize_t>levels[i] * operand.width + column]
                  if levels[i] >= 0 else NAN)


cdef void multiply(double* out, const double* a, const double* b, int n,
                   bint careful) noexcept nogil:
    cdef int i
    cdef double product
    if not careful:
        for i in range(n):
            out[i] = a[i] * b[i]
        return
    # Infinity times zero must not pass for a missing value.
    for i in range(n):
        product = a[i] * b[i]
        out[i] = INFINITY if product != product and a[i] == a[i] and b[i] == b[i] else product


cdef void load_sparse(double* out, const Operand* operand, Window window, const double* scale,
                      const double* shift) noexcept nogil:
    cdef int64_t row, e
    cdef int i, c
    for c in range(operand.width):
        fill_shifted(out + c * LD, window.n, shift[c])
    for i in range(window.n):
        row = row_in(window, i)
        for e in range(operand.list_start[row], operand.list_start[row + 1]):
            c = operand.list_column[e]
            out[c * LD + i] = operand.list_value[e] * scale[c] - shift[c]


cdef void load_product(double* out, const Term* term, Window window, bint careful) noexcept nogil:
    """The unscaled columns. Those of the first operand are the last to be overwritten."""
    cdef double[TILE] values, levels
    cdef const Operand* operand
    cdef int width = 1, o, c, j
    for o in range(term.count):
        operand = term.operands + o
        if operand.levels:
            load_levels(levels, operand, window)
        for c in reversed(range(operand.width)):
            if o == 0:
                load_column(out + c * LD, levels, operand, c, window)
                continue
            load_column(values, levels, operand, c, window)
            for j in range(width):
                multiply(out + (c * width + j) * LD, out + j * LD, values, window.n, careful)
        width *= operand.width


cdef void load_term(double* out, const Term* term, Window window, const double* scale,
                    const double* shift, bint careful) noexcept nogil:
    """``scale`` and ``shift`` start at the term's first column."""
    cdef const Operand* operand = term.operands
    cdef int c
    if not term.width:
        return
    if term.count > 1 or operand.contrasts:
        load_product(out, term, window, careful)
        for c in range(term.width):
            rescale(out + c * LD, out + c * LD, window.n, scale[c], shift[c])
    elif operand.slots:
        load_dummies(out, operand, window, scale, shift)
    elif operand.list_start:
        load_sparse(out, operand, window, scale, shift)
    elif operand.row_major:
        simd.load_rows(out, locate(operand, 0, window), term.width, window.n, scale, shift)
    else:
        for c in range(term.width):
            load_operand(out + c * LD, operand, c, window, scale[c], shift[c])


cdef void load_regressors(double* tile, Rows rows, Window window, const double* scale,
                          const double* shift, bint careful) noexcept nogil:
    """Every regressor, from the tile's column 1 on."""
    cdef int t, first
    for t in range(rows.term_count):
        first = rows.terms[t].first
        load_term(tile + first * LD, rows.terms + t, window, scale + first, shift + first, careful)
