/* Double-double arithmetic: a number is the unevaluated sum of a high and a low part. */
#ifndef FASTML_EXTENDED_H
#define FASTML_EXTENDED_H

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

/* The functions below serve plain arithmetic too, where `exact` is 0 and low parts are unused. */
typedef struct {
    vec high, low;
} pair;

INLINE pair single(vec x) { return (pair){x, splat(0)}; }

INLINE pair times(vec a, vec b, int exact) {
    return exact ? (pair){a * b, product_error(a, b, a * b)} : single(a * b);
}

/* sum + x * by */
INLINE pair plus_product(pair sum, vec x, pair by, int exact) {
    if (!exact) return single(madd(x, by.high, sum.high));
    add_product(&sum.high, &sum.low, x, by.high, by.low);
    return sum;
}

/* The same number with a low part below the last bit of the high one. Without this, the rounding
   errors of a long sum's low part would grow with the number of terms. */
INLINE pair normalized(pair x) {
    vec high = x.high + x.low;
    return (pair){high, x.low - (high - x.high)};
}

INLINE pair load_pair(fm_matrix from, ptrdiff_t at, int exact) {
    return (pair){load(from.high + at), exact ? load(from.low + at) : splat(0)};
}

INLINE void store_pair(fm_matrix to, ptrdiff_t at, pair x, int exact) {
    if (exact) x = normalized(x);
    store(to.high + at, x.high);
    if (exact) store(to.low + at, x.low);
}

#endif
