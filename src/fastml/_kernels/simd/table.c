/* One translation unit per instruction set; the build names it in FM_TABLE. */
#include "direct.c"
#include "effects.c"
#include "entries.c"
#include "extended.c"
#include "groups.c"
#include "householder.c"
#include "large.c"
#include "maths.c"
#include "pack.c"
#include "products.c"

const fm_kernels FM_TABLE = {
    .load = load_column,
    .load_rows = load_rows,
    .add_columns = add_columns,
    .add_column_dots = add_column_dots,
    .probe = probe,
    .scale_rows = scale_rows,
    .digest = digest,
    .reflect = reflect,
    .gram = gram,
    .dots = dots,
    .combine = combine,
    .row_dots = row_dots,
    .whiten = whiten,
    .matmul = matmul,
    .add_large_product = add_large_product,
    .scatter = scatter,
    .moving_sum = moving_sum,
    .residual_products = residual_products,
    .exact_matmul = exact_matmul,
    .entry_index = entry_index,
    .entry_dots = entry_dots,
    .weighted_rows = weighted_rows,
    .entry_gram = entry_gram,
    .entry_forms = entry_forms,
    .effects = &effect_kernels,
    .exp = tile_exp,
    .expm1 = tile_expm1,
    .log = tile_log,
    .log1p = tile_log1p,
    .erfcx = tile_erfcx,
    .stirling = tile_stirling,
};
