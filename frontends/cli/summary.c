/* What `linnet run` says about one output. */
#include "cli.h"

#include <math.h>
#include <string.h>

enum { TOP_COUNT = 5, FIRST_COUNT = 8 };

static bool is_float(linnet_type type) { return strstr(linnet_type_name(type), "float") != NULL; }

static json_t *element(const linnet_tensor *tensor, size_t index) {
    linnet_type type = linnet_tensor_type(tensor);
    if (type == LINNET_STRING) {
        size_t length = 0;
        const char *text = linnet_tensor_string(tensor, index, &length);
        return json_text(text, length);
    }
    if (type == LINNET_INT64 && !is_quantized(tensor)) { /* A double would lose its last digits. */
        int64_t exact;
        memcpy(&exact, (const char *)linnet_tensor_data(tensor) + index * sizeof exact, sizeof exact);
        return json_integer(exact);
    }
    double value = real_value(tensor, index);
    return is_float(type) || is_quantized(tensor) || value >= 0x1p53 ? json_measure(value)
                                                                     : json_integer((json_int_t)value);
}

static void add_statistics(json_t *summary, const linnet_tensor *tensor) {
    size_t count = linnet_tensor_element_count(tensor), finite = 0;
    double low = INFINITY, high = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++) {
        double value = real_value(tensor, i);
        if (!isfinite(value))
            continue;
        low = fmin(low, value);
        high = fmax(high, value);
        sum += value;
        finite++;
    }
    json_object_update_new(summary,
                           json_pack("{s:o, s:o, s:o, s:I}", "min", json_measure(low), "max", json_measure(high),
                                     "mean", json_measure(finite ? sum / (double)finite : NAN), "non_finite",
                                     (json_int_t)(count - finite)));
}

/* One row of real numbers, such as [1, 1001] or [1, 1000, 1, 1]. */
static bool could_be_scores(const linnet_tensor *tensor) {
    size_t count = linnet_tensor_element_count(tensor);
    linnet_type type = linnet_tensor_type(tensor);
    bool is_row = false;
    for (size_t i = 0; i < linnet_tensor_rank(tensor); i++)
        is_row |= count > 1 && (size_t)linnet_tensor_dims(tensor)[i] == count;
    return is_row && (is_float(type) || is_quantized(tensor) || type == LINNET_UINT8 || type == LINNET_INT8);
}

/* ImageNet's lists come with and without a first class for the background, and so do its models. */
static ptrdiff_t label_shift(const json_t *labels, size_t classes) {
    size_t count = json_array_size(labels);
    const char *first = json_string_value(json_array_get(labels, 0));
    bool lists_background = first && strcasestr(first, "background");
    if (count == classes + 1 && lists_background)
        return 1;
    if (count == 1000 && classes == 1001 && !lists_background)
        return -1;
    if (count != classes)
        note("warning: there are %zu labels for %zu classes", count, classes);
    return 0;
}

static json_t *top_classes(const linnet_tensor *tensor, const json_t *labels) {
    size_t count = linnet_tensor_element_count(tensor), best[TOP_COUNT + 1], kept = 0;
    for (size_t i = 0; i < count; i++) {
        double score = real_value(tensor, i);
        if (isnan(score))
            continue;
        size_t place = kept;
        for (; place && real_value(tensor, best[place - 1]) < score; place--)
            best[place] = best[place - 1];
        best[place] = i;
        kept += kept < TOP_COUNT;
    }
    ptrdiff_t shift = labels ? label_shift(labels, count) : 0;
    json_t *top = json_array();
    for (size_t i = 0; i < kept; i++)
        json_array_append_new(top, json_pack("{s:I, s:O?, s:o}", "index", (json_int_t)best[i], "label",
                                             json_array_get(labels, best[i] + (size_t)shift), "score",
                                             json_measure(real_value(tensor, best[i]))));
    return top;
}

