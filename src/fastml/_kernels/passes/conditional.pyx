"""The logit likelihood of each stratum's outcomes, given how many of them are 1.

Let B(i, j) be the sum, over the ways to choose j of the first i rows, of the product of their odds
r. Then B(i, j) = B(i - 1, j) + r_i B(i - 1, j - 1), and in the state (i, j) row i is chosen with
the probability p that is the second term's share. The likelihood is the product of p or 1 - p
along the observed path. If d is how much choosing the row adds to the expected sum of the chosen
rows, the score is sum (y - p) d along that path, and the information is the sum over all states
of P(state) p (1 - p) d d'. Only ratios of B are formed, so a large stratum does not overflow.
"""
import numpy as np

from libc.math cimport exp
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport qsort

from ..tiles.cursor cimport Cursor, Tile
from ..tiles.isa cimport LD, TILE, padded, simd
from ..tiles.memory cimport clear, copy, doubles, flags, longs, scratch
from ..tiles.rows cimport Rows
from .logsum cimport LogSum, add_log, finish_sum, start_sum

# Log odds further than this from the deciding row's make a row's outcome certain to rounding, and
# twice this much does not underflow.
cdef double REACH = 300


cdef int descending(const void* first, const void* second) noexcept nogil:
    cdef double a = (<const double*>first)[0], b = (<const double*>second)[0]
    return (a < b) - (a > b)


cdef class Paths:
    """The states of one stratum at a time, with n rows of which m are chosen.

    Row i, counted from 0, is in doubt when from ``least(i)`` to ``most(i)`` of the rows up to it
    are to be chosen. With none it is not chosen, and with i + 1 it is.
    """

    cdef list owner
    cdef Py_ssize_t n, m
    cdef double* odds
    cdef double* excess  # of each row's log odds beyond the reach
    cdef double* chosen  # p, by state
    cdef double* spread  # 1 - p, and then P(state) p (1 - p)
    cdef double* level  # a number for each j

    def __cinit__(self, sizes, successes):
        cdef Py_ssize_t largest = sizes.max(), states = (successes * (sizes - successes)).max()
        self.owner = []
        self.odds, self.excess = scratch(self.owner, largest), scratch(self.owner, largest)
        self.chosen, self.spread = scratch(self.owner, states), scratch(self.owner, states)
        self.level = scratch(self.owner, largest + 2)

    cdef inline Py_ssize_t least(self, Py_ssize_t i) noexcept nogil:
        return max(self.m - (self.n - 1 - i), 1)

    cdef inline Py_ssize_t most(self, Py_ssize_t i) noexcept nogil:
        return min(i, self.m)

    cdef void start(self, Py_ssize_t n, Py_ssize_t m, const double* eta,
                    const double* risk) noexcept nogil:
        cdef double middle, inside
        cdef bint moderate = True
        cdef Py_ssize_t i
        self.n, self.m = n, m
        for i in range(n):
            self.odds[i], self.excess[i] = risk[i], 0
            moderate &= not abs(eta[i]) > REACH
        if moderate:
            return
        copy(self.odds, eta, n)
        qsort(self.odds, n, sizeof(double), descending)
        middle = self.odds[max(m - 1, 0)]
        for i in range(n):
            inside = min(max(eta[i] - middle, -REACH), REACH)
            self.odds[i], self.excess[i] = exp(inside), eta[i] - middle - inside

    cdef Py_ssize_t forward(self) noexcept nogil:
        """Find p and 1 - p in each state, from ratio[j] = B(i, j) / B(i, j - 1). Count them."""
        cdef double* ratio = self.level
        cdef double r, total, over, below
        cdef Py_ssize_t i, j, state = 0
        for i in range(self.n):
            r, below = self.odds[i], 1
            for j in range(self.least(i), self.most(i) + 1):
                total = r + ratio[j]
                over = 1 / total
                self.chosen[state], self.spread[state] = r * over, ratio[j] * over
                ratio[j], below = total * below, self.spread[state]
                state += 1
            ratio[i + 1] = r * below
        return state

    cdef void backward(self, Py_ssize_t state, double* probability) noexcept nogil:
        """Weigh each state by its probability, and sum each row's chance to be chosen."""
        cdef double* visit = self.level
        cdef double taken, total
        cdef Py_ssize_t i, j, low, high
        clear(visit, self.m + 1)
        visit[self.m] = 1
        for i in reversed(range(self.n)):
            low, high, total = self.least(i), self.most(i), 0
            state -= max(high - low + 1, 0)
            for j in range(low, high + 1):
                taken = visit[j] * self.chosen[state + j - low]
                visit[j] *= self.spread[state + j - low]
                self.spread[state + j - low] *= taken
                visit[j - 1] += taken
                total += taken
            if i < self.m:
                total += visit[i + 1]
                visit[i] += visit[i + 1]
            if probability:
                probability[i] = total


