/* Fourier transforms, with one line in each lane. Pairs of real samples are taken as complex numbers and
 * transformed at half the length; the spectra of the even and the odd samples are then told apart and joined. */
#include "backends/cpu/simd/simd.h"

typedef struct complex_lanes {
    ln_vf re, im;
} complex_lanes;

LN_INLINE complex_lanes sum(complex_lanes a, complex_lanes b) {
    return (complex_lanes){ln_vadd(a.re, b.re), ln_vadd(a.im, b.im)};
}
LN_INLINE complex_lanes difference(complex_lanes a, complex_lanes b) {
    return (complex_lanes){ln_vsub(a.re, b.re), ln_vsub(a.im, b.im)};
}

LN_INLINE complex_lanes turned(complex_lanes z, const float *root) {
    ln_vf cosine = ln_vsplat(root[0]), sine = ln_vsplat(root[1]);
    return (complex_lanes){ln_vsub(ln_vmul(z.re, cosine), ln_vmul(z.im, sine)),
                           ln_vfma(ln_vmul(z.im, cosine), z.re, sine)};
}

static void reverse_bits(complex_lanes *z, size_t count) {
    for (size_t i = 1, mirrored = 0; i < count; i++) {
        size_t bit = count / 2;
        for (; mirrored & bit; bit /= 2)
            mirrored ^= bit;
        mirrored |= bit;
        if (i < mirrored) {
            complex_lanes swapped = z[i];
            z[i] = z[mirrored];
            z[mirrored] = swapped;
        }
    }
}

static void transform(complex_lanes *z, size_t count, const float *roots) {
    reverse_bits(z, count);
    for (size_t half = 1; half < count; half *= 2)
        for (size_t first = 0, stride = 2 * count / half; first < count; first += 2 * half)
            for (size_t k = 0; k < half; k++) {
                complex_lanes even = z[first + k], odd = turned(z[first + half + k], roots + k * stride);
                z[first + k] = sum(even, odd);
                z[first + half + k] = difference(even, odd);
            }
}

/* With E and O the spectra of the even and the odd samples, z = E + iO, and the result at k is E + root^k O. */
static void unfold(complex_lanes *z, size_t count, const float *roots) {
    const ln_vf half = ln_vsplat(0.5f);
    z[count] = z[0];
    for (size_t k = 0; k <= count / 2; k++) {
        complex_lanes a = z[k], b = z[count - k];
        complex_lanes even = {ln_vmul(ln_vadd(a.re, b.re), half), ln_vmul(ln_vsub(a.im, b.im), half)};
        complex_lanes odd = turned(
            (complex_lanes){ln_vmul(ln_vadd(a.im, b.im), half), ln_vmul(ln_vsub(b.re, a.re), half)}, roots + 2 * k);
        z[count - k] = (complex_lanes){ln_vsub(even.re, odd.re), ln_vsub(odd.im, even.im)};
        z[k] = sum(even, odd);
    }
}

static void real_fft(const ln_fft_lines *f, const ln_kernels *kernels) {
    size_t written = f->lines == LN_LANES ? f->count : 0;
    memset((ln_vf *)f->scratch + written, 0, (f->length - written) * LN_BYTES);
    kernels->transpose((ln_target){f->scratch, LN_BYTES}, f->in, f->lines, f->count);
    transform(f->scratch, f->length / 2, f->roots);
    unfold(f->scratch, f->length / 2, f->roots);
    kernels->transpose(f->out, (ln_source){f->scratch, LN_BYTES}, f->length + 2, f->lines);
}

LN_INLINE complex_lanes zipped(complex_lanes z) {
    return (complex_lanes){(ln_vf)ln_vzip32((ln_vi)z.re, (ln_vi)z.im, false),
                           (ln_vf)ln_vzip32((ln_vi)z.re, (ln_vi)z.im, true)};
}

/* Three zips restore the order of two vectors. So two take the real parts from the imaginary ones, and one more joins
 * them again. */
static void complex_fft(const ln_fft_lines *f) {
    complex_lanes *z = f->scratch;
    for (size_t first = 0; first < 2 * f->lines; first += (size_t)2 * LN_LANES) {
        const size_t floats = 2 * f->lines - first, low = ln_min(floats, LN_LANES),
                     high = ln_min(floats - low, LN_LANES);
        for (size_t i = 0; i < f->count; i++) {
            const float *from = (const float *)ln_source_at(f->in, i) + first;
            z[i] = zipped(zipped((complex_lanes){ln_vload_some(from, low), ln_vload_some(from + low, high)}));
        }
        memset(z + f->count, 0, (f->length - f->count) * sizeof *z);
        transform(z, f->length, f->roots);
        for (size_t i = 0; i < f->length; i++) {
            float *to = (float *)ln_target_from(f->out, i).data + first;
            ln_vstore_some(to, zipped(z[i]).re, low);
            ln_vstore_some(to + low, zipped(z[i]).im, high);
        }
    }
}

LN_INSTALL(fft) {
    kernels->real_fft = real_fft;
    kernels->complex_fft = complex_fft;
}
