/* What `linnet run` says about the outputs. */
#include "base/job.h"
#include "base/json.h"
#include "base/scope.h"
#include "common/values.h"
#include "outputs/outputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_COUNT = 8, FIRST_ROWS = 100 };

static bool is_complex(linnet_type type) { return type == LINNET_COMPLEX64 || type == LINNET_COMPLEX128; }

json_t *json_element(const linnet_tensor *tensor, size_t index) {
    linnet_type type = linnet_tensor_type(tensor);
    const void *data = linnet_tensor_data(tensor);
    if (type == LINNET_STRING) {
        size_t length = 0;
        const char *text = linnet_tensor_string(tensor, index, &length);
        return json_text(text, length);
    }
    if (is_complex(type)) {
        linnet_type part = type == LINNET_COMPLEX64 ? LINNET_FLOAT32 : LINNET_FLOAT64;
        return json_pack("[o, o]", json_measure(load_value(part, data, 2 * index)),
                         json_measure(load_value(part, data, 2 * index + 1)));
    }
    double value = real_value(tensor, index);
    if (is_float_type(type) || is_quantized(tensor) || (type == LINNET_UINT64 && value >= 0x1p63))
        return json_measure(value);
    int64_t exact = 0;
    if (linnet_type_bits(type) == 64) /* A double would lose its last digits. */
        memcpy(&exact, (const char *)data + index * sizeof exact, sizeof exact);
    return json_integer(exact ? exact : (json_int_t)value);
}

static void add_statistics(json_t *summary, const linnet_tensor *tensor) {
    size_t count = linnet_tensor_element_count(tensor), finite = 0, nans = 0;
    double low = INFINITY, high = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++) {
        double value = real_value(tensor, i);
        nans += isnan(value) != 0;
        if (!isfinite(value))
            continue;
        low = value < low ? value : low;
        high = value > high ? value : high;
        sum += value;
        finite++;
    }
    put(summary, "min", json_measure(low));
    put(summary, "max", json_measure(high));
    put(summary, "mean", json_measure(finite ? sum / (double)finite : NAN));
    put(summary, "non_finite", json_size(count - finite));
    put(summary, "nan", json_size(nans));
}

static json_t *describe_class(const output_meaning *meaning, size_t index, const char *measure, double value) {
    json_t *label = json_name(class_name(meaning, index));
    json_t *entry =
        json_pack("{s:o, s:o}", "index", index == SIZE_MAX ? json_null() : json_size(index), "label", label);
    if (measure)
        put(entry, measure, json_measure(value));
    return entry;
}

static json_t *describe_top(const linnet_tensor *tensor, const output_meaning *meaning, size_t most) {
    most = most < meaning->classes ? most : meaning->classes;
    size_t *best = temporary(most, sizeof *best), found = top_classes(tensor, best, most);
    json_t *top = json_array();
    for (size_t i = 0; i < found; i++)
        append(top, describe_class(meaning, best[i], "score", real_value(tensor, best[i])));
    return top;
}

static json_t *describe_row(const linnet_tensor *tensor, const output_meaning *meaning, size_t row) {
    if (meaning->role == CHOSEN_CLASSES) {
        double chosen = real_value(tensor, row);
        return describe_class(meaning, chosen >= 0 && chosen < (double)meaning->classes ? (size_t)chosen : SIZE_MAX,
                              NULL, 0);
    }
    size_t first = row * meaning->classes, best = 0;
    for (size_t i = 1; i < meaning->classes; i++)
        if (real_value(tensor, first + i) > real_value(tensor, first + best) || isnan(real_value(tensor, first + best)))
            best = i;
    return describe_class(meaning, best, "score", real_value(tensor, first + best));
}

static void add_rows(json_t *summary, const linnet_tensor *tensor, const output_meaning *meaning, bool all) {
    size_t count = linnet_tensor_element_count(tensor) / (meaning->role == CHOSEN_CLASSES ? 1 : meaning->classes);
    json_t *rows = json_array();
    for (size_t row = 0; row < count && (all || row < FIRST_ROWS); row++)
        append(rows, describe_row(tensor, meaning, row));
    put(summary, "rows", rows);
    put(summary, "row_count", json_size(count));
}

