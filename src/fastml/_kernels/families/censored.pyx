"""Location-scale likelihoods under any censoring: durations on the log scale, and the tobit.

With z = (outcome - index) / sigma, a row contributes the log of a density, of a tail or of a
difference of tails, less the log of the upper tail at its entry. Rows are sorted by kind within a
tile, so that each vector function runs only on the rows that need it.
"""
from libc.math cimport INFINITY, exp, log, log1p, sqrt

from ..tiles.cursor cimport Tile
from .family cimport FREE, Family, OneIndex, TwoIndices
from ..tiles.isa cimport LD, PAD, TILE, padded, simd
from .laws cimport Curve, Law, Shape, law_named
from ..tiles.memory cimport clear, copy
from .outcomes cimport check_durations, check_limits, duration_bounds, tobit_bounds
from ..tiles.records cimport Tally
from ..tiles.rows cimport ENTRY, OBSERVED_AT, UPPER

ctypedef TwoIndices Terms

cdef enum Kind:
    EMPTY, ABOVE, BELOW, BETWEEN, EXACT, BETWEEN_LOW, KINDS

# Under this width in z and in the log tail, a difference of tails would lose more digits than
# three-point Gauss-Legendre quadrature of the density does.
cdef double NARROW = 0.02
cdef double[3] NODES, NODE_WEIGHTS
NODES = [0.5, 0.5 - sqrt(0.15), 0.5 + sqrt(0.15)]
NODE_WEIGHTS = [8.0 / 18, 5.0 / 18, 5.0 / 18]


cdef struct Subset:
    int n
    int row[TILE + 1]


cdef struct Standard:
    const double* index
    double over_sigma


cdef void chain(Shape shape, const double* outcome, const Subset* rows, Standard s,
                Terms* out) noexcept nogil:
    """The terms of shape(z) for a subset of the rows, side by side."""
    cdef double[TILE + PAD] z
    cdef Curve g
    cdef double bend
    cdef int i
    for i in range(rows.n):
        z[i] = (outcome[rows.row[i]] - s.index[rows.row[i]]) * s.over_sigma
    clear(z + rows.n, PAD)
    shape(z, padded(rows.n), &g)
    for i in range(padded(rows.n)):
        bend = g.slope[i] + z[i] * g.curve[i]
        out.value[i] = g.value[i]
        out.slope[i] = -g.slope[i] * s.over_sigma
        out.curve[i] = -g.curve[i] * s.over_sigma * s.over_sigma
        out.extra_slope[i] = -z[i] * g.slope[i]
        out.extra_curve[i] = -z[i] * bend
        out.cross[i] = -bend * s.over_sigma


cdef inline void place(Terms* out, const Subset* rows, const Terms* part) noexcept nogil:
    cdef int i, c
    for i in range(rows.n):
        for c in range(6):
            (<double*>out)[c * LD + rows.row[i]] = (<const double*>part)[c * LD + i]


cdef inline void blend(Terms* a, const Terms* b, int i, double share) noexcept nogil:
    """The derivatives of log(A + B) from those of log A and log B, with share = B / (A + B)."""
    cdef double slope = b.slope[i] - a.slope[i], extra = b.extra_slope[i] - a.extra_slope[i]
    cdef double spread = share * (1 - share)
    if share == 0:  # B's derivatives may have overflowed
        return
    a.slope[i] += share * slope
    a.extra_slope[i] += share * extra
    a.curve[i] += share * (b.curve[i] - a.curve[i]) - spread * slope * slope
    a.extra_curve[i] += share * (b.extra_curve[i] - a.extra_curve[i]) - spread * extra * extra
    a.cross[i] += share * (b.cross[i] - a.cross[i]) - spread * slope * extra


