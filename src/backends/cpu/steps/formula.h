/* What an element-wise step computes: a short list of kernel calls. Most operators are one call. The others widen their
 * inputs to a type that has kernels, compute, and narrow the result. The calls take turns on a stretch of elements that
 * is short enough for their results to stay in the first-level cache. */
#ifndef LN_BACKENDS_CPU_STEPS_FORMULA_H
#define LN_BACKENDS_CPU_STEPS_FORMULA_H

#include "backends/cpu/lower.h"

enum { LN_MOST_OPERANDS = 3, LN_MOST_CONSTANTS = 6, LN_MOST_CALLS = 16 };

/* Names an operand of a call: one of the step's inputs, a constant, or the result of an earlier call. */
typedef uint8_t ln_term;
enum {
    LN_NO_TERM,
    LN_FIRST_INPUT,
    LN_SECOND_INPUT,
    LN_THIRD_INPUT,
    LN_FIRST_CONSTANT,
    LN_FIRST_RESULT = LN_FIRST_CONSTANT + LN_MOST_CONSTANTS
};

typedef union ln_constant {
    float f32;
    int32_t i32;
    int64_t i64;
} ln_constant;

typedef struct ln_call {
    ln_row_op op;
    ln_term operands[LN_MOST_OPERANDS];
    bool on_halves; /* The kernel is that of `rows_on_halves`. */
    ln_row_params params;
} ln_call;

/* The result is that of the last call. */
typedef struct ln_formula {
    size_t call_count, constant_count;
    size_t main_call; /* The step is named after it. */
    ln_constant constants[LN_MOST_CONSTANTS];
    ln_call calls[LN_MOST_CALLS]; /* Last, since a step keeps only those in use. */
} ln_formula;

/* ---- Building ---- */

ln_term ln_add_constant(ln_formula *formula, ln_constant value);
/* `b` may be LN_NO_TERM. The parameters are a range without bounds, and otherwise zeros. */
ln_term ln_add_call(ln_formula *formula, ln_row_op op, ln_term a, ln_term b);
static inline ln_call *ln_last_call(ln_formula *formula) { return &formula->calls[formula->call_count - 1]; }
/* One call on the first `count` inputs. */
void ln_start_with_call(ln_formula *formula, ln_row_op op, const ln_row_params *params, size_t count);

/* For an input or a result whose bytes have the other signedness than ln_q8. */
void ln_flip_input(ln_formula *formula, size_t input);
void ln_flip_result(ln_formula *formula);

const char *ln_formula_name(const ln_formula *formula);
/* For each vector of the result. */
double ln_formula_operations(const ln_formula *formula);
/* A copy that lasts as long as the plan. NULL if out of memory. */
const ln_formula *ln_keep_formula(ln_lowering *l, const ln_formula *formula);

/* ---- Running ---- */

typedef struct ln_block_operand {
    ln_source source; /* With a pitch of 0, all rows are the same. */
    size_t size;      /* Of an element; 0 for an operand that the formula lacks. */
    bool uniform;     /* It has one element for each row. */
} ln_block_operand;

typedef struct ln_block {
    ln_block_operand in[LN_MOST_OPERANDS];
    ln_target out;
    size_t out_size, rows, columns;
} ln_block;

/* For blocks of up to `count` elements. */
size_t ln_formula_scratch_bytes(const ln_formula *formula, size_t count);
void ln_run_formula(const ln_formula *formula, const ln_kernels *kernels, const ln_block *block, char *scratch);

#endif
