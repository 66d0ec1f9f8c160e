/* Element-wise operators, with broadcasting. Runs of them share a stage, and so a single pass over memory. */
#include "ops/elementwise.h"
#include "backends/cpu/lower.h"

enum { SHORT_ROW_BYTES = 128, MOST_OPERANDS = 3 };

/* The output's dims before the last, joined where all operands allow, with each operand's stride in pixels. */
typedef struct outer_dims {
    size_t count, dims[LINNET_MAX_RANK], strides[MOST_OPERANDS][LINNET_MAX_RANK];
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
    [LN_ROW_CLAMP] = {"clamp f32", 2},
    [LN_ROW_LEAKY_RELU] = {"leaky relu f32", 3},
    [LN_ROW_HARD_SWISH] = {"hard swish f32", 3},
    [LN_ROW_LOGISTIC] = {"logistic f32", 16},
    [LN_ROW_TANH] = {"tanh f32", 22},
    [LN_ROW_GELU] = {"gelu f32", 24},
    [LN_ROW_GELU_TANH] = {"gelu f32", 20},
    [LN_ROW_EXP] = {"exp f32", 12},
    [LN_ROW_LOG] = {"log f32", 22},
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
};

/* Whether an operand's rows can be taken as one long row: they follow each other, or are all the same single value. */
static bool flatten(ln_source source, bool *uniform, size_t row_bytes, size_t columns) {
    if (!source.data || (source.pitch == 0 && (*uniform || columns == 1)))
        return *uniform = true;
    *uniform &= columns > 1;
    return source.pitch == row_bytes && !*uniform;
}

/* Short rows against one that stays the same would leave lanes idle. Several are taken as one, against copies of it. */
static bool run_against_copies(const rows_step *r, ln_rows block, char *scratch) {
    size_t row_bytes = block.columns * r->step.out.size, together = 1;
    ln_source *fixed = block.a.pitch ? &block.b : &block.a, *moving = block.a.pitch ? &block.a : &block.b;
    if (!block.b.data || block.a_uniform || block.b_uniform || fixed->pitch || moving->pitch != row_bytes ||
        row_bytes > SHORT_ROW_BYTES)
        return false;
    while (together * row_bytes % LN_ALIGNMENT || together * row_bytes < (size_t)4 * LN_ALIGNMENT)
        together *= 2;
    size_t rest = block.rows % together;
    if (block.rows < 3 * together)
        return false;
    memcpy(scratch, fixed->data, row_bytes);
    for (size_t filled = row_bytes; filled < together * row_bytes; filled *= 2)
        memcpy(scratch + filled, scratch, filled);
    fixed->data = scratch;
    moving->pitch = block.out.pitch = together * row_bytes;
    block.rows /= together;
    block.columns *= together;
    r->kernel(&block);
    *moving = ln_source_from(*moving, block.rows);
    block.out = ln_target_from(block.out, block.rows);
    block.columns = block.columns / together * rest;
    block.rows = rest > 0;
    r->kernel(&block);
    return true;
}

static void run_block(const rows_step *r, ln_rows block, char *scratch) {
    const ln_step *step = &r->step;
    ln_rows flat = block;
    bool dense = block.rows > 1 && !block.c.data && block.out.pitch == block.columns * step->out.size;
    if (dense && flatten(block.a, &flat.a_uniform, block.columns * step->in[0].value.size, block.columns) &&
        flatten(block.b, &flat.b_uniform, block.columns * step->in[1].value.size, block.columns) &&
        (block.b.data || !flat.a_uniform)) {
        flat.columns *= flat.rows;
        flat.rows = 1;
        r->kernel(&flat);
    } else if (!dense || !run_against_copies(r, block, scratch)) {
        r->kernel(&block);
    }
}

