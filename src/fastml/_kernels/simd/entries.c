/* Products with the columns that a tile holds as entries: dummies and sparse columns.

   Row i has the values v_e in the columns c_e. Each function works in double-double arithmetic if
   its first matrix has low parts, and then all its matrices must have them. */
#include "extended.h"

INLINE pair load_one(fm_matrix from, ptrdiff_t at) {
    return (pair){splat(from.high[at]), splat(from.low[at])};
}

INLINE void store_one(fm_matrix to, ptrdiff_t at, pair x) {
    x = normalized(x);
    to.high[at] = x.high[0];
    to.low[at] = x.low[0];
}

/* to[at] += x * by */
INLINE void add_one(fm_matrix to, ptrdiff_t at, double x, pair by, int exact) {
    if (exact) store_one(to, at, plus_product(load_one(to, at), splat(x), by, 1));
    else to.high[at] += x * by.high[0];
}

INLINE void add_vector(fm_matrix to, ptrdiff_t at, vec x, pair by, int exact) {
    store_pair(to, at, plus_product(load_pair(to, at, exact), x, by, exact), exact);
}

/* out_i += sum_e v_e coef[c_e] */
static void entry_index(fm_matrix out, fm_entries z, int n, fm_matrix coef) {
    if (out.low) {
        for (int i = 0; i < n; i++)
            for (int e = z.start[i]; e < z.start[i + 1]; e++)
                add_one(out, i, z.value[e], load_one(coef, z.column[e]), 1);
        return;
    }
    for (int i = 0, e = 0; i < n; i++) {
        double sum = out.high[i];
        for (; e < z.start[i + 1]; e++) sum += z.value[e] * coef.high[z.column[e]];
        out.high[i] = sum;
    }
}

INLINE void entry_dots_as(fm_matrix out, fm_entries z, int n, fm_matrix by, int exact) {
    for (int i = 0, e = 0; i < n; i++) {
        pair own = exact ? load_one(by, i) : single(splat(by.high[i]));
        for (; e < z.start[i + 1]; e++) add_one(out, z.column[e], z.value[e], own, exact);
    }
}

/* out[c_e] += v_e by_i */
static void entry_dots(fm_matrix out, fm_entries z, int n, fm_matrix by) {
    if (out.low) entry_dots_as(out, z, n, by, 1);
    else entry_dots_as(out, z, n, by, 0);
}

INLINE void weighted_rows_as(fm_matrix out, const double *tile, int width, int span,
                             const double *weight, int exact) {
    for (int i = 0; i < span; i += VL)
        for (int j = 0; j < width; j += VL) {
            vec v[VL];
            UNROLL for (int c = 0; c < VL; c++) v[c] = load(tile + (j + c) * FM_LD + i);
            transpose(v);
            UNROLL for (int r = 0; r < VL; r++)
                store_pair(out, (i + r) * out.ld + j, times(v[r], splat(weight[i + r]), exact),
                           exact);
        }
}

/* Row i of out = weight_i times row i of the tile, in whole vectors. */
static void weighted_rows(fm_matrix out, const double *tile, int width, int span,
                          const double *weight) {
    if (out.low) weighted_rows_as(out, tile, width, span, weight, 1);
    else weighted_rows_as(out, tile, width, span, weight, 0);
}

/* `deep` is the number of vectors in a row if they are to stay in registers, or else 0. */
INLINE void entry_gram_as(fm_matrix pairs, fm_matrix cross, fm_entries z, int n, fm_matrix rows,
                          int width, const double *weight, int exact, int deep) {
    for (ptrdiff_t i = 0, e = 0; i < n; i++) {
        pair row[4];
        vec own = splat(weight[i]);
        UNROLL for (int u = 0; u < deep; u++) row[u] = load_pair(rows, i * rows.ld + u * VL, exact);
        for (ptrdiff_t end = z.start[i + 1]; e < end; e++) {
            ptrdiff_t column = z.column[e], at = column * cross.ld;
            vec value = splat(z.value[e]);
            UNROLL for (int u = 0; u < deep; u++)
                add_vector(cross, at + u * VL, value, row[u], exact);
            if (!deep)
                for (int j = 0; j < width; j += VL)
                    add_vector(cross, at + j, value, load_pair(rows, i * rows.ld + j, exact),
                               exact);
            pair weighted = times(value, own, exact);
            for (ptrdiff_t f = e; f < end; f++)
                add_one(pairs, column * pairs.ld + z.column[f], z.value[f], weighted, exact);
        }
    }
}

