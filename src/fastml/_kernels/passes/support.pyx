"""Finds the combinations of columns that vary in one unit alone: a cluster, or else a row.

The units are the codes in the ``group`` field if the pass is ``grouped``.
"""
import numpy as np

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..linalg.cholesky cimport decompose
from ..tiles.cursor cimport Cursor, Split, Tile
from ..tiles.isa cimport LD, TILE
from ..tiles.memory cimport doubles, flags, scratch, zeros
from ..tiles.rows cimport GROUP, Rows
from .scores cimport Scores
from .squares cimport Squares

# A meat deserves a closer look if a pivot is below this share of the largest, or if the variances
# that it gives are below this share of the classical ones. Rounding leaves 1e-16 to 1e-11.
cdef double SUSPECT = 1e-8


def suspect_meats(meats, breads, dispersion, used, active, int common):
    """Which problems have a meat that may be singular or mere rounding, or None if none has.

    The first ``common`` parameters share their units.
    """
    cdef Py_ssize_t problems = len(used), q = used.shape[1], p = breads.shape[1], b, j
    cdef list owner = []
    result = zeros((problems,), cnp.NPY_BOOL)
    cdef uint8_t* suspect = flags(result)
    cdef const double* meat = doubles(meats)
    cdef const double* bread = doubles(breads)
    cdef const double* spread = NULL if dispersion is None else doubles(dispersion)
    cdef const uint8_t* in_use = flags(used)
    cdef const uint8_t* wanted = flags(active)
    cdef double* work = scratch(owner, q * q)
    cdef double size
    cdef bint found = False
    with nogil:
        for b in range(problems):
            if not wanted[b]:
                continue
            size = 0
            for j in range(q):
                if in_use[b * q + j]:
                    size += meat[(b * q + j) * q + j] * bread[b * p * p + j % p * (p + 1)]
            suspect[b] = (size < SUSPECT * (spread[b] if spread else 1)
                          or decompose(work, meat + b * q * q, in_use + b * q, q, common) < SUSPECT)
            found |= suspect[b]
    return result if found else None


cdef inline double mark_of(uint64_t unit) noexcept nogil:
    """A number between 0 and 1 that looks random: SplitMix64's output for this state."""
    unit = (unit + 1) * 0x9E3779B97F4A7C15ULL
    unit = (unit ^ (unit >> 30)) * 0xBF58476D1CE4E5B9ULL
    unit = (unit ^ (unit >> 27)) * 0x94D049BB133111EBULL
    return <double>((unit ^ (unit >> 31)) >> 11) / 9007199254740992.0


def marked_squares(Rows rows, Py_ssize_t low, Py_ssize_t high, point, bint grouped):
    """sum w a^p u u' for p = 0, 1, 2, with the working columns u and a random mark a per unit.

    The ``point`` has one index with all the columns. A row that is repeated counts as several
    units, so its marks have a variance.
    """
    cdef Scores s = Scores(rows, point, True)
    cdef Squares plain = Squares(s), first = Squares(s), second = Squares(s)
    cdef Tile* t = s.tile
    cdef int m = s.width, i
    cdef Py_ssize_t b
    cdef const int32_t* codes
    cdef double[TILE] once, twice
    cdef double mark
    result = zeros((rows.problems, 3, m, m))
    cdef double* out = doubles(result)
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            plain.start()
            first.start()
            second.start()
            while s.locate():
                codes = s.cursor.read_codes(rows.field + <int>GROUP, 0) if grouped else NULL
                for i in range(t.span):
                    mark = mark_of(codes[i] if grouped else s.cursor.position - t.n + i)
                    once[i] = t.weight[i] * mark
                    twice[i] = t.weight[i] * (mark * mark + (not grouped and t.count[i] > 1))
                plain.add_columns(t.weight)
                first.add_columns(once)
                second.add_columns(twice)
            plain.finish(out + 3 * b * m * m)
            first.finish(out + (3 * b + 1) * m * m)
            second.finish(out + (3 * b + 2) * m * m)
    return result


