/* Element-wise operations, products, reductions and normalizations. */
#include <math.h>

#include "translate/operations.h"

enum { MOST_DIRECT_OPERANDS = 3 };

/* ---- Pieces that other operations use too ---- */

void set_fused_activation(translator *t, size_t position) {
    int32_t code = int_input(t, position);
    if (code < LINNET_ACTIVATION_NONE || code > LINNET_ACTIVATION_RELU6)
        reject(t, "there is no fuse code %d", code);
    set_int(t, "fused_activation_function", code);
}

/* Linnet adds a quantized bias as it is stored. The margin is for scales that were written with few digits. */
void check_bias_scale(translator *t, size_t position) {
    const operand *weights = operand_in(t->model, t->op->inputs, 1);
    const float *scales = weights->channel_scales ? weights->channel_scales : &weights->type.scale;
    int32_t count = weights->channel_scales ? weights->type.shape.dims[weights->channel_axis] : 1;
    for (int32_t i = 0; i < count; i++) {
        double product = (double)input_type(t, 0)->scale * scales[i], given = input_type(t, position)->scale;
        if (product > 0 && given > 0 && fabs(product - given) > 1e-3 * product)
            reject(t, "the bias has the scale %g, but the input's times the weights' is %g", given, product);
    }
}

tensor as_real(translator *t, tensor x) {
    return !x.exists || x.type == LINNET_FLOAT32 ? x : APPLY(t, "DEQUANTIZE", PLAIN(FLOAT32), x);
}

/* Hybrid kernels take symmetric weights only. */
tensor weights_input(translator *t, size_t position) {
    tensor weights = optional_input(t, position);
    bool symmetric = weights.type == LINNET_INT8 && !weights.zero_point;
    return is_quantized(input_type(t, 0)->code) || symmetric ? weights : as_real(t, weights);
}

tensor converted(translator *t, tensor x, tensor like) {
    if (x.type == like.type && x.scale == like.scale && x.zero_point == like.zero_point)
        return x;
    return like.scale > 0 ? APPLY(t, "QUANTIZE", like, x) : as_real(t, x);
}

tensor clamped(translator *t, tensor x, double low, double high) {
    tensor raised = APPLY(t, "MAXIMUM", x, x, scalar(t, x, low));
    return APPLY(t, "MINIMUM", x, raised, scalar(t, x, high));
}

static tensor mean_over(translator *t, tensor x, tensor axes) {
    tensor mean = APPLY(t, "MEAN", x, x, axes);
    set_int(t, "keep_dims", true);
    return mean;
}

tensor standardized(translator *t, tensor x, tensor axes, float epsilon) {
    tensor centred = APPLY(t, "SUB", x, x, mean_over(t, x, axes));
    tensor variance = mean_over(t, APPLY(t, "SQUARE", x, centred), axes);
    tensor steadied = APPLY(t, "ADD", x, variance, scalar(t, x, epsilon));
    return APPLY(t, "MUL", x, centred, APPLY(t, "RSQRT", x, steadied));
}

void set_tensor_output(translator *t, tensor result) {
    if (operand_in(t->model, t->op->outputs, 0)->type.shape.rank <= 1) {
        tensor size = APPLY(t, "SHAPE", PLAIN(INT32), result);
        result = APPLY(t, "RESHAPE", result, result, APPLY(t, "BROADCAST_ARGS", size, size, INTS(t, 1)));
    }
    set_output(t, 0, result);
}

/* ---- Operations ---- */

/* For those whose operands are TFLite's, in the same order. One that `copies` stored values needs them in the output's
 * quantization. */
static void translate_in_order(translator *t, bool copies) {
    tensor inputs[MOST_DIRECT_OPERANDS], outputs[MOST_DIRECT_OPERANDS];
    for (uint32_t i = 0; i < t->op->inputs.count; i++)
        inputs[i] =
            copies && is_quantized(input_type(t, i)->code) ? converted(t, input(t, i), output_type(t, 0)) : input(t, i);
    for (uint32_t i = 0; i < t->op->outputs.count; i++)
        outputs[i] = output_type(t, i);
    add_node(t, counterpart(t), inputs, t->op->inputs.count, outputs, t->op->outputs.count);
    for (uint32_t i = 0; i < t->op->outputs.count; i++)
        set_output(t, i, outputs[i]);
}

void translate_direct(translator *t) { translate_in_order(t, false); }
void translate_copying(translator *t) { translate_in_order(t, true); }

