/* Householder update of [R; tile], in panels of VL columns.

   With a = R[j][j] >= 0, x the tile's column j and b = sqrt(a^2 + x.x), reflector j takes any
   later column (r; y), r being its entry in row j of R, to

       r + (x.y - (b - a) r) / b    and    y - (r / b + x.y / (b (a + b))) x.

   The sign of row j is flipped, so R changes by small increments and its diagonal stays >= 0. */
#include "panel.h"

/* Columns are scaled to about one, so a smaller square is rounding noise about to underflow. */
#define NEGLIGIBLE 1e-280

typedef struct {
    vec inverse, gain, growth; /* per reflector: 1 / b, 1 / (b (a + b)) and b - a */
    vec overlap[VL];           /* overlap[j] lane l = x_j . x_l for l > j, else 0 */
} reflectors;

/* Apply reflector j - 1 to the panel's later columns and return x_j's dots with the panel. */
INLINE vec advance(double *panel, int j, vec multiple, int span, int overlaps, const char *run) {
    vec sum[VL], minus[VL];
    UNROLL for (int c = 0; c < VL; c++) {
        sum[c] = splat(0);
        minus[c] = splat(-multiple[c]);
    }
    for (int i = 0; i < span; i += VL) {
        vec a[VL];
        prefetch(run, i);
        UNROLL for (int c = 0; c < VL; c++) {
            if (c >= j - 1 || overlaps) a[c] = load(panel + c * FM_LD + i);
            if (j > 0 && c >= j) {
                a[c] = madd(minus[c], a[j - 1], a[c]);
                store(panel + c * FM_LD + i, a[c]);
            }
        }
        UNROLL for (int c = 0; c < VL; c++)
            if (c >= j || overlaps) sum[c] = madd(a[j], a[c], sum[c]);
    }
    return lane_sums(sum);
}

INLINE void factor_panel(reflectors *h, double *r, int ldr, double *panel, int count, int span,
                         int overlaps, fm_ahead *ahead) {
    vec row[VL], multiple = splat(0), lane = lane_numbers();
    *h = (reflectors){0};
    UNROLL for (int c = 0; c < VL; c++) row[c] = load(r + (ptrdiff_t)c * ldr);
    transpose(row);
    UNROLL for (int j = 0; j < VL; j++) {
        if (j >= count) continue;
        vec dot = advance(panel, j, multiple, span, overlaps, next_run(ahead, panel));
        double a = row[j][j], square = a * a + dot[j], b = sqrt(square);
        double gain = square < NEGLIGIBLE ? 0 : 1 / (square + a * b);
        double inverse = gain * (a + b), growth = dot[j] * gain * b;
        multiple = madd(row[j], splat(inverse), dot * gain);
        row[j] += choose(lane >= (double)j, madd(row[j], splat(-growth), dot) * inverse, splat(0));
        if (overlaps) {
            mask here = lane == (double)j;
            h->inverse = choose(here, splat(inverse), h->inverse);
            h->gain = choose(here, splat(gain), h->gain);
            h->growth = choose(here, splat(growth), h->growth);
            h->overlap[j] = choose(lane < (double)j, dot, splat(0));
        }
    }
    if (overlaps) transpose(h->overlap);
    transpose(row);
    UNROLL for (int c = 0; c < VL; c++) store(r + (ptrdiff_t)c * ldr, row[c]);
}

INLINE void apply_panel(const reflectors *h, const double *panel, double *r, int ldr, double *block,
                        int count, int span, fm_ahead *ahead) {
    vec dot[BLOCK];
    double minus[BLOCK][VL];
    panel_dots(dot, panel, VL, block, count, NULL, span, 1, next_run(ahead, panel), NULL);
    UNROLL for (int c = 0; c < count; c++) {
        vec top = load(r + (ptrdiff_t)c * ldr);
        vec multiple = madd(top, h->inverse, dot[c] * h->gain);
        /* Each reflector sees the column as the earlier ones left it. */
        UNROLL for (int j = 0; j < VL - 1; j++) {
            vec earlier = splat(-multiple[j]);
            dot[c] = madd(h->overlap[j], earlier, dot[c]);
            multiple = madd(h->overlap[j] * h->gain, earlier, multiple);
        }
        store(r + (ptrdiff_t)c * ldr, madd(madd(-top, h->growth, dot[c]), h->inverse, top));
        store(minus[c], -multiple);
    }
    __asm__("" : : "r"(minus) : "memory"); /* broadcast from memory: the shuffle port is busy */
    vec factor[BLOCK][VL];
    UNROLL for (int c = 0; c < count; c++)
        UNROLL for (int j = 0; j < VL; j++) factor[c][j] = splat(minus[c][j]);
    const char *run = next_run(ahead, panel);
    for (int i = 0; i < span; i += VL) {
        vec a[BLOCK];
        prefetch(run, i);
        UNROLL for (int c = 0; c < count; c++) a[c] = load(block + c * FM_LD + i);
        UNROLL for (int j = 0; j < VL; j++) {
            vec x = load_once(panel + j * FM_LD + i);
            UNROLL for (int c = 0; c < count; c++) a[c] = madd(factor[c][j], x, a[c]);
        }
        UNROLL for (int c = 0; c < count; c++) store(block + c * FM_LD + i, a[c]);
    }
}

/* R is column-major and padded as the tile is. The first `pivots` columns are eliminated. If
   there are more, they start at the next multiple of FM_PAD and their residuals stay in the tile. */
static void reflect(double *r, int ldr, double *tile, int pivots, int width, int span,
                    fm_ahead *ahead) {
    for (int first = 0; first < pivots; first += VL) {
        reflectors h;
        double *panel = tile + first * FM_LD, *top = r + first;
        double *corner = top + (ptrdiff_t)first * ldr;
        int count = least(VL, pivots - first), c = first + VL;
        if (c >= width) {
            factor_panel(&h, corner, ldr, panel, count, span, 0, ahead);
            return;
        }
        factor_panel(&h, corner, ldr, panel, count, span, 1, ahead);
        for (; c + BLOCK <= width; c += BLOCK)
            apply_panel(&h, panel, top + (ptrdiff_t)c * ldr, ldr, tile + c * FM_LD, BLOCK, span,
                        ahead);
        if (width - c == 2)
            apply_panel(&h, panel, top + (ptrdiff_t)c * ldr, ldr, tile + c * FM_LD, 2, span, ahead);
        if (width - c == 1)
            apply_panel(&h, panel, top + (ptrdiff_t)c * ldr, ldr, tile + c * FM_LD, 1, span, ahead);
    }
}
