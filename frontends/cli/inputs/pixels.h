/* A decoded picture. */
#ifndef LINNET_CLI_INPUTS_PIXELS_H
#define LINNET_CLI_INPUTS_PIXELS_H

#include "base/files.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct picture {
    void *pixels; /* Temporary. */
    int width, height, channels;
    bool wide; /* 16 bits a value, and not 8. */
} picture;

/* Fails for a picture that is empty, or too large to decode. */
void check_picture_size(const file *source, int width, int height);

static inline double pixel_value(const picture *image, size_t index) { /* From 0 to 255. */
    return image->wide ? ((const uint16_t *)image->pixels)[index] / 257.0 : ((const uint8_t *)image->pixels)[index];
}

#endif
