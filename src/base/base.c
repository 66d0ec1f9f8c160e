#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>

#define TEXT(x) #x
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *linnet_version(void) {
    return VERSION_TEXT(LINNET_VERSION_MAJOR, LINNET_VERSION_MINOR, LINNET_VERSION_PATCH);
}

const char *linnet_status_name(linnet_status status) {
    static const char *const names[] = {"ok",        "bad argument",  "bad model", "unsupported", "bad input",
                                        "I/O error", "out of memory", "cancelled", "system error"};
    return (size_t)status < LN_COUNT(names) ? names[status] : "unknown status";
}

static void append(linnet_error *err, const char *format, va_list arguments) {
    size_t used = strlen(err->message), room = sizeof err->message - used;
    int wanted = vsnprintf(err->message + used, room, format, arguments);
    if (wanted > 0 && (size_t)wanted >= room)
        memcpy(err->message + sizeof err->message - 4, "...", 4);
    /* Messages quote names from the file, which must not be able to drive the reader's terminal. */
    for (char *c = err->message + used; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
}

void ln_set_error(linnet_error *err, linnet_status status, const char *format, ...) {
    err->status = status;
    err->message[0] = 0;
    va_list arguments;
    va_start(arguments, format);
    append(err, format, arguments);
    va_end(arguments);
}

void ln_append_error(linnet_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(err, format, arguments);
    va_end(arguments);
}

void ln_prefix_error(linnet_error *err, const char *format, ...) {
    linnet_error cause = *err;
    err->message[0] = 0;
    va_list arguments;
    va_start(arguments, format);
    append(err, format, arguments);
    va_end(arguments);
    ln_append_error(err, ": %s", cause.message);
}

void ln_log(const ln_logger *logger, linnet_log_level level, const char *format, ...) {
    if (!logger->write || level < logger->level)
        return;
    linnet_error text;
    text.message[0] = 0;
    va_list arguments;
    va_start(arguments, format);
    append(&text, format, arguments);
    va_end(arguments);
    logger->write(logger->user, level, text.message);
}

static int lower_case(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

bool ln_same_ignoring_case(const char *a, const char *b, size_t most) {
    for (size_t i = 0; i < most && (a[i] || b[i]); i++)
        if (lower_case(a[i]) != lower_case(b[i]))
            return false;
    return true;
}

uint64_t ln_hash(const void *bytes, size_t count, uint64_t seed) {
    for (size_t at = 0; at < count; at += sizeof seed) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, ln_min(sizeof word, count - at));
        seed = (seed ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        seed ^= seed >> 32;
    }
    seed *= UINT64_C(0x9e3779b97f4a7c15);
    return seed ^ seed >> 32;
}
