"""Sums of squares of the rows' scores, or of their sums, on dense and on compact tiles alike.

Each class follows one ``Scores``. Call ``start`` after its own, an ``add`` method after each
tile's ``form``, and then ``finish`` for the full matrix in the working basis.
"""
from libc.string cimport memset

from ..linalg.triangle cimport load_table
from ..tiles cimport products as split
from ..tiles.cursor cimport ONES
from ..tiles.isa cimport LD, TILE, padded, simd, tiles
from ..tiles.memory cimport clear, copy, scratch


cdef class Squares:
    """sum f_i s_i s_i'"""

    def __cinit__(self, Scores s, *further):
        cdef int q = s.width
        self.s = s
        if s.compact is None:
            self.z, self.narrow, self.ld = s.scores, q, padded(q)
            self.sums = split.plain(scratch(s.cursor.owner, self.ld * self.ld), self.ld)
            return
        self.z, self.narrow = s.compact.scores.z, s.compact.scores.narrow
        self.ld = padded(self.narrow)
        self.products = split.products_for(s.compact.scores, s.compact.products.extended)
        self.blocks, self.sums = self.products.new_blocks(), self.products.new_matrix(q, q)

    cdef void start(self) noexcept nogil:
        split.clear_matrix(self.sums, self.sums.ld * self.sums.ld)
        if self.products is not None:
            self.products.start_gram(&self.blocks, self.sums)

    cdef void add(self, const double* factor) noexcept nogil:
        if self.products is None:
            simd.gram(self.sums.high, self.ld, self.z, self.narrow, self.s.tile.span, factor,
                      &self.s.cursor.ahead)
        else:
            self.products.add_gram(&self.blocks, &self.s.compact.scores, factor,
                                   &self.s.cursor.ahead)

    cdef void add_columns(self, const double* weight) noexcept nogil:
        """For a ``plain`` model, before any ``form``: the tile's rows in place of the scores."""
        cdef Split rows
        if self.products is None:
            self.add(weight)
        else:
            rows = self.s.cursor.split(False)
            self.products.add_gram(&self.blocks, &rows, weight, &self.s.cursor.ahead)

    cdef int finish(self, double* out) except -1 nogil:
        if self.products is None:
            return self.s.finish(out, self.sums.high)
        self.products.close_gram(&self.blocks)
        return self.s.whiten_matrix(out, self.sums)


cdef class Leverages:
    """|u_i|^2 for the working columns u. Make it before the ``Scores`` starts."""

    def __cinit__(self, Scores s):
        self.s, s.always_whiten = s, True
        self.forms = None if s.compact is None else Forms(s.cursor, s.compact.products.extended)

    cdef int start(self) except -1 nogil:
        if self.forms is not None:
            self.forms.prepare(self.s.tile_whitener, NULL)
        return 0

    cdef void evaluate(self, double* out) noexcept nogil:
        """Before any ``form``."""
        if self.forms is None:
            simd.row_dots(out, self.s.tile.z, self.s.tile.z, self.s.tile.width - 1,
                          self.s.tile.span)
        else:
            self.forms.evaluate(out)


cdef void add_by_group(Scores s, double* table, Py_ssize_t ld, const int32_t* codes) noexcept nogil:
    """table[code_i] += the score that ``form`` left in row i. The table's rows are padded."""
    if s.compact is None:
        simd.scatter(table, ld, codes, s.scores, s.width, s.tile.span)
    else:
        split.add_by_group(table, ld, codes, &s.compact.scores)


cdef int close_table(Scores s, double* table, Py_ssize_t ld, Py_ssize_t groups) except -1:
    """Put such sums in the working basis if the problem is ill-conditioned, as dense tiles do."""
    if s.compact is None or not s.compact.products.extended:
        return 0
    cdef double* tile = scratch(s.cursor.owner, ld * LD)
    cdef int32_t[TILE] codes
    cdef Py_ssize_t first
    cdef int n, span, i
    with nogil:
        for first from 0 <= first < groups by TILE:
            n = min(TILE, groups - first)
            span = load_table(tile, table + first * ld, ld, n, s.width)
            simd.whiten(tile, s.width, span, s.whitener, s.width)
            clear(table + first * ld, n * ld)
            for i in range(span):
                codes[i] = min(i, n - 1)
            simd.scatter(table + first * ld, ld, codes, tile, s.width, span)
    return 0


