/* Sums by level, and effects by row. Tables are narrow, so these loops use vectors of at most
   FM_LANES doubles whatever the instruction set. effects.h describes the arguments. */
#include "effects.h"
#include "vec.h"

enum { NARROW = VL < FM_LANES ? VL : FM_LANES };
typedef double narrow __attribute__((vector_size(8 * NARROW), aligned(8), may_alias));

INLINE narrow *lanes_at(const double *table, int ld, int64_t row) {
    return (narrow *)(table + row * ld);
}

INLINE int32_t level_of(const int32_t *code, int64_t i) { return code[i] < 0 ? 0 : code[i]; }

/* Between NARROW rows of a table and as many columns of a tile. */
INLINE void flip(narrow *v) {
#if VL <= 4
    vec own[VL];
    UNROLL for (int r = 0; r < VL; r++) own[r] = v[r];
    transpose(own);
    UNROLL for (int r = 0; r < VL; r++) v[r] = own[r];
#else
    narrow a = v[0], b = v[1], c = v[2], d = v[3];
    UNROLL for (int r = 0; r < NARROW; r++) v[r] = (narrow){a[r], b[r], c[r], d[r]};
#endif
}

/* For up to NARROW rows. The tile and the weights must be readable that far. */
INLINE void scatter_rows(double *table, int ld, const fm_term *terms, int count, int64_t row,
                         const double *corner, const double *weight, int rows) {
    narrow z[NARROW];
    UNROLL for (int c = 0; c < NARROW; c++)
        z[c] = *lanes_at(corner, FM_LD, c) * *(const narrow *)weight;
    flip(z);
    for (int t = 0; t < count; t++) {
        const fm_term term = terms[t];
        const double *own = table + term.first * ld;
        if (term.by)
            for (int r = 0; r < rows; r++)
                *lanes_at(own, ld, level_of(term.code, row + r)) += z[r] * term.by[row + r];
        else
            UNROLL for (int r = 0; r < rows; r++)
                *lanes_at(own, ld, level_of(term.code, row + r)) += z[r];
    }
}

static void scatter_levels(double *table, int ld, const fm_term *terms, int count, int64_t row,
                           const double *tile, int n, const double *weight, fm_ahead *ahead) {
    for (int j = 0; j < ld; j += NARROW) {
        const double *columns = tile + j * FM_LD;
        const char *run[NARROW];
        UNROLL for (int c = 0; c < NARROW; c++) run[c] = next_run(ahead, columns);
        int i = 0;
        for (; i + NARROW <= n; i += NARROW) {
            /* Each cache line is asked for once, by every other step. */
            UNROLL for (int c = 0; c < NARROW / 2; c++) prefetch(run[2 * c + i / NARROW % 2], i);
            scatter_rows(table + j, ld, terms, count, row + i, columns + i, weight + i, NARROW);
        }
        if (i < n)
            scatter_rows(table + j, ld, terms, count, row + i, columns + i, weight + i, n - i);
    }
}

INLINE void subtract_rows(const double *table, int ld, const fm_term *terms, int count,
                          const int64_t *index, int64_t row, double *corner, int rows) {
    narrow sum[NARROW] = {0};
    for (int t = 0; t < count; t++) {
        const fm_term term = terms[t];
        const double *own = table + term.first * ld;
        UNROLL for (int r = 0; r < rows; r++) {
            int64_t at = index ? index[r] : row + r;
            narrow effect = *lanes_at(own, ld, level_of(term.code, at));
            if (term.by) effect *= term.by[at];
            sum[r] += effect;
        }
    }
    flip(sum);
    UNROLL for (int c = 0; c < NARROW; c++) *lanes_at(corner, FM_LD, c) -= sum[c];
}

static void subtract_levels(const double *table, int ld, const fm_term *terms, int count,
                            const int64_t *index, int64_t row, double *tile, int n) {
    for (int j = 0; j < ld; j += NARROW) {
        double *columns = tile + j * FM_LD;
        int i = 0;
        for (; !index && i + NARROW <= n; i += NARROW)
            subtract_rows(table + j, ld, terms, count, NULL, row + i, columns + i, NARROW);
        for (; i < n; i += NARROW)
            subtract_rows(table + j, ld, terms, count, index ? index + i : NULL, row + i,
                          columns + i, least(n - i, NARROW));
    }
}

