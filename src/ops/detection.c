/* TFLite_Detection_PostProcess, the end of SSD models: decodes boxes from their anchors and keeps the best that do not
 * overlap. The fast form suppresses across classes, the regular one within each class. */
#include "ops/quant.h"
#include "ops/suppression.h"

typedef struct detection_attrs {
    int32_t max_detections, max_classes_per_detection, detections_per_class, num_classes;
    float score_threshold, overlap_threshold, y_scale, x_scale, h_scale, w_scale;
    bool regular;
} detection_attrs;

enum { ENCODINGS, SCORES, ANCHORS };
enum { OUT_BOXES, OUT_CLASSES, OUT_SCORES, OUT_COUNT };

#define INPUT_TYPES (LN_TYPE(FLOAT32) | LN_BYTE_TYPES)

typedef struct detection {
    ln_box box;
    float score;
    int32_t anchor, label;
} detection;

static linnet_status detection_check(const ln_node *node, linnet_error *err) {
    const detection_attrs *a = node->attrs;
    for (size_t i = 0; i < node->in_count; i++) {
        LN_TRY(ln_expect_type(node->in[i], INPUT_TYPES, "an input", err));
        if (node->in[i]->type != LINNET_FLOAT32)
            LN_TRY(ln_expect_quantized(node->in[i], "an input", err));
    }
    for (size_t i = 0; i < node->out_count; i++)
        LN_TRY(ln_expect_type(node->out[i], LN_TYPE(FLOAT32), "an output", err));
    if (a->max_detections < 0 || a->max_classes_per_detection < 1 || a->num_classes < 1 ||
        (a->regular && a->detections_per_class < 1))
        return ln_fail(err, LINNET_BAD_MODEL, "its numbers of detections and classes must be positive");
    if (!(a->overlap_threshold > 0 && a->overlap_threshold <= 1))
        return ln_fail(err, LINNET_BAD_MODEL, "nms_iou_threshold is %g but must be in (0, 1]", a->overlap_threshold);
    return LINNET_OK;
}

static linnet_status detection_infer(ln_node *node, linnet_error *err) {
    const detection_attrs *a = node->attrs;
    const ln_shape *encodings = &node->in[ENCODINGS]->shape, *scores = &node->in[SCORES]->shape;
    if (encodings->rank != 3 || encodings->dims[0] != 1 || encodings->dims[2] < 4)
        return ln_fail(err, LINNET_BAD_MODEL, "the boxes have the shape %s, not [1, n, 4 or more]",
                       ln_shape_text(encodings).text);
    int32_t boxes = encodings->dims[1];
    if (scores->rank != 3 || scores->dims[0] != 1 || scores->dims[1] != boxes ||
        (scores->dims[2] != a->num_classes && scores->dims[2] - 1 != a->num_classes))
        return ln_fail(err, LINNET_BAD_MODEL, "the scores %s do not suit %d boxes of %d classes",
                       ln_shape_text(scores).text, boxes, a->num_classes);
    LN_TRY(ln_expect_count(node->in[ANCHORS], 4 * (size_t)boxes, "the anchor tensor", err));
    ln_shape list = {1, {1}};
    node->out[OUT_COUNT]->shape = list;
    LN_TRY(ln_push_dim(&list, (int64_t)a->max_detections * a->max_classes_per_detection, err));
    node->out[OUT_CLASSES]->shape = node->out[OUT_SCORES]->shape = list;
    node->out[OUT_BOXES]->shape = (ln_shape){3, {1, list.dims[1], 4}};
    size_t candidates = ln_max((size_t)boxes, (size_t)a->num_classes);
    node->scratch_bytes = ln_size_add(ln_size_mul((size_t)a->max_detections, 2 * sizeof(detection)),
                                      ln_size_mul(candidates, sizeof(ln_candidate)));
    return LINNET_OK;
}

static inline float value_at(const ln_tensor *t, size_t index) {
    if (t->type == LINNET_FLOAT32)
        return ((const float *)t->data)[index];
    int32_t stored = t->type == LINNET_INT8 ? ((const int8_t *)t->data)[index] : ((const uint8_t *)t->data)[index];
    return (float)(stored - ln_zero(t)) * ln_scale(t);
}

