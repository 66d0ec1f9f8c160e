/* The callbacks of `tensor_filter framework=linnet`. */
#include "filter.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "stand_alone.h"

typedef struct filter {
    pthread_mutex_t lock; /* Properties change on the application's thread while frames arrive on another. */
    linnet_runner *runner;
} filter;

static int result_of(linnet_status status, const linnet_error *error) {
    if (status == LINNET_OK)
        return 0;
    print_log(NULL, LINNET_LOG_ERROR, error->message);
    return status == LINNET_OUT_OF_MEMORY ? -ENOMEM : -EINVAL;
}

static linnet_status open_runner(const char *path, const linnet_options *options, linnet_runner **runner,
                                 linnet_error *error) {
    linnet_model *model;
    TRY(linnet_model_open(path, options, &model, error));
    linnet_status status = compile_runner(model, options, runner, error);
    linnet_model_close(model);
    return status;
}

static linnet_status load(const nns_properties *properties, linnet_runner **runner, linnet_error *error) {
    if (properties->model_count != 1 || !properties->models || !properties->models[0])
        return FAIL(error, LINNET_BAD_ARGUMENT, "tensor_filter must be given one model, not %d",
                    properties->model_count);
    linnet_options *options;
    TRY(linnet_options_create(&options, error));
    linnet_options_set_log(options, print_log, NULL);
    linnet_status status =
        apply_settings(options, properties->custom, properties->hardware, properties->hardware_count, error);
    if (status == LINNET_OK)
        status = open_runner(properties->models[0], options, runner, error);
    linnet_options_destroy(options);
    return status;
}

static void close_filter(const nns_properties *properties, void **state) {
    (void)properties;
    filter *self = *state;
    if (!self)
        return;
    linnet_runner_destroy(self->runner);
    pthread_mutex_destroy(&self->lock);
    free(self);
    *state = NULL;
}

static int open_filter(const nns_properties *properties, void **state) {
    close_filter(properties, state);
    filter *self = *state = calloc(1, sizeof *self);
    if (!self)
        return -ENOMEM;
    pthread_mutex_init(&self->lock, NULL);
    linnet_error error;
    int result = result_of(load(properties, &self->runner, &error), &error);
    if (result)
        close_filter(properties, state);
    return result;
}

/* ---- Shapes ---- */

typedef const linnet_tensor *port_fn(const linnet_runner *runner, size_t position);

static nns_info *info_at(nns_infos *infos, size_t position) {
    return position < NNS_DIRECT_TENSORS ? &infos->direct[position] : &infos->further[position - NNS_DIRECT_TENSORS];
}

static linnet_status describe_ports(const linnet_runner *runner, port_fn *port, nns_infos *infos, linnet_error *error) {
    if (port(runner, NNS_MOST_TENSORS))
        return FAIL(error, LINNET_UNSUPPORTED, "NNStreamer takes at most %d tensors", NNS_MOST_TENSORS);
    if (port(runner, NNS_DIRECT_TENSORS) && !infos->further &&
        !(infos->further = calloc(NNS_MOST_TENSORS - NNS_DIRECT_TENSORS, sizeof *infos->further)))
        return OUT_OF_MEMORY(error);
    for (infos->count = 0; port(runner, infos->count); infos->count++) {
        nns_info *info = info_at(infos, infos->count);
        TRY(nns_describe(port(runner, infos->count), &info->tensor, error));
        info->name = strdup(linnet_tensor_name(port(runner, infos->count)));
    }
    return LINNET_OK;
}

/* The host sizes the outputs before a run. Where only the run decides, one on zeros shows the usual size. */
static linnet_status settle_outputs(linnet_runner *runner, linnet_error *error) {
    TRY(linnet_runner_prepare(runner, error));
    for (size_t i = 0; i < linnet_runner_output_count(runner); i++)
        if (linnet_runner_output_is_dynamic(runner, i) && !linnet_tensor_data(linnet_runner_output(runner, i))) {
            TRY(linnet_runner_run(runner, error));
            linnet_runner_reset(runner);
        }
    for (size_t i = 0; i < linnet_runner_output_count(runner); i++)
        if (!linnet_tensor_element_count(linnet_runner_output(runner, i)))
            return FAIL(error, LINNET_UNSUPPORTED,
                        "output '%s' is empty on inputs of zeros, so it has no size to agree on; the element linnet "
                        "takes sizes that vary",
                        linnet_tensor_name(linnet_runner_output(runner, i)));
    return LINNET_OK;
}

static linnet_status describe(linnet_runner *runner, bool inputs_given, nns_infos *inputs, nns_infos *outputs,
                              linnet_error *error) {
    size_t count = linnet_runner_input_count(runner);
    if (inputs_given && (inputs->count != count || (count > NNS_DIRECT_TENSORS && !inputs->further)))
        return FAIL(error, LINNET_BAD_INPUT, "the model has %zu inputs, but the stream %u", count, inputs->count);
    for (size_t i = 0; inputs_given && i < count; i++)
        TRY(nns_fit_input(runner, i, &info_at(inputs, i)->tensor, error));
    TRY(settle_outputs(runner, error));
    if (!inputs_given)
        TRY(describe_ports(runner, linnet_runner_input, inputs, error));
    return describe_ports(runner, linnet_runner_output, outputs, error);
}