cdef class Sums:
    """The log-likelihood, the score and the information, over the strata added so far."""

    cdef Paths paths
    cdef int k, ld, filled
    cdef LogSum loglik
    cdef double* gram
    cdef double* tile  # of the d that wait to be added to the information
    cdef double* weight
    cdef double* means  # for each j, the expected sum of the chosen rows
    cdef double* residual  # y - p for each row, in the state that the observed path is in
    cdef double* score  # of the last stratum

    def __cinit__(self, sizes, successes, int k):
        self.paths, self.k, self.ld = Paths(sizes, successes), k, padded(k + 1)
        owner = self.paths.owner
        self.gram = scratch(owner, (self.ld + 1) * self.ld)
        self.tile, self.weight = scratch(owner, self.ld * LD), scratch(owner, LD)
        self.means = scratch(owner, (successes.max() + 1) * k)
        self.residual, self.score = scratch(owner, sizes.max()), scratch(owner, k)
        clear(self.gram, (self.ld + 1) * self.ld)
        clear(self.tile, self.ld * LD)
        start_sum(&self.loglik)

    cdef void flush(self, Cursor cursor) noexcept nogil:
        clear(self.weight + self.filled, padded(self.filled) - self.filled)
        simd.gram(self.gram, self.ld, self.tile, self.k, padded(self.filled), self.weight,
                  &cursor.ahead)
        self.filled = 0

    cdef void observe(self, const uint8_t* y, double weight) noexcept nogil:
        cdef Py_ssize_t i, at, low, high, state = 0, seen = 0
        cdef double p, q, excess
        for i in range(self.paths.n):
            low, high, excess = self.paths.least(i), self.paths.most(i), self.paths.excess[i]
            seen += y[i]
            if low <= seen <= high:
                at = state + seen - low
                p, q = self.paths.chosen[at], self.paths.spread[at]
                add_log(&self.loglik, p if y[i] else q, weight)
                self.residual[i] = q if y[i] else -p
            if excess:
                self.loglik.plain += weight * min(excess if y[i] else -excess, 0.0)
            state += max(high - low + 1, 0)

    cdef void add(self, Cursor cursor, const double* x, const uint8_t* y,
                  double weight) noexcept nogil:
        """Add the stratum that ``paths`` was started on. Its rows ``x`` lie one after another."""
        cdef Py_ssize_t states = self.paths.forward(), state = 0, seen = 0, i, j, low, high
        cdef int k = self.k, c
        cdef double* mean
        cdef double* d
        cdef double p, residual
        self.observe(y, weight)
        self.paths.backward(states, NULL)
        clear(self.means, k)
        clear(self.score, k)
        for i in range(self.paths.n):
            low, high = self.paths.least(i), self.paths.most(i)
            seen += y[i]
            if i < self.paths.m:
                mean = self.means + (i + 1) * k
                for c in range(k):
                    mean[c] = mean[c - k] + x[c]
            for j in reversed(range(low, high + 1)):
                mean, d = self.means + j * k, self.tile + self.filled
                p = self.paths.chosen[state + j - low]
                residual = weight * self.residual[i] if j == seen else 0
                for c in range(1, k):
                    d[c * LD] = mean[c - k] + x[c] - mean[c]
                    mean[c] = (1 - p) * mean[c] + p * (mean[c - k] + x[c])
                    self.score[c] += residual * d[c * LD]
                self.weight[self.filled] = weight * self.paths.spread[state + j - low]
                self.filled += 1
                if self.filled == TILE:
                    self.flush(cursor)
            state += max(high - low + 1, 0)
            x += k
        for c in range(1, k):
            self.gram[self.ld * self.ld + c] += self.score[c]


def conditional_sums(Rows rows, basis, whitener, index, risk, outcomes, sizes, successes, weights,
                     scores):
    """The log-likelihood, the score and the information's lower triangle, over whole strata.

    Each stratum's score is written to ``scores``, unless that is None.
    """
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef int k = t.width - 1, i, j
    cdef Sums sums = Sums(sizes, successes, k)
    cdef const double* upper = NULL if whitener is None else doubles(whitener)
    cdef const double* eta = doubles(index)
    cdef const double* odds = doubles(risk)
    cdef const uint8_t* y = flags(outcomes)
    cdef const int64_t* size = longs(sizes)
    cdef const int64_t* chosen = longs(successes)
    cdef const double* weight = doubles(weights)
    cdef double* out = NULL if scores is None else doubles(scores)
    cdef double* x = scratch(cursor.owner, sizes.max() * k)
    cdef Py_ssize_t stratum = 0, first = 0, held = 0
    with nogil:
        cursor.start(0, 0, rows.length)
        while cursor.next():
            if upper:
                simd.whiten(t.z, k, t.span, upper, k)
            for i in range(t.n):
                for j in range(k):
                    x[held * k + j] = t.z[j * LD + i]
                held += 1
                if held < size[stratum]:
                    continue
                sums.paths.start(held, chosen[stratum], eta + first, odds + first)
                sums.add(cursor, x, y + first, weight[stratum])
                if out:
                    copy(out + stratum * k, sums.score, k)
                stratum, first, held = stratum + 1, first + held, 0
        sums.flush(cursor)
    totals = np.array(<double[:sums.ld + 1, :sums.ld]>sums.gram)
    return finish_sum(&sums.loglik), totals[sums.ld, :k], totals[:k, :k]


def conditional_probabilities(index, sizes, successes):
    """Each row's probability of a 1, given the number of them in its stratum."""
    with np.errstate(over="ignore"):
        risk, probabilities = np.exp(index), np.empty(len(index))
    cdef Paths paths = Paths(sizes, successes)
    cdef const double* eta = doubles(index)
    cdef const double* odds = doubles(risk)
    cdef const int64_t* size = longs(sizes)
    cdef const int64_t* chosen = longs(successes)
    cdef double* out = doubles(probabilities)
    cdef Py_ssize_t strata = len(sizes), stratum, first = 0
    with nogil:
        for stratum in range(strata):
            paths.start(size[stratum], chosen[stratum], eta + first, odds + first)
            paths.backward(paths.forward(), out + first)
            first += size[stratum]
    return probabilities
