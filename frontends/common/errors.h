/* Making errors and passing them on, in the form that the library has. */
#ifndef LINNET_COMMON_ERRORS_H
#define LINNET_COMMON_ERRORS_H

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

#endif
