#include "ops/set_item.h"

enum { LIST, ITEM, POSITION };

static linnet_status infer(ln_node *node, linnet_error *err) {
    const ln_shape *list = &node->in[LIST]->shape, *item = &node->in[ITEM]->shape;
    ln_shape entry = *list;
    entry.dims[0] = 1;
    if (!list->rank || !ln_shape_equal(&entry, item))
        return ln_fail(err, LINNET_BAD_MODEL, "an item of the shape %s does not suit the list %s",
                       ln_shape_text(item).text, ln_shape_text(list).text);
    LN_TRY(ln_expect_count(node->in[POSITION], 1, "the position", err));
    return ln_infer_same_shape(node, err);
}

static linnet_status reference(const ln_node *node, linnet_error *err) {
    const ln_tensor *list = node->in[LIST], *item = node->in[ITEM];
    char *out = node->out[0]->data;
    int64_t position = ln_get_int(node->in[POSITION], 0);
    if (position < 0 || position >= list->shape.dims[0])
        return ln_fail(err, LINNET_BAD_INPUT, "position %lld is outside a list of %d items", (long long)position,
                       list->shape.dims[0]);
    if (out != list->data)
        memcpy(out, list->data, list->bytes);
    memcpy(out + (size_t)position * item->bytes, item->data, item->bytes);
    return LINNET_OK;
}

const ln_op ln_op_set_item = {
    .code = LN_OP_SET_ITEM,
    LN_ARITY(3, 3, 1),
    .traits = LN_IN_PLACE,
    .types = LN_PLAIN_TYPES,
    .infer = infer,
    .reference = reference,
};
