"""The sums of outcomes that a family keeps from the first pass, under the weights as given."""
from ..tiles.cursor cimport Tile
from ..tiles.isa cimport PAD, TILE
from ..tiles.memory cimport clear
from ..tiles.rows cimport RESPONSE, WEIGHTS


cdef const double* given_weights(const Tile* tile, double* buffer) noexcept nogil:
    """Weight times frequency. The tile's own weights are scaled, differently in each chunk."""
    cdef const double* weights = tile.field[<int>WEIGHTS]
    cdef int i
    if not weights:
        return tile.weight
    for i in range(tile.span):
        buffer[i] = tile.count[i] * weights[i] * (tile.weight[i] != 0)
    return buffer


cdef double weighted_total(const Tile* tile, const double* values) noexcept nogil:
    cdef double[TILE] buffer
    cdef double[PAD] lanes  # separate sums, which the compiler may keep in one vector
    cdef const double* weight = given_weights(tile, buffer)
    cdef double total = 0
    cdef int group, lane
    clear(lanes, PAD)
    for group in range(tile.span // PAD):
        for lane in range(PAD):
            lanes[lane] += weight[group * PAD + lane] * values[group * PAD + lane]
    for lane in range(PAD):
        total += lanes[lane]
    return total


cdef void count_levels(Tile* tile, int levels) noexcept nogil:
    """Add each row's weight to the sum that its response numbers."""
    cdef double[TILE] buffer
    cdef const double* weight = given_weights(tile, buffer)
    cdef const double* y = tile.field[<int>RESPONSE]
    cdef int i
    for i in range(tile.n):
        if 0 <= y[i] < levels:
            tile.sums[<int>y[i]] += weight[i]
