#include "translate/translator.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "translate/operations.h"

typedef struct operand_slot {
    tensor stored, widened; /* They differ for float16. */
    tensor channels_last;
    bool computed;     /* By an operation of this translation. */
    bool relied_on;    /* Its declared shape has been read. */
    size_t assumption; /* One more than its place, or 0 if there is none. */
} operand_slot;

/* ---- Halting ---- */

static void fail(translator *t, linnet_status status, const char *format, va_list arguments) {
    if (t->halted)
        return;
    char cause[300];
    vsnprintf(cause, sizeof cause, format, arguments);
    set_error(t->error, status, "operation %zu (%s): %s", t->op->number, t->op->kind->name, cause);
    t->halted = HALT_FAILED;
}

void reject(translator *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail(t, LINNET_BAD_MODEL, format, arguments);
    va_end(arguments);
}

void decline(translator *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail(t, LINNET_UNSUPPORTED, format, arguments);
    va_end(arguments);
}

static void *checked(translator *t, void *allocated) {
    if (!allocated && !t->halted) {
        (void)OUT_OF_MEMORY(t->error);
        t->halted = HALT_FAILED;
    }
    return allocated;
}

void *temporary_array(translator *t, size_t count, size_t size) {
    return t->halted ? NULL : checked(t, new_array(count, size));
}

