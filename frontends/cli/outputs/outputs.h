/* From a runner's outputs to a report, to files and to a drawing. */
#ifndef LINNET_CLI_OUTPUTS_H
#define LINNET_CLI_OUTPUTS_H

#include "base/job.h"
#include "base/watcher.h"
#include "common/labels.h"
#include "common/results.h"
#include "inputs/array.h"
#include "inputs/sample.h"

#include <jansson.h>
#include <linnet/linnet.h>
#include <stdio.h>

/* ---- naming.c ---- */

typedef struct label_source {
    label_list list;
    const char *origin; /* For messages; NULL if there are no labels. */
} label_source;

/* The labels for each output: those of the file at `path` or, if that is NULL, those that the model carries. */
const label_source *load_labels(const job *self, const char *path);

/* ---- meaning.c ---- */

typedef enum output_role {
    PLAIN_VALUES,
    SCORES,         /* One row, with a score for each class. */
    SCORE_ROWS,     /* Several of those. */
    CHOSEN_CLASSES, /* The result of an ARG_MAX. */
    DETECTED_CLASSES,
    MASK,
    PICTURE
} output_role;

typedef struct output_meaning {
    output_role role;
    size_t classes;           /* 0 if the model does not tell. */
    const char *const *names; /* NULL without labels. */
    size_t name_count;
    mask grid; /* For a mask or a picture. */
} output_meaning;

typedef struct run_meaning {
    const job *job;
    output_meaning *outputs;
    bool detects;
    detector detector;
} run_meaning;

/* Works out what the outputs of the last run are. It fails if there are labels and classes, and they do not match.
 * `labels` may be NULL. */
run_meaning interpret_outputs(const sample *fed, const label_source *labels, bool labels_given);
size_t first_with_role(const run_meaning *meaning, output_role role); /* SIZE_MAX if no output has it. */
const char *class_name(const output_meaning *self, size_t index);     /* NULL if it has none. */

/* ---- summary.c, summary_text.c ---- */

typedef struct summary_settings {
    size_t top;
    double threshold;
    bool all_values;
} summary_settings;

json_t *json_element(const linnet_tensor *tensor, size_t index); /* Dequantized. */
/* Adds `outputs`, and `detections` for a detector. */
void add_summary(json_t *result, const run_meaning *meaning, const summary_settings *settings);
void print_summary(const json_t *result);

/* ---- draw.c ---- */

/* Writes a PNG of the sample's picture with its masks and the result's detections, or of an output that is a picture.
 */
void draw_result(const char *path, const sample *fed, const run_meaning *meaning, const json_t *result);

/* ---- save.c ---- */

/* A tensor's values in a type that NumPy has: strings are padded, and types that it lacks become float32. The result
 * may point into the tensor. */
array tensor_array(const linnet_tensor *tensor, bool dequantize);
void write_npy(FILE *stream, const array *values);
void save_npy(const char *path, const array *values);

/* Before any work: these fail if the folder has files of the names below that may not be replaced. */
void claim_output_folder(const char *folder);
void claim_dump_folder(const char *folder);

/* Saves a sample's outputs as FOLDER/out0.npy and so on. The windows of a sound are stacked along a new first axis. */
typedef struct output_files output_files;
output_files *start_output_files(const sample *fed, const char *folder, bool dequantize);
void save_outputs(output_files *self, const json_t *result); /* After each run; notes the files in the result. */
void finish_output_files(output_files *self);

enum { DUMP_FORMAT_VERSION = 1 };

/* Saves every tensor that a watcher sees, with an index. */
typedef struct tensor_dump {
    const job *job;
    const char *folder;
    json_t *tensors;
    bool dequantize;
} tensor_dump;

void start_dump(tensor_dump *self, const char *folder);
void dump_tensor(void *dump, const sighting *seen);
void finish_dump(const tensor_dump *self);

#endif
