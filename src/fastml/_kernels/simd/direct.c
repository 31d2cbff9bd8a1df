/* Products with the caller's doubles where they lie, which are adjacent along a row or down a
   column. A pass that needs no Gram matrix saves packing them into a tile. */
#include "vec.h"

/* How far ahead of its reads `add_columns` prefetches, in bytes: a few waits for memory. */
#define AHEAD 2048

INLINE void add_row_major(double *out, fm_values from, int width, int n, const double *centre,
                          const double *coef) {
    int whole = width / VL * VL, rest = width - whole;
    ptrdiff_t ahead = from.stride * VL * (1 + AHEAD / (8 * VL * width)) / 8; /* whole rows */
    for (int i = 0; i < n; i += VL) {
        const double *row[VL];
        vec sum[VL];
        UNROLL for (int r = 0; r < VL; r++) {
            row[r] = (const double *)(from.data + from.stride * least(i + r, n - 1));
            sum[r] = splat(0);
        }
        /* The rows to come are asked for in one run, which is theirs if they follow each other. */
        const char *run = (const char *)row[0];
        for (int j = 0; j < whole; j += VL) {
            UNROLL for (int at = 0; at < VL * VL; at += 8) prefetch(run, ahead + j * VL + at);
            UNROLL for (int r = 0; r < VL; r++)
                sum[r] = madd(load(row[r] + j) - load(centre + j), load(coef + j), sum[r]);
        }
        if (rest) {
            for (int at = whole * VL; at < width * VL; at += 8) prefetch(run, ahead + at);
            vec middle = load_first(centre + whole, rest, 0), by = load_first(coef + whole, rest, 0);
            UNROLL for (int r = 0; r < VL; r++)
                sum[r] = madd(load_first(row[r] + whole, rest, 0) - middle, by, sum[r]);
        }
        store(out + i, load(out + i) + lane_sums(sum));
    }
}

/* out_i += sum_j (x_ij - centre_j) coef_j. May write up to the tile's span. */
static void add_columns(double *out, fm_values from, ptrdiff_t column_stride, int width, int n,
                        const double *centre, const double *coef) {
    if (from.stride != 8) {
        add_row_major(out, from, width, n, centre, coef);
        return;
    }
    for (int j = 0; j < width; j++) {
        const double *x = (const double *)(from.data + j * column_stride);
        vec middle = splat(centre[j]), by = splat(coef[j]);
        int i = 0;
        for (; i + VL <= n; i += VL) {
            prefetch((const char *)x, i + AHEAD / 8);
            store(out + i, madd(load(x + i) - middle, by, load(out + i)));
        }
        if (i < n) store(out + i, madd(load_first(x + i, n - i, 0) - middle, by, load(out + i)));
    }
}

INLINE void row_major_dots(double *out, const char *first, ptrdiff_t stride, int width,
                           const double *centre, const double *v, int rows) {
    for (int j = 0; j < width; j += VL) {
        int count = least(VL, width - j), whole = count == VL;
        vec middle = whole ? load(centre + j) : load_first(centre + j, count, 0), sum = splat(0);
        UNROLL for (int r = 0; r < rows; r++) {
            const double *x = (const double *)(first + r * stride) + j;
            sum = madd((whole ? load(x) : load_first(x, count, 0)) - middle, splat(v[r]), sum);
        }
        store(out + j, load(out + j) + sum);
    }
}

/* out_j += sum_i (x_ij - centre_j) v_i. May write up to the padded width. */
static void add_column_dots(double *out, fm_values from, ptrdiff_t column_stride, int width, int n,
                            const double *centre, const double *v) {
    if (from.stride != 8) {
        int i = 0;
        for (; i + 8 <= n; i += 8)
            row_major_dots(out, from.data + i * from.stride, from.stride, width, centre, v + i, 8);
        for (; i < n; i++)
            row_major_dots(out, from.data + i * from.stride, from.stride, width, centre, v + i, 1);
        return;
    }
    for (int j = 0; j < width; j++) {
        const double *x = (const double *)(from.data + j * column_stride);
        vec middle = splat(centre[j]), sum[4] = {{0}};
        int i = 0;
        for (; i + 4 * VL <= n; i += 4 * VL)
            UNROLL for (int u = 0; u < 4; u++)
                sum[u] = madd(load(x + i + u * VL) - middle, load(v + i + u * VL), sum[u]);
        for (; i < n; i += VL) {
            int count = least(VL, n - i);
            sum[0] = madd(load_first(x + i, count, 0) - middle, load_first(v + i, count, 0), sum[0]);
        }
        out[j] += total(sum[0] + sum[1] + sum[2] + sum[3]);
    }
}
