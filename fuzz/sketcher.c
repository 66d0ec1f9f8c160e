/* Most nodes follow a recipe that suits an operator with a CPU kernel. The others are any operator, with any operands
 * and attributes. */
#include "sketcher.h"

#include <linnet/graph.h>
#include <math.h>
#include <stdlib.h>

#include "formats/attrs.h"

enum {
    MOST_NODES = 6,
    MOST_OPERANDS = 24,
    MOST_VALUES = 1 + MOST_NODES * (MOST_OPERANDS + 4),
    MOST_ELEMENTS = 1 << 16
};

typedef struct value {
    int32_t tensor, channels;
    linnet_type type;
} value;

typedef struct sketcher {
    choices *from;
    linnet_builder *builder;
    value values[MOST_VALUES];
    int32_t inputs[MOST_VALUES];
    size_t value_count, input_count;
} sketcher;

#define PICK(s, ...)                                                                                                   \
    ((const int32_t[]){__VA_ARGS__}[choose((s)->from, sizeof((const int32_t[]){__VA_ARGS__}) / sizeof(int32_t))])

static int32_t small_number(sketcher *s) {
    return PICK(s, 1, 0, 2, 3, 1, 2, -1, 4, 5, 7, -2, 16, 33, 1000, INT32_MAX, INT32_MIN);
}

static int32_t channel_count(sketcher *s) { return 1 + (int32_t)choose(s->from, (size_t)PICK(s, 4, 20, 80)); }

static bool is_quantized(linnet_type type) {
    return type == LINNET_INT8 || type == LINNET_UINT8 || type == LINNET_INT16;
}

static int32_t add_tensor(sketcher *s, linnet_type type, const int32_t *dims, size_t rank) {
    int32_t tensor = -1;
    linnet_builder_add_tensor(s->builder, "", type, dims, rank, &tensor, NULL);
    uint32_t form = is_quantized(type) ? choose(s->from, 256) : 0;
    float scale = (type == LINNET_INT16 ? 0x1p-13f : 0x1p-6f) * (1 + (float)(form % 16) / 3);
    int32_t zero =
        type == LINNET_INT16 ? 0 : (type == LINNET_UINT8 ? 128 : 0) + (int32_t)((form / 16 + 8) % 16) * 16 - 128;
    if (is_quantized(type))
        linnet_builder_set_quantization(s->builder, tensor, &scale, &zero, 1, 0, 0, NULL);
    return tensor;
}

static int32_t add_input(sketcher *s, linnet_type type, const int32_t *dims, size_t rank) {
    return s->inputs[s->input_count++] = add_tensor(s, type, dims, rank);
}

/* Mostly a constant. */
static int32_t add_operand(sketcher *s, linnet_type type, const int32_t *dims, size_t rank) {
    size_t count = 1;
    for (size_t i = 0; i < rank; i++)
        count *= (size_t)dims[i];
    uint32_t seed = choose(s->from, 8);
    if (seed == 7 || count > MOST_ELEMENTS || !linnet_type_bits(type))
        return add_input(s, type, dims, rank);
    int32_t tensor = add_tensor(s, type, dims, rank);
    size_t bytes = (count * linnet_type_bits(type) + 7) / 8;
    void *data = malloc(bytes + 1);
    fill_small(data, type, count, seed);
    linnet_builder_set_constant(s->builder, tensor, data, bytes, NULL);
    free(data);
    return tensor;
}

static int32_t add_numbers(sketcher *s, const int32_t *dims, size_t rank) {
    int32_t numbers[2 * LINNET_MAX_RANK], tensor = add_tensor(s, LINNET_INT32, dims, rank);
    size_t count = rank == 0 ? 1 : rank == 1 ? (size_t)dims[0] : (size_t)dims[0] * (size_t)dims[1];
    for (size_t i = 0; i < count; i++)
        numbers[i] = small_number(s);
    linnet_builder_set_constant(s->builder, tensor, numbers, count * sizeof *numbers, NULL);
    return tensor;
}

static linnet_type any_type(sketcher *s, linnet_type usual) {
    uint32_t type = choose(s->from, (size_t)2 * LN_TYPE_COUNT);
    return type < LN_TYPE_COUNT ? usual : (linnet_type)(type - LN_TYPE_COUNT);
}

