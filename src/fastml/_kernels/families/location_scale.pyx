"""The terms of a density, a tail or an interval of z = (outcome - location) / sigma.

The indices are the location, log sigma if it is free, and the log of a frailty's variance if there
is one. The terms of a subset of a tile's rows lie side by side until they are put in place.
"""
from libc.math cimport log, sqrt

from ..tiles.cursor cimport ONES
from ..tiles.isa cimport PAD, padded, simd
from ..tiles.memory cimport clear, copy
from .family cimport curve_term, slope_term, term_count
from .frailty cimport FrailCurve, frail_lower, frail_spell
from .laws cimport Curve

# Under this width in z and in the log tail, a difference of tails would lose more digits than
# three-point Gauss-Legendre quadrature of the density does.
cdef double NARROW = 0.02
cdef double[3] NODES, NODE_WEIGHTS
NODES = [0.5, 0.5 - sqrt(0.15), 0.5 + sqrt(0.15)]
NODE_WEIGHTS = [8.0 / 18, 5.0 / 18, 5.0 / 18]


cdef inline double* slopes(double* terms, int a) noexcept nogil:
    return terms + slope_term(a) * LD


cdef inline double* curves(const Model* model, double* terms, int a, int b) noexcept nogil:
    return terms + curve_term(model.indices, a, b) * LD


cdef inline void minus_product(double* out, const double* a, const double* b, int n) noexcept nogil:
    cdef int i
    for i in range(n):
        out[i] = -a[i] * b[i]


cdef void chain(const Model* model, const FrailCurve* g, const double* z, const double* over_sigma,
                int n, double* terms) noexcept nogil:
    """The chain rule, with dz = -dlocation / sigma - z dlog sigma."""
    cdef double[TILE] bend
    cdef double* out = curves(model, terms, 0, 0)
    cdef int i, scale = model.scale, frailty = model.frailty
    copy(terms, g.in_z.value, n)
    minus_product(slopes(terms, 0), g.in_z.slope, over_sigma, n)
    for i in range(n):
        out[i] = -g.in_z.curve[i] * over_sigma[i] * over_sigma[i]
    if scale:
        for i in range(n):
            bend[i] = g.in_z.slope[i] + z[i] * g.in_z.curve[i]
        minus_product(slopes(terms, scale), g.in_z.slope, z, n)
        minus_product(curves(model, terms, scale, 0), bend, over_sigma, n)
        minus_product(curves(model, terms, scale, scale), bend, z, n)
    if frailty:
        for i in range(n):
            bend[i] = -g.cross[i]
        copy(slopes(terms, frailty), g.slope, n)
        minus_product(curves(model, terms, frailty, 0), bend, over_sigma, n)
        minus_product(curves(model, terms, frailty, frailty), g.curve, ONES, n)
        if scale:
            minus_product(curves(model, terms, frailty, scale), bend, z, n)


cdef void ended_or_lasted(const Model* model, const double* outcome, const double* ended, int span,
                          double* terms) noexcept nogil:
    """For a whole tile, the log density where ``ended`` is 1 and the log upper tail where it is 0.

    That is the log tail plus ``ended`` times the log hazard, so the rows need no sorting.
    """
    cdef double[TILE] z
    cdef FrailCurve g
    cdef double* scale_slope = slopes(terms, model.scale)
    cdef int i
    for i in range(span):
        z[i] = (outcome[i] - model.location[i]) * model.over_sigma[i]
    if model.frailty:
        frail_spell(&model.law, z, ended, model.log_frailty, span, &g)
    else:
        model.law.spell(z, ended, span, &g.in_z)
    chain(model, &g, z, model.over_sigma, span, terms)
    if model.scale:
        for i in range(span):
            terms[i] -= ended[i] * model.log_scale[i]
            scale_slope[i] -= ended[i]


cdef void evaluate_part(const Model* model, Part part, const double* z, int n,
                        FrailCurve* g) noexcept nogil:
    if model.frailty and part == LOWER_TAIL:
        frail_lower(&model.law, z, model.log_frailty, n, g)
    elif model.frailty:
        frail_spell(&model.law, z, ONES if part == DENSITY else NULL, model.log_frailty, n, g)
    elif part == DENSITY:
        model.law.density(z, n, <Curve*>g)
    elif part == UPPER_TAIL:
        model.law.upper(z, n, <Curve*>g)
    else:
        model.law.lower(z, n, <Curve*>g)


