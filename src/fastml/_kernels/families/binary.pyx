"""Successes s and failures f with chance F(index) for one of the standard laws.

s log F + f log(1 - F) + log C(s + f, s). A 0/1 outcome or a share has s + f = 1 and no last term.
"""
from libc.math cimport fabs

from ..tiles.cursor cimport ABOVE_TRIALS, FRACTIONAL, NEGATIVE, NOT_SHARE, ONES, Tile, reject
from ..tiles.isa cimport LD, PAD, TILE, padded, simd
from ..tiles.memory cimport clear
from ..tiles.rows cimport OWN, RESPONSE
from .factorials cimport factorial_terms, is_whole
from ..tiles.records cimport Tally
from .family cimport FREE, Family
from .laws cimport Curve, Law, law_named
from .sums cimport weighted_total

# Under this, the series of d - expm1 d below is exact to rounding.
cdef double SMALL_GAP = 1e-3


cdef inline double shortfall(double d) noexcept nogil:
    """d - expm1 d"""
    return -0.5 * d * d * (1 + d * (1.0 / 3 + d * (1.0 / 12 + d * (1.0 / 60))))


cdef inline double times(double count, double term) noexcept nogil:
    """A count of 0 leaves out a term even if that has overflowed."""
    return count * term if count > 0 else 0


cdef bint all_binary(const double* y, int n) noexcept nogil:
    cdef double other = 0
    cdef int i
    for i in range(n):
        other = 1 if y[i] * (1 - y[i]) != 0 else other
    return other == 0


cdef class Binary(Family):
    """Outcomes that are 0 or 1, or shares between them.

    Its sums are of the successes, of the trials, and of s log(s / n) + f log(f / n).
    """

    cdef str name
    cdef Law law
    cdef bint symmetric
    cdef double median, stretch

    def __init__(self, str law, double median, double stretch):
        """Near one half, F's inverse is about median + stretch (p - 1/2)."""
        self.name, self.law, self.symmetric = law, law_named(law), law != "extreme"
        self.median, self.stretch = median, stretch
        self.indices, self.sums = 1, 3

    def __reduce__(self):
        return type(self), (self.name, self.median, self.stretch)

    cdef void add_entropy(self, Tile* tile, const double* share,
                          const double* trials) noexcept nogil:
        cdef double[TILE] success, failure
        cdef int i
        for i in range(tile.span):
            failure[i] = -share[i]
        simd.log(success, share, tile.span)
        simd.log1p(failure, failure, tile.span)
        for i in range(tile.span):
            success[i] = trials[i] * (times(share[i], success[i]) + times(1 - share[i], failure[i]))
        tile.sums[2] += weighted_total(tile, success)

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef int i
        if not all_binary(y, tile.span):
            for i in range(tile.n):
                if not 0 <= y[i] <= 1:
                    reject(tile, i, NOT_SHARE, -1 - RESPONSE)
                tally.non_integer += 0 < y[i] < 1
            self.add_entropy(tile, y, ONES)
        tile.sums[0] += weighted_total(tile, y)
        tile.sums[1] += weighted_total(tile, ONES)
        for i in range(tile.n):
            working[i] = self.median + self.stretch * (y[i] - 0.5)
        return working

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef Curve lower, upper
        if all_binary(y, tile.span):
            self.one_tail(y, index, tile.span, terms)
        else:
            self.both_tails(y, ONES, index, tile.span, &lower, &upper, terms)

    cdef void one_tail(self, const double* y, const double* index, int n,
                       double* terms) noexcept nogil:
        """Each row needs only the tail that its outcome fell in."""
        cdef double* slope = terms + LD
        cdef double* curve = terms + 2 * LD
        cdef double[TILE + PAD] z
        cdef int[TILE + 1] row
        cdef Curve tail
        cdef int i, ones = 0
        for i in range(n):
            z[i] = index[i] * (1 - 2 * y[i])
        self.law.upper(<const double*>z if self.symmetric else index, n, &tail)
        for i in range(n):
            terms[i], curve[i] = tail.value[i], -tail.curve[i]
            slope[i] = tail.slope[i] * (1 - 2 * y[i])
        if self.symmetric:
            return
        for i in range(n):
            row[ones], z[ones] = i, index[i]
            ones += y[i] != 0
        clear(z + ones, PAD)
        self.law.lower(z, padded(ones), &tail)
        for i in range(ones):
            terms[row[i]], curve[row[i]] = tail.value[i], -tail.curve[i]
            slope[row[i]] = tail.slope[i]

    cdef void both_tails(self, const double* y, const double* trials, const double* index, int n,
                         Curve* lower, Curve* upper, double* terms) noexcept nogil:
        cdef double failures
        cdef int i
        self.law.lower(index, n, lower)
        self.law.upper(index, n, upper)
        for i in range(n):
            failures = trials[i] - y[i]
            terms[i] = times(y[i], lower.value[i]) + times(failures, upper.value[i])
            terms[LD + i] = times(y[i], lower.slope[i]) + times(failures, upper.slope[i])
            terms[2 * LD + i] = -times(y[i], lower.curve[i]) - times(failures, upper.curve[i])

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef int i
        for i in range(tile.span):
            out[i] = <int>(y[i] == 1) - <int>(y[i] == 0)


