#include "base/cpu.h"

#include <unistd.h>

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
#include <sys/auxv.h>

unsigned ln_cpu_features(void) {
#ifdef __aarch64__
    enum { FPHP_AND_ASIMDHP = 3 << 9, ASIMDDP = 1 << 20, I8MM = 1 << 13 };
    unsigned long first = getauxval(AT_HWCAP);
    return LN_CPU_NEON | (first & ASIMDDP ? LN_CPU_DOTPROD : 0) |
           ((first & FPHP_AND_ASIMDHP) == FPHP_AND_ASIMDHP ? LN_CPU_FP16 : 0) |
           (getauxval(AT_HWCAP2) & I8MM ? LN_CPU_I8MM : 0);
#else
    enum { NEON = 1 << 12 };
    return getauxval(AT_HWCAP) & NEON ? LN_CPU_NEON : 0;
#endif
}
#else
unsigned ln_cpu_features(void) { return 0; }
#endif

ln_cores ln_usable_cores(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
        CPU_ZERO(&allowed);
        for (long core = (long)ln_clamp(sysconf(_SC_NPROCESSORS_ONLN), 1, CPU_SETSIZE); core--;)
            CPU_SET(core, &allowed);
    }
#if LN_ARCH_ARM
    return ln_find_cores("", &allowed, true);
#else
    /* An x86 core with a lower clock is still worth more than a second thread on a fast one. */
    return ln_find_cores("", &allowed, false);
#endif
}

size_t ln_core_cache_bytes(void) {
    ln_cores cores = ln_usable_cores();
    return ln_find_cache_bytes("", &cores);
}