cdef void difference(Shape tail, const double* near, const double* far, const Subset* rows,
                     Standard s, Terms* out, Subset* narrow) noexcept nogil:
    """log(tail(near) - tail(far)). Adds the rows where that is not accurate to ``narrow``."""
    cdef Terms a, b
    cdef double[TILE] drop, ratio, rest
    cdef int i, row, n = padded(rows.n)
    chain(tail, near, rows, s, &a)
    chain(tail, far, rows, s, &b)
    for i in range(n):
        drop[i] = b.value[i] - a.value[i]
    simd.exp(ratio, drop, n)
    simd.expm1(rest, drop, n)
    for i in range(n):
        ratio[i] /= rest[i]
        rest[i] = -rest[i]
    simd.log(rest, rest, n)
    for i in range(rows.n):
        a.value[i] += rest[i]
        blend(&a, &b, i, ratio[i])
        row = narrow.row[narrow.n] = rows.row[i]
        narrow.n += (drop[i] > -NARROW) & (abs(far[row] - near[row]) * s.over_sigma < NARROW)
    place(out, rows, &a)


cdef void quadrature(Shape density, const double* start, const double* width, const Subset* rows,
                     Standard s, double extra, Terms* out) noexcept nogil:
    cdef Terms mixed, node
    cdef double[TILE] outcome, mass, part
    cdef int i, j
    for j in range(3):
        for i in range(rows.n):
            outcome[rows.row[i]] = start[rows.row[i]] + NODES[j] * width[i]
        chain(density, outcome, rows, s, &node if j else &mixed)
        for i in range(padded(rows.n)):
            part[i] = node.value[i] - mixed.value[i] if j else 0
        simd.exp(part, part, rows.n)
        for i in range(rows.n):
            mass[i] = NODE_WEIGHTS[j] * part[i] + (mass[i] if j else 0)
            if j:
                blend(&mixed, &node, i, NODE_WEIGHTS[j] * part[i] / mass[i])
    for i in range(rows.n):
        mixed.value[i] += log(mass[i] * width[i]) - extra
        mixed.extra_slope[i] -= 1
    place(out, rows, &mixed)


