/* Which instruction sets this CPU runs. Compiled for the baseline.

   The CPU is asked directly: __builtin_cpu_supports needs a runtime library that Clang does not
   link on Windows. */
#include <string.h>

#include "kernels.h"

extern const fm_kernels fm_baseline, fm_avx2, fm_avx512;

#ifdef __x86_64__
#include <cpuid.h>

int fm_cpu_is_amd;

enum width { BASELINE, AVX2, AVX512 };

/* Bits of XCR0: the registers that the operating system saves when it switches threads. */
enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };

static int has_all(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }

static int is_amd(void) {
    unsigned eax, ebx = 0, ecx, edx;
    __get_cpuid(0, &eax, &ebx, &ecx, &edx);
    return ebx == signature_AMD_ebx;
}

static enum width widest(void) {
    unsigned eax, ebx, ecx, edx, saved;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA))
        return BASELINE;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
    if (!has_all(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) ||
        !has_all(ebx, bit_AVX2))
        return BASELINE;
    int avx512 = has_all(ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW);
    return avx512 && has_all(saved, SAVES_ZMM) ? AVX512 : AVX2;
}
#endif

const fm_kernels *fm_find_kernels(const char *name) {
#ifdef __x86_64__
    fm_cpu_is_amd = is_amd();
    enum width width = widest();
    if (width >= AVX512 && strcmp(name, "avx512") == 0) return &fm_avx512;
    if (width >= AVX2 && strcmp(name, "avx2") == 0) return &fm_avx2;
#endif
    return strcmp(name, "baseline") == 0 ? &fm_baseline : NULL;
}
