/* Checks for control flow, variables and tables; see runtime/control.c and runtime/resources.c for what they do. */
#include "ops/control.h"

#define ANY_TYPE UINT32_MAX
#define KEY_TYPES (LN_TYPE(INT64) | LN_TYPE(STRING))
/* Early converters numbered variables with plain constants. */
#define HANDLE_TYPES (LN_TYPE(RESOURCE) | LN_TYPE(INT32))

static linnet_status match_types(const ln_subgraph *callee, int32_t index, const int32_t *ends, size_t end_count,
                                 ln_tensor *const *tensors, size_t count, const char *role, linnet_error *err) {
    if (end_count != count)
        return ln_fail(err, LINNET_BAD_MODEL, "subgraph %d has %zu %ss but must have %zu", index, end_count, role,
                       count);
    for (size_t i = 0; i < count; i++)
        if (callee->tensors[ends[i]].type != tensors[i]->type)
            return ln_fail(err, LINNET_BAD_MODEL, "%s %zu of subgraph %d is %s but must be %s", role, i, index,
                           linnet_type_name(callee->tensors[ends[i]].type), linnet_type_name(tensors[i]->type));
    return LINNET_OK;
}

/* The node's inputs from `first_argument` on go to the subgraph, which gives tensors like `results`. */
static linnet_status check_call(const ln_node *node, int32_t index, size_t first_argument, ln_tensor *const *results,
                                size_t result_count, linnet_error *err) {
    const ln_subgraph *callee = &node->source->subgraphs[index];
    LN_TRY(match_types(callee, index, callee->inputs, callee->input_count, node->in + first_argument,
                       node->in_count - first_argument, "input", err));
    /* Arguments are passed without a copy, so the subgraph must not write them. */
    for (size_t i = 0; i < callee->input_count; i++)
        if (callee->tensors[callee->inputs[i]].variable)
            return ln_fail(err, LINNET_UNSUPPORTED, "input %zu of subgraph %d is a variable", i, index);
    return match_types(callee, index, callee->outputs, callee->output_count, results, result_count, "output", err);
}

static linnet_status if_check(const ln_node *node, linnet_error *err) {
    const ln_if_attrs *attrs = node->attrs;
    LN_TRY(check_call(node, attrs->then_subgraph, 1, node->out, node->out_count, err));
    return check_call(node, attrs->else_subgraph, 1, node->out, node->out_count, err);
}

static linnet_status case_check(const ln_node *node, linnet_error *err) {
    ln_list branches = ((const ln_case_attrs *)node->attrs)->branches;
    if (!branches.count)
        return ln_fail(err, LINNET_BAD_MODEL, "it has no branch");
    for (size_t i = 0; i < branches.count; i++)
        LN_TRY(check_call(node, ((const int32_t *)branches.items)[i], 1, node->out, node->out_count, err));
    return LINNET_OK;
}

static linnet_status while_check(const ln_node *node, linnet_error *err) {
    const ln_while_attrs *attrs = node->attrs;
    ln_tensor verdict = {.type = LINNET_BOOL}, *verdicts[] = {&verdict};
    LN_TRY(check_call(node, attrs->cond_subgraph, 0, verdicts, 1, err));
    LN_TRY(check_call(node, attrs->body_subgraph, 0, node->in, node->in_count, err));
    return check_call(node, attrs->body_subgraph, 0, node->out, node->out_count, err);
}

static linnet_status call_check(const ln_node *node, linnet_error *err) {
    return check_call(node, ((const ln_call_attrs *)node->attrs)->subgraph, 0, node->out, node->out_count, err);
}

static linnet_status hashtable_check(const ln_node *node, linnet_error *err) {
    const ln_handle_attrs *attrs = node->attrs;
    const int32_t types[] = {attrs->key_type, attrs->value_type};
    for (size_t i = 0; i < LN_COUNT(types); i++)
        if (types[i] != LINNET_INT64 && types[i] != LINNET_STRING)
            return ln_fail(err, LINNET_UNSUPPORTED, "its keys and values must be int64 or string");
    return LINNET_OK;
}

static linnet_status import_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_type(node->in[1], KEY_TYPES, "the key tensor", err));
    return ln_expect_type(node->in[2], KEY_TYPES, "the value tensor", err);
}

static linnet_status find_check(const ln_node *node, linnet_error *err) {
    LN_TRY(import_check(node, err));
    return ln_expect_same_type(node->out[0], node->in[2], "the output", err);
}

static linnet_status size_check(const ln_node *node, linnet_error *err) {
    return ln_expect_type(node->out[0], LN_TYPE(INT64), "the output", err);
}

static const ln_attr if_attrs[] = {
    LN_ATTR("then_subgraph_index", SUBGRAPH, ln_if_attrs, then_subgraph, 0),
    LN_ATTR("else_subgraph_index", SUBGRAPH, ln_if_attrs, else_subgraph, 0),
    {0},
};

