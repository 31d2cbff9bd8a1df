"""Squares of short moving sums of one problem's scores, in summaries that simply add up."""
from ..tiles.memory cimport doubles, zeros
from ..tiles.rows cimport Rows
from .scores cimport Scores
from .squares cimport WindowSquares


cdef object squares_between(Rows rows, Py_ssize_t low, Py_ssize_t high, point, int window):
    cdef Scores s = Scores(rows, point, True)
    cdef WindowSquares squares = WindowSquares(s, window)
    result = zeros((s.width, s.width))
    cdef double* out = doubles(result)
    with nogil:
        s.start(0, low, high)
        squares.start()
        while s.next():
            s.form(s.tile.weight)
            squares.add_windows(s.tile.n, False)
        squares.finish(out)
    return result


def window_squares(Rows rows, Py_ssize_t low, Py_ssize_t high, point, int window):
    """The products in sum b_t b_t' whose later row lies from low to high, in the working basis.

    b_t is the sum of ``window`` scores in a row, with zeros beyond the ends of the data.
    """
    cdef Py_ssize_t first = max(low - window + 1, 0)
    result = squares_between(rows, first, high, point, window)
    return result - squares_between(rows, first, low, point, window) if first < low else result
