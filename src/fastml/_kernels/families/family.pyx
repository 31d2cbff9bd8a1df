"""What the passes need from a model, one tile at a time."""
from ..tiles.cursor cimport NOT_BINARY, reject
from ..tiles.memory cimport clear
from ..tiles.rows cimport RESPONSE


cdef class Family:
    """Least squares. Each likelihood overrides the three methods."""

    cdef const double* prepare(self, Tile* tile, double* working, double* tally) noexcept nogil:
        """Check the outcomes. Return a response whose regression gives starting values."""
        return tile.field[<int>RESPONSE]

    cdef void evaluate(self, const Tile* tile, const double* index, double extra,
                       Terms* out) noexcept nogil:
        # The last parameter is the response's own coefficient: 1 leaves it out of the residual.
        cdef const double* y = tile.z + (tile.width - 1) * LD
        cdef int i
        for i in range(tile.span):
            out.slope[i] = (1 - extra) * y[i] - index[i]

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        """+1 or -1 where a row's likelihood keeps rising as the index goes that way, else 0."""
        clear(out, tile.span)


cdef void require_binary(Tile* tile, int field) noexcept nogil:
    cdef const double* y = tile.field[field]
    cdef int i
    for i in range(tile.n):
        if y[i] * (1 - y[i]) != 0:
            reject(tile, i, NOT_BINARY, -1 - field)
