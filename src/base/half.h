/* Conversions between float32 and the 16-bit float formats, in plain integer code that every target has. */
#ifndef LN_BASE_HALF_H
#define LN_BASE_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t ln_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float ln_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float ln_from_float16(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fffu;
    uint32_t bits = magnitude >= 0x7c00  ? (magnitude << 13) | 0x7f800000
                    : magnitude >= 0x400 ? (magnitude << 13) + ((127 - 15) << 23)
                                         : ln_float_bits((float)magnitude * 0x1p-24f);
    return ln_float_from_bits(sign | bits);
}

/* Rounds half to even. */
static inline uint16_t ln_to_float16(float value) {
    uint32_t bits = ln_float_bits(value), sign = (bits >> 16) & 0x8000, magnitude = bits & 0x7fffffff;
    if (magnitude > 0x7f800000)
        return (uint16_t)(sign | 0x7e00);
    if (magnitude >= ln_float_bits(65520.0f))
        return (uint16_t)(sign | 0x7c00);
    if (magnitude < ln_float_bits(0x1p-14f)) /* Adding 0.5 leaves a unit of 2^-24 in the last place. */
        return (uint16_t)(sign | (ln_float_bits(ln_float_from_bits(magnitude) + 0.5f) - ln_float_bits(0.5f)));
    return (uint16_t)(sign | ((magnitude - ((127 - 15) << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13));
}

static inline float ln_from_bfloat16(uint16_t half) { return ln_float_from_bits((uint32_t)half << 16); }

static inline uint16_t ln_to_bfloat16(float value) {
    uint32_t bits = ln_float_bits(value);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)((bits >> 16) | 0x40);
    return (uint16_t)((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

#endif
