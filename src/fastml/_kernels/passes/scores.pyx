"""A cursor that also gives each row's index and likelihood terms at one parameter value."""
from ..tiles.isa cimport LD, TILE, simd
from ..tiles.memory cimport clear, copy, doubles, flags, scratch, zeros
from ..tiles.rows cimport OFFSET, RESPONSE, Rows
from ..linalg.triangle cimport change_basis, symmetrize

# Rows per call of a Python function: enough to hide the call, few enough to stay in cache.
cdef enum:
    STAGE = 32 * TILE


cdef class Scores:
    """The index is Z W theta, for the family, basis, whitener and theta in ``point``."""

    def __cinit__(self, Rows rows, point, bint scouting=False):
        cdef int m = rows.width
        self.cursor, self.family = Cursor(rows, point.basis), point.family
        self.cursor.owner.append(point)
        self.tile, self.linear = &self.cursor.tile, type(point.family) is Family
        self.width = m - 1 + self.family.has_extra
        self.whiteners, self.delicate = doubles(point.whitener), flags(point.delicate)
        self.thetas, self.active = doubles(point.theta), flags(point.active)
        self.index = scratch(self.cursor.owner, sizeof(Terms) // 8 + LD + m * m + m)
        self.terms = <Terms*>(self.index + LD)
        self.work = <double*>(self.terms + 1)
        self.coef = self.work + m * m
        if not self.linear:
            clear(<double*>self.terms, sizeof(Terms) // 8)
        if self.family.function is not None and not scouting:
            self.scout, self.scouted = Scores(rows, point, True), -1
            self.staging = zeros((5, <int>STAGE))
            self.staged = doubles(self.staging)

    cdef bint start(self, Py_ssize_t problem, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        """False if the problem is to be skipped."""
        cdef int m = self.tile.width, i, j
        cdef double total
        if not self.active[problem]:
            return False
        self.cursor.start(problem, low, high)
        self.low, self.high = low, high
        self.whitener, self.theta = self.whiteners + problem * m * m, self.thetas + problem * m
        self.whitened = self.always_whiten or self.delicate[problem]
        if not self.whitened:
            for i in range(m - 1):
                total = 0
                for j in range(i, m - 1):
                    total += self.whitener[i * m + j] * self.theta[j]
                self.coef[i] = total
        return True

    cdef bint locate(self) noexcept nogil:
        """Move to the next tile and compute its index."""
        cdef Tile* t = self.tile
        cdef const double* offset = t.field[<int>OFFSET]
        cdef int k = t.width - 1, i
        if not self.cursor.next():
            return False
        if self.linear:
            self.cursor.respond(t.field[<int>RESPONSE])
        if self.whitened:
            simd.whiten(t.z, k, t.span, self.whitener, t.width)
        simd.combine(self.index, t.z, k, t.span, self.theta if self.whitened else self.coef)
        for i in range(t.span if offset and not self.linear else 0):
            self.index[i] += offset[i] * t.scale
        return True

    cdef int next(self) except -1 nogil:
        """Move to the next tile and compute its terms. False at the end."""
        cdef int c
        if not self.locate():
            return False
        if not self.staged:
            self.family.evaluate(self.tile, self.index, self.theta[self.tile.width - 1], self.terms)
            return True
        if self.taken == self.filled:
            with gil:
                self.call_ahead()
        for c in range(3):
            copy(<double*>self.terms + c * LD, self.staged + (2 + c) * STAGE + self.taken,
                 self.tile.span)
        self.taken += self.tile.span
        return True

    cdef int call_ahead(self) except -1:
        """Have a second cursor run over the coming tiles, and call the function on them all."""
        cdef Tile* t = self.scout.tile
        self.taken = self.filled = 0
        with nogil:
            while self.filled + TILE <= STAGE and self.scouted < self.cursor.rows.problems:
                if self.scout.locate():
                    copy(self.staged + self.filled, t.field[<int>RESPONSE], t.span)
                    copy(self.staged + STAGE + self.filled, self.scout.index, t.span)
                    self.filled += t.span
                    continue
                self.scouted += 1
                if self.scouted < self.cursor.rows.problems:
                    self.scout.start(self.scouted, self.low, self.high)
        self.family.function(self.staging[:, :self.filled])
        return 0

    cdef void form(self, const double* weight) noexcept nogil:
        """Replace the tile's rows by their scores times ``weight``."""
        cdef Tile* t = self.tile
        cdef int k = t.width - 1
        cdef double[TILE] factor
        simd.scale_rows(factor, self.terms.slope, 1, t.span, weight)
        simd.scale_rows(t.z, t.z, k, t.span, factor)
        if self.family.has_extra:
            simd.scale_rows(t.z + k * LD, self.terms.extra_slope, 1, t.span, weight)
        else:
            clear(t.z + k * LD, t.span)

    cdef void finish(self, double* out, const double* lower) noexcept nogil:
        """A sum of products of tile columns, as a full matrix in the working basis."""
        cdef int m = self.tile.width, j
        symmetrize(out, lower, m)
        for j in range(m if self.width < m else 0):
            out[j * m + m - 1] = out[(m - 1) * m + j] = 0
        if not self.whitened:
            change_basis(out, self.whitener, self.work, m)
