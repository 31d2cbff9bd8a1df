"""Z b and Z'v straight from the caller's doubles, for passes that need nothing else of Z.

A finite index shows that a row's regressors are finite, so the rows need no other check.
"""
from libc.stdint cimport uintptr_t

from .isa cimport FM_F64, LD, TILE, padded, simd
from .memory cimport clear, scratch
from .rows cimport Operand, Term, locate

# Fewer rows than this are in the cache anyway, and gain less than the preparation costs.
cdef Py_ssize_t LEAST_ROWS = 16 * TILE
# Unscaled values within this factor of one can be summed.
cdef double SAFE = 1e200


cdef bint is_plain(const Term* term) noexcept:
    cdef const Operand* operand = term.operands
    if term.count > 1 or operand.levels or operand.pieces or operand.list_start:
        return False
    return (operand.values.type == FM_F64 and not operand.values.swapped
            and (<uintptr_t>operand.values.data | operand.values.stride
                 | operand.column_stride) % 8 == 0
            and (operand.row_major or operand.values.stride == 8))


cdef Direct direct_for(Rows rows):
    """None unless these are many rows of one problem, in order, and all regressors are doubles."""
    cdef int t, m = padded(rows.width + 8)
    if rows.length < LEAST_ROWS or rows.problems > 1 or rows.order or rows.absorbed is not None:
        return None
    for t in range(rows.term_count):
        if not is_plain(rows.terms + t):
            return None
    cdef Direct direct = Direct()
    direct.rows, direct.owner = rows, []
    direct.index = scratch(direct.owner, LD + 3 * m)
    direct.centre = direct.index + LD
    direct.slopes, direct.sums = direct.centre + m, direct.centre + 2 * m
    return direct


cdef class Direct:
    cdef void aim(self, const double* coef, const double* scale,
                  const double* shift) noexcept nogil:
        """Take the coefficients of the tile's columns, in that basis."""
        cdef int j
        self.ready, self.scale, self.slopes[0] = True, scale, coef[0]
        for j in range(1, self.rows.width - 1):
            self.centre[j], self.slopes[j] = shift[j] / scale[j], coef[j] * scale[j]
            self.ready &= 1 / SAFE < scale[j] < SAFE

    cdef bint evaluate(self, Window window) noexcept nogil:
        """Fill in the index. False if the rows must be packed after all."""
        cdef double[TILE] unused
        cdef const Term* term
        cdef int span = padded(window.n), t, i
        if not self.ready or window.index:
            return False
        clear(self.index, span)
        for t in range(self.rows.term_count):
            term = self.rows.terms + t
            simd.add_columns(self.index, locate(term.operands, 0, window),
                             term.operands.column_stride, term.width, window.n,
                             self.centre + term.first, self.slopes + term.first)
        cdef double constant = self.slopes[0]
        cdef double* index = self.index
        for i in range(window.n):
            index[i] += constant
        clear(index + window.n, span - window.n)
        return not simd.probe(unused, index, 1, span)

    cdef void add_dots(self, double* out, Window window, const double* v) noexcept nogil:
        """out += Z'v, but for the constant's part."""
        cdef const Term* term
        cdef int t, j
        clear(self.sums, self.rows.width + 8)
        for t in range(self.rows.term_count):
            term = self.rows.terms + t
            simd.add_column_dots(self.sums + term.first, locate(term.operands, 0, window),
                                 term.operands.column_stride, term.width, window.n,
                                 self.centre + term.first, v)
        for j in range(1, self.rows.width - 1):
            out[j] += self.sums[j] * self.scale[j]
