/* Decodes a picture, and fits it to an input's size, channels, layout and range of values. */
#include "cli.h"
#include "stb.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { MAX_PIXELS = 1 << 28 };

bool has_picture_name(const file *source) {
    static const char *const endings[] = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".ppm", ".pgm", ".pnm"};
    const char *ending = strrchr(source->path, '.');
    for (size_t i = 0; ending && i < COUNT(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    return false;
}

bool is_picture(const file *source) {
    int width, height, channels;
    return stbi_info_from_memory(source->data, (int)source->size, &width, &height, &channels);
}

/* stb makes up the missing part of a cut-off file; reading through callbacks shows when it ran out. */
typedef struct reader {
    const file *source;
    size_t at;
    const char *buffer; /* stb's own, which it fills ahead; anywhere else it needs all that it asks for. */
    bool ran_out;
} reader;

static int read_bytes(void *user, char *to, int wanted) {
    reader *self = user;
    size_t left = self->source->size - self->at, size = (size_t)wanted < left ? (size_t)wanted : left;
    memcpy(to, self->source->data + self->at, size);
    self->at += size;
    self->buffer = self->buffer ? self->buffer : to;
    self->ran_out |= size < (size_t)wanted && (size == 0 || to != self->buffer);
    return (int)size;
}

static void skip_bytes(void *user, int count) {
    reader *self = user;
    size_t left = self->source->size - self->at;
    self->at += (size_t)count < left ? (size_t)count : left;
}

static int at_end(void *user) {
    const reader *self = user;
    return self->at == self->source->size;
}

typedef struct picture {
    unsigned char *pixels;
    int width, height, channels;
} picture;

static picture decode(const file *source, int channels) {
    picture result = {.channels = channels};
    int stored_channels;
    if (stbi_info_from_memory(source->data, (int)source->size, &result.width, &result.height, &stored_channels) &&
        llabs((long long)result.width * result.height) > MAX_PIXELS)
        fail("%s is too large a picture: %d by %d", source->path, result.width, result.height);
    reader reader = {.source = source};
    const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, at_end};
    result.pixels =
        stbi_load_from_callbacks(&callbacks, &reader, &result.width, &result.height, &stored_channels, channels);
    if (!result.pixels || reader.ran_out || result.width < 1 || result.height < 1) {
        const char *why = result.pixels ? "it ends too soon" : stbi_failure_reason();
        fail("cannot read %s as a picture: %s", source->path, why && *why ? why : "it is damaged");
    }
    return result;
}

/* Bilinear, with the filter widened when shrinking so that every pixel counts. */
static void resize(picture *image, int width, int height) {
    if (image->width == width && image->height == height)
        return;
    unsigned char *pixels = allocate((size_t)width * (size_t)height, (size_t)image->channels);
#ifdef HAVE_STB_RESIZE2
    stbir_pixel_layout layout = image->channels == 1   ? STBIR_1CHANNEL
                                : image->channels == 3 ? STBIR_RGB
                                                       : STBIR_4CHANNEL;
    bool done = stbir_resize(image->pixels, image->width, image->height, 0, pixels, width, height, 0, layout,
                             STBIR_TYPE_UINT8, STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE);
#else
    bool done = stbir_resize_uint8_generic(image->pixels, image->width, image->height, 0, pixels, width, height, 0,
                                           image->channels, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                           STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, NULL);
#endif
    if (!done)
        fail("out of memory");
    free(image->pixels);
    *image = (picture){pixels, width, height, image->channels};
}

typedef struct layout {
    size_t height_axis; /* The width follows it. */
    int channels;
    bool planar;
} layout;

static bool is_channel_count(int32_t size) { return size == 1 || size == 3 || size == 4; }

/* Takes HWC, CHW or HW, each behind any dimensions of 1. */
static bool find_layout(const int32_t *dims, size_t rank, layout *found) {
    size_t used = rank >= 3 ? 3 : 2;
    for (size_t i = 0; i + used < rank; i++)
        if (dims[i] != 1)
            return false;
    if (rank == 2)
        *found = (layout){0, 1, false};
    else if (rank >= 3 && is_channel_count(dims[rank - 1]) && !(dims[rank - 3] == 3 && dims[rank - 2] == 1))
        *found = (layout){rank - 3, dims[rank - 1], false};
    else if (rank >= 3 && is_channel_count(dims[rank - 3]))
        *found = (layout){rank - 2, dims[rank - 3], true};
    else
        return false;
    return true;
}

/* stored = pixel * scale + offset, for each channel. */
typedef struct conversion {
    double scale[MAX_CHANNELS], offset[MAX_CHANNELS];
} conversion;

