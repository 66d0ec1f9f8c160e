/* Label files: one name a line, either in order of class or each behind its class's number; or a list or a dictionary
 * in Python or JSON. */
#ifndef LINNET_COMMON_LABELS_H
#define LINNET_COMMON_LABELS_H

#include <linnet/linnet.h>

typedef struct label_list {
    size_t count;
    const char **names; /* NULL where a class has none. They are meant to be UTF-8, but not checked. */
    bool numbered;
    char *text;
} label_list;

/* Gives NULL, or else what is wrong, such as "it holds no labels". Free the list either way. */
const char *parse_labels(const void *data, size_t size, label_list *labels);
void free_labels(label_list *labels);

/* The names of exactly that many classes: the whole list, or all but a "background" at its head. Otherwise NULL, since
 * a list of another length would give wrong names. */
const char *const *fit_labels(const label_list *labels, size_t classes);

/* The same for a detector. If it does not tell its classes, `*count` is 0, and becomes the number of names. */
const char *const *fit_detector_labels(const label_list *labels, size_t *count);

/* The labels that a model carries for a position among the main entry's outputs. If its metadata names none for any
 * output, that is the only packed file with "label" in its name. */
const linnet_blob *packed_labels(const linnet_model *model, size_t output);

#endif
