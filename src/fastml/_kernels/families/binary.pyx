"""Binary outcomes: P(y = 1) = F(index) for one of the standard laws."""
from ..tiles.cursor cimport Tile
from .family cimport Family, OneIndex, require_binary
from ..tiles.isa cimport PAD, TILE, padded
from .laws cimport Curve, Law, law_named
from ..tiles.memory cimport clear
from ..tiles.records cimport Tally
from ..tiles.rows cimport RESPONSE


cdef class Binary(Family):
    cdef str name
    cdef Law law
    cdef bint symmetric
    cdef double median, stretch

    def __init__(self, str law, double median, double stretch):
        """Near one half, F's inverse is about median + stretch (p - 1/2)."""
        self.name, self.law, self.symmetric = law, law_named(law), law != "extreme"
        self.median, self.stretch = median, stretch

    def __reduce__(self):
        return Binary, (self.name, self.median, self.stretch)

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef int i
        require_binary(tile, RESPONSE)
        for i in range(tile.n):
            working[i] = self.median + self.stretch * (y[i] - 0.5)
        return working

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef OneIndex* out = <OneIndex*>terms
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef double[TILE + PAD] z
        cdef int[TILE + 1] row
        cdef Curve tail
        cdef int i, ones = 0
        for i in range(tile.span):
            z[i] = index[i] * (1 - 2 * y[i])
        self.law.upper(<const double*>z if self.symmetric else index, tile.span, &tail)
        for i in range(tile.span):
            out.value[i], out.curve[i] = tail.value[i], -tail.curve[i]
            out.slope[i] = tail.slope[i] * (1 - 2 * y[i])
        if self.symmetric:
            return
        for i in range(tile.span):
            row[ones], z[ones] = i, index[i]
            ones += y[i] != 0
        clear(z + ones, PAD)
        self.law.lower(z, padded(ones), &tail)
        for i in range(ones):
            out.value[row[i]], out.curve[row[i]] = tail.value[i], -tail.curve[i]
            out.slope[row[i]] = tail.slope[i]

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        cdef int i
        for i in range(tile.span):
            out[i] = 2 * tile.field[<int>RESPONSE][i] - 1
