#include "ops/elementary.h"

#include <math.h>

#include "base/base.h"

const double ln_inverse_factorials[LN_EXPM1_TERMS] = {
    1.0,         1.0 / 2,      1.0 / 6,       1.0 / 24,       1.0 / 120,       1.0 / 720,       1.0 / 5040,
    1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};

/* Taylor's series, for |x| up to about ln 2 / 2. */
static double expm1_near_zero(double x) {
    double sum = 0;
    for (size_t i = LN_EXPM1_TERMS; i-- > 0;)
        sum = (sum + ln_inverse_factorials[i]) * x;
    return sum;
}

double ln_exp(double x) {
    if (!(fabs(x) < 750))
        return x > 0 ? INFINITY : x < 0 ? 0 : x;
    double halvings = floor(x * M_LOG2E + 0.5);
    return ldexp(1 + expm1_near_zero(x - halvings * LN_LN2_HIGH - halvings * LN_LN2_LOW), (int)halvings);
}

double ln_expm1(double x) { return fabs(x) < LN_EXPM1_SERIES_REACH ? expm1_near_zero(x) : ln_exp(x) - 1; }

double ln_logarithm(double x) {
    if (!(x > 0) || isinf(x))
        return x == 0 ? -INFINITY : x < 0 ? NAN : x;
    int exponent;
    double mantissa = frexp(x, &exponent);
    if (mantissa < M_SQRT1_2) {
        mantissa *= 2;
        exponent--;
    }
    /* log m = 2 atanh s = 2 (s + s^3 / 3 + s^5 / 5 + ...), where |s| < 0.172. */
    double s = (mantissa - 1) / (mantissa + 1), sum = 0;
#pragma GCC unroll 11 /* The divisions become constants. */
    for (int power = 21; power > 0; power -= 2)
        sum = sum * s * s + 1.0 / power;
    return exponent * LN_LN2_HIGH + (exponent * LN_LN2_LOW + 2 * s * sum);
}

double ln_tanh(double x) {
    double t = ln_expm1(-2 * fabs(x));
    return copysign(t / (t + 2), x);
}

double ln_logistic(double x) { return 1 / (1 + ln_exp(-x)); }

double ln_erf(double x) {
    if (!(fabs(x) < 6))
        return isnan(x) ? x : copysign(1, x);
    /* erf x = 2 / sqrt(pi) * exp(-x^2) * sum of x (2 x^2)^n / (1 * 3 * ... * (2n + 1)). No term cancels another. */
    double term = fabs(x), sum = 0;
    for (int odd = 3; sum + term != sum; odd += 2) {
        sum += term;
        term *= 2 * x * x / odd;
    }
    return copysign(fmin(M_2_SQRTPI * ln_exp(-x * x) * sum, 1), x);
}

/* Taylor's series of the cosine (from power 0) or of the sine (from power 1). */
static double alternating_series(double angle, int first_power) {
    double x = remainder(angle, 2 * M_PI), sum = 1;
    for (int power = first_power + 30; power > first_power; power -= 2)
        sum = 1 - sum * x * x / (power * (power - 1));
    return first_power ? sum * x : sum;
}

double ln_sin(double x) { return alternating_series(x, 1); }
double ln_cos(double x) { return alternating_series(x, 0); }
