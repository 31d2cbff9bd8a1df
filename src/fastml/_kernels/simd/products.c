/* Products of a tile with itself, with vectors and with small matrices. */
#include "panel.h"

/* Columns that stay in the second-level cache while every panel meets them: 250 kB. */
#define GROUP 120
/* Up to this many columns, weighing them in every product costs less than a weighted copy. */
#define NARROW 10

INLINE void gram_block(double *out, int ld, const double *panel, int height, const double *block,
                       int count, const double *weight, int span, fm_ahead *ahead) {
    vec dot[BLOCK];
    UNROLL for (int u = 0; u < count; u++) __builtin_prefetch(out + (ptrdiff_t)u * ld, 1);
    if (ahead && ahead->count) {
        /* A narrow tile has fewer blocks than runs. A wide one spreads its runs over more time. */
        const char *run = next_run(ahead, block), *second = weight ? next_run(ahead, block) : NULL;
        panel_dots(dot, panel, height, block, count, weight, span, weight ? 2 : 1, run, second);
    } else {
        panel_dots(dot, panel, height, block, count, weight, span, 0, NULL, NULL);
    }
    UNROLL for (int u = 0; u < count; u++) {
        double *at = out + (ptrdiff_t)u * ld;
        store(at, load(at) + dot[u]);
    }
}

/* The products of one panel with `width` columns, the first of them its own if `own`. */
INLINE void gram_panel(double *out, int ld, const double *panel, const double *columns, int width,
                       int own, const double *weight, int span, fm_ahead *ahead) {
    ptrdiff_t c = 0;
    /* Blocks on the diagonal need only part of the panel. */
    UNROLL for (int height = BLOCK; height < VL; height += BLOCK)
        if (own && c + BLOCK <= width) {
            gram_block(out + c * ld, ld, panel, height, columns + c * FM_LD, BLOCK, weight, span,
                       ahead);
            c += BLOCK;
        }
    for (; c + BLOCK <= width; c += BLOCK)
        gram_block(out + c * ld, ld, panel, VL, columns + c * FM_LD, BLOCK, weight, span, ahead);
    UNROLL for (int count = 1; count < BLOCK; count++)
        if (width - c == count)
            gram_block(out + c * ld, ld, panel, VL, columns + c * FM_LD, count, weight, span,
                       ahead);
}

/* These two are not inlined, or their sums would no longer all fit in registers. */
__attribute__((noinline)) static void weighted_panel(double *out, int ld, const double *panel,
                                                     const double *columns, int width, int own,
                                                     int span, fm_ahead *ahead) {
    gram_panel(out, ld, panel, columns, width, own, NULL, span, ahead);
}

__attribute__((noinline, nonnull(6))) static void narrow_gram(double *out, int ld,
                                                              const double *tile, int width,
                                                              int span, const double *weight,
                                                              fm_ahead *ahead) {
    for (ptrdiff_t c = 0; c < width; c += VL)
        gram_panel(out + c * ld + c, ld, tile + c * FM_LD, tile + c * FM_LD, width - c, 1, weight,
                   span, ahead);
}

/* out[c][j] += sum_i weight_i tile_ij tile_ic for j <= c. The other entries are scratch. */
static void gram(double *out, int ld, const double *tile, int width, int span,
                 const double *weight, fm_ahead *ahead) {
    _Alignas(64) double panel[VL * FM_LD];
    const char *next_columns[VL];
    if (width <= NARROW) {
        narrow_gram(out, ld, tile, width, span, weight, ahead);
        return;
    }
    for (int group = 0; group < width; group += GROUP) {
        int end = least(group + GROUP, width);
        for (int first = 0; first < end; first += VL) {
            ptrdiff_t c = first < group ? group : first;
            for (int i = 0; i < span; i += VL) {
                vec w = load(weight + i);
                UNROLL for (int j = 0; j < VL; j++)
                    store(panel + j * FM_LD + i, w * load(tile + (first + j) * FM_LD + i));
            }
            /* Outside the group, the next panel is what to prefetch. Inside it, the next tile. */
            fm_ahead next_panel = {next_columns, first < group ? VL : 0};
            for (int j = 0; j < next_panel.count; j++)
                next_columns[j] = (const char *)(tile + (first + 2 * VL - 1 - j) * FM_LD);
            weighted_panel(out + c * ld + first, ld, panel, tile + c * FM_LD, end - c, c == first,
                           span, first < group ? &next_panel : ahead);
        }
    }
}

