/* TFLite's C API, as this library exports it. Programs keep compiling against TFLite's own headers. */
#ifndef LINNET_TFLITE_C_C_API_H
#define LINNET_TFLITE_C_C_API_H

#include <stdarg.h>

#include "tflite_abi.h"

typedef struct tfl_model tfl_model;
typedef struct tfl_options tfl_options;
typedef struct tfl_interpreter tfl_interpreter;
typedef struct tfl_signature_runner tfl_signature_runner;

typedef void tfl_report_fn(void *user, const char *format, va_list arguments);

typedef struct tfl_allocation {
    void *data;
    size_t bytes;
} tfl_allocation;

/* Releases have added and moved fields, and only the first has kept its place. The struct is returned by value, into
 * room that the caller's own header measured, so this is the shortest layout that a 64-bit ABI returns through memory:
 * 24 bytes, as tflite_flutter has it. The further fields of a longer one stay unset, and nothing here reads them. */
typedef struct tfl_xnnpack_options {
    int32_t threads;
    uint32_t flags;
    void *weights_cache;
    bool handles_variables;
} tfl_xnnpack_options;

#pragma GCC visibility push(default)

const char *TfLiteVersion(void);
const char *TfLiteExtensionApisVersion(void);
int TfLiteSchemaVersion(void);
const char *TfLiteTypeGetName(int32_t type);

tfl_model *TfLiteModelCreate(const void *data, size_t size);
tfl_model *TfLiteModelCreateWithErrorReporter(const void *data, size_t size, tfl_report_fn *report, void *user);
tfl_model *TfLiteModelCreateFromFile(const char *path);
tfl_model *TfLiteModelCreateFromFileWithErrorReporter(const char *path, tfl_report_fn *report, void *user);
void TfLiteModelDelete(tfl_model *model);

tfl_options *TfLiteInterpreterOptionsCreate(void);
tfl_options *TfLiteInterpreterOptionsCopy(const tfl_options *options);
void TfLiteInterpreterOptionsDelete(tfl_options *options);
void TfLiteInterpreterOptionsSetNumThreads(tfl_options *options, int32_t threads);
void TfLiteInterpreterOptionsSetErrorReporter(tfl_options *options, tfl_report_fn *report, void *user);
tfl_status TfLiteInterpreterOptionsEnableCancellation(tfl_options *options, bool enable);
void TfLiteInterpreterOptionsAddDelegate(tfl_options *options, tfl_delegate *delegate);
void TfLiteInterpreterOptionsSetEnableDelegateFallback(tfl_options *options, bool enable);
void TfLiteInterpreterOptionsSetUseNNAPI(tfl_options *options, bool enable);
void TfLiteInterpreterOptionsAddOperator(tfl_options *options, void *op);
void TfLiteInterpreterOptionsAddCustomOp(tfl_options *options, const char *name, const tfl_registration *registration,
                                         int32_t first_version, int32_t last_version);
void TfLiteInterpreterOptionsAddBuiltinOp(tfl_options *options, int32_t code, const tfl_registration *registration,
                                          int32_t first_version, int32_t last_version);

tfl_xnnpack_options TfLiteXNNPackDelegateOptionsDefault(void);
tfl_delegate *TfLiteXNNPackDelegateCreate(const tfl_xnnpack_options *options);
void TfLiteXNNPackDelegateDelete(tfl_delegate *delegate);

tfl_interpreter *TfLiteInterpreterCreate(const tfl_model *model, const tfl_options *options);
tfl_interpreter *TfLiteInterpreterCreateWithSelectedOps(const tfl_model *model, const tfl_options *options);
void TfLiteInterpreterDelete(tfl_interpreter *interpreter);
tfl_status TfLiteInterpreterModifyGraphWithDelegate(const tfl_interpreter *interpreter, tfl_delegate *delegate);
tfl_status TfLiteInterpreterResizeInputTensor(tfl_interpreter *interpreter, int32_t input, const int *dims,
                                              int32_t rank);
tfl_status TfLiteInterpreterSetCustomAllocationForTensor(tfl_interpreter *interpreter, int index,
                                                         const tfl_allocation *allocation, int64_t flags);
