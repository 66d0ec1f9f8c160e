/* Building a model. Each call is checked as it is made, and one that fails changes nothing. */
#include <math.h>

#include "api/objects.h"
#include "translate/operations.h"

/* Checking, running and freeing a model recurse into those that it refers to. */
enum { MOST_NESTING = 32 };

int ANeuralNetworksModel_create(nn_model **model) {
    REQUIRE_POINTERS(model);
    *model = malloc(sizeof **model);
    if (!*model)
        return NO_MEMORY();
    **model = (nn_model){.references = 1};
    return NN_NO_ERROR;
}

static void clear_constant(operand *o) {
    drop_value(&o->constant);
    ANeuralNetworksMemory_free(o->memory);
    ANeuralNetworksModel_free(o->callee);
    o->memory = NULL;
    o->callee = NULL;
}

void ANeuralNetworksModel_free(nn_model *model) {
    if (!model || !release_was_last(&model->references))
        return;
    for (size_t i = 0; i < model->operand_count; i++) {
        clear_constant(&model->operands[i]);
        free(model->operands[i].channel_scales);
    }
    for (size_t i = 0; i < model->operation_count; i++) {
        free(model->operations[i].inputs.items);
        free(model->operations[i].outputs.items);
    }
    free(model->operands);
    free(model->operations);
    free(model->inputs.items);
    free(model->outputs.items);
    free(model);
}

static int expect_open(const nn_model *model) {
    return model->state == MODEL_OPEN ? NN_NO_ERROR : REFUSE(NN_BAD_STATE, "the model has already been finished");
}

/* ---- Operands ---- */

int ANeuralNetworksModel_addOperand(nn_model *model, const nn_operand_type *type) {
    REQUIRE_POINTERS(model && type);
    NN_TRY(expect_open(model));
    operand added = {0};
    NN_TRY(read_type(type, &added.type));
    operand *operands = grown(model->operands, model->operand_count, sizeof *operands);
    if (!operands)
        return NO_MEMORY();
    model->operands = operands;
    model->operands[model->operand_count++] = added;
    return NN_NO_ERROR;
}

static int find_operand(nn_model *model, int64_t index, operand **found) {
    NN_TRY(expect_open(model));
    if (index < 0 || (uint64_t)index >= model->operand_count)
        return REFUSE(NN_BAD_DATA, "there is no operand %lld; the model has %zu", (long long)index,
                      model->operand_count);
    *found = &model->operands[index];
    return NN_NO_ERROR;
}

static int set_constant(operand *o, int32_t index, const void *data, size_t length, bool copy) {
    value given = {.state = VALUE_PRESENT, .shape = o->type.shape, .data = data, .size = length};
    if (!length && (!data || !is_fully_declared(&o->type)))
        given = (value){.state = VALUE_OMITTED};
    else if (!has_length(&o->type, length))
        return REFUSE(NN_BAD_DATA, "operand %d is %s %s, and cannot be set from %zu bytes", index,
                      type_name(o->type.code), text_of_shape(&o->type.shape).text, length);
    value kept = given;
    if (copy)
        NN_TRY(copy_value(&kept, o->type.code, &given));
    clear_constant(o);
    o->constant = kept;
    return NN_NO_ERROR;
}

int ANeuralNetworksModel_setOperandValue(nn_model *model, int32_t index, const void *buffer, size_t length) {
    REQUIRE_POINTERS(model && (buffer || !length));
    operand *o;
    NN_TRY(find_operand(model, index, &o));
    return set_constant(o, index, buffer, length, length <= NN_LONGEST_COPIED_VALUE);
}

int ANeuralNetworksModel_setOperandValueFromMemory(nn_model *model, int32_t index, const nn_memory *memory,
                                                   size_t offset, size_t length) {
    REQUIRE_POINTERS(model && memory);
    operand *o;
    void *data;
    NN_TRY(find_operand(model, index, &o));
    NN_TRY(locate(memory, offset, length, false, &data));
    NN_TRY(set_constant(o, index, data, length, false));
    retain(&memory->references);
    o->memory = (nn_memory *)memory;
    return NN_NO_ERROR;
}

