#include "backends/cpu/steps/pack.h"

enum { CHUNK_BYTES = 512, MOST_ROW_TERMS = 65535 };

typedef struct packer {
    ln_step step;
    ln_product product;
    const ln_tensor *output;
    ln_filter filter;
    const float *factors;
    ln_packed packed;
} packer;

ln_filter ln_plain_filter(size_t columns, size_t depth) {
    return (ln_filter){.columns = columns,
                       .column_stride = depth,
                       .runs_y = 1,
                       .runs_x = 1,
                       .depth = depth,
                       .element_stride = 1,
                       .copies = 1,
                       .batches = 1};
}

/* Narrow tiles are short of loads: a row's broadcast takes as long as two multiplies. */
static double tile_cycles(size_t vectors) { return fmax((double)vectors, vectors == 1 ? 1.8 : 2.3) / 2; }

double ln_term_cycles(const ln_kernels *kernels, size_t columns, size_t depth, bool constant, size_t *layout) {
    size_t vectors = ln_div_up(columns, kernels->lanes);
    double wide = kernels->paired_f32.run ? tile_cycles(vectors) : fmax((double)vectors, 1.3) / 2;
    double paired = tile_cycles(ln_div_up(2 * columns, kernels->lanes)) * (double)ln_div_up(depth, 2) / (double)depth;
    *layout = constant && columns <= kernels->paired_f32.panel && paired < 0.95 * wide ? LN_PAIRED : LN_WIDE;
    return *layout == LN_PAIRED ? paired : wide;
}

static bool is_hybrid(const ln_product *product) { return product->kind == LN_PRODUCT_HYBRID; }

/* uint8 weights are moved down by 128 to become int8. */
static bool is_unsigned(const ln_product *product) {
    return product->weights->type == LINNET_UINT8 && !is_hybrid(product);
}

static int32_t weight_zero(const ln_product *product) {
    return product->kind == LN_PRODUCT_FLOAT || is_hybrid(product)
               ? 0
               : ln_zero(product->weights) - (is_unsigned(product) ? 128 : 0);
}

const char *ln_declines_product(const ln_product *product) {
    const ln_tensor *weights = product->weights;
    if (product->kind == LN_PRODUCT_FLOAT)
        return NULL;
    if (product->kind != LN_PRODUCT_Q8 && product->kind != LN_PRODUCT_Q16 && !is_hybrid(product))
        return "there is no CPU kernel for this mix of types";
    if (is_hybrid(product) && product->offset_weights)
        return "there is no CPU kernel for hybrid weights with zero points";
    if (!weights->constant && !ln_is_bytes(weights))
        return "weights narrower than a byte must be constant";
    for (size_t i = 1; !is_hybrid(product) && i < weights->quant.count; i++)
        if (weights->quant.zero_points[i] != ln_zero(weights))
            return "the weights' zero points differ between channels";
    size_t depth = ln_count(weights) / (size_t)weights->shape.dims[product->channel_axis];
    if (weight_zero(product) && (product->kind == LN_PRODUCT_Q16 || depth > MOST_ROW_TERMS))
        return "the weights have a zero point, and the sums are too wide for it";
    return NULL;
}

bool ln_sums_are_narrow(const ln_product *product, size_t terms) {
    const ln_tensor *bias = product->bias;
    int64_t room = INT32_MAX - (int64_t)ln_min(terms, INT32_MAX) * INT16_MIN * INT8_MIN;
    bool narrow = product->kind == LN_PRODUCT_Q16 && room >= 0 && (!bias || bias->constant);
    for (size_t i = 0, count = bias ? ln_count(bias) : 0; narrow && i < count; i++)
        narrow = ln_get_int(bias, i) >= -room && ln_get_int(bias, i) <= room;
    return narrow;
}

ln_tensor ln_tensor_at(const ln_tensor *tensor, const char *data) {
    ln_tensor moved = *tensor;
    moved.data = data ? (void *)data : tensor->data;
    return moved;
}

