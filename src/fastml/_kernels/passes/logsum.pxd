# A long sum of weight * log(value), with the logarithms taken a tile at a time.
from ..tiles.isa cimport LD, TILE, padded, simd


cdef struct LogSum:
    double total
    double plain  # terms that need no logarithm, added to the total with the others
    int n
    double value[LD]
    double weight[LD]


cdef inline void start_sum(LogSum* terms) noexcept nogil:
    terms.total = terms.plain = terms.n = 0


cdef inline double finish_sum(LogSum* terms) noexcept nogil:
    cdef int i
    for i in range(terms.n, padded(terms.n)):
        terms.value[i] = 1
    simd.log(terms.value, terms.value, terms.n)
    for i in range(terms.n):
        terms.plain += terms.weight[i] * terms.value[i]
    terms.total += terms.plain
    terms.plain = terms.n = 0
    return terms.total


cdef inline void add_log(LogSum* terms, double value, double weight) noexcept nogil:
    terms.value[terms.n], terms.weight[terms.n] = value, weight
    terms.n += 1
    if terms.n == TILE:
        finish_sum(terms)