# What some rows show of a column. If it has one value outside a single unit, then either that
# value is the first row's, or that unit is.
cdef struct Evidence:
    int64_t rows
    double value  # the first row's
    int64_t unit
    int64_t other_unit  # where the value first differed, or NOWHERE
    double other_value  # the first value in another unit than the first row's, or NaN
    bint differs_widely  # whether the value differs in two units
    bint varies_outside  # whether there are two values outside the first unit
    int64_t zero_unit  # where it first was zero: NOWHERE, or SEVERAL once it was in two units


cdef enum:
    NOWHERE = -1
    SEVERAL = -2


cdef inline bint settled(const Evidence* e) noexcept nogil:
    return e.differs_widely and e.varies_outside


cdef inline void observe(Evidence* e, int64_t unit, double value) noexcept nogil:
    if not e.rows:
        e.value, e.unit = value, unit
    e.rows += 1
    if value != e.value:
        e.differs_widely |= e.other_unit != NOWHERE and e.other_unit != unit
        e.other_unit = unit
    if unit != e.unit:
        e.varies_outside |= e.other_value == e.other_value and e.other_value != value
        e.other_value = value
    if value == 0 and e.zero_unit != unit:
        e.zero_unit = unit if e.zero_unit == NOWHERE else SEVERAL


