"""A cursor that also gives each row's indices, terms and score at one parameter value."""
from ..families.family cimport slope_term, term_count
from ..linalg.congruence cimport to_working
from ..linalg.triangle cimport symmetrize
from ..tiles.direct cimport direct_for
from ..tiles.isa cimport LD, TILE, padded, simd
from ..tiles.memory cimport clear, copy, doubles, flags, scratch, zeros
from ..tiles.products cimport clear_matrix, plain
from ..tiles.records cimport column_of, indices_in, size_of
from ..tiles.rows cimport OFFSET, OWN, OWN_FIELDS, RESPONSE, Rows

cdef enum:
    # Rows per call of a Python function: enough to hide the call, few enough to stay in cache.
    STAGE = 32 * TILE
    # It is given the response, the family's own fields, the indices, and room for the terms.
    STAGED_FIELDS = 1 + OWN_FIELDS


cdef class Scores:
    """Index a is Z W theta_a over its columns, for the ``Point`` in solvers/coordinates.py.

    A pass that can take a ``compact`` tile gets one where that is quicker. It must then leave
    the tile's columns and the scores to this class and to those in squares.pyx.
    """

    def __cinit__(self, Rows rows, point, bint compact=False, bint reads_ahead=False):
        cdef bint extended = compact and rows.compact and point.ill_conditioned.any()
        compact = compact and (rows.extends if extended else rows.compact)
        self.cursor, self.family = Cursor(rows, point.basis, compact), point.family
        self.compact = CompactModel(self.cursor, point.indices, extended) if compact else None
        cdef list owner = self.cursor.owner
        cdef int count = self.family.indices, terms = padded(term_count(count))
        owner.append(point)
        self.tile, self.layout = &self.cursor.tile, indices_in(point.indices)
        cdef int q = self.layout[count - 1].offset + size_of(self.layout + count - 1)
        self.width = q
        self.plain = count == 1 and self.layout.constant and q == rows.width - 1
        self.whiteners, self.thetas = doubles(point.whitener), doubles(point.theta)
        self.ill_conditioned, self.active = flags(point.ill_conditioned), flags(point.active)
        self.index = scratch(owner, (count + terms) * LD + q * q + q)
        self.terms = self.index + count * LD
        self.coef = self.terms + terms * LD
        self.work = plain(self.coef + q, q)
        if compact and extended:
            self.work.low = scratch(owner, q * q)
        if not self.family.reads_last_column:
            clear(self.terms, terms * LD)
        self.scores = self.tile.z
        if not self.plain:
            self.scores, self.blocks = scratch(owner, padded(q) * LD), scratch(owner, q * q)
            clear(self.scores, padded(q) * LD)
            clear(self.blocks, q * q)
        if self.family.function is not None and not reads_ahead:
            self.reader, self.reader_problem = Scores(rows, point, compact, True), -1
            self.staging = zeros((STAGED_FIELDS + count + term_count(count), <int>STAGE))
            self.staged = doubles(self.staging)

    cdef int skip_packing(self) except -1:
        """For a pass that needs only the indices and ``cursor.direct.add_dots``, where it can."""
        cdef int k = self.cursor.rows.width - 1
        if (self.compact is None and not self.family.reads_last_column and not self.staged
                and self.layout.constant and size_of(self.layout) == k
                and self.width == k + self.family.indices - 1 and not self.ill_conditioned[0]):
            self.cursor.direct = direct_for(self.cursor.rows)
        return 0

    cdef bint start(self, Py_ssize_t problem, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        """False if the problem is to be skipped."""
        cdef int k = self.cursor.rows.width - 1, q = self.width, i, j
        cdef double total
        if not self.active[problem]:
            return False
        self.cursor.start(problem, low, high)
        self.low, self.high = low, high
        self.theta = self.thetas + problem * q
        self.whitener = self.tile_whitener = self.whiteners + problem * k * k
        if not self.plain:
            self.fill_blocks()
        if self.compact is not None:
            self.compact.set_point(self.whitener, self.theta)
            return True
        self.whitened = self.always_whiten or self.ill_conditioned[problem]
        if self.whitened:
            copy(self.coef, self.theta, q)
            return True
        for i in range(q):
            total = 0
            for j in range(i, q):
                total += self.whitener[i * q + j] * self.theta[j]
            self.coef[i] = total
        if self.cursor.direct is not None:
            self.cursor.direct.aim(self.coef, self.cursor.scale, self.cursor.shift)
        return True

    cdef void fill_blocks(self) noexcept nogil:
        cdef int k = self.cursor.rows.width - 1, q = self.width, a, i, j
        cdef const Index* index
        for a in range(self.family.indices):
            index = self.layout + a
            for i in range(size_of(index)):
                for j in range(i, size_of(index)):
                    self.blocks[(index.offset + i) * q + index.offset + j] = self.tile_whitener[
                        column_of(index, i) * k + column_of(index, j)]
        self.whitener = self.blocks

    cdef bint locate(self) noexcept nogil:
        """Move to the next tile and compute its indices."""
        cdef Tile* t = self.tile
        cdef const double* offset = t.field[<int>OFFSET]
        cdef int k = t.width - 1, a, i
        if not self.cursor.next():
            return False
        if self.family.reads_last_column:
            self.cursor.respond(t.field[<int>RESPONSE])
        if self.whitened:
            simd.whiten(t.z, k, t.span, self.tile_whitener, k)
        for a in range(self.family.indices):
            self.combine(self.index + a * LD, self.layout + a)
        if offset and not self.family.reads_last_column:
            for i in range(t.span):
                self.index[i] += offset[i] * t.scale
        return True

    cdef void combine(self, double* out, const Index* index) noexcept nogil:
        cdef const Tile* t = self.tile
        cdef const double* coef = self.coef + index.offset
        cdef int columns = index.last - index.first, i
        if self.compact is not None:
            self.compact.index(out, index - self.layout)
            return
        if columns and not self.cursor.packed:
            copy(out, self.cursor.direct.index, t.span)
            return
        if index.constant and index.first == 1 and columns:
            simd.combine(out, t.z, 1 + columns, t.span, coef)
            return
        simd.combine(out, t.z + index.first * LD, columns, t.span, coef + index.constant)
        if index.constant:
            for i in range(t.span):
                out[i] += coef[0]

    cdef int next(self) except -1 nogil:
        """Move to the next tile and compute its terms. False at the end."""
        cdef int count = self.family.indices, c
        if not self.locate():
            return False
        if not self.staged:
            self.family.evaluate(self.tile, self.index, self.terms)
            return True
        if self.taken == self.filled:
            with gil:
                self.call_ahead()
        cdef const double* terms = self.staged + (STAGED_FIELDS + count) * STAGE + self.taken
        for c in range(term_count(count)):
            copy(self.terms + c * LD, terms + c * STAGE, self.tile.span)
        self.taken += self.tile.span
        return True

    cdef int call_ahead(self) except -1:
        """Have the reader run over the coming tiles, and call the function on them all."""
        cdef Tile* t = self.reader.tile
        cdef Py_ssize_t problems = self.cursor.rows.problems
        cdef int count = self.family.indices, c
        cdef double* free
        self.taken = self.filled = 0
        with nogil:
            while self.filled + TILE <= STAGE and self.reader_problem < problems:
                if not self.reader.locate():
                    self.reader_problem += 1
                    if self.reader_problem < problems:
                        self.reader.start(self.reader_problem, self.low, self.high)
                    continue
                free = self.staged + self.filled
                copy(free, t.field[<int>RESPONSE], t.span)
                for c in range(OWN_FIELDS):
                    if t.field[OWN + c]:
                        copy(free + (1 + c) * STAGE, t.field[OWN + c], t.span)
                for c in range(count):
                    copy(free + (STAGED_FIELDS + c) * STAGE, self.reader.index + c * LD, t.span)
                self.filled += t.span
        stage = self.staging[:, :self.filled]
        self.family.function(stage[0], stage[1:STAGED_FIELDS],
                             stage[STAGED_FIELDS:STAGED_FIELDS + count],
                             stage[STAGED_FIELDS + count:])
        return 0

    cdef void form(self, const double* weight) noexcept nogil:
        """Fill ``scores`` with the rows' scores times ``weight``. This may overwrite the tile."""
        cdef Tile* t = self.tile
        cdef double[TILE] factor
        cdef const Index* index
        cdef double* out
        cdef int a
        if self.compact is not None:
            self.compact.form(self.terms, weight)
            return
        for a in range(self.family.indices):
            index = self.layout + a
            out = self.scores + index.offset * LD
            simd.scale_rows(factor, self.terms + slope_term(a) * LD, 1, t.span, weight)
            simd.scale_rows(out, t.z, index.constant, t.span, factor)
            simd.scale_rows(out + index.constant * LD, t.z + index.first * LD,
                            index.last - index.first, t.span, factor)
        if self.plain:
            clear(t.z + self.width * LD, t.span)

    cdef void whiten_vector(self, double* out, fm_matrix sums) noexcept nogil:
        """Take a sum of scores to the working basis. ``out`` may be the sum itself."""
        cdef int q = self.width
        if sums.low:
            clear_matrix(self.work, q)
            simd.exact_matmul(self.work, sums, 1, plain(self.whitener, q), 1, q, q)
        elif self.whitened:
            copy(self.work.high, sums.high, q)
        else:
            simd.matmul(self.work.high, sums.high, q, 1, self.whitener, q, 1, q, q)
        copy(out, self.work.high, q)

    cdef int whiten_matrix(self, double* out, fm_matrix sums) except -1 nogil:
        """The same for a full matrix of products of scores."""
        if not self.whitened:
            to_working(out, sums, self.whitener, self.work)
        elif out != sums.high:
            copy(out, sums.high, self.width * self.width)
        return 0

    cdef int finish(self, double* out, const double* lower) except -1 nogil:
        """A padded lower triangle of such products, as a full matrix in the working basis."""
        symmetrize(out, lower, self.width)
        return self.whiten_matrix(out, plain(out, self.width))
