"""Some rows of one problem as arrays, for the covariances that work on a few rows at a time."""
import numpy as np

from ..families.family cimport term_count
from ..tiles.cursor cimport Tile
from ..tiles.isa cimport LD
from ..tiles.memory cimport copy, doubles
from ..tiles.rows cimport Rows
from .scores cimport Scores


def working_rows(Rows rows, Py_ssize_t low, Py_ssize_t high, point):
    """The working columns, the family's terms, the weights and the frequencies of rows low to
    high. Each is a row of its array, and a weight includes its frequency."""
    cdef Scores s = Scores(rows, point)
    cdef Tile* t = s.tile
    cdef int k = rows.width - 1, count = term_count(s.family.indices), j
    cdef Py_ssize_t n = high - low
    result = np.empty((k + count + 2, n))
    cdef double* out = doubles(result)
    s.always_whiten = True
    with nogil:
        s.start(0, low, high)
        while s.next():
            for j in range(k):
                copy(out + j * n, t.z + j * LD, t.n)
            for j in range(count):
                copy(out + (k + j) * n, s.terms + j * LD, t.n)
            copy(out + (k + count) * n, t.weight, t.n)
            copy(out + (k + count + 1) * n, t.count, t.n)
            out += t.n
    weights = result[k + count]
    result[:, weights == 0] = 0
    return result[:k], result[k:k + count], weights, result[k + count + 1]
