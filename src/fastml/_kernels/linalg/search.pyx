"""The state of Newton-Raphson for a batch: line search, step and stopping rule, per problem.

A row of ``values`` holds the log-likelihood, the score and the information. Problems advance
independently: one may shorten its step while another takes a new one.
"""
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, isfinite, sqrt
from libc.stdint cimport int32_t, uint8_t

from .cholesky cimport ascent_step
from ..tiles.memory cimport copy, doubles, flags, ints, scratch, zeros
from .status cimport BAD_START, FLAT, OK, RUNNING, STALLED, UNFINISHED

# Rounding in a sum of log-likelihood terms, relative to its size plus the number of rows.
cdef double NOISE = 1e-10
# A step below this that is no smaller than the last one is rounding noise in the score.
cdef double FLOOR = 1e-6
# A long step that promises less than this says that the maximum may lie at infinity.
cdef double FLAT_DECREMENT = 1e-9, FLAT_LENGTH = 1e-3
# The first limit on a step, in units of the index.
cdef double RADIUS = 8


cdef struct State:
    double decrement  # score' step: twice the gain that the step promises
    double length  # the step's largest entry
    double firmness  # the smallest pivot of the information, relative to its size
    double iterations
    double fraction  # of the step, in the trial
    double error, radius, stride, tries, moved


