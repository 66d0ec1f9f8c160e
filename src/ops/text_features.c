/* The features of early text models: SKIP_GRAM and LSH_PROJECTION. */
#include "ops/fingerprint.h"
#include "ops/op.h"

typedef struct gram_attrs {
    int32_t size, max_skip;
    bool include_shorter;
} gram_attrs;

enum { MAX_GRAM_SIZE = 64 };

/* A walk over the grams of a sentence, which measures them and, given an output, writes them. */
typedef struct grams {
    const gram_attrs *attrs;
    ln_watch *watch;
    ln_string sentence, words[MAX_GRAM_SIZE];
    ln_tensor *output;
    size_t count, characters;
} grams;

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/* Has no length at the end of the sentence. */
static ln_string word_after(const grams *g, ln_string previous) {
    const char *start = previous.text + previous.length, *end = g->sentence.text + g->sentence.length;
    while (start < end && is_space(*start))
        start++;
    const char *stop = start;
    while (stop < end && !is_space(*stop))
        stop++;
    ln_spend(g->watch, (uint64_t)(stop - previous.text) - previous.length); /* The callers look at the outcome. */
    return (ln_string){start, (size_t)(stop - start)};
}

static bool has_words_after(const grams *g, ln_string word, int32_t count) {
    for (; count > 0; count--)
        if (!(word = word_after(g, word)).length)
            return false;
    return true;
}

static void emit(grams *g, int32_t size) {
    size_t first = g->output ? ln_string_bytes(ln_count(g->output), g->characters) : 0, length = 0;
    char *text = g->output ? (char *)g->output->data + first : NULL;
    for (int32_t i = 0; i < size; i++) {
        if (text && i)
            text[length] = ' ';
        length += i > 0;
        if (text)
            memcpy(text + length, g->words[i].text, g->words[i].length);
        length += g->words[i].length;
    }
    if (text) /* The characters are in place; only the offset of their end is missing. */
        ((int32_t *)g->output->data)[g->count + 2] = (int32_t)(first + length);
    g->count++;
    g->characters = ln_size_add(g->characters, length);
}

/* Extends the first `size` words in every way. A gram comes after those that extend it, as in LiteRT. */
static void extend(grams *g, int32_t size) { // NOLINT(misc-no-recursion): at most MAX_GRAM_SIZE deep.
    const gram_attrs *attrs = g->attrs;
    ln_string word = size ? g->words[size - 1] : (ln_string){g->sentence.text, 0};
    int32_t needed = attrs->include_shorter ? 1 : attrs->size - size;
    for (int64_t skipped = 0; size < attrs->size && (!size || skipped <= attrs->max_skip); skipped++) {
        if (!has_words_after(g, word, needed) || ln_string_bytes(g->count, g->characters) == SIZE_MAX ||
            !ln_spend(g->watch, (uint64_t)needed + word.length))
            break;
        g->words[size] = word = word_after(g, word);
        extend(g, size + 1);
    }
    if (size && (size == attrs->size || attrs->include_shorter))
        emit(g, size);
}

static void walk_grams(const ln_node *node, grams *g) {
    g->attrs = node->attrs;
    g->watch = node->watch;
    g->sentence = ln_get_string(node->in[0], 0);
    if (has_words_after(g, (ln_string){g->sentence.text, 0}, g->attrs->size))
        extend(g, 0);
}

static linnet_status gram_check(const ln_node *node, linnet_error *err) {
    int32_t size = ((const gram_attrs *)node->attrs)->size;
    if (size < 1 || size > MAX_GRAM_SIZE)
        return ln_fail(err, LINNET_UNSUPPORTED, "ngram_size is %d but must be 1 to %d", size, MAX_GRAM_SIZE);
    return ln_expect_type(node->out[0], LN_TYPE(STRING), "the output", err);
}

static linnet_status gram_infer(ln_node *node, linnet_error *err) {
    if (!ln_count(node->in[0]))
        return ln_fail(err, LINNET_BAD_INPUT, "the input holds no sentence");
    grams g = {0};
    walk_grams(node, &g);
    node->out[0]->bytes = ln_string_bytes(g.count, g.characters);
    if (node->out[0]->bytes == SIZE_MAX)
        return ln_fail(err, LINNET_BAD_INPUT, "the sentence's grams would take more than 2 GB");
    node->out[0]->shape = (ln_shape){1, {(int32_t)g.count}};
    return LINNET_OK;
}

static linnet_status gram_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    walk_grams(node, &(grams){.output = node->out[0]});
    return LINNET_OK;
}

static const ln_attr gram_attr_table[] = {
    LN_ATTR("ngram_size", INT, gram_attrs, size, 0),
    LN_ATTR("max_skip_size", INT, gram_attrs, max_skip, 0),
    LN_ATTR("include_all_ngrams", BOOL, gram_attrs, include_shorter, 0),
    {0},
};

