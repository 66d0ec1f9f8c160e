/* A function of 16 bits is a table too: that of one int16, or of two bytes. Reference code fills it. */
#include "backends/cpu/steps/elementwise.h"
#include "ops/table.h"

enum { ENTRY_COUNT = 1 << 16, CHUNK = 256 };

/* ---- The function, as the list of the file's nodes that it is made of ---- */

/* Where an operand comes from, if not from an earlier node. */
enum { FROM_THE_INDEX = -1, A_CONSTANT = -2 };

/* All that a node's results depend on. It is part of the table's key, so it has no padding. */
typedef struct node_facts {
    int32_t code, attrs;
    struct {
        int32_t type, zero;
        float scale;
        int32_t origin, constant;
    } in[LN_TABLE_INPUTS], out;
} node_facts;

typedef struct node_list {
    const ln_node *nodes[LN_MOST_WIDE_TABLE_PARTS];
    node_facts facts[LN_MOST_WIDE_TABLE_PARTS];
    size_t count;
} node_list;

static int32_t origin_of(const node_list *f, const ln_tensor *operand) {
    for (size_t n = 0; n < f->count; n++)
        if (f->nodes[n]->out[0] == operand)
            return (int32_t)n;
    return ln_is_single_constant(operand) ? A_CONSTANT : FROM_THE_INDEX;
}

static void add_node(node_list *f, const ln_node *node) {
    for (size_t p = 0; p < node->part_count; p++)
        add_node(f, &node->parts[p]);
    if (node->part_count)
        return;
    node_facts *facts = &f->facts[f->count];
    facts->code = node->op->code;
    assert(node->op->attrs_size <= sizeof facts->attrs);
    ln_copy(&facts->attrs, node->attrs, node->op->attrs_size);
    for (size_t i = 0; i <= node->in_count; i++) {
        const ln_tensor *tensor = i < node->in_count ? node->in[i] : node->out[0];
        __typeof__(facts->out) *noted = i < node->in_count ? &facts->in[i] : &facts->out;
        noted->type = (int32_t)tensor->type;
        noted->zero = ln_zero(tensor);
        noted->scale = ln_scale(tensor);
        noted->origin = origin_of(f, tensor);
        if (noted->origin == A_CONSTANT)
            ln_copy(&noted->constant, tensor->data, ln_min(tensor->bytes, sizeof noted->constant));
    }
    f->nodes[f->count++] = node;
}

/* For a chunk of elements. `operands` stand for the first and the second input of any node that reads the index. */
static void evaluate(const node_list *f, const void *const operands[LN_TABLE_INPUTS], void *out) {
    int16_t results[LN_MOST_WIDE_TABLE_PARTS][CHUNK];
    for (size_t n = 0; n < f->count; n++) {
        const void *inputs[LN_TABLE_INPUTS];
        for (size_t i = 0; i < LN_TABLE_INPUTS; i++)
            inputs[i] = f->facts[n].in[i].origin >= 0 ? results[f->facts[n].in[i].origin] : operands[i];
        ln_map_elements(f->nodes[n], inputs, n + 1 < f->count ? results[n] : out, CHUNK);
    }
}

/* ---- Filling ---- */

typedef struct filling {
    node_list function;
    linnet_pool *pool;
    char *table;
} filling;

static bool takes_pairs(const ln_node *node) { return ln_type_size(node->out[0]->type) == 1; }

static void fill_shorts(void *context, size_t chunk, size_t thread) {
    (void)thread;
    const filling *job = context;
    uint16_t values[CHUNK];
    for (size_t i = 0; i < CHUNK; i++)
        values[i] = (uint16_t)(chunk * CHUNK + i);
    evaluate(&job->function, (const void *[]){values, values}, job->table + chunk * sizeof values);
}

static uint8_t flip_of(const ln_tensor *tensor) { return ln_is_flipped(tensor) ? 0x80 : 0; }

/* A chunk has one value of the second operand. The table is for bytes as the kernels hold them. */
static void fill_pairs(void *context, size_t chunk, size_t thread) {
    (void)thread;
    const filling *job = context;
    const ln_node *node = job->function.nodes[0];
    uint8_t a[CHUNK], b[CHUNK], *results = (uint8_t *)job->table + chunk * CHUNK;
    for (size_t i = 0; i < CHUNK; i++) {
        a[i] = (uint8_t)(i ^ flip_of(node->in[0]));
        b[i] = (uint8_t)(chunk ^ flip_of(node->in[1]));
    }
    evaluate(&job->function, (const void *[]){a, b}, results);
    for (size_t i = 0; i < CHUNK; i++)
        results[i] ^= flip_of(node->out[0]);
}

static linnet_status fill(const void *context, void *memory, linnet_error *err) {
    (void)err;
    filling job = *(const filling *)context;
    job.table = memory;
    linnet_pool *workers = ln_pool_acquire(job.pool);
    ln_parallel(workers, ENTRY_COUNT / CHUNK, takes_pairs(job.function.nodes[0]) ? fill_pairs : fill_shorts, &job);
    ln_pool_release(workers);
    return LINNET_OK;
}

linnet_status ln_lower_to_wide_table(ln_lowering *l, const ln_node *node) {
    const ln_tensor *output = node->out[0];
    if (!ln_spend(node->watch, ENTRY_COUNT))
        return ln_check_watch(node->watch, l->err);
    filling job = {.pool = l->cpu->host->pool};
    add_node(&job.function, node);
    const void *table =
        ln_stored(l, &(ln_request){.format = "wide table",
                                   .layout = {{job.function.facts, job.function.count * sizeof(node_facts)}},
                                   .bytes = ENTRY_COUNT * ln_type_size(output->type),
                                   .fill = fill,
                                   .context = &job});
    if (!table)
        return l->err->status;
    ln_tensor *source = ln_table_source(node);
    bool bytes = takes_pairs(node);
    size_t count = bytes ? 2 : 1;
    ln_formula look_up;
    ln_start_with_call(&look_up, bytes ? LN_ROW_TABLE_OF_PAIRS : LN_ROW_TABLE_Q16, &(ln_row_params){.table = table},
                       count);
    return ln_add_on_tensors(l, &look_up, bytes ? node->in : &source, count, output);
}

/* ---- Without a table ---- */

typedef struct function_step {
    ln_step step;
    const ln_node *node;
} function_step;

static void run_function(const ln_step *step, const ln_tile *tile) {
    for (size_t row = tile->pixels.first; row < tile->pixels.end; row++) {
        const void *in = ln_source_at(tile->in[0], row);
        ln_map_elements(((const function_step *)step)->node, (const void *[]){in, in},
                        ln_target_from(tile->out, row).data, step->channels);
    }
}

linnet_status ln_lower_to_function(ln_lowering *l, const ln_node *node) {
    enum { ELEMENT_CYCLES = 60 };
    ln_value in, out;
    LN_TRY(ln_read_dense(l, ln_table_source(node), &in));
    LN_TRY(ln_write_dense(l, node->out[0], &out));
    size_t count = ln_count(node->out[0]);
    out = ln_with_channels(out, count);
    function_step *function;
    LN_ADD_STEP(function, l, "function q16", run_function, &out);
    function->node = node;
    function->step.in[0] = (ln_operand){ln_with_channels(in, count), LN_SAME_PIXELS, false};
    function->step.cycles = ELEMENT_CYCLES * (double)count;
    return LINNET_OK;
}