cdef class Censored(Family):
    cdef str name
    cdef Law law
    cdef bint timed
    cdef double floor  # the lower bound that says nothing

    def __init__(self, str law, bint timed, bint free_scale):
        self.name, self.law, self.timed = law, law_named(law), timed
        self.indices = 1 + free_scale
        self.floor = 0 if timed else -INFINITY

    def __reduce__(self):
        return Censored, (self.name, self.timed, self.indices == 2)

    cdef void bounds(self, const Tile* tile, double* lower, double* upper) noexcept nogil:
        if self.timed:
            duration_bounds(tile, lower, upper)
        else:
            tobit_bounds(tile, lower, upper)

    cdef inline int kind(self, const Tile* tile, int i, double lower, double upper) noexcept nogil:
        if tile.field[<int>ENTRY] and lower == tile.field[<int>ENTRY][i] and upper == INFINITY:
            return EMPTY
        return (lower > self.floor) + 2 * (upper < INFINITY) + (lower >= upper)

    cdef void transform(self, const Tile* tile, double* out, const double* given) noexcept nogil:
        cdef int i
        if self.timed:
            simd.log(out, given, tile.span)
        else:
            for i in range(tile.span):
                out[i] = given[i] * tile.scale - tile.origin

    cdef const double* prepare(self, Tile* tile, double* working, Tally* tally) noexcept nogil:
        cdef double[TILE] lower, upper
        cdef double[KINDS] counts
        cdef int i, kind
        if self.timed:
            check_durations(tile)
        else:
            check_limits(tile)
        self.bounds(tile, lower, upper)
        clear(counts, KINDS)
        for i in range(tile.span):
            kind = self.kind(tile, i, lower[i], upper[i])
            counts[kind] += tile.count[i]
            working[i] = max(lower[i], upper[i] if kind >= BELOW else self.floor)
            if kind == BETWEEN:
                working[i] = 0.5 * lower[i] + 0.5 * upper[i]
            elif kind == EMPTY:
                working[i], tile.weight[i], tile.uneven = 1, 0, True
        tally.exact += counts[<int>EXACT]
        tally.left_censored += counts[<int>BELOW]
        tally.right_censored += counts[<int>ABOVE] + counts[<int>EMPTY]
        tally.interval_censored += counts[<int>BETWEEN]
        if self.timed:
            simd.log(working, working, tile.span)
        return working

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef OneIndex* out = <OneIndex*>terms
        cdef TwoIndices both
        if self.indices == 2:
            self.evaluate_at(tile, index, index[LD], <TwoIndices*>terms)
            return
        self.evaluate_at(tile, index, 0, &both)
        copy(out.value, both.value, tile.span)
        copy(out.slope, both.slope, tile.span)
        copy(out.curve, both.curve, tile.span)

    cdef void evaluate_at(self, const Tile* tile, const double* index, double extra,
                          Terms* out) noexcept nogil:
        cdef double[TILE] lower, upper, low, high, width
        cdef const double* entry = tile.field[<int>ENTRY]
        cdef Standard s = Standard(index, exp(-extra))
        cdef Subset[KINDS] subsets
        cdef Subset* rows
        cdef Subset* narrow = subsets + <int>EMPTY
        cdef Terms part
        cdef double log_scale = 0 if self.timed else log(tile.scale)
        cdef int i, c, kind
        self.bounds(tile, lower, upper)
        self.transform(tile, low, lower)
        if not self.timed or tile.field[<int>UPPER] or tile.field[<int>OBSERVED_AT]:
            self.transform(tile, high, upper)
        else:
            clear(high, tile.span)
        for kind in range(KINDS):
            subsets[kind].n = 0
        for i in range(tile.span):  # with no branch on the kind, which cannot be predicted
            kind = self.kind(tile, i, lower[i], upper[i])
            kind += (BETWEEN_LOW - BETWEEN) * ((kind == BETWEEN) & (high[i] < index[i]))
            rows = subsets + kind
            rows.row[rows.n] = i
            rows.n += 1

        for i in range(subsets[<int>EMPTY].n):
            for c in range(6):
                (<double*>out)[c * LD + subsets[<int>EMPTY].row[i]] = 0
        rows = subsets + <int>EXACT
        chain(self.law.density, low, rows, s, &part)
        for i in range(rows.n):
            part.value[i] += log_scale - extra - (low[rows.row[i]] if self.timed else 0)
            part.extra_slope[i] -= 1
        place(out, rows, &part)
        chain(self.law.upper, low, subsets + <int>ABOVE, s, &part)
        place(out, subsets + <int>ABOVE, &part)
        chain(self.law.lower, high, subsets + <int>BELOW, s, &part)
        place(out, subsets + <int>BELOW, &part)

        narrow.n = 0
        difference(self.law.upper, low, high, subsets + <int>BETWEEN, s, out, narrow)
        difference(self.law.lower, high, low, subsets + <int>BETWEEN_LOW, s, out, narrow)
        for i in range(narrow.n):
            c = narrow.row[i]
            width[i] = log1p((upper[c] - lower[c]) / lower[c])
        quadrature(self.law.density, low, width, narrow, s, extra, out)

        if entry:
            rows.n = 0
            for i in range(tile.span):
                rows.row[rows.n] = i
                rows.n += (entry[i] > 0) & (self.kind(tile, i, lower[i], upper[i]) != EMPTY)
            self.transform(tile, low, entry)
            chain(self.law.upper, low, rows, s, &part)
            for i in range(rows.n):
                for c in range(6):
                    (<double*>out)[c * LD + rows.row[i]] -= (<double*>&part)[c * LD + i]

    cdef void signs(self, const Tile* tile, double* out) noexcept nogil:
        cdef double[TILE] lower, upper
        cdef const double* entry = tile.field[<int>ENTRY]
        cdef int i, kind
        self.bounds(tile, lower, upper)
        for i in range(tile.span):
            kind = self.kind(tile, i, lower[i], upper[i])
            if kind == BETWEEN and entry and lower[i] == entry[i]:
                kind = BELOW
            out[i] = FREE if kind == EMPTY else 1 if kind == ABOVE else -1 if kind == BELOW else 0
