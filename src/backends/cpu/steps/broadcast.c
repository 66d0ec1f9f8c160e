/* The step that applies an element-wise formula, with broadcasting. Consecutive steps of this kind share a stage, and
 * so a single pass over memory. */
#include "backends/cpu/steps/elementwise.h"

/* The output's dims before the last, joined where all operands allow, with each operand's stride in pixels. */
typedef struct outer_dims {
    size_t count, dims[LINNET_MAX_RANK], strides[LN_MOST_OPERANDS][LINNET_MAX_RANK];
} outer_dims;

typedef struct formula_step {
    ln_step step;
    const ln_formula *formula;
    outer_dims outer;
    size_t joined_rows;  /* How many short rows are taken as one; 0 if none are. */
    size_t joined_bytes; /* The scratch memory for each input's joined rows. The formula's comes after them. */
} formula_step;

/* ---- Short rows would leave most lanes idle, so several are taken as one ---- */

/* How an operand's rows lie in memory. */
typedef enum row_layout {
    ONE_VALUE,    /* For the whole block. Also an operand that is absent. */
    DENSE_ROWS,   /* They follow each other. */
    REPEATED_ROW, /* All are the same row. */
    UNIFORM_ROWS, /* Each is a single value. */
    SPACED_ROWS
} row_layout;

static row_layout layout_of(const ln_block_operand *in, size_t columns) {
    if (!in->source.pitch)
        return in->uniform || columns == 1 ? ONE_VALUE : REPEATED_ROW;
    if (in->uniform && columns > 1)
        return UNIFORM_ROWS;
    return in->source.pitch == columns * in->size ? DENSE_ROWS : SPACED_ROWS;
}

/* `rows` is a power of two. */
static void repeat_row(char *to, const char *row, size_t row_bytes, size_t rows) {
    memcpy(to, row, row_bytes);
    for (size_t filled = row_bytes; filled < rows * row_bytes; filled *= 2)
        memcpy(to + filled, to, filled);
}

typedef uint64_t two_words __attribute__((vector_size(16)));

/* Each row's last store runs over into the next row, which is written after it. */
static inline __attribute__((always_inline)) void spread_elements(char *to, ln_source from, size_t size, size_t rows,
                                                                  size_t columns) {
    const size_t row_bytes = columns * size;
    for (size_t row = 0; row < rows; row++, to += row_bytes) {
        const two_words same = (two_words){0} + ln_repeated_element(ln_source_at(from, row), size);
        memcpy(to, &same, sizeof same);
        for (size_t at = sizeof same; __builtin_expect(at < row_bytes, 0); at += sizeof same)
            memcpy(to + at, &same, sizeof same);
    }
}

static void spread_rows(char *to, ln_source from, size_t size, size_t rows, size_t columns) {
    switch (size) {
    case 1: spread_elements(to, from, 1, rows, columns); break;
    case 2: spread_elements(to, from, 2, rows, columns); break;
    case 4: spread_elements(to, from, 4, rows, columns); break;
    default: spread_elements(to, from, 8, rows, columns);
    }
}

/* Operands that are broadcast are written out in the scratch memory: a repeated row once, and uniform rows for each
 * joined row. */
static void run_joined(const formula_step *s, const ln_block *block, const row_layout *layouts, char *scratch) {
    size_t joined_rows = s->joined_rows;
    while (joined_rows >= 2 * block->rows)
        joined_rows /= 2;
    ln_block joined = *block;
    bool spreads = false;
    joined.out.pitch *= joined_rows;
    for (size_t i = 0; i < LN_MOST_OPERANDS; i++) {
        ln_block_operand *in = &joined.in[i];
        char *buffer = scratch + i * s->joined_bytes;
        if (layouts[i] == REPEATED_ROW)
            repeat_row(buffer, in->source.data, block->columns * in->size, joined_rows);
        if (layouts[i] == REPEATED_ROW || layouts[i] == UNIFORM_ROWS)
            in->source = (ln_source){buffer, 0};
        in->source.pitch *= joined_rows;
        in->uniform = layouts[i] == ONE_VALUE;
        spreads |= layouts[i] == UNIFORM_ROWS;
    }
    for (size_t row = 0; row < block->rows;) {
        const size_t left = block->rows - row, rows = ln_min(joined_rows, left);
        joined.rows = spreads ? 1 : left / rows;
        joined.columns = rows * block->columns;
        joined.out.data = ln_target_from(block->out, row).data;
        for (size_t i = 0; i < LN_MOST_OPERANDS; i++) {
            const ln_source from = ln_source_from(block->in[i].source, row);
            if (layouts[i] == DENSE_ROWS)
                joined.in[i].source.data = from.data;
            else if (layouts[i] == UNIFORM_ROWS)
                spread_rows(scratch + i * s->joined_bytes, from, block->in[i].size, rows, block->columns);
        }
        ln_run_formula(s->formula, s->step.kernels, &joined, scratch + LN_MOST_OPERANDS * s->joined_bytes);
        row += joined.rows * rows;
    }
}

