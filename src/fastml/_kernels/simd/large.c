/* The product of two large matrices, on which the blocked algorithms for wide designs rest.

   Parts of both are copied side by side, so that the inner loop reads the cache in order. Each
   entry's terms are added in one fixed order. */
#include "vec.h"

enum {
    TALL = 6,           /* rows and columns of the result that are held in registers */
    BROAD = 2 * VL,
    DEPTH = 128,        /* terms that are added at a time: a strip of b stays in level 1, */
    HEIGHT = 16 * TALL  /* and this many rows of a in level 2 */
};

/* The terms in which some rows of a are not all zero. A triangle has half of them. */
typedef struct {
    int first, last;
} terms;

static terms pack_left(double *to, const double *a, ptrdiff_t a_row, ptrdiff_t a_column, int rows,
                       int depth, double sign) {
    static const double zeros[TALL];
    const double *row[TALL];
    UNROLL for (int r = 0; r < TALL; r++) row[r] = a + least(r, rows - 1) * a_row;
    for (int l = 0; l < depth; l++) /* adding zero leaves one zero, not two */
        UNROLL for (int r = 0; r < TALL; r++) to[l * TALL + r] = sign * row[r][l * a_column] + 0.0;
    terms own = {0, depth};
    while (own.first < own.last && !memcmp(to + own.first * TALL, zeros, sizeof zeros)) own.first++;
    while (own.first < own.last && !memcmp(to + (own.last - 1) * TALL, zeros, sizeof zeros))
        own.last--;
    return own;
}

static void pack_right(double *to, const double *b, ptrdiff_t ld, int depth, int columns) {
    for (int l = 0; l < depth; l++, to += BROAD, b += ld) {
        prefetch((const char *)b, 3 * BROAD - 1);
        if (columns == BROAD) memcpy(to, b, sizeof(double[BROAD]));
        else for (int c = 0; c < BROAD; c++) to[c] = c < columns ? b[c] : 0;
    }
}

INLINE void add_packed(double *out, ptrdiff_t ld, const double *a, const double *b, int depth,
                       int rows, int columns) {
    vec sum[TALL][2];
    UNROLL for (int r = 0; r < TALL; r++) {
        sum[r][0] = sum[r][1] = splat(0);
        if (r < rows) prefetch((const char *)(out + r * ld), BROAD - 1);
    }
    for (int l = 0; l < depth; l++, a += TALL, b += BROAD) {
        vec left = load_once(b), right = load_once(b + VL);
        UNROLL for (int r = 0; r < TALL; r++) {
            sum[r][0] = madd(splat(a[r]), left, sum[r][0]);
            sum[r][1] = madd(splat(a[r]), right, sum[r][1]);
        }
    }
    UNROLL for (int r = 0; r < TALL; r++)
        UNROLL for (int u = 0; u < 2; u++) {
            int count = least(VL, columns - u * VL);
            if (r >= rows || count <= 0) continue;
            double *at = out + r * ld + u * VL;
            if (count == VL) store(at, load(at) + sum[r][u]);
            else store_first(at, load_first(at, count, 0) + sum[r][u], count);
        }
}

/* out += sign * a * b. out and b are row-major with `ld` between rows; a has any strides. */
static void add_large_product(double *out, const double *a, ptrdiff_t a_row, ptrdiff_t a_column,
                              const double *b, ptrdiff_t ld, int rows, int inner, int columns,
                              double sign) {
    _Alignas(64) double left[HEIGHT * DEPTH], right[DEPTH * BROAD];
    for (int top = 0; top < rows; top += HEIGHT)
        for (int l = 0; l < inner; l += DEPTH) {
            int height = least(HEIGHT, rows - top), depth = least(DEPTH, inner - l);
            terms own[HEIGHT / TALL];
            int filled = 0;
            for (int r = 0; r < height; r += TALL) {
                own[r / TALL] = pack_left(left + r * depth, a + (top + r) * a_row + l * a_column,
                                          a_row, a_column, height - r, depth, sign);
                filled |= own[r / TALL].first < own[r / TALL].last;
            }
            for (int c = 0; filled && c < columns; c += BROAD) {
                int count = least(BROAD, columns - c);
                pack_right(right, b + l * ld + c, ld, depth, count);
                for (int r = 0; r < height; r += TALL) {
                    int first = own[r / TALL].first, length = own[r / TALL].last - first;
                    const double *x = left + r * depth + first * TALL, *y = right + first * BROAD;
                    double *at = out + (top + r) * ld + c;
                    if (r + TALL <= height && count == BROAD)
                        add_packed(at, ld, x, y, length, TALL, BROAD);
                    else add_packed(at, ld, x, y, length, height - r, count);
                }
            }
        }
}