typedef struct class_area {
    size_t index, pixels;
} class_area;

static int larger_first(const void *left, const void *right) {
    const class_area *a = left, *b = right;
    return a->pixels != b->pixels ? (a->pixels < b->pixels) - (a->pixels > b->pixels)
                                  : (a->index > b->index) - (a->index < b->index);
}

static json_t *describe_mask(const output_meaning *meaning) {
    const mask *grid = &meaning->grid;
    size_t classes = mask_class_count(grid), pixels = grid->height * grid->width;
    class_area *areas = temporary(classes, sizeof *areas);
    for (size_t i = 0; i < pixels; i++) {
        size_t index = mask_class(grid, i);
        areas[index] = (class_area){index, areas[index].pixels + 1};
    }
    qsort(areas, classes, sizeof *areas, larger_first);
    json_t *shares = json_array();
    for (size_t i = 0; i < classes && areas[i].pixels; i++)
        append(shares, describe_class(meaning, areas[i].index, "share", (double)areas[i].pixels / (double)pixels));
    return shares;
}

static json_t *describe_values(const linnet_tensor *tensor, size_t most) {
    json_t *values = json_array();
    for (size_t i = 0; i < linnet_tensor_element_count(tensor) && i < most; i++)
        append(values, json_element(tensor, i));
    return values;
}

static void describe_output(json_t *summary, const linnet_tensor *tensor, const output_meaning *meaning,
                            const summary_settings *settings) {
    linnet_type type = linnet_tensor_type(tensor);
    size_t count = linnet_tensor_element_count(tensor);
    put(summary, "count", json_size(count));
    if (!count || !linnet_tensor_data(tensor) || !(has_real_values(type) || is_complex(type) || type == LINNET_STRING))
        return;
    put(summary, "first", describe_values(tensor, FIRST_COUNT));
    if (settings->all_values)
        put(summary, "values", describe_values(tensor, count));
    if (has_real_values(type))
        add_statistics(summary, tensor);
    if (meaning->role == SCORES)
        put(summary, "top", describe_top(tensor, meaning, settings->top));
    else if (meaning->role == SCORE_ROWS || meaning->role == CHOSEN_CLASSES)
        add_rows(summary, tensor, meaning, settings->all_values);
    else if (meaning->role == MASK)
        put(summary, "mask", describe_mask(meaning));
}

static void add_detections(json_t *result, const run_meaning *meaning, double threshold) {
    const linnet_runner *runner = meaning->job->runner;
    json_t *detections = json_array();
    put(result, "detections", detections);
    put(result, "threshold", json_real(threshold));
    for (size_t i = 0; i < detection_count(&meaning->detector, runner); i++) {
        detection found = detection_at(&meaning->detector, runner, i);
        if (!(found.score >= threshold))
            continue;
        json_t *entry =
            describe_class(&meaning->outputs[meaning->detector.classes], found.class_index, "score", found.score);
        put(entry, "box",
            json_pack("[o, o, o, o]", json_measure(found.box[0]), json_measure(found.box[1]),
                      json_measure(found.box[2]), json_measure(found.box[3])));
        size_t place = json_array_size(detections);
        while (place && number_at(json_array_get(detections, place - 1), "score") < found.score)
            place--;
        json_array_insert_new(detections, place, entry);
    }
}

void add_summary(json_t *result, const run_meaning *meaning, const summary_settings *settings) {
    json_t *outputs = json_array();
    put(result, "outputs", outputs);
    for (size_t i = 0; i < port_count(meaning->job, OUTPUT); i++) {
        const linnet_tensor *tensor = port_tensor(meaning->job, OUTPUT, i);
        json_t *summary = append(outputs, json_tensor(tensor, port_name(meaning->job, OUTPUT, i)));
        describe_output(summary, tensor, &meaning->outputs[i], settings);
    }
    if (meaning->detects)
        add_detections(result, meaning, settings->threshold);
}
