"""Least squares for problems of one tile each, finished while the tile is in the cache.

With Z = [1, X - x_1] and Z'Z / n = R'R, the whitener is W = R^-1 and theta = W'Z'y / n. Cholesky's
method loses the square of the condition number, so the caller keeps only the mild problems.
"""
from libc.math cimport NAN, fabs, sqrt
from libc.stdint cimport uint64_t

from ..tiles.cursor cimport ONES, Cursor, Tile
from ..tiles.terms cimport load_regressors
from ..tiles.isa cimport LD, TILE, padded, simd
from ..tiles.memory cimport clear, doubles, scratch
from ..tiles.records cimport Digest, Measures, Tally, digests_in, measures_in, tallies_in
from ..tiles.rows cimport RESPONSE, Rows, Window, load_operand
from .batched cimport fill_powers


cdef struct Model:
    int k  # the tile's columns but the response
    int constant  # the user's column that is the constant, or 0 if one is added
    double level  # that column's value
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
                             const double* zeros) noexcept nogil:
    cdef Window first = Window(problem, 0, NULL, 1)
    cdef int j
    load_regressors(t.z, rows, first, ONES, zeros, False)
    load_operand(t.z + (t.width - 1) * LD, rows.field + <int>RESPONSE, 0, first, 1, 0)
    for j in range(1, t.width):
        shift[j] = t.z[j * LD]


cdef void decompose(Out out, const double* gram, int ld, double* r, Model model) noexcept nogil:
    """W and theta from the lower triangle of [Z y]'[Z y] / n. Row j of ``r`` gets R's column j."""
    cdef int k = model.k, i, j, c
    cdef double total, pivot
    for j in range(k + 1):
        if j and j == model.constant:  # all zeros, once it is shifted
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
    cdef int k = model.k, first = model.constant > 0, i, j
    cdef double* constant = out.jacobian + (model.constant - first) * k
    cdef double* row
    cdef double length, mean, shifted = 1, raw = 1
    for j in range(k):
        constant[j] = out.whitener[j]
    for i in range(1, k):
        if i == model.constant:
            continue
        row, length = out.jacobian + (i - first) * k, 0
        for j in range(i, k):
            row[j] = out.whitener[i * k + j]
            constant[j] -= row[j] * out.shift[i]
            length += row[j] * row[j]
        shifted = max(length * gram[i * ld + i], shifted)
        raw = max(length * (sqrt(gram[i * ld + i]) + fabs(out.shift[i])) ** 2, raw)
    for j in range(k):
        constant[j] /= model.level
    for i in range(k - first):
        row, mean = out.jacobian + i * k, 0
        for j in range(k):
            mean += row[j] * out.theta[j]
        out.params[i] = mean + row[0] * out.shift[k]
    out.measures.condition, out.measures.raw_condition = sqrt(shifted), sqrt(raw)
    out.measures.total = out.measures.spread = gram[k * ld + k] - out.theta[0] * out.theta[0]
    out.measures.size = sqrt(gram[k * ld + k]) + fabs(out.shift[k])


cdef double sandwich(Out out, Cursor cursor, double* meat, int ld, Model model) noexcept nogil:
    """The sum of e^2 u u' / (1 - h)^power over n^2. Returns the least 1 - h."""
    cdef Tile* t = &cursor.tile
    cdef int k = model.k, i, j
    cdef double[TILE] weight, free
    cdef double residual, least = 1, share = 1.0 / t.n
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
        if free[i] < least:
            least = free[i]
    clear(meat, ld * ld)
    simd.gram(meat, ld, t.z, k, t.span, weight, &cursor.ahead)
    for i in range(k):
        for j in range(i + 1):
            residual = meat[i * ld + j] * (model.factor * share * share)
            out.covariance[i * k + j] = out.covariance[j * k + i] = residual
    return least


cdef double standard_errors(Out out, double* product, Model model, int n) noexcept nogil:
    """Returns the least ratio of a variance to what it would be with errors of one variance."""
    cdef int k = model.k, p = k - (model.constant > 0), i, j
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


def fit_small(Rows rows, model, out):
    """Fill in the arrays of ``out``, which start as zeros. Its ``margin`` is the least of any row's
    1 - leverage and any variance's ratio to the classical one, or NaN if the constant is not so."""
    cdef Model m = Model(rows.width - 1, model.constant, model.level, model.power, model.factor)
    cdef int k = m.k, ld = padded(k + 1), p = k - (m.constant > 0), n = rows.length, j
    cdef Cursor cursor = Cursor(rows, out.basis)
    cdef Tile* t = &cursor.tile
    cdef Out o = Out(doubles(out.basis.shift), doubles(out.whitener), doubles(out.theta),
                     doubles(out.jacobian), doubles(out.covariance), doubles(out.params),
                     doubles(out.se), measures_in(out.measures))
    cdef Digest* digest = digests_in(out.digest)
    cdef Tally* tally = tallies_in(out.tally)
    cdef double* margin = doubles(out.margin)
    cdef double* gram = scratch(cursor.owner, 3 * ld * ld)
    cdef double* work = gram + ld * ld
    cdef double* zeros = work + ld * ld
    cdef double[TILE] share
    cdef uint64_t[TILE + 1] powers
    cdef Py_ssize_t b
    fill_powers(powers, n)
    clear(zeros, ld)
    for j in range(TILE):
        share[j] = 1.0 / n
    with nogil:
        for b in range(rows.problems):
            shift_by_first_row(o.shift, rows, t, b, zeros)
            cursor.start(b, 0, n)
            cursor.next()
            digest[b].hash = simd.digest(t.field[<int>RESPONSE], powers, n)
            cursor.respond(t.field[<int>RESPONSE])
            clear(gram, ld * ld)
            simd.gram(gram, ld, t.z, k + 1, t.span, share, NULL if m.power >= 0 else &cursor.ahead)
            gram[0] = 1
            decompose(o, gram, ld, work, m)
            map_to_user(o, gram, ld, m)
            tally[b].response = n * (o.theta[0] + o.shift[k])
            margin[b] = 1
            if m.power >= 0:
                margin[b] = sandwich(o, cursor, work, ld, m)
            else:
                for j in range(k):
                    o.covariance[j * k + j] = o.measures.residual * m.factor / n
            margin[b] = min(standard_errors(o, work, m, n), margin[b])
            if m.constant and (gram[m.constant * (ld + 1)] or o.shift[m.constant] != m.level):
                margin[b] = NAN
            o = Out(o.shift + k + 1, o.whitener + k * k, o.theta + k, o.jacobian + p * k,
                    o.covariance + k * k, o.params + p, o.se + p, o.measures + 1)
