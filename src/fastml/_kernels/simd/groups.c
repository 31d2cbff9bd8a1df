/* Between a tile and row-major tables with one padded row per group, level or lag. */
#include "vec.h"

INLINE void read_rows(vec *v, const double *corner) {
    UNROLL for (int c = 0; c < VL; c++) v[c] = load(corner + c * FM_LD);
    transpose(v);
}

/* table[code_i] += row i */
static void scatter(double *table, int ld, const int32_t *code, const double *tile, int width,
                    int span) {
    for (int i = 0; i < span; i += VL)
        for (int j = 0; j < width; j += VL) {
            vec v[VL];
            read_rows(v, tile + j * FM_LD + i);
            UNROLL for (int r = 0; r < VL; r++) {
                double *at = table + (ptrdiff_t)code[i + r] * ld + j;
                store(at, load(at) + v[r]);
            }
        }
}

/* Row i <- the sum of the last `window` rows, this one included. `ring` holds those rows, the
   oldest at `position`, and then their sum. Rows from n on become zero. */
static void moving_sum(double *tile, int width, int n, double *ring, int ld, int64_t window,
                       int64_t position) {
    for (int j = 0; j < width; j += VL) {
        vec sum = load(ring + window * ld + j);
        int64_t oldest = position;
        for (int i = 0; i < n; i += VL) {
            vec v[VL];
            read_rows(v, tile + j * FM_LD + i);
            UNROLL for (int r = 0; r < VL; r++) {
                if (i + r >= n) continue;
                double *at = ring + oldest * ld + j;
                sum += v[r] - load(at);
                store(at, v[r]);
                v[r] = sum;
                oldest = oldest + 1 == window ? 0 : oldest + 1;
            }
            transpose(v);
            UNROLL for (int c = 0; c < VL; c++) store(tile + (j + c) * FM_LD + i, v[c]);
        }
        store(ring + window * ld + j, sum);
    }
}
