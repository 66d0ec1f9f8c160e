#include "engine.h"

#include <math.h>

#include "findings.h"
#include "sound.h"
#include "tensor_caps.h"
#include "video.h"

void copy_settings(settings *to, const settings *from) {
    *to = *from;
    char **texts[] = {&to->model, &to->backends, &to->labels, &to->mean, &to->std, &to->options};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_strdup(*texts[i]);
}

void clear_settings(settings *self) {
    char **texts[] = {&self->model, &self->backends, &self->labels, &self->mean, &self->std, &self->options};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_clear_pointer(texts[i], g_free);
}

const linnet_tensor *declared_input(const engine *self, size_t input) {
    return linnet_model_tensor(self->model, 0, (size_t)linnet_model_find_signature(self->model, NULL)->inputs[input]);
}

static void forward_log(void *user, linnet_log_level level, const char *message) {
    if (level >= LINNET_LOG_WARNING)
        GST_ELEMENT_WARNING(user, LIBRARY, SETTINGS, ("%s", message), (NULL));
    else
        GST_INFO_OBJECT(user, "%s", message);
}

static linnet_status set_options(const settings *wanted, linnet_options *options, linnet_error *error) {
    g_autofree char *threads = g_strdup_printf("%u", wanted->threads);
    if (wanted->threads)
        TRY(linnet_options_set(options, "threads", threads, error));
    if (wanted->backends)
        TRY(linnet_options_set(options, "backends", wanted->backends, error));
    return visit_options("the property 'options'", wanted->options, set_named_option, options, error);
}

static linnet_status open_model(engine *self, linnet_options *options, linnet_error *error) {
    if (!self->settings.model)
        return FAIL(error, LINNET_BAD_ARGUMENT, "the property 'model' must name a .tflite or .circle file");
    TRY(set_options(&self->settings, options, error));
    TRY(linnet_model_open(self->settings.model, options, &self->model, error));
    return compile_runner(self->model, options, &self->runner, error);
}

static linnet_status read_numbers(const char *property, const char *text, float *values, channel_numbers *numbers,
                                  linnet_error *error) {
    *numbers = (channel_numbers){0, values};
    g_auto(GStrv) words = g_strsplit_set(text ? text : "", ",: ", -1);
    for (char **word = words, *end; *word; word++) {
        if (!**word)
            continue;
        double value = g_ascii_strtod(*word, &end);
        if (*end || !(fabs(value) <= FLT_MAX) || numbers->count == MOST_CHANNELS)
            return FAIL(error, LINNET_BAD_ARGUMENT, "%s takes a number, or one for each channel, but is '%s'", property,
                        text);
        values[numbers->count++] = (float)value;
    }
    return LINNET_OK;
}

static linnet_status choose_pixels(engine *self, linnet_error *error) {
    channel_numbers mean, std;
    TRY(read_numbers("mean", self->settings.mean, self->mean, &mean, error));
    TRY(read_numbers("std", self->settings.std, self->std, &std, error));
    for (size_t i = 0; i < std.count; i++)
        if (std.values[i] == 0)
            return FAIL(error, LINNET_BAD_ARGUMENT, "std must not be 0");
    self->pixels = choose_pixel_rule(linnet_tensor_type(declared_input(self, 0)),
                                     linnet_model_input_normalization(self->model, 0), mean, std);
    image_layout layout;
    if (takes_picture(declared_input(self, 0), &layout) && !suits_channels(&self->pixels, layout.channels))
        return FAIL(error, LINNET_BAD_ARGUMENT, "mean and std need one value or %d, as the model's input has channels",
                    layout.channels);
    return LINNET_OK;
}

static linnet_status fill(engine *self, GstElement *element, linnet_error *error) {
    linnet_options *options;
    TRY(linnet_options_create(&options, error));
    linnet_options_set_log(options, forward_log, element);
    linnet_status status = open_model(self, options, error);
    linnet_options_destroy(options);
    TRY(status);
    size_t inputs = linnet_runner_input_count(self->runner);
    if (!inputs)
        return FAIL(error, LINNET_UNSUPPORTED, "the model has no input");
    TRY(choose_pixels(self, error));
    TRY(load_labels(self, error));
    /* Further inputs would stay zero, so only a stream of tensors can feed such a model. */
    self->input_caps = inputs == 1 ? gst_caps_merge(video_caps(self), sound_caps(self)) : gst_caps_new_empty();
    TRY(append_input_tensor_caps(self, self->input_caps, error));
    return self->settings.passthrough ? LINNET_OK : possible_output_caps(self, &self->output_caps, error);
}

engine *load_engine(const settings *wanted, GstElement *element, linnet_error *error) {
    engine *self = g_atomic_rc_box_new0(engine);
    copy_settings(&self->settings, wanted);
    if (fill(self, element, error) != LINNET_OK)
        g_clear_pointer(&self, unref_engine);
    return self;
}

static void clear_engine(void *box) {
    engine *self = box;
    gst_clear_caps(&self->input_caps);
    gst_clear_caps(&self->output_caps);
    free_labels(&self->labels);
    linnet_runner_destroy(self->runner);
    linnet_model_close(self->model);
    clear_settings(&self->settings);
}

engine *ref_engine(engine *self) { return self ? g_atomic_rc_box_acquire(self) : NULL; }

void unref_engine(engine *self) {
    if (self)
        g_atomic_rc_box_release_full(self, clear_engine);
}
