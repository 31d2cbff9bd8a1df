"""Location-scale likelihoods under any censoring: durations on the log scale, and the tobit.

A row contributes the log of a density, of a tail or of a difference of tails, less the log of the
upper tail at its entry. Rows are sorted by kind within a tile, so that each vector function runs
only on the rows that need it. Spells that are exact or right censored mostly need no sorting.
"""
from libc.math cimport INFINITY, exp, log, log1p
from libc.string cimport memcmp

from ..tiles.cursor cimport Tile
from ..tiles.isa cimport LD, TILE, simd
from ..tiles.memory cimport clear
from ..tiles.records cimport Tally
from ..tiles.rows cimport ENTRY, OBSERVED_AT, UPPER
from .family cimport FREE, Family, term_count
from .laws cimport Law, law_named
from .location_scale cimport (DENSITY, LOWER_TAIL, MOST_TERMS, UPPER_TAIL, Model, Subset,
                              difference, ended_or_lasted, part_terms, place, quadrature)
from .outcomes cimport check_durations, check_limits, duration_bounds, tobit_bounds

# What is known of a row's outcome. An interval below the location is best taken from lower tails.
cdef enum Kind:
    EMPTY, ABOVE, BELOW, BETWEEN, EXACT, BETWEEN_LOW, KINDS


cdef bint mark_events(const double* lower, const double* upper, int span,
                      double* ended) noexcept nogil:
    """For spells that are exact or right censored. False if some are at time 0."""
    cdef int i
    for i in range(span):
        ended[i] = 1.0 if upper[i] < INFINITY else 0.0
    for i in range(span):
        if lower[i] == 0:
            return False
    return True


cdef bint count_plain_spells(const Tile* tile, const double* lower, const double* upper,
                             Tally* tally) noexcept nogil:
    cdef double[TILE] ended
    cdef double events = 0, spells = 0
    cdef int i
    if not mark_events(lower, upper, tile.span, ended):
        return False
    for i in range(tile.span):
        events += tile.count[i] * ended[i]
        spells += tile.count[i]
    tally.exact += events
    tally.right_censored += spells - events
    return True