cdef class Witness:
    """Collects the evidence of each column, and stops looking at one when that is settled."""

    cdef Cursor cursor
    cdef Evidence* evidence
    cdef bint grouped, compact
    cdef int columns
    cdef int64_t[TILE] units
    cdef int64_t[TILE] copies  # a second unit for each row that is repeated, or its own again

    def __cinit__(self, Rows rows, basis, bint grouped):
        self.compact, self.grouped, self.columns = rows.compact, grouped, rows.width - 1
        self.cursor = Cursor(rows, basis, self.compact)
        self.evidence = <Evidence*>scratch(self.cursor.owner, self.columns * sizeof(Evidence) // 8)

    cdef void start(self, const uint8_t* used) noexcept nogil:
        """A column that is not used is settled from the start."""
        cdef int j
        for j in range(self.columns):
            self.evidence[j] = Evidence(0, 0, 0, NOWHERE, NAN, not used[j], not used[j], NOWHERE)

    cdef inline void see(self, int column, int i, double value) noexcept nogil:
        if self.cursor.tile.weight[i] != 0:
            observe(self.evidence + column, self.units[i], value)
            if self.copies[i] != self.units[i]:
                observe(self.evidence + column, self.copies[i], value)

    cdef void read_units(self) noexcept nogil:
        cdef Tile* t = &self.cursor.tile
        cdef const int32_t* codes
        cdef int i
        if self.grouped:
            codes = self.cursor.read_codes(self.cursor.rows.field + <int>GROUP, 0)
            for i in range(t.n):
                self.units[i] = self.copies[i] = codes[i]
            return
        for i in range(t.n):
            self.units[i] = 2 * (t.window.index[i] if t.window.index else t.window.first + i)
            self.copies[i] = self.units[i] + (t.count[i] > 1)

    cdef void see_dense(self, int column, const double* values) noexcept nogil:
        cdef int i
        for i in range(self.cursor.tile.n):
            if settled(self.evidence + column):
                return
            self.see(column, i, values[i])

    cdef void see_compact(self) noexcept nogil:
        """Zeros that are not listed tell nothing more once two units have had some."""
        cdef Split tile = self.cursor.split(False)
        cdef double[TILE] values
        cdef int i, j, e
        for j in range(1, tile.narrow):
            self.see_dense(tile.column[j], tile.z + j * LD)
        for i in range(tile.n):
            for e in range(tile.entries.start[i], tile.entries.start[i + 1]):
                self.see(tile.entries.column[e], i, tile.entries.value[e])
        for j in range(1, self.columns):
            if self.cursor.entries.place[j] >= 0 or self.evidence[j].zero_unit == SEVERAL:
                continue
            for i in range(tile.n):
                values[i] = 0
                for e in range(tile.entries.start[i], tile.entries.start[i + 1]):
                    values[i] += tile.entries.value[e] * (tile.entries.column[e] == j)
                self.see(j, i, values[i])
                if self.evidence[j].zero_unit == SEVERAL:
                    break

    cdef bint scan(self, Py_ssize_t problem, Py_ssize_t step) noexcept nogil:
        """Read one row in every ``step``. Returns whether all the columns are settled."""
        cdef int j
        cdef bint done = False
        self.cursor.start(problem, 0, self.cursor.length(problem))
        self.cursor.step = step
        while not done and self.cursor.next():
            self.read_units()
            if self.compact:
                self.see_compact()
            else:
                for j in range(1, self.columns):
                    self.see_dense(j, self.cursor.tile.z + j * LD)
            done = True
            for j in range(1, self.columns):
                done &= settled(self.evidence + j)
        return done


def lone_columns(Rows rows, basis, active, used, bint grouped):
    """Per problem, each tile column's value outside a single unit if it has just one there and
    others inside. The rest, and those not ``used``, are NaN.

    Rows that are far apart settle most columns at once, so they are read first.
    """
    cdef Witness witness = Witness(rows, basis, grouped)
    cdef const uint8_t* wanted = flags(active)
    cdef const uint8_t* in_use = flags(used)
    cdef const Evidence* e
    cdef Py_ssize_t b, step
    cdef int k = witness.columns, j
    result = np.full((rows.problems, k), np.nan)
    cdef double* out = doubles(result)
    with nogil:
        for b in range(rows.problems):
            if not wanted[b]:
                continue
            witness.start(in_use + b * k)
            step = witness.cursor.length(b) // TILE | 1
            while not witness.scan(b, step) and step > 1:
                step = step // 16 | 1
            for j in range(1, k):
                e = witness.evidence + j
                if e.other_unit != NOWHERE and not settled(e):
                    out[b * k + j] = e.other_value if e.differs_widely else e.value
    return result


def level_conflicts(Rows rows, basis, const int32_t[::1] levels, Py_ssize_t size,
                    const int32_t[::1] units, live, columns, const int32_t[::1] skipped):
    """For each of some columns of one problem's tiles, the units of two rows that share a level
    and differ in value, or NOWHERE twice if none do. Rows of its ``skipped`` unit do not count.

    The pass ends when every column has such a pair, which is usually within a few tiles.
    """
    cdef Cursor cursor = Cursor(rows, basis, False)
    cdef Tile* t = &cursor.tile
    cdef const uint8_t* counts = flags(live)
    cdef const int32_t[::1] places = columns
    cdef Py_ssize_t count = len(columns), left = count, c, i, row, level
    result = np.full((count, 2), NOWHERE, np.int32)
    cdef int32_t[:, ::1] pairs = result
    cdef uint8_t[:, ::1] seen = np.zeros((count, size), np.uint8)
    cdef int32_t[:, ::1] first_unit = np.empty((count, size), np.int32)
    cdef double[:, ::1] first_value = np.empty((count, size))
    cdef double value
    with nogil:
        cursor.start(0, 0, cursor.length(0))
        while left and cursor.next():
            for c in range(count):
                if pairs[c, 0] != NOWHERE:
                    continue
                for i in range(t.n):
                    row = cursor.position - t.n + i
                    if not counts[row] or units[row] == skipped[c]:
                        continue
                    level, value = levels[row], t.z[places[c] * LD + i]
                    if not seen[c, level]:
                        seen[c, level] = True
                        first_unit[c, level], first_value[c, level] = units[row], value
                    elif value != first_value[c, level]:
                        pairs[c, 0], pairs[c, 1] = first_unit[c, level], units[row]
                        left -= 1
                        break
    return result
