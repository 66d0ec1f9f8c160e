/* The linnet command. Each subcommand builds a report as JSON, and prints either that or a rendering of it, so the two
 * forms cannot drift apart. Any failure ends the process with one message. */
#ifndef LINNET_CLI_H
#define LINNET_CLI_H

#include <jansson.h>
#include <linnet/linnet.h>
#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(first) __attribute__((format(printf, first, (first) + 1)))

/* ---- arguments.c ---- */

enum { MAX_CHANNELS = 4 };

typedef struct channel_values {
    size_t count; /* 0 if not given, 1 for all channels, or one for each. */
    float values[MAX_CHANNELS];
} channel_values;

typedef struct arguments {
    void (*command)(const struct arguments *);
    const char *model, *signature, *labels, *output_dir;
    char **inputs;
    size_t input_count;
    channel_values mean, std;
    size_t runs; /* 0 leaves the number to the clock. */
    bool json, profile, resize;
    linnet_options *options;
} arguments;

arguments parse_arguments(int count, char **words);

void run_command(const arguments *args);
void bench_command(const arguments *args);

/* ---- console.c ---- */

enum { EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2 };

/* Messages go to stderr. Like all text that may come from a file, they are shown with control characters escaped. */
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail_usage(const char *format, ...) PRINTF_LIKE(1);
void note(const char *format, ...) PRINTF_LIKE(1);
void print_text(const char *text);
void finish_output(void);

/* Zeroed memory, or the end of the process. */
void *allocate(size_t count, size_t size);

/* Bytes that are not UTF-8 are replaced. */
json_t *json_text(const char *text, size_t length);
json_t *json_name(const char *name);
json_t *json_measure(double value); /* Null unless finite. */
void print_json(const json_t *report);
static inline double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}
static inline const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* ---- job.c ---- */

typedef struct job {
    const arguments *args;
    linnet_model *model;
    linnet_program *program;
    linnet_runner *runner;
    const linnet_signature *entry;
} job;

job open_job(const arguments *args);
void prepare_job(const job *job);
void run_job(const job *job);
void close_job(job *job);
/* The name of an input or output in the signature that leads to the job's subgraph, else its tensor's name. */
const char *port_name(const job *job, const linnet_tensor *tensor, bool is_output);
/* Its position in the main entry, which is how metadata refers to it; SIZE_MAX if it is not there. */
size_t main_position(const job *job, const linnet_tensor *tensor, bool is_output);

/* ---- inputs.c ---- */

typedef struct file {
    const char *path;
    unsigned char *data; /* Followed by a NUL. */
    size_t size;
} file;

file read_file(const char *path);
void feed_inputs(const job *job);
/* Whether --resize or the model lets an input have this shape. */
bool may_resize(const job *job, size_t input, const int32_t *dims, size_t rank);
void resize_input(const job *job, size_t input, const int32_t *dims, size_t rank);
void write_input(const job *job, size_t input, const void *data, size_t size);
void write_strings(const job *job, size_t input, const char *const *strings, const size_t *lengths, size_t count);
/* Fails with "PATH is WHAT, but input NAME takes ...". */
_Noreturn void fail_mismatch(const job *job, size_t input, const file *source, const char *what);

/* ---- npy.c, picture.c ---- */

bool is_npy(const file *source);
void feed_npy(const job *job, size_t input, const file *source);
void save_npy(const linnet_tensor *tensor, const char *path);

bool has_picture_name(const file *source);
bool is_picture(const file *source);
void feed_picture(const job *job, size_t input, const file *source);

/* ---- values.c ---- */

typedef struct short_text {
    char text[160];
} short_text;

short_text shape_text(const int32_t *dims, size_t rank);
bool has_real_values(linnet_type type);
bool is_quantized(const linnet_tensor *tensor);
double stored_value(const linnet_tensor *tensor, size_t index);
double real_value(const linnet_tensor *tensor, size_t index); /* Dequantized. */

/* ---- labels.c, summary.c ---- */

/* An array of names by class; null where a class has none. */
json_t *parse_labels(const char *text, size_t size);
json_t *summarize_output(const job *job, size_t output, const json_t *given_labels);
void print_summary(const json_t *summary, size_t output);

/* ---- profile.c ---- */

/* Sorts the values, and gives the one that `share` of them do not exceed. */
double percentile(double *values, size_t count, double share);
/* Adds `peak`, `steps` and `kernels` to the report. */
void add_profile(json_t *report, const job *job, size_t runs);
void print_profile(const json_t *report);

#endif
