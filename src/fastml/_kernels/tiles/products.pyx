"""Products with split rows Z, block by block and in the matrix's own order of columns.

They are Z b, Z'v, Z' diag(w) Z, z'Az and sums by group, at a cost that follows the nonzeros.
Whitening would fill the rows, so ill-conditioned ones are summed in double-double arithmetic
instead. That is ``extended``, and then every ``fm_matrix`` given must have low parts.
"""
from .cursor cimport ONES
from .isa cimport FM_F64, LD, TILE, fm_values, padded, simd
from .memory cimport clear, scratch

# Rows and columns of the squares in which a matrix is transposed, so that they stay in cache.
cdef enum:
    SQUARE = 32


cdef double weighted_sum(const double* x, const double* weight, int span) noexcept nogil:
    cdef double total = 0, centre = 0
    simd.add_column_dots(&total, fm_values(<const char*>x, 8, NULL, FM_F64, 0), 0, 1, span, &centre,
                         weight)
    return total


cdef void clear_matrix(fm_matrix matrix, Py_ssize_t count) noexcept nogil:
    clear(matrix.high, count)
    if matrix.low:
        clear(matrix.low, count)


cdef inline void move(fm_matrix to, Py_ssize_t at, fm_matrix source,
                      Py_ssize_t origin) noexcept nogil:
    to.high[at] = source.high[origin]
    if to.low:
        to.low[at] = source.low[origin]


cdef void fold(fm_matrix matrix, Py_ssize_t width) noexcept nogil:
    """Put the sum of (i, j) and (j, i) in both, for i != j."""
    cdef Py_ssize_t top, left, i, j, below, above
    cdef double a, b, total, part
    for top from 0 <= top < width by SQUARE:
        for left from 0 <= left < top + 1 by SQUARE:
            for i in range(top, min(top + SQUARE, width)):
                for j in range(left, min(left + SQUARE, i)):
                    below, above = i * matrix.ld + j, j * matrix.ld + i
                    a, b = matrix.high[below], matrix.high[above]
                    total = matrix.high[below] = matrix.high[above] = a + b
                    if matrix.low:
                        part = total - a
                        matrix.low[below] = matrix.low[above] = (
                            matrix.low[below] + matrix.low[above]
                            + ((a - (total - part)) + (b - part)))


cdef void add_by_group(double* table, Py_ssize_t ld, const int32_t* codes,
                       const Split* rows) noexcept nogil:
    """table[code_i] += row i"""
    cdef double* sums
    cdef int i, j, e
    for i in range(rows.n):
        sums = table + codes[i] * ld
        for j in range(rows.narrow):
            sums[rows.column[j]] += rows.z[j * LD + i]
        for e in range(rows.entries.start[i], rows.entries.start[i + 1]):
            sums[rows.entries.column[e]] += rows.entries.value[e]


cdef Products products_for(Split shape, bint extended):
    """For rows that are split as ``shape`` is."""
    cdef Products products = Products()
    products.owner, products.shape, products.extended = [], shape, extended
    products.gathered = products.new_matrix(1, padded(shape.narrow))
    products.transposed = products.new_matrix(TILE, padded(shape.narrow))
    return products


