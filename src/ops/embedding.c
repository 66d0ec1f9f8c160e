/* Lookups of rows in a table: EMBEDDING_LOOKUP, EMBEDDING_LOOKUP_SPARSE and HASHTABLE_LOOKUP. */
#include <math.h>

#include "ops/lookup.h"
#include "ops/product.h"

static size_t row_length(const ln_tensor *table) { return ln_shape_product(&table->shape, 1, table->shape.rank); }

linnet_status ln_row_of(const ln_tensor *ids, size_t i, const ln_tensor *table, size_t *row, linnet_error *err) {
    int64_t id = ln_get_int(ids, i);
    if (id < 0 || id >= table->shape.dims[0])
        return ln_fail(err, LINNET_BAD_INPUT, "id %lld is outside the table of %d rows", (long long)id,
                       table->shape.dims[0]);
    *row = (size_t)id;
    return LINNET_OK;
}

static void copy_row(ln_tensor *to, size_t to_row, const ln_tensor *from, size_t from_row) {
    size_t length = row_length(from);
    ln_copy_run(to, to_row * length, from, from_row * length, 1, length);
}

/* Output 0 has a row of the table for each id. */
static linnet_status shape_rows(ln_node *node, const ln_tensor *table, int least_rank, linnet_error *err) {
    LN_TRY(ln_expect_rank(node->in[0], 1, 1, "the id tensor", err));
    LN_TRY(ln_expect_rank(table, least_rank, LINNET_MAX_RANK, "the table", err));
    node->out[0]->shape = table->shape;
    node->out[0]->shape.dims[0] = node->in[0]->shape.dims[0];
    return LINNET_OK;
}

static linnet_status lookup_check(const ln_node *node, linnet_error *err) {
    const ln_tensor *table = node->in[1], *output = node->out[0];
    LN_TRY(ln_expect_type(node->in[0], LN_INDEX_TYPES, "the id tensor", err));
    if (output->type == table->type && table->quant.count <= 1)
        return LINNET_OK;
    LN_TRY(ln_expect_type(output, LN_TYPE(FLOAT32) | LN_TYPE(FLOAT16), "the output", err));
    LN_TRY(ln_expect_type(table, LN_FLOAT_TYPES | LN_BYTE_TYPES | LN_PACKED_TYPES, "the table", err));
    if (!ln_type_in(table->type, LN_FLOAT_TYPES) && !table->quant.count)
        return ln_fail(err, LINNET_BAD_MODEL, "the table is %s but has no scale", linnet_type_name(table->type));
    return LINNET_OK;
}

static linnet_status lookup_infer(ln_node *node, linnet_error *err) {
    const ln_tensor *table = node->in[1];
    const linnet_quantization *q = &table->quant;
    LN_TRY(shape_rows(node, table, 2, err));
    bool fits = q->block_size ? ln_size_mul(q->count, (size_t)q->block_size) == ln_count(table)
                              : q->count <= 1 || (q->axis == 0 && q->count == (size_t)table->shape.dims[0]);
    if (!fits && !table->stands_for_floats)
        return ln_fail(err, LINNET_BAD_MODEL, "the table %s has %zu scales, which fit neither its rows nor its blocks",
                       ln_shape_text(&table->shape).text, q->count);
    return LINNET_OK;
}

/* Old converters stored the int8 values of hybrid weights in uint8 tensors, with zero points of 0. */
static bool is_mistyped_int8(const ln_tensor *table) {
    return table->type == LINNET_UINT8 && !table->quant.block_size && !table->stands_for_floats &&
           !ln_has_zero_points(table);
}

ln_tensor ln_table_of(const ln_node *node) {
    ln_tensor table = *ln_main_tensor(node);
    if (ln_is(node, LN_OP_EMBEDDING_LOOKUP) && node->out[0]->type != table.type && is_mistyped_int8(&table))
        table.type = LINNET_INT8;
    return table;
}

static linnet_status lookup_write(const ln_node *node, ln_output_writer *writer, linnet_error *err) {
    const ln_tensor table = ln_table_of(node);
    size_t length = row_length(&table), row;
    for (size_t i = 0; i < ln_count(node->in[0]); i++) {
        LN_TRY(ln_row_of(node->in[0], i, &table, &row, err));
        LN_TRY(ln_look_up(writer, &table, row * length, length, err));
    }
    return LINNET_OK;
}

