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

#endif
