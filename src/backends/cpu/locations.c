/* Hands rules the values that they read and write, and adds a step wherever a tensor is not yet in the form they need.
 */
#include "backends/cpu/locations.h"

/* ---- The table. It is hashed, since a partition may be a very small part of its subgraph. ---- */

static size_t count_tensors(const ln_node *node) {
    size_t count = node->in_count + node->out_count;
    for (size_t p = 0; p < node->part_count; p++)
        count += count_tensors(&node->parts[p]);
    return count;
}

linnet_status ln_start_locations(ln_lowering *l) {
    size_t most = 0;
    for (size_t n = 0; n < l->partition->node_count; n++)
        most += count_tensors(l->partition->nodes[n]);
    l->location_slots = 8;
    while (l->location_slots <= most + most / 4)
        l->location_slots *= 2;
    LN_NEW(l->locations, &l->scratch, l->location_slots, l->err);
    return LINNET_OK;
}

ln_location *ln_location_of(const ln_lowering *l, const ln_tensor *tensor) {
    size_t mask = l->location_slots - 1, slot = (size_t)tensor->index & mask;
    while (l->locations[slot].tensor && l->locations[slot].tensor != tensor)
        slot = (slot + 1) & mask;
    l->locations[slot].tensor = (ln_tensor *)tensor;
    return &l->locations[slot];
}

/* ---- Making values ---- */

static ln_value dense_value(ln_storage *storage, size_t pixels, size_t channels, size_t size) {
    return (ln_value){
        .storage = storage, .pitch = channels * size, .size = size, .pixels = pixels, .channels = channels};
}

static ln_value rows_of(const ln_tensor *tensor, ln_storage *storage, size_t size) {
    size_t channels = ln_shape_last(&tensor->shape);
    return dense_value(storage, ln_count(tensor) / channels, channels, size);
}

/* In the current precision. */
static size_t element_size(const ln_lowering *l, const ln_tensor *tensor) {
    return ln_in_half(l) && tensor->type == LINNET_FLOAT32 ? sizeof(uint16_t) : ln_type_size(tensor->type);
}

ln_value ln_value_like(const ln_lowering *l, const ln_tensor *tensor, ln_storage *storage) {
    return rows_of(tensor, storage, element_size(l, tensor));
}

ln_value ln_with_channels(ln_value dense, size_t channels) {
    assert(ln_is_dense(&dense));
    dense.pixels = dense.pixels * dense.channels / channels;
    dense.channels = channels;
    dense.pitch = channels * dense.size;
    return dense;
}

ln_value ln_channel_slice(ln_value value, size_t first, size_t count) {
    value.offset += first * value.size;
    value.channels = count;
    return value;
}

linnet_status ln_new_value(ln_lowering *l, size_t pixels, size_t channels, size_t size, ln_value *value) {
    ln_storage *storage;
    LN_NEW(storage, l->arena, 1, l->err);
    *storage = (ln_storage){.bytes = ln_size_mul(ln_size_mul(pixels, channels), size), .planned = true};
    if (storage->bytes > PTRDIFF_MAX / 2)
        return ln_fail(l->err, LINNET_OUT_OF_MEMORY, "more memory is needed than this machine can address");
    *value = dense_value(storage, pixels, channels, size);
    return LINNET_OK;
}

linnet_status ln_new_value_like(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    ln_value like = ln_value_like(l, tensor, NULL);
    return ln_new_value(l, like.pixels, like.channels, like.size, value);
}

linnet_status ln_fixed_value(ln_lowering *l, const void *data, size_t bytes, ln_value *value) {
    LN_TRY(ln_new_value(l, 1, bytes, 1, value));
    value->storage->planned = false;
    value->storage->data = (void *)data;
    return LINNET_OK;
}

linnet_status ln_own_value(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    ln_location *location = ln_location_of(l, tensor);
    if (!location->own) {
        LN_TRY(ln_keep_values(location->tensor, l->err));
        LN_NEW(location->own, l->arena, 1, l->err);
        *location->own = (ln_storage){.tensor = location->tensor, .bytes = tensor->bytes};
    }
    *value = rows_of(tensor, location->own, ln_type_size(tensor->type));
    return LINNET_OK;
}

/* ---- Changing signedness and precision ---- */

ln_rounding ln_native_rounding(const ln_tensor *output, int32_t activation) {
    ln_rounding rounding = ln_rounding_for(output, activation);
    rounding.zero += ln_flip_offset(output);
    return rounding;
}

static linnet_status add_flip(ln_lowering *l, const ln_value *in, const ln_value *out) {
    return ln_add_unary(l, LN_ROW_FLIP, &(ln_row_params){0}, in, out);
}

/* The kernels for both directions are in the float16 table. */
static linnet_status add_conversion(ln_lowering *l, const ln_value *in, const ln_value *out) {
    bool was_half = ln_in_half(l);
    ln_row_op direction = in->size > out->size ? LN_ROW_TO_HALF : LN_ROW_FROM_HALF;
    ln_set_precision(l, true);
    linnet_status status = ln_add_unary(l, direction, &(ln_row_params){0}, in, out);
    ln_set_precision(l, was_half);
    return status;
}

