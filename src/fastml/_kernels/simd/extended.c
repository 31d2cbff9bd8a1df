/* Residuals and their products with the columns in double-double arithmetic. */
#include "vec.h"

/* high + low += x, keeping the rounding error (Knuth's two-sum). */
INLINE void add_exactly(vec *high, vec *low, vec x) {
    vec sum = *high + x, part = sum - *high;
    *low += (*high - (sum - part)) + (x - part);
    *high = sum;
}

/* a * b - product, exactly. Without a fused multiply-add the factors are split (Dekker). */
INLINE vec product_error(vec a, vec b, vec product) {
#if FUSED
    return madd(a, b, -product);
#else
    vec a_wide = a * 134217729.0, a_top = a_wide - (a_wide - a), a_rest = a - a_top;
    vec b_wide = b * 134217729.0, b_top = b_wide - (b_wide - b), b_rest = b - b_top;
    return ((a_top * b_top - product) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest;
#endif
}

INLINE void add_product(vec *high, vec *low, vec x, vec by_high, vec by_low) {
    vec product = x * by_high;
    *low += madd(x, by_low, product_error(x, by_high, product));
    add_exactly(high, low, product);
}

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
