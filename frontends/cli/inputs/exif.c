#include "inputs/exif.h"

#include <stdint.h>
#include <string.h>

enum { UPRIGHT = 1, LAST_ORIENTATION = 8, ORIENTATION_TAG = 0x112, SHORT_TYPE = 3, ENTRY_SIZE = 12 };
enum { JPEG_APP1 = 0xE1, JPEG_START_OF_SCAN = 0xDA, PNG_CHUNK_FRAME = 12 };

typedef struct block {
    const unsigned char *data;
    size_t size;
    bool little_endian;
} block;

/* 0 if it lies outside the block. */
static size_t number_in(const block *from, size_t place, size_t width) {
    size_t value = 0;
    for (size_t i = 0; place <= from->size && width <= from->size - place && i < width; i++)
        value = value << 8 | from->data[place + (from->little_endian ? width - 1 - i : i)];
    return value;
}

static block find_in_png(const block *whole) {
    for (size_t place = 8, size; place + PNG_CHUNK_FRAME <= whole->size; place += size + PNG_CHUNK_FRAME) {
        size = number_in(whole, place, 4);
        if (size > whole->size - place - PNG_CHUNK_FRAME)
            break;
        if (memcmp(whole->data + place + 4, "eXIf", 4) == 0)
            return (block){.data = whole->data + place + 8, .size = size};
    }
    return (block){0};
}

static block find_in_jpeg(const block *whole) {
    const unsigned char *data = whole->data;
    for (size_t place = 2; place + 10 <= whole->size && data[place] == 0xFF && data[place + 1] != JPEG_START_OF_SCAN;) {
        bool is_padding = data[place + 1] == 0xFF;
        size_t length = number_in(whole, place + 2, 2);
        if (data[place + 1] == JPEG_APP1 && memcmp(data + place + 4, "Exif\0", 6) == 0 && length >= 8 &&
            length + 2 <= whole->size - place)
            return (block){.data = data + place + 10, .size = length - 8};
        place += is_padding ? 1 : length + 2;
    }
    return (block){0};
}

int exif_orientation(const file *source) {
    const block whole = {.data = source->data, .size = source->size};
    block tiff = source->data[0] == 0xFF   ? find_in_jpeg(&whole)
                 : source->data[0] == 0x89 ? find_in_png(&whole)
                                           : (block){0};
    tiff.little_endian = tiff.size && tiff.data[0] == 'I';
    size_t directory = number_in(&tiff, 4, 4), entries = number_in(&tiff, directory, 2);
    for (size_t i = 0; i < entries; i++) {
        size_t entry = directory + 2 + i * ENTRY_SIZE;
        if (number_in(&tiff, entry, 2) != ORIENTATION_TAG)
            continue;
        size_t value = number_in(&tiff, entry + 8, number_in(&tiff, entry + 2, 2) == SHORT_TYPE ? 2 : 4);
        return value >= UPRIGHT && value <= LAST_ORIENTATION ? (int)value : UPRIGHT;
    }
    return UPRIGHT;
}
