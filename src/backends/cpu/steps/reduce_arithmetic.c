/* How each pool and reduction combines and rounds its elements. */
#include "backends/cpu/steps/reduce.h"
#include "ops/window.h"

static ln_combine combination_of(const ln_node *node) {
    switch (node->op->code) {
    case LN_OP_REDUCE_PROD: return LN_COMBINE_PRODUCT;
    case LN_OP_L2_POOL_2D: return LN_COMBINE_ROOT_MEAN_SQUARE;
    case LN_OP_MAX_POOL_2D:
    case LN_OP_MAX_POOL_ARGMAX:
    case LN_OP_REDUCE_ANY:
    case LN_OP_REDUCE_MAX: return LN_COMBINE_MAX;
    case LN_OP_REDUCE_ALL:
    case LN_OP_REDUCE_MIN: return LN_COMBINE_MIN;
    default: return LN_COMBINE_SUM;
    }
}

static ln_range stored_range(ln_rounding rounding) {
    return (ln_range){rounding.steps.low + (float)rounding.zero, rounding.steps.high + (float)rounding.zero};
}

static void set_quantization(ln_reduction *r, const ln_node *node, int32_t activation) {
    const ln_tensor *input = node->in[0], *output = node->out[0];
    const int32_t made_unsigned = input->type == LINNET_INT8 ? 128 : 0;
    r->rounding = ln_native_rounding(output, activation);
    r->range = stored_range(r->rounding);
    r->ties_away = ln_is(node, LN_OP_AVERAGE_POOL_2D);
    if (r->ties_away) {
        r->zero = made_unsigned;
        r->rounding = (ln_rounding){stored_range(ln_rounding_for(output, activation)), ln_flip_offset(output)};
    } else {
        r->zero = ln_zero(input) + made_unsigned;
        r->in_scale = ln_scale(input);
        r->out_scale = ln_scale(output);
    }
}

linnet_status ln_begin_reduction(ln_lowering *l, const ln_node *node, ln_reduction *r, ln_value *in, ln_value *out) {
    const ln_tensor *input = node->in[0];
    const bool is_pool = node->in_count == 1;
    const int32_t activation = is_pool ? ((const ln_window_attrs *)node->attrs)->activation : LN_ACT_NONE;
    *r = (ln_reduction){.how = combination_of(node),
                        .type = input->type,
                        .averages = ln_is(node, LN_OP_MEAN) || ln_is(node, LN_OP_AVERAGE_POOL_2D),
                        .range = ln_activation_range(activation)};
    if (input->type == LINNET_BOOL)
        r->range = (ln_range){LN_Q8_MIN, LN_Q8_MIN + 1};
    else if (ln_type_in(input->type, LN_QUANTIZED_TYPES))
        set_quantization(r, node, activation);
    LN_TRY(ln_read_either_sign(l, input, in, &r->input_is_flipped));
    return ln_write_either_sign(l, node->out[0], out, &r->output_is_flipped);
}

ln_pool ln_pool_for(const ln_reduction *r, size_t size) {
    const bool q8_is_signed = LN_Q8_MIN < 0;
    /* Bools are compared as unsigned bytes, since any byte but 0 is true. */
    const bool as_unsigned = size == 1 && (r->type == LINNET_BOOL || r->how == LN_COMBINE_SUM);
    return (ln_pool){.how = r->how,
                     .size = size,
                     .height = 1,
                     .scale = 1,
                     .range = r->range,
                     .flips_inputs = size == 1 && r->input_is_flipped != (as_unsigned && q8_is_signed),
                     .flips_results = r->output_is_flipped || (r->type == LINNET_BOOL && q8_is_signed)};
}

/* For ties away from zero, a multiplier that is 2^-22 too large carries each tie outwards. With the rounding errors it
 * adds at most 6 * 2^-24 of the quotient. No other quotient is nearer to a tie than 1 / (2 * terms), so none of them is
 * carried across as long as quotient * terms is at most 2^20. More terms need an exact division. */
ln_sum_block ln_sum_block_for(const ln_reduction *r, size_t terms) {
    ln_sum_block sums = {.size = ln_type_size(r->type),
                         .offset = (int32_t)(0 - (uint32_t)r->zero * (uint32_t)terms),
                         .scale = 1,
                         .rounding = r->rounding,
                         .flips = r->output_is_flipped};
    if (!r->ties_away)
        sums.scale = ln_multiplier(r->in_scale, 1, r->out_scale * (double)(r->averages ? terms : 1));
    else if (terms <= ((size_t)1 << 20) / (sums.size == 1 ? 256 : 32768))
        sums.scale = ln_multiplier(1 + 0x1p-22, 1, (double)terms);
    else
        sums.divisor = (int32_t)terms;
    return sums;
}

void ln_round_sums(const ln_kernels *kernels, ln_sum_block block) {
    if (block.in.pitch == block.columns * sizeof(int32_t) && block.out.pitch == block.columns * block.size) {
        block.columns *= block.rows;
        block.rows = 1;
    }
    kernels->reduce.round_sums(&block);
}