static double for_channel(const float *values, size_t count, int channel, int channels, double otherwise) {
    if (count > 1 && count != (size_t)channels)
        fail("the mean and std need one value or %d, as the input has channels, but one has %zu", channels, count);
    return count ? values[count > 1 ? channel : 0] : otherwise;
}

static conversion choose_conversion(const job *job, const linnet_tensor *tensor, int channels) {
    const arguments *args = job->args;
    linnet_type type = linnet_tensor_type(tensor);
    linnet_normalization none = {0};
    const linnet_normalization *stated =
        linnet_model_input_normalization(job->model, main_position(job, tensor, false));
    bool given = args->mean.count || args->std.count;
    /* A uint8 input takes the pixels as they are, by convention; its metadata only repeats its quantization. */
    if (!stated || (type == LINNET_UINT8 && !given))
        stated = &none;
    bool normalize = given || stated->count, is_byte = type == LINNET_UINT8 || type == LINNET_INT8;
    if (!normalize && !is_byte)
        note("the model does not say how to scale a picture: using 0 to 255 (--mean and --std change that)");

    conversion result = {0};
    for (int c = 0; c < channels; c++) {
        double mean = args->mean.count ? for_channel(args->mean.values, args->mean.count, c, channels, 0)
                                       : for_channel(stated->mean, stated->count, c, channels, 0);
        double std = args->std.count ? for_channel(args->std.values, args->std.count, c, channels, 1)
                                     : for_channel(stated->std, stated->count, c, channels, 1);
        double zero = 0;
        if (!normalize && is_byte) {
            zero = type == LINNET_INT8 ? INT8_MIN : 0;
        } else if (is_quantized(tensor)) {
            std *= linnet_tensor_quantization(tensor)->scales[0];
            zero = linnet_tensor_quantization(tensor)->zero_points[0];
        }
        result.scale[c] = 1 / std;
        result.offset[c] = zero - mean / std;
    }
    return result;
}

static double nearest(double value, double low, double high) { return fmin(fmax(round(value), low), high); }

/* False for a type that pictures do not go into. */
static bool store(linnet_type type, void *data, size_t index, double value) {
    switch (type) {
    case LINNET_FLOAT32: ((float *)data)[index] = (float)value; return true;
    case LINNET_FLOAT64: ((double *)data)[index] = value; return true;
    case LINNET_UINT8: ((uint8_t *)data)[index] = (uint8_t)nearest(value, 0, UINT8_MAX); return true;
    case LINNET_INT8: ((int8_t *)data)[index] = (int8_t)nearest(value, INT8_MIN, INT8_MAX); return true;
    case LINNET_INT16: ((int16_t *)data)[index] = (int16_t)nearest(value, INT16_MIN, INT16_MAX); return true;
    case LINNET_INT32: ((int32_t *)data)[index] = (int32_t)nearest(value, INT32_MIN, INT32_MAX); return true;
    default: return false;
    }
}

void feed_picture(const job *job, size_t input, const file *source) {
    const linnet_tensor *tensor = linnet_runner_input(job->runner, input);
    linnet_type type = linnet_tensor_type(tensor);
    size_t rank = linnet_tensor_rank(tensor), declared_rank;
    const int32_t *declared = linnet_tensor_declared_dims(tensor, &declared_rank);
    int32_t dims[LINNET_MAX_RANK] = {0};
    for (size_t i = 0; i < rank; i++)
        dims[i] = linnet_tensor_dims(tensor)[i];
    layout layout;
    if (!find_layout(dims, rank, &layout))
        fail_mismatch(job, input, source, "a picture");

    picture image = decode(source, layout.channels);
    for (size_t side = 0; side < 2; side++) {
        size_t axis = layout.height_axis + side;
        /* Converters put 1 where the size is the caller's to choose. */
        if (job->args->resize || (declared_rank == rank && declared[axis] < 0 && dims[axis] <= 1))
            dims[axis] = side ? image.width : image.height;
        else if (dims[axis] <= 1)
            fail_mismatch(job, input, source, "a picture");
    }
    resize_input(job, input, dims, rank);
    resize(&image, dims[layout.height_axis + 1], dims[layout.height_axis]);

    conversion conversion = choose_conversion(job, tensor, image.channels);
    size_t pixels = (size_t)image.width * (size_t)image.height, channels = (size_t)image.channels;
    void *values = allocate(pixels * channels, linnet_type_bits(type) / 8);
    for (size_t i = 0; i < pixels; i++)
        for (size_t c = 0; c < channels; c++)
            if (!store(type, values, layout.planar ? c * pixels + i : i * channels + c,
                       image.pixels[i * channels + c] * conversion.scale[c] + conversion.offset[c]))
                fail_mismatch(job, input, source, "a picture");
    write_input(job, input, values, linnet_tensor_byte_size(tensor));
    free(values);
    free(image.pixels);
}
