#include "inputs/sample.h"

#include "base/console.h"
#include "base/job.h"
#include "base/json.h"

void describe_input(sample *self, size_t input, const char *path, const char *kind, const char *conversion) {
    const char *name = port_name(self->job, INPUT, input);
    if (conversion)
        note_once("input %zu '%s': %s", input, name, conversion);
    self->filled[input] = true;
    json_array_set_new(self->inputs, input,
                       json_pack("{s:o, s:o, s:s, s:o}", "name", json_name(name), "file", json_name(path), "kind", kind,
                                 "conversion", json_name(conversion)));
}
