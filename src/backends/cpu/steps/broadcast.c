/* The step that applies an element-wise kernel, with broadcasting. Consecutive steps of this kind share a stage, and so
 * a single pass over memory. */
#include "backends/cpu/steps/elementwise.h"

/* The output's dims before the last, joined where all operands allow, with each operand's stride in pixels. */
typedef struct outer_dims {
    size_t count, dims[LINNET_MAX_RANK], strides[LN_MOST_OPERANDS][LINNET_MAX_RANK];
} outer_dims;

typedef struct rows_step {
    ln_step step;
    void (*kernel)(const ln_rows *block);
    ln_row_params params;
    outer_dims outer;
} rows_step;

static const struct {
    const char *name;
    float operations; /* For each vector. */
} kernel_facts[LN_ROW_OP_COUNT] = {
    [LN_ROW_ADD] = {"add f32", 3},
    [LN_ROW_SUB] = {"subtract f32", 3},
    [LN_ROW_MUL] = {"multiply f32", 3},
    [LN_ROW_DIV] = {"divide f32", 12},
    [LN_ROW_MAXIMUM] = {"maximum f32", 4},
    [LN_ROW_MINIMUM] = {"minimum f32", 4},
    [LN_ROW_SQUARED_DIFFERENCE] = {"squared difference f32", 3},
    [LN_ROW_PRELU] = {"prelu f32", 4},
    [LN_ROW_MULTIPLY_ADD] = {"multiply-add f32", 4},
    [LN_ROW_GATE_SWISH] = {"swish gate f32", 19},
    [LN_ROW_GATE_GELU] = {"gelu gate f32", 26},
    [LN_ROW_GATE_GELU_TANH] = {"gelu gate f32", 22},
    [LN_ROW_CLAMP] = {"clamp f32", 2},
    [LN_ROW_LEAKY_RELU] = {"leaky relu f32", 3},
    [LN_ROW_HARD_SWISH] = {"hard swish f32", 3},
    [LN_ROW_LOGISTIC] = {"logistic f32", 16},
    [LN_ROW_SWISH] = {"swish f32", 17},
    [LN_ROW_TANH] = {"tanh f32", 22},
    [LN_ROW_GELU] = {"gelu f32", 24},
    [LN_ROW_GELU_TANH] = {"gelu f32", 20},
    [LN_ROW_EXP] = {"exp f32", 12},
    [LN_ROW_LOG] = {"log f32", 22},
    [LN_ROW_SIN] = {"sin f32", 36},
    [LN_ROW_COS] = {"cos f32", 36},
    [LN_ROW_SQRT] = {"sqrt f32", 16},
    [LN_ROW_RSQRT] = {"rsqrt f32", 28},
    [LN_ROW_SQUARE] = {"square f32", 2},
    [LN_ROW_NEG] = {"negate f32", 2},
    [LN_ROW_ABS] = {"abs f32", 2},
    [LN_ROW_MAGNITUDE] = {"magnitude c64", 34},
    [LN_ROW_TO_HALF] = {"narrow to float16", 3},
    [LN_ROW_FROM_HALF] = {"widen from float16", 2},
    [LN_ROW_ADD_Q8] = {"add q8", 16},
    [LN_ROW_MUL_Q8] = {"multiply q8", 28},
    [LN_ROW_PRELU_Q8] = {"prelu q8", 34},
    [LN_ROW_MAXIMUM_Q8] = {"maximum q8", 3},
    [LN_ROW_MINIMUM_Q8] = {"minimum q8", 3},
    [LN_ROW_QUANTIZE] = {"quantize", 20},
    [LN_ROW_DEQUANTIZE] = {"dequantize", 3},
    [LN_ROW_WIDEN] = {"widen q8", 2},
    [LN_ROW_FLIP] = {"flip signedness", 2},
    [LN_ROW_TABLE] = {"table q8", 8},
    [LN_ROW_TABLE_OF_PAIRS] = {"table of pairs q8", 24},
    [LN_ROW_SELECT_8] = {"select", 6},
    [LN_ROW_SELECT_16] = {"select", 6},
    [LN_ROW_SELECT_32] = {"select", 6},
    [LN_ROW_ADD_Q16] = {"add q16", 26},
    [LN_ROW_MUL_Q16] = {"multiply q16", 24},
    [LN_ROW_DIV_Q16] = {"divide q16", 40},
    [LN_ROW_PRELU_Q16] = {"prelu q16", 30},
    [LN_ROW_MAXIMUM_Q16] = {"maximum q16", 22},
    [LN_ROW_MINIMUM_Q16] = {"minimum q16", 22},
    [LN_ROW_REQUANTIZE_Q16] = {"requantize q16", 18},
    [LN_ROW_QUANTIZE_Q16] = {"quantize q16", 14},
    [LN_ROW_DEQUANTIZE_Q16] = {"dequantize q16", 4},
    [LN_ROW_TABLE_Q16] = {"table q16", 60},
};