linnet_status ln_read_unless_constant(ln_lowering *l, const ln_tensor *tensor, ln_operand *operand) {
    *operand = (ln_operand){.reach = LN_ALL_PIXELS};
    return tensor && !tensor->constant ? ln_read_dense(l, tensor, &operand->value) : LINNET_OK;
}

int32_t ln_integer_weight(const ln_product *product, const ln_tensor *weights, size_t index, bool flipped) {
    if (!ln_is_bytes(weights))
        return (int32_t)ln_get_int(weights, index);
    uint8_t bits = ((const uint8_t *)weights->data)[index] ^ (flipped ? 0x80 : 0);
    return is_unsigned(product) ? bits : (int8_t)bits;
}

static void fetch_floats(const packer *p, const ln_tensor *weights, size_t index, size_t count, size_t y, float *to) {
    static const float one = 1;
    const ln_filter *f = &p->filter;
    size_t size = ln_type_size(weights->type);
    if (f->element_stride == 1)
        p->step.kernels->mix(to, (ln_source){(const char *)weights->data + index * size, f->term_stride * size},
                             size == 2, f->terms ? p->factors + y * f->terms : &one, ln_max(f->terms, 1), count);
    else
        for (size_t i = 0; i < count; i++)
            to[i] = (float)ln_get_real(weights, index + i * f->element_stride);
}

static void fetch_integers(const packer *p, const ln_tensor *weights, size_t index, size_t count, int8_t *to) {
    bool flipped = !weights->constant && ln_is_flipped(weights);
    if (p->filter.element_stride == 1 && weights->type == LINNET_INT4 && (index | count) % 2 == 0) {
        const uint8_t *pairs = (const uint8_t *)weights->data + index / 2;
        for (size_t i = 0; i < count / 2; i++) {
            to[2 * i] = (int8_t)(((pairs[i] & 15) ^ 8) - 8);
            to[2 * i + 1] = (int8_t)(((pairs[i] >> 4) ^ 8) - 8);
        }
    } else if (p->filter.element_stride != 1 || !ln_is_bytes(weights)) {
        int32_t offset = is_unsigned(&p->product) ? 128 : 0;
        for (size_t i = 0; i < count; i++)
            to[i] = (int8_t)(ln_integer_weight(&p->product, weights, index + i * p->filter.element_stride, flipped) -
                             offset);
    } else if (flipped != is_unsigned(&p->product)) {
        static const ln_row_params none;
        ln_rows row = {.a.data = (const char *)weights->data + index,
                       .out.data = (char *)to,
                       .rows = 1,
                       .columns = count,
                       .params = &none};
        p->step.kernels->rows[LN_ROW_FLIP](&row);
    } else {
        memcpy(to, (const char *)weights->data + index, count);
    }
}

static size_t element_size(const packer *p) {
    return p->product.kind == LN_PRODUCT_FLOAT ? p->step.kernels->real_size
           : p->filter.layout == LN_POINTS     ? sizeof(int16_t)
                                               : 1;
}

static size_t run_start(const ln_filter *f, size_t batch, size_t column, size_t run) {
    return f->first + batch * f->batch_stride + column * f->column_stride + run / f->runs_x * (size_t)f->y_stride +
           run % f->runs_x * (size_t)f->x_stride;
}