static void plan_joined_rows(formula_step *s, size_t count) {
    enum { REPEATED_BYTES = 4 * LN_ALIGNMENT, SPREAD_ELEMENTS = 512 };
    const ln_step *step = &s->step;
    size_t narrowest = step->out.size, widest = step->out.size;
    bool repeats = false, spreads = false;
    for (size_t i = 0; i < count; i++) {
        const ln_value *in = &step->in[i].value;
        bool varies = s->outer.strides[i][s->outer.count - 1], uniform = !step->in[i].same_channels;
        repeats |= !varies && !uniform;
        spreads |= varies && uniform;
        narrowest = ln_min(narrowest, in->size);
        widest = ln_max(widest, in->size);
    }
    /* A row is repeated only once, which pays for longer rows than spreading does. */
    const size_t row_bytes = step->channels * narrowest;
    if (step->channels == 1 || !(spreads ? row_bytes < ln_vector_bytes(step->kernels) : repeats) ||
        row_bytes > LN_SHORT_ROW_BYTES)
        return;
    size_t rows = 1;
    while (rows * row_bytes % LN_ALIGNMENT || rows * row_bytes < REPEATED_BYTES ||
           (spreads && rows * step->channels < SPREAD_ELEMENTS))
        rows *= 2;
    s->joined_rows = rows;
    s->joined_bytes = rows * step->channels * widest + LN_ALIGNMENT;
}

/* ---- The step ---- */

static void run_block(const formula_step *s, const ln_block *block, char *scratch) {
    enum { FEWEST_JOINED_ROWS = 12 };
    char *formula_scratch = scratch + LN_MOST_OPERANDS * s->joined_bytes;
    row_layout layouts[LN_MOST_OPERANDS];
    row_layout worst =
        block->rows > 1 && block->out.pitch == block->columns * block->out_size ? DENSE_ROWS : SPACED_ROWS;
    for (size_t i = 0; i < LN_MOST_OPERANDS; i++) {
        layouts[i] = layout_of(&block->in[i], block->columns);
        worst = layouts[i] > worst ? layouts[i] : worst;
    }
    /* One column of a wider row would turn a repeated operand into a uniform one, which not all kernels take. */
    if (worst == DENSE_ROWS && (block->columns > 1 || s->step.channels == 1)) {
        ln_block flat = *block;
        flat.columns *= flat.rows;
        flat.rows = 1;
        for (size_t i = 0; i < LN_MOST_OPERANDS; i++)
            flat.in[i].uniform = layouts[i] == ONE_VALUE;
        ln_run_formula(s->formula, s->step.kernels, &flat, formula_scratch);
    } else if (worst > DENSE_ROWS && worst != SPACED_ROWS && s->joined_rows && block->rows >= FEWEST_JOINED_ROWS) {
        run_joined(s, block, layouts, scratch);
    } else {
        ln_run_formula(s->formula, s->step.kernels, block, formula_scratch);
    }
}

