/* Sums, products, extremes and where they lie, over any axes. `parts` items of a group share the terms of an output. */

typedef struct partial {
    number value;
    int index; /* Of the term that is the extreme; negative if there was no term. */
} partial;

/* A reduction passes NaN on. The search for an index passes over it, unless there is nothing else. */
INLINE partial combine(const ln_cl_reduce *p, partial old, partial next) {
    if (old.index < 0 || next.index < 0)
        return old.index < 0 ? next : old;
    if (p->operation == LN_CL_SUM || p->operation == LN_CL_PRODUCT)
        return (partial){p->operation == LN_CL_SUM ? old.value + next.value : old.value * next.value, 0};
    bool beyond = p->operation == LN_CL_GREATEST ? next.value > old.value : next.value < old.value;
    bool old_is_nan = old.value != old.value, next_is_nan = next.value != next.value;
    if (!p->index_words)
        return beyond || next_is_nan ? next : old;
    bool tied = next.value == old.value || (old_is_nan && next_is_nan);
    return (tied ? next.index < old.index : beyond || old_is_nan) ? next : old;
}

KERNEL(ln_cl_reduce) {
    local partial shares[GROUP_X];
    int parts = clamp(p.parts, 1, GROUP_X), width = GROUP_X / parts, own = get_local_id(0);
    int part = p.along_rows ? own % parts : own / width, spacing = p.along_rows ? 1 : width;
    int output = item_number() / GROUP_X * width + (p.along_rows ? own / parts : own % width);
    partial total = {0, -1};
    if (output < p.outputs) {
        int first = locate(&p.kept, output).x;
        /* Two levels bound the rounding error of a long sum. */
        for (int term = part; term < p.terms;) {
            partial run = {0, -1};
            for (int i = 0; i < 512 && term < p.terms; i++, term += parts)
                run = combine(&p, run, (partial){load_number(a, first + locate(&p.reduced, term).x, p.x), term});
            total = combine(&p, total, run);
        }
    }
    shares[own] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (output < p.outputs && part == 0) {
        for (int other = 1; other < parts; other++)
            total = combine(&p, total, shares[own + other * spacing]);
        for (int word = 0; word < p.index_words; word++)
            ((global int *)y)[output * p.index_words + word] = word ? 0 : total.index;
#if QUANTIZED
        if (p.divisor)
            total.value = divide_rounded(total.value, p.divisor);
#endif
        if (!p.index_words)
            store_result(y, output, total.value * p.multiplier, p.clamp);
    }
}
