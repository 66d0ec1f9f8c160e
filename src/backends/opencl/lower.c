/* Keeps track of where each tensor of a partition is on the device, and collects the steps. */
#include "backends/opencl/lower.h"

typedef struct ln_cl_record {
    ln_cl_value value, converted; /* The second is the first in the other float storage. */
    ln_node *producer, *reader;   /* In the partition. */
    size_t reads;
    bool absorbed, written, downloaded;
} record;

static record *record_of(const ln_cl_lowering *l, const ln_tensor *tensor) { return &l->records[tensor->index]; }

bool ln_cl_check(ln_cl_lowering *l, linnet_status status) {
    l->status = l->status == LINNET_OK ? status : l->status;
    return l->status == LINNET_OK;
}

static void *allocate(ln_cl_lowering *l, ln_arena *arena, size_t count, size_t size) {
    void *memory = l->status == LINNET_OK ? ln_arena_alloc(arena, count, size, l->err) : NULL;
    ln_cl_check(l, memory ? LINNET_OK : LINNET_OUT_OF_MEMORY);
    return memory;
}

void *ln_cl_scratch(ln_cl_lowering *l, size_t count, size_t size) { return allocate(l, &l->cl->scratch, count, size); }

/* ---- Values ---- */

ln_cl_value ln_cl_native(const ln_tensor *tensor) {
    return (ln_cl_value){.size = (uint8_t)ln_type_size(tensor->type),
                         .storage = tensor->type == LINNET_FLOAT32   ? LN_CL_F32
                                    : tensor->type == LINNET_FLOAT16 ? LN_CL_F16
                                    : tensor->type == LINNET_INT32   ? LN_CL_I32
                                                                     : LN_CL_BYTES};
}

ln_cl_value ln_cl_temporary(ln_cl_lowering *l, size_t count, ln_cl_value like) {
    ln_cl_buffer *buffer = allocate(l, l->plan->arena, 1, sizeof *buffer);
    if (buffer) {
        *buffer = (ln_cl_buffer){.bytes = ln_size_mul(count, like.size), .next = l->schedule->buffers, .planned = true};
        l->schedule->buffers = buffer;
    }
    return (ln_cl_value){.buffer = buffer, .storage = like.storage, .size = like.size};
}

ln_cl_value ln_cl_table(ln_cl_lowering *l, const void *data, size_t bytes) {
    ln_cl_value value = ln_cl_temporary(l, bytes, (ln_cl_value){.storage = LN_CL_BYTES, .size = 1});
    if (value.buffer) {
        value.buffer->planned = false;
        ln_cl_check(l, ln_cl_allocate(l->cl, value.buffer, data, l->err));
    }
    return value;
}

static void list(ln_cl_lowering *l, ln_cl_placed_tensor **first, const ln_tensor *tensor, ln_cl_value value) {
    ln_cl_placed_tensor *entry = allocate(l, l->plan->arena, 1, sizeof *entry);
    if (entry) {
        *entry = (ln_cl_placed_tensor){*first, tensor, value};
        *first = entry;
    }
}

static void transfer(ln_cl_lowering *l, const ln_tensor *tensor, ln_cl_value value, cl_map_flags access) {
    if (!value.buffer || !ln_cl_check(l, ln_plan_use(l->plan, (ln_tensor *)tensor)))
        return;
    value.buffer->planned = false;
    value.buffer->host_access |= access;
    list(l, access == CL_MAP_WRITE ? &l->schedule->uploads : &l->schedule->downloads, tensor, value);
}

ln_cl_value ln_cl_read(ln_cl_lowering *l, const ln_tensor *tensor) {
    record *r = record_of(l, tensor);
    if (r->value.buffer)
        return r->value;
    if (l->partition->settled[tensor->index])
        return r->value = ln_cl_upload(l, tensor);
    r->value = ln_cl_temporary(l, ln_count(tensor), ln_cl_native(tensor));
    transfer(l, tensor, r->value, CL_MAP_WRITE);
    return r->value;
}

ln_cl_value ln_cl_read_like(ln_cl_lowering *l, const ln_tensor *tensor, ln_cl_value like) {
    record *r = record_of(l, tensor);
    ln_cl_value value = ln_cl_read(l, tensor);
    if (value.storage == like.storage)
        return value;
    if (!r->converted.buffer || tensor->variable) {
        r->converted = ln_cl_temporary(l, ln_count(tensor), like);
        ln_cl_add_conversion(l, r->converted, value, ln_count(tensor));
    }
    return r->converted;
}

