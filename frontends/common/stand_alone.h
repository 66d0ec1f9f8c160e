/* Errors, logging, options and the use of a runner, for the libraries that other programs load. */
#ifndef LINNET_COMMON_STAND_ALONE_H
#define LINNET_COMMON_STAND_ALONE_H

#include <linnet/linnet.h>

#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        linnet_status tried = (call);                                                                                  \
        if (tried != LINNET_OK)                                                                                        \
            return tried;                                                                                              \
    } while (0)

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

PRINTF_LIKE(3) void set_error(linnet_error *error, linnet_status status, const char *format, ...);
#define FAIL(error, status, ...) (set_error(error, status, __VA_ARGS__), status)
#define OUT_OF_MEMORY(error) FAIL(error, LINNET_OUT_OF_MEMORY, "out of memory")

/* As the option `log_level` spells it. */
const char *log_level_name(linnet_log_level level);
/* Writes a line to standard error: TFLite's own channels are for failures only. */
linnet_log_fn print_log;

/* Compiles a model for one runner, which then is all that keeps the program alive. */
linnet_status compile_runner(const linnet_model *model, const linnet_options *options, linnet_runner **runner,
                             linnet_error *error);
/* Binds the memory, or copies it if it is not aligned to its elements. Gives in `bound` which it was. */
linnet_status bind_or_copy_input(linnet_runner *runner, size_t input, const void *data, size_t size, bool *bound,
                                 linnet_error *error);
/* So that the runner holds no address of a buffer that is gone. */
void unbind_all(linnet_runner *runner);

typedef linnet_status option_fn(void *user, const char *name, const char *value, linnet_error *error);
/* `user` is a linnet_options. */
option_fn set_named_option;
/* Visits each name=value of a list with commas between them, which may be NULL. Errors begin with `source`. */
linnet_status visit_options(const char *source, const char *list, option_fn *visit, void *user, linnet_error *error);
/* The same for LINNET_OPTIONS. A program written for another runtime has no other way to give them. */
linnet_status visit_environment_options(option_fn *visit, void *user, linnet_error *error);

#endif
