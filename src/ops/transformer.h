/* The internal operators that transformers are made of. All compute in float32. Their reference code is that of their
 * parts, so the formulas here say what a fusion has found, and what a backend's kernel must compute.
 *
 * Views and strides count elements of the tensor that they describe. */
#ifndef LN_OPS_TRANSFORMER_H
#define LN_OPS_TRANSFORMER_H

#include "ops/view_algebra.h"

/* ---- Attention: softmax(mask(cap(scale * Q K^T))) V ---- */

extern const ln_op ln_op_attention;

/* The last input is only for the parts, which may read the mask through nodes that other layers share. */
enum { LN_QUERIES, LN_KEYS, LN_VALUES, LN_MASK, LN_MASK_OF_PARTS, LN_ATTENTION_INPUTS };

/* Vectors of `depth` elements, one for each query. */
typedef struct ln_query_layout {
    ln_view starts;
    size_t depth, depth_stride;
} ln_query_layout;

/* Vectors of `depth` elements, one for each key of each group. One of the two strides is 1. */
typedef struct ln_key_layout {
    ln_view starts; /* Of the groups. */
    size_t key_stride, depth, depth_stride;
} ln_key_layout;

/* A float32 mask is added to the scores. A bool mask gives `fill` to the keys that it hides. */
typedef struct ln_mask {
    ln_view rows; /* Each query's mask starts at a multiple of the number of keys, and has no gaps. */
    bool is_bool;
    bool hiding_value;
    bool replaces; /* `fill` replaces a score, and is not added to it. */
    float fill;
} ln_mask;

/* A group is all the queries that share keys and values: the positions of one head, or of several. Queries are numbered
 * group by group. Keys and values are float32 or float16. */
typedef struct ln_attention_attrs {
    size_t groups, group_queries, key_count;
    ln_query_layout queries, results;
    ln_key_layout keys, values;
    float scale;
    float cap; /* Unless it is 0, a scaled score s becomes cap * tanh(s). */
    bool has_mask;
    ln_mask mask;
} ln_attention_attrs;

/* ---- Normalization: (x - mean) / sqrt(variance + epsilon) * gain + bias, over each run of `length` values.
 *
 * The gain and the bias may be omitted. ---- */

extern const ln_op ln_op_normalization;

/* Value number i has weight number i / piece % count. Either pieces are single values and `count` is the length of a
 * run, or a run is whole pieces, as a group is whole channels. */
typedef struct ln_weight_layout {
    size_t count, piece;
} ln_weight_layout;

typedef struct ln_normalization_attrs {
    size_t length;
    bool centers; /* If not, the mean counts as 0, which is RMS normalization. */
    float epsilon;
    ln_weight_layout weights; /* Of the gain and the bias; zeros if there is neither. */
} ln_normalization_attrs;

/* ---- Rotary embedding. Each vector is a low and a high half, and becomes
 *
 *     low * cosines - high * sines,  high * cosines + low * sines ---- */

extern const ln_op ln_op_rotary;

/* The three inputs, and the output. */
enum { LN_ROTATED, LN_COSINES, LN_SINES, LN_ROTARY_RESULT, LN_ROTARY_OPERANDS };

typedef struct ln_rotary_attrs {
    size_t vectors, half;
    bool tables_have_halves; /* The high half has cosines and sines of its own, behind the low half's. */
    ln_view starts[LN_ROTARY_OPERANDS];
} ln_rotary_attrs;

/* ---- A gated activation: function(a) * b, with broadcasting ---- */

extern const ln_op ln_op_gate;

typedef enum ln_gate_function { LN_GATE_SWISH, LN_GATE_GELU, LN_GATE_GELU_TANH } ln_gate_function;

typedef struct ln_gate_attrs {
    ln_gate_function function;
} ln_gate_attrs;

#endif