static void run(const ln_step *step, const ln_tile *tile) {
    const rows_step *r = (const rows_step *)step;
    const outer_dims *outer = &r->outer;
    size_t inner = outer->count - 1;
    for (size_t pixel = tile->pixels.first, rows; pixel < tile->pixels.end; pixel += rows) {
        size_t starts[MOST_OPERANDS] = {0}, rest = pixel;
        rows = inner ? ln_min(tile->pixels.end - pixel, outer->dims[inner] - pixel % outer->dims[inner])
                     : tile->pixels.end - pixel;
        for (size_t d = outer->count; d-- > 0;) {
            size_t index = d ? rest % outer->dims[d] : rest;
            rest = d ? rest / outer->dims[d] : 0;
            for (size_t i = 0; i < MOST_OPERANDS; i++)
                starts[i] += index * outer->strides[i][d];
        }
        ln_source in[MOST_OPERANDS];
        for (size_t i = 0; i < MOST_OPERANDS; i++)
            in[i] =
                (ln_source){ln_source_from(tile->in[i], starts[i]).data, tile->in[i].pitch * outer->strides[i][inner]};
        run_block(r,
                  (ln_rows){in[0], in[1], in[2], !step->in[0].same_channels, !step->in[1].same_channels,
                            ln_target_from(tile->out, pixel), rows, ln_length(tile->channels), &r->params},
                  tile->scratch);
    }
}

static linnet_status add_rows_step(ln_lowering *l, ln_row_op op, const ln_row_params *params, const ln_value *inputs,
                                   size_t count, const outer_dims *outer, const ln_value *out) {
    rows_step *r;
    LN_ADD_STEP(r, l, kernel_facts[op].name, run, out);
    r->kernel = l->kernels->rows[op];
    r->params = *params;
    r->outer = *outer;
    for (size_t i = 0; i < count; i++) {
        bool broadcast = inputs[i].pixels < out->pixels;
        r->step.in[i] =
            (ln_operand){inputs[i], broadcast ? LN_ALL_PIXELS : LN_SAME_PIXELS, inputs[i].channels == out->channels};
        r->step.scratch_bytes = broadcast ? (size_t)SHORT_ROW_BYTES * LN_ALIGNMENT : r->step.scratch_bytes;
    }
    r->step.channel_granule = ln_vector_bytes(l->kernels) / out->size;
    r->step.cycles =
        (double)ln_value_bytes(out) / (2.0 * (double)ln_vector_bytes(l->kernels)) * kernel_facts[op].operations;
    return LINNET_OK;
}

linnet_status ln_add_unary(ln_lowering *l, ln_row_op op, const ln_row_params *params, const ln_value *in,
                           const ln_value *out) {
    return add_rows_step(l, op, params, in, 1, &(outer_dims){1, {out->pixels}, {{1}, {0}}}, out);
}

linnet_status ln_add_broadcast(ln_lowering *l, ln_row_op op, const ln_row_params *params, const ln_value *in,
                               size_t count, const ln_value *out) {
    size_t runs = 1;
    for (size_t i = 0; i < count; i++)
        runs = in[i].pixels < out->pixels ? ln_max(runs, in[i].pixels) : runs;
    outer_dims outer = {2, {runs, out->pixels / runs}, {{0}}};
    for (size_t i = 0; i < count; i++) {
        bool whole = in[i].pixels == out->pixels;
        outer.strides[i][0] = whole ? outer.dims[1] : in[i].pixels > 1;
        outer.strides[i][1] = whole;
    }
    return add_rows_step(l, op, params, in, count, &outer, out);
}

