/* Errors, logging, options and the use of a runner, for the libraries that other programs load. */
#ifndef LINNET_COMMON_STAND_ALONE_H
#define LINNET_COMMON_STAND_ALONE_H

#include <linnet/linnet.h>

#include "errors.h"
#include "setting_list.h"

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

#endif
