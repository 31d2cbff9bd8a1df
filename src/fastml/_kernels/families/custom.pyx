"""A single-index family whose terms come from the user's function, compiled or in Python."""
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer

from ..tiles.cursor cimport Tile
from .family cimport Family
from ..tiles.records cimport Tally
from ..tiles.isa cimport LD, TILE
from ..tiles.memory cimport copy
from ..tiles.rows cimport OWN, OWN_FIELDS, RESPONSE

cpdef enum:
    MOST_COLUMNS = OWN_FIELDS

ctypedef void (*Compiled)(int n, const double* y, const double* index, double* loglik,
                          double* first, double* second, void* data) noexcept nogil


cdef class Custom(Family):
    """``outcome`` is a built-in family, whose checks, start and signs this one borrows.

    ``function`` is a scipy.LowLevelCallable, or takes the response and arrays with a row for each
    own field, each index and each term, and fills in the last.
    """

    cdef Family outcome
    cdef object given
    cdef int columns
    cdef Compiled compiled
    cdef void* data

    def __init__(self, function, Family outcome, int indices=1, int columns=0):
        self.given, self.outcome, self.columns = function, outcome, columns
        self.indices, self.sums = indices, outcome.sums
        if not isinstance(function, tuple):
            self.function = function
            return
        capsule = tuple.__getitem__(function, 0)
        self.compiled = <Compiled>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
        self.data = PyCapsule_GetContext(capsule)

    def __reduce__(self):
        return Custom, (self.given, self.outcome, self.indices, self.columns)

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        return self.outcome.prepare(tile, working, tally)

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        """The compiled function's arrays hold their parts one after another, n values each."""
        cdef double[(1 + MOST_COLUMNS) * TILE] fields
        cdef double[2 * TILE] indices, first
        cdef double[3 * TILE] second
        cdef double* curves = terms + (1 + self.indices) * LD
        cdef int n = tile.span, c, i
        copy(fields, tile.field[<int>RESPONSE], n)
        for c in range(self.columns):
            copy(fields + (1 + c) * n, tile.field[OWN + c], n)
        for c in range(self.indices):
            copy(indices + c * n, index + c * LD, n)
        self.compiled(n, fields, indices, terms, first, second, self.data)
        for c in range(self.indices):
            copy(terms + (1 + c) * LD, first + c * n, n)
        for c in range(2 * self.indices - 1):
            for i in range(n):
                curves[c * LD + i] = -second[c * n + i]

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        self.outcome.signs(tile, out)