/* What is known when `within_groups` is compiled, so that the usual cases have no branches. */
typedef struct {
    int main_count, other_count, sloped, weighted;
} known_shape;

INLINE double entry_of(const fm_term *term, int64_t i, known_shape shape) {
    return shape.sloped && term->by ? term->by[i] : 1;
}

INLINE narrow effect_of_row(const double *x, int ld, const fm_term *other, int64_t i,
                            known_shape shape) {
    narrow sum = *lanes_at(x, ld, other->first + other->code[i]) * entry_of(other, i, shape);
    for (int t = 1; t < shape.other_count; t++)
        sum += *lanes_at(x, ld, other[t].first + other[t].code[i]) * entry_of(other + t, i, shape);
    return sum;
}

INLINE void within_group(const fm_groups *g, const fm_term *other, fm_tables to, int64_t group,
                         int lane, known_shape shape) {
    const int p = shape.main_count, ld = to.ld;
    const int64_t low = g->start[group], high = g->start[group + 1];
    const double *inverse = g->inverse + group * p * p, *weight = g->weight;
    narrow sums[FM_MAX_TERMS], own[FM_MAX_TERMS], zero = {0};
    for (int a = 0; a < p; a++)
        sums[a] = to.sums ? *lanes_at(to.sums + lane, ld, g->main[a].first + group) : zero;
    if (to.x)
        for (int64_t i = low; i < high; i++) {
            narrow effect = effect_of_row(to.x + lane, ld, other, i, shape);
            if (shape.weighted) effect *= weight[i];
            for (int a = 0; a < p; a++) sums[a] -= effect * entry_of(g->main + a, i, shape);
        }
    for (int a = 0; a < p; a++) {
        own[a] = sums[0] * inverse[a * p];
        for (int b = 1; b < p; b++) own[a] += sums[b] * inverse[a * p + b];
        if (to.effects) *lanes_at(to.effects + lane, ld, g->main[a].first + group) = own[a];
    }
    if (!to.out) return;
    for (int64_t i = low; i < high; i++) {
        narrow fitted = own[0];
        if (to.x) fitted += effect_of_row(to.x + lane, ld, other, i, shape);
        for (int a = 1; a < p; a++) fitted += own[a] * entry_of(g->main + a, i, shape);
        if (shape.weighted) fitted *= weight[i];
        for (int t = 0; t < shape.other_count; t++)
            *lanes_at(to.out + lane, ld, other[t].first + other[t].code[i]) +=
                fitted * entry_of(other + t, i, shape);
    }
}

INLINE void within_groups(const fm_groups *groups, fm_tables tables, int64_t first, int64_t last,
                          known_shape shape) {
    /* Local copies, which the stores to the tables cannot alias. */
    const fm_groups g = *groups;
    const fm_term pair[2] = {g.other[0], g.other[shape.other_count > 1]};
    for (int64_t group = first; group < last; group++)
        if (!g.visit || g.visit[group])
            for (int lane = 0; lane < tables.ld; lane += NARROW)
                within_group(&g, shape.other_count > 2 ? g.other : pair, tables, group, lane,
                             shape);
}

INLINE void within_plain(const fm_groups *g, fm_tables tables, int64_t first, int64_t last,
                         int others) {
    if (g->weight)
        within_groups(g, tables, first, last, (known_shape){1, others, 0, 1});
    else
        within_groups(g, tables, first, last, (known_shape){1, others, 0, 0});
}

static void within_levels(const fm_groups *g, fm_tables tables, int64_t first, int64_t last) {
    int sloped = g->main_count > 1;
    for (int t = 0; t < g->other_count; t++) sloped |= g->other[t].by != NULL;
    if (sloped)
        within_groups(g, tables, first, last,
                      (known_shape){g->main_count, g->other_count, 1, g->weight != NULL});
    else if (g->other_count == 1)
        within_plain(g, tables, first, last, 1);
    else if (g->other_count == 2)
        within_plain(g, tables, first, last, 2);
    else
        within_plain(g, tables, first, last, g->other_count);
}

static const fm_effect_kernels effect_kernels = {
    .scatter = scatter_levels,
    .subtract = subtract_levels,
    .within = within_levels,
};