/* Fills `converted`: a float constant's now, and any other's by a step. */
static linnet_status convert(ln_lowering *l, ln_location *location) {
    const ln_tensor *tensor = location->tensor;
    if (ln_is_bytes(tensor)) {
        location->converted = location->converted_destination;
        if (!location->converted.storage)
            LN_TRY(ln_new_value_like(l, tensor, &location->converted));
        return add_flip(l, &location->value, &location->converted);
    }
    LN_TRY(ln_new_value_like(l, tensor, &location->converted));
    if (!tensor->constant)
        return add_conversion(l, &location->value, &location->converted);
    uint16_t *halves;
    LN_NEW(halves, l->arena, ln_count(tensor), l->err);
    ln_narrow_floats(l->kernels, halves, tensor->data, ln_count(tensor));
    *location->converted.storage = (ln_storage){.data = halves};
    return LINNET_OK;
}

/* ---- Reading ---- */

/* Points at whichever of the tensor's `value` and `converted` has the current precision and signedness. */
static linnet_status find(ln_lowering *l, const ln_tensor *tensor, ln_value **found) {
    ln_location *location = ln_location_of(l, tensor);
    *found = &location->value;
    if (!location->value.storage)
        LN_TRY(ln_own_value(l, tensor, &location->value));
    bool has_right_sign = !ln_is_flipped(tensor) || ln_is_as_stored(location) == l->as_stored;
    if (has_right_sign && location->value.size == element_size(l, tensor))
        return LINNET_OK;
    *found = &location->converted;
    /* A variable may have changed since it was converted. */
    return location->converted.storage && !tensor->variable ? LINNET_OK : convert(l, location);
}

linnet_status ln_read_value(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    ln_value *found;
    LN_TRY(find(l, tensor, &found));
    *value = *found;
    return LINNET_OK;
}

linnet_status ln_read_dense(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    ln_value *found;
    LN_TRY(find(l, tensor, &found));
    if (!ln_is_dense(found)) { /* The copy serves later readers too. */
        const ln_value spaced = *found;
        LN_TRY(ln_new_value_like(l, tensor, found));
        LN_TRY(ln_add_copy(l, &spaced, found));
    }
    *value = ln_with_channels(*found, found->channels); /* A single row is dense at any pitch. */
    return LINNET_OK;
}

linnet_status ln_read_either_sign(ln_lowering *l, const ln_tensor *tensor, ln_value *value, bool *flipped) {
    const ln_location *location = ln_location_of(l, tensor);
    *flipped = l->as_stored = ln_is_as_stored(location) && !location->converted.storage;
    linnet_status status = (*flipped ? ln_read_dense : ln_read_value)(l, tensor, value);
    l->as_stored = false;
    return status;
}

/* ---- Writing ---- */

static void note_computed(const ln_lowering *l, ln_location *location, const ln_value *value) {
    location->value = *value;
    location->computed_here = true;
    location->as_stored = l->as_stored;
}

linnet_status ln_write_value(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    ln_location *location = ln_location_of(l, tensor);
    if (!location->destination.storage)
        LN_TRY(ln_new_value_like(l, tensor, &location->destination));
    *value = location->destination;
    note_computed(l, location, value);
    return LINNET_OK;
}

linnet_status ln_write_dense(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    LN_TRY(ln_write_value(l, tensor, value));
    if (!ln_is_dense(value))
        LN_TRY(ln_new_value_like(l, tensor, value));
    *value = ln_location_of(l, tensor)->value = ln_with_channels(*value, value->channels);
    return LINNET_OK;
}

linnet_status ln_write_either_sign(ln_lowering *l, const ln_tensor *tensor, ln_value *value, bool *flipped) {
    ln_location *location = ln_location_of(l, tensor);
    *flipped = ln_is_flipped(tensor) && tensor == l->node->out[0] && !location->destination.storage &&
               ln_escapes(l->partition, tensor);
    if (*flipped)
        LN_TRY(ln_own_value(l, tensor, &location->destination));
    LN_TRY(ln_write_value(l, tensor, value));
    location->as_stored = *flipped;
    return LINNET_OK;
}

void ln_alias_value(ln_lowering *l, const ln_tensor *tensor, const ln_value *value) {
    note_computed(l, ln_location_of(l, tensor), value);
}

linnet_status ln_deliver(ln_lowering *l, const ln_tensor *tensor) {
    const ln_location *location = ln_location_of(l, tensor);
    const ln_value *computed = &location->value;
    ln_value own;
    LN_TRY(ln_own_value(l, tensor, &own));
    if (computed->storage == own.storage)
        return LINNET_OK;
    if (computed->size != own.size)
        return add_conversion(l, computed, &own);
    return ln_is_flipped(tensor) && !location->as_stored ? add_flip(l, computed, &own) : ln_add_copy(l, computed, &own);
}

linnet_status ln_update_variable(ln_lowering *l, const ln_tensor *variable, size_t channels, ln_value *value) {
    ln_location_of(l, variable)->value = (ln_value){0}; /* Any copy that readers have is out of date. */
    LN_TRY(ln_own_value(l, variable, value));
    *value = ln_with_channels(*value, channels);
    return LINNET_OK;
}

linnet_status ln_assign_variable(ln_lowering *l, const ln_tensor *variable, const ln_value *value) {
    ln_value own;
    LN_TRY(ln_update_variable(l, variable, value->channels, &own));
    return ln_is_flipped(variable) ? add_flip(l, value, &own) : ln_add_copy(l, value, &own);
}