static linnet_status lookup_reference(const ln_node *node, linnet_error *err) {
    return ln_write_outputs(node, lookup_write, err);
}

const ln_op ln_op_embedding_lookup = {
    .code = LN_OP_EMBEDDING_LOOKUP,
    LN_ARITY(2, 2, 1),
    .traits = LN_LOOKS_UP,
    .types = LN_PLAIN_TYPES | LN_PACKED_TYPES,
    .main_input = 1,
    .check = lookup_check,
    .infer = lookup_infer,
    .reference = lookup_reference,
};

/* Each id has a weight and a position in a sparse tensor. The rows of ids whose positions differ only in the last
 * coordinate are combined. */
enum { IDS, POSITIONS, DENSE_SHAPE, WEIGHTS, TABLE };
enum { COMBINE_SUM, COMBINE_MEAN, COMBINE_SQRTN };

typedef struct sparse_attrs {
    int32_t combiner;
} sparse_attrs;

static linnet_status sparse_check(const ln_node *node, linnet_error *err) {
    int32_t combiner = ((const sparse_attrs *)node->attrs)->combiner;
    if (combiner < COMBINE_SUM || combiner > COMBINE_SQRTN)
        return ln_fail(err, LINNET_BAD_MODEL, "combiner %d does not exist", combiner);
    for (size_t i = IDS; i <= DENSE_SHAPE; i++)
        LN_TRY(ln_expect_type(node->in[i], LN_TYPE(INT32), "an index input", err));
    LN_TRY(ln_expect_type(node->in[WEIGHTS], LN_TYPE(FLOAT32), "the weight tensor", err));
    return ln_expect_type(node->out[0], LN_TYPE(FLOAT32), "the output", err);
}

static linnet_status sparse_infer(ln_node *node, linnet_error *err) {
    const ln_shape *table = &node->in[TABLE]->shape;
    size_t ids = ln_count(node->in[IDS]), coordinates = ln_count(node->in[DENSE_SHAPE]);
    LN_TRY(ln_expect_rank(node->in[TABLE], 2, LINNET_MAX_RANK, "the table", err));
    LN_TRY(ln_expect_count(node->in[WEIGHTS], ids, "the weight tensor", err));
    LN_TRY(ln_expect_count(node->in[POSITIONS], ln_size_mul(ids, coordinates), "the position tensor", err));
    if (!coordinates)
        return ln_fail(err, LINNET_BAD_MODEL, "the dense shape is empty");
    ln_shape out = {0};
    for (size_t i = 0; i + 1 < coordinates; i++)
        LN_TRY(ln_push_dim(&out, ln_get_int(node->in[DENSE_SHAPE], i), err));
    node->scratch_bytes = ln_size_mul(ln_shape_count(&out), sizeof(double));
    for (int i = 1; i < table->rank; i++)
        LN_TRY(ln_push_dim(&out, table->dims[i], err));
    node->out[0]->shape = out;
    return LINNET_OK;
}

static linnet_status bucket_of(const ln_node *node, size_t id, size_t *bucket, linnet_error *err) {
    size_t coordinates = ln_count(node->in[DENSE_SHAPE]);
    *bucket = 0;
    for (size_t i = 0; i + 1 < coordinates; i++) {
        int32_t at = (int32_t)ln_get_int(node->in[POSITIONS], id * coordinates + i), size = node->out[0]->shape.dims[i];
        if (at < 0 || at >= size)
            return ln_fail(err, LINNET_BAD_INPUT, "position %d is outside dim %zu, of size %d", at, i, size);
        *bucket = *bucket * (size_t)size + (size_t)at;
    }
    return LINNET_OK;
}

static linnet_status sparse_reference(const ln_node *node, linnet_error *err) {
    int32_t combiner = ((const sparse_attrs *)node->attrs)->combiner;
    const float *table = node->in[TABLE]->data, *weights = node->in[WEIGHTS]->data;
    float *output = node->out[0]->data;
    double *totals = node->scratch;
    size_t length = row_length(node->in[TABLE]), ids = ln_count(node->in[IDS]), row, bucket;
    ln_clear_tensor(node->out[0]);
    memset(totals, 0, ln_count(node->out[0]) / length * sizeof *totals);
    for (size_t i = 0; i < ids; i++) {
        LN_TRY(bucket_of(node, i, &bucket, err));
        totals[bucket] += combiner == COMBINE_SQRTN ? (double)weights[i] * weights[i] : weights[i];
    }
    for (size_t i = 0; i < ids; i++) {
        LN_TRY(bucket_of(node, i, &bucket, err));
        LN_TRY(ln_row_of(node->in[IDS], i, node->in[TABLE], &row, err));
        if (!ln_spend(node->watch, length))
            return LINNET_OK;
        double divisor = combiner == COMBINE_SUM ? 1 : combiner == COMBINE_MEAN ? totals[bucket] : sqrt(totals[bucket]);
        for (size_t j = 0; j < length; j++)
            output[bucket * length + j] += table[row * length + j] * (float)(weights[i] / divisor);
    }
    return LINNET_OK;
}