void ln_cl_alias(ln_cl_lowering *l, const ln_tensor *tensor, ln_cl_value value) {
    record *r = record_of(l, tensor);
    r->value = value;
    r->written = true;
    list(l, &l->step->results, tensor, value);
}

static ln_cl_value reserve(ln_cl_lowering *l, const ln_tensor *tensor, bool may_narrow) {
    record *r = record_of(l, tensor);
    bool narrow =
        may_narrow && l->cl->host->tuning->half && tensor->type == LINNET_FLOAT32 && !ln_escapes(l->partition, tensor);
    if (!r->value.buffer)
        r->value = ln_cl_temporary(l, ln_count(tensor),
                                   narrow ? (ln_cl_value){.storage = LN_CL_F16, .size = 2} : ln_cl_native(tensor));
    return r->value;
}

ln_cl_value ln_cl_write(ln_cl_lowering *l, const ln_tensor *tensor, bool may_narrow) {
    ln_cl_value value = reserve(l, tensor, may_narrow);
    ln_cl_alias(l, tensor, value);
    return value;
}

/* Whether each of a join's other inputs is float16, or will be a product's result. */
static bool joins_halves(const ln_cl_lowering *l, const ln_node *join, const ln_tensor *own) {
    for (size_t i = 0; i < join->in_count; i++) {
        const record *r = record_of(l, join->in[i]);
        const ln_cl_rule *rule = r->producer && !r->written ? ln_cl_rule_for(r->producer) : NULL;
        if (join->in[i] != own && !ln_cl_is_half(r->value) && rule != &ln_cl_convolution_rule &&
            rule != &ln_cl_dense_rule)
            return false;
    }
    return true;
}

ln_cl_value ln_cl_write_rows(ln_cl_lowering *l, const ln_tensor *tensor) {
    const ln_node *join = ln_cl_sole_reader(l, tensor);
    if (!join || !ln_is(join, LN_OP_CONCATENATION) || ln_join_axis(join) != tensor->shape.rank - 1 ||
        !ln_same_quantization(tensor, join->out[0]))
        return ln_cl_write(l, tensor, true);
    ln_cl_value value =
        reserve(l, join->out[0], record_of(l, join->out[0])->value.buffer || joins_halves(l, join, tensor));
    value.pitch = ln_shape_last(&join->out[0]->shape);
    for (size_t i = 0; join->in[i] != tensor; i++)
        value.offset += ln_shape_last(&join->in[i]->shape);
    ln_cl_alias(l, tensor, value);
    return value;
}

void ln_cl_download(ln_cl_lowering *l, const ln_tensor *tensor) {
    record *r = record_of(l, tensor);
    if (!r->downloaded && (r->producer || tensor->variable))
        transfer(l, tensor, ln_cl_read_like(l, tensor, ln_cl_native(tensor)), CL_MAP_READ);
    r->downloaded = true;
}

ln_node *ln_cl_sole_reader(const ln_cl_lowering *l, const ln_tensor *tensor) {
    const record *r = record_of(l, tensor);
    return l->cl->host->tuning->fuse && r->reads == 1 && !ln_escapes(l->partition, tensor) ? r->reader : NULL;
}

bool ln_cl_is_ready(const ln_cl_lowering *l, const ln_tensor *tensor) {
    const record *r = record_of(l, tensor);
    return !tensor->variable && (!r->producer || r->written);
}

void ln_cl_absorb(ln_cl_lowering *l, ln_node *reader) {
    assert(l->step->node_count < LN_CL_STEP_NODES);
    l->step->nodes[l->step->node_count++] = reader;
    record_of(l, reader->out[0])->absorbed = true;
}

/* ---- Launches ---- */

