/* Between a tile and row-major tables with one padded row per group, level or lag. */
#include "vec.h"

INLINE void read_rows(vec *v, const double *corner) {
    UNROLL for (int c = 0; c < VL; c++) v[c] = load(corner + c * FM_LD);
    transpose(v);
}

/* table[code_i] += row i */
static void scatter(double *table, int ld, const int32_t *code, const double *tile, int width,
                    int span) {
    for (int i = 0; i < span; i += VL)
        for (int j = 0; j < width; j += VL) {
            vec v[VL];
            read_rows(v, tile + j * FM_LD + i);
            UNROLL for (int r = 0; r < VL; r++) {
                double *at = table + (ptrdiff_t)code[i + r] * ld + j;
                store(at, load(at) + v[r]);
            }
        }
}

/* row i -= table[code_i] */
static void subtract(double *tile, int width, int span, const double *table, int ld,
                     const int32_t *code) {
    for (int i = 0; i < span; i += VL)
        for (int j = 0; j < width; j += VL) {
            vec v[VL];
            UNROLL for (int r = 0; r < VL; r++) v[r] = load(table + (ptrdiff_t)code[i + r] * ld + j);
            transpose(v);
            UNROLL for (int c = 0; c < VL; c++) {
                double *at = tile + (j + c) * FM_LD + i;
                store(at, load(at) - v[c]);
            }
        }
}

/* Row i <- the sum of the last `window` rows, this one included. `ring` holds those rows, the
   oldest at `position`, and then their sum. Rows from n on become zero. */
static void moving_sum(double *tile, int width, int n, double *ring, int ld, int64_t window,
                       int64_t position) {
    for (int j = 0; j < width; j += VL) {
        vec sum = load(ring + window * ld + j);
        int64_t oldest = position;
        for (int i = 0; i < n; i += VL) {
            vec v[VL];
            read_rows(v, tile + j * FM_LD + i);
            UNROLL for (int r = 0; r < VL; r++) {
                if (i + r >= n) continue;
                double *at = ring + oldest * ld + j;
                sum += v[r] - load(at);
                store(at, v[r]);
                v[r] = sum;
                oldest = oldest + 1 == window ? 0 : oldest + 1;
            }
            transpose(v);
            UNROLL for (int c = 0; c < VL; c++) store(tile + (j + c) * FM_LD + i, v[c]);
        }
        store(ring + window * ld + j, sum);
    }
}

INLINE void row_effect(vec *sum, const double *x, int ld, const int32_t *level, int factors,
                       int deep) {
    UNROLL for (int u = 0; u < deep; u++) sum[u] = load(x + (ptrdiff_t)level[0] * ld + u * VL);
    for (int f = 1; f < factors; f++)
        UNROLL for (int u = 0; u < deep; u++) sum[u] += load(x + (ptrdiff_t)level[f] * ld + u * VL);
}

INLINE void within_level(double *out, const double *x, int ld, fm_panel panel, int64_t level,
                         double *sums, int deep) {
    vec mean[3], effect[3];
    double mass = 0;
    int factors = panel.factors;
    UNROLL for (int u = 0; u < deep; u++) mean[u] = sums ? -load(sums + u * VL) : splat(0);
    for (int64_t i = panel.start[level]; i < panel.start[level + 1]; i++) {
        row_effect(effect, x, ld, panel.other + i * factors, factors, deep);
        UNROLL for (int u = 0; u < deep; u++)
            mean[u] = madd(effect[u], splat(panel.weight[i]), mean[u]);
        mass += panel.weight[i];
    }
    UNROLL for (int u = 0; u < deep; u++) {
        mean[u] *= 1 / mass;
        if (sums) store(sums + u * VL, -mean[u]);
    }
    for (int64_t i = panel.start[level]; i < panel.start[level + 1]; i++) {
        row_effect(effect, x, ld, panel.other + i * factors, factors, deep);
        for (int f = 0; f < factors; f++) {
            double *at = out + (ptrdiff_t)panel.other[i * factors + f] * ld;
            UNROLL for (int u = 0; u < deep; u++)
                store(at + u * VL,
                      madd(effect[u] - mean[u], splat(panel.weight[i]), load(at + u * VL)));
        }
    }
}

/* out += D' W (D x + a), D being the other factors' dummies. In each level, a makes the weighted
   sum of D x + a zero, or equal to the level's row of `sums`, which it then replaces. */
static void within(double *out, const double *x, int ld, fm_panel panel, int64_t first,
                   int64_t last) {
    for (int64_t level = first; level < last; level++) {
        int j = 0;
        UNROLL for (int deep = 3; deep > 0; deep--)
            for (; j + deep * VL <= ld; j += deep * VL)
                within_level(out + j, x + j, ld, panel, level,
                             panel.sums ? panel.sums + level * ld + j : NULL, deep);
    }
}
