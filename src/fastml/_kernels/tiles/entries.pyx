"""Packs a compact tile: dense columns side by side, and the others as (column, value) entries.

A factor's term gives every row the same number of entries, which keeps loops predictable: a row
at the base level has the value zero in the first level's column. A shift would fill a column, so
one that has a shift stays dense.
"""
from libc.math cimport NAN, isfinite
from libc.stdint cimport int64_t

from .isa cimport LD, PAD, TILE, padded, simd
from .memory cimport clear, doubles, scratch
from .rows cimport Operand, load_operand
from .terms cimport fill_shifted, load_column, load_levels, load_term, multiply, row_in

# Looked up, because a branch on the base level would often be mispredicted.
cdef double[2] COUNTS = [0, 1]


cdef bint is_shifted(const double* shifts, Rows rows, int first, int count) noexcept:
    cdef Py_ssize_t b, j
    for b in range(rows.problems):
        for j in range(first, first + count):
            if shifts[b * rows.width + j] != 0:
                return True
    return False


cdef void locate_dummies(int32_t* at, double* value, const Term* term,
                         Window window) noexcept nogil:
    """Where the term's treatment-coded factors put each row, and the product of their dummies."""
    cdef double[TILE] slots
    cdef const Operand* operand
    cdef int stride = 1, o, i
    for i in range(window.n):
        at[i], value[i] = term.first, 1
    for o in range(term.count):
        operand = term.operands + o
        if operand.slots:
            load_levels(slots, operand, window)
            for i in range(window.n):
                at[i] += stride * <int32_t>(slots[i] if slots[i] > 0 else 0)
                value[i] *= 1 if slots[i] >= 0 else 0 * slots[i]
        stride *= operand.width


cdef int multiply_others(double* out, const double* value, const Term* term, int combination,
                         Window window) noexcept nogil:
    """``value`` times one column from each operand that has no dummies or lists in this term.

    Returns how far those columns move an entry.
    """
    cdef double[TILE] levels, column
    cdef const Operand* operand
    cdef int stride = 1, offset = 0, o, c, i
    for i in range(window.n):
        out[i] = value[i]
    for o in range(term.count):
        operand = term.operands + o
        if not operand.slots and operand != term.listed:
            c, combination = combination % operand.width, combination // operand.width
            if operand.levels:
                load_levels(levels, operand, window)
            load_column(column, levels, operand, c, window)
            multiply(out, out, column, window.n, True)
            offset += c * stride
        stride *= operand.width
    return offset


cdef void load_factor(fm_entries out, int32_t* free, const Term* term, Window window,
                      const double* scale) noexcept nogil:
    """The commonest term, a factor alone, in one loop."""
    cdef double[TILE] codes
    cdef const int32_t* slots = term.operands.slots
    cdef double levels = term.operands.levels
    cdef int first = term.first, slot, column, i, e
    load_operand(codes, term.operands, 0, window, 1, 0)
    for i in range(window.n):
        e = free[i]
        free[i] = e + 1
        if 0 <= codes[i] < levels:
            slot = slots[<int>codes[i]]
            column = out.column[e] = first + max(slot, 0)
            out.value[e] = scale[column] * COUNTS[slot >= 0]
        else:
            out.column[e], out.value[e] = first, NAN


