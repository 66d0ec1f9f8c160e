#include "cli.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

/* The length of the well-formed UTF-8 character at the start of `text`, or 0 if there is none. */
static size_t character_length(const char *text, size_t available) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned lead = (unsigned char)text[0];
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead > 0xF4 || length > available)
        return 0;
    uint32_t code = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((unsigned char)text[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | ((unsigned char)text[i] & 0x3F);
    }
    return code < least[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF) ? 0 : length;
}

/* A name in a model or a label file must not be able to drive the terminal. */
static void write_escaped(FILE *stream, const char *text) {
    for (size_t left = strlen(text); left;) {
        unsigned char first = (unsigned char)text[0];
        size_t length = character_length(text, left);
        if (length == 0 || first < 0x20 || first == 0x7F || (first == 0xC2 && (unsigned char)text[1] < 0xA0)) {
            fprintf(stream, "\\x%02x", first);
            length = 1;
        } else {
            fwrite(text, 1, length, stream);
        }
        text += length;
        left -= length;
    }
}

void print_text(const char *text) { write_escaped(stdout, text); }

__attribute__((format(printf, 2, 0))) static void say(const char *prefix, const char *format, va_list values) {
    char message[8192];
    vsnprintf(message, sizeof message, format, values);
    fflush(stdout);
    fputs(prefix, stderr);
    write_escaped(stderr, message);
}

void note(const char *format, ...) {
    va_list values;
    va_start(values, format);
    say("linnet: ", format, values);
    va_end(values);
    fputc('\n', stderr);
}

void fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    say("linnet: error: ", format, values);
    va_end(values);
    fputc('\n', stderr);
    _Exit(EXIT_BAD_INPUT);
}

void fail_usage(const char *format, ...) {
    va_list values;
    va_start(values, format);
    say("linnet: error: ", format, values);
    va_end(values);
    fputs("\nTry 'linnet --help'.\n", stderr);
    _Exit(EXIT_BAD_USAGE);
}

void finish_output(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output: %s", strerror(errno));
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        fail("out of memory");
    return memory;
}

json_t *json_text(const char *text, size_t length) {
    static const char replacement[] = {'\xEF', '\xBF', '\xBD'};
    char *valid = allocate(length, sizeof replacement);
    size_t used = 0;
    for (size_t at = 0; at < length;) {
        size_t taken = character_length(text + at, length - at), given = taken ? taken : sizeof replacement;
        memcpy(valid + used, taken ? text + at : replacement, given);
        used += given;
        at += taken ? taken : 1;
    }
    json_t *string = json_stringn(valid, used);
    free(valid);
    return string;
}

json_t *json_name(const char *name) { return name ? json_text(name, strlen(name)) : json_null(); }

json_t *json_measure(double value) { return isfinite(value) ? json_real(value) : json_null(); }

void print_json(const json_t *report) {
    /* Nine digits tell any two float32 values apart. */
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    putchar('\n');
}