/* Some elements of one run of one column, with zeros where there are no weights. */
static void fetch(const packer *p, const ln_tensor *weights, size_t batch, size_t column, size_t run, ln_span part,
                  char *to) {
    const ln_filter *f = &p->filter;
    size_t size = element_size(p), lead = column / f->columns * f->shift;
    size_t first = ln_max(part.first, lead), end = ln_min(part.end, lead + f->depth);
    if (column >= ln_filter_columns(f) || f->blank || first >= end) {
        memset(to, 0, ln_length(part) * size);
        return;
    }
    if (end - first < ln_length(part))
        memset(to, 0, ln_length(part) * size);
    size_t index = run_start(f, batch, column % f->columns, run) + (first - lead) * f->element_stride;
    to += (first - part.first) * size;
    if (size == 1) {
        fetch_integers(p, weights, index, end - first, (int8_t *)to);
    } else if (f->layout == LN_POINTS) {
        p->step.kernels->mix_bytes((int16_t *)to, (ln_source){(const char *)weights->data + index, f->term_stride},
                                   is_unsigned(&p->product), ln_zero(weights), p->factors + run / f->runs_x * f->terms,
                                   f->terms, end - first);
    } else if (size == sizeof(float)) {
        fetch_floats(p, weights, index, end - first, run / f->runs_x, (float *)to);
    } else {
        float full[CHUNK_BYTES / sizeof(uint16_t)];
        fetch_floats(p, weights, index, end - first, run / f->runs_x, full);
        ln_narrow_floats(p->step.kernels, to, full, end - first);
    }
}

/* Turns `width` columns of `groups` each into `groups` rows of the panel. */
static void interleave(const packer *p, char *to, ln_source from, size_t width, size_t groups) {
    size_t bytes = p->packed.gemm->group * element_size(p);
    if (bytes == 4) {
        p->step.kernels->transpose((ln_target){to, width * 4}, from, width, groups);
        return;
    }
    for (size_t column = 0; column < width; column++)
        for (size_t group = 0; group < groups; group++)
            if (bytes == 1)
                to[group * width + column] = from.data[column * from.pitch + group];
            else if (bytes == 2)
                memcpy(to + 2 * (group * width + column), from.data + column * from.pitch + 2 * group, 2);
            else if (bytes == 8)
                memcpy(to + 8 * (group * width + column), from.data + column * from.pitch + 8 * group, 8);
            else
                memcpy(to + bytes * (group * width + column), from.data + column * from.pitch + bytes * group, bytes);
}

/* NOLINTBEGIN(clang-analyzer-core.*): it cannot follow how fetch fills the weights. */
static int32_t sum_of(const int8_t *weights, size_t count) {
    enum { STRIDE = 64 }; /* A fixed count lets the compiler use vectors. */
    int32_t sum = 0;
    size_t at = 0;
    for (; at + STRIDE <= count; at += STRIDE) {
        int16_t part = 0;
        for (size_t i = 0; i < STRIDE; i++)
            part = (int16_t)(part + weights[at + i]);
        sum += part;
    }
    for (; at < count; at++)
        sum += weights[at];
    return sum;
}

static bool has_extreme_pair(const int8_t *weights, size_t count) {
    const int8_t *end = weights + count;
    for (const int8_t *at = weights; (at = memchr(at, INT8_MIN, (size_t)(end - at))); at++)
        if (end - at > 2 && at[2] == INT8_MIN)
            return true;
    return false;
}
/* NOLINTEND(clang-analyzer-core.*) */

/* float32 that needs nothing but a new order goes straight into the panel. */
static bool pack_directly(const packer *p, const ln_tensor *weights, size_t batch, size_t first, size_t width,
                          char *to) {
    const ln_filter *f = &p->filter;
    if (weights->type != LINNET_FLOAT32 || element_size(p) != sizeof(float) || f->terms || f->copies > 1 || f->blank ||
        f->layout != LN_WIDE || first + width > f->columns || (f->element_stride != 1 && f->column_stride != 1))
        return false;
    for (size_t run = 0; run < ln_filter_runs(f); run++, to += f->depth * width * sizeof(float)) {
        const char *from = (const char *)((const float *)weights->data + run_start(f, batch, first, run));
        if (f->element_stride == 1)
            interleave(p, to, (ln_source){from, f->column_stride * sizeof(float)}, width, f->depth);
        else
            for (size_t k = 0; k < f->depth; k++)
                memcpy(to + k * width * sizeof(float), from + k * f->element_stride * sizeof(float),
                       width * sizeof(float));
    }
    return true;
}

