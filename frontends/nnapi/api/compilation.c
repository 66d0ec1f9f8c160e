/* Compilations, and bursts. A compilation keeps its runners between executions, which leaves a burst nothing to do. */
#include "api/objects.h"
#include "translate/support.h"

int ANeuralNetworksCompilation_create(nn_model *model, nn_compilation **compilation) {
    REQUIRE_POINTERS(compilation);
    *compilation = NULL;
    REQUIRE_POINTERS(model);
    if (model->state != MODEL_FINISHED)
        return REFUSE(NN_BAD_STATE, "the model is not finished");
    *compilation = malloc(sizeof **compilation);
    if (!*compilation)
        return NO_MEMORY();
    retain(&model->references);
    **compilation = (nn_compilation){.references = 1, .model = model, .preference = NN_PREFER_FAST_SINGLE_ANSWER};
    init_stage_cache(&(*compilation)->stages);
    return NN_NO_ERROR;
}

int ANeuralNetworksCompilation_createForDevices(nn_model *model, const nn_device *const *devices, uint32_t count,
                                                nn_compilation **compilation) {
    REQUIRE_POINTERS(compilation);
    *compilation = NULL;
    REQUIRE_POINTERS(model && devices);
    NN_TRY(check_devices(devices, count));
    NN_TRY(ANeuralNetworksCompilation_create(model, compilation));
    (*compilation)->names_its_device = true;
    return NN_NO_ERROR;
}

void ANeuralNetworksCompilation_free(nn_compilation *compilation) {
    if (!compilation || !release_was_last(&compilation->references))
        return;
    free_stage_cache(&compilation->stages);
    ANeuralNetworksModel_free(compilation->model);
    free(compilation);
}

static int expect_open(const nn_compilation *compilation) {
    if (compilation->state != COMPILATION_OPEN)
        return REFUSE(NN_BAD_STATE, "the compilation has already been finished");
    return NN_NO_ERROR;
}

int expect_finished_compilation(const nn_compilation *compilation) {
    if (compilation->state == COMPILATION_FINISHED)
        return NN_NO_ERROR;
    return REFUSE(NN_BAD_STATE, "the compilation %s",
                  compilation->state == COMPILATION_OPEN ? "is not finished" : "has failed");
}

int ANeuralNetworksCompilation_setPreference(nn_compilation *compilation, int32_t preference) {
    REQUIRE_POINTERS(compilation);
    NN_TRY(expect_open(compilation));
    if (preference < NN_PREFER_LOW_POWER || preference > NN_PREFER_SUSTAINED_SPEED)
        return REFUSE(NN_BAD_DATA, "there is no preference %d", preference);
    compilation->preference = preference;
    return NN_NO_ERROR;
}

/* NNAPI lets a device ignore it. */
int ANeuralNetworksCompilation_setCaching(nn_compilation *compilation, const char *folder, const uint8_t *token) {
    REQUIRE_POINTERS(compilation && folder && token);
    return expect_open(compilation);
}

/* Executions never queue, so there is nothing to rank. */
int ANeuralNetworksCompilation_setPriority(nn_compilation *compilation, int priority) {
    REQUIRE_POINTERS(compilation);
    NN_TRY(expect_open(compilation));
    if (priority != NN_PRIORITY_LOW && priority != NN_PRIORITY_MEDIUM && priority != NN_PRIORITY_HIGH)
        return REFUSE(NN_BAD_DATA, "there is no priority %d", priority);
    return NN_NO_ERROR;
}

/* NNAPI lets a device finish late. */
int ANeuralNetworksCompilation_setTimeout(nn_compilation *compilation, uint64_t nanoseconds) {
    (void)nanoseconds;
    REQUIRE_POINTERS(compilation);
    NN_TRY(expect_open(compilation));
    if (!compilation->names_its_device)
        return REFUSE(NN_BAD_DATA, "a timeout needs a compilation that was created for one device");
    return NN_NO_ERROR;
}

static int compile(nn_compilation *compilation) {
    const nn_model *model = compilation->model;
    linnet_error error;
    if (check_operations(model, CHECK_TYPES, &error) != LINNET_OK)
        return report(&error, NN_BAD_DATA);
    NN_TRY(choose_settings(&compilation->stages.settings, compilation->preference, model->relaxed));
    return compile_ahead(&compilation->stages, model);
}

int ANeuralNetworksCompilation_finish(nn_compilation *compilation) {
    REQUIRE_POINTERS(compilation);
    NN_TRY(expect_open(compilation));
    int result = compile(compilation);
    compilation->state = result == NN_NO_ERROR ? COMPILATION_FINISHED : COMPILATION_FAILED;
    return result;
}

int ANeuralNetworksBurst_create(nn_compilation *compilation, nn_burst **burst) {
    REQUIRE_POINTERS(burst);
    *burst = NULL;
    REQUIRE_POINTERS(compilation);
    NN_TRY(expect_finished_compilation(compilation));
    *burst = malloc(sizeof **burst);
    if (!*burst)
        return NO_MEMORY();
    retain(&compilation->references);
    **burst = (nn_burst){.compilation = compilation};
    return NN_NO_ERROR;
}

void ANeuralNetworksBurst_free(nn_burst *burst) {
    if (burst)
        ANeuralNetworksCompilation_free(burst->compilation);
    free(burst);
}
