"""Least squares for problems of one tile each, finished while the tile is in the cache.

With Z = [1, X - x_1] and Z'Z / n = R'R, the whitener is W = R^-1 and theta = W'Z'y / n. Cholesky's
method loses the square of the condition number, so only mild problems count as sound.
A model without a constant leaves out Z's first column, and is not shifted.
"""
cimport numpy as cnp
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint8_t, uint64_t

from ..tiles.cursor cimport ONES, Cursor, Tile
from ..tiles.terms cimport load_regressors
from ..tiles.isa cimport LD, TILE, padded, simd
from ..tiles.memory cimport clear, copy, doubles, flags, scratch, zeros
from ..tiles.records cimport (Digest, Measures, Tally, digests_in, measures_in, new_digests,
                              new_faults, new_measures, new_tallies, tallies_in)
from ..tiles.rows cimport RESPONSE, Rows, Window, load_operand
from .batched cimport fill_powers
from .refine cimport is_inaccurate

from ..tiles.scaling import Basis

cdef double MOST_CONDITION = 20  # whose square leaves Cholesky's method 13 digits
cdef double LEAST_MARGIN = 1e-4  # nearer to an undefined variance, the general method decides
cdef double SAFE = 1e100  # values within this factor of one can be squared as they are


cdef enum:
    NO_CONSTANT = 0
    ALL_USED = -1  # in a model with an intercept


cdef struct Model:
    int k  # the tile's columns but the response
    int p  # the user's columns, with any intercept
    int unused  # the tile's column that is left out: the user's constant, or 0 if there is none
    int power  # of 1 - leverage, or -1 for the classical covariance
    double factor  # for small samples


cdef struct Out:
    double* shift
    double* whitener
    double* theta
    double* jacobian
    double* covariance
    double* params
    double* se
    Measures* measures


cdef void shift_by_first_row(double* shift, Rows rows, Tile* t, Py_ssize_t problem,
                             const double* no_shift) noexcept nogil:
    cdef Window first = Window(problem, 0, NULL, 1)
    cdef int j
    load_regressors(t.z, rows, first, ONES, no_shift, False)
    load_operand(t.z + (t.width - 1) * LD, rows.field + <int>RESPONSE, 0, first, 1, 0)
    for j in range(1, t.width):
        shift[j] = t.z[j * LD]


cdef void read_problem(double* gram, int ld, Cursor cursor, Py_ssize_t problem, const double* share,
                       bint prefetches) noexcept nogil:
    """Pack the tile with the problem's present shifts, and sum its weighted products."""
    cdef Tile* t = &cursor.tile
    cursor.start(problem, 0, cursor.rows.length)
    cursor.next()
    cursor.respond(t.field[<int>RESPONSE])
    clear(gram, ld * ld)
    simd.gram(gram, ld, t.z, t.width, t.span, share, &cursor.ahead if prefetches else NULL)
    gram[0] = 1


cdef int constant_column(const double* gram, int ld, int k) noexcept nogil:
    """The first regressor that its shift has left all zeros."""
    cdef int j
    for j in range(1, k):
        if gram[j * ld + j] == 0:
            return j
    return NO_CONSTANT


cdef void decompose(Out out, const double* gram, int ld, double* r, Model model) noexcept nogil:
    """W and theta from the lower triangle of [Z y]'[Z y] / n. Row j of ``r`` gets R's column j."""
    cdef int k = model.k, i, j, c
    cdef double total, pivot
    for j in range(k + 1):
        if j == model.unused:
            clear(r + j * ld, j + 1)
            continue
        pivot = gram[j * ld + j]
        for i in range(j):
            total = gram[j * ld + i]
            for c in range(i):
                total -= r[i * ld + c] * r[j * ld + c]
            r[j * ld + i] = total = total * out.whitener[i * k + i]
            pivot -= total * total
        if j == k:
            out.measures.residual = pivot
            for i in range(k):
                out.theta[i] = r[k * ld + i]
            return
        out.whitener[j * k + j] = pivot = 1 / sqrt(pivot)
        for i in range(j):
            total = 0
            for c in range(i, j):
                total -= out.whitener[i * k + c] * r[j * ld + c]
            out.whitener[i * k + j] = total * pivot


