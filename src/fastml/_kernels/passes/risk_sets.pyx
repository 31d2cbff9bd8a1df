"""The part of Cox's partial likelihood that depends on the rows' indices alone.

A sweep goes back in time. At each step a row joins the risk set, or leaves it with a negative
weight. With S the set's risk after a step and p the row's share of it, the set's mean moves by
p d, where d is the row's deviation from the mean before, and its scatter grows by S p (1 - p) d d'.
So the score is sum g d and the information is sum h d d', for numbers g and h that are found here.
No squared mean is ever taken from a mean square, so nothing cancels if the means are large.

A cell is the run of steps up to one event time. Its events are its last steps.
"""
import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, exp, fabs, floor, log, log1p, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..tiles.memory cimport doubles, flags, ints, longs, zeros
from .logsum cimport LogSum, add_log, finish_sum, start_sum

cdef Tie _tie
TIE = np.asarray(<Tie[:1]>&_tie).dtype

# Risks are held relative to exp(reference). This much either way can be summed with no overflow.
cdef double REACH = 200

# When rows leave, the risk may fall to this share of its peak: that loses under four digits.
cdef double LEAST_SHARE = 2.0 ** -12

# Efron's terms near number j are summed in runs of j / 64 by three-point Gaussian quadrature. The
# error is of the order of 64^-6 / 2800, which is rounding, and a million ties cost 2,000 terms.
cdef double RUNS = 64


def find_cells(keys, strata):
    """Group sorted moves by the event time that comes next in their stratum.

    The keys of events are odd, and equal where the events are tied. Returns where each cell's
    moves start, where its events start and where they end.
    """
    cdef const int64_t* key = longs(keys)
    cdef const int32_t* stratum = NULL if strata is None else ints(strata)
    cdef Py_ssize_t n = len(keys), i, cells = 0, start = 0
    cdef int64_t last = 0
    found = np.empty((3, n), np.int64)
    cdef int64_t* starts = longs(found)
    cdef int64_t* events = starts + n
    cdef int64_t* ends = events + n
    with nogil:
        for i in range(n):
            if stratum != NULL and i > 0 and stratum[i] != stratum[i - 1]:
                start, last = i, 0
            if key[i] & 1:
                if key[i] != last:
                    starts[cells], events[cells] = start, i
                    cells += 1
                ends[cells - 1] = start = i + 1
            last = key[i]
    return tuple(found[:, :cells])


cdef inline void add_term(Tie* tie, LogSum* loglik, double f, double weight,
                          double dying) noexcept nogil:
    cdef double left = tie.rho + f * dying
    cdef double over = weight / left, lean = (1 - f) * tie.rho * over / left
    add_log(loglik, left, -weight)
    tie.hazard += over
    tie.own_hazard += f * over
    tie.pull += (1 - f) * tie.rho * over
    tie.lean += lean
    tie.own_lean += f * lean
    tie.variance += over / left


cdef Tie efron(double rho, double dying, double count, double weight,
               LogSum* loglik) noexcept nogil:
    cdef Tie tie = Tie(rho, 0, 0, 0, 0, 0, 0)
    cdef double j = 1, each = weight / count, run, middle, reach, side
    while j <= count:
        run = min(floor(j / RUNS), count - j + 1)
        if run <= 3:
            add_term(&tie, loglik, j / count, each, dying)
            j += 1
            continue
        middle, reach = j + (run - 1) / 2, sqrt((3 * run * run - 7) / 20)
        side = run * (run * run - 1) / (24 * reach * reach)
        add_term(&tie, loglik, (middle - reach) / count, each * side, dying)
        add_term(&tie, loglik, middle / count, each * (run - 2 * side), dying)
        add_term(&tie, loglik, (middle + reach) / count, each * side, dying)
        j += run
    return tie


