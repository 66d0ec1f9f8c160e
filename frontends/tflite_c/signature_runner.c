/* A signature runner: names for the tensors of a subgraph that belongs to the interpreter. */
#include <stdlib.h>
#include <string.h>

#include "objects.h"

struct tfl_signature_runner {
    const tfl_interpreter *interpreter;
    const linnet_signature *signature;
    subgraph *graph;
    const char *sorted_names[]; /* The inputs', then the outputs'. TFLite lists each in alphabetical order. */
};

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_names(const char **sorted, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        sorted[i] = names[i];
    qsort((void *)sorted, count, sizeof *sorted, compare_names);
}

static linnet_status create(const tfl_interpreter *interpreter, const char *key, tfl_signature_runner **created,
                            linnet_error *error) {
    const linnet_model *model = interpreter->model->model;
    TRY(linnet_runner_select(interpreter->runner, key, error)); /* For its message, which lists the keys. */
    const linnet_signature *signature = linnet_model_find_signature(model, key);
    subgraph **graph = &interpreter->subgraphs[signature->subgraph];
    if (!*graph && open_subgraph(interpreter->runner, model, signature->key, graph, error) != LINNET_OK) {
        close_subgraph(*graph);
        *graph = NULL;
        return error->status;
    }
    size_t inputs = signature->input_count, outputs = signature->output_count;
    tfl_signature_runner *self = *created = malloc(sizeof *self + (inputs + outputs) * sizeof(char *));
    if (!self)
        return OUT_OF_MEMORY(error);
    *self = (tfl_signature_runner){interpreter, signature, *graph};
    sort_names(self->sorted_names, signature->input_names, inputs);
    sort_names(self->sorted_names + inputs, signature->output_names, outputs);
    return LINNET_OK;
}

tfl_signature_runner *TfLiteInterpreterGetSignatureRunner(const tfl_interpreter *interpreter, const char *key) {
    tfl_signature_runner *runner = NULL;
    linnet_error error;
    if (interpreter)
        conclude(interpreter, create(interpreter, key, &runner, &error), &error);
    return runner;
}

void TfLiteSignatureRunnerDelete(tfl_signature_runner *runner) { free(runner); }

size_t TfLiteSignatureRunnerGetInputCount(const tfl_signature_runner *runner) {
    return runner ? runner->signature->input_count : 0;
}

size_t TfLiteSignatureRunnerGetOutputCount(const tfl_signature_runner *runner) {
    return runner ? runner->signature->output_count : 0;
}

const char *TfLiteSignatureRunnerGetInputName(const tfl_signature_runner *runner, int32_t input) {
    return (size_t)input < TfLiteSignatureRunnerGetInputCount(runner) ? runner->sorted_names[input] : NULL;
}

const char *TfLiteSignatureRunnerGetOutputName(const tfl_signature_runner *runner, int32_t output) {
    bool exists = (size_t)output < TfLiteSignatureRunnerGetOutputCount(runner);
    return exists ? runner->sorted_names[runner->signature->input_count + (size_t)output] : NULL;
}

/* A tensor index; -1, with a report, if there is no such name. */
static int32_t find_name(const tfl_signature_runner *self, bool is_input, const char *name) {
    const linnet_signature *s = self->signature;
    for (size_t i = 0; name && i < (is_input ? s->input_count : s->output_count); i++)
        if (strcmp((is_input ? s->input_names : s->output_names)[i], name) == 0)
            return (is_input ? s->inputs : s->outputs)[i];
    report_error(self->interpreter->options.reporter, "the signature '%s' has no %s '%s'", s->key,
                 is_input ? "input" : "output", name ? name : "");
    return -1;
}

tfl_tensor *TfLiteSignatureRunnerGetInputTensor(tfl_signature_runner *runner, const char *name) {
    return runner ? find_tensor(runner->graph, find_name(runner, true, name)) : NULL;
}

const tfl_tensor *TfLiteSignatureRunnerGetOutputTensor(const tfl_signature_runner *runner, const char *name) {
    return runner ? find_tensor(runner->graph, find_name(runner, false, name)) : NULL;
}

tfl_status TfLiteSignatureRunnerResizeInputTensor(tfl_signature_runner *runner, const char *name, const int *dims,
                                                  int32_t rank) {
    int32_t index = runner ? find_name(runner, true, name) : -1;
    linnet_error error;
    if (index < 0)
        return TFL_ERROR;
    return conclude(runner->interpreter, resize_input(runner->graph, index, dims, rank, &error), &error);
}

tfl_status TfLiteSignatureRunnerAllocateTensors(tfl_signature_runner *runner) {
    linnet_error error;
    return runner ? conclude(runner->interpreter, allocate_tensors(runner->graph, &error), &error) : TFL_ERROR;
}

tfl_status TfLiteSignatureRunnerInvoke(tfl_signature_runner *runner) {
    linnet_error error;
    return runner ? conclude(runner->interpreter, invoke_subgraph(runner->graph, &error), &error) : TFL_ERROR;
}

tfl_status TfLiteSignatureRunnerCancel(tfl_signature_runner *runner) {
    return TfLiteInterpreterCancel(runner ? runner->interpreter : NULL);
}