tfl_status TfLiteInterpreterAllocateTensors(tfl_interpreter *interpreter);
tfl_status TfLiteInterpreterInvoke(tfl_interpreter *interpreter);
tfl_status TfLiteInterpreterCancel(const tfl_interpreter *interpreter);
tfl_status TfLiteInterpreterResetVariableTensors(tfl_interpreter *interpreter);
int32_t TfLiteInterpreterGetInputTensorCount(const tfl_interpreter *interpreter);
int32_t TfLiteInterpreterGetOutputTensorCount(const tfl_interpreter *interpreter);
int32_t TfLiteInterpreterGetVariableTensorCount(const tfl_interpreter *interpreter);
const int *TfLiteInterpreterInputTensorIndices(const tfl_interpreter *interpreter);
const int *TfLiteInterpreterOutputTensorIndices(const tfl_interpreter *interpreter);
int32_t TfLiteInterpreterGetInputTensorIndex(const tfl_interpreter *interpreter, int32_t input);
int32_t TfLiteInterpreterGetOutputTensorIndex(const tfl_interpreter *interpreter, int32_t output);
tfl_tensor *TfLiteInterpreterGetInputTensor(const tfl_interpreter *interpreter, int32_t input);
const tfl_tensor *TfLiteInterpreterGetOutputTensor(const tfl_interpreter *interpreter, int32_t output);
tfl_tensor *TfLiteInterpreterGetVariableTensor(const tfl_interpreter *interpreter, int32_t variable);
tfl_tensor *TfLiteInterpreterGetTensor(const tfl_interpreter *interpreter, int index);
int32_t TfLiteInterpreterGetSignatureCount(const tfl_interpreter *interpreter);
const char *TfLiteInterpreterGetSignatureKey(const tfl_interpreter *interpreter, int32_t index);

tfl_signature_runner *TfLiteInterpreterGetSignatureRunner(const tfl_interpreter *interpreter, const char *key);
void TfLiteSignatureRunnerDelete(tfl_signature_runner *runner);
size_t TfLiteSignatureRunnerGetInputCount(const tfl_signature_runner *runner);
size_t TfLiteSignatureRunnerGetOutputCount(const tfl_signature_runner *runner);
const char *TfLiteSignatureRunnerGetInputName(const tfl_signature_runner *runner, int32_t input);
const char *TfLiteSignatureRunnerGetOutputName(const tfl_signature_runner *runner, int32_t output);
tfl_tensor *TfLiteSignatureRunnerGetInputTensor(tfl_signature_runner *runner, const char *name);
const tfl_tensor *TfLiteSignatureRunnerGetOutputTensor(const tfl_signature_runner *runner, const char *name);
tfl_status TfLiteSignatureRunnerResizeInputTensor(tfl_signature_runner *runner, const char *name, const int *dims,
                                                  int32_t rank);
tfl_status TfLiteSignatureRunnerAllocateTensors(tfl_signature_runner *runner);
tfl_status TfLiteSignatureRunnerInvoke(tfl_signature_runner *runner);
tfl_status TfLiteSignatureRunnerCancel(tfl_signature_runner *runner);

int32_t TfLiteTensorType(const tfl_tensor *tensor);
int32_t TfLiteTensorNumDims(const tfl_tensor *tensor);
int32_t TfLiteTensorDim(const tfl_tensor *tensor, int32_t axis);
size_t TfLiteTensorByteSize(const tfl_tensor *tensor);
void *TfLiteTensorData(const tfl_tensor *tensor);
const char *TfLiteTensorName(const tfl_tensor *tensor);
tfl_scale TfLiteTensorQuantizationParams(const tfl_tensor *tensor);
tfl_status TfLiteTensorCopyFromBuffer(tfl_tensor *tensor, const void *data, size_t size);
tfl_status TfLiteTensorCopyToBuffer(const tfl_tensor *tensor, void *data, size_t size);
tfl_status TfLiteTensorRealloc(size_t size, tfl_tensor *tensor);

#pragma GCC visibility pop

#endif
