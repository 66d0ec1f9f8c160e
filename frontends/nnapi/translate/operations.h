/* The kinds of operation: which operands each takes, and the function that translates it. */
#ifndef LINNET_NNAPI_TRANSLATE_OPERATIONS_H
#define LINNET_NNAPI_TRANSLATE_OPERATIONS_H

#include "translate/translator.h"

#define TYPE_BIT(name) (UINT32_C(1) << NN_##name)
#define REAL_TENSORS (TYPE_BIT(TENSOR_FLOAT32) | TYPE_BIT(TENSOR_FLOAT16))
#define BYTE_TENSORS (TYPE_BIT(TENSOR_QUANT8_ASYMM) | TYPE_BIT(TENSOR_QUANT8_ASYMM_SIGNED))
#define SYMMETRIC_BYTE_TENSORS (TYPE_BIT(TENSOR_QUANT8_SYMM) | TYPE_BIT(TENSOR_QUANT8_SYMM_PER_CHANNEL))
#define ANY_TENSOR                                                                                                     \
    (REAL_TENSORS | BYTE_TENSORS | TYPE_BIT(TENSOR_INT32) | TYPE_BIT(TENSOR_BOOL8) | TYPE_BIT(TENSOR_QUANT8_SYMM) |    \
     TYPE_BIT(TENSOR_QUANT16_SYMM) | TYPE_BIT(TENSOR_QUANT16_ASYMM))

typedef void translate_fn(translator *t);

typedef struct operation_kind {
    const char *name;
    const struct signature *signature; /* NULL if it is unsupported, and its operands are not checked. */
    translate_fn *translate;           /* NULL for control flow, and for what is unsupported. */
    const char *op;                    /* The name in TFLite, if it differs and `translate` serves several. */
    uint32_t main_types;
    /* Main types that NNAPI lacks but TFLite offers. Were they refused, TFLite would give up the whole model; being
     * unsupported, they stay on its own kernels. */
    uint32_t offered_types;
} operation_kind;

/* NULL if there is no such code. */
const operation_kind *find_operation_kind(int32_t code);
static inline const char *counterpart(const translator *t) {
    return t->op->kind->op ? t->op->kind->op : t->op->kind->name;
}

/* Whether it is a kind, or has a type, that is accepted into a model but cannot run. */
bool is_unsupported(const nn_model *model, const operation *op);
/* Checks the number and types of an operation's operands, and sets its form. */
int match_signature(const nn_model *model, operation *op);
/* An input as messages name it, such as "input 3 (padding_code)". */
typedef struct operand_label {
    char text[64];
} operand_label;
operand_label input_label(const operation *op, size_t position);
/* Checks that the models of an IF or a WHILE suit its other operands. */
int match_callees(const nn_model *model, const operation *op);

/* ---- arithmetic.c ---- */

translate_fn translate_copying, translate_direct, translate_select, translate_comparison, translate_fused,
    translate_division, translate_fully_connected, translate_batch_matmul, translate_elu, translate_cast,
    translate_softmax, translate_log_softmax, translate_l2_normalization, translate_lrn, translate_reduction,
    translate_arg_extreme, translate_lsh_projection, translate_multinomial;

/* Reads a fuse code, and sets it on the last node. */
void set_fused_activation(translator *t, size_t position);
/* Against the scales of inputs 0 and 1. */
void check_bias_scale(translator *t, size_t position);
tensor weights_input(translator *t, size_t position);
tensor as_real(translator *t, tensor x);
/* The same values in the type and quantization of `like`. */
tensor converted(translator *t, tensor x, tensor like);
tensor clamped(translator *t, tensor x, double low, double high);
/* To mean 0 and variance 1 over `axes`. */
tensor standardized(translator *t, tensor x, tensor axes, float epsilon);
/* For a result that Linnet may give as a scalar: NNAPI's tensors have at least one dimension. */
void set_tensor_output(translator *t, tensor result);

/* ---- images.c ---- */

translate_fn translate_convolution, translate_depthwise, translate_grouped, translate_transposed, translate_pool,
    translate_resize, translate_blocks, translate_batch_to_space, translate_space_to_batch,
    translate_instance_normalization;

/* ---- movement.c ---- */

translate_fn translate_concatenation, translate_pack, translate_split, translate_squeeze, translate_transpose,
    translate_pad_v2, translate_mirror_pad, translate_strided_slice, translate_gather, translate_channel_shuffle;

/* ---- recurrent.c and detection.c ---- */

translate_fn translate_rnn, translate_sequence_rnn, translate_bidirectional_rnn, translate_lstm,
    translate_sequence_lstm, translate_bidirectional_lstm, translate_quantized_lstm, translate_16_bit_lstm,
    translate_svdf, translate_detection;

#endif