cdef class Products:
    cdef fm_matrix new_matrix(self, Py_ssize_t rows, Py_ssize_t ld) except *:
        """Uninitialised, and with low parts if they are needed."""
        cdef double* high = scratch(self.owner, rows * ld * (1 + self.extended))
        return halves(high, rows * ld, ld, self.extended)

    cdef Blocks new_blocks(self) except *:
        cdef int ld = padded(self.shape.narrow)
        return Blocks(corner=self.new_matrix(ld, ld), whole=plain(NULL, 0),
                      cross=self.new_matrix(self.shape.width if self.shape.most else 0, ld))

    cdef void index(self, fm_matrix out, const Split* rows, fm_matrix coef) noexcept nogil:
        """out = Z coef"""
        cdef int j
        for j in range(rows.narrow):
            move(self.gathered, j, coef, rows.column[j])
        if self.extended:
            clear_matrix(out, rows.span)
            simd.exact_matmul(out, self.gathered, 1, plain(rows.z, LD), 1, rows.narrow, rows.span)
        else:
            simd.combine(out.high, rows.z, rows.narrow, rows.span, self.gathered.high)
        simd.entry_index(out, rows.entries, rows.n, coef)

    cdef void add_dots(self, fm_matrix sums, const Split* rows, fm_matrix by) noexcept nogil:
        """sums += Z' by. Here ``by`` may lack low parts."""
        cdef double[TILE] no_low
        cdef int j
        for j in range(rows.narrow):
            move(self.gathered, j, sums, rows.column[j])
        if self.extended:
            if not by.low:
                clear(no_low, rows.n)
                by.low = no_low
            simd.weighted_rows(plain(self.transposed.high, self.transposed.ld), rows.z,
                               rows.narrow, rows.span, ONES)
            simd.exact_matmul(self.gathered, by, 1, plain(self.transposed.high, self.transposed.ld),
                              1, rows.n, rows.narrow)
        else:
            clear(self.gathered.high + rows.narrow, padded(rows.narrow) - rows.narrow)
            simd.dots(self.gathered.high, rows.z, rows.narrow, rows.span, by.high)
        for j in range(rows.narrow):
            move(sums, rows.column[j], self.gathered, j)
        simd.entry_dots(sums, rows.entries, rows.n, by)

    cdef void start_gram(self, Blocks* gram, fm_matrix whole) noexcept nogil:
        """Begin a sum that ``close_gram`` leaves in ``whole``, which must be zero now."""
        gram.whole = whole
        clear_matrix(gram.corner, gram.corner.ld * gram.corner.ld)
        if self.shape.most:
            clear_matrix(gram.cross, self.shape.width * gram.cross.ld)

    cdef void add_gram(self, Blocks* gram, const Split* rows, const double* weight,
                       fm_ahead* ahead) noexcept nogil:
        """gram += Z' diag(weight) Z"""
        if rows.most or self.extended:
            simd.weighted_rows(self.transposed, rows.z, rows.narrow, rows.span, weight)
        if self.extended:
            simd.exact_matmul(gram.corner, plain(rows.z, LD), 1, self.transposed, rows.narrow,
                              rows.n, rows.narrow)
        else:
            simd.gram(gram.corner.high, gram.corner.ld, rows.z, rows.narrow, rows.span, weight,
                      ahead)
        if rows.most:
            simd.entry_gram(gram.whole, gram.cross, rows.entries, rows.n, self.transposed,
                            rows.narrow, weight)

    cdef void close_gram(self, Blocks* gram) noexcept nogil:
        cdef const int32_t* column = self.shape.column
        cdef Py_ssize_t ld = gram.whole.ld, i, j
        if self.shape.most:
            for i in range(self.shape.width):
                for j in range(self.shape.narrow):
                    move(gram.whole, i * ld + column[j], gram.cross, i * gram.cross.ld + j)
        for i in range(self.shape.narrow):
            for j in range(i + 1):
                move(gram.whole, column[i] * ld + column[j], gram.corner, i * gram.corner.ld + j)
        fold(gram.whole, self.shape.width)

    cdef void set_form(self, Blocks* form, fm_matrix whole) noexcept nogil:
        """Prepare a symmetric matrix, which must outlive the calls, for ``forms``."""
        cdef const int32_t* column = self.shape.column
        cdef Py_ssize_t i, j
        self.start_gram(form, whole)
        for j in range(self.shape.narrow):
            for i in range(self.shape.narrow):
                move(form.corner, i * form.corner.ld + j, whole, column[j] * whole.ld + column[i])
            if self.shape.most:
                for i in range(self.shape.width):
                    move(form.cross, i * form.cross.ld + j, whole, column[j] * whole.ld + i)

    cdef void forms(self, double* out, const Blocks* form, const Split* rows) noexcept nogil:
        """out_i = z_i' A z_i, for the span."""
        cdef fm_matrix dense = plain(self.transposed.high, self.transposed.ld)
        simd.weighted_rows(dense, rows.z, rows.narrow, rows.span, ONES)
        simd.entry_forms(out, form.whole, form.cross, form.corner, rows.entries, rows.n, dense,
                         rows.narrow)
        clear(out + rows.n, rows.span - rows.n)
