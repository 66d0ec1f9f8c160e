/* The binary interface of Android's Neural Networks API, through feature level 30. Programs bring their own header;
 * this one has the same layouts and numbers under shorter names.
 *
 * Hosts infer the level from the functions that they find, and then call the rest of that level: add whole levels. */
#ifndef LINNET_NNAPI_NNAPI_H
#define LINNET_NNAPI_NNAPI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NN_FEATURE_LEVEL = 30 };

enum {
    NN_NO_ERROR = 0,
    NN_OUT_OF_MEMORY = 1,
    NN_UNEXPECTED_NULL = 3,
    NN_BAD_DATA = 4,
    NN_OP_FAILED = 5,
    NN_BAD_STATE = 6,
    NN_UNMAPPABLE = 7,
    NN_OUTPUT_INSUFFICIENT_SIZE = 8,
    NN_MISSED_DEADLINE_TRANSIENT = 10
};

enum {
    NN_FLOAT32 = 0,
    NN_INT32 = 1,
    NN_UINT32 = 2,
    NN_TENSOR_FLOAT32 = 3,
    NN_TENSOR_INT32 = 4,
    NN_TENSOR_QUANT8_ASYMM = 5,
    NN_BOOL = 6,
    NN_TENSOR_QUANT16_SYMM = 7,
    NN_TENSOR_FLOAT16 = 8,
    NN_TENSOR_BOOL8 = 9,
    NN_FLOAT16 = 10,
    NN_TENSOR_QUANT8_SYMM_PER_CHANNEL = 11,
    NN_TENSOR_QUANT16_ASYMM = 12,
    NN_TENSOR_QUANT8_SYMM = 13,
    NN_TENSOR_QUANT8_ASYMM_SIGNED = 14,
    NN_MODEL = 15,
    NN_TYPE_COUNT
};

/* The codes of the other operations are in translate/operations.c. */
enum { NN_IF = 96, NN_WHILE = 97 };
enum { NN_PADDING_SAME = 1, NN_PADDING_VALID = 2 };
enum { NN_PREFER_LOW_POWER = 0, NN_PREFER_FAST_SINGLE_ANSWER = 1, NN_PREFER_SUSTAINED_SPEED = 2 };
enum { NN_PRIORITY_LOW = 90, NN_PRIORITY_MEDIUM = 100, NN_PRIORITY_HIGH = 110 };
enum { NN_DEVICE_CPU = 2 };
enum { NN_DURATION_CODE_COUNT = 4 };
/* Longer constants stay in the caller's buffer. */
enum { NN_LONGEST_COPIED_VALUE = 128 };

typedef struct nn_operand_type {
    int32_t type;
    uint32_t rank;
    const uint32_t *dims;
    float scale;
    int32_t zero_point;
} nn_operand_type;

typedef struct nn_channel_scales {
    uint32_t axis, count;
    const float *scales;
} nn_channel_scales;

typedef struct nn_burst nn_burst;
typedef struct nn_compilation nn_compilation;
typedef struct nn_device nn_device;
typedef struct nn_event nn_event;
typedef struct nn_execution nn_execution;
typedef struct nn_memory nn_memory;
typedef struct nn_memory_desc nn_memory_desc;
typedef struct nn_model nn_model;

#pragma GCC visibility push(default)

int ANeuralNetworks_getDeviceCount(uint32_t *count);
int ANeuralNetworks_getDevice(uint32_t index, nn_device **device);
uint64_t ANeuralNetworks_getDefaultLoopTimeout(void);
uint64_t ANeuralNetworks_getMaximumLoopTimeout(void);

int ANeuralNetworksDevice_getName(const nn_device *device, const char **name);
int ANeuralNetworksDevice_getVersion(const nn_device *device, const char **version);
int ANeuralNetworksDevice_getType(const nn_device *device, int32_t *type);
int ANeuralNetworksDevice_getFeatureLevel(const nn_device *device, int64_t *level);
int ANeuralNetworksDevice_wait(const nn_device *device);

int ANeuralNetworksMemory_createFromFd(size_t size, int protection, int fd, size_t offset, nn_memory **memory);
int ANeuralNetworksMemory_createFromAHardwareBuffer(const void *buffer, nn_memory **memory);
int ANeuralNetworksMemory_createFromDesc(const nn_memory_desc *desc, nn_memory **memory);
int ANeuralNetworksMemory_copy(const nn_memory *from, const nn_memory *to);
void ANeuralNetworksMemory_free(nn_memory *memory);

int ANeuralNetworksMemoryDesc_create(nn_memory_desc **desc);
int ANeuralNetworksMemoryDesc_addInputRole(nn_memory_desc *desc, const nn_compilation *compilation, uint32_t position,
                                           float frequency);
int ANeuralNetworksMemoryDesc_addOutputRole(nn_memory_desc *desc, const nn_compilation *compilation, uint32_t position,
                                            float frequency);