ln_cl_launch ln_cl_launch_of(const ln_cl_work *w) {
    ln_cl_launch launch = {
        .variant =
            {.kernel = w->kernel, .function = w->function, .mode = w->mode, .taps = w->taps, .stride = w->stride},
        .operands = {w->y.buffer, w->a.buffer, w->b.buffer, w->c.buffer, w->d.buffer, w->tables.buffer},
        .params = w->params,
        .extents = {w->extents[0], ln_max(w->extents[1], 1), ln_max(w->extents[2], 1)},
        .terms = w->terms,
        .turns = w->turns};
    if (!w->kernel->typeless) { /* A buffer that is left out counts as the most likely, to share that program. */
        launch.variant.y = w->y.storage;
        launch.variant.a = w->a.storage;
        launch.variant.b = (w->b.buffer ? w->b : w->a).storage;
        launch.variant.d = (w->d.buffer ? w->d : w->a).storage;
    }
    return launch;
}

void ln_cl_add(ln_cl_lowering *l, const ln_cl_work *work) {
    ln_cl_launch *launch = allocate(l, l->plan->arena, 1, sizeof *launch), **end = &l->step->launches;
    if (!launch)
        return;
    *launch = ln_cl_launch_of(work);
    while (*end)
        end = &(*end)->next;
    *end = launch;
    l->launch_count++;
    for (size_t i = 0; i < LN_CL_OPERANDS; i++) {
        ln_cl_buffer *buffer = launch->operands[i];
        if (buffer && buffer->planned) {
            buffer->first = buffer->first ? buffer->first : l->launch_count;
            buffer->last = l->launch_count;
        }
    }
}

ln_cl_walk ln_cl_walk_of(ln_cl_lowering *l, const ln_walk *walk, size_t lanes) {
    ln_cl_walk result = {.rank = walk->rank + 1};
    if (result.rank > LN_CL_RANK && l->status == LINNET_OK)
        l->status = ln_fail(l->err, LINNET_UNSUPPORTED, "OpenCL kernels walk at most %d dims", LN_CL_RANK);
    for (int d = 0; d < result.rank && d < LN_CL_RANK; d++) {
        const struct ln_walk_dim *outer = &walk->dims[d ? walk->rank - d : 0];
        result.dims[d].size = (int)(d ? outer->size : walk->row.length / lanes);
        for (size_t i = 0; i < LN_WALK_OPERANDS; i++)
            result.dims[d].strides[i] = (int)(d ? outer->strides[i] : walk->row.step[i] * lanes);
    }
    return result;
}

ln_cl_clamp ln_cl_clamp_of(const ln_tensor *output, int32_t activation) {
    ln_rounding r = ln_cl_is_bytes(output) ? ln_rounding_for(output, activation)
                                           : (ln_rounding){ln_activation_range(activation), 0};
    return (ln_cl_clamp){r.steps.low, r.steps.high, r.zero};
}

ln_cl_clamp ln_cl_no_clamp(const ln_tensor *output) {
    return ln_type_size(output->type) == 1 ? (ln_cl_clamp){INT8_MIN, UINT8_MAX, 0}
                                           : (ln_cl_clamp){-INFINITY, INFINITY, 0};
}

/* ---- The partition ---- */

static void count_uses(ln_cl_lowering *l) {
    l->records = ln_cl_scratch(l, l->partition->tensor_count, sizeof *l->records);
    for (size_t n = 0; l->records && n < l->partition->node_count; n++) {
        ln_node *node = l->partition->nodes[n];
        for (size_t i = 0; i < node->in_count; i++)
            if (node->in[i]) {
                record_of(l, node->in[i])->reader = node;
                record_of(l, node->in[i])->reads++;
            }
        for (size_t i = 0; i < node->out_count; i++)
            record_of(l, node->out[i])->producer = node;
    }
}

static void lower_step(ln_cl_lowering *l, ln_node *node) {
    ln_cl_step *step = allocate(l, l->plan->arena, 1, sizeof *step);
    if (!step)
        return;
    *step = (ln_cl_step){.nodes = {node}, .node_count = 1};
    *(l->step ? &l->step->next : &l->schedule->steps) = step;
    l->step = step;
    ln_cl_rule_for(node)->lower(l, node);
    for (const ln_cl_placed_tensor *result = step->results; result; result = result->next)
        if (ln_escapes(l->partition, result->tensor))
            ln_cl_download(l, result->tensor);
}

void ln_cl_lower_partition(ln_cl_lowering *l) {
    count_uses(l);
    for (size_t n = 0; n < l->partition->node_count && l->status == LINNET_OK; n++)
        if (!record_of(l, l->partition->nodes[n]->out[0])->absorbed)
            lower_step(l, l->partition->nodes[n]);
}
