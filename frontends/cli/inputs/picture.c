/* Fits a picture to an input's size, channels, layout and range of values. */
#include "common/values.h"
#include "inputs/inputs.h"
#include "stb.h"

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

static pixel_rule choose_rule(const sample *self, size_t input, int channels) {
    const channel_values *mean = &self->plan->settings.mean, *std = &self->plan->settings.std;
    pixel_rule rule =
        choose_pixel_rule(linnet_tensor_type(port_tensor(self->job, INPUT, input)),
                          linnet_model_input_normalization(self->job->model, main_position(self->job, INPUT, input)),
                          (channel_numbers){mean->count, mean->values}, (channel_numbers){std->count, std->values});
    if (!suits_channels(&rule, channels))
        fail("the mean and std need one value or %d, as the input has channels, but have %zu and %zu", channels,
             rule.mean.count, rule.std.count);
    return rule;
}

static const char *describe_rule(const pixel_rule *rule, linnet_type type) {
    if (rule->from_user || rule->from_metadata)
        return format_text("pixels become (value - %s) / %s, from %s%s%s", channels_text(rule->mean),
                           channels_text(rule->std), rule->from_user ? "the command line" : "",
                           rule->from_user && rule->from_metadata ? " and " : "",
                           rule->from_metadata ? "the model's metadata" : "");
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

    pixel_rule rule = choose_rule(self, input, image.channels);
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
    if (!self->first_picture.path) {
        self->first_picture = *source;
        self->picture_input = input;
    }
}