cdef void map_to_user(Out out, const double* gram, int ld, Model model) noexcept nogil:
    """The Jacobian with a row for each of the user's columns, the estimates and the measures."""
    cdef int k = model.k, first = k - model.p, i, j
    cdef double* constant = out.jacobian + max(model.unused - first, 0) * k
    cdef double* row
    cdef double length, mean, shifted = 1, raw = 1
    cdef bint has_constant = model.unused != NO_CONSTANT
    if has_constant:
        copy(constant, out.whitener, k)
    for i in range(1, k):
        if i == model.unused:
            continue
        row, length = out.jacobian + (i - first) * k, 0
        for j in range(i, k):
            row[j] = out.whitener[i * k + j]
            constant[j] -= row[j] * out.shift[i]
            length += row[j] * row[j]
        shifted = max(length * gram[i * ld + i], shifted)
        raw = max(length * (sqrt(gram[i * ld + i]) + fabs(out.shift[i])) ** 2, raw)
    if model.unused > 0:
        for j in range(k):
            constant[j] /= out.shift[model.unused]
    for i in range(model.p):
        row, mean = out.jacobian + i * k, 0
        for j in range(k):
            mean += row[j] * out.theta[j]
        out.params[i] = mean + row[0] * out.shift[k]
    out.measures.condition, out.measures.raw_condition = sqrt(shifted), sqrt(raw)
    out.measures.spread = gram[k * ld + k] - gram[k * ld] * gram[k * ld]
    out.measures.total = out.measures.spread if has_constant else gram[k * ld + k]
    out.measures.rank, out.measures.has_constant = model.p, has_constant
    out.measures.replaced = max(model.unused, 0)
    out.measures.size = sqrt(gram[k * ld + k]) + fabs(out.shift[k])


cdef bint sandwich(Out out, Cursor cursor, double* meat, int ld, Model model) noexcept nogil:
    """The sum of e^2 u u' / (1 - h)^power over n^2. False if some h is near one."""
    cdef Tile* t = &cursor.tile
    cdef int k = model.k, i, j
    cdef double[TILE] weight, free
    cdef int near_one = 0
    cdef double residual, share = 1.0 / t.n
    simd.whiten(t.z, k, t.span, out.whitener, k)
    simd.combine(weight, t.z, k, t.span, out.theta)
    simd.row_dots(free, t.z, t.z, k, t.span)
    for i in range(t.span):
        residual, free[i] = t.z[k * LD + i] - weight[i], 1 - free[i] * share
        weight[i] = residual * residual
    if model.power:
        for i in range(t.span):
            weight[i] /= free[i] * free[i] if model.power == 2 else free[i]
    for i in range(t.n):
        near_one |= free[i] < LEAST_MARGIN
    clear(meat, ld * ld)
    simd.gram(meat, ld, t.z, k, t.span, weight, &cursor.ahead)
    for i in range(k):
        for j in range(i + 1):
            residual = meat[i * ld + j] * (model.factor * share * share)
            out.covariance[i * k + j] = out.covariance[j * k + i] = residual
    return not near_one


cdef double standard_errors(Out out, double* product, Model model, int n) noexcept nogil:
    """Returns the least ratio of a variance to what it would be with errors of one variance."""
    cdef int k = model.k, p = model.p, i, j
    cdef double variance, length, least = 1
    simd.matmul(product, out.jacobian, k, 1, out.covariance, k, p, k, k)
    for i in range(p):
        variance = length = 0
        for j in range(k):
            variance += product[i * k + j] * out.jacobian[i * k + j]
            length += out.jacobian[i * k + j] * out.jacobian[i * k + j]
        out.se[i] = sqrt(variance)
        least = min(variance * n / (length * out.measures.residual), least)
    return least


cdef double share_of_constant(Out out, const double* gram, int ld, int k) noexcept nogil:
    """How much of a column of ones the other columns explain, as a full set of dummies does."""
    cdef double total = 0, mean
    cdef int i, j
    for j in range(1, k):
        mean = 0
        for i in range(1, j + 1):
            mean += gram[i * ld] * out.whitener[i * k + j]
        total += mean * mean
    return total


cdef bint is_sound(Out out, const double* gram, int ld, Model model, int n) noexcept nogil:
    """False too for the NaN that a missing value, or a dependent column, leaves."""
    cdef const Measures* measure = out.measures
    cdef int j
    if model.unused == NO_CONSTANT and not (
            share_of_constant(out, gram, ld, model.k) < 1 - LEAST_MARGIN
            and measure.spread > LEAST_MARGIN * measure.total):
        return False
    for j in range(model.p):
        if not 1 / SAFE < out.se[j] < SAFE:
            return False
    return (measure.condition < MOST_CONDITION and measure.size < SAFE
            and measure.residual * SAFE * SAFE > 1
            and not is_inaccurate(measure, n * (model.k + 1)))


