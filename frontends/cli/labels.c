/* Label files: one name a line, either in order of class or each behind its class's number. */
#include "cli.h"

#include <string.h>

enum { MAX_CLASS = 1000000 };

static bool is_blank(char c) { return c == ' ' || c == '\t'; }

static json_t *split_lines(const char *text, size_t size) {
    json_t *lines = json_array();
    size_t at = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    while (at < size) {
        size_t start = at;
        while (at < size && text[at] != '\n' && text[at] != '\r')
            at++;
        size_t end = at;
        at += at + 1 < size && text[at] == '\r' && text[at + 1] == '\n' ? 2 : 1;
        while (start < end && is_blank(text[start]))
            start++;
        while (start < end && is_blank(text[end - 1]))
            end--;
        json_array_append_new(lines, start < end ? json_text(text + start, end - start) : json_null());
    }
    while (json_is_null(json_array_get(lines, json_array_size(lines) - 1)))
        json_array_remove(lines, json_array_size(lines) - 1);
    return lines;
}

/* Reads lines like "3  cat" or "3:cat". Gives NULL unless all are so and the numbers rise. Names can begin with a
 * number too ("1 euro", "2 euro"), so a list that does not start at 0 needs a colon or a comma to count. */
static json_t *by_number(const json_t *lines) {
    json_t *labels = json_array();
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = json_string_value(json_array_get(lines, i));
        if (!line)
            continue;
        size_t digits = strspn(line, "0123456789"), gap = strspn(line + digits, " \t:,");
        unsigned long number = strtoul(line, NULL, 10);
        bool doubtful = json_array_size(labels) == 0 && number != 0 && is_blank(line[digits]);
        if (!digits || !gap || !line[digits + gap] || doubtful || number < json_array_size(labels) ||
            number > MAX_CLASS) {
            json_decref(labels);
            return NULL;
        }
        while (json_array_size(labels) < number)
            json_array_append_new(labels, json_null());
        json_array_append_new(labels, json_name(line + digits + gap));
    }
    return labels;
}

json_t *parse_labels(const char *text, size_t size) {
    json_t *lines = split_lines(text, size), *numbered = by_number(lines);
    if (!numbered)
        return lines;
    json_decref(lines);
    return numbered;
}
