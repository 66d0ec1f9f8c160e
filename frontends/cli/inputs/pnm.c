#include "inputs/pnm.h"

#include "base/scope.h"
#include "inputs/pixels.h"

#include <ctype.h>

typedef struct cursor {
    const file *source;
    size_t place;
} cursor;

bool is_pnm(const file *source) {
    const unsigned char *head = source->data;
    return source->size > 2 && head[0] == 'P' && head[1] >= '1' && head[1] <= '6' && isspace(head[2]);
}

static _Noreturn void fail_damaged(const cursor *self, const char *why) {
    fail("cannot read %s as a picture: %s", self->source->path, why);
}

static unsigned next_byte(cursor *self) {
    if (self->place >= self->source->size)
        fail_damaged(self, "it ends too soon");
    return self->source->data[self->place++];
}

static unsigned next_number(cursor *self, int most_digits) {
    unsigned c = next_byte(self);
    for (bool comment = false; comment || c == '#' || isspace((int)c); c = next_byte(self))
        comment = (comment || c == '#') && c != '\n' && c != '\r';
    if (!isdigit((int)c))
        fail_damaged(self, "it has something else where a number belongs");
    unsigned value = c - '0';
    while (--most_digits && isdigit(self->source->data[self->place]))
        value = 10 * value + next_byte(self) - '0';
    return value;
}

picture decode_pnm(const file *source) {
    enum { MOST_DIGITS = 9 };
    int kind = source->data[1] - '1';
    bool bitmap = kind % 3 == 0, binary = kind >= 3;
    cursor reader = {source, 2};
    picture image = {.channels = kind % 3 == 2 ? 3 : 1};
    image.width = (int)next_number(&reader, MOST_DIGITS);
    image.height = (int)next_number(&reader, MOST_DIGITS);
    unsigned white = bitmap ? 1 : next_number(&reader, MOST_DIGITS);
    if (!white || white > UINT16_MAX)
        fail_damaged(&reader, "its greatest value is not from 1 to 65535");
    check_picture_size(source, image.width, image.height);
    size_t row = (size_t)image.width * (size_t)image.channels, count = row * (size_t)image.height;
    if (count / 8 > source->size)
        fail_damaged(&reader, "it ends too soon");
    reader.place += binary;
    image.wide = white != UINT8_MAX;
    image.pixels = temporary(count, image.wide ? 2 : 1);
    unsigned bits = 0;
    for (size_t i = 0; i < count; i++) {
        if (binary && bitmap)
            bits = i % row % 8 ? bits << 1 : next_byte(&reader);
        unsigned value = !binary  ? next_number(&reader, bitmap ? 1 : MOST_DIGITS)
                         : bitmap ? bits >> 7 & 1
                                  : next_byte(&reader);
        if (binary && white > UINT8_MAX)
            value = value << 8 | next_byte(&reader);
        if (value > white)
            fail_damaged(&reader, "a pixel is above its greatest value");
        if (image.wide)
            ((uint16_t *)image.pixels)[i] = (uint16_t)(((bitmap ? 1 - value : value) * UINT16_MAX + white / 2) / white);
        else
            ((uint8_t *)image.pixels)[i] = (uint8_t)value;
    }
    return image;
}
