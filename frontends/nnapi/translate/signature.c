/* Checks an operation's operands against the signature of its kind. */
#include "translate/signature.h"

#include <stdio.h>

/* ---- Lists of parameters ---- */

/* Not counting a repeated one. */
static size_t count_single(const parameter *list) {
    size_t count = 0;
    for (; list->name; list++)
        count += list->presence != REPEATED;
    return count;
}

static bool can_have(const parameter *list, size_t count) {
    size_t single = count_single(list);
    for (size_t i = 0; list[i].name; i++) {
        if (list[i].presence == REPEATED)
            return count >= single;
        if (list[i].presence == OPTIONAL && count == i)
            return true;
    }
    return count == single;
}

/* The parameter for one of `count` operands, which must be a number that the list can have. */
static const parameter *parameter_at(const parameter *list, size_t count, size_t position) {
    for (size_t i = 0; i <= position; i++) {
        if (list[i].presence != REPEATED)
            continue;
        size_t repeats = count - count_single(list);
        return position < i + repeats ? &list[i] : &list[position - repeats + 1];
    }
    return &list[position];
}

static operand_label label(const char *side, const parameter *list, size_t count, size_t position) {
    operand_label result;
    if (position < count)
        snprintf(result.text, sizeof result.text, "%s %zu (%s)", side, position,
                 parameter_at(list, count, position)->name);
    else
        snprintf(result.text, sizeof result.text, "%s %zu", side, position);
    return result;
}

operand_label input_label(const operation *op, size_t position) {
    return label("input", op->kind->signature->inputs[op->form], op->inputs.count, position);
}

static operand_label output_label(const operation *op, size_t position) {
    return label("output", op->kind->signature->outputs, op->outputs.count, position);
}

/* ---- Types ---- */

static uint32_t allowed_types(type_rule rule, int32_t main) {
    uint32_t same = UINT32_C(1) << main;
    uint32_t real_scalar = main == NN_TENSOR_FLOAT16 ? TYPE_BIT(FLOAT16) : TYPE_BIT(FLOAT32);
    bool real = same & REAL_TENSORS;
    switch (rule) {
    case MAIN: return same;
    case WEIGHTS: return same | SYMMETRIC_BYTE_TENSORS | (real ? BYTE_TENSORS : 0);
    case BIAS: return real ? same : TYPE_BIT(TENSOR_INT32);
    case INT_TENSOR: return TYPE_BIT(TENSOR_INT32);
    case BOOL_TENSOR: return TYPE_BIT(TENSOR_BOOL8);
    case REAL_TENSOR: return REAL_TENSORS;
    case BYTE_TENSOR: return BYTE_TENSORS;
    case SYMMETRIC_16_TENSOR: return TYPE_BIT(TENSOR_QUANT16_SYMM);
    case TENSOR: return ANY_TENSOR;
    case INT_SCALAR: return TYPE_BIT(INT32);
    case BOOL_SCALAR: return TYPE_BIT(BOOL);
    case REAL_SCALAR: return real_scalar;
    case MAIN_SCALAR: return real ? real_scalar : TYPE_BIT(INT32);
    case MODEL: return TYPE_BIT(MODEL);
    case TENSOR_OR_SCALAR: break;
    }
    return ~TYPE_BIT(MODEL);
}

static bool fits(const operand *o, type_rule rule, int32_t main) {
    /* Hosts give the tensors that they omit any type. */
    bool may_be_omitted = rule == WEIGHTS || rule == BIAS || rule == INT_TENSOR || rule == SYMMETRIC_16_TENSOR;
    if (may_be_omitted && o->constant.state == VALUE_OMITTED && is_tensor(o->type.code))
        return true;
    return allowed_types(rule, main) >> o->type.code & 1;
}

/* The type of the first MAIN operand; `fallback` if there is none. */
static int32_t find_main_type(const nn_model *model, operand_list operands, const parameter *list, int32_t fallback) {
    for (uint32_t i = 0; i < operands.count; i++)
        if (parameter_at(list, operands.count, i)->type == MAIN)
            return operand_in(model, operands, i)->type.code;
    return fallback;
}

/* How many operands have the right type before the first that has not. */
static uint32_t count_fitting(const nn_model *model, operand_list operands, const parameter *list, int32_t main) {
    uint32_t i = 0;
    while (i < operands.count &&
           fits(operand_in(model, operands, i), parameter_at(list, operands.count, i)->type, main))
        i++;
    return i;
}

static int refuse_type(const operation *op, operand_label which, const operand *o, int32_t main) {
    return REFUSE(NN_BAD_DATA, "%s of %s cannot be %s when the operation works on %s", which.text, op->kind->name,
                  type_name(o->type.code), type_name(main));
}

