#include "errors.h"

#include <stdarg.h>
#include <stdio.h>

void set_error(linnet_error *error, linnet_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
}
