/* The yardstick for the float matrix kernels: nothing but multiply-adds. */
#ifndef LN_BACKENDS_CPU_KERNELS_BURN_F32_H
#define LN_BACKENDS_CPU_KERNELS_BURN_F32_H

#include "backends/cpu/simd/simd.h"

static uint64_t ln_burn_f32(void) {
    enum { TURNS = 20000, CHAINS = LN_REGISTERS - 4 };
    volatile float opaque = 0.5f, nothing = 0;
    ln_vf sums[CHAINS], zero = ln_vsplat(nothing);
    LN_UNROLLED(i, CHAINS)
        sums[i] = ln_vsplat(opaque);
    /* Arm's instruction overwrites the addend, and would need a copy for any other form. */
    for (int turn = 0; turn < TURNS; turn++)
        LN_UNROLLED(i, CHAINS)
            sums[i] = ln_vfma(sums[i], sums[i], zero);
    LN_UNROLLED(i, CHAINS)
        opaque = ln_vtotal(sums[i]);
    return (uint64_t)TURNS * CHAINS * LN_LANES;
}

#endif
