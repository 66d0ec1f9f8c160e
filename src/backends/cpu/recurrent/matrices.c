#include "backends/cpu/recurrent/matrices.h"

/* So many products of bytes cannot overflow 32 bits. */
enum { MOST_BYTE_TERMS = 65535 };

static ln_product product_of(const ln_matrices *m, size_t i) {
    const ln_tensor *weights = m->each[i].weights;
    ln_product product = {.input = m->input, .weights = weights};
    if (m->input->type != LINNET_FLOAT32) {
        product.kind = ln_is_bytes(m->input) ? LN_PRODUCT_Q8 : LN_PRODUCT_Q16;
        return product;
    }
    product.bias = m->each[i].bias;
    if (weights->type == LINNET_FLOAT32)
        return product;
    product.kind = LN_PRODUCT_HYBRID;
    product.run = ln_shape_last(&weights->shape);
    product.symmetric = m->symmetric;
    product.offset_weights =
        ln_has_row_offsets(weights) && (weights->type == LINNET_UINT8 || ln_has_zero_points(weights));
    return product;
}

const char *ln_declines_matrices(const ln_matrices *m) {
    ln_product last = {0};
    for (size_t i = 0; i < m->count; i++) {
        const ln_tensor *weights = m->each[i].weights, *bias = m->each[i].bias;
        if (!weights)
            continue;
        if (!weights->constant || (bias && !bias->constant))
            return "its weights are not constant";
        if (weights->shape.rank != 2)
            return "there is no CPU kernel for diagonal recurrent weights";
        const ln_product product = product_of(m, i);
        if (last.weights && last.offset_weights != product.offset_weights)
            return "only some of its gates' weights have zero points";
        if (m->input->type != LINNET_FLOAT32 && ln_has_row_offsets(weights) && ln_has_zero_points(weights))
            return "its integer weights have zero points";
        if (product.kind == LN_PRODUCT_Q8 && ln_shape_last(&weights->shape) > MOST_BYTE_TERMS)
            return "its sums may not fit 32 bits";
        last = product;
    }
    return NULL;
}

/* Adds the step of one matrix. The first also has the job's input converted for all. */
static linnet_status add_matrix(ln_lowering *l, const ln_matrices *m, size_t i, ln_product_job *job) {
    size_t depth = ln_shape_last(&m->each[i].weights->shape);
    job->product = product_of(m, i);
    job->output = m->input;
    job->is_matrix = true;
    job->window = ln_matrix_window(1, job->out.pixels);
    job->filter = ln_plain_filter(m->columns, depth);
    job->filter.first = m->each[i].first_row * depth;
    job->filter.first_channel = m->each[i].first_row;
    if (!job->format && m->input->type == LINNET_FLOAT32) {
        LN_TRY(ln_read_product_input(l, job));
    } else if (!job->format) {
        job->format = &ln_exact_sums_format;
        LN_TRY(job->format->read_input(l, job));
    }
    LN_TRY(ln_add_product(l, job));
    l->last_step->name = m->name;
    return LINNET_OK;
}

linnet_status ln_multiply_by_matrices(ln_lowering *l, const ln_matrices *m, const ln_value *in, const ln_value *addend,
                                      ln_value *out) {
    ln_product_job job = {.in = *in};
    LN_TRY(ln_new_value(l, in->pixels, m->count * m->columns, ln_result_size(m->input), out));
    for (size_t i = 0; i < m->count; i++) {
        job.out = ln_channel_slice(*out, i * m->columns, m->columns);
        if (addend)
            job.residual = ln_channel_slice(*addend, i * m->columns, m->columns);
        if (m->each[i].weights)
            LN_TRY(add_matrix(l, m, i, &job));
    }
    return LINNET_OK;
}

/* ---- Inner products ---- */

static size_t reserve(size_t *scratch_bytes, size_t bytes) {
    size_t start = *scratch_bytes;
    *scratch_bytes = ln_round_up(ln_min(ln_size_add(start, bytes), SIZE_MAX / 2), LN_ALIGNMENT);
    return start;
}

linnet_status ln_plan_inner_products(ln_lowering *l, const ln_matrices *m, size_t rows, size_t depth,
                                     size_t *scratch_bytes, ln_inner_products *inner) {
    /* The steps go to a list of their own. Their values only describe the layout, and never get memory. */
    ln_lowering apart = *l;
    apart.first_step = apart.last_step = NULL;
    ln_product_job job = {0};
    size_t size = ln_result_size(m->input);
    LN_TRY(ln_new_value(l, rows, depth, ln_type_size(m->input->type), &job.in));
    LN_TRY(ln_new_value(l, rows, ln_round_up(m->columns, LN_ALIGNMENT / size), size, &job.out));
    *inner = (ln_inner_products){
        .in_at = reserve(scratch_bytes, ln_value_bytes(&job.in)), .in_pitch = job.in.pitch, .out_pitch = job.out.pitch};
    job.out.channels = m->columns;
    linnet_status status = LINNET_OK;
    for (size_t i = 0; status == LINNET_OK && i < m->count; i++)
        if (m->each[i].weights) {
            status = add_matrix(&apart, m, i, &job);
            inner->products[i] = apart.last_step;
            inner->out_at[i] = reserve(scratch_bytes, job.out.storage->bytes);
        }
    l->scratch = apart.scratch;
    LN_TRY(status);

    size_t most_scratch = 0;
    for (const ln_step *step = apart.first_step; step; step = step->next) {
        if (!step->weight_bytes) {
            inner->conversion = step;
            inner->converted_at = reserve(scratch_bytes, ln_value_bytes(&step->out));
        }
        most_scratch = ln_max(most_scratch, step->scratch_bytes);
        inner->weight_bytes += step->weight_bytes;
        inner->channel_granule = step->channel_granule;
    }
    inner->scratch_at = reserve(scratch_bytes, most_scratch);
    return LINNET_OK;
}

static ln_source packed_operand(const ln_step *product, size_t operand) {
    const ln_value *value = &product->in[operand].value;
    return (ln_source){value->storage->data, value->pitch};
}

void ln_run_inner_products(const ln_inner_products *inner, char *scratch, size_t rows, ln_span columns, bool reversed) {
    ln_tile tile = {.pixels = {0, rows},
                    .ring_end = SIZE_MAX,
                    .in[LN_PRODUCT_INPUT] = {ln_inner_input(inner, scratch, 0), inner->in_pitch},
                    .scratch = scratch + inner->scratch_at};
    if (inner->conversion) {
        tile.channels = (ln_span){0, inner->conversion->channels};
        tile.out = (ln_target){scratch + inner->converted_at, inner->conversion->out.pitch};
        inner->conversion->run(inner->conversion, &tile);
        tile.in[LN_PRODUCT_INPUT] = (ln_source){tile.out.data, tile.out.pitch};
    }
    tile.channels = columns;
    for (size_t turn = 0; turn < LN_GATE_COUNT; turn++) {
        size_t i = reversed ? LN_GATE_COUNT - 1 - turn : turn;
        const ln_step *product = inner->products[i];
        if (!product)
            continue;
        tile.in[LN_PRODUCT_WEIGHTS] = packed_operand(product, LN_PRODUCT_WEIGHTS);
        tile.in[LN_PRODUCT_COLUMNS] = packed_operand(product, LN_PRODUCT_COLUMNS);
        tile.out = (ln_target){scratch + inner->out_at[i] + columns.first * product->out.size, inner->out_pitch};
        product->run(product, &tile);
    }
}
