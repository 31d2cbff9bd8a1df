"""How the rows lie along a direction d of the first index, for deciding whether a maximum exists.

A row with sign s = +1 or -1 has the margin s u'd; one with sign 0 has -|u'd|. The likelihood
rises for ever along d if no margin is negative and some margin is positive.
"""
cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport uint8_t

from ..families.family cimport FREE
from ..tiles.cursor cimport Tile
from ..tiles.isa cimport LD, TILE, padded, simd
from ..tiles.memory cimport clear, copy, doubles, flags, scratch, zeros
from ..tiles.rows cimport OFFSET, Rows
from .scores cimport Scores


cdef bint next_margins(Scores s, double* sign, double* margin) noexcept nogil:
    """Move to the next tile. A row that takes no part has the sign and the margin 0."""
    cdef Tile* t = s.tile
    cdef int i
    if not s.locate():
        return False
    if t.field[<int>OFFSET]:
        s.combine(s.index, s.layout)
    s.family.signs(t, sign)
    for i in range(t.span):
        margin[i] = sign[i] * s.index[i] if sign[i] else -fabs(s.index[i])
        if t.weight[i] == 0 or sign[i] == FREE:
            sign[i] = margin[i] = 0
    return True


def extreme_margins(Rows rows, Py_ssize_t low, Py_ssize_t high, point):
    """Per problem, the largest margin and the largest violation."""
    cdef Scores s = Scores(rows, point, True)
    cdef double[TILE] sign, margin
    cdef Py_ssize_t b
    cdef int i
    result = zeros((rows.problems,)), zeros((rows.problems,))
    cdef double* gain = doubles(result[0])
    cdef double* violation = doubles(result[1])
    with nogil:
        for b in range(rows.problems):
            if s.start(b, low, high):
                while next_margins(s, sign, margin):
                    for i in range(s.tile.n):
                        gain[b] = max(gain[b], margin[i])
                        violation[b] = max(violation[b], -margin[i])
    return result


def violators(Rows rows, Py_ssize_t low, Py_ssize_t high, point, int keep):
    """For one problem: the sum of w s u, and up to ``keep`` rows with their violations, each
    signed so that the direction should not make it negative."""
    cdef Scores s = Scores(rows, point, True)
    cdef Tile* t = s.tile
    cdef int k = s.layout.last, i, j, slot
    cdef double[TILE] sign, margin
    result = zeros((k,)), zeros((keep, k)), zeros((keep,))
    cdef double* total = doubles(result[0])
    cdef double* worst = doubles(result[1])
    cdef double* violation = doubles(result[2])
    cdef double* sums = scratch(s.cursor.owner, padded(k))
    s.always_whiten = True
    with nogil:
        s.start(0, low, high)
        clear(sums, padded(k))
        while next_margins(s, sign, margin):
            for i in range(t.n):
                slot = (s.cursor.position + i) % keep
                if -margin[i] > violation[slot]:
                    violation[slot] = -margin[i]
                    for j in range(k):
                        worst[slot * k + j] = t.z[j * LD + i] * (-1 if s.index[i] > 0 else 1)
            simd.scale_rows(sign, sign, 1, t.span, t.weight)
            simd.dots(sums, t.z, k, t.span, sign)
        copy(total, sums, k)
    return result


# Moves to the next tile, if there is one, and marks its rows by comparison with a limit.
ctypedef bint (*Marker)(Scores s, double limit, uint8_t* out) noexcept nogil


cdef bint mark_beyond(Scores s, double least, uint8_t* out) noexcept nogil:
    cdef double[TILE] sign, margin
    cdef int i
    if not next_margins(s, sign, margin):
        return False
    for i in range(s.tile.n):
        out[i] = margin[i] > least
    return True


cdef bint mark_certain(Scores s, double doubt, uint8_t* out) noexcept nogil:
    cdef Tile* t = s.tile
    cdef double[TILE] sign
    cdef int i
    if not s.next():
        return False
    s.family.signs(t, sign)
    for i in range(t.n):
        out[i] = (t.weight[i] != 0 and fabs(s.terms[i]) < doubt
                  and (fabs(sign[i]) == 1 or s.family.indices > 1))
    return True


cdef marked_rows(Rows rows, Py_ssize_t low, Py_ssize_t high, point, Marker mark, limits):
    """Per problem, the marks of the rows from low to high under that problem's limit."""
    cdef Scores s = Scores(rows, point, True)
    cdef const double* limit = doubles(limits)
    cdef Py_ssize_t b
    result = zeros((rows.problems, high - low), cnp.NPY_BOOL)
    cdef uint8_t* marks = flags(result)
    cdef uint8_t* out
    with nogil:
        for b in range(rows.problems):
            out = marks + b * (high - low)
            if s.start(b, low, high):
                while mark(s, limit[b], out):
                    out += s.tile.n
    return result


def rows_beyond(Rows rows, Py_ssize_t low, Py_ssize_t high, point, least):
    """Per problem, which of the rows from low to high have a margin above its ``least``."""
    return marked_rows(rows, low, high, point, mark_beyond, least)


def certain_rows(Rows rows, Py_ssize_t low, Py_ssize_t high, point, double doubt):
    """Per problem, which of those rows have a probability within ``doubt`` of 1.

    With one index they must have a sign. With more, another index may be what makes them certain.
    """
    return marked_rows(rows, low, high, point, mark_certain, zeros((rows.problems,)) + doubt)