/* Makes a call to the builder, unless the translator has halted. */
#define BUILD(t, function, ...)                                                                                        \
    do {                                                                                                               \
        if (!(t)->halted && linnet_builder_##function((t)->builder, __VA_ARGS__, (t)->error) != LINNET_OK)             \
            (t)->halted = HALT_FAILED;                                                                                 \
    } while (0)

static void append(translator *t, operand_list *list, uint32_t index) {
    uint32_t *items = checked(t, grown(list->items, list->count, sizeof *items));
    if (items) {
        list->items = items;
        list->items[list->count++] = index;
    }
}

/* ---- Nodes and constants ---- */

static tensor new_tensor(translator *t, const char *name, tensor like, const shape *size) {
    BUILD(t, add_tensor, name, like.type, size->dims, size->rank, &like.id);
    if (like.scale > 0)
        BUILD(t, set_quantization, like.id, &like.scale, &like.zero_point, 1, 0, 0);
    like.exists = true;
    return like;
}

void add_node(translator *t, const char *op, const tensor *inputs, size_t input_count, tensor *outputs,
              size_t output_count) {
    int32_t *ids = temporary_array(t, input_count + output_count, sizeof *ids);
    if (!ids)
        return;
    char name[40];
    snprintf(name, sizeof name, "result of operation %zu", t->op->number);
    for (size_t i = 0; i < input_count; i++)
        ids[i] = inputs[i].exists ? inputs[i].id : -1;
    for (size_t i = 0; i < output_count; i++) {
        outputs[i] = new_tensor(t, name, outputs[i], &(shape){0});
        ids[input_count + i] = outputs[i].id;
    }
    BUILD(t, add_node, op, ids, input_count, ids + input_count, output_count);
    free(ids);
}

tensor apply(translator *t, const char *op, tensor like, const tensor *inputs, size_t count) {
    add_node(t, op, inputs, count, &like, 1);
    return like;
}

void set_int(translator *t, const char *attribute, int64_t number) { BUILD(t, set_int, attribute, number); }
void set_float(translator *t, const char *attribute, float number) { BUILD(t, set_float, attribute, number); }

void set_ints(translator *t, const char *attribute, const shape *numbers) {
    int64_t wide[LINNET_MAX_RANK];
    for (uint32_t i = 0; i < numbers->rank; i++)
        wide[i] = numbers->dims[i];
    BUILD(t, set_ints, attribute, wide, numbers->rank);
}

tensor constant(translator *t, tensor like, shape size, const void *data) {
    tensor result = new_tensor(t, NULL, like, &size);
    size_t bytes = linnet_type_bits(like.type) / 8;
    for (uint32_t i = 0; i < size.rank; i++)
        bytes *= (size_t)size.dims[i];
    BUILD(t, set_constant, result.id, data, bytes);
    return result;
}

tensor int_vector(translator *t, const int32_t *numbers, size_t count) {
    return constant(t, PLAIN(INT32), (shape){1, {(int32_t)count}}, numbers);
}

tensor scalar(translator *t, tensor like, double stored) {
    if (like.type == LINNET_FLOAT32)
        return constant(t, like, (shape){0}, &(float){(float)stored});
    if (like.type == LINNET_INT32)
        return constant(t, like, (shape){0}, &(int32_t){(int32_t)stored});
    return constant(t, like, (shape){0}, &(uint8_t){(uint8_t)(int32_t)stored});
}

/* ---- Inputs ---- */

static const operand *operand_at(const translator *t, size_t position) {
    return operand_in(t->model, t->op->inputs, position);
}

static operand_slot *slot_at(const translator *t, size_t position) { return &t->slots[t->op->inputs.items[position]]; }

const operand_type *input_type(const translator *t, size_t position) { return &operand_at(t, position)->type; }

/* Records that the translation holds only for as long as this much of a value stays the same. */
static void assume(translator *t, uint32_t index, unsigned extent, const value *seen) {
    translation *made = t->result;
    if (!t->slots[index].assumption) {
        assumption *list = checked(t, grown(made->assumptions, made->assumption_count, sizeof *list));
        if (!list)
            return;
        made->assumptions = list;
        list[made->assumption_count] =
            (assumption){.operand = index, .seen = {.state = seen->state, .shape = seen->shape}};
        t->slots[index].assumption = ++made->assumption_count;
    }
    assumption *a = &made->assumptions[t->slots[index].assumption - 1];
    if (extent <= a->extent)
        return;
    a->extent = extent;
    if (extent == ABOUT_DATA)
        a->seen.data = a->seen.owned = checked(t, duplicate(seen->data, seen->size, 1));
}

bool has_input(translator *t, size_t position) {
    if (t->halted || position >= t->op->inputs.count)
        return false;
    const value *v = &operand_at(t, position)->constant;
    if (v->state != VALUE_UNKNOWN || slot_at(t, position)->computed)
        return v->state != VALUE_OMITTED;
    uint32_t index = t->op->inputs.items[position];
    /* Ahead of an execution, the likely case is that it will be there. */
    value seen = t->values ? t->values[index] : (value){.state = VALUE_PRESENT};
    assume(t, index, ABOUT_PRESENCE, &seen);
    return !t->halted && seen.state != VALUE_OMITTED;
}

static bool require_input(translator *t, size_t position) {
    if (!has_input(t, position))
        reject(t, "%s is omitted, but is not optional", input_label(t->op, position).text);
    return !t->halted;
}

/* NULL, and a halt, if it is not known yet. */
static const value *consult(translator *t, size_t position, unsigned extent) {
    if (!require_input(t, position))
        return NULL;
    if (operand_at(t, position)->constant.state == VALUE_PRESENT)
        return &operand_at(t, position)->constant;
    if (slot_at(t, position)->computed || !t->values) {
        t->halted = slot_at(t, position)->computed ? HALT_FOR_RESULT : HALT_FOR_EXECUTION;
        return NULL;
    }
    uint32_t index = t->op->inputs.items[position];
    assume(t, index, extent, &t->values[index]);
    return t->halted ? NULL : &t->values[index];
}

static tensor stored_type(const operand_type *type) {
    bool quantized = is_quantized(type->code);
    return (tensor){
        .type = element_type(type->code), .scale = quantized ? type->scale : 0, .zero_point = type->zero_point};
}

/* The shape that an input of the graph starts with. Runs resize it. */
static shape starting_shape(translator *t, uint32_t index) {
    if (t->values)
        return t->values[index].shape;
    shape declared = t->model->operands[index].type.shape;
    for (uint32_t i = 0; i < declared.rank; i++)
        declared.dims[i] = declared.dims[i] ? declared.dims[i] : -1;
    return declared;
}

static void bring_in(translator *t, uint32_t index) {
    const operand *o = &t->model->operands[index];
    bool is_constant = o->constant.state == VALUE_PRESENT;
    shape size = is_constant ? o->constant.shape : starting_shape(t, index);
    char name[24];
    snprintf(name, sizeof name, "operand %u", index);
    tensor x = new_tensor(t, name, stored_type(&o->type), &size);
    if (o->channel_scales)
        BUILD(t, set_quantization, x.id, o->channel_scales, NULL, (size_t)o->type.shape.dims[o->channel_axis],
              (int32_t)o->channel_axis, 0);
    if (is_constant)
        BUILD(t, borrow_constant, x.id, o->constant.data, o->constant.size);
    else
        append(t, &t->result->inputs, index);
    t->slots[index].stored = x;
    t->slots[index].widened = x.type == LINNET_FLOAT16 ? APPLY(t, "CAST", PLAIN(FLOAT32), x) : x;
}

tensor input(translator *t, size_t position) {
    if (!require_input(t, position))
        return NO_TENSOR;
    if (!slot_at(t, position)->widened.exists)
        bring_in(t, t->op->inputs.items[position]);
    return slot_at(t, position)->widened;
}

tensor optional_input(translator *t, size_t position) {
    return has_input(t, position) ? input(t, position) : NO_TENSOR;
}

/* Copies, since the caller's buffer need not be aligned. */
static void read_scalar(translator *t, size_t position, void *result, size_t size) {
    const value *v = consult(t, position, ABOUT_DATA);
    if (v && v->size == size)
        memcpy(result, v->data, size);
    else if (v)
        reject(t, "%s is not a scalar", input_label(t->op, position).text);
}

int32_t int_input(translator *t, size_t position) {
    int32_t number = 0;
    read_scalar(t, position, &number, sizeof number);
    return number;
}

int32_t int_input_or(translator *t, size_t position, int32_t fallback) {
    return has_input(t, position) ? int_input(t, position) : fallback;
}

bool flag_input(translator *t, size_t position) {
    uint8_t flag = 0;
    if (has_input(t, position))
        read_scalar(t, position, &flag, sizeof flag);
    return flag;
}

static float widen(uint16_t half) {
    int exponent = half >> 10 & 31, fraction = half & 1023;
    float magnitude = exponent == 31 ? fraction ? NAN : INFINITY
                      : exponent     ? ldexpf((float)(1024 + fraction), exponent - 25)
                                     : ldexpf((float)fraction, -24);
    return half >> 15 ? -magnitude : magnitude;
}

float float_input(translator *t, size_t position) {
    float number = 0;
    uint16_t half = 0;
    if (input_type(t, position)->code != NN_FLOAT16) {
        read_scalar(t, position, &number, sizeof number);
        return number;
    }
    read_scalar(t, position, &half, sizeof half);
    return widen(half);
}

shape int_list_input(translator *t, size_t position) {
    shape list = {0};
    const value *v = consult(t, position, ABOUT_DATA);
    if (v && v->size > sizeof list.dims)
        reject(t, "%s has more than %d numbers", input_label(t->op, position).text, LINNET_MAX_RANK);
    else if (v && v->size) {
        list.rank = (uint32_t)(v->size / sizeof *list.dims);
        memcpy(list.dims, v->data, v->size);
    }
    return list;
}

static shape declared_shape(translator *t, size_t position) {
    slot_at(t, position)->relied_on = true;
    return input_type(t, position)->shape;
}

shape input_shape(translator *t, size_t position, uint32_t rank) {
    const value *v = is_fully_declared(input_type(t, position)) ? NULL : consult(t, position, ABOUT_SHAPE);
    shape found = v ? v->shape : declared_shape(t, position);
    if (rank && found.rank != rank)
        reject(t, "%s has the shape %s, but must have rank %u", input_label(t->op, position).text,
               text_of_shape(&found).text, rank);
    return t->halted ? (shape){0} : found;
}

uint32_t input_rank(translator *t, size_t position) {
    uint32_t declared = declared_shape(t, position).rank;
    return declared ? declared : input_shape(t, position, 0).rank;
}

int32_t input_dim(translator *t, size_t position, uint32_t axis) {
    shape s = declared_shape(t, position);
    if (axis >= s.rank || !s.dims[axis])
        s = input_shape(t, position, 0);
    if (axis >= s.rank)
        reject(t, "%s has the shape %s, which lacks dimension %u", input_label(t->op, position).text,
               text_of_shape(&s).text, axis);
    return t->halted ? 0 : s.dims[axis];
}

void expect_shape(translator *t, size_t position, shape wanted) {
    shape found = has_input(t, position) ? input_shape(t, position, 0) : wanted;
    if (!same_shape(&found, &wanted))
        reject(t, "%s has the shape %s, but must have %s", input_label(t->op, position).text,
               text_of_shape(&found).text, text_of_shape(&wanted).text);
}

/* ---- Outputs ---- */

tensor output_type(const translator *t, size_t position) {
    tensor like = stored_type(&operand_in(t->model, t->op->outputs, position)->type);
    return like.type == LINNET_FLOAT16 ? PLAIN(FLOAT32) : like;
}

void set_output(translator *t, size_t position, tensor result) {
    if (position >= t->op->outputs.count)
        return;
    operand_slot *slot = &t->slots[t->op->outputs.items[position]];
    slot->widened = result;
    slot->computed = true;
}

tensor image_input(translator *t, bool channels_first) {
    tensor x = input(t, 0);
    if (!channels_first)
        return x;
    operand_slot *slot = slot_at(t, 0);
    if (!slot->channels_last.exists)
        slot->channels_last = APPLY(t, "TRANSPOSE", x, x, INTS(t, 0, 2, 3, 1));
    return slot->channels_last;
}

void set_image_output(translator *t, bool channels_first, tensor result) {
    set_output(t, 0, channels_first ? APPLY(t, "TRANSPOSE", result, result, INTS(t, 0, 3, 1, 2)) : result);
    if (channels_first)
        t->slots[t->op->outputs.items[0]].channels_last = result;
}

/* ---- Beginning and end ---- */

void begin_translation(translator *t, const nn_model *model, const value *values, translation *result,
                       linnet_error *error) {
    *t = (translator){.model = model, .values = values, .error = error, .result = result};
    t->slots = temporary_array(t, model->operand_count, sizeof *t->slots);
    if (!t->halted && linnet_builder_create(NULL, &t->builder, error) != LINNET_OK)
        t->halted = HALT_FAILED;
}

static void hand_out(translator *t, uint32_t index) {
    operand_slot *slot = &t->slots[index];
    bool narrows = element_type(t->model->operands[index].type.code) == LINNET_FLOAT16;
    if (!slot->computed)
        reject(t, "it does not give operand %u", index);
    slot->stored = narrows ? APPLY(t, "CAST", PLAIN(FLOAT16), slot->widened) : slot->widened;
    append(t, &t->result->outputs, index);
}

static void note_declaration(translator *t, uint32_t index) {
    const operand_slot *slot = &t->slots[index];
    translation *made = t->result;
    declaration *list = checked(t, grown(made->declarations, made->declaration_count, sizeof *list));
    if (!list)
        return;
    bool transposed = slot->channels_last.exists;
    list[made->declaration_count++] =
        (declaration){index, transposed ? slot->channels_last.id : slot->widened.id, transposed};
    made->declarations = list;
}

static void set_ends(translator *t, operand_list ends, bool outputs) {
    int32_t *ids = temporary_array(t, ends.count, sizeof *ids);
    for (uint32_t i = 0; ids && i < ends.count; i++)
        ids[i] = t->slots[ends.items[i]].stored.id;
    if (outputs)
        BUILD(t, set_outputs, ids, ends.count);
    else
        BUILD(t, set_inputs, ids, ends.count);
    free(ids);
}

halt end_translation(translator *t, size_t first) {
    translation *made = t->result;
    for (size_t n = first; !t->halted && n < made->end; n++) {
        t->op = &t->model->operations[n];
        for (uint32_t i = 0; i < t->op->outputs.count; i++)
            if (operand_in(t->model, t->op->outputs, i)->needed_until > made->end)
                hand_out(t, t->op->outputs.items[i]);
    }
    for (uint32_t i = 0; !t->halted && i < t->model->operand_count; i++)
        if (t->slots[i].relied_on && t->slots[i].widened.exists)
            note_declaration(t, i);
    set_ends(t, made->inputs, false);
    set_ends(t, made->outputs, true);
    BUILD(t, finish, &made->graph);
    linnet_builder_destroy(t->builder);
    free(t->slots);
    return t->halted;
}
