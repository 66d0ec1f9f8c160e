#include "findings.h"

#include <math.h>

#include "results.h"
#include "values.h"

static const char *const box_fields[] = {"top", "left", "bottom", "right"};

linnet_status load_labels(engine *model, linnet_error *error) {
    const char *path = model->settings.labels;
    g_autofree char *text = NULL;
    g_autoptr(GError) failure = NULL;
    linnet_blob file = {path, NULL, 0};
    if (path && !g_file_get_contents(path, &text, &file.size, &failure))
        return FAIL(error, LINNET_IO_ERROR, "cannot read the labels: %s", failure->message);
    file.data = text;
    for (size_t i = 0; !path && !model->packed_labels && i < linnet_runner_output_count(model->runner); i++)
        model->packed_labels = packed_labels(model->model, i);
    const linnet_blob *source = path ? &file : model->packed_labels;
    const char *problem = source ? parse_labels(source->data, source->size, &model->labels) : NULL;
    if (problem)
        model->labels.count = 0;
    /* A model runs without the labels that it carries. */
    return problem && path ? FAIL(error, LINNET_BAD_ARGUMENT, "cannot read %s as labels: %s", path, problem)
                           : LINNET_OK;
}

static GstStructure *new_finding(const char *kind, size_t index, double score, const char *label) {
    GstStructure *finding = gst_structure_new(kind, "index", G_TYPE_INT, index > G_MAXINT ? -1 : (int)index, "score",
                                              G_TYPE_DOUBLE, score, NULL);
    g_autofree char *valid = label ? g_utf8_make_valid(label, -1) : NULL;
    if (valid)
        gst_structure_set(finding, "label", G_TYPE_STRING, valid, NULL);
    return finding;
}

static void append_finding(GValue *list, GstStructure *finding) {
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), finding);
    gst_value_array_append_and_take_value(list, &value);
}

static void list_boxes(const engine *model, const detector *found, double threshold, GValue *list) {
    size_t name_count = found->class_count;
    const char *const *names = fit_detector_labels(&model->labels, &name_count);
    for (size_t i = 0; i < detection_count(found, model->runner); i++) {
        detection box = detection_at(found, model->runner, i);
        if (!(box.score >= threshold))
            continue;
        bool named = names && box.class_index < name_count;
        GstStructure *finding = new_finding("box", box.class_index, box.score, named ? names[box.class_index] : NULL);
        for (size_t side = 0; side < G_N_ELEMENTS(box_fields); side++)
            gst_structure_set(finding, box_fields[side], G_TYPE_DOUBLE, fmin(fmax(box.box[side], 0), 1), NULL);
        append_finding(list, finding);
    }
}

static void list_classes(const engine *model, const linnet_tensor *scores, size_t top, GValue *list) {
    size_t classes = linnet_tensor_element_count(scores), most = MIN(top, classes);
    const char *const *names = model->labels.count ? fit_labels(&model->labels, classes) : NULL;
    g_autofree size_t *best = g_new(size_t, most);
    for (size_t i = 0, count = top_classes(scores, best, most); i < count; i++)
        append_finding(list, new_finding("class", best[i], real_value(scores, best[i]), names ? names[best[i]] : NULL));
}

/* The first output that the labels fit, or else the only one. */
static const linnet_tensor *find_scores(const engine *model) {
    size_t count = linnet_runner_output_count(model->runner);
    for (size_t i = 0; i < count; i++) {
        const linnet_tensor *output = linnet_runner_output(model->runner, i);
        bool concerned = model->settings.labels || packed_labels(model->model, i) == model->packed_labels;
        bool fits = concerned && model->labels.count && fit_labels(&model->labels, linnet_tensor_element_count(output));
        if (could_be_scores(output) && (fits || (count == 1 && !model->settings.labels)))
            return output;
    }
    return NULL;
}

static gboolean copy_field(GQuark name, const GValue *value, gpointer to) {
    gst_structure_id_set_value(to, name, value);
    return TRUE;
}

linnet_status read_findings(const engine *model, const reporting *wanted, GstStructure **findings,
                            linnet_error *error) {
    detector found;
    bool detects = find_detector(model->model, 0, model->runner, &found);
    const linnet_tensor *scores = detects ? NULL : find_scores(model);
    *findings = NULL;
    if (model->settings.labels &&
        (detects ? found.class_count && !fit_labels(&model->labels, found.class_count) : !scores))
        return FAIL(error, LINNET_BAD_ARGUMENT,
                    "%s has %zu labels, but no output has scores or boxes for as many classes", model->settings.labels,
                    model->labels.count);
    if (!detects && !scores)
        return LINNET_OK;
    GValue list = G_VALUE_INIT;
    g_value_init(&list, GST_TYPE_ARRAY);
    if (detects)
        list_boxes(model, &found, wanted->threshold, &list);
    else
        list_classes(model, scores, wanted->top, &list);
    *findings = gst_structure_new_empty("linnet");
    if (gst_value_array_get_size(&list))
        gst_structure_foreach(gst_value_get_structure(gst_value_array_get_value(&list, 0)), copy_field, *findings);
    gst_structure_take_value(*findings, detects ? "boxes" : "classes", &list);
    return LINNET_OK;
}

static void attach_region(GstBuffer *writable, const GstVideoRectangle *shown, const GstStructure *finding) {
    double box[] = {0, 0, 1, 1};
    guint pixels[G_N_ELEMENTS(box)];
    for (size_t side = 0; side < G_N_ELEMENTS(box); side++) {
        gst_structure_get_double(finding, box_fields[side], &box[side]);
        pixels[side] = (guint)lround(side % 2 ? shown->x + box[side] * shown->w : shown->y + box[side] * shown->h);
    }
    const char *label = gst_structure_get_string(finding, "label");
    GstVideoRegionOfInterestMeta *region = gst_buffer_add_video_region_of_interest_meta(
        writable, label ? label : "object", pixels[1], pixels[0], MAX(pixels[3], pixels[1]) - pixels[1],
        MAX(pixels[2], pixels[0]) - pixels[0]);
    gst_video_region_of_interest_meta_add_param(region, gst_structure_copy(finding));
}

void attach_regions(GstBuffer *writable, const GstVideoRectangle *shown, const GstStructure *findings) {
    const GValue *boxes = gst_structure_get_value(findings, "boxes"),
                 *list = boxes ? boxes : gst_structure_get_value(findings, "classes");
    for (guint i = 0; i < gst_value_array_get_size(list) && (boxes || i == 0); i++)
        attach_region(writable, shown, gst_value_get_structure(gst_value_array_get_value(list, i)));
}
