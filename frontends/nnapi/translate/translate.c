#include "translate/translate.h"

#include "translate/operations.h"

void free_translation(translation *made) {
    linnet_model_close(made->graph);
    for (size_t i = 0; i < made->assumption_count; i++)
        drop_value(&made->assumptions[i].seen);
    free(made->assumptions);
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

static void translate_operation(translator *t, const operation *op) {
    t->op = op;
    if (op->kind->translate)
        op->kind->translate(t);
    else
        decline(t, "TFLite has no such operator, and neither has Linnet");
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

static linnet_status check_nodes(const operation *op, const linnet_model *graph, linnet_error *error) {
    linnet_error cause;
    for (size_t i = 0; i < linnet_model_node_count(graph, 0); i++)
        if (linnet_model_check_node(graph, NULL, 0, i, &cause) != LINNET_OK)
            return FAIL(error, cause.status, "operation %zu (%s), as %s: %s", op->number, op->kind->name,
                        linnet_model_node(graph, 0, i)->op, cause.message);
    return LINNET_OK;
}

linnet_status check_operation(const nn_model *model, size_t place, linnet_error *error) {
    const operation *op = &model->operations[place];
    if (is_control_flow(op)) {
        for (uint32_t i = 0; i < op->inputs.count; i++)
            if (operand_in(model, op->inputs, i)->callee)
                TRY(check_operations(operand_in(model, op->inputs, i)->callee, error));
        return LINNET_OK;
    }
    translation alone = {0};
    bool failed = attempt(model, place, place + 1, NULL, &alone, error) == HALT_FAILED;
    linnet_status status = failed ? error->status : alone.graph ? check_nodes(op, alone.graph, error) : LINNET_OK;
    free_translation(&alone);
    return status;
}

linnet_status check_operations(const nn_model *model, linnet_error *error) {
    for (size_t i = 0; i < model->operation_count; i++)
        TRY(check_operation(model, i, error));
    return LINNET_OK;
}
