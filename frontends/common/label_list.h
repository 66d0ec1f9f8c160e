/* The names of classes, in order. */
#ifndef LINNET_COMMON_LABEL_LIST_H
#define LINNET_COMMON_LABEL_LIST_H

#include <stdbool.h>
#include <stddef.h>

enum { MAX_CLASS = 1000000 };

typedef struct label_list {
    size_t count;
    const char **names; /* NULL where a class has none. They are meant to be UTF-8, but not checked. */
    bool numbered;
    char *text;
} label_list;

void free_labels(label_list *labels);

/* Puts names that each have a number in `numbers` in order of class. Gives NULL, or else what is wrong. */
const char *place_by_number(label_list *labels, const size_t *numbers);

static inline bool is_quote(char c) { return c == '"' || c == '\''; }

#endif
