/* Fast Fourier transforms of lengths that are powers of two, computed in float64. */
#ifndef LN_OPS_FFT_H
#define LN_OPS_FFT_H

#include "base/base.h"

/* Serves every length up to `order`. */
typedef struct ln_fft {
    size_t order;
    struct ln_fft_number *roots, *values;
} ln_fft;

size_t ln_fft_bytes(size_t order);
ln_fft ln_fft_plan(size_t order, void *memory);

/* Takes `given` reals followed by zeros up to `length`, and writes length / 2 + 1 complex numbers, which may overwrite
 * the reals. */
void ln_fft_real(const ln_fft *p, const float *reals, size_t given, size_t length, float *spectrum);
/* In place, on complex numbers that are `stride` floats apart. */
void ln_fft_complex(const ln_fft *p, float *numbers, size_t length, size_t stride);

#endif
