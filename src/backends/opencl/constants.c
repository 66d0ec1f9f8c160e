/* Brings weights and other known tensors to the device. The device packs weights itself, so one kernel serves those in
 * the file and those that a run computes. */
#include "backends/opencl/lower.h"

/* What a buffer was made from. All zeros where they do not apply. */
typedef struct origin {
    const void *data[4];
    size_t bytes, source_type, storage;
    size_t layout[6];
} origin;

typedef struct constant {
    ln_cl_buffer buffer; /* First, since the state lists these. */
    origin origin;
} constant;

static ln_cl_buffer *find(const ln_cl *cl, const origin *wanted) {
    ln_cl_buffer *buffer = cl->constants;
    while (buffer && memcmp(&((const constant *)buffer)->origin, wanted, sizeof *wanted) != 0)
        buffer = buffer->next;
    return buffer;
}

/* Moves a filled buffer from the partition to the state, where it outlasts resizes and serves all runners. */
static ln_cl_buffer *share(ln_cl_lowering *l, ln_cl_buffer *own, const origin *from) {
    constant *shared = l->status == LINNET_OK ? ln_arena_alloc(&l->cl->arena, 1, sizeof *shared, l->err) : NULL;
    if (!shared) {
        ln_cl_check(l, LINNET_OUT_OF_MEMORY);
        return NULL;
    }
    *shared = (constant){{.memory = own->memory, .bytes = own->bytes, .next = l->cl->constants}, *from};
    own->memory = NULL;
    own->planned = true; /* No launch uses it, so it gets no memory again. */
    return l->cl->constants = &shared->buffer;
}

ln_cl_value ln_cl_upload(ln_cl_lowering *l, const ln_tensor *tensor) {
    const origin from = {.data = {tensor->data}, .bytes = tensor->bytes};
    ln_cl_value value = ln_cl_native(tensor);
    value.buffer = tensor->constant ? find(l->cl, &from) : NULL;
    if (value.buffer)
        return value;
    if (l->status != LINNET_OK || !ln_cl_check(l, ln_borrow_values(tensor, l->err)))
        return value;
    value.buffer = ln_cl_table(l, tensor->data, tensor->bytes).buffer;
    ln_give_back_values(tensor);
    if (tensor->constant)
        value.buffer = share(l, value.buffer, &from);
    return value;
}

static ln_cl_work packing_of(const ln_cl_filter *f, size_t part, ln_cl_value packed, ln_cl_value source) {
    size_t count = f->matrices * ln_cl_packed_matrix(f);
    return (ln_cl_work){&ln_cl_pack_kernel, .y = packed, .a = source, .extents = {count},
                        .params.packing = {(int)f->channels, (int)f->terms, (int)(part * count),
                                           ln_cl_steps_of(f->tensors[0]).flip, (int)f->matrix_stride,
                                           (int)f->channel_stride, (int)f->term_stride}};
}

/* Waiting for each tensor keeps only one of them on the device in both forms. */
static linnet_status pack_now(ln_cl *cl, const ln_cl_filter *filter, size_t part, ln_cl_value packed,
                              linnet_error *err) {
    const ln_tensor *tensor = filter->tensors[part];
    ln_cl_value source = ln_cl_native(tensor);
    ln_cl_buffer raw = {.bytes = tensor->bytes};
    source.buffer = &raw;
    LN_TRY(ln_borrow_values(tensor, err));
    linnet_status status = ln_cl_allocate(cl, &raw, tensor->data, err);
    ln_give_back_values(tensor);
    LN_TRY(status);
    const ln_cl_work work = packing_of(filter, part, packed, source);
    ln_cl_launch launch = ln_cl_launch_of(&work);
    status = ln_cl_bind(cl, &launch, ln_cl_tiles(cl, &launch), err);
    ln_cl_commands commands = {.cl = cl};
    if (status == LINNET_OK)
        status = ln_cl_wait(&commands, ln_cl_enqueue(&commands, &launch, err), err);
    ln_cl_unbind(cl, &launch);
    ln_cl_free(cl, &raw);
    return status;
}

ln_cl_value ln_cl_pack(ln_cl_lowering *l, const ln_cl_filter *f) {
    ln_cl_value packed = ln_cl_native(f->tensors[0]);
    origin from = {.bytes = f->tensors[0]->bytes,
                   .source_type = f->tensors[0]->type,
                   .layout = {f->matrices, f->channels, f->terms, f->matrix_stride, f->channel_stride, f->term_stride}};
    bool known = true, constant_data = true;
    size_t parts = 0;
    for (; parts < LN_COUNT(f->tensors) && f->tensors[parts]; parts++) {
        from.data[parts] = f->tensors[parts]->data;
        known &= l->partition->settled[f->tensors[parts]->index];
        constant_data &= f->tensors[parts]->constant;
    }
    if (packed.storage == LN_CL_F32 && l->cl->host->tuning->half && known)
        packed = (ln_cl_value){.storage = LN_CL_F16, .size = 2};
    from.storage = packed.storage;
    packed.buffer = constant_data ? find(l->cl, &from) : NULL;
    if (packed.buffer)
        return packed;

    packed = ln_cl_temporary(l, ln_size_mul(parts * f->matrices, ln_cl_packed_matrix(f)), packed);
    if (known && packed.buffer) {
        packed.buffer->planned = false;
        ln_cl_check(l, ln_cl_allocate(l->cl, packed.buffer, NULL, l->err));
    }
    for (size_t part = 0; part < parts && l->status == LINNET_OK; part++) {
        if (known) {
            ln_cl_check(l, pack_now(l->cl, f, part, packed, l->err));
        } else {
            const ln_cl_work work = packing_of(f, part, packed, ln_cl_read(l, f->tensors[part]));
            ln_cl_add(l, &work);
        }
    }
    if (constant_data)
        packed.buffer = share(l, packed.buffer, &from);
    return packed;
}