static void pack_panel(const packer *p, const ln_tensor *weights, size_t batch, size_t panel, char *matrix) {
    const ln_packed *packed = &p->packed;
    size_t first = panel * packed->gemm->panel, width = ln_min(packed->gemm->panel, packed->padded_columns - first);
    size_t size = element_size(p), group = packed->gemm->group, depth = packed->groups * group;
    char *to = matrix + first * packed->column_bytes;
    if (pack_directly(p, weights, batch, first, width, to))
        return;
    _Alignas(LN_ALIGNMENT) char chunk[LN_MAX_PANEL][CHUNK_BYTES];
    uint32_t sums[LN_MAX_PANEL] = {0};
    bool extreme = false;
    for (size_t run = 0; run < ln_filter_runs(&p->filter); run++)
        for (size_t at = 0; at < depth; at += CHUNK_BYTES / size) {
            size_t count = ln_min(CHUNK_BYTES / size, depth - at);
            for (size_t column = 0; column < width; column++) {
                fetch(p, weights, batch, first + column, run, (ln_span){at, at + count}, chunk[column]);
                sums[column] += size == 1 ? (uint32_t)sum_of((const int8_t *)chunk[column], count) : 0;
                extreme |= ln_notes_extremes(packed->gemm) && has_extreme_pair((const int8_t *)chunk[column], count);
            }
            interleave(p, to, (ln_source){chunk[0], CHUNK_BYTES}, width, count / group);
            to += width * count * size;
        }
    if (size == 1)
        memcpy((int32_t *)ln_packed_sums(packed, matrix) + first, sums, width * sizeof sums[0]);
    if (ln_notes_extremes(packed->gemm))
        ((bool *)ln_packed_extremes(packed, matrix))[panel] = extreme;
}

/* The kernels add up a * w for stored inputs a. We want the sum of (a - za) * (w - zw), which is that less
 * za * sum(w), less zw * sum(a), plus depth * za * zw. The third term is the row's; the others go into the bias. */
static void fill_columns(const packer *p, const char *bias_data, const char *matrix, char *columns) {
    const ln_product *product = &p->product;
    const ln_filter *f = &p->filter;
    ln_tensor bias = product->bias ? ln_tensor_at(product->bias, bias_data) : (ln_tensor){0};
    memset(columns, 0, p->packed.columns.channels);
    float *scales = (float *)columns;
    void *biases = (char *)ln_packed_bias(&p->packed, columns);
    uint32_t za = (uint32_t)ln_native_zero(product->input), zw = (uint32_t)p->packed.weight_zero;
    for (size_t c = 0; c < ln_filter_columns(f); c++) {
        size_t channel = f->first_channel + c % (f->channels ? f->channels : f->columns);
        float weight_scale = ln_channel_scale(product->weights, channel);
        if (product->kind == LN_PRODUCT_FLOAT || is_hybrid(product)) {
            scales[c] = weight_scale;
            ((float *)biases)[c] = product->bias ? (float)ln_get_real(&bias, channel) : 0;
            continue;
        }
        scales[c] = ln_multiplier(ln_scale(product->input), weight_scale, ln_scale(p->output));
        int64_t given = product->bias ? ln_get_int(&bias, channel) : 0;
        if (product->kind == LN_PRODUCT_Q16)
            ((int64_t *)biases)[c] = given;
        else if (f->layout == LN_POINTS) /* Both zero points are taken off beforehand. */
            ((uint32_t *)biases)[c] = (uint32_t)given;
        else
            ((uint32_t *)biases)[c] = (uint32_t)given - za * (uint32_t)ln_packed_sums(&p->packed, matrix)[c] +
                                      (uint32_t)(ln_filter_runs(f) * f->depth) * za * zw;
    }
    if (product->kind == LN_PRODUCT_FLOAT && element_size(p) == sizeof(uint16_t))
        ln_narrow_floats(p->step.kernels, biases, biases, p->packed.padded_columns);
}

