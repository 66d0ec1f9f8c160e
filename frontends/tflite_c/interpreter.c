/* The interpreter: one runner, entered through the model's first subgraph. */
#include <stdlib.h>

#include "objects.h"

tfl_status conclude(const tfl_interpreter *self, linnet_status status, const linnet_error *error) {
    if (status == LINNET_OK)
        return TFL_OK;
    report_error(self->options.reporter, "%s", error->message);
    return status == LINNET_CANCELLED ? TFL_CANCELLED : TFL_ERROR;
}

static linnet_status start(tfl_interpreter *self, linnet_error *error) {
    const linnet_model *model = self->model->model;
    TRY(compile_model(model, &self->options, &self->runner, error));
    self->subgraphs = calloc(linnet_model_subgraph_count(model), sizeof(subgraph *));
    if (!self->subgraphs)
        return OUT_OF_MEMORY(error);
    return open_subgraph(self->runner, model, NULL, &self->subgraphs[0], error);
}

tfl_interpreter *TfLiteInterpreterCreate(const tfl_model *model, const tfl_options *options) {
    tfl_options chosen = options ? *options : (tfl_options){0};
    tfl_interpreter *self = model ? malloc(sizeof *self) : NULL;
    if (!self) {
        report_error(chosen.reporter, "%s", model ? "out of memory" : "the model is NULL");
        return NULL;
    }
    *self = (tfl_interpreter){.model = (tfl_model *)model, .options = chosen};
    atomic_fetch_add(&self->model->references, 1);
    linnet_error error;
    if (conclude(self, start(self, &error), &error) == TFL_OK)
        return self;
    TfLiteInterpreterDelete(self);
    return NULL;
}

/* In TFLite it leaves the builtin operators out, to let the linker drop them. Here they are always present. */
tfl_interpreter *TfLiteInterpreterCreateWithSelectedOps(const tfl_model *model, const tfl_options *options) {
    return TfLiteInterpreterCreate(model, options);
}

void TfLiteInterpreterDelete(tfl_interpreter *interpreter) {
    if (!interpreter)
        return;
    for (size_t i = 0; interpreter->subgraphs && i < linnet_model_subgraph_count(interpreter->model->model); i++)
        close_subgraph(interpreter->subgraphs[i]);
    free((void *)interpreter->subgraphs);
    linnet_runner_destroy(interpreter->runner);
    TfLiteModelDelete(interpreter->model);
    free(interpreter);
}

/* ---- Running. Some bindings go on with a NULL interpreter, so that is an error and no crash. ---- */

typedef linnet_status subgraph_fn(subgraph *, linnet_error *);

static tfl_status call(const tfl_interpreter *self, subgraph_fn *function) {
    linnet_error error;
    return self ? conclude(self, function(self->subgraphs[0], &error), &error) : TFL_ERROR;
}

tfl_status TfLiteInterpreterAllocateTensors(tfl_interpreter *interpreter) {
    return call(interpreter, allocate_tensors);
}
tfl_status TfLiteInterpreterInvoke(tfl_interpreter *interpreter) { return call(interpreter, invoke_subgraph); }

tfl_status TfLiteInterpreterResetVariableTensors(tfl_interpreter *interpreter) {
    return call(interpreter, reset_variable_tensors);
}

tfl_status TfLiteInterpreterResizeInputTensor(tfl_interpreter *interpreter, int32_t input, const int *dims,
                                              int32_t rank) {
    if (!interpreter)
        return TFL_ERROR;
    linnet_error error;
    int32_t index = TfLiteInterpreterGetInputTensorIndex(interpreter, input);
    return conclude(interpreter, resize_input(interpreter->subgraphs[0], index, dims, rank, &error), &error);
}

/* The one flag waives a check for 64-byte alignment, which Linnet does not need. */
tfl_status TfLiteInterpreterSetCustomAllocationForTensor(tfl_interpreter *interpreter, int index,
                                                         const tfl_allocation *allocation, int64_t flags) {
    (void)flags;
    if (!interpreter)
        return TFL_ERROR;
    linnet_error error;
    return conclude(interpreter, use_custom_memory(interpreter->subgraphs[0], index, allocation, &error), &error);
}

