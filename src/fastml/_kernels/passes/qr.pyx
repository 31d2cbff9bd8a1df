"""The first pass: the triangle or the Gram matrix of sqrt(w) [1, X - s, y - s], and counts."""
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t

from ..families.family cimport Family
from ..linalg.triangle cimport unpack
from ..tiles.cursor cimport ONES, Cursor, Split, Tile
from ..tiles.isa cimport LD, TILE, padded, simd
from ..tiles.memory cimport clear, copy, doubles, scratch, zeros
from ..tiles.products cimport Blocks, Products, halves, products_for, weighted_sum
from ..tiles.records cimport (Digest, Fault, Tally, digests_in, faults_in, new_digests, new_faults,
                              new_tallies, tallies_in)
from ..tiles.rows cimport OFFSET, RESPONSE, WEIGHTS, Rows

# The base of the outcomes' digest, and its powers.
cdef uint64_t BASE = 0x9E3779B97F4A7C15ULL
cdef uint64_t[TILE + 1] POWERS
POWERS = [pow(int(BASE), exponent, 2**64) for exponent in range(TILE + 1)]


cdef struct Report:
    Tally* tally
    Digest* digest
    Fault* fault
    double* sums
    double* rounding  # NULL if every column is stored in double precision


cdef tuple new_report(Report* report, Rows rows, Family family):
    cdef Py_ssize_t problems = rows.problems
    tally, digest, fault = new_tallies(problems), new_digests(problems), new_faults(problems)
    report.tally, report.digest = tallies_in(tally), digests_in(digest)
    report.fault = faults_in(fault)
    rounding = zeros((problems, rows.width)) if rows.precision else None
    report.rounding = doubles(rounding) if rows.precision else NULL
    sums = zeros((problems, family.sums))
    report.sums = doubles(sums)
    return tally, digest, fault, sums, rounding


cdef inline bint is_rounded(double x, double precision) noexcept nogil:
    """Whether x is anything but a whole number that its type holds exactly."""
    x = fabs(x)
    return (x + 2.0**52) - 2.0**52 != x or x * precision > 1


cdef void note_rounding(Cursor cursor, double* rounding) noexcept nogil:
    """A column has its type's rounding error unless it holds whole numbers, which are exact."""
    cdef const Tile* t = &cursor.tile
    cdef const double* precision = cursor.rows.precision
    cdef bint compact = cursor.entries is not None
    cdef double unit
    cdef int i, j, c, e
    for j in range(1, t.width - 1):
        c = cursor.entries.column[j] if compact else j
        if rounding[c] == precision[c]:
            continue
        unit = 1 / cursor.scale[c]
        for i in range(t.n):
            if t.weight[i] != 0 and is_rounded((t.z[j * LD + i] + cursor.shift[c]) * unit,
                                               precision[c]):
                rounding[c] = precision[c]
                break
    if compact:
        for e in range(cursor.entries.lists.start[t.n]):
            c = cursor.entries.lists.column[e]
            if rounding[c] != precision[c] and is_rounded(
                    cursor.entries.lists.value[e] / cursor.scale[c], precision[c]):
                rounding[c] = precision[c]


cdef void count_rows(const Tile* t, Tally* tally, Digest* digest) noexcept nogil:
    cdef double[TILE + 1] buffer
    cdef const double* values
    cdef uint64_t hashed = 0
    cdef int f, i, kept
    tally.seen += t.n
    tally.live += t.live
    tally.nobs += weighted_sum(t.count, ONES, t.span) if t.uneven else t.n
    tally.mass += weighted_sum(t.weight, ONES, t.span) if t.uneven else t.n
    if t.field[<int>RESPONSE]:
        tally.response += weighted_sum(t.field[<int>RESPONSE], t.weight, t.span)
    if t.field[<int>WEIGHTS]:
        simd.log(buffer, t.field[<int>WEIGHTS], t.span)
        tally.log_weight += weighted_sum(buffer, t.count, t.span)
    for f in range(OFFSET):
        values = t.field[f]
        if not values:
            continue
        if t.live < t.n:
            kept = 0
            for i in range(t.n):
                buffer[kept] = values[i]
                kept += t.weight[i] != 0
            values = buffer
        hashed += (2 * f + 1) * simd.digest(values, POWERS, t.live)
    digest.hash += hashed * digest.power
    digest.power *= POWERS[t.live]


cdef void weigh_columns(const Tile* t, double* columns, int count) noexcept nogil:
    cdef double[TILE] root
    cdef int i
    if t.uneven:
        for i in range(t.span):
            root[i] = sqrt(t.weight[i])
        simd.scale_rows(columns, columns, count, t.span, root)


