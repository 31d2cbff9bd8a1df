"""The first pass: the triangular factor of sqrt(w) [1, X - s, y - s], with counts and faults."""
cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint64_t

from ..tiles.cursor cimport NAMED_ROWS, ONES, Cursor, Fault, Tile
from ..families.family cimport DROPPED, GAPS, LIVE, LOG_WEIGHT, MASS, NOBS, SEEN, TALLIES, Family
from ..tiles.isa cimport LD, PAD, TILE, padded, simd
from ..tiles.memory cimport clear, copy, data_of, doubles, longs, scratch, zeros
from ..tiles.rows cimport OFFSET, WEIGHTS, Rows
from ..linalg.triangle cimport unpack

# The outcomes' digest is a polynomial hash, so it merges whatever the blocks were.
cdef uint64_t BASE = 0x9E3779B97F4A7C15ULL
cdef uint64_t[TILE + 1] POWERS
POWERS = [pow(int(BASE), exponent, 2**64) for exponent in range(TILE + 1)]


cdef struct Report:
    double* tally
    uint64_t* digest  # the hash, and the base to the number of rows in it
    Fault* fault


cdef tuple new_report(Report* report, Py_ssize_t problems):
    tally, digest = zeros((problems, <int>TALLIES)), zeros((problems, 2), cnp.NPY_UINT64)
    fault = zeros((problems, 3 + NAMED_ROWS), cnp.NPY_INT64)
    report.tally, report.fault = doubles(tally), <Fault*>longs(fault)
    report.digest = <uint64_t*>data_of(digest, cnp.NPY_UINT64)
    cdef Py_ssize_t b
    for b in range(problems):
        report.digest[2 * b + 1] = 1
    return tally, digest, fault


cdef double weighted_sum(const double* x, const double* weight, int span) noexcept nogil:
    cdef double[PAD] lanes
    cdef int i, lane
    clear(lanes, PAD)
    for i in range(span // PAD):
        for lane in range(PAD):
            lanes[lane] += x[i * PAD + lane] * weight[i * PAD + lane]
    for lane in range(1, PAD):
        lanes[0] += lanes[lane]
    return lanes[0]


cdef void count_rows(const Tile* t, double* tally, uint64_t* digest) noexcept nogil:
    cdef double[TILE + 1] buffer
    cdef const double* values
    cdef uint64_t hashed = 0
    cdef int f, i, kept
    tally[<int>SEEN] += t.n
    tally[<int>LIVE] += t.live
    tally[<int>NOBS] += weighted_sum(t.count, ONES, t.span) if t.uneven else t.n
    tally[<int>MASS] += weighted_sum(t.weight, ONES, t.span) if t.uneven else t.n
    if t.field[<int>WEIGHTS]:
        simd.log(buffer, t.field[<int>WEIGHTS], t.span)
        tally[<int>LOG_WEIGHT] += weighted_sum(buffer, t.count, t.span)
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
    digest[0] += hashed * digest[1]
    digest[1] *= POWERS[t.live]


cdef void weigh_columns(const Tile* t, double* columns, int count) noexcept nogil:
    cdef double[TILE] root
    cdef int i
    if t.uneven:
        for i in range(t.span):
            root[i] = sqrt(t.weight[i])
        simd.scale_rows(columns, columns, count, t.span, root)


def factorize(Rows rows, Py_ssize_t low, Py_ssize_t high, Family family, basis):
    """Per problem: the triangle, the tally, the digest and the first fault."""
    cdef int m = rows.width, ld = padded(m)
    cdef Cursor cursor = Cursor(rows, basis)
    cdef Tile* t = &cursor.tile
    cdef Report report
    cdef double[TILE] working
    cdef double* tally
    cdef Py_ssize_t b
    triangle = zeros((rows.problems, m, m))
    arrays = new_report(&report, rows.problems)
    cdef double* out = doubles(triangle)
    cdef double* r = scratch(cursor.owner, ld * ld)
    with nogil:
        for b in range(rows.problems):
            tally = report.tally + b * TALLIES
            clear(r, ld * ld)
            cursor.start(b, low, high)
            while cursor.next():
                count_rows(t, tally, report.digest + 2 * b)
                if t.live:
                    cursor.respond(family.prepare(t, working, tally))
                    weigh_columns(t, t.z, m)
                    simd.reflect(r, ld, t.z, m, m, t.span, &cursor.ahead)
            tally[<int>DROPPED], tally[<int>GAPS] = cursor.dropped, cursor.gaps
            report.fault[b] = t.fault
            unpack(out + b * m * m, r, m)
    return (triangle, *arrays)


def factorize_shared(Rows rows, Py_ssize_t low, Py_ssize_t high, Family family, basis,
                     Rows outcomes, outcome_basis):
    """As ``factorize``, for problems that share regressors and weights, which are reflected once.

    ``rows`` are the first problem's. ``outcomes`` are all the problems' without regressors. The
    result holds only where every problem uses the same rows, which the tallies show.
    """
    cdef Py_ssize_t problems = outcomes.problems, b
    cdef int m = rows.width, k = m - 1, ld = padded(k), width = ld + problems, i, j
    cdef Cursor cursor = Cursor(rows, basis), each = Cursor(outcomes, outcome_basis)
    cdef Tile* t = &each.tile
    cdef Report report
    cdef double[TILE] working
    cdef double* tally
    cdef double* column
    triangle = zeros((problems, m, m))
    arrays = new_report(&report, problems)
    cdef double* out = doubles(triangle)
    cdef double* r = scratch(cursor.owner, ld * width)
    cdef double* tile = scratch(cursor.owner, width * LD)
    with nogil:
        clear(r, ld * width)
        clear(tile, ld * LD)
        cursor.start(0, low, high)
        while cursor.next():
            for b in range(problems):
                tally, column = report.tally + b * TALLIES, tile + (ld + b) * LD
                each.start(b, cursor.position - cursor.tile.n, cursor.position)
                each.next()
                count_rows(t, tally, report.digest + 2 * b)
                each.respond(family.prepare(t, working, tally))
                copy(column, t.z + LD, t.span)
                weigh_columns(t, column, 1)
                tally[<int>DROPPED] += each.dropped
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
        report.tally[<int>DROPPED] += cursor.dropped
        if cursor.tile.fault.reason:
            report.fault[0] = cursor.tile.fault
    return (triangle, *arrays)


def merge_digests(first, second):
    """The digest of the rows of ``first`` followed by those of ``second``."""
    result = second * first[:, 1:]
    result[:, 0] += first[:, 0]
    return result


def merge_faults(first, second, int64_t offset=0):
    """The first kind of fault in two blocks. ``offset`` is added to the second's row numbers."""
    result = first.copy()
    cdef Fault* a = <Fault*>longs(result)
    cdef const Fault* later = <Fault*>longs(second)
    cdef int i
    for _ in range(len(first)):
        if not a.reason:
            a.reason, a.column = later.reason, later.column
        if a.reason == later.reason and a.column == later.column:
            for i in range(min(NAMED_ROWS - a.count, later.count)):
                a.row[a.count + i] = later.row[i] + offset
            a.count += later.count
        a, later = a + 1, later + 1
    return result