cdef class Censored(Family):
    cdef str name
    cdef Law law
    cdef bint timed, free_scale, frailty
    cdef double floor  # the lower bound that says nothing

    def __init__(self, str law, bint timed, bint free_scale, bint frailty=False):
        self.name, self.law, self.timed = law, law_named(law), timed
        self.free_scale, self.frailty, self.indices = free_scale, frailty, 1 + free_scale + frailty
        self.floor = 0 if timed else -INFINITY

    def __reduce__(self):
        return Censored, (self.name, self.timed, self.free_scale, self.frailty)

    cdef void bounds(self, const Tile* tile, double* lower, double* upper) noexcept nogil:
        if self.timed:
            duration_bounds(tile, lower, upper)
        else:
            tobit_bounds(tile, lower, upper)

    cdef inline int kind(self, const Tile* tile, int i, double lower, double upper) noexcept nogil:
        if tile.field[<int>ENTRY] and lower == tile.field[<int>ENTRY][i] and upper == INFINITY:
            return EMPTY
        return (lower > self.floor) + 2 * (upper < INFINITY) + (lower >= upper)

    cdef inline bint has_intervals(self, const Tile* tile) noexcept nogil:
        return tile.field[<int>UPPER] != NULL or tile.field[<int>OBSERVED_AT] != NULL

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
        if self.timed and not self.has_intervals(tile) and not tile.field[<int>ENTRY]:
            if count_plain_spells(tile, lower, upper, tally):
                simd.log(working, lower, tile.span)
                return working
        clear(counts, KINDS)
        for i in range(tile.span):
            kind = self.kind(tile, i, lower[i], upper[i])
            counts[kind] += tile.count[i]
            working[i] = upper[i] if kind == BELOW else lower[i]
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

    cdef void describe(self, Model* model, const Tile* tile, const double* index) noexcept nogil:
        """A tobit's location is in the scaled response's units, and its sigma in the user's."""
        cdef const double* log_scale = index + LD
        cdef double log_unit = 0 if self.timed else log(tile.scale), common
        cdef int i, span = tile.span
        model.law, model.indices, model.scale = self.law, self.indices, self.free_scale
        model.location, model.log_scale = index, log_scale
        model.frailty = self.indices - 1 if self.frailty else 0
        model.log_frailty = index[model.frailty * LD]
        if self.free_scale and memcmp(log_scale, log_scale + 1, (span - 1) * sizeof(double)):
            for i in range(span):
                model.over_sigma[i] = -log_scale[i] - log_unit
            simd.exp(model.over_sigma, model.over_sigma, span)
        else:
            common = exp(-log_scale[0] - log_unit) if self.free_scale else 1
            for i in range(span):
                model.over_sigma[i] = common

    cdef void evaluate(self, const Tile* tile, const double* index, double* terms) noexcept nogil:
        cdef double[TILE] lower, upper, low
        cdef Model model
        self.describe(&model, tile, index)
        self.bounds(tile, lower, upper)
        self.transform(tile, low, lower)
        if not self.unsorted(&model, tile, lower, upper, low, terms):
            self.sorted(&model, tile, lower, upper, low, terms)
        if tile.field[<int>ENTRY]:
            self.truncate(&model, tile, lower, upper, terms)

    cdef bint unsorted(self, const Model* model, const Tile* tile, const double* lower,
                       const double* upper, const double* low, double* terms) noexcept nogil:
        """Fill in the terms if all are of positive times, exact or right censored."""
        cdef double[TILE] ended
        cdef int i
        if not self.timed or self.has_intervals(tile) or not (self.law.spell or self.frailty):
            return False
        if not mark_events(lower, upper, tile.span, ended):
            return False
        ended_or_lasted(model, low, ended, tile.span, terms)
        for i in range(tile.span):
            terms[i] -= ended[i] * low[i]
        return True

    cdef void sorted(self, const Model* model, const Tile* tile, const double* lower,
                     const double* upper, const double* low, double* terms) noexcept nogil:
        cdef double[TILE] high, width
        cdef double[MOST_TERMS * LD] part
        cdef Subset[KINDS] subsets
        cdef Subset* rows
        cdef Subset narrow
        cdef int i, c, kind, row
        if not self.timed or self.has_intervals(tile):
            self.transform(tile, high, upper)
        else:
            clear(high, tile.span)
        for kind in range(KINDS):
            subsets[kind].n = 0
        for i in range(tile.span):  # with no branch on the kind, which cannot be predicted
            kind = self.kind(tile, i, lower[i], upper[i])
            kind += (BETWEEN_LOW - BETWEEN) * ((kind == BETWEEN) & (high[i] < model.location[i]))
            rows = subsets + kind
            rows.row[rows.n] = i
            rows.n += 1

        rows = subsets + <int>EMPTY
        for i in range(rows.n):
            for c in range(term_count(self.indices)):
                terms[c * LD + rows.row[i]] = 0
        rows = subsets + <int>EXACT
        part_terms(model, DENSITY, low, rows, part)
        if self.timed:  # from the density of the log time to that of the time
            for i in range(rows.n):
                part[i] -= low[rows.row[i]]
        place(model, terms, rows, part)
        part_terms(model, UPPER_TAIL, low, subsets + <int>ABOVE, part)
        place(model, terms, subsets + <int>ABOVE, part)
        part_terms(model, LOWER_TAIL, high, subsets + <int>BELOW, part)
        place(model, terms, subsets + <int>BELOW, part)

        narrow.n = 0
        difference(model, UPPER_TAIL, low, high, subsets + <int>BETWEEN, terms, &narrow)
        difference(model, LOWER_TAIL, high, low, subsets + <int>BETWEEN_LOW, terms, &narrow)
        for i in range(narrow.n):
            row = narrow.row[i]
            width[i] = log1p((upper[row] - lower[row]) / lower[row])
        quadrature(model, low, width, &narrow, terms)

    cdef void truncate(self, const Model* model, const Tile* tile, const double* lower,
                       const double* upper, double* terms) noexcept nogil:
        """Condition on having lasted until the entry."""
        cdef const double* entry = tile.field[<int>ENTRY]
        cdef double[TILE] log_entry
        cdef double[MOST_TERMS * LD] part
        cdef Subset late
        cdef int i, c, count = term_count(self.indices)
        late.n = 0
        for i in range(tile.span):
            late.row[late.n] = i
            if self.kind(tile, i, lower[i], upper[i]) != EMPTY:
                late.n += entry[i] > 0
                continue
            for c in range(count):
                terms[c * LD + i] = 0
        self.transform(tile, log_entry, entry)
        part_terms(model, UPPER_TAIL, log_entry, &late, part)
        for c in range(count):
            for i in range(late.n):
                terms[c * LD + late.row[i]] -= part[c * LD + i]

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
