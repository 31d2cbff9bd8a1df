/* The loops over one tile, as a table of functions per instruction set.

   A tile is column-major with FM_LD doubles between columns. Its column count is padded with
   zero columns to a multiple of FM_PAD. `span` is its row count, padded likewise with zero rows. */
#ifndef FASTML_KERNELS_H
#define FASTML_KERNELS_H

#include <stddef.h>
#include <stdint.h>

enum {
    FM_TILE = 256,
    FM_PAD = 8,
    FM_LD = FM_TILE + FM_PAD /* not a power of two, so columns spread over the cache sets */
};

enum fm_type {
    FM_F64, FM_F32, FM_F16, FM_LONG_DOUBLE,
    FM_I8, FM_I16, FM_I32, FM_I64, FM_U8, FM_U16, FM_U32, FM_U64, FM_BOOL
};

/* Values in the caller's memory. Row i lies at data + stride * (index ? index[i] : i). */
typedef struct {
    const char *data;
    ptrdiff_t stride;
    const int64_t *index;
    int type;
    int swapped; /* bytes per value if their order is not the machine's, else 0 */
} fm_values;

/* Where the next tile lies, in runs as long as a tile's column. The arithmetic on this tile
   prefetches them, so that memory and the vector units work at the same time. */
typedef struct {
    const char **run;
    int count;
} fm_ahead;

/* A tile's mostly zero columns. Row i has the entries start[i] to start[i + 1] - 1, each in
   a column of its own, and start[0] is 0. */
typedef struct {
    int32_t *start, *column;
    double *value;
} fm_entries;

/* A row-major matrix or a vector. If `low` is not NULL, its numbers are high + low. */
typedef struct {
    double *high, *low;
    ptrdiff_t ld;
} fm_matrix;

typedef void (*fm_function)(double *out, const double *x, int n);

typedef struct {
    /* pack.c */
    void (*load)(double *out, fm_values from, int n, double scale, double shift);
    void (*load_rows)(double *tile, fm_values from, int width, int n, const double *scale,
                      const double *shift);
    int (*probe)(double *out, const double *tile, int width, int span);
    void (*scale_rows)(double *out, const double *tile, int width, int span, const double *by);
    uint64_t (*digest)(const double *x, const uint64_t *powers, int n);
    /* direct.c */
    void (*add_columns)(double *out, fm_values from, ptrdiff_t column_stride, int width, int n,
                        const double *centre, const double *coef);
    void (*add_column_dots)(double *out, fm_values from, ptrdiff_t column_stride, int width, int n,
                            const double *centre, const double *v);
    /* householder.c */
    void (*reflect)(double *r, int ldr, double *tile, int pivots, int width, int span,
                    fm_ahead *ahead);
    /* products.c */
    void (*gram)(double *out, int ld, const double *tile, int width, int span,
                 const double *weight, fm_ahead *ahead);
    void (*dots)(double *out, const double *tile, int width, int span, const double *v);
    void (*combine)(double *out, const double *tile, int width, int span, const double *coef);
    void (*row_dots)(double *out, const double *a, const double *b, int width, int span);
    void (*whiten)(double *tile, int width, int span, const double *upper, int ld);
    void (*matmul)(double *out, const double *a, ptrdiff_t a_row, ptrdiff_t a_column,
                   const double *b, int ld, int rows, int inner, int columns);
    /* large.c */
    void (*add_large_product)(double *out, const double *a, ptrdiff_t a_row, ptrdiff_t a_column,
                              const double *b, ptrdiff_t ld, int rows, int inner, int columns,
                              double sign);
    /* groups.c */
    void (*scatter)(double *table, int ld, const int32_t *code, const double *tile, int width,
                    int span);
    void (*moving_sum)(double *tile, int width, int n, double *ring, int ld, int64_t window,
                       int64_t position);
    /* extended.c */
    double (*residual_products)(double *high, double *low, const double *tile, int width, int span,
                                const double *coef_high, const double *coef_low,
                                const double *weight);
    void (*exact_matmul)(fm_matrix out, fm_matrix a, ptrdiff_t a_column, fm_matrix b, int rows,
                         int inner, int columns);
    /* entries.c */
    void (*entry_index)(fm_matrix out, fm_entries z, int n, fm_matrix coef);
    void (*entry_dots)(fm_matrix out, fm_entries z, int n, fm_matrix by);
    void (*weighted_rows)(fm_matrix out, const double *tile, int width, int span,
                          const double *weight);
    void (*entry_gram)(fm_matrix pairs, fm_matrix cross, fm_entries z, int n, fm_matrix rows,
                       int width, const double *weight);
    void (*entry_forms)(double *out, fm_matrix pairs, fm_matrix cross, fm_matrix corner,
                        fm_entries z, int n, fm_matrix rows, int width);
    /* effects.c: an fm_effect_kernels, which effects.h declares */
    const void *effects;
    /* maths.c: these read and write n rounded up to FM_PAD values */
    fm_function exp, expm1, log, log1p, erfcx;
    void (*stirling)(double *value, double *slope, double *curve, const double *x, int n);
} fm_kernels;

/* The table for "baseline", "avx2" or "avx512"; NULL if this CPU or build lacks it. */
const fm_kernels *fm_find_kernels(const char *name);

#endif
