/* linnet run */
#include "cli.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static void make_folders(const char *folder) {
    size_t length = strlen(folder);
    char *path = allocate(length + 1, 1);
    for (size_t end = 0; end <= length; end++) {
        bool ends_part = end == length || (end && folder[end] == '/');
        if (ends_part && mkdir(path, 0777) != 0 && errno != EEXIST)
            fail("cannot make the folder '%s': %s", path, strerror(errno));
        path[end] = folder[end];
    }
    free(path);
}

static void save_output(const job *job, size_t output, json_t *summary) {
    size_t size = strlen(job->args->output_dir) + 32;
    char *path = allocate(size, 1);
    snprintf(path, size, "%s/out%zu.npy", job->args->output_dir, output);
    save_npy(linnet_runner_output(job->runner, output), path);
    json_object_set_new(summary, "file", json_name(path));
    free(path);
}

static json_t *read_labels(const char *path) {
    file source = read_file(path);
    if (memchr(source.data, '\0', source.size))
        fail("%s is not a label file: it is not UTF-8 text", path);
    json_t *labels = parse_labels((const char *)source.data, source.size);
    if (json_array_size(labels) == 0)
        fail("%s holds no labels", path);
    free(source.data);
    return labels;
}

void run_command(const arguments *args) {
    json_t *labels = args->labels ? read_labels(args->labels) : NULL;
    job job = open_job(args);
    feed_inputs(&job);
    if (args->output_dir)
        make_folders(args->output_dir);
    run_job(&job);

    json_t *outputs = json_array();
    for (size_t i = 0; i < linnet_runner_output_count(job.runner); i++) {
        json_t *summary = summarize_output(&job, i, labels);
        if (args->output_dir)
            save_output(&job, i, summary);
        json_array_append_new(outputs, summary);
    }
    json_t *report = json_pack("{s:o, s:o, s:o}", "model", json_name(args->model), "signature",
                               json_name(args->signature), "outputs", outputs);
    if (args->json)
        print_json(report);
    for (size_t i = 0; !args->json && i < json_array_size(outputs); i++)
        print_summary(json_array_get(outputs, i), i);
    json_decref(report);
    json_decref(labels);
    close_job(&job);
}