/* A row counts as class scores if it is the only output, or if there are labels of about its length. */
static void add_top_classes(json_t *summary, const job *job, const linnet_tensor *tensor, const json_t *given) {
    const linnet_blob *packed = linnet_model_output_labels(job->model, main_position(job, tensor, true));
    json_t *own = packed && !given ? parse_labels(packed->data, packed->size) : NULL;
    const json_t *labels = given ? given : own;
    size_t classes = linnet_tensor_element_count(tensor), names = json_array_size(labels);
    if (linnet_runner_output_count(job->runner) == 1 || (labels && names + 1 >= classes && names <= classes + 1))
        json_object_set_new(summary, "top", top_classes(tensor, labels));
    json_decref(own);
}

json_t *summarize_output(const job *job, size_t output, const json_t *given_labels) {
    const linnet_tensor *tensor = linnet_runner_output(job->runner, output);
    linnet_type type = linnet_tensor_type(tensor);
    json_t *shape = json_array();
    for (size_t i = 0; i < linnet_tensor_rank(tensor); i++)
        json_array_append_new(shape, json_integer(linnet_tensor_dims(tensor)[i]));
    size_t count = linnet_tensor_element_count(tensor);
    json_t *summary = json_pack("{s:o, s:s, s:o, s:I}", "name", json_name(port_name(job, tensor, true)), "type",
                                linnet_type_name(type), "shape", shape, "count", (json_int_t)count);
    if (!count || !linnet_tensor_data(tensor) || !(has_real_values(type) || type == LINNET_STRING))
        return summary;
    json_t *first = json_array();
    for (size_t i = 0; i < count && i < FIRST_COUNT; i++)
        json_array_append_new(first, element(tensor, i));
    json_object_set_new(summary, "first", first);
    if (type != LINNET_STRING)
        add_statistics(summary, tensor);
    if (could_be_scores(tensor))
        add_top_classes(summary, job, tensor, given_labels);
    return summary;
}

static void print_values(const json_t *values) {
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *value = json_array_get(values, i);
        fputs(i ? ", " : "", stdout);
        if (json_is_string(value)) {
            putchar('"');
            print_text(json_string_value(value));
            putchar('"');
        } else if (json_is_integer(value)) {
            printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
        } else if (json_is_real(value)) {
            printf("%g", json_real_value(value));
        } else {
            fputs("non-finite", stdout);
        }
    }
}

static void print_top(const json_t *top) {
    for (size_t i = 0; i < json_array_size(top); i++) {
        const json_t *entry = json_array_get(top, i), *score = json_object_get(entry, "score");
        if (json_is_null(score))
            fputs("  non-finite  ", stdout);
        else
            printf("  %10.4f  ", json_number_value(score));
        if (text_at(entry, "label")) {
            print_text(text_at(entry, "label"));
            printf(" (class %.0f)\n", number_at(entry, "index"));
        } else {
            printf("class %.0f\n", number_at(entry, "index"));
        }
    }
}

void print_summary(const json_t *summary, size_t output) {
    printf("output %zu '", output);
    print_text(text_at(summary, "name"));
    printf("': %s [", text_at(summary, "type"));
    print_values(json_object_get(summary, "shape"));
    puts("]");
    const json_t *top = json_object_get(summary, "top"), *first = json_object_get(summary, "first");
    if (top) {
        print_top(top);
    } else if (first) {
        bool more = number_at(summary, "count") > FIRST_COUNT;
        fputs("  ", stdout);
        print_values(first);
        puts(more ? ", ..." : "");
        if (more && json_is_number(json_object_get(summary, "min")))
            printf("  min %g, max %g, mean %g\n", number_at(summary, "min"), number_at(summary, "max"),
                   number_at(summary, "mean"));
    }
    if (number_at(summary, "non_finite") > 0)
        printf("  %.0f values are NaN or infinite\n", number_at(summary, "non_finite"));
}
