#include "labels.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "unicode.h"

enum { MAX_CLASS = 1000000 };

static char *trim(char *text) {
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && (end[-1] == ' ' || end[-1] == '\t');)
        *--end = '\0';
    return text;
}

/* A spreadsheet quotes a name that holds a comma, and doubles the quotes in it. */
static char *unquote(char *name) {
    size_t length = strlen(name);
    if (length < 2 || name[0] != '"' || name[length - 1] != '"')
        return name;
    for (size_t i = 1; i < length - 1; i++)
        if (name[i] == '"' && (++i == length - 1 || name[i] != '"'))
            return name;
    char *to = name;
    for (size_t i = 1; i < length - 1; i += name[i] == '"' ? 2 : 1)
        *to++ = name[i];
    *to = '\0';
    return name;
}

/* Where the name starts in a line like "3  cat", "3: cat", "3,cat" or "3. cat"; NULL for any other line. */
static const char *after_number(const char *line, unsigned long *number, bool *punctuated) {
    const char *digits = line + (*line == '"'), *end = digits + strspn(digits, "0123456789");
    if (end == digits || (*line == '"' && *end++ != '"'))
        return NULL;
    *number = strtoul(digits, NULL, 10);
    const char *name = end + strspn(end, " ");
    *punctuated = *name && (strchr("\t:,;|=", *name) || (strchr(".)", *name) && (name[1] == ' ' || name[1] == '\t')));
    name += *punctuated;
    name += strspn(name, " \t");
    return name > end && (*name || *punctuated) && *number <= MAX_CLASS ? name : NULL;
}

/* The number of classes if every line has a number, else 0. Names can begin with a number too ("1 star", "2 stars"),
 * so blanks alone do only if there is a class 0. */
static size_t count_numbered(const label_list *lines) {
    size_t count = 0;
    bool all_punctuated = true, has_zero = false;
    for (size_t i = 0; i < lines->count; i++) {
        unsigned long number;
        bool punctuated;
        if (!lines->names[i])
            continue;
        if (!after_number(lines->names[i], &number, &punctuated))
            return 0;
        all_punctuated &= punctuated;
        has_zero |= number == 0;
        count = number < count ? count : number + 1;
    }
    return all_punctuated || has_zero ? count : 0;
}

static const char *place_by_number(label_list *labels, size_t count) {
    const char **names = (const char **)calloc(count, sizeof *names), *problem = names ? NULL : "out of memory";
    for (size_t i = 0; !problem && i < labels->count; i++) {
        unsigned long number;
        bool punctuated;
        const char *name = labels->names[i] ? after_number(labels->names[i], &number, &punctuated) : NULL;
        if (name && names[number])
            problem = "it gives a class's number twice";
        else if (name)
            names[number] = name;
    }
    free((void *)labels->names);
    *labels = (label_list){names ? count : 0, names, true, labels->text};
    return problem;
}

const char *parse_labels(const void *data, size_t size, label_list *labels) {
    *labels = (label_list){.text = decode_text(data, size)};
    if (!labels->text)
        return "it is not text in UTF-8, or in UTF-16 with a byte-order mark";
    size_t lines = 1;
    for (const char *at = labels->text; *at; at++)
        lines += *at == '\n';
    labels->names = (const char **)calloc(lines, sizeof *labels->names);
    if (!labels->names)
        return "out of memory";
    char *rest = labels->text;
    for (size_t i = 0; rest; i++) {
        const char *line = trim(strsep(&rest, "\n"));
        labels->names[i] = *line ? line : NULL;
        labels->count = *line ? i + 1 : labels->count;
    }
    if (!labels->count)
        return "it holds no labels";
    size_t numbered = count_numbered(labels);
    const char *problem = numbered ? place_by_number(labels, numbered) : NULL;
    for (size_t i = 0; i < labels->count; i++)
        if (labels->names[i])
            labels->names[i] = *unquote((char *)labels->names[i]) ? labels->names[i] : NULL;
    return problem;
}

void free_labels(label_list *labels) {
    free((void *)labels->names);
    free(labels->text);
    *labels = (label_list){0};
}

/* "???" is how TensorFlow's detection models write it. */
static bool starts_with_background(const label_list *labels) {
    const char *name = labels->count ? labels->names[0] : NULL;
    if (!name)
        return false;
    name += strspn(name, "_");
    size_t length = strlen("background");
    return strcmp(name, "???") == 0 ||
           (strncasecmp(name, "background", length) == 0 && !name[length + strspn(name + length, "_")]);
}

const char *const *fit_labels(const label_list *labels, size_t classes) {
    if (labels->count == classes)
        return labels->names;
    return labels->count == classes + 1 && starts_with_background(labels) ? labels->names + 1 : NULL;
}

const char *const *fit_detector_labels(const label_list *labels, size_t *count) {
    if (!*count) /* Detectors have no class for the background, though their lists often do. */
        *count = labels->count - starts_with_background(labels);
    return fit_labels(labels, *count);
}

const linnet_blob *packed_labels(const linnet_model *model, size_t output) {
    size_t outputs = linnet_model_find_signature(model, NULL)->output_count, candidates = 0;
    for (size_t i = 0; i < outputs; i++)
        if (linnet_model_output_labels(model, i))
            return linnet_model_output_labels(model, output);
    const linnet_blob *found = NULL;
    for (size_t i = 0; i < linnet_model_file_count(model); i++)
        if (strcasestr(linnet_model_file(model, i)->name, "label")) {
            found = linnet_model_file(model, i);
            candidates++;
        }
    return candidates == 1 ? found : NULL;
}