/* Whether an operand's rows can be taken as one long row: they follow each other, or are all the same single value. */
static bool flatten(ln_source source, bool *uniform, size_t row_bytes, size_t columns) {
    if (!source.data || (source.pitch == 0 && (*uniform || columns == 1)))
        return *uniform = true;
    *uniform &= columns > 1;
    return source.pitch == row_bytes && !*uniform;
}

/* When one operand is a single short row that is broadcast, most lanes would be idle. So that row is repeated in the
 * scratch memory, and several rows of the other operand are taken as one. False if that does not apply or pay. */
static bool run_joined_rows(const rows_step *elementwise, ln_rows block, char *scratch) {
    enum { LEAST_JOINED_BYTES = 4 * LN_ALIGNMENT, FEWEST_JOINED_ROWS = 3 };
    size_t row_bytes = block.columns * elementwise->step.out.size, rows_per_join = 1;
    ln_source *fixed = block.a.pitch ? &block.b : &block.a, *moving = block.a.pitch ? &block.a : &block.b;
    if (!block.b.data || block.a_uniform || block.b_uniform || fixed->pitch || moving->pitch != row_bytes ||
        row_bytes > LN_SHORT_ROW_BYTES)
        return false;
    while (rows_per_join * row_bytes % LN_ALIGNMENT || rows_per_join * row_bytes < LEAST_JOINED_BYTES)
        rows_per_join *= 2;
    size_t rest = block.rows % rows_per_join;
    if (block.rows < FEWEST_JOINED_ROWS * rows_per_join)
        return false;
    memcpy(scratch, fixed->data, row_bytes);
    for (size_t filled = row_bytes; filled < rows_per_join * row_bytes; filled *= 2)
        memcpy(scratch + filled, scratch, filled);
    fixed->data = scratch;
    moving->pitch = block.out.pitch = rows_per_join * row_bytes;
    block.rows /= rows_per_join;
    block.columns *= rows_per_join;
    elementwise->kernel(&block);
    *moving = ln_source_from(*moving, block.rows);
    block.out = ln_target_from(block.out, block.rows);
    block.columns = block.columns / rows_per_join * rest;
    block.rows = rest > 0;
    elementwise->kernel(&block);
    return true;
}

static void run_block(const rows_step *elementwise, ln_rows block, char *scratch) {
    const ln_step *step = &elementwise->step;
    ln_rows flat = block;
    bool dense = block.rows > 1 && !block.c.data && block.out.pitch == block.columns * step->out.size;
    if (dense && flatten(block.a, &flat.a_uniform, block.columns * step->in[0].value.size, block.columns) &&
        flatten(block.b, &flat.b_uniform, block.columns * step->in[1].value.size, block.columns) &&
        (block.b.data || !flat.a_uniform)) {
        flat.columns *= flat.rows;
        flat.rows = 1;
        elementwise->kernel(&flat);
    } else if (!dense || !run_joined_rows(elementwise, block, scratch)) {
        elementwise->kernel(&block);
    }
}

static void run(const ln_step *step, const ln_tile *tile) {
    const rows_step *elementwise = (const rows_step *)step;
    const outer_dims *outer = &elementwise->outer;
    size_t inner = outer->count - 1;
    for (size_t pixel = tile->pixels.first, rows; pixel < tile->pixels.end; pixel += rows) {
        size_t starts[LN_MOST_OPERANDS] = {0}, rest = pixel;
        rows = inner ? ln_min(tile->pixels.end - pixel, outer->dims[inner] - pixel % outer->dims[inner])
                     : tile->pixels.end - pixel;
        for (size_t d = outer->count; d-- > 0;) {
            size_t index = d ? rest % outer->dims[d] : rest;
            rest = d ? rest / outer->dims[d] : 0;
            for (size_t i = 0; i < LN_MOST_OPERANDS; i++)
                starts[i] += index * outer->strides[i][d];
        }
        ln_source in[LN_MOST_OPERANDS];
        for (size_t i = 0; i < LN_MOST_OPERANDS; i++)
            in[i] =
                (ln_source){ln_source_from(tile->in[i], starts[i]).data, tile->in[i].pitch * outer->strides[i][inner]};
        run_block(elementwise,
                  (ln_rows){in[0], in[1], in[2], !step->in[0].same_channels, !step->in[1].same_channels,
                            ln_target_from(tile->out, pixel), rows, ln_length(tile->channels), &elementwise->params,
                            !step->in[2].same_channels},
                  tile->scratch);
    }
}