static const ln_attr case_attrs[] = {LN_ATTR("branch_subgraph_indices", SUBGRAPHS, ln_case_attrs, branches, 0), {0}};

static const ln_attr while_attrs[] = {
    LN_ATTR("cond_subgraph_index", SUBGRAPH, ln_while_attrs, cond_subgraph, 0),
    LN_ATTR("body_subgraph_index", SUBGRAPH, ln_while_attrs, body_subgraph, 0),
    {0},
};

static const ln_attr call_once_attrs[] = {LN_ATTR("init_subgraph_index", SUBGRAPH, ln_call_attrs, subgraph, 0), {0}};

static const ln_attr composite_attrs[] = {
    LN_ATTR("name", TEXT, ln_call_attrs, name, 0),
    LN_ATTR("decomposition_subgraph_index", SUBGRAPH, ln_call_attrs, subgraph, 0),
    {0},
};

static const ln_attr var_handle_attrs[] = {
    LN_ATTR("container", TEXT, ln_handle_attrs, container, 0),
    LN_ATTR("shared_name", TEXT, ln_handle_attrs, shared_name, 0),
    {0},
};

static const ln_attr hashtable_attrs[] = {
    LN_ATTR("table_id", INT, ln_handle_attrs, table_id, 0),
    LN_ATTR("key_dtype", ENUM, ln_handle_attrs, key_type, 0),
    LN_ATTR("value_dtype", ENUM, ln_handle_attrs, value_type, 0),
    {0},
};

/* Even a plain call counts as stateful, since its subgraph may assign a variable. */
#define RUNTIME(name, main_types) .code = LN_OP_##name, .traits = LN_RUNTIME | LN_STATEFUL, .types = (main_types)
#define CALLS(least_inputs) .min_inputs = (least_inputs), .max_inputs = LN_MANY, .max_outputs = LN_MANY
#define MAKES_HANDLE LN_ARITY(0, 0, 1), .state_size = sizeof(ln_handle_state)

const ln_op ln_op_if = {RUNTIME(IF, LN_TYPE(BOOL)), CALLS(1), LN_ATTRS(LN_IfOptions, ln_if_attrs, if_attrs),
                        .check = if_check};

const ln_op ln_op_stablehlo_case = {
    RUNTIME(STABLEHLO_CASE, LN_TYPE(INT32)),
    CALLS(1),
    LN_ATTRS(LN_StablehloCaseOptions, ln_case_attrs, case_attrs),
    .check = case_check,
};

const ln_op ln_op_while = {
    RUNTIME(WHILE, ANY_TYPE),
    CALLS(0),
    LN_ATTRS(LN_WhileOptions, ln_while_attrs, while_attrs),
    .check = while_check,
};

const ln_op ln_op_stablehlo_while = {
    RUNTIME(STABLEHLO_WHILE, ANY_TYPE),
    CALLS(0),
    LN_ATTRS(LN_StablehloWhileOptions, ln_while_attrs, while_attrs),
    .check = while_check,
};

const ln_op ln_op_call_once = {
    RUNTIME(CALL_ONCE, ANY_TYPE),
    LN_ARITY(0, 0, 0),
    LN_ATTRS(LN_CallOnceOptions, ln_call_attrs, call_once_attrs),
    .check = call_check,
};

const ln_op ln_op_stablehlo_composite = {
    RUNTIME(STABLEHLO_COMPOSITE, ANY_TYPE),
    CALLS(0),
    LN_ATTRS(LN_StableHLOCompositeOptions, ln_call_attrs, composite_attrs),
    .check = call_check,
};

const ln_op ln_op_var_handle = {
    RUNTIME(VAR_HANDLE, HANDLE_TYPES),
    MAKES_HANDLE,
    LN_ATTRS(LN_VarHandleOptions, ln_handle_attrs, var_handle_attrs),
};

const ln_op ln_op_read_variable = {RUNTIME(READ_VARIABLE, HANDLE_TYPES), LN_ARITY(1, 1, 1)};
const ln_op ln_op_assign_variable = {RUNTIME(ASSIGN_VARIABLE, HANDLE_TYPES), LN_ARITY(2, 2, 0)};

const ln_op ln_op_hashtable = {
    RUNTIME(HASHTABLE, LN_TYPE(RESOURCE)),
    MAKES_HANDLE,
    LN_ATTRS(LN_HashtableOptions, ln_handle_attrs, hashtable_attrs),
    .check = hashtable_check,
};

const ln_op ln_op_hashtable_import = {
    RUNTIME(HASHTABLE_IMPORT, LN_TYPE(RESOURCE)),
    LN_ARITY(3, 3, 0),
    .check = import_check,
};

const ln_op ln_op_hashtable_find = {RUNTIME(HASHTABLE_FIND, LN_TYPE(RESOURCE)), LN_ARITY(3, 3, 1), .check = find_check};
const ln_op ln_op_hashtable_size = {RUNTIME(HASHTABLE_SIZE, LN_TYPE(RESOURCE)), LN_ARITY(1, 1, 1), .check = size_check};
