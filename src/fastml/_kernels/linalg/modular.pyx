"""The exact null space of sparse equations whose coefficients are +1 and -1, modulo a prime.

The unknowns are settled one at a time. An equation with one unknown left defines it. When there is
no such equation, an unknown is declared free and gets a random value. An equation with no unknown
left either holds at those values, and then holds at any (but for a chance of 1 in PRIME), or ties
the free unknowns together: substituting back finds the latest of them, which it then defines.
That is Gaussian elimination in which only the few equations that add to the rank are eliminated.
"""
import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..tiles.memory cimport flags, ints, longs, zeros

cpdef enum:
    PRIME = 2147483647  # 2^31 - 1, so that a product fits in 64 bits

cdef enum:
    FREE = -1


cdef class Elimination:
    cdef const int32_t* equation
    cdef int width
    cdef list owner
    cdef Py_ssize_t settled, used, capacity, touched_count
    cdef double work
    # By unknown: its value, its coefficient in the equation being reduced, and its definition as
    # a run of the pool's pairs (unknown, coefficient), whose length is FREE if there is none.
    cdef int64_t* value
    cdef int64_t* coefficient
    cdef int64_t* run
    cdef int32_t* length
    cdef uint8_t* known
    cdef uint8_t* is_touched
    cdef int32_t* sequence  # the unknowns in the order settled
    cdef int32_t* touched
    cdef object pairs
    cdef int32_t* pool

    def __cinit__(self, equations, values, lengths):
        size = len(values)
        wide, narrow = zeros((2, size), cnp.NPY_INT64), zeros((2, size), cnp.NPY_INT32)
        marks = zeros((2, size), cnp.NPY_BOOL)
        self.owner = [equations, values, lengths, wide, narrow, marks]
        self.equation, self.width = ints(equations), equations.shape[1]
        self.value, self.length = longs(values), ints(lengths)
        self.coefficient, self.run = longs(wide[0]), longs(wide[1])
        self.sequence, self.touched = ints(narrow[0]), ints(narrow[1])
        self.known, self.is_touched = flags(marks[0]), flags(marks[1])
        self.pairs = np.empty((size * self.width, 2), np.int32)
        self.pool, self.capacity = ints(self.pairs), len(self.pairs)

    cdef inline void add(self, int32_t unknown, int64_t amount) noexcept nogil:
        self.coefficient[unknown] = (self.coefficient[unknown] + amount) % PRIME
        if not self.is_touched[unknown]:
            self.is_touched[unknown] = True
            self.touched[self.touched_count] = unknown
            self.touched_count += 1

    cdef void load(self, Py_ssize_t e) noexcept nogil:
        cdef int j
        for j in range(self.width):
            if self.equation[e * self.width + j] >= 0:
                self.add(self.equation[e * self.width + j], 1 if 2 * j < self.width else PRIME - 1)

    cdef bint holds(self, Py_ssize_t e) noexcept nogil:
        cdef const int32_t* entry = self.equation + e * self.width
        cdef int64_t total = 0
        cdef int j
        for j in range(self.width):
            if entry[j] >= 0:
                total += self.value[entry[j]] if 2 * j < self.width else -self.value[entry[j]]
        return total % PRIME == 0

    cdef int define(self, int32_t pivot) except -1 nogil:
        """Solve the equation being reduced for ``pivot``, and clear it."""
        cdef int64_t scale = PRIME - reciprocal(self.coefficient[pivot])
        cdef Py_ssize_t i
        cdef int32_t unknown
        if self.used + self.touched_count > self.capacity:
            with gil:
                self.pairs = np.concatenate([self.pairs, np.empty_like(self.pairs)])
                self.pool, self.capacity = ints(self.pairs), len(self.pairs)
        self.run[pivot] = self.used
        for i in range(self.touched_count):
            unknown = self.touched[i]
            if unknown != pivot and self.coefficient[unknown]:
                self.pool[2 * self.used] = unknown
                self.pool[2 * self.used + 1] = self.coefficient[unknown] * scale % PRIME
                self.used += 1
            self.coefficient[unknown], self.is_touched[unknown] = 0, False
        self.length[pivot], self.touched_count = self.used - self.run[pivot], 0
        return 0

    cdef void evaluate(self, int32_t unknown) noexcept nogil:
        cdef const int32_t* pair = self.pool + 2 * self.run[unknown]
        cdef int64_t total = 0
        cdef Py_ssize_t i
        if self.length[unknown] == FREE:
            return
        for i in range(self.length[unknown]):
            total += self.value[pair[2 * i]] * pair[2 * i + 1] % PRIME
        self.value[unknown] = total % PRIME
        self.work += self.length[unknown] + 1

    cdef int impose(self, Py_ssize_t e) except -1 nogil:
        """Make an equation with no unknown left hold, at the cost of one free unknown."""
        cdef Py_ssize_t position = self.settled, i
        cdef const int32_t* pair
        cdef int32_t unknown
        cdef int64_t amount
        self.load(e)
        while True:  # it ends at a free unknown, or the equation would hold
            position -= 1
            unknown = self.sequence[position]
            amount = self.coefficient[unknown]
            if amount == 0:
                continue
            if self.length[unknown] == FREE:
                break
            pair, self.coefficient[unknown] = self.pool + 2 * self.run[unknown], 0
            for i in range(self.length[unknown]):
                self.add(pair[2 * i], amount * pair[2 * i + 1])
        self.define(unknown)
        for i in range(position, self.settled):
            self.evaluate(self.sequence[i])
        return 0

    cdef int32_t busiest(self, Py_ssize_t e, const int64_t* start) noexcept nogil:
        """Of the equation's unknowns that are left, the one in most equations."""
        cdef int32_t best = -1, unknown
        cdef int j
        for j in range(self.width):
            unknown = self.equation[e * self.width + j]
            if unknown < 0 or self.known[unknown]:
                continue
            if best < 0 or start[unknown + 1] - start[unknown] > start[best + 1] - start[best]:
                best = unknown
        return best