static const ln_attr sparse_attr_table[] = {LN_ATTR("combiner", ENUM, sparse_attrs, combiner, 0), {0}};

const ln_op ln_op_embedding_lookup_sparse = {
    .code = LN_OP_EMBEDDING_LOOKUP_SPARSE,
    LN_ARITY(5, 5, 1),
    .value_inputs = LN_INPUT(DENSE_SHAPE),
    .types = LN_TYPE(FLOAT32),
    .main_input = TABLE,
    LN_ATTRS(LN_EmbeddingLookupSparseOptions, sparse_attrs, sparse_attr_table),
    .check = sparse_check,
    .infer = sparse_infer,
    .reference = sparse_reference,
};

/* HASHTABLE_LOOKUP takes the wanted keys, the table's sorted keys and its rows. It gives rows, and which were found. */
enum { WANTED, KEYS, ROWS };

static bool find_key(const ln_node *node, size_t wanted, size_t *row) {
    const int32_t *keys = node->in[KEYS]->data;
    int64_t key = ln_get_int(node->in[WANTED], wanted);
    for (size_t low = 0, high = ln_count(node->in[KEYS]); low < high;) {
        *row = low + (high - low) / 2;
        if (keys[*row] == key)
            return true;
        if (keys[*row] < key)
            low = *row + 1;
        else
            high = *row;
    }
    return false;
}

static ln_string found_string(const ln_node *node, size_t wanted) {
    size_t row;
    return find_key(node, wanted, &row) ? ln_get_string(node->in[ROWS], row) : (ln_string){0};
}

static linnet_status keyed_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_type(node->in[WANTED], LN_TYPE(INT32), "the id tensor", err));
    LN_TRY(ln_expect_type(node->in[KEYS], LN_TYPE(INT32), "the key tensor", err));
    LN_TRY(ln_expect_same_type(node->out[0], node->in[ROWS], "the output", err));
    return ln_expect_type(node->out[1], LN_TYPE(UINT8), "the hit tensor", err);
}

static linnet_status keyed_infer(ln_node *node, linnet_error *err) {
    LN_TRY(shape_rows(node, node->in[ROWS], 1, err));
    LN_TRY(ln_expect_count(node->in[KEYS], (size_t)node->in[ROWS]->shape.dims[0], "the key tensor", err));
    node->out[1]->shape = node->in[WANTED]->shape;
    if (node->in[ROWS]->type != LINNET_STRING)
        return LINNET_OK;
    LN_TRY(ln_expect_rank(node->in[ROWS], 1, 1, "a table of strings", err));
    size_t count = ln_count(node->in[WANTED]), characters = 0;
    for (size_t i = 0; i < count; i++)
        characters = ln_size_add(characters, found_string(node, i).length);
    node->out[0]->bytes = ln_string_bytes(count, characters);
    return LINNET_OK;
}

static linnet_status keyed_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    ln_tensor *output = node->out[0];
    if (output->type != LINNET_STRING && output->bytes)
        memset(output->data, 0, output->bytes);
    for (size_t i = 0, row; i < ln_count(node->in[WANTED]); i++) {
        bool found = find_key(node, i, &row);
        ln_set_int(node->out[1], i, found);
        if (output->type == LINNET_STRING)
            ln_set_string(output, i, found_string(node, i));
        else if (found)
            copy_row(output, i, node->in[ROWS], row);
    }
    return LINNET_OK;
}

const ln_op ln_op_hashtable_lookup = {
    .code = LN_OP_HASHTABLE_LOOKUP,
    LN_ARITY(3, 3, 2),
    .types = LN_PLAIN_TYPES | LN_TYPE(STRING),
    .main_input = ROWS,
    .check = keyed_check,
    .infer = keyed_infer,
    .reference = keyed_reference,
};
