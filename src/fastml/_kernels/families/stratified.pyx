"""The checks of the outcomes of two models whose likelihoods are no sums over rows."""
from ..tiles.cursor cimport LATE_ENTRY, ONES, Tile, reject
from ..tiles.records cimport Tally
from ..tiles.rows cimport ENTRY, EVENT, RESPONSE
from .family cimport Family, require_binary
from .outcomes cimport check_durations


cdef class AtRisk(Family):
    """Spells that are at risk after their entry, and up to their time."""

    def __reduce__(self):
        return AtRisk, ()

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef const double* ended = tile.field[<int>EVENT] if tile.field[<int>EVENT] else ONES
        cdef const double* entry = tile.field[<int>ENTRY]
        cdef double events = 0, censored = 0
        cdef int i
        check_durations(tile)
        for i in range(tile.n):
            events += tile.count[i] * ended[i]
            censored += tile.count[i] * (1 - ended[i])
        if entry:
            for i in range(tile.n):
                if ended[i] != 0 and entry[i] == tile.field[<int>RESPONSE][i]:
                    reject(tile, i, LATE_ENTRY, -1 - ENTRY)
        tally.exact += events
        tally.right_censored += censored
        return ONES


cdef class Matched(Family):
    """Outcomes of 0 and 1."""

    def __reduce__(self):
        return Matched, ()

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        require_binary(tile, RESPONSE)
        return ONES
