/* The loops over the dummies D of absorbed factors.

   A table has a row per column of D, and `ld` lanes, one for each column that is projected.
   `ld` is a multiple of FM_LANES, and the lanes left over hold zeros. */
#ifndef FASTML_EFFECTS_H
#define FASTML_EFFECTS_H

#include "kernels.h"

enum {
    FM_LANES = 4,     /* a constant, two regressors and a response fill a row exactly */
    FM_MAX_TERMS = 9  /* of one factor: its intercepts and eight varying slopes */
};

/* One factor's intercepts or one of its slopes. Row i of D has by[i] in column first + code[i].
   A negative code, of a row with no weight, reads as 0. */
typedef struct {
    const int32_t *code;
    const double *by; /* NULL for ones */
    int64_t first;
} fm_term;

/* Rows in groups, by their level of the main factor, which is eliminated exactly. */
typedef struct {
    const int64_t *start;  /* each group's first row */
    const uint8_t *visit;  /* which groups to take, or NULL for all */
    const double *weight;  /* NULL for ones */
    const double *inverse; /* per group, the inverse of U'WU for the main factor's terms U */
    const fm_term *main, *other;
    int main_count, other_count;
} fm_groups;

/* What `within` reads and writes. Any but one of `x` and `sums` may be NULL. */
typedef struct {
    const double *x;    /* the other factors' effects */
    const double *sums; /* the main factor's U'Wz */
    double *effects;    /* the main factor's a = inv(U'WU) (sums - U'W D x) */
    double *out;        /* receives D'W (U a + D x), added to what it holds */
    int ld;
} fm_tables;

typedef struct fm_effect_kernels {
    /* table += D'W Z, for a tile Z of the n rows from `row` on */
    void (*scatter)(double *table, int ld, const fm_term *terms, int count, int64_t row,
                    const double *tile, int n, const double *weight, fm_ahead *ahead);
    /* Z -= D table, for those rows or, unless it is NULL, for the rows in `index` */
    void (*subtract)(const double *table, int ld, const fm_term *terms, int count,
                     const int64_t *index, int64_t row, double *tile, int n);
    void (*within)(const fm_groups *groups, fm_tables tables, int64_t first, int64_t last);
} fm_effect_kernels;

#endif
