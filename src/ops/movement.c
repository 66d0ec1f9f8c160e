#include "ops/movement.h"

#include "ops/broadcast.h"

ln_view ln_dense_view(const ln_shape *shape) {
    ln_view view = {.rank = shape->rank};
    size_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        view.dims[axis] = (size_t)shape->dims[axis];
        view.strides[axis] = (ptrdiff_t)stride;
        stride *= view.dims[axis];
    }
    return view;
}

void ln_narrow_view(ln_view *view, int axis, int64_t first, int64_t step, int64_t count) {
    view->dims[axis] = (size_t)count;
    if (count > 0)
        view->offset += (size_t)first * (size_t)view->strides[axis];
    if (count > 1)
        view->strides[axis] *= (ptrdiff_t)step;
}

/* Inlined with a constant size, each memcpy is one move. */
static inline void copy_sized(char *to, size_t at, size_t to_step, const char *from, size_t first, size_t step,
                              size_t count, size_t size) {
    for (; count > 0; count--, at += to_step, first += step)
        memcpy(to + at * size, from + first * size, size);
}

/* What is written doubles until it is long enough for the fastest copy, and then stays in cache as the source. */
void ln_repeat_bytes(void *start, size_t size, size_t count) {
    enum { LONG_RUN = 8192 };
    char *bytes = start;
    if (size == 1 || memcmp(bytes, bytes + 1, size - 1) == 0) {
        memset(bytes, *bytes, size * count);
        return;
    }
    for (size_t done = size, run = size, total = size * count; done < total; done += run) {
        run = ln_min(run < LONG_RUN ? done : run, total - done);
        memcpy(bytes + done, bytes, run);
    }
}

static void copy_strided(ln_tensor *to, size_t at, size_t to_step, const ln_tensor *from, size_t first, size_t step,
                         size_t count) {
    size_t size = ln_type_size(to->type);
    if (count == 0)
        return;
    if (size && to_step == 1 && step == 1) {
        memcpy((char *)to->data + at * size, (const char *)from->data + first * size, count * size);
        return;
    }
    if (size && to_step == 1 && step == 0) {
        ln_repeat_bytes(memmove((char *)to->data + at * size, (const char *)from->data + first * size, size), size,
                        count);
        return;
    }
    switch (size) {
    case 0:
        for (size_t i = 0; i < count; i++)
            ln_set_int(to, at + i * to_step, ln_get_int(from, first + i * step));
        break;
    case 1: copy_sized(to->data, at, to_step, from->data, first, step, count, 1); break;
    case 2: copy_sized(to->data, at, to_step, from->data, first, step, count, 2); break;
    case 4: copy_sized(to->data, at, to_step, from->data, first, step, count, 4); break;
    case 8: copy_sized(to->data, at, to_step, from->data, first, step, count, 8); break;
    default: copy_sized(to->data, at, to_step, from->data, first, step, count, size);
    }
}

void ln_copy_run(ln_tensor *to, size_t at, const ln_tensor *from, size_t first, size_t step, size_t count) {
    copy_strided(to, at, 1, from, first, step, count);
}

static void start_walk(ln_walk *walk, const ln_view *a, const ln_view *b) {
    ln_walk_start(walk, a->offset, b->offset, 0);
    for (int axis = 0; axis < a->rank; axis++)
        ln_walk_add_dim(walk, a->dims[axis], (size_t)a->strides[axis], (size_t)b->strides[axis], 0);
}

static void copy_runs(char *to, const char *from, const ln_row *row, size_t run, size_t size) {
    bool are_joined = row->step[0] == run && row->step[1] == run;
    for (size_t i = 0; i < (are_joined ? 1 : row->length); i++)
        memcpy(to + (row->first[1] + i * row->step[1]) * size, from + (row->first[0] + i * row->step[0]) * size,
               (are_joined ? row->length : 1) * run * size);
}

void ln_copy_view(ln_tensor *to, const ln_view *target, const ln_tensor *from, const ln_view *source) {
    ln_view outer_source = *source, outer_target = *target;
    size_t size = ln_type_size(to->type), run = 1;
    /* What is contiguous on both sides is copied as one large element. */
    for (int d = source->rank - 1; size && d > 0; d--) {
        if (source->strides[d] != (ptrdiff_t)run || target->strides[d] != (ptrdiff_t)run)
            break;
        run *= source->dims[d];
        outer_source.rank = outer_target.rank = d;
    }
    ln_walk walk;
    start_walk(&walk, &outer_source, &outer_target);
    for (const ln_row *row = &walk.row; run && ln_walk_next(&walk);)
        if (run == 1)
            copy_strided(to, row->first[1], row->step[1], from, row->first[0], row->step[0], row->length);
        else
            copy_runs(to->data, from->data, row, run, size);
}

