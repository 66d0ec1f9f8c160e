/* Result codes, reference counts and time. Functions that return `int` give one of NNAPI's result codes, and whoever
 * first meets a failure prints its cause, since a code is all that the caller gets. */
#ifndef LINNET_NNAPI_BASE_H
#define LINNET_NNAPI_BASE_H

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "nnapi.h"
#include "stand_alone.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define NN_TRY(call)                                                                                                   \
    do {                                                                                                               \
        int tried_code = (call);                                                                                       \
        if (tried_code != NN_NO_ERROR)                                                                                 \
            return tried_code;                                                                                         \
    } while (0)

PRINTF_LIKE(2) void log_line(linnet_log_level level, const char *format, ...);
#define REFUSE(code, ...) (log_line(LINNET_LOG_ERROR, __VA_ARGS__), code)
#define NO_MEMORY() REFUSE(NN_OUT_OF_MEMORY, "out of memory")

/* For the public functions, whose names go into the message. */
#define REQUIRE_POINTERS(all_given)                                                                                    \
    do {                                                                                                               \
        if (!(all_given))                                                                                              \
            return REFUSE(NN_UNEXPECTED_NULL, "%s was given NULL", __func__);                                          \
    } while (0)

/* Reports a failure of Linnet's. Its code is `otherwise`, unless NNAPI has a closer one. */
int report(const linnet_error *error, int otherwise);

/* Zeroed, and NULL only on failure. */
static inline void *new_array(size_t count, size_t size) { return calloc(count ? count : 1, size); }
void *duplicate(const void *items, size_t count, size_t size);
/* Gives an array of `count` items room for one more. NULL on failure, which leaves the array as it was. */
void *grown(void *items, size_t count, size_t size);

/* Each object keeps alive those that it was made from, so programs may free them in any order. */
typedef atomic_size_t reference_count;
static inline void retain(const reference_count *count) { atomic_fetch_add((reference_count *)count, 1); }
static inline bool release_was_last(reference_count *count) { return atomic_fetch_sub(count, 1) == 1; }

uint64_t now_in_nanoseconds(void);

#endif
