/* A model with its program and runner, and the entry that the arguments choose. */
#include "cli.h"

#include <string.h>

static _Noreturn void fail_signature(const job *job) {
    char keys[1024] = "none";
    for (size_t i = 0, used = 0; i < linnet_model_signature_count(job->model) && used < sizeof keys; i++)
        used += (size_t)snprintf(keys + used, sizeof keys - used, "%s'%s'", i ? ", " : "",
                                 linnet_model_signature(job->model, i)->key);
    fail("%s has no signature '%s'; it has %s", job->args->model, job->args->signature, keys);
}

static void check(const job *job, linnet_status status, const linnet_error *error) {
    if (status == LINNET_OK)
        return;
    if (strstr(error->message, job->args->model))
        fail("%s", error->message);
    fail("%s: %s", job->args->model, error->message);
}

job open_job(const arguments *args) {
    job job = {.args = args};
    linnet_error error;
    check(&job, linnet_model_open(args->model, args->options, &job.model, &error), &error);
    job.entry = linnet_model_find_signature(job.model, args->signature);
    if (!job.entry)
        fail_signature(&job);
    check(&job, linnet_program_create(job.model, args->options, &job.program, &error), &error);
    check(&job, linnet_runner_create(job.program, &job.runner, &error), &error);
    check(&job, linnet_runner_select(job.runner, args->signature, &error), &error);
    return job;
}

void prepare_job(const job *job) {
    linnet_error error;
    check(job, linnet_runner_prepare(job->runner, &error), &error);
}

void run_job(const job *job) {
    linnet_error error;
    check(job, linnet_runner_run(job->runner, &error), &error);
}

void close_job(job *job) {
    linnet_runner_destroy(job->runner);
    linnet_program_destroy(job->program);
    linnet_model_close(job->model);
}

static size_t position_in(const linnet_signature *entry, const job *job, const linnet_tensor *tensor, bool is_output) {
    const int32_t *indices = is_output ? entry->outputs : entry->inputs;
    size_t count = is_output ? entry->output_count : entry->input_count;
    for (size_t i = 0; i < count && entry->subgraph == job->entry->subgraph; i++)
        if ((size_t)indices[i] == linnet_tensor_index(tensor))
            return i;
    return SIZE_MAX;
}

size_t main_position(const job *job, const linnet_tensor *tensor, bool is_output) {
    return position_in(linnet_model_find_signature(job->model, NULL), job, tensor, is_output);
}

const char *port_name(const job *job, const linnet_tensor *tensor, bool is_output) {
    for (size_t i = 0; i < linnet_model_signature_count(job->model); i++) {
        const linnet_signature *entry = job->args->signature ? job->entry : linnet_model_signature(job->model, i);
        size_t position = position_in(entry, job, tensor, is_output);
        if (position != SIZE_MAX)
            return (is_output ? entry->output_names : entry->input_names)[position];
    }
    return linnet_tensor_name(tensor);
}