/* ---- Whole operations ---- */

static bool has_callees(const nn_model *model, const operation *op) {
    size_t first = op->code == NN_IF;
    return operand_in(model, op->inputs, first)->callee && operand_in(model, op->inputs, first + 1)->callee;
}

bool is_unsupported(const nn_model *model, const operation *op) {
    return !op->kind->signature ||
           (op->inputs.count && op->kind->offered_types >> operand_in(model, op->inputs, 0)->type.code & 1);
}

int match_signature(const nn_model *model, operation *op) {
    const operation_kind *kind = op->kind;
    if (is_unsupported(model, op))
        return NN_NO_ERROR;
    const parameter *outputs = kind->signature->outputs;
    if (!can_have(outputs, op->outputs.count))
        return REFUSE(NN_BAD_DATA, "%s cannot have %u outputs", kind->name, op->outputs.count);

    /* Two forms may have the same length. The one that fits the farthest is taken to be meant. */
    int32_t main = find_main_type(model, op->outputs, outputs, NN_TENSOR_FLOAT32);
    bool has_form = false;
    uint32_t good_inputs = 0;
    for (size_t form = 0; form < MAX_FORMS; form++) {
        const parameter *inputs = kind->signature->inputs[form];
        if (!inputs || !can_have(inputs, op->inputs.count))
            continue;
        main = find_main_type(model, op->inputs, inputs, main);
        uint32_t fitting = count_fitting(model, op->inputs, inputs, main);
        if (!has_form || fitting > good_inputs) {
            has_form = true;
            good_inputs = fitting;
            op->form = form;
        }
    }
    if (!has_form)
        return REFUSE(NN_BAD_DATA, "%s cannot have %u inputs", kind->name, op->inputs.count);
    if (kind->main_types && !(kind->main_types >> main & 1))
        return REFUSE(NN_BAD_DATA, "%s does not work on %s", kind->name, type_name(main));
    if (good_inputs < op->inputs.count)
        return refuse_type(op, input_label(op, good_inputs), operand_in(model, op->inputs, good_inputs), main);
    uint32_t good_outputs = count_fitting(model, op->outputs, outputs, main);
    if (good_outputs < op->outputs.count)
        return refuse_type(op, output_label(op, good_outputs), operand_in(model, op->outputs, good_outputs), main);
    return is_control_flow(op) && has_callees(model, op) ? match_callees(model, op) : NN_NO_ERROR;
}

/* ---- Control flow ---- */

/* Whether the first `outer.count` of a callee's inputs or outputs are like the caller's operands. */
static bool are_alike(const nn_model *model, operand_list outer, const nn_model *callee, operand_list inner) {
    for (uint32_t i = 0; i < outer.count; i++) {
        operand_type a = operand_in(model, outer, i)->type, b = operand_in(callee, inner, i)->type;
        if (!same_elements(&a, &b) || !merge_shapes(&a.shape, &b.shape))
            return false;
    }
    return true;
}

static bool takes(const nn_model *callee, const nn_model *model, operand_list arguments) {
    return callee->inputs.count == arguments.count && are_alike(model, arguments, callee, callee->inputs);
}

static bool is_condition(const operand *o) {
    shape declared = o->type.shape;
    return o->type.code == NN_TENSOR_BOOL8 && merge_shapes(&declared, &(shape){1, {1}});
}

int match_callees(const nn_model *model, const operation *op) {
    if (!has_callees(model, op))
        return REFUSE(NN_BAD_DATA, "a model of operation %zu (%s) has not been set", op->number, op->kind->name);
    uint32_t first = op->code == NN_IF, results = op->outputs.count;
    const nn_model *a = operand_in(model, op->inputs, first)->callee;
    const nn_model *b = operand_in(model, op->inputs, first + 1)->callee;
    operand_list arguments = {op->inputs.count - first - 2, op->inputs.items + first + 2};
    bool suit = takes(a, model, arguments) && takes(b, model, arguments) && b->outputs.count >= results &&
                are_alike(model, op->outputs, b, b->outputs);
    if (op->code == NN_IF)
        suit = suit && is_condition(operand_in(model, op->inputs, 0)) && a->outputs.count == results &&
               b->outputs.count == results && are_alike(model, op->outputs, a, a->outputs);
    else /* The body gives the loop's results, then the rest of its state. Further arguments never change. */
        suit = suit && a->outputs.count == 1 && is_condition(operand_in(a, a->outputs, 0)) &&
               b->outputs.count <= arguments.count && are_alike(b, b->outputs, b, b->inputs);
    if (!suit)
        return REFUSE(NN_BAD_DATA, "the inputs and outputs of %s do not match those of its models", op->kind->name);
    return NN_NO_ERROR;
}