int ANeuralNetworksMemoryDesc_setDimensions(nn_memory_desc *desc, uint32_t rank, const uint32_t *dims);
int ANeuralNetworksMemoryDesc_finish(nn_memory_desc *desc);
void ANeuralNetworksMemoryDesc_free(nn_memory_desc *desc);

int ANeuralNetworksModel_create(nn_model **model);
int ANeuralNetworksModel_addOperand(nn_model *model, const nn_operand_type *type);
int ANeuralNetworksModel_setOperandValue(nn_model *model, int32_t index, const void *buffer, size_t length);
int ANeuralNetworksModel_setOperandValueFromMemory(nn_model *model, int32_t index, const nn_memory *memory,
                                                   size_t offset, size_t length);
int ANeuralNetworksModel_setOperandValueFromModel(nn_model *model, int32_t index, const nn_model *callee);
int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(nn_model *model, int32_t index,
                                                             const nn_channel_scales *channels);
int ANeuralNetworksModel_addOperation(nn_model *model, int32_t code, uint32_t input_count, const uint32_t *inputs,
                                      uint32_t output_count, const uint32_t *outputs);
int ANeuralNetworksModel_identifyInputsAndOutputs(nn_model *model, uint32_t input_count, const uint32_t *inputs,
                                                  uint32_t output_count, const uint32_t *outputs);
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(nn_model *model, bool allow);
int ANeuralNetworksModel_finish(nn_model *model);
int ANeuralNetworksModel_getSupportedOperationsForDevices(const nn_model *model, const nn_device *const *devices,
                                                          uint32_t count, bool *supported);
void ANeuralNetworksModel_free(nn_model *model);

int ANeuralNetworksCompilation_create(nn_model *model, nn_compilation **compilation);
int ANeuralNetworksCompilation_createForDevices(nn_model *model, const nn_device *const *devices, uint32_t count,
                                                nn_compilation **compilation);
int ANeuralNetworksCompilation_setPreference(nn_compilation *compilation, int32_t preference);
int ANeuralNetworksCompilation_setCaching(nn_compilation *compilation, const char *folder, const uint8_t *token);
int ANeuralNetworksCompilation_setPriority(nn_compilation *compilation, int priority);
int ANeuralNetworksCompilation_setTimeout(nn_compilation *compilation, uint64_t nanoseconds);
int ANeuralNetworksCompilation_finish(nn_compilation *compilation);
void ANeuralNetworksCompilation_free(nn_compilation *compilation);

int ANeuralNetworksBurst_create(nn_compilation *compilation, nn_burst **burst);
void ANeuralNetworksBurst_free(nn_burst *burst);

int ANeuralNetworksExecution_create(nn_compilation *compilation, nn_execution **execution);
int ANeuralNetworksExecution_setInput(nn_execution *execution, int32_t position, const nn_operand_type *type,
                                      const void *buffer, size_t length);
int ANeuralNetworksExecution_setOutput(nn_execution *execution, int32_t position, const nn_operand_type *type,
                                       void *buffer, size_t length);
int ANeuralNetworksExecution_setInputFromMemory(nn_execution *execution, int32_t position, const nn_operand_type *type,
                                                const nn_memory *memory, size_t offset, size_t length);
int ANeuralNetworksExecution_setOutputFromMemory(nn_execution *execution, int32_t position, const nn_operand_type *type,
                                                 const nn_memory *memory, size_t offset, size_t length);
int ANeuralNetworksExecution_setMeasureTiming(nn_execution *execution, bool measure);
int ANeuralNetworksExecution_setTimeout(nn_execution *execution, uint64_t nanoseconds);
int ANeuralNetworksExecution_setLoopTimeout(nn_execution *execution, uint64_t nanoseconds);
int ANeuralNetworksExecution_compute(nn_execution *execution);
int ANeuralNetworksExecution_burstCompute(nn_execution *execution, nn_burst *burst);
int ANeuralNetworksExecution_startCompute(nn_execution *execution, nn_event **event);
int ANeuralNetworksExecution_startComputeWithDependencies(nn_execution *execution, const nn_event *const *dependencies,
                                                          uint32_t count, uint64_t nanoseconds, nn_event **event);
int ANeuralNetworksExecution_getOutputOperandRank(nn_execution *execution, int32_t position, uint32_t *rank);
int ANeuralNetworksExecution_getOutputOperandDimensions(nn_execution *execution, int32_t position, uint32_t *dims);
int ANeuralNetworksExecution_getDuration(const nn_execution *execution, int32_t code, uint64_t *nanoseconds);
void ANeuralNetworksExecution_free(nn_execution *execution);

int ANeuralNetworksEvent_createFromSyncFenceFd(int fd, nn_event **event);
int ANeuralNetworksEvent_getSyncFenceFd(const nn_event *event, int *fd);
int ANeuralNetworksEvent_wait(nn_event *event);
void ANeuralNetworksEvent_free(nn_event *event);

#pragma GCC visibility pop

#endif