cdef int64_t reciprocal(int64_t x) noexcept nogil:
    """x^(PRIME - 2), which is 1 / x by Fermat's little theorem."""
    cdef int64_t result = 1, power = PRIME - 2
    if x == 1 or x == PRIME - 1:
        return x
    while power:
        if power & 1:
            result = result * x % PRIME
        x, power = x * x % PRIME, power >> 1
    return result


def null_space(equations, entries, starts, random, double most_work):
    """Which unknowns are free, and the solution in which those have their ``random`` values.
    None if that takes more than ``most_work`` products.

    Each row of ``equations`` says that the unknowns in its first half add up to those in its
    second; -1 stands for none. ``entries`` are their flat positions by unknown, from ``starts``.
    """
    values, lengths = random.copy(), np.full(len(random), FREE, np.int32)
    remaining = zeros((len(equations),), cnp.NPY_INT32)
    cdef Py_ssize_t count = len(equations), untouched = 0, e, i
    # Equations that have come down to one unknown, and to two. Each enters a list once.
    lists = np.empty((2, count), np.int32)
    cdef int32_t* ready = ints(lists)
    cdef int32_t* nearly = ready + count
    cdef Py_ssize_t ready_first = 0, ready_last = 0, nearly_last = 0
    cdef int32_t* left = ints(remaining)
    cdef const int64_t* entry = longs(entries)
    cdef const int64_t* start = longs(starts)
    cdef Elimination state = Elimination(equations, values, lengths)
    cdef int32_t unknown
    cdef Py_ssize_t entry_count = len(entries)
    with nogil:
        for i in range(entry_count):
            left[<int32_t>entry[i] // state.width] += 1
        while state.work <= most_work:
            if ready_first < ready_last:
                e = ready[ready_first]
                ready_first += 1
            elif nearly_last:
                nearly_last -= 1
                e = nearly[nearly_last]
            elif untouched < count:
                e = untouched
                untouched += left[e] == 0
            else:
                break
            if left[e] == 0:
                continue
            unknown = state.busiest(e, start)
            if left[e] == 1:
                state.load(e)
                state.define(unknown)
                state.evaluate(unknown)
            state.known[unknown], state.sequence[state.settled] = True, unknown
            state.settled += 1
            for i in range(start[unknown], start[unknown + 1]):
                e = <int32_t>entry[i] // state.width
                left[e] -= 1
                if left[e] == 2:
                    nearly[nearly_last] = e
                    nearly_last += 1
                elif left[e] == 1:
                    ready[ready_last] = e
                    ready_last += 1
                elif left[e] == 0 and not state.holds(e):
                    state.impose(e)
    return (lengths == FREE, values) if state.work <= most_work else None


def uneven_rows(starts, list codes, list values):
    """Marks the grouped rows whose sum of values[f][codes[f]] differs from that of the row before
    in the same group, modulo PRIME."""
    cdef const int64_t* start = longs(starts)
    cdef Py_ssize_t groups = len(starts) - 1, n = start[groups], group, i
    cdef const int32_t* code
    cdef const int64_t* value
    totals, result = zeros((n,), cnp.NPY_INT32), zeros((n,), cnp.NPY_BOOL)
    cdef int32_t* total = ints(totals)
    cdef uint8_t* uneven = flags(result)
    cdef int64_t both
    for f in range(len(codes)):
        code, value = ints(codes[f]), longs(values[f])
        with nogil:
            for i in range(n):
                both = total[i] + value[code[i]]
                total[i] = both - (PRIME if both >= PRIME else 0)
    with nogil:
        for i in range(1, n):
            uneven[i] = total[i] != total[i - 1]
        for group in range(groups):
            if start[group] < n:
                uneven[start[group]] = False
    return result
