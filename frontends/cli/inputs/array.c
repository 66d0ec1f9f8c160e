#include "inputs/array.h"

#include "base/console.h"
#include "base/job.h"
#include "base/scope.h"
#include "base/text.h"
#include "common/values.h"
#include "inputs/sample.h"
#include "inputs/tensor.h"

#include <math.h>
#include <string.h>

bool shape_for_count(const job *self, size_t input, size_t count, int32_t *dims) {
    const linnet_tensor *tensor = declared_input(self, input);
    size_t rank = linnet_tensor_rank(tensor), declared_rank, open_axis = SIZE_MAX, others = 1;
    const int32_t *declared = linnet_tensor_declared_dims(tensor, &declared_rank);
    memcpy(dims, linnet_tensor_dims(tensor), rank * sizeof *dims);
    if (count == linnet_tensor_element_count(tensor))
        return true;
    /* An open batch stays 1 if another size is open too. Any more open sizes would leave a choice. */
    for (size_t i = 0; declared_rank == rank && i < rank; i++)
        if (declared[i] < 0) {
            if (open_axis != SIZE_MAX && open_axis != 0)
                return false;
            open_axis = i;
        }
    for (size_t i = 0; i < rank; i++)
        others *= i == open_axis ? 1 : (size_t)dims[i];
    if (open_axis == SIZE_MAX || !others || count % others || count / others > INT32_MAX)
        return false;
    dims[open_axis] = (int32_t)(count / others);
    return true;
}

bool same_but_for_ones(const array *values, const int32_t *dims, size_t rank) {
    for (size_t i = 0, j = 0;; i++, j++) {
        while (i < values->rank && values->dims[i] == 1)
            i++;
        while (j < rank && dims[j] == 1)
            j++;
        if (i == values->rank || j == rank)
            return i == values->rank && j == rank;
        if (values->dims[i] != dims[j])
            return false;
    }
}

bool fits_declared(const array *values, const linnet_tensor *tensor, int32_t *dims) {
    size_t rank;
    const int32_t *declared = linnet_tensor_declared_dims(tensor, &rank);
    bool fits = values->rank <= rank && rank == linnet_tensor_rank(tensor);
    for (size_t i = 0; fits && i < rank; i++) {
        dims[i] = i + values->rank < rank ? 1 : values->dims[i + values->rank - rank];
        fits = declared[i] < 0 || declared[i] == dims[i];
    }
    return fits;
}

static bool take_shape(const sample *self, size_t input, const array *values) {
    const linnet_tensor *tensor = declared_input(self->job, input);
    int32_t dims[LINNET_MAX_RANK];
    size_t rank = linnet_tensor_rank(tensor);
    if (self->plan->settings.resize)
        resize_input(self->job, input, values->dims, values->rank);
    else if (fits_declared(values, tensor, dims) || (shape_for_count(self->job, input, values->count, dims) &&
                                                     (values->rank == 1 || same_but_for_ones(values, dims, rank))))
        resize_input(self->job, input, dims, rank);
    else
        return false;
    return true;
}

static void write_padded_strings(const job *self, size_t input, const array *values) {
    const char **strings = (const char **)temporary(values->count, sizeof *strings);
    size_t *lengths = temporary(values->count, sizeof *lengths);
    for (size_t i = 0; i < values->count; i++) {
        strings[i] = (const char *)values->data + i * values->element_size;
        for (lengths[i] = values->element_size; lengths[i] && !strings[i][lengths[i] - 1];)
            lengths[i]--;
    }
    write_strings(self, input, strings, lengths, values->count);
}

/* Floats may round. Nothing else is allowed to change a value. */
static void write_converted(const job *self, size_t input, const char *path, const array *values, bool quantize) {
    const linnet_tensor *tensor = port_tensor(self, INPUT, input);
    linnet_type type = linnet_tensor_type(tensor);
    void *data = temporary(linnet_tensor_byte_size(tensor), 1);
    size_t clipped = 0;
    for (size_t i = 0; i < values->count; i++) {
        double value = load_value(values->type, values->data, i), zero_point = 0;
        double scale = quantize ? scale_at(tensor, i, &zero_point) : 1;
        if (quantize)
            store_real(tensor, data, i, value);
        else
            store_value(type, data, i, value);
        double kept = scale * (load_value(type, data, i) - zero_point);
        clipped += quantize && fabs(kept - value) > 1.5 * scale;
        bool exact = kept == value && (fabs(value) < 0x1p53 || is_float_type(values->type));
        if (quantize ? isnan(value) : is_float_type(type) ? isfinite(value) && !isfinite(kept) : !exact)
            fail("%s: element %zu is %.9g, which input %zu '%s' cannot hold as %s%s", path, i, value, input,
                 port_name(self, INPUT, input), linnet_type_name(type),
                 is_quantized(tensor) && !quantize ? "; if these are real values and not stored ones, add --quantize"
                                                   : "");
    }
    if (clipped)
        note("warning: %s: %zu value%s outside the range of input %zu, and clipped", path, clipped,
             clipped == 1 ? " is" : "s are", input);
    write_input(self, input, data, linnet_tensor_byte_size(tensor));
}

void feed_array(sample *self, size_t input, const char *path, const char *kind, const array *values) {
    const linnet_tensor *tensor = port_tensor(self->job, INPUT, input);
    linnet_type type = linnet_tensor_type(tensor);
    bool quantize = self->plan->settings.quantize && is_quantized(tensor), as_is = values->type == type && !quantize;
    if (!(as_is || (has_real_values(values->type) && has_real_values(type))) || !take_shape(self, input, values))
        fail_mismatch(self->job, input, path,
                      format_text("%s %s", linnet_type_name(values->type), shape_text(values->dims, values->rank)),
                      NULL);
    if (type == LINNET_STRING)
        write_padded_strings(self->job, input, values);
    else if (as_is)
        write_input(self->job, input, values->data, values->count * values->element_size);
    else
        write_converted(self->job, input, path, values, quantize);

    bool from_text = strcmp(kind, "text") == 0;
    self->plan->effects->resizable |= !from_text;
    self->plan->effects->quantized |= quantize;
    const char *conversion = NULL;
    if (quantize)
        conversion = "real values, quantized";
    else if (!as_is && is_quantized(tensor))
        conversion = "the numbers are taken as stored values (--quantize takes them as real ones)";
    else if (!as_is && !from_text)
        conversion = format_text("converted from %s", linnet_type_name(values->type));
    describe_input(self, input, path, kind, conversion);
}