tfl_status TfLiteInterpreterCancel(const tfl_interpreter *interpreter) {
    if (!interpreter || !interpreter->options.is_cancellable)
        return TFL_ERROR;
    linnet_runner_cancel(interpreter->runner);
    return TFL_OK;
}

/* TFL_DELEGATE_ERROR tells the program that the interpreter still works. */
tfl_status TfLiteInterpreterModifyGraphWithDelegate(const tfl_interpreter *interpreter, tfl_delegate *delegate) {
    if (!interpreter)
        return TFL_ERROR;
    if (is_xnnpack(delegate))
        return TFL_OK;
    report_error(interpreter->options.reporter, NO_DELEGATES);
    return TFL_DELEGATE_ERROR;
}

/* ---- Tensors ---- */

static const linnet_model *model_of(const tfl_interpreter *self) { return self ? self->model->model : NULL; }

static const linnet_signature *main_entry(const tfl_interpreter *self) {
    static const linnet_signature none;
    return self ? linnet_model_find_signature(model_of(self), NULL) : &none;
}

int32_t TfLiteInterpreterGetInputTensorCount(const tfl_interpreter *interpreter) {
    return (int32_t)main_entry(interpreter)->input_count;
}

int32_t TfLiteInterpreterGetOutputTensorCount(const tfl_interpreter *interpreter) {
    return (int32_t)main_entry(interpreter)->output_count;
}

const int *TfLiteInterpreterInputTensorIndices(const tfl_interpreter *interpreter) {
    return main_entry(interpreter)->inputs;
}

const int *TfLiteInterpreterOutputTensorIndices(const tfl_interpreter *interpreter) {
    return main_entry(interpreter)->outputs;
}

int32_t TfLiteInterpreterGetInputTensorIndex(const tfl_interpreter *interpreter, int32_t input) {
    const linnet_signature *entry = main_entry(interpreter);
    return (size_t)input < entry->input_count ? entry->inputs[input] : -1;
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const tfl_interpreter *interpreter, int32_t output) {
    const linnet_signature *entry = main_entry(interpreter);
    return (size_t)output < entry->output_count ? entry->outputs[output] : -1;
}

tfl_tensor *TfLiteInterpreterGetTensor(const tfl_interpreter *interpreter, int index) {
    return interpreter ? find_tensor(interpreter->subgraphs[0], index) : NULL;
}

tfl_tensor *TfLiteInterpreterGetInputTensor(const tfl_interpreter *interpreter, int32_t input) {
    return TfLiteInterpreterGetTensor(interpreter, TfLiteInterpreterGetInputTensorIndex(interpreter, input));
}

const tfl_tensor *TfLiteInterpreterGetOutputTensor(const tfl_interpreter *interpreter, int32_t output) {
    return TfLiteInterpreterGetTensor(interpreter, TfLiteInterpreterGetOutputTensorIndex(interpreter, output));
}

int32_t TfLiteInterpreterGetVariableTensorCount(const tfl_interpreter *interpreter) {
    int32_t count = 0;
    for (size_t i = 0; i < linnet_model_tensor_count(model_of(interpreter), 0); i++)
        count += linnet_tensor_is_variable(linnet_model_tensor(model_of(interpreter), 0, i));
    return count;
}

tfl_tensor *TfLiteInterpreterGetVariableTensor(const tfl_interpreter *interpreter, int32_t variable) {
    for (size_t i = 0; variable >= 0 && i < linnet_model_tensor_count(model_of(interpreter), 0); i++)
        if (linnet_tensor_is_variable(linnet_model_tensor(model_of(interpreter), 0, i)) && variable-- == 0)
            return TfLiteInterpreterGetTensor(interpreter, (int)i);
    return NULL;
}

int32_t TfLiteInterpreterGetSignatureCount(const tfl_interpreter *interpreter) {
    return (int32_t)linnet_model_signature_count(model_of(interpreter));
}

const char *TfLiteInterpreterGetSignatureKey(const tfl_interpreter *interpreter, int32_t index) {
    const linnet_signature *signature = linnet_model_signature(model_of(interpreter), (size_t)index);
    return signature ? signature->key : NULL;
}
