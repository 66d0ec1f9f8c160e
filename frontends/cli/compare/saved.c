/* Outputs that another run, or another runtime, has saved. */
#include "base/console.h"
#include "base/files.h"
#include "base/job.h"
#include "base/scope.h"
#include "base/text.h"
#include "common/unicode.h"
#include "compare/compare.h"
#include "inputs/npy.h"
#include "inputs/npz.h"
#include "inputs/numbers.h"

#include <string.h>

/* ExecuteNetwork may put a name and a colon before the numbers. */
static const char *after_name(const char *text) {
    const char *colon = strstr(text, ": ");
    return colon && colon < text + strcspn(text, "\n") ? colon + 2 : text;
}

array read_saved_values(const char *path, const linnet_tensor *tensor, bool *is_text) {
    file source = read_file(path);
    *is_text = false;
    if (is_npy(&source) || ends_with(path, ".npy"))
        return parse_npy(&source);
    const char *text = ends_with(path, ".raw") || ends_with(path, ".bin") ? NULL : as_numbers(&source);
    *is_text = text;
    if (text)
        return parse_numbers(path, after_name(text), linnet_tensor_type(tensor));
    array values = tensor_array(tensor, false);
    if (!numpy_kind(linnet_tensor_type(tensor)) || source.size != linnet_tensor_byte_size(tensor))
        fail("%s is no .npy file and no text, and has %zu bytes where %s has %zu", path, source.size,
             tensor_text(tensor), linnet_tensor_byte_size(tensor));
    values.data = source.data;
    return values;
}

/* By the output's name, or as "out0" or "arr_0". */
static size_t output_named(const job *self, const char *name) {
    size_t found = find_port(self, OUTPUT, name);
    for (size_t i = 0; found == SIZE_MAX && i < port_count(self, OUTPUT); i++)
        if (strcmp(name, format_text("out%zu", i)) == 0 || strcmp(name, format_text("arr_%zu", i)) == 0)
            found = i;
    return found;
}

static void read_named_outputs(const job *self, const char *path, array *outputs) {
    file source = read_file(path);
    size_t count = 0;
    const npz_member *members = read_npz(&source, &count);
    for (size_t i = 0; i < count; i++) {
        size_t output = count == 1 && port_count(self, OUTPUT) == 1 ? 0 : output_named(self, members[i].name);
        if (output != SIZE_MAX)
            outputs[output] = parse_npy(&members[i].content);
        else if (find_port(self, INPUT, members[i].name) == SIZE_MAX)
            note_once("warning: the array '%s' of %s is no output; those are %s", members[i].name, path,
                      port_names(self, OUTPUT));
    }
}

array *read_saved_outputs(const job *self, const char *const *paths, size_t count) {
    array *outputs = temporary(port_count(self, OUTPUT), sizeof *outputs);
    for (size_t i = 0, next = 0; i < count; i++) {
        bool is_text;
        if (paths[i] && ends_with(paths[i], ".npz"))
            read_named_outputs(self, paths[i], outputs);
        else if (next == port_count(self, OUTPUT))
            fail("the model has %zu output%s, but there are more files to compare with", next, plural(next));
        else if (next++, paths[i])
            outputs[next - 1] = read_saved_values(paths[i], port_tensor(self, OUTPUT, next - 1), &is_text);
    }
    return outputs;
}