static int32_t add_anything(sketcher *s, linnet_type usual) {
    int32_t dims[5], tensor;
    size_t rank = choose(s->from, LN_COUNT(dims) + 1);
    for (size_t i = 0; i < rank; i++)
        dims[i] = PICK(s, 1, 2, 4, 3, 0, 8);
    switch (choose(s->from, 6)) {
    case 0: return s->values[choose(s->from, s->value_count)].tensor;
    case 1: return add_numbers(s, (const int32_t[]){(int32_t)rank, 2}, choose(s->from, 3));
    case 2: return -1;
    case 3:
        tensor = add_tensor(s, any_type(s, usual), dims, rank);
        linnet_builder_set_variable(s->builder, tensor, NULL);
        return tensor;
    default: return add_operand(s, any_type(s, usual), dims, rank);
    }
}

static int32_t add_weights(sketcher *s, linnet_type input, const int32_t *dims, size_t rank) {
    linnet_type type =
        input == LINNET_UINT8 || (input == LINNET_FLOAT32 && choose(s->from, 4) < 3) ? input : LINNET_INT8;
    return add_operand(s, type, dims, rank);
}

/* Each letter of a recipe stands for an operand. `made` receives the result's channels, if the operand sets them. */
static int32_t add_by_letter(sketcher *s, char letter, value x, value *made) {
    linnet_type bias = x.type == LINNET_INT16 ? LINNET_INT64 : is_quantized(x.type) ? LINNET_INT32 : x.type;
    int32_t height = 0, width = 0;
    if (letter == 'c' || letter == 'd' || letter == 'm') {
        height = PICK(s, 1, 3, 2, 5, 7);
        width = PICK(s, height, 1, 3, 9);
        made->channels = letter == 'd' ? x.channels * PICK(s, 1, 1, 2) : channel_count(s);
    }
    switch (letter) {
    case 'x': return x.tensor;
    case 'y': return s->values[s->value_count - 1 - choose(s->from, s->value_count)].tensor;
    case 'c': return add_weights(s, x.type, (const int32_t[]){made->channels, height, width, x.channels}, 4);
    case 'd': return add_weights(s, x.type, (const int32_t[]){1, height, width, made->channels}, 4);
    case 'm': return add_weights(s, x.type, (const int32_t[]){made->channels, x.channels}, 2);
    case 'b': return add_operand(s, bias, &made->channels, 1);
    case 'r': return add_operand(s, x.type, &x.channels, 1 - choose(s->from, 2));
    case 'p': return add_numbers(s, (const int32_t[]){4, 2}, 2);
    default: return add_numbers(s, (const int32_t[]){letter - '0'}, 1);
    }
}

static const char *const recipes[][2] = {{"CONV_2D", "xcb"},
                                         {"DEPTHWISE_CONV_2D", "xdb"},
                                         {"FULLY_CONNECTED", "xmb"},
                                         {"TRANSPOSE_CONV", "4cxb"},
                                         {"BATCH_MATMUL", "xy"},
                                         {"ADD", "xy"},
                                         {"ADD", "xr"},
                                         {"SUB", "rx"},
                                         {"MUL", "xy"},
                                         {"MUL", "xr"},
                                         {"PRELU", "xr"},
                                         {"MAXIMUM", "xy"},
                                         {"RELU6", "x"},
                                         {"HARD_SWISH", "x"},
                                         {"LOGISTIC", "x"},
                                         {"SOFTMAX", "x"},
                                         {"QUANTIZE", "x"},
                                         {"AVERAGE_POOL_2D", "x"},
                                         {"MAX_POOL_2D", "x"},
                                         {"MEAN", "x2"},
                                         {"REDUCE_MAX", "x1"},
                                         {"PAD", "xp"},
                                         {"MIRROR_PAD", "xp"},
                                         {"RESIZE_BILINEAR", "x2"},
                                         {"RESIZE_NEAREST_NEIGHBOR", "x2"},
                                         {"CONCATENATION", "xy"},
                                         {"TRANSPOSE", "x4"},
                                         {"RESHAPE", "x3"},
                                         {"STRIDED_SLICE", "x444"},
                                         {"TILE", "x4"},
                                         {"DEPTH_TO_SPACE", "x"},
                                         {"INSTANCE_NORM", "xrr"}};

