#include "run/run.h"

enum { IF_CONDITION, IF_THEN, IF_ELSE, IF_ARGUMENTS };
enum { WHILE_CONDITION, WHILE_BODY, WHILE_ARGUMENTS };

static int read_condition(const value *v, bool *holds) {
    if (v->state != VALUE_PRESENT || v->size != 1)
        return REFUSE(NN_OP_FAILED, "a condition has %zu elements, but must have one", v->size);
    *holds = *(const uint8_t *)v->data;
    return NN_NO_ERROR;
}

static void drop_values(value *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        drop_value(&values[i]);
}

static int evaluate_condition(const run *context, const nn_model *condition, const value *arguments, bool *holds) {
    value verdict = {0};
    int result = run_model(context, condition, arguments, &verdict);
    if (result == NN_NO_ERROR)
        result = read_condition(&verdict, holds);
    drop_value(&verdict);
    return result;
}

/* The body's results replace the first of `carried`. `fresh` is where they wait meanwhile. */
static int iterate(const run *context, const nn_model *condition, const nn_model *body, value *carried, value *fresh) {
    uint64_t start = now_in_nanoseconds();
    for (;;) {
        bool holds;
        NN_TRY(evaluate_condition(context, condition, carried, &holds));
        if (!holds)
            return NN_NO_ERROR;
        if (now_in_nanoseconds() - start > context->loop_timeout)
            return REFUSE(NN_MISSED_DEADLINE_TRANSIENT, "a WHILE loop has run for longer than its timeout of %g s",
                          (double)context->loop_timeout * 1e-9);
        NN_TRY(run_model(context, body, carried, fresh));
        for (uint32_t i = 0; i < body->outputs.count; i++) {
            drop_value(&carried[i]);
            carried[i] = fresh[i];
            fresh[i] = (value){0};
        }
    }
}

/* `given` has the operation's inputs, and `spare` as many empty values as there are inputs and outputs. */
static int branch_or_loop(const run *context, const nn_model *model, const operation *op, value *given, value *spare,
                          value *values) {
    const value *results = spare;
    if (op->code == NN_IF) {
        bool holds;
        NN_TRY(read_condition(&given[IF_CONDITION], &holds));
        const nn_model *branch = operand_in(model, op->inputs, holds ? IF_THEN : IF_ELSE)->callee;
        NN_TRY(run_model(context, branch, given + IF_ARGUMENTS, spare));
    } else {
        NN_TRY(iterate(context, operand_in(model, op->inputs, WHILE_CONDITION)->callee,
                       operand_in(model, op->inputs, WHILE_BODY)->callee, given + WHILE_ARGUMENTS, spare));
        results = given + WHILE_ARGUMENTS;
    }
    for (uint32_t i = 0; i < op->outputs.count; i++)
        NN_TRY(copy_value(&values[op->outputs.items[i]], operand_in(model, op->outputs, i)->type.code, &results[i]));
    return NN_NO_ERROR;
}

static int run_control_flow(const run *context, const nn_model *model, const operation *op, value *values) {
    size_t count = 2 * (size_t)op->inputs.count + op->outputs.count;
    value *given = new_array(count, sizeof *given);
    if (!given)
        return NO_MEMORY();
    for (uint32_t i = 0; i < op->inputs.count; i++) {
        const value *constant = &operand_in(model, op->inputs, i)->constant;
        given[i] = borrowed(constant->state == VALUE_UNKNOWN ? &values[op->inputs.items[i]] : constant);
    }
    int result = branch_or_loop(context, model, op, given, given + op->inputs.count, values);
    drop_values(given, count);
    free(given);
    return result;
}

static int run_operations(const run *context, const nn_model *model, value *values) {
    for (size_t next = 0; next < model->operation_count;) {
        NN_TRY(check_deadline(context->deadline));
        if (is_control_flow(&model->operations[next]))
            NN_TRY(run_control_flow(context, model, &model->operations[next++], values));
        else
            NN_TRY(run_stage(context->stages, model, &next, values, context->deadline));
    }
    return NN_NO_ERROR;
}

int run_model(const run *context, const nn_model *model, const value *inputs, value *outputs) {
    value *values = new_array(model->operand_count, sizeof *values);
    if (!values)
        return NO_MEMORY();
    for (uint32_t i = 0; i < model->inputs.count; i++)
        values[model->inputs.items[i]] = borrowed(&inputs[i]);
    for (uint32_t i = 0; i < model->outputs.count; i++)
        values[model->outputs.items[i]] = outputs[i];
    int result = run_operations(context, model, values);
    for (uint32_t i = 0; i < model->outputs.count; i++) {
        outputs[i] = values[model->outputs.items[i]];
        values[model->outputs.items[i]] = (value){0};
    }
    for (size_t i = 0; i < model->operand_count; i++)
        free(values[i].owned);
    free(values);
    return result;
}
