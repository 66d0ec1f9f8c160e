/* Matches an operation's operands against the spelling of its kind, which operations.h explains. */
#include <ctype.h>

#include "translate/operations.h"

/* Steps over a letter and its count, which is 0 for a star. */
static size_t take_letter(const char **at, char *letter) {
    *letter = *(*at)++;
    if (**at == '*')
        return (*at)++, 0;
    char *end = (char *)*at;
    size_t count = isdigit((unsigned char)**at) ? strtoul(*at, &end, 10) : 1;
    *at = end;
    return count;
}

/* The letter of one of `count` operands; 0 if the form cannot have that many. */
static char letter_at(const char *form, size_t count, size_t position) {
    size_t fixed = 0;
    bool starred = false;
    char letter = 0;
    for (const char *at = form; *at && *at != ' ' && !(*at == '|' && fixed == count);) {
        at += *at == '|';
        size_t repeats = take_letter(&at, &letter);
        fixed += repeats;
        starred |= !repeats;
    }
    if (starred ? count < fixed : count != fixed)
        return 0;
    const char *at = form;
    for (size_t passed = 0; passed <= position;) {
        at += *at == '|';
        size_t repeats = take_letter(&at, &letter);
        passed += repeats ? repeats : count - fixed;
    }
    return letter;
}

static bool can_have(const char *form, size_t count) { return count && letter_at(form, count, 0); }

static uint32_t types_of(char letter, int32_t main) {
    uint32_t same = UINT32_C(1) << main,
             real_scalar = main == NN_TENSOR_FLOAT16 ? TYPE_BIT(FLOAT16) : TYPE_BIT(FLOAT32);
    bool real = same & REAL_TENSORS;
    switch (letter) {
    case 'x': return same;
    case 'w': return same | SYMMETRIC_BYTE_TENSORS | (real ? BYTE_TENSORS : 0);
    case 's': return real ? same : TYPE_BIT(TENSOR_INT32);
    case 'n': return TYPE_BIT(TENSOR_INT32);
    case 'c': return TYPE_BIT(TENSOR_BOOL8);
    case 'r': return REAL_TENSORS;
    case 'q': return BYTE_TENSORS;
    case 'h': return TYPE_BIT(TENSOR_QUANT16_SYMM);
    case 't': return ANY_TENSOR;
    case 'i': return TYPE_BIT(INT32);
    case 'b': return TYPE_BIT(BOOL);
    case 'f': return real_scalar;
    case 'v': return real ? real_scalar : TYPE_BIT(INT32);
    case 'm': return TYPE_BIT(MODEL);
    default: return ~TYPE_BIT(MODEL);
    }
}

/* The type of the first operand that is spelled x; `fallback` if there is none. */
static int32_t find_main_type(const nn_model *model, operand_list list, const char *form, int32_t fallback) {
    for (uint32_t i = 0; i < list.count; i++)
        if (letter_at(form, list.count, i) == 'x')
            return operand_in(model, list, i)->type.code;
    return fallback;
}

/* The position of the first operand of a wrong type, or the count. Hosts give omitted operands any type. */
static uint32_t find_misfit(const nn_model *model, operand_list list, const char *form, int32_t main) {
    uint32_t i = 0;
    for (; i < list.count; i++) {
        const operand *o = operand_in(model, list, i);
        char letter = letter_at(form, list.count, i);
        bool excused = o->constant.state == VALUE_OMITTED && is_tensor(o->type.code) && strchr("wsnh", letter);
        if (!excused && !(types_of(letter, main) >> o->type.code & 1))
            break;
    }
    return i;
}

static int blame(const nn_model *model, const operation *op, bool is_output, uint32_t position, int32_t main) {
    return REFUSE(NN_BAD_DATA, "%s %u of %s cannot be %s, where it works on %s", is_output ? "output" : "input",
                  position, op->kind->name,
                  type_name(operand_in(model, is_output ? op->outputs : op->inputs, position)->type.code),
                  type_name(main));
}

static const char *next_form(const char *form) {
    const char *space = strchr(form, ' ');
    return space ? space + 1 : NULL;
}

static bool has_callees(const nn_model *model, const operation *op) {
    size_t first = op->code == NN_IF;
    return operand_in(model, op->inputs, first)->callee && operand_in(model, op->inputs, first + 1)->callee;
}

bool is_unsupported(const nn_model *model, const operation *op) {
    return !op->kind->inputs ||
           (op->inputs.count && op->kind->offered_types >> operand_in(model, op->inputs, 0)->type.code & 1);
}

int match_signature(const nn_model *model, operation *op) {
    const operation_kind *kind = op->kind;
    if (is_unsupported(model, op))
        return NN_NO_ERROR;
    if (!can_have(kind->outputs, op->outputs.count))
        return REFUSE(NN_BAD_DATA, "%s cannot have %u outputs", kind->name, op->outputs.count);
    /* Two forms may have the same length. The one that fits the farthest is taken to be meant. */
    int32_t main = find_main_type(model, op->outputs, kind->outputs, NN_TENSOR_FLOAT32);
    int64_t fitting = -1;
    size_t number = 0;
    for (const char *form = kind->inputs; form; form = next_form(form), number++) {
        if (!can_have(form, op->inputs.count))
            continue;
        main = find_main_type(model, op->inputs, form, main);
        uint32_t misfit = find_misfit(model, op->inputs, form, main);
        if (misfit > fitting) {
            fitting = misfit;
            op->form = number;
        }
    }
    if (fitting < 0)
        return REFUSE(NN_BAD_DATA, "%s cannot have %u inputs", kind->name, op->inputs.count);
    if (kind->main_types && !(kind->main_types >> main & 1))
        return REFUSE(NN_BAD_DATA, "%s does not work on %s", kind->name, type_name(main));
    if (fitting < op->inputs.count)
        return blame(model, op, false, (uint32_t)fitting, main);
    uint32_t misfit = find_misfit(model, op->outputs, kind->outputs, main);
    if (misfit < op->outputs.count)
        return blame(model, op, true, misfit, main);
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
