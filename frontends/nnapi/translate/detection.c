/* DETECTION_POSTPROCESSING, as TFLite's custom operator on each image of the batch. */
#include "translate/operations.h"

enum {
    SCORES,
    DELTAS,
    ANCHORS,
    SCALES,
    REGULAR = 7,
    MOST,
    CLASSES_EACH,
    MOST_PER_CLASS,
    THRESHOLD,
    OVERLAP,
    BACKGROUND
};
enum { OUT_SCORES, OUT_BOXES, OUT_CLASSES, OUT_COUNT, OUTPUTS };

#define REAL PLAIN(FLOAT32)

static tensor image_of(translator *t, size_t position, int32_t image) {
    return APPLY(t, "SLICE", REAL, input(t, position), INTS(t, image, 0, 0), INTS(t, 1, -1, -1));
}

/* TFLite's labels never count the background. Unused entries keep the label 0. */
static tensor labels_with_background(translator *t, tensor labels, tensor count, int32_t entries) {
    tensor places = APPLY(t, "RANGE", count, scalar(t, count, 0), scalar(t, count, entries), scalar(t, count, 1));
    tensor used = APPLY(t, "LESS", PLAIN(BOOL), places, count);
    return APPLY(t, "ADD", labels, labels, APPLY(t, "CAST", labels, used));
}

static float scale_input(translator *t, size_t position) {
    float scale = float_input(t, position);
    if (!(scale > 0))
        reject(t, "%s is %g, but the scales of boxes must be positive", input_label(t->op, position).text, scale);
    return scale;
}

static void detect(translator *t, int32_t image, tensor outputs[OUTPUTS]) {
    static const char *const scales[] = {"y_scale", "x_scale", "h_scale", "w_scale"};
    bool regular = flag_input(t, REGULAR);
    int32_t classes = input_dim(t, SCORES, 2) - 1, most = int_input(t, MOST);
    int32_t classes_each = regular ? 1 : int_input(t, CLASSES_EACH);
    if (most < 1 || classes_each < 1 || (int64_t)most * classes_each > INT32_MAX)
        reject(t, "it cannot give %d detections of %d classes each", most, classes_each);
    if (classes_each > classes)
        decline(t, "it asks for %d classes for each detection, but there are %d", classes_each, classes);
    if (t->halted)
        return;
    tensor deltas = image_of(t, DELTAS, image), scores = image_of(t, SCORES, image), anchors = input(t, ANCHORS);
    tensor found[] = {REAL, REAL, REAL, REAL}; /* Boxes, labels, scores and their number. */
    add_node(t, "TFLite_Detection_PostProcess", (tensor[]){deltas, scores, anchors}, 3, found, COUNT(found));
    for (size_t i = 0; i < COUNT(scales); i++)
        set_float(t, scales[i], scale_input(t, SCALES + i));
    set_int(t, "num_classes", classes);
    set_int(t, "use_regular_nms", regular);
    set_int(t, "max_detections", most);
    set_int(t, "max_classes_per_detection", classes_each);
    set_int(t, "detections_per_class", int_input(t, MOST_PER_CLASS));
    set_float(t, "nms_score_threshold", float_input(t, THRESHOLD));
    set_float(t, "nms_iou_threshold", float_input(t, OVERLAP));

    tensor labels = APPLY(t, "CAST", PLAIN(INT32), found[1]), count = APPLY(t, "CAST", PLAIN(INT32), found[3]);
    count = APPLY(t, "MUL", count, count, scalar(t, count, classes_each));
    outputs[OUT_SCORES] = found[2];
    outputs[OUT_BOXES] = found[0];
    outputs[OUT_CLASSES] =
        flag_input(t, BACKGROUND) ? labels_with_background(t, labels, count, most * classes_each) : labels;
    outputs[OUT_COUNT] = count;
}

void translate_detection(translator *t) {
    tensor all[OUTPUTS] = {0}, one[OUTPUTS] = {0};
    int32_t images = input_dim(t, SCORES, 0);
    if (!images)
        reject(t, "its batch is empty");
    if (input_dim(t, DELTAS, 0) != images)
        reject(t, "it has scores for %d images, but boxes for %d", images, input_dim(t, DELTAS, 0));
    for (int32_t image = 0; image < images && !t->halted; image++) {
        detect(t, image, one);
        for (size_t i = 0; i < OUTPUTS; i++) {
            all[i] = image ? APPLY(t, "CONCATENATION", one[i], all[i], one[i]) : one[i];
            set_output(t, i, all[i]);
        }
    }
}
