"""Walks a problem's rows a tile at a time: packs them, weighs them and finds the unusable ones.

A basis holds scales and shifts for each problem: tile column j is x_j * scale_j - shift_j.
The constant needs neither, so scale_0 is the scale of the weights.

The tile of a compact cursor has only the dense columns, and ``split`` gives the rest with it.
"""
from libc.math cimport floor, isfinite, isnan
from libc.stdlib cimport labs

from .isa cimport FM_F64, LD, TILE, fm_values, padded, simd
from .memory cimport clear, copy, doubles, scratch
from .records cimport NAMED_ROWS
from .rows cimport (ABSENT, CENSOR_AT, EXPOSURE, FREQ, LEFT, OFFSET, RIGHT, UPPER, WEIGHTS,
                    load_operand, piece_of)
from .terms cimport load_regressors

cdef double[LD] ones
ones = [1.0 for _ in range(LD)]
ONES = ones


cdef void reject(Tile* tile, int i, int reason, int column) noexcept nogil:
    """Record a fault in row i, unless the row takes no part."""
    cdef Fault* fault = &tile.fault
    if tile.weight[i] == 0:
        return
    if fault.reason == NONE:
        fault.reason, fault.column = reason, column
    if fault.reason == reason and fault.column == column:
        if fault.count < NAMED_ROWS:
            fault.rows[fault.count] = (tile.window.index[i] if tile.window.index
                                       else tile.window.first + i)
        fault.count += 1


