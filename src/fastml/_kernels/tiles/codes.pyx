"""Ids to dense codes, and rows sorted by code, in linear time."""
import numpy as np

cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy

from .memory cimport data_of, ints, longs, prefetch, zeros

cdef uint64_t MIXER = 0x9E3779B97F4A7C15ULL  # 2^64 over the golden ratio: Knuth's hashing


cdef inline uint64_t find(const int64_t* keys, const int32_t* table, int bits,
                          int64_t key) noexcept nogil:
    """The slot of an open-addressing table that holds the key's code + 1, or an empty one."""
    cdef uint64_t word = <uint64_t>key
    cdef uint64_t slot = ((word ^ word >> 32) * MIXER) >> (64 - bits)
    while table[slot] and keys[table[slot] - 1] != key:
        slot = (slot + 1) & ((1ULL << bits) - 1)
    return slot


cdef object by_hashing(const int64_t* values, Py_ssize_t n, int32_t* out):
    """Fills ``out`` and returns the distinct values. The table grows whenever it is half full."""
    cdef int bits = 12
    cdef int32_t count = 0, known
    cdef Py_ssize_t i = 0
    cdef uint64_t slot
    cdef int32_t* table
    cdef int64_t* keys
    uniques = np.empty(0, np.int64)
    while True:
        slots, uniques = zeros((1 << bits,), cnp.NPY_INT32), np.resize(uniques, 1 << bits - 1)
        table, keys = ints(slots), longs(uniques)
        with nogil:
            for known in range(count):
                table[find(keys, table, bits, keys[known])] = known + 1
            while i < n and count < 1LL << bits - 1:
                slot = find(keys, table, bits, values[i])
                if not table[slot]:
                    keys[count] = values[i]
                    count += 1
                    table[slot] = count
                out[i] = table[slot] - 1
                i += 1
        if i == n:
            return uniques[:count].copy()
        bits += 2


def encode(ids):
    """Codes for int64 ids, and the id of each code. Ids in a short range keep their order."""
    cdef Py_ssize_t n = ids.size, i
    cdef const int64_t* values = longs(ids)
    cdef int64_t low = INT64_MAX, high = INT64_MIN
    cdef int32_t count = 0
    codes = np.empty(ids.shape, np.int32)
    cdef int32_t* out = ints(codes)
    if n:
        low, high = ids.min(), ids.max()
    if not n or <uint64_t>high - <uint64_t>low > <uint64_t>n:
        return codes, by_hashing(values, n, out)
    slots = zeros((high - low + 1,), cnp.NPY_INT32)
    cdef int32_t* table = ints(slots)
    with nogil:
        for i in range(n):
            out[i] = values[i] - low
            table[out[i]] = 1
    uniques = np.flatnonzero(slots) + low
    if len(uniques) < len(slots):
        with nogil:
            for i in range(high - low + 1):
                count += table[i]
                table[i] = count - 1
            for i in range(n):
                out[i] = table[out[i]]
    return codes, uniques


def encode_pairs(first, second, int first_size, int second_size):
    """Codes for the pairs of two codes, and each one's first * second_size + second, in order.

    A pair is missing if either code is. The table has a slot for every possible pair.
    """
    cdef Py_ssize_t n = first.size, i
    cdef const int32_t* a = ints(first)
    cdef const int32_t* b = ints(second)
    cdef int32_t count = 0, size = first_size * second_size
    codes, slots = np.empty(first.shape, np.int32), zeros((size + 1,), cnp.NPY_INT32)
    cdef int32_t* out = ints(codes)
    cdef int32_t* table = ints(slots) + 1  # so that -1 has a slot too
    with nogil:
        for i in range(n):
            out[i] = a[i] * second_size + b[i] if (a[i] | b[i]) >= 0 else -1
            table[out[i]] = 1
    pairs = np.flatnonzero(slots[1:])
    if len(pairs) < size:
        with nogil:
            for i in range(size):
                count += table[i]
                table[i] = count - 1
            (table - 1)[0] = -1
            for i in range(n):
                out[i] = table[out[i]]
    return codes, pairs


def encode_objects(cnp.ndarray values):
    """Codes for a flat array of hashable objects, and the value of each code."""
    cdef dict numbers = {}
    cdef Py_ssize_t i, n = values.shape[0]
    codes = np.empty(n, np.int32)
    cdef int32_t* out = ints(codes)
    # Rows often share one object, whose address then finds its code without the dictionary.
    cdef int bits = 16 if n > 1 << 16 else 6
    memo = zeros((1 << bits, 2), cnp.NPY_INT64)
    cdef int64_t* recent = longs(memo)
    cdef int64_t* entry
    cdef PyObject** item = <PyObject**>data_of(values, cnp.NPY_OBJECT)
    for i in range(n):
        entry = recent + 2 * (<uint64_t><uintptr_t>item[i] * MIXER >> (64 - bits))
        if entry[0] != <int64_t><uintptr_t>item[i]:
            number = numbers.get(<object>item[i])
            if number is None:
                number = numbers.setdefault(<object>item[i], len(numbers))
            entry[0], entry[1] = <uintptr_t>item[i], number
        out[i] = entry[1]
    return codes, np.fromiter(numbers, object, len(numbers))


def hash_rows(const unsigned char[:, ::1] text):
    """A 64-bit hash of each row of bytes."""
    cdef Py_ssize_t n = text.shape[0], size = text.shape[1], i, j
    cdef uint64_t total, word
    hashes = np.empty(n, np.int64)
    cdef int64_t* out = longs(hashes)
    with nogil:
        for i in range(n):
            total = 0
            for j in range(size // 4):
                word = 0
                memcpy(&word, &text[i, 4 * j], 4)
                total = (total ^ total >> 32 ^ word) * MIXER
            for j in range(size - size % 4, size):
                total = (total ^ total >> 32 ^ text[i, j]) * MIXER
            out[i] = <int64_t>total
    return hashes


def representatives(const unsigned char[:, ::1] text, codes, Py_ssize_t count):
    """The first row with each code, or None if two rows of one code differ."""
    cdef const int32_t* code = ints(codes)
    cdef Py_ssize_t i
    cdef int differs = 0
    rows = np.full(count, -1, np.int64)
    cdef int64_t* first = longs(rows)
    with nogil:
        for i in range(text.shape[0]):
            if first[code[i]] < 0:
                first[code[i]] = i
            differs |= memcmp(&text[i, 0], &text[first[code[i]], 0], text.shape[1])
    return None if differs else rows


def sort_by(codes, Py_ssize_t groups):
    """A stable order of the rows by code, and where each starts. Negative codes are left out."""
    cdef const int32_t* code = ints(codes)
    cdef Py_ssize_t n = len(codes), i, row
    starts = zeros((groups + 2,), cnp.NPY_INT64)
    cdef int64_t* start = longs(starts)
    with nogil:
        for row in range(n):
            if code[row] >= 0:
                start[code[row] + 2] += 1
        for i in range(groups):
            start[i + 2] += start[i + 1]
    order = np.empty(start[groups + 1], np.int64)
    cdef int64_t* out = longs(order)
    with nogil:
        for row in range(n):
            prefetch(out + start[code[min(row + 16, n - 1)] + 1])
            if code[row] >= 0:
                out[start[code[row] + 1]] = row
                start[code[row] + 1] += 1
    return order, starts[:groups + 1]
