/* From the caller's memory into a tile: out = x * scale - shift. */
#include "vec.h"

INLINE double half_to_double(uint16_t half) {
    int exponent = half >> 10 & 31, fraction = half & 1023;
    double size = exponent == 0    ? ldexp(fraction, -24)
                  : exponent == 31 ? (fraction ? NAN : INFINITY)
                                   : ldexp(fraction + 1024, exponent - 25);
    return half >> 15 ? -size : size;
}

/* Values need not be aligned. */
#define AS(type, at) (((const struct __attribute__((packed, may_alias)) { type v; } *)(at))->v)

INLINE double read_value(const char *at, int type) {
    switch (type) {
    case FM_F64: return AS(double, at);
    case FM_F32: return AS(float, at);
    case FM_F16: return half_to_double(AS(uint16_t, at));
    case FM_LONG_DOUBLE: return (double)AS(long double, at);
    case FM_I8: return AS(int8_t, at);
    case FM_I16: return AS(int16_t, at);
    case FM_I32: return AS(int32_t, at);
    case FM_I64: return (double)AS(int64_t, at);
    case FM_U8: return AS(uint8_t, at);
    case FM_U16: return AS(uint16_t, at);
    case FM_U32: return AS(uint32_t, at);
    case FM_U64: return (double)AS(uint64_t, at);
    default: return AS(uint8_t, at) != 0;
    }
}

INLINE const char *row_address(fm_values from, int i) {
    return from.data + from.stride * (from.index ? from.index[i] : i);
}

/* Scattered rows come twice as fast if all are asked for before the first is needed. */
INLINE void ask_for_rows(fm_values from, int n, int bytes) {
    for (int i = 0; from.index && i < n; i++)
        for (int at = 0; at < bytes; at += 64) __builtin_prefetch(row_address(from, i) + at, 0, 2);
}

INLINE void convert(double *out, fm_values from, int n, double scale, double shift, int type,
                    int size) {
    ask_for_rows(from, n, size);
    if (from.index)
        for (int i = 0; i < n; i++) out[i] = read_value(row_address(from, i), type) * scale - shift;
    else if (from.stride == size)
        for (int i = 0; i < n; i++) out[i] = read_value(from.data + i * size, type) * scale - shift;
    else
        for (int i = 0; i < n; i++) out[i] = read_value(row_address(from, i), type) * scale - shift;
}

static void load_column(double *out, fm_values from, int n, double scale, double shift) {
    switch (from.swapped ? -1 : from.type) {
    case FM_F64: convert(out, from, n, scale, shift, FM_F64, 8); return;
    case FM_F32: convert(out, from, n, scale, shift, FM_F32, 4); return;
    case FM_I64: convert(out, from, n, scale, shift, FM_I64, 8); return;
    case FM_I32: convert(out, from, n, scale, shift, FM_I32, 4); return;
    case FM_I16: convert(out, from, n, scale, shift, FM_I16, 2); return;
    case FM_I8: convert(out, from, n, scale, shift, FM_I8, 1); return;
    case FM_U32: convert(out, from, n, scale, shift, FM_U32, 4); return;
    case FM_U8: convert(out, from, n, scale, shift, FM_U8, 1); return;
    case FM_BOOL: convert(out, from, n, scale, shift, FM_BOOL, 1); return;
    }
    for (int i = 0; i < n; i++) {
        const char *at = row_address(from, i);
        char native[sizeof(long double)] = {0};
        for (int b = 0; b < from.swapped; b++) native[b] = at[from.swapped - 1 - b];
        out[i] = read_value(from.swapped ? native : at, from.type) * scale - shift;
    }
}

INLINE void transpose_in(double *out, const char *const *row, int offset, int count, int single,
                         const double *scale, const double *shift) {
    vec v[VL];
    UNROLL for (int r = 0; r < VL; r++) v[r] = load_first(row[r] + offset, count, single);
    transpose(v);
    UNROLL for (int c = 0; c < VL; c++)
        if (c < count) store(out + c * FM_LD, madd(v[c], splat(scale[c]), -splat(shift[c])));
}

INLINE void transpose_rows(double *tile, fm_values from, int width, int n, const double *scale,
                           const double *shift, int single) {
    int size = single ? 4 : 8;
    ask_for_rows(from, n, width * size);
    for (int i = 0; i < n; i += VL) {
        const char *row[VL];
        if (i + VL <= n && !from.index) {
            UNROLL for (int r = 0; r < VL; r++) row[r] = from.data + from.stride * (i + r);
        } else {
            UNROLL for (int r = 0; r < VL; r++) row[r] = row_address(from, least(i + r, n - 1));
        }
        int j = 0;
        for (; j + VL <= width; j += VL)
            transpose_in(tile + j * FM_LD + i, row, j * size, VL, single, scale + j, shift + j);
        if (j < width)
            transpose_in(tile + j * FM_LD + i, row, j * size, width - j, single, scale + j,
                         shift + j);
    }
}

/* Rows of `width` adjacent native doubles or floats. May write up to the tile's span. */
static void load_rows(double *tile, fm_values from, int width, int n, const double *scale,
                      const double *shift) {
    if (from.type == FM_F32) transpose_rows(tile, from, width, n, scale, shift, 1);
    else transpose_rows(tile, from, width, n, scale, shift, 0);
}

/* Whether any value is not finite. If so, out[i] is NaN for the rows that hold one, else 0. */
static int probe(double *out, const double *tile, int width, int span) {
    vec sum[FM_PAD] = {{0}};
    for (int j = 0; j < width; j++) {
        const double *column = tile + j * FM_LD;
        int i = 0;
        for (; i + 4 * VL <= span; i += 4 * VL)
            UNROLL for (int u = 0; u < 4; u++) sum[u] += load(column + i + u * VL);
        for (; i < span; i += VL) sum[4] += load(column + i);
    }
    if (isfinite(total(sum[0] + sum[1] + sum[2] + sum[3] + sum[4]))) return 0;
    for (int i = 0; i < span; i += VL) {
        vec flag = splat(0);
        for (int j = 0; j < width; j++) flag = madd(load(tile + j * FM_LD + i), splat(0), flag);
        store(out + i, flag);
    }
    return 1;
}

/* Row i times by[i]. A zero factor clears the row, whatever it holds. */
static void scale_rows(double *out, const double *tile, int width, int span, const double *by) {
    for (int i = 0; i < span; i += VL) {
        vec factor = load(by + i);
        mask kept = factor != 0;
        for (int j = 0; j < width; j++)
            store(out + j * FM_LD + i, (vec)(kept & (mask)(load(tile + j * FM_LD + i) * factor)));
    }
}

/* sum of hash(x[i]) * powers[i], modulo 2^64. */
static uint64_t digest(const double *x, const uint64_t *powers, int n) {
    uint64_t sum = 0;
    for (int i = 0; i < n; i++) {
        uint64_t word;
        double value = x[i] + 0.0; /* one zero, not two */
        memcpy(&word, &value, sizeof word);
        sum += (word ^ word >> 29 ^ word >> 52) * powers[i];
    }
    return sum;
}
