/* Float arithmetic through the compiler's vector operators, for every target where those are what they seem. */
#ifndef LN_BACKENDS_CPU_SIMD_OPERATORS_H
#define LN_BACKENDS_CPU_SIMD_OPERATORS_H

LN_INLINE ln_vf ln_vadd(ln_vf a, ln_vf b) { return a + b; }
LN_INLINE ln_vf ln_vsub(ln_vf a, ln_vf b) { return a - b; }
LN_INLINE ln_vf ln_vmul(ln_vf a, ln_vf b) { return a * b; }

#endif