/* TFLite's also takes a vector of conditions, for whole rows. NNAPI's has no such form. */
void translate_select(translator *t) {
    if (input_rank(t, 0) != input_rank(t, 1))
        reject(t, "its condition must have the rank of its values");
    translate_copying(t);
}

/* NNAPI can put truth values in order, and compares quantized ones as reals. TFLite does neither. */
static tensor comparable(translator *t, tensor x) {
    return x.type == LINNET_BOOL ? APPLY(t, "CAST", PLAIN(INT32), x) : x.scale > 0 ? as_real(t, x) : x;
}

void translate_comparison(translator *t) {
    tensor x = comparable(t, input(t, 0)), y = comparable(t, input(t, 1));
    set_output(t, 0, APPLY(t, counterpart(t), PLAIN(BOOL), x, y));
}

void translate_fused(translator *t) {
    tensor x = input(t, 0), y = input(t, 1);
    set_output(t, 0, APPLY(t, counterpart(t), output_type(t, 0), x, y));
    set_fused_activation(t, 2);
}

/* Android rounds integers down, and gives 0 for a divisor of 0. TFLite's DIV rounds towards zero, and fails. */
void translate_division(translator *t) {
    if (input_type(t, 0)->code != NN_TENSOR_INT32) {
        translate_fused(t);
        return;
    }
    if (int_input(t, 2) != LINNET_ACTIVATION_NONE)
        reject(t, "integers take no activation");
    tensor x = input(t, 0), y = input(t, 1);
    tensor zero = scalar(t, x, 0), divides = APPLY(t, "NOT_EQUAL", PLAIN(BOOL), y, zero);
    tensor quotient = APPLY(t, "FLOOR_DIV", x, x, APPLY(t, "SELECT_V2", x, divides, y, scalar(t, x, 1)));
    set_output(t, 0, APPLY(t, "SELECT_V2", x, divides, quotient, zero));
}

void translate_fully_connected(translator *t) {
    tensor x = input(t, 0), weights = weights_input(t, 1), bias = optional_input(t, 2);
    check_bias_scale(t, 2);
    set_output(t, 0, APPLY(t, "FULLY_CONNECTED", output_type(t, 0), x, weights, bias));
    set_fused_activation(t, 3);
}

void translate_batch_matmul(translator *t) {
    tensor x = input(t, 0), y = input(t, 1);
    set_output(t, 0, APPLY(t, "BATCH_MATMUL", output_type(t, 0), x, y));
    set_int(t, "adj_x", flag_input(t, 2));
    set_int(t, "adj_y", flag_input(t, 3));
}

/* TFLite's has an alpha of 1. Scaling what is negative gives any other. */
void translate_elu(translator *t) {
    tensor x = input(t, 0), y = APPLY(t, "ELU", x, x);
    float alpha = float_input(t, 1);
    if (alpha != 1) {
        y = APPLY(t, "LEAKY_RELU", x, y);
        set_float(t, "alpha", alpha);
    }
    set_output(t, 0, y);
}

/* It ignores scales and zero points. Unlike TFLite's, it saturates what goes into 8 bits. */
void translate_cast(translator *t) {
    tensor x = input(t, 0), like = output_type(t, 0);
    int32_t to = operand_in(t->model, t->op->outputs, 0)->type.code;
    if (to == NN_TENSOR_FLOAT16)
        x = APPLY(t, "CAST", PLAIN(FLOAT16), x);
    if (x.type != like.type && (like.type == LINNET_UINT8 || like.type == LINNET_INT8)) {
        double low = like.type == LINNET_INT8 ? INT8_MIN : 0;
        x = clamped(t, APPLY(t, "CAST", PLAIN(FLOAT32), x), low, low + UINT8_MAX);
    }
    set_output(t, 0, APPLY(t, "CAST", like, x));
}

