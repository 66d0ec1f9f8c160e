#include "base.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

void log_line(linnet_log_level level, const char *format, ...) {
    char message[sizeof(linnet_error) + 200] = "NNAPI: ";
    size_t prefix = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + prefix, sizeof message - prefix, format, arguments);
    va_end(arguments);
    print_log(NULL, level, message);
}

int report(const linnet_error *error, int otherwise) {
    log_line(LINNET_LOG_ERROR, "%s", error->message);
    if (error->status == LINNET_OUT_OF_MEMORY)
        return NN_OUT_OF_MEMORY;
    return error->status == LINNET_CANCELLED ? NN_MISSED_DEADLINE_TRANSIENT : otherwise;
}

void *duplicate(const void *items, size_t count, size_t size) {
    void *copy = new_array(count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

/* The capacity is the next power of two, so it need not be stored. */
void *grown(void *items, size_t count, size_t size) {
    if (count & (count - 1))
        return items;
    return count < SIZE_MAX / 2 / size ? realloc(items, (count ? 2 * count : 1) * size) : NULL;
}

uint64_t now_in_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}
