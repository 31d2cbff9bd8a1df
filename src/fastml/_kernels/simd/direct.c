/* Products with the caller's doubles where they lie, which are adjacent along a row or down a
   column. A pass that needs no Gram matrix saves packing them into a tile. */
#include "vec.h"

/* Columns are read a few at a time, and asked for this many rows ahead. Rows need no such help. */
enum { STREAMS = 4, AHEAD = 64 };

INLINE void add_row_major(double *out, fm_values from, int width, int n, const double *centre,
                          const double *coef) {
    int whole = width / VL * VL, rest = width - whole;
    for (int i = 0; i < n; i += VL) {
        const double *row[VL];
        vec sum[VL];
        UNROLL for (int r = 0; r < VL; r++) {
            row[r] = (const double *)(from.data + from.stride * least(i + r, n - 1));
            sum[r] = splat(0);
        }
        for (int j = 0; j < whole; j += VL)
            UNROLL for (int r = 0; r < VL; r++)
                sum[r] = madd(load(row[r] + j) - load(centre + j), load(coef + j), sum[r]);
        if (rest) {
            vec middle = load_first(centre + whole, rest, 0);
            vec by = load_first(coef + whole, rest, 0);
            UNROLL for (int r = 0; r < VL; r++)
                sum[r] = madd(load_first(row[r] + whole, rest, 0) - middle, by, sum[r]);
        }
        store(out + i, load(out + i) + lane_sums(sum));
    }
}

INLINE void add_column_major(double *out, const char *first, ptrdiff_t column_stride, int count,
                             int n, const double *centre, const double *coef) {
    /* A column alone is one of a frame's, whose next turn comes a whole tile later. */
    int ahead = count == 1 ? FM_TILE : AHEAD;
    for (int i = 0; i < n; i += VL) {
        vec sum = load(out + i);
        UNROLL for (int c = 0; c < count; c++) {
            const double *x = (const double *)(first + c * column_stride) + i;
            prefetch((const char *)x, ahead);
            vec values = i + VL <= n ? load(x) : load_first(x, n - i, 0);
            sum = madd(values - splat(centre[c]), splat(coef[c]), sum);
        }
        store(out + i, sum);
    }
}

/* out_i += sum_j (x_ij - centre_j) coef_j. May write up to the tile's span. */
static void add_columns(double *out, fm_values from, ptrdiff_t column_stride, int width, int n,
                        const double *centre, const double *coef) {
    if (from.stride != 8) {
        add_row_major(out, from, width, n, centre, coef);
        return;
    }
    int j = 0;
    UNROLL for (int count = STREAMS; count > 0; count /= STREAMS)
        for (; j + count <= width; j += count)
            add_column_major(out, from.data + j * column_stride, column_stride, count, n,
                             centre + j, coef + j);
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
            vec values = load_first(x + i, count, 0);
            sum[0] = madd(values - middle, load_first(v + i, count, 0), sum[0]);
        }
        out[j] += total(sum[0] + sum[1] + sum[2] + sum[3]);
    }
}
