/* The register block that Gram matrices and Householder reflections are built from. */
#ifndef FASTML_PANEL_H
#define FASTML_PANEL_H

#include "vec.h"

/* Columns in a register block, beside the VL columns of a panel. */
#define BLOCK 3

/* Add the products of rows `first` to `last`, and prefetch `pace` rows of a run for each. */
INLINE void add_rows(vec sum[BLOCK][VL], const double *panel, int height, const double *block,
                     int count, const double *weight, ptrdiff_t first, ptrdiff_t last, int pace,
                     const char *run) {
    for (ptrdiff_t i = first; i < last; i += VL) {
        vec a[BLOCK];
        UNROLL for (int row = 0; row < pace * VL; row += FM_PAD)
            prefetch(run, pace * (i - first) + row);
        UNROLL for (int c = 0; c < count; c++) {
            a[c] = load_once(block + c * FM_LD + i);
            if (weight) a[c] *= load(weight + i);
        }
        UNROLL for (int j = 0; j < height; j++) {
            vec x = load_once(panel + j * FM_LD + i);
            UNROLL for (int c = 0; c < count; c++) sum[c][j] = madd(x, a[c], sum[c][j]);
        }
    }
}

/* out[c] lane j = sum over rows of panel_j * block_c * weight, for j < height and c < count. The
   weight may be NULL. On its way it prefetches 0, 1 or 2 `runs`, one after the other, which the
   hardware's own prefetcher follows. */
INLINE void panel_dots(vec *out, const double *panel, int height, const double *block, int count,
                       const double *weight, int span, int runs, const char *run,
                       const char *second_run) {
    vec sum[BLOCK][VL];
    int turn = runs == 2 ? span / (2 * VL) * VL : span;
    UNROLL for (int c = 0; c < count; c++)
        UNROLL for (int j = 0; j < VL; j++) sum[c][j] = splat(0);
    add_rows(sum, panel, height, block, count, weight, 0, turn, runs, run);
    add_rows(sum, panel, height, block, count, weight, turn, span, runs, second_run);
    UNROLL for (int c = 0; c < count; c++) out[c] = lane_sums(sum[c]);
}

#endif