cdef class Entries:
    def __cinit__(self, Rows rows, basis):
        cdef const double* shifts = doubles(basis.shift)
        cdef const Term* term
        cdef int m = rows.width, t, j
        cdef bint dense
        self.rows, self.owner = rows, []
        self.column = <int32_t*>scratch(self.owner, m + TILE + 1)
        self.place, self.free = self.column + m, self.column + 2 * m
        self.lists.start = self.free + TILE
        self.place[0] = self.place[m - 1] = 0
        for t in range(rows.term_count):
            term = rows.terms + t
            dense = not rows.compact or not term.entries
            if not dense and not term.operands.frequent:
                dense = is_shifted(shifts, rows, term.first, term.width)
            for j in range(term.first, term.first + term.width):
                self.place[j] = 0 if dense else -1
                if term.operands.frequent and (term.operands.frequent[j - term.first]
                                               or is_shifted(shifts, rows, j, 1)):
                    self.place[j] = 0
            self.most += 0 if dense else term.entries
        for j in range(m):
            if self.place[j] == 0:
                self.place[j], self.column[self.narrow] = self.narrow, j
                self.narrow += 1
        self.lists.value = scratch(self.owner, TILE * self.most + PAD)
        self.lists.column = <int32_t*>scratch(self.owner, TILE * self.most // 2)

    cdef bint holds(self, const Term* term) noexcept nogil:
        """Whether the term comes as entries, or some of it if it is a sparse matrix."""
        if term.operands.frequent:
            return self.rows.compact
        return term.width > 0 and self.place[term.first] < 0

    cdef void load(self, double* z, Window window, const double* scale, const double* shift,
                   bint careful) noexcept nogil:
        cdef const Term* term
        cdef int t
        self.make_room(window)
        for t in range(self.rows.term_count):
            term = self.rows.terms + t
            if not self.holds(term):
                load_term(z + self.place[term.first] * LD, term, window, scale + term.first,
                          shift + term.first, careful)
            elif term.count == 1 and term.operands.slots:
                load_factor(self.lists, self.free, term, window, scale)
            elif not term.listed:
                self.load_dummies(term, window, scale)
            elif term.listed.levels:
                self.load_contrasts(term, window, scale)
            else:
                self.load_sparse(z, term, window, scale, shift)

    cdef void make_room(self, Window window) noexcept nogil:
        cdef int32_t[TILE] count
        cdef const Term* term
        cdef int fixed = 0, total = 0, t, i
        for i in range(window.n):
            count[i] = 0
        for t in range(self.rows.term_count):
            term = self.rows.terms + t
            if self.holds(term) and term.listed:
                self.count_listed(count, term, window)
            elif self.holds(term):
                fixed += term.entries
        for i in range(window.n):
            self.lists.start[i] = self.free[i] = total
            total += fixed + count[i]
        self.lists.start[window.n] = total

    cdef void count_listed(self, int32_t* count, const Term* term, Window window) noexcept nogil:
        cdef const Operand* operand = term.listed
        cdef const int32_t* place = self.place + term.first
        cdef double[TILE] levels
        cdef int64_t row, e
        cdef int i
        if operand.levels:
            load_levels(levels, operand, window)
            for i in range(window.n):
                row = <int64_t>levels[i] if levels[i] > 0 else 0
                count[i] += operand.list_start[row + 1] - operand.list_start[row]
            return
        for i in range(window.n):
            row = row_in(window, i)
            for e in range(operand.list_start[row], operand.list_start[row + 1]):
                count[i] += place[operand.list_column[e]] < 0

    cdef void load_dummies(self, const Term* term, Window window,
                           const double* scale) noexcept nogil:
        cdef int32_t[TILE] at
        cdef double[TILE] dummy, value
        cdef int32_t* columns = self.lists.column
        cdef double* values = self.lists.value
        cdef int32_t* free = self.free
        cdef int combination, offset, i, e
        locate_dummies(at, dummy, term, window)
        for combination in range(term.entries):
            offset = multiply_others(value, dummy, term, combination, window)
            for i in range(window.n):
                e = free[i]
                free[i], columns[e] = e + 1, at[i] + offset
                values[e] = value[i] * scale[at[i] + offset]

    cdef void load_contrasts(self, const Term* term, Window window,
                             const double* scale) noexcept nogil:
        cdef const Operand* operand = term.listed
        cdef int32_t[TILE] at
        cdef double[TILE] value, levels
        cdef int64_t level, e
        cdef int stride = 1, o, i, column
        locate_dummies(at, value, term, window)
        multiply_others(value, value, term, 0, window)
        load_levels(levels, operand, window)
        for o in range(operand - term.operands):
            stride *= term.operands[o].width
        for i in range(window.n):
            level = <int64_t>levels[i] if levels[i] > 0 else 0
            for e in range(operand.list_start[level], operand.list_start[level + 1]):
                column = self.lists.column[self.free[i]] = at[i] + stride * operand.list_column[e]
                self.lists.value[self.free[i]] = (
                    NAN if levels[i] != levels[i] else value[i] if not isfinite(value[i])
                    else value[i] * operand.list_value[e] * scale[column])
                self.free[i] += 1

    cdef void load_sparse(self, double* z, const Term* term, Window window, const double* scale,
                          const double* shift) noexcept nogil:
        cdef const Operand* operand = term.listed
        cdef int64_t row, e
        cdef int i, j, column, free
        for j in range(self.narrow):
            if term.first <= self.column[j] < term.first + term.width:
                fill_shifted(z + j * LD, window.n, shift[self.column[j]])
        for i in range(window.n):
            row, free = row_in(window, i), self.free[i]
            for e in range(operand.list_start[row], operand.list_start[row + 1]):
                column = term.first + operand.list_column[e]
                j = self.place[column]
                if j >= 0:
                    z[j * LD + i] = operand.list_value[e] * scale[column] - shift[column]
                    continue
                self.lists.column[free] = column
                self.lists.value[free] = operand.list_value[e] * scale[column]
                free += 1
            self.free[i] = free

    cdef bint all_finite(self, int n) noexcept nogil:
        cdef double[TILE] unused
        cdef int count = self.lists.start[n], first = 0
        clear(self.lists.value + count, padded(count) - count)
        while first < count:
            if simd.probe(unused, self.lists.value + first, 1, min(TILE, padded(count) - first)):
                return False
            first += TILE
        return True

    cdef void clear_row(self, int i) noexcept nogil:
        clear(self.lists.value + self.lists.start[i], self.lists.start[i + 1] - self.lists.start[i])
