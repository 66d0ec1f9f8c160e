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

LN_INLINE void finish_vector(const ln_finish *f, size_t column, size_t count, bool fits_32_bits) {
    typedef uint64_t wrapping __attribute__((vector_size(2 * LN_BYTES)));
    typedef int64_t wide __attribute__((vector_size(2 * LN_BYTES)));
    typedef int16_t shorts __attribute__((vector_size(LN_BYTES / 2)));
    wrapping bias;
    memcpy(&bias, (const int64_t *)f->earlier.data + column, sizeof bias);
    const ln_vi bias32 = (ln_vi) __builtin_convertvector(bias, ln_vu);
    const ln_vf scales = ln_vload(f->scales + column);
    for (size_t i = 0; i < f->rows; i++) {
        ln_vi sums = (ln_vi)ln_vload_some(f->sums.data + i * f->sums.pitch + 4 * column, count);
        if (!fits_32_bits)
            memcpy(&bias, (const int64_t *)ln_source_at(f->earlier, i) + column, sizeof bias);
        ln_vf totals =
            fits_32_bits
                ? ln_vfloat(ln_vaddi(sums, bias32))
                : __builtin_convertvector((wide)(bias + (wrapping) __builtin_convertvector(sums, wide)), ln_vf);
        ln_vi steps = ln_vround(ln_vclamp(ln_vmul(totals, scales), f->rounding.steps));
        shorts stored = __builtin_convertvector(steps + f->rounding.zero, shorts);
        memcpy(f->out.data + i * f->out.pitch + 2 * column, &stored, 2 * count);
    }
}

static void finish_q16(const ln_finish *finish) {
    const ln_finish f = *finish;
    size_t column = 0;
    for (; column + LN_LANES <= f.columns; column += LN_LANES)
        if (f.fits_32_bits)
            finish_vector(&f, column, LN_LANES, true);
        else
            finish_vector(&f, column, LN_LANES, false);
    if (column < f.columns)
        finish_vector(&f, column, f.columns - column, false);
}

LN_INSTALL(shorts) {
    kernels->depthwise_i16 = depthwise_i16;
    kernels->finish_q16 = finish_q16;
}
