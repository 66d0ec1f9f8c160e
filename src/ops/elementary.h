/* Elementary functions in float64 that give the same bits on every machine, as quantized results need. They use only
 * operations that IEEE 754 defines exactly (so does sqrt), and are good to about 1e-15. */
#ifndef LN_OPS_ELEMENTARY_H
#define LN_OPS_ELEMENTARY_H

double ln_exp(double x);
double ln_expm1(double x);
double ln_logarithm(double x); /* ln_log writes to the log. */
double ln_tanh(double x);
double ln_logistic(double x);
double ln_erf(double x);
/* The error of these two grows to about 1e-16 * |x|. */
double ln_sin(double x);
double ln_cos(double x);

/* The parts of ln_exp and ln_expm1, for kernels that must give the same bits. The first part of ln 2 has 32 bits, so
 * its product with any exponent is exact. */
#define LN_LN2_HIGH 0x1.62e42feep-1
#define LN_LN2_LOW 0x1.a39ef35793c76p-33
#define LN_EXPM1_SERIES_REACH 0.35
enum { LN_EXPM1_TERMS = 13 };
extern const double ln_inverse_factorials[LN_EXPM1_TERMS]; /* From 1 / 1! on. */

#endif
