#include "inputs/decode.h"

#include "base/scope.h"
#include "inputs/exif.h"
#include "inputs/packed_bmp.h"
#include "inputs/pixels.h"
#include "inputs/pnm.h"
#include "stb.h"

#include <stdlib.h>
#include <string.h>

bool is_picture(const file *source) {
    int width, height, channels;
    return is_pnm(source) || is_packed_bmp(source) ||
           stbi_info_from_memory(source->data, (int)source->size, &width, &height, &channels);
}

/* stb makes up the missing part of a cut-off file; reading through callbacks shows when it ran out. */
typedef struct reader {
    const file *source;
    size_t place;
    const char *buffer; /* stb's own, which it fills ahead; anywhere else it needs all that it asks for. */
    bool ran_out;
} reader;

static int read_bytes(void *user, char *to, int wanted) {
    reader *self = user;
    size_t left = self->source->size - self->place, size = (size_t)wanted < left ? (size_t)wanted : left;
    memcpy(to, self->source->data + self->place, size);
    self->place += size;
    self->buffer = self->buffer ? self->buffer : to;
    self->ran_out |= size < (size_t)wanted && (size == 0 || to != self->buffer);
    return (int)size;
}

static void skip_bytes(void *user, int count) {
    reader *self = user;
    size_t left = self->source->size - self->place;
    self->place += (size_t)count < left ? (size_t)count : left;
}

static int at_end(void *user) {
    const reader *self = user;
    return self->place == self->source->size;
}

static picture decode_with_stb(const file *source) {
    picture image = {.wide = stbi_is_16_bit_from_memory(source->data, (int)source->size)};
    if (stbi_info_from_memory(source->data, (int)source->size, &image.width, &image.height, &image.channels))
        check_picture_size(source, image.width, image.height);
    reader state = {.source = source};
    const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, at_end};
    /* Asked for the file's own channels, stb may give more than it says, as for a PNG with a transparent colour. */
    int stored;
    image.channels = 4;
    image.pixels =
        image.wide ? (void *)stbi_load_16_from_callbacks(&callbacks, &state, &image.width, &image.height, &stored, 4)
                   : stbi_load_from_callbacks(&callbacks, &state, &image.width, &image.height, &stored, 4);
    defer(free, image.pixels);
    if (!image.pixels || state.ran_out || image.width < 1 || image.height < 1) {
        const char *why = image.pixels ? "it ends too soon" : stbi_failure_reason();
        fail("cannot read %s as a picture: %s", source->path, why && *why ? why : "it is damaged");
    }
    return image;
}

static unsigned stored_level(const picture *image, size_t index) {
    return image->wide ? ((const uint16_t *)image->pixels)[index] : ((const uint8_t *)image->pixels)[index];
}

/* A channel of one pixel as a picture of `channels` has it. Grey is weighed as ITU-R BT.601 says. */
static unsigned level_for(const picture *image, size_t pixel, int channel, int channels) {
    size_t first = pixel * (size_t)image->channels;
    if (channel == 3)
        return image->channels == 4 ? stored_level(image, first + 3) : UINT16_MAX;
    if (image->channels == 1 || channels > 1)
        return stored_level(image, first + (image->channels == 1 ? 0 : (size_t)channel));
    return (299 * stored_level(image, first) + 587 * stored_level(image, first + 1) +
            114 * stored_level(image, first + 2) + 500) /
           1000;
}

picture decode_picture(const file *source, int channels) {
    picture stored = is_pnm(source)          ? decode_pnm(source)
                     : is_packed_bmp(source) ? decode_packed_bmp(source)
                                             : decode_with_stb(source);
    picture image = stored;
    int orientation = exif_orientation(source);
    bool transposed = orientation >= 5;
    bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    image.width = transposed ? stored.height : stored.width;
    image.height = transposed ? stored.width : stored.height;
    image.channels = channels;
    /* An upright picture can lose channels in place. */
    if (orientation != 1 || channels > stored.channels)
        image.pixels = temporary((size_t)image.width * (size_t)image.height, (size_t)channels << image.wide);
    size_t next = 0;
    for (int y = 0; y < image.height; y++)
        for (int x = 0; x < image.width; x++) {
            int column = transposed ? y : x, row = transposed ? x : y;
            size_t pixel = (size_t)(from_bottom ? stored.height - 1 - row : row) * (size_t)stored.width +
                           (size_t)(from_right ? stored.width - 1 - column : column);
            for (int c = 0; c < channels; c++, next++)
                if (image.wide)
                    ((uint16_t *)image.pixels)[next] = (uint16_t)level_for(&stored, pixel, c, channels);
                else
                    ((uint8_t *)image.pixels)[next] = (uint8_t)level_for(&stored, pixel, c, channels);
        }
    return image;
}
