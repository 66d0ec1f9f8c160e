/* The element-wise kernels that mix widths or work on integers: conversions, comparisons, logic and selections.
 *
 * Each is a formula for one element, in a loop over a piece of fixed length that the compiler vectorizes. One shared
 * walk cuts blocks into pieces, so a kernel is little more than its few instructions. */
#include "backends/cpu/simd/simd.h"
#include "base/half.h"

/* ---- The walk ---- */

enum { OPERANDS = 3, LARGEST_PIECE_BYTES = LN_BYTES * sizeof(int64_t) };

/* A piece has as many elements as fill a vector with the narrowest of a kernel's types. */
#define PIECE_LENGTH(in, out) (LN_BYTES / (sizeof(in) < sizeof(out) ? sizeof(in) : sizeof(out)))

typedef struct pieces {
    const char *in[OPERANDS];
    size_t steps[OPERANDS]; /* From piece to piece. */
    char *out;
    size_t count;
    const ln_row_params *params;
} pieces;

typedef struct layout {
    uint8_t length;          /* Of a piece. */
    uint8_t sizes[OPERANDS]; /* 0 for an operand that the kernel lacks. */
    uint8_t out_size;
} layout;

static void fill_piece(char *piece, size_t bytes, const char *element, size_t size) {
    typedef uint64_t words __attribute__((vector_size(LN_BYTES)));
    const ln_vi same = (ln_vi)((words){0} + ln_repeated_element(element, size));
    for (size_t at = 0; at < bytes; at += LN_BYTES)
        ln_vstorei(piece + at, same);
}

static void pad_piece(char *piece, size_t bytes, const char *from, size_t known) {
    for (size_t at = 0; at < bytes; at += LN_BYTES)
        ln_vstorei(piece + at, at < known ? ln_vload_bytes(from + at, ln_min(LN_BYTES, known - at)) : (ln_vi){0});
}

/* The end of a row goes through buffers of a whole piece. */
static void run_tail(void (*run)(const pieces *), layout shape, const pieces *row, size_t tail) {
    _Alignas(LN_BYTES) char in[OPERANDS][LARGEST_PIECE_BYTES], out[LARGEST_PIECE_BYTES];
    pieces last = {.out = out, .count = 1, .params = row->params};
    for (size_t i = 0; i < OPERANDS; i++) {
        last.in[i] = row->steps[i] ? in[i] : row->in[i];
        if (row->steps[i])
            pad_piece(in[i], row->steps[i], row->in[i] + row->count * row->steps[i], tail * shape.sizes[i]);
    }
    run(&last);
    char *to = row->out + row->count * shape.length * shape.out_size;
    for (size_t at = 0, bytes = tail * shape.out_size; at < bytes; at += LN_BYTES)
        ln_vstore_bytes(to + at, ln_vloadi(out + at), ln_min(LN_BYTES, bytes - at));
}

static __attribute__((noinline)) void walk(const ln_rows *block, void (*run)(const pieces *), layout shape) {
    _Alignas(LN_BYTES) char same[OPERANDS][LARGEST_PIECE_BYTES];
    const ln_source in[OPERANDS] = {block->a, block->b, block->c};
    const bool uniform[OPERANDS] = {block->a_uniform, block->b_uniform, block->c_uniform};
    const size_t tail = block->columns & (shape.length - 1u);
    pieces row = {.count = block->columns >> __builtin_ctz(shape.length), .params = block->params};
    for (size_t r = 0; r < block->rows; r++) {
        LN_UNROLLED(i, OPERANDS) {
            const size_t bytes = (size_t)shape.length * shape.sizes[i];
            row.in[i] = uniform[i] || !bytes ? same[i] : ln_source_at(in[i], r);
            row.steps[i] = uniform[i] ? 0 : bytes;
            if (bytes && uniform[i] && (r == 0 || in[i].pitch))
                fill_piece(same[i], bytes, ln_source_at(in[i], r), shape.sizes[i]);
        }
        row.out = ln_target_from(block->out, r).data;
        run(&row);
        if (tail)
            run_tail(run, shape, &row, tail);
    }
}

