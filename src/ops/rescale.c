#include "ops/rescale.h"

#include "ops/elementwise.h"

bool ln_scales_differ(const ln_tensor *x, const ln_tensor *y) {
    return x && x->type == y->type && x->quant.count == 1 && y->quant.count == 1 && !ln_same_quantization(x, y);
}

static bool has_zero_points(const ln_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (ln_zero(node->in[i]))
            return true;
    return ln_zero(node->out[0]);
}

static bool filler_differs(const ln_node *pad) { return ln_scales_differ(ln_input(pad, 2), pad->out[0]); }

/* A file means the same real values on both sides, so they are converted. But where LiteRT runs the node both with and
 * without XNNPACK, and both keep the stored values, models were tried with that result and it is kept. This lists the
 * rest: the types for which one of the two refuses the node, or converts too. */
static uint32_t rescaled_types(const ln_node *node) {
    switch (node->op->code) {
    case LN_OP_BATCH_TO_SPACE_ND:
    case LN_OP_DEPTH_TO_SPACE:
    case LN_OP_EXPAND_DIMS:
    case LN_OP_FILL:
    case LN_OP_MIRROR_PAD:
    case LN_OP_PACK:
    case LN_OP_REDUCE_MAX:
    case LN_OP_REDUCE_MIN:
    case LN_OP_SPACE_TO_BATCH_ND:
    case LN_OP_SPACE_TO_DEPTH:
    case LN_OP_UNPACK: return LN_QUANTIZED_TYPES;
    case LN_OP_MAX_POOL_2D:
    case LN_OP_RESIZE_BILINEAR:
    case LN_OP_SLICE:
    case LN_OP_SPLIT:
    case LN_OP_STRIDED_SLICE:
    case LN_OP_TRANSPOSE: return LN_BYTE_TYPES;
    case LN_OP_ONE_HOT:
    case LN_OP_SCATTER_ND:
    case LN_OP_SPARSE_TO_DENSE: return LN_TYPE(INT16);
    case LN_OP_REVERSE_SEQUENCE: return LN_TYPE(INT8);
    case LN_OP_CONCATENATION: return LN_BYTE_TYPES | (has_zero_points(node) ? LN_TYPE(INT16) : 0);
    case LN_OP_PAD: return LN_BYTE_TYPES | (filler_differs(node) ? LN_TYPE(INT16) : 0);
    case LN_OP_PADV2: return filler_differs(node) ? LN_QUANTIZED_TYPES : 0;
    default: return 0;
    }
}

/* Sizes, axes and indices are never converted, whatever their quantization. */
static bool needs_conversion(const ln_node *node, size_t input, const ln_tensor *output) {
    return input >= node->op->main_input && !ln_reads_value(node, input) && ln_scales_differ(node->in[input], output);
}

bool ln_rescales(const ln_node *node) {
    uint32_t types = rescaled_types(node);
    for (size_t out = 0; types && out < node->out_count; out++)
        for (size_t in = 0; in < node->in_count; in++)
            if (ln_type_in(node->out[out]->type, types) && needs_conversion(node, in, node->out[out]))
                return true;
    return false;
}

linnet_status ln_check_rescaling(const ln_node *node, linnet_error *err) {
    for (size_t out = 0; out < node->out_count; out++)
        for (size_t in = 0; in < node->in_count; in++)
            if (needs_conversion(node, in, node->out[out])) {
                LN_TRY(ln_expect_quantized(node->in[in], "an input", err));
                LN_TRY(ln_expect_quantized(node->out[out], "the output", err));
            }
    return LINNET_OK;
}

/* With one output, the operator is given inputs that are converted already. That is exact for those that pick, since
 * the conversion keeps the order of values. An interpolation would lose precision by it, and converts by itself. */
static bool converts_inputs(const ln_node *node) { return node->out_count == 1 && !ln_is(node, LN_OP_RESIZE_BILINEAR); }

static size_t aligned(size_t bytes) { return ln_size_add(bytes, LN_ALIGNMENT - 1) / LN_ALIGNMENT * LN_ALIGNMENT; }

/* Behind the operator's own scratch memory lie a list of its inputs, and then each converted tensor with its data. */
static size_t room_for_list(const ln_node *node) { return aligned(node->in_count * sizeof(ln_tensor *)); }
static size_t room_for_tensor(const ln_tensor *x) { return ln_size_add(sizeof *x, aligned(x->bytes)); }

static size_t room_for_inputs(const ln_node *node) {
    size_t bytes = room_for_list(node);
    for (size_t i = 0; i < node->in_count; i++)
        if (needs_conversion(node, i, node->out[0]))
            bytes = ln_size_add(bytes, room_for_tensor(node->in[i]));
    return bytes;
}

void ln_reserve_rescaling(ln_node *node) {
    if (converts_inputs(node))
        node->scratch_bytes = ln_size_add(aligned(node->scratch_bytes), room_for_inputs(node));
}

/* `to` and `from` have as many elements, and may share them. */
static void convert(ln_tensor *to, const ln_tensor *from) {
    ln_requantize_run(to, 0, from, 0, ln_count(to), ln_rounding_for(to, LN_ACT_NONE));
}

static linnet_status run_on_converted_inputs(const ln_node *node, linnet_error *err) {
    char *room = (char *)node->scratch + (node->scratch_bytes - room_for_inputs(node));
    ln_node twin = *node;
    twin.in = memcpy(room, node->in, node->in_count * sizeof(ln_tensor *));
    room += room_for_list(node);
    for (size_t i = 0; i < node->in_count; i++) {
        const ln_tensor *x = node->in[i];
        if (!needs_conversion(node, i, node->out[0]))
            continue;
        if (!ln_spend(node->watch, ln_count(x)))
            return LINNET_OK;
        ln_tensor *converted = twin.in[i] = memcpy(room, x, sizeof *x);
        converted->quant = node->out[0]->quant;
        converted->data = converted + 1;
        convert(converted, x);
        room += room_for_tensor(x);
    }
    return node->op->reference(&twin, err);
}

/* The parts of a split may each have a scale of their own. */
static void convert_outputs(const ln_node *node) {
    const ln_tensor *x = ln_main_tensor(node);
    for (size_t i = 0; i < node->out_count; i++) {
        ln_tensor as_copied = *node->out[i];
        as_copied.quant = x->quant;
        if (ln_scales_differ(x, node->out[i]))
            convert(node->out[i], &as_copied);
    }
}

linnet_status ln_run_rescaled(const ln_node *node, linnet_error *err) {
    if (converts_inputs(node))
        return run_on_converted_inputs(node, err);
    LN_TRY(node->op->reference(node, err));
    if (node->out_count > 1)
        convert_outputs(node);
    return LINNET_OK;
}