static linnet_status add_rows_step(ln_lowering *l, ln_row_op op, const ln_row_params *params, const ln_value *inputs,
                                   size_t count, const outer_dims *outer, const ln_value *out) {
    rows_step *elementwise;
    LN_ADD_STEP(elementwise, l, kernel_facts[op].name, run, out);
    elementwise->kernel = l->kernels->rows[op];
    elementwise->params = *params;
    elementwise->outer = *outer;
    for (size_t i = 0; i < count; i++) {
        bool broadcast = inputs[i].pixels < out->pixels;
        elementwise->step.in[i] =
            (ln_operand){inputs[i], broadcast ? LN_ALL_PIXELS : LN_SAME_PIXELS, inputs[i].channels == out->channels};
        elementwise->step.scratch_bytes =
            broadcast ? (size_t)LN_SHORT_ROW_BYTES * LN_ALIGNMENT : elementwise->step.scratch_bytes;
    }
    elementwise->step.channel_granule = ln_vector_bytes(l->kernels) / out->size;
    elementwise->step.cycles =
        (double)ln_value_bytes(out) / (2.0 * (double)ln_vector_bytes(l->kernels)) * kernel_facts[op].operations;
    return LINNET_OK;
}

linnet_status ln_add_unary(ln_lowering *l, ln_row_op op, const ln_row_params *params, const ln_value *in,
                           const ln_value *out) {
    return add_rows_step(l, op, params, in, 1, &(outer_dims){1, {out->pixels}, {{1}, {0}}}, out);
}

linnet_status ln_add_broadcast(ln_lowering *l, ln_row_op op, const ln_row_params *params, const ln_value *in,
                               size_t count, const ln_value *out) {
    size_t groups = 1;
    for (size_t i = 0; i < count; i++)
        groups = in[i].pixels < out->pixels ? ln_max(groups, in[i].pixels) : groups;
    outer_dims outer = {2, {groups, out->pixels / groups}, {{0}}};
    for (size_t i = 0; i < count; i++) {
        bool whole = in[i].pixels == out->pixels;
        outer.strides[i][0] = whole ? outer.dims[1] : in[i].pixels > 1;
        outer.strides[i][1] = whole;
    }
    return add_rows_step(l, op, params, in, count, &outer, out);
}

static outer_dims outer_dims_of(const ln_shape *shape, const ln_tensor *const *inputs, size_t count) {
    size_t strides[LN_MOST_OPERANDS][LINNET_MAX_RANK] = {{0}};
    for (size_t i = 0; i < count; i++) {
        const ln_shape *own = &inputs[i]->shape;
        size_t stride = 1;
        for (int d = shape->rank - 2, from = own->rank - 2; d >= 0; d--, from--) {
            size_t dim = from >= 0 ? (size_t)own->dims[from] : 1;
            strides[i][d] = dim > 1 ? stride : 0;
            stride *= dim;
        }
    }
    outer_dims outer = {0};
    for (int d = 0; d < shape->rank - 1; d++) {
        size_t dim = (size_t)shape->dims[d], last = outer.count - 1;
        if (dim == 1)
            continue;
        bool continues = outer.count;
        for (size_t i = 0; continues && i < count; i++)
            continues = outer.strides[i][last] == strides[i][d] * dim;
        if (!continues)
            outer.dims[last = outer.count++] = 1;
        outer.dims[last] *= dim;
        for (size_t i = 0; i < count; i++)
            outer.strides[i][last] = strides[i][d];
    }
    return outer.count ? outer : (outer_dims){1, {1}, {{0}, {0}}};
}

linnet_status ln_add_on_tensors(ln_lowering *l, ln_row_op op, const ln_row_params *params,
                                const ln_tensor *const *inputs, const ln_tensor *output) {
    ln_value values[LN_MOST_OPERANDS], out;
    size_t count = 0;
    for (; count < LN_MOST_OPERANDS && inputs[count]; count++)
        LN_TRY(ln_read_value(l, inputs[count], &values[count]));
    LN_TRY(ln_write_value(l, output, &out));
    outer_dims outer = outer_dims_of(&output->shape, inputs, count);
    return add_rows_step(l, op, params, values, count, &outer, &out);
}
