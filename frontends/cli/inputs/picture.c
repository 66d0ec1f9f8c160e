#include "inputs/picture.h"

#include "base/job.h"
#include "base/scope.h"
#include "base/text.h"
#include "common/media.h"
#include "common/values.h"
#include "inputs/decode.h"
#include "inputs/pixels.h"
#include "inputs/sample.h"
#include "inputs/tensor.h"
#include "stb.h"

#include <math.h>
#include <string.h>

/* Bilinear, with the filter widened when shrinking so that every pixel counts. */
static picture resized(const picture *image, int width, int height) {
    if (image->width == width && image->height == height)
        return *image;
    picture result = {temporary((size_t)width * (size_t)height, (size_t)image->channels << image->wide), width, height,
                      image->channels, image->wide};
    stbir_datatype type = image->wide ? STBIR_TYPE_UINT16 : STBIR_TYPE_UINT8;
#ifdef HAVE_STB_RESIZE2
    stbir_pixel_layout layout = image->channels == 1   ? STBIR_1CHANNEL
                                : image->channels == 3 ? STBIR_RGB
                                                       : STBIR_4CHANNEL;
    bool done = stbir_resize(image->pixels, image->width, image->height, 0, result.pixels, width, height, 0, layout,
                             type, STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE);
#else
    bool done = stbir_resize(image->pixels, image->width, image->height, 0, result.pixels, width, height, 0, type,
                             image->channels, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP,
                             STBIR_FILTER_TRIANGLE, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, NULL);
#endif
    if (!done)
        fail("out of memory");
    return result;
}

static const char *channels_text(channel_numbers given) {
    const char *text = NULL;
    for (size_t i = 0; i < given.count; i++)
        text = join(text, format_text("%g", given.values[i]));
    return given.count > 1 ? format_text("[%s]", text) : text;
}

static const char *scaled_list(channel_numbers given, double factor) {
    const char *text = "";
    for (size_t i = 0; i < given.count; i++)
        text = format_text("%s%s%g", text, i ? "," : "", given.values[i] * factor);
    return text;
}

static bool has_fraction(channel_numbers given, double least) {
    for (size_t i = 0; i < given.count; i++)
        if (fabsf(given.values[i]) > least && fabsf(given.values[i]) < 1)
            return true;
    return false;
}

/* PyTorch's recipes give these numbers for pixels from 0 to 1. */
static void refuse_unit_scale(const pixel_rule *rule, const picture *image) {
    const double least_std = image->wide ? 0.01 : 0; /* A std of 1/257 gives a depth map its 16 bits back. */
    bool small_mean = has_fraction(rule->mean, 0), small_std = has_fraction(rule->std, least_std);
    if (small_mean || small_std)
        fail_usage("--mean and --std are for pixels from 0 to 255, and these look meant for 0 to 1. If so, give "
                   "--mean %s --std %s",
                   scaled_list(rule->mean, small_mean ? 255 : 1),
                   scaled_list(rule->std, fabsf(*rule->std.values) <= 1 ? 255 : 1));
}

/* As when pixels are scaled to 0 to 1 for a model that takes them as bytes. */
static void refuse_few_levels(const pixel_rule *rule, const linnet_tensor *tensor) {
    enum { FEWEST_LEVELS = 8 };
    double zero_point, levels = UINT8_MAX / fabs(*rule->std.values * scale_at(tensor, 0, &zero_point)) + 1;
    if (!is_float_type(linnet_tensor_type(tensor)) && levels < FEWEST_LEVELS)
        fail_usage("with this --std, the %s input would get only %.0f levels from black to white: the model takes "
                   "larger values, so try without --mean and --std",
                   linnet_type_name(linnet_tensor_type(tensor)), levels);
}

static _Noreturn void fail_unscaled(const job *self, size_t input, int channels) {
    fail_all("input %zu '%s' takes %s, and the model does not say how to scale pixels. Give what it was trained on. "
             "The usual choices are: --mean 0 --std 255 (0 to 1); --mean 127.5 --std 127.5 (-1 to 1); %s"
             "--mean 0 --std 1 (0 to 255)",
             input, port_name(self, INPUT, input), tensor_text(port_tensor(self, INPUT, input)),
             channels == 3 ? "--mean 123.675,116.28,103.53 --std 58.395,57.12,57.375 (ImageNet in PyTorch); " : "");
}

