/* Products in double-double arithmetic. */
#include "extended.h"

/* With r = tile * coef: (high + low)[j] += sum_i tile_ij w_i r_i. Returns sum_i w_i r_i^2. */
static double residual_products(double *high, double *low, const double *tile, int width, int span,
                                const double *coef_high, const double *coef_low,
                                const double *weight) {
    double weighted_high[FM_TILE], weighted_low[FM_TILE];
    vec squares = splat(0);
    for (int i = 0; i < span; i += VL) {
        vec r = splat(0), rest = splat(0), r_low = splat(0), w = load(weight + i);
        for (int j = 0; j < width; j++)
            add_product(&r, &rest, load(tile + j * FM_LD + i), splat(coef_high[j]),
                        splat(coef_low[j]));
        add_exactly(&r, &r_low, rest);
        vec product = w * r;
        store(weighted_high + i, product);
        store(weighted_low + i, madd(w, r_low, product_error(w, r, product)));
        squares = madd(product, r, squares);
    }
    for (int first = 0; first < width; first += VL) {
        vec sum[VL] = {{0}}, rest[VL] = {{0}};
        for (int c = 0; c < least(VL, width - first); c++) {
            vec top = splat(0), bottom = splat(0);
            for (int i = 0; i < span; i += VL)
                add_product(&top, &bottom, load(tile + (first + c) * FM_LD + i),
                            load(weighted_high + i), load(weighted_low + i));
            sum[c] = top;
            rest[c] = bottom;
        }
        vec top = load(high + first), bottom = load(low + first) + lane_sums(rest);
        transpose(sum);
        UNROLL for (int lane = 0; lane < VL; lane++) add_exactly(&top, &bottom, sum[lane]);
        store(high + first, top);
        store(low + first, bottom);
    }
    return total(squares);
}

/* Terms between two normalisations; their rows of b also stay in the first-level cache. */
#define EXACT_TERMS 64

/* out += a * b for one row of a and `deep` vectors of columns, the last with `count` lanes. */
INLINE void exact_strip(fm_matrix out, fm_matrix a, ptrdiff_t a_column, fm_matrix b, int inner,
                        int deep, int count) {
    pair sum[2];
    UNROLL for (int u = 0; u < deep; u++)
        sum[u] = (pair){load_first(out.high + u * VL, count, 0),
                        load_first(out.low + u * VL, count, 0)};
    for (int l = 0; l < inner; l++) {
        if (a.high[l * a_column] == 0) continue; /* half of a triangle */
        pair by = {splat(a.high[l * a_column]), splat(a.low ? a.low[l * a_column] : 0)};
        UNROLL for (int u = 0; u < deep; u++) {
            ptrdiff_t at = l * b.ld + u * VL;
            vec x = deep > 1 ? load(b.high + at) : load_first(b.high + at, count, 0);
            if (b.low) {
                vec rest = deep > 1 ? load(b.low + at) : load_first(b.low + at, count, 0);
                sum[u].low = madd(rest, by.high, sum[u].low);
            }
            sum[u] = plus_product(sum[u], x, by, 1);
        }
    }
    UNROLL for (int u = 0; u < deep; u++) {
        pair result = normalized(sum[u]);
        store_first(out.high + u * VL, result.high, count);
        store_first(out.low + u * VL, result.low, count);
    }
}

INLINE fm_matrix moved(fm_matrix matrix, ptrdiff_t by) {
    return (fm_matrix){matrix.high + by, matrix.low ? matrix.low + by : NULL, matrix.ld};
}

/* out += a * b, with `a_column` between the columns of a. a and b may lack low parts. */
static void exact_matmul(fm_matrix out, fm_matrix a, ptrdiff_t a_column, fm_matrix b, int rows,
                         int inner, int columns) {
    for (int l = 0; l < inner; l += EXACT_TERMS)
        for (int c = 0; c < columns;) {
            int terms = least(EXACT_TERMS, inner - l), whole = c + 2 * VL <= columns;
            fm_matrix right = moved(b, l * b.ld + c);
            for (int r = 0; r < rows; r++) {
                fm_matrix to = moved(out, r * out.ld + c), left = moved(a, r * a.ld + l * a_column);
                if (whole) exact_strip(to, left, a_column, right, terms, 2, VL);
                else exact_strip(to, left, a_column, right, terms, 1, least(VL, columns - c));
            }
            c += whole ? 2 * VL : VL;
        }
}