/* pairs[c_e][c_f] += weight_i v_e v_f for f >= e, and cross[c_e] += v_e times row i of `rows`. */
static void entry_gram(fm_matrix pairs, fm_matrix cross, fm_entries z, int n, fm_matrix rows,
                       int width, const double *weight) {
    if (pairs.low) {
        entry_gram_as(pairs, cross, z, n, rows, width, weight, 1, 0);
        return;
    }
    UNROLL for (int deep = 1; deep <= 4; deep++)
        if (width <= deep * VL) {
            entry_gram_as(pairs, cross, z, n, rows, width, weight, 0, deep);
            return;
        }
    entry_gram_as(pairs, cross, z, n, rows, width, weight, 0, 0);
}

/* The part of row i's quadratic form that has two entries in each term. */
INLINE pair entry_pairs(fm_matrix pairs, fm_entries z, int i, int exact) {
    pair form = single(splat(0));
    for (int e = z.start[i]; e < z.start[i + 1]; e++) {
        pair sum = single(splat(0));
        for (int f = z.start[i]; f <= e; f++) {
            ptrdiff_t at = z.column[e] * pairs.ld + z.column[f];
            pair entry = exact ? load_one(pairs, at) : single(splat(pairs.high[at]));
            sum = plus_product(sum, splat(f < e ? 2 * z.value[f] : z.value[f]), entry, exact);
        }
        form = plus_product(form, splat(z.value[e]), sum, exact);
    }
    return form;
}

INLINE void entry_forms_as(double *out, fm_matrix pairs, fm_matrix cross, fm_matrix corner,
                           fm_entries z, int n, fm_matrix rows, int width, int exact) {
    for (int i = 0; i < n; i++) {
        const double *row = rows.high + i * rows.ld;
        pair lanes = single(splat(0)), form = entry_pairs(pairs, z, i, exact);
        for (int j = 0; j < width; j += VL) {
            pair sum = single(splat(0));
            for (int e = z.start[i]; e < z.start[i + 1]; e++)
                sum = plus_product(sum, splat(2 * z.value[e]),
                                   load_pair(cross, z.column[e] * cross.ld + j, exact), exact);
            for (int c = 0; c < width; c++)
                sum = plus_product(sum, splat(row[c]), load_pair(corner, c * corner.ld + j, exact),
                                   exact);
            lanes = plus_product(lanes, load(row + j), sum, exact);
        }
        if (exact) {
            UNROLL for (int lane = 0; lane < VL; lane++)
                add_exactly(&form.high, &form.low, splat(lanes.high[lane]));
            out[i] = form.high[0] + (form.low[0] + total(lanes.low));
        } else {
            out[i] = form.high[0] + total(lanes.high);
        }
    }
}

/* out_i = z_i' A z_i, for z_i made of row i of `rows` and its entries. A is symmetric, and comes
   as its blocks: `corner` for two dense columns, `cross` for one and `pairs` for none. */
static void entry_forms(double *out, fm_matrix pairs, fm_matrix cross, fm_matrix corner,
                        fm_entries z, int n, fm_matrix rows, int width) {
    if (pairs.low) entry_forms_as(out, pairs, cross, corner, z, n, rows, width, 1);
    else entry_forms_as(out, pairs, cross, corner, z, n, rows, width, 0);
}