cdef void observed_shares(const Tile* tile, double* log_success, double* log_failure,
                          double* saturated) noexcept nogil:
    """log(s / n), log(f / n), and the log-likelihood where F is s / n."""
    cdef const double* y = tile.field[<int>RESPONSE]
    cdef const double* trials = tile.field[<int>OWN]
    cdef double[TILE] failures, log_trials, success_rest, failure_rest
    cdef int i, n = tile.span
    for i in range(n):
        failures[i] = trials[i] - y[i]
    factorial_terms(y, n, log_success, success_rest)
    factorial_terms(failures, n, log_failure, failure_rest)
    factorial_terms(trials, n, log_trials, saturated)
    for i in range(n):
        log_success[i] -= log_trials[i]
        log_failure[i] -= log_trials[i]
        saturated[i] -= success_rest[i] + failure_rest[i]


cdef class Binomial(Binary):
    """Counts of successes, with the trials as its own field.

    A fourth sum is of the saturated log-likelihood.
    """

    def __init__(self, str law, double median, double stretch):
        super().__init__(law, median, stretch)
        self.sums = 4

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef const double* trials = tile.field[<int>OWN]
        cdef double[TILE] log_success, log_failure, saturated
        cdef int i
        for i in range(tile.n):
            if trials[i] < 0 or not is_whole(trials[i]):
                reject(tile, i, NEGATIVE if trials[i] < 0 else FRACTIONAL, -1 - OWN)
            elif y[i] < 0 or not is_whole(y[i]):
                reject(tile, i, NEGATIVE if y[i] < 0 else FRACTIONAL, -1 - RESPONSE)
            elif y[i] > trials[i]:
                reject(tile, i, ABOVE_TRIALS, -1 - RESPONSE)
            elif trials[i] == 0:  # it says nothing, so it must not add to the rank
                tile.weight[i], tile.uneven = 0, True
        for i in range(tile.span):
            working[i] = y[i] / max(trials[i], 1.0)
        observed_shares(tile, log_success, log_failure, saturated)
        tile.sums[0] += weighted_total(tile, y)
        tile.sums[1] += weighted_total(tile, trials)
        self.add_entropy(tile, working, trials)
        tile.sums[3] += weighted_total(tile, saturated)
        for i in range(tile.span):
            working[i] = self.median + self.stretch * (working[i] - 0.5)
        return working

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef const double* trials = tile.field[<int>OWN]
        cdef double[TILE] log_success, log_failure, saturated
        cdef double failures, up, down
        cdef bint close
        cdef Curve lower, upper
        cdef int i
        self.both_tails(y, trials, index, tile.span, &lower, &upper, terms)
        observed_shares(tile, log_success, log_failure, saturated)
        for i in range(tile.span):
            failures = trials[i] - y[i]
            up, down = lower.value[i] - log_success[i], upper.value[i] - log_failure[i]
            # s expm1(up) + f expm1(down) is 0. Taking it off keeps the digits of 1e9 trials.
            close = (max(fabs(up), fabs(down)) < SMALL_GAP) & (y[i] * failures > 0)
            terms[i] = saturated[i] + (y[i] * shortfall(up) + failures * shortfall(down) if close
                                       else times(y[i], up) + times(failures, down))

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        cdef const double* y = tile.field[<int>RESPONSE]
        cdef const double* trials = tile.field[<int>OWN]
        cdef int i
        for i in range(tile.span):
            out[i] = FREE if trials[i] == 0 else <int>(y[i] == trials[i]) - <int>(y[i] == 0)