/* The sums are read back from the panels, since the file's pages have been given up by now. */
static void fill_blocks(const packer *p, const char *matrix, char *columns) {
    const ln_packed *packed = &p->packed;
    size_t blocks = p->filter.depth / p->filter.block, group = packed->gemm->group, groups = p->filter.block / group;
    for (size_t first = 0; first < p->filter.columns; first += packed->gemm->panel) {
        size_t width = ln_min(packed->gemm->panel, packed->padded_columns - first);
        const int8_t *weights = (const int8_t *)matrix + first * packed->column_bytes;
        for (size_t block = 0; block < blocks; block++, weights += groups * width * group) {
            float *scales = (float *)ln_block_scales(packed, columns, block) + first;
            for (size_t c = 0; c < ln_min(width, p->filter.columns - first); c++) {
                int32_t sum = 0;
                for (size_t g = 0; g < groups; g++)
                    for (size_t i = 0; i < group; i++)
                        sum += weights[(g * width + c) * group + i];
                scales[c] = p->product.weights->quant.scales[(first + c) * blocks + block];
                memcpy(scales + packed->padded_columns + c, &sum, sizeof sum);
            }
        }
    }
}

static size_t panel_count(const packer *p) { return ln_div_up(p->packed.padded_columns, p->packed.gemm->panel); }

/* Constant weights are packed in portions of whole panels. Each borrows its own part of the file, so that a large
 * layer is never in memory twice. */
typedef struct constant_job {
    const packer *packer;
    linnet_pool *pool;
    char *memory;
    size_t portion_panels;
    atomic_flag failed;
    linnet_error *err;
} constant_job;

/* Whether each column's weights lie together, and the columns one behind the other. */
static bool has_whole_columns(const ln_filter *f) {
    return f->element_stride == 1 && f->column_stride >= f->depth && f->batches == 1 && f->copies == 1;
}

static size_t bytes_of_elements(const ln_tensor *tensor, size_t count) {
    return (size_t)((uint64_t)count * linnet_type_bits(tensor->type) / 8);
}

/* The part of the weights that some panels are made from, as a tensor to borrow. */
static ln_tensor source_of_panels(const packer *p, ln_span panels) {
    const ln_filter *f = &p->filter;
    ln_tensor part = *p->product.weights;
    if (!has_whole_columns(f))
        return part;
    size_t column = f->first / f->column_stride, width = p->packed.gemm->panel;
    size_t first = bytes_of_elements(&part, (column + panels.first * width) * f->column_stride),
           end = bytes_of_elements(&part, (column + ln_min(panels.end * width, f->columns)) * f->column_stride) + 1;
    part.data = (char *)part.data + first;
    part.bytes = ln_min(end, part.bytes) - first;
    return part;
}

static void pack_constant_portion(void *context, size_t task, size_t thread) {
    (void)thread;
    constant_job *job = context;
    const packer *p = job->packer;
    size_t portions = ln_div_up(panel_count(p), job->portion_panels), batch = task / portions;
    size_t first = task % portions * job->portion_panels, width = p->packed.gemm->panel;
    ln_span panels = {first, ln_min(first + job->portion_panels, panel_count(p))};
    const ln_tensor source = source_of_panels(p, panels);
    linnet_error cause;
    if (ln_borrow_values(&source, &cause) != LINNET_OK) {
        if (!atomic_flag_test_and_set(&job->failed))
            *job->err = cause;
        return;
    }
    char *matrix = job->memory + batch * p->packed.weights.pitch;
    ln_prefault(matrix + first * width * p->packed.column_bytes,
                (ln_min(panels.end * width, p->packed.padded_columns) - first * width) * p->packed.column_bytes);
    for (size_t panel = panels.first; panel < panels.end; panel++)
        pack_panel(p, p->product.weights, batch, panel, matrix);
    ln_give_back_values(&source);
}

