#include "translate/translate.h"

#include "translate/operations.h"

void free_translation(translation *made) {
    linnet_model_close(made->graph);
    for (size_t i = 0; i < made->assumption_count; i++)
        drop_value(&made->assumptions[i].seen);
    free(made->assumptions);
    free(made->declarations);
    free(made->inputs.items);
    free(made->outputs.items);
    *made = (translation){0};
}

static bool holds(const assumption *a, const value *v) {
    if (v->state != a->seen.state)
        return false;
    if (v->state == VALUE_OMITTED || a->extent == ABOUT_PRESENCE)
        return true;
    if (!same_shape(&v->shape, &a->seen.shape))
        return false;
    return a->extent == ABOUT_SHAPE || !v->size || memcmp(v->data, a->seen.data, v->size) == 0;
}

bool translation_suits(const translation *made, const value *values) {
    for (size_t i = 0; i < made->assumption_count; i++)
        if (!holds(&made->assumptions[i], &values[made->assumptions[i].operand]))
            return false;
    return true;
}

linnet_status check_declarations(const nn_model *model, const translation *made, const linnet_runner *runner,
                                 linnet_error *error) {
    for (size_t i = 0; i < made->declaration_count; i++) {
        const declaration *d = &made->declarations[i];
        shape declared = model->operands[d->operand].type.shape;
        /* A tensor that was rewritten away has no rank, which agrees with any declaration. */
        shape found = shape_of_tensor(linnet_runner_tensor(runner, (size_t)d->tensor));
        if (d->has_channels_last && found.rank == 4)
            found = (shape){4, {found.dims[0], found.dims[3], found.dims[1], found.dims[2]}};
        if (!merge_shapes(&declared, &found))
            return FAIL(error, LINNET_BAD_MODEL, "operand %u is declared as %s, but the model computes %s", d->operand,
                        text_of_shape(&declared).text, text_of_shape(&found).text);
    }
    return LINNET_OK;
}

static void translate_operation(translator *t, const operation *op) {
    t->op = op;
    if (!op->kind->translate)
        decline(t, "TFLite has no such operator, and neither has Linnet");
    else if (is_unsupported(t->model, op))
        decline(t, "NNAPI does not define it for %s", type_name(input_type(t, 0)->code));
    else
        op->kind->translate(t);
}

/* Translates until `limit`, control flow, or an operation that halts; `result->end` says where that was. */
static halt attempt(const nn_model *model, size_t first, size_t limit, const value *values, translation *result,
                    linnet_error *error) {
    translator t;
    begin_translation(&t, model, values, result, error);
    size_t n = first;
    for (; !t.halted && n < limit && !is_control_flow(&model->operations[n]); n += !t.halted)
        translate_operation(&t, &model->operations[n]);
    result->end = n;
    return end_translation(&t, first);
}

linnet_status translate(const nn_model *model, size_t first, const value *values, translation *result,
                        linnet_error *error) {
    if (is_control_flow(&model->operations[first]))
        return LINNET_OK;
    halt outcome = attempt(model, first, model->operation_count, values, result, error);
    if (outcome == HALT_FOR_RESULT) {
        /* The builder holds half of the operation that halted, so begin again and stop short of it. */
        size_t end = result->end;
        free_translation(result);
        outcome = attempt(model, first, end, values, result, error);
    }
    return outcome == HALT_FAILED ? error->status : LINNET_OK;
}

linnet_status translate_alone(const nn_model *model, size_t place, translation *result, linnet_error *error) {
    return attempt(model, place, place + 1, NULL, result, error) == HALT_FAILED ? error->status : LINNET_OK;
}

bool has_declared_inputs(const nn_model *model, const translation *made) {
    for (uint32_t i = 0; i < made->inputs.count; i++)
        if (!is_fully_declared(&operand_in(model, made->inputs, i)->type))
            return false;
    return true;
}
