"""Sums of rows gathered on the nodes of a grid, by Lagrange's cubic interpolation.

A row at the place c + u, for whole c and 0 <= u < 1, is shared among the nodes c - 1 to c + 2 as

    -u(u-1)(u-2)/6,  (u+1)(u-1)(u-2)/2,  -(u+1)u(u-2)/2,  (u+1)u(u-1)/6
"""
import numpy as np

from ..tiles.cursor cimport Cursor, Tile
from ..tiles.isa cimport LD
from ..tiles.rows cimport Rows


def grid_sums(Rows rows, basis, const double[::1] place, const double[::1] weights, int cells):
    """Per node from -1 to cells + 2, the weighted sums of the constant and the regressors."""
    cdef int k = rows.width - 1, i, j, cell
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef double u, inner, outer, a, b, c, d, z
    cdef double* node
    # A cell keeps its four shares side by side, so that a row touches one run of memory.
    shares = np.zeros((cells + 1, k, 4))
    cdef double[:, :, ::1] out = shares
    with nogil:
        cursor.start(0, 0, place.shape[0])
        while cursor.next():
            for i in range(t.n):
                u = place[t.window.first + i]
                cell = <int>u if 0 <= u <= cells else cells * (u > cells)
                u -= cell
                inner = weights[t.window.first + i] * u * (u - 1) / 6
                outer = weights[t.window.first + i] * (u + 1) * (u - 2) / 2
                a, b, c, d = inner * (2 - u), outer * (u - 1), -outer * u, inner * (u + 1)
                node = &out[cell, 0, 0]
                for j in range(k):
                    z = t.z[j * LD + i]
                    node[0] += a * z
                    node[1] += b * z
                    node[2] += c * z
                    node[3] += d * z
                    node += 4
    sums = np.zeros((cells + 4, k))
    for j in range(4):
        sums[j:j + cells + 1] += shares[:, :, j]
    return sums
