"""A normal outcome that is seen only where a correlated probit selects the row.

The indices are the outcome's mean m, the probit's index g, log sigma and t = atanh rho. With
z = (y - m) / sigma and u = g cosh t + z sinh t, a selected row has
log phi(z) - log sigma + log Phi(u). Any other row has log Phi(-g).
"""
from libc.math cimport M_PI, cosh, exp, log, sinh

from ..tiles.cursor cimport ONES, Tile
from ..tiles.isa cimport LD, TILE
from ..tiles.rows cimport OWN, RESPONSE
from ..tiles.records cimport Tally
from .family cimport FREE, Family, require_binary
from .laws cimport Curve, Law, law_named
from .sums cimport weighted_total

cdef Law NORMAL = law_named("normal")
cdef double LOG_ROOT_TWO_PI = 0.5 * log(2 * M_PI)


cdef class SelectedRows(Family):
    """Least squares on the selected rows, which give the outcome equation its rank and start."""

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef int i
        for i in range(tile.n):
            tile.weight[i] *= tile.field[<int>OWN][i] != 0
        tile.uneven = True
        return tile.field[<int>RESPONSE]


cdef class Selection(Family):
    """Its own field says which rows are selected. The sums are of those and of all rows."""

    def __init__(self):
        self.indices, self.sums = 4, 2

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        require_binary(tile, OWN)
        tile.sums[0] += weighted_total(tile, tile.field[<int>OWN])
        tile.sums[1] += weighted_total(tile, ONES)
        return tile.field[<int>RESPONSE]

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef const double* seen = tile.field[<int>OWN]
        cdef const double* g = index + LD
        cdef double* curves = terms + 5 * LD
        cdef double over = exp(-index[2 * LD]), c = cosh(index[3 * LD]), s = sinh(index[3 * LD])
        cdef double constant = log(tile.scale) - index[2 * LD] - LOG_ROOT_TWO_PI
        cdef double scale = tile.scale, origin = tile.origin
        cdef double[TILE] residual, minus_u
        cdef double z, on, ratio, bend, by_mean, by_select, by_scale, by_rho
        cdef Curve tail
        cdef int i, n = tile.span
        for i in range(n):
            residual[i] = z = (y[i] * scale - origin - index[i]) * over * seen[i]
            minus_u[i] = -g[i] * c - z * s if seen[i] != 0 else g[i]
        NORMAL.upper(minus_u, n, &tail)
        # Two loops, as the compiler gives up on vectors when one loop writes so many columns.
        for i in range(n):
            z, on, ratio, bend = residual[i], seen[i], -tail.slope[i], -tail.curve[i]
            by_mean, by_select = -s * over * on, (c + 1) * on - 1  # u's slopes
            terms[i] = tail.value[i] + on * (constant - 0.5 * z * z)
            terms[LD + i] = ratio * by_mean + z * over
            terms[2 * LD + i] = ratio * by_select
            terms[3 * LD + i] = z * (z - ratio * s) - on
            terms[4 * LD + i] = ratio * (g[i] * s * on + z * c)
            curves[i] = bend * by_mean * by_mean + on * over * over
            curves[LD + i] = bend * by_select * by_mean
            curves[2 * LD + i] = bend * by_select * by_select
        for i in range(n):
            z, on, ratio, bend = residual[i], seen[i], -tail.slope[i] * seen[i], -tail.curve[i]
            by_mean, by_scale, by_rho = -s * over * on, -z * s, g[i] * s * on + z * c
            curves[3 * LD + i] = bend * by_scale * by_mean + (2 * z - ratio * s) * over
            curves[4 * LD + i] = bend * by_scale * c
            curves[5 * LD + i] = bend * by_scale * by_scale + z * (2 * z - ratio * s)
            curves[6 * LD + i] = bend * by_rho * by_mean + ratio * c * over
            curves[7 * LD + i] = bend * by_rho * c - ratio * s
            curves[8 * LD + i] = bend * by_rho * by_scale + ratio * z * c
            curves[9 * LD + i] = bend * by_rho * by_rho + ratio * minus_u[i]

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        cdef int i
        for i in range(tile.span):
            out[i] = 0 if tile.field[<int>OWN][i] != 0 else FREE
