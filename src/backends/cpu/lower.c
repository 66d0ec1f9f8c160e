/* Keeps track of where each tensor of a partition is, and where it is wanted. */
#include "backends/cpu/lower.h"

#include "ops/movement.h"

typedef struct ln_record {
    ln_tensor *tensor;
    ln_value value;     /* Where it is, once computed or fetched. */
    ln_value converted; /* The same in the other precision, once a reader has needed that. */
    ln_value wanted;    /* Where computing it would save a copy. */
    ln_storage *own;    /* The tensor's own memory. */
    ln_lookup lookup;
    const ln_node *reader;
    size_t reads;
    bool computed_here, absorbed;
    bool half; /* The node that computes it runs in float16. */
} record;

static record *record_of(const ln_lowering *l, const ln_tensor *tensor) {
    size_t slot = (size_t)tensor->index & l->record_mask;
    while (l->records[slot].tensor && l->records[slot].tensor != tensor)
        slot = (slot + 1) & l->record_mask;
    l->records[slot].tensor = (ln_tensor *)tensor;
    return &l->records[slot];
}

ln_rounding ln_native_rounding(const ln_tensor *output, int32_t activation) {
    ln_rounding rounding = ln_rounding_for(output, activation);
    rounding.zero += ln_flip_offset(output);
    return rounding;
}

static ln_value dense_value(ln_storage *storage, size_t pixels, size_t channels, size_t size) {
    return (ln_value){storage, 0, channels * size, size, pixels, channels};
}

static size_t element_size(const ln_tensor *tensor, bool half) {
    return half && tensor->type == LINNET_FLOAT32 ? sizeof(uint16_t) : ln_type_size(tensor->type);
}

