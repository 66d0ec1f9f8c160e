#include "translate/support.h"

#include "translate/operations.h"

static linnet_status check_nodes(const linnet_model *graph, linnet_error *error) {
    linnet_error cause;
    for (size_t i = 0; i < linnet_model_node_count(graph, 0); i++)
        if (linnet_model_check_node(graph, NULL, 0, i, &cause) != LINNET_OK)
            return FAIL(error, cause.status, "%s: %s", linnet_model_node(graph, 0, i)->op, cause.message);
    return LINNET_OK;
}

/* Options under which nothing is packed or rewritten, and no thread is started. */
static linnet_status create_bare_options(linnet_options **options, linnet_error *error) {
    TRY(linnet_options_create(options, error));
    TRY(linnet_options_set(*options, "backends", "reference", error));
    TRY(linnet_options_set(*options, "disable_passes", "all", error));
    return linnet_options_set(*options, "threads", "1", error);
}

static linnet_status check_shapes(const linnet_model *graph, linnet_error *error) {
    linnet_options *options = NULL;
    linnet_program *program = NULL;
    linnet_runner *runner = NULL;
    linnet_status status = create_bare_options(&options, error);
    if (status == LINNET_OK)
        status = linnet_program_create(graph, options, &program, error);
    if (status == LINNET_OK)
        status = linnet_runner_create(program, &runner, error);
    if (status == LINNET_OK)
        status = linnet_runner_prepare(runner, error);
    linnet_runner_destroy(runner);
    linnet_program_destroy(program);
    linnet_options_destroy(options);
    return status;
}

static linnet_status check_translation(const nn_model *model, const operation *op, const translation *made,
                                       check_depth depth, linnet_error *error) {
    linnet_error cause;
    linnet_status status = check_nodes(made->graph, &cause);
    if (status == LINNET_OK && depth == CHECK_SHAPES_TOO && has_declared_inputs(model, made))
        status = check_shapes(made->graph, &cause);
    if (status != LINNET_OK)
        set_error(error, status, "operation %zu (%s): %s", op->number, op->kind->name, cause.message);
    return status;
}

linnet_status check_operation(const nn_model *model, size_t place, check_depth depth, linnet_error *error) {
    const operation *op = &model->operations[place];
    if (is_control_flow(op)) {
        for (uint32_t i = 0; i < op->inputs.count; i++)
            if (operand_in(model, op->inputs, i)->callee)
                TRY(check_operations(operand_in(model, op->inputs, i)->callee, depth, error));
        return LINNET_OK;
    }
    translation alone = {0};
    linnet_status status = translate_alone(model, place, &alone, error);
    if (status == LINNET_OK && alone.graph)
        status = check_translation(model, op, &alone, depth, error);
    free_translation(&alone);
    return status;
}

/* Both branches of an IF may be one model. Checked anew each time, 32 levels of that would take 2^32 checks. */
linnet_status check_operations(const nn_model *model, check_depth depth, linnet_error *error) {
    atomic_uint *passed = (atomic_uint *)&model->passed_checks;
    if (atomic_load(passed) & 1u << depth)
        return LINNET_OK;
    for (size_t i = 0; i < model->operation_count; i++)
        TRY(check_operation(model, i, depth, error));
    atomic_fetch_or(passed, 1u << depth);
    return LINNET_OK;
}
