"""Choose each column's shift and power-of-two scale from a spread-out sample of the rows.

A column that compact tiles hold as entries gets no shift, which would fill it.
"""
from libc.math cimport fabs, frexp, isfinite, ldexp, rint

from .cursor cimport Cursor, Split, Tile
from ..families.family cimport Family
from .isa cimport LD, TILE
from .memory cimport clear, doubles, scratch, zeros
from .records cimport Tally
from .rows cimport WEIGHTS, Rows

from .scaling import Basis

# How many rows a sample has, where there are few and many to take it from.
cdef enum:
    SMALL_SAMPLE = 8
    LARGE_SAMPLE = 64
    MANY_ROWS = 4096


cdef inline double reciprocal_power(double size) noexcept nogil:
    """The power of two that brings a size into [1/2, 1)."""
    cdef int exponent = 0
    frexp(size, &exponent)
    return ldexp(1, -min(max(exponent, -1000), 1000)) if isfinite(size) else ldexp(1, -1000)


cdef void note_entries(double* largest, Split rows) noexcept nogil:
    cdef int e, column
    for e in range(rows.entries.start[rows.n]):
        column = rows.entries.column[e]
        largest[column] = max(largest[column], fabs(rows.entries.value[e]))


cdef bint survey(Cursor cursor, Family family, double* scale, double* shift,
                 double* work) noexcept nogil:
    """Fill in one problem's basis from the cursor's rows. False if none of them takes part."""
    cdef Tile* t = &cursor.tile
    cdef int m = t.width, i, j, column
    cdef bint compact = cursor.entries is not None
    cdef double* anchor = work
    cdef double* total = work + m
    cdef double* spread = work + 2 * m
    cdef double* largest = work + 3 * m
    cdef double[TILE] working
    cdef Tally unused
    cdef double mass = 0, count = 0, unit = 0, moment, widest, gap, mean
    cdef const double* x
    clear(work, 3 * m + cursor.rows.width)
    while cursor.next():
        cursor.respond(family.prepare(t, working, &unused))
        if compact:
            note_entries(largest, cursor.split(False))
        for i in range(t.n):
            if t.weight[i] == 0:
                continue
            if count == 0:
                unit = 1 / t.weight[i]
                for j in range(1, m):
                    anchor[j] = t.z[j * LD + i]
            mass += t.weight[i] * unit
            count += t.count[i]
        # Deviations from one row, so that a constant column's mean is exact.
        for j in range(1, m):
            x, moment, widest = t.z + j * LD, 0, spread[j]
            for i in range(t.n):
                if t.weight[i] != 0:
                    gap = x[i] - anchor[j]
                    moment += gap * (t.weight[i] * unit)
                    widest = max(widest, fabs(gap))
            total[j] += moment
            spread[j] = widest
    if count == 0:
        return False
    if t.field[<int>WEIGHTS]:
        scale[0] = reciprocal_power((mass / count / unit) ** 0.5) ** 2
    if compact:
        for column in range(1, cursor.rows.width):
            scale[column] = reciprocal_power(largest[column])
    for j in range(1, m):
        column = cursor.entries.column[j] if compact else j
        scale[column] = reciprocal_power(spread[j] if spread[j] > 0 else fabs(anchor[j]))
        mean = (anchor[j] + total[j] / mass) * scale[column]
        # A shift of few bits keeps whole numbers exact, and is zero for a centred column.
        if spread[j] > 0:
            mean = rint(16 * mean) / 16
        shift[column] = mean if isfinite(mean) else 0
    return True


def choose_basis(Rows rows, Family family, bint thorough):
    """A basis for each problem. ``thorough`` reads every row."""
    cdef int m = rows.width, j
    cdef Py_ssize_t b, length, sample
    cdef list owner = []
    basis = Basis(zeros((rows.problems, m)), zeros((rows.problems, m)))
    cdef double* scale = doubles(basis.scale)
    cdef double* shift = doubles(basis.shift)
    cdef double* work = scratch(owner, 4 * m)
    cdef Cursor cursor = Cursor(rows, basis, rows.compact)
    cursor.tile.sums = scratch(owner, family.sums)
    with nogil:
        for b in range(rows.problems):
            for j in range(m):
                scale[j] = 1
            length = cursor.length(b)
            cursor.start(b, 0, length)
            if not thorough:
                sample = LARGE_SAMPLE if length > MANY_ROWS else SMALL_SAMPLE
                cursor.step = max(length // sample, 1)
            if not survey(cursor, family, scale, shift, work) and cursor.step > 1:
                cursor.start(b, 0, length)
                survey(cursor, family, scale, shift, work)
            scale, shift = scale + m, shift + m
    return basis