cdef class Shares:
    """The log partial likelihood, and per step its ``share`` p, ``slope`` g and ``curve`` h.

    ``ties`` has Efron's sums for the cells that need them. ``imprecise`` marks the cells by which
    so much risk had left that the sweep must start afresh there. The derivatives count each cell
    ``emphasis`` times. ``log_risk`` is filled in, if it is given, with the log of each cell's S.
    """

    cdef readonly double loglik
    cdef readonly object share, slope, curve, ties, imprecise
    cdef const int64_t* events
    cdef const int64_t* ends
    cdef const double* weight
    cdef const double* event_weight
    cdef const double* count
    cdef const double* emphasis
    cdef double* p
    cdef double* g
    cdef double* h

    def __cinit__(self, sweep, index, risk, emphasis=None, log_risk=None):
        cdef Py_ssize_t cells = len(sweep.ends), ties = len(sweep.tied)
        self.events, self.ends = longs(sweep.events), longs(sweep.ends)
        self.weight, self.count = doubles(sweep.weight), doubles(sweep.terms)
        self.event_weight = doubles(sweep.event_weight)
        self.emphasis = NULL if emphasis is None else doubles(emphasis)
        self.share, self.slope, self.curve = np.empty((3, len(index)))
        self.p, self.g, self.h = doubles(self.share), doubles(self.slope), doubles(self.curve)
        self.ties, self.imprecise = np.empty(ties, TIE), zeros((cells,), cnp.NPY_BOOL)
        cdef Tie* tie = <Tie*>cnp.PyArray_DATA(self.ties)
        cdef const double* eta = doubles(index)
        cdef const double* plain = doubles(risk)
        cdef const uint8_t* fresh = flags(sweep.fresh)
        cdef uint8_t* imprecise = flags(self.imprecise)
        cdef double* logs = NULL if log_risk is None else doubles(log_risk)
        with nogil:
            self.forward(cells, eta, plain, fresh, tie, imprecise, logs)
            self.backward(cells, tie + ties)

    cdef void forward(self, Py_ssize_t cells, const double* eta, const double* plain,
                      const uint8_t* fresh, Tie* tie, uint8_t* imprecise,
                      double* log_risk) noexcept nogil:
        """Sum the risk. This leaves 1 - p, to its full precision, where h will be."""
        cdef double* p = self.p
        cdef double* q = self.h
        cdef const double* w = self.weight
        cdef double total = 0, peak = 0, reference = 0, risk, over, rho, dying, seen, factor
        cdef Py_ssize_t c, s, start = 0, end
        cdef LogSum loglik
        start_sum(&loglik)
        for c in range(cells):
            end = self.ends[c]
            if fresh[c]:
                total = peak = 0
                reference = 0 if fabs(eta[start]) < REACH else eta[start]
            for s in range(start, end):
                if eta[s] > reference + REACH:
                    factor = exp(reference - eta[s])
                    total, peak, reference = total * factor, peak * factor, eta[s]
                risk = w[s] * (plain[s] if reference == 0 else exp(eta[s] - reference))
                over = 1 / (total + risk)
                p[s], q[s], self.g[s] = risk * over if total else 1, total * over, 0
                total += risk
                peak = max(peak, total)
                if total < LEAST_SHARE * peak:
                    imprecise[c] = True
                    total = peak = max(total, peak * LEAST_SHARE ** 4)
            add_log(&loglik, total, -self.event_weight[c])
            if log_risk:
                log_risk[c] = log(total) + reference
            seen = 0
            if self.count[c] > 1:
                rho, dying = 1, 0
                for s in range(self.events[c], end):
                    rho, dying = rho * q[s], dying * q[s] + p[s]
                tie[0] = efron(rho, dying, self.count[c], self.event_weight[c], &loglik)
                seen = -tie.pull
                tie += 1
            factor = self.emphasis[c] if self.emphasis else 1
            for s in range(self.events[c], end):
                loglik.plain += w[s] * (eta[s] - reference)
                self.g[s] = factor * (w[s] * q[s] - p[s] * seen)
                seen += w[s]
            start = end
        self.loglik = finish_sum(&loglik)

    cdef void backward(self, Py_ssize_t cells, const Tie* tie) noexcept nogil:
        """``expected`` is the number of events that the set after a step has still to come."""
        cdef const double* p = self.p
        cdef double* h = self.h
        cdef double expected = 0, factor, own, pull
        cdef Py_ssize_t c, s, events
        for c in reversed(range(cells)):
            factor = self.emphasis[c] if self.emphasis else 1
            own, pull, events = self.event_weight[c], 0, self.events[c]
            if self.count[c] > 1:
                tie -= 1
                own, pull = tie.own_hazard, tie.pull
            expected += factor * own
            for s in reversed(range(self.ends[c - 1] if c else 0, self.ends[c])):
                expected *= h[s]
                h[s] = p[s] * expected
                expected += factor * pull if s == events else 0


def discounted_sums(factors, values):
    """Each row of the values plus its factor times the result for the row before."""
    sums = np.array(values, float, order="C")
    cdef Py_ssize_t n = len(sums), width = sums.size // n, i, j
    cdef const double* factor = doubles(factors)
    cdef double* out = doubles(sums)
    with nogil:
        for i in range(1, n):
            for j in range(i * width, (i + 1) * width):
                out[j] += factor[i] * out[j - width]
    return sums


def running_means(log_weights, values, firsts):
    """The log of the running sum of weights given by their logs, and the rows' running means.

    Both start again at each row that ``firsts`` marks, as it must the first of all.
    """
    cdef Py_ssize_t n = len(log_weights), width = values.shape[1], i, j
    totals, means = np.empty(n), np.empty((n, width))
    cdef const double* log_weight = doubles(log_weights)
    cdef const double* value = doubles(values)
    cdef const uint8_t* first = flags(firsts)
    cdef double* total = doubles(totals)
    cdef double* mean = doubles(means)
    cdef double so_far = -INFINITY, ratio, new, old
    with nogil:
        for i in range(n):
            so_far = -INFINITY if first[i] else so_far
            ratio = exp(-fabs(log_weight[i] - so_far))
            new, old = ratio / (1 + ratio), 1 / (1 + ratio)
            if log_weight[i] > so_far:
                new, old = old, new
            total[i] = so_far = max(so_far, log_weight[i]) + log1p(ratio)
            for j in range(i * width, (i + 1) * width):
                mean[j] = new * value[j] + (0 if first[i] else old * mean[j - width])
    return totals, means