cdef void part_terms(const Model* model, Part part, const double* outcome, const Subset* rows,
                     double* terms) noexcept nogil:
    """The terms of the outcome's log density or log tail, for a subset of the rows."""
    cdef double[TILE + PAD] z, over_sigma
    cdef FrailCurve g
    cdef int i, row
    if not rows.n:
        return
    for i in range(rows.n):
        row = rows.row[i]
        over_sigma[i] = model.over_sigma[row]
        z[i] = (outcome[row] - model.location[row]) * over_sigma[i]
    clear(z + rows.n, PAD)
    clear(over_sigma + rows.n, PAD)
    evaluate_part(model, part, z, padded(rows.n), &g)
    chain(model, &g, z, over_sigma, padded(rows.n), terms)
    if part == DENSITY and model.scale:
        for i in range(rows.n):
            terms[i] -= model.log_scale[rows.row[i]]
            slopes(terms, model.scale)[i] -= 1


cdef void place(const Model* model, double* terms, const Subset* rows,
                const double* part) noexcept nogil:
    cdef int i, c
    for c in range(term_count(model.indices)):
        for i in range(rows.n):
            terms[c * LD + rows.row[i]] = part[c * LD + i]


cdef void blend(const Model* model, double* first, double* second, const double* share,
                int n) noexcept nogil:
    """The derivatives of log(A + B) from those of log A and log B, with share = B / (A + B).

    They replace A's. Where B has no share its own may have overflowed, and are not used.
    """
    cdef double* mixed
    cdef double* gap
    cdef const double* other_gap
    cdef const double* curve
    cdef double change
    cdef int a, b, i
    for a in range(model.indices):
        mixed, gap = slopes(first, a), slopes(second, a)
        for i in range(n):
            gap[i] = gap[i] - mixed[i] if share[i] != 0 else 0
            mixed[i] += share[i] * gap[i]
        for b in range(a + 1):
            mixed, curve = curves(model, first, a, b), curves(model, second, a, b)
            other_gap = slopes(second, b)
            for i in range(n):
                change = curve[i] - mixed[i] - (1 - share[i]) * gap[i] * other_gap[i]
                mixed[i] += share[i] * change if share[i] != 0 else 0


cdef void difference(const Model* model, Part tail, const double* near, const double* far,
                     const Subset* rows, double* terms, Subset* narrow) noexcept nogil:
    """log(tail(near) - tail(far)). Adds the rows where that is not accurate to ``narrow``."""
    cdef double[MOST_TERMS * LD] larger, smaller
    cdef double[TILE] drop, share, rest
    cdef int i, row, n = padded(rows.n)
    part_terms(model, tail, near, rows, larger)
    part_terms(model, tail, far, rows, smaller)
    for i in range(n):
        drop[i] = smaller[i] - larger[i]
    simd.exp(share, drop, n)
    simd.expm1(rest, drop, n)
    for i in range(n):
        share[i] /= rest[i]
        rest[i] = -rest[i]
    simd.log(rest, rest, n)
    blend(model, larger, smaller, share, rows.n)
    for i in range(rows.n):
        larger[i] += rest[i]
        row = narrow.row[narrow.n] = rows.row[i]
        narrow.n += ((drop[i] > -NARROW)
                     & (abs(far[row] - near[row]) * model.over_sigma[row] < NARROW))
    place(model, terms, rows, larger)


cdef void quadrature(const Model* model, const double* start, const double* width,
                     const Subset* rows, double* terms) noexcept nogil:
    """The log of the density's integral over narrow intervals, whose widths lie side by side."""
    cdef double[MOST_TERMS * LD] mixed, node
    cdef double[TILE] outcome, mass, share
    cdef int i, j
    for j in range(3):
        for i in range(rows.n):
            outcome[rows.row[i]] = start[rows.row[i]] + NODES[j] * width[i]
        part_terms(model, DENSITY, outcome, rows, &node[0] if j else &mixed[0])
        for i in range(padded(rows.n)):
            share[i] = node[i] - mixed[i] if j else 0
        simd.exp(share, share, rows.n)
        for i in range(rows.n):
            mass[i] = NODE_WEIGHTS[j] * share[i] + (mass[i] if j else 0)
            share[i] *= NODE_WEIGHTS[j] / mass[i]
        if j:
            blend(model, mixed, node, share, rows.n)
    for i in range(rows.n):
        mixed[i] += log(mass[i] * width[i])
    place(model, terms, rows, mixed)
