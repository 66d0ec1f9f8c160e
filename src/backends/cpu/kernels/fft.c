/* The Fourier transform of real rows, one row in each lane. Pairs of samples are taken as complex numbers and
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

static void real_fft(const ln_real_fft *f, const ln_kernels *kernels) {
    size_t written = f->rows == LN_LANES ? f->count : 0;
    memset((ln_vf *)f->scratch + written, 0, (f->length - written) * LN_BYTES);
    kernels->transpose((ln_target){f->scratch, LN_BYTES}, f->in, f->rows, f->count);
    transform(f->scratch, f->length / 2, f->roots);
    unfold(f->scratch, f->length / 2, f->roots);
    kernels->transpose(f->out, (ln_source){f->scratch, LN_BYTES}, f->length + 2, f->rows);
}

LN_INSTALL(fft) { kernels->real_fft = real_fft; }