static int describe_model(const nns_framework *framework, const nns_properties *properties, void *state, int operation,
                          nns_infos *inputs, nns_infos *outputs) {
    (void)framework, (void)properties;
    filter *self = state;
    if (operation != NNS_GET_INFOS && operation != NNS_SET_INPUT_INFOS)
        return -ENOENT;
    if (!self || !inputs || !outputs)
        return -EINVAL;
    linnet_error error;
    pthread_mutex_lock(&self->lock);
    linnet_status status = describe(self->runner, operation == NNS_SET_INPUT_INFOS, inputs, outputs, &error);
    pthread_mutex_unlock(&self->lock);
    return result_of(status, &error);
}

/* ---- Frames ---- */

static linnet_status run(linnet_runner *runner, const nns_memory *inputs, const nns_memory *outputs,
                         linnet_error *error) {
    bool bound;
    for (size_t i = 0; i < linnet_runner_input_count(runner); i++)
        TRY(bind_or_copy_input(runner, i, inputs[i].data, inputs[i].size, &bound, error));
    for (size_t i = 0; i < linnet_runner_output_count(runner); i++)
        TRY(linnet_runner_bind_output(runner, i, outputs[i].data, outputs[i].size, error));
    TRY(linnet_runner_run(runner, error));
    for (size_t i = 0; i < linnet_runner_output_count(runner); i++) {
        const linnet_tensor *output = linnet_runner_output(runner, i);
        if (linnet_tensor_byte_size(output) != outputs[i].size)
            return FAIL(
                error, LINNET_BAD_INPUT,
                "output '%s' has %zu bytes, not the %zu that were agreed; the element linnet takes sizes that vary",
                linnet_tensor_name(output), linnet_tensor_byte_size(output), outputs[i].size);
    }
    return LINNET_OK;
}

static int invoke(const nns_framework *framework, nns_properties *properties, void *state, const nns_memory *inputs,
                  nns_memory *outputs) {
    (void)framework, (void)properties;
    filter *self = state;
    if (!self || !inputs || !outputs)
        return -EINVAL;
    linnet_error error;
    pthread_mutex_lock(&self->lock);
    linnet_status status = run(self->runner, inputs, outputs, &error);
    unbind_all(self->runner);
    pthread_mutex_unlock(&self->lock);
    return result_of(status, &error);
}

/* ---- Changes while running ---- */

/* The stream's caps stay, so a new runner must take and give what the old one does. */
static linnet_status match(linnet_runner *fresh, const linnet_runner *old, linnet_error *error) {
    if (linnet_runner_input_count(fresh) != linnet_runner_input_count(old) ||
        linnet_runner_output_count(fresh) != linnet_runner_output_count(old))
        return FAIL(error, LINNET_BAD_MODEL, "the new model has other numbers of inputs or outputs than the stream");
    nns_tensor before, after;
    for (size_t i = 0; i < linnet_runner_input_count(old); i++) {
        TRY(nns_describe(linnet_runner_input(old, i), &before, error));
        TRY(nns_fit_input(fresh, i, &before, error));
    }
    TRY(settle_outputs(fresh, error));
    for (size_t i = 0; i < linnet_runner_output_count(old); i++) {
        TRY(nns_describe(linnet_runner_output(old, i), &before, error));
        TRY(nns_describe(linnet_runner_output(fresh, i), &after, error));
        if (!nns_same_tensor(&before, &after))
            return FAIL(error, LINNET_BAD_MODEL,
                        "the new model's output %zu has another type or shape than the stream's", i);
    }
    return LINNET_OK;
}

/* Frames go on during the load, and a failure leaves the old runner in place. */
static int reload(filter *self, const nns_properties *properties) {
    linnet_error error;
    linnet_runner *spare = NULL;
    linnet_status status = load(properties, &spare, &error);
    pthread_mutex_lock(&self->lock);
    if (status == LINNET_OK)
        status = settle_outputs(self->runner, &error);
    if (status == LINNET_OK)
        status = match(spare, self->runner, &error);
    if (status == LINNET_OK) {
        linnet_runner *old = self->runner;
        self->runner = spare;
        spare = old;
    }
    pthread_mutex_unlock(&self->lock);
    linnet_runner_destroy(spare);
    return result_of(status, &error);
}

static int handle_event(const nns_framework *framework, const nns_properties *properties, void *state, int event,
                        const nns_event *data) {
    (void)framework;
    if (event != NNS_RELOAD_MODEL && event != NNS_SET_CUSTOM && event != NNS_SET_ACCELERATOR)
        return -ENOENT;
    if (!state || !data || !properties) /* The host only asks whether the event is known. */
        return 0;
    nns_properties changed = *properties;
    if (event == NNS_RELOAD_MODEL) {
        changed.models = data->models.paths;
        changed.model_count = data->models.count;
    } else if (event == NNS_SET_CUSTOM) {
        changed.custom = data->custom;
    } else {
        changed.hardware = data->hardware.list;
        changed.hardware_count = data->hardware.count;
    }
    return reload(state, &changed);
}

static int describe_framework(const nns_framework *framework, const nns_properties *properties, void *state,
                              nns_framework_info *info) {
    (void)framework, (void)properties, (void)state;
    static const int hardware[] = {NNS_CPU, NNS_SIMD, NNS_GPU};
    *info = (nns_framework_info){.name = FILTER_NAME,
                                 .verifies_path = true,
                                 .hardware = hardware,
                                 .hardware_count = sizeof hardware / sizeof *hardware,
                                 .automatic_hardware = NNS_CPU,
                                 .default_hardware = NNS_CPU};
    return 0;
}

nns_framework linnet_framework = {UINT64_C(0xDEAFDEAD00010000), open_filter,    close_filter, invoke,
                                  describe_framework,           describe_model, handle_event, {0}};