cdef class Search:
    """``mass`` counts the rows. A step's length is also measured as ``metric`` step / ``damping``,
    for an upper triangular metric. The first ``common`` parameters share their units."""

    cdef readonly object theta, trial, step, values, state, status, active
    cdef readonly bint running
    cdef public bint patient
    cdef list owner
    cdef Py_ssize_t problems
    cdef int m, common, max_iter
    cdef double tol
    cdef double* work
    cdef const uint8_t* used
    cdef const double* mass
    cdef const double* metric
    cdef const double* damping

    def __cinit__(self, start, used, active, mass, metric, damping, int common, double tol,
                  int max_iter):
        self.problems, self.m = start.shape
        self.common, self.tol, self.max_iter = common, tol, max_iter
        self.owner = [used, mass, metric, damping]
        self.used, self.mass = flags(used), doubles(mass)
        self.metric, self.damping = doubles(metric), doubles(damping)
        self.work = scratch(self.owner, self.m * self.m)
        self.theta, self.trial, self.step = start.copy(), start.copy(), zeros(start.shape)
        self.values = zeros((self.problems, 1 + self.m + self.m * self.m))
        self.state = zeros((self.problems, sizeof(State) // 8))
        self.status = zeros((self.problems,), cnp.NPY_INT32)
        self.active = zeros((self.problems,), cnp.NPY_BOOL)
        self.resume(active)

    def resume(self, which):
        """Search on from theta in the problems marked."""
        cdef const uint8_t* chosen = flags(which)
        cdef uint8_t* active = flags(self.active)
        cdef int32_t* status = ints(self.status)
        cdef State* s = <State*>doubles(self.state)
        cdef double* trial = doubles(self.trial)
        cdef const double* theta = doubles(self.theta)
        cdef Py_ssize_t b
        for b in range(self.problems):
            if chosen[b]:
                active[b], status[b], self.running = True, RUNNING, True
                s[b].fraction, s[b].error, s[b].radius, s[b].stride = 0, INFINITY, RADIUS, 1
                copy(trial + b * self.m, theta + b * self.m, self.m)

    def line_search(self, trial_values):
        """Move to each trial point that gains enough, and shorten the other steps."""
        cdef int m = self.m, size = 1 + m + m * m, j
        cdef const double* new = doubles(trial_values)
        cdef double* old = doubles(self.values)
        cdef double* theta = doubles(self.theta)
        cdef const double* trial = doubles(self.trial)
        cdef State* states = <State*>doubles(self.state)
        cdef int32_t* status = ints(self.status)
        cdef State* s
        cdef Py_ssize_t b
        cdef double gain, promised
        cdef bint finite
        with nogil:
            for b in range(self.problems):
                s = states + b
                s.moved = False
                if status[b] != RUNNING:
                    continue
                finite = True
                for j in range(b * size, (b + 1) * size):
                    finite &= fabs(new[j]) < INFINITY
                gain, promised = new[b * size] - old[b * size], s.fraction * s.decrement
                if s.fraction == 0 and not finite:
                    status[b] = BAD_START
                elif s.fraction == 0 or finite and (
                        gain >= 1e-4 * promised - NOISE * (fabs(old[b * size]) + self.mass[b])):
                    if s.fraction:
                        self.adapt(s, gain, self.mass[b])
                    copy(old + b * size, new + b * size, size)
                    copy(theta + b * m, trial + b * m, m)
                    s.moved, s.tries = True, 0
                else:
                    s.tries += 1
                    s.fraction *= max(0.5 * promised / (promised - gain), 0.2) if finite else 0.2
                    if s.tries > 40:
                        status[b] = STALLED

    cdef void adapt(self, State* s, double gain, double mass) noexcept nogil:
        s.iterations += 1
        if s.tries:
            s.radius = max(2 * s.fraction * s.length, 1.0)
        elif s.fraction * s.length > 0.99 * s.radius:
            s.radius *= 4
        # Far out on an exponential, Newton's step is one unit and gains 0.63 of the decrement.
        if s.fraction >= 1 and s.decrement > 4 * mass and gain > 0.6 * s.decrement:
            s.stride = min(2 * s.fraction, 16.0)
        else:
            s.stride = 1

    def newton_step(self):
        """From each new point, stop or take a step. Returns a row of the trace per problem."""
        cdef int m = self.m, size = 1 + m + m * m, j
        record = zeros((self.problems, 1, 3))
        cdef double* trace = doubles(record)
        cdef double* values = doubles(self.values)
        cdef double* theta = doubles(self.theta)
        cdef double* trial = doubles(self.trial)
        cdef double* step = doubles(self.step)
        cdef State* s = <State*>doubles(self.state)
        cdef int32_t* status = ints(self.status)
        cdef uint8_t* active = flags(self.active)
        cdef Py_ssize_t b
        self.running = False
        with nogil:
            for b in range(self.problems):
                trace[3 * b] = NAN
                if s.moved:
                    self.measure(s, step, values + 1, b)
                    status[b] = self.verdict(s, self.mass[b])
                    trace[3 * b], trace[3 * b + 1] = values[0], s.decrement
                    trace[3 * b + 2] = s.length
                    s.fraction = min(s.stride, s.radius / s.length)
                    if status[b] == OK:  # the last step is too small to need checking
                        values[0] += 0.5 * s.decrement
                        for j in range(m):
                            theta[j] += step[j]
                active[b] = status[b] == RUNNING
                self.running |= active[b]
                for j in range(m if active[b] else 0):
                    trial[j] = theta[j] + s.fraction * step[j]
                s, values, theta, trial, step = s + 1, values + size, theta + m, trial + m, step + m
        return record

    cdef void measure(self, State* s, double* step, const double* score,
                      Py_ssize_t b) noexcept nogil:
        cdef int m = self.m, i, j
        cdef const double* metric = self.metric + b * m * m
        cdef double total
        s.firmness = ascent_step(step, self.work, score, score + m, self.used + b * m, m,
                                 self.common)
        s.decrement = s.length = 0
        for i in range(m):
            total = 0
            for j in range(i, m):
                total += metric[i * m + j] * step[j]
            s.decrement += score[i] * step[i]
            s.length = max(s.length, fabs(total) / self.damping[b], fabs(step[i]))

    cdef int verdict(self, State* s, double mass) noexcept nogil:
        cdef double before = s.error
        if not isfinite(s.decrement):
            return STALLED
        s.error = max(s.length, sqrt(s.decrement / mass))
        if s.error <= self.tol or 0.9 * before <= s.error <= FLOOR:
            return OK if s.firmness else FLAT
        if s.decrement < FLAT_DECREMENT and (
                not s.firmness or not self.patient and s.length > FLAT_LENGTH):
            return FLAT
        return RUNNING if s.iterations < self.max_iter else UNFINISHED