static pixel_rule choose_rule(const sample *self, size_t input, const picture *image) {
    const linnet_tensor *tensor = port_tensor(self->job, INPUT, input);
    int channels = image->channels;
    const channel_values *mean = &self->plan->settings.mean, *std = &self->plan->settings.std;
    const linnet_normalization *stated =
        linnet_model_input_normalization(self->job->model, main_position(self->job, INPUT, input));
    pixel_rule rule =
        choose_pixel_rule(linnet_tensor_type(tensor), stated, (channel_numbers){mean->count, mean->values},
                          (channel_numbers){std->count, std->values});
    if (!suits_channels(&rule, channels))
        fail("the mean and std need one value or %d, as the input has channels, but have %zu and %zu", channels,
             rule.mean.count, rule.std.count);
    if (rule.from_user) {
        refuse_unit_scale(&rule, image);
        refuse_few_levels(&rule, tensor);
    }
    if (stated && stated->count && mean->count && !std->count)
        fail_usage("--mean sets the model's metadata aside, so add --std %s to keep its std, or --std 1",
                   scaled_list((channel_numbers){stated->count, stated->std}, 1));
    if (is_guess(&rule, tensor) && !self->plan->settings.any_pixel_scale)
        fail_unscaled(self->job, input, channels);
    return rule;
}

static const char *describe_rule(const pixel_rule *rule, linnet_type type) {
    if (rule->from_user || rule->from_metadata)
        return format_text("pixels become (value - %s) / %s, from %s", channels_text(rule->mean),
                           channels_text(rule->std), rule->from_user ? "the command line" : "the model's metadata");
    if (rule->gives_stored)
        return type == LINNET_INT8 ? "pixels are stored less 128" : "pixels are stored as they are";
    return "pixels stay 0 to 255, since the model does not say how to scale them (--mean and --std do)";
}

void feed_picture(sample *self, size_t input, const file *source) {
    const linnet_tensor *original = declared_input(self->job, input), *tensor = port_tensor(self->job, INPUT, input);
    linnet_type type = linnet_tensor_type(tensor);
    size_t rank = linnet_tensor_rank(original);
    int32_t dims[LINNET_MAX_RANK] = {0};
    memcpy(dims, linnet_tensor_dims(original), rank * sizeof *dims);
    image_layout layout;
    if (!find_image_layout(original, &layout) || !has_real_values(type) || type == LINNET_BOOL)
        fail_mismatch(self->job, input, source->path, "a picture", NULL);

    picture image = decode_picture(source, layout.channels);
    bool is_open[] = {is_open_dim(original, layout.height_axis), is_open_dim(original, layout.height_axis + 1)};
    /* A first axis that alone is open is a batch of rows, and no height. */
    is_open[0] &= layout.height_axis > 0 || is_open[1];
    for (size_t i = 0; i < 2; i++) {
        if (self->plan->settings.resize || is_open[i])
            dims[layout.height_axis + i] = i ? image.width : image.height;
        else if (dims[layout.height_axis + i] <= 1)
            fail_mismatch(self->job, input, source->path, "a picture", NULL);
    }
    resize_input(self->job, input, dims, rank);
    image = resized(&image, dims[layout.height_axis + 1], dims[layout.height_axis]);

    pixel_rule rule = choose_rule(self, input, &image);
    size_t pixels = (size_t)image.width * (size_t)image.height, channels = (size_t)image.channels;
    void *values = temporary(linnet_tensor_byte_size(tensor), 1);
    for (size_t i = 0; i < pixels; i++)
        for (size_t c = 0; c < channels; c++) {
            size_t index = layout.planar ? c * pixels + i : i * channels + c;
            store_value(type, values, index,
                        stored_pixel(&rule, tensor, index, c, pixel_value(&image, i * channels + c)));
        }
    write_input(self->job, input, values, linnet_tensor_byte_size(tensor));
    describe_input(self, input, source->path, "picture", describe_rule(&rule, type));
    self->plan->effects->picture = self->plan->effects->resizable = true;
    if (!self->first_picture.path) {
        self->first_picture = *source;
        self->picture_input = input;
    }
}
