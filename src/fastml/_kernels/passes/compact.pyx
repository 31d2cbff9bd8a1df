"""A model's indices, scores and quadratic forms on compact tiles, which are never whitened."""
from ..families.family cimport slope_term
from ..linalg.congruence cimport from_working
from ..tiles.isa cimport LD, TILE, padded, simd
from ..tiles.memory cimport clear, scratch
from ..tiles.products cimport clear_matrix, moved, plain, products_for
from ..tiles.records cimport column_of, indices_in, size_of


cdef inline bint covers(const Index* index, int column) noexcept nogil:
    return index.first <= column < index.last


cdef inline int parameter_of(const Index* index, int column) noexcept nogil:
    return index.offset + (index.constant + column - index.first if column else 0)


cdef class CompactModel:
    def __cinit__(self, Cursor cursor, indices, bint extended):
        cdef Split tile = cursor.split(False)
        cdef Split* scores = &self.scores
        cdef list owner = cursor.owner
        cdef const Index* index
        cdef int a, j
        self.cursor, self.products = cursor, products_for(tile, extended)
        self.layout, self.count = indices_in(indices), len(indices)
        self.source = <int32_t*>scratch(owner, self.count * tile.narrow)
        cdef int32_t* column = self.source + self.count * tile.narrow
        for a in range(self.count):
            index = self.layout + a
            for j in range(tile.narrow):
                if covers(index, tile.column[j]) or j == 0 and index.constant:
                    self.source[scores.narrow] = j
                    column[scores.narrow] = parameter_of(index, tile.column[j])
                    scores.narrow += 1
            scores.width += size_of(index)
            scores.most += tile.most if index.last > index.first else 0
        scores.column, scores.z = column, scratch(owner, padded(scores.narrow) * LD)
        clear(scores.z + scores.narrow * LD, (padded(scores.narrow) - scores.narrow) * LD)
        scores.entries.start = <int32_t*>scratch(owner, TILE)
        scores.entries.column = <int32_t*>scratch(owner, TILE * scores.most // 2)
        scores.entries.value = scratch(owner, TILE * scores.most)
        self.coef = self.products.new_matrix(self.count, tile.width)
        self.shifted = self.products.new_matrix(scores.width, 1)

    cdef void set_point(self, const double* whitener, const double* theta) noexcept nogil:
        cdef int q = self.scores.width, a, i, at
        cdef const Index* index
        clear_matrix(self.shifted, q)
        if self.products.extended:
            simd.exact_matmul(self.shifted, plain(whitener, q), 1, plain(theta, 1), q, q, 1)
        else:
            simd.matmul(self.shifted.high, whitener, q, 1, theta, 1, q, q, 1)
        clear_matrix(self.coef, self.count * self.coef.ld)
        for a in range(self.count):
            index = self.layout + a
            for i in range(size_of(index)):
                at = a * self.coef.ld + column_of(index, i)
                self.coef.high[at] = self.shifted.high[index.offset + i]
                if self.coef.low:
                    self.coef.low[at] = self.shifted.low[index.offset + i]

    cdef void index(self, double* out, int a) noexcept nogil:
        cdef Split tile = self.cursor.split(False)
        cdef fm_matrix coef = moved(self.coef, a * self.coef.ld)
        cdef double[TILE] low
        cdef fm_matrix values = plain(out, TILE)
        cdef int i
        if coef.low:
            values.low = low
        if self.layout[a].last > self.layout[a].first:
            self.products.index(values, &tile, coef)
            return
        for i in range(tile.span):
            out[i] = coef.high[0]

    cdef void form(self, const double* terms, const double* weight) noexcept nogil:
        """Fill ``scores`` with the rows' scores times ``weight``."""
        cdef Split tile = self.cursor.split(False)
        cdef Split* scores = &self.scores
        cdef const Index* index
        cdef double[TILE] factor
        cdef double slope
        cdef int j = 0, free = 0, a, i, e
        scores.n, scores.span = tile.n, tile.span
        for a in range(self.count):
            index = self.layout + a
            simd.scale_rows(factor, terms + slope_term(a) * LD, 1, tile.span, weight)
            while j < scores.narrow and scores.column[j] < index.offset + size_of(index):
                simd.scale_rows(scores.z + j * LD, tile.z + self.source[j] * LD, 1, tile.span,
                                factor)
                j += 1
        for i in range(tile.n):
            scores.entries.start[i] = free
            if weight[i] == 0:
                continue
            for a in range(self.count):
                index, slope = self.layout + a, terms[slope_term(a) * LD + i] * weight[i]
                for e in range(tile.entries.start[i], tile.entries.start[i + 1]):
                    if covers(index, tile.entries.column[e]):
                        scores.entries.column[free] = parameter_of(index, tile.entries.column[e])
                        scores.entries.value[free] = tile.entries.value[e] * slope
                        free += 1
        scores.entries.start[tile.n] = free


cdef class Forms:
    """u'Au for each row of a compact cursor, with u = W'z its working columns."""

    def __cinit__(self, Cursor cursor, bint extended):
        cdef Split tile = cursor.split(False)
        self.cursor, self.products = cursor, products_for(tile, extended)
        self.blocks = self.products.new_blocks()
        self.matrix = self.products.new_matrix(tile.width, tile.width)
        self.work = self.products.new_matrix(tile.width, tile.width)

    cdef int prepare(self, const double* whitener, const double* middle) except -1 nogil:
        """For a symmetric A, which is the identity if it is NULL."""
        from_working(self.matrix, middle, whitener, self.work)
        self.products.set_form(&self.blocks, self.matrix)
        return 0

    cdef void evaluate(self, double* out) noexcept nogil:
        cdef Split tile = self.cursor.split(False)
        self.products.forms(out, &self.blocks, &tile)