/* Encodings and anchors are both (y, x, height, width). */
static ln_box decode(const ln_node *node, size_t index) {
    const detection_attrs *a = node->attrs;
    const float scales[4] = {a->y_scale, a->x_scale, a->h_scale, a->w_scale};
    size_t first = index * ln_shape_last(&node->in[ENCODINGS]->shape);
    float centre[2], half[2];
    for (size_t i = 0; i < 2; i++) {
        double shift = value_at(node->in[ENCODINGS], first + i), growth = value_at(node->in[ENCODINGS], first + i + 2);
        double size = value_at(node->in[ANCHORS], 4 * index + i + 2);
        centre[i] = (float)(shift / scales[i] * size + value_at(node->in[ANCHORS], 4 * index + i));
        half[i] = (float)(0.5 * exp(growth / scales[i + 2]) * size);
    }
    return (ln_box){centre[0] - half[0], centre[1] - half[1], centre[0] + half[0], centre[1] + half[1]};
}

/* Skips the background class, if there is one. */
static size_t first_score(const ln_node *node, size_t box) {
    size_t columns = ln_shape_last(&node->in[SCORES]->shape);
    return (box + 1) * columns - (size_t)((const detection_attrs *)node->attrs)->num_classes;
}

/* A fixed number of lanes lets the compiler use vectors. The last stride overlaps the one before it. */
enum { STRIDE = 16 };

static float greatest_float(const float *row, size_t count) {
    float lanes[STRIDE], best = -INFINITY;
    if (count > STRIDE) {
        for (size_t i = 0; i < STRIDE; i++)
            lanes[i] = ln_greater(-INFINITY, row[count - STRIDE + i]);
        for (size_t at = 0; at + STRIDE < count; at += STRIDE)
            for (size_t i = 0; i < STRIDE; i++)
                lanes[i] = ln_greater(lanes[i], row[at + i]);
        row = lanes;
    }
    for (size_t i = 0; i < ln_min(count, STRIDE); i++)
        best = ln_greater(best, row[i]);
    return best;
}

static uint8_t greater_byte(uint8_t a, int b) { return (uint8_t)b > a ? (uint8_t)b : a; }

static uint8_t greatest_byte(const uint8_t *row, size_t count, uint8_t flip) {
    uint8_t lanes[STRIDE], best = 0;
    if (count < STRIDE) {
        for (size_t i = 0; i < count; i++)
            best = greater_byte(best, row[i] ^ flip);
        return best;
    }
    for (size_t i = 0; i < STRIDE; i++)
        lanes[i] = row[count - STRIDE + i] ^ flip;
    for (size_t at = 0; at + STRIDE < count; at += STRIDE)
        for (size_t i = 0; i < STRIDE; i++)
            lanes[i] = greater_byte(lanes[i], row[at + i] ^ flip);
    for (size_t i = 0; i < STRIDE; i++)
        best = greater_byte(best, lanes[i]);
    return best;
}

static float best_score(const ln_tensor *scores, size_t first, size_t count) {
    if (scores->type == LINNET_FLOAT32)
        return greatest_float((const float *)scores->data + first, count);
    const uint8_t offset = scores->type == LINNET_INT8 ? 128 : 0; /* Flipping the top bit adds 128 to an int8. */
    const int best = greatest_byte((const uint8_t *)scores->data + first, count, offset);
    return (float)(best - offset - ln_zero(scores)) * ln_scale(scores);
}

/* Chooses boxes by their best score among `labels` classes from `label` on, best first. Returns how many. */
static size_t choose(const ln_node *node, int32_t label, int32_t labels, size_t limit, ln_candidate *room,
                     detection *chosen) {
    const detection_attrs *a = node->attrs;
    ln_candidates heap = {room, 0};
    const ln_tensor *scores = node->in[SCORES];
    size_t first = first_score(node, 0) + (size_t)label;
    for (int32_t box = 0; box < scores->shape.dims[1]; box++, first += ln_shape_last(&scores->shape)) {
        float score = labels == 1 ? value_at(scores, first) : best_score(scores, first, (size_t)labels);
        if (score >= a->score_threshold)
            ln_push_candidate(&heap, (ln_candidate){score, box, 0});
    }
    size_t count = 0;
    while (heap.count && count < limit && ln_spend(node->watch, count)) {
        ln_candidate next = ln_pop_candidate(&heap);
        chosen[count] = (detection){decode(node, (size_t)next.box), next.score, next.box, label};
        size_t rival = 0;
        while (rival < count && !(ln_overlap(chosen[rival].box, chosen[count].box) > a->overlap_threshold))
            rival++;
        count += rival == count;
    }
    return count;
}

