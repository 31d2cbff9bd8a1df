/* Elementary and special functions of a tile's column. The tests state their error in ULP. */
#include "coefficients.h"
#include "vec.h"

/* Adding this leaves a small number's nearest integer in the low bits. */
#define ROUNDER 0x1.8p52

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Horner's rule, highest power first. */
INLINE vec polynomial(vec x, const double *coefficient, int count) {
    vec sum = splat(coefficient[0]);
    UNROLL for (int i = 1; i < count; i++) sum = madd(sum, x, splat(coefficient[i]));
    return sum;
}

INLINE vec clamp(vec x, double low, double high) {
    return choose(x < low, splat(low), choose(x > high, splat(high), x));
}

INLINE vec power_of_two(vec k) { return (vec)(((bits)(k + ROUNDER) + 1023) << 52); }

/* exp(x) = 2^k (1 + result) */
INLINE vec reduced_expm1(vec x, vec *k) {
    *k = madd(x, splat(LOG2_E), splat(ROUNDER)) - ROUNDER;
    vec r = madd(*k, splat(-LN2_LOW), madd(*k, splat(-LN2_HIGH), x));
    return madd(r * r, polynomial(r, EXP_TAIL, COUNT(EXP_TAIL)), r);
}

INLINE vec vec_exp(vec x) {
    vec k, growth = reduced_expm1(clamp(x, -746, 710), &k);
    /* Two factors, so that results near overflow and subnormal ones are right. */
    vec half = madd(k, splat(0.5), splat(ROUNDER)) - ROUNDER;
    return (growth + 1) * power_of_two(half) * power_of_two(k - half);
}

INLINE vec vec_expm1(vec x) {
    vec k, growth = reduced_expm1(clamp(x, -40, 710), &k);
    vec half_scale = power_of_two(k - 1);
    return choose(k == 0, growth, madd(growth, half_scale, half_scale - 0.5) * 2);
}

/* log(x) + small. With x = 2^k (1 + f) and s = f / (2 + f), log(1 + f) = 2 atanh(s). */
INLINE vec log_plus(vec x, vec small) {
    mask subnormal = x < 0x1p-1022;
    vec normal = choose(subnormal, x * 0x1p54, x);
    bits biased = ((bits)normal + ((bits)splat(1) - (bits)splat(SQRT_HALF))) >> 52;
    vec f = (vec)((bits)normal - ((biased - 1023) << 52)) - 1;
    vec k = (vec)(biased | (bits)splat(0x1p52)) - (0x1p52 + 1023);
    k = choose(subnormal, k - 54, k);
    vec s = f / (f + 2), square = s * s, half_square = 0.5 * f * f;
    vec tail = madd(square, polynomial(square, LOG_TAIL, COUNT(LOG_TAIL)), half_square);
    vec rest = madd(s, tail, madd(k, splat(LN2_LOW), small));
    vec result = madd(k, splat(LN2_HIGH), f - (half_square - rest));
    vec special = choose(x == 0, splat(-INFINITY), choose(x < 0, splat(NAN), x));
    return choose((x > 0) & (x < INFINITY), result, special);
}

INLINE vec vec_log(vec x) { return log_plus(x, splat(0)); }

INLINE vec vec_log1p(vec x) {
    vec sum = x + 1;
    return log_plus(sum, (x - (sum - 1)) / sum);
}

/* exp(x^2) erfc(x) for x >= 0. (1 + 2x) times it is smooth in (x - c) / (x + c). */
INLINE vec vec_erfcx(vec x) {
    vec t = 1 - 2 * ERFCX_CENTRE / (x + ERFCX_CENTRE), square = t * t;
    vec smooth = madd(polynomial(square, ERFCX_ODD, COUNT(ERFCX_ODD)), t,
                      polynomial(square, ERFCX_EVEN, COUNT(ERFCX_EVEN)));
    return 0.5 * smooth / (x + 0.5);
}

INLINE void apply(double *out, const double *x, int n, vec (*function)(vec)) {
    for (int i = 0; i < n; i += VL) store(out + i, function(load(x + i)));
}

static void tile_exp(double *out, const double *x, int n) { apply(out, x, n, vec_exp); }
static void tile_expm1(double *out, const double *x, int n) { apply(out, x, n, vec_expm1); }
static void tile_log(double *out, const double *x, int n) { apply(out, x, n, vec_log); }
static void tile_log1p(double *out, const double *x, int n) { apply(out, x, n, vec_log1p); }
static void tile_erfcx(double *out, const double *x, int n) { apply(out, x, n, vec_erfcx); }

/* The remainder lgamma(x) - (x - 1/2) log x + x - log(2 pi) / 2 for x > 0 and, unless `slope` is
   NULL, its two derivatives. Likelihoods use it in place of lgamma, digamma and trigamma, whose
   leading terms cancel on paper. Below STIRLING_FROM, the recurrence moves x up by that much. */
static void tile_stirling(double *value, double *slope, double *curve, const double *x, int n) {
    for (int i = 0; i < n; i += VL) {
        vec given = load(x + i);
        mask near = given < (double)STIRLING_FROM;
        vec low = choose(near, given, splat(1)), far = choose(near, given + STIRLING_FROM, given);
        /* (x + 1) ... (x + STIRLING_FROM - 1) over far^(STIRLING_FROM - 1), and derivatives. */
        vec product = splat(1), first = splat(0), second = splat(0), power = splat(1);
        vec inverse = 1 / far, square = inverse * inverse;
        UNROLL for (int step = 1; step < STIRLING_FROM; step++) {
            vec term = low + (double)step;
            second = madd(second, term, first + first);
            first = madd(first, term, product);
            product *= term;
            power *= inverse;
        }
        vec gap = -vec_log(low * inverse);
        vec moved = madd(low + 0.5, gap, -vec_log(product * power)) - STIRLING_FROM;
        vec series = inverse * polynomial(square, STIRLING_VALUE, COUNT(STIRLING_VALUE));
        store(value + i, series + choose(near, moved, splat(0)));
        if (!slope) continue;
        vec own = 1 / low, over_product = 1 / product, harmonic = first * over_product;
        moved = gap - 0.5 * (own + inverse) - harmonic;
        series = square * polynomial(square, STIRLING_SLOPE, COUNT(STIRLING_SLOPE));
        store(slope + i, series + choose(near, moved, splat(0)));
        moved = inverse - own + 0.5 * (own * own + square) +
                (harmonic * harmonic - second * over_product);
        series = square * inverse * polynomial(square, STIRLING_CURVE, COUNT(STIRLING_CURVE));
        store(curve + i, series + choose(near, moved, splat(0)));
    }
}