const ln_op ln_op_skip_gram = {
    .code = LN_OP_SKIP_GRAM,
    LN_ARITY(1, 1, 1),
    .value_inputs = LN_INPUT(0),
    .types = LN_TYPE(STRING),
    LN_ATTRS(LN_SkipGramOptions, gram_attrs, gram_attr_table),
    .check = gram_check,
    .infer = gram_infer,
    .reference = gram_reference,
};

/* Each seed gives one bit: the sign of the weighted sum of the hashes of that seed followed by each item. The dense
 * form lists the bits. The sparse one reads each row of them as a number, and moves it to a range of its own. */
enum { SEEDS, ITEMS, ITEM_WEIGHTS };
enum { PROJECTION_SPARSE = 1, PROJECTION_DENSE = 2 };

typedef struct projection_attrs {
    int32_t type;
} projection_attrs;

static bool is_dense(const ln_node *node) { return ((const projection_attrs *)node->attrs)->type == PROJECTION_DENSE; }

static linnet_status projection_check(const ln_node *node, linnet_error *err) {
    int32_t type = ((const projection_attrs *)node->attrs)->type;
    if (type != PROJECTION_SPARSE && type != PROJECTION_DENSE)
        return ln_fail(err, LINNET_BAD_MODEL, "projection type %d is neither SPARSE nor DENSE", type);
    LN_TRY(ln_expect_type(node->in[SEEDS], LN_TYPE(FLOAT32), "the seed tensor", err));
    if (ln_input(node, ITEM_WEIGHTS))
        LN_TRY(ln_expect_type(node->in[ITEM_WEIGHTS], LN_TYPE(FLOAT32), "the weight tensor", err));
    return ln_expect_type(node->out[0], LN_TYPE(INT32), "the output", err);
}

static linnet_status projection_infer(ln_node *node, linnet_error *err) {
    const ln_shape *seeds = &node->in[SEEDS]->shape;
    const ln_tensor *items = node->in[ITEMS];
    LN_TRY(ln_expect_rank(node->in[SEEDS], 2, 2, "the seed tensor", err));
    LN_TRY(ln_expect_rank(items, 1, LINNET_MAX_RANK, "the input", err));
    if (seeds->dims[1] > 32)
        return ln_fail(err, LINNET_BAD_MODEL, "a hash has %d bits but may have 32", seeds->dims[1]);
    if (ln_input(node, ITEM_WEIGHTS))
        LN_TRY(ln_expect_count(node->in[ITEM_WEIGHTS], (size_t)items->shape.dims[0], "the weight tensor", err));
    node->out[0]->shape = (ln_shape){1, {seeds->dims[0] * (is_dense(node) ? seeds->dims[1] : 1)}};
    size_t item_bytes = ln_size_mul(ln_shape_product(&items->shape, 1, items->shape.rank), ln_type_size(items->type));
    node->scratch_bytes = ln_size_add(sizeof(float), item_bytes);
    return LINNET_OK;
}

static uint32_t project(const ln_node *node, size_t seed) {
    const ln_tensor *items = node->in[ITEMS], *weights = ln_input(node, ITEM_WEIGHTS);
    size_t count = (size_t)items->shape.dims[0], item_bytes = count ? items->bytes / count : 0;
    uint8_t *key = memcpy(node->scratch, (const float *)node->in[SEEDS]->data + seed, sizeof(float));
    double sum = 0;
    for (size_t i = 0; i < count && ln_spend(node->watch, item_bytes); i++) {
        if (item_bytes)
            memcpy(key + sizeof(float), (const char *)items->data + i * item_bytes, item_bytes);
        sum +=
            (double)(int64_t)ln_fingerprint(key, sizeof(float) + item_bytes) * (weights ? ln_get_real(weights, i) : 1);
    }
    return sum > 0;
}

static linnet_status projection_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    size_t bits = is_dense(node) ? 1 : ln_shape_last(&node->in[SEEDS]->shape);
    for (size_t i = 0; i < ln_count(node->out[0]); i++) {
        uint32_t value = is_dense(node) ? 0 : (uint32_t)i;
        for (size_t bit = 0; bit < bits && ln_spend(node->watch, 1); bit++)
            value = value << 1 | project(node, i * bits + bit);
        ln_set_int(node->out[0], i, value);
    }
    return LINNET_OK;
}

static const ln_attr projection_attr_table[] = {LN_ATTR("type", ENUM, projection_attrs, type, 0), {0}};

const ln_op ln_op_lsh_projection = {
    .code = LN_OP_LSH_PROJECTION,
    LN_ARITY(2, 3, 1),
    .types = LN_PLAIN_TYPES,
    .main_input = ITEMS,
    LN_ATTRS(LN_LSHProjectionOptions, projection_attrs, projection_attr_table),
    .check = projection_check,
    .infer = projection_infer,
    .reference = projection_reference,
};