/* A block is as many of the tile's pixels as lie along the innermost of the outer dims. */
static void run(const ln_step *step, const ln_tile *tile) {
    const formula_step *s = (const formula_step *)step;
    const outer_dims *outer = &s->outer;
    const size_t inner = outer->count - 1;
    size_t index[LINNET_MAX_RANK];
    index[0] = tile->pixels.first;
    for (size_t d = inner; d > 0; d--) {
        index[d] = index[0] % outer->dims[d];
        index[0] /= outer->dims[d];
    }
    ln_block block = {.out_size = step->out.size, .columns = ln_length(tile->channels)};
    for (size_t pixel = tile->pixels.first; pixel < tile->pixels.end; pixel += block.rows) {
        block.rows = ln_min(tile->pixels.end - pixel, outer->dims[inner] - index[inner]);
        block.out = ln_target_from(tile->out, pixel);
        for (size_t i = 0; i < LN_MOST_OPERANDS; i++) {
            size_t start = 0;
            for (size_t d = 0; d <= inner; d++)
                start += index[d] * outer->strides[i][d];
            block.in[i] = (ln_block_operand){
                {ln_source_from(tile->in[i], start).data, tile->in[i].pitch * outer->strides[i][inner]},
                step->in[i].value.size,
                !step->in[i].same_channels};
        }
        run_block(s, &block, tile->scratch);
        index[inner] += block.rows;
        for (size_t d = inner; d > 0 && index[d] == outer->dims[d]; d--) {
            index[d] = 0;
            index[d - 1]++;
        }
    }
}

static linnet_status add_step(ln_lowering *l, const ln_formula *formula, const ln_value *inputs, size_t count,
                              const outer_dims *outer, const ln_value *out) {
    formula_step *s;
    LN_ADD_STEP(s, l, ln_formula_name(formula), run, out);
    s->formula = ln_keep_formula(l, formula);
    if (!s->formula)
        return LINNET_OUT_OF_MEMORY;
    s->outer = *outer;
    for (size_t i = 0; i < count; i++)
        s->step.in[i] = (ln_operand){inputs[i], inputs[i].pixels < out->pixels ? LN_ALL_PIXELS : LN_SAME_PIXELS,
                                     inputs[i].channels == out->channels};
    plan_joined_rows(s, count);
    s->step.scratch_bytes =
        LN_MOST_OPERANDS * s->joined_bytes + ln_formula_scratch_bytes(formula, out->pixels * out->channels);
    s->step.channel_granule = ln_vector_bytes(l->kernels) / out->size;
    s->step.cycles =
        (double)ln_value_bytes(out) / (2.0 * (double)ln_vector_bytes(l->kernels)) * ln_formula_operations(formula);
    return LINNET_OK;
}

linnet_status ln_add_unary(ln_lowering *l, ln_row_op op, const ln_row_params *params, const ln_value *in,
                           const ln_value *out) {
    ln_formula formula;
    ln_start_with_call(&formula, op, params, 1);
    return add_step(l, &formula, in, 1, &(outer_dims){1, {out->pixels}, {{1}, {0}}}, out);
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
    ln_formula formula;
    ln_start_with_call(&formula, op, params, count);
    return add_step(l, &formula, in, count, &outer, out);
}

static outer_dims outer_dims_of(const ln_shape *shape, const ln_shape *inputs, size_t count) {
    size_t strides[LN_MOST_OPERANDS][LINNET_MAX_RANK] = {{0}};
    for (size_t i = 0; i < count; i++) {
        const ln_shape *own = &inputs[i];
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

linnet_status ln_add_on_values(ln_lowering *l, const ln_formula *formula, const ln_value *in, const ln_shape *shapes,
                               size_t count, const ln_value *out, const ln_shape *shape) {
    outer_dims outer = outer_dims_of(shape, shapes, count);
    return add_step(l, formula, in, count, &outer, out);
}

linnet_status ln_add_on_tensors(ln_lowering *l, ln_formula *formula, ln_tensor *const *inputs, size_t count,
                                const ln_tensor *output) {
    ln_value values[LN_MOST_OPERANDS], out;
    ln_shape shapes[LN_MOST_OPERANDS];
    bool flipped;
    for (size_t i = 0; i < count; i++) {
        LN_TRY(ln_read_either_sign(l, inputs[i], &values[i], &flipped));
        if (flipped)
            ln_flip_input(formula, i);
        shapes[i] = inputs[i]->shape;
    }
    LN_TRY(ln_write_either_sign(l, output, &out, &flipped));
    if (flipped)
        ln_flip_result(formula);
    return ln_add_on_values(l, formula, values, shapes, count, &out, &output->shape);
}
