#include "inputs/language_model.h"

#include "base/macros.h"
#include "base/scope.h"
#include "common/values.h"
#include "inputs/generated.h"

#include <math.h>
#include <string.h>

enum { USUAL_PROMPT = 128 };

typedef enum role { OTHER, CACHE, TOKENS, POSITIONS, MASK, PARAMETERS } role;

bool is_cache_name(const char *name) { return strstr(name, "cache"); }

static role role_of(const job *self, size_t input) {
    static const struct {
        const char *name;
        role role;
    } known[] = {{"tokens", TOKENS},
                 {"token_ids", TOKENS},
                 {"input_pos", POSITIONS},
                 {"positions", POSITIONS},
                 {"param_tensor", PARAMETERS}};
    const char *name = port_name(self, INPUT, input);
    const linnet_tensor *tensor = port_tensor(self, INPUT, input);
    if (!has_real_values(linnet_tensor_type(tensor)) || !linnet_tensor_rank(tensor))
        return OTHER;
    for (size_t i = 0; i < COUNT(known); i++)
        if (strcmp(name, known[i].name) == 0)
            return known[i].role;
    if (strstr(name, "mask"))
        return MASK;
    return is_cache_name(name) ? CACHE : OTHER;
}

/* NULL if there is none. */
static const linnet_tensor *first_input(const job *self, role wanted) {
    for (size_t i = 0; i < port_count(self, INPUT); i++)
        if (role_of(self, i) == wanted)
            return port_tensor(self, INPUT, i);
    return NULL;
}

bool is_language_model(const job *self) { return first_input(self, POSITIONS) && first_input(self, CACHE); }

void bind_caches(const job *self) {
    for (size_t output = 0; output < port_count(self, OUTPUT); output++) {
        size_t input = find_port(self, INPUT, port_name(self, OUTPUT, output));
        if (input == SIZE_MAX || role_of(self, input) != CACHE)
            continue;
        const linnet_tensor *from = port_tensor(self, INPUT, input), *to = port_tensor(self, OUTPUT, output);
        size_t size = linnet_tensor_byte_size(from);
        linnet_error error;
        if (linnet_tensor_type(to) == linnet_tensor_type(from) && linnet_tensor_byte_size(to) == size)
            check(linnet_runner_bind_output(self->runner, output, linnet_runner_input_data(self->runner, input), size,
                                            &error),
                  &error);
    }
}

static size_t last_dim(const linnet_tensor *tensor) {
    return (size_t)linnet_tensor_dims(tensor)[linnet_tensor_rank(tensor) - 1];
}

/* Exporters put a cache's positions on different axes, so without a mask its longest axis is taken. */
static size_t cache_length(const job *self) {
    size_t by_masks = 0, by_caches = 0;
    for (size_t i = 0; i < port_count(self, INPUT); i++) {
        const linnet_tensor *tensor = port_tensor(self, INPUT, i);
        role kind = role_of(self, i);
        if (kind == MASK && last_dim(tensor) > by_masks)
            by_masks = last_dim(tensor);
        for (size_t axis = 0; kind == CACHE && axis < linnet_tensor_rank(tensor); axis++)
            if ((size_t)linnet_tensor_dims(tensor)[axis] > by_caches)
                by_caches = (size_t)linnet_tensor_dims(tensor)[axis];
    }
    return by_masks ? by_masks : by_caches;
}

token_span choose_token_span(const job *self, const arguments *args) {
    token_span span = {.count = last_dim(first_input(self, POSITIONS)), .cache_length = cache_length(self)};
    size_t room = span.cache_length > span.count ? span.cache_length - span.count : 0;
    size_t prompt = room / 4 < USUAL_PROMPT ? room / 4 : USUAL_PROMPT;
    span.position = (size_t)flag_integer(args, "position", 0, (long)room, span.count == 1 ? (long)prompt : 0);
    return span;
}

/* 1 if the subgraph looks nothing up itself, since 0 is a token of every vocabulary. */
static double vocabulary_size(const job *self) {
    const linnet_node *node;
    double fewest = INFINITY;
    for (size_t n = 0; (node = linnet_model_node(self->model, self->entry->subgraph, n)); n++) {
        if (strcmp(node->op, "EMBEDDING_LOOKUP") != 0)
            continue;
        const linnet_tensor *table = tensor_in(self, self->entry->subgraph, node->inputs[1]);
        if (linnet_tensor_rank(table))
            fewest = fmin(fewest, linnet_tensor_dims(table)[0]);
    }
    return isfinite(fewest) ? fewest : 1;
}

/* Each token sees those up to itself. A mask of floats is added to the scores. */
static double mask_value(const linnet_tensor *mask, token_span span, size_t index) {
    size_t length = last_dim(mask), row = index / length % span.count;
    bool visible = index % length <= span.position + row;
    if (is_float_type(linnet_tensor_type(mask)) || is_quantized(mask))
        return visible ? 0 : -INFINITY;
    return visible;
}

static double value_for(role kind, const linnet_tensor *tensor, token_span span, size_t index) {
    if (kind == MASK)
        return mask_value(tensor, span, index);
    if (kind == POSITIONS)
        return (double)(span.position + index % span.count);
    const size_t parameters[] = {span.position, span.position + span.count, span.position + span.count};
    return index < COUNT(parameters) ? (double)parameters[index] : 0;
}

static void feed_input(const job *self, size_t input, token_span span) {
    /* It makes a small positive number in every type. Zeros that were never written would all be one page. */
    enum { CACHE_BYTE = 0x2c };
    const linnet_tensor *tensor = port_tensor(self, INPUT, input);
    void *data = linnet_runner_input_data(self->runner, input);
    role kind = role_of(self, input);
    if (kind == CACHE)
        memset(data, CACHE_BYTE, linnet_tensor_byte_size(tensor));
    else if (kind == TOKENS)
        fill_with_noise(self, input, 0, vocabulary_size(self) - 1);
    else if (kind == OTHER)
        fill_with_default_noise(self, input);
    else
        for (size_t i = 0; i < linnet_tensor_element_count(tensor); i++)
            store_real(tensor, data, i, value_for(kind, tensor, span, i));
}

void feed_language_model(const job *self, const bool *filled, token_span span) {
    for (size_t input = 0; span.count && input < port_count(self, INPUT); input++)
        if (!filled[input] && linnet_tensor_element_count(port_tensor(self, INPUT, input)))
            feed_input(self, input, span);
}
