/* Finishes the sums of a convolution or matrix product: bias, requantization, clamp, residual, and FUNCTION or a table.
 * The bias is buffer `c`, and the residual buffer `d`. Only the first `lanes` channels of a vector exist. */

#define SUMS (ROWS * COLUMNS)

INLINE numbers load_bias(source bias, int at, int lanes) {
    global const number *from = (global const number *)bias + at;
    if (lanes == LANES)
        return LOAD(from);
    number each[LANES];
    for (int i = 0; i < LANES; i++)
        each[i] = from[min(i, lanes - 1)];
    return LOAD(each);
}

INLINE reals load_residual(source from, int at, int lanes) {
    const ln_cl_steps stored = {0, 0};
    if (lanes == LANES)
        return load_reals(D, from, at, stored);
    float each[LANES];
    for (int i = 0; i < LANES; i++)
        each[i] = load_real(D, from, at + min(i, lanes - 1), stored);
    return LOAD(each);
}

INLINE void store_some(target to, int at, numbers value, int lanes) {
    if (lanes == LANES) {
#if QUANTIZED
        store_bytes(to, at, value);
#else
        store_reals(to, at, value);
#endif
        return;
    }
    number each[LANES];
    STORE(value, each);
    for (int i = 0; i < lanes; i++) {
#if QUANTIZED
        to[at + i] = each[i];
#elif Y == LN_CL_F16
        vstore_half(each[i], at + i, (global half *)to);
#else
        ((global float *)to)[at + i] = each[i];
#endif
    }
}

/* The tables are padded, so whole vectors may be read from them. */
INLINE numbers weight_zeros(const ln_cl_epilogue *e, source tables, int channel) {
#if QUANTIZED
    return LOAD((global const int *)(tables + e->weight_zeros) + channel);
#else
    return 0;
#endif
}

INLINE numbers load_weights(source weights, int at, numbers zeros) {
#if QUANTIZED
    return TO_INTS(LOAD(weights + at)) - zeros;
#else
    return load_reals(B, weights, at, (ln_cl_steps){0, 0});
#endif
}

INLINE numbers multiply_add(numbers x, numbers w, numbers sum) {
#if QUANTIZED
    return mad24(x, w, sum);
#else
#pragma OPENCL FP_CONTRACT ON
    return x * w + sum;
#endif
}

INLINE void finish(const ln_cl_epilogue *e, numbers sum, target y, source residual, source tables, int at, int channel,
                   int lanes) {
#if QUANTIZED
    reals multipliers = LOAD((global const float *)(tables + e->multipliers) + channel);
    ints value = round_even(TO_REALS(sum) * multipliers, e->clamp) & 255;
    if (e->has_residual)
        value = add_bytes(value, TO_INTS(load_residual(residual, at, lanes)), e->sum) & 255;
    if (e->table)
        value = look_up(tables + e->table, value);
#else
    reals value = clamp_reals(sum, e->clamp);
    if (e->has_residual)
        value = clamp_reals(value + load_residual(residual, at, lanes), e->sum.clamp);
    value = COMPILED_FUNCTION(value, (reals)e->argument);
#endif
    store_some(y, at, value, lanes);
}

/* Lets one copy of the epilogue serve all sums of a tile, without an index that would force them out of registers. */
INLINE numbers take_first(numbers *sums) {
    numbers first = sums[0];
    UNROLLED(i, SUMS - 1) sums[i] = sums[i + 1];
    return first;
}
