#include "support/sampler.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/sketch.h"

const char sampler_path[] = LINNET_TEST_FILES "/sampler.tflite";

uint8_t *read_sampler(size_t *size) {
    enum { ROOM = 1 << 16 };
    uint8_t *bytes = malloc(ROOM);
    FILE *file = fopen(sampler_path, "rb");
    assert_true(bytes && file);
    *size = fread(bytes, 1, ROOM, file);
    fclose(file);
    assert_in_range(*size, 1, ROOM - 1);
    return bytes;
}
