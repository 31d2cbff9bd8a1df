"""How the rows lie along a direction d, for deciding whether a maximum exists.

A row with sign s = +1 or -1 has the margin s u'd; one with sign 0 has -|u'd|. The likelihood
rises for ever along d if no margin is negative and some margin is positive.
"""
from libc.math cimport fabs

from ..tiles.cursor cimport Tile
from ..families.family cimport FREE
from ..tiles.isa cimport LD, TILE, padded, simd
from ..tiles.memory cimport clear, copy, doubles, scratch, zeros
from ..tiles.rows cimport OFFSET, Rows
from .scores cimport Scores


def margins(Rows rows, Py_ssize_t low, Py_ssize_t high, point, int keep):
    """Per problem: the largest margin and the largest violation; the sum of w s u; and up to
    ``keep`` violating rows as s u, with the violation in the last slot."""
    cdef int m = rows.width, k = m - 1, ld = padded(m), i, j, slot
    cdef Scores s = Scores(rows, point)
    cdef Tile* t = s.tile
    cdef Py_ssize_t b
    cdef double[TILE] sign, pull
    cdef double margin
    extremes, totals = zeros((rows.problems, 2)), zeros((rows.problems, m))
    violators = zeros((rows.problems, keep, m))
    cdef double* extreme = doubles(extremes)
    cdef double* total = doubles(totals)
    cdef double* worst = doubles(violators)
    cdef double* sums = scratch(s.cursor.owner, ld)
    cdef double* row
    s.always_whiten = True
    with nogil:
        for b in range(rows.problems):
            if not s.start(b, low, high):
                continue
            clear(sums, ld)
            while s.locate():
                if t.field[<int>OFFSET]:
                    simd.combine(s.index, t.z, k, t.span, s.theta)
                s.family.signs(t, sign)
                clear(pull, t.span)
                for i in range(t.n):
                    if t.weight[i] == 0 or sign[i] == FREE:
                        continue
                    pull[i] = sign[i] * t.weight[i]
                    margin = sign[i] * s.index[i] if sign[i] else -fabs(s.index[i])
                    extreme[2 * b] = max(extreme[2 * b], margin)
                    extreme[2 * b + 1] = max(extreme[2 * b + 1], -margin)
                    if not keep:
                        continue
                    slot = (s.cursor.position + i) % keep
                    row = worst + (b * keep + slot) * m
                    if -margin > row[k]:
                        row[k] = -margin
                        for j in range(k):
                            row[j] = t.z[j * LD + i] * (-1 if s.index[i] > 0 else 1)
                simd.dots(sums, t.z, k, t.span, pull)
            copy(total + b * m, sums, k)
    return extremes, totals, violators
