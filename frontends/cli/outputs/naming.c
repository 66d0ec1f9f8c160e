/* Finds the labels for each output. */
#include "base/console.h"
#include "base/files.h"
#include "base/job.h"
#include "base/scope.h"
#include "base/utf8.h"
#include "outputs/outputs.h"

#include <string.h>

static void release_labels(void *list) { free_labels(list); }

static label_source read_source(const void *data, size_t size, const char *origin) {
    label_list *list = defer(release_labels, temporary(1, sizeof *list));
    const char *problem = parse_labels(data, size, list);
    if (problem)
        fail("cannot read %s as labels: %s", origin, problem);
    for (size_t i = 0; i < list->count; i++)
        if (list->names[i] && !is_utf8(list->names[i], strlen(list->names[i]))) {
            note_once("warning: %s is not UTF-8, so some letters of its labels cannot be shown", origin);
            break;
        }
    return (label_source){*list, origin};
}

const label_source *load_labels(const job *self, const char *path) {
    size_t count = port_count(self, OUTPUT);
    label_source *sources = temporary(count, sizeof *sources), given = {0};
    if (path) {
        file source = read_file(path);
        given = read_source(source.data, source.size, path);
    }
    for (size_t i = 0; i < count; i++) {
        const linnet_blob *packed = path ? NULL : packed_labels(self->model, main_position(self, OUTPUT, i));
        sources[i] =
            packed ? read_source(packed->data, packed->size, format_text("the model's %s", packed->name)) : given;
    }
    return sources;
}