/* TFLite works along the last axis only. This swaps another with it, and so is its own inverse. */
static tensor swapped_with_last(translator *t, tensor x, int32_t axis) {
    if (axis == -1)
        return x;
    int32_t rank = (int32_t)input_rank(t, 0), order[LINNET_MAX_RANK];
    if (axis < -rank || axis >= rank)
        reject(t, "there is no axis %d at rank %d", axis, rank);
    if (t->halted || axis == rank - 1)
        return x;
    axis += axis < 0 ? rank : 0;
    for (int32_t i = 0; i < rank; i++)
        order[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
    return APPLY(t, "TRANSPOSE", x, x, int_vector(t, order, (size_t)rank));
}

static float beta_input(translator *t) {
    float beta = float_input(t, 1);
    if (!(beta > 0))
        reject(t, "beta is %g, but must be positive", beta);
    return beta;
}

void translate_softmax(translator *t) {
    int32_t axis = int_input_or(t, 2, -1);
    tensor y = APPLY(t, "SOFTMAX", output_type(t, 0), swapped_with_last(t, input(t, 0), axis));
    set_float(t, "beta", beta_input(t));
    set_output(t, 0, swapped_with_last(t, y, axis));
}

void translate_log_softmax(translator *t) {
    int32_t axis = int_input(t, 2);
    float beta = beta_input(t);
    tensor x = swapped_with_last(t, input(t, 0), axis);
    if (beta != 1)
        x = APPLY(t, "MUL", x, x, scalar(t, x, beta));
    set_output(t, 0, swapped_with_last(t, APPLY(t, "LOG_SOFTMAX", x, x), axis));
}

void translate_l2_normalization(translator *t) {
    int32_t axis = int_input_or(t, 1, -1);
    tensor y = APPLY(t, "L2_NORMALIZATION", output_type(t, 0), swapped_with_last(t, input(t, 0), axis));
    set_output(t, 0, swapped_with_last(t, y, axis));
}

void translate_lrn(translator *t) {
    int32_t axis = int_input_or(t, 5, -1);
    tensor y = APPLY(t, counterpart(t), output_type(t, 0), swapped_with_last(t, input(t, 0), axis));
    set_int(t, "radius", int_input(t, 1));
    set_float(t, "bias", float_input(t, 2));
    set_float(t, "alpha", float_input(t, 3));
    set_float(t, "beta", float_input(t, 4));
    set_output(t, 0, swapped_with_last(t, y, axis));
}

void translate_reduction(translator *t) {
    bool keeps_dims = input_type(t, 2)->code == NN_BOOL ? flag_input(t, 2) : int_input(t, 2) > 0;
    tensor x = input(t, 0), axes = has_input(t, 1) ? input(t, 1) : int_vector(t, NULL, 0);
    if (x.scale > 0 && strcmp(counterpart(t), "MEAN") != 0) /* The others pick a stored value. */
        x = converted(t, x, output_type(t, 0));
    tensor y = APPLY(t, counterpart(t), output_type(t, 0), x, axes);
    set_int(t, "keep_dims", keeps_dims);
    set_tensor_output(t, y);
}

void translate_arg_extreme(translator *t) {
    tensor x = input(t, 0), axis = input(t, 1);
    set_tensor_output(t, APPLY(t, counterpart(t), PLAIN(INT32), x, axis));
}

void translate_lsh_projection(translator *t) {
    enum { OLD_SPARSE = 1, DENSE = 2, SPARSE = 3, TFLITE_SPARSE = 1 };
    int32_t type = int_input(t, 3);
    if (type < OLD_SPARSE || type > SPARSE)
        reject(t, "there is no projection type %d", type);
    tensor seeds = input(t, 0), items = input(t, 1), weights = optional_input(t, 2);
    /* It hashes the bytes of the items. */
    if (input_type(t, 1)->code == NN_TENSOR_FLOAT16)
        items = APPLY(t, "CAST", PLAIN(FLOAT16), items);
    tensor y = APPLY(t, "LSH_PROJECTION", PLAIN(INT32), seeds, items, weights);
    set_int(t, "type", type == DENSE ? DENSE : TFLITE_SPARSE);
    /* The old type does not put the hash's own number above its bits. */
    int32_t bits = type == OLD_SPARSE ? input_dim(t, 0, 1) : 32;
    if (bits == 31)
        decline(t, "the old sparse type is unsupported for 31 bits");
    set_output(t, 0, bits < 31 ? APPLY(t, "FLOOR_MOD", y, y, scalar(t, y, 1 << bits)) : y);
}

void translate_multinomial(translator *t) {
    tensor logits = input(t, 0), count = input(t, 1);
    shape seeds = int_list_input(t, 2);
    if (seeds.rank != 2)
        reject(t, "it needs 2 seeds, but has %u", seeds.rank);
    set_output(t, 0, APPLY(t, "MULTINOMIAL", PLAIN(INT32), logits, count));
    set_int(t, "seed", seeds.dims[0]);
    set_int(t, "seed2", seeds.dims[1]);
}
