#include "results.h"

#include <math.h>
#include <string.h>

#include "values.h"

enum { MAX_CLASS = 1000000, DETECTOR_OUTPUTS = 4, SMALLEST_MASK_SIDE = 2, COARSEST_MASK = 20 };

bool could_be_scores(const linnet_tensor *tensor) {
    size_t count = linnet_tensor_element_count(tensor);
    linnet_type type = linnet_tensor_type(tensor);
    bool is_row = false;
    for (size_t i = 0; i < linnet_tensor_rank(tensor); i++)
        is_row |= count > 1 && (size_t)linnet_tensor_dims(tensor)[i] == count;
    return is_row && (is_float_type(type) || is_quantized(tensor) || type == LINNET_UINT8 || type == LINNET_INT8);
}

size_t top_classes(const linnet_tensor *scores, size_t *best, size_t most) {
    size_t kept = 0;
    for (size_t i = 0; i < linnet_tensor_element_count(scores); i++) {
        double score = real_value(scores, i);
        if (isnan(score))
            continue;
        size_t place = kept;
        for (; place && real_value(scores, best[place - 1]) < score; place--)
            if (place < most)
                best[place] = best[place - 1];
        if (place < most)
            best[place] = i;
        kept += kept < most;
    }
    return kept;
}

static bool keeps_values(const char *op) {
    static const char *const ops[] = {"CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "RESIZE_NEAREST_NEIGHBOR"};
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        if (strcmp(op, ops[i]) == 0)
            return true;
    return false;
}

static size_t size_along(const linnet_tensor *tensor, const linnet_tensor *axis) {
    if (!linnet_tensor_data(axis) || linnet_tensor_element_count(axis) != 1)
        return 0;
    double rank = (double)linnet_tensor_rank(tensor), given = stored_value(axis, 0);
    return given >= -rank && given < rank ? (size_t)linnet_tensor_dims(tensor)[(size_t)fmod(given + rank, rank)] : 0;
}

size_t classes_chosen_from(const linnet_model *model, size_t subgraph, size_t tensor) {
    for (size_t n = linnet_model_node_count(model, subgraph); n--;) {
        const linnet_node *node = linnet_model_node(model, subgraph, n);
        if (node->output_count != 1 || (size_t)node->outputs[0] != tensor || !node->input_count)
            continue;
        if (strcmp(node->op, "ARG_MAX") == 0 && node->input_count == 2)
            return size_along(linnet_model_tensor(model, subgraph, (size_t)node->inputs[0]),
                              linnet_model_tensor(model, subgraph, (size_t)node->inputs[1]));
        if (!keeps_values(node->op))
            break;
        tensor = (size_t)node->inputs[0];
    }
    return 0;
}

/* The position of the output that a tensor is, or becomes by a change of type alone. */
static size_t output_from(const linnet_model *model, size_t subgraph, const linnet_runner *runner, int32_t tensor) {
    for (size_t n = 0;; n++) {
        for (size_t i = 0; i < linnet_runner_output_count(runner); i++)
            if (linnet_tensor_index(linnet_runner_output(runner, i)) == (size_t)tensor)
                return i;
        const linnet_node *node;
        while ((node = linnet_model_node(model, subgraph, n)) &&
               !(node->input_count && node->output_count && node->inputs[0] == tensor && strstr(node->op, "QUANTIZE")))
            n++;
        if (!node)
            return SIZE_MAX;
        tensor = node->outputs[0];
    }
}

static bool find_by_operator(const linnet_model *model, size_t subgraph, const linnet_runner *runner, detector *found) {
    const linnet_node *node;
    for (size_t n = 0; (node = linnet_model_node(model, subgraph, n)); n++) {
        if (strcmp(node->op, "TFLite_Detection_PostProcess") != 0 || node->output_count != DETECTOR_OUTPUTS)
            continue;
        size_t *places[] = {&found->boxes, &found->classes, &found->scores, &found->count};
        for (size_t i = 0; i < DETECTOR_OUTPUTS; i++)
            if ((*places[i] = output_from(model, subgraph, runner, node->outputs[i])) == SIZE_MAX)
                return false;
        linnet_attribute attribute;
        for (size_t i = 0; linnet_model_node_attribute(model, subgraph, n, i, &attribute); i++)
            if (strcmp(attribute.name, "num_classes") == 0)
                found->class_count = (size_t)load_value(attribute.type, attribute.values, 0);
        return true;
    }
    return false;
}

static bool all_whole(const linnet_tensor *tensor) {
    for (size_t i = 0; i < linnet_tensor_element_count(tensor); i++)
        if (real_value(tensor, i) != floor(real_value(tensor, i)))
            return false;
    return true;
}

/* Four outputs of [N, 4], N, N and 1 elements, in any order. Classes are whole numbers, and scores seldom are. */
static bool find_by_shapes(const linnet_runner *runner, detector *found) {
    if (linnet_runner_output_count(runner) != DETECTOR_OUTPUTS)
        return false;
    size_t *places[] = {&found->count, &found->classes, &found->scores, &found->boxes}, sizes[DETECTOR_OUTPUTS];
    for (size_t i = 0; i < DETECTOR_OUTPUTS; i++) {
        const linnet_tensor *output = linnet_runner_output(runner, i);
        if (!has_real_values(linnet_tensor_type(output)) || !linnet_tensor_data(output))
            return false;
        size_t size = linnet_tensor_element_count(output), place = i;
        for (; place && sizes[place - 1] > size; place--) {
            sizes[place] = sizes[place - 1];
            *places[place] = *places[place - 1];
        }
        sizes[place] = size;
        *places[place] = i;
    }
    const linnet_tensor *boxes = linnet_runner_output(runner, found->boxes);
    size_t rank = linnet_tensor_rank(boxes), first = found->classes;
    if (sizes[0] != 1 || sizes[1] < 2 || sizes[1] != sizes[2] || sizes[3] != 4 * sizes[1] ||
        linnet_tensor_dims(boxes)[rank - 1] != 4)
        return false;
    if (!all_whole(linnet_runner_output(runner, first))) {
        found->classes = found->scores;
        found->scores = first;
    }
    return all_whole(linnet_runner_output(runner, found->classes)) &&
           all_whole(linnet_runner_output(runner, found->count));
}

bool find_detector(const linnet_model *model, size_t subgraph, const linnet_runner *runner, detector *found) {
    *found = (detector){0};
    return find_by_operator(model, subgraph, runner, found) || find_by_shapes(runner, found);
}

size_t detection_count(const detector *self, const linnet_runner *runner) {
    double room = (double)linnet_tensor_element_count(linnet_runner_output(runner, self->scores));
    return (size_t)fmin(fmax(round(real_value(linnet_runner_output(runner, self->count), 0)), 0), room);
}

detection detection_at(const detector *self, const linnet_runner *runner, size_t index) {
    double number = round(real_value(linnet_runner_output(runner, self->classes), index));
    detection result = {.score = real_value(linnet_runner_output(runner, self->scores), index),
                        .class_index = number >= 0 && number <= MAX_CLASS ? (size_t)number : SIZE_MAX};
    for (size_t i = 0; i < 4; i++)
        result.box[i] = real_value(linnet_runner_output(runner, self->boxes), 4 * index + i);
    return result;
}

/* Whether two sides are those of a picture, scaled alike as far as rounding allows. */
static bool same_aspect(const int32_t *sides, const int32_t *picture) {
    return sides[0] >= SMALLEST_MASK_SIDE && sides[1] >= SMALLEST_MASK_SIDE &&
           fabs((double)sides[0] * picture[1] - (double)sides[1] * picture[0]) <= fmax(picture[0], picture[1]);
}

static bool find_mask_sides(const linnet_tensor *input, const linnet_tensor *output, mask *found) {
    image_layout layout;
    size_t rank = linnet_tensor_rank(output);
    const int32_t *dims = linnet_tensor_dims(output);
    if (linnet_tensor_rank(input) < 3 || !find_image_layout(input, &layout) || rank < 3 || rank > 4 || dims[0] != 1)
        return false;
    const int32_t *picture = linnet_tensor_dims(input) + layout.height_axis;
    /* A converter may have changed the layout at only one end. */
    bool first_fits = rank == 4 && same_aspect(dims + 2, picture), last_fits = same_aspect(dims + 1, picture);
    bool planar = first_fits && (layout.planar || !last_fits);
    *found = (mask){.tensor = output,
                    .height = (size_t)dims[1 + planar],
                    .width = (size_t)dims[2 + planar],
                    .channels = rank == 3 ? 1 : (size_t)dims[planar ? 1 : 3],
                    .planar = planar};
    /* Anything coarser is a backbone's features or a detector's grid. */
    bool fine_enough = found->height * COARSEST_MASK >= (size_t)picture[0];
    return (planar || last_fits) && found->channels && fine_enough && same_aspect(picture, picture);
}

bool find_mask(const linnet_tensor *input, const linnet_tensor *output, mask *found) {
    linnet_type type = linnet_tensor_type(output);
    if (!has_real_values(type) || !linnet_tensor_data(output) || !find_mask_sides(input, output, found))
        return false;
    if (found->channels > 1)
        return true;
    found->holds_indices = !is_float_type(type) && !is_quantized(output);
    for (size_t i = 0; i < found->height * found->width; i++) {
        found->low = fmin(found->low, real_value(output, i));
        found->high = fmax(found->high, real_value(output, i));
    }
    return !found->holds_indices || (found->low >= 0 && found->high <= MAX_CLASS);
}

size_t mask_class(const mask *self, size_t pixel) {
    if (self->holds_indices)
        return (size_t)real_value(self->tensor, pixel);
    if (self->channels == 1) /* A probability, or else a logit. */
        return real_value(self->tensor, pixel) > (self->low >= 0 && self->high <= 1 ? 0.5 : 0);
    size_t first = self->planar ? pixel : pixel * self->channels,
           stride = self->planar ? self->height * self->width : 1;
    size_t best = 0;
    double highest = -INFINITY;
    for (size_t c = 0; c < self->channels; c++) {
        double score = real_value(self->tensor, first + c * stride);
        if (score > highest) {
            highest = score;
            best = c;
        }
    }
    return best;
}

size_t mask_class_count(const mask *self) {
    return self->holds_indices ? (size_t)self->high + 1 : self->channels == 1 ? 2 : self->channels;
}