cdef class Cursor:
    def __cinit__(self, Rows rows, basis, bint compact=False):
        self.entries = Entries(rows, basis) if compact else None
        cdef int width = self.entries.narrow if compact else rows.width
        cdef int wide = padded(width + 1), f  # refinement needs a spare column
        cdef int runs = 2 * (rows.width + FIELDS + rows.operand_count)
        cdef double* free
        self.rows, self.owner = rows, [basis]
        self.scales, self.shifts = doubles(basis.scale), doubles(basis.shift)
        self.tile.width = width
        self.tile.z = scratch(self.owner, (wide + FIELDS + 5) * LD + runs)
        free = self.tile.z + wide * LD
        self.tile.count, self.tile.weight, self.flag = free, free + LD, free + 2 * LD
        self.codes, self.picks = <int32_t*>(free + 3 * LD), <int64_t*>(free + 4 * LD)
        free += 5 * LD
        for f in range(FIELDS):
            if rows.field[f].width:
                self.tile.field[f] = free
                free += LD
        self.ahead.run = <const char**>free

    cdef Py_ssize_t length(self, Py_ssize_t problem) noexcept nogil:
        if self.rows.bounds:
            return self.rows.bounds[problem + 1] - self.rows.bounds[problem]
        return self.rows.length

    cdef void start(self, Py_ssize_t problem, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        """Aim at the problem's rows from low to high, or to its last."""
        cdef Tile* t = &self.tile
        cdef int m = self.rows.width
        self.base = self.rows.bounds[problem] if self.rows.bounds else 0
        self.position, self.stop, self.step = low, min(high, self.length(problem)), 1
        self.scale, self.shift = self.scales + m * problem, self.shifts + m * problem
        t.scale, t.origin = self.scale[m - 1], self.shift[m - 1]
        t.window.problem = problem
        t.fault.reason = t.fault.count = 0
        self.dropped = self.gaps = 0

    cdef bint next(self) noexcept nogil:
        cdef Tile* t = &self.tile
        cdef const int64_t* order = self.rows.order
        cdef Py_ssize_t first = self.base + self.position
        cdef int i
        if self.position >= self.stop:
            return False
        t.n = min(TILE, (self.stop - self.position + self.step - 1) // self.step)
        t.span = padded(t.n)
        t.window.first, t.window.n = first, t.n
        t.window.index = order + first if order else NULL
        if self.step > 1:
            for i in range(t.n):
                self.picks[i] = order[first + i * self.step] if order else first + i * self.step
            t.window.index = self.picks
        copy(t.z, ONES, t.span)
        self.packed = self.direct is None or not self.direct.evaluate(t.window)
        if self.packed:
            self.load(False)
        self.load_fields()
        self.pad()
        self.weigh()
        self.screen()
        if t.field[<int>EXPOSURE]:
            self.expose()
        self.position += t.n * self.step + self.rows.skip * TILE
        if self.packed:
            self.look_ahead()
        return True

    cdef Split split(self, bint with_response) noexcept nogil:
        """The current rows of a compact cursor. Their shape is right before the first tile too."""
        cdef Tile* t = &self.tile
        cdef int left_out = not with_response
        return Split(z=t.z, n=t.n, span=t.span, narrow=t.width - left_out,
                     width=self.rows.width - left_out, column=self.entries.column,
                     entries=self.entries.lists, most=self.entries.most)

    cdef void load(self, bint careful) noexcept nogil:
        cdef Tile* t = &self.tile
        if self.entries is None:
            load_regressors(t.z, self.rows, t.window, self.scale, self.shift, careful)
        else:
            self.entries.load(t.z, t.window, self.scale, self.shift, careful)

    cdef void load_fields(self) noexcept nogil:
        cdef Tile* t = &self.tile
        cdef int f, i
        for f in range(ABSENT + 1):
            if t.field[f]:
                load_operand(t.field[f], self.rows.field + f, 0, t.window, 1, 0)
                for i in range(t.n, t.span):
                    t.field[f][i] = t.field[f][0]

    cdef void pad(self) noexcept nogil:
        cdef Tile* t = &self.tile
        cdef int j
        if t.span > self.cleared:
            for j in range(t.width - 1, padded(t.width)):
                clear(t.z + j * LD, t.span)
            self.cleared = t.span
        if t.n < t.span:
            for j in range(t.width):
                clear(t.z + j * LD + t.n, t.span - t.n)

    cdef void weigh(self) noexcept nogil:
        cdef Tile* t = &self.tile
        cdef const double* weights = t.field[<int>WEIGHTS]
        cdef const double* freq = t.field[<int>FREQ]
        cdef const double* absent = t.field[<int>ABSENT]
        cdef double scale = self.scale[0]
        cdef int i
        if t.uneven or self.filled != t.n:
            copy(t.count, ONES, t.n)
            clear(t.count + t.n, t.span - t.n)
            copy(t.weight, t.count, t.span)
            self.filled = t.n
        t.uneven = weights or freq
        if freq:
            copy(t.count, freq, t.n)
            copy(t.weight, freq, t.n)
        if weights:
            for i in range(t.n):
                t.weight[i] = t.count[i] * weights[i] * scale
        if absent:
            for i in range(t.n):
                if absent[i]:
                    self.exclude(i, MISSING, -1 - ABSENT)

    cdef void expose(self) noexcept nogil:
        cdef Tile* t = &self.tile
        cdef double[TILE] logs
        cdef int i
        simd.log(logs, t.field[<int>EXPOSURE], t.span)
        for i in range(t.span):
            t.field[<int>OFFSET][i] += logs[i]

    cdef void exclude(self, int i, int reason, int column) noexcept nogil:
        cdef Tile* t = &self.tile
        if t.weight[i] == 0:
            return
        if reason == MISSING and self.rows.drop:
            self.dropped += 1
            self.gaps += self.position + i
        else:
            reject(t, i, reason, column)
        t.weight[i] = 0
        t.uneven = True

    cdef void screen(self) noexcept nogil:
        """Exclude the rows with bad values, and make those that take no part harmless."""
        cdef Tile* t = &self.tile
        cdef const double* weights = t.field[<int>WEIGHTS]
        cdef const double* freq = t.field[<int>FREQ]
        cdef const double* exposure = t.field[<int>EXPOSURE]
        cdef int i, live = 0
        cdef double x
        if not self.rows.finite:
            self.exclude_bad_values()
        if weights:
            for i in range(t.n):
                if weights[i] < 0:
                    self.exclude(i, NEGATIVE, -1 - WEIGHTS)
        if freq:
            for i in range(t.n):
                x = freq[i]
                if x < 0 or x != (<int64_t>x if x < 1e18 else floor(x)):
                    self.exclude(i, NEGATIVE if x < 0 else FRACTIONAL, -1 - FREQ)
        if exposure:
            for i in range(t.n):
                if exposure[i] <= 0:
                    self.exclude(i, NOT_POSITIVE, -1 - EXPOSURE)
        t.live = t.n
        if not t.uneven:
            return
        for i in range(t.n):
            live += t.weight[i] != 0
            t.count[i] = t.count[i] if t.weight[i] != 0 else 0
        t.live = live
        if live < t.n:
            self.neutralize()

    cdef void exclude_bad_values(self) noexcept nogil:
        """Missing values come first, because a row that is dropped cannot be at fault."""
        cdef Tile* t = &self.tile
        cdef bint dense = self.packed and simd.probe(self.flag, t.z + LD, t.width - 2, t.span)
        cdef bint listed = self.entries is not None and not self.entries.all_finite(t.n)
        cdef bint[FIELDS] suspect
        cdef double[TILE] unused
        cdef int i, f
        for f in range(ABSENT):
            suspect[f] = f != UPPER and t.field[f] and simd.probe(unused, t.field[f], 1, t.span)
            if suspect[f]:
                for i in range(t.n):
                    if isnan(t.field[f][i]):
                        self.exclude(i, MISSING, -1 - f)
        if dense and self.rows.operand_count > self.rows.term_count:
            self.load(True)
            self.pad()
        if dense or listed:
            for i in range(t.n):
                if listed or self.flag[i] != 0:
                    self.exclude_by_regressors(i)
        for f in range(ABSENT):
            if suspect[f] and f not in (CENSOR_AT, LEFT, RIGHT):
                for i in range(t.n):
                    if not isfinite(t.field[f][i]):
                        self.exclude(i, INFINITE, -1 - f)

    cdef void exclude_by_regressors(self, int i) noexcept nogil:
        """Exclude row i for its first missing regressor, or else for its first infinite one."""
        cdef Tile* t = &self.tile
        cdef bint compact = self.entries is not None
        cdef int none = self.rows.width, j, e
        cdef int[2] first = [none, none]  # infinite, and missing
        cdef double x
        for j in range(1, t.width - 1):
            x = t.z[j * LD + i]
            if not isfinite(x):
                first[x != x] = min(first[x != x], self.entries.column[j] if compact else j)
        if compact:
            for e in range(self.entries.lists.start[i], self.entries.lists.start[i + 1]):
                x = self.entries.lists.value[e]
                if not isfinite(x):
                    first[x != x] = min(first[x != x], self.entries.lists.column[e])
        if first[1] < none:
            self.exclude(i, MISSING, first[1] - 1)
        elif first[0] < none:
            self.exclude(i, INFINITE, first[0] - 1)

    cdef void neutralize(self) noexcept nogil:
        """Give the rows that take no part zero regressors and another row's fields."""
        cdef Tile* t = &self.tile
        cdef int spare = 0, i, f
        cdef double x
        for i in range(t.span):
            self.flag[i] = t.weight[i] != 0
        simd.scale_rows(t.z, t.z, t.width - 1 if self.packed else 1, t.span, self.flag)
        if self.entries is not None:
            for i in range(t.n):
                if t.weight[i] == 0:
                    self.entries.clear_row(i)
        while t.live and t.weight[spare] == 0:
            spare += 1
        for f in range(ABSENT):
            if t.field[f]:
                x = t.field[f][spare] if t.live else 1
                for i in range(t.span):
                    t.field[f][i] = t.field[f][i] if t.weight[i] != 0 else x

    cdef void look_ahead(self) noexcept nogil:
        """List the runs of the next tile, which after a problem's last is the next one's first."""
        cdef Py_ssize_t problem = self.tile.window.problem, row = self.base + self.position
        cdef int o
        self.ahead.count = 0
        if self.position >= self.stop:
            problem += 1
            row = row if self.rows.bounds else 0
        if self.tile.window.index or problem == self.rows.problems:
            return
        for o in range(ABSENT):
            self.aim(self.rows.field + o, problem, row)
        for o in reversed(range(self.rows.operand_count)):
            self.aim(self.rows.operands + o, problem, row)

    cdef void aim(self, const Operand* operand, Py_ssize_t problem, Py_ssize_t row) noexcept nogil:
        """Add the operand's part of that tile to the runs to prefetch, last one first."""
        cdef Py_ssize_t stride = operand.values.stride, spacing = operand.column_stride
        cdef int runs = 1 if operand.levels else operand.width, c, piece
        cdef const char* first = operand.values.data + problem * operand.problem_stride
        if not runs or stride <= 0 or stride > 16 * runs:
            return
        if stride > 8 and labs(spacing) < stride:
            runs, spacing = (stride + 7) // 8, 8 * self.tile.span
        if operand.pieces:
            piece = piece_of(operand, row)
            first, row = <const char*>operand.piece_address[piece], row - operand.piece_start[piece]
        for c in reversed(range(runs)):
            self.ahead.run[self.ahead.count] = first + row * stride + c * spacing
            self.ahead.count += 1

    cdef const int32_t* read_codes(self, const Operand* operand, int first) noexcept nogil:
        """The tile's codes plus ``first``. A missing code reads as the first level."""
        cdef Tile* t = &self.tile
        cdef int i
        load_operand(self.flag, operand, 0, t.window, 1, 0)
        clear(self.flag + t.n, t.span - t.n)
        for i in range(t.span):
            self.codes[i] = first + <int32_t>max(self.flag[i], 0.0)
        return self.codes

    cdef void respond(self, const double* values) noexcept nogil:
        """Put values - offset in the last column, and subtract any absorbed effects."""
        cdef Tile* t = &self.tile
        cdef double* y = t.z + (t.width - 1) * LD
        cdef const double* offset = t.field[<int>OFFSET]
        cdef int i
        if offset:
            for i in range(t.n):
                y[i] = values[i] - offset[i]
            values = y
        simd.load(y, fm_values(<const char*>values, 8, NULL, FM_F64, 0), t.n, t.scale, t.origin)
        if self.rows.absorbed is not None:
            self.rows.absorbed.subtract(t.z, t.window.index, t.window.first, t.n)
