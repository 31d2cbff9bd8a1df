/* Which instruction sets this CPU runs. Compiled for the baseline. */
#include <string.h>

#include "kernels.h"

extern const fm_kernels fm_baseline, fm_avx2, fm_avx512;

const fm_kernels *fm_find_kernels(const char *name) {
#ifdef __x86_64__
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    int avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                 __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    if (avx2 && avx512 && strcmp(name, "avx512") == 0) return &fm_avx512;
    if (avx2 && strcmp(name, "avx2") == 0) return &fm_avx2;
#endif
    return strcmp(name, "baseline") == 0 ? &fm_baseline : NULL;
}
