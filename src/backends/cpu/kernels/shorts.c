/* What 16-bit layers need beside the matrix kernel. */
#include "backends/cpu/simd/simd.h"

LN_INLINE ln_vi load_shorts(const char *from, size_t count) {
    if (count == LN_LANES)
        return ln_vload_i16(from);
    int16_t few[LN_BYTES / 2];
    ln_vstorei(few, ln_vload_bytes(from, 2 * count));
    return ln_vload_i16(few);
}

LN_INLINE void convolve_vectors(const ln_depthwise *d, size_t channel, int vectors, size_t count) {
    const size_t block_bytes = d->tap_count * LN_BYTES;
    const char *blocks = (const char *)d->weights + channel / LN_LANES * block_bytes;
    for (size_t pixel = 0; pixel < d->pixels; pixel++) {
        ln_vi sums[4] = {{0}};
        for (size_t t = 0; t < d->tap_count; t++)
            LN_UNROLLED(j, vectors) {
                ln_vi inputs = load_shorts(d->taps[t] + pixel * d->step + 2 * (channel + (size_t)j * LN_LANES), count);
                sums[j] =
                    ln_vaddi(sums[j], ln_vmuli(inputs, ln_vloadi(blocks + (size_t)j * block_bytes + t * LN_BYTES)));
            }
        LN_UNROLLED(j, vectors)
            ln_vstore_some(ln_target_from(d->out, pixel).data + 4 * (channel + (size_t)j * LN_LANES), (ln_vf)sums[j],
                           count);
    }
}

static void depthwise_i16(const ln_depthwise *row) {
    const ln_depthwise d = *row;
    size_t channel = 0;
    for (; channel + (size_t)4 * LN_LANES <= d.channels; channel += (size_t)4 * LN_LANES)
        convolve_vectors(&d, channel, 4, LN_LANES);
    for (; channel < d.channels; channel += LN_LANES)
        convolve_vectors(&d, channel, 1, ln_min(LN_LANES, d.channels - channel));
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