/* Defines rows_NAME from piece_NAME. The third operand is always a bool. */
#define DEFINE_ROWS(name, operands, in_type, out_type, length)                                                         \
    static void pieces_##name(const pieces *given) {                                                                   \
        const pieces all = *given;                                                                                     \
        const ln_row_params params = *all.params;                                                                      \
        for (size_t n = 0; n < all.count; n++)                                                                         \
            piece_##name((void *)(all.out + n * (length) * sizeof(out_type)),                                          \
                         (const void *)(all.in[0] + n * all.steps[0]), (const void *)(all.in[1] + n * all.steps[1]),   \
                         (const void *)(all.in[2] + n * all.steps[2]), &params);                                       \
    }                                                                                                                  \
    static void rows_##name(const ln_rows *block) {                                                                    \
        walk(block, pieces_##name,                                                                                     \
             (layout){                                                                                                 \
                 length, {sizeof(in_type), (operands) > 1 ? sizeof(in_type) : 0, (operands) > 2}, sizeof(out_type)});  \
    }

/* Defines rows_NAME for a formula in `a`, `b`, `c` and the parameters `p`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define DEFINE(name, operands, in_type, out_type, formula)                                                             \
    enum { LENGTH_##name = (operands) > 2 ? LN_BYTES : PIECE_LENGTH(in_type, out_type) };                              \
    LN_INLINE void piece_##name(out_type *restrict out, const in_type *restrict as, const in_type *restrict bs,        \
                                const uint8_t *restrict cs, const ln_row_params *p) {                                  \
        for (size_t i = 0; i < LENGTH_##name; i++) {                                                                   \
            const in_type a = as[i], b = (operands) > 1 ? bs[i] : a;                                                   \
            const uint8_t c = (operands) > 2 ? cs[i] : 0;                                                              \
            out[i] = ((void)b, (void)c, (void)p, (out_type)(formula));                                                 \
        }                                                                                                              \
    }                                                                                                                  \
    DEFINE_ROWS(name, operands, in_type, out_type, LENGTH_##name)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Formulas ---- */

/* A divisor of 0 only pads a piece, and the lowest value over -1 must wrap. Both become 1, without a branch. float64
 * holds every quotient closely enough, and has a vector division. */
LN_INLINE int32_t quotient_32(int32_t a, int32_t b) {
    const uint32_t negates = 0u - (b == -1);
    const int32_t quotient = (int32_t)((double)a / (b + 2 * (b == -1) + (b == 0)));
    return (int32_t)(((uint32_t)quotient ^ negates) - negates);
}

LN_INLINE int64_t quotient_64(int64_t a, int64_t b) { return b == -1 || b == 0 ? (int64_t)(0 - (uint64_t)a) : a / b; }

LN_INLINE int32_t floor_quotient_32(int32_t a, int32_t b) {
    const int32_t quotient = quotient_32(a, b), rest = (int32_t)((uint32_t)a - (uint32_t)quotient * (uint32_t)b);
    return (int32_t)((uint32_t)quotient - (uint32_t)((rest != 0) & ((rest ^ b) < 0)));
}

LN_INLINE int64_t floor_quotient_64(int64_t a, int64_t b) {
    const int64_t quotient = quotient_64(a, b), rest = (int64_t)((uint64_t)a - (uint64_t)quotient * (uint64_t)b);
    return (int64_t)((uint64_t)quotient - (rest != 0 && (rest ^ b) < 0));
}

LN_INLINE uint64_t power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

/* GCC 12 miscompiles shifts by a vector of counts on Armv7, so there it must not vectorize them. */
#ifdef __arm__
static __attribute__((noinline)) int64_t shift_count(int64_t count) { return count & 63; }
#else
LN_INLINE int64_t shift_count(int64_t count) { return count & 63; }
#endif