static void set_attribute(sketcher *s, const ln_attr *attr) {
    static const float reals[] = {1, 0, 0.25f, -1, 6, 1e30f, INFINITY, NAN};
    int64_t integers[LINNET_MAX_RANK] = {0};
    size_t count = ln_attr_is_list(attr) ? choose(s->from, LINNET_MAX_RANK) : 1;
    for (size_t i = 0; i < count; i++)
        integers[i] = attr->kind == LN_ATTR_BOOL || attr->kind == LN_ATTR_ENUM ? PICK(s, 0, 1, 0, 1, 2, 3, 4, 5)
                                                                               : small_number(s);
    if (attr->kind == LN_ATTR_FLOAT)
        linnet_builder_set_float(s->builder, attr->name, reals[choose(s->from, LN_COUNT(reals))], NULL);
    else if (attr->kind == LN_ATTR_INTS || attr->kind == LN_ATTR_INT64S)
        linnet_builder_set_ints(s->builder, attr->name, integers, count, NULL);
    else if (!ln_attr_is_list(attr))
        linnet_builder_set_int(s->builder, attr->name, attr->kind == LN_ATTR_BOOL ? integers[0] % 2 : integers[0],
                               NULL);
}

static void add_node(sketcher *s) {
    const value x = s->values[s->value_count - 1 - (size_t)PICK(s, 0, 0, 0, 1, 2) % s->value_count];
    const size_t recipe = choose(s->from, LN_COUNT(recipes) * 3 / 2);
    const bool any = recipe >= LN_COUNT(recipes);
    const ln_op *op = any ? ln_op_at(choose(s->from, ln_op_count())) : ln_find_op(recipes[recipe][0]);
    int32_t operands[MOST_OPERANDS], results[4];
    value made = x;
    size_t count =
        any ? ln_min(op->min_inputs + choose(s->from, ln_min(op->max_inputs - op->min_inputs, 5) + 1), MOST_OPERANDS)
            : strlen(recipes[recipe][1]);
    for (size_t i = 0; i < count; i++)
        operands[i] = !any ? add_by_letter(s, recipes[recipe][1][i], x, &made)
                      : i == op->main_input && choose(s->from, 4) < 3 ? x.tensor
                                                                      : add_anything(s, x.type);
    size_t result_count =
        ln_min(op->min_outputs + (op->max_outputs > op->min_outputs ? choose(s->from, 3) : 0), LN_COUNT(results));
    for (size_t i = 0; i < result_count; i++) {
        made.type = any || op->code == LN_OP_QUANTIZE ? any_type(s, x.type) : x.type;
        results[i] = made.tensor = add_tensor(s, made.type, NULL, 0);
        s->values[s->value_count++] = made;
    }
    linnet_builder_add_node(s->builder, ln_op_name(op), operands, count, results, result_count, NULL);
    for (const ln_attr *attr = op->attrs; attr && attr->name; attr++)
        set_attribute(s, attr);
}

linnet_model *sketch_model(choices *from, const linnet_options *options) {
    sketcher s = {.from = from, .value_count = 1};
    linnet_error error;
    linnet_model *model = NULL;
    if (!succeeded(linnet_builder_create(options, &s.builder, &error), &error))
        return NULL;
    linnet_type type =
        (linnet_type)PICK(&s, LINNET_FLOAT32, LINNET_INT8, LINNET_UINT8, LINNET_INT16, LINNET_FLOAT32, LINNET_INT32);
    int32_t dims[4];
    dims[0] = PICK(&s, 1, 1, 2);
    dims[1] = 1 + (int32_t)choose(from, 12);
    dims[2] = 1 + (int32_t)choose(from, 40);
    dims[3] = channel_count(&s);
    s.values[0] = (value){add_input(&s, type, dims, 4), dims[3], type};
    for (size_t nodes = 1 + choose(from, MOST_NODES); nodes; nodes--)
        add_node(&s);
    const int32_t outputs[] = {s.values[s.value_count - 1].tensor, s.values[choose(from, s.value_count)].tensor};
    linnet_builder_set_inputs(s.builder, s.inputs, s.input_count, NULL);
    linnet_builder_set_outputs(s.builder, outputs, 1 + choose(from, 2), NULL);
    succeeded(linnet_builder_finish(s.builder, &model, &error), &error);
    linnet_builder_destroy(s.builder);
    return model;
}