cdef bint next_tile(Cursor cursor, Family family, Report* report, Py_ssize_t b) noexcept nogil:
    """Move to problem b's next tile that has rows to use, counting all that it passes."""
    cdef Tile* t = &cursor.tile
    cdef Tally* tally = report.tally + b
    cdef double[TILE] working
    t.sums = report.sums + b * family.sums
    while cursor.next():
        count_rows(t, tally, report.digest + b)
        if report.rounding:
            note_rounding(cursor, report.rounding + b * cursor.rows.width)
        if t.live:
            cursor.respond(family.prepare(t, working, tally))
            return True
    tally.dropped, tally.gaps = cursor.dropped, cursor.gaps
    report.fault[b] = t.fault
    return False


def factorize(Rows rows, Py_ssize_t low, Py_ssize_t high, Family family, basis):
    """The fields of a ``FirstPass`` that follow its basis."""
    cdef int m = rows.width, ld = padded(m)
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef Report report
    cdef Py_ssize_t b
    triangle = zeros((rows.problems, m, m))
    arrays = new_report(&report, rows, family)
    cdef double* out = doubles(triangle)
    cdef double* r = scratch(cursor.owner, ld * ld)
    with nogil:
        for b in range(rows.problems):
            clear(r, ld * ld)
            cursor.start(b, low, high)
            while next_tile(cursor, family, &report, b):
                weigh_columns(t, t.z, m)
                simd.reflect(r, ld, t.z, m, m, t.span, &cursor.ahead)
            unpack(out + b * m * m, r, m)
    return (triangle, *arrays)


def gram_matrix(Rows rows, Py_ssize_t low, Py_ssize_t high, Family family, basis, bint extended):
    """As ``factorize``, with the Gram matrix in place of the triangle: see linalg/gram.pyx."""
    cdef Py_ssize_t m = rows.width, b
    cdef Cursor cursor = Cursor(rows, basis, True)
    cdef Split split = cursor.split(True)
    cdef Products products = products_for(split, extended)
    cdef Blocks gram = products.new_blocks()
    cdef Report report
    result = zeros((rows.problems, 1 + extended, m, m))
    arrays = new_report(&report, rows, family)
    cdef double* out = doubles(result)
    with nogil:
        for b in range(rows.problems):
            products.start_gram(&gram, halves(out, m * m, m, extended))
            cursor.start(b, low, high)
            while next_tile(cursor, family, &report, b):
                split = cursor.split(True)
                products.add_gram(&gram, &split, cursor.tile.weight, &cursor.ahead)
            products.close_gram(&gram)
            out += (1 + extended) * m * m
    return (result, *arrays)


def factorize_shared(Rows rows, Py_ssize_t low, Py_ssize_t high, Family family, basis,
                     Rows outcomes, outcome_basis):
    """As ``factorize``, for problems that share regressors and weights, which are reflected once.

    The regressors are read from the first problem of ``rows``. ``outcomes`` are all the problems'
    without them. The result holds only where every problem uses the same rows, which the tallies
    show.
    """
    cdef Py_ssize_t problems = outcomes.problems, b
    cdef int m = rows.width, k = m - 1, ld = padded(k), width = ld + problems, i, j
    cdef Cursor cursor = Cursor(rows, basis), each = Cursor(outcomes, outcome_basis)
    cdef Tile* t = &each.tile
    cdef Report report
    cdef double[TILE] working
    cdef Tally* tally
    cdef double* column
    triangle = zeros((problems, m, m))
    arrays = new_report(&report, rows, family)
    cdef double* out = doubles(triangle)
    cdef double* r = scratch(cursor.owner, ld * width)
    cdef double* tile = scratch(cursor.owner, width * LD)
    with nogil:
        clear(r, ld * width)
        clear(tile, ld * LD)
        cursor.start(0, low, high)
        while cursor.next():
            if report.rounding:
                note_rounding(cursor, report.rounding)
            for b in range(problems):
                tally, column = report.tally + b, tile + (ld + b) * LD
                each.start(b, cursor.position - cursor.tile.n, cursor.position)
                each.next()
                t.sums = report.sums + b * family.sums
                count_rows(t, tally, report.digest + b)
                each.respond(family.prepare(t, working, tally))
                copy(column, t.z + LD, t.span)
                weigh_columns(t, column, 1)
                tally.dropped += each.dropped
                if t.fault.reason:
                    report.fault[b] = t.fault
            copy(tile, cursor.tile.z, k * LD)
            weigh_columns(&cursor.tile, tile, k)
            simd.reflect(r, ld, tile, k, width, t.span, NULL)
            for b in range(problems):
                column = tile + (ld + b) * LD
                out[(b + 1) * m * m - 1] += weighted_sum(column, column, t.span)
        for b in range(problems):
            for i in range(k):
                for j in range(i, k):
                    out[i * m + j] = r[j * ld + i]
                out[i * m + k] = r[(ld + b) * ld + i]
            out[m * m - 1] = sqrt(out[m * m - 1])
            out += m * m
            if report.rounding and b:
                copy(report.rounding + b * m, report.rounding, m)
        report.tally.dropped += cursor.dropped
        if cursor.tile.fault.reason:
            report.fault[0] = cursor.tile.fault
    return (triangle, *arrays)
