/* Begins every program, behind params.h and these macros from the host:
 *
 *   A, B, D, Y         how the buffers of those names hold their elements
 *   LANES, COLUMNS     a work item's channels: in a vector, and its vectors
 *   ROWS               its pixels
 *   DEPTH              terms of a sum that are loaded at once
 *   GROUP_X, GROUP_Y   the work-group; with SPLIT, its rows share the terms of each sum
 *   MODE, TAPS, STRIDE, FUNCTION   as each kernel says
 *
 * A program has one kernel, so that nothing is compiled which a model does not use. */

/* Quantized results must be the same bytes as on the CPU. Only sums of float products turn this on. */
#pragma OPENCL FP_CONTRACT OFF

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define INLINE static inline __attribute__((always_inline))

/* All kernels have these parameters. With a `count` of 0 they do nothing. */
#define KERNEL(params)                                                                                                 \
    kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void run(                                        \
        target restrict y, source restrict a, source restrict b, source restrict c, target restrict d,                 \
        source restrict tables, int count, int turn, params p)

typedef global const uchar *source;
typedef global uchar *target;

#if LANES == 1
#define WIDE(name) name
#define LOAD(from) (*(from))
#define STORE(value, to) (*(to) = (value))
#else
#define WIDE(name) JOIN(name, LANES)
#define LOAD(from) WIDE(vload)(0, from)
#define STORE(value, to) WIDE(vstore)(value, 0, to)
#endif
#define TO_REALS WIDE(convert_float)
#define TO_INTS WIDE(convert_int)

/* What the kernels that only move data take at once: LANES bytes. */
#if LANES == 16
typedef uint4 unit;
#elif LANES == 4
typedef uint unit;
#else
typedef uchar unit;
#endif

typedef WIDE(float) reals;
typedef WIDE(int) ints;

/* What sums are kept in. */
#define QUANTIZED (A == LN_CL_BYTES)
#if QUANTIZED
typedef int number;
typedef int4 number4;
typedef ints numbers;
#else
typedef float number;
typedef float4 number4;
typedef reals numbers;
#endif

#define SIZE_OF(storage) ((storage) == LN_CL_BYTES ? 1 : (storage) == LN_CL_F16 ? 2 : 4)

/* A grid of many items is folded into rows. */
INLINE int item_number(void) { return (int)(get_global_id(1) * get_global_size(0) + get_global_id(0)); }

INLINE ints load_steps(source from, int at, ln_cl_steps steps) {
    return (TO_INTS(LOAD(from + at)) ^ steps.flip) - steps.zero;
}

INLINE void store_bytes(target to, int at, ints value) { STORE(WIDE(convert_uchar)(value & 255), to + at); }

/* Of any storage. Bytes come as steps. */
INLINE reals load_reals(int storage, source from, int at, ln_cl_steps steps) {
    if (storage == LN_CL_F16)
        return WIDE(vload_half)(0, (global const half *)from + at);
    if (storage == LN_CL_BYTES)
        return TO_REALS(load_steps(from, at, steps));
    if (storage == LN_CL_I32)
        return TO_REALS(LOAD((global const int *)from + at));
    return LOAD((global const float *)from + at);
}

INLINE float load_real(int storage, source from, int at, ln_cl_steps steps) {
    if (storage == LN_CL_F16)
        return vload_half(at, (global const half *)from);
    if (storage == LN_CL_BYTES)
        return (from[at] ^ steps.flip) - steps.zero;
    if (storage == LN_CL_I32)
        return ((global const int *)from)[at];
    return ((global const float *)from)[at];
}

INLINE void store_reals(target to, int at, reals value) {
#if Y == LN_CL_F16
    WIDE(vstore_half)(value, 0, (global half *)to + at);
#else
    STORE(value, (global float *)to + at);
#endif
}

/* Of buffer `a`, or of one like it. */
INLINE numbers load_numbers(source from, int at, ln_cl_steps steps) {
#if QUANTIZED
    return load_steps(from, at, steps);
#else
    return load_reals(A, from, at, steps);
#endif
}

INLINE number load_number(source from, int at, ln_cl_steps steps) {
#if QUANTIZED
    return (from[at] ^ steps.flip) - steps.zero;
#else
    return load_real(A, from, at, steps);
#endif
}

/* The next four are those of ops/quant.h. */
INLINE reals clamp_reals(reals x, ln_cl_clamp range) {
    return x < range.low ? (reals)range.low : x > range.high ? (reals)range.high : x;
}

INLINE reals clamp_steps(reals x, ln_cl_clamp range) {
    return x > range.high ? (reals)range.high : x >= range.low ? x : (reals)range.low;
}

INLINE ints round_even(reals steps, ln_cl_clamp range) {
    /* Adding 1.5 * 2^23 leaves the rounded value in the lowest bits, on any device and in one instruction. */
    return WIDE(as_int)(clamp_steps(steps, range) + 0x1.8p23f) - as_int(0x1.8p23f) + range.zero;
}

INLINE ints round_away(reals steps, ln_cl_clamp range) {
    steps = clamp_steps(steps, range);
    return TO_INTS(steps + copysign((reals)0.5f, steps)) + range.zero;
}

/* Rounds ties away from zero. */
INLINE ints divide_rounded(ints sum, int count) { return (sum + (sum < 0 ? (ints)-count : (ints)count) / 2) / count; }

/* Stores floats, or steps that are rounded to even. */
INLINE void store_result(target to, int at, reals value, ln_cl_clamp range) {
#if Y == LN_CL_BYTES
    store_bytes(to, at, round_even(value, range));
#else
    store_reals(to, at, clamp_reals(value, range));
#endif
}

/* Takes stored bytes, and gives one. */
INLINE ints add_bytes(ints a, ints b, ln_cl_sum sum) {
    ints total = ((a ^ sum.a.flip) - sum.a.zero) * sum.a_factor + ((b ^ sum.b.flip) - sum.b.zero) * sum.b_factor;
    /* Both limits are vectors, since there is a driver that gets the form with scalars wrong. */
    ints low = (int)sum.clamp.low, high = (int)sum.clamp.high;
    return clamp((total + (1 << (sum.shift - 1))) >> sum.shift, low, high) + sum.clamp.zero;
}

INLINE ints look_up(source table, ints index) {
    int each[LANES];
    STORE(index, each);
    UNROLLED(i, LANES) each[i] = table[each[i]];
    return LOAD(each);
}

INLINE int3 locate(const ln_cl_walk *walk, int index) {
    int3 at = 0;
    UNROLLED(i, LN_CL_RANK) {
        if (i < walk->rank) {
            int rest = i + 1 < walk->rank ? (uint)index / (uint)walk->dims[i].size : 0;
            int3 strides = (int3)(walk->dims[i].strides[0], walk->dims[i].strides[1], walk->dims[i].strides[2]);
            at += (index - rest * walk->dims[i].size) * strides;
            index = rest;
        }
    }
    return at;
}
