/* A vector of VL doubles. Everything that depends on the instruction set is in this file. */
#ifndef FASTML_VEC_H
#define FASTML_VEC_H

#include <math.h>
#include <string.h>

#include "kernels.h"

#if defined(__AVX512F__)
#define VL 8
#elif defined(__AVX2__)
#define VL 4
#else
#define VL 2
#endif

#if VL > 2
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if VL > 2 || defined(__aarch64__)
#define FUSED 1
#else
#define FUSED 0
#endif

#define INLINE static inline __attribute__((always_inline))

#ifdef __clang__
#define UNROLL _Pragma("unroll")
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define UNROLL _Pragma("GCC unroll 32")
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (mask){__VA_ARGS__})
#endif

typedef double vec __attribute__((vector_size(8 * VL)));
typedef int64_t mask __attribute__((vector_size(8 * VL)));
typedef uint64_t bits __attribute__((vector_size(8 * VL)));

INLINE int least(int a, int b) { return a < b ? a : b; }

INLINE vec splat(double x) { return x - (vec){0}; }

INLINE vec load(const void *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(double *to, vec v) { memcpy(to, &v, sizeof v); }

/* A load that stays one: GCC would otherwise repeat it in every product that uses the value. */
INLINE vec load_once(const double *from) {
    vec v = load(from);
#if VL > 2
    __asm__("" : "+v"(v));
#endif
    return v;
}

INLINE vec choose(mask where, vec yes, vec no) {
    return (vec)((where & (mask)yes) | (~where & (mask)no));
}

INLINE vec lane_numbers(void) {
    static const double numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return load(numbers);
}

/* a * b + c, rounded once where the hardware can. */
INLINE vec madd(vec a, vec b, vec c) {
#if VL == 8
    return _mm512_fmadd_pd(a, b, c);
#elif VL == 4
    return _mm256_fmadd_pd(a, b, c);
#elif FUSED
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

/* The first `count` doubles or floats, touching no memory beyond them. */
INLINE vec load_first(const void *from, int count, int single) {
#if VL == 8
    __mmask8 first = (__mmask8)((1u << count) - 1);
    return single ? _mm512_cvtps_pd(_mm256_maskz_loadu_ps(first, from))
                  : _mm512_maskz_loadu_pd(first, from);
#elif VL == 4
    __m128i first = _mm_cmpgt_epi32(_mm_set1_epi32(count), _mm_setr_epi32(0, 1, 2, 3));
    return single ? _mm256_cvtps_pd(_mm_maskload_ps(from, first))
                  : _mm256_maskload_pd(from, _mm256_cvtepi32_epi64(first));
#else
    if (single) {
        float pair[2] = {0, 0};
        memcpy(pair, from, count == 2 ? 8 : 4);
        return (vec){pair[0], pair[1]};
    }
    if (count == 2) return load(from);
    double one;
    memcpy(&one, from, sizeof one);
    return (vec){one, 0};
#endif
}

INLINE void store_first(double *to, vec v, int count) {
#if VL == 8
    _mm512_mask_storeu_pd(to, (__mmask8)((1u << count) - 1), v);
#else
    if (count == VL) store(to, v);
    else for (int i = 0; i < count; i++) to[i] = v[i];
#endif
}

/* Exchange runs of `run` lanes between two vectors: one stage of a transpose. */
INLINE void exchange(vec *a, vec *b, int run) {
    vec x = *a, y = *b;
#if VL == 8
    if (run == 1) {
        *a = SHUFFLE(x, y, 0, 8, 2, 10, 4, 12, 6, 14);
        *b = SHUFFLE(x, y, 1, 9, 3, 11, 5, 13, 7, 15);
    } else {
        *a = SHUFFLE(x, y, 0, 1, 4, 5, 8, 9, 12, 13);
        *b = SHUFFLE(x, y, 2, 3, 6, 7, 10, 11, 14, 15);
    }
#elif VL == 4
    if (run == 1) {
        *a = SHUFFLE(x, y, 0, 4, 2, 6);
        *b = SHUFFLE(x, y, 1, 5, 3, 7);
    } else {
        *a = SHUFFLE(x, y, 0, 1, 4, 5);
        *b = SHUFFLE(x, y, 2, 3, 6, 7);
    }
#else
    (void)run;
    *a = SHUFFLE(x, y, 0, 2);
    *b = SHUFFLE(x, y, 1, 3);
#endif
}

INLINE void transpose(vec *v) {
    UNROLL for (int run = 1; run < VL; run *= 2)
        UNROLL for (int i = 0; i < VL; i++)
            if (!(i & run)) exchange(v + i, v + i + run, run);
}

/* Lane i of the result is the sum of v[i]. Overwrites v. */
INLINE vec lane_sums(vec *v) {
    UNROLL for (int run = 1; run < VL; run *= 2)
        UNROLL for (int i = 0; i < VL; i += 2 * run) {
            exchange(v + i, v + i + run, run);
            v[i] += v[i + run];
        }
    return v[0];
}

INLINE double total(vec v) {
    double sum = v[0];
    UNROLL for (int i = 1; i < VL; i++) sum += v[i];
    return sum;
}

/* The next run to prefetch, or `idle` when none is left. */
INLINE const char *next_run(fm_ahead *ahead, const double *idle) {
    return ahead && ahead->count ? ahead->run[--ahead->count] : (const char *)idle;
}

extern int fm_cpu_is_amd; /* set by dispatch.c */

INLINE void prefetch(const char *run, ptrdiff_t row) {
    const void *at = (const void *)((uintptr_t)run + 8 * (uintptr_t)row);
#ifdef __x86_64__
    /* Zen 4 reads separate columns a fifth faster if they are fetched all the way to level 1. */
    if (fm_cpu_is_amd) {
        __builtin_prefetch(at, 0, 3);
        return;
    }
#endif
    __builtin_prefetch(at, 0, 2);
}

#endif
