"""What the passes need from a model, one tile at a time."""
from ..tiles.cursor cimport NOT_BINARY, ONES, reject
from ..tiles.memory cimport clear, copy
from ..tiles.rows cimport RESPONSE


cdef class Family:
    """A row's log-likelihood as a function of its indices, of which there is one by default."""

    def __cinit__(self):
        self.indices = 1

    def __reduce__(self):
        return type(self), ()

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        """Check the outcomes. Return a response whose regression starts the first index."""
        return tile.field[<int>RESPONSE]

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        """Fill in the terms of the tile's span. Index a starts at ``index + a * LD``."""

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        """+1 or -1 where a row's likelihood keeps rising as the first index goes that way."""
        clear(out, tile.span)


cdef class LeastSquares(Family):
    """The slope is the residual. Without ``response``, it is that of a response of zero."""

    cdef readonly bint response

    def __init__(self, bint response=True):
        self.response, self.reads_last_column = response, True

    def __reduce__(self):
        return LeastSquares, (self.response,)

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef const double* y = tile.z + (tile.width - 1) * LD
        cdef double* slope = (<OneIndex*>terms).slope
        cdef double share = self.response
        cdef int i
        for i in range(tile.span):
            slope[i] = share * y[i] - index[i]


cdef class GivenScores(Family):
    """For a block whose regressors are the rows' scores themselves: every slope is one."""

    def __reduce__(self):
        return GivenScores, ()

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        copy((<OneIndex*>terms).slope, ONES, tile.span)


cdef void require_binary(Tile* tile, int field) noexcept nogil:
    cdef const double* y = tile.field[field]
    cdef int i
    for i in range(tile.n):
        if y[i] * (1 - y[i]) != 0:
            reject(tile, i, NOT_BINARY, -1 - field)
