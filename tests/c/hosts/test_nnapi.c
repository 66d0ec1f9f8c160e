/* libneuralnetworks.so from C, where the sanitizers see leaks and races, and where Arm's calling conventions apply. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

#include "nnapi.h"

#define expect_ok(call) assert_int_equal(call, NN_NO_ERROR)
#define LIST(...)                                                                                                      \
    sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t), (const uint32_t[]) { __VA_ARGS__ }

enum { CHANNEL_SHUFFLE = 46, LESS = 58, NEG = 67, THREADS = 4, LONGEST = 26 };

static void add_vector(nn_model *model, int32_t type, uint32_t length) {
    expect_ok(ANeuralNetworksModel_addOperand(model, &(nn_operand_type){.type = type, .rank = 1, .dims = &length}));
}

static void add_scalar(nn_model *model, int32_t type) {
    expect_ok(ANeuralNetworksModel_addOperand(model, &(nn_operand_type){.type = type}));
}

/* It frees the model. */
static nn_compilation *compile(nn_model *model) {
    nn_device *device;
    nn_compilation *compilation;
    expect_ok(ANeuralNetworksModel_finish(model));
    expect_ok(ANeuralNetworks_getDevice(0, &device));
    expect_ok(ANeuralNetworksCompilation_createForDevices(model, (const nn_device *[]){device}, 1, &compilation));
    ANeuralNetworksModel_free(model);
    expect_ok(ANeuralNetworksCompilation_finish(compilation));
    return compilation;
}

/* Negates a vector and interleaves its halves. With a length of 0, that is two stages, and one for each length. */
static nn_compilation *compile_shuffle(uint32_t length) {
    nn_model *model;
    expect_ok(ANeuralNetworksModel_create(&model));
    for (int i = 0; i < 3; i++)
        add_vector(model, NN_TENSOR_FLOAT32, length);
    for (int32_t i = 0; i < 2; i++) {
        add_scalar(model, NN_INT32);
        expect_ok(ANeuralNetworksModel_setOperandValue(model, 3 + i, &(int32_t){i ? 0 : 2}, sizeof(int32_t)));
    }
    expect_ok(ANeuralNetworksModel_addOperation(model, CHANNEL_SHUFFLE, LIST(1, 3, 4), LIST(2)));
    expect_ok(ANeuralNetworksModel_addOperation(model, NEG, LIST(0), LIST(1)));
    expect_ok(ANeuralNetworksModel_identifyInputsAndOutputs(model, LIST(0), LIST(2)));
    return compile(model);
}

static bool shuffles(nn_compilation *compilation, uint32_t length) {
    float x[LONGEST], y[LONGEST] = {0};
    for (uint32_t i = 0; i < length; i++)
        x[i] = (float)i + 1;
    nn_operand_type type = {.type = NN_TENSOR_FLOAT32, .rank = 1, .dims = &length};
    nn_execution *execution;
    bool right = !ANeuralNetworksExecution_create(compilation, &execution) &&
                 !ANeuralNetworksExecution_setInput(execution, 0, &type, x, length * sizeof *x) &&
                 !ANeuralNetworksExecution_setOutput(execution, 0, NULL, y, sizeof y) &&
                 !ANeuralNetworksExecution_compute(execution);
    ANeuralNetworksExecution_free(execution);
    for (uint32_t i = 0; i < length; i++)
        right = right && y[i] == -x[i / 2 + i % 2 * length / 2];
    return right;
}

static void *shuffle_every_length(void *compilation) {
    bool right = true;
    for (uint32_t turn = 0; turn < 2 * LONGEST; turn += 2)
        right = shuffles(compilation, 2 + turn % LONGEST) && right;
    return right ? compilation : NULL;
}

static void threads_share_a_compilation_while_it_replaces_stages(void **state) {
    (void)state;
    nn_compilation *compilation = compile_shuffle(0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, shuffle_every_length, compilation), 0);
    for (int i = 0; i < THREADS; i++) {
        void *right;
        pthread_join(threads[i], &right);
        assert_non_null(right);
    }
    ANeuralNetworksCompilation_free(compilation);
}

