#include "inputs/npz.h"

#include "base/archive.h"
#include "base/console.h"
#include "base/job.h"
#include "base/json.h"
#include "base/scope.h"
#include "base/text.h"
#include "inputs/array.h"
#include "inputs/npy.h"

#include <stdlib.h>
#include <string.h>

npz_member *read_npz(const file *source, size_t *count) {
    archive zip = open_archive(source, ".npz file");
    npz_member *members = temporary(*count = zip.count, sizeof *members);
    for (size_t i = 0; i < zip.count; i++) {
        size_t length = strlen(zip.names[i]) - (ends_with(zip.names[i], ".npy") ? strlen(".npy") : 0);
        members[i] = (npz_member){format_text("%.*s", (int)length, zip.names[i]), read_member(&zip, i)};
    }
    return members;
}

/* numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on. */
static size_t input_for(const job *self, const char *name, size_t first_input) {
    size_t input = find_port(self, INPUT, name);
    if (input == SIZE_MAX && strncmp(name, "arr_", 4) == 0 && name[4] && !name[4 + strspn(name + 4, "0123456789")])
        input = first_input + (size_t)strtol(name + 4, NULL, 10);
    return input < port_count(self, INPUT) ? input : SIZE_MAX;
}

void feed_npz(sample *self, size_t own_input, const file *source) {
    size_t count = 0, used = 0;
    const npz_member *members = read_npz(source, &count);
    bool named = self->plan->files[own_input].named;
    json_t *unused = json_temporary(json_array());
    for (size_t i = 0; i < count; i++) {
        const char *name = members[i].name;
        size_t input = input_for(self->job, name, own_input);
        if (count == 1 && (named || input == SIZE_MAX))
            input = own_input;
        /* A file that is given for an input takes precedence. */
        bool taken = input != own_input && input != SIZE_MAX && (named || self->plan->files[input].count);
        if (input == SIZE_MAX || taken || self->filled[input]) {
            append(unused, json_name(format_text("'%s'", name)));
            continue;
        }
        array values = parse_npy(&members[i].content);
        feed_array(self, input, members[i].content.path, "npz", &values);
        used++;
    }
    if (!used)
        fail("%s has no array for an open input: it holds %s, and the inputs are %s", source->path,
             count ? list_text(unused) : "none", port_names(self->job, INPUT));
    if (used < count)
        note_once("warning: no input takes these arrays of the .npz file: %s", list_text(unused));
}
