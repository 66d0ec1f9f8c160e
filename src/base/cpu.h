/* The features of the CPU. */
#ifndef LN_BASE_CPU_H
#define LN_BASE_CPU_H

#include "base/system.h"

#if defined(__x86_64__)
#define LN_ARCH_X86 1
#elif defined(__aarch64__) || defined(__arm__)
#define LN_ARCH_ARM 1
#endif

enum {
    LN_CPU_AVX2 = 1 << 0,       /* With FMA and F16C. */
    LN_CPU_AVXVNNI = 1 << 1,    /* Dot products on 256 bits. */
    LN_CPU_AVX512 = 1 << 2,     /* F, BW, DQ and VL. */
    LN_CPU_AVX512VNNI = 1 << 3, /* Dot products on 512 bits. */
    LN_CPU_AVX512VBMI = 1 << 4, /* Byte permutes. */
    LN_CPU_NEON = 1 << 5,
    LN_CPU_DOTPROD = 1 << 6,
    LN_CPU_I8MM = 1 << 7,
    LN_CPU_FP16 = 1 << 8 /* Half-precision arithmetic, scalar and vector. AArch64 only. */
};

unsigned ln_cpu_features(void);

/* Tells the core that this thread is spinning. */
static inline void ln_relax(void) {
#if LN_ARCH_X86
    __builtin_ia32_pause();
#elif defined(__aarch64__) || (defined(__ARM_ARCH) && __ARM_ARCH >= 7)
    __asm__ volatile("yield");
#endif
}

#endif