static void objects_may_be_freed_while_dependent_executions_run(void **state) {
    (void)state;
    float x[4] = {1, 2, 3, 4}, y[4] = {0};
    FILE *file = tmpfile();
    assert_true(file && fwrite(x, sizeof x, 1, file) == 1 && fflush(file) == 0);
    nn_compilation *compilation = compile_shuffle(4);
    nn_memory *mapped, *between;
    nn_memory_desc *desc;
    expect_ok(ANeuralNetworksMemory_createFromFd(sizeof x, PROT_READ, fileno(file), 0, &mapped));
    fclose(file);
    expect_ok(ANeuralNetworksMemoryDesc_create(&desc));
    expect_ok(ANeuralNetworksMemoryDesc_addInputRole(desc, compilation, 0, 1));
    expect_ok(ANeuralNetworksMemoryDesc_addOutputRole(desc, compilation, 0, 1));
    expect_ok(ANeuralNetworksMemoryDesc_finish(desc));
    expect_ok(ANeuralNetworksMemory_createFromDesc(desc, &between));
    ANeuralNetworksMemoryDesc_free(desc);

    nn_execution *first, *second;
    nn_event *begun, *ended;
    expect_ok(ANeuralNetworksExecution_create(compilation, &first));
    expect_ok(ANeuralNetworksExecution_create(compilation, &second));
    expect_ok(ANeuralNetworksExecution_setInputFromMemory(first, 0, NULL, mapped, 0, sizeof x));
    expect_ok(ANeuralNetworksExecution_setOutputFromMemory(first, 0, NULL, between, 0, 0));
    expect_ok(ANeuralNetworksExecution_setInputFromMemory(second, 0, NULL, between, 0, 0));
    expect_ok(ANeuralNetworksExecution_setOutput(second, 0, NULL, y, sizeof y));
    expect_ok(ANeuralNetworksExecution_startCompute(first, &begun));
    expect_ok(ANeuralNetworksExecution_startComputeWithDependencies(second, (const nn_event *[]){begun}, 1, 0, &ended));
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksMemory_free(mapped);
    ANeuralNetworksMemory_free(between);
    ANeuralNetworksExecution_free(first);
    ANeuralNetworksExecution_free(second);
    ANeuralNetworksEvent_free(begun);
    expect_ok(ANeuralNetworksEvent_wait(ended));
    ANeuralNetworksEvent_free(ended);
    assert_memory_equal(y, x, sizeof x);
}

/* Its first operands are an int32 input and an output of that type. */
static nn_model *begin_model(int32_t output_type) {
    nn_model *model;
    expect_ok(ANeuralNetworksModel_create(&model));
    add_vector(model, NN_TENSOR_INT32, 1);
    add_vector(model, output_type, 1);
    expect_ok(ANeuralNetworksModel_identifyInputsAndOutputs(model, LIST(0), LIST(1)));
    return model;
}

/* Negates its input for as long as that is below 5. */
static nn_compilation *compile_loop(void) {
    nn_model *parts[] = {begin_model(NN_TENSOR_BOOL8), begin_model(NN_TENSOR_INT32)};
    add_vector(parts[0], NN_TENSOR_INT32, 1);
    expect_ok(ANeuralNetworksModel_setOperandValue(parts[0], 2, &(int32_t){5}, sizeof(int32_t)));
    expect_ok(ANeuralNetworksModel_addOperation(parts[0], LESS, LIST(0, 2), LIST(1)));
    expect_ok(ANeuralNetworksModel_addOperation(parts[1], NEG, LIST(0), LIST(1)));
    nn_model *model = begin_model(NN_TENSOR_INT32);
    for (int32_t i = 0; i < 2; i++) {
        add_scalar(model, NN_MODEL);
        expect_ok(ANeuralNetworksModel_finish(parts[i]));
        expect_ok(ANeuralNetworksModel_setOperandValueFromModel(model, 2 + i, parts[i]));
        ANeuralNetworksModel_free(parts[i]);
    }
    expect_ok(ANeuralNetworksModel_addOperation(model, NN_WHILE, LIST(2, 3, 0), LIST(1)));
    return compile(model);
}

static int run_loop(nn_compilation *compilation, int32_t *number, uint64_t timeout) {
    nn_execution *execution;
    expect_ok(ANeuralNetworksExecution_create(compilation, &execution));
    expect_ok(ANeuralNetworksExecution_setInput(execution, 0, NULL, number, sizeof *number));
    expect_ok(ANeuralNetworksExecution_setOutput(execution, 0, NULL, number, sizeof *number));
    expect_ok(ANeuralNetworksExecution_setLoopTimeout(execution, timeout));
    int result = ANeuralNetworksExecution_compute(execution);
    ANeuralNetworksExecution_free(execution);
    return result;
}

static void a_loop_that_is_stopped_leaves_nothing_behind(void **state) {
    (void)state;
    nn_compilation *compilation = compile_loop();
    int32_t endless = 1, brief = -7;
    assert_int_equal(run_loop(compilation, &endless, 5000000), NN_MISSED_DEADLINE_TRANSIENT);
    expect_ok(run_loop(compilation, &brief, ANeuralNetworks_getMaximumLoopTimeout()));
    assert_int_equal(brief, 7);
    ANeuralNetworksCompilation_free(compilation);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_compilation_while_it_replaces_stages),
        cmocka_unit_test(objects_may_be_freed_while_dependent_executions_run),
        cmocka_unit_test(a_loop_that_is_stopped_leaves_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
