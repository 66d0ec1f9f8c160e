/* Decides what each output is, and which labels name its classes. A list that does not fit names nothing. */
#include "base/job.h"
#include "base/scope.h"
#include "base/text.h"
#include "common/values.h"
#include "outputs/outputs.h"

/* The input that a mask would lie over, or NULL. */
static const linnet_tensor *picture_input(const sample *fed) {
    if (fed->first_picture.path)
        return port_tensor(fed->job, INPUT, fed->picture_input);
    for (size_t i = 0; i < port_count(fed->job, INPUT); i++) {
        const linnet_tensor *input = port_tensor(fed->job, INPUT, i);
        image_layout layout;
        if (linnet_tensor_rank(input) == 4 && find_image_layout(input, &layout) && layout.channels == 3)
            return input;
    }
    return NULL;
}

static size_t last_size(const linnet_tensor *tensor) {
    size_t rank = linnet_tensor_rank(tensor);
    return rank ? (size_t)linnet_tensor_dims(tensor)[rank - 1] : 1;
}

/* The role that an output would have if labels confirmed it. */
static output_meaning guess_role(const sample *fed, size_t output) {
    const job *self = fed->job;
    const linnet_tensor *tensor = port_tensor(self, OUTPUT, output), *input = picture_input(fed);
    linnet_type type = linnet_tensor_type(tensor);
    size_t count = linnet_tensor_element_count(tensor);
    size_t chosen_from = classes_chosen_from(self->model, self->entry->subgraph, linnet_tensor_index(tensor));
    mask grid;
    if (!count || !linnet_tensor_data(tensor) || !has_real_values(type))
        return (output_meaning){.role = PLAIN_VALUES};
    if (input && find_mask(input, tensor, &grid))
        return (output_meaning){
            .role = MASK, .grid = grid, .classes = grid.holds_indices ? chosen_from : mask_class_count(&grid)};
    if (chosen_from)
        return (output_meaning){.role = CHOSEN_CLASSES, .classes = chosen_from};
    if (could_be_scores(tensor))
        return (output_meaning){.role = SCORES, .classes = count};
    if (is_float_type(type) || is_quantized(tensor))
        return (output_meaning){.role = count == 1 ? SCORES : SCORE_ROWS, .classes = last_size(tensor)};
    return (output_meaning){.role = PLAIN_VALUES};
}

/* What is left of a guess when no labels confirm it. */
static output_role unlabelled_role(const output_meaning *guess, bool is_alone) {
    const mask *grid = &guess->grid;
    switch (guess->role) {
    case SCORES: return is_alone && guess->classes > 1 ? SCORES : PLAIN_VALUES;
    case MASK:
        if (grid->channels == 3)
            return PICTURE;
        if (grid->channels > 1)
            return is_alone ? MASK : PLAIN_VALUES;
        /* Values that are neither probabilities nor logits are a grey picture, such as a depth map. */
        return grid->holds_indices || grid->low < 0 || grid->high <= 1 ? MASK : PICTURE;
    case DETECTED_CLASSES: return DETECTED_CLASSES;
    default: return PLAIN_VALUES;
    }
}

static bool apply_labels(output_meaning *self, const label_list *labels) {
    self->name_count = self->classes;
    if (self->role == DETECTED_CLASSES) {
        self->names = fit_detector_labels(labels, &self->name_count);
    } else if (self->classes) {
        self->names = fit_labels(labels, self->classes);
    } else if (self->role == MASK && mask_class_count(&self->grid) <= labels->count) {
        self->names = labels->names;
        self->name_count = labels->count;
    }
    return self->names;
}

static _Noreturn void fail_labels(const label_source *source, const output_meaning *nearest, bool labels_given) {
    const label_list *list = &source->list;
    if (!nearest)
        fail_all("%s cannot be used: no output of the model holds classes", source->origin);
    size_t classes = nearest->classes ? nearest->classes : mask_class_count(&nearest->grid);
    const char *advice = !labels_given ? "; give others with --labels, or none with --no-labels"
                         : list->count == classes + 1 && list->numbered && !list->names[0]
                             ? "; its numbers start at 1, and the model's at 0"
                         : list->count == classes + 1 ? "; one more is allowed only if the first is \"background\""
                         : list->count + 1 == classes
                             ? "; if class 0 is the background, add a first line that says \"background\""
                             : "";
    fail_all("%s has %zu label%s, but the model has %s%zu classes%s", source->origin, list->count, plural(list->count),
             nearest->classes ? "" : "at least ", classes, advice);
}

static size_t distance(size_t a, size_t b) { return a > b ? a - b : b - a; }

static void name_classes(const run_meaning *self, const label_source *labels, bool labels_given) {
    const output_meaning *nearest = NULL;
    const label_source *unused = NULL;
    bool any_fit = false;
    for (size_t i = 0; i < port_count(self->job, OUTPUT); i++) {
        output_meaning *output = &self->outputs[i];
        if (!labels[i].origin || output->role == PLAIN_VALUES)
            continue;
        any_fit |= apply_labels(output, &labels[i].list);
        size_t count = labels[i].list.count;
        if (!nearest || distance(output->classes, count) < distance(nearest->classes, unused->list.count)) {
            nearest = output;
            unused = &labels[i];
        }
    }
    /* Labels that a model carries for something else than these outputs' classes are no mismatch. */
    bool concerned = labels_given || (nearest && nearest->role != SCORE_ROWS);
    if (!any_fit && concerned && port_count(self->job, OUTPUT))
        fail_labels(unused ? unused : labels, nearest, labels_given);
}

run_meaning interpret_outputs(const sample *fed, const label_source *labels, bool labels_given) {
    const job *running = fed->job;
    size_t count = port_count(running, OUTPUT);
    run_meaning self = {.job = running, .outputs = temporary(count, sizeof *self.outputs)};
    self.detects = find_detector(running->model, running->entry->subgraph, running->runner, &self.detector);
    for (size_t i = 0; !self.detects && i < count; i++)
        self.outputs[i] = guess_role(fed, i);
    if (self.detects)
        self.outputs[self.detector.classes] =
            (output_meaning){.role = DETECTED_CLASSES, .classes = self.detector.class_count};
    if (labels)
        name_classes(&self, labels, labels_given);
    for (output_meaning *output = self.outputs; output < self.outputs + count; output++)
        if (!output->names)
            output->role = unlabelled_role(output, count == 1);
    return self;
}

size_t first_with_role(const run_meaning *meaning, output_role role) {
    for (size_t i = 0; i < port_count(meaning->job, OUTPUT); i++)
        if (meaning->outputs[i].role == role)
            return i;
    return SIZE_MAX;
}

const char *class_name(const output_meaning *self, size_t index) {
    if (self->names && !self->classes && index != SIZE_MAX && index >= self->name_count)
        fail("the model gave class %zu, but there are only %zu labels", index, self->name_count);
    return self->names && index < self->name_count ? self->names[index] : NULL;
}