static linnet_status fill_constant_weights(const void *context, void *memory, linnet_error *err) {
    enum { PORTION_BYTES = 128 * 1024 };
    const constant_job *given = context;
    const packer *p = given->packer;
    constant_job job = {p,
                        given->pool,
                        memory,
                        ln_div_up(PORTION_BYTES, p->packed.gemm->panel * p->packed.column_bytes),
                        ATOMIC_FLAG_INIT,
                        err};
    /* Portions that each need all the weights should not each read them again. */
    const ln_tensor *shared = has_whole_columns(&p->filter) ? NULL : p->product.weights;
    LN_TRY(ln_borrow_values(shared, err));
    linnet_pool *workers = ln_value_bytes(&p->packed.weights) > PORTION_BYTES ? ln_pool_acquire(job.pool) : NULL;
    ln_parallel(workers, p->filter.batches * ln_div_up(panel_count(p), job.portion_panels), pack_constant_portion,
                &job);
    ln_pool_release(workers);
    ln_give_back_values(shared);
    return atomic_flag_test_and_set(&job.failed) ? err->status : LINNET_OK;
}

static linnet_status fill_constant_columns(const void *context, void *memory, linnet_error *err) {
    (void)err;
    const packer *p = context;
    for (size_t batch = 0; batch < p->filter.batches; batch++)
        fill_columns(p, NULL, (const char *)p->packed.weights.storage->data + batch * p->packed.weights.pitch,
                     (char *)memory + batch * p->packed.columns.pitch);
    if (p->filter.block)
        fill_blocks(p, p->packed.weights.storage->data, memory);
    return LINNET_OK;
}

static void run_pack_weights(const ln_step *step, const ln_tile *tile) {
    const packer *p = (const packer *)step;
    ln_tensor weights = ln_tensor_at(p->product.weights, tile->in[0].data);
    for (size_t task = tile->pixels.first; task < tile->pixels.end; task++)
        pack_panel(p, &weights, task / panel_count(p), task % panel_count(p),
                   ln_target_from(tile->out, task / panel_count(p)).data);
}

static void run_pack_columns(const ln_step *step, const ln_tile *tile) {
    for (size_t batch = tile->pixels.first; batch < tile->pixels.end; batch++)
        fill_columns((const packer *)step, tile->in[0].data, ln_source_at(tile->in[1], batch),
                     ln_target_from(tile->out, batch).data);
}

static linnet_status add_packing_step(ln_lowering *l, const packer *plan, bool weights) {
    ln_operand source;
    LN_TRY(ln_read_unless_constant(l, weights ? plan->product.weights : plan->product.bias, &source));
    packer *p;
    const ln_value *out = weights ? &plan->packed.weights : &plan->packed.columns;
    LN_ADD_STEP(p, l, weights ? "pack weights" : "pack bias", weights ? run_pack_weights : run_pack_columns, out);
    ln_step step = p->step;
    *p = *plan;
    p->step = step;
    p->step.opaque = true;
    p->step.pixels = p->filter.batches * (weights ? panel_count(p) : 1);
    p->step.cycles = ln_vector_cycles(l, out, 8);
    p->step.in[0] = source;
    if (!weights)
        p->step.in[1] = (ln_operand){p->packed.weights, LN_ALL_PIXELS, false};
    return LINNET_OK;
}

