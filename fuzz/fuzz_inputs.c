/* The command's own parsers: .npy, numbers as text, labels, PNM, packed BMP, EXIF and the lengths of sounds. The bytes
 * say which applies. */
#include "base/scope.h"
#include "common/labels.h"
#include "fuzz.h"
#include "inputs/exif.h"
#include "inputs/npy.h"
#include "inputs/numbers.h"
#include "inputs/packed_bmp.h"
#include "inputs/pnm.h"
#include "inputs/sound_length.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void touch_array(array values) { touch(values.data, values.count * values.element_size); }

static void touch_picture(picture image) {
    touch(image.pixels, (size_t)image.width * (size_t)image.height * (size_t)image.channels << image.wide);
}

static void parse(void *context) {
    file source = *(const file *)context;
    source.data = memcpy(temporary(source.size + 1, 1), source.data, source.size);
    exif_orientation(&source);
    if (is_npy(&source))
        touch_array(parse_npy(&source));
    else if (is_pnm(&source))
        touch_picture(decode_pnm(&source));
    else if (is_packed_bmp(&source))
        touch_picture(decode_packed_bmp(&source));
    else if (as_numbers(&source))
        touch_array(parse_numbers(source.path, as_numbers(&source), source.size % 2 ? LINNET_INT64 : LINNET_FLOAT32));
}

static void check_as_sound(const uint8_t *data, size_t size) {
    int descriptor = memfd_create("sound", 0);
    if (write(descriptor, data, size) == (ssize_t)size && check_sound_length(descriptor).zero_at > size)
        found_fault("a length lies outside the file");
    close(descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    failure why;
    if (size && !attempt(parse, &(file){"input", (unsigned char *)data, size}, &why) && !why.message[0])
        found_fault("a failure came without its message");
    check_as_sound(data, size);
    label_list labels;
    const char *problem = parse_labels(data, size, &labels);
    for (size_t i = 0; !problem && i < labels.count; i++)
        touch(labels.names[i], labels.names[i] ? strlen(labels.names[i]) + 1 : 0);
    free_labels(&labels);
    return 0;
}
