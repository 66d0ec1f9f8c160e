#include "stand_alone.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "setting_list.h"

void set_error(linnet_error *error, linnet_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
}

const char *log_level_name(linnet_log_level level) {
    static const char *const names[] = {"debug", "info", "warning", "error"};
    return names[level];
}

void print_log(void *user, linnet_log_level level, const char *message) {
    (void)user;
    fprintf(stderr, "linnet: %s: %s\n", log_level_name(level), message);
}

linnet_status compile_runner(const linnet_model *model, const linnet_options *options, linnet_runner **runner,
                             linnet_error *error) {
    linnet_program *program;
    TRY(linnet_program_create(model, options, &program, error));
    linnet_status status = linnet_runner_create(program, runner, error);
    linnet_program_destroy(program);
    return status;
}

linnet_status bind_or_copy_input(linnet_runner *runner, size_t input, const void *data, size_t size, bool *bound,
                                 linnet_error *error) {
    size_t element = linnet_type_bits(linnet_tensor_type(linnet_runner_input(runner, input))) / 8;
    *bound = element && (uintptr_t)data % element == 0;
    return (*bound ? linnet_runner_bind_input : linnet_runner_write_input)(runner, input, data, size, error);
}

void unbind_all(linnet_runner *runner) {
    for (size_t i = 0; i < linnet_runner_input_count(runner); i++)
        linnet_runner_bind_input(runner, i, NULL, 0, NULL);
    for (size_t i = 0; i < linnet_runner_output_count(runner); i++)
        linnet_runner_bind_output(runner, i, NULL, 0, NULL);
}

linnet_status set_named_option(void *options, const char *name, const char *value, linnet_error *error) {
    return linnet_options_set(options, name, value, error);
}

static linnet_status visit_each(char *rest, option_fn *visit, void *user, linnet_error *error) {
    for (const char *name, *value; next_setting(&rest, '=', &name, &value);)
        TRY(value ? visit(user, name, value, error)
                  : FAIL(error, LINNET_BAD_ARGUMENT, "'%.100s' is not of the form name=value", name));
    return LINNET_OK;
}

linnet_status visit_options(const char *source, const char *given, option_fn *visit, void *user, linnet_error *error) {
    char *list = strdup(given ? given : "");
    linnet_error cause;
    linnet_status status = list ? visit_each(list, visit, user, &cause) : OUT_OF_MEMORY(&cause);
    free(list);
    return status == LINNET_OK ? status : FAIL(error, status, "%s: %s", source, cause.message);
}

linnet_status visit_environment_options(option_fn *visit, void *user, linnet_error *error) {
    return visit_options("LINNET_OPTIONS", getenv("LINNET_OPTIONS"), visit, user, error);
}
