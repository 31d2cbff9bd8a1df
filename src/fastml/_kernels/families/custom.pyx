"""A single-index family whose terms come from the user's function, compiled or in Python."""
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer

from ..tiles.cursor cimport Tile
from .family cimport Family, OneIndex
from ..tiles.records cimport Tally
from ..tiles.rows cimport RESPONSE

ctypedef void (*Compiled)(int n, const double* y, const double* index, double* loglik,
                          double* first, double* second, void* data) noexcept nogil


cdef class Custom(Family):
    """``outcome`` is a built-in family, whose checks, start and signs this one borrows.

    ``function`` is a scipy.LowLevelCallable, or takes the response and arrays with a row for each
    own field, each index and each term, and fills in the last.
    """

    cdef Family outcome
    cdef object given
    cdef Compiled compiled
    cdef void* data

    def __init__(self, function, Family outcome):
        self.given, self.outcome = function, outcome
        if not isinstance(function, tuple):
            self.function = function
            return
        capsule = tuple.__getitem__(function, 0)
        self.compiled = <Compiled>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
        self.data = PyCapsule_GetContext(capsule)

    def __reduce__(self):
        return Custom, (self.given, self.outcome)

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        return self.outcome.prepare(tile, working, tally)

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef OneIndex* out = <OneIndex*>terms
        cdef int i
        self.compiled(tile.span, tile.field[<int>RESPONSE], index, out.value, out.slope, out.curve,
                      self.data)
        for i in range(tile.span):
            out.curve[i] = -out.curve[i]

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        self.outcome.signs(tile, out)
