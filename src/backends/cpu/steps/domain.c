/* Integer division by zero, and a negative power of an integer, are errors. Kernels cannot fail, so the operand is
 * vetted first: one step marks its bad elements, and another looks for a mark. */
#include "backends/cpu/steps/elementwise.h"

typedef struct vetting_step {
    ln_step step;
    const ln_node *node;
} vetting_step;

static linnet_status find_mark(const ln_step *step, const ln_tile *tile, linnet_error *err) {
    const ln_node *node = ((const vetting_step *)step)->node;
    const char *marks = tile->in[0].data, *mark = memchr(marks, 1, ln_count(node->in[1]));
    if (!mark)
        return LINNET_OK;
    const size_t index = (size_t)(mark - marks);
    const ln_tensor operand = {.type = node->in[1]->type, .data = (void *)tile->in[1].data};
    /* The bytes of a divisor may be flipped, but it is known to be 0. */
    (void)ln_check_integer_operand(node, index, ln_is(node, LN_OP_POW) ? ln_get_int(&operand, index) : 0, err);
    return ln_blame_node(node, err);
}

static bool is_valid_constant(const ln_node *node) {
    const ln_tensor *operand = node->in[1];
    linnet_error unused;
    bool valid = operand->constant;
    for (size_t i = 0, count = ln_count(operand); valid && i < count; i++)
        valid = ln_check_integer_operand(node, i, ln_get_int(operand, i), &unused) == LINNET_OK;
    return valid;
}

linnet_status ln_vet_second_operand(ln_lowering *l, const ln_node *node) {
    const ln_tensor *tensor = node->in[1];
    ln_value operand, marks, nothing;
    if (tensor->constant)
        LN_TRY(ln_keep_values(node->in[1], l->err));
    if (is_valid_constant(node))
        return LINNET_OK;
    LN_TRY(ln_read_dense(l, tensor, &operand));
    LN_TRY(ln_new_value(l, operand.pixels, operand.channels, 1, &marks));
    ln_formula is_bad = {0};
    ln_compare_with_zero(&is_bad, tensor, !ln_is(node, LN_OP_POW));
    LN_TRY(ln_add_on_values(l, &is_bad, &operand, &tensor->shape, 1, &marks, &tensor->shape));

    LN_TRY(ln_new_value(l, 1, 1, 1, &nothing));
    vetting_step *vetting;
    LN_ADD_STEP(vetting, l, "vet operand", NULL, &nothing);
    vetting->node = node;
    vetting->step.run_alone = find_mark;
    vetting->step.opaque = true;
    vetting->step.in[0] = (ln_operand){marks, LN_ALL_PIXELS, false};
    vetting->step.in[1] = (ln_operand){operand, LN_ALL_PIXELS, false};
    vetting->step.cycles = ln_vector_cycles(l, &marks, 1);
    return LINNET_OK;
}
