/* What a model's outputs mean: classes, a detector's boxes, and masks. Each reads a runner after a run. */
#ifndef LINNET_COMMON_RESULTS_H
#define LINNET_COMMON_RESULTS_H

#include <linnet/linnet.h>

/* Whether it is one row of real numbers, such as [1, 1001] or [1, 1000, 1, 1]. */
bool could_be_scores(const linnet_tensor *tensor);
/* Writes the indices of up to `most` of the highest scores, best first and the lowest index first among equals, and
 * gives their number. NaN is left out. */
size_t top_classes(const linnet_tensor *scores, size_t *best, size_t most);

/* If a tensor holds the classes that an ARG_MAX chose, how many it chose from; else 0. */
size_t classes_chosen_from(const linnet_model *model, size_t subgraph, size_t tensor);

/* The outputs of a detector that has sorted out its boxes, as positions in the runner. */
typedef struct detector {
    size_t boxes, classes, scores, count;
    size_t class_count; /* 0 if the model does not tell. */
} detector;

typedef struct detection {
    double box[4]; /* Top, left, bottom and right, as shares of the picture's height and width. */
    double score;
    size_t class_index; /* SIZE_MAX if the model gave no valid one. */
} detection;

/* `subgraph` is that of the runner's selected signature. */
bool find_detector(const linnet_model *model, size_t subgraph, const linnet_runner *runner, detector *found);
size_t detection_count(const detector *self, const linnet_runner *runner);
detection detection_at(const detector *self, const linnet_runner *runner, size_t index);

/* An output that has, for each pixel, a class's number, a score for each class, or one score for the foreground. */
typedef struct mask {
    const linnet_tensor *tensor;
    size_t height, width, channels;
    bool planar, holds_indices;
    double low, high; /* Of the values, if there is one channel. */
} mask;

/* Whether the output's shape suits a mask over the picture that `input` takes. So does a picture's, or a depth map's.
 */
bool find_mask(const linnet_tensor *input, const linnet_tensor *output, mask *found);
size_t mask_class(const mask *self, size_t pixel);
/* One more than the highest class that a pixel can have. */
size_t mask_class_count(const mask *self);

#endif
