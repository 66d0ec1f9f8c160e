/* Pools. An item has LANES channels of one pixel. The table has a quantized average's multiplier for each count. */

/* The first and the end of the inputs under a window. */
INLINE int2 span(ln_cl_axis axis, int output) {
    int origin = output * axis.stride - axis.pad;
    return (int2)(max(origin, 0), min(origin + axis.taps, axis.in));
}

KERNEL(ln_cl_window) {
    uint item = item_number();
    if (item >= count)
        return;
    uint vectors = p.channels / LANES, pixel = item / vectors, line = pixel / p.horizontal.out;
    uint image = line / p.vertical.out, n = (item - pixel * vectors) * LANES;
    int2 rows = span(p.vertical, line - image * p.vertical.out);
    int2 columns = span(p.horizontal, pixel - line * p.horizontal.out);
    numbers total = 0;
    int terms = 0;
    for (int row = rows.x; row < rows.y; row++)
        for (int column = columns.x; column < columns.y; column++, terms++) {
            int at = ((image * p.vertical.in + row) * p.horizontal.in + column) * p.channels + n;
            numbers x = load_numbers(a, at, p.x);
            if (p.operation == LN_CL_GREATEST)
                total = !terms ? x : x > total || x != x ? x : total;
            else
                total += p.operation == LN_CL_SUM ? x : x * x;
        }
    reals result = TO_REALS(total);
    if (p.operation != LN_CL_GREATEST)
        result = QUANTIZED ? result * ((global const float *)tables)[terms] : result / terms;
    if (!QUANTIZED && p.operation == LN_CL_ROOT_MEAN_SQUARE)
        result = sqrt(result);
    store_result(y, item * LANES, result, p.epilogue.clamp);
}
