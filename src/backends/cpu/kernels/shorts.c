/* What 16-bit layers need beside the matrix kernel. */
#include "backends/cpu/simd/simd.h"

static void depthwise_i16(const ln_depthwise *row) {
    const ln_depthwise d = *row;
    const char *block = d.weights;
    for (size_t channel = 0; channel < d.channels; channel += LN_LANES, block += d.tap_count * LN_BYTES) {
        size_t count = ln_min(LN_LANES, d.channels - channel);
        for (size_t pixel = 0; pixel < d.pixels; pixel++) {
            ln_vi sums = {0};
            for (size_t t = 0; t < d.tap_count; t++) {
                const char *from = d.taps[t] + pixel * d.step + 2 * channel;
                ln_vi inputs;
                if (count == LN_LANES) {
                    inputs = ln_vload_i16(from);
                } else {
                    ln_vi few = ln_vload_bytes(from, 2 * count);
                    int16_t spilled[LN_BYTES / 2];
                    ln_vstorei(spilled, few);
                    inputs = ln_vload_i16(spilled);
                }
                sums = ln_vaddi(sums, ln_vmuli(inputs, ln_vloadi(block + t * LN_BYTES)));
            }
            ln_vstore_some(d.out.data + pixel * d.out.pitch + 4 * channel, (ln_vf)sums, count);
        }
    }
}

static void finish_q16(const ln_finish *finish) {
    typedef uint64_t wrapping __attribute__((vector_size(2 * LN_BYTES)));
    typedef int64_t wide __attribute__((vector_size(2 * LN_BYTES)));
    const ln_finish f = *finish;
    for (size_t i = 0; i < f.rows; i++)
        for (size_t j = 0; j < f.columns; j += LN_LANES) {
            size_t count = ln_min(LN_LANES, f.columns - j);
            wrapping total;
            memcpy(&total, f.wide_bias + j, sizeof total);
            total += (wrapping) __builtin_convertvector(
                (ln_vi)ln_vload_some(f.sums.data + i * f.sums.pitch + 4 * j, count), wide);
            ln_vf steps = ln_vmul(__builtin_convertvector((wide)total, ln_vf), ln_vload(f.scales + j));
            ln_vi stored = ln_vround(ln_vclamp(steps, f.rounding.steps)) + f.rounding.zero;
            int16_t __attribute__((vector_size(LN_BYTES / 2))) narrow =
                __builtin_convertvector(stored, __typeof__(narrow));
            char *to = f.out.data + i * f.out.pitch + 2 * j;
            if (count == LN_LANES)
                memcpy(to, &narrow, sizeof narrow);
            else
                memcpy(to, &narrow, 2 * count);
        }
}

LN_INSTALL(shorts) {
    kernels->depthwise_i16 = depthwise_i16;
    kernels->finish_q16 = finish_q16;
}
