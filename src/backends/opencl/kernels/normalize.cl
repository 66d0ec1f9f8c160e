/* The softmaxes and L2 normalization. `parts` neighbouring items share a row. For a quantized softmax, the table has
 * the weight of each distance below the row's greatest. */

#if QUANTIZED
typedef ulong total;

/* (float)(1.0 / sum), rounded twice like the CPU's. Devices may lack doubles, and their division is not exact. */
INLINE float reciprocal(ulong sum) {
    int bits = 64 - clz(sum - 1);
    ulong rest = (ulong)1 << bits, quotient = 0;
    for (int i = 0; i < 54; i++, rest *= 2) {
        quotient = 2 * quotient + (rest >= sum);
        rest -= rest >= sum ? sum : 0;
    }
    quotient = (quotient + 1) >> 1;
    uint mantissa = (quotient + ((1 << 28) - 1) + (quotient >> 29 & 1)) >> 29;
    return as_float(((126 - bits) << 23) + mantissa);
}
#else
typedef float total;
#endif

INLINE number scaled(source row, int i, number factor, const ln_cl_normalize *p) {
    return load_number(row, i, p->x) * factor;
}

INLINE total term(number x, number peak, source tables, const ln_cl_normalize *p) {
#if QUANTIZED
    return ((global const int *)tables)[peak - x];
#else
    return p->operation == LN_CL_L2_NORMALIZE ? x * x : exp(x - peak);
#endif
}

KERNEL(ln_cl_normalize) {
    local number peaks[GROUP_X];
    local total sums[GROUP_X];
    int parts = clamp(p.parts, 1, GROUP_X), own = get_local_id(0), part = own % parts, index = item_number() / parts;
    int length = index < p.rows ? p.length : 0, first = length ? index * length : 0;
    source row = a + first * SIZE_OF(A);

    bool squares = !QUANTIZED && p.operation == LN_CL_L2_NORMALIZE;
    number factor = QUANTIZED ? 1 : p.factor, peak = length ? scaled(row, 0, factor, &p) : 0;
    for (int i = part; i < length; i += parts) {
        number x = scaled(row, i, factor, &p);
        peak = max(peak, squares && x < 0 ? -x : x);
    }
    peaks[own] = peak;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = own - part; i < own - part + parts; i++)
        peak = max(peak, peaks[i]);
#if !QUANTIZED
    if (squares) /* A power of two keeps the squares within range, and changes no bit of the quotients. */
        factor = ldexp(1.0f, -clamp(ilogb(peak), 0, 126));
#endif

    total sum = 0;
    for (int i = part; i < length; i += parts)
        sum += term(scaled(row, i, factor, &p), peak, tables, &p);
    sums[own] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    for (int i = own - part; i < own - part + parts; i++)
        sum += sums[i];

#if QUANTIZED
    float multiplier = length ? reciprocal(sum) * p.factor : 0;
    for (int i = part; i < length; i += parts)
        store_result(y, first + i, (int)term(scaled(row, i, factor, &p), peak, tables, &p) * multiplier, p.clamp);
#else
    float norm = p.operation == LN_CL_SOFTMAX ? sum : p.operation == LN_CL_LOG_SOFTMAX ? log(sum) : sqrt(sum);
    if (squares && norm < 1e-6f * factor)
        norm = 1e-6f * factor;
    for (int i = part; i < length; i += parts) {
        float x = scaled(row, i, factor, &p);
        x = p.operation == LN_CL_SOFTMAX ? exp(x - peak) : x;
        store_reals(y, first + i, p.operation == LN_CL_LOG_SOFTMAX ? x - peak - norm : x / norm);
    }
#endif
}
