"""The operator that couples absorbed factors, over rows grouped by the main factor.

S = D'W (I - P) D, for the other factors' dummies D and the projection P on the main one's.
"""
from libc.stdint cimport int64_t

from ..tiles.dummies cimport Dummies, effect_kernels, fm_groups, fm_tables, fm_term
from ..tiles.memory cimport doubles, flags, longs, zeros

from ..tiles.dummies import new_table


cdef class Groups:
    """``starts`` has each group's first row, and ``moving`` marks the groups that add to S.
    ``inverse`` has each group's inverse of U'WU, for the main factor's terms U."""

    cdef fm_groups all, movers
    cdef Py_ssize_t count, size
    cdef tuple owner

    def __cinit__(self, starts, moving, Dummies main, Dummies others, weights, inverse):
        self.owner = (starts, moving, main, others, weights, inverse)
        self.count, self.size = len(starts) - 1, others.size
        self.all = fm_groups(longs(starts), NULL, NULL, doubles(inverse), main.terms, others.terms,
                             main.count, others.count)
        if weights is not None:
            self.all.weight = doubles(weights)
        self.movers = self.all
        self.movers.visit = flags(moving)

    cdef void run(self, const fm_groups* groups, fm_tables tables, Py_ssize_t first,
                  Py_ssize_t last):
        with nogil:
            effect_kernels().within(groups, tables, first, last)

    def couple(self, x, Py_ssize_t first, Py_ssize_t last):
        """The part of S x from groups ``first`` to ``last``."""
        out = new_table(self.size, x.shape[1])
        self.run(&self.movers, fm_tables(doubles(x), NULL, NULL, doubles(out), x.shape[1]),
                 first, last)
        return out

    def spill(self, sums, Py_ssize_t first, Py_ssize_t last):
        """Their part of D'W P z, from the main factor's sums of z."""
        out = new_table(self.size, sums.shape[1])
        self.run(&self.all, fm_tables(NULL, doubles(sums), NULL, doubles(out), sums.shape[1]),
                 first, last)
        return out

    def substitute(self, sums, x, effects, Py_ssize_t first, Py_ssize_t last):
        """Fill in their main effects, given the other factors' effects x."""
        cdef int ld = x.shape[1]
        self.run(&self.all, fm_tables(doubles(x), doubles(sums), doubles(effects), NULL, ld),
                 first, last)

    def diagonal(self):
        """The diagonal of S. It leaves the main factor's slopes out of P, so is then larger."""
        result, work = zeros((self.size,)), zeros((self.size,))
        cdef double* diagonal = doubles(result)
        cdef double* total = doubles(work)
        cdef const fm_groups* g = &self.movers
        cdef const fm_term* term
        cdef Py_ssize_t group
        cdef int64_t i, column
        cdef double mass, weight, entry
        cdef int t
        with nogil:
            for group in range(self.count):
                if not g.visit[group]:
                    continue
                for t in range(g.other_count):
                    term, mass = g.other + t, 0
                    for i in range(g.start[group], g.start[group + 1]):
                        weight = g.weight[i] if g.weight else 1
                        entry = term.by[i] if term.by else 1
                        mass += weight
                        total[term.first + term.code[i]] += weight * entry
                        diagonal[term.first + term.code[i]] += weight * entry * entry
                    for i in range(g.start[group], g.start[group + 1]):
                        column = term.first + term.code[i]
                        if total[column] != 0:
                            diagonal[column] -= total[column] * (total[column] / mass)
                            total[column] = 0
        return result