static ln_value shaped_like(const ln_tensor *tensor, bool half, ln_storage *storage) {
    size_t channels = ln_shape_last(&tensor->shape);
    return dense_value(storage, ln_count(tensor) / channels, channels, element_size(tensor, half));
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

static linnet_status new_value_like(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    ln_value shape = shaped_like(tensor, ln_in_half(l), NULL);
    return ln_new_value(l, shape.pixels, shape.channels, shape.size, value);
}

linnet_status ln_fixed_value(ln_lowering *l, const void *data, size_t bytes, ln_value *value) {
    LN_TRY(ln_new_value(l, 1, bytes, 1, value));
    value->storage->planned = false;
    value->storage->data = (void *)data;
    return LINNET_OK;
}

static linnet_status own_value(ln_lowering *l, record *r, ln_value *value) {
    if (!r->own) {
        LN_TRY(ln_keep_values(r->tensor, l->err));
        LN_NEW(r->own, l->arena, 1, l->err);
        *r->own = (ln_storage){.tensor = r->tensor, .bytes = r->tensor->bytes};
    }
    *value = shaped_like(r->tensor, false, r->own);
    return LINNET_OK;
}

void *ln_add_step(ln_lowering *l, size_t bytes, const char *name, void (*run)(const ln_step *, const ln_tile *),
                  const ln_value *out) {
    ln_step *step = ln_arena_alloc(l->arena, 1, bytes, l->err);
    if (!step)
        return NULL;
    *step = (ln_step){.run = run,
                      .kernels = l->kernels,
                      .name = name,
                      .out = *out,
                      .pixels = out->pixels,
                      .channels = out->channels,
                      .rounds = 1};
    *(l->last_step ? &l->last_step->next : &l->first_step) = step;
    return l->last_step = step;
}

static void choose_precision(ln_lowering *l, bool half) {
    l->kernels = half ? &l->cpu->half_kernels : &l->cpu->kernels;
}

static linnet_status add_conversion(ln_lowering *l, const ln_value *in, const ln_value *out) {
    bool half = ln_in_half(l);
    choose_precision(l, true);
    linnet_status status =
        ln_add_unary(l, in->size > out->size ? LN_ROW_TO_HALF : LN_ROW_FROM_HALF, &(ln_row_params){0}, in, out);
    choose_precision(l, half);
    return status;
}

static linnet_status convert(ln_lowering *l, record *r) {
    LN_TRY(new_value_like(l, r->tensor, &r->converted));
    if (!r->tensor->constant)
        return add_conversion(l, &r->value, &r->converted);
    uint16_t *halves;
    LN_NEW(halves, l->arena, ln_count(r->tensor), l->err);
    ln_narrow_floats(l->kernels, halves, r->tensor->data, ln_count(r->tensor));
    *r->converted.storage = (ln_storage){.data = halves};
    return LINNET_OK;
}

/* Finds the record's value in the current precision. */
static linnet_status fetch(ln_lowering *l, const ln_tensor *tensor, ln_value **value) {
    record *r = record_of(l, tensor);
    if (!r->value.storage) {
        ln_value own;
        LN_TRY(own_value(l, r, &own));
        r->value = own;
        if (ln_is_flipped(tensor)) {
            LN_TRY(new_value_like(l, tensor, &r->value));
            LN_TRY(ln_add_unary(l, LN_ROW_FLIP, &(ln_row_params){0}, &own, &r->value));
        }
    }
    bool suits = r->value.size == element_size(tensor, ln_in_half(l));
    *value = suits ? &r->value : &r->converted;
    /* A variable may have changed since it was converted. */
    return suits || (r->converted.storage && !tensor->variable) ? LINNET_OK : convert(l, r);
}

linnet_status ln_read_value(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    ln_value *kept;
    LN_TRY(fetch(l, tensor, &kept));
    *value = *kept;
    return LINNET_OK;
}

linnet_status ln_read_dense(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    ln_value *kept;
    LN_TRY(fetch(l, tensor, &kept));
    const ln_value spaced = *kept;
    if (ln_is_dense(&spaced)) {
        *value = ln_with_channels(spaced, spaced.channels);
        return LINNET_OK;
    }
    LN_TRY(new_value_like(l, tensor, value));
    *kept = *value;
    return ln_add_copy(l, &spaced, value);
}

linnet_status ln_write_value(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    record *r = record_of(l, tensor);
    if (!r->wanted.storage)
        LN_TRY(new_value_like(l, tensor, &r->wanted));
    *value = r->value = r->wanted;
    return LINNET_OK;
}

linnet_status ln_write_dense(ln_lowering *l, const ln_tensor *tensor, ln_value *value) {
    LN_TRY(ln_write_value(l, tensor, value));
    if (!ln_is_dense(value))
        LN_TRY(new_value_like(l, tensor, value));
    *value = record_of(l, tensor)->value = ln_with_channels(*value, value->channels);
    return LINNET_OK;
}

void ln_alias_value(ln_lowering *l, const ln_tensor *tensor, const ln_value *value) {
    record_of(l, tensor)->value = *value;
}

ln_lookup *ln_lookup_of(ln_lowering *l, const ln_tensor *tensor) { return &record_of(l, tensor)->lookup; }

const ln_node *ln_sole_reader(ln_lowering *l, const ln_tensor *tensor) {
    const record *r = record_of(l, tensor);
    bool alone = l->cpu->host->tuning->fuse && r->reads == 1 && !ln_escapes(l->partition, tensor);
    return alone && record_of(l, r->reader->out[0])->half == ln_in_half(l) ? r->reader : NULL;
}

bool ln_is_ready(ln_lowering *l, const ln_tensor *tensor) {
    const record *r = record_of(l, tensor);
    return r->value.storage || (!r->computed_here && !tensor->variable);
}

void ln_absorb(ln_lowering *l, const ln_node *reader) {
    record_of(l, reader->out[0])->absorbed = true;
    l->current[1] = (ln_node *)reader;
}

static linnet_status runs_in_half(ln_lowering *l, const ln_node *node, bool *half) {
    const ln_rule *rule = ln_rule_for(node);
    bool possible = l->cpu->has_half && rule->half_use && node->out[0]->type == LINNET_FLOAT32;
    ln_half_use use = possible ? rule->half_use(&l->cpu->half_kernels, node) : LN_HALF_NEVER;
    bool some = use == LN_HALF_ALWAYS;
    *half = use != LN_HALF_NEVER;
    for (size_t i = 0; *half && i < node->in_count; i++) {
        const ln_tensor *input = node->in[i];
        if (!input || input->type != LINNET_FLOAT32)
            continue;
        if (input->constant && ln_count(input))
            LN_TRY(ln_fits_half(l, input, half));
        else if (use == LN_HALF_FOLLOWS)
            some = *half = record_of(l, input)->half;
    }
    *half &= some;
    return LINNET_OK;
}

static linnet_status survey(ln_lowering *l) {
    const ln_partition *partition = l->partition;
    size_t mentions = 0, slots = 8;
    for (size_t n = 0; n < partition->node_count; n++)
        mentions += partition->nodes[n]->in_count + partition->nodes[n]->out_count;
    while (slots <= mentions + mentions / 4)
        slots *= 2;
    LN_NEW(l->records, l->arena, slots, l->err);
    l->record_mask = slots - 1;
    for (size_t n = 0; n < partition->node_count; n++) {
        const ln_node *node = partition->nodes[n];
        for (size_t i = 0; i < node->in_count; i++)
            if (node->in[i]) {
                record *r = record_of(l, node->in[i]);
                r->reader = node;
                r->reads++;
            }
        bool half;
        LN_TRY(runs_in_half(l, node, &half));
        for (size_t i = 0; i < node->out_count; i++) {
            record *r = record_of(l, node->out[i]);
            r->computed_here = true;
            r->half = half;
            if (ln_escapes(partition, node->out[i]) && !ln_is_flipped(node->out[i]) && !half)
                LN_TRY(own_value(l, r, &r->wanted));
        }
    }
    return LINNET_OK;
}

static void want(const ln_lowering *l, const ln_tensor *tensor, ln_value place) {
    record *r = record_of(l, tensor);
    if (r->computed_here && !r->wanted.storage && r->half == ln_in_half(l))
        r->wanted = place;
}

/* Asks the inputs of a concatenation to be computed in their places within its output. */
static linnet_status want_joined(ln_lowering *l, const ln_node *node) {
    enum { NARROWEST_BYTES = 16 }; /* Narrower rows are computed faster apart and then copied. */
    const ln_tensor *output = node->out[0];
    record *joined = record_of(l, output);
    if (!joined->wanted.storage)
        LN_TRY(new_value_like(l, output, &joined->wanted));
    int axis = ln_join_axis(node);
    bool stacked = ln_shape_product(&output->shape, 0, axis) == 1 && ln_is_dense(&joined->wanted);
    bool side_by_side = axis == output->shape.rank - 1 && ln_is(node, LN_OP_CONCATENATION);
    ln_value place = joined->wanted;
    for (size_t i = 0; (stacked || side_by_side) && i < node->in_count; i++) {
        ln_value part = shaped_like(node->in[i], ln_in_half(l), place.storage);
        part.offset = place.offset;
        part.pitch = stacked ? part.pitch : place.pitch;
        if (ln_same_quantization(node->in[i], output) && (stacked || part.channels * part.size >= NARROWEST_BYTES))
            want(l, node->in[i], part);
        place.offset += (stacked ? part.pixels : 1) * part.channels * part.size;
    }
    return LINNET_OK;
}

static linnet_status pass_wishes_back(ln_lowering *l) {
    for (size_t n = l->partition->node_count; n-- > 0;) {
        const ln_node *node = l->partition->nodes[n];
        const ln_rule *rule = ln_rule_for(node);
        const ln_value *wanted = &record_of(l, node->out[0])->wanted;
        choose_precision(l, record_of(l, node->out[0])->half);
        if (rule == &ln_join_rule)
            LN_TRY(want_joined(l, node));
        else if (rule == &ln_reshape_rule && wanted->storage && ln_is_dense(wanted))
            want(l, node->in[0], ln_with_channels(*wanted, ln_shape_last(&node->in[0]->shape)));
    }
    return LINNET_OK;
}

/* Brings a tensor that is read outside the partition into its own memory, in its own signedness and precision. */
static linnet_status deliver(ln_lowering *l, const ln_tensor *tensor) {
    record *r = record_of(l, tensor);
    if (!ln_escapes(l->partition, tensor) || (r->own && r->value.storage == r->own))
        return LINNET_OK;
    ln_value own;
    LN_TRY(own_value(l, r, &own));
    if (r->value.size != own.size)
        return add_conversion(l, &r->value, &own);
    return ln_is_flipped(tensor) ? ln_add_unary(l, LN_ROW_FLIP, &(ln_row_params){0}, &r->value, &own)
                                 : ln_add_copy(l, &r->value, &own);
}

static bool multiplies(const ln_step *step) { return step->weight_bytes > 0; }

static bool outranks(const ln_step *a, const ln_step *b) {
    return multiplies(a) != multiplies(b) ? multiplies(a) : a->cycles > b->cycles;
}

/* A node is listed with its main step. All of its products count as that one, which is given their multiply-adds. */
static void credit(const ln_lowering *l, ln_step *first) {
    ln_step *chief = first;
    for (ln_step *step = first; step; step = step->next)
        chief = outranks(step, chief) ? step : chief;
    for (ln_step *step = first; step; step = step->next)
        step->listed_with = multiplies(step) ? chief : NULL;
    if (chief)
        memcpy(chief->nodes, l->current, sizeof l->current);
}

/* A table that a later one has taken into its own is left without a reader. */
static linnet_status drop_unread_steps(ln_lowering *l) {
    for (const ln_step *step = l->first_step; step; step = step->next)
        for (size_t i = 0; i < LN_STEP_INPUTS; i++)
            if (step->in[i].value.storage)
                step->in[i].value.storage->read = true;
    for (ln_step **link = &l->first_step; *link;) {
        ln_step *step = *link;
        if (!step->out.storage->planned || step->out.storage->read || step->opaque) {
            link = &step->next;
            continue;
        }
        *link = step->next;
        if (step->nodes[0] && !ln_plan_step(l->plan, "no work", step->nodes, 1 + (step->nodes[1] != NULL)))
            return LINNET_OUT_OF_MEMORY;
    }
    return LINNET_OK;
}

linnet_status ln_lower_partition(ln_lowering *l) {
    LN_TRY(survey(l));
    LN_TRY(pass_wishes_back(l));
    for (size_t n = 0; n < l->partition->node_count; n++) {
        ln_node *node = l->partition->nodes[n];
        ln_step *before = l->last_step;
        bool absorbed = record_of(l, node->out[0])->absorbed;
        choose_precision(l, record_of(l, node->out[0])->half);
        l->current[0] = node;
        l->current[1] = NULL;
        if (!absorbed && ln_rule_for(node)->lower(l, node) != LINNET_OK)
            return ln_blame_node(node, l->err);
        ln_step *first = before ? before->next : l->first_step;
        credit(l, first);
        if (!first && !absorbed && !ln_plan_step(l->plan, "no work", &node, 1))
            return LINNET_OUT_OF_MEMORY;
        for (size_t i = 0; i < node->out_count; i++)
            LN_TRY(deliver(l, node->out[i]));
    }
    return drop_unread_steps(l);
}

const void *ln_stored(ln_lowering *l, ln_request *request) {
    request->target = (uint64_t)l->kernels->real_size << 32 | l->cpu->features;
    return ln_store_get(l->cpu->host->store, request, &l->plan->references, l->err);
}