cdef class SmallFits:
    """The arrays of a ``Record``, which hold only for the problems that are ``sound``."""

    cdef readonly object sound, status, params, se, kept, theta, jacobian, covariance, df
    cdef readonly object tally, digest, fault, measures
    cdef readonly object basis, whitener, ill_conditioned, used, origin, relation

    def __cinit__(self, Py_ssize_t problems, int k, int p):
        self.sound = zeros((problems,), cnp.NPY_BOOL)
        self.ill_conditioned = zeros((problems,), cnp.NPY_BOOL)
        self.status, self.df = zeros((problems,), cnp.NPY_INT32), zeros((problems,))
        self.params, self.se = zeros((problems, p)), zeros((problems, p))
        self.kept = zeros((problems, p), cnp.NPY_BOOL)
        self.used = zeros((problems, k), cnp.NPY_BOOL)
        self.theta, self.jacobian = zeros((problems, k)), zeros((problems, p, k))
        self.covariance, self.whitener = zeros((problems, k, k)), zeros((problems, k, k))
        self.basis = Basis(zeros((problems, k + 1)), zeros((problems, k + 1)))
        self.origin, self.relation = zeros((problems, k)), zeros((problems, k))
        self.tally, self.digest = new_tallies(problems), new_digests(problems)
        self.fault, self.measures = new_faults(problems), new_measures(problems)

    cdef int describe(self, int k, int p, int n) except -1:
        """Fill in what is known of any sound problem: it has all its rows and columns."""
        cdef uint8_t* kept = flags(self.kept)
        cdef double* scale = doubles(self.basis.scale)
        cdef double* df = doubles(self.df)
        cdef Tally* tally = tallies_in(self.tally)
        cdef Py_ssize_t b, j
        for b in range(len(self.sound)):
            tally[b].nobs = tally[b].live = tally[b].seen = tally[b].mass = n
            df[b] = n - p
            for j in range(p):
                kept[b * p + j] = True
            for j in range(k + 1):
                scale[b * (k + 1) + j] = 1
        return 0


def fit_small(Rows rows, bint intercept, int power, bint scaled):
    """``power`` is that of 1 - leverage, or -1 for the classical covariance. If ``scaled``, the
    covariance has the factor n / (n - p)."""
    cdef int k = rows.width - 1, ld = padded(k + 1), p = k - (not intercept), n = rows.length, j
    cdef Model m = Model(k, p, ALL_USED, power, n / <double>(n - p) if scaled else 1)
    cdef SmallFits fits = SmallFits(rows.problems, k, p)
    fits.describe(k, p, n)
    cdef Cursor cursor = Cursor(rows, fits.basis)
    cdef Tile* t = &cursor.tile
    cdef Out o = Out(doubles(fits.basis.shift), doubles(fits.whitener), doubles(fits.theta),
                     doubles(fits.jacobian), doubles(fits.covariance), doubles(fits.params),
                     doubles(fits.se), measures_in(fits.measures))
    cdef Digest* digest = digests_in(fits.digest)
    cdef Tally* tally = tallies_in(fits.tally)
    cdef uint8_t* sound = flags(fits.sound)
    cdef uint8_t* used = flags(fits.used)
    cdef double* relation = doubles(fits.relation)
    cdef double* origin = doubles(fits.origin)
    cdef double* gram = scratch(cursor.owner, 3 * ld * ld)
    cdef double* work = gram + ld * ld
    cdef double* no_shift = work + ld * ld
    cdef double[TILE] share
    cdef uint64_t[TILE + 1] powers
    cdef bint defined
    cdef Py_ssize_t b
    fill_powers(powers, n)
    clear(no_shift, ld)
    for j in range(TILE):
        share[j] = 1.0 / n
    # No value is checked, since one that is not finite makes its problem's measures NaN.
    cdef bint known_finite = rows.finite
    rows.finite = True
    with nogil:
        for b in range(rows.problems):
            shift_by_first_row(o.shift, rows, t, b, no_shift)
            read_problem(gram, ld, cursor, b, share, power < 0)
            if not intercept:
                m.unused = constant_column(gram, ld, k)
            if m.unused == NO_CONSTANT:
                clear(o.shift, k + 1)
                read_problem(gram, ld, cursor, b, share, False)
            for j in range(k):
                used[b * k + j], relation[b * k + j] = j != m.unused, 0 < j == m.unused
            digest[b] = Digest(simd.digest(t.field[<int>RESPONSE], powers, n), powers[n])
            decompose(o, gram, ld, work, m)
            map_to_user(o, gram, ld, m)
            origin[b * k], tally[b].response = o.shift[k], n * (gram[k * ld] + o.shift[k])
            defined = True
            if m.power >= 0:
                defined = sandwich(o, cursor, work, ld, m)
            else:
                for j in range(k):
                    o.covariance[j * k + j] = o.measures.residual * m.factor / n
            defined &= standard_errors(o, work, m, n) > LEAST_MARGIN
            sound[b] = defined and is_sound(o, gram, ld, m, n)
            o = Out(o.shift + k + 1, o.whitener + k * k, o.theta + k, o.jacobian + p * k,
                    o.covariance + k * k, o.params + p, o.se + p, o.measures + 1)
    rows.finite = known_finite
    return fits