/* NaN gives the largest value. */
LN_INLINE int64_t saturated_64(float x) { return !(x < 0x1p63f) ? INT64_MAX : x <= -0x1p63f ? INT64_MIN : (int64_t)x; }

LN_INLINE int32_t requantized_32(int32_t steps, const ln_row_params *p) {
    const double stored = round(steps * ((double)p->alpha / p->scale_b)) + p->rounding.zero;
    return stored < INT32_MIN ? INT32_MIN : stored < INT32_MAX ? (int32_t)stored : INT32_MAX;
}

/* An integer that is ordered as the numbers are. */
LN_INLINE int64_t rank_of(double x) {
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits < 0 ? -(bits & INT64_MAX) : bits;
}

LN_INLINE double nearest_whole(double x) { return x + 0x1.8p52 - 0x1.8p52; }

/* The two roundings of a comparison (docs/numerics.md). Both arguments are multiples of a power of two that is larger
 * than the nudge, which thus only decides ties: upwards first, and then away from zero. */
LN_INLINE double in_256ths(int32_t steps, const ln_row_params *p) {
    const double scaled = nearest_whole(steps * (double)p->alpha + 0x1p-17) * p->scale_b;
    return nearest_whole(scaled + __builtin_copysign(0x1p-27, scaled));
}