static void report(const ln_node *node, size_t slot, ln_box box, int32_t label, float score) {
    ((ln_box *)node->out[OUT_BOXES]->data)[slot] = box;
    ln_set_real(node->out[OUT_CLASSES], slot, label);
    ln_set_real(node->out[OUT_SCORES], slot, score);
}

static size_t detect_fast(const ln_node *node, detection *chosen, ln_candidate *room) {
    const detection_attrs *a = node->attrs;
    size_t count = choose(node, 0, a->num_classes, (size_t)a->max_detections, room, chosen);
    size_t slots = (size_t)a->max_classes_per_detection;
    for (size_t i = 0; i < count; i++) {
        ln_candidates labels = {room, 0};
        size_t first = first_score(node, (size_t)chosen[i].anchor);
        for (int32_t label = 0; label < a->num_classes; label++)
            ln_push_candidate(&labels, (ln_candidate){value_at(node->in[SCORES], first + (size_t)label), label, 0});
        for (size_t slot = 0; slot < slots && labels.count; slot++) {
            ln_candidate best = ln_pop_candidate(&labels);
            report(node, i * slots + slot, chosen[i].box, best.box, best.score);
        }
    }
    return count;
}

static size_t detect_regular(const ln_node *node, detection *best, ln_candidate *room) {
    const detection_attrs *a = node->attrs;
    size_t limit = (size_t)a->max_detections, count = 0;
    detection *of_class = best + limit;
    for (int32_t label = 0; label < a->num_classes; label++) {
        size_t found = choose(node, label, 1, ln_min(limit, (size_t)a->detections_per_class), room, of_class);
        for (size_t i = 0;
             i < found && (count < limit || of_class[i].score > best[limit - 1].score) && ln_spend(node->watch, count);
             i++) {
            size_t at = count < limit ? count++ : limit - 1;
            for (; at && best[at - 1].score < of_class[i].score; at--)
                best[at] = best[at - 1];
            best[at] = of_class[i];
        }
    }
    for (size_t i = 0; i < count; i++)
        report(node, i, best[i].box, best[i].label, best[i].score);
    return count;
}

static linnet_status detection_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const detection_attrs *a = node->attrs;
    for (size_t i = 0; i < node->out_count; i++)
        ln_clear_tensor(node->out[i]);
    detection *lists = node->scratch;
    ln_candidate *room = (ln_candidate *)(lists + 2 * (size_t)a->max_detections);
    ln_set_real(node->out[OUT_COUNT], 0, (double)(a->regular ? detect_regular : detect_fast)(node, lists, room));
    return LINNET_OK;
}

#define ATTR(name, kind, member, fallback) LN_ATTR(name, kind, detection_attrs, member, fallback)

static const ln_attr attr_table[] = {
    ATTR("max_detections", INT, max_detections, 0),
    ATTR("max_classes_per_detection", INT, max_classes_per_detection, 0),
    ATTR("detections_per_class", INT, detections_per_class, 100),
    ATTR("use_regular_nms", BOOL, regular, 0),
    ATTR("nms_score_threshold", FLOAT, score_threshold, 0),
    ATTR("nms_iou_threshold", FLOAT, overlap_threshold, 0),
    ATTR("num_classes", INT, num_classes, 0),
    ATTR("y_scale", FLOAT, y_scale, 0),
    ATTR("x_scale", FLOAT, x_scale, 0),
    ATTR("h_scale", FLOAT, h_scale, 0),
    ATTR("w_scale", FLOAT, w_scale, 0),
    {0},
};

const ln_op ln_op_detection_postprocess = {
    .code = LN_OP_DETECTION_POSTPROCESS,
    .custom_name = "TFLite_Detection_PostProcess",
    LN_ARITY(3, 3, 4),
    .types = INPUT_TYPES,
    LN_ATTRS(LN_OPTIONS_FLEX, detection_attrs, attr_table),
    .check = detection_check,
    .infer = detection_infer,
    .reference = detection_reference,
};