cdef class Merged(Squares):
    """Squares of sums of scores. The sums replace the scores' dense columns, and their entries
    are gathered one row at a time."""

    cdef int make_room(self, Py_ssize_t entries) except -1:
        """For a tile of sums that has this many entries at most."""
        cdef list owner = self.s.cursor.owner
        cdef int q = self.s.width
        self.rows = self.s.compact.scores
        self.rows.entries = new_entries(owner, TILE, entries)
        self.rows.entries.start[0] = self.rows.n = 0
        self.totals, self.columns = scratch(owner, q), <int32_t*>scratch(owner, q)
        self.filled = <uint8_t*>(self.columns + q)
        clear(self.totals, q)
        memset(self.filled, 0, q)
        return 0

    cdef void gather(self, fm_entries source, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        cdef Py_ssize_t e
        cdef int column
        for e in range(first, last):
            column = source.column[e]
            self.totals[column] += source.value[e]
            if not self.filled[column]:
                self.filled[column], self.columns[self.count] = True, column
                self.count += 1

    cdef void emit(self) noexcept nogil:
        """Make what has been gathered the next row."""
        cdef fm_entries out = self.rows.entries
        cdef int first = out.start[self.rows.n], e, column
        for e in range(self.count):
            column = out.column[first + e] = self.columns[e]
            out.value[first + e] = self.totals[column]
            self.totals[column], self.filled[column] = 0, False
        self.rows.n += 1
        out.start[self.rows.n], self.count = first + self.count, 0

    cdef void flush(self, int n) noexcept nogil:
        """Add the squares of the n sums."""
        if self.products is None:
            simd.gram(self.sums.high, self.ld, self.z, self.narrow, padded(n), ONES,
                      &self.s.cursor.ahead)
            return
        self.rows.span = padded(n)
        self.products.add_gram(&self.blocks, &self.rows, ONES, &self.s.cursor.ahead)
        self.rows.n = 0


cdef fm_entries new_entries(list owner, Py_ssize_t rows, Py_ssize_t entries) except *:
    return fm_entries(start=<int32_t*>scratch(owner, rows), value=scratch(owner, entries),
                      column=<int32_t*>scratch(owner, entries // 2))


cdef class RunSquares(Merged):
    """sum S_g S_g', for S_g the sum of the scores in a run of rows."""

    def __cinit__(self, Scores s):
        self.table = scratch(s.cursor.owner, (TILE + 1) * self.ld)
        if s.compact is not None:
            self.make_room(TILE * s.compact.scores.most + s.width)

    cdef void start(self) noexcept nogil:
        Squares.start(self)
        clear(self.table, self.ld)

    cdef void add_runs(self, const int32_t* runs, int ended) noexcept nogil:
        """Row i is in run number ``runs[i]``, from 0 for the one that the last tile left open, to
        ``ended`` for the one that this tile leaves open."""
        cdef fm_entries entries
        cdef int i
        clear(self.table + self.ld, ended * self.ld)
        simd.scatter(self.table, self.ld, runs, self.z, self.narrow, self.s.tile.span)
        if self.products is not None:
            entries = self.s.compact.scores.entries
            for i in range(self.s.tile.n):
                while self.rows.n < runs[i]:
                    self.emit()
                self.gather(entries, entries.start[i], entries.start[i + 1])
        if ended:
            load_table(self.z, self.table, self.ld, ended, self.narrow)
            self.flush(ended)
            copy(self.table, self.table + ended * self.ld, self.ld)

    cdef int finish(self, double* out) except -1 nogil:
        if self.products is not None:
            self.emit()
        load_table(self.z, self.table, self.ld, 1, self.narrow)
        self.flush(1)
        return Squares.finish(self, out)


cdef class WindowSquares(Merged):
    """sum b_t b_t', for b_t the sum of ``window`` scores in a row. Those beyond the ends are 0."""

    def __cinit__(self, Scores s, int64_t window):
        cdef list owner = s.cursor.owner
        self.window, self.ring = window, scratch(owner, (window + 1) * self.ld)
        if s.compact is not None:
            self.make_room(TILE * min(window * s.compact.scores.most, s.width))
            self.recent = new_entries(owner, window, window * s.compact.scores.most)

    cdef void start(self) noexcept nogil:
        Squares.start(self)
        clear(self.ring, (self.window + 1) * self.ld)
        self.position = 0
        if self.products is not None:
            memset(self.recent.start, 0, self.window * sizeof(int32_t))

    cdef void add_windows(self, int n, bint empty) noexcept nogil:
        """Those that end in the next n rows: the scores', or rows of zeros if ``empty``."""
        cdef fm_entries entries, recent = self.recent
        cdef Py_ssize_t most = self.rows.most, place, row
        cdef int i, j, e
        if empty:
            for j in range(self.ld):
                clear(self.z + j * LD, padded(n))
        simd.moving_sum(self.z, self.narrow, n, self.ring, self.ld, self.window, self.position)
        if self.products is not None:
            entries = self.s.compact.scores.entries
            for i in range(n):
                place = (self.position + i) % self.window
                recent.start[place] = 0 if empty else entries.start[i + 1] - entries.start[i]
                for e in range(recent.start[place]):
                    recent.column[place * most + e] = entries.column[entries.start[i] + e]
                    recent.value[place * most + e] = entries.value[entries.start[i] + e]
                for row in range(self.window):
                    self.gather(recent, row * most, row * most + recent.start[row])
                self.emit()
        self.position = (self.position + n) % self.window
        self.flush(n)

    cdef int finish(self, double* out) except -1 nogil:
        cdef Py_ssize_t tile
        for tile in range(tiles(self.window - 1)):
            self.add_windows(min(TILE, self.window - 1 - tile * TILE), True)
        return Squares.finish(self, out)