/* Unsigned types make overflow wrap. */
#define INTEGER_KERNELS(X, bits)                                                                                       \
    X(ADD_I##bits, 2, uint##bits##_t, uint##bits##_t, a + b)                                                           \
    X(SUB_I##bits, 2, uint##bits##_t, uint##bits##_t, a - b)                                                           \
    X(MUL_I##bits, 2, uint##bits##_t, uint##bits##_t, (a) * (b))                                                       \
    X(DIV_I##bits, 2, int##bits##_t, int##bits##_t, quotient_##bits(a, b))                                             \
    X(FLOOR_DIV_I##bits, 2, int##bits##_t, int##bits##_t, floor_quotient_##bits(a, b))                                 \
    X(MAXIMUM_I##bits, 2, int##bits##_t, int##bits##_t, a > b ? a : b)                                                 \
    X(MINIMUM_I##bits, 2, int##bits##_t, int##bits##_t, a < b ? a : b)                                                 \
    X(AND_I##bits, 2, uint##bits##_t, uint##bits##_t, (a) & (b))                                                       \
    X(XOR_I##bits, 2, uint##bits##_t, uint##bits##_t, a ^ b)                                                           \
    COMPARISONS(X, I##bits, int##bits##_t)

#define COMPARISONS(X, suffix, type)                                                                                   \
    X(LESS_##suffix, 2, type, uint8_t, a < b)                                                                          \
    X(LESS_EQUAL_##suffix, 2, type, uint8_t, a <= b)                                                                   \
    X(EQUAL_##suffix, 2, type, uint8_t, a == b)                                                                        \
    X(NOT_EQUAL_##suffix, 2, type, uint8_t, a != b)

#define KERNELS(X)                                                                                                     \
    INTEGER_KERNELS(X, 32)                                                                                             \
    INTEGER_KERNELS(X, 64)                                                                                             \
    COMPARISONS(X, F32, float)                                                                                         \
    X(POW_I64, 2, uint64_t, uint64_t, power(a, b))                                                                     \
    X(SHIFT_LEFT_I64, 2, uint64_t, uint64_t, a << shift_count((int64_t)b) & (0 - (uint64_t)(b < 64)))                  \
    X(SHIFT_RIGHT_I64, 2, int64_t, int64_t, a >> shift_count(b))                                                       \
    X(MAXIMUM_I16, 2, int16_t, int16_t, a > b ? a : b)                                                                 \
    X(MINIMUM_I16, 2, int16_t, int16_t, a < b ? a : b)                                                                 \
    X(AND_BOOL, 2, uint8_t, uint8_t, (a != 0) & (b != 0))                                                              \
    X(OR_BOOL, 2, uint8_t, uint8_t, (a | b) != 0)                                                                      \
    X(EQUAL_BOOL, 2, uint8_t, uint8_t, (a == 0) == (b == 0))                                                           \
    X(NOT_EQUAL_BOOL, 2, uint8_t, uint8_t, (a == 0) != (b == 0))                                                       \
    X(SELECT_8, 3, uint8_t, uint8_t, (uint8_t)(c ? a ^ p->flip_a : b ^ p->flip_b) ^ p->flip_out)                       \
    X(SELECT_16, 3, uint16_t, uint16_t, c ? a : b)                                                                     \
    X(SELECT_32, 3, uint32_t, uint32_t, c ? a : b)                                                                     \
    X(SELECT_64, 3, uint64_t, uint64_t, c ? a : b)                                                                     \
    X(Q8_TO_I32, 1, uint8_t, int32_t, (ln_q8)(a ^ p->flip_a) - p->zero_a)                                              \
    X(I16_TO_I32, 1, int16_t, int32_t, a - p->zero_a)                                                                  \
    X(I32_TO_Q8, 1, uint32_t, uint8_t, (a + (uint32_t)p->rounding.zero) ^ p->flip_out)                                 \
    X(I32_TO_I16, 1, uint32_t, uint16_t, a)                                                                            \
    X(I32_TO_I64, 1, int32_t, int64_t, a)                                                                              \
    X(I64_TO_I32, 1, uint64_t, uint32_t, a)                                                                            \
    X(I32_TO_F32, 1, int32_t, float, a)                                                                                \
    X(I64_TO_F32, 1, int64_t, float, (double)a)                                                                        \
    X(F32_TO_I64, 1, float, int64_t, saturated_64(a))                                                                  \
    X(FROM_BFLOAT16, 1, uint16_t, uint32_t, (uint32_t)a << 16)                                                         \
    X(TO_BFLOAT16, 1, float, uint16_t, ln_to_bfloat16(a))                                                              \
    X(REQUANTIZE_I32, 1, int32_t, int32_t, requantized_32(a, p))                                                       \
    X(RANK, 1, int32_t, int64_t, rank_of((double)p->alpha *a))                                                         \
    X(RANK_IN_256THS, 1, int32_t, int64_t, rank_of(in_256ths(a, p)))

KERNELS(DEFINE) /* NOLINT(bugprone-branch-clone): many kernels give the type that they take. */

/* ---- float16, for which compilers do not find the instructions by themselves ---- */

enum { HALVES = 2 * LN_LANES };

/* Both loads come first, so that it works in place. */
LN_INLINE void piece_TO_HALF(uint16_t *out, const float *in, const void *b, const void *c, const ln_row_params *p) {
    (void)b, (void)c, (void)p;
    const ln_vf front = ln_vload(in), back = ln_vload(in + LN_LANES);
    ln_vstore_halves(out, front);
    ln_vstore_halves(out + LN_LANES, back);
}

LN_INLINE void piece_FROM_HALF(float *out, const uint16_t *in, const void *b, const void *c, const ln_row_params *p) {
    (void)b, (void)c, (void)p;
    ln_vstore(out, ln_vload_halves(in));
    ln_vstore(out + LN_LANES, ln_vload_halves(in + LN_LANES));
}

DEFINE_ROWS(TO_HALF, 1, float, uint16_t, HALVES)
DEFINE_ROWS(FROM_HALF, 1, uint16_t, float, HALVES)

#define ENTER(name, operands, in_type, out_type, formula) kernels->rows[LN_ROW_##name] = rows_##name;
LN_INSTALL(elements) {
    KERNELS(ENTER)
    kernels->rows[LN_ROW_TO_HALF] = rows_TO_HALF;
    kernels->rows[LN_ROW_FROM_HALF] = rows_FROM_HALF;
}
