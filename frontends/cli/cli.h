/* What every subcommand of the linnet command builds on. A subcommand makes its report as JSON, and prints either that
 * or a rendering of it, so the two forms cannot drift apart. */
#ifndef LINNET_CLI_H
#define LINNET_CLI_H

#include <jansson.h>
#include <linnet/linnet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(first) __attribute__((format(printf, first, (first) + 1)))

enum { EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2, EXIT_CHECK_FAILED = 3 };

/* ---- base/scope.c ----
 *
 * A failure ends the innermost `attempt`, or else the process with one message. Memory and handles belong to the
 * attempt in which they were made, so nothing needs a path of its own for cleaning up. All this is for one thread. */

typedef struct failure {
    char message[4096];
} failure;

/* False if `work` failed. A callback from the library must use it: a failure may not jump across the library. */
bool attempt(void (*work)(void *context), void *context, failure *why);
/* Only frees what `work` made, and passes a failure on. */
void scoped(void (*work)(void *context), void *context);
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1);
/* For what is wrong with every file of a batch alike: it always ends the process. */
_Noreturn void fail_all(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail_usage(const char *format, ...) PRINTF_LIKE(1); /* Always ends the process. */
void check(linnet_status status, const linnet_error *error);

/* Has `release(object)` called when the attempt ends, latest first. Gives `object`. */
void *defer(void (*release)(void *), void *object);
/* These two last until the attempt ends. The memory is zeroed. */
void *temporary(size_t count, size_t size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
/* "a, b" from "a" and "b"; "b" if `list` is NULL. */
const char *join(const char *list, const char *item);
/* Zeroed memory that the caller frees. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* ---- base/console.c ----
 *
 * Any text may come from a file, so all of it is shown with control characters escaped, "\n" included. */

void print_part(const char *format, ...) PRINTF_LIKE(1);
void print_line(const char *format, ...) PRINTF_LIKE(1);
void print_json(const json_t *report);
void write_json(FILE *stream, const json_t *value);
/* To stderr. */
void note(const char *format, ...) PRINTF_LIKE(1);
void note_once(const char *format, ...) PRINTF_LIKE(1); /* Leaves out what it has said before. */
void finish_output(void);

/* A bar on stderr if that is a terminal. Printing takes it away until the next call. */
void show_progress(const char *what, size_t done, size_t total);
void end_progress(void);

/* ---- base/text.c ---- */

void write_escaped(FILE *stream, const char *text);
const char *escaped(const char *text); /* The same as a temporary. */
bool is_utf8(const char *text, size_t length);
bool ends_with(const char *text, const char *ending); /* In any case. */
const char *plural(size_t count);
/* Temporaries: "[1, 224, 224, 3]", "int8 [1, 10]", "3.4 MiB", "569 M". */
const char *shape_text(const int32_t *dims, size_t rank);
const char *tensor_text(const linnet_tensor *tensor);
const char *size_text(double bytes);
const char *count_text(double count);
/* The parts between separators, ending with NULL; none for NULL or "". A backslash escapes a separator. */
char **split(const char *text, char separator, size_t *count);

/* Bytes that are not UTF-8 are replaced. */
json_t *json_text(const char *text, size_t length);
json_t *json_name(const char *name); /* Null for NULL. */
json_t *json_measure(double value);  /* Null unless finite. */
json_t *json_size(uint64_t value);
json_t *json_shape(const int32_t *dims, size_t rank);
/* Its `name`, `type` and `shape`, and its `quantization` if it has any. */
json_t *json_tensor(const linnet_tensor *tensor, const char *name);
json_t *json_temporary(json_t *value); /* Drops the reference when the attempt ends. */
/* Temporaries: a value as people write it, and the items of an array joined by commas. */
const char *value_text(const json_t *value);
const char *list_text(const json_t *array);

static inline json_t *at(const json_t *object, const char *key) { return json_object_get(object, key); }
static inline double number_at(const json_t *object, const char *key) { return json_number_value(at(object, key)); }
static inline const char *text_at(const json_t *object, const char *key) { return json_string_value(at(object, key)); }
static inline void put(json_t *object, const char *key, json_t *value) { json_object_set_new(object, key, value); }
/* Adds a value to an array, and gives it. */
static inline json_t *append(json_t *array, json_t *value) {
    json_array_append_new(array, value);
    return value;
}
#define EACH(item, array)                                                                                              \
    for (size_t item##_index = 0; item##_index < json_array_size(array); item##_index++)                               \
        for (json_t *item = json_array_get(array, item##_index); item; item = NULL) /* NOLINT(*-macro-parentheses) */

/* ---- base/files.c ---- */

typedef struct file {
    const char *path;
    unsigned char *data; /* Temporary, and followed by a NUL. */
    size_t size;
} file;

file read_file(const char *path);
bool is_folder(const char *path);
bool lies_within(const char *path, const char *folder); /* With links followed. False if either is missing. */
void make_folders(const char *path);
/* Temporaries, ending with NULL: the paths in a folder whose names match an extended regular expression. */
const char **files_matching(const char *folder, const char *pattern);

/* A file that appears under its name only once it is committed. Until then a failure or a signal removes it. */
typedef struct new_file {
    FILE *stream;
    const char *path, *target; /* As given, and with links followed. */
    const char *draft;         /* NULL when writing to a device or a pipe. */
    bool in_bulk;              /* One of very many, so it does not wait for the disk. */
    struct new_file *next;
} new_file;

new_file *create_file(const char *path);
/* For files that belong together: with all finished first, a full disk leaves all the old ones. */
void finish_file(new_file *self);
void commit_file(new_file *self);
void save_json(const char *path, const json_t *value);
void remove_drafts(void);

/* ---- base/ownership.c ----
 *
 * `read_file` protects what it reads, and `create_file` checks what it replaces. A subcommand also checks its outputs
 * before it does any work, once its inputs are protected. */

void allow_overwriting(bool force);
void protect_input(const char *path);
void stamp_output(const char *path);
bool is_own_output(const char *path); /* Written by the command, in any run, and unchanged since. */
/* Fails if writing there would lose something. */
void require_replaceable(const char *path);
/* The same for a path that the user gave. Its folder must exist, and no other output may have claimed it. */
void claim_output(const char *path);
void remove_output(const char *path);

/* ---- base/package.c ---- */

/* The model's file: the path itself, or the first model of an nnpackage. Its `data` is NULL unless it was in a zip. */
file locate_model(const char *path);
bool is_model_path(const char *path); /* By its ending, or as a package. */

/* ---- base/measure.c ---- */

double now_ms(void);
/* Sorts the values, and gives the one that `share` of them do not exceed. */
double percentile(double *values, size_t count, double share);
/* Of this process. */
double resident_bytes(void);
double peak_resident_bytes(void);

/* ---- base/arguments.c, base/help.c ---- */

typedef struct flag {
    const char *name;  /* NULL ends a table. */
    const char *value; /* A placeholder such as "FILE"; NULL for a switch. */
    const char *help;
    char letter;
} flag;

extern const flag overwrite_flags[]; /* --force, for subcommands that write files. */

typedef struct arguments {
    const struct command *command;
    const char *model;
    const char **operands; /* Those behind the model. */
    size_t operand_count, given_count;
    struct given_flag *given;
    bool json;
} arguments;

enum { MOST_FLAG_TABLES = 6, MOST_EXAMPLES = 6 };

typedef struct command {
    const char *name;
    const char *operands; /* As the usage line shows them. If they begin with "MODEL", one is required. */
    const char *summary;  /* One short sentence. */
    const char *details;
    const flag *flags[MOST_FLAG_TABLES]; /* --json and --help come by themselves. */
    const char *examples[MOST_EXAMPLES]; /* Each is what follows the subcommand's name. */
    bool foreign; /* Stands in for another tool: a link of its name starts it, and unknown flags get a warning. */
    int (*run)(const arguments *args); /* Gives the exit status. */
} command;

extern const command *const commands[]; /* In main.c; NULL ends it. */
extern const command run_command, inspect_command, bench_command, compare_command, devices_command, tune_command,
    execute_network_command, benchmark_model_command;

/* `words` starts at the subcommand's name. */
arguments parse_arguments(const command *chosen, int count, char **words);
const flag *flag_of(const command *chosen, size_t index); /* NULL behind the last. */

/* The value given, or else NULL, false or `otherwise`. A bad value is a usage error, and so are two different ones,
 * except that a stand-in takes the last. */
const char *flag_text(const arguments *args, const char *name);
bool flag_on(const arguments *args, const char *name);
long flag_integer(const arguments *args, const char *name, long low, long high, long otherwise);
double flag_number(const arguments *args, const char *name, double low, double high, double otherwise);
/* For a flag that may be repeated; NULL behind the last. */
const char *flag_repeat(const arguments *args, const char *name, size_t index);
/* A usage error, "--NAME has no effect without NEEDS", if the flag was given in vain. Stand-ins are exempt. */
void require_effect(const arguments *args, const char *name, bool has_effect, const char *needs);

void print_overview(FILE *stream);
void print_help(const command *chosen);
void print_manual(void);
void print_completion(void);
/* " Did you mean 'PREFIXname'?" for the name that is nearest to `word`, or "" if none is near. */
const char *suggestion(const char *word, const char *prefix, const char *const *names, size_t count);

/* ---- base/job.c ---- */

/* A model with its program and runner. It is closed when the attempt ends. */
typedef struct job {
    const char *path, *signature;
    size_t file_bytes;
    linnet_model *model;
    linnet_program *program;
    linnet_runner *runner;
    const linnet_signature *entry;
    bool shapes_given; /* The user has set the shapes of its inputs, and they stand in for those in the file. */
} job;

job *open_model(const char *path, const char *signature, const linnet_options *options);
void compile_job(job *self, const linnet_options *options); /* In place of any earlier program and runner. */
job *open_job(const char *path, const char *signature, const linnet_options *options); /* Both. */
void prepare_job(const job *self);
void run_job(const job *self);
bool may_use_half(const job *self);
/* Whether any tensor that is no constant passes the test. */
bool has_tensor(const job *self, bool (*test)(const linnet_tensor *tensor));
/* Adds `model` and `signature`, and if it is compiled, `backends`, `isa` and `threads`. */
void describe_job(json_t *report, const job *self);

typedef enum side { INPUT, OUTPUT } side;

size_t port_count(const job *self, side which);
/* The runner's tensor, or the model's if it is not compiled. */
const linnet_tensor *port_tensor(const job *self, side which, size_t port);
/* Its name in the signature that leads to the job's subgraph, else its tensor's name. */
const char *port_name(const job *self, side which, size_t port);
const char *port_names(const job *self, side which); /* For messages. */
/* By either name; SIZE_MAX if there is none. */
size_t find_port(const job *self, side which, const char *name);
/* The same or by its number, and fails if there is none. */
size_t require_port(const job *self, side which, const char *name);
/* Its position in the main entry, which is how metadata refers to it; SIZE_MAX if it is not there. */
size_t main_position(const job *self, side which, size_t port);
/* The runner's tensor where that can be had, else the model's. */
const linnet_tensor *tensor_in(const job *self, size_t subgraph, int32_t index);

/* ---- base/options.c ---- */

/* --signature, --backends, --threads, --isa, --precision and --option. */
extern const flag engine_flags[];
/* Temporary options that log to stderr, set from those of `engine_flags` that were given. */
linnet_options *make_options(const arguments *args);
void set_option(linnet_options *options, const char *name, const char *value);
void apply_setting(linnet_options *options, const char *setting); /* "NAME=VALUE" */
/* Refuses those of `engine_flags` that neither compiled job heeds. `other` may be NULL. */
void require_engine_effects(const arguments *args, const job *self, const job *other);

/* ---- base/watcher.c ---- */

/* A temporary: "tensor7" or "subgraph1_tensor7", and the second time that it is computed, "tensor7_2". */
const char *tensor_key(size_t subgraph, size_t tensor, size_t visit);

/* One value of a tensor during a run. */
typedef struct sighting {
    size_t subgraph, node; /* The node is SIZE_MAX for an input. */
    const linnet_tensor *tensor;
    const char *key;
} sighting;

typedef struct watcher {
    void (*see)(void *user, const sighting *seen); /* It may fail, and its temporaries last for the call. */
    void *user;
    json_t *visits;
    sighting current;
    linnet_runner *running;
    bool failed;
    failure why;
} watcher;

/* Programs compiled with these options from now on show every tensor that has values to `see`. */
watcher *watch_tensors(linnet_options *options, void (*see)(void *user, const sighting *seen), void *user);
void run_watched(watcher *self, const job *running);
void restart_keys(const watcher *self); /* The next run counts as the first. */

#endif