/* The last byte of a packed tensor may have bits that belong to no element. */
static void clear_spare_bits(ln_tensor *tensor) {
    if (ln_type_in(tensor->type, LN_PACKED_TYPES))
        ((uint8_t *)tensor->data)[tensor->bytes - 1] = 0;
}

void ln_fill(ln_tensor *to, const ln_tensor *value) {
    size_t count = ln_count(to);
    if (count == 0)
        return;
    if (!value) {
        ln_clear_tensor(to);
        return;
    }
    if (value != to) {
        clear_spare_bits(to);
        ln_copy_run(to, 0, value, 0, 1, 1);
    }
    ln_copy_run(to, 1, to, 0, 0, count - 1);
}

void ln_write_run(ln_output_writer *writer, const ln_tensor *from, size_t first, size_t step, size_t count) {
    if (from->type != LINNET_STRING)
        copy_strided(writer->to, writer->written, 1, from, first, step, count);
    else
        for (size_t i = 0; i < count && ln_spend(writer->watch, 1); i++) {
            ln_string value = ln_get_string(from, first + i * step);
            if (writer->measuring)
                writer->characters = ln_size_add(writer->characters, value.length);
            else
                ln_set_string(writer->to, writer->written + i, value);
        }
    writer->written += count;
}

void ln_write_view(ln_output_writer *writer, const ln_tensor *from, const ln_view *view) {
    ln_walk walk;
    start_walk(&walk, view, view);
    while (ln_walk_next(&walk) && ln_spend(writer->watch, 0))
        ln_write_run(writer, from, walk.row.first[0], walk.row.step[0], walk.row.length);
}

linnet_status ln_measure_outputs(ln_node *node, ln_write_fn *write, linnet_error *err) {
    ln_part_cursor cursor = {0};
    for (size_t i = 0; i < node->out_count && node->out[i]->type == LINNET_STRING; i++) {
        ln_output_writer writer = {
            .to = node->out[i], .output = i, .cursor = &cursor, .measuring = true, .watch = node->watch};
        LN_TRY(ln_size_tensor(writer.to, err));
        if (ln_count(writer.to))
            LN_TRY(write(node, &writer, err));
        writer.to->bytes = ln_string_bytes(ln_count(writer.to), writer.characters);
        if (writer.to->bytes == SIZE_MAX)
            return ln_fail(err, LINNET_OUT_OF_MEMORY, "the strings of output %zu would take more than 2 GiB", i);
    }
    return LINNET_OK;
}

linnet_status ln_write_outputs(const ln_node *node, ln_write_fn *write, linnet_error *err) {
    ln_part_cursor cursor = {0};
    for (size_t i = 0; i < node->out_count; i++)
        if (ln_count(node->out[i])) {
            clear_spare_bits(node->out[i]);
            LN_TRY(write(node, &(ln_output_writer){.to = node->out[i], .output = i, .cursor = &cursor}, err));
        }
    return LINNET_OK;
}

linnet_status ln_check_movement(const ln_node *node, linnet_error *err) {
    for (size_t i = 0; i < node->in_count; i++)
        if (i != node->op->main_input && node->in[i] && !ln_type_in(node->in[i]->type, LN_INTEGER_TYPES))
            return ln_fail(err, LINNET_BAD_MODEL, "input %zu is %s but must hold integers", i,
                           linnet_type_name(node->in[i]->type));
    for (size_t i = 0; i < node->out_count; i++)
        LN_TRY(ln_expect_same_type(node->out[i], ln_main_tensor(node), "the output", err));
    return LINNET_OK;
}

linnet_status ln_read_shape(ln_shape *shape, const ln_tensor *dims, linnet_error *err) {
    LN_TRY(ln_expect_rank(dims, 0, 1, "the list of dims", err));
    shape->rank = 0;
    for (size_t i = 0, count = ln_count(dims); i < count; i++)
        LN_TRY(ln_push_dim(shape, ln_get_int(dims, i), err));
    return LINNET_OK;
}

linnet_status ln_push_dims(ln_shape *shape, const ln_shape *from, int first, int end, linnet_error *err) {
    for (int axis = first; axis < end; axis++)
        LN_TRY(ln_push_dim(shape, from->dims[axis], err));
    return LINNET_OK;
}

linnet_status ln_read_axis(const ln_tensor *tensor, int rank, int *axis, linnet_error *err) {
    LN_TRY(ln_expect_count(tensor, 1, "the axis", err));
    return ln_resolve_axis(ln_get_int(tensor, 0), rank, axis, err);
}