int ANeuralNetworksModel_setOperandValueFromModel(nn_model *model, int32_t index, const nn_model *callee) {
    REQUIRE_POINTERS(model && callee);
    operand *o;
    NN_TRY(find_operand(model, index, &o));
    if (callee->state != MODEL_FINISHED)
        return REFUSE(NN_BAD_STATE, "the model for operand %d is not finished", index);
    if (o->type.code != NN_MODEL)
        return REFUSE(NN_BAD_DATA, "operand %d is %s, not MODEL", index, type_name(o->type.code));
    if (callee->nesting >= MOST_NESTING)
        return REFUSE(NN_BAD_DATA, "models would be nested more than %d deep", MOST_NESTING);
    if (model->nesting <= callee->nesting)
        model->nesting = callee->nesting + 1;
    retain(&callee->references);
    clear_constant(o);
    o->callee = (nn_model *)callee;
    return NN_NO_ERROR;
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(nn_model *model, int32_t index,
                                                             const nn_channel_scales *channels) {
    REQUIRE_POINTERS(model && channels);
    operand *o;
    NN_TRY(find_operand(model, index, &o));
    const shape *s = &o->type.shape;
    if (o->type.code != NN_TENSOR_QUANT8_SYMM_PER_CHANNEL || !channels->scales || !channels->count ||
        channels->axis >= s->rank || channels->count != (uint32_t)s->dims[channels->axis])
        return REFUSE(NN_BAD_DATA, "operand %d is %s %s, and cannot have %u scales along dimension %u", index,
                      type_name(o->type.code), text_of_shape(s).text, channels->count, channels->axis);
    for (uint32_t i = 0; i < channels->count; i++)
        if (!(channels->scales[i] > 0 && isfinite(channels->scales[i])))
            return REFUSE(NN_BAD_DATA, "scale %u of operand %d is %g", i, index, channels->scales[i]);
    float *scales = duplicate(channels->scales, channels->count, sizeof *scales);
    if (!scales)
        return NO_MEMORY();
    free(o->channel_scales);
    o->channel_scales = scales;
    o->channel_axis = channels->axis;
    return NN_NO_ERROR;
}

/* ---- Operations, inputs and outputs ---- */

static int check_lists(nn_model *model, operand_list inputs, operand_list outputs) {
    operand *ignored;
    NN_TRY(expect_open(model));
    for (uint32_t i = 0; i < inputs.count; i++)
        NN_TRY(find_operand(model, inputs.items[i], &ignored));
    for (uint32_t i = 0; i < outputs.count; i++)
        NN_TRY(find_operand(model, outputs.items[i], &ignored));
    return NN_NO_ERROR;
}

/* Puts copies in the place of the caller's arrays. */
static int keep_lists(operand_list *inputs, operand_list *outputs) {
    inputs->items = duplicate(inputs->items, inputs->count, sizeof *inputs->items);
    outputs->items = duplicate(outputs->items, outputs->count, sizeof *outputs->items);
    if (inputs->items && outputs->items)
        return NN_NO_ERROR;
    free(inputs->items);
    free(outputs->items);
    return NO_MEMORY();
}

int ANeuralNetworksModel_addOperation(nn_model *model, int32_t code, uint32_t input_count, const uint32_t *inputs,
                                      uint32_t output_count, const uint32_t *outputs) {
    REQUIRE_POINTERS(model && inputs && outputs);
    operation added = {.kind = find_operation_kind(code),
                       .code = code,
                       .number = model->operation_count,
                       .inputs = {input_count, (uint32_t *)inputs},
                       .outputs = {output_count, (uint32_t *)outputs}};
    NN_TRY(check_lists(model, added.inputs, added.outputs));
    if (!added.kind)
        return REFUSE(NN_BAD_DATA, "there is no operation with the code %d", code);
    NN_TRY(match_signature(model, &added));
    operation *operations = grown(model->operations, model->operation_count, sizeof *operations);
    if (!operations)
        return NO_MEMORY();
    model->operations = operations;
    NN_TRY(keep_lists(&added.inputs, &added.outputs));
    model->operations[model->operation_count++] = added;
    return NN_NO_ERROR;
}

static bool is_among(uint32_t index, const uint32_t *items, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (items[i] == index)
            return true;
    return false;
}

static int check_ends(const nn_model *model, operand_list ends, operand_list others) {
    for (uint32_t i = 0; i < ends.count; i++) {
        uint32_t index = ends.items[i];
        if (is_among(index, ends.items, i) || is_among(index, others.items, others.count))
            return REFUSE(NN_BAD_DATA, "operand %u is listed twice among the model's inputs and outputs", index);
        if (model->operands[index].constant.state != VALUE_UNKNOWN || model->operands[index].type.code == NN_MODEL)
            return REFUSE(NN_BAD_DATA, "operand %u is a constant, and cannot be an input or output too", index);
    }
    return NN_NO_ERROR;
}

int ANeuralNetworksModel_identifyInputsAndOutputs(nn_model *model, uint32_t input_count, const uint32_t *inputs,
                                                  uint32_t output_count, const uint32_t *outputs) {
    REQUIRE_POINTERS(model && (inputs || !input_count) && outputs);
    operand_list in = {input_count, (uint32_t *)inputs}, out = {output_count, (uint32_t *)outputs};
    NN_TRY(check_lists(model, in, out));
    NN_TRY(check_ends(model, in, out));
    NN_TRY(check_ends(model, out, in));
    NN_TRY(keep_lists(&in, &out));
    free(model->inputs.items);
    free(model->outputs.items);
    model->inputs = in;
    model->outputs = out;
    return NN_NO_ERROR;
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(nn_model *model, bool allow) {
    REQUIRE_POINTERS(model);
    NN_TRY(expect_open(model));
    model->relaxed = allow;
    return NN_NO_ERROR;
}

static int check_whole(nn_model *model) {
    if (!model->outputs.count)
        return REFUSE(NN_BAD_DATA, "the model has no output");
    NN_TRY(check_ends(model, model->inputs, model->outputs)); /* Values may have been set since. */
    NN_TRY(check_ends(model, model->outputs, model->inputs));
    for (size_t i = 0; i < model->operand_count; i++)
        if (model->operands[i].type.code == NN_TENSOR_QUANT8_SYMM_PER_CHANNEL && !model->operands[i].channel_scales)
            return REFUSE(NN_BAD_DATA, "operand %zu is quantized per channel, but has no scales", i);
    for (size_t i = 0; i < model->operation_count; i++)
        if (is_control_flow(&model->operations[i]))
            NN_TRY(match_callees(model, &model->operations[i]));
    return order_operations(model);
}

int ANeuralNetworksModel_finish(nn_model *model) {
    REQUIRE_POINTERS(model);
    NN_TRY(expect_open(model));
    int result = check_whole(model);
    model->state = result == NN_NO_ERROR ? MODEL_FINISHED : MODEL_INVALID;
    return result;
}
