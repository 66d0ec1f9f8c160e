#include "inputs/pixels.h"

#include "base/scope.h"

#include <stdlib.h>

enum { MAX_PIXELS = 1 << 28 };

void check_picture_size(const file *source, int width, int height) {
    if (!width || !height || llabs((long long)width * height) > MAX_PIXELS)
        fail("cannot read %s as a picture: it is %d by %d pixels", source->path, width, height);
}
