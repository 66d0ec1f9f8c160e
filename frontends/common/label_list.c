#include "label_list.h"

#include <stdlib.h>

void free_labels(label_list *labels) {
    free((void *)labels->names);
    free(labels->text);
    *labels = (label_list){0};
}

const char *place_by_number(label_list *labels, const size_t *numbers) {
    size_t count = 0;
    for (size_t i = 0; i < labels->count; i++)
        count = labels->names[i] && numbers[i] >= count ? numbers[i] + 1 : count;
    const char **names = (const char **)calloc(count + 1, sizeof *names), *problem = names ? NULL : "out of memory";
    for (size_t i = 0; !problem && i < labels->count; i++) {
        if (labels->names[i] && names[numbers[i]])
            problem = "it gives a class's number twice";
        else if (labels->names[i])
            names[numbers[i]] = labels->names[i];
    }
    free((void *)labels->names);
    *labels = (label_list){names ? count : 0, names, true, labels->text};
    return problem;
}
