"""The graph in which rows link the levels of absorbed factors. Only ``live`` rows count."""
import numpy as np

cimport numpy as cnp
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from ..tiles.memory cimport data_of, flags, ints, longs, prefetch, zeros

cdef enum:
    AHEAD = 16  # rows between a prefetch and its use: about one cache miss's worth


def count_rows(codes, Py_ssize_t levels, live):
    """The rows in each level."""
    result = zeros((levels,), cnp.NPY_INT32)
    cdef int32_t* count = ints(result)
    cdef const int32_t* code = ints(codes)
    cdef const uint8_t* alive = flags(live)
    cdef Py_ssize_t n = len(codes), i
    with nogil:
        for i in range(n):
            if alive[i]:
                count[code[i]] += 1
    return result


def without_singletons(codes, Py_ssize_t levels, live, repeated):
    """The live rows once those alone in a level are dropped, until none is left.

    ``codes`` has a row per factor, with the factors' levels numbered one after another. A row
    marked ``repeated`` stands for several. Each level keeps the exclusive or of its rows' numbers,
    which is the number of its last row when one is left: so a long chain takes linear time too.
    """
    result, stack = live.copy(), np.empty(levels, np.int32)
    counts, mixtures = zeros((levels,), cnp.NPY_INT32), zeros((levels,), cnp.NPY_INT64)
    cdef Py_ssize_t factors = len(codes), n = len(live), waiting = 0, i, f
    cdef const int32_t* code = ints(codes)
    cdef const uint8_t* several = flags(repeated)
    cdef uint8_t* alive = flags(result)
    cdef int32_t* count = ints(counts)
    cdef int32_t* lonely = ints(stack)
    cdef int64_t* mixture = longs(mixtures)
    cdef int32_t level
    with nogil:
        for f in range(factors):
            for i in range(n):
                if alive[i]:
                    count[code[f * n + i]] += 1
                    mixture[code[f * n + i]] ^= i
        for level in range(levels):
            if count[level] == 1:
                lonely[waiting] = level
                waiting += 1
        while waiting:
            waiting -= 1
            i = mixture[lonely[waiting]]
            if count[lonely[waiting]] != 1 or several[i]:
                continue
            alive[i] = False
            for f in range(factors):
                level = code[f * n + i]
                count[level] -= 1
                mixture[level] ^= i
                if count[level] == 1:
                    lonely[waiting] = level
                    waiting += 1
    return result


def without_one_sided(codes, Py_ssize_t levels, live, signs):
    """The live rows less those of levels whose signs are all +1 or all -1, or None if there are
    none. A sign of 2 goes with either."""
    cdef const int32_t* code = ints(codes)
    cdef const int8_t* sign = <int8_t*>data_of(signs, cnp.NPY_INT8)
    cdef const uint8_t* alive = flags(live)
    cdef Py_ssize_t n = len(codes), i
    # By sign + 1: bit 0 if the row bounds its level's effect above, and bit 1 if below.
    cdef uint8_t[4] bounds = [1, 3, 2, 0]
    seen = zeros((levels,), cnp.NPY_UINT8)
    cdef uint8_t* bounded = <uint8_t*>data_of(seen, cnp.NPY_UINT8)
    with nogil:
        for i in range(n):
            if alive[i]:
                bounded[code[i]] |= bounds[sign[i] + 1]
    if not ((seen == 1) | (seen == 2)).any():
        return None
    result = np.empty(n, bool)
    cdef uint8_t* kept = flags(result)
    with nogil:
        for i in range(n):
            kept[i] = alive[i] and bounded[code[i]] % 3 == 0
    return result


def parents(codes, Py_ssize_t levels, coarse, live):
    """For each level, the one value of ``coarse`` that its rows have (-1 if it has no rows), or
    None if some level has two."""
    result = np.full(levels, -1, np.int32)
    cdef int32_t* parent = ints(result)
    cdef const int32_t* code = ints(codes)
    cdef const int32_t* above = ints(coarse)
    cdef const uint8_t* alive = flags(live)
    cdef Py_ssize_t n = len(codes), i
    cdef bint nested = True
    with nogil:
        for i in range(n):
            if not alive[i] or parent[code[i]] == above[i]:
                continue
            if parent[code[i]] >= 0:
                nested = False
                break
            parent[code[i]] = above[i]
    return result if nested else None


def grouped_order(codes, starts, live):
    """The live rows by level, given where levels start. None if that is every row, in order."""
    cdef const int32_t* code = ints(codes)
    cdef const uint8_t* alive = flags(live)
    cdef Py_ssize_t n = len(codes), total = starts[len(starts) - 1], i = 1
    with nogil:
        while i < n and code[i - 1] <= code[i]:
            i += 1
    if total == n and i >= n:
        return None
    if i >= n:
        return np.flatnonzero(live).astype(np.int32)
    result, positions = np.empty(total, np.int32), starts.astype(np.int32)
    cdef int32_t* order = ints(result)
    cdef int32_t* position = ints(positions)
    with nogil:
        for i in range(n):
            prefetch(order + position[max(code[min(i + AHEAD, n - 1)], 0)])
            if alive[i]:
                order[position[code[i]]] = i
                position[code[i]] += 1
    return result


ctypedef fused Value:
    int32_t
    double


def take(const Value[::1] values, const int32_t[::1] order, Value[::1] out, Py_ssize_t low,
         Py_ssize_t high):
    """out[low:high] = values[order[low:high]], with no copy of the order in 64 bits."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(low, high):
            out[i] = values[order[i]]


def links(starts, codes, Py_ssize_t levels, Py_ssize_t used):
    """For a factor's codes in groups: which groups have several of its levels, and for each level
    the least one that such groups connect it with. ``used`` of the levels have rows."""
    roots, moving = np.arange(levels, dtype=np.int32), zeros((len(starts) - 1,), cnp.NPY_BOOL)
    cdef int32_t* parent = ints(roots)
    cdef uint8_t* moves = flags(moving)
    cdef const int64_t* start = longs(starts)
    cdef const int32_t* code = ints(codes)
    cdef Py_ssize_t groups = len(moving), components = used, group, i
    cdef int32_t a, b
    with nogil:
        for group in range(groups):
            i = start[group] + 1
            while i < start[group + 1] and code[i] == code[i - 1]:
                i += 1
            moves[group] = i < start[group + 1]
            if components == 1 or not moves[group]:
                continue
            a = root_of(parent, code[i - 1])
            while i < start[group + 1]:
                if parent[code[i]] != a:
                    b = root_of(parent, code[i])
                    components -= a != b
                    parent[max(a, b)] = min(a, b)
                    a = min(a, b)
                i += 1
        for i in range(levels):
            parent[i] = root_of(parent, i)
    return moving, roots


cdef inline int32_t root_of(int32_t* parent, int32_t node) noexcept nogil:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node