/* out[j] += sum_i tile_ij v_i, for the padded width. */
static void dots(double *out, const double *tile, int width, int span, const double *v) {
    for (int first = 0; first < width; first += VL) {
        vec dot;
        panel_dots(&dot, tile + first * FM_LD, VL, v, 1, NULL, span, 0, NULL, NULL);
        store(out + first, load(out + first) + dot);
    }
}

INLINE void combine_rows(double *out, const double *tile, int width, const double *coef, int deep) {
    vec sum[4];
    UNROLL for (int u = 0; u < deep; u++) sum[u] = splat(0);
    for (int j = 0; j < width; j++)
        UNROLL for (int u = 0; u < deep; u++)
            sum[u] = madd(load(tile + j * FM_LD + u * VL), splat(coef[j]), sum[u]);
    UNROLL for (int u = 0; u < deep; u++) store(out + u * VL, sum[u]);
}

/* out_i = sum_j tile_ij coef_j */
static void combine(double *out, const double *tile, int width, int span, const double *coef) {
    int i = 0;
    for (; i + 4 * VL <= span; i += 4 * VL) combine_rows(out + i, tile + i, width, coef, 4);
    for (; i < span; i += VL) combine_rows(out + i, tile + i, width, coef, 1);
}

/* out_i = sum_j a_ij b_ij */
static void row_dots(double *out, const double *a, const double *b, int width, int span) {
    for (int i = 0; i < span; i += VL) {
        vec sum = splat(0);
        for (int j = 0; j < width; j++)
            sum = madd(load(a + j * FM_LD + i), load(b + j * FM_LD + i), sum);
        store(out + i, sum);
    }
}

#define DEEP (VL == 8 ? 4 : 2) /* vectors of rows that fit in registers beside four columns */

INLINE void whiten_block(double *tile, int first, int count, const double *upper, int ld,
                         int deep) {
    vec sum[4][DEEP];
    UNROLL for (int c = 0; c < count; c++)
        UNROLL for (int u = 0; u < deep; u++) sum[c][u] = splat(0);
    for (int j = 0; j < first + count; j++) {
        vec x[DEEP];
        UNROLL for (int u = 0; u < deep; u++) x[u] = load_once(tile + j * FM_LD + u * VL);
        UNROLL for (int c = 0; c < count; c++) {
            vec entry = splat(upper[(ptrdiff_t)j * ld + first + c]);
            UNROLL for (int u = 0; u < deep; u++) sum[c][u] = madd(x[u], entry, sum[c][u]);
        }
    }
    UNROLL for (int c = 0; c < count; c++)
        UNROLL for (int u = 0; u < deep; u++) store(tile + (first + c) * FM_LD + u * VL, sum[c][u]);
}

INLINE void whiten_rows(double *tile, int width, const double *upper, int ld, int deep) {
    /* Last columns first: each depends only on those before it. */
    for (; width >= 4; width -= 4) whiten_block(tile, width - 4, 4, upper, ld, deep);
    UNROLL for (int count = 1; count < 4; count++)
        if (width == count) whiten_block(tile, 0, count, upper, ld, deep);
}

/* tile <- tile * upper, for a row-major upper triangle with zeros below it. */
static void whiten(double *tile, int width, int span, const double *upper, int ld) {
    int i = 0;
    for (; i + DEEP * VL <= span; i += DEEP * VL) whiten_rows(tile + i, width, upper, ld, DEEP);
    for (; i < span; i += VL) whiten_rows(tile + i, width, upper, ld, 1);
}

INLINE void matmul_block(double *out, const double *a, ptrdiff_t a_row, ptrdiff_t a_column,
                         const double *b, int ld, int rows, int inner, int count) {
    vec sum[8];
    UNROLL for (int r = 0; r < rows; r++) sum[r] = splat(0);
    for (int l = 0; l < inner; l++) {
        vec x = load_first(b + (ptrdiff_t)l * ld, count, 0);
        UNROLL for (int r = 0; r < rows; r++)
            sum[r] = madd(splat(a[r * a_row + l * a_column]), x, sum[r]);
    }
    UNROLL for (int r = 0; r < rows; r++) store_first(out + (ptrdiff_t)r * ld, sum[r], count);
}

/* out = a * b. out and b are row-major with `ld` between rows; a has any strides. */
static void matmul(double *out, const double *a, ptrdiff_t a_row, ptrdiff_t a_column,
                   const double *b, int ld, int rows, int inner, int columns) {
    for (int c = 0; c < columns; c += VL) {
        int count = least(VL, columns - c), r = 0;
        UNROLL for (int tall = 8; tall > 0; tall /= 2)
            for (; r + tall <= rows; r += tall)
                matmul_block(out + (ptrdiff_t)r * ld + c, a + r * a_row, a_row, a_column, b + c, ld,
                             tall, inner, count);
    }
}
