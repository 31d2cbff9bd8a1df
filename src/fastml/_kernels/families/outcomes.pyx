"""Every observation scheme as a pair of bounds on the outcome, and the checks of each."""
from libc.math cimport INFINITY

from ..tiles.cursor cimport (CONTRADICTS, EVENT_AT_ZERO, LATE_ENTRY, LIMITS_CROSSED, NEGATIVE, REVERSED,
                      reject)
from .family cimport require_binary
from ..tiles.isa cimport TILE
from ..tiles.memory cimport copy
from ..tiles.rows cimport CENSOR_AT, ENTRY, EVENT, LEFT, OBSERVED_AT, RESPONSE, RIGHT, UPPER


cdef void censor_above(const double* limit, int n, double* lower, double* upper) noexcept nogil:
    cdef int i
    for i in range(n if limit else 0):
        upper[i] = INFINITY if lower[i] >= limit[i] else upper[i]
        lower[i] = min(lower[i], limit[i])


cdef void spell_bounds(const Tile* tile, double* lower, double* upper) noexcept nogil:
    cdef const double* y = tile.field[<int>RESPONSE]
    cdef const double* event = tile.field[<int>EVENT]
    cdef const double* end = tile.field[<int>UPPER]
    cdef const double* visit = tile.field[<int>OBSERVED_AT]
    cdef int i, n = tile.span
    copy(lower, y, n)
    copy(upper, y, n)
    for i in range(n if visit else 0):
        lower[i] = visit[i] * (1 - y[i])
        upper[i] = visit[i] + (0 if y[i] != 0 else INFINITY)
    for i in range(n if end else 0):
        upper[i] = end[i] if end[i] == end[i] else INFINITY
    for i in range(n if event else 0):
        upper[i] = upper[i] if event[i] != 0 else INFINITY
    censor_above(tile.field[<int>CENSOR_AT], n, lower, upper)


cdef void duration_bounds(const Tile* tile, double* lower, double* upper) noexcept nogil:
    """Equal bounds are an exact time, 0 is no lower bound and infinity no upper one."""
    cdef const double* entry = tile.field[<int>ENTRY]
    cdef int i
    spell_bounds(tile, lower, upper)
    for i in range(tile.span if entry else 0):
        lower[i] = max(lower[i], entry[i])


cdef void check_durations(Tile* tile) noexcept nogil:
    cdef const double* y = tile.field[<int>RESPONSE]
    cdef const double* entry = tile.field[<int>ENTRY]
    cdef const double* event = tile.field[<int>EVENT]
    cdef const double* end = tile.field[<int>UPPER]
    cdef double[TILE] lower, upper
    cdef int i, f
    if event:
        require_binary(tile, EVENT)
    if tile.field[<int>OBSERVED_AT]:
        require_binary(tile, RESPONSE)
    for f in range(OBSERVED_AT + 1):
        for i in range(tile.n if tile.field[f] else 0):
            if tile.field[f][i] < 0:
                reject(tile, i, NEGATIVE, -1 - f)
    for i in range(tile.n if end else 0):
        if end[i] < y[i]:
            reject(tile, i, REVERSED, -1 - UPPER)
        elif event and (not end[i] < INFINITY if event[i] else y[i] < end[i] < INFINITY):
            reject(tile, i, CONTRADICTS, -1 - EVENT)
    spell_bounds(tile, lower, upper)
    for i in range(tile.n):
        if upper[i] == 0:
            reject(tile, i, EVENT_AT_ZERO, -1 - RESPONSE)
        elif entry and (entry[i] >= upper[i] if lower[i] < upper[i] < INFINITY
                        else entry[i] > lower[i]):
            reject(tile, i, LATE_ENTRY, -1 - ENTRY)


cdef void tobit_bounds(const Tile* tile, double* lower, double* upper) noexcept nogil:
    cdef const double* y = tile.field[<int>RESPONSE]
    cdef const double* left = tile.field[<int>LEFT]
    cdef int i, n = tile.span
    copy(lower, y, n)
    copy(upper, y, n)
    censor_above(tile.field[<int>RIGHT], n, lower, upper)
    for i in range(n if left else 0):
        lower[i] = -INFINITY if y[i] <= left[i] else lower[i]
        upper[i] = max(upper[i], left[i])


cdef void check_limits(Tile* tile) noexcept nogil:
    cdef const double* left = tile.field[<int>LEFT]
    cdef const double* right = tile.field[<int>RIGHT]
    cdef int i
    for i in range(tile.n):
        if not (left[i] if left else -INFINITY) < (right[i] if right else INFINITY):
            reject(tile, i, LIMITS_CROSSED, -1 - (LEFT if left else RIGHT))
