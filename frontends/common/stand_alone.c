#include "stand_alone.h"

#include <stdarg.h>
#include <stdio.h>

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