static linnet_status take_from_store(ln_lowering *l, const packer *p, bool weights, ln_value *value) {
    const ln_product *product = &p->product;
    const size_t form[] = {product->kind, (size_t)ln_zero(product->weights)};
    const ln_words factors = {p->factors, p->filter.runs_y * p->filter.terms * sizeof(float)};
    const constant_job job = {.packer = p, .pool = l->cpu->host->pool};
    ln_request request = {.format = "panels",
                          .layout = {LN_WORDS(p->filter), LN_WORDS(form), factors},
                          .values = {product->weights},
                          .bytes = value->storage->bytes,
                          .fill = fill_constant_weights,
                          .context = &job};
    if (!weights)
        request = (ln_request){.format = "scales and biases",
                               .layout = {LN_WORDS(p->filter), LN_WORDS(form)},
                               .values = {product->weights, product->bias},
                               .quantizations = {product->input, product->weights, p->output},
                               .bytes = value->storage->bytes,
                               .fill = fill_constant_columns,
                               .context = p};
    value->storage->planned = false;
    value->storage->data = (void *)ln_stored(l, &request);
    return value->storage->data ? LINNET_OK : l->err->status;
}

linnet_status ln_pack(ln_lowering *l, const ln_product *product, const ln_tensor *output, const ln_filter *filter,
                      const float *factors, ln_packed *packed) {
    const ln_kernels *kernels = l->kernels;
    packer p = {.step.kernels = kernels, .product = *product, .output = output, .filter = *filter, .factors = factors};
    const ln_gemm_kernel *gemm = filter->layout == LN_THIN           ? &kernels->thin_f32
                                 : filter->layout == LN_PAIRED       ? &kernels->paired_f32
                                 : filter->layout == LN_POINTS       ? &kernels->gemm_points
                                 : product->kind == LN_PRODUCT_FLOAT ? &kernels->gemm_f32
                                 : product->kind == LN_PRODUCT_Q16   ? &kernels->gemm_i16
                                                                     : &kernels->gemm_q8;
    bool narrow = filter->layout == LN_THIN || filter->layout == LN_PAIRED;
    size_t columns = ln_round_up(ln_filter_columns(filter), narrow ? kernels->lanes / gemm->group : kernels->lanes),
           groups = ln_div_up(ln_filter_depth(filter), gemm->group);
    size_t column_bytes = ln_size_mul(ln_size_mul(ln_filter_runs(filter), groups), gemm->group * element_size(&p));
    p.packed = (ln_packed){gemm, columns, groups, column_bytes, filter->blank ? 0 : weight_zero(product), {0}, {0}};
    size_t matrix_bytes =
        ln_size_mul(columns, ln_size_add(column_bytes, product->kind == LN_PRODUCT_FLOAT ? 0 : sizeof(int32_t)));
    if (ln_notes_extremes(gemm))
        matrix_bytes = ln_size_add(matrix_bytes, ln_round_up(panel_count(&p), ln_vector_bytes(kernels)));
    size_t bias_size = product->kind == LN_PRODUCT_Q16 ? sizeof(int64_t) : sizeof(float);
    LN_TRY(ln_new_value(l, filter->batches, matrix_bytes, 1, &p.packed.weights));
    LN_TRY(ln_new_value(
        l, filter->batches,
        ln_size_mul(columns, (sizeof(float) + bias_size) * (1 + (filter->block ? filter->depth / filter->block : 0))),
        1, &p.packed.columns));
    *packed = p.packed;

    bool constant = product->weights->constant;
    LN_TRY(constant ? take_from_store(l, &p, true, &packed->weights) : add_packing_step(l, &p, true));
    /* Only the bias of 8-bit products depends on the weights' values. */
    constant = (constant || product->kind != LN_PRODUCT_Q8) && (!product->bias || product->bias->constant);
    if (constant && !product->weights->constant) {
        char *columns_data = ln_arena_alloc_bulk(l->arena, ln_value_bytes(&packed->columns), l->err);
        if (!columns_data)
            return LINNET_OUT_OF_MEMORY;
        for (size_t batch = 0; batch < filter->batches; batch++)
            fill_columns(&p, NULL, NULL, columns_data + batch * packed->columns.pitch);
        *packed->columns.storage = (ln_storage){.data = columns_data};
        return LINNET_OK;
    }
    return constant ? take_from_store(l, &p, false, &packed->columns) : add_packing_step(l, &p, false);
}
