/* Arithmetic on float16, as Armv8.2 has it. */
#ifndef LN_BACKENDS_CPU_SIMD_HALF_H
#define LN_BACKENDS_CPU_SIMD_HALF_H

#include <arm_neon.h>

#include "backends/cpu/simd/operators.h"
#include "backends/cpu/simd/partial.h"

#define LN_F16(v) ((float16x8_t)(v))

LN_INLINE ln_vf ln_vmin(ln_vf a, ln_vf b) { return (ln_vf)vminq_f16(LN_F16(a), LN_F16(b)); }
LN_INLINE ln_vf ln_vmax(ln_vf a, ln_vf b) { return (ln_vf)vmaxq_f16(LN_F16(a), LN_F16(b)); }
LN_INLINE ln_vf ln_vfma(ln_vf sum, ln_vf a, ln_vf b) { return (ln_vf)vfmaq_f16(LN_F16(sum), LN_F16(a), LN_F16(b)); }

#endif
