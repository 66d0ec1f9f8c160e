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

typedef struct scaling {
    channel_values mean, std;
    bool gives_stored; /* Whether the result is the stored value, and not yet to be quantized. */
    const char *description;
} scaling;

static channel_values for_channels(const float *values, size_t count, int channels, float otherwise) {
    if (count > 1 && count != (size_t)channels)
        fail("the mean and std need one value or %d, as the input has channels, but one has %zu", channels, count);
    channel_values result = {.count = count ? count : 1};
    for (int c = 0; c < channels; c++)
        result.values[c] = count ? values[count > 1 ? c : 0] : otherwise;
    return result;
}

static const char *channels_text(const channel_values *given) {
    const char *text = NULL;
    for (size_t i = 0; i < given->count; i++)
        text = join(text, format_text("%g", given->values[i]));
    return given->count > 1 ? format_text("[%s]", text) : text;
}

static scaling choose_scaling(const sample *self, size_t input, int channels) {
    const input_settings *settings = &self->plan->settings;
    linnet_type type = linnet_tensor_type(port_tensor(self->job, INPUT, input));
    const linnet_normalization none = {0};
    const linnet_normalization *stated =
        linnet_model_input_normalization(self->job->model, main_position(self->job, INPUT, input));
    bool given = settings->mean.count || settings->std.count;
    /* A uint8 input takes the pixels as they are, by convention; its metadata only repeats its quantization. */
    if (!stated || (type == LINNET_UINT8 && !given))
        stated = &none;
    scaling result = {.gives_stored = !given && !stated->count && (type == LINNET_UINT8 || type == LINNET_INT8)};
    result.mean = settings->mean.count ? for_channels(settings->mean.values, settings->mean.count, channels, 0)
                                       : for_channels(stated->mean, stated->count, channels,
                                                      result.gives_stored && type == LINNET_INT8 ? 128 : 0);
    result.std = settings->std.count ? for_channels(settings->std.values, settings->std.count, channels, 1)
                                     : for_channels(stated->std, stated->count, channels, 1);
    bool mixed = stated->count && !(settings->mean.count && settings->std.count);
    if (given || stated->count)
        result.description = format_text("pixels become (value - %s) / %s, from %s%s%s", channels_text(&result.mean),
                                         channels_text(&result.std), given ? "the command line" : "",
                                         given && mixed ? " and " : "", mixed ? "the model's metadata" : "");
    else if (result.gives_stored)
        result.description = type == LINNET_INT8 ? "pixels are stored less 128" : "pixels are stored as they are";
    else
        result.description =
            "pixels stay 0 to 255, since the model does not say how to scale them (--mean and --std do)";
    return result;
}

void feed_picture(sample *self, size_t input, const file *source) {
    const linnet_tensor *original = declared_input(self->job, input), *tensor = port_tensor(self->job, INPUT, input);
    linnet_type type = linnet_tensor_type(tensor);
    size_t rank = linnet_tensor_rank(original), declared_rank;
    const int32_t *declared = linnet_tensor_declared_dims(original, &declared_rank);
    int32_t dims[LINNET_MAX_RANK] = {0};
    memcpy(dims, linnet_tensor_dims(original), rank * sizeof *dims);
    image_layout layout;
    if (!find_image_layout(original, &layout) || !has_real_values(type) || type == LINNET_BOOL)
        fail_mismatch(self->job, input, source->path, "a picture", NULL);

    picture image = decode_picture(source, layout.channels);
    bool is_open[2];
    for (size_t i = 0; i < 2; i++) /* Converters put 1 where the size is the caller's to choose. */
        is_open[i] = declared_rank == rank && declared[layout.height_axis + i] < 0 && dims[layout.height_axis + i] <= 1;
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

    scaling chosen = choose_scaling(self, input, image.channels);
    size_t pixels = (size_t)image.width * (size_t)image.height, channels = (size_t)image.channels;
    void *values = temporary(linnet_tensor_byte_size(tensor), 1);
    for (size_t i = 0; i < pixels; i++)
        for (size_t c = 0; c < channels; c++) {
            double value = (pixel_value(&image, i * channels + c) - chosen.mean.values[c]) / chosen.std.values[c];
            size_t index = layout.planar ? c * pixels + i : i * channels + c;
            if (chosen.gives_stored)
                store_value(type, values, index, value);
            else
                store_real(tensor, values, index, value);
        }
    write_input(self->job, input, values, linnet_tensor_byte_size(tensor));
    describe_input(self, input, source->path, "picture", chosen.description);
    if (!self->first_picture.path) {
        self->first_picture = *source;
        self->picture_input = input;
    }
}
