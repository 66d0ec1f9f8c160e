/* A chain of views, with or without a function. The function runs first, on the input as it lies, so that it can share
 * the tiles of the step before it. */
#include "ops/fused_view.h"
#include "backends/cpu/steps/copy.h"

static const char *declines(const ln_node *node) {
    const ln_node *function = ln_function_of_view(node);
    if (!function)
        return NULL;
    return ln_type_in(node->in[0]->type, LN_PLAIN_TYPES) ? ln_elementwise_rule.declines(function)
                                                         : "there are no CPU kernels for strings or packed types";
}

/* The function's node, on tensors with another shape. */
typedef struct reshaped_function {
    ln_node node;
    ln_tensor in, out, *inputs[1], *outputs[1];
} reshaped_function;

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_node *function = ln_function_of_view(node);
    if (!function)
        return ln_add_view(l, node->in[0], node->attrs, node->out[0]);
    reshaped_function *moved;
    LN_NEW(moved, l->arena, 1, l->err);
    *moved = (reshaped_function){*function, *function->in[0], *function->out[0], {&moved->in}, {&moved->out}};
    moved->in.shape = moved->out.shape = node->in[0]->shape;
    moved->node.in = moved->inputs;
    moved->node.out = moved->outputs;
    ln_value in;
    LN_TRY(ln_read_value(l, node->in[0], &in));
    ln_alias_value(l, &moved->in, &in);
    LN_TRY(ln_elementwise_rule.lower(l, &moved->node));
    return ln_add_view(l, &moved->out, node->attrs, node->out[0]);
}

static ln_half_use half_use(const ln_kernels *half, const ln_node *node) {
    (void)half;
    (void)node;
    return LN_HALF_AS_ITS_PARTS;
}

const ln_rule ln_fused_view_rule = {declines, lower, half_use};