static outer_dims outer_dims_of(const ln_shape *shape, const ln_tensor *const *inputs, size_t count) {
    size_t strides[MOST_OPERANDS][LINNET_MAX_RANK] = {{0}};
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

/* ---- Tables ---- */

static bool is_single_constant(const ln_tensor *t) { return t->constant && ln_count(t) == 1; }

/* Whether a node maps bytes to bytes, where no value can make its reference code fail. */
static bool suits_a_table(const ln_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (!node->in[i] ||
            (!is_single_constant(node->in[i]) && (!ln_is_bytes(node->in[i]) || node->in[i]->quant.count != 1)))
            return false;
    return node->in_count <= 2 && node->out_count == 1 && ln_is_bytes(node->out[0]) && node->out[0]->quant.count == 1 &&
           !ln_is(node, LN_OP_FLOOR_DIV) && !ln_is(node, LN_OP_FLOOR_MOD) && !ln_is(node, LN_OP_POW);
}

/* The one tensor of which all inputs that vary are functions, as x and logistic(x) are in a swish. Without `l`, that
 * must be an input itself. */
static const ln_tensor *common_source(ln_lowering *l, const ln_node *node) {
    const ln_tensor *source = NULL;
    for (size_t i = 0; suits_a_table(node) && i < node->in_count; i++) {
        const ln_tensor *own = l ? ln_lookup_of(l, node->in[i])->source : NULL;
        own = own ? own : node->in[i];
        if (is_single_constant(node->in[i]))
            continue;
        if (source && source != own)
            return NULL;
        source = own;
    }
    return source;
}

/* The node's own reference code fills the table, so the two cannot disagree. */
static linnet_status make_table(ln_lowering *l, const ln_node *node, uint8_t *table) {
    uint8_t ramps[2][256], flip = ln_is_flipped(node->out[0]) ? 0x80 : 0;
    ln_tensor tensors[3], *pointers[3] = {0};
    for (size_t i = 0; i < LN_COUNT(tensors); i++) {
        const ln_tensor *original = i == 2 ? node->out[0] : ln_input(node, i);
        if (!original)
            continue;
        tensors[i] = *original;
        pointers[i] = &tensors[i];
        tensors[i].shape = (ln_shape){1, {is_single_constant(original) ? 1 : 256}};
        if (is_single_constant(original))
            continue;
        const uint8_t *earlier = ln_lookup_of(l, original)->table;
        for (size_t byte = 0; i < 2 && byte < 256; byte++)
            ramps[i][byte] = (uint8_t)((earlier ? earlier[byte] : byte) ^ (ln_is_flipped(original) ? 0x80 : 0));
        tensors[i].data = i == 2 ? table : ramps[i];
        tensors[i].bytes = 256;
    }
    ln_node probe = *node;
    probe.in = pointers;
    probe.out = pointers + 2;
    LN_TRY(ln_run_reference(&probe, l->err));
    for (size_t byte = 0; byte < 256; byte++)
        table[byte] ^= flip;
    return LINNET_OK;
}

static bool is_identity(const uint8_t *table) {
    for (size_t i = 0; i < 256; i++)
        if (table[i] != i)
            return false;
    return true;
}

static linnet_status lower_to_table(ln_lowering *l, const ln_node *node, const ln_tensor *input) {
    uint8_t *table;
    ln_value in, out;
    LN_NEW(table, l->arena, 256, l->err);
    LN_TRY(make_table(l, node, table));
    if (l->cpu->host->tuning->fuse && !input->variable && ln_shape_equal(&input->shape, &node->out[0]->shape))
        *ln_lookup_of(l, node->out[0]) = (ln_lookup){input, table};
    LN_TRY(ln_read_value(l, input, &in));
    if (is_identity(table)) {
        ln_alias_value(l, node->out[0], &in);
        return LINNET_OK;
    }
    LN_TRY(ln_write_value(l, node->out[0], &out));
    return ln_add_unary(l, LN_ROW_TABLE, &(ln_row_params){.table = table}, &in, &out);
}

/* ---- Choosing a kernel ---- */

static int32_t activation_of(const ln_node *node) {
    bool fused = ln_is(node, LN_OP_ADD) || ln_is(node, LN_OP_SUB) || ln_is(node, LN_OP_MUL) || ln_is(node, LN_OP_DIV);
    return fused ? ((const ln_binary_attrs *)node->attrs)->activation : LN_ACT_NONE;
}

static ln_row_op float_kernel(const ln_node *node, ln_row_params *params) {
    params->range = ln_activation_range(activation_of(node));
    switch (node->op->code) {
    case LN_OP_ADD: return LN_ROW_ADD;
    case LN_OP_SUB: return LN_ROW_SUB;
    case LN_OP_MUL: return LN_ROW_MUL;
    case LN_OP_DIV: return LN_ROW_DIV;
    case LN_OP_MAXIMUM: return LN_ROW_MAXIMUM;
    case LN_OP_MINIMUM: return LN_ROW_MINIMUM;
    case LN_OP_SQUARED_DIFFERENCE: return LN_ROW_SQUARED_DIFFERENCE;
    case LN_OP_PRELU: return LN_ROW_PRELU;
    case LN_OP_RELU: params->range = ln_activation_range(LN_ACT_RELU); return LN_ROW_CLAMP;
    case LN_OP_RELU6: params->range = ln_activation_range(LN_ACT_RELU6); return LN_ROW_CLAMP;
    case LN_OP_RELU_N1_TO_1: params->range = ln_activation_range(LN_ACT_RELU_N1_TO_1); return LN_ROW_CLAMP;
    case LN_OP_RELU_0_TO_1: params->range = (ln_range){0, 1}; return LN_ROW_CLAMP;
    case LN_OP_LEAKY_RELU: params->alpha = ((const ln_leaky_relu_attrs *)node->attrs)->alpha; return LN_ROW_LEAKY_RELU;
    case LN_OP_HARD_SWISH: return LN_ROW_HARD_SWISH;
    case LN_OP_LOGISTIC: return LN_ROW_LOGISTIC;
    case LN_OP_TANH: return LN_ROW_TANH;
    case LN_OP_GELU: return ((const ln_gelu_attrs *)node->attrs)->approximate ? LN_ROW_GELU_TANH : LN_ROW_GELU;
    case LN_OP_EXP: return LN_ROW_EXP;
    case LN_OP_LOG: return LN_ROW_LOG;
    case LN_OP_SQRT: return LN_ROW_SQRT;
    case LN_OP_RSQRT: return LN_ROW_RSQRT;
    case LN_OP_SQUARE: return LN_ROW_SQUARE;
    case LN_OP_NEG: return LN_ROW_NEG;
    case LN_OP_ABS: return LN_ROW_ABS;
    default: return LN_ROW_OP_COUNT;
    }
}

static bool is_q8(const ln_tensor *t) { return ln_is_bytes(t) && t->quant.count == 1; }

static void split_sum(const ln_node *node, ln_row_params *params) {
    ln_byte_sum sum = ln_byte_sum_of(node);
    int32_t factors[] = {sum.a_factor, sum.b_factor};
    for (size_t i = 0; i < 2; i++) {
        params->sum.high[i] = (int16_t)(factors[i] / (1 << LN_ADD_SPLIT));
        params->sum.low[i] = (int16_t)(factors[i] % (1 << LN_ADD_SPLIT));
    }
    params->sum.offset = (1 << (sum.shift - 1)) - params->zero_a * sum.a_factor - params->zero_b * sum.b_factor;
    params->sum.shift = sum.shift;
}

static ln_row_op binary_q8_kernel(const ln_node *node, ln_row_params *params) {
    const ln_tensor *a = node->in[0], *b = node->in[1], *y = node->out[0];
    params->zero_a = ln_native_zero(a);
    params->zero_b = ln_native_zero(b);
    params->rounding = ln_native_rounding(y, activation_of(node));
    params->alpha = ln_multiplier(ln_scale(a), ln_is(node, LN_OP_MUL) ? ln_scale(b) : 1, ln_scale(y));

    switch (node->op->code) {
    case LN_OP_ADD:
    case LN_OP_SUB: split_sum(node, params); return LN_ROW_ADD_Q8;
    case LN_OP_MUL: return LN_ROW_MUL_Q8;
    case LN_OP_PRELU: params->scale_b = ln_multiplier(ln_scale(a), ln_scale(b), ln_scale(y)); return LN_ROW_PRELU_Q8;
    case LN_OP_MAXIMUM: return LN_ROW_MAXIMUM_Q8;
    case LN_OP_MINIMUM: return LN_ROW_MINIMUM_Q8;
    default: return LN_ROW_OP_COUNT;
    }
}

/* LN_ROW_OP_COUNT if there is none. */
static ln_row_op choose_kernel(const ln_node *node, ln_row_params *params) {
    const ln_tensor *a = node->in[0], *y = node->out[0];
    *params = (ln_row_params){0};
    if (a->type == LINNET_FLOAT32 && y->type == LINNET_FLOAT32)
        return float_kernel(node, params);
    if (node->in_count == 2 && is_q8(a) && is_q8(node->in[1]) && is_q8(y))
        return binary_q8_kernel(node, params);
    if (ln_is(node, LN_OP_QUANTIZE) && a->type == LINNET_FLOAT32 && is_q8(y)) {
        *params =
            (ln_row_params){.alpha = ln_multiplier(1, 1, ln_scale(y)), .rounding = ln_native_rounding(y, LN_ACT_NONE)};
        return LN_ROW_QUANTIZE;
    }
    if (ln_is(node, LN_OP_COMPLEX_ABS) && a->type == LINNET_COMPLEX64)
        return LN_ROW_MAGNITUDE;
    if (ln_is(node, LN_OP_CAST) && ln_is_bytes(a) && y->type == LINNET_FLOAT32) {
        *params = (ln_row_params){.alpha = 1, .zero_a = ln_flip_offset(a)};
        return LN_ROW_DEQUANTIZE;
    }
    if (ln_is(node, LN_OP_DEQUANTIZE) && is_q8(a) && ln_zero(a) > INT16_MIN / 2 && ln_zero(a) < INT16_MAX / 2) {
        *params = (ln_row_params){.alpha = ln_scale(a), .zero_a = ln_native_zero(a)};
        return LN_ROW_DEQUANTIZE;
    }
    return LN_ROW_OP_COUNT;
}

static const char *declines(const ln_node *node) {
    ln_row_params params;
    return common_source(NULL, node) || choose_kernel(node, &params) != LN_ROW_OP_COUNT
               ? NULL
               : "there is no CPU kernel for this operator on this type";
}

/* The other operand of an ADD that alone reads a float product, if it is there already and has whole rows. Short rows
 * are left to the two-operand kernels, which can join them. */
static const ln_tensor *find_addend(ln_lowering *l, const ln_node *node, const ln_node *add) {
    const ln_tensor *product = node->out[0];
    if (!add || !ln_is(add, LN_OP_ADD) || activation_of(node) != LN_ACT_NONE ||
        !ln_shape_equal(&product->shape, &add->out[0]->shape))
        return NULL;
    const ln_tensor *other = add->in[add->in[0] == product];
    size_t channels = ln_shape_last(&product->shape);
    return channels * sizeof(float) > SHORT_ROW_BYTES && ln_shape_last(&other->shape) == channels &&
                   ln_is_ready(l, other)
               ? other
               : NULL;
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_tensor *varying = common_source(l, node);
    if (varying)
        return lower_to_table(l, node, varying);
    ln_row_params params;
    ln_row_op op = choose_kernel(node, &params);
    const ln_tensor *inputs[MOST_OPERANDS] = {node->in[0], ln_input(node, 1)}, *output = node->out[0];
    const ln_node *reader = op == LN_ROW_MUL ? ln_sole_reader(l, output) : NULL;
    if (reader && ln_is(reader, LN_OP_SOFTMAX) && activation_of(node) == LN_ACT_NONE && ln_scales_softmax(node, reader))
        return ln_lower_scaled_softmax(l, node, reader);
    inputs[2] = find_addend(l, node, reader);
    if (inputs[2]) {
        op = LN_ROW_MULTIPLY_ADD;
        params.range = ln_activation_range(activation_of(reader));
        output = reader->out[0];
        ln_absorb(l, reader);
    }
    ln_value values[MOST_OPERANDS], out;
    size_t count = 0;
    for (; count < MOST_OPERANDS && inputs[count]; count++)
        LN_TRY(ln_read_value(l, inputs[count], &values[count]));
    LN_TRY(ln_write_value(l, output, &out));
    outer_dims outer = outer_dims_of(&output->shape, inputs, count);
    return add_rows_step(l, op, &params, values, count, &outer, &out);
}

/* A square is the start of a norm, and soon overflows. */
static ln_half_use half_use(const ln_kernels *half, const ln_node *node) {
    ln_row_params params;
    ln_row_op op = choose_kernel(node, &params);
    bool squares = op == LN_ROW_MUL && node->in[0] == node->in[1];
    return op != LN_ROW_OP_COUNT && half->rows[op] && !squares ? LN_HALF_FOLLOWS : LN_HALF_NEVER;
}

const ln_rule ln_elementwise_rule = {declines, lower, half_use};
