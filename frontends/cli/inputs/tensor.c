#include "inputs/tensor.h"

#include "base/job.h"
#include "base/scope.h"
#include "base/text.h"

const linnet_tensor *declared_input(const job *self, size_t input) {
    if (self->shapes_given)
        return port_tensor(self, INPUT, input);
    return linnet_model_tensor(self->model, self->entry->subgraph, (size_t)self->entry->inputs[input]);
}

void fail_mismatch(const job *self, size_t input, const char *path, const char *what, const char *advice) {
    const linnet_tensor *tensor = declared_input(self, input);
    fail("%s is %s, but input %zu '%s' takes %s (%zu elements, %zu bytes)%s%s", path, what, input,
         port_name(self, INPUT, input), tensor_text(tensor), linnet_tensor_element_count(tensor),
         linnet_tensor_byte_size(tensor), advice ? "; " : "", advice ? advice : "");
}

void resize_input(const job *self, size_t input, const int32_t *dims, size_t rank) {
    linnet_error error;
    check(linnet_runner_resize(self->runner, input, dims, rank, &error), &error);
}

void write_input(const job *self, size_t input, const void *data, size_t size) {
    linnet_error error;
    check(linnet_runner_write_input(self->runner, input, data, size, &error), &error);
}

void write_strings(const job *self, size_t input, const char *const *strings, const size_t *lengths, size_t count) {
    linnet_error error;
    check(linnet_runner_write_strings(self->runner, input, strings, lengths, count, &error), &error);
}
