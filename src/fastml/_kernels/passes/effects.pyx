"""The passes behind absorbed effects: sums by level, and the operator that couples the factors.

Tables have one padded row per level and one column per tile column.
"""
import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..tiles.cursor cimport Cursor, Tile
from ..tiles.isa cimport fm_panel, padded, simd
from ..tiles.memory cimport copy, doubles, flags, ints, longs, prefetch, zeros
from ..tiles.rows cimport RESPONSE, Rows


def level_sums(Rows rows, Py_ssize_t low, Py_ssize_t high, basis, weights):
    """D'WZ for all factors' dummies D. Fills in each row's weight."""
    cdef int m = rows.width, ld = padded(m), f, first, levels = 0
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    for f in range(rows.factor_count):
        levels += rows.factors[f].levels
    table = zeros((levels, ld))
    cdef double* sums = doubles(table)
    cdef double* weight = doubles(weights)
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            cursor.respond(t.field[<int>RESPONSE])
            copy(weight + t.window.first, t.weight, t.n)
            if t.uneven:
                simd.scale_rows(t.z, t.z, m, t.span, t.weight)
            first = 0
            for f in range(rows.factor_count):
                simd.scatter(sums, ld, cursor.read_codes(rows.factors + f, first), t.z, m, t.span)
                first += rows.factors[f].levels
    return table


def movers(main, others, weights, Py_ssize_t levels):
    """The rows that couple the factors, grouped by their level of the main one.

    ``others`` has a row of codes per other factor. A level whose rows all agree in those is left
    out, and equal neighbours are merged. Returns the starts, the other codes and the weights of
    what is left, and for every level the other codes of one of its rows.
    """
    cdef Py_ssize_t n = len(main), i, at, level, count = 0, total = 0
    cdef int factors = len(others), f
    cdef const int32_t* code = ints(main)
    cdef const int32_t* other = ints(others)
    cdef const double* weight = doubles(weights)
    homes = np.full((levels, factors), -1, np.int32)
    moving, counts = zeros((levels,), cnp.NPY_BOOL), zeros((levels,), cnp.NPY_INT64)
    cdef int32_t* home = ints(homes)
    cdef uint8_t* moves = flags(moving)
    cdef int64_t* position = longs(counts)
    with nogil:
        for i in range(n):
            if weight[i] == 0:
                continue
            level = code[i]
            for f in range(factors):
                if position[level]:
                    moves[level] |= home[level * factors + f] != other[f * n + i]
                else:
                    home[level * factors + f] = other[f * n + i]
            position[level] += 1
    starts = np.concatenate([[0], np.cumsum(counts[moving])]).astype(np.int64)
    counts[moving] = starts[:len(starts) - 1]
    total = starts[len(starts) - 1]
    codes, masses = np.empty((total, factors), np.int32), np.empty(total)
    cdef int32_t* out = ints(codes)
    cdef double* mass = doubles(masses)
    cdef int64_t* start = longs(starts)
    cdef Py_ssize_t groups = len(starts) - 1, first
    cdef bint same
    with nogil:
        for i in range(n):
            if weight[i] == 0 or not moves[code[i]]:
                continue
            at = position[max(code[min(i + 16, n - 1)], 0)]  # a missing code is negative
            prefetch(mass + at)
            prefetch(out + at * factors)
            at = position[code[i]]
            position[code[i]] += 1
            mass[at] = weight[i]
            for f in range(factors):
                out[at * factors + f] = other[f * n + i]
        for level in range(groups):
            first, start[level] = start[level], count
            for i in range(first, start[level + 1]):
                same = i > first
                for f in range(factors if same else 0):
                    same &= out[i * factors + f] == out[(count - 1) * factors + f]
                if same:
                    mass[count - 1] += mass[i]
                    continue
                mass[count] = mass[i]
                for f in range(factors):
                    out[count * factors + f] = out[i * factors + f]
                count += 1
        start[groups] = count
    return starts, codes[:count], masses[:count], np.flatnonzero(moving), homes


def couple(starts, codes, weights, x, sums, Py_ssize_t first, Py_ssize_t last):
    """S x over some levels of the main factor, where S = D'W (I - P) D for the other factors'
    dummies D and the projection P on the main one's.

    With a row of ``sums`` per level, the result includes the main effects that match them, and
    those replace the sums.
    """
    result = zeros(x.shape)
    cdef fm_panel panel = fm_panel(longs(starts), ints(codes), doubles(weights), codes.shape[1],
                                   NULL)
    if sums is not None:
        panel.sums = doubles(sums)
    cdef double* out = doubles(result)
    cdef const double* given = doubles(x)
    cdef int ld = x.shape[1]
    with nogil:
        simd.within(out, given, ld, panel, first, last)
    return result


cdef inline int32_t root_of(int32_t* parent, int32_t node) noexcept nogil:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def components(starts, codes, Py_ssize_t levels, int factor):
    """For each level of the other factors, the least level of ``factor`` that movers link it to."""
    roots = np.arange(levels, dtype=np.int32)
    cdef int32_t* parent = ints(roots)
    cdef const int64_t* start = longs(starts)
    cdef const int32_t* code = ints(codes)
    cdef int factors = codes.shape[1]
    cdef Py_ssize_t groups = len(starts) - 1, level, i
    cdef int32_t a, b
    with nogil:
        for level in range(groups):
            a = root_of(parent, code[start[level] * factors + factor])
            for i in range(start[level] + 1, start[level + 1]):
                b = root_of(parent, code[i * factors + factor])
                parent[max(a, b)] = a = min(a, b)
        for i in range(levels):
            parent[i] = root_of(parent, i)
    return roots
