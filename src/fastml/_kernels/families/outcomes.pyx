"""Every observation scheme as a pair of bounds on the outcome, and the checks of each."""
from libc.math cimport INFINITY, NAN, isnan

from ..tiles.cursor cimport (CONTRADICTS, EVENT_AT_ZERO, LATE_ENTRY, LIMITS_CROSSED, NEGATIVE,
                             REVERSED, Cursor, reject)
from ..tiles.isa cimport TILE
from ..tiles.memory cimport copy, doubles
from ..tiles.records cimport faults_in, new_faults
from ..tiles.rows cimport CENSOR_AT, ENTRY, EVENT, LEFT, OBSERVED_AT, RESPONSE, RIGHT, UPPER, Rows
from .family cimport require_binary


cdef void censor_above(const double* limit, int n, double* lower, double* upper) noexcept nogil:
    cdef int i
    if not limit:
        return
    for i in range(n):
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
    if visit:
        for i in range(n):
            lower[i] = visit[i] * (1 - y[i])
            upper[i] = visit[i] + (0 if y[i] != 0 else INFINITY)
    if end:
        for i in range(n):
            upper[i] = INFINITY if isnan(end[i]) else end[i]
    if event:
        for i in range(n):
            upper[i] += 0.0 if event[i] != 0 else INFINITY
    censor_above(tile.field[<int>CENSOR_AT], n, lower, upper)


cdef void duration_bounds(const Tile* tile, double* lower, double* upper) noexcept nogil:
    """Equal bounds are an exact time, 0 is no lower bound and infinity no upper one."""
    cdef const double* entry = tile.field[<int>ENTRY]
    cdef int i
    spell_bounds(tile, lower, upper)
    if entry:
        for i in range(tile.span):
            lower[i] = max(lower[i], entry[i])


cdef void require_not_negative(Tile* tile, int field) noexcept nogil:
    cdef const double* values = tile.field[field]
    cdef int i
    for i in range(tile.n):
        if values[i] < 0:
            reject(tile, i, NEGATIVE, -1 - field)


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
        if tile.field[f]:
            require_not_negative(tile, f)
    if end:
        for i in range(tile.n):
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
    if left:
        for i in range(n):
            lower[i] = -INFINITY if y[i] <= left[i] else lower[i]
            upper[i] = max(upper[i], left[i])


cdef void check_limits(Tile* tile) noexcept nogil:
    cdef const double* left = tile.field[<int>LEFT]
    cdef const double* right = tile.field[<int>RIGHT]
    cdef int i
    for i in range(tile.n):
        if not (left[i] if left else -INFINITY) < (right[i] if right else INFINITY):
            reject(tile, i, LIMITS_CROSSED, -1 - (LEFT if left else RIGHT))


def read_bounds(Rows rows, Py_ssize_t low, Py_ssize_t high, basis, out):
    """Write the spells' lower and upper bounds, or NaN, to ``out``. Returns their first fault."""
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef double* lowers = doubles(out)
    cdef double* uppers = lowers + rows.length
    cdef double[TILE] lower, upper
    cdef int i
    fault = new_faults(1)
    with nogil:
        cursor.start(0, low, high)
        while cursor.next():
            check_durations(t)
            duration_bounds(t, lower, upper)
            for i in range(t.n):
                lowers[t.window.first + i] = lower[i] if t.weight[i] != 0 else NAN
                uppers[t.window.first + i] = upper[i] if t.weight[i] != 0 else NAN
    faults_in(fault)[0] = t.fault
    return fault
