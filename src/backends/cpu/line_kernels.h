/* What the kernels are given that need a whole line of a tensor: softmaxes, norms, running sums and searches. Pitches
 * count bytes. */
#ifndef LN_BACKENDS_CPU_LINE_KERNELS_H
#define LN_BACKENDS_CPU_LINE_KERNELS_H

#include "backends/cpu/operands.h"
#include "ops/normalization.h"

/* Quantized values come as floats, less their zero point. Results are steps of the output, not yet rounded. */
typedef enum ln_line_op {
    LN_LINE_SOFTMAX,
    LN_LINE_LOG_SOFTMAX,
    LN_LINE_QUANTIZED_SOFTMAX,
    LN_LINE_QUANTIZED_LOG_SOFTMAX,
    LN_LINE_L2_NORM,
    LN_LINE_RESPONSE_NORM, /* Never transposed. */
    LN_LINE_OP_COUNT
} ln_line_op;

typedef struct ln_line_params {
    float in_scale;         /* For a softmax of floats, beta. */
    float out_scale;        /* 1 for floats. */
    const int32_t *weights; /* By the distance from the line's greatest value. The last is 0, as are all beyond. */
    size_t weight_count;
    ln_response_attrs response; /* Its radius is less than the length. */
} ln_line_params;

enum { LN_LONGEST_TRANSPOSED_LINE = 16 };

/* Each row is a line or, if they are transposed, each column. Then their count is a multiple of a vector's lanes, and
 * both pitches are equal. */
typedef struct ln_lines {
    ln_source in;
    ln_target out;
    size_t count, length;
    bool transposed;
    const ln_line_params *params;
    float *scratch; /* For a response norm: three times the length, and a vector. */
} ln_lines;

/* Running sums of float32 or int32, down each column. The step from row to row may be negative. */
typedef struct ln_running_sums {
    const char *in;
    char *out;
    ptrdiff_t step;
    size_t rows, columns;
    bool reals;
} ln_running_sums;

/* Keys are int32 that order as their values do, so one search serves all types. */
typedef struct ln_keys {
    ln_source values;
    ln_target keys; /* Each row has room for a multiple of LN_KEY_GRANULE. */
    size_t rows, columns;
    linnet_type type; /* float32, int32, int16, bool, or either kind of byte. Bytes give keys from 0 to 255. */
    bool reversed;
    int32_t nan_key;
} ln_keys;

enum { LN_KEY_GRANULE = 64 };

/* For each column, the greatest key so far and the first row that has it. All rows are padded as in ln_keys. */
typedef struct ln_best_keys {
    ln_source keys;
    size_t rows, columns;
    int32_t first_row; /* The number of these keys' first row. With 0 the search starts anew. */
    int32_t *best, *places;
} ln_best_keys;

typedef struct ln_line_kernels {
    void (*normalize[LN_LINE_OP_COUNT])(const ln_lines *lines);
    void (*running_sums)(const ln_running_sums *sums);
    void (*make_keys)(const ln_keys *block);
    void (*keep_best)(const ln_best_keys *search);
    /* These two may read a vector beyond the keys. The first gives `count` if there is none. */
    size_t (*first_above)(const int32_t *keys, size_t count, int32_t threshold);
    size_t (*count_above)(const int32_t *keys, size_t count, int32_t threshold);
} ln_line_kernels;

#endif
