#include "base/cpu.h"

#if LN_ARCH_X86
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

unsigned ln_cpu_features(void) {
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6, AVXVNNI_BIT = 1 << 4 };
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return 0;
    unsigned saved; /* The registers that the kernel preserves across a context switch. */
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!has_all(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2))
        return 0;
    unsigned features = LN_CPU_AVX2;
    if (has_all(saved, SAVES_ZMM) && has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        features |=
            LN_CPU_AVX512 | (c & bit_AVX512VNNI ? LN_CPU_AVX512VNNI : 0) | (c & bit_AVX512VBMI ? LN_CPU_AVX512VBMI : 0);
    if (a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & AVXVNNI_BIT)
        features |= LN_CPU_AVXVNNI;
    return features;
}
#elif LN_ARCH_ARM
unsigned ln_cpu_features(void) { return ln_arm_features(); }
#else
unsigned ln_cpu_features(void) { return 0; }
#endif
